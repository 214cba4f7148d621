"""In a TF1 graph, the side of a `Switch` that is not taken is dead, and deadness spreads until a `Merge` stops it."""

from collections.abc import Sequence

from ir.analysis import subgraph
from ir.core import Op
from ir.dialects.traits import Trait
from kernels.definitions.values import Dead, TracedValue


class Deadness:
    """A Deadness remembers the dead ops of one function, since control edges carry deadness but have no values."""

    def __init__(self) -> None:
        self._dead: set[Op | str] = set()  # A GraphDef's control edges name nodes, so their labels are here too.

    def propagate(self, op: Op, operands: Sequence[TracedValue]) -> bool:
        """Says whether an op is dead, and remembers the answer. In a loop it may differ between iterations."""
        dead_operands = [isinstance(operand, Dead) for operand in operands]
        if op.has_trait(Trait.NEVER_DEAD):
            is_dead = False
        elif op.has_trait(Trait.MERGE):
            is_dead = all(dead_operands)
        else:
            is_dead = any(dead_operands) or self.has_dead_control_input(op)
        if is_dead:
            self._dead.update([op, op.label or op])
        elif self._dead:
            self._dead.difference_update([op, op.label])
        return is_dead

    def has_dead_control_input(self, op: Op) -> bool:
        return bool(self._dead) and not self._dead.isdisjoint([*op.controls, *subgraph.awaited(op)])
