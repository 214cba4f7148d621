"""Keeps a document's graph laid out: which groups are open, which ops are shown, and how they are coloured."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from explorer.events import Event
from explorer.graph.colouring import OP_PROPERTIES, Colouring
from explorer.graph.first_view import first_view
from explorer.graph.groups import GraphItem, Group, GroupKey
from explorer.graph.outline import Outline
from explorer.graph.scene import Scene
from explorer.session.model.events import Events
from explorer.session.model.interrupter import Cancelled
from explorer.session.model.model import Marks, Model
from explorer.session.model.progress import Progress
from explorer.session.view import close_up
from explorer.session.view.source_lines import PartialSourceLines, SourceLines
from explorer.session.view.source_listing import SourceListing
from ir.core import Op

_MOST_OPENED_FOR = 400  # When only so many ops are shown, the groups around all of them open.
_MOST_REWIRED = 4  # A close-up is centred on so many of the users that a step rewired, besides its own ops.


class Redraw(NamedTuple):
    """A Redraw is all that one job hands to the views after the module, or the choice of ops to show, has changed."""

    scene: Scene
    opened: set[GroupKey]
    only: set[Op]
    marks: Marks
    progress: Progress
    text: SourceLines | None
    is_close_up: bool
    version: int  # The model's version may be later by the time that this is shown.


class DocumentDrawing:
    def __init__(self, model: Model, events: Events, listing: SourceListing) -> None:
        """Lays out the module, so it must be called on the model executor."""
        self._model, self._events, self._listing = model, events, listing
        self.redrawn = Event[Redraw, Outline]()  # The outline is the one that was replaced.
        self.marks: Marks = model.overlay.marks if model.overlay else {}
        outline = Outline(model.module)
        self.opened = first_view(outline) | _groups_around(list(self.marks)[:1], outline)
        self.scene = Scene(outline, self.opened)
        self.anchor: GraphItem | None = None  # This should stay in its place on the screen as the scene changes.
        self.revealed: list[GraphItem] = []  # The view should move to show these.
        self.only: set[Op] = set()  # If it holds any ops, the graph shows no others.
        self.steps_in_close_up = len(outline.ops) > close_up.LARGE
        self.is_close_up = False  # It says whether `only` is the neighbourhood of the last step.
        self.colour_mode = "kind of op"
        self.colouring: Colouring | None = None
        self._centre: list[Op] = []  # These must be shown, even if `only` left them out.
        self._opened_in_other_mode: set[GroupKey] = set()

    @property
    def outline(self) -> Outline:
        return self.scene.outline

    def reveal(self, items: list[GraphItem]) -> None:
        """Opens the groups that hide the items, and asks the view to move to them."""
        self.revealed = items
        ops = [item for item in items if isinstance(item, Op)]
        if self.only and not all(op in self.outline.nodes for op in ops):
            self._centre = ops
            self._redraw()
        elif closed := _groups_around(items, self.outline) - self.opened:
            self.lay_out(self.opened | closed)

    def toggle(self, group: Group) -> None:
        self.lay_out(self.opened ^ {group.key}, anchor=group)

    def lay_out(self, opened: set[GroupKey], anchor: GraphItem | None = None) -> None:
        scene, opened_before, executor = self.scene, self.opened, self._model.executor
        self.opened = opened

        def build() -> Scene | None:
            with suppress(Cancelled), executor.cancellable():
                return Scene(scene.outline, opened, scene)
            return None

        def show(new: Scene | None) -> None:
            if not new:
                self.opened = opened_before & self.opened
            elif scene.outline is self.outline:
                self.scene, self.anchor = new, anchor
                self._events.scene.emit()
            else:  # A step came between.
                self.lay_out(self.opened)

        executor.submit("Laying out", build, show)

    def show_only(self, ops: set[Op]) -> None:
        """Hides all other ops or, given none, shows the whole module again."""
        was_close_up = self.is_close_up
        self._set_close_up(False)
        self.only, self._centre = set(ops), []
        self._redraw()
        if was_close_up:
            self._listing.load()

    def colour_by(self, mode: str) -> None:
        def show(colouring: Colouring | None) -> None:
            self.colouring = colouring
            self._events.result.emit()

        self.colour_mode, outline = mode, self.outline
        self._model.executor.submit(
            "Colouring", lambda: Colouring(outline, mode) if mode in OP_PROPERTIES else None, show
        )

    def follow_change(self, is_step: bool) -> None:
        """Draws and lists the module again, once the change that was just submitted has been made."""
        self._centre = []
        if is_step:
            self._set_close_up(self.steps_in_close_up)
        self._redraw()
        self._listing.load(self.is_close_up)

    def _set_close_up(self, is_close_up: bool) -> None:
        """Switches modes, so that the whole graph gets back the groups that it had open."""
        if is_close_up != self.is_close_up:
            self.opened, self._opened_in_other_mode = self._opened_in_other_mode, self.opened
            self.is_close_up, self.only = is_close_up, set()

    def _redraw(self) -> None:
        version, is_close_up, centre, only = self._model.version, self.is_close_up, self._centre, self.only

        def draw() -> Redraw | None:
            if version != self._model.version:
                return None  # A later change will draw.
            return self._draw(version, is_close_up, centre, only)

        self._model.executor.submit("Laying out", draw, self._show)

    def _draw(self, version: int, is_close_up: bool, centre: list[Op], only: set[Op]) -> Redraw:
        """Builds the outline and the scene on the model executor."""
        model, module, previous = self._model, self._model.module, self.scene
        progress, text = model.take_progress(), None
        with model.as_drawn(progress) as marks:
            step_marks = {} if model.overlay else marks
            if is_close_up:
                rewired = progress.last.rewrite.edit.changed[:_MOST_REWIRED] if progress.last else []
                only = close_up.around(centre or [*step_marks, *rewired]) or {module.op}
            elif only and previous.outline.module is module:
                only = {*only, *centre}
            else:
                only = set()
            full_nodes = {op for op, mark in step_marks.items() if is_close_up or mark != "matched"} | set(centre)
            outline = Outline(module, {*only, *step_marks} if only else (), full_nodes, previous.outline)
            if is_close_up:
                text = PartialSourceLines(module, self._listing.folds, marks, outline.ops)
        opened = _groups_around(only if 0 < len(only) <= _MOST_OPENED_FOR else [*step_marks, *centre], outline)
        if not is_close_up:
            opened |= self.opened
        scene = Scene(outline, opened, previous)
        return Redraw(scene, opened, only, marks, progress, None if model.unparsed else text, is_close_up, version)

    def _show(self, redraw: Redraw | None) -> None:
        if not redraw:
            return
        replaced = self.outline
        self.scene, self.marks, self.only = redraw.scene, redraw.marks, redraw.only
        if redraw.is_close_up == self.is_close_up:
            self.opened = redraw.opened if redraw.is_close_up else self.opened | redraw.opened
        self.anchor, self.revealed, self.colouring = None, list(self._centre), None
        if self.colour_mode in OP_PROPERTIES:
            self.colour_by(self.colour_mode)
        self.redrawn.emit(redraw, replaced)


def _groups_around(items: Iterable[GraphItem], outline: Outline) -> set[GroupKey]:
    nodes = filter(None, map(outline.node_of, items))
    return {group.key for node in nodes for group in outline.ancestors(node) if group is not outline.root}
