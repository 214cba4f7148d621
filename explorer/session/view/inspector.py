"""Describes the focused op, argument or group as plain data, for the Inspector panel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from explorer.formatting import counted, duration_text, op_label, shortened
from explorer.graph.groups import GraphItem, Group
from explorer.graph.leaves import drawn_value
from explorer.session.model.events import Events
from explorer.session.model.model import Model
from explorer.session.view.drawing import DocumentDrawing
from explorer.session.view.selection import Selection
from explorer.timing.text import description
from ir.analysis.callers import is_in_loop
from ir.analysis.explanations import explain, explain_type
from ir.core import Op, Value
from ir.module import Module

if TYPE_CHECKING:
    from explorer.running.result import Result
    from kernels.runtime.preview import Preview

_MOST_ROWS = 40
_LONGEST_TEXT = 300


class Row(NamedTuple):
    name: str
    text: str
    link: GraphItem | None = None


class Section(NamedTuple):
    title: str
    rows: Sequence[Row] = ()
    preview: Preview | None = None
    code: str = ""


class _Details(NamedTuple):
    """The details of an op or an argument are what a step can change, so only the model executor reads them."""

    subject: Op | Value | None
    scope: str = ""
    operands: Sequence[Row] = ()
    controls: Sequence[Row] = ()
    attributes: Sequence[Row] = ()
    users: Sequence[Row] = ()
    variables: Sequence[Value] = ()  # These are the operands that are resources.
    is_in_loop: bool = False


class Inspector:
    def __init__(self, model: Model, events: Events, drawing: DocumentDrawing, selection: Selection) -> None:
        """Reads the module, so it must be called on the model executor."""
        self._model, self._events, self._drawing, self._selection = model, events, drawing, selection
        self._details = _read_details(model.module, model.module.op)
        self._arrives_soon = False
        self.findings: dict[Op, list[Section]] = {}  # These come before all else that is said of an op.
        selection.picked.subscribe(self.refresh)

    def forget_findings(self) -> None:
        if self.findings:
            self.findings = {}
            self._events.inspected.emit()

    def refresh(self) -> None:
        """Has the model executor read the details of the focus."""
        subject, module, executor = self._subject, self._drawing.outline.module, self._model.executor

        def show(details: _Details) -> None:
            if subject is self._subject and details != self._details:
                self._details = details
                self._events.inspected.emit()

        if subject:
            self._arrives_soon = not executor.titles
            executor.fetch(lambda: _read_details(module, subject), show)

    def describe(self, title: str, result: Result | None) -> list[Section] | None:
        """Returns the sections to show, or None if the details are about to arrive.

        While the model executor is busy, it leaves the details out, so that a click is still answered at once.
        """
        focus, subject, details = self._selection.focus, self._subject, self._details
        if details.subject is not subject:
            if subject and self._arrives_soon:
                return None
            details = _Details(subject)
        if isinstance(focus, Op):
            sections = self._describe_op(focus, details, result)
        elif isinstance(focus, Value):
            sections = _describe_argument(focus, details, result)
        else:
            sections = self._describe_group(focus, title, details)
        filled = [each for each in sections if each.rows or each.preview or each.code]
        if len(self._selection.ops) > 1 and not isinstance(focus, Group):
            filled.insert(0, Section("Selection", [Row("size", counted(len(self._selection.ops), "op"))]))
        if op := self._selection.focused_op:
            filled[:0] = [each for each in self.findings.get(op, ()) if each.rows]
        return [section._replace(rows=_first_rows(section.rows)) for section in filled]

    @property
    def _subject(self) -> Op | Value | None:
        """Returns what the details are read from. A name scope has no op of its own, and so has no details."""
        focus = self._selection.focus
        if isinstance(focus, Group):
            return focus.op
        return focus or self._drawing.outline.module.op

    def _describe_group(self, group: Group | None, title: str, details: _Details) -> Iterator[Section]:
        """Describes a group or, given none, the whole module."""
        counts = (group or self._drawing.outline).op_counts
        size = Row("size", counted(counts.total(), "op"))
        if group:
            yield Section(group.label, [Row("kind", group.kind), size])
        elif self._model.overlay:
            changes = [Row(f"{count:,}", kind) for kind, count in Counter(self._drawing.marks.values()).items()]
            yield Section(title, changes or [Row("", "no difference")])
        else:
            yield Section(title, [Row("kind", "what is shown" if self._drawing.only else "module"), size])
        if isinstance(details.subject, Op):
            yield self._test_lines(details.subject)
            yield Section("Attributes", details.attributes)
        yield Section("Ops", [Row(f"{count:,}", name) for name, count in counts.most_common()])

    def _describe_op(self, op: Op, details: _Details, result: Result | None) -> Iterator[Section]:
        all_timings = result.timings if result else []
        timings = [timing for timing in all_timings if timing.op is op or op in timing.callers]
        fused_group = next((timing for timing in all_timings if op in timing.fused), None)
        facts = {
            "name": details.scope,
            "line": str(self._drawing.outline.module.source.line_of(op.start)) if op.is_written else "",
            "change": self._change_of(op),
            "time": f"{duration_text(sum(t.seconds for t in timings))} ({timings[0].where})" if timings else "",
            "fused into": description(fused_group) if fused_group else "",
        }
        rows = [Row(value.name, _type_text(value)) for value in op.results]
        rows += [Row(name, text) for name, text in facts.items() if text]
        yield Section(op.name, rows or [Row("results", "none")])
        yield from _previews(op.results or details.variables, result, "Last value" if details.is_in_loop else "Value")
        yield self._test_lines(op)
        yield Section("Operands", details.operands)
        yield Section("Waits for", details.controls)
        yield Section("Attributes", details.attributes)
        yield Section("Users", details.users)
        own_sources = (timing.source for timing in timings if timing.op is op and timing.source)
        yield Section("OpenCL C", code=next(own_sources, fused_group.source if fused_group else ""))

    def _change_of(self, op: Op) -> str:
        overlay = self._model.overlay
        if overlay and overlay.details.get(op):
            return "; ".join(overlay.details[op])
        mark = self._drawing.marks.get(op, "")
        return "" if mark == "matched" else mark

    def _test_lines(self, op: Op) -> Section:
        return Section("Test", code="\n".join(self._drawing.outline.directives.get(op, [])[:_MOST_ROWS]))


def _read_details(module: Module, subject: Op | Value) -> _Details:
    scope = module.syntax.scope_path(subject)
    if isinstance(subject, Value):
        return _Details(subject, scope, users=_user_rows([subject]))
    op = subject
    return _Details(
        op,
        scope,
        operands=[Row(value.name, _type_text(value), drawn_value(value).producer or value) for value in op.operands],
        controls=[Row("", label) for label in op.controls],
        attributes=[Row(key, explain(op, key) or value.summary(_LONGEST_TEXT)) for key, value in op.attributes.items()],
        users=_user_rows(op.results),
        variables=[value for value in op.operands if value.type.is_resource],
        is_in_loop=is_in_loop(op),
    )


def _user_rows(values: Sequence[Value]) -> list[Row]:
    users = dict.fromkeys(user for value in values for user in value.users)
    return [Row(op_label(user) or "→", user.name, user) for user in users]


def _describe_argument(value: Value, details: _Details, result: Result | None) -> Iterator[Section]:
    rows = [Row("type", _type_text(value))]
    if details.scope:
        rows.append(Row("name", details.scope))
    yield Section(f"Argument {value.name}", rows)
    yield from _previews([value], result)
    yield Section("Users", details.users)


def _previews(values: Sequence[Value], result: Result | None, title: str = "Value") -> Iterator[Section]:
    previews = result.previews if result else {}
    return (Section(f"{title} of {value.name}", preview=previews[value]) for value in values if value in previews)


def _type_text(value: Value) -> str:
    return " – ".join(filter(None, (shortened(value.type.text, _LONGEST_TEXT), explain_type(value.type))))


def _first_rows(rows: Sequence[Row]) -> Sequence[Row]:
    return rows if len(rows) <= _MOST_ROWS else [*rows[:_MOST_ROWS], Row("", f"and {len(rows) - _MOST_ROWS:,} more")]
