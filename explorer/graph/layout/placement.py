"""Assigns each vertex its x coordinate, with edges as straight as the order within the layers allows."""

from bisect import bisect_right
from itertools import pairwise
from statistics import median

from explorer.graph.layout.vertices import Layers, Vertex

_BOX_GAP, _BOX_TO_EDGE_GAP, _EDGE_GAP = 26.0, 18.0, 12.0
_SWEEPS = 6

_Separations = dict[Vertex, dict[Vertex, float]]  # It gives the least distance between the roots of two columns.


def align(layers: Layers, rigid: set[tuple[Vertex, Vertex]]) -> None:
    """Joins vertices into columns that do not cross: long edges first, then the longest chains of boxes."""
    boxes_above: dict[Vertex, int] = {}

    def priority(edge: tuple[Vertex, Vertex, float, float]) -> tuple[bool, bool, int, float]:
        lower, upper, _, lower_port = edge
        return lower.is_box != upper.is_box, lower.is_box, -boxes_above.get(upper, 0), abs(lower_port)

    for layer in layers:
        edges = [(vertex, *neighbour) for vertex in layer for neighbour in vertex.predecessors]
        aligned: list[tuple[int, int]] = []  # It holds the positions of the two ends of each vertical edge, sorted.
        for lower, upper, upper_port, lower_port in sorted(edges, key=priority):
            at = bisect_right(aligned, (upper.order, lower.order))
            clears_left = at == 0 or (aligned[at - 1][0] < upper.order and aligned[at - 1][1] < lower.order)
            clears_right = at == len(aligned) or (aligned[at][0] > upper.order and aligned[at][1] > lower.order)
            if clears_left and clears_right:
                aligned.insert(at, (upper.order, lower.order))
                aligns_ports = (upper, lower) in rigid or not (upper.is_box and lower.is_box)
                lower.root = upper.root
                lower.offset = upper.offset + (upper_port - lower_port if aligns_ports else 0)
                boxes_above[lower] = boxes_above.get(upper, 0) + (1 if lower.is_box else 0)


def place(layers: Layers) -> float:
    """Packs the columns to the left, moves each toward the median of its neighbours, and returns the width."""
    columns: dict[Vertex, list[Vertex]] = {}
    for layer in layers:
        for vertex in layer:
            columns.setdefault(vertex.root, []).append(vertex)
    to_left, to_right = _separations(layers, list(columns))
    order = _pack_left(to_left, to_right)
    targets = {root: _straightening_offsets(column) for root, column in columns.items()}
    for sweep in range(_SWEEPS):
        for root in order if sweep % 2 else reversed(order):
            if targets[root]:
                x = median(other.x + offset for other, offset in targets[root])
                x = min([x, *(other.x - distance for other, distance in to_right[root].items())])
                root.x = max([x, *(other.x + distance for other, distance in to_left[root].items())])
    xs = {vertex: root.x + vertex.offset for root, column in columns.items() for vertex in column}
    left = min((x - vertex.width / 2 for vertex, x in xs.items()), default=0)
    for vertex, x in xs.items():
        vertex.x = x - left
    return max((vertex.x + vertex.width / 2 for vertex in xs), default=0)


def _separations(layers: Layers, roots: list[Vertex]) -> tuple[_Separations, _Separations]:
    """Returns how far each column must stay from the columns just left of it, and from those just right of it."""
    to_left: _Separations = {root: {} for root in roots}
    to_right: _Separations = {root: {} for root in roots}
    for layer in layers:
        for left, right in pairwise(layer):
            if left.is_box and right.is_box:
                gap = _BOX_GAP
            elif left.is_box or right.is_box:
                gap = _BOX_TO_EDGE_GAP
            else:
                gap = _EDGE_GAP
            distance = left.offset - right.offset + (left.width + right.width) / 2 + gap
            distance = max(distance, to_left[right.root].get(left.root, distance))
            to_left[right.root][left.root] = to_right[left.root][right.root] = distance
    return to_left, to_right


def _pack_left(to_left: _Separations, to_right: _Separations) -> list[Vertex]:
    """Moves each column as far left as it can go, and returns the roots in a topological order from the left."""
    in_degrees = {root: len(others) for root, others in to_left.items()}
    order = [root for root, degree in in_degrees.items() if degree == 0]
    for root in order:
        root.x = max((other.x + distance for other, distance in to_left[root].items()), default=0)
        for other in to_right[root]:
            in_degrees[other] -= 1
            if in_degrees[other] == 0:
                order.append(other)
    return order


def _straightening_offsets(column: list[Vertex]) -> list[tuple[Vertex, float]]:
    """Returns, for each edge to another column, that column's root and the offset from it that straightens the edge."""
    return [
        (other.root, other.offset + far_port - near_port - vertex.offset)
        for vertex in column
        for other, far_port, near_port in vertex.predecessors + vertex.successors
        if other.root is not vertex.root
    ]
