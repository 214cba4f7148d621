"""The nodes of one kernel, cut loose from their graph. Groups that are equal share a kernel."""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from kernels.primitives.graph import Node

Group = tuple[Node, ...]  # inputs stand for buffers, and the last node is the result


class Body(NamedTuple):
    """That of a reduction or a scatter, in a form that can be hashed."""

    nodes: Group
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    output: int  # which accumulator the node gives

    @property
    def function(self) -> str:
        """If it is just one function of its two arguments."""
        last = self.nodes[-1]
        is_plain = len(self.nodes) == 3 and self.outputs == (2,) and sorted(last.operands) == sorted(self.inputs)
        return last.params if is_plain and last.primitive == "map" else ""


def cut_out(graph_nodes: Sequence[Node], root: Node, buffers: Container[int]) -> tuple[Group, list[int], list[int]]:
    """The group that computes `root`, the buffers that it reads, and the nodes that it holds."""
    nodes: list[Node] = []
    numbers: dict[int, int] = {}
    reads: list[int] = []
    members: list[int] = []

    def add(position: int) -> int:
        if position not in numbers:
            node = graph_nodes[position]
            if position in buffers:
                own = Node("input", (), len(reads), (math.prod(node.shape),), node.dtype)
                reads.append(position)
                if len(node.shape) != 1:  # its users may need its shape
                    nodes.append(own)
                    own = Node("reshape", (len(nodes) - 1,), None, node.shape, node.dtype)
            else:
                own = _hashable(node, tuple(map(add, node.operands)))
                members.append(position)
            numbers[position] = len(nodes)
            nodes.append(own)
        return numbers[position]

    nodes.append(_hashable(root, tuple(map(add, root.operands))))
    return tuple(nodes), reads, members


def _hashable(node: Node, operands: tuple[int, ...]) -> Node:
    primitive, params = node.primitive, node.params
    if primitive == "index":
        primitive, params = "reshape", None
    elif primitive == "constant":
        params = params.tobytes()
    elif primitive in ("put", "reduce"):
        body = params.body
        nodes = tuple(_hashable(inner, inner.operands) for inner in body.nodes)
        params = Body(nodes, tuple(body.inputs), tuple(body.outputs), params.output)
    return Node(primitive, operands, params, node.shape, node.dtype)


def anchor_of(nodes: Sequence[Node]) -> int:
    """The node that decides the kernel's loops. What follows it is done to each of its elements."""
    return next((k for k, node in enumerate(nodes) if node.primitive in ("matmul", "put", "reduce")), len(nodes) - 1)
