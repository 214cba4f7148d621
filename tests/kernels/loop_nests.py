"""Builds graphs with loops, some of them at random, and evaluates them in the plainest way."""

import random

import numpy as np

from kernels.algebra.arrays import convert, iota, reduce_with, where
from kernels.algebra.indexing import overwrite, scatter_flat
from kernels.definitions.control_flow import _trip_count
from kernels.primitives.builders import (
    Padding,
    apply,
    broadcast_to,
    concatenate,
    constant,
    pad,
    placeholder,
    reshape,
    restride,
    take,
)
from kernels.primitives.dtypes import I64
from kernels.primitives.graph import flatten, nested_graphs
from kernels.primitives.nodes import Case, Loop, Result
from kernels.primitives.regions import Cell, Region, make_case, make_loop
from kernels.primitives.scalars import SCALAR_FUNCTIONS
from kernels.primitives.tensor import Tensor
from kernels.reference import operations


class TooLong(Exception):
    pass


def one_by_one(graph, inputs, most=10_000):
    """Returns a graph's outputs, with no lanes and no updates in place. A parallel loop runs backwards."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    for position, node in enumerate(graph.nodes):
        primitive, operands = node.primitive, [values[k] for k in node.operands]
        if isinstance(primitive, Loop):
            count, go, *rest = operands
            carried, number = rest[: primitive.carried_count], 0
            while go and number < count:
                counter = np.array(count - 1 - number if primitive.is_parallel else number)
                go, *carried = one_by_one(primitive.body, [counter, *carried, *rest[len(carried) :]], most)
                if (number := number + 1) > most:
                    raise TooLong
            values[position] = carried
        elif isinstance(primitive, Case):
            values[position] = one_by_one(primitive.branches[int(operands[0])], operands[1:], most)
        elif isinstance(primitive, Result):
            values[position] = operands[0][primitive.number]
        elif not node.is_input:
            values[position] = operations.compute(node, operands)
    return [values[k] for k in graph.outputs]


def all_nodes(graph):
    return [node for each in (graph, *nested_graphs(graph)) for node in each.nodes]


def loops_of(graph):
    return [node.primitive for node in all_nodes(graph) if isinstance(node.primitive, Loop)]


def index(x):
    return x if isinstance(x, Tensor) else constant(x, I64)


def loop(start, stop, step, body, initial=(), is_parallel=False):
    """Makes a counted loop. The body takes its variable and the carried values, and gives the next ones."""
    count = index(_trip_count(index(start), index(stop), index(step)))
    with Region(is_loop=True) as region:
        parameters = [region.parameter_like(x) for x in initial]
        results = body(region.counter * step + start, *parameters) or ()
    carried = list(zip(initial, parameters, results, strict=True))
    return make_loop(region, count, (constant(True), constant(True)), carried, is_parallel)


def while_loop(initial, condition, body):
    go = condition(*initial)
    with Region(is_loop=True) as region:
        parameters = [region.parameter_like(x) for x in initial]
        results = body(*parameters)
        goes_on = condition(*results)
    return make_loop(region, index(2**63 - 1), (go, goes_on), list(zip(initial, parameters, results, strict=True)))


def branch(condition, on_true, on_false=list):
    number, arms = convert(condition, I64), []
    for arm in (on_false, on_true):
        with Region(is_loop=False) as region:
            arms.append((region, arm() or ()))
    return make_case(number, arms)


def store(cell, offsets, x, combine=overwrite):
    cell.write(scatter_flat(cell.read(), index(offsets), x, combine))


def load(cell, offsets):
    return take(cell.read(), index(offsets))


class RandomNest:
    """A RandomNest has loops and branches over two buffers, with offsets that often only just collide, or just miss."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.width = self.random.choice([4, 5, 7])
        self.size = self.width * self.random.choice([self.width, self.width - 1, 2 * self.width])
        inputs = [placeholder([self.size], I64), placeholder([self.size], I64), placeholder([], I64)]
        self.cells, self.unknown = [Cell(x) for x in inputs[:2]], inputs[2]
        self.habits = {}
        self.loop([])
        self.graph = flatten(inputs, [cell.read() for cell in self.cells])
        numbers = np.random.default_rng(seed)
        self.arrays = [*numbers.integers(-99, 99, (2, self.size)), np.array(numbers.integers(-1, 6))]

    def loop(self, variables, initial=()):
        pick, width = self.random.choice, self.width
        if self.random.random() < 0.25:
            tile = pick([2, 3, 4])

            def tiled(first, *carried):
                stop = apply("minimum", first + tile + pick([0, 0, 0, 1]), width + pick([0, 0, 0, 1]))
                return loop(first, stop, 1, lambda i, *own: self.body([*variables, i], own), carried)

            return loop(0, width, tile, tiled, initial)
        start = pick([0, 0, 0, 1, -1, *variables[-1:]])
        stop = pick([width, width, width - 1, width + 1, self.unknown, *variables[-1:]])
        return loop(start, stop, pick([1, 1, 1, 2]), lambda i, *own: self.body([*variables, i], own), initial)

    def body(self, variables, carried):
        for _ in range(self.random.choice([1, 1, 2])):
            self.statement(variables)
        return [x * 3 + self.value(variables) for x in carried]

    def statement(self, variables):
        chance, cell = self.random.random(), self.random.choice(self.cells[:1] * 3 + self.cells)
        if chance < 0.45 / len(variables) and len(variables) < 3:
            self.loop(variables)
        elif chance < 0.52 and len(variables) < 3:
            (total,) = self.loop(variables, [variables[0]])
            store(cell, self.offset(variables), total)
        elif chance < 0.62:
            arms = [lambda: self.statement(variables)] * self.random.choice([1, 2])
            branch(self.condition(variables), *arms)
        else:
            offsets = self.offset(variables)
            if self.random.random() < 0.2:
                offsets = offsets + iota([2], 0, I64) * self.random.choice([1, -1, self.width])
            if self.random.random() < 0.25:
                offsets = where(self.condition([*variables, offsets]), offsets, -1)
            store(cell, offsets, self.value(variables), self.random.choice([overwrite, overwrite, Tensor.__add__]))

    def condition(self, variables):
        pick = self.random.choice
        a, b = pick(variables), index(pick([0, 2, self.width - 1, self.width, self.unknown, *variables]))
        test = apply(pick(["less", "less_equal", "equal"]), *pick([(a, b), (b, a)]))
        return pick([lambda: test, lambda: ~test, lambda: test & self.condition(variables), lambda: test | (a < 1)])()

    def offset(self, variables):
        """Returns an offset, which is mostly the one that was used before."""
        pick = self.random.choice
        strides = self.habits.setdefault(
            "strides", pick([(self.width, 1, 0), (1, self.width, 0), (1, 0, 0), (2, 0, 1)])
        )
        if self.random.random() < 0.12:
            strides = [pick([0, 1, -1, 2, self.width]) for _ in range(3)]
        offset = index(pick([0] * 8 + [1, -1, self.width]))
        for variable, stride in zip(variables, strides, strict=False):
            offset = offset + (self.bent(variable) if self.random.random() < 0.1 else variable) * stride
        return offset

    def bent(self, x):
        pick = self.random.choice
        if self.random.random() < 0.2:
            return convert(convert(x * pick([1, 64]), np.dtype(pick(["i1", "u1"]))), I64)
        functions = [
            "divide",
            "remainder",
            "minimum",
            "maximum",
            "and",
            "multiply",
            "shift_left",
            "shift_right_logical",
        ]
        return apply(pick(functions), x * pick([1, 2, -1]) + pick([0, -2, 1]), pick([2, 3, 62, self.unknown, x]))

    def value(self, variables):
        pick, chance = self.random.choice, self.random.random()
        x = self.bent(pick(variables)) + variables[-1]
        if chance < 0.6:
            return x + load(pick(self.cells), self.offset(variables)) * 3
        if chance < 0.7:
            return x + restride(pick(self.cells).read(), [], [], pick([0, self.size - 1]))
        if chance < 0.85:  # Each iteration has a buffer of its own.
            scratch = Cell(broadcast_to(x, [3]))
            loop(0, pick([3, variables[-1]]), 1, lambda k: store(scratch, k, load(scratch, k - 1) + k))
            joined = concatenate([pad(scratch.read(), x, [Padding(1, 0, 1)]), iota([2], 0, I64)], 0)
            return reduce_with("add", reshape(joined * iota([8], 0, I64), [2, 4]), [0, 1])
        return branch(self.condition(variables), lambda: [x * 2], lambda: [variables[0]])[0]


def random_arithmetic(seed):
    """Returns a graph that does arithmetic on narrow integers in two loops and a branch, and its inputs."""
    pick = random.Random(seed).choice
    dtypes = [np.dtype(name) for name in (pick(["i1", "u1", "i8"]), pick(["i1", "u1", "u8"]), "bool")]
    functions = [name for name, each in SCALAR_FUNCTIONS.items() if "i" in each.kinds and name != "bitcast"]
    functions += ["add", "subtract", "less", "less_equal", "minimum", "maximum", "select", "divide", "remainder"] * 2
    unknown, cell = placeholder([], dtypes[0]), Cell(constant(np.zeros(3, I64)))

    def grown(values):
        values = list(values)
        for _ in range(8):
            name = pick(functions)
            dtype = pick(dtypes if "b" in SCALAR_FUNCTIONS[name].kinds else dtypes[:2])
            pool = [*values[-3:], pick(values), index(pick([0, 1, 2, 3, -1, 7, 64, 127, -128]))]
            operands = [convert(pick(pool), dtype) for _ in range(SCALAR_FUNCTIONS[name].arity)]
            if name == "select":
                operands[0] = operands[0] < convert(pick(pool), dtype)
            values.append(apply(name, *operands))
            if values[-1].shape and pick([0, 1]):
                values.append(restride(values[-1], [3], [-1], 2))
        return values

    def observe(values):
        for x in values[-8:]:
            cell.write(cell.read() * 31 + convert(x, I64))

    def inner(values):
        observe(values)
        a, b = (convert(pick([x for x in values if not x.shape]), dtypes[0]) for _ in range(2))
        branch(apply(pick(["less", "less_equal", "equal"]), a, b), *[lambda: observe(grown([*values, a, b]))] * 2)

    def outer(i):
        values = grown([unknown, iota([3], 0, I64), i])
        stop = apply("minimum", convert(pick([x for x in values if not x.shape]), I64), pick([4, i + 3]))
        loop(pick([0, i]), stop, pick([1, 2]), lambda j: inner(grown([*values, i, j])))

    loop(pick([0, -2]), pick([3, 5]), pick([1, 2]), outer)
    return flatten([unknown], [cell.read()]), [np.array(pick([0, 1, 5, -1, 127, -128])).astype(dtypes[0])]
