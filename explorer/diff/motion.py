"""Finds how a matched op has changed apart from its own text: in its region, its successors or its order."""

from collections.abc import Iterator, Mapping

from explorer.diff.matching import HashedModule, Matching
from ir.analysis.memory import is_memref
from ir.core import Block, Op, Region, Value
from ir.dialects.traits import Trait


class Motion:
    def __init__(self, matching: Matching) -> None:
        self._forward, self._backward = matching.forward, matching.backward
        self._old_writers = _last_writers(matching.old, matching.forward)
        self._new_writers = _last_writers(matching.new, matching.backward)
        self._labels: dict[Region, dict[str, Block]] = {}

    def details(self, old: Op, new: Op) -> Iterator[str]:
        yield from self._region_details(old, new)
        yield from self._successor_details(old, new)
        if old in self._old_writers and new in self._new_writers and len(old.operands) == len(new.operands):
            yield from self._order_details(old, new)

    def _region_details(self, old: Op, new: Op) -> Iterator[str]:
        """Says whether an op has left a region, unless an added or removed op around it accounts for that."""
        if new.has_trait(Trait.CONSTANT_LIKE) or old.parent not in self._forward or new.parent not in self._backward:
            return
        assert old.parent and new.parent
        if self._forward[old.parent] is not new.parent:
            target = "another" if old.parent.name == new.parent.name else new.parent.name
            yield f"moved from {old.parent.name} to {target}"
        elif len(old.parent.regions) == len(new.parent.regions) > 1 and _region_number(old) != _region_number(new):
            yield f"moved from region {_region_number(old)} to region {_region_number(new)}"

    def _successor_details(self, old: Op, new: Op) -> Iterator[str]:
        if len(old.successors) != len(new.successors):
            yield f"{len(old.successors)} successors → {len(new.successors)}"
            return
        for position, labels in enumerate(zip(old.successors, new.successors, strict=True)):
            old_block, new_block = self._block(old, labels[0]), self._block(new, labels[1])
            if old_block and new_block and self._are_apart(old_block, new_block):
                yield f"successor {position}: {labels[0]} → {labels[1]}"

    def _block(self, branch: Op, label: str) -> Block | None:
        region = branch.block.region if branch.block else None
        if region and region not in self._labels:
            self._labels[region] = {block.label: block for block in region.blocks}
        return self._labels[region].get(label) if region else None

    def _are_apart(self, old: Block, new: Block) -> bool:
        """Says whether a block's first matched op is now in another block than the new one."""
        first = next((op for op in old if op in self._forward and not op.has_trait(Trait.CONSTANT_LIKE)), None)
        counterpart = self._forward[first] if first else None
        return isinstance(counterpart, Op) and counterpart.block is not new

    def _order_details(self, old: Op, new: Op) -> Iterator[str]:
        uses = zip(old.operands, new.operands, self._old_writers[old], self._new_writers[new], strict=True)
        for old_buffer, buffer, old_writer, writer in uses:
            is_same_buffer = self._forward.get(old_buffer.producer or old_buffer) is (buffer.producer or buffer)
            if is_same_buffer and (self._forward[old_writer] if old_writer else None) is not writer:
                yield f"its order among the writes to {buffer.name} has changed"
                return


def _last_writers(side: HashedModule, matched: Mapping[Op | Value, Op | Value]) -> dict[Op, list[Op | None]]:
    """Gives, for each operand of each op on memrefs, the last matched op before it that writes to that operand."""
    latest: dict[Value, Op] = {}
    found = {}
    for op in side.ops:
        buffers = list(filter(is_memref, op.operands))
        if not buffers or op not in matched or _has_left_parent(op, matched):
            continue
        found[op] = [latest.get(value) for value in op.operands]
        if not op.results and not op.has_trait(Trait.TERMINATOR):  # Such an op writes to its last buffer.
            latest[buffers[-1]] = op
    return found


def _has_left_parent(op: Op, matched: Mapping[Op | Value, Op | Value]) -> bool:
    """Says whether a matched op is in another op now. It is then marked itself, and not those that it has passed."""
    counterpart = matched[op]
    new_parent = matched.get(op.parent) if op.parent else None
    return isinstance(counterpart, Op) and new_parent is not None and new_parent is not counterpart.parent


def _region_number(op: Op) -> int:
    assert op.block
    return op.block.region.parent.regions.index(op.block.region)
