"""What running a program gives. Timings are worked out from the device's figures only when they are asked for."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from explorer.running.array_files import save_named
from explorer.running.nan_search import NanFinding
from explorer.timing.comparison import Comparison
from explorer.timing.words import caveats, total_text
from ir.core import Op, Value
from ir.module import Module, collector_paused
from ir.text.source import Problem
from kernels.devices import Device
from kernels.lowering.tracer import Origin
from kernels.primitives.tensor import Array
from kernels.runtime.execution import Execution, StageFacts
from kernels.runtime.preview import Preview

_PLACES = ("view", "device", "host")  # an op that ran in several is reported in the last

LoweringContext = tuple[Op, tuple[Op, ...]]  # an op under its callers


@dataclass(frozen=True)
class Timing:
    op: Op
    seconds: float  # the median over the runs
    where: str  # "device", "host", or "view" if no data moved
    spread: float = 0.0  # between the quartiles of the runs
    flops: int = 0
    bytes: int = 0
    fused: tuple[Op, ...] = field(default=(), repr=False)  # the other ops that its kernels compute
    spans: tuple[tuple[float, float], ...] = field(default=(), repr=False)  # each turn's start and length, in one run
    source: str = field(default="", repr=False)  # the OpenCL C of its kernels
    callers: tuple[Op, ...] = field(default=(), repr=False)  # the calls that led to the op, outermost first
    scope: str = ""  # where the exporting framework put it, if its name does not say

    @property
    def flops_per_second(self) -> float:
        return self.flops / self.seconds if self.seconds else 0.0

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.seconds if self.seconds else 0.0


class Costs(NamedTuple):
    """In seconds. The first two are paid when a program is prepared, unless it runs in pieces."""

    build: float  # writing the kernels, and building or loading them
    placing: float  # the inputs
    kernels: float
    fetching: float  # the outputs
    run: float  # from the call to its return


class Piece(NamedTuple):
    """One trip to a device."""

    origins: list[Origin]
    facts: list[StageFacts]
    execution: Execution
    start: float
    build_seconds: float
    placing_seconds: float


class Run(NamedTuple):
    pieces: list[Piece]
    seconds: float

    def turns(self) -> dict[LoweringContext, list[tuple[Piece, int]]]:
        found: dict[LoweringContext, list[tuple[Piece, int]]] = {}
        for piece in self.pieces:
            for stage, (at, facts) in enumerate(zip(piece.origins, piece.facts, strict=False)):
                if facts.where != "fused":
                    found.setdefault((at.op, at.callers), []).append((piece, stage))
        return found


@dataclass(eq=False, repr=False)
class Result:
    module: Module
    outputs: list[Array]
    names: list[str]  # of the outputs
    device: Device
    runs: list[Run]
    skipped: list[Problem]
    input_previews: dict[Value, Preview]
    is_fused: bool = False
    inspection: Run | None = None  # the run that read values back, if that is not among the timed ones
    generated: list[str] = field(default_factory=list)  # the names of the inputs that were not given
    warnings: list[Problem] = field(default_factory=list)  # why the outputs may not be those of the real program
    find_nan: Callable[[list[Array]], NanFinding] | None = None

    @cached_property
    @collector_paused()
    def timings(self) -> list[Timing]:
        """One for each op, or fused group, under each of its callers. The turns of a loop add up."""
        runs = [run.turns() for run in self.runs]
        return [_timing(site, [turns[site] for turns in runs if site in turns], self._scope(site)) for site in runs[-1]]

    def _scope(self, site: LoweringContext) -> str:
        paths = (self.module.syntax.scope_path(op) for op in (*site[1], site[0]) if not op.is_node)
        scopes = (part for path in paths for part in path.split("/")[:-1] if not part.startswith("jit("))
        return "/".join(dict.fromkeys(scopes))

    @cached_property
    def seconds(self) -> float:
        return sum(timing.seconds for timing in self.timings)

    @cached_property
    def repeats(self) -> int:
        return len(self.runs)

    @cached_property
    def costs(self) -> Costs:
        pieces = self.runs[-1].pieces
        fetching = statistics.median(sum(p.execution.transfer_seconds for p in run.pieces) for run in self.runs)
        loading = sum(p.build_seconds for p in pieces), sum(p.placing_seconds for p in pieces)
        return Costs(*loading, self.seconds, fetching, statistics.median(run.seconds for run in self.runs))

    @cached_property
    def previews(self) -> dict[Value, Preview]:
        shown = (
            pair for at, previews in self._inspected("previews") for pair in zip(at.values, previews, strict=False)
        )
        return self.input_previews | dict(shown)

    @cached_property
    def values(self) -> dict[Value, Array]:
        """The results of the ops that were to be kept; in a loop, the last."""
        return dict(pair for at, values in self._inspected("values") for pair in zip(at.values, values, strict=False))

    @cached_property
    def first_nan(self) -> Op | None:
        """The op at which a NaN in the outputs started. It is known only for a run with previews."""
        return self.find_nan(self.outputs).op if self.find_nan else None

    def with_previews_of(self, other: Result) -> Result:
        return replace(self, input_previews=other.input_previews, inspection=other.runs[0])

    def save(self, path: str | Path) -> None:
        """The outputs, as an `.npz` file."""
        save_named(Path(path), zip(self.names, self.outputs, strict=True))

    def save_timings(self, path: str | Path) -> None:
        """As a `.csv` table, a `.json` Chrome trace, `.svg` charts, or the kernels' source as `.cl`."""
        from explorer.timing import export  # which brings the drawing code

        export.save(self, Path(path))

    def beside(self, before: Result) -> Comparison:
        return Comparison(before, self)

    def __repr__(self) -> str:
        return f"<result: {'; '.join([total_text(self), *caveats(self)])}>"

    def _inspected(self, what: str) -> Iterator[tuple[Origin, list[Any]]]:
        for piece in (self.inspection or self.runs[0]).pieces:
            yield from (
                (piece.origins[k], found)
                for k, found in getattr(piece.execution, what).items()
                if k < len(piece.origins)
            )


def _timing(site: LoweringContext, runs: list[list[tuple[Piece, int]]], scope: str) -> Timing:
    samples = [sum(piece.execution.spans.get(stage, (0, 0))[1] for piece, stage in turns) for turns in runs]
    low, _, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else (0, 0, 0)
    facts = [piece.facts[stage] for piece, stage in runs[-1]]
    spans = ((piece.start, piece.execution.spans[stage]) for piece, stage in runs[-1] if stage in piece.execution.spans)
    fused = (
        piece.origins[k].op for piece, stage in runs[-1] for k in piece.facts[stage].fused if k < len(piece.origins)
    )
    return Timing(
        site[0],
        statistics.median(samples),
        max((each.where for each in facts), key=_PLACES.index),
        high - low,
        sum(each.flops for each in facts),
        sum(each.bytes for each in facts),
        tuple(op for op in dict.fromkeys(fused) if op is not site[0]),
        tuple((offset + start, seconds) for offset, (start, seconds) in spans),
        facts[-1].source,
        site[1],
        scope,
    )
