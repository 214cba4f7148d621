"""One open module: its picture, its text and its selection.

Only jobs on the model lane touch the module's structure. Views read the snapshots that those jobs hand back.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from explorer.graph.colouring import KEYS, Colouring
from explorer.graph.first_view import first_view
from explorer.graph.groups import Group, Item, Key
from explorer.graph.outline import Outline
from explorer.graph.painting import Decor
from explorer.graph.scene import Scene
from explorer.session import close_up
from explorer.session.events import Events, Lane
from explorer.session.folds import Folds
from explorer.session.inquiry import Inquiry
from explorer.session.interrupting import Cancelled
from explorer.session.navigation import Navigation
from explorer.session.passes import Passes
from explorer.session.progress import Progress
from explorer.session.rulebook import Rulebook
from explorer.session.runs import Runs
from explorer.session.stepping import Stepping
from explorer.session.text import PartialText, Text
from ir.core import Op
from ir.module import Module
from ir.text.source import Source

if TYPE_CHECKING:
    from explorer.diff.overlay import Overlay
    from explorer.session.storage import Storage

Marks = dict[Op, str]


class Document:
    def __init__(self, module: Module, name: str, events: Events, lane: Lane, overlay: Overlay | None = None) -> None:
        """Lays out the module, so make one on the lane. With an `overlay`, it is a diff, and cannot change."""
        self.module, self.name, self.overlay = module, name, overlay
        self.events, self.lane = events, lane
        self.storage: Storage | None = None
        self.passes: Passes | None = None
        self.rulebook, self.steps, self.inquiry, self.go = (
            Rulebook(self),
            Stepping(self),
            Inquiry(self),
            Navigation(self),
        )
        self.marks: Marks = overlay.marks if overlay else {}
        outline = Outline(module)
        self.opened = first_view(outline) | _groups_around(list(self.marks)[:1], outline)
        self.scene = Scene(outline, self.opened)
        self.unread: Source | None = None  # a newer text than the module's, from which nothing could be read
        self.folds = Folds()
        self.text: Text | None = None
        self.selection: set[Op] = set()
        self.focus: Item | None = None  # what was last picked, which the inspector describes
        self.anchor: Item | None = None  # what should stay in its place as the scene changes
        self.wanted: list[Item] = []  # what the view should move to show
        self.highlights: Marks = {}  # of a match or a miss that the user has picked
        self.only: set[Op] = set()  # if it holds any ops, the graph shows no others
        self.steps_in_close_up = len(outline.ops) > close_up.LARGE
        self.is_close_up = False  # whether `only` is the surroundings of the last step
        self._centre: list[Op] = []  # what must be shown, even if `only` left it out
        self._opened_otherwise: set[Key] = set()
        self._shown_version = 0
        self.colour_mode = "kind of op"
        self.runs = Runs()
        self.version = 0  # counts the changes to the module, so that a run can tell that it is stale
        self._colouring: Colouring | None = None

    @property
    def title(self) -> str:
        return f"{self.name} #{self.storage.part}" if self.storage and len(self.storage.modules) > 1 else self.name

    # Selection

    def select(self, items: Iterable[Item], toggle: bool = False, reveal: bool = False) -> None:
        """With `reveal`, groups open and the view moves to show the last item."""
        items, outline = list(items), self.scene.outline
        ops = {op for item in items for op in outline.ops_of(item)}
        self.selection = (self.selection - ops if ops <= self.selection else self.selection | ops) if toggle else ops
        self.focus, self.highlights = items[-1] if items else None, {}
        self.go.remember()
        self._reveal(items[-1:] if reveal else [])
        self.events.selection.emit()

    @property
    def focused_op(self) -> Op | None:
        return self.focus.op if isinstance(self.focus, Group) else self.focus if isinstance(self.focus, Op) else None

    def highlight(self, marks: Marks) -> None:
        self.highlights = marks
        self._reveal(list(marks))
        self.events.highlights.emit()

    def _reveal(self, items: list[Item]) -> None:
        self.wanted, outline = items, self.scene.outline
        ops = [item for item in items if isinstance(item, Op)]
        if self.only and not all(op in outline.nodes for op in ops):
            self._centre = ops
            self._redraw()
        elif closed := _groups_around(items, outline) - self.opened:
            self.lay_out(self.opened | closed)

    def decor(self) -> Decor:
        shown = self.scene.shown
        decor = Decor({item for op in self.selection if (item := shown(op))}, colouring=self._colouring)
        if self.focus and not isinstance(self.focus, Op) and shown(self.focus) is self.focus:
            decor.selected.add(self.focus)
        # A closed group, or the user of a stub, stands in for what it hides. An op's own mark comes first.
        marked = [
            (item, op, mark)
            for op, mark in self.marks.items()
            if (item := shown(op)) and not (self.highlights and mark == "matched")
        ]
        hidden = {item: "matched" if mark == "matched" else "changed" for item, _, mark in marked}
        decor.marks = hidden | {
            item: mark for item, op, mark in marked if op is (item.op if isinstance(item, Group) else item)
        }
        ranked = sorted(
            self.highlights.items(), key=lambda pair: pair[1] == "differs"
        )  # a stub's failure shows on its user
        decor.marks |= {item: mark for op, mark in ranked if (item := shown(op))}
        decor.stops = {item for op in self.steps.breakpoints if isinstance(op, Op) and (item := shown(op))}
        seconds: dict[Item, float] = defaultdict(float)
        for number, timing in enumerate(self.runs.result.timings if self.runs.result else ()):
            for op in (timing.op, *timing.fused) if timing.fused else ():
                if shown(op) is op:
                    decor.fused.setdefault(op, number)
            for item in filter(None, {shown(op) for op in (timing.op, *timing.callers)}):
                seconds[item] += timing.seconds
        decor.seconds, decor.hottest = seconds, max(seconds.values(), default=0) if self.colour_mode == "time" else 0
        return decor

    # The picture

    def toggle(self, group: Group) -> None:
        self.lay_out(self.opened ^ {group.key}, anchor=group)

    def lay_out(self, opened: set[Key], anchor: Item | None = None) -> None:
        scene, before, self.opened = self.scene, self.opened, opened

        def build() -> Scene | None:
            with suppress(Cancelled), self.lane.cancellable():
                return Scene(scene.outline, opened, scene)
            return None

        def show(new: Scene | None) -> None:
            if not new:
                self.opened = before & self.opened
            elif scene.outline is self.scene.outline:
                self.scene, self.anchor = new, anchor
                self.events.scene.emit()
            else:  # a step came between
                self.lay_out(self.opened)

        self.lane.submit("Laying out", build, show)

    def show_only(self, ops: set[Op]) -> None:
        """With none, shows all again."""
        was_close_up = self.is_close_up
        self._set_close_up(False)
        self.only, self._centre = set(ops), []
        self._redraw()
        if was_close_up:
            self.load_text()

    def follow_steps_closely(self, is_wanted: bool) -> None:
        self.steps_in_close_up = is_wanted
        self.change("Laying out", lambda: None, is_step=True)

    def colour_by(self, mode: str) -> None:
        def show(colouring: Colouring | None) -> None:
            self._colouring = colouring
            self.events.result.emit()

        self.colour_mode, outline = mode, self.scene.outline
        self.lane.submit("Colouring", lambda: Colouring(outline, mode) if mode in KEYS else None, show)

    # Changes

    def change(self, title: str, edit: Callable[[], object], is_step: bool = False) -> None:
        """Run `edit` on the lane, then draw and list the module as it stands, even if the edit failed halfway."""
        self.version += 1
        self.runs.outdate()
        self.lane.submit(title, edit, lambda _: None)
        self.highlights, self._centre = {}, []
        self._set_close_up(self.steps_in_close_up if is_step else self.is_close_up)
        self._redraw()
        self.load_text()

    def load_text(self) -> None:
        def build() -> Text | None:
            if self.unread:
                return Text(Module(Op("builtin.module"), self.unread, self.module.syntax), self.folds, {})
            if is_close_up or version != self.version:
                return None
            with self.as_shown(self.steps.snapshot()) as marks:
                return Text(self.module, self.folds, marks, self.overlay.old_texts if self.overlay else {})

        version, is_close_up = self.version, self.is_close_up
        self.lane.submit("Listing", build, self._show_text)

    @contextmanager
    def as_shown(self, progress: Progress) -> Iterator[Marks]:
        """For the lane: the module has the last step's erased ops back meanwhile."""
        with self.steps.showing_last(progress) as marks:
            yield self.overlay.marks if self.overlay else marks

    def _set_close_up(self, is_close_up: bool) -> None:
        """The whole graph gets back the groups that it had open."""
        if is_close_up != self.is_close_up:
            self.opened, self._opened_otherwise = self._opened_otherwise, self.opened
            self.is_close_up, self.only = is_close_up, set()

    def _redraw(self) -> None:
        version, is_close_up, centre, chosen = self.version, self.is_close_up, self._centre, self.only

        def draw() -> _Picture | None:
            if version != self.version:
                return None  # a later change will draw
            previous, progress = self.scene, self.steps.snapshot()
            only = chosen if previous.outline.module is self.module else set()
            with self.as_shown(progress) as marks:
                own = {} if self.overlay else marks
                rewired = progress.last.rewrite.edit.changed[:4] if progress.last else []
                only = (
                    close_up.around(centre or [*own, *rewired]) or {self.module.op}
                    if is_close_up
                    else only and {*only, *centre}
                )
                changed = {op for op, mark in own.items() if mark != "matched"} | {
                    *centre,
                    *(own if is_close_up else ()),
                }
                outline = Outline(self.module, only and {*only, *own}, changed, previous.outline)
                text = PartialText(self.module, self.folds, marks, outline.ops) if is_close_up else None
            around = _groups_around(list(only) if 0 < len(only) <= 400 else [*own, *centre], outline)
            opened = around if is_close_up else self.opened | around
            return _Picture(Scene(outline, opened, previous), opened, only, marks, progress, text, is_close_up, version)

        self.lane.submit("Laying out", draw, lambda picture: self._show(picture) if picture else None)

    def _show_text(self, text: Text | None) -> None:
        if text:
            self.text = text
            self.events.text.emit()

    def _show(self, picture: _Picture) -> None:
        old, new, earlier = self.scene.outline, picture.scene.outline, self.steps.progress
        self.scene, self.marks, self.only = picture.scene, picture.marks, picture.only
        if picture.is_close_up == self.is_close_up:
            self.opened = picture.opened if picture.is_close_up else self.opened | picture.opened
        if old.module is not new.module and self.selection:
            twins = {new.identity(op): op for op in new.nodes}
            self.focus = twins.get(old.identity(self.focus)) if self.focus else None
            self.selection = {twin for op in self.selection if (twin := twins.get(old.identity(op)))}
        self.selection = {op for op in self.selection if op in new.nodes}
        self.focus = self.focus if self.focus in self.selection else None
        self.anchor, self.wanted, self._colouring = None, list(self._centre), None
        if self.colour_mode in KEYS:
            self.colour_by(self.colour_mode)
        self._show_text(None if self.unread else picture.text)
        self.events.scene.emit()
        if self._shown_version != picture.version or not earlier.rules:
            self.steps.progress, self._shown_version = picture.progress, picture.version
            self.inquiry.follow_steps()
            self.events.steps.emit()
        for event in (self.events.selection, self.events.result, self.events.problems):
            event.emit()


class _Picture(NamedTuple):
    scene: Scene
    opened: set[Key]
    only: set[Op]
    marks: Marks
    progress: Progress
    text: Text | None
    is_close_up: bool
    version: int  # The document's may be later by the time that this is shown.


def _groups_around(items: Iterable[Item], outline: Outline) -> set[Key]:
    nodes = filter(None, map(outline.node_of, items))
    return {group.key for node in nodes for group in outline.ancestors(node) if group is not outline.root}
