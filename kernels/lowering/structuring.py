"""Lowers a reducible control-flow graph as nested loops and branches, which a run can roll.

A loop is a natural loop of the graph. The arm of a branch is the blocks that its target dominates, and it gives the
edges by which control leaves those, each with the condition under which it is the one that is taken.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ir.analysis.cfg import ControlFlowGraph, NaturalLoop, defined_in, defining_block, using_blocks
from ir.analysis.subgraph import returned_by, returned_by_any
from ir.core import Block, Op, Value
from kernels.algebra.arrays import concrete_int, full, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import branch, while_loop
from kernels.definitions.values import TracedValue
from kernels.lowering.blocks import BlockTracer, bind, successor_of
from kernels.lowering.errors import LoweringError
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import BOOL, I32, Unsupported
from kernels.primitives.tensor import Tensor

_Target = Block | None  # None stands for leaving the region.


class _Edge(NamedTuple):
    """An _Edge is one way in which control may go on. Of a list of edges, exactly one has a true `condition`."""

    target: _Target
    condition: Tensor
    values: list[TracedValue]  # There is one for each of the target's slots.


class StructuredBlocks:
    """StructuredBlocks lowers a reducible control-flow graph as nested loops and branches."""

    def __init__(self, tracer: BlockTracer, graph: ControlFlowGraph) -> None:
        self._tracer, self._graph = tracer, graph
        self._returned = returned_by_any(graph.blocks)

    def run(self, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers the region, and returns its results."""
        entry = self._graph.blocks[0]
        edges = self._run_dominated(entry, list(arguments), None)
        if not edges:
            raise Unsupported("it never returns")
        return edges[0].values

    def _slots(self, target: _Target) -> list[Value]:
        """Returns what an edge passes to a block: its arguments, and what it may need from a loop that has ended."""
        if target is None:
            return self._returned
        graph = self._graph
        around = graph.loops_around(graph.immediate_dominator.get(target, target))
        ended = next((loop for loop in around if target not in loop.blocks), None)
        escaping = ended.escaping if ended else ()
        return [*target.arguments, *(value for value in escaping if graph.dominates(defining_block(value), target))]

    def _is_inside(self, target: _Target, root: Block, loop: NaturalLoop | None) -> bool:
        """Says whether a block runs as a part of the arm that starts at `root`, in one iteration of `loop`."""
        if target is None or (loop and (target is loop.header or target not in loop.blocks)):
            return False
        return self._graph.dominates(root, target)

    def _run_dominated(self, root: Block, values: list[TracedValue], loop: NaturalLoop | None) -> list[_Edge]:
        """Lowers the arm that starts at a block, and returns the edges that leave it."""
        return self._continued(self._enter(root, values), root, loop)

    def _continued(self, edges: list[_Edge], root: Block, loop: NaturalLoop | None) -> list[_Edge]:
        """Follows edges until all of them leave the arm that starts at `root`."""
        graph = self._graph
        while inside := [edge.target for edge in edges if edge.target and self._is_inside(edge.target, root, loop)]:
            if len(edges) == 1:
                edges = self._enter(inside[0], edges[0].values)
                continue
            # A block is ready once no other that is still to run can lead to it.
            ready = {block for block in inside if len(graph.forward_predecessors(block)) == 1}
            edges = self._branch(edges, ready or {min(inside, key=graph.position.__getitem__)}, root, loop)
        return edges

    def _enter(self, block: Block, values: list[TracedValue]) -> list[_Edge]:
        """Lowers a block or, if it is a header, its whole loop."""
        bind(self._tracer, self._slots(block), values)
        if loop := self._graph.loops.get(block):
            edges = self._loop_with_test(loop) if self._is_tested_first(loop) else self._loop_with_exits(loop)
            self._tracer.end_stage(_terminator(block))
            return edges
        self._tracer.run_block(block)
        return self._edges_from(block)

    def _is_tested_first(self, loop: NaturalLoop) -> bool:
        """Says whether a loop's header chooses between the rest of the loop and the only way out."""
        successors = self._graph.successors
        leaving = [block for block in loop.blocks for target in successors[block] if target not in loop.blocks]
        return leaving == [loop.header] and len(successors[loop.header]) == 2 and len(loop.blocks) > 1

    def _ways_from(self, block: Block) -> list[tuple[Block, Tensor, list[Value]]]:
        """Returns each block that a terminator may go to, with the condition and the values for its slots."""
        terminator = _terminator(block)
        jump, ways = self._tracer.jump_of(terminator), []
        for position, successor in enumerate(jump.successors):
            target, passed = successor_of(terminator, successor.number), terminator.operands[successor.operands]
            if len(passed) != len(target.arguments):
                reason = f"{target.label} takes {len(target.arguments)} arguments, but is given {len(passed)}"
                raise LoweringError(terminator, reason, is_invalid=True)
            ways.append((target, _selects(jump.selector, position), [*passed, *self._slots(target)[len(passed) :]]))
        return ways

    def _edges_from(self, block: Block) -> list[_Edge]:
        lookup = self._tracer.lookup
        if block.last is None or not block.last.successors:
            return [_Edge(None, constant(True), list(map(lookup, returned_by(block))))]
        edges = [
            _Edge(target, condition, list(map(lookup, values))) for target, condition, values in self._ways_from(block)
        ]
        return self._merged(_possible(edges), block)

    def _merged(self, edges: list[_Edge], block: Block) -> list[_Edge]:
        """Joins the edges that have one target."""
        targets = dict.fromkeys(edge.target for edge in edges)
        return edges if len(targets) == len(edges) else self._branch(edges, set(), block, None)

    def _branch(self, edges: list[_Edge], ready: set[Block], root: Block, loop: NaturalLoop | None) -> list[_Edge]:
        """Lowers a branch with an arm for each edge. The arms of those that lead to a ready block run it."""
        targets: dict[_Target, None] = {}
        for edge in edges:
            is_run = edge.target is not None and edge.target in ready
            targets |= self._frontier(edge.target, loop) if edge.target and is_run else {edge.target: None}

        def arm(edge: _Edge) -> list[TracedValue]:
            if edge.target is not None and edge.target in ready:
                return self._packed(self._run_dominated(edge.target, edge.values, loop), list(targets))
            return self._packed([edge._replace(condition=constant(True))], list(targets))

        selector = edges[1].condition if len(edges) == 2 else constant(0, I32)
        for number, edge in enumerate(edges if len(edges) > 2 else ()):
            selector = where(edge.condition, constant(number, I32), selector)
        source = self._graph.immediate_dominator[min(ready, key=self._graph.position.__getitem__)] if ready else root
        terminator = _terminator(source)
        results = branch(LoweringContext(terminator, self._tracer), selector, [partial(arm, edge) for edge in edges])
        self._tracer.end_stage(terminator)
        return self._unpacked(results, list(targets))

    def _frontier(self, root: Block, loop: NaturalLoop | None) -> dict[_Target, None]:
        """Returns the targets of the edges that may leave the arm that starts at a block."""
        targets: dict[_Target, None] = {}
        seen, pending = {root}, [root]
        while pending:
            successors: Sequence[_Target] = self._graph.successors[pending.pop()] or [None]
            for target in successors:
                if target is None or not self._is_inside(target, root, loop):
                    targets[target] = None
                elif target not in seen:
                    seen.add(target)
                    pending.append(target)
        return targets

    def _packed(self, edges: list[_Edge], targets: list[_Target]) -> list[TracedValue]:
        """Lays edges out alike, whichever of `targets` they have: for each, a condition and then its slots."""
        by_target = {edge.target: edge for edge in edges}
        packed: list[TracedValue] = []
        for target in targets:
            edge = by_target.get(target) or _Edge(target, constant(False), list(map(_blank, self._slots(target))))
            packed += [edge.condition, *edge.values] if len(targets) > 1 else edge.values
        return packed

    def _unpacked(self, packed: Sequence[TracedValue], targets: list[_Target]) -> list[_Edge]:
        if len(targets) == 1:
            return [_Edge(targets[0], constant(True), list(packed))]
        rest = iter(packed)
        return _possible([_Edge(target, next(rest), [next(rest) for _ in self._slots(target)]) for target in targets])

    def _loop_with_test(self, loop: NaturalLoop) -> list[_Edge]:
        """Lowers a loop that only its header leaves. That block is the condition, and the others are the body."""
        tracer, header = self._tracer, loop.header
        own = defined_in(header)
        ways: dict[bool, tuple[Block, list[Value]]] = {}  # These go by whether they stay in the loop.
        forwarded: list[Value] = []

        def condition(arguments: Sequence[TracedValue]) -> list[TracedValue]:
            bind(tracer, header.arguments, arguments)
            tracer.run_block(header)
            found = self._ways_from(header)
            ways.update((target in loop.blocks, (target, values)) for target, _, values in found)
            passed = {value for _, _, values in found for value in values}
            forwarded[:] = [
                value for value in own if value in passed or any(block is not header for block in using_blocks(value))
            ]
            stays = next(stays for target, stays, _ in found if target in loop.blocks)
            return [stays, *map(tracer.lookup, forwarded)]

        def body(carried: Sequence[TracedValue]) -> list[TracedValue]:
            bind(tracer, forwarded, carried)
            first, values = ways[True]
            edges = self._continued([_Edge(first, constant(True), list(map(tracer.lookup, values)))], header, loop)
            if not edges:
                raise Unsupported("it never returns")
            return edges[0].values[: len(header.arguments)]

        context, initial = LoweringContext(_terminator(header), tracer), list(map(tracer.lookup, header.arguments))
        last = while_loop(context, initial, condition, body, always_forwards=True)
        bind(tracer, forwarded, last)
        after, values = ways[False]
        return [_Edge(after, constant(True), list(map(tracer.lookup, values)))]

    def _loop_with_exits(self, loop: NaturalLoop) -> list[_Edge]:
        """Lowers any loop. It carries the edges that end an iteration, and goes on while the back edge is taken."""
        tracer, header = self._tracer, loop.header
        successors = (successor for block in loop.blocks for successor in self._graph.successors[block])
        exits: list[_Target] = [block for block in dict.fromkeys(successors) if block not in loop.blocks]
        if not exits:
            raise LoweringError(_terminator(header), "nothing leaves its loop")
        count, kept = len(header.arguments), list(map(tracer.lookup, self._slots(header)[len(header.arguments) :]))

        def packed(edges: list[_Edge]) -> list[TracedValue]:
            values = self._packed(edges, [header, *exits])
            return [*values[: 1 + count], *values[1 + count + len(kept) :]]

        def body(carried: Sequence[TracedValue]) -> list[TracedValue]:
            bind(tracer, header.arguments, carried[1 : 1 + count])
            tracer.run_block(header)
            return packed(self._continued(self._edges_from(header), header, loop))

        initial = packed([_Edge(header, constant(True), list(map(tracer.lookup, self._slots(header))))])
        last = while_loop(LoweringContext(_terminator(header), tracer), initial, lambda carried: [carried[0]], body)
        after = last[1 + count :]
        return self._unpacked(after if len(exits) > 1 else after[1:], exits)


def _terminator(block: Block) -> Op:
    assert block.last
    return block.last


def _selects(selector: Tensor | None, position: int) -> Tensor:
    if selector is None:
        return constant(True)
    if selector.dtype == BOOL:
        return selector if position else ~selector
    return selector.equals(position)


def _possible(edges: list[_Edge]) -> list[_Edge]:
    """Leaves out the edges whose conditions are known to be false."""
    return [edge for edge in edges if not edge.condition.is_fixed or concrete_int(edge.condition)]


def _blank(value: Value) -> TracedValue:
    """Returns what fills a slot of an edge that is not taken. With None, only the host can follow the branch."""
    type = value.type
    if type.container == "memref" or not type.is_static or type.dtype is None:
        return None
    return full([size or 0 for size in type.shape or ()], 0, type.dtype)
