"""Finds the ops that two small modules have in common, so that an edit of one can be made in the other too."""

from explorer.diff.matching import Matching
from ir.analysis.constants import is_constant
from ir.analysis.equivalence import are_equal_constants, local_key
from ir.analysis.subgraph import is_definition
from ir.core import Op, Value
from ir.module import Module


class Changes:
    """`same` maps each unchanged op to its counterpart. `old` and `new` are the other ops, without the constants."""

    def __init__(self, before: Module, after: Module) -> None:
        matched = Matching(before, after).forward
        pairs = {old: new for old, new in matched.items() if isinstance(old, Op) and isinstance(new, Op)}
        pairs[before.op] = after.op
        for old in before.walk():  # The matching leaves out the bodies that are drawn as a part of their op.
            new = pairs.get(old)
            if new and len(list(old.children())) == len(list(new.children())):
                for a, b in zip(old.children(), new.children(), strict=True):
                    if a not in pairs and a.name == b.name and b not in pairs.values():
                        pairs[a] = b
        self._values = {a: b for old, new in pairs.items() for a, b in zip(_defined(old), _defined(new), strict=False)}
        self._matched = set(self._values.values())
        self.same = {old: new for old, new in pairs.items() if self._is_unchanged(old, new)}
        kept = {*self.same, *self.same.values()}
        self.old, self.new = (
            [op for op in module.walk() if op not in kept and not is_constant(op)] for module in (before, after)
        )

    @property
    def is_lone(self) -> bool:
        """Says whether just one op has changed. That op is then the fault, whatever is done to those around it."""
        return len(self.old) <= 1 and len(self.new) <= 1

    def _is_unchanged(self, old: Op, new: Op) -> bool:
        if is_definition(old):
            return True
        if local_key(old) != local_key(new) or len(old.operands) != len(new.operands):
            return False
        return all(map(self._correspond, old.operands, new.operands))

    def _correspond(self, old: Value, new: Value) -> bool:
        if old.producer and new.producer and is_constant(old.producer) and is_constant(new.producer):
            return are_equal_constants(old, new)
        return self._values.get(old) is new or (old not in self._values and new not in self._matched)


def _defined(op: Op) -> list[Value]:
    return [*op.results, *(value for block in op.blocks() for value in block.arguments)]
