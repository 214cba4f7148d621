"""What `irx run` prints."""

import sys
from dataclasses import replace

from explorer.checking.comparison import disagreement
from explorer.cli.output import DIFFERENCE, FINE, print_json, print_table
from explorer.formatting import array_text, counted, duration_text, op_label, results_text
from explorer.running.divergence import MODEL_SLACK, first_divergence
from explorer.running.program import Program
from explorer.running.result import Result
from ir.module import Module
from kernels.devices import REFERENCE, driver_advice
from kernels.preview import Preview


def report(program: Program, compare: bool, explains_fallback: bool, as_json: bool) -> int:
    is_reference = program.device == REFERENCE
    if not is_reference:
        program.run()  # the first run also pays for touching memory
    elif explains_fallback:
        print(driver_advice(), file=sys.stderr)
    result = program.run()
    for problem in result.skipped:
        print(problem, file=sys.stderr)
    apart = None
    if compare and not is_reference:
        pairs = zip(program.on(REFERENCE).run().outputs, result.outputs, strict=True)
        apart = sum(
            int(disagreement(want, got, want.dtype, slack=MODEL_SLACK).sum())
            if want.shape == got.shape
            else max(want.size, got.size)
            for want, got in pairs
        )
    (_print_data if as_json else _print_text)(result, apart)
    return DIFFERENCE if apart else FINE


def report_search(module: Module, program: Program, against: str | None, as_json: bool) -> int:
    """For the first op where `against` parts or, without it, the first NaN."""
    if against:
        op, finding = first_divergence(program, against) or (None, f"every op agrees with {against}")
    else:
        op = program.run(previews=True).first_nan
        finding = "it gives the first NaN" if op else "no op gives a NaN"
    if as_json:
        print_json({"op": op and op.name, "line": op and module.source.line_of(op.start), "finding": finding})
    else:
        print(replace(module.error(op, f"{op.name}: {finding}").problem, severity="note") if op else finding)
    return DIFFERENCE if op else FINE


def _print_data(result: Result, apart: int | None) -> None:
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
            "timings": [
                {"op": t.op.name, "name": op_label(t.op), "seconds": t.seconds, "where": t.where}
                for t in result.timings
            ],
        }
    )


def _print_text(result: Result, apart: int | None) -> None:
    total = result.seconds
    rows = [
        (
            duration_text(t.seconds),
            f"{t.seconds / (total or 1):.1%}",
            t.where,
            t.op.name,
            op_label(t.op),
            results_text(t.op),
        )
        for t in sorted(result.timings, key=lambda timing: -timing.seconds)
    ]
    print_table([("time", "share", "where", "op", "name", "result"), *rows], ">><<<<")
    print(f"\n{counted(len(rows), 'op')} in {duration_text(total)} on {result.device.description}")
    for name, array in zip(result.names, result.outputs, strict=True):
        print(f"{name}: {Preview.of(array)}\n  {array_text(array)}")
    if apart is not None:
        print(f"differs from the reference in {counted(apart, 'element')}" if apart else "agrees with the reference")
