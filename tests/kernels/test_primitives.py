import subprocess
import sys
from typing import get_args

import numpy as np
import pytest

from kernels import devices
from kernels.algebra import arrays
from kernels.algebra.contraction import contract
from kernels.primitives import builders, nodes, undefined
from kernels.primitives.builders import Padding, constant, placeholder
from kernels.primitives.dtypes import I64
from kernels.primitives.graph import flatten
from kernels.primitives.regions import Region, make_case, make_loop
from kernels.primitives.tensor import Tensor
from kernels.reference import interpreter
from kernels.reference.dependence import propagate


def run(device, build, *arrays):
    inputs = [placeholder(array.shape, array.dtype) for array in arrays]
    return devices.choose(device).load(flatten(inputs, build(*inputs)), arrays).run().outputs


def poisoned(x):
    with undefined.collecting([]):
        return undefined.poison_where(lambda: x > 100, x, "it is large")


def doubled_thrice(x):
    with Region(is_loop=True) as body:
        carried = body.parameter_like(x)
        doubled = carried + carried
    return make_loop(body, constant(3), (constant(True), constant(True)), [(x, carried, doubled)])[0]


def negated_or_squared(x):
    branches = []
    for function in (Tensor.__neg__, lambda x: x * x):
        with Region(is_loop=False) as region:
            branches.append((region, [function(x)]))
    return make_case(builders.restride(x, [], []), branches)[0]


X = np.arange(1, 7, dtype=np.int64).reshape(1, 2, 3)
OFFSETS = np.array([[4], [0]])
# Each primitive has a function that ends in it, and what that gives for X.
EXAMPLES = {
    nodes.Placeholder: (lambda x: x, X),
    nodes.Constant: (lambda x: constant(-X), -X),
    nodes.RuntimeScalar: (lambda x: builders.runtime_scalar(7), 7),
    nodes.Arange: (lambda x: builders.arange(3, I64), [0, 1, 2]),
    nodes.Map: (lambda x: x * x, X * X),
    nodes.Reshape: (lambda x: builders.reshape(x, [3, 2]), X.reshape(3, 2)),
    nodes.Restride: (lambda x: builders.restride(x, [3], [-2], 5), [6, 4, 2]),
    nodes.Pad: (
        lambda x: builders.pad(builders.reshape(x, [6]), constant(0), [Padding(1, -6, 1)]),
        [0, 1, 0, 2, 0, 3],
    ),
    nodes.Concatenate: (lambda x: builders.concatenate([x, -x], 1), np.concatenate([X, -X], 1)),
    nodes.Take: (lambda x: builders.take(x, constant(OFFSETS)), [[5], [1]]),
    nodes.Put: (
        lambda x: builders.put(x, constant(OFFSETS), builders.restride(x, [2, 1], [1, 0], 1), Tensor.__add__),
        [[[4, 2, 3], [4, 7, 6]]],
    ),
    nodes.Reduce: (lambda x: builders.reduce([x], [constant(10)], 1, Tensor.__add__)[0], [[16, 25]]),
    nodes.Matmul: (lambda x: builders.matmul(x, builders.reshape(x, [1, 3, 2])), X @ X.reshape(1, 3, 2)),
    nodes.AsIndex: (lambda x: builders.as_index(x, 7), X),
    nodes.Materialize: (lambda x: builders.materialize(-x), -X),
    nodes.Poison: (poisoned, X),
}
CONTROL = {nodes.Loop, nodes.Case, nodes.Result}
each_primitive = pytest.mark.parametrize(
    "primitive", [each for each in get_args(nodes.Primitive) if each not in CONTROL], ids=lambda each: each.__name__
)


def test_a_loop_and_a_case_run(each_device):
    outputs = run(each_device, lambda x: [doubled_thrice(x), negated_or_squared(x), negated_or_squared(x - 1)], X)
    np.testing.assert_array_equal(outputs, [8 * X, X * X, 1 - X])


def test_every_primitive_is_in_the_union_that_mypy_checks_matches_against():
    declared = {
        each for each in vars(nodes).values() if isinstance(each, type) and issubclass(each, nodes.PrimitiveBase)
    }
    assert declared - {nodes.PrimitiveBase, nodes.Combining} == set(get_args(nodes.Primitive))


@each_primitive
def test_every_primitive_runs(each_device, primitive):
    if primitive is nodes.Poison and devices.choose(each_device) != devices.REFERENCE:
        pytest.skip("only a check builds poison, and checks run on the reference")
    build, expected = EXAMPLES[primitive]
    assert type(build(placeholder(X.shape, X.dtype)).primitive) is primitive
    np.testing.assert_array_equal(run(each_device, lambda x: [build(x)], X)[0], expected, strict=True)


@each_primitive
def test_marks_reach_just_the_elements_that_a_change_of_input_reaches(primitive):
    x = placeholder(X.shape, X.dtype)
    graph = flatten([x], [EXAMPLES[primitive][0](x)])
    values, (output,) = interpreter.evaluate(graph, [X]), graph.outputs
    for changed in np.eye(X.size, dtype=bool).reshape(-1, *X.shape):
        marks = [changed]
        for node in graph.nodes[1:]:
            operands, own = ([each[k] for k in node.operands] for each in (values, marks))
            marks.append(propagate(node, operands, own, np.logical_or, np.False_))
        reached = interpreter.evaluate(graph, [X + changed])[output] != values[output]
        np.testing.assert_array_equal(marks[output], reached, strict=True)


def test_constants_are_equal_by_their_bits():
    nan, other_nan, zero, minus_zero, integer = (constant(x).primitive for x in (np.nan, np.nan, 0.0, -0.0, 0))
    assert nan == other_nan
    assert len({nan, other_nan, zero, minus_zero, integer}) == 4


def random_views(chance, tensor, array):
    for _ in range(4):
        axis, kind = chance.integers(array.ndim), chance.integers(6)
        if kind == 0:
            order = chance.permutation(array.ndim).tolist()
            tensor, array = arrays.transpose(tensor, order), array.transpose(order)
        elif kind == 1:
            rows = chance.choice([n for n in range(1, array.size + 1) if array.size % n == 0])
            tensor, array = builders.reshape(tensor, (rows, array.size // rows)), array.reshape(rows, -1)
        elif kind == 2:
            span = range(array.shape[axis])[chance.integers(array.shape[axis]) :: chance.choice([-2, -1, 1, 2])]
            tensor, array = arrays.slice_in_dim(tensor, axis, span), array.take(span, axis)
        elif kind == 3:
            tensor, array = (
                builders.broadcast_to(tensor, (2, *array.shape)),
                np.broadcast_to(array, (2, *array.shape)),
            )
        elif kind == 4:
            widths = chance.integers(3, size=(array.ndim, 2)).tolist()
            tensor = builders.pad(tensor, constant(-1, array.dtype), [Padding(*pair) for pair in widths])
            array = np.pad(array, widths, constant_values=-1)
        else:
            tensor, array = builders.concatenate([tensor, -tensor], axis), np.concatenate([array, -array], axis)
    return tensor, array


@pytest.mark.slow
def test_random_chains_of_views_match_numpy(each_device):
    chance, array = np.random.default_rng(0), np.arange(4 * 3 * 18, dtype=np.int32).reshape(4, 3, 18)
    expected = []

    def build(x):
        tensors, results = zip(*(random_views(chance, x, array) for _ in range(60)), strict=True)
        expected.extend(results)
        return tensors

    for got, wanted in zip(run(each_device, build, array), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int32", "float16"])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (5, 7, 3), (9, 2, 67), (3, 0, 2)])
def test_matmul_of_odd_sizes(each_device, dtype, m, k, n):
    chance = np.random.default_rng(0)
    a, b = (chance.integers(-4, 5, shape).astype(dtype) for shape in ((2, m, k), (2, k, n)))
    (got,) = run(each_device, lambda x, y: [contract(x, y, ([2], [1]), ([0], [0]))], a, b)
    np.testing.assert_array_equal(got, a @ b, strict=True)


def test_long_sum_stays_accurate(each_device):
    (total,) = run(each_device, lambda x: [arrays.reduce_with("add", x, [0])], np.full(3_000_001, 0.1, np.float32))
    assert total == pytest.approx(300_000.1, rel=1e-5)


def test_offsets_outside_a_buffer_touch_nothing(each_device):
    def build(x, offsets):
        return [
            builders.take(x, offsets),
            builders.put(x, offsets, arrays.full((4, 1), 10, x.dtype), lambda a, b: a + b),
        ]

    taken, put = run(each_device, build, np.arange(3, dtype=np.int32), np.array([[-(2**40)], [1], [2**40], [1]]))
    assert (taken.ravel().tolist(), put.tolist()) == ([0, 1, 2, 1], [0, 21, 2])


def test_the_package_imports_none_of_its_modules():
    # The window's threads import its modules at once, and one would then meet another that is half imported.
    script = "import sys, kernels.primitives; print([name for name in sys.modules if name.startswith('kernels.primitives.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
