"""Writes timings to a file, whose suffix gives its format."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.formatting import op_label, results_text
from explorer.graph.export import SvgCanvas
from explorer.graph.theme import LIGHT
from explorer.timing.charts import ROW, Chart
from explorer.timing.text import total_text
from ir.files.writing import write_atomically
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.timing.profile import Profile, Timing

_WIDTH = 900


def save(result: Profile, path: Path) -> None:
    write_atomically(path, writer_for(path)(result))


def writer_for(path: Path) -> Callable[[Profile], str]:
    writers = {".csv": _table, ".json": _chrome_trace, ".svg": _charts, ".cl": _sources}
    if path.suffix.lower() not in writers:
        raise InputError(Problem(f"expected a name that ends in one of: {', '.join(writers)}", str(path)))
    return writers[path.suffix.lower()]


def record(timing: Timing) -> dict[str, Any]:
    return {
        "op": timing.op.name,
        "name": op_label(timing.op),
        "scope": timing.scope,
        "result": results_text(timing.op),
        "callers": " ".join(map(op_label, timing.callers)),
        "fused": " ".join(map(op_label, timing.fused)),
        **{name: getattr(timing, name) for name in ("where", "seconds", "spread", "flops", "bytes")},
    }


def _table(result: Profile) -> str:
    def escaped(cell: object) -> object:
        """Quotes a name that starts like a formula, which a spreadsheet would run."""
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    records, text = list(map(record, result.timings)), io.StringIO()
    writer = csv.writer(text)
    if records:
        writer.writerow(records[0].keys())
    writer.writerows(map(escaped, row.values()) for row in records)
    return text.getvalue()


def _chrome_trace(result: Profile) -> str:
    """Returns the last run in the format that Perfetto and chrome://tracing open."""
    title = {"name": "process_name", "ph": "M", "pid": 0, "args": {"name": result.device.description}}
    events = (
        {"name": t.op.name, "cat": t.where, "ph": "X", "pid": 0, "tid": 0, "ts": start * 1e6, "dur": seconds * 1e6}
        | {"args": record(t)}
        for t in result.timings
        for start, seconds in t.spans
    )
    return json.dumps({"traceEvents": [title, *events], "displayTimeUnit": "ns"})


def _charts(result: Profile) -> str:
    canvas, limit = SvgCanvas(), result.device.roofline()
    canvas.text(total_text(result), 4, _WIDTH, 14, 13, LIGHT.ink, "bold")
    Chart(canvas, LIGHT, (0, 30, _WIDTH, 30 + 12 * ROW)).bars(result.timings)
    Chart(canvas, LIGHT, (0, 266, _WIDTH, 436)).timeline(result.timings)
    if limit:
        Chart(canvas, LIGHT, (0, 456, _WIDTH, 776)).roofline(result.timings, limit)
    return canvas.document((0, 0, _WIDTH, 780 if limit else 440))


def _sources(result: Profile) -> str:
    """Lists each kernel once. Names are quoted, so that none can end its comment."""
    users: dict[str, list[str]] = {}
    for timing in result.timings:
        users.setdefault(timing.source, []).append(f"{timing.op.name} {op_label(timing.op)}")
    return "\n".join(f"// {json.dumps(names)}\n{source}" for source, names in users.items() if source)
