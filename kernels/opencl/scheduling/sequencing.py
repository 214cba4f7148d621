"""Turns a graph, with its bodies and branches, into steps. Each value gets a variable of its own."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter

from kernels.opencl.codegen.group import WIDEST, PutWithin, TakeWithin, extract_group
from kernels.opencl.codegen.loops.tiling import best_splits, matmul_shape
from kernels.opencl.codegen.steps import Block, Compute, OnHost, Repeat, Show, Switch, variables_in
from kernels.opencl.codegen.storage import STORAGE
from kernels.opencl.codegen.target import Target
from kernels.opencl.scheduling import hazards
from kernels.opencl.scheduling.fusion import buffered, fold_transposes_into_matmuls
from kernels.opencl.scheduling.split_k import split_k
from kernels.opencl.scheduling.trip_counts import MOST_REPLAYED, constant_of, launches_in, trip_count
from kernels.primitives.dtypes import I64, Array
from kernels.primitives.graph import Graph, Stage
from kernels.primitives.nodes import (
    PLACEHOLDER,
    Case,
    Combining,
    Constant,
    Loop,
    Materialize,
    Matmul,
    Node,
    Put,
    Result,
    RuntimeScalar,
    Take,
    regions_of,
)
from kernels.transforms.ranges import Ranges, unaliased

_MOST_ELEMENTS = 2**31 - 1024  # Kernels index with `int`.
_MATERIALIZE = Materialize()


class Sequencer:
    """A Sequencer has the `block` of a whole graph, and the variables that it names."""

    def __init__(self, graph: Graph, target: Target, fuse: bool, guessed_trips: int) -> None:
        self.target, self.guessed_trips = target, guessed_trips
        self.variables: list[Node] = []  # Each has the shape and the type of its node.
        self.constants: dict[int, Array] = {}
        self.views: set[int] = set()  # Unless they have launches, these stages move no data.
        types = STORAGE.keys() - (set() if target.has_float64 else {"float64", "complex128"})
        on_host = {k for k, stage in enumerate(graph.stages) if not _suits(graph, stage.nodes, types, target)}
        self.inputs = [self.variable_like(graph.nodes[k]) for k in graph.inputs]
        outermost = _GraphSequencer(self, graph, Ranges(graph.nodes), self.inputs, fuse and not on_host, None, on_host)
        self.block, self.outputs = outermost.block, list(map(outermost.variable, graph.outputs))

    def variable_like(self, node: Node) -> int:
        self.variables.append(node)
        return len(self.variables) - 1

    def copy(self, source: int, to: int, stage: int) -> list[Compute]:
        """Returns the step that copies a variable, or none if it is empty."""
        node = self.variables[source]
        flat = Node(PLACEHOLDER, (), (math.prod(node.shape),), node.dtype)
        group, _, _ = extract_group([flat], flat._replace(primitive=_MATERIALIZE, operands=(0,)), {0})
        return [Compute(group, [source], to, stage, is_copy=True)] if flat.shape[0] else []


class _GraphSequencer:
    """A _GraphSequencer has the `block` of one graph. Unless fused, each op keeps its own kernels, to be timed alone.

    A body or a branch lies in the stage whose number is `around`.
    """

    def __init__(
        self,
        whole: Sequencer,
        graph: Graph,
        ranges: Ranges,
        inputs: Sequence[int],
        fuse: bool,
        around: int | None,
        on_host: Container[int] = (),
    ) -> None:
        self._whole, self._is_region = whole, around is not None
        self.block = Block(is_fused=fuse)
        self._transposed: set[int] = set()
        if fuse:
            graph, self._transposed = fold_transposes_into_matmuls(graph)
        self._graph, self._nodes = graph, list(graph.nodes)  # Split-K appends nodes.
        kept = set(map(self._storage_of, graph.outputs if fuse else [*graph.outputs, *_live_out(graph)]))
        deadlines = hazards.deadlines(graph.nodes, self._is_region)
        _mark_accesses_in_bounds(self._nodes, ranges)
        self._buffers = buffered(self._nodes, kept, whole.target, deadlines, self._is_region)
        self._hoisted = {} if on_host else hazards.hoisted(graph.nodes, deadlines)
        self._variables = dict(zip(graph.inputs, inputs, strict=True))
        self._ranges = ranges
        self._results: dict[int, list[int]] = {}  # Each Loop and each Case has the variables of its results.
        self._partial_sums: dict[int, int] = {}  # This maps each split matmul to its partial sums.
        if not whole.target.is_cpu:
            self._split_matmuls(stage for k, stage in enumerate(graph.stages) if k not in on_host)
        numbers = [k if around is None else stage.number for k, stage in enumerate(graph.stages)]
        self._stage_of: dict[int, int] = {}
        for number, stage in zip(numbers, graph.stages, strict=True):
            self._stage_of.update(dict.fromkeys(stage.nodes, (around or 0) if number is None else number))
        for position, (number, stage) in enumerate(zip(numbers, graph.stages, strict=True)):
            before = len(self.block.steps)
            if position in on_host:
                self._add_host_step(position, stage)
            else:
                for k in stage.nodes:
                    if k in self._buffers:
                        self._add(k)
            if number is not None:
                self._show(number, stage, has_steps=len(self.block.steps) > before)

    def variable(self, position: int) -> int:
        """Returns the variable that holds a node's elements."""
        position = self._storage_of(position)
        if position not in self._variables:
            node = self._nodes[position]
            self._variables[position] = self._whole.variable_like(node)
            if isinstance(node.primitive, (Constant, RuntimeScalar)):
                self._whole.constants[self._variables[position]] = node.primitive.value
        return self._variables[position]

    def _storage_of(self, position: int) -> int:
        return unaliased(self._nodes, position)

    def _show(self, number: int, stage: Stage, has_steps: bool) -> None:
        """Marks a stage's results, if they are in buffers just after it. If fused, only its own are sure to be."""
        self.block.stages.append(number)
        if self.block.is_fused:
            if self._is_region or not self._transposed.isdisjoint(stage.results):
                return
            for k in map(self._storage_of, stage.results):
                if k not in self._buffers or not (k in stage.nodes or self._nodes[k].primitive.is_data):
                    return
        if not (self.block.is_fused and has_steps):
            self._whole.views.add(number)
        shapes = [self._graph.nodes[k].shape for k in stage.results]
        self.block.steps.append(Show(number, list(map(self.variable, stage.results)), shapes))

    def _split_matmuls(self, stages: Iterable[Stage]) -> None:
        needed = _live(self._graph, self._buffers)
        for position in (k for stage in stages for k in stage.nodes if k in needed):
            node = self._nodes[position]
            if isinstance(node.primitive, Matmul) and 0 not in node.shape:
                splits = best_splits(matmul_shape(self._nodes, node), self._whole.target)
                if splits > 1:
                    self._partial_sums[position] = split_k(self._nodes, position, splits)
        self._buffers.update(self._partial_sums.values())

    def _add_host_step(self, number: int, stage: Stage) -> None:
        nodes = self._nodes
        computed = [k for k in stage.nodes if not nodes[k].is_input]
        if written := [k for k in computed if k in self._buffers and not nodes[k].primitive.is_data]:
            operands = {k for position in computed for k in nodes[position].operands}.difference(computed)
            reads, writes = ({k: self.variable(k) for k in positions} for positions in (operands, written))
            self.block.steps.append(OnHost(computed, reads, writes, number))

    def _add(self, position: int) -> None:
        """Adds the steps of a node that has a buffer, unless it has them already."""
        node = self._nodes[position]
        if position in self._variables or node.primitive.is_data:
            return
        for early in sorted(self._hoisted.pop(position, ())):
            if early in self._buffers:
                self._add(early)
        if isinstance(node.primitive, Result):
            self._variables[position] = self._results[node.operands[0]][node.primitive.number]
        elif isinstance(node.primitive, Put):  # One step copies the operand, and a second updates the copy.
            self._variables[position] = self._copied(node.operands[0], position)
            self._compute(node._replace(operands=node.operands[1:]), position, self._variables[position])
        else:
            variable = self.variable(position)
            if isinstance(node.primitive, Loop):
                self._results[position] = self._add_loop(position, node.primitive)
            elif isinstance(node.primitive, Case):
                self._results[position] = self._add_case(position, node.primitive)
            else:
                self._compute(node, position, variable)

    def _compute(self, root: Node, position: int, variable: int, is_copy: bool = False) -> None:
        """Adds the step that computes `root` on behalf of a node.

        Its time goes to the stage of its matmul or reduction, or else to that of the node.
        """
        if 0 in root.shape:
            return
        nodes, stage_of = self._nodes, self._stage_of
        group, reads, members = extract_group(nodes, root, self._buffers)
        members = [k for k in (*members, position) if k in stage_of]
        for matmul in members if self._partial_sums else ():
            if (partial := self._partial_sums.pop(matmul, None)) is not None:
                self._compute(nodes[partial], matmul, self.variable(partial))
        anchor = next((k for k in members if self._graph.nodes[k].primitive.is_reduction), position)
        fused = [stage_of[k] for k in members] if self.block.is_fused else []
        variables = list(map(self.variable, reads))
        self.block.steps.append(Compute(group, variables, variable, stage_of[anchor], fused, is_copy))

    def _copied(self, operand: int, position: int) -> int:
        """Returns a new variable that holds an operand of a node."""
        node = self._nodes[operand]
        variable, is_copy = self._whole.variable_like(node), self._storage_of(operand) in self._buffers
        self._compute(Node(_MATERIALIZE, (operand,), node.shape, node.dtype), position, variable, is_copy)
        return variable

    def _region(self, position: int, number: int, inputs: Sequence[int]) -> _GraphSequencer:
        graph, ranges = regions_of(self._nodes[position].primitive)[number], self._ranges.inside(position)[number]
        fuse = self.block.is_fused or launches_in(self._nodes, position, self._whole.guessed_trips) > MOST_REPLAYED
        return _GraphSequencer(self._whole, graph, ranges, inputs, fuse, self._stage_of[position])

    def _add_loop(self, position: int, loop: Loop) -> list[int]:
        whole, stage, (count, first_go, *rest) = self._whole, self._stage_of[position], self._nodes[position].operands
        next_go, *outputs = loop.body.outputs
        limit = self._copied(count, position) if constant_of(self._nodes, count) is None else None
        carried = [self._copied(k, position) for k in rest[: loop.carried_count]]
        captured = map(self.variable, rest[loop.carried_count :])
        counter = whole.variable_like(Node(PLACEHOLDER, (), (), I64))
        body = self._region(position, 0, [counter, *carried, *captured])
        go, states = None, list(zip(carried, outputs, strict=True))
        if not (constant_of(self._nodes, first_go) and constant_of(loop.body.nodes, next_go)):
            go = self._copied(first_go, position)
            if not constant_of(loop.body.nodes, next_go):
                states.append((go, next_go))
        swaps = Block()
        for variable, output in states:
            last = whole.variable_like(whole.variables[variable])
            body.block.steps += whole.copy(body.variable(output), last, stage)
            swaps.steps += whole.copy(last, variable, stage)
        read_counter = counter if counter in variables_in(body.block.steps) else None
        trips = trip_count(self._nodes, position)
        self.block.steps.append(Repeat(body.block, trips, limit, go, read_counter, swaps, loop.is_parallel, stage))
        return carried

    def _add_case(self, position: int, case: Case) -> list[int]:
        whole, stage, (number, *operands) = self._whole, self._stage_of[position], self._nodes[position].operands
        selector, first = self._copied(number, position), case.branches[0]
        results, blocks = [whole.variable_like(first.nodes[k]) for k in first.outputs], []
        for k, graph in enumerate(case.branches):
            branch = self._region(position, k, list(map(self.variable, operands)))
            for result, output in zip(results, graph.outputs, strict=True):
                branch.block.steps += whole.copy(branch.variable(output), result, stage)
            blocks.append(branch.block)
        self.block.steps.append(Switch(selector, blocks, stage))
        return results


def _mark_accesses_in_bounds(nodes: list[Node], ranges: Ranges) -> None:
    """Marks each Take and each Put whose kernel need not test its offsets."""
    for position in [k for k, node in enumerate(nodes) if type(node.primitive) in (Take, Put)]:
        primitive, (x, offsets, *_), _, _ = node = nodes[position]
        form = ranges.form(offsets)
        low, high = ranges.bounds(form)
        if low >= 0 and high < math.prod(nodes[x].shape):
            has_aligned_rows = [factor for _, factor in form.terms if factor % WIDEST] == [1]
            skew = form.constant % WIDEST if has_aligned_rows else 0
            within = PutWithin(primitive.body, skew=skew) if isinstance(primitive, Put) else TakeWithin()
            nodes[position] = node._replace(primitive=within)


def _suits(graph: Graph, positions: Iterable[int], types: Container[str], target: Target) -> bool:
    """Says whether the device can compute these nodes."""
    nodes = [graph.nodes[k] for k in positions]
    for node in nodes:
        if regions := regions_of(node.primitive):
            if not all(_suits(region, range(len(region.nodes)), types, target) for region in regions):
                return False
        elif len(node.operands) >= target.most_buffers:
            return False
    touched = [*nodes, *(graph.nodes[k] for node in nodes for k in node.operands)]
    touched += [inner for node in nodes if isinstance(node.primitive, Combining) for inner in node.primitive.body.nodes]
    distinct = {(node.shape, node.dtype) for node in touched}
    return all(_name(dtype) in types and math.prod(shape) <= _MOST_ELEMENTS for shape, dtype in distinct)


_name = cache(attrgetter("name"))  # NumPy works a type's name out anew each time.


def _live(graph: Graph, buffers: set[int]) -> set[int]:
    """Returns the nodes that some kernel computes or reads."""
    needed = set(buffers)
    for position in reversed(range(len(graph.nodes))):
        if position in needed:
            needed.update(graph.nodes[position].operands)
    return needed


def _live_out(graph: Graph) -> Iterator[int]:
    """Yields the nodes that are used outside their stage."""
    for stage in graph.stages:
        yield from stage.results
        yield from (k for position in stage.nodes for k in graph.nodes[position].operands if k < stage.nodes.start)
