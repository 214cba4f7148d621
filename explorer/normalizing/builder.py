"""Edits a copy of a module in place. Unlike those of a rewrite, these edits keep no record and cannot be undone."""

from __future__ import annotations

from collections.abc import Sequence

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Block, Op, Region, Value
from ir.dialects.traits import Trait
from ir.module import clone_tree


class Builder:
    """A Builder adds ops in order to a block. Messages about them point at the text of the op `origin`."""

    def __init__(self, origin: Op, block: Block, after: Op | None = None) -> None:
        self._origin, self._block, self._last = origin, block, after

    @staticmethod
    def before(op: Op) -> Builder:
        assert op.block
        return Builder(op, op.block, op.previous)

    def op(
        self, name: str, operands: Sequence[Value] = (), types: Sequence[Type] = (), **attributes: Attribute | str
    ) -> Op:
        """Adds an op, as its generic form would state it. An attribute may be given as its text."""
        given = {key: Attribute(value) if isinstance(value, str) else value for key, value in attributes.items()}
        op = Op(name, operands, given, self._origin.start)
        op.end, op.location = self._origin.end, self._origin.location
        for type in types:
            op.add_result(type)
        self._last = self._block.insert(op, self._last)
        return op

    def value(self, name: str, operands: Sequence[Value], type: Type, **attributes: Attribute | str) -> Value:
        """Adds an op of one result, and returns that."""
        return self.op(name, operands, [type], **attributes).results[0]

    def constant(self, number: int, type: str = "index") -> Value:
        return self.value("arith.constant", [], Type.of(type), value=f"{number} : {type}")

    def inline(self, region: Region, arguments: Sequence[Value]) -> list[Value]:
        """Adds a copy of a region, whose entry block takes `arguments`. Returns what the region gives."""
        ops: dict[Op, Op] = {}
        values: dict[Value, Value] = {}
        holder = clone_tree(region.parent, ops, values)
        blocks = holder.regions[region.parent.regions.index(region)].blocks
        values.update(zip(region.blocks[0].arguments, arguments, strict=True))
        for old in (op for block in region.blocks for child in block for op in child.walk()):
            ops[old].set_operands(values.get(operand, operand) for operand in old.operands)
        exits = [block.last for block in blocks if block.last and block.last.has_trait(Trait.RETURN_LIKE)]
        results = list(exits[0].operands) if exits else []
        if len(blocks) == 1:
            for op in exits:
                erase(op)
            for op in list(blocks[0]):
                self._last = self._block.insert(op, self._last)
            return results
        for op in exits:
            Builder.before(op).op("scf.yield", op.operands)
            erase(op)
        wrapper = self.op("scf.execute_region", [], [value.type for value in results])
        body = wrapper.add_region()
        body.blocks, blocks[0].arguments = blocks, []
        for block in blocks:
            block.region = body
        return wrapper.results


def replace_uses(old: Value, new: Value) -> None:
    """Makes all that uses one value use another, which takes over its name if it has none."""
    new.name = new.name or old.name
    for user in dict.fromkeys(old.users):
        user.set_operands([new if operand is old else operand for operand in user.operands])


def replace(op: Op, values: Sequence[Value]) -> None:
    for old, new in zip(op.results, list(values), strict=True):
        replace_uses(old, new)
    erase(op)


def erase(op: Op) -> None:
    assert op.block
    for member in op.walk():
        member.set_operands(())
    op.block.remove(op)
