"""Tests the parameters of types, and affine maps and sets. The printed forms are those of `mlir-opt` 22."""

import shutil
import subprocess

import numpy as np
import pytest

import explorer
from ir.builtin.affine import (
    AffineBinaryExpr,
    AffineConstantExpr,
    AffineConstraint,
    AffineDimExpr,
    AffineMap,
    AffineOperator,
    AffineSymbolExpr,
    IntegerSet,
)
from ir.builtin.attributes import Attribute
from ir.builtin.layouts import StridedLayout
from ir.builtin.types import NUMPY_NAMES, Type

MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
# Each is as someone might write it, and as MLIR then prints it.
AFFINE = [
    ("affine_map<()->()>", "affine_map<() -> ()>"),
    ("affine_map<(i,j)[N] -> (j, i+N, 0x10)>", "affine_map<(d0, d1)[s0] -> (d1, d0 + s0, 16)>"),
    ("affine_map<(i,j)[] -> (i-j, i-j*3, i+-4, -i, -5)>", "affine_map<(d0, d1) -> (d0 - d1, d0 - d1 * 3, d0 - 4, -d0, -5)>"),
    ("affine_map<(i,j,k) -> (i-(j+k), (i+j)*2, i*-2+j)>", "affine_map<(d0, d1, d2) -> (d0 - (d1 + d2), (d0 + d1) * 2, d0 * -2 + d1)>"),
    ("affine_map<(i)[s] -> (i floordiv 4 mod 3, -i ceildiv s)>", "affine_map<(d0)[s0] -> ((d0 floordiv 4) mod 3, (-d0) ceildiv s0)>"),
    ("affine_map<(i,j) -> (i - j floordiv 2, i - (j mod 5)*2, i - -j)>", "affine_map<(d0, d1) -> (d0 - d1 floordiv 2, d0 - (d1 mod 5) * 2, d0 + d1)>"),
    ("affine_set<(i)[n] : (2 <= i, -i >= -9, i == n)>", "affine_set<(d0)[s0] : (d0 - 2 >= 0, -d0 + 9 >= 0, d0 - s0 == 0)>"),
]  # fmt: skip
LAYOUTS = [
    ("strided<[?,1],offset:?>", "strided<[?, 1], offset: ?>", StridedLayout((None, 1), None)),
    ("strided<[-8, 2], offset: 0>", "strided<[-8, 2]>", StridedLayout((-8, 2))),
    ("strided<[8, 1], offset: 33>", "strided<[8, 1], offset: 33>", StridedLayout((8, 1), 33)),
]


def tree(text):
    attribute = Attribute(text)
    return attribute.affine_map or attribute.integer_set


def printed_by_mlir(attribute):
    command = [MLIR_OPT, "--allow-unregistered-dialect", "--mlir-print-local-scope"]
    text = subprocess.check_output(command, input=f'"x.a"() {{k = {attribute}}} : () -> ()', text=True)
    return explorer.parse(text).op.body.first.attributes["k"]


@pytest.mark.parametrize(("written", "printed"), AFFINE)
def test_affine_attribute_prints_as_in_mlir(written, printed):
    assert str(tree(printed)) == printed
    assert str(tree(written)) == printed
    assert Attribute(written).value == written


@pytest.mark.skipif(not MLIR_OPT, reason="mlir-opt is not installed")
def test_mlir_agrees_with_the_expected_forms():
    cases = [*AFFINE, *(case[:2] for case in LAYOUTS)]
    attribute = printed_by_mlir(f"[{', '.join(written for written, _ in cases)}]")
    assert [element.text for element in attribute.elements] == [printed for _, printed in cases]


def test_affine_trees_follow_precedence():
    i, j, n = AffineDimExpr(0), AffineDimExpr(1), AffineSymbolExpr(0)
    scaled = AffineBinaryExpr(AffineOperator.MUL, j, AffineConstantExpr(-4))
    expected = AffineBinaryExpr(AffineOperator.ADD, AffineBinaryExpr(AffineOperator.MOD, i, n), scaled)
    assert tree("affine_map<(i, j)[n] -> (i mod n - j * 4)>") == AffineMap(2, 1, (expected,))
    assert tree("affine_set<(i) : (0 <= i)>") == IntegerSet(1, 0, (AffineConstraint(i, is_equality=False),))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("affine_map<(i) -> (j)>", "j is neither"),
        ("affine_map<(i, i) -> (i)>", "second time"),
        ("affine_map<(i) -> (i +)>", "expected an affine expression"),
        ("affine_set<(i) : (i > 0)>", "expected '>='"),
        (f"affine_map<(i) -> ({'-' * 500}i)>", "limit"),
        (f"affine_map<(i) -> (i{' + i' * 5000})>", "limit"),
    ],
    ids=range(6),
)
def test_malformed_affine_attribute_is_refused(text, expected):
    with pytest.raises(ValueError, match=expected):
        tree(text)


@pytest.mark.parametrize(("written", "printed", "layout"), LAYOUTS)
def test_strided_layout(written, printed, layout):
    type = Type.of(f"memref<4x?xf32, {written}, 3 : i32>")
    assert (type.layout, str(type.layout), type.memory_space) == (layout, printed, 3)


def test_layouts_and_maps_are_found_through_aliases():
    op = explorer.parse("""
      #tiled = affine_map<(d0, d1) -> (d0 floordiv 2, d1)>
      !buffer = memref<4x4xf32, #tiled, #gpu.address_space<workgroup>>
      %0 = "x.a"() {maps = [#tiled, "affine_map<() -> ()>"]} : () -> !buffer""").op.body.first
    type, (tiled, string) = op.results[0].type, op.attributes["maps"].elements
    assert str(type.layout) == "affine_map<(d0, d1) -> (d0 floordiv 2, d1)>"
    assert (tiled.affine_map, string.affine_map) == (type.layout, None)
    assert type.memory_space == "#gpu.address_space<workgroup>"
    assert op.get("maps") == [tiled.text, "affine_map<() -> ()>"]


@pytest.mark.parametrize(
    ("text", "layout", "space"),
    [
        ("memref<2xf32>", None, None),
        ("memref<*xf32, 1>", None, 1),
        ("memref<f32, strided<[]>>", StridedLayout(()), None),
        ('memref<2xf32, #my.tiles<2>, "fast">', "#my.tiles<2>", '"fast"'),
        ("memref<2xmemref<4xf32, strided<[2]>>>", None, None),
        ("tensor<2xf32, 1>", None, None),
    ],
)
def test_memref_attributes_are_told_apart(text, layout, space):
    assert (Type.of(text).layout, Type.of(text).memory_space) == (layout, space)


def test_nested_element_keeps_its_own_parameters():
    type = Type.of("memref<2xmemref<4xf32, affine_map<(d0) -> (d0 mod 2)>>, 1>")
    assert str(type.element_type.layout) == "affine_map<(d0) -> (d0 mod 2)>"
    assert (Type.of(type.element), type.memory_space) == (type.element_type, 1)


def test_scalable_vector():
    type = Type.of("vector<2x[4]xindex>")
    assert (type.shape, type.vector_dims, type.element_type) == ((2, None), ((2, False), (4, True)), Type.of("index"))
    assert (Type.of("vector<f32>").vector_dims, Type.of("tensor<2xf32>").vector_dims) == ((), None)


def test_tensor_encoding():
    assert Type.of("tensor<?x2xf32, #stablehlo.bounds<4, ?>>").encoding == "#stablehlo.bounds<4, ?>"
    assert Type.of("tensor<2x!quant.uniform<i8<-127:127>:f32, 0.5>>").encoding is None


def test_comparison_keeps_the_text_of_its_operands_encoding():
    type = "tensor<4xf32, affine_map<(d0) -> (d0 floordiv 2)>>"
    module = explorer.parse(f'%a = "x.a"() : () -> {type}\n%0 = arith.cmpf oeq, %a, %a : {type}')
    assert module.op.body.last.results[0].type.text == type.replace("f32", "i1")


def test_complex_tuple_and_function_types():
    inputs, (result,) = Type.of("(tuple<complex<f32>, tuple<>>, i1) -> ((i32) -> ())").function
    number, empty = inputs[0].tuple_types
    assert (number.component_type, empty.tuple_types, inputs[1].tuple_types) == (Type.of("f32"), (), None)
    assert (result.function, number.function) == (((Type.of("i32"),), ()), None)
    assert Type.of("!vhlo.tuple_v1<!vhlo.bool_v1>").tuple_types == (Type.of("i1"),)


def test_item_size_is_that_of_the_dtype():
    types = [Type.of(element) for element in (*NUMPY_NAMES, "index", "!tf_type.qint16")]
    assert [type.item_size for type in types] == [np.dtype(type.dtype).itemsize for type in types]
