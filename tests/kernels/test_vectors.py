"""What the op cases cannot show of vector ops: passthrus, loops, traps and refusals."""

import numpy as np
import pytest

import explorer
from ir.text.source import InputError
from kernels.primitives.nodes import Loop
from tests.kernels.test_blocks import control_primitives, lowered
from tests.kernels.test_undefined import outcome

V = "vector<4xf32>"
X = np.arange(1, 5, dtype=np.float32)


def function(arguments, body, type):
    return f"func.func @main({arguments}) -> {type} {{\n%c0 = arith.constant 0 : index\n{body}\nreturn %r : {type}\n}}"


def run(arguments, body, type, *inputs):
    return explorer.run(explorer.parse(function(arguments, body, type)), list(inputs), device="reference").outputs[0]


def test_a_passthru_fills_the_masked_lanes_and_the_padding_those_out_of_bounds():
    body = f"""%m = vector.constant_mask [3] : vector<4xi1>
    %r = vector.mask %m, %v {{ vector.transfer_read %t[%c0], %p : tensor<2xf32>, {V} }} : vector<4xi1> -> {V}"""
    assert run(f"%t: tensor<2xf32>, %v: {V}, %p: f32", body, V, [7, 8], X, -1).tolist() == [7, 8, -1, 4]


def test_positions_along_outer_axes_may_be_dynamic():
    body = """%row = vector.extract %v[%i] : vector<2xf32> from vector<2x2xf32>
    %r = vector.insert %row, %v[%j] : vector<2xf32> into vector<2x2xf32>"""
    result = run("%v: vector<2x2xf32>, %i: index, %j: index", body, "vector<2x2xf32>", X.reshape(2, 2), 1, 0)
    assert result.tolist() == [[3, 4], [3, 4]]


def test_a_transfer_on_a_memref_of_vectors_moves_whole_elements():
    pairs = "memref<2xvector<2xf32>>"
    body = f"""%m = memref.alloc() : {pairs}
    %c1 = arith.constant 1 : index
    vector.transfer_write %v, %m[%c0] : vector<2x2xf32>, {pairs}
    %r = vector.transfer_read %m[%c1], %p : {pairs}, vector<2x2xf32>"""
    result = run("%v: vector<2x2xf32>, %p: vector<2xf32>", body, "vector<2x2xf32>", X.reshape(2, 2), [8, 9])
    assert result.tolist() == [[3, 4], [8, 9]]


def test_a_loop_of_masked_transfers_is_lowered_once():
    body = f"""%c4 = arith.constant 4 : index
    %p = ub.poison : f32
    %r = scf.for %i = %c0 to %n step %c4 iter_args(%out = %t) -> tensor<10xf32> {{
      %c10 = arith.constant 10 : index
      %left = arith.subi %c10, %i : index
      %m = vector.create_mask %left : vector<4xi1>
      %v = vector.mask %m {{ vector.transfer_read %t[%i], %p {{in_bounds = [true]}} : tensor<10xf32>, {V} }} : vector<4xi1> -> {V}
      %w = arith.mulf %v, %v : {V}
      %next = vector.transfer_write %w, %out[%i] : {V}, tensor<10xf32>
      scf.yield %next : tensor<10xf32>
    }}"""
    program = "%t: tensor<10xf32>, %n: index", body, "tensor<10xf32>"
    assert control_primitives(lowered(function(*program)).graph) == [Loop]
    assert run(*program, np.arange(10), 10).tolist() == [n * n for n in range(10)]


@pytest.mark.parametrize(
    ("attributes", "start", "traps"),
    [("", 3, False), ("", -1, True), ("{in_bounds = [true]}", 2, False), ("{in_bounds = [true]}", 3, True)],
)
def test_a_transfer_traps_only_where_it_must_be_in_bounds(attributes, start, traps):
    read = f"%0 = vector.transfer_read %a[%b], %c {attributes} : tensor<4xf32>, vector<2xf32>"
    _, _, conditions = outcome(read, ["tensor<4xf32>", "index", "f32"], X, start, 0)
    assert any(condition.any() for condition in conditions) == traps


@pytest.mark.parametrize(("position", "is_poison"), [(3, False), (4, True), (-1, True)])
def test_a_position_outside_the_vector_gives_poison(position, is_poison):
    for line in (f"vector.extract %a[%b] : f32 from {V}", f"vector.insert %c, %a[%b] : f32 into {V}"):
        _, poison, _ = outcome(f"%0 = {line}", [V, "index", "f32"], X, position, 0)
        assert poison.all() == poison.any() == is_poison


@pytest.mark.parametrize(("mask", "is_poison"), [([1, 1, 0, 1], False), ([0, 0, 1, 0], True)])
def test_fast_math_covers_only_the_active_lanes_of_a_reduction(mask, is_poison):
    text = f"%0 = vector.mask %b {{ vector.reduction <add>, %a fastmath<nnan> : {V} into f32 }} : vector<4xi1> -> f32"
    assert outcome(text, [V, "vector<4xi1>"], [1, 2, np.nan, 4], mask)[1] == is_poison


@pytest.mark.parametrize(
    ("line", "type", "message"),
    [
        ("vector.broadcast %p : f32 to vector<[4]xf32>", "vector<[4]xf32>", "depends on the hardware"),
        ("vector.vscale", "index", "depends on the hardware"),
        (f"vector.reduction <xor>, %v : {V} into f32", "f32", "xor is not defined on float32"),
        (f"vector.extract %v[4] : f32 from {V}", "f32", "the index 4 is outside"),
        (f"vector.shuffle %v, %v [8] : {V}, {V}", "vector<1xf32>", "do not have all the rows"),
        (
            f"vector.mask %m {{ vector.reduction <add>, %v : {V} into f32 }} : vector<2xi1> -> f32",
            "f32",
            "a mask of shape",
        ),
        (f"vector.mask %m {{ arith.negf %v : {V} }} : vector<2xi1> -> {V}", V, "how arith.negf is masked"),
    ],
)
def test_refusals_give_their_reason(line, type, message):
    with pytest.raises(InputError, match=message):
        run(f"%v: {V}, %p: f32, %m: vector<2xi1>", f"%r = {line}", type)


def test_a_load_and_a_store_run_on_into_the_next_row():
    body = f"""%c1 = arith.constant 1 : index
    %v = vector.load %m[%c0, %c1] : memref<3x3xf32>, {V}
    vector.store %v, %m[%c1, %c1] : memref<3x3xf32>, {V}
    %r = vector.load %m[%c0, %c0] : memref<3x3xf32>, vector<9xf32>"""
    result = run("%m: memref<3x3xf32>", body, "vector<9xf32>", np.arange(9).reshape(3, 3))
    assert result.tolist() == [0, 1, 2, 3, 1, 2, 3, 4, 8]


@pytest.mark.parametrize(("width", "row"), [(3, 2), (5, 0)], ids=["past the end", "into a gap"])
def test_a_load_stays_inside_its_view(width, row):
    whole, view = f"memref<4x{width}xf32>", f"memref<3x3xf32, strided<[{width}, 1]>>"
    body = f"""%row = arith.constant {row} : index
    %view = memref.subview %m[0, 0] [3, 3] [1, 1] : {whole} to {view}
    %r = vector.load %view[%row, %c0] : {view}, {V}"""
    with pytest.raises(InputError, match=r"vector\.load"):
        run(f"%m: {whole}", body, V, np.zeros((4, width)))
