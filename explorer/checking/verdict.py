"""Declares the verdict on one change, which is a rewrite step or a pass."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from explorer.formatting import array_text
from ir.core import Value
from ir.mlir.names import USE

if TYPE_CHECKING:
    from kernels.primitives.dtypes import Array

SEVERITY = ("differs", "unchecked", "edge", "same")
EDGE = "differs only on NaN, infinity, signed zero, overflow or where the original is undefined"


@dataclass(frozen=True)
class Example:
    """An Example is an input on which the sides diverge. If a value differs, `output` names it."""

    inputs: dict[str, Array] = field(repr=False)  # A model's would fill a notebook.
    output: str
    element: tuple[int, ...]
    before: Array | None
    after: Array | None
    values: dict[Value, Array] = field(repr=False)  # These are the `inputs`, by value.

    def rows(self) -> list[tuple[str, str]]:
        results = {f"{self.output} before": self.before, f"{self.output} after": self.after}
        return [
            (name, array_text(array)) for name, array in (*self.inputs.items(), *results.items()) if array is not None
        ]


@dataclass(frozen=True)
class Check:
    verdict: str  # It is "same", "edge", "differs" or "unchecked".
    reason: str
    example: Example | None = None
    is_crash: bool = False  # It is unchecked because our own code broke down.

    def about(self, counterparts: Mapping[Value, Value]) -> Check:
        """Returns the same verdict, on a change that is alike but for which values it has."""
        if self.verdict == "same":
            return self
        names = {old.name: new.name for old, new in counterparts.items()}

        def renamed(text: str) -> str:
            return re.sub(USE, lambda name: names.get(name[0], name[0]), text)

        example = self.example
        if example:
            values = {counterparts.get(value, value): array for value, array in example.values.items()}
            inputs = {value.name: array for value, array in values.items()}
            example = replace(example, inputs=inputs, output=renamed(example.output), values=values)
        return replace(self, reason=renamed(self.reason), example=example)


NOT_ASKED = Check("unchecked", "checking is off")


def worst(checks: Iterable[Check]) -> Check:
    return min(checks, key=lambda check: (SEVERITY.index(check.verdict), not check.is_crash))


def crashed(error: Exception) -> Check:
    return Check("unchecked", f"the check raised {error!r}, which is a fault in IR Explorer", is_crash=True)
