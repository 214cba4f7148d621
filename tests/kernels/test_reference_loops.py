import threading

import numpy as np
import pytest

import explorer
from kernels.devices import REFERENCE
from kernels.primitives.builders import constant, placeholder, restride
from kernels.primitives.dtypes import F32, I64, Unsupported
from kernels.primitives.graph import flatten
from kernels.primitives.regions import Cell
from kernels.reference import concretize, evaluator, lanes
from tests.kernels.loop_nests import index, load, loop, store, while_loop

TRIANGLE = """
func.func @main(%x: tensor<6x6xi64>) -> tensor<6x6xi64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %r = scf.for %i = %c0 to %c6 step %c1 iter_args(%a = %x) -> tensor<6x6xi64> {
    %s = scf.for %j = %i to %c6 step %c1 iter_args(%b = %a) -> tensor<6x6xi64> {
      %old = tensor.extract %b[%i, %j] : tensor<6x6xi64>
      %square = arith.muli %old, %old : i64
      %c = tensor.insert %square into %b[%i, %j] : tensor<6x6xi64>
      %twice = arith.addi %square, %square : i64
      %d = tensor.insert %twice into %c[%i, %j] : tensor<6x6xi64>
      scf.yield %d : tensor<6x6xi64>
    }
    scf.yield %s : tensor<6x6xi64>
  }
  return %r : tensor<6x6xi64>
}"""

ENDLESS = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.while(%y = %x) : tensor<f32> cond {
    %c = stablehlo.compare LE, %y, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %d = stablehlo.add %y, %y : tensor<f32>
    stablehlo.return %d : tensor<f32>
  }
  return %r : tensor<f32>
}"""


@pytest.fixture
def steps(monkeypatch):
    """Gets an entry each time that a loop's body is evaluated."""
    taken = []
    monkeypatch.setattr(evaluator, "raise_if_cancelled", lambda: taken.append(None))
    return taken


@pytest.mark.parametrize("order", ["ijk", "ikj", "kij"])
def test_matmul_nest_takes_a_step_only_for_each_term_of_a_sum(steps, order):
    n = 24
    a, b = np.random.default_rng(0).integers(-9, 9, (2, n * n)).astype(F32)
    inputs = [placeholder([n * n], F32) for _ in range(3)]
    x, y, z = map(Cell, inputs)

    def nest(*variables):
        if len(variables) < 3:
            return loop(0, n, 1, lambda variable: nest(*variables, variable))
        i, j, k = (variables[order.index(name)] for name in "ijk")
        return store(z, i * n + j, load(z, i * n + j) + load(x, i * n + k) * load(y, k * n + j))

    nest()
    (product,) = REFERENCE.load(flatten(inputs, [z.read()]), [a, b, np.zeros_like(a)]).run().outputs
    assert np.array_equal(product.reshape(n, n), a.reshape(n, n) @ b.reshape(n, n))
    assert len(steps) <= 3 * n


def test_lanes_go_in_chunks(monkeypatch, steps):
    monkeypatch.setattr(evaluator, "_MOST_ELEMENTS", 8)
    cell = Cell(constant(np.zeros(30, I64)))
    loop(0, 30, 1, lambda i: store(cell, i, i))
    assert REFERENCE.load(flatten([], [cell.read()]), []).run().outputs[0].tolist() == list(range(30))
    assert len(steps) == 4


def test_sequential_loop_copies_its_buffer_once_and_leaves_its_input(monkeypatch):
    copies, initialize = [], lanes.Buffer.__init__
    monkeypatch.setattr(lanes.Buffer, "__init__", lambda *arguments: copies.append(initialize(*arguments)))
    x = placeholder([9], I64)
    cell = Cell(x)
    loop(1, 9, 1, lambda i: store(cell, i, load(cell, i - 1) + load(cell, i)))
    program = REFERENCE.load(flatten([x], [cell.read()]), [np.arange(9)])
    assert program.run().outputs[0].tolist() == np.arange(9).cumsum().tolist()
    assert len(copies) == 1 and program.inputs[0].tolist() == list(range(9))


def test_view_of_a_buffer_keeps_what_it_saw():
    cell = Cell(constant(np.arange(3)))

    def body(i, _):
        head = restride(cell.read(), [1], [0])
        store(cell, 0, i + 10)
        return [head]

    results = loop(0, 4, 1, body, [constant([0])])
    outputs = REFERENCE.load(flatten([], [*results, cell.read()]), []).run().outputs
    assert [x.tolist() for x in outputs] == [[12], [13, 1, 2]]


def test_ops_in_a_body_have_counts_times_and_the_values_of_the_last_iteration():
    module, x = explorer.parse(TRIANGLE), np.arange(36).reshape(6, 6)
    ops = list(module.functions()["main"].walk())
    result = explorer.prepare(module, [x], device="reference").run(previews=True, keep=ops)
    expected = np.where(np.triu(np.ones((6, 6), bool)), 2 * x * x, x)
    assert np.array_equal(result.outputs[0], expected)
    values = {value.name.lstrip("%"): array for value, array in result.values.items()}
    expected[5, 5] = 35 * 35
    assert values["old"] == 35 and np.array_equal(values["c"], expected)
    (piece,) = result.runs[0].pieces
    (number,) = (k for k, origin in enumerate(piece.origins) if origin.op.name == "arith.muli")
    assert piece.execution.repeats[number] == 21 and piece.execution.spans[number][1] > 0
    assert result.previews[piece.origins[number].values[0]].high == 35 * 35


def test_endless_loop_can_be_cancelled():
    program = explorer.prepare(explorer.parse(ENDLESS), [0], device="reference")
    timer = threading.Timer(0.05, program.cancelled.set)
    timer.start()
    with pytest.raises(explorer.InputError, match="cancelled"):
        program.run()
    timer.join()


def test_endless_loop_on_constants_is_given_up(monkeypatch):
    monkeypatch.setattr(concretize, "_MOST_STEPS", 50)
    (ending,) = while_loop([index(1)], lambda i: i < 100, lambda i: [i * 2])
    (endless,) = while_loop([index(0)], lambda i: i < 100, lambda i: [i * 2])
    assert concretize.concretize(ending) == 128
    with pytest.raises(Unsupported, match="still looping after 50"):
        concretize.concretize(endless)
