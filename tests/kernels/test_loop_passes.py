import itertools
import random
from functools import partial

import numpy as np
import pytest

from kernels.algebra.arrays import clamp, convert, full, iota, where
from kernels.algebra.indexing import overwrite
from kernels.primitives.builders import apply, constant, matmul, placeholder, put, reshape, take
from kernels.primitives.dtypes import F32, I32, I64
from kernels.primitives.graph import flatten
from kernels.primitives.nodes import Loop, Matmul, Put
from kernels.primitives.regions import Cell
from kernels.primitives.tensor import Tensor
from kernels.reference.interpreter import ReferenceProgram
from kernels.transforms.pipeline import optimized
from tests.kernels.loop_nests import (
    RandomNest,
    TooLong,
    all_nodes,
    branch,
    index,
    load,
    loop,
    loops_of,
    one_by_one,
    random_arithmetic,
    store,
    while_loop,
)


def checked(graph, arrays, fuse=False):
    """Returns the graph after the passes, which must give what it gave before, in any order that they allow."""
    expected, after = one_by_one(graph, arrays, 300), optimized(graph, fuse)
    for outputs in (one_by_one(after, arrays), ReferenceProgram(after, arrays).run().outputs):
        assert [x.tolist() for x in outputs] == [x.tolist() for x in expected]
    return after


def on_buffer(build, size=100):
    x = placeholder([size], I64)
    cell = Cell(x)
    build(cell)
    return checked(flatten([x], [cell.read()]), [np.arange(size) ** 2])


def count_of(graph):
    (node,) = (node for node in graph.nodes if isinstance(node.primitive, Loop))
    return graph.nodes[node.operands[0]].primitive.value


def bump(cell, offset):
    store(cell, offset, load(cell, offset) * 3 + 1)


def tiles(size, tile, body):
    loop(0, size, tile, lambda first: loop(first, apply("minimum", first + tile, size), 1, body))


def record_if(record, condition):
    offsets = reshape(where(condition, index(0), -1), [1, 1])
    record.write(put(record.read(), offsets, full([1, 1], 1, I64), overwrite, is_unordered=True))


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_random_nests_keep_their_results(first):
    nests = [nest for nest in map(RandomNest, range(first, first + 10)) if len(all_nodes(nest.graph)) < 200]
    loops = [each for nest in nests for each in loops_of(checked(nest.graph, nest.arrays, fuse=True))]
    assert {each.is_parallel for each in loops} == {False, True}


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_folding_minds_wrap_around(first):
    for seed in range(first, first + 20):
        checked(*random_arithmetic(seed))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda c: loop(0, 10, 1, lambda i: loop(0, 10, 1, lambda j: bump(c, i * 10 + j))), [True, True]),
        (lambda c: loop(0, 9, 1, lambda i: loop(0, 11, 1, lambda j: bump(c, i * 10 + j))), [False, True]),
        (lambda c: loop(0, 10, 1, lambda i: loop(0, 5, 1, lambda k: bump(c, i))), [True, False]),
        (lambda c: loop(0, 10, 1, lambda i: loop(i, 10, 1, lambda j: bump(c, j * 10 + i))), [True, True]),
        (lambda c: tiles(10, 4, lambda i: tiles(10, 3, lambda j: bump(c, i * 10 + j))), [True] * 4),
        (lambda c: loop(1, 100, 1, lambda i: store(c, i, load(c, i - 1) + 1)), [False]),
        (lambda c: loop(0, 50, 1, lambda i: store(c, i * 2, load(c, i * 2 + 1))), [True]),
        (lambda c: loop(0, 50, 1, lambda i: store(c, i, load(c, 99 - i))), [True]),
        (lambda c: loop(0, 100, 4, lambda i: bump(c, i + iota([4], 0, I64))), [True]),
        (lambda c: loop(0, 90, 4, lambda i: bump(c, i + iota([5], 0, I64))), [False]),
        (lambda c: loop(0, 120, 1, lambda i: store(c, where(i < 70, i, -1), i)), [True]),
        (lambda c: loop(0, 10, 1, lambda i: store(c, load(c, i + 50) & 7, i)), [False]),
        # The read is clamped to the last element, which the first iteration writes.
        (lambda c: loop(0, 10, 1, lambda i: store(c, 99 - i, load(c, i + 200) + 1)), [False]),
        (lambda c: loop(0, 9, 1, lambda i: store(c, convert(convert(i * 64, np.dtype("u1")), I64), i)), [False]),
        (lambda c: loop(0, 9, 1, lambda i: store(c, i * 2**62, i)), [False]),
        (lambda c: loop(0, 9, 1, lambda i: store(c, (i * 7) & 15, i), is_parallel=True), [True]),
        (lambda c: loop(0, 9, 1, lambda i: store(c, i & 1, i, Tensor.__add__), is_parallel=True), [False]),
        (lambda c: loop(0, 9, 1, lambda i: bump(c, 3), is_parallel=True), [False]),
        (lambda c: loop(0, 9, 1, lambda i: store(c, (i * 7) & 15, load(c, i)), is_parallel=True), [False]),
        (lambda c: loop(0, 9, 1, lambda i: bump(c, (i * 7) & 15), is_parallel=True), [True]),
        (lambda c: loop(0, 9, 1, lambda i: store(c, i + 1, load(c, i)), is_parallel=True), [False]),
    ],
)
def test_loop_is_parallel_only_if_its_iterations_are_independent(build, expected):
    assert [each.is_parallel for each in loops_of(on_buffer(build))] == expected


def test_reading_an_old_version_of_a_buffer_keeps_a_loop_sequential():
    def body(cell, i):
        before = cell.read()
        store(cell, i, i)
        store(cell, i, take(before, i) + load(cell, i))

    assert not loops_of(on_buffer(lambda cell: loop(0, 9, 1, lambda i: body(cell, i))))[0].is_parallel


@pytest.mark.parametrize(("limit", "stays"), [(10, False), (9, True)])
def test_bounds_check_vanishes_with_its_record_only_if_it_cannot_fail(limit, stays):
    x = placeholder([10], I64)
    cell, record = Cell(x), Cell(full([2], 0, I64))

    def body(i):
        record_if(record, (i < 0) | (i >= limit))
        is_later = i >= 1
        loop(0, 2, 1, lambda _: branch(is_later, lambda: (record_if(record, i - 1 < 0), bump(cell, i))[1]))
        bump(cell, clamp(i, 0, 9))

    tiles(10, 4, body)
    after = checked(flatten([x], [cell.read(), record.read()]), [np.arange(10)])
    outer, inner, _ = loops_of(after)
    assert outer.is_parallel and inner.is_parallel
    assert sum(isinstance(node.primitive, Put) and node.primitive.is_unordered for node in all_nodes(after)) == stays
    assert not any(node.function in ("minimum", "maximum") for node in inner.body.nodes)


def test_branch_that_is_never_taken_may_divide_by_what_cannot_be():
    on_buffer(lambda cell: loop(0, 9, 1, lambda i: branch((i > 5) & (i < 1), lambda: bump(cell, 7 / i))))


def test_while_loops_over_tiles_are_parallel():
    def counting(start, stop, step, body):
        while_loop([start], lambda i: i < stop, lambda i: (body(i), [i + step])[1])

    def build(cell):
        counting(
            index(0), 50, 8, lambda first: counting(first, apply("minimum", first + 8, 50), 1, partial(bump, cell))
        )

    assert [each.is_parallel for each in loops_of(on_buffer(build))] == [True, True]


def test_while_loop_that_counts_becomes_a_parallel_loop():
    x = placeholder([20], I64)
    cell, record = Cell(x), Cell(full([1], 0, I64))

    def body(i):
        record_if(record, i >= 20)
        bump(cell, convert(i, I64))
        return [i + 3]

    (last,) = while_loop([constant(2, I32)], lambda i: (i < 20) & reshape(record.read(), []).equals(0), body)
    after = checked(flatten([x], [cell.read(), last]), [np.arange(20)])
    (counted,) = loops_of(after)
    assert count_of(after) == 6 and counted.is_parallel and counted.carried_count == 1


@pytest.mark.parametrize("limit", [5, 10**6])
def test_one_conjunct_bounds_the_count(limit):
    x = placeholder([], I64)

    def condition(i, y):  # JAX compares each side of an `and` with false.
        return (y < x) & ~convert(i < 7, np.dtype("u1")).equals(0)

    results = while_loop([index(0), index(1)], condition, lambda i, y: [i + 1, y * 2])
    assert count_of(checked(flatten([x], results), [np.array(limit)])) == 7


@pytest.mark.parametrize("name", ["i1", "u1", "i8", "u8"])
def test_counting_loops_keep_their_results_near_the_ends_of_a_type(name):
    dtype, pick = np.dtype(name), random.Random(0).choice
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    counted = 0
    for function, is_swapped, is_negated in itertools.product(["less", "less_equal", "equal"], [0, 1], [0, 1]):
        for _ in range(6):
            near = pick([low, high, 0])
            arrays = [np.array((near + pick(range(-9, 10)) - low) % (high - low + 1) + low, dtype) for _ in range(2)]
            inputs, step = [placeholder([], dtype) for _ in arrays], constant(pick([1, -1, 1, -1, 3, -2]), dtype)
            first, bound = (pick([x, constant(array)]) for x, array in zip(inputs, arrays, strict=True))

            def condition(i, _, bound=bound, form=(function, is_swapped, is_negated)):
                test = apply(form[0], *((bound, i) if form[1] else (i, bound)))
                return ~test if form[2] else test

            results = while_loop([first, first], condition, lambda i, y, step=step: [i + step, y * 3 + i])
            try:
                counted += loops_of(checked(flatten(inputs, results), arrays))[0].carried_count == 1
            except TooLong:
                continue
    assert counted > 5


@pytest.mark.parametrize("fuse", [False, True])
def test_invariant_work_leaves_a_loop_only_if_it_is_fused(fuse):
    x = placeholder([1, 2, 2], F32)
    results = loop(0, 3, 1, lambda _, y: [y * (matmul(x, x) + 1) + matmul(x, x)], [x])
    after = checked(flatten([x], results), [np.arange(4, dtype=F32).reshape(1, 2, 2)], fuse)
    outside, inside = (
        sum(isinstance(node.primitive, Matmul) for node in each.nodes) for each in (after, loops_of(after)[0].body)
    )
    assert (outside, inside) == ((1, 0) if fuse else (0, 2))
