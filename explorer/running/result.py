"""Holds the result of running a program. Timings are worked out from the device's figures only when asked for."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from explorer.running.array_files import save_named
from explorer.running.nan_search import NanFinding
from explorer.timing.comparison import Comparison
from explorer.timing.profile import Costs, Timing
from explorer.timing.text import caveats, total_text
from ir.analysis.memory import is_memref
from ir.core import Op, Value
from ir.module import Module, gc_paused
from ir.text.source import Problem
from kernels.devices import Device
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.runtime.execution import Execution, StageFacts
from kernels.runtime.preview import Preview

_LOCATIONS = ("view", "device", "host")  # An op that ran in several is reported in the last.

CallPath = tuple[Op, tuple[Op, ...]]  # A CallPath is an op with the calls that led to it.


class ExecutedPiece(NamedTuple):
    """An ExecutedPiece is one graph's execution on a device. A run has several if values decide its path."""

    origins: list[StageOrigin]
    facts: list[StageFacts]
    execution: Execution
    start: float
    build_seconds: float
    placing_seconds: float


class Run(NamedTuple):
    pieces: list[ExecutedPiece]
    seconds: float

    def executions(self) -> dict[CallPath, list[tuple[ExecutedPiece, int]]]:
        """Returns the pieces and stages in which each op ran. An op in a region that was never entered has none."""
        found: dict[CallPath, list[tuple[ExecutedPiece, int]]] = {}
        for piece in self.pieces:
            for stage, (at, facts) in enumerate(zip(piece.origins, piece.facts, strict=False)):
                if facts.where != "fused" and piece.execution.repeats.get(stage, 1):
                    found.setdefault((at.op, at.callers), []).append((piece, stage))
        return found


@dataclass(eq=False, repr=False)
class Result:
    module: Module
    outputs: list[Array]
    names: list[str]  # These name the outputs.
    device: Device
    runs: list[Run]
    skipped: list[Problem]
    input_previews: dict[Value, Preview]
    is_fused: bool = False
    inspection: Run | None = None  # This run read the values back, if it is not among the timed ones.
    generated: list[str] = field(default_factory=list)  # These name the inputs that were not given.
    warnings: list[Problem] = field(default_factory=list)  # They say why the outputs may not be the real program's.
    last_contents: dict[Value, Array] = field(default_factory=dict)  # These are of the memrefs that were to be kept.
    find_nan: Callable[[list[Array]], NanFinding] | None = None

    @cached_property
    @gc_paused()
    def timings(self) -> list[Timing]:
        """Returns a timing for each op, or fused group, under each of its callers. A loop's iterations add up."""
        runs = [run.executions() for run in self.runs]
        return [
            _timing(path, [executions[path] for executions in runs if path in executions], self._scope(path))
            for path in runs[-1]
        ]

    def _scope(self, path: CallPath) -> str:
        op, callers = path
        names = (self.module.syntax.scope_path(each) for each in (*callers, op) if not each.is_node)
        scopes = (part for name in names for part in name.split("/")[:-1] if not part.startswith("jit("))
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
        return self.input_previews | self._inspected("previews")

    @cached_property
    def values(self) -> dict[Value, Array]:
        """Returns the results of the ops that were to be kept. In a loop, they are those of the last iteration."""
        return self._inspected("values") | self.last_contents

    @cached_property
    def first_nan(self) -> Op | None:
        """Returns the op at which a NaN in the outputs started. It is known only for a run with previews."""
        return self.find_nan(self.outputs).op if self.find_nan else None

    def set_summary(self, timings: list[Timing], previews: dict[Value, Preview], costs: Costs, repeats: int) -> None:
        """Fills in a result that has no runs of its own, since they were made elsewhere."""
        self.timings, self.previews, self.costs, self.repeats = timings, previews, costs, repeats
        self.values, self.find_nan = {}, None

    def with_previews_of(self, other: Result) -> Result:
        return replace(self, input_previews=other.input_previews, inspection=other.runs[0])

    def save(self, path: str | Path) -> None:
        """Writes the outputs as an `.npz` file."""
        save_named(Path(path), zip(self.names, self.outputs, strict=True))

    def save_timings(self, path: str | Path) -> None:
        """Writes a `.csv` table, a `.json` Chrome trace, `.svg` charts, or the kernels' source as `.cl`."""
        from explorer.timing import export  # It brings the drawing code.

        export.save(self, Path(path))

    def beside(self, before: Result) -> Comparison:
        return Comparison(before, self)

    def __repr__(self) -> str:
        return f"<result: {'; '.join([total_text(self), *caveats(self)])}>"

    def _inspected(self, what: str) -> dict[Value, Any]:
        """Returns what was read back from the stages. Of a memref they have the whole buffer, so that is left out."""
        found: dict[Value, Any] = {}
        for piece in (self.inspection or self.runs[0]).pieces:
            read = getattr(piece.execution, what)
            for stage, items in read.items():
                if stage < len(piece.origins):
                    found.update(zip(piece.origins[stage].values, items, strict=False))
            # An op that also ran inside a fused group, as a loop's condition does, may have given another value there.
            for stage, at in enumerate(piece.origins if read else ()):
                if stage not in read and piece.execution.repeats.get(stage, 1):
                    for value in at.values:
                        found.pop(value, None)
        return {value: item for value, item in found.items() if not is_memref(value)}


def _timing(path: CallPath, runs: list[list[tuple[ExecutedPiece, int]]], scope: str) -> Timing:
    op, callers = path
    samples = [sum(piece.execution.spans.get(stage, (0, 0))[1] for piece, stage in executions) for executions in runs]
    low, _, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else (0, 0, 0)
    facts = [piece.facts[stage] for piece, stage in runs[-1]]
    repeats = [piece.execution.repeats.get(stage, 1) for piece, stage in runs[-1]]
    spans = ((piece.start, piece.execution.spans[stage]) for piece, stage in runs[-1] if stage in piece.execution.spans)
    fused = (
        piece.origins[k].op for piece, stage in runs[-1] for k in piece.facts[stage].fused if k < len(piece.origins)
    )
    return Timing(
        op,
        statistics.median(samples),
        max((each.where for each in facts), key=_LOCATIONS.index),
        high - low,
        sum(each.flops * count for each, count in zip(facts, repeats, strict=True)),
        sum(each.bytes * count for each, count in zip(facts, repeats, strict=True)),
        tuple(other for other in dict.fromkeys(fused) if other is not op),
        tuple((offset + start, seconds) for offset, (start, seconds) in spans),
        facts[-1].source,
        callers,
        scope,
    )
