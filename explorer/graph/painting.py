"""Paints a scene on any canvas. The window, the minimap and the SVG file all come from here."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

from explorer.formatting import SIGNS, duration_text
from explorer.graph.colouring import Colouring
from explorer.graph.groups import GraphItem
from explorer.graph.labels import BOLD_WIDENING, LINE_HEIGHT, LINE_SIZE, MARGIN, TITLE_HEIGHT, TITLE_SIZE, text_width
from explorer.graph.layout.layered import Point
from explorer.graph.scene import Rect, Route, Scene, SceneNode
from explorer.graph.theme import Theme

_RADIUS = _HALO = 6.0
TITLE_ZOOM, _DETAIL_ZOOM = 0.35, 0.55  # Below these, text is too small to read and is left out.
_MAX_OVERVIEW_ITEMS = 600  # A view too far out for titles shows about this many nodes and routes.
_MIN_GROUP_PIXELS = 16  # An open group that is lower than this is left empty.
_DASHES = {"control": (4.0, 3.0), "branch": (8.0, 3.0, 1.5, 3.0), "removed": (2.0, 2.0)}

Dashes = tuple[float, ...]


class Canvas(Protocol):
    """A Canvas draws shapes and text in the coordinates of a scene."""

    def box(
        self, rect: Rect, radius: float, fill: str | None, stroke: str | None, width: float = 1, dashes: Dashes = ()
    ) -> None: ...

    def path(self, points: list[Point], colour: str, width: float, dashes: Dashes) -> None: ...

    def triangle(self, corners: list[Point], colour: str) -> None: ...

    def text(self, text: str, left: float, right: float, y: float, size: float, colour: str, style: str = "") -> None:
        """Draws one line, centred on `y`. `style` may hold "bold" and "centred"."""


@dataclass
class Decorations:
    """Decorations holds what is shown over the plain graph, by visible item."""

    selected: set[GraphItem] = field(default_factory=set)
    # A mark is a kind of change, "matched", or "differs" where a match failed.
    marks: dict[GraphItem, str] = field(default_factory=dict)
    breakpoints: set[GraphItem] = field(default_factory=set)
    seconds: Mapping[GraphItem, float] = field(default_factory=dict)
    fused: dict[GraphItem, int] = field(default_factory=dict)  # It gives the number of each item's fusion group.
    hottest: float = 0.0  # If it is not 0, nodes are coloured by their time as a share of it.
    colouring: Colouring | None = None


def curves(points: Iterable[Point]) -> Iterator[tuple[Point, Point, Point]]:
    """Yields cubic Bézier segments through some points, which leave and arrive vertically."""
    for (x0, y0), (x1, y1) in pairwise(points):
        yield (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)


def paint(
    scene: Scene, canvas: Canvas, theme: Theme, decor: Decorations, view: Rect, zoom: float = 1.0, has_text: bool = True
) -> None:
    """Paints what lies in `view`, in as much detail as can be seen at `zoom`."""
    _Painter(canvas, theme, decor, view, zoom).paint(scene, has_text)


@dataclass
class _Painter:
    canvas: Canvas
    theme: Theme
    decor: Decorations
    view: Rect
    zoom: float

    def paint(self, scene: Scene, has_text: bool) -> None:
        """Paints from back to front: open groups, fusion groups, edges, nodes, and the text of groups and edges."""
        is_overview = self.zoom < TITLE_ZOOM
        limit = _MAX_OVERVIEW_ITEMS if is_overview else math.inf
        nodes, routes = scene.within(self.view, limit, _MIN_GROUP_PIXELS / self.zoom)
        open_groups = [node for node in nodes if node.is_open]
        for node in open_groups:
            fill = self.theme.groups[node.depth % 2]
            self.canvas.box(self._clipped_rect(node.rect), 0 if is_overview else _RADIUS + 2, fill, *self._stroke(node))
        if self.decor.fused and not is_overview:
            self._paint_fusion_groups(nodes, routes)
        if self.decor.selected:
            routes.sort(key=self._touches_selection)
        for route in routes:
            self._paint_route(route)
        for node in nodes:
            if node.is_open:
                continue
            if is_overview:
                self.canvas.box(node.rect, 0, self._fill(node), *self._stroke(node))
            else:
                self._paint_node(node)
        if has_text:
            paint_title = self._paint_overview_title if is_overview else self._paint_open_group_title
            for node in open_groups:
                paint_title(node)
        if self.zoom >= _DETAIL_ZOOM:
            for route in routes:
                if route.text:
                    self._paint_route_text(route, route.text, route.points[0], dy=9)
                if route.operand_number:
                    self._paint_route_text(route, route.operand_number, route.points[-1], dy=-9)

    # Groups

    def _paint_fusion_groups(self, nodes: list[SceneNode], routes: list[Route]) -> None:
        """Paints a halo around the members of each fusion group and their edges: first its rim, then its inside."""
        fused, colours = self.decor.fused, self.theme.categories
        members = [node for node in nodes if node.item in fused]
        inner_routes = [route for route in routes if fused.get(route.edge.source, -1) == fused.get(route.edge.target)]
        for reach, rim_colour in ((_HALO + 1.5, self.theme.faint), (_HALO, None)):
            for route in inner_routes:
                colour = rim_colour or colours[fused[route.edge.source] % len(colours)]
                self.canvas.path(self._clipped_path(route.points), colour, 2 * reach * self.zoom, ())
            for node in members:
                left, top, right, bottom = node.rect
                halo = (left - reach, top - reach, right + reach, bottom + reach)
                self.canvas.box(halo, _RADIUS + reach, rim_colour or colours[fused[node.item] % len(colours)], None)

    def _clipped_rect(self, rect: Rect) -> Rect:
        """Clips a group to the view. It can be millions of pixels tall, and a rasterizer would walk all its border."""
        slack = 4 * _RADIUS + 4 / self.zoom
        left, top, right, bottom = self.view
        return (
            max(rect[0], left - slack),
            max(rect[1], top - slack),
            min(rect[2], right + slack),
            min(rect[3], bottom + slack),
        )

    def _paint_group_title(self, node: SceneNode) -> None:
        """Paints a group's title after a triangle, which points down if the group is open."""
        left, top, right, _ = node.rect
        x, y = left + MARGIN, top + TITLE_HEIGHT / 2
        if node.is_open:
            corners, colour = [(x, y - 3), (x + 8, y - 3), (x + 4, y + 4)], self.theme.faint
        else:
            corners, colour = [(x + 1, y - 4), (x + 1, y + 4), (x + 8, y)], self.theme.ink
        self.canvas.triangle(corners, self.theme.faint)
        self.canvas.text(node.label.title, x + 14, right - 4, y, TITLE_SIZE, colour, "bold")

    def _paint_open_group_title(self, node: SceneNode) -> None:
        left, top = node.rect[:2]
        if top + TITLE_HEIGHT >= self.view[1]:
            right = left + 26 + text_width(node.label.title, TITLE_SIZE) * BOLD_WIDENING
            backdrop = (left + 6, top + 5, right, top + TITLE_HEIGHT - 4)  # Edges pass behind it.
            self.canvas.box(backdrop, 3, self.theme.groups[node.depth % 2], None)
            self._paint_group_title(node)
            self._paint_time(node)  # A loop has a time of its own, and all of its body's if that is fused into it.

    def _paint_overview_title(self, node: SceneNode) -> None:
        """Titles a group that is large on the screen at a size that can be read from afar."""
        left, top, right, bottom = node.rect
        if min(right - left, bottom - top) * self.zoom > 70 and top >= self.view[1]:
            size = round(LINE_SIZE / self.zoom)
            self.canvas.text(node.label.title, left + size / 3, right, top + size * 0.8, size, self.theme.ink, "bold")

    # Nodes

    def _stroke(self, node: SceneNode) -> tuple[str, float]:
        """Returns the colour and width of a node's border. A failed match shows even on a selected node."""
        state = self.decor.marks.get(node.item)
        if node.item in self.decor.selected and state != "differs":
            state = "selected"
        return (self.theme.accents[state], 2.4) if state else (self.theme.border, 1)

    def _fill(self, node: SceneNode) -> str:
        theme, decor = self.theme, self.decor
        mark = decor.marks.get(node.item, "")
        if mark in SIGNS:
            return theme.washes[mark]
        if decor.hottest:
            seconds = decor.seconds.get(node.item)
            return theme.paper if seconds is None else theme.heat_colour(seconds / decor.hottest)
        if decor.colouring:
            index = decor.colouring.legend_index(node.item)
            return theme.paper if index is None else theme.categories[index]
        return theme.families[node.label.family]

    def _paint_node(self, node: SceneNode) -> None:
        canvas, theme, label = self.canvas, self.theme, node.label
        left, top, right, bottom = node.rect
        mark = self.decor.marks.get(node.item, "")
        is_group = label.family == "group"
        radius = TITLE_HEIGHT / 2 if label.family == "boundary" and not label.lines else _RADIUS
        if is_group:  # A second sheet behind it shows that there is more inside.
            canvas.box((left + 3, top + 3, right + 3, bottom + 3), radius, theme.paper, theme.border)
        canvas.box(node.rect, radius, self._fill(node), *self._stroke(node), _DASHES.get(mark, ()))
        if is_group:
            self._paint_group_title(node)
        else:
            canvas.text(label.title, left + 3, right - 3, top + TITLE_HEIGHT / 2, TITLE_SIZE, theme.ink, "centred")
            if label.lines:
                canvas.box((left + 2, top + TITLE_HEIGHT, right - 2, bottom - 2), radius - 2, theme.paper, None)
        if self.zoom >= _DETAIL_ZOOM:
            for number, line in enumerate(label.lines):
                y = top + TITLE_HEIGHT + (number + 0.5) * LINE_HEIGHT + (-1 if is_group else 1.5)
                canvas.text(line, left + 3, right - 3, y, LINE_SIZE, theme.ink if is_group else theme.faint, "centred")
        self._paint_badges(node, mark)

    def _paint_badges(self, node: SceneNode, mark: str) -> None:
        """Paints the sign of a node's change, its breakpoint and its time on its corners."""
        canvas, theme = self.canvas, self.theme
        left, top, _, bottom = node.rect
        if mark in SIGNS:
            canvas.box((left - 8, top - 8, left + 8, top + 8), 8, theme.accents[mark], None)
            canvas.text(SIGNS[mark], left - 8, left + 8, top, TITLE_SIZE, theme.background, "bold centred")
        if node.item in self.decor.breakpoints:
            canvas.box((left - 6, bottom - 8, left + 6, bottom + 4), 6, theme.accents["differs"], theme.background)
        self._paint_time(node)

    def _paint_time(self, node: SceneNode) -> None:
        canvas, theme = self.canvas, self.theme
        left, top, right, _ = node.rect
        if seconds := self.decor.seconds.get(node.item):
            start = max(right - 34, (left + right) / 2 + 18)  # It stays clear of the arrows.
            text = duration_text(seconds)
            canvas.box((start, top - 12, start + 54, top + 3), 7, theme.ink, None)
            canvas.text(text, start, start + 54, top - 4.5, LINE_SIZE - 1, theme.background, "centred")

    # Edges

    def _touches_selection(self, route: Route) -> bool:
        return route.edge.source in self.decor.selected or route.edge.target in self.decor.selected

    def _route_state(self, route: Route) -> str:
        """Returns "selected", "removed", "added" or "", from the state of a route's ends."""
        if self._touches_selection(route):
            return "selected"
        # Short of its end, a route may be shared with other targets.
        target_mark = self.decor.marks.get(route.edge.target) if route.has_arrow else None
        marks = (self.decor.marks.get(route.edge.source), target_mark)
        if "removed" in marks:
            return "removed"
        return "added" if "added" in marks else ""

    def _paint_route(self, route: Route) -> None:
        state = self._route_state(route)
        is_back_edge = route.kind == "backward"
        if state:
            colour = self.theme.accents[state]
        elif is_back_edge:
            colour = self.theme.accents["matched"]
        else:
            colour = self.theme.edge
        points = route.points
        end_x, end_y = points[-1]
        if route.has_arrow and self.zoom >= TITLE_ZOOM:
            arrow_top = end_y - 7
            self.canvas.triangle([(end_x - 3.5, arrow_top), (end_x + 3.5, arrow_top), (end_x, end_y)], colour)
            if not is_back_edge:
                points = [(x, min(y, arrow_top)) for x, y in points]
        if not is_back_edge and (points[0][1] < self.view[1] or end_y > self.view[3]):
            points = self._clipped_path(points)
        dashes = _DASHES.get(route.kind) or _DASHES.get(state, ())
        self.canvas.path(points, colour, 1.8 if state == "selected" else 1, dashes)

    def _paint_route_text(self, route: Route, text: str, anchor: Point, dy: float) -> None:
        x, y = anchor
        gap = 5 + _HALO if route.edge.source in self.decor.fused else 5
        self.canvas.text(text, x + gap, x + 300, y + dy, LINE_SIZE - 1, self.theme.faint)

    def _clipped_path(self, points: list[Point]) -> list[Point]:
        """Clips a long route to near the view. Only straight runs are long, so no curve is bent by it."""
        top, bottom = self.view[1] - 200, self.view[3] + 200
        first = max((index for index, (_, y) in enumerate(points) if y < top), default=0)
        last = next((index for index, (_, y) in enumerate(points) if y > bottom), len(points) - 1)
        return [(x, min(max(y, top), bottom)) for x, y in points[first : max(last, first + 1) + 1]]
