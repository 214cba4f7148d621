"""What the inspector says of an op, an argument or a group, as plain data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from explorer.formatting import counted, duration_text, op_label, shortened
from explorer.graph.groups import Group, Item
from explorer.graph.stubs import drawn_value
from explorer.session.document import Document
from explorer.timing.words import description
from ir.analysis.explanations import explain, explain_type
from ir.core import Op, Value

if TYPE_CHECKING:
    from kernels.runtime.preview import Preview

_MOST_ROWS = 40


class Row(NamedTuple):
    name: str
    text: str
    link: Item | None = None


class Section(NamedTuple):
    title: str
    rows: Sequence[Row] = ()
    preview: Preview | None = None
    code: str = ""


def describe(document: Document) -> list[Section]:
    item = document.focus
    if item is None:
        sections = _of_ops(
            document.name, "what is shown" if document.only else "module", document.scene.outline.op_counts
        )
    elif isinstance(item, Group):
        sections = _of_ops(item.label, item.kind, item.op_counts)
    else:
        sections = _of_op(item, document) if isinstance(item, Op) else _of_argument(item, document)
    holder = document.module.op if item is None else item.op if isinstance(item, Group) else None
    if holder:
        head, *rest = sections
        if document.overlay and item is None:
            head = head._replace(
                rows=[Row(f"{count:,}", kind) for kind, count in Counter(document.marks.values()).items()]
                or [Row("", "no difference")]
            )
        notes = [Row(name, explain(holder, name) or value.summary(300)) for name, value in holder.attributes.items()]
        sections = iter([head, _test_lines(holder, document), Section("Attributes", notes), *rest])
    found = [section._replace(rows=_first_rows(section.rows)) for section in sections if any(section[1:])]
    if len(document.selection) > 1 and not isinstance(item, Group):
        found.insert(0, Section("Selection", [Row("size", counted(len(document.selection), "op"))]))
    return found


def _first_rows(rows: Sequence[Row]) -> Sequence[Row]:
    return rows if len(rows) <= _MOST_ROWS else [*rows[:_MOST_ROWS], Row("", f"and {len(rows) - _MOST_ROWS:,} more")]


def _of_ops(title: str, kind: str, counts: Counter[str]) -> Iterator[Section]:
    yield Section(title, [Row("kind", kind), Row("size", counted(counts.total(), "op"))])
    yield Section("Ops", [Row(f"{count:,}", name) for name, count in counts.most_common()])


def _of_argument(value: Value, document: Document) -> Iterator[Section]:
    name = document.module.syntax.scope_path(value)
    yield Section(f"Argument {value.name}", [Row("type", _type(value)), *([Row("name", name)] if name else [])])
    yield from _previews([value], document)
    yield _users([value])


def _of_op(op: Op, document: Document) -> Iterator[Section]:
    timed = document.runs.result.timings if document.runs.result else []
    timings = [t for t in timed if t.op is op or op in t.callers]
    group = next((t for t in timed if op in t.fused), None)
    facts = {
        "name": document.module.syntax.scope_path(op),
        "line": str(document.module.source.line_of(op.start)) if op.is_written else "",
        "change": "; ".join(
            (document.overlay and document.overlay.details.get(op))
            or [document.marks.get(op, "").replace("matched", "")]
        ),
        "time": f"{duration_text(sum(t.seconds for t in timings))} ({timings[0].where})" if timings else "",
        "fused into": description(group) if group else "",
    }
    results = [Row(value.name, _type(value)) for value in op.results]
    yield Section(
        op.name, results + [Row(name, text) for name, text in facts.items() if text] or [Row("results", "none")]
    )
    yield from _previews(op.results or [value for value in op.operands if value.type.is_resource], document)
    yield _test_lines(op, document)
    yield Section(
        "Operands", [Row(value.name, _type(value), drawn_value(value).producer or value) for value in op.operands]
    )
    yield Section("Waits for", [Row("", label) for label in op.controls])
    yield Section(
        "Attributes", [Row(name, explain(op, name) or value.summary(300)) for name, value in op.attributes.items()]
    )
    yield _users(op.results)
    yield Section(
        "OpenCL C", code=next((t.source for t in timings if t.op is op and t.source), group.source if group else "")
    )


def _test_lines(op: Op, document: Document) -> Section:
    return Section("Test", code="\n".join(document.scene.outline.directives.get(op, [])[:_MOST_ROWS]))


def _type(value: Value) -> str:
    return " – ".join(filter(None, (shortened(value.type.text, 300), explain_type(value.type))))


def _previews(values: Sequence[Value], document: Document) -> Iterator[Section]:
    previews = document.runs.result.previews if document.runs.result else {}
    return (Section(f"Value of {value.name}", preview=previews[value]) for value in values if value in previews)


def _users(values: Sequence[Value]) -> Section:
    users = dict.fromkeys(user for value in values for user in tuple(value.users))
    return Section("Users", [Row(op_label(user) or "→", user.name, user) for user in users])
