"""Uses selections, named values and the searches on programs with loops and memory."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import explorer
from explorer.cli.main import app
from explorer.running.array_files import load_named
from explorer.running.divergence import first_divergence
from kernels.primitives import scalars

POWERS = """func.func @main(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x) -> f32 {
    %square = func.call @square(%a) : (f32) -> f32
    %next = arith.addf %square, %x : f32
    scf.yield %next : f32
  }
  return %r : f32
}
func.func private @square(%y: f32) -> f32 {
  %product = arith.mulf %y, %y : f32
  return %product : f32
}"""
BLOCKS = """func.func @main(%x: f32) -> f32 {
  cf.br ^loop(%x : f32)
^loop(%a: f32):
  %next = arith.addf %a, %a : f32
  %limit = arith.constant 20.0 : f32
  %goes_on = arith.cmpf olt, %next, %limit : f32
  cf.cond_br %goes_on, ^loop(%next : f32), ^end
^end:
  return %next : f32
}"""
ROOTS = """func.func @main(%x: memref<2xf32>, %y: memref<2xf32>) {
  linalg.sqrt ins(%x : memref<2xf32>) outs(%y : memref<2xf32>)
  return
}"""
COUNTING = """func.func @main(%start: tensor<i32>) -> tensor<i32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<100000> : tensor<i32>
  %r = stablehlo.while(%i = %start) : tensor<i32> cond {
    %goes_on = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %r : tensor<i32>
}"""
FETCHED_TWICE = """memref.global "private" @g : memref<3xf32>
func.func @main() -> (f32, f32) {
  %a = memref.get_global @g : memref<3xf32>
  %b = memref.get_global @g : memref<3xf32>
  %u = affine.load %a[0] : memref<3xf32>
  affine.store %u, %a[1] : memref<3xf32>
  %v = affine.load %b[1] : memref<3xf32>
  %w = affine.load %b[2] : memref<3xf32>
  return %v, %w : f32, f32
}"""


@pytest.mark.parametrize("options", [{"outputs": ["next"]}, {"inputs": {"next": 1}}])
def test_value_inside_a_loop_is_no_input_or_output(options):
    with pytest.raises(explorer.InputError, match=r"'next' is inside scf\.for") as raised:
        explorer.run(explorer.parse(POWERS), device="reference", **options)
    assert raised.value.line == 7


@pytest.mark.parametrize(
    ("text", "name", "last"), [(POWERS, "%next", 26), (POWERS, "%product", 25), (BLOCKS, "%next", 32)]
)
def test_selection_in_a_loop_is_fed_by_the_loop(text, name, last):
    module = explorer.parse(text)
    ops = explorer.select(module, name)
    result = explorer.prepare(module, {"%x": 1}, ops=ops, device="reference").run(keep=ops)
    assert not result.generated
    assert result.values[ops[0].results[0]] == last


def test_selection_in_a_loop_runs_once_without_feeders():
    module = explorer.parse(POWERS)
    ops = explorer.select(module, "%next")
    result = explorer.run(module, {"%square": 2, "%x": 3}, ops=ops, with_feeders=False, device="reference")
    assert result.outputs == [5]


def test_divergence_of_an_op_that_only_writes_memory(device, monkeypatch):
    program = explorer.prepare(explorer.parse(ROOTS), [[1, 4], 0], device=device)
    assert first_divergence(program, "reference") is None
    monkeypatch.setitem(scalars.SCALAR_FUNCTIONS, "sqrt", scalars.ScalarFunction(1, "f", lambda x: x))
    op, reason = first_divergence(program, "reference")
    assert op.name == "linalg.sqrt"
    assert reason.startswith("%y differs in 1 element: [1] is 2, but 4 on reference")


@pytest.mark.parametrize("fuse", [False, True])
def test_first_test_of_a_long_loop_is_not_shown_as_its_last(device, fuse):
    module = explorer.parse(COUNTING)
    (compare,) = explorer.select(module, "%goes_on")
    result = explorer.prepare(module, [0], device=device, fuse=fuse).run(keep=[compare])
    assert result.outputs == [100000]
    assert not result.values.get(compare.results[0], False)
    assert ("too long to time op by op" in repr(result)) != fuse


def test_nan_search_is_cancelled():
    program = explorer.prepare(explorer.parse(POWERS), [np.nan], device="reference")
    result = program.run(previews=True)
    program.cancelled.set()
    with pytest.raises(explorer.InputError, match="cancelled"):
        result.find_nan(result.outputs)


def test_nan_search_says_that_a_loop_is_too_long_for_it(monkeypatch):
    monkeypatch.setattr("kernels.lowering.limits.MAX_ITERATIONS", 2)
    finding = explorer.prepare(explorer.parse(POWERS), [np.nan], device="reference").find_nan()
    assert (finding.op, finding.has_nan) == (None, True)
    assert "cannot be traced" in finding.notes[0].message


def test_device_is_not_compared_with_itself():
    with pytest.raises(explorer.InputError, match="nothing to compare"):
        first_divergence(explorer.prepare(explorer.parse(ROOTS), device="reference"), "reference")


@pytest.mark.usefixtures("device")
def test_run_with_no_outputs_claims_no_agreement():
    text = "func.func @main(%x: memref<2xf32>) {\n  %v = affine.load %x[0] : memref<2xf32>\n  return\n}"
    printed = CliRunner().invoke(app, ["run", "-", "--json", "--repeats=1"], input=text).stdout
    assert json.loads(printed)["agrees_with_reference"] is None


def test_reproducer_keeps_a_generated_global_whole(tmp_path):
    program = explorer.prepare(explorer.parse(FETCHED_TWICE), device="reference")
    program.save_reproducer(tmp_path / "r.mlir")
    again = explorer.run(
        explorer.load(tmp_path / "r.mlir")[0], load_named(tmp_path / "r.inputs.npz"), device="reference"
    )
    assert not again.generated
    np.testing.assert_array_equal(again.outputs, program.run().outputs)
