"""A scope holds what the tracer knows inside one call, or inside one inlined region."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ir.core import Op, Value
from kernels.definitions.values import TracedValue
from kernels.lowering.deadness import Deadness

Iteration = tuple[Op, int]  # This is a loop and the number of one of its iterations, counted from 0.


@dataclass(slots=True)
class Scope:
    """A Scope maps SSA values to traced values, and says which calls and loop iterations led to its ops."""

    values: dict[Value, TracedValue] = field(default_factory=dict)
    deadness: Deadness = field(default_factory=Deadness)
    callers: tuple[Op, ...] = ()  # The outermost comes first, here and in `iterations`.
    iterations: tuple[Iteration, ...] = ()
    is_inlined: bool = False  # Its ops are a part of another op, as the body of a reduction is.

    def for_call(self, caller: Op) -> "Scope":
        """Returns the scope of a callee, which sees none of this one's values."""
        return Scope({}, Deadness(), (*self.callers, caller), self.iterations, self.is_inlined)

    def for_inlining(self, used: Iterable[Value]) -> "Scope":
        """Returns the scope of an inlined region, which captures the values that it uses."""
        captured = {value: self.values[value] for value in used if value in self.values}
        return replace(self, values=captured, is_inlined=True)

    @contextmanager
    def iteration(self, loop: Op, number: int) -> Iterator[None]:
        """Attributes the ops that are lowered in a `with` block to one iteration of a loop."""
        outer = self.iterations
        self.iterations = (*outer, (loop, number))
        try:
            yield
        finally:
            self.iterations = outer
