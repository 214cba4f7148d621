"""What `irx run` prints."""

import sys
from dataclasses import replace

from explorer.cli.output import DIFFERENCE, FINE, print_json, print_table, working
from explorer.formatting import array_text, counted, duration_text, listed, results_text
from explorer.running.divergence import MODEL_SLACK, disagreement, first_divergence
from explorer.running.program import Program
from explorer.running.result import Result, Timing
from explorer.timing import words
from explorer.timing.export import record
from ir.module import Module
from ir.text.source import Problem
from kernels.devices import REFERENCE, driver_advice
from kernels.runtime.execution import Roofline
from kernels.runtime.preview import Preview


def measured(program: Program, repeats: int | None, explains_fallback: bool = False) -> Result:
    """The reference is slow, and its times say little, so it runs once."""
    if program.device == REFERENCE and explains_fallback:
        print(driver_advice(), file=sys.stderr)
    with working("Running"):
        result = program.run() if program.device == REFERENCE else program.measure(repeats)
    for problem in (*result.skipped, *result.warnings):
        print(problem, file=sys.stderr)
    return result


def report(program: Program, result: Result, compare: bool, roofline: bool, as_json: bool) -> int:
    apart = None
    if compare and program.device != REFERENCE:
        with working("Running the reference"):
            pairs = zip(program.on(REFERENCE).run().outputs, result.outputs, strict=True)
        apart = sum(
            int(disagreement(want, got, want.dtype, slack=MODEL_SLACK).sum())
            if want.shape == got.shape
            else max(want.size, got.size)
            for want, got in pairs
        )
    (_print_data if as_json else _print_text)(result, apart, program.device.roofline() if roofline else None)
    return DIFFERENCE if apart else FINE


def report_pairs(before: Result, after: Result, as_json: bool) -> int:
    pairs = after.beside(before)
    if as_json:
        print_json([{"before": a and record(a), "after": b and record(b)} for a, b in pairs])
        return FINE
    print_table([pairs.TITLES, *(pair.cells() for pair in pairs)], ">>><<<")
    print(f"\n{pairs.summary}")
    return FINE


def report_search(module: Module, program: Program, against: str | None, as_json: bool) -> int:
    """For the first op where `against` parts or, without it, the first NaN."""
    if against:
        op, reason = working("Comparing")(first_divergence)(program, against) or (None, "")
        agreement = Problem(f"every op agrees with {against}", module.source.name)
        notes = [replace(module.error(op, f"{op.name}: {reason}").problem if op else agreement, severity="note")]
        is_found = op is not None
    else:
        op, notes, is_found = working("Running")(program.find_nan)()
    generated = program.generated_names
    if as_json:
        found = {"op": op and op.name, "line": op and module.source.line_of(op.start), "finding": notes[0].message}
        details = [{"line": note.line or None, "note": note.message} for note in notes[1:]]
        print_json(found | {"notes": details, "generated_inputs": generated})
    else:
        print(*(notes if op else [notes[0].message]), sep="\n")
        if generated:
            print(f"generated inputs: {listed(generated)}")
    return DIFFERENCE if is_found else FINE


def _print_data(result: Result, apart: int | None, limit: Roofline | None) -> None:
    previews = zip(result.names, map(Preview.of, result.outputs), strict=True)
    print_json(
        {
            "device": str(result.device),
            "agrees_with_reference": None if apart is None else not apart,
            "outputs": [
                {"name": name, "dtype": p.dtype.name, "shape": p.shape, "min": p.low, "max": p.high, "mean": p.mean}
                | {"nans": p.nans, "infinities": p.infinities}
                for name, p in previews
            ],
            "generated_inputs": result.generated,
            "warnings": [problem.message for problem in result.warnings],
            "costs": result.costs._asdict(),
            "roofline": limit and limit._asdict(),
            "timings": list(map(record, result.timings)),
        }
    )


def _print_text(result: Result, apart: int | None, limit: Roofline | None) -> None:
    def cells(t: Timing) -> tuple[str, ...]:
        share = f"{t.seconds / (result.seconds or 1):.1%}"
        rates = words.giga(t.flops_per_second), words.giga(t.bytes_per_second)
        used = f"{max(t.flops_per_second / limit.flops, t.bytes_per_second / limit.bytes):.0%}" if limit else ""
        names = t.where, words.op_text(t), words.name_text(t), results_text(t.op)
        return duration_text(t.seconds), words.spread_text(t), share, *rates, used, *names

    titles = "time", "spread", "share", "GFLOP/s", "GB/s", "of roof" if limit else "", "where", "op", "name", "result"
    print_table([titles, *map(cells, sorted(result.timings, key=lambda timing: -timing.seconds))], ">>>>>><<<<")
    print(
        "", words.total_text(result), words.costs_text(result), *[words.roofline_text(limit)] if limit else [], sep="\n"
    )
    if result.generated:
        print(words.generated_text(result))
    for name, array in zip(result.names, result.outputs, strict=True):
        print(f"{name}: {Preview.of(array)}\n  {array_text(array)}")
    if apart is not None:
        print(f"differs from the reference in {counted(apart, 'element')}" if apart else "agrees with the reference")
