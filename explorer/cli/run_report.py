"""Prints the results of `irx run`."""

import sys
from dataclasses import replace

from explorer.cli.output import DIFFERENCE, SUCCESS, print_json, print_problems, print_table, progress
from explorer.formatting import array_text, counted, duration_text, listed, results_text
from explorer.running.divergence import MODEL_SLACK, disagreement, first_divergence
from explorer.running.program import Program
from explorer.running.result import Result
from explorer.timing import text
from explorer.timing.export import record
from explorer.timing.profile import Timing
from ir.module import Module
from ir.text.source import Problem
from kernels.devices import REFERENCE, driver_advice
from kernels.runtime.execution import Roofline
from kernels.runtime.preview import Preview


def measure(program: Program, repeats: int | None, explains_fallback: bool = False) -> Result:
    """Times a program, and prints its warnings. The reference is slow and its times say little, so it runs once."""
    if program.device == REFERENCE and explains_fallback:
        print(driver_advice(), file=sys.stderr)
    with progress("Running"):
        result = program.run() if program.device == REFERENCE else program.measure(repeats)
    print_problems([*result.skipped, *result.warnings])
    return result


def report(program: Program, result: Result, compare: bool, roofline: bool, as_json: bool) -> int:
    """Prints a run's timings and outputs, and returns the exit status."""
    can_compare = program.device != REFERENCE and bool(result.outputs)
    mismatches = _count_mismatches(program, result) if compare and can_compare else None
    limit = program.device.roofline() if roofline else None
    if as_json:
        _print_json(result, mismatches, limit)
    else:
        _print_text(result, mismatches, limit)
    return DIFFERENCE if mismatches else SUCCESS


def _count_mismatches(program: Program, result: Result) -> int:
    """Runs the reference, and counts the elements of the outputs that disagree with it."""
    with progress("Running the reference"):
        expected_outputs = program.on(REFERENCE).run().outputs
    count = 0
    for expected, actual in zip(expected_outputs, result.outputs, strict=True):
        if expected.shape == actual.shape:
            count += int(disagreement(expected, actual, expected.dtype, slack=MODEL_SLACK).sum())
        else:
            count += max(expected.size, actual.size)
    return count


def report_side_by_side(before: Result, after: Result, as_json: bool) -> int:
    """Prints the time of each op in two runs, and returns the exit status."""
    pairs = after.beside(before)
    if as_json:
        print_json([{"before": old and record(old), "after": new and record(new)} for old, new in pairs])
        return SUCCESS
    print_table([pairs.TITLES, *(pair.cells() for pair in pairs)], ">>><<<")
    print(f"\n{pairs.summary}")
    return SUCCESS


def report_search(module: Module, program: Program, against: str | None, as_json: bool) -> int:
    """Prints the first op that diverges on the device `against` or, without one, the first op that gives a NaN."""
    if against:
        with progress("Comparing"):
            op, reason = first_divergence(program, against) or (None, "")
        agreement = Problem(f"every op agrees with {against}", module.source.name)
        finding = module.error(op, f"{op.name}: {reason}").problem if op else agreement
        notes = [replace(finding, severity="note")]
        is_found = op is not None
    else:
        with progress("Running"):
            op, notes, is_found = program.find_nan()
    generated = program.generated_names
    if as_json:
        found = {"op": op and op.name, "line": op and module.source.line_of(op.start), "finding": notes[0].message}
        details = [{"line": note.line or None, "note": note.message} for note in notes[1:]]
        print_json(found | {"notes": details, "generated_inputs": generated})
    else:
        print(*(notes if op else [notes[0].message]), sep="\n")
        if generated:
            print(f"generated inputs: {listed(generated)}")
    return DIFFERENCE if is_found else SUCCESS


def _print_json(result: Result, mismatches: int | None, limit: Roofline | None) -> None:
    print_json(
        {
            "device": str(result.device),
            "agrees_with_reference": None if mismatches is None else mismatches == 0,
            "outputs": [
                _output_record(name, Preview.of(array))
                for name, array in zip(result.names, result.outputs, strict=True)
            ],
            "generated_inputs": result.generated,
            "warnings": [problem.message for problem in result.warnings],
            "costs": result.costs._asdict(),
            "roofline": limit and limit._asdict(),
            "timings": list(map(record, result.timings)),
        }
    )


def _output_record(name: str, preview: Preview) -> dict[str, object]:
    return {
        "name": name,
        "dtype": preview.dtype.name,
        "shape": preview.shape,
        "min": preview.low,
        "max": preview.high,
        "mean": preview.mean,
        "nans": preview.nans,
        "infinities": preview.infinities,
    }


def _timing_row(timing: Timing, total_seconds: float, limit: Roofline | None) -> tuple[str, ...]:
    utilization = ""
    if limit:
        utilization = f"{max(timing.flops_per_second / limit.flops, timing.bytes_per_second / limit.bytes):.0%}"
    return (
        duration_text(timing.seconds),
        text.spread_text(timing),
        f"{timing.seconds / (total_seconds or 1):.1%}",
        text.giga(timing.flops_per_second),
        text.giga(timing.bytes_per_second),
        utilization,
        timing.where,
        text.op_text(timing),
        text.name_text(timing),
        results_text(timing.op),
    )


def _print_text(result: Result, mismatches: int | None, limit: Roofline | None) -> None:
    titles = "time", "spread", "share", "GFLOP/s", "GB/s", "of roof" if limit else "", "where", "op", "name", "result"
    slowest_first = sorted(result.timings, key=lambda timing: -timing.seconds)
    total_seconds = result.seconds
    print_table([titles, *(_timing_row(timing, total_seconds, limit) for timing in slowest_first)], ">>>>>><<<<")
    print()
    print(text.total_text(result))
    print(text.costs_text(result))
    if limit:
        print(text.roofline_text(limit))
    if result.generated:
        print(text.generated_text(result))
    for name, array in zip(result.names, result.outputs, strict=True):
        print(f"{name}: {Preview.of(array)}\n  {array_text(array)}")
    if not result.outputs:
        print("it returns nothing and writes no argument, so nothing is compared")
    elif mismatches:
        print(f"differs from the reference in {counted(mismatches, 'element')}")
    elif mismatches is not None:
        print("agrees with the reference")
