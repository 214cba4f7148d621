"""Formats timings as short text, for tables and charts alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

from explorer.formatting import counted, duration_text, listed, op_label, results_text

if TYPE_CHECKING:
    from explorer.timing.profile import Profile, Timing
    from kernels.runtime.execution import Roofline


def giga(rate: float) -> str:
    """Formats a rate in billions, to about two significant digits."""
    if not rate:
        return ""
    if rate >= 1e10:
        return f"{rate / 1e9:,.0f}"
    return f"{rate / 1e9:.1f}" if rate >= 1e9 else f"{rate / 1e9:.2f}"


def spread_text(timing: Timing) -> str:
    return f"±{timing.spread / 2 / timing.seconds:.0%}" if timing.spread and timing.seconds else ""


def op_text(timing: Timing) -> str:
    return f"{timing.op.name} + {len(timing.fused)}" if timing.fused else timing.op.name


def name_text(timing: Timing) -> str:
    return f"{op_label(timing.op)}  {timing.scope}".strip()


def description(timing: Timing) -> str:
    units = ((timing.flops_per_second, "GFLOP/s"), (timing.bytes_per_second, "GB/s"))
    figures = [duration_text(timing.seconds), *(f"{giga(rate)} {unit}" for rate, unit in units if rate)]
    return f"{op_text(timing)} {name_text(timing)} {results_text(timing.op)}: {', '.join(figures)}"


def total_text(result: Profile) -> str:
    groups = [timing for timing in result.timings if timing.where != "view"]
    what = counted(len(groups), "fused group") if result.is_fused else counted(len(result.timings), "op")
    runs = f", the median of {result.repeats} runs" if result.repeats > 1 else ""
    total = f"{what} in {duration_text(result.seconds)} on {result.device.description}{runs}"
    if not result.is_fused and any(timing.fused and timing.where == "device" for timing in groups):
        return f"{total}; a loop too long to time op by op is fused"
    return total


def generated_text(result: Profile) -> str:
    return f"generated inputs: {listed(result.generated)}" if result.generated else ""


def caveats(result: Profile) -> list[str]:
    """Returns what a reader has to know before they trust the outputs."""
    return [*filter(None, [generated_text(result)]), *(problem.message for problem in result.warnings)]


def costs_text(result: Profile) -> str:
    build, placing, _, fetching, run = map(duration_text, result.costs)
    return f"building {build}, placing inputs {placing}, fetching outputs {fetching}, a whole run {run}"


def roofline_text(limit: Roofline) -> str:
    return f"measured limits: {giga(limit.flops)} GFLOP/s in f32, {giga(limit.bytes)} GB/s from memory"
