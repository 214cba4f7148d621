"""Some of a module's ops in the order of the text, found without a walk over the rest."""

from collections.abc import Collection, Iterator
from functools import cmp_to_key

from explorer.graph.stubs import drawn_value, may_be_a_stub
from ir.core import Block, Op

_LONGEST_STUB = 4  # ops


class Excerpt:
    """`kept` is the ops and those around them. The walk also has the ops that may be drawn as stubs on them."""

    def __init__(self, ops: Collection[Op]) -> None:
        self.kept = _with_ancestors([op for op in ops if op.is_live])
        self.taken = {value for op in self.kept for value in op.operands}
        ring, behind = list(self.kept), list[Op]()
        for _ in range(_LONGEST_STUB):
            producers = {drawn_value(value).producer for op in ring for value in op.operands}
            ring = [op for op in producers if op and may_be_a_stub(op)]
            behind += ring
        self._contents: dict[Block | None, list[Op]] = {}
        for op in self.kept | _with_ancestors(behind):
            self._contents.setdefault(op.block, []).append(op)
        for members in self._contents.values():
            members.sort(key=cmp_to_key(lambda a, b: -1 if a.precedes(b) else 1))

    def contents(self, block: Block) -> list[Op]:
        return self._contents.get(block, [])

    def walk(self, op: Op) -> Iterator[Op]:
        yield op
        for block in (block for region in op.regions for block in region.blocks):
            for child in self.contents(block):
                yield from self.walk(child)


def _with_ancestors(ops: Collection[Op]) -> set[Op]:
    return {holder for op in ops for holder in (op, *op.ancestors())}
