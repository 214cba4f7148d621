"""Moves a document's selection: by search, along dataflow and calls, among changes, and back and forward."""

from collections.abc import Callable, Iterable, Sequence

from explorer.graph import search
from explorer.graph.adjacency import Adjacency
from explorer.graph.groups import GraphItem, Group
from explorer.session.model.executor import SerialExecutor
from explorer.session.view.drawing import DocumentDrawing
from explorer.session.view.selection import Selection
from ir.analysis.calls import callees
from ir.core import Op

_LONGEST_HISTORY = 200
_SIDEWAYS_COST = 3  # An arrow key prefers a node straight ahead to one that is so many times nearer, but aside.


class Navigation:
    def __init__(self, executor: SerialExecutor, drawing: DocumentDrawing, selection: Selection) -> None:
        self._executor, self._drawing, self._selection = executor, drawing, selection
        self._history: list[GraphItem] = []
        self._at = -1
        selection.picked.subscribe(self._remember)

    def can_travel(self, steps: int) -> bool:
        return 0 <= self._at + steps < len(self._history)

    def travel(self, steps: int) -> None:
        """Goes back or forward through what was selected, passing over what is no longer there."""
        outline = self._drawing.outline
        groups = {group.key: group for group in outline.groups}
        while self.can_travel(steps):
            self._at += steps
            item = self._history[self._at]
            if isinstance(item, Group):
                item = self._history[self._at] = groups.get(item.key, item)
            if outline.node_of(item):
                self._go_to([item])
                return

    def select_all(self) -> None:
        """Selects the open function if there is just one, and otherwise the module."""
        root = self._drawing.outline.root
        opened = [child for child in root.children if isinstance(child, Group) and child.key in self._drawing.opened]
        self._selection.select(opened if len(opened) == 1 and opened[0].kind == "function" else [root])

    def enter(self, item: GraphItem | None) -> None:
        """Opens or closes a group, or goes to the function that a call names."""
        if isinstance(item, Group):
            self._drawing.toggle(item)
        elif isinstance(item, Op):
            self._executor.submit("Finding the callee", lambda: callees(item), self._go_to_function)

    def leave(self) -> None:
        """Goes to the group around the focus."""
        outline, focus = self._drawing.outline, self._selection.focus
        node = outline.node_of(focus) if focus else None
        if node and outline.parents[node] is not outline.root:
            self._go_to([outline.parents[node]])

    def find(self, query: str, done: Callable[[int, int], object], steps: int = 1) -> None:
        """Goes to the next hit or, with 0 `steps`, selects them all. `done` gets the hit's number and their count."""
        if self._drawing.is_close_up:  # It shows too little to search in.
            self._drawing.show_only(set())
            self._executor.after(lambda: self.find(query, done, steps))
            return

        def show(hits: list[Op]) -> None:
            if steps:
                done(self._step_among(hits, steps) + 1, len(hits))
            else:
                self._go_to(hits[::-1])
                done(1, len(hits))

        outline = self._drawing.outline
        self._executor.submit("Searching", lambda: search.find(outline, query), show)

    def to_change(self, steps: int) -> None:
        self._step_among([op for op, mark in self._drawing.marks.items() if mark != "matched"], steps)

    def trace(self, follow: Callable[[Adjacency, Iterable[GraphItem]], list[GraphItem]], isolate: bool = False) -> None:
        """Widens the selection along the edges of the graph. With `isolate`, it then shows nothing else."""
        selection, outline, focus = self._selection, self._drawing.outline, self._selection.focus
        starts = [node for item in (*selection.ops, focus) if item and (node := outline.node_of(item))]

        def show(items: list[GraphItem]) -> None:
            selection.select([*items, focus] if focus else items)
            if isolate:
                self._drawing.show_only(selection.ops)

        self._executor.submit("Tracing", lambda: follow(outline.adjacency, starts), show)

    def move(self, dx: int, dy: int) -> None:
        """Goes to the nearest node in a direction. Up and down follow an edge, where there is one."""
        scene, focus = self._drawing.scene, self._selection.focus
        here = scene.nodes_by_item.get(scene.shown(focus) or focus) if focus else None
        leaves = [node for node in scene.nodes if not node.is_open]
        if here is None or here.is_open:
            inside = [node for node in leaves if here is None or here.item in set(scene.outline.ancestors(node.item))]
            self._go_to([node.item for node in inside[:1]])
            return
        linked: set[GraphItem] = set()
        if dy > 0:
            linked = {edge.target for edge in scene.edges if edge.source is here.item}
        elif dy < 0:
            linked = {edge.source for edge in scene.edges if edge.target is here.item}
        x, y = (here.rect[0] + here.rect[2]) / 2, (here.rect[1] + here.rect[3]) / 2
        choices = []
        for number, node in enumerate(leaves):
            across, down = (node.rect[0] + node.rect[2]) / 2 - x, (node.rect[1] + node.rect[3]) / 2 - y
            ahead, aside = across * dx + down * dy, abs(across * dy + down * dx)
            if ahead > 1:
                choices.append((node.item not in linked, ahead + _SIDEWAYS_COST * aside, number))
        if choices:
            *_, nearest = min(choices)
            self._go_to([leaves[nearest].item])

    def _go_to(self, items: Iterable[GraphItem]) -> None:
        self._selection.select(items, reveal=True)

    def _go_to_function(self, names: list[str]) -> None:
        groups = {group.label: group for group in reversed(self._drawing.outline.groups)}
        if callee := next((groups[f"@{name}"] for name in names if f"@{name}" in groups), None):
            self._drawing.lay_out(self._drawing.opened | {callee.key})
            self._go_to([callee])

    def _remember(self) -> None:
        focus = self._selection.focus
        if focus and self._history[self._at : self._at + 1] != [focus]:
            self._history = [*self._history[: self._at + 1], focus][-_LONGEST_HISTORY:]
            self._at = len(self._history) - 1

    def _step_among(self, ops: Sequence[Op], steps: int) -> int:
        """Goes to the op that is `steps` from the focus, or else to the first or the last, and returns its index."""
        focus = self._selection.focus
        if focus in ops:
            index = (ops.index(focus) + steps) % len(ops)
        elif steps > 0:
            index = 0
        else:
            index = len(ops) - 1
        self._go_to(ops[index : index + 1])
        return index
