"""Timings as short text, for tables and charts alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

from explorer.formatting import counted, duration_text, listed, op_label, results_text

if TYPE_CHECKING:
    from explorer.running.result import Result, Timing
    from kernels.runtime.execution import Roofline


def giga(rate: float) -> str:
    return f"{rate / 1e9:,.{0 if rate >= 1e10 else 1 if rate >= 1e9 else 2}f}" if rate else ""


def spread_text(timing: Timing) -> str:
    return f"±{timing.spread / 2 / timing.seconds:.0%}" if timing.spread and timing.seconds else ""


def op_text(timing: Timing) -> str:
    return timing.op.name + f" + {len(timing.fused)}" * bool(timing.fused)


def name_text(timing: Timing) -> str:
    return f"{op_label(timing.op)}  {timing.scope}".strip()


def description(timing: Timing) -> str:
    units = ((timing.flops_per_second, "GFLOP/s"), (timing.bytes_per_second, "GB/s"))
    figures = [duration_text(timing.seconds), *(f"{giga(rate)} {unit}" for rate, unit in units if rate)]
    return f"{op_text(timing)} {name_text(timing)} {results_text(timing.op)}: {', '.join(figures)}"


def total_text(result: Result) -> str:
    groups = sum(timing.where != "view" for timing in result.timings)
    what = counted(groups, "fused group") if result.is_fused else counted(len(result.timings), "op")
    runs = f", the median of {result.repeats} runs" * (result.repeats > 1)
    return f"{what} in {duration_text(result.seconds)} on {result.device.description}{runs}"


def generated_text(result: Result) -> str:
    return f"generated inputs: {listed(result.generated)}" if result.generated else ""


def caveats(result: Result) -> list[str]:
    """What a reader has to know before they trust the outputs."""
    return [*filter(None, [generated_text(result)]), *(problem.message for problem in result.warnings)]


def costs_text(result: Result) -> str:
    build, placing, _, fetching, run = map(duration_text, result.costs)
    return f"building {build}, placing inputs {placing}, fetching outputs {fetching}, a whole run {run}"


def roofline_text(limit: Roofline) -> str:
    return f"measured limits: {giga(limit.flops)} GFLOP/s in f32, {giga(limit.bytes)} GB/s from memory"
