"""Moves tensor work that is the same in every iteration out of sequential loops. Only a fused run does so.

Views, scalars and arithmetic on indices stay, since a kernel has them for less than it takes to read them back.
"""

import math
from dataclasses import replace

from kernels.primitives.nodes import PLACEHOLDER, Case, Graph, Loop, Map, Node, Put, regions_of
from kernels.transforms.ranges import bounds_of
from kernels.transforms.rebuild import Rebuilder, needed, with_regions, without_dead_nodes


def hoisted(graph: Graph) -> Graph:
    return _Hoister(graph).rebuild() if any(regions_of(node.primitive) for node in graph.nodes) else graph


class _Hoister(Rebuilder):
    def rewrite(self, position: int, node: Node) -> int:
        if not (regions := regions_of(node.primitive)):
            return self.add(node)
        primitive = with_regions(node.primitive, list(map(hoisted, regions)))
        if not isinstance(primitive, Loop) or primitive.is_parallel or not (chosen := _worth_hoisting(primitive)):
            return self.add(node._replace(primitive=primitive))
        body, own = primitive.body, 1 + primitive.carried_count
        moved = dict(zip(body.inputs[own:], node.operands[1 + own :], strict=True))
        for k, is_needed in enumerate(needed(body, chosen)):
            if is_needed and k not in moved:
                moved[k] = self.add(body.nodes[k]._replace(operands=tuple(moved[j] for j in body.nodes[k].operands)))
        primitive = replace(primitive, body=without_dead_nodes(_Capturer(body, chosen).rebuild()))
        return self.add(node._replace(primitive=primitive, operands=(*node.operands, *(moved[k] for k in chosen))))


class _Capturer(Rebuilder):
    """A _Capturer turns some nodes into new inputs."""

    def __init__(self, old: Graph, chosen: list[int]) -> None:
        super().__init__(old)
        self._chosen = dict.fromkeys(chosen)

    def rewrite(self, position: int, node: Node) -> int:
        return self.add(Node(PLACEHOLDER, (), node.shape, node.dtype) if position in self._chosen else node)

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        inputs += [self.moved[k] for k in self._chosen]


def _worth_hoisting(loop: Loop) -> list[int]:
    """Returns the last invariant nodes that do real work, before what changes in each iteration."""
    body = loop.body
    varying = set(body.inputs[: 1 + loop.carried_count])
    held: dict[int, int] = {}  # Each invariant node has at most so many distinct elements.
    for position, node in enumerate(body.nodes):
        size = math.prod(node.shape)
        # A Put is left where it is, as it may be the start of a buffer that each iteration updates in place.
        if (
            position in varying
            or isinstance(node.primitive, (Put, Loop, Case))
            or not varying.isdisjoint(node.operands)
        ):
            varying.add(position)
        elif node.primitive.is_view or isinstance(node.primitive, Map):
            held[position] = min(size, max(held[k] for k in node.operands))
        else:
            held[position] = size
    chosen, seen, pending = [], set(), list(body.outputs)
    while pending:
        if (position := pending.pop()) in seen:
            continue
        seen.add(position)
        node = body.nodes[position]
        size = math.prod(node.shape)
        is_cheap = node.primitive.is_view or size == 1 or (isinstance(node.primitive, Map) and bounds_of(node.dtype))
        is_work = node.operands and held.get(position) == size and (node.primitive.is_reduction or not is_cheap)
        if is_work:
            chosen.append(position)
        else:
            pending += node.operands
    return sorted(chosen)
