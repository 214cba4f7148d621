"""Builds random programs of loops, branches, loads and stores, whose values alias one another in every way."""

import re
import sys
from dataclasses import replace
from functools import partial

import numpy as np

from kernels.algebra import arrays, indexing
from kernels.primitives import builders
from kernels.primitives.builders import constant, reshape
from kernels.primitives.dtypes import I32, I64
from kernels.primitives.graph import flatten
from kernels.primitives.regions import Region, make_case, make_loop
from kernels.reference.interpreter import ReferenceProgram


def loop(count, initial, body, go=None, is_parallel=False):
    """Makes a loop. With `go`, which is the first predicate, `body` returns the next one before its values."""
    region = Region(is_loop=True)
    parameters = list(map(region.parameter_like, initial))
    with region:
        results = list(body(region.counter, *parameters))
        goes_on = constant(True) if go is None else results.pop(0)
    count = constant(count, I64) if isinstance(count, int) else count
    first = constant(True) if go is None else go
    finals = make_loop(region, count, (first, goes_on), list(zip(initial, parameters, results, strict=True)))
    if is_parallel:
        whole = finals[0].operands[0]
        whole.primitive = replace(whole.primitive, is_parallel=True)
    return finals


def case(number, *arms):
    branches = []
    for arm in arms:
        with Region(is_loop=False) as region:
            branches.append((region, arm()))
    return make_case(number, branches)


def store(x, offsets, updates):
    return indexing.scatter_flat(x, offsets, updates, indexing.overwrite, offsets.size)


def check(load, inputs, given, outputs):
    """Holds two runs of a graph to the reference, and returns the loaded program."""
    graph = flatten(inputs, outputs)
    expected = ReferenceProgram(graph, given).run().outputs
    program = load(graph, given)
    for _ in range(2):
        for number, (got, wanted) in enumerate(zip(program.run().outputs, expected, strict=True)):
            np.testing.assert_array_equal(got, wanted, err_msg=f"output {number}", strict=True)
    return program


class RandomProgram:
    """A RandomProgram works on vectors of one size. Its integers wrap, so every device gives the same bits."""

    def __init__(self, seed, size, length=6):
        self.chance, self.size = np.random.default_rng(seed), size
        self.given = [self.chance.integers(-99, 99, size).astype(I32) for _ in range(2)]
        self.inputs = [builders.placeholder([size], I32) for _ in self.given]
        self.outputs = self.block(self.inputs, [constant(3, I64)], 3, depth=2, length=length)

    def check(self, load):
        return check(load, self.inputs, self.given, self.outputs)

    def pick(self, choices):
        return choices[-1 - min(self.chance.geometric(0.5) - 1, len(choices) - 1)]

    def block(self, vectors, scalars, count, depth, length=3):
        vectors, scalars = list(vectors), list(scalars)
        for _ in range(self.chance.integers(length // 2, length + 1)):
            scalars.append(arrays.convert(builders.take(self.pick(vectors), self.pick(scalars)), I64))
            vectors += self.statement(vectors, scalars, depth)
        return [self.pick(vectors) for _ in range(count)]

    def statement(self, vectors, scalars, depth):
        x, y, z = (self.pick(vectors) for _ in range(3))
        wild = self.pick(scalars)  # It may be anywhere in the range of i32.
        at, window = wild & 15, builders.arange(self.size // 2, I64)
        match self.chance.integers(10 if depth else 5):
            case 0:
                return [x * 3 + builders.restride(y, [self.size], [-1], self.size - 1)]
            case 1:
                return [store(store(x, at, builders.take(x, wild)), wild, builders.take(x, at))]
            case 2:
                return [store(x, window + (at - 4), builders.take(y, window + 1) + arrays.convert(wild, I32))]
            case 3:
                return [store(x, window + 1, builders.restride(x, [self.size // 2], [1], 0))]
            case 4:
                total = arrays.reduce_with("add", y, [0])
                return [reshape(store(reshape(x, [2, self.size // 2]), at, total), [self.size])]
            case 5 | 6:
                arms = [lambda: self.block([*vectors, x], scalars, 2, depth - 1)] * 3
                return case(builders.apply("minimum", wild & 3, 2), *arms)

        def body(number, *carried):
            return self.block([*vectors, *carried], [*scalars, number], 3, depth - 1)

        def stopping(number, *carried):
            results = body(number, *carried)
            return (builders.take(results[0], number) & 3) > 0, *results

        if self.chance.integers(3):
            return loop(self.pick([0, 2, 3, wild & 3]), [x, y, z], body)
        return loop(4, [x, y, z], stopping, go=at > 2)


def parallel_nest(rows, columns, inner):
    """Returns the inputs, their arrays and the output of a matmul that is written as scalar loops."""
    given = [np.arange(size).astype(I32) % 7 for size in (rows * inner, inner * columns, rows * columns)]
    a, b, c = inputs = [builders.placeholder(array.shape, I32) for array in given]

    def element(i, j, c):
        def term(k, c):
            product = builders.take(a, i * inner + k) * builders.take(b, k * columns + j)
            return [store(c, i * columns + j, builders.take(c, i * columns + j) + product)]

        return loop(inner, [c], term)

    def row(i, c):
        return loop(columns, [c], lambda j, c: element(i, j, c), is_parallel=True)

    return inputs, given, loop(rows, [c], row, is_parallel=True)


def wild_accesses():
    """Returns the inputs, their arrays and the outputs of loops that load and store far outside a vector."""
    given = [np.arange(70, dtype=I32), np.array([-(2**63), 2**63 - 1, -1, 70, 2**32 + 1, 67, -3, 2])]
    x, starts = inputs = [builders.placeholder(array.shape, array.dtype) for array in given]

    def body(i, y):
        start = builders.take(starts, i)
        y = store(y, start, builders.take(y, start + 1) + builders.take(x, i * 30))
        window = builders.arange(8, I64) + start
        return [store(y, window, builders.take(y, window + 1))]

    past_the_end = loop(90, [x], lambda i, y: [store(y, i - 9, builders.take(x, i * 2))], is_parallel=True)
    return inputs, given, [*loop(40, [x], body), *past_the_end]


def context_named(device_name):
    from kernels.opencl.worker import drivers

    drivers.offer_cpu_runtime()
    from kernels.opencl.worker.device_context import context_of

    devices = enumerate(drivers.all_devices())
    return context_of(next(k for k, device in devices if device_name in f"{device.name} {device.platform.name}"))


def check_teams(device_name):
    """Gives every loop and branch to a team, of two and of more members than a machine is likely to run at once."""
    context = context_named(device_name)
    from kernels.opencl.scheduling import placement
    from kernels.opencl.worker.executable import DeviceProgram

    placement._TEAM_GAIN, placement._FORK = 0, 0
    for seed, units in enumerate([2, 8, 3]):
        target = context.target._replace(is_cpu=True, units=units)
        program = RandomProgram(seed, 20_000).check(partial(DeviceProgram, context, fuse=True, target=target))
        print(any(re.search(rf"boxes, \d+, {units}\)", facts.source) for facts in program.facts))


def check_with_little_fuel(device_name):
    """Runs a GPU's kernels in this process, with so little fuel that they stop at nearly every iteration."""
    context = context_named(device_name)
    from kernels.opencl.codegen import nests
    from kernels.opencl.worker.executable import DeviceProgram

    target = context.target._replace(is_cpu=False, lanes=4, units=1)
    nests.FUEL = 3000

    def load(graph, given):
        return DeviceProgram(context, graph, given, True, target)

    programs = [RandomProgram(1, 72).check(load), check(load, *parallel_nest(5, 7, 60)), check(load, *wild_accesses())]
    check(lambda *job: DeviceProgram(context, *job, True, target._replace(is_cpu=True)), *wild_accesses())
    print(*("goto stop" in "".join(facts.source for facts in program.facts) for program in programs))


if __name__ == "__main__":
    {"fuel": check_with_little_fuel, "teams": check_teams}[sys.argv[1]](sys.argv[2])
