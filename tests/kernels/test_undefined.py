"""Poison and traps. Integer ops are held to Python's unbounded integers."""

import itertools
import math

import numpy as np
import pytest

import explorer
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import SegmentRunner
from kernels.lowering.stages import StageRecorder
from kernels.lowering.tracer import Tracer
from kernels.primitives.builders import constant
from kernels.primitives.graph import flatten
from kernels.primitives.nodes import Poison
from kernels.primitives.undefined import collecting
from kernels.reference import interpreter


def outcome(text, types, *arrays):
    """Gives the last result of the op in `text`, where that is poison, and where the op traps."""
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("abcd", types, strict=False))
    module = explorer.parse(f"func.func @main({arguments}) {{\n{text}\nreturn\n}}")
    body = next(op for op in module.walk() if op.name == "func.func").body
    given, ops, traps = dict(zip(body.arguments, arrays, strict=True)), list(body)[:-1], []
    inputs, recorder = FedInputs(lambda value, type: constant(given[value], type.dtype)), StageRecorder()
    tracer = Tracer({}, inputs, SegmentRunner(recorder), recorder)
    with collecting(traps):
        tracer.run(ops)
    graph = flatten([], [tracer.lookup(ops[-1].results[-1]), *(trap.condition for trap in traps)])
    values = interpreter.evaluate(graph, [])
    result, *conditions = (values[k] for k in graph.outputs)
    poison = np.zeros(result.shape, bool)
    for node in graph.nodes:
        if isinstance(node.primitive, Poison):
            poison |= values[node.operands[1]]
    return result, poison, conditions


def numbers(width):
    half = 1 << width - 1
    near = [0, 1, 2, 3, 5, width - 1, width, half - 1, half, half + 1, 1 << width // 2, -1, -2, -3, -4]
    return range(2 * half) if width <= 4 else sorted({n % (2 * half) for n in near})


def signed(n, width):
    return n - (1 << width) if n >> width - 1 else n


def toward_zero(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


EXACT = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "shli": lambda a, b: a << b,
    "shr": lambda a, b: a >> b,
    "div": toward_zero,
    "rem": lambda a, b: a - b * toward_zero(a, b),
    "floordiv": lambda a, b: a // b,
    "ceildiv": lambda a, b: -(-a // b),
    "max": max,
    "min": min,
}
FORMS = [(op, flag) for op in ("addi", "subi", "muli", "shli") for flag in ("", "overflow<nsw>", "overflow<nuw>")]
FORMS += [(op + sign, "") for op in ("shr", "div", "rem", "ceildiv", "max", "min") for sign in ("si", "ui")]
FORMS += [(op, "exact") for op in ("divsi", "divui", "shrsi", "shrui")] + [("floordivsi", "")]


def expected(op, flag, a, b, width):
    is_signed, is_shift = op.endswith("si") or "nsw" in flag, op.startswith("sh")
    if is_signed:
        a, b = signed(a, width), b if is_shift else signed(b, width)
    if ("div" in op or "rem" in op) and (b == 0 or (a, b) == (-(1 << width - 1), -1)):
        return "trap"
    if is_shift and b >= width:
        return "poison"
    exact = EXACT[op if op in EXACT else op[:-2]](a, b)
    bits = exact % (1 << width)
    if "overflow" in flag and exact != (signed(bits, width) if is_signed else bits):
        return "poison"
    if flag == "exact" and a % (1 << b if is_shift else b):
        return "poison"
    return bits


def observed(result, poison, conditions, width):
    trapped = np.any([np.zeros(result.shape, bool), *conditions], 0)
    rows = zip(result.astype(np.int64).tolist(), poison, trapped, strict=True)
    return ["trap" if traps else "poison" if is_poison else n % (1 << width) for n, is_poison, traps in rows]


def columns(width):
    pairs = list(itertools.product(numbers(width), repeat=2))
    return pairs, np.array([[signed(n, width) for n in pair] for pair in pairs], np.int64).T.copy()


@pytest.mark.parametrize("width", [1, 4, 8, 32, 64])
@pytest.mark.parametrize(("op", "flag"), FORMS)
def test_integer_arithmetic(op, flag, width):
    (pairs, operands), type = columns(width), f"tensor<?xi{width}>"
    got = outcome(f"%r = arith.{op} %a, %b {flag} : {type}", [type, type], *operands)
    assert observed(*got, width) == [expected(op, flag, a, b, width) for a, b in pairs]


@pytest.mark.parametrize("width", [1, 4, 32, 64])
@pytest.mark.parametrize("op", ["mulsi_extended", "mului_extended"])
def test_the_upper_half_of_a_product(op, width):
    (pairs, operands), type = columns(width), f"tensor<?xi{width}>"
    got = outcome(f"%low, %high = arith.{op} %a, %b : {type}", [type, type], *operands)
    products = [signed(a, width) * signed(b, width) if "si" in op else a * b for a, b in pairs]
    assert observed(*got, width) == [(product >> width) % (1 << width) for product in products]


P, NAN, INF = "poison", math.nan, math.inf
GENERIC = '"arith.{}"(%a, %a) <{{{}}}> : (FROM, FROM) -> TO'


@pytest.mark.parametrize(
    ("text", "old", "new", "given", "wanted"),
    [
        ("arith.trunci %a overflow<nsw> : FROM to TO", "i64", 8, [127, 128, -128, -129], [127, P, 128, P]),
        ("arith.trunci %a overflow<nuw> : FROM to TO", "i32", 4, [15, 16, -1], [15, P, P]),
        ("arith.trunci %a overflow<nsw, nuw> : FROM to TO", "i8", 1, [0, 1, -1], [0, P, P]),
        ("arith.index_castui %a : FROM to TO", "index", 1, [2, 3], [0, 1]),
        ("arith.extui %a : FROM to TO", "i4", 8, [-1, 7], [15, 7]),
        ("arith.extsi %a : FROM to TO", "i1", 4, [1, 0], [15, 0]),
        ("arith.fptosi %a : FROM to TO", "f16", 8, [127.9, 128, -128.5, -129, NAN], [127, P, 128, P, P]),
        ("arith.fptosi %a : FROM to TO", "f32", 64, [2.0**63, -(2.0**63), INF], [P, 2**63, P]),
        ("arith.fptosi %a : FROM to TO", "f32", 1, [0.5, -1.5, 1], [0, 1, P]),
        ("arith.fptoui %a : FROM to TO", "f32", 8, [-0.9, -1, 255.5, 256], [0, P, 255, P]),
        ("arith.cmpf olt, %a, %a fastmath<nnan> : FROM", "f32", 1, [NAN, INF], [P, 0]),
        (GENERIC.format("addi", "overflowFlags = #arith.overflow<nsw, nuw>"), "i8", 8, [1, 64, -1], [2, P, P]),
        (GENERIC.format("addi", "overflowFlags = #arith.overflow<none>"), "i8", 8, [64], [128]),
        (GENERIC.format("shrui", "isExact"), "i8", 8, [0, 1], [0, P]),
        ("ub.poison : tensor<2xi8>", "i8", 8, [0], [P, P]),
    ],
)
def test_casts_and_spellings(text, old, new, given, wanted):
    text = text.replace("FROM", f"tensor<?x{old}>").replace("TO", f"tensor<?xi{new}>")
    assert observed(*outcome(f"%r = {text}", [f"tensor<?x{old}>"], given), new) == wanted


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [("nnan", [0, 1, 1, 0]), ("ninf", [0, 0, 1, 1]), ("fast", [0, 1, 1, 1]), ("reassoc,nsz", [0, 0, 0, 0])],
)
def test_fast_math(flags, wanted):
    text, types = f"%r = arith.mulf %a, %b fastmath<{flags}> : tensor<4xf32>", ["tensor<4xf32>"] * 2
    assert outcome(text, types, [1, NAN, INF, 1e30], [2, 1, 0, 1e30])[1].tolist() == wanted


@pytest.mark.parametrize(
    ("element", "how", "wanted"), [("i8", "UNSIGNED", False), ("ui8", "SIGNED", True), ("i1", "SIGNED", True)]
)
def test_a_comparison_reads_the_sign_as_it_is_told(element, how, wanted):
    type = f"tensor<{element}>"
    text = f"%r = stablehlo.compare LT, %a, %b, {how} : ({type}, {type}) -> tensor<i1>"
    assert outcome(text, [type, type], -1, 0)[0] == wanted


def call(name, attributes, *operands):
    """Gives an op's result and whether it traps. Every operand is of i32."""
    types = ["tensor<" + "".join(f"{n}x" for n in np.shape(x)) + "i32>" for x in operands]
    body = ""
    if name == "stablehlo.scatter":
        body = "({^bb0(%x: tensor<i32>, %y: tensor<i32>): stablehlo.return %y : tensor<i32>})"
    names = ", ".join(f"%{letter}" for letter in "abcd"[: len(operands)])
    text = f'%r = "{name}"({names}) {body} {{{attributes}}} : ({", ".join(types)}) -> tensor<*xi32>'
    result, _, conditions = outcome(text, types, *operands)
    return "trap" if any(condition.any() for condition in conditions) else result.tolist()


X = [10, 20, 30]
IGNORE = 'bad_indices_policy = "IGNORE"'
BROADCAST = "broadcast_dimensions = array<i64: 0>, known_{}_dimensions = array<i64: 0>"
GATHER = "dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], "
GATHER += "index_vector_dim = 1>, slice_sizes = array<i64: 1>, indices_are_sorted = "
SCATTER = "scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], "
SCATTER += "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, "


@pytest.mark.parametrize(
    ("name", "attributes", "operands", "wanted"),
    [
        *((name, "", (X, [1, 0, 1]), "trap") for name in ("tf.Div", "tf.FloorMod", "tfl.div", "tfl.floor_div")),
        ("stablehlo.divide", "", (X, [1, 0, 1]), [10, -1, 30]),
        ("tf.Reciprocal", "", ([1, 0],), "trap"),
        ("tf.Pow", "", (X, -1), "trap"),
        ("stablehlo.dynamic_broadcast_in_dim", BROADCAST.format("nonexpanding"), ([1], [2]), "trap"),
        ("stablehlo.dynamic_broadcast_in_dim", BROADCAST.format("nonexpanding"), (X, [3]), X),
        ("stablehlo.dynamic_broadcast_in_dim", BROADCAST.format("expanding"), ([1], [2]), [1, 1]),
        ("stablehlo.dynamic_broadcast_in_dim", BROADCAST.format("expanding"), (X, [3]), "trap"),
        ("tf.GatherV2", "", (X, [2, 0], 0), [30, 10]),
        ("tf.GatherV2", "", (X, [-1], 0), "trap"),
        ("tfl.embedding_lookup", "", ([1], [X]), "trap"),
        ("tf.GatherNd", "", (X, [[3]]), "trap"),
        ("tf.GatherNd", IGNORE, (X, [[3], [1]]), [0, 20]),
        ("tf.TensorScatterAdd", "", (X, [[3]], [1]), "trap"),
        ("tf.TensorScatterAdd", IGNORE, (X, [[3], [0]], [1, 1]), [11, 20, 30]),
        ("tf.InplaceAdd", "", (X, [-1], [1]), [10, 20, 31]),
        ("tf.OneHot", "", ([-1], 2, 1, 0), [[0, 0]]),
        ("tf.UnsortedSegmentSum", "", (X, [1, -1, 0], 2), [30, 10]),
        ("tf.UnsortedSegmentSum", "", (X, [1, 2, 0], 2), "trap"),
        ("tf.SegmentSum", "", (X, [0, 1, 0]), "trap"),
        ("tf.SegmentSum", "", (X, [0, 2, 2]), [10, 0, 50]),
        ("tfl.segment_sum", "", (X, [0, 2, 2]), "trap"),
        ("tfl.segment_sum", "", (X, [1, 1, 2]), "trap"),
        ("tfl.segment_sum", "", (X, [0, 1, 1]), [10, 50]),
        ("tf.InvertPermutation", "", ([1, 1],), "trap"),
        ("tf.SparseToDense", "", ([1, 0], [2], 5, 0), "trap"),
        ("tf.SparseToDense", "validate_indices = false", ([1, 0], [2], 5, 0), [5, 5]),
        ("tensor.extract", "", (X, 3), "trap"),
        ("stablehlo.gather", GATHER + "false", (X, [7, -1]), [30, 10]),
        ("stablehlo.gather", GATHER + "true", (X, [1, 0]), "trap"),
        ("stablehlo.gather", GATHER + "true", (X, [0, 0, 2]), [10, 10, 30]),
        ("stablehlo.scatter", SCATTER + "unique_indices = true", (X, [1, 1], [1, 2]), "trap"),
        ("stablehlo.scatter", SCATTER + "unique_indices = true", (X, [1, 0], [1, 2]), [2, 1, 30]),
        ("stablehlo.scatter", SCATTER + "indices_are_sorted = true", (X, [1, 0], [1, 2]), "trap"),
    ],
)
def test_traps(name, attributes, operands, wanted):
    assert call(name, attributes, *operands) == wanted


@pytest.mark.parametrize(("is_stable", "wanted"), [("true", [0, 0, 0]), ("false", [0, 1, 1])])
def test_an_unstable_sort_leaves_ties_open(is_stable, wanted):
    text = f"""%r:2 = "stablehlo.sort"(%a, %b) ({{
    ^bb0(%x: tensor<i32>, %y: tensor<i32>, %u: tensor<i32>, %v: tensor<i32>):
      %less = stablehlo.compare LT, %x, %y : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }}) {{is_stable = {is_stable}}} : (tensor<3xi32>, tensor<3xi32>) -> (tensor<3xi32>, tensor<3xi32>)"""
    result, poison, _ = outcome(text, ["tensor<3xi32>"] * 2, [5, 1, 5], X)
    assert (result.tolist(), poison.tolist()) == ([20, 10, 30], wanted)


@pytest.mark.parametrize(
    ("name", "wanted"), [("tfl.floor_div", True), ("tf.FloorDiv", False), ("tfl.floor_mod", False)]
)
def test_which_divisions_refuse_a_float_zero(name, wanted):
    type = "tensor<f32>"
    conditions = outcome(f'%r = "{name}"(%a, %b) : ({type}, {type}) -> {type}', [type, type], 1, 0)[2]
    assert any(conditions) == wanted


def test_a_singular_triangular_solve_is_poison_in_its_own_batch_member():
    types = ["tensor<2x2x2xf32>", "tensor<2x2x1xf32>"]
    text = f'%r = "tf.MatrixTriangularSolve"(%a, %b) : ({", ".join(types)}) -> {types[1]}'
    poison = outcome(text, types, [[[1, 0], [1, 0]], [[1, 0], [0, 1]]], np.ones((2, 2, 1)))[1]
    assert poison.reshape(2, 2).tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize(("threshold", "wanted"), [(-0.5, True), (0, False), (1, False), (1.5, True)])
def test_tensorflow_refuses_an_overlap_outside_the_unit_range(threshold, wanted):
    types = ["tensor<1x4xf32>", "tensor<1xf32>", "tensor<i32>", "tensor<f32>"]
    text = f'%r = "tf.NonMaxSuppressionV2"(%a, %b, %c, %d) : ({", ".join(types)}) -> tensor<?xi32>'
    assert any(outcome(text, types, [[0, 0, 1, 1]], [1], 1, threshold)[2]) == wanted
