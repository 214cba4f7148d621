"""A meaning says what a user's op computes. `explorer.meanings` has the two kinds, and the tracer applies them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from ir.dialects.traits import Trait
from ir.text.source import Place

MAX_DEPTH = 16  # Lowerings may nest so deep.
_collected: ContextVar[list["Meaning"] | None] = ContextVar("collected", default=None)


class Meaning(ABC):
    """A Meaning is the part of an op's definition that lets the op run. It holds only where it was loaded."""

    op_names: Sequence[str]
    place: Place
    is_pure: bool  # On plain arrays it makes the op a function of its operands, even with no trait to say so.
    is_lowering: bool  # It replaces the op with others, which take its operands as they are.

    @abstractmethod
    def lower(self, context: Any, operands: list[Any]) -> list[Any]:
        """Returns the traced results of the op in a `LoweringContext`."""

    def extend(self, definition: Any) -> Any:
        """Gives this meaning to the ops that it names, which can then fold. This method is an `Extension`."""
        if definition.name not in self.op_names:
            return definition
        return replace(definition, meaning=self, traits=definition.traits | {Trait.HAS_FOLDER})

    def among(self, lookup: Callable[[str], Any]) -> "Meaning":
        """Returns the meaning as it is in a module whose other ops are defined by `lookup`."""
        return self

    def lowered_to(self, op: Any) -> Sequence[Any]:
        """Returns the ops that stand in for an op, if any do."""
        return ()

    @property
    def counts(self) -> Sequence[int]:
        """Returns the integers in its code, around which it may treat sizes differently."""
        return ()

    def is_given_by(self, rule: Any, op: Any) -> bool:
        """Says whether a rule is the very pattern that defines an op, so that a step by it can show no fault."""
        return False

    @property
    def origin(self) -> str:
        """Returns the file and line that give it, for messages."""
        return f"{self.place.source.name}:{self.place.line}"


@contextmanager
def collecting_meanings() -> Iterator[list[Meaning]]:
    """Lists the meanings that are declared in a `with` block, even those that no name refers to afterwards."""
    collected: list[Meaning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def declare(meaning: Meaning) -> None:
    """Adds a meaning to those of the file that is being run, if one is."""
    if (collected := _collected.get()) is not None:
        collected.append(meaning)
