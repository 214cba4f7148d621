"""Lays out every open group, from the inside out. An edge that crosses a group's border does so at a port."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from explorer.formatting import counted, type_text
from explorer.graph.edges import Edge
from explorer.graph.groups import GraphItem, Group, GroupKey
from explorer.graph.labels import LINE_SIZE, TITLE_HEIGHT, Label, label_of, text_width
from explorer.graph.layout import layered
from explorer.graph.layout.layered import MAX_PORTS, Border, Box, BoxEdge, Drawing, Point
from explorer.graph.outline import Outline
from ir.core import Op, Value
from ir.dialects.traits import Trait

_PADDING = 16.0
_BUNDLE = "bundle"  # All the edges through a crowded border count as this one net.

# A net is the edges that carry one value from one visible item, or all of a kind from a closed group.
_Net = Hashable


class BorderPort(NamedTuple):
    """A BorderPort is where the edges of one net cross the border of an open group."""

    group: Group
    border: Border
    net: _Net


Endpoint = GraphItem | BorderPort


@dataclass
class GroupLayout:
    """A GroupLayout is one open group's own layout. Its boxes are its children, and then the ports in its border."""

    # A segment is the stretch of an edge that lies directly in this group. Each maps to one edge that takes it.
    segments: dict[tuple[Endpoint, Endpoint, _Net], Edge] = field(default_factory=dict)
    boxes: tuple[Box, ...] = ()
    box_edges: tuple[BoxEdge, ...] = ()  # There is one for each segment.
    drawing: Drawing = field(default_factory=lambda: layered.lay_out((), ()))
    origin: Point = (0, 0)  # The drawing's corner lies here within the group's box.
    size: Point = (0, 0)


class NestedLayout:
    """A NestedLayout holds the layouts of all the open groups of an outline, each in its own coordinates."""

    def __init__(self, outline: Outline, opened: Container[GroupKey], previous: NestedLayout | None) -> None:
        self.outline = outline
        self.groups: dict[GraphItem, GroupLayout] = {}
        self.visible: dict[GraphItem, GraphItem] = {}  # Each item maps to itself, or to the closed group that hides it.
        self.labels: dict[GraphItem, Label] = {}
        self.edge_texts: dict[GraphItem, str] = {}  # This text stands beside the edges that leave each node.
        self._port_xs: dict[BorderPort, float] = {}  # Each is measured from the middle of its group.
        self._open(outline.root, opened)
        edges = self._visible_edges()
        self.edges = list(edges.values())
        self._split_at_borders(edges)
        self._lay_out(outline.root, previous)
        self._groups_by_key = {group.key: group for group in self.groups if isinstance(group, Group)}

    def _open(self, group: Group, opened: Container[GroupKey]) -> None:
        self.groups[group] = GroupLayout()
        for child in group.children:
            self.visible[child] = child
            self.labels[child] = label_of(child, self.outline)
            if isinstance(child, Group) and child.key in opened:
                self._open(child, opened)
            elif isinstance(child, Group):
                self.visible.update(dict.fromkeys(child.members(), child))

    def _visible_edges(self) -> dict[tuple[GraphItem, GraphItem, _Net], Edge]:
        """Returns the edges between visible items, one for each net and target, and fills in `edge_texts`."""
        edges: dict[tuple[GraphItem, GraphItem, _Net], Edge] = {}
        outputs: dict[GraphItem, set[Value]] = defaultdict(set)
        for edge in self.outline.edges:
            tail, head = self.visible[edge.source], self.visible[edge.target]
            if tail is head and not isinstance(tail, Op):
                continue  # It lies inside a closed group.
            net = (tail, edge.value if tail is edge.source else edge.kind)
            if (tail, head, net) not in edges:
                edges[tail, head, net] = Edge(tail, head, edge.value, edge.kind)
            if edge.value:
                outputs[tail].add(edge.value)
        for tail, values in outputs.items():
            types = {value.type for value in values}
            self.edge_texts[tail] = type_text(types.pop()) if len(types) == 1 else counted(len(values), "value")
        return edges

    def _split_at_borders(self, edges: dict[tuple[GraphItem, GraphItem, _Net], Edge]) -> None:
        """Splits each edge into one segment for every open group that it passes through."""
        paths = []
        nets_through: dict[tuple[Group, Border], set[_Net]] = defaultdict(set)
        for (tail, head, net), edge in edges.items():
            leaving, entering = list(self.outline.ancestors(tail)), list(self.outline.ancestors(head))
            if tail in entering or head in leaving:
                continue  # It joins a group to its own content.
            while leaving and entering and leaving[-1] is entering[-1]:
                common_ancestor = leaving.pop()
                entering.pop()
            entering.reverse()
            borders = [(group, Border.BOTTOM) for group in leaving] + [(group, Border.TOP) for group in entering]
            paths.append((edge, net, borders, [*leaving, common_ancestor, *entering]))
            for border in borders:
                nets_through[border].add(net)
        for edge, net, borders, groups in paths:
            ports = [
                BorderPort(*border, net if len(nets_through[border]) <= MAX_PORTS else _BUNDLE) for border in borders
            ]
            endpoints: list[Endpoint] = [edge.source, *ports, edge.target]
            for group, (start, end) in zip(groups, pairwise(endpoints), strict=True):
                self.groups[group].segments.setdefault((start, end, net if start is edge.source else None), edge)

    def _lay_out(self, group: Group, previous: NestedLayout | None) -> Point:
        """Lays out an open group after the open groups inside it, and returns its size."""
        layout = self.groups[group]
        boxes = []
        for child in group.children:
            if isinstance(child, Group) and child in self.groups:
                boxes.append(Box(*self._lay_out(child, previous), is_open=True))
            else:
                boxes.append(Box(*self.labels[child].size))
        endpoints = (end for tail, head, _ in layout.segments for end in (tail, head))
        ports = list(dict.fromkeys(end for end in endpoints if isinstance(end, BorderPort) and end.group is group))
        layout.boxes = (*boxes, *(Box(0, 0, port.border) for port in ports))
        layout.box_edges = self._box_edges(group, [*group.children, *ports])
        layout.drawing = self._draw(group, previous)
        self._fit_frame(group, ports)
        return layout.size

    def _fit_frame(self, group: Group, ports: list[BorderPort]) -> None:
        """Sizes a group's box around its drawing and its title, and records where its ports then lie."""
        layout = self.groups[group]
        drawing = layout.drawing
        borders = {port.border for port in ports}
        top = 0 if Border.TOP in borders else _PADDING
        bottom = 0 if Border.BOTTOM in borders else _PADDING
        width = drawing.width + 2 * _PADDING
        if group is not self.outline.root:
            top += TITLE_HEIGHT
            width = max(width, self.labels[group].size[0])
        left = (width - drawing.width) / 2
        # The text beside a child's edges must lie inside too.
        for child, (x, _), box in zip(group.children, drawing.corners, layout.boxes, strict=False):
            text_left = left + x + box.width / 2 + 12
            width = max(width, text_left + text_width(self.edge_texts.get(child, ""), LINE_SIZE - 1))
        layout.origin = (left, top)
        layout.size = (width, top + drawing.height + bottom)
        for port, (x, _) in zip(ports, drawing.corners[len(group.children) :], strict=True):
            self._port_xs[port] = left + x - width / 2

    def _box_edges(self, group: Group, members: list[Endpoint]) -> tuple[BoxEdge, ...]:
        """Turns a group's segments into edges between its boxes. An op's operands arrive from left to right."""
        layout = self.groups[group]
        indices = {member: index for index, member in enumerate(members)}
        in_degrees = Counter(head for _, head, _ in layout.segments)
        arrived: dict[Endpoint, int] = defaultdict(int)

        def box_and_x(end: Endpoint) -> tuple[int, float]:
            if isinstance(end, BorderPort) and end.group is not group:
                return indices[end.group], self._port_xs[end]
            return indices[end], 0

        box_edges = []
        for tail, head, _ in layout.segments:
            head_x: float | None
            head_box, head_x = box_and_x(head)
            if isinstance(head, Op) and _has_ordered_operands(head):
                head_x = layered.port_x(arrived[head], in_degrees[head], layout.boxes[head_box].width)
                arrived[head] += 1
            elif not isinstance(head, BorderPort):
                head_x = None
            is_rigid = isinstance(tail, BorderPort) or isinstance(head, BorderPort)
            box_edges.append(BoxEdge(*box_and_x(tail), head_box, head_x, is_rigid))
        return tuple(box_edges)

    def _draw(self, group: Group, previous: NestedLayout | None) -> Drawing:
        """Draws a group's boxes. Those that the previous layout showed keep their order from left to right."""
        layout = self.groups[group]
        if previous is None or group.key not in previous._groups_by_key:
            return layered.lay_out(layout.boxes, layout.box_edges)
        old_group = previous._groups_by_key[group.key]
        old = previous.groups[old_group]
        if (old.boxes, old.box_edges) == (layout.boxes, layout.box_edges):
            return old.drawing
        placed = zip(old_group.children, old.drawing.corners, old.boxes, strict=False)
        old_xs = {previous.outline.identity(child): x + box.width / 2 for child, (x, _), box in placed}
        hints = tuple(old_xs.get(self.outline.identity(child)) for child in group.children)
        return layered.lay_out(layout.boxes, layout.box_edges, hints)


def _has_ordered_operands(op: Op) -> bool:
    """Says whether the order of the edges into an op means anything."""
    return bool(op.operands) and not op.has_trait(Trait.COMMUTATIVE)
