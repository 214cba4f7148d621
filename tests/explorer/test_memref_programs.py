"""Runs programs on memory as a user does: their inputs and outputs, selections, previews and reproducers."""

from threading import Event

import numpy as np
import pytest

import explorer
from explorer.running import targets
from explorer.running.lowering import LoweredSubgraph
from explorer.session.running.isolated_program import IsolatedProgram
from ir.text.source import InputError
from kernels import devices

X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
Y = X * 10
WEIGHTS = np.array([2, 3, 4], np.float32)
PROGRAM = """
memref.global "private" constant @weights : memref<3xf32> = dense<[2.0, 3.0, 4.0]>
func.func private @scale(%from: memref<2x3xf32>, %to: memref<2x3xf32>) {
  %weights = memref.get_global @weights : memref<3xf32>
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %a = affine.load %from[%i, %j] : memref<2x3xf32>
      %w = affine.load %weights[%j] : memref<3xf32>
      %b = arith.mulf %a, %w : f32
      affine.store %b, %to[%i, %j] : memref<2x3xf32>
    }
  }
  return
}
func.func @main(%x: memref<2x3xf32>, %y: memref<2x3xf32>, %z: memref<3xf32>) {
  %scaled = memref.alloc() : memref<2x3xf32>
  call @scale(%x, %scaled) : (memref<2x3xf32>, memref<2x3xf32>) -> ()
  %row = memref.subview %scaled[1, 0] [1, 3] [1, 1] : memref<2x3xf32> to memref<3xf32, strided<[1], offset: 3>>
  memref.copy %row, %z : memref<3xf32, strided<[1], offset: 3>> to memref<3xf32>
  %first = affine.load %scaled[0, 1] : memref<2x3xf32>
  memref.dealloc %scaled : memref<2x3xf32>
  affine.store %first, %x[0, 0] : memref<2x3xf32>
  return
}"""
WRITTEN_X = np.array([[6, 2, 3], [4, 5, 6]], np.float32)


def ops_named(module, name):
    return [op for op in module.functions()["main"].children() if op.name == name]


def assert_arrays(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def check_written_arguments(device):
    inputs = [X.copy(), Y.copy(), np.zeros(3, np.float32)]
    program = explorer.prepare(explorer.parse(PROGRAM), inputs, device=device, fuse=True)
    for _ in range(2):
        result = program.run()
        assert result.names == ["%x", "%z"]
        assert_arrays(result.outputs, [WRITTEN_X, X[1] * WEIGHTS])
    assert_arrays(inputs, [X, Y, np.zeros(3, np.float32)])


def test_function_with_no_results_gives_the_arguments_that_it_writes():
    check_written_arguments("reference")


@pytest.mark.slow
def test_device_never_writes_the_callers_arrays(device):
    check_written_arguments(device)


def test_arguments_that_are_left_out_are_generated():
    program = explorer.prepare(explorer.parse(PROGRAM), device="reference")
    x = next(array for value, array in program.inputs.items() if value.name == "%x")
    np.testing.assert_array_equal(program.run().outputs[1], x[1] * WEIGHTS)


@pytest.mark.parametrize(
    ("type", "shape"),
    [
        ("memref<?x?xf32>", (2, 3)),
        ("memref<*xf32>", (2, 3)),
        ("memref<2x3xf32, strided<[1, 2]>>", (2, 3)),
        ("memref<2x?xf32, strided<[?, 2], offset: 5>>", (2, 3)),
        ("memref<?x3xf32, strided<[1, ?], offset: ?>, 3>", (2, 3)),
        ("memref<2x3xf32, strided<[-3, 1], offset: ?>>", (2, 3)),
        ("memref<2x3xf32, affine_map<(d0, d1) -> (d1 * 4 + d0 + 1)>>", (2, 3)),
        ("memref<2x3xf32, affine_map<(d0, d1)[s0] -> (d0 * s0 + d1)>>", (2, 3)),
        ("memref<2x3xf32, affine_map<(d0, d1) -> (d1 floordiv 2, d0, d1 mod 2)>>", (2, 3)),
        ("memref<?xvector<3xf32>>", (2, 3)),
        ("memref<2xvector<1x3xf32>, strided<[2]>>", (2, 1, 3)),
        ("vector<2x3xf32>", (2, 3)),
    ],
)
def test_any_layout_is_given_and_returned_as_an_array(type, shape):
    module = explorer.parse(f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}")
    assert_arrays(explorer.run(module, [X.reshape(shape)], device="reference").outputs, [X.reshape(shape)])
    assert explorer.run(module, device="reference").generated == ["%x"]


@pytest.mark.parametrize(
    "type", ["memref<2x3xf32, strided<[0, 1]>>", "memref<2x3xf32, affine_map<(d0, d1) -> (d0, d1 mod 2)>>"]
)
def test_layout_that_overlaps_cannot_hold_an_array(type):
    module = explorer.parse(f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}")
    with pytest.raises(InputError, match="two elements in one place"):
        explorer.run(module, [X], device="reference")


def test_named_value_sees_the_writes_before_it_and_a_memref_those_after():
    module = explorer.parse(PROGRAM)
    assert explorer.run(module, [X], outputs=["%first"], device="reference").outputs == [6]
    result = explorer.run(module, [X], outputs=["%scaled"], device="reference")
    assert_arrays(result.outputs, [X * WEIGHTS])
    assert not result.warnings


def test_given_value_stands_in_for_the_load_that_gives_it():
    result = explorer.run(explorer.parse(PROGRAM), {"%x": X, "%first": 9}, device="reference")
    assert result.outputs[0][0].tolist() == [9, 2, 3]


def test_assertion_is_not_sliced_away():
    module = explorer.parse("""func.func @main(%x: i32, %c: i1) -> i32 {
      cf.assert %c, "holds"
      return %x : i32
    }""")
    assert explorer.run(module, [3, True], device="reference").outputs == [3]
    with pytest.raises(InputError, match=r"cf\.assert"):
        explorer.run(module, [3, False], device="reference")


def test_selection_gives_what_it_writes_after_the_writes_that_feed_it():
    module = explorer.parse(PROGRAM)
    result = explorer.run(module, {"%x": X}, ops=ops_named(module, "memref.copy"), device="reference")
    assert result.names == ["%z"]
    assert_arrays(result.outputs, [X[1] * WEIGHTS])


def test_selection_may_take_in_a_global():
    module = explorer.parse(PROGRAM)
    ops = [op for op in module.walk() if op.name in ("memref.global", "memref.get_global")]
    assert_arrays(explorer.run(module, ops=ops, device="reference").outputs, [WEIGHTS])


def test_selection_without_feeders_takes_its_memrefs_as_inputs():
    module = explorer.parse(PROGRAM)
    copies = ops_named(module, "memref.copy")
    result = explorer.run(module, {"%row": Y[0]}, ops=copies, with_feeders=False, device="reference")
    assert_arrays(result.outputs, [Y[0]])


def test_selection_in_a_callee_sees_what_its_caller_wrote():
    module = explorer.parse("""
      func.func private @read(%m: memref<f32>) -> f32 {
        %v = affine.load %m[] : memref<f32>
        return %v : f32
      }
      func.func @main(%x: f32) -> f32 {
        %cell = memref.alloca() : memref<f32>
        affine.store %x, %cell[] : memref<f32>
        %r = call @read(%cell) : (memref<f32>) -> f32
        return %r : f32
      }""")
    loads = [op for op in module.walk() if op.name == "affine.load"]
    assert explorer.run(module, {"%x": 7}, ops=loads, device="reference").outputs == [7]


def test_what_follows_an_unknown_op_on_memory_is_skipped_with_it():
    module = explorer.parse("""func.func @main(%m: memref<f32>) -> (f32, f32) {
      %before = affine.load %m[] : memref<f32>
      "my.scribble"(%m) : (memref<f32>) -> ()
      %after = affine.load %m[] : memref<f32>
      return %before, %after : f32, f32
    }""")
    with pytest.raises(InputError, match=r"my\.scribble"):
        explorer.run(module, device="reference")
    assert explorer.run(module, skip_unsupported=True, device="reference").names == ["%before"]


@pytest.mark.parametrize("selected", ["", "memref.copy"])
def test_reproducer_holds_the_globals_and_gives_the_same(tmp_path, selected):
    module = explorer.parse(PROGRAM)
    program = explorer.prepare(module, ops=ops_named(module, selected), device="reference")
    program.save_reproducer(tmp_path / "case.mlir")
    (saved,) = explorer.load(tmp_path / "case.mlir")
    inputs = dict(np.load(tmp_path / "case.inputs.npz"))
    assert_arrays(explorer.run(saved, inputs, device="reference").outputs, program.run().outputs)


def test_window_runs_a_snapshot_and_previews_what_each_memref_holds_in_the_end():
    module = explorer.parse(PROGRAM)
    program = IsolatedProgram(module, targets.Entry(module, "main").subgraph(None, ()), {"%x": "1"})
    program.load(devices.REFERENCE, False, Event())
    result, _ = program.measure(finds_nan=True)
    assert result.names == ["%x", "%z"]
    corners = {value.name: preview.corner for value, preview in result.previews.items()}
    np.testing.assert_array_equal(corners["%scaled"], [WEIGHTS, WEIGHTS])
    np.testing.assert_array_equal(corners["%row"].ravel(), WEIGHTS)
    (view,) = ops_named(module, "memref.subview")
    assert_arrays([program.values_of(view, Event())["%row"]], [WEIGHTS])


def test_nan_is_traced_through_memory():
    module = explorer.parse(PROGRAM.replace("3.0, 4.0", "0.0, 4.0"))
    finding = explorer.prepare(module, [X * np.inf], device="reference").find_nan()
    assert finding.op.name == "arith.mulf"


@pytest.mark.parametrize(
    ("to_memref", "to_tensor"),
    [
        ("memref<?x3xf32>", "memref<?x3xf32>"),
        ("tensor<?x3xf32> to memref<?x3xf32>", "memref<?x3xf32> to tensor<?x3xf32>"),
    ],
)
def test_older_spellings_of_bufferization_run(to_memref, to_tensor):
    module = explorer.parse(f"""func.func @main(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {{
      %m = bufferization.to_memref %x read_only : {to_memref}
      %t = bufferization.to_tensor %m restrict writable : {to_tensor}
      %r = arith.negf %t : tensor<?x3xf32>
      return %r : tensor<?x3xf32>
    }}""")
    for each in (module, explorer.parse(module.to_text())):
        assert_arrays(explorer.run(each, [X], device="reference").outputs, [-X])


MASKED_TILES = """func.func @main(%x: memref<10x9xf32>, %y: memref<16x12xf32>) {
  %c0 = arith.constant 0 : index
  %c10 = arith.constant 10 : index
  %zero = arith.constant 0.0 : f32
  affine.for %j = 0 to 9 step 4 {
    %n = affine.min affine_map<(j) -> (9 - j, 4)>(%j)
    %tile = memref.subview %x[0, %j] [10, %n] [1, 1] : memref<10x9xf32> to memref<10x?xf32, strided<[9, 1], offset: ?>>
    %copy = memref.alloc(%n) : memref<10x?xf32>
    memref.copy %tile, %copy : memref<10x?xf32, strided<[9, 1], offset: ?>> to memref<10x?xf32>
    %mask = vector.create_mask %c10, %n : vector<16x4xi1>
    %v = vector.transfer_read %copy[%c0, %c0], %zero, %mask {in_bounds = [true, true]}
      : memref<10x?xf32>, vector<16x4xf32>
    vector.store %v, %y[%c0, %j] : memref<16x12xf32>, vector<16x4xf32>
  }
  return
}"""


@pytest.mark.parametrize("fuse", [False, True])
def test_masked_read_that_is_larger_than_its_tile_is_padded(each_device, fuse):
    x = np.arange(90, dtype=np.float32).reshape(10, 9)
    inputs = [x, np.ones((16, 12), np.float32)]
    result = explorer.run(explorer.parse(MASKED_TILES), inputs, device=each_device, fuse=fuse)
    assert_arrays(result.outputs, [np.pad(x, [(0, 6), (0, 3)])])


def test_load_of_one_lane_runs_on_into_the_next_row_as_a_gather_does():
    module = explorer.parse("""func.func @main(%x: memref<2x3xf32>, %i: index) -> vector<1xf32> {
      %c0 = arith.constant 0 : index
      %r = vector.load %x[%c0, %i] : memref<2x3xf32>, vector<1xf32>
      return %r : vector<1xf32>
    }""")
    assert_arrays(explorer.run(module, [X, 4], device="reference").outputs, [X[1, 1:2]])
    with pytest.raises(InputError, match="index 6"):
        explorer.run(module, [X, 6], device="reference")


TRIANGLE = """func.func @main(%x: memref<20x20xf32>, %y: memref<20x20xf32>, %extra: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  cf.br ^test(%c0 : index)
^test(%i: index):
  %goes_on = arith.cmpi slt, %i, %c20 : index
  cf.cond_br %goes_on, ^body, ^end
^body:
  %n = arith.addi %i, %extra : index
  %from = memref.subview %x[%i, 0] [1, %i] [1, 1] : memref<20x20xf32> to memref<?xf32, strided<[1], offset: ?>>
  %to = memref.subview %y[0, %i] [%n, 1] [1, 1] : memref<20x20xf32> to memref<?xf32, strided<[20], offset: ?>>
  memref.copy %from, %to : memref<?xf32, strided<[1], offset: ?>> to memref<?xf32, strided<[20], offset: ?>>
  %next = arith.addi %i, %c1 : index
  cf.br ^test(%next : index)
^end:
  return
}"""


def test_copy_whose_size_keeps_changing_leaves_its_loop_rolled(each_device):
    x = np.arange(400, dtype=np.float32).reshape(20, 20)
    result = explorer.run(explorer.parse(TRIANGLE), [x, np.zeros_like(x), 0], device=each_device)
    assert_arrays(result.outputs, [np.tril(x, -1).T])
    assert LoweredSubgraph(result.module, targets.Entry(result.module, "main").subgraph(None, {})).graph is not None
    with pytest.raises(InputError, match="different shapes"):
        explorer.run(explorer.parse(TRIANGLE), [x, np.zeros_like(x), 1], device=each_device)


def test_linalg_runs_on_memrefs_of_vectors(each_device):
    rows = "memref<2xvector<3xf32>>"
    module = explorer.parse(f"""#each = affine_map<(i) -> (i)>
    func.func @main(%x: {rows}, %w: vector<3xf32>, %y: {rows}) {{
      %t = memref.alloc() : {rows}
      linalg.fill ins(%w : vector<3xf32>) outs(%t : {rows})
      linalg.generic {{indexing_maps = [#each, #each], iterator_types = ["parallel"]}}
          ins(%x : {rows}) outs(%t : {rows}) {{
      ^bb0(%a: vector<3xf32>, %b: vector<3xf32>):
        %product = arith.mulf %a, %b : vector<3xf32>
        linalg.yield %product : vector<3xf32>
      }}
      linalg.copy ins(%t : {rows}) outs(%y : {rows})
      return
    }}""")
    assert_arrays(explorer.run(module, [X, WEIGHTS / 8, Y], device=each_device).outputs, [X * WEIGHTS / 8])
