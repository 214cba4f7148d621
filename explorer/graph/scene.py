"""Places a module's nodes and edges with some groups open, and finds those that lie in a rectangle."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Container, Iterator
from typing import NamedTuple, TypeVar

from explorer.graph.edges import Edge
from explorer.graph.groups import GraphItem, Group, GroupKey
from explorer.graph.labels import TITLE_HEIGHT, Label
from explorer.graph.layout.layered import Point
from explorer.graph.layout.nested import BorderPort, NestedLayout
from explorer.graph.leaves import drawn_value
from explorer.graph.outline import Outline
from ir.core import Op
from ir.module import gc_paused

Rect = tuple[float, float, float, float]  # left, top, right, bottom
_ARROW_MARGIN, _TEXT_MARGIN = 4, 160  # A route's rectangle leaves this much room beside its points.


class SceneNode(NamedTuple):
    """A SceneNode is a visible op, block argument or group at its place in a scene."""

    item: GraphItem
    rect: Rect
    label: Label
    is_open: bool
    depth: int


class Route(NamedTuple):
    """A Route is the path of an edge within one open group. Edges that run together share one."""

    points: list[Point]
    rect: Rect
    kind: str  # It is its edge's kind, or "backward" if it closes a cycle.
    edge: Edge  # It is one of the edges that share the route, between visible items.
    has_arrow: bool  # The route ends at the edge's target, and not at a group's border.
    text: str
    operand_number: str  # It is shown only if the operands arrive out of order.


_Placed = TypeVar("_Placed", SceneNode, Route)


class Scene:
    """A Scene is an outline laid out. What a `previous` scene showed keeps its place, as far as it can."""

    def __init__(self, outline: Outline, opened: Container[GroupKey], previous: Scene | None = None) -> None:
        self.outline = outline
        self.nodes: list[SceneNode] = []  # A group comes before what it holds.
        self.routes: list[Route] = []
        self._contents: dict[
            GraphItem, tuple[list[SceneNode], list[Route]]
        ] = {}  # The open groups serve as a spatial index.
        with gc_paused():
            self._layout: NestedLayout = NestedLayout(outline, opened, previous._layout if previous else None)
            self.edges = self._layout.edges
            self.width, self.height = self._layout.groups[outline.root].size
            self._place(outline.root, 0, 0, 0)
            self.nodes_by_item = {node.item: node for node in self.nodes}

    @property
    def rect(self) -> Rect:
        return 0, 0, self.width, self.height

    def shown(self, item: GraphItem) -> GraphItem | None:
        """Returns the visible item that stands for an op, a block argument or a group."""
        node = self.outline.nodes.get(item, item) if isinstance(item, Op) else item
        return self._layout.visible.get(node)

    def within(self, rect: Rect, limit: float = math.inf, min_height: float = 0) -> tuple[list[SceneNode], list[Route]]:
        """Returns the nodes and routes that touch a rectangle, outermost first.

        A group is left empty if it is lower than `min_height`, or once the count of those found reaches `limit`.
        """
        nodes: list[SceneNode] = []
        routes: list[Route] = []
        worklist = deque([self._contents[self.outline.root]])
        while worklist and len(nodes) + len(routes) < limit:
            group_nodes, group_routes = worklist.popleft()
            routes += _touching(group_routes, rect)
            for node in _touching(group_nodes, rect):
                nodes.append(node)
                if node.is_open and node.rect[3] - node.rect[1] >= min_height:
                    worklist.append(self._contents[node.item])
        return nodes, routes

    def nodes_in(self, rect: Rect) -> list[SceneNode]:
        return self.within(rect)[0]

    def node_at(self, x: float, y: float) -> SceneNode | None:
        """Returns the innermost node at a point. An open group is hit only on its title."""
        hits = reversed(self.nodes_in((x, y, x, y)))
        return next((node for node in hits if not node.is_open or y <= node.rect[1] + TITLE_HEIGHT), None)

    def _place(self, group: Group, left: float, top: float, depth: int) -> None:
        """Adds the nodes and routes of an open group whose corner lies at `left` and `top`."""
        layout = self._layout.groups[group]
        dx, dy = left + layout.origin[0], top + layout.origin[1]
        nodes = []
        for child, (x, y), box in zip(group.children, layout.drawing.corners, layout.boxes, strict=False):
            rect = (dx + x, dy + y, dx + x + box.width, dy + y + box.height)
            node = SceneNode(child, rect, self._layout.labels[child], child in self._layout.groups, depth)
            nodes.append(node)
            self.nodes.append(node)
            if isinstance(child, Group) and node.is_open:
                self._place(child, dx + x, dy + y, depth + 1)
        routes = list(self._routes_in(group, dx, dy, top))
        self._contents[group] = nodes, routes
        self.routes += routes

    def _routes_in(self, group: Group, dx: float, dy: float, top: float) -> Iterator[Route]:
        layout = self._layout.groups[group]
        drawing = layout.drawing
        seen_tails = set()
        for number, ((tail, head, _), edge) in enumerate(layout.segments.items()):
            points = [(dx + x, dy + y) for x, y in drawing.routes[number]]
            if isinstance(tail, BorderPort) and tail.group is group:
                points.insert(0, (points[0][0], top))  # It passes behind the group's title.
            kind = "backward" if number in drawing.back_edges and edge.kind == "data" else edge.kind
            is_first_from_source = tail is edge.source and tail not in seen_tails
            seen_tails.add(tail)
            text = self._layout.edge_texts.get(edge.source, "") if is_first_from_source else ""
            xs, ys = zip(*points, strict=True)
            rect = (min(xs) - _ARROW_MARGIN, min(ys), max(xs) + (_TEXT_MARGIN if text else _ARROW_MARGIN), max(ys))
            operand_number = _operand_number(edge) if number in drawing.reordered_edges else ""
            yield Route(points, rect, kind, edge, head is edge.target, text, operand_number)


def _touching(candidates: list[_Placed], rect: Rect) -> list[_Placed]:
    left, top, right, bottom = rect
    found = []
    for candidate in candidates:
        bounds = candidate.rect
        if bounds[1] <= bottom and bounds[3] >= top and bounds[0] <= right and bounds[2] >= left:
            found.append(candidate)
    return found


def _operand_number(edge: Edge) -> str:
    operands = list(map(drawn_value, edge.target.operands)) if isinstance(edge.target, Op) else []
    return str(operands.index(edge.value)) if edge.value in operands else ""
