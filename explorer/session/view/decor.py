"""Works out what is painted over the plain graph: the selection, marks, breakpoints and times."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from explorer.graph.groups import GraphItem, Group
from explorer.graph.painting import Decorations
from explorer.graph.scene import Scene
from explorer.session.model.model import Marks
from explorer.session.view.drawing import DocumentDrawing
from explorer.session.view.selection import Selection
from ir.core import Op

if TYPE_CHECKING:
    from explorer.timing.profile import Timing


def decor_of(
    drawing: DocumentDrawing, selection: Selection, breakpoints: Iterable[str | Op], timings: Sequence[Timing]
) -> Decorations:
    shown, focus = drawing.scene.shown, selection.focus
    decor = Decorations({item for op in selection.ops if (item := shown(op))}, colouring=drawing.colouring)
    if focus and not isinstance(focus, Op) and shown(focus) is focus:
        decor.selected.add(focus)
    decor.marks = _visible_marks(drawing.scene, drawing.marks, selection.highlights)
    decor.breakpoints = {item for op in breakpoints if isinstance(op, Op) and (item := shown(op))}
    seconds: dict[GraphItem, float] = defaultdict(float)
    for number, timing in enumerate(timings):
        if timing.fused:
            for op in (timing.op, *timing.fused):
                if shown(op) is op:
                    decor.fused.setdefault(op, number)
        for item in filter(None, {shown(op) for op in (timing.op, *timing.callers)}):
            seconds[item] += timing.seconds
    decor.seconds = seconds
    if drawing.colour_mode == "time":
        decor.hottest = max(seconds.values(), default=0)
    return decor


def _visible_marks(scene: Scene, marks: Marks, highlights: Marks) -> dict[GraphItem, str]:
    """Moves each mark to its op's node. A closed group, or an inlined op's user, stands in for what it hides."""
    inherited: dict[GraphItem, str] = {}
    own: dict[GraphItem, str] = {}
    for op, mark in marks.items():
        item = scene.shown(op)
        if not item or (highlights and mark == "matched"):
            continue
        inherited[item] = "matched" if mark == "matched" else "changed"
        if op is (item.op if isinstance(item, Group) else item):
            own[item] = mark
    # Failures come last, so that an inlined op's failure shows on its user.
    ranked = sorted(highlights.items(), key=lambda pair: pair[1] == "differs")
    return inherited | own | {item: mark for op, mark in ranked if (item := scene.shown(op))}
