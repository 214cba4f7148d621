"""A meaning says what a user's op computes. `explorer.meanings` has the two kinds, and the tracer applies them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ir.text.source import Place


class Meaning(ABC):
    """A Meaning is the part of an op's definition that lets the op run. It holds only where it was loaded."""

    place: Place
    is_pure: bool  # On plain arrays it makes the op a function of its operands, even with no trait to say so.
    is_lowering: bool  # It replaces the op with others, which take its operands as they are.

    @abstractmethod
    def lower(self, context: Any, operands: list[Any]) -> list[Any]:
        """Returns the traced results of the op in a `LoweringContext`."""

    def among(self, lookup: Callable[[str], Any]) -> "Meaning":
        """Returns the meaning as it is in a module whose other ops are defined by `lookup`."""
        return self

    def is_given_by(self, rule: Any, op: Any) -> bool:
        """Says whether a rule is the very pattern that defines an op, so that a step by it can show no fault."""
        return False

    @property
    def origin(self) -> str:
        """Returns the file and line that give it, for messages."""
        return f"{self.place.source.name}:{self.place.line}"
