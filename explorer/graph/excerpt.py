"""Puts some of a module's ops in program order, without a walk over the rest."""

from collections.abc import Collection, Iterator
from functools import cmp_to_key

from explorer.graph.inlining import may_be_inlined
from explorer.graph.leaves import drawn_value
from ir.core import Block, Op

_MAX_INLINED_CHAIN = 4  # ops


class Excerpt:
    """An Excerpt is some ops and their ancestors. A walk of it also visits the ops that may be drawn inline on them."""

    def __init__(self, ops: Collection[Op]) -> None:
        self.ops = _with_ancestors([op for op in ops if op.is_live])
        self.operands = {value for op in self.ops for value in op.operands}
        frontier = list(self.ops)
        inlinable: list[Op] = []
        for _ in range(_MAX_INLINED_CHAIN):
            producers = {drawn_value(value).producer for op in frontier for value in op.operands}
            frontier = [op for op in producers if op and may_be_inlined(op)]
            inlinable += frontier
        self._ops_by_block: dict[Block | None, list[Op]] = {}
        for op in self.ops | _with_ancestors(inlinable):
            self._ops_by_block.setdefault(op.block, []).append(op)
        for siblings in self._ops_by_block.values():
            siblings.sort(key=cmp_to_key(lambda a, b: -1 if a.precedes(b) else 1))

    def ops_in(self, block: Block) -> list[Op]:
        return self._ops_by_block.get(block, [])

    def walk(self, op: Op) -> Iterator[Op]:
        yield op
        for region in op.regions:
            for block in region.blocks:
                for child in self.ops_in(block):
                    yield from self.walk(child)


def _with_ancestors(ops: Collection[Op]) -> set[Op]:
    return {ancestor for op in ops for ancestor in (op, *op.ancestors())}
