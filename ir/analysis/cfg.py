"""Finds the dominators and the natural loops among a region's blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ir.analysis.ordering import topological_sort
from ir.core import Block, Op, Region, Value


@dataclass(eq=False)
class NaturalLoop:
    """A NaturalLoop is a header, and the blocks that lead back to it. Those include the blocks of inner loops."""

    header: Block
    blocks: dict[Block, None]

    @cached_property
    def escaping(self) -> list[Value]:
        """Returns the values that it defines, and that blocks outside it use."""
        defined = (value for block in self.blocks for value in defined_in(block))
        return [value for value in defined if any(block not in self.blocks for block in using_blocks(value))]


class ControlFlowGraph:
    """A ControlFlowGraph holds the blocks that a region's entry reaches. A branch to no block is left out."""

    def __init__(self, region: Region) -> None:
        labelled = {block.label: block for block in region.blocks}
        self.successors = {
            block: [labelled[label] for label in block.last.successors if label in labelled] if block.last else []
            for block in region.blocks
        }
        self.blocks = topological_sort(region.blocks[:1], self.successors.__getitem__)[::-1]  # In reverse postorder.
        self.position = {block: position for position, block in enumerate(self.blocks)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for successor in self.successors[block]:
                self.predecessors[successor].append(block)
        # The edges that go back change no dominator, if the graph is reducible.
        self.immediate_dominator: dict[Block, Block] = {}
        for block in self.blocks[1:]:
            dominator, *others = self.forward_predecessors(block)
            for other in others:
                dominator = self._common_dominator(dominator, other)
            self.immediate_dominator[block] = dominator
        back_edges = [
            (tail, head)
            for head in self.blocks
            for tail in self.predecessors[head]
            if self.position[tail] >= self.position[head]
        ]
        # It is reducible if each cycle can be entered only through its header.
        self.is_reducible = all(self.dominates(head, tail) for tail, head in back_edges)
        self.loops = {head: self._loop_at(head) for _, head in back_edges} if self.is_reducible else {}
        self._loops_around: dict[Block, list[NaturalLoop]] = {block: [] for block in self.blocks}
        for loop in self.loops.values():
            for block in loop.blocks:
                self._loops_around[block].append(loop)

    def forward_predecessors(self, block: Block) -> list[Block]:
        return [other for other in self.predecessors[block] if self.position[other] < self.position[block]]

    def dominates(self, a: Block, b: Block) -> bool:
        """Says whether every path to `b` goes through `a`."""
        while self.position[b] > self.position[a]:
            b = self.immediate_dominator[b]
        return a is b

    def loops_around(self, block: Block) -> list[NaturalLoop]:
        """Returns the loops that hold a block, the outermost first."""
        return self._loops_around[block]

    def _common_dominator(self, a: Block, b: Block) -> Block:
        while a is not b:
            if self.position[a] > self.position[b]:
                a = self.immediate_dominator[a]
            else:
                b = self.immediate_dominator[b]
        return a

    def _loop_at(self, header: Block) -> NaturalLoop:
        latches = [block for block in self.predecessors[header] if self.position[block] >= self.position[header]]
        blocks = topological_sort([header, *latches], lambda block: () if block is header else self.predecessors[block])
        return NaturalLoop(header, dict.fromkeys(blocks))


def defined_in(block: Block) -> list[Value]:
    return [*block.arguments, *(result for op in block for result in op.results)]


def defining_block(value: Value) -> Block:
    block = value.producer.block if value.producer else value.block
    assert block
    return block


def using_blocks(value: Value) -> Iterator[Block]:
    """Yields the blocks of a value's own region that use it, be it inside the region of one of their ops."""
    region = defining_block(value).region
    for user in value.users:
        around: list[Op] = [user, *user.ancestors()]
        yield from (op.block for op in around if op.block and op.block.region is region)
