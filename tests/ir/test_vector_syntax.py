"""The custom syntax of the vector dialect, held to MLIR's own parser."""

import pytest

import explorer
from ir.text.source import InputError
from tests.ir.test_dialects import real_generic

HEADER = """func.func @f(%m: memref<4x5xf32>, %t: tensor<4x5xf32>, %wide: memref<4x5xvector<3xf32>>, %z: memref<f32>,
    %i: index, %p: f32, %k: vector<3xi1>, %k2: vector<2x3xi1>, %v: vector<3xf32>, %w: vector<2x3xf32>,
    %a: vector<2xf32>, %s: vector<[4]xf32>, %o: vector<f32>)"""
MATVEC = """#matvec = {iterator_types = ["parallel", "reduction"],
  indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}"""
BODY = """
  %0 = vector.transfer_read %m[%i, %i], %p : memref<4x5xf32>, vector<3xf32>
  %1 = vector.transfer_read %t[%i, %i], %p, %k2 {permutation_map = affine_map<(d0, d1) -> (d1, d0)>, in_bounds = [true, false], note} : tensor<4x5xf32>, vector<3x2xf32>
  %2 = vector.transfer_read %wide[%i, %i], %v : memref<4x5xvector<3xf32>>, vector<2x3xf32>
  %3 = vector.transfer_read %z[], %p : memref<f32>, vector<f32>
  %4 = vector.transfer_read %m[%i, %i], %p : memref<4x5xf32>, vector<f32>
  %5 = vector.transfer_write %v, %t[%i, %i], %k : vector<3xf32>, tensor<4x5xf32>
  vector.mask %k { vector.transfer_write %v, %m[%i, %i] : vector<3xf32>, memref<4x5xf32> } : vector<3xi1>
  %6 = vector.mask %k2 { vector.contract #matvec %w, %v, %a : vector<2x3xf32>, vector<3xf32> into vector<2xf32> } : vector<2x3xi1> -> vector<2xf32>
  %7 = vector.contract #matvec %w, %v, %a {note} : vector<2x3xf32>, vector<3xf32> into vector<2xf32>
  %8 = vector.outerproduct %v, %p, %v {kind = #vector.kind<maxnumf>} : vector<3xf32>, f32
  %9 = vector.outerproduct %a, %s : vector<2xf32>, vector<[4]xf32>
  %10 = vector.mask %k, %v { vector.transfer_read %m[%i, %i], %p : memref<4x5xf32>, vector<3xf32> } {note} : vector<3xi1> -> vector<3xf32>
  %11 = vector.mask %k { vector.yield %v : vector<3xf32> } : vector<3xi1> -> vector<3xf32>
  vector.mask %k { } : vector<3xi1>
  %12 = vector.mask %k {
    %r = vector.reduction <add>, %v : vector<3xf32> into f32
    vector.yield %r : f32
  } : vector<3xi1> -> f32
  %13 = vector.shuffle %w, %w [3, -1, 0] : vector<2x3xf32>, vector<2x3xf32>
  %14 = vector.shuffle %o, %o [1] : vector<f32>, vector<f32>
  %15 = vector.scalable.insert %a, %s[0] : vector<2xf32> into vector<[4]xf32>
  %16 = vector.vscale
  vector.print str "text"
  vector.print %v : vector<3xf32> punctuation <comma>
"""


def program(body):
    return f"{MATVEC}\n{HEADER} {{\n{body}\nreturn\n}}"


def test_custom_syntax_gives_what_mlir_gives():
    module = explorer.parse(program(BODY))
    assert not module.problems
    assert not [op.name for op in module.walk() if op.is_opaque]
    assert real_generic(module.to_text(generic=True)) == real_generic(program(BODY))


@pytest.mark.parametrize(
    ("line", "operand_count", "type"),
    [
        ("vector.splat %p : vector<2x2xf32>", 1, "vector<2x2xf32>"),
        ("vector.extractelement %v[%i : index] : vector<3xf32>", 2, "f32"),
        ("vector.extractelement %o[] : vector<f32>", 1, "f32"),
        ("vector.insertelement %p, %v[%i : index] : vector<3xf32>", 3, "vector<3xf32>"),
        (
            "vector.flat_transpose %v {rows = 1 : i32, columns = 3 : i32} : vector<3xf32> -> vector<3xf32>",
            1,
            "vector<3xf32>",
        ),
        (
            "vector.matrix_multiply %a, %v {lhs_rows = 2 : i32} : (vector<2xf32>, vector<3xf32>) -> vector<6xf32>",
            2,
            "vector<6xf32>",
        ),
    ],
)
def test_ops_of_older_versions_are_read(line, operand_count, type):
    module = explorer.parse(program(f"%0 = {line}"))
    (op,) = (op for op in module.walk() if op.dialect == "vector")
    assert not module.problems and not op.is_opaque
    assert (len(op.operands), op.results[0].type.text) == (operand_count, type)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vector.transfer_read %z[], %p : memref<f32>, vector<1xf32>", "needs a permutation_map"),
        ("vector.transfer_read %m[%i, %i] : memref<4x5xf32>, vector<1xf32>", "the padding"),
        ("vector.transfer_read %p[], %p : f32, vector<1xf32>", "ranked memref or tensor"),
        ("vector.contract #nothing %w, %v, %a : vector<2x3xf32>, vector<3xf32> into vector<2xf32>", "a dictionary"),
    ],
)
def test_bad_syntax_is_explained(line, message):
    with pytest.raises(InputError, match=message):
        explorer.parse(program(f"%0 = {line}"))
