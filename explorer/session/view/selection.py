"""Holds the one selection that all of a document's views share."""

from collections.abc import Iterable

from explorer.events import Event
from explorer.graph.groups import GraphItem, Group
from explorer.graph.outline import Outline
from explorer.session.model.events import Events
from explorer.session.model.model import Marks
from explorer.session.view.drawing import DocumentDrawing
from ir.core import Op


class Selection:
    def __init__(self, drawing: DocumentDrawing, events: Events) -> None:
        self._drawing, self._events = drawing, events
        self.picked = Event[()]()  # The user has set the focus, and the views are about to be told.
        self.ops: set[Op] = set()
        self.focus: GraphItem | None = None  # This was picked last, and the inspector describes it.
        self.highlights: Marks = {}  # These mark the match, or the failed match, that the user has picked.

    @property
    def focused_op(self) -> Op | None:
        if isinstance(self.focus, Group):
            return self.focus.op
        return self.focus if isinstance(self.focus, Op) else None

    def select(self, items: Iterable[GraphItem], toggle: bool = False, reveal: bool = False) -> None:
        """Selects the ops of the items. With `reveal`, groups open and the view moves to show the last item."""
        items, outline = list(items), self._drawing.outline
        ops = {op for item in items for op in outline.ops_of(item)}
        if not toggle:
            self.ops = ops
        elif ops <= self.ops:
            self.ops = self.ops - ops
        else:
            self.ops = self.ops | ops
        self.focus = items[-1] if items else None
        self.highlights = {}
        self.picked.emit()
        self._drawing.reveal(items[-1:] if reveal else [])
        self._events.selection.emit()

    def carry_in(self, ops: list[Op]) -> None:
        """Selects just the ops that another tab's selection has led to, and reveals the first. It is no pick."""
        self.ops, self.focus, self.highlights = set(ops), ops[0] if ops else None, {}
        self._drawing.reveal([*ops[:1]])
        self._events.selection.emit()

    def highlight(self, marks: Marks) -> None:
        self.highlights = marks
        self._drawing.reveal(list(marks))
        self._events.highlights.emit()

    def carry_over(self, old: Outline) -> None:
        """Keeps what the new outline still has. If the module was read again, it selects the ops' counterparts."""
        new = self._drawing.outline
        if old.module is not new.module and self.ops:
            counterparts = {new.identity(op): op for op in new.nodes}
            self.focus = counterparts.get(old.identity(self.focus)) if self.focus else None
            self.ops = {found for op in self.ops if (found := counterparts.get(old.identity(op)))}
        self.ops = {op for op in self.ops if op in new.nodes}
        if self.focus not in self.ops:
            self.focus = None
