"""Draws a scene on any canvas. The window, the minimap and the SVG file all come from here."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

from explorer.formatting import SIGNS, duration_text
from explorer.graph.colouring import Colouring
from explorer.graph.groups import Item
from explorer.graph.labels import LINE_HEIGHT, LINE_SIZE, MARGIN, TITLE_HEIGHT, TITLE_SIZE, text_width
from explorer.graph.layout.layered import Point
from explorer.graph.scene import Node, Rect, Scene, Wire
from explorer.graph.theme import Theme

_RADIUS = _HALO = 6.0
TITLE_ZOOM, _DETAIL_ZOOM = 0.35, 0.55  # below these, text is too small to read and is left out
_MOST_SKETCHED = 600  # nodes and wires, in a view too far out for text
_LEAST_GROUP = 16  # pixels of height, below which an open group is left empty
_DASHES = {"control": (4.0, 3.0), "branch": (8.0, 3.0, 1.5, 3.0), "removed": (2.0, 2.0)}

Dashes = tuple[float, ...]


class Canvas(Protocol):
    def box(
        self, rect: Rect, radius: float, fill: str | None, stroke: str | None, width: float = 1, dashes: Dashes = ()
    ) -> None: ...

    def path(self, points: list[Point], colour: str, width: float, dashes: Dashes) -> None: ...

    def triangle(self, corners: list[Point], colour: str) -> None: ...

    def text(self, text: str, left: float, right: float, y: float, size: float, colour: str, style: str = "") -> None:
        """One line, centred on `y`. `style` may hold "bold" and "centred"."""


@dataclass
class Decor:
    """What is shown over the plain graph, by visible item."""

    selected: set[Item] = field(default_factory=set)
    marks: dict[Item, str] = field(
        default_factory=dict
    )  # a kind of change, "matched", or "differs" where a match failed
    stops: set[Item] = field(default_factory=set)  # breakpoints
    seconds: Mapping[Item, float] = field(default_factory=dict)
    fused: dict[Item, int] = field(default_factory=dict)  # the number of each one's group
    hottest: float = 0.0  # if not 0, nodes are coloured by time
    colouring: Colouring | None = None


def curves(points: Iterable[Point]) -> Iterator[tuple[Point, Point, Point]]:
    """Cubic segments through `points`, which leave and arrive vertically."""
    for (x0, y0), (x1, y1) in pairwise(points):
        yield (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)


def paint(
    scene: Scene, canvas: Canvas, theme: Theme, decor: Decor, view: Rect, zoom: float = 1.0, has_text: bool = True
) -> None:
    _Painter(canvas, theme, decor, view, zoom).scene(scene, has_text)


@dataclass
class _Painter:
    canvas: Canvas
    theme: Theme
    decor: Decor
    view: Rect
    zoom: float

    def scene(self, scene: Scene, has_text: bool) -> None:
        is_sketch, selected = self.zoom < TITLE_ZOOM, self.decor.selected
        nodes, wires = scene.within(self.view, _MOST_SKETCHED if is_sketch else math.inf, _LEAST_GROUP / self.zoom)
        frames = [node for node in nodes if node.is_open]
        for node in frames:
            fill = self.theme.groups[node.depth % 2]
            self.canvas.box(self._clipped(node.rect), 0 if is_sketch else _RADIUS + 2, fill, *self._outline(node))
        if self.decor.fused and not is_sketch:
            self._fused_groups(nodes, wires)
        if selected:
            wires.sort(key=lambda wire: wire.link.source in selected or wire.link.target in selected)
        for wire in wires:
            self._wire(wire)
        for node in nodes:
            if not node.is_open:
                self.canvas.box(node.rect, 0, self._fill(node), *self._outline(node)) if is_sketch else self._node(node)
        for node in frames if has_text else ():
            self._far_title(node) if is_sketch else self._frame_title(node)
        for wire in wires if self.zoom >= _DETAIL_ZOOM else ():
            for text, (x, y), dy in ((wire.text, wire.points[0], 9), (wire.operand, wire.points[-1], -9)):
                if text:
                    gap = 5 + _HALO * (wire.link.source in self.decor.fused)
                    self.canvas.text(text, x + gap, x + 300, y + dy, LINE_SIZE - 1, self.theme.faint)

    def _fused_groups(self, nodes: list[Node], wires: list[Wire]) -> None:
        """A halo around each member and along the wires between them: first its edge, and then its inside."""
        fused, colours = self.decor.fused, self.theme.categories
        inner = [w for w in wires if fused.get(w.link.source, -1) == fused.get(w.link.target)]
        for reach, edge in ((_HALO + 1.5, self.theme.faint), (_HALO, None)):
            for wire in inner:
                colour = edge or colours[fused[wire.link.source] % len(colours)]
                self.canvas.path(self._in_view(wire.points), colour, 2 * reach * self.zoom, ())
            for item, (left, top, right, bottom), *_ in (node for node in nodes if node.item in fused):
                around = (left - reach, top - reach, right + reach, bottom + reach)
                self.canvas.box(around, _RADIUS + reach, edge or colours[fused[item] % len(colours)], None)

    def _clipped(self, rect: Rect) -> Rect:
        """A frame can be millions of pixels tall, and a rasterizer would walk all of its edge."""
        slack = 4 * _RADIUS + 4 / self.zoom
        left, top, right, bottom = self.view
        return (
            max(rect[0], left - slack),
            max(rect[1], top - slack),
            min(rect[2], right + slack),
            min(rect[3], bottom + slack),
        )

    def _outline(self, node: Node) -> tuple[str, float]:
        mark = self.decor.marks.get(node.item)
        state = "selected" if node.item in self.decor.selected and mark != "differs" else mark
        return (self.theme.accents[state], 2.4) if state else (self.theme.border, 1)

    def _fill(self, node: Node) -> str:
        theme, decor = self.theme, self.decor
        if (mark := decor.marks.get(node.item, "")) in SIGNS:
            return theme.washes[mark]
        if decor.hottest:
            return (
                theme.heat_colour(decor.seconds[node.item] / decor.hottest)
                if node.item in decor.seconds
                else theme.paper
            )
        if decor.colouring:
            return theme.paper if (number := decor.colouring.number(node.item)) is None else theme.categories[number]
        return theme.families[node.label.family]

    def _title(self, node: Node) -> None:
        left, top, right, _ = node.rect
        x, y = left + MARGIN, top + TITLE_HEIGHT / 2
        corners = (
            [(x, y - 3), (x + 8, y - 3), (x + 4, y + 4)]
            if node.is_open
            else [(x + 1, y - 4), (x + 1, y + 4), (x + 8, y)]
        )
        self.canvas.triangle(corners, self.theme.faint)
        colour = self.theme.faint if node.is_open else self.theme.ink
        self.canvas.text(node.label.title, x + 14, right - 4, y, TITLE_SIZE, colour, "bold")

    def _frame_title(self, node: Node) -> None:
        left, top = node.rect[:2]
        if top + TITLE_HEIGHT >= self.view[1]:
            plate = (
                left + 6,
                top + 5,
                left + 26 + text_width(node.label.title, TITLE_SIZE) * 1.08,
                top + TITLE_HEIGHT - 4,
            )
            self.canvas.box(plate, 3, self.theme.groups[node.depth % 2], None)  # wires pass behind it
            self._title(node)

    def _far_title(self, node: Node) -> None:
        """From afar, a group that is large on the screen keeps a title at a size that can be read."""
        left, top, right, bottom = node.rect
        if min(right - left, bottom - top) * self.zoom > 70 and top >= self.view[1]:
            size = round(LINE_SIZE / self.zoom)
            self.canvas.text(node.label.title, left + size / 3, right, top + size * 0.8, size, self.theme.ink, "bold")

    def _node(self, node: Node) -> None:
        canvas, theme = self.canvas, self.theme
        (left, top, right, bottom), label = node.rect, node.label
        mark, is_group = self.decor.marks.get(node.item, ""), label.family == "group"
        radius = TITLE_HEIGHT / 2 if label.family == "boundary" and not label.lines else _RADIUS
        if is_group:  # a second sheet behind it shows that there is more inside
            canvas.box((left + 3, top + 3, right + 3, bottom + 3), radius, theme.paper, theme.border)
        canvas.box(node.rect, radius, self._fill(node), *self._outline(node), _DASHES.get(mark, ()))
        if is_group:
            self._title(node)
        else:
            canvas.text(label.title, left + 3, right - 3, top + TITLE_HEIGHT / 2, TITLE_SIZE, theme.ink, "centred")
        if label.lines and not is_group:
            canvas.box((left + 2, top + TITLE_HEIGHT, right - 2, bottom - 2), radius - 2, theme.paper, None)
        for number, line in enumerate(label.lines if self.zoom >= _DETAIL_ZOOM else ()):
            y = top + TITLE_HEIGHT + (number + 0.5) * LINE_HEIGHT + (-1 if is_group else 1.5)
            canvas.text(line, left + 3, right - 3, y, LINE_SIZE, theme.ink if is_group else theme.faint, "centred")
        if mark in SIGNS:
            canvas.box((left - 8, top - 8, left + 8, top + 8), 8, theme.accents[mark], None)
            canvas.text(SIGNS[mark], left - 8, left + 8, top, TITLE_SIZE, theme.background, "bold centred")
        if node.item in self.decor.stops:
            canvas.box((left - 6, bottom - 8, left + 6, bottom + 4), 6, theme.accents["differs"], theme.background)
        if seconds := self.decor.seconds.get(node.item):
            start = max(right - 34, (left + right) / 2 + 18)  # clear of the arrows
            canvas.box((start, top - 12, start + 54, top + 3), 7, theme.ink, None)
            canvas.text(
                duration_text(seconds), start, start + 54, top - 4.5, LINE_SIZE - 1, theme.background, "centred"
            )

    def _wire(self, wire: Wire) -> None:
        theme, decor, (source, target, _, _) = self.theme, self.decor, wire.link
        # Short of its end, a wire may be shared with other targets.
        marks = (decor.marks.get(source), decor.marks.get(target) if wire.has_arrow else None)
        state = "removed" if "removed" in marks else "added" if "added" in marks else ""
        state = "selected" if source in decor.selected or target in decor.selected else state
        colour = theme.accents[state] if state else theme.accents["matched"] if wire.kind == "backward" else theme.wire
        points, (x, y) = wire.points, wire.points[-1]
        if wire.has_arrow and self.zoom >= TITLE_ZOOM:
            self.canvas.triangle([(x - 3.5, y - 7), (x + 3.5, y - 7), (x, y)], colour)
            points = points if wire.kind == "backward" else [(px, min(py, y - 7)) for px, py in points]
        if wire.kind != "backward" and (points[0][1] < self.view[1] or y > self.view[3]):
            points = self._in_view(points)
        dashes = _DASHES.get(wire.kind) or _DASHES.get(state, ())
        self.canvas.path(points, colour, 1.8 if state == "selected" else 1, dashes)

    def _in_view(self, points: list[Point]) -> list[Point]:
        """The part of a long wire that can be seen. Only straight runs are long, so only they are cut."""
        top, bottom = self.view[1] - 200, self.view[3] + 200
        first = max((k for k, (_, y) in enumerate(points) if y < top), default=0)
        last = next((k for k, (_, y) in enumerate(points) if y > bottom), len(points) - 1)
        return [(x, min(max(y, top), bottom)) for x, y in points[first : max(last, first + 1) + 1]]
