"""What a document keeps of its runs: the last in full, and the timings of one to hold it against."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, NamedTuple

from explorer.formatting import duration_text
from ir.core import Op

if TYPE_CHECKING:
    from explorer.running.program import Program
    from explorer.running.result import Result
    from kernels.primitives.tensor import Array


class Timed(NamedTuple):
    result: Result  # without its outputs
    position: int  # how many steps had been taken

    def __str__(self) -> str:
        when = f"after step {self.position}" if self.position else "as read"
        how = ", fused" * self.result.is_fused
        return f"{duration_text(self.result.seconds)} {when}{how}, on {self.result.device.description}"


class Request(NamedTuple):
    """What the user asked to run."""

    ops: frozenset[Op]  # none for the whole function
    with_feeders: bool
    typed_inputs: Mapping[str, str]


class Runs:
    def __init__(self) -> None:
        self.typed_inputs: dict[str, str] = {}  # by name, as the user wrote them
        self.program: Program | None = None  # of the last run, until the module changes
        self.result: Result | None = None
        self.request: Request | None = None
        self.values: dict[str, Array] = {}  # of that run, fetched in full
        self.latest: Timed | None = None
        self.baseline: Timed | None = None  # the run before the latest, unless one is pinned
        self.is_pinned = False

    def add(
        self, result: Result, position: int, program: Program | None = None, request: Request | None = None
    ) -> None:
        self.program, self.result, self.values, self.request = program, result, {}, request
        self.baseline = self.baseline if self.is_pinned else self.latest
        self.latest = Timed(copy(result), position)
        self.latest.result.outputs = []

    def give(self, inputs: Mapping[str, str]) -> None:
        """An empty text takes an input back. The dict is changed in place, as the workspace keeps it for the file."""
        self.typed_inputs.update(inputs)
        for name in (name for name, text in inputs.items() if not text):
            del self.typed_inputs[name]

    def toggle_pin(self) -> None:
        self.is_pinned = not self.is_pinned
        self.baseline = self.latest if self.is_pinned else self.baseline

    def outdate(self) -> None:
        self.program, self.result, self.values, self.request = None, None, {}, None
