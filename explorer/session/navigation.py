"""Ways to move a document's selection: search, tracing, calls, changes, and back and forward."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from explorer.graph import search
from explorer.graph.groups import Group, Item
from explorer.graph.links import Flow
from ir.analysis.calls import callees
from ir.core import Op

if TYPE_CHECKING:
    from explorer.session.document import Document

_LONGEST_HISTORY = 200


class Navigation:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._history: list[Item] = []
        self._at = -1

    def remember(self) -> None:
        focus = self._document.focus
        if focus and self._history[self._at : self._at + 1] != [focus]:
            self._history = [*self._history[: self._at + 1], focus][-_LONGEST_HISTORY:]
            self._at = len(self._history) - 1

    def can_travel(self, steps: int) -> bool:
        return 0 <= self._at + steps < len(self._history)

    def travel(self, steps: int) -> None:
        """Back or forward through what was selected, passing over what is no longer there."""
        outline = self._document.scene.outline
        groups = {group.key: group for group in outline.groups}
        while self.can_travel(steps):
            self._at += steps
            item = self._history[self._at]
            item = self._history[self._at] = groups.get(item.key, item) if isinstance(item, Group) else item
            if outline.node_of(item):
                return self._document.select([item], reveal=True)
        return None

    def select_all(self) -> None:
        """The one function that is open, if there is just one."""
        root = self._document.scene.outline.root
        opened = [child for child in root.children if isinstance(child, Group) and child.key in self._document.opened]
        self._document.select(opened if len(opened) == 1 and opened[0].kind == "function" else [root])

    def enter(self, item: Item | None) -> None:
        """Open or close a group, or go to the function that a call names."""
        document = self._document
        if isinstance(item, Group):
            document.toggle(item)
        elif isinstance(item, Op):
            groups = {group.label: group for group in reversed(document.scene.outline.groups)}
            if callee := next(filter(None, (groups.get(f"@{name}") for name in callees(item))), None):
                document.lay_out(document.opened | {callee.key})
                document.select([callee], reveal=True)

    def leave(self) -> None:
        """To the group around the focus."""
        outline, focus = self._document.scene.outline, self._document.focus
        node = focus and outline.node_of(focus)
        if node and outline.parents[node] is not outline.root:
            self._document.select([outline.parents[node]], reveal=True)

    def find(self, query: str, done: Callable[[int, int], object], steps: int = 1) -> None:
        """Go to the next hit or, with 0 `steps`, select them all. `done` gets the hit's number and their count."""
        outline = self._document.scene.outline
        if self._document.is_close_up:  # which shows too little to search in
            self._document.show_only(set())
            return self._document.lane.after(lambda: self.find(query, done, steps))

        def show(hits: list[Op]) -> None:
            at = self._step_among(hits, steps) if steps else 0
            if not steps:
                self._document.select(hits[::-1], reveal=True)
            done(at + 1, len(hits))

        return self._document.lane.submit("Searching", lambda: search.find(outline, query), show)

    def to_change(self, steps: int) -> None:
        self._step_among([op for op, mark in self._document.marks.items() if mark != "matched"], steps)

    def trace(self, follow: Callable[[Flow, Iterable[Item]], list[Item]], isolate: bool = False) -> None:
        """Widen the selection along the links, and perhaps show nothing else."""
        document = self._document
        outline, focus = document.scene.outline, document.focus
        starts = [node for item in (*document.selection, focus) if item and (node := outline.node_of(item))]

        def show(items: list[Item]) -> None:
            document.select([*items, focus] if focus else items)
            if isolate:
                document.show_only(document.selection)

        document.lane.submit("Tracing", lambda: follow(outline.flow, starts), show)

    def move(self, dx: int, dy: int) -> None:
        """To the nearest node in a direction. Up and down follow a wire, where there is one."""
        scene, focus = self._document.scene, self._document.focus
        here = scene.places.get(scene.shown(focus) or focus) if focus else None
        leaves = [node for node in scene.nodes if not node.is_open]
        if here is None or here.is_open:
            inside = [node for node in leaves if here is None or here.item in set(scene.outline.ancestors(node.item))]
            return self._document.select([node.item for node in inside[:1]], reveal=True)
        linked = {link[dy > 0] for link in scene.links if dy and link[dy < 0] is here.item}
        x, y = (here.rect[0] + here.rect[2]) / 2, (here.rect[1] + here.rect[3]) / 2
        choices = []
        for number, node in enumerate(leaves):
            across, down = (node.rect[0] + node.rect[2]) / 2 - x, (node.rect[1] + node.rect[3]) / 2 - y
            if (ahead := across * dx + down * dy) > 1:
                choices.append((node.item not in linked, ahead + 3 * abs(across * dy + down * dx), number))
        return self._document.select([leaves[min(choices)[2]].item], reveal=True) if choices else None

    def _step_among(self, ops: Sequence[Op], steps: int) -> int:
        focus = self._document.focus
        at = (ops.index(focus) + steps) % len(ops) if focus in ops else 0 if steps > 0 else len(ops) - 1
        self._document.select(ops[at : at + 1], reveal=True)
        return at
