"""Defines what was measured in a run, which is all that this package needs to know of one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ir.core import Op
from ir.module import Module
from ir.text.source import Problem

if TYPE_CHECKING:
    from kernels.devices import Device


@dataclass(frozen=True)
class Timing:
    """A Timing is the time of one op, or of one fused group, under one chain of calls."""

    op: Op
    seconds: float  # This is the median over the runs.
    where: str  # It is "device", "host", or "view" if no data moved.
    spread: float = 0.0  # This is the interquartile range of the runs.
    flops: int = 0
    bytes: int = 0
    fused: tuple[Op, ...] = field(default=(), repr=False)  # Its kernels compute these other ops too.
    spans: tuple[tuple[float, float], ...] = field(default=(), repr=False)  # Each is an iteration's start and length.
    source: str = field(default="", repr=False)  # This is the OpenCL C of its kernels.
    callers: tuple[Op, ...] = field(default=(), repr=False)  # These calls led to the op, the outermost first.
    scope: str = ""  # The exporting framework put it here, if its name does not say.

    @property
    def flops_per_second(self) -> float:
        return self.flops / self.seconds if self.seconds else 0.0

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.seconds if self.seconds else 0.0


class Costs(NamedTuple):
    """Costs are in seconds. The first two are paid when a program is prepared, unless it runs in pieces."""

    build: float  # This covers writing the kernels, and building or loading them.
    placing: float  # This covers the inputs.
    kernels: float
    fetching: float  # This covers the outputs.
    run: float  # This lasts from the call to its return.


class Profile(Protocol):
    """A Profile is the measured side of a run's result."""

    module: Module
    device: Device
    is_fused: bool
    generated: list[str]
    warnings: list[Problem]

    @property
    def timings(self) -> list[Timing]: ...

    @property
    def seconds(self) -> float: ...

    @property
    def repeats(self) -> int: ...

    @property
    def costs(self) -> Costs: ...
