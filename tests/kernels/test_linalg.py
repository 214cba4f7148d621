"""What the stored cases of linalg and tensor do not show: the primitives that ops reach, memrefs, and bad operands."""

from collections import Counter

import numpy as np
import pytest

import explorer
from ir.text.source import InputError
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import SegmentRunner
from kernels.lowering.stages import StageRecorder
from kernels.lowering.tracer import Tracer
from kernels.primitives.builders import placeholder
from kernels.primitives.graph import flatten
from kernels.primitives.regions import rolling
from tests.kernels.test_undefined import outcome


def function(arguments, *lines):
    """Writes a function that returns %r, whose type ends the last line."""
    type = lines[-1].rpartition(" ")[2]
    return f"func.func @main({arguments}) -> {type} {{\n" + "\n".join(lines) + f"\nreturn %r : {type}\n}}"


def generic(maps, inputs, output, *body):
    """Writes a generic op with maps such as "i, j: i, j; i". Each operand is given as `%name : type`."""
    loops, _, indices = maps.partition(":")
    listed = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in indices.split(";"))
    kinds = ", ".join('"parallel"' if loop in indices.split(";")[-1] else '"reduction"' for loop in loops.split(", "))
    operands = [operand.split(" : ") for operand in (*inputs, output)]
    names, types = zip(*operands[:-1], strict=True)
    elements = [type.split(",")[0].rstrip(">").replace("<", "x").split("x")[-1] for _, type in operands]
    arguments = ", ".join(f"%{name}: {element}" for name, element in zip("xyz", elements, strict=False))
    text = f"""linalg.generic {{indexing_maps = [{listed}], iterator_types = [{kinds}]}}
        ins({", ".join(names)} : {", ".join(types)}) outs({output}) {{ ^bb0({arguments}):
        {chr(10).join(body)}
        linalg.yield %w : {elements[-1]} }}"""
    return text if "memref" in output else f"%r = {text} -> {operands[-1][1]}"


def nodes_of(text):
    """Returns the nodes that a function's result is computed from."""
    body = next(op for op in explorer.parse(text).walk() if op.name == "func.func").body
    recorder = StageRecorder()
    tracer = Tracer(
        {}, FedInputs(lambda _, type: placeholder(type.shape, type.dtype)), SegmentRunner(recorder), recorder
    )
    with rolling():
        tracer.run(list(body)[:-1])
    return flatten([], [tracer.lookup(body.last.operands[0])]).nodes


def work_of(text):
    """Counts the primitives that do more than supply or view elements."""
    nodes = [node for node in nodes_of(text) if not (node.primitive.is_view or node.primitive.is_data)]
    return Counter(node.function or type(node.primitive).__name__ for node in nodes)


def zeros(type):
    element = type.rstrip(">").split("x")[-1]
    zero = f"%zero = arith.constant {'0.0' if element == 'f32' else '0'} : {element}"
    return (
        f"{zero}\n%e = tensor.empty() : {type}\n%zeros = linalg.fill ins(%zero : {element}) outs(%e : {type}) -> {type}"
    )


MULTIPLY_ADD = ["%p = arith.mulf %x, %y : f32", "%w = arith.addf %p, %z : f32"]


@pytest.mark.parametrize(
    ("maps", "shapes", "body"),
    [
        ("m, n, k: k, m; n, k; n, m", "4x2 3x4 3x2", MULTIPLY_ADD),
        ("m, n, k: m, k; k, n; m, n", "2x4 4x3 2x3", ["%w = math.fma %x, %y, %z : f32"]),
        ("f, h, c, k: c, h * 2 + k; f, c, k; f, h", "2x7 4x2x3 4x3", MULTIPLY_ADD),
    ],
)
def test_sum_of_products_from_zero_is_a_matmul_and_nothing_else(maps, shapes, body):
    a, b, c = (f"tensor<{shape}xf32>" for shape in shapes.split())
    text = function(f"%a: {a}, %b: {b}", zeros(c), generic(maps, [f"%a : {a}", f"%b : {b}"], f"%zeros : {c}", *body))
    assert work_of(text) == {"Matmul": 1}


def test_window_is_the_left_side_of_its_matmul_in_any_layout():
    image, kernel, result = "tensor<1x2x6x6xf32>", "tensor<5x2x3x3xf32>", "tensor<1x5x4x4xf32>"
    line = f"%r = linalg.conv_2d_nchw_fchw ins(%a, %b : {image}, {kernel}) outs(%zeros : {result}) -> {result}"
    nodes = nodes_of(function(f"%a: {image}, %b: {kernel}", zeros(result), line))
    assert [node.shape for node in nodes if node.primitive.is_reduction] == [(1, 4 * 4, 5)]


def test_quantized_convolution_subtracts_its_zero_point_before_the_window_slides():
    image, kernel, result = "tensor<1x9x9x2xi8>", "tensor<3x3x2x4xi8>", "tensor<1x7x7x4xi32>"
    operands = f"ins(%a, %b, %p, %p : {image}, {kernel}, i32, i32) outs(%zeros : {result})"
    text = function(
        f"%a: {image}, %b: {kernel}, %p: i32", zeros(result), f"%r = linalg.conv_2d_nhwc_hwcf_q {operands} -> {result}"
    )
    assert work_of(text) == {"convert": 2, "subtract": 2, "Matmul": 1}
    assert max(np.prod(node.shape) for node in nodes_of(text) if node.function) == 9 * 9 * 2


@pytest.mark.parametrize(
    ("name", "element", "is_reduced_at_once"),
    [
        *((name, "f32", True) for name in ("addf", "mulf", "maximumf", "maxnumf", "minnumf")),
        *((name, "i32", True) for name in ("addi", "maxsi", "maxui", "minui", "andi", "xori")),
        ("subf", "f32", False),
        ("divsi", "i32", False),
    ],
)
def test_only_an_associative_body_becomes_a_reduction(name, element, is_reduced_at_once):
    a, b = f"tensor<2x5x{element}>", f"tensor<2x{element}>"
    body = f"%w = arith.{name} %x, %y : {element}"
    work = work_of(function(f"%a: {a}, %b: {b}", generic("i, j: i, j; i", [f"%a : {a}"], f"%b : {b}", body)))
    assert (work["Reduce"], work["Loop"]) == ((1, 0) if is_reduced_at_once else (0, 1))


def run(text, *inputs):
    return explorer.run(explorer.parse(text), list(inputs), device="reference").outputs


def test_initial_value_of_a_long_sum_counts_once():
    line = "%r = linalg.reduce {arith.addi} ins(%a : tensor<5000xi32>) outs(%b : tensor<i32>) dimensions = [0] // tensor<i32>"
    assert run(function("%a: tensor<5000xi32>, %b: tensor<i32>", line), np.ones(5000, "i4"), np.array(7, "i4")) == [
        5007
    ]


def test_reduction_of_nothing_gives_its_initial_value():
    line = generic("i, j: i, j; i", ["%a : tensor<2x?xf32>"], "%b : tensor<2xf32>", "%w = arith.negf %x : f32")
    (result,) = run(function("%a: tensor<2x?xf32>, %b: tensor<2xf32>", line), np.ones((2, 0), "f4"), np.float32([3, 4]))
    assert result.tolist() == [3, 4]


LOOKUP = [
    "%i = arith.index_cast %x : i32 to index",
    "%w = tensor.extract %b[%i] : tensor<3xf32>",
]


def test_assertion_in_a_body_holds_for_every_element():
    check = ["%least = arith.constant 1 : i32", "%ok = arith.cmpi sge, %x, %least : i32", 'cf.assert %ok, "too low"']
    line = generic("i: i; i", ["%a : tensor<3xi32>"], "%b : tensor<3xf32>", *check, *LOOKUP)
    text, table = function("%a: tensor<3xi32>, %b: tensor<3xf32>", line), np.float32([5, 6, 7])
    assert run(text, np.int32([2, 1, 2]), table)[0].tolist() == [7, 6, 7]
    with pytest.raises(InputError, match="assert fails in its body"):
        run(text, np.int32([2, 0, 2]), table)


def test_trap_in_a_body_marks_the_elements_at_fault():
    line = generic("i: i; i", ["%a : tensor<3xi32>"], "%b : tensor<3xf32>", *LOOKUP)
    _, _, (trapped,) = outcome(line, ["tensor<3xi32>", "tensor<3xf32>"], np.int32([3, 1, -1]), np.float32([5, 6, 7]))
    assert trapped.tolist() == [True, False, True]


def test_branches_in_a_body_select_their_results_and_their_traps():
    body = """%zero = arith.constant 0 : i32
        %three = arith.constant 3 : i32
        %is_negative = arith.cmpi slt, %x, %zero : i32
        %w = scf.if %is_negative -> f32 { %u = arith.sitofp %x : i32 to f32
          scf.yield %u : f32
        } else {
          %is_three = arith.cmpi eq, %x, %three : i32
          %v = scf.if %is_three -> f32 { scf.yield %y : f32 } else {
            %i = arith.index_cast %x : i32 to index
            %u = tensor.extract %b[%i] : tensor<3xf32>
            scf.yield %u : f32
          }
          scf.yield %v : f32
        }"""
    line = generic("i: i; i", ["%a : tensor<4xi32>"], "%c : tensor<4xf32>", body)
    types = ["tensor<4xi32>", "tensor<3xf32>", "tensor<4xf32>"]
    result, _, (trapped,) = outcome(
        line, types, np.int32([-2, 3, 1, 4]), np.float32([5, 6, 7]), np.float32([1, 2, 3, 4])
    )
    assert result[:3].tolist() == [-2, 2, 6]
    assert trapped.tolist() == [False, False, False, True]


@pytest.mark.parametrize(("coordinates", "is_trapped"), [([[2], [0]], False), ([[1], [1]], True), ([[0], [3]], True)])
def test_scatter_needs_distinct_coordinates_in_range(coordinates, is_trapped):
    types = ["tensor<2xf32>", "tensor<3xf32>", "tensor<2x1xi32>"]
    line = f"%r = tensor.scatter %a into %b[%c] scatter_dims([0]) unique : ({', '.join(types)}) -> tensor<3xf32>"
    _, _, traps = outcome(line, types, np.float32([1, 2]), np.float32([5, 6, 7]), np.int32(coordinates))
    assert any(trap.any() for trap in traps) == is_trapped


def on_memrefs(*lines):
    """Runs some lines on %m, which holds 1 to 6, and returns what it holds then."""
    (result,) = run(
        "func.func @main(%m: memref<6xf32>) {\n" + "\n".join(lines) + "\nreturn\n}", np.arange(1, 7, dtype="f4")
    )
    return result.tolist()


def subview(name, offset, size, stride=1):
    """Returns the line that makes a view of %m, and the view as an operand."""
    type = f"memref<{size}xf32, strided<[{stride}], offset: {offset}>>"
    return f"%{name} = memref.subview %m[{offset}] [{size}] [{stride}] : memref<6xf32> to {type}", f"%{name} : {type}"


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ((0, 3), (3, 3), [1, 2, 3, 5, 7, 9]),
        ((1, 3, 2), (0, 3, 2), [3, 2, 7, 4, 11, 6]),
        ((1, 4), (1, 4), [1, 4, 6, 8, 10, 6]),
        ((0, 5), (1, 5), [1, 3, 6, 10, 15, 21]),
    ],
)
def test_views_of_one_buffer_are_updated_as_by_loops_in_order(source, target, expected):
    (make_a, a), (make_b, b) = subview("a", *source), subview("b", *target)
    assert on_memrefs(make_a, make_b, generic("i: i; i", [a], b, "%w = arith.addf %x, %y : f32")) == expected


def test_body_sees_what_earlier_iterations_wrote_to_its_output():
    body = [
        "%zero = arith.constant 0 : index",
        "%v = memref.load %m[%zero] : memref<6xf32>",
        "%w = arith.addf %x, %v : f32",
    ]
    assert on_memrefs(generic("i: i; i", ["%m : memref<6xf32>"], "%m : memref<6xf32>", *body)) == [2, 4, 5, 6, 7, 8]


def test_store_in_a_body_happens_once_for_each_iteration():
    (make_a, a), (make_b, _) = subview("a", 0, 3), subview("b", 5, 1)
    place = "%b[%zero] : memref<1xf32, strided<[1], offset: 5>>"
    body = [f"%v = memref.load {place}", "%w = arith.addf %x, %v : f32", f"memref.store %w, {place}"]
    lines = ["%zero = arith.constant 0 : index", "%t = memref.alloc() : memref<3xf32>", make_a, make_b]
    assert on_memrefs(*lines, generic("i: i; i", [a], "%t : memref<3xf32>", *body)) == [1, 2, 3, 4, 5, 12]


def test_softmax_writes_to_a_memref():
    (make_a, a), (make_b, b) = subview("a", 0, 2), subview("b", 4, 2)
    result = on_memrefs(make_a, make_b, f"linalg.softmax dimension(0) ins({a}) outs({b})")
    assert result == pytest.approx([1, 2, 3, 4, 1 / (1 + np.e), np.e / (1 + np.e)])


A, B, COPY = "%a : tensor<?xf32>", "%b : tensor<?xf32>", "%w = arith.negf %x : f32"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (generic("i: i; i", [A], B, COPY), "loop 0 the sizes 4 and 3"),
        (generic("i: i * 2; i", [A], B, COPY), "reaches index 4"),
        (generic("i: (i - 1) floordiv 2; i", [A], B, COPY), "reaches index -1"),
        (generic("i, j: i + j; i", [A], B, COPY), "size of loop 1"),
        (generic("i: i, i; i", [A], B, COPY), "cannot index an operand"),
        (generic("i: 0; i", [A], B, "%w = linalg.index 0 : index"), "must yield scalars of float32"),
        (generic("i: 0; i", [A], B, "%i = linalg.index 1 : index", COPY), "with a loop 1"),
        (f"%r = linalg.transpose ins({A}) outs({B}) permutation = [1] // tensor<?xf32>", "not a permutation"),
        (
            "%r = tensor.expand_shape %a [[0, 1]] output_shape [2, 3] : tensor<?xf32> into tensor<2x3xf32>",
            "cannot be expanded",
        ),
        ("%r = tensor.insert_slice %b into %a[0] [2] [1] : tensor<?xf32> into tensor<?xf32>", "does not fit a slice"),
        ("%r = tensor.empty() : tensor<?xf32>", "1 dynamic sizes"),
        (
            "%e = tensor.empty() : tensor<2x2xf32>\n"
            "%r = linalg.pack %b inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<?xf32> -> tensor<2x2xf32>",
            "needs a padding value",
        ),
    ],
)
def test_invalid_op_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        run(function("%a: tensor<?xf32>, %b: tensor<?xf32>", line), np.ones(4, "f4"), np.ones(3, "f4"))
