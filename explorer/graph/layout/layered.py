"""Lays out one group's children by Sugiyama's method. It takes sizes and edges, and gives positions and routes.

The phases are ranking, dummy vertices for long edges, crossing minimization, x coordinates, y coordinates and routing.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from explorer.graph.layout import crossings, placement
from explorer.graph.layout.vertices import Layers, Vertex

Point = tuple[float, float]
MAX_PORTS = 8  # More edges than this are bundled into one port.
_LAYER_GAP, _PORT_SPACING = 38.0, 22.0
_STEM = 9.0  # An edge goes straight down at first, beside its text.
_BACK_EDGE_CLEARANCE, _BACK_EDGE_MARGIN = 10, 12
_MAX_UNBUNDLED_FAN_IN = 3


class Border(StrEnum):
    """A Border is a side of a group where edges pass."""

    TOP = "top"
    BOTTOM = "bottom"


class Box(NamedTuple):
    """A Box is a child of the group, or a port of no size in the group's `border`."""

    width: float
    height: float
    border: Border | None = None
    is_open: bool = False


class BoxEdge(NamedTuple):
    """A BoxEdge joins two boxes, which it gives by index. Each port's x is measured from the middle of its box."""

    tail: int
    tail_x: float
    head: int
    head_x: float | None  # It is None if the edges into the box may arrive in any order.
    is_rigid: bool = False  # Its two ports should be aligned, and not the middles of its boxes.


class Drawing(NamedTuple):
    """A Drawing has the top left corner of each box and the route of each edge, in the order that they were given."""

    width: float
    height: float
    corners: list[Point]
    routes: list[list[Point]]
    back_edges: frozenset[int]  # These edges close a cycle.
    reordered_edges: frozenset[int]  # These edges arrive out of their order, as they would otherwise cross.


_Chain = list[tuple[Vertex, float]]  # It lists the vertices that an edge passes, each with the port that it uses.


def port_x(position: int, count: int, width: float) -> float:
    """Returns the x of one of `count` ports, which are spread about the middle of a box."""
    if count > MAX_PORTS:
        return 0
    return (position - (count - 1) / 2) * min(_PORT_SPACING, width / count)


# Repeated blocks share a drawing, and opening a group redoes only the groups around it.
@lru_cache(maxsize=4096)
def lay_out(boxes: tuple[Box, ...], edges: tuple[BoxEdge, ...], hints: tuple[float | None, ...] = ()) -> Drawing:
    """Draws a graph from top to bottom. Boxes that have `hints` stay in the order of those, from left to right."""
    ranks = _assign_ranks(boxes, edges)
    layers: Layers = [[] for _ in range(max(ranks, default=0) + 1)]
    heights = [0.0] * len(layers)
    vertices = []
    for number, (box, rank) in enumerate(zip(boxes, ranks, strict=True)):
        vertex = Vertex(box.width, is_box=box.border is None, hint=hints[number] if number < len(hints) else None)
        vertex.is_open = box.is_open
        vertices.append(vertex)
        layers[rank].append(vertex)
        heights[rank] = max(heights[rank], box.height)

    chains = _insert_dummies(edges, vertices, ranks, layers)
    rigid = _connect(edges, chains, ranks)
    crossings.minimize(layers)
    placement.align(layers, rigid)
    width = placement.place(layers)

    tops = _layer_tops(layers, heights)
    corners = []
    for vertex, box, rank in zip(vertices, boxes, ranks, strict=True):
        is_connected = vertex.predecessors or vertex.successors
        centring = (heights[rank] - box.height) / 2 if is_connected else 0
        corners.append((vertex.x - box.width / 2, tops[rank] + centring))

    back_edges = frozenset(number for number, edge in enumerate(edges) if ranks[edge.tail] >= ranks[edge.head])
    edge_xs = [[vertex.x + port for vertex, port in chain] for chain in chains]
    reordered_edges = _reassign_head_ports(edges, chains, edge_xs)
    routes = []
    for number, (edge, xs) in enumerate(zip(edges, edge_xs, strict=True)):
        tail_rank, head_rank = ranks[edge.tail], ranks[edge.head]
        if number in back_edges:
            bends = _bends_around(xs, tops[tail_rank] + heights[tail_rank], tops[head_rank], width)
        else:
            bends = _bends_between_layers(xs, tail_rank, tops, heights)
        start = (xs[0], corners[edge.tail][1] + boxes[edge.tail].height)
        routes.append([start, *bends, (xs[-1], corners[edge.head][1])])
    if back_edges:
        width += _BACK_EDGE_MARGIN
    return Drawing(width, tops[-2] + heights[-1], corners, routes, back_edges, reordered_edges)


def _assign_ranks(boxes: Sequence[Box], edges: Sequence[BoxEdge]) -> list[int]:
    """Gives each box its layer by the longest path to it, and then sinks a box to its users if that shortens edges."""
    successors: list[list[int]] = [[] for _ in boxes]
    in_degrees = [0] * len(boxes)
    for tail, head in {(edge.tail, edge.head) for edge in edges if edge.tail != edge.head}:
        successors[tail].append(head)
        in_degrees[head] += 1
    positions = _topological_positions(successors, in_degrees)
    forward = [[head for head in heads if positions[head] > positions[tail]] for tail, heads in enumerate(successors)]

    first_inner_rank = 1 if any(box.border is Border.TOP for box in boxes) else 0
    ranks = [0 if box.border is Border.TOP else first_inner_rank for box in boxes]
    for tail in positions:
        for head in forward[tail]:
            ranks[head] = max(ranks[head], ranks[tail] + 1)

    ranks_above_bottom = (rank for rank, box in zip(ranks, boxes, strict=True) if box.border is not Border.BOTTOM)
    bottom_rank = 1 + max(ranks_above_bottom, default=0)
    for tail in reversed(positions):
        if boxes[tail].border is Border.BOTTOM:
            ranks[tail] = bottom_rank
        elif boxes[tail].border is None and forward[tail] and len(forward[tail]) >= in_degrees[tail]:
            ranks[tail] = min(ranks[head] for head in forward[tail]) - 1
    return ranks


def _topological_positions(successors: list[list[int]], in_degrees: list[int]) -> dict[int, int]:
    """Lists the boxes in a topological order, with their positions. A cycle is broken at the first box left."""
    waiting = list(in_degrees)
    ready = [box for box, count in enumerate(waiting) if count == 0]
    positions: dict[int, int] = {}
    remaining = (box for box in range(len(successors)) if box not in positions)
    while len(positions) < len(successors):
        box = heappop(ready) if ready else next(remaining)
        positions[box] = len(positions)
        for successor in successors[box]:
            if successor not in positions:
                waiting[successor] -= 1
                if waiting[successor] == 0:
                    heappush(ready, successor)
    return positions


def _insert_dummies(edges: Sequence[BoxEdge], vertices: list[Vertex], ranks: list[int], layers: Layers) -> list[_Chain]:
    """Gives each edge a dummy in every layer that it passes. Edges from one port share theirs, as do many into one."""
    ends = [((edge.tail, edge.tail_x, "out"), (edge.head, edge.head_x, "in")) for edge in edges]
    degrees = Counter(port for ports in ends for port in ports)
    dummies: dict[tuple[object, int], Vertex] = {}
    chains = []
    for edge, (tail_port, head_port) in zip(edges, ends, strict=True):
        tolerated_fan_in = _MAX_UNBUNDLED_FAN_IN if vertices[edge.head].is_box else 0
        bundle = head_port if degrees[head_port] > max(degrees[tail_port], tolerated_fan_in) else tail_port
        chain = [(vertices[edge.tail], edge.tail_x)]
        for rank in range(ranks[edge.tail] + 1, ranks[edge.head]):
            dummy = dummies.get((bundle, rank))
            if dummy is None:
                dummy = dummies[bundle, rank] = Vertex(0, is_box=False)
                layers[rank].append(dummy)
            chain.append((dummy, 0.0))
        chain.append((vertices[edge.head], edge.head_x or 0.0))
        chains.append(chain)
    return chains


def _connect(edges: Sequence[BoxEdge], chains: list[_Chain], ranks: list[int]) -> set[tuple[Vertex, Vertex]]:
    """Makes neighbours of the vertices along each forward edge, and returns the pairs that lie on rigid edges."""
    connected = set()
    rigid = set()
    for edge, chain in zip(edges, chains, strict=True):
        if ranks[edge.tail] >= ranks[edge.head]:
            continue
        for segment in pairwise(chain):
            (upper, upper_port), (lower, lower_port) = segment
            if segment not in connected:
                connected.add(segment)
                lower.predecessors.append((upper, upper_port, lower_port))
                upper.successors.append((lower, lower_port, upper_port))
            if edge.is_rigid:
                rigid.add((upper, lower))
    return rigid


def _layer_tops(layers: Layers, heights: list[float]) -> list[float]:
    """Returns the y of each layer, and of one past the last. Edges that go far sideways get a wider gap."""
    tops = [0.0]
    for layer, height in zip(layers, heights, strict=True):
        spans = (
            abs(tail.x + tail_port - head.x - head_port)
            for tail in layer
            for head, head_port, tail_port in tail.successors
        )
        gap = _LAYER_GAP if height else _LAYER_GAP * 0.6
        tops.append(tops[-1] + height + gap + min(max(spans, default=0) / 12, 60))
    return tops


def _reassign_head_ports(edges: Sequence[BoxEdge], chains: list[_Chain], edge_xs: list[list[float]]) -> frozenset[int]:
    """Gives the edges into a closed box its ports in the order that they arrive, and returns the reordered ones."""
    incoming: dict[Vertex, list[int]] = defaultdict(list)
    for number, chain in enumerate(chains):
        head, _ = chain[-1]
        incoming[head].append(number)
    reordered: list[int] = []
    for head, numbers in incoming.items():
        origins = sorted({edge_xs[number][-2] for number in numbers})
        if head.is_box and not head.is_open and 1 < len(origins) <= MAX_PORTS:
            for number in numbers:
                edge_xs[number][-1] = head.x + port_x(origins.index(edge_xs[number][-2]), len(origins), head.width)
            does_order_matter = edges[numbers[0]].head_x is not None
            if does_order_matter and numbers != sorted(numbers, key=lambda number: edge_xs[number][-1]):
                reordered += numbers
    return frozenset(reordered)


def _bends_between_layers(xs: list[float], first_rank: int, tops: list[float], heights: list[float]) -> list[Point]:
    """Returns the inner points of a forward edge, which moves sideways only in the gaps between layers."""
    bends = []
    for rank, (upper_x, lower_x) in enumerate(pairwise(xs), first_rank):
        if abs(upper_x - lower_x) > 0.01:
            stem = _STEM if heights[rank] else 0
            bends += [(upper_x, tops[rank] + heights[rank] + stem), (lower_x, tops[rank + 1])]
    return bends


def _bends_around(xs: list[float], tail_bottom: float, head_top: float, width: float) -> list[Point]:
    """Returns the inner points of a back edge, which goes around the right side of everything."""
    low, high = tail_bottom + _BACK_EDGE_CLEARANCE, head_top - _BACK_EDGE_CLEARANCE
    side = width + _BACK_EDGE_CLEARANCE
    return [(xs[0], low), (side, low), (side, high), (xs[-1], high)]
