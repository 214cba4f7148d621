"""Orders the vertices within each layer so that few edges cross, by barycentre sweeps and transpositions."""

import math
import random
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from explorer.graph.layout.vertices import Layers, Neighbour, Vertex
from ir.analysis.ordering import topological_sort

_REORDERING_COST = 0.125  # Operands that arrive out of order cost this share of a crossing.
_EFFORT = 80_000  # It bounds vertices times sweeps, so a small graph gets several restarts.
_MIN_SWEEPS, _MAX_SWEEPS = 4, 48
_PATIENCE = 6  # After this many sweeps without a gain, the search restarts.
_PLAIN_STARTS = 2  # One start is from the top and one from the bottom. Any further ones are random.

_PREDECESSORS: "attrgetter[list[Neighbour]]" = attrgetter("predecessors")
_SUCCESSORS: "attrgetter[list[Neighbour]]" = attrgetter("successors")


def minimize(layers: Layers) -> None:
    """Sorts the layers in place into the best order that a search with restarts finds."""
    best_order, best_cost = layers, math.inf
    generator = random.Random(0)
    vertex_count = sum(map(len, layers))
    sweeps_left = max(_MIN_SWEEPS, min(_MAX_SWEEPS, _EFFORT // (1 + vertex_count)))
    start = 0
    while sweeps_left > 0:
        is_random = start >= _PLAIN_STARTS
        # Only a real crossing is worth a random restart.
        if best_cost < (1 if is_random else _REORDERING_COST):
            break
        _order_depth_first(layers, from_top=start % 2 == 1, generator=generator if is_random else None)
        for cost in _sweeps(layers, start, sweeps_left):
            sweeps_left -= 1
            if cost < best_cost:
                best_order, best_cost = [list(layer) for layer in layers], cost
        start += 1
    layers[:] = best_order
    for layer in layers:
        _renumber(layer)


def _sweeps(layers: Layers, start: int, limit: int) -> Iterator[float]:
    """Sweeps up and down by turns, and yields the cost after each sweep, until the cost is 0 or stops falling."""
    lowest_cost, patience = math.inf, _PATIENCE
    for sweep in range(start + 1, start + 1 + limit):
        is_upward, flips_ties = sweep % 2 == 1, sweep % 4 > 1
        for layer in reversed(layers) if is_upward else layers:
            if len(layer) > 1:
                _sort_by_barycentre(layer, is_upward, flips_ties)
        _transpose(layers, flips_ties)
        cost = sum(map(_cost_below, layers))
        yield cost
        if cost < lowest_cost:
            lowest_cost, patience = cost, _PATIENCE
        else:
            patience -= 1
        if cost == 0 or patience == 0:
            return


def _order_depth_first(layers: Layers, from_top: bool, generator: random.Random | None) -> None:
    """Orders the vertices as a depth-first search from one end visits them, which draws a tree with no crossing."""
    neighbours_of = _SUCCESSORS if from_top else _PREDECESSORS

    def next_vertices(vertex: Vertex) -> list[Vertex]:
        by_near_port = sorted(neighbours_of(vertex), key=lambda neighbour: neighbour[2])
        vertices = [other for other, _, _ in by_near_port]
        return generator.sample(vertices, len(vertices)) if generator else vertices

    starts = (vertex for layer in (layers if from_top else reversed(layers)) for vertex in layer)
    positions = {vertex: position for position, vertex in enumerate(topological_sort(starts, next_vertices))}
    for layer in layers:
        layer.sort(key=positions.__getitem__)
        _renumber(layer)


def _sort_by_barycentre(layer: list[Vertex], is_upward: bool, flips_ties: bool) -> None:
    """Sorts a layer by the mean position of each vertex's neighbours in the layer just swept. One with none stays."""
    neighbours_of = _SUCCESSORS if is_upward else _PREDECESSORS

    def barycentre(vertex: Vertex) -> tuple[float, int]:
        neighbours = neighbours_of(vertex)
        mean = sum(other.order + port / (other.width + 1) for other, port, _ in neighbours) / len(neighbours)
        return mean, -vertex.order if flips_ties else vertex.order

    movable = iter(sorted(filter(neighbours_of, layer), key=barycentre))
    layer[:] = [next(movable) if neighbours_of(vertex) else vertex for vertex in layer]
    _renumber(layer)


def _renumber(layer: list[Vertex]) -> None:
    """Puts the vertices that have hints back in the order of those, and records each vertex's position."""
    hinted = iter(sorted((vertex for vertex in layer if vertex.hint is not None), key=lambda vertex: vertex.hint or 0))
    layer[:] = [vertex if vertex.hint is None else next(hinted) for vertex in layer]
    for position, vertex in enumerate(layer):
        vertex.order = position


def _cost_below(layer: list[Vertex]) -> float:
    """Returns the cost of the crossings between a layer and the next, by counting inversions of the edges' heads."""
    edges = sorted(
        (tail.order, tail_port, head.order, head_port, head.is_open)
        for tail in layer
        for head, head_port, tail_port in tail.successors
    )
    heads: list[tuple[int, float]] = []
    cost = 0.0
    for _, _, order, port, is_open in edges:
        past_port = bisect_right(heads, (order, port))
        past_vertex = bisect_right(heads, (order, math.inf))
        crossings, reorderings = len(heads) - past_vertex, past_vertex - past_port
        cost += crossings + reorderings * (1 if is_open else _REORDERING_COST)
        heads.insert(past_port, (order, port))
    return cost


def _transpose(layers: Layers, flips_ties: bool) -> None:
    """Swaps adjacent vertices where that uncrosses edges. A tie moves a crossing along, to where it may be undone."""
    worklist = set(range(len(layers)))
    for _ in range(_MAX_SWEEPS):
        affected = set()
        for rank in sorted(worklist):
            layer = layers[rank]
            for position in range(len(layer) - 1):
                left, right = layer[position], layer[position + 1]
                if left.hint is not None and right.hint is not None:
                    continue
                cost, swapped_cost = _pair_costs(left, right)
                if swapped_cost < cost or (flips_ties and cost and swapped_cost == cost):
                    layer[position], layer[position + 1] = right, left
                    right.order, left.order = position, position + 1
                    if swapped_cost < cost:
                        affected |= {rank - 1, rank, rank + 1}
        worklist = affected - {-1, len(layers)}


def _pair_costs(left: Vertex, right: Vertex) -> tuple[float, float]:
    """Returns the cost of the crossings between the edges of two vertices as they stand, and if they were swapped."""
    cost = swapped_cost = 0.0
    for of_left, of_right in ((left.predecessors, right.predecessors), (left.successors, right.successors)):
        for a, a_port, _ in of_left:
            for b, b_port, _ in of_right:
                gap = a.order - b.order or a_port - b_port
                weight = _REORDERING_COST if a is b and not a.is_open else 1
                if gap > 0:
                    cost += weight
                elif gap < 0:
                    swapped_cost += weight
    return cost, swapped_cost
