"""Extracts the nodes of one kernel from their graph. Groups that are equal share a kernel."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache

from kernels.primitives.nodes import RESHAPE, Node, Placeholder, Put, Take

# Each Placeholder stands for a buffer, and its key is that argument's number. The last node is the result.
FusionGroup = tuple[Node, ...]
WIDEST = 16  # No vector has more lanes.


@dataclass(frozen=True)
class TakeWithin(Take):
    """A TakeWithin is a Take whose offsets scheduling has proven to be in bounds."""


@dataclass(frozen=True)
class PutWithin(Put):
    """A PutWithin is a Put whose offsets scheduling has proven to be in bounds."""

    skew: int = 0  # Each run of consecutive offsets is likely to start so far past a multiple of `WIDEST` elements.


def extract_group(
    graph_nodes: Sequence[Node], root: Node, buffers: Container[int]
) -> tuple[FusionGroup, list[int], list[int]]:
    """Returns the group that computes `root`, the buffers that it reads, and the other nodes that it computes."""
    nodes: list[Node] = []
    numbers: dict[int, int] = {}
    reads: list[int] = []
    members: list[int] = []

    def add(position: int) -> int:
        if position not in numbers:
            node = graph_nodes[position]
            if position in buffers:
                own = Node(_argument(len(reads)), (), (math.prod(node.shape),), node.dtype)
                reads.append(position)
                if len(node.shape) != 1:  # Its users may need its shape.
                    nodes.append(own)
                    own = Node(RESHAPE, (len(nodes) - 1,), node.shape, node.dtype)
            else:
                own = copied(node)
                members.append(position)
            numbers[position] = len(nodes)
            nodes.append(own)
        return numbers[position]

    def copied(node: Node) -> Node:
        primitive = RESHAPE if node.primitive.is_alias else node.primitive
        return Node(primitive, tuple(map(add, node.operands)), node.shape, node.dtype)

    nodes.append(copied(root))
    return tuple(nodes), reads, members


_argument = cache(Placeholder)  # Groups compare faster if they hold the same objects.


def buffer_name(node: Node) -> str:
    """Returns the name of the kernel's parameter for an input of a group."""
    assert isinstance(node.primitive, Placeholder)
    return f"in{node.primitive.key}"


def anchor_of(nodes: Sequence[Node]) -> int:
    """Returns the position of the node that decides the kernel's loops. The nodes after it are its epilogue."""
    return next((k for k, node in enumerate(nodes) if node.primitive.accumulates), len(nodes) - 1)
