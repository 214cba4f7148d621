"""The order within each layer, chosen so that few edges cross."""

import math
import random
from bisect import bisect_right

from explorer.graph.layout.cells import Cell, Layers
from ir.analysis.ordering import topological_sort

_OUT_OF_ORDER = 0.125  # the cost of operands that arrive out of order, against 1 for a crossing
_EFFORT = 80_000  # cells times sweeps; a small graph gets several fresh starts
_FEWEST_SWEEPS, _MOST_SWEEPS = 4, 48
_PATIENCE = 6  # sweeps without a gain, before a fresh start


def order(layers: Layers) -> None:
    """Sweep down and up, sorting each layer by where its neighbours are, and keep the best order seen."""
    best, fewest = layers, math.inf
    chance = random.Random(0)
    sweeps = max(_FEWEST_SWEEPS, min(_MOST_SWEEPS, _EFFORT // (1 + sum(map(len, layers)))))
    start = sweep = 0
    while sweeps > 0 and fewest >= (1 if start > 1 else _OUT_OF_ORDER):
        _start_depth_first(layers, "below" if start % 2 else "above", chance if start > 1 else None)
        start, sweep, patience, least = start + 1, start, _PATIENCE, math.inf
        while sweeps > 0 and patience and least:
            sweeps, sweep, patience = sweeps - 1, sweep + 1, patience - 1
            for layer in reversed(layers) if sweep % 2 else layers:
                if len(layer) > 1:
                    _sort(layer, "below" if sweep % 2 else "above", flips_ties=sweep % 4 > 1)
            _swap_neighbours(layers, swaps_ties=sweep % 4 > 1)
            if (count := sum(map(_count, layers))) < least:
                least, patience = count, _PATIENCE
            if count < fewest:
                best, fewest = [list(layer) for layer in layers], count
    layers[:] = best
    for layer in layers:
        _settle(layer)


def _start_depth_first(layers: Layers, side: str, chance: random.Random | None) -> None:
    """The order in which a walk from one end meets the cells, which draws any tree without a crossing."""

    def neighbours(cell: Cell) -> list[Cell]:
        found = [other for other, _, _ in sorted(getattr(cell, side), key=lambda link: link[2])]
        return chance.sample(found, len(found)) if chance else found

    cells = (cell for layer in (layers if side == "below" else reversed(layers)) for cell in layer)
    places = {cell: place for place, cell in enumerate(topological_sort(cells, neighbours))}
    for layer in layers:
        layer.sort(key=places.__getitem__)
        _settle(layer)


def _sort(layer: list[Cell], side: str, flips_ties: bool) -> None:
    """A cell with no neighbours on that side stays where it is."""

    def pull(cell: Cell) -> tuple[float, int]:
        neighbours = getattr(cell, side)
        mean = sum(other.order + port / (other.width + 1) for other, port, _ in neighbours) / len(neighbours)
        return mean, -cell.order if flips_ties else cell.order

    pulled = iter(sorted((cell for cell in layer if getattr(cell, side)), key=pull))
    layer[:] = [next(pulled) if getattr(cell, side) else cell for cell in layer]
    _settle(layer)


def _settle(layer: list[Cell]) -> None:
    hinted = iter(sorted((cell for cell in layer if cell.hint is not None), key=lambda cell: cell.hint or 0))
    layer[:] = [cell if cell.hint is None else next(hinted) for cell in layer]
    for position, cell in enumerate(layer):
        cell.order = position


def _count(layer: list[Cell]) -> float:
    ends: list[tuple[int, float]] = []
    count = 0.0
    links = ((c.order, own, other.order, far, other.is_open) for c in layer for other, far, own in c.below)
    for _, _, order, port, is_open in sorted(links):
        beside, beyond = bisect_right(ends, (order, port)), bisect_right(ends, (order, math.inf))
        count += len(ends) - beyond + (beyond - beside) * (1 if is_open else _OUT_OF_ORDER)
        ends.insert(beside, (order, port))
    return count


def _swap_neighbours(layers: Layers, swaps_ties: bool) -> None:
    """Swap cells side by side where that uncrosses edges. A tie moves a crossing along, to where it may be undone."""
    pending = set(range(len(layers)))
    for _ in range(_MOST_SWEEPS):
        improved = set()
        for rank in sorted(pending):
            layer = layers[rank]
            for at in range(len(layer) - 1):
                left, right = layer[at], layer[at + 1]
                if left.hint is None or right.hint is None:
                    now, then = _crossings_between(left, right)
                    if then < now or (swaps_ties and now and then == now):
                        layer[at], layer[at + 1], left.order, right.order = right, left, at + 1, at
                        improved |= {rank - 1, rank, rank + 1} if then < now else set()
        pending = improved - {-1, len(layers)}


def _crossings_between(left: Cell, right: Cell) -> tuple[float, float]:
    """As they stand, and if they were swapped."""
    now = then = 0.0
    for ours, theirs in ((left.above, right.above), (left.below, right.below)):
        for a, a_port, _ in ours:
            for b, b_port, _ in theirs:
                gap, cost = a.order - b.order or a_port - b_port, _OUT_OF_ORDER if a is b and not a.is_open else 1
                if gap > 0:
                    now += cost
                elif gap < 0:
                    then += cost
    return now, then
