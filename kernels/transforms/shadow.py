"""Builds the shadow of a graph, which computes the tags of its outputs and so finds where undefined data goes.

A shadow has the loops and branches of its graph, and of the values only those that decide where elements move.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextvars import Context
from dataclasses import replace
from typing import NamedTuple

from kernels.primitives.builders import apply, constant, placeholder, put, reshape
from kernels.primitives.dtypes import I64, Shape
from kernels.primitives.graph import GraphBuilder, nested_graphs
from kernels.primitives.nodes import RESHAPE, Case, Graph, Loop, Node, Poison, Put, Result, regions_of
from kernels.primitives.regions import Cell, Region, make_case, make_loop
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize
from kernels.transforms.liveness import without_unused_results
from kernels.transforms.rebuild import with_regions
from kernels.transforms.tags import TagRules, Tags, greater, or_zeros, source_tags

_MOST_FOLDED = 1 << 22  # The host works out the tags of so many elements, if they follow from constants.


class Source(NamedTuple):
    """A Source is a tensor of undefined elements, which have the numbers from `first`."""

    first: int
    shape: Shape
    reason: str


class Sink(NamedTuple):
    """A Sink is a use that undefined data must not reach, even if no output shows it."""

    role: str  # This says what the data would be, such as "an address".
    stage: int


class Shadow(NamedTuple):
    """A Shadow's graph gives the tags of some of the outputs, and then, if there are sinks, the greatest at each."""

    graph: Graph
    inputs: list[tuple[int, bool]]  # Each is the number of an input of the original, and whether it is for its tags.
    outputs: list[int]  # These are the numbers of the original's outputs that may be undefined.
    sinks: list[Sink]


class _Shadowed(NamedTuple):
    value: Tensor
    tags: Tags


def has_marks(graph: Graph) -> bool:
    return any(isinstance(node.primitive, Poison) for each in (graph, *nested_graphs(graph)) for node in each.nodes)


def without_marks(graph: Graph) -> Graph:
    """Returns the graph to run, in which undefined elements are just their zeros. No node moves."""
    if not has_marks(graph):
        return graph
    nodes = list(graph.nodes)
    for position, node in enumerate(nodes):
        if isinstance(node.primitive, Poison):
            nodes[position] = node._replace(primitive=RESHAPE, operands=node.operands[:1])
        elif regions := regions_of(node.primitive):
            nodes[position] = node._replace(primitive=with_regions(node.primitive, list(map(without_marks, regions))))
    return replace(graph, nodes=nodes)


class ShadowBuilder:
    """A ShadowBuilder numbers the undefined elements of all the graphs of one run, so that tags pass between them."""

    def __init__(self) -> None:
        self._sources: list[Source] = []
        self._firsts: dict[tuple[Graph, int], int] = {}
        self._rules = TagRules()
        self._first_stage = 0
        self._sinks: dict[Sink, int] = {}
        self._at_sinks: Cell

    def source_of(self, number: int) -> Source:
        return self._sources[bisect_right(self._sources, number, key=lambda source: source.first) - 1]

    def build(self, graph: Graph, output_count: int, is_tagged: Sequence[bool], first_stage: int = 0) -> Shadow | None:
        """Returns the shadow of a graph's first outputs, or None if no undefined data can reach them or a sink.

        `is_tagged` says which inputs have tags. `first_stage` is added to the numbers of the stages.
        """
        self._rules, self._first_stage, self._sinks = TagRules(), first_stage, {}
        # A segment may run while a region is being traced, which the shadow is no part of.
        return Context().run(self._build, graph, output_count, is_tagged)

    def _build(self, graph: Graph, output_count: int, is_tagged: Sequence[bool]) -> Shadow | None:
        nodes = [node for each in (graph, *nested_graphs(graph)) for node in each.nodes]
        room = sum(isinstance(node.primitive, (Loop, Case, Put)) for node in nodes)
        self._at_sinks = Cell(or_zeros(None, (room,)))
        arguments, meanings = [], dict[Tensor, tuple[int, bool]]()
        for number, position in enumerate(graph.inputs):
            node = graph.nodes[position]
            value, tags = placeholder(node.shape, node.dtype), placeholder(node.shape, I64)
            meanings |= {value: (number, False), tags: (number, True)}
            arguments.append(_Shadowed(value, tags if is_tagged[number] else None))
        results = self._graph(graph, arguments, self._first_stage)[:output_count]
        marked = {number: tags for number, (_, tags) in enumerate(results) if tags}
        if not marked and not self._sinks:
            return None
        builder = GraphBuilder()
        shadow = builder.finish([], [*marked.values(), *([self._at_sinks.read()] if self._sinks else [])])
        inputs = [tensor for tensor in builder.tensors if tensor.is_input]
        shadow.inputs = builder.add(inputs)
        shadow, kept = without_unused_results(shadow)
        return Shadow(shadow, [meanings[inputs[k]] for k in kept], list(marked), list(self._sinks))

    def _graph(self, graph: Graph, arguments: Sequence[_Shadowed], outer_stage: int) -> list[_Shadowed]:
        made = dict(zip(graph.inputs, arguments, strict=True))
        results: dict[int, list[_Shadowed]] = {}
        numbered = [stage for stage in graph.stages if stage.number is not None]
        stages = {k: self._first_stage + (stage.number or 0) for stage in numbered for k in stage.nodes}
        for position, node in enumerate(graph.nodes):
            if position in made:
                continue
            primitive, self._rules.stage = node.primitive, stages.get(position, outer_stage)
            if isinstance(primitive, Result):
                made[position] = results[node.operands[0]][primitive.number]
                continue
            operands = [made[k] for k in node.operands]
            if isinstance(primitive, Loop):
                results[position] = self._loop(primitive, operands)
            elif isinstance(primitive, Case):
                results[position] = self._case(primitive, operands)
            elif isinstance(primitive, Poison):
                first = self._number(graph, position, primitive.reason)
                made[position] = self._marked(
                    operands[0], operands[1], source_tags(first, node.shape, math.prod(node.shape))
                )
            else:
                made[position] = self._node(node, operands)
        return [made[k] for k in graph.outputs]

    @staticmethod
    def _marked(x: _Shadowed, where: _Shadowed, own: Tensor) -> _Shadowed:
        source = where.value
        while source.primitive.is_view:
            (source,) = source.operands
        if source.is_fixed and (known := concretize(source)).all() == known.any():
            return _Shadowed(x.value, own if known.any() else x.tags)
        return _Shadowed(x.value, apply("select", where.value, own, or_zeros(x.tags, own.shape)))

    def _number(self, graph: Graph, position: int, reason: str) -> int:
        if (graph, position) not in self._firsts:
            first = self._sources[-1].first + math.prod(self._sources[-1].shape) if self._sources else 0
            self._sources.append(Source(first, graph.nodes[position].shape, reason))
            self._firsts[graph, position] = first
        return self._firsts[graph, position]

    def _node(self, node: Node, operands: list[_Shadowed]) -> _Shadowed:
        primitive, values, given = node.primitive, tuple([x.value for x in operands]), [x.tags for x in operands]
        value = Tensor(primitive, values, node.shape, node.dtype)
        if not any(given) or (isinstance(primitive, Put) and primitive.is_unordered):
            return _Shadowed(value, None)
        if isinstance(primitive, Put):
            self._sink("an address", given[1])
        tags = self._rules.apply(node, values, given)
        may_be_clear = tags and tags.is_fixed and not primitive.is_alias and tags.size <= _MOST_FOLDED
        return _Shadowed(value, None if tags and may_be_clear and not concretize(tags).any() else tags)

    def _sink(self, role: str, tags: Tags) -> None:
        if tags:
            slot = self._sinks.setdefault(Sink(role, self._rules.stage), len(self._sinks))
            row = reshape(tags, [1, tags.size])
            offsets = apply("select", row > 0, constant(slot, I64), -1)
            self._at_sinks.write(put(self._at_sinks.read(), offsets, row, greater, is_unordered=True))

    def _loop(self, loop: Loop, operands: list[_Shadowed]) -> list[_Shadowed]:
        count, go, *rest = operands
        firsts, captured, stage = rest[: loop.carried_count], rest[loop.carried_count :], self._rules.stage
        self._sink("a loop's bound", count.tags)
        self._sink("a loop's bound", go.tags)
        tagged = {k for k, first in enumerate(firsts) if first.tags}
        while True:  # The body is traced again if it gives tags to a carried value that had none.
            body = Region(is_loop=True)
            parameters = [
                _Shadowed(body.parameter_like(x), body.parameter_like(or_zeros(None, x.shape)) if k in tagged else None)
                for k, (x, _) in enumerate(firsts)
            ]
            with body:
                arguments = [_Shadowed(body.counter, None), *parameters, *captured]
                goes_on, *lasts = self._graph(loop.body, arguments, stage)
                self._rules.stage = stage
                self._sink("a loop's bound", goes_on.tags)
            gained = {k for k, last in enumerate(lasts) if last.tags} - tagged
            if not gained:
                break
            tagged |= gained
        states = list(zip(firsts, parameters, lasts, strict=True))
        carried = [(first.value, parameter.value, last.value) for first, parameter, last in states]
        carried += [(_all_tags(first), p.tags, _all_tags(last)) for first, p, last in states if p.tags]
        finals = make_loop(body, count.value, (go.value, goes_on.value), carried, loop.is_declared_parallel)
        return _paired(finals, len(firsts), sorted(tagged))

    def _case(self, case: Case, operands: list[_Shadowed]) -> list[_Shadowed]:
        selector, *captured = operands
        self._sink("a branch's condition", selector.tags)
        regions, rows, stage = [], [], self._rules.stage
        for branch in case.branches:
            with Region(is_loop=False) as region:
                rows.append(self._graph(branch, captured, stage))
            regions.append(region)
        tagged = [k for k in range(len(rows[0])) if any(row[k].tags for row in rows)]
        results = [[*(x.value for x in row), *(_all_tags(row[k]) for k in tagged)] for row in rows]
        return _paired(make_case(selector.value, list(zip(regions, results, strict=True))), len(rows[0]), tagged)


def _all_tags(x: _Shadowed) -> Tensor:
    return or_zeros(x.tags, x.value.shape)


def _paired(results: list[Tensor], count: int, tagged: Sequence[int]) -> list[_Shadowed]:
    """Pairs the `count` values that a Loop or a Case gives with the tags that follow them."""
    for result in results:
        if isinstance(result.primitive, Result):
            result.is_fixed = False  # The host must not run a loop to fold tags.
    tags = dict(zip(tagged, results[count:], strict=True))
    return [_Shadowed(value, tags.get(k)) for k, value in enumerate(results[:count])]
