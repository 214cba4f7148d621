"""Cuts a changed region out of both sides, with free inputs in the place of the values that they share."""

import math
from collections.abc import Collection, Hashable
from functools import cache, lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from explorer.checking.sweeping.classes import Classes
from explorer.checking.tracing.numbering import Numbering
from explorer.checking.tracing.paths import TracedPath
from ir.analysis.ordering import topological_sort
from kernels.primitives.dtypes import Shape
from kernels.primitives.nodes import RESHAPE, Constant, Map, Node, Placeholder, Poison, Put, Reshape, Restride, Take
from kernels.reference import operations

_View = tuple[Restride, Shape]


class Region(NamedTuple):
    """A Region is a graph of its own, in which two nodes should be equal."""

    nodes: list[Node]
    outputs: tuple[int, int]
    exact: frozenset[int] = frozenset()  # These two are as in a `TracedPath`.
    contractible: frozenset[int] = frozenset()

    @property
    def is_indexed_by_inputs(self) -> bool:
        varying: set[int] = set()
        for position, node in enumerate(self.nodes):
            if isinstance(node.primitive, (Put, Take)) and node.operands[1] in varying:
                return True
            if node.is_input or not varying.isdisjoint(node.operands):
                varying.add(position)
        return False

    @property
    def is_identical(self) -> bool:
        numbering, numbers = Numbering(), list[int]()
        for node in self.nodes:
            numbers.append(numbering.simplified(node._replace(operands=tuple(numbers[k] for k in node.operands))))
        return numbers[self.outputs[0]] == numbers[self.outputs[1]]


def cut_out(classes: Classes, path: TracedPath, pair: tuple[int, int], cut: Collection[int]) -> tuple[Region, Hashable]:
    """Returns the region between some leaders and a pair of nodes, and a key that equal regions share."""
    numbering, leaders = classes.numbering, classes.leaders
    nodes: list[Node] = []
    kinds: list[Hashable] = []
    positions: dict[int, int] = {}

    def added(node: Node, kind: Hashable) -> int:
        nodes.append(node)
        kinds.append((kind, node.operands, node.shape, node.dtype))
        return len(nodes) - 1

    def shaped(number: int, shape: Shape) -> int:
        position = positions[leaders[number]]
        node = nodes[position]
        return position if node.shape == shape else added(Node(RESHAPE, (position,), shape, node.dtype), RESHAPE)

    def operands(number: int) -> list[int]:
        return [] if number in cut else [leaders[k] for k in numbering.nodes[number].operands]

    for number in topological_sort([leaders[k] for k in pair], operands):
        node = numbering.nodes[number]
        if number in cut:
            positions[number] = added(Node(Placeholder(len(nodes)), (), node.shape, node.dtype), None)
        else:
            own = tuple(shaped(k, numbering.nodes[k].shape) for k in node.operands)
            # A node that was folded to a constant still has the kind that it was made with.
            kind = (number,) if isinstance(node.primitive, Constant) else numbering.kinds[number]
            positions[number] = added(node._replace(operands=own), kind)
    old, new = (shaped(k, numbering.nodes[pair[0]].shape) for k in pair)
    exact, contractible = (
        frozenset(position for k, position in positions.items() if k in flagged and k not in cut)
        for flagged in (path.exact, path.contractible)
    )
    return Region(nodes, (old, new), exact, contractible), (tuple(kinds), old, new, exact, contractible)


def on_scalars(region: Region) -> Region | None:
    """Returns a region that only maps and moves elements as a function of scalars, which costs far less to search.

    It has an input for each way in which a tensor is read, so what holds for it holds for every element.
    """
    if not all(isinstance(n.primitive, (Constant, Map, Placeholder, Poison, Reshape, Restride)) for n in region.nodes):
        return None
    nodes: list[Node] = []
    sources: list[int] = []  # Each node has the one of the region that it stands for.

    @cache
    def scalar(position: int, views: tuple[_View, ...]) -> int:
        primitive, operands, shape, dtype = region.nodes[position]
        if isinstance(primitive, (Reshape, Restride)):
            return scalar(operands[0], ((primitive, shape), *views) if isinstance(primitive, Restride) else views)
        if math.prod(shape) == 1 and isinstance(primitive, Constant):
            primitive = Constant(primitive.value.reshape(()))
        elif not operands:
            primitive = Placeholder((position, _digest(math.prod(shape), views)))
        nodes.append(Node(primitive, tuple(scalar(k, views) for k in operands), (), dtype))
        sources.append(position)
        return len(nodes) - 1

    old, new = (scalar(k, ()) for k in region.outputs)
    exact, contractible = (
        frozenset(k for k, source in enumerate(sources) if source in flagged)
        for flagged in (region.exact, region.contractible)
    )
    return Region(nodes, (old, new), exact, contractible)


@lru_cache(1024)
def _digest(size: int, views: tuple[_View, ...]) -> bytes:
    """Returns a key for the elements that some views, one after another, pick from a tensor."""
    if size == 1 or not views:
        return b""
    places = np.arange(size, dtype=np.uint32)
    for view, shape in views:
        places = operations.compute(Node(view, (0,), shape, places.dtype), [places])
    return blake2b(places.tobytes()).digest()
