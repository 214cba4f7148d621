"""Displays modules, traces and runs as SVG and plain HTML, which any Jupyter front end shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from textwrap import dedent
from typing import TYPE_CHECKING

from explorer.formatting import SIGNS, array_text, counted, op_label, shortened
from explorer.graph.export import SvgCanvas
from explorer.graph.first_view import first_view
from explorer.graph.outline import Outline
from explorer.graph.painting import Decorations, paint
from explorer.graph.scene import Scene
from explorer.graph.theme import LIGHT
from explorer.notebook.pictures import SVG, Picture
from explorer.timing.charts import ROW, Chart
from explorer.timing.text import caveats, total_text
from ir.core import Op
from ir.module import Module

if TYPE_CHECKING:
    from explorer.rewriting.trace import Step, Trace
    from explorer.running.result import Result
    from explorer.timing.comparison import Comparison

_MOST_ROWS = 12  # This limits steps, bars, pairs and outputs.
_MOST_LINES = 8  # This limits one op's text.
_TALLEST, _WIDEST, _WIDTH = 1400, 2000, 620  # pixels


def of_module(module: Module) -> dict[str, str]:
    """Draws a module's graph or, if it is large, the top of it."""
    outline = Outline(module)
    scene, canvas = Scene(outline, first_view(outline)), SvgCanvas()
    width, height = min(scene.width, _WIDEST), min(scene.height, _TALLEST)
    kinds = Counter(op.name for op in module.walk() if op is not module.op)
    notes = [f"{counted(kinds.total(), 'op')}: " + ", ".join(f"{n:,} {name}" for name, n in kinds.most_common(3))]
    notes += [f"{problem.place}: {problem.message}" for problem in module.problems[:3]]
    if (width, height) != (scene.width, scene.height):
        notes.append("The graph goes on; explorer.show opens all of it.")
    paint(scene, canvas, LIGHT, Decorations(), (0, 0, width, height))
    right, bottom = max(width, min(_WIDTH, 6.5 * max(map(len, notes)))), height + ROW * len(notes) + 4
    canvas.box((0, height, right, bottom), 0, LIGHT.background, None)
    for row, note in enumerate(notes):
        canvas.text(shortened(note, 100), 4, right, height + (row + 0.5) * ROW, 11, LIGHT.faint)
    return _picture(canvas.document((0, 0, right, bottom)), notes[0])


def _picture(svg: str, description: str) -> dict[str, str]:
    """Bundles an SVG with an <img> of it, which can run nothing, so JupyterLab shows it in an untrusted notebook."""
    return {SVG: svg, "text/html": f'<img src="{Picture(SVG, svg.encode()).url}" alt="{escape(description)}">'}


def of_trace(trace: Trace) -> dict[str, str]:
    """Lists a trace's steps. Of many, it shows the first that differ, and then the first of the rest."""
    taken = trace.steps[: trace.position]
    shown = sorted(sorted(range(len(taken)), key=lambda k: taken[k].verdict != "differs")[:_MOST_ROWS])
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in Counter(s.verdict for s in taken).items())
    heading = f"<b>{counted(len(taken), 'step')}</b>"
    parts = [f"<p>{heading}: {verdicts}</p>" if taken else f"<p>{heading}</p>"]
    with trace.visiting():
        parts += ["".join(_step(trace, number, taken[number])) for number in shown]
    if len(shown) < len(taken):
        rules = Counter(step.rule for step in taken).most_common(_MOST_ROWS)
        parts += [f"<p>{len(taken) - len(shown):,} more are not shown.</p>", _table(("rule", "steps"), rules)]
    return {"text/html": "\n".join(parts)}


def _step(trace: Trace, number: int, step: Step) -> Iterator[str]:
    from explorer.checking.verdict import NOT_ASKED

    check, edit = step.check, step.rewrite.edit
    yield f"<p><b>{number + 1}. {escape(step.rule)}</b> on {escape(f'{step.op.name} {op_label(step.op)}'.strip())}"
    if check is not NOT_ASKED:
        yield f': <b style="color: {LIGHT.accents[check.verdict]}">{check.verdict}</b> ({escape(check.reason)})'
    yield "</p>"
    for mark, position, ops in (("removed", number, edit.erased), ("added", number + 1, edit.added)):
        trace.go_to(position)
        live = sorted((op for op in ops if op.is_live), key=lambda op: op.preorder)
        lines = [f"{SIGNS[mark]} {line}" for op in live[:_MOST_ROWS] for line in _lines_of(op, trace.module)]
        if len(live) > _MOST_ROWS:
            lines.append(f"and {counted(len(live) - _MOST_ROWS, 'more op')}")
        look = f"margin: 0; white-space: pre-wrap; color: {LIGHT.ink}; background-color: {LIGHT.washes[mark]}"
        if text := "\n".join(lines):
            yield f'<pre style="{look}">{escape(text)}</pre>'
    if check.example and check.verdict == "differs":
        yield _table(("counter-example", ""), check.example.rows())


def _lines_of(op: Op, module: Module) -> list[str]:
    is_as_written = op.is_written and op not in module.written_operands and op not in module.written_attributes
    text = module.source.text[op.start : op.end] if is_as_written else module.syntax.print_op(op, "")
    first, _, rest = text.partition("\n")
    lines = [first, *dedent(rest[:10_000]).splitlines()]
    shown = [shortened(line, 240) for line in lines[:_MOST_LINES]]
    return [*shown, "…"] if len(lines) > _MOST_LINES else shown


def of_result(result: Result) -> dict[str, str]:
    from kernels.runtime.preview import Preview

    bars = [timing for timing in result.timings if timing.seconds]
    canvas, top = SvgCanvas(), 24 + ROW * min(_MOST_ROWS, len(bars))
    canvas.text(shortened(total_text(result), 95), 4, _WIDTH, 10, 12, LIGHT.ink, "bold")
    Chart(canvas, LIGHT, (0, 24, _WIDTH, top)).bars(result.timings)
    for name, array in list(zip(result.names, result.outputs, strict=True))[:_MOST_ROWS]:
        preview, top = Preview.of(array), top + 2 * ROW + 4
        for number, count in enumerate(preview.histogram):
            bar = (4 + 3 * number, top - 4 - 26 * count / max(preview.histogram), 6.5 + 3 * number, top - 3.5)
            canvas.box(bar, 0, LIGHT.accents["selected"], None)
        canvas.text(shortened(f"{name}: {preview}", 88), 86, _WIDTH, top - 1.5 * ROW + 2, 11, LIGHT.ink)
        canvas.text(shortened(array_text(array), 88), 86, _WIDTH, top - 0.5 * ROW, 11, LIGHT.faint)
    for caveat in caveats(result):
        top += ROW
        canvas.text(shortened(caveat, 110), 4, _WIDTH, top - ROW / 2, 11, LIGHT.ink)
    if (more := len(result.outputs) - _MOST_ROWS) > 0:
        top += ROW
        canvas.text(f"and {counted(more, 'more output')}", 86, _WIDTH, top - ROW / 2, 11, LIGHT.faint)
    return _picture(canvas.document((0, 0, _WIDTH, top + 4)), total_text(result))


def of_comparison(pairs: Comparison) -> dict[str, str]:
    summary = escape(pairs.summary).replace("\n", "<br>")
    return {"text/html": f"<p>{summary}</p>{_table(pairs.TITLES, (pair.cells() for pair in pairs[:_MOST_ROWS]))}"}


def _table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(str(c))}</{tag}>' for c in cells) + "</tr>"

    return f"<table>{row('th', titles)}{''.join(row('td', cells) for cells in rows)}</table>"
