import numpy as np
import pytest

import explorer
from kernels.lowering import limits

DOUBLING = """
func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.while(%y = %x) : tensor<f32> cond {
    %c = stablehlo.compare LT, %y, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %d = stablehlo.add %y, %y : tensor<f32>
    stablehlo.return %d : tensor<f32>
  }
  return %r : tensor<f32>
}"""

GROWING = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %true = stablehlo.constant dense<true> : tensor<i1>
  %r = stablehlo.while(%y = %x) : tensor<?xf32> cond {
    stablehlo.return %true : tensor<i1>
  } do {
    %longer = stablehlo.concatenate %y, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %longer : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}"""


def node(name, op, *inputs, **attributes):
    listed = "".join(f'attr {{ key: "{key}" value {{ {value} }} }} ' for key, value in attributes.items())
    return f'node {{ name: "{name}" op: "{op}" {" ".join(f"input: {i!r}" for i in inputs)} {listed}}}\n'


def number(name, value, *controls):
    return node(name, "Const", *controls, value=f"tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: {value} }}")


X = node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}")


@pytest.mark.parametrize(("x", "expected"), [(3, 192), (500, 500)])
def test_loop_whose_trip_count_depends_on_its_input(each_device, x, expected):
    result = explorer.run(explorer.parse(DOUBLING), [x, 100], device=each_device)
    assert result.outputs[0] == expected
    assert [timing.op.name for timing in result.timings].count("stablehlo.add") == (x < 100)


def test_only_a_loop_that_the_host_unrolls_has_a_limit(monkeypatch, each_device):
    monkeypatch.setattr(limits, "MAX_ITERATIONS", 20)
    assert explorer.run(explorer.parse(DOUBLING), [1, 2.0**100], device=each_device).outputs[0] == 2.0**100
    with pytest.raises(explorer.InputError, match=r":4:3: .*still looping"):
        explorer.run(explorer.parse(GROWING), [[1]], device="reference")


def test_op_that_cannot_run_in_a_loop_is_named_before_anything_starts():
    module = explorer.parse(DOUBLING.replace("stablehlo.add", "mine.add"))
    with pytest.raises(explorer.InputError, match=r"mine\.add cannot run"):
        explorer.prepare(module, device="reference")


@pytest.mark.parametrize(("x", "expected"), [(1, 10), (-1, 20)])
def test_constant_on_the_branch_not_taken_is_dead(x, expected):
    graph = X + number("zero", 0) + node("p", "Greater", "x", "zero") + node("s", "Switch", "p", "p")
    graph += node("no", "Identity", "s") + node("yes", "Identity", "s:1")
    graph += number("a", 10, "^yes") + number("b", 20, "^no") + node("m", "Merge", "b", "a", N="i: 2")
    assert explorer.run(explorer.parse(graph), [x], ["m"], device="reference").outputs[0] == expected


def test_loop_made_of_a_cycle(each_device):
    graph = X + node("in", "Enter", "x", frame_name='s: "f"') + node("m", "Merge", "in", "next", N="i: 2")
    graph += number("limit", 100, "^m") + node("less", "Less", "m", "limit") + node("go", "LoopCond", "less")
    graph += node("s", "Switch", "m", "go") + node("twice", "AddV2", "s:1", "s:1")
    graph += node("next", "NextIteration", "twice") + node("out", "Exit", "s") + node("r", "Neg", "out")
    assert explorer.run(explorer.parse(graph), [3], ["r"], device=each_device).outputs[0] == -192


def test_collectives_follow_their_groups(each_device):
    module = explorer.parse("""
    func.func @main(%x: tensor<1xi32>) -> (tensor<1xi32>, tensor<2xi32>, tensor<1xi32>) {
      %sum = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %c = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %c : tensor<i32>
      }) {replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>} : (tensor<1xi32>) -> tensor<1xi32>
      %n = stablehlo.negate %x : tensor<1xi32>
      %all = "stablehlo.all_gather"(%n) {all_gather_dim = 0 : i64, replica_groups = dense<[[1, 0], [2, 3]]> : tensor<2x2xi64>}
        : (tensor<1xi32>) -> tensor<2xi32>
      %moved = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 3]]> : tensor<1x2xi64>}
        : (tensor<1xi32>) -> tensor<1xi32>
      return %sum, %all, %moved : tensor<1xi32>, tensor<2xi32>, tensor<1xi32>
    }""")
    total, gathered, moved = explorer.run(module, [[[1], [2], [4], [8]]], device=each_device).outputs
    assert total.ravel().tolist() == [5, 10, 5, 10]
    assert gathered.tolist() == [[-2, -1], [-2, -1], [-4, -8], [-4, -8]]
    assert moved.ravel().tolist() == [0, 0, 0, 1]
    assert explorer.run(module, device=each_device).outputs[0].shape == (4, 1)


def test_scalar_dialects(each_device):
    module = explorer.parse("""
    func.func @main(%n: i32, %x: f32) -> (i32, i32, i1, i1, f32) {
      %one = arith.constant 1 : i32
      %all = arith.constant -1 : i32
      %product = scf.for %i = %one to %n step %one iter_args(%p = %one) -> (i32) : i32 {
        %q = arith.muli %p, %i : i32
        scf.yield %q : i32
      }
      %share = arith.divui %all, %n : i32
      %below = arith.cmpi ult, %n, %all : i32
      %odd = arith.cmpf une, %x, %x : f32
      %f = arith.uitofp %all : i32 to f32
      %g = arith.maxnumf %x, %f : f32
      return %product, %share, %below, %odd, %g : i32, i32, i1, i1, f32
    }""")
    outputs = explorer.run(module, [5, np.nan], device=each_device).outputs
    assert [x.item() for x in outputs] == [24, (2**32 - 1) // 5, True, True, 2.0**32]


def test_tensor_list_reads_unwritten_elements_as_zeros(each_device, function):
    handle = "!tf_type.variant<tensor<2xf32>>"
    lines = ["s = [2] : 1xi32", "n = 3 : i32", f"l = tf.TensorListReserve(s, n) : {handle}"]
    lines += [f"m = tf.TensorListSetItem(l, at, x) : {handle}", "r = tf.TensorListStack(m, s) : 3x2xf32"]
    module = function("at: i32, x: 2xf32", *lines)
    assert explorer.run(module, [1, [4, 5]], device=each_device).outputs[0].tolist() == [[0, 0], [4, 5], [0, 0]]
    with pytest.raises(explorer.InputError, match=r"out of range.*index 3"):
        explorer.run(module, [3, [4, 5]], device=each_device)


@pytest.mark.parametrize(("padding", "order"), [("19999, 0", 1), ("0, 19999", -1)])
def test_cumulative_sum_written_as_a_window_takes_no_quadratic_time(each_device, padding, order):
    module = explorer.parse(f"""func.func @main(%x: tensor<20000xi32>) -> tensor<20000xi32> {{
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r = "stablehlo.reduce_window"(%x, %zero) ({{
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %s = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }}) {{padding = dense<[[{padding}]]> : tensor<1x2xi64>, window_dimensions = array<i64: 20000>}} : (tensor<20000xi32>, tensor<i32>) -> tensor<20000xi32>
  return %r : tensor<20000xi32>
}}""")
    x = np.arange(20000) % 7
    result = explorer.run(module, [x], device=each_device)
    assert result.outputs[0].tolist() == x[::order].cumsum()[::order].tolist()
    assert sum(timing.bytes for timing in result.timings) < 100 * x.nbytes
