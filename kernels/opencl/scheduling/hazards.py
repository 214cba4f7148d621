"""Finds the reads that would keep a Put, a Loop or a Case from taking over an operand's buffer.

A small read of such an operand is done first and gets a buffer, which costs less than a copy of the whole operand.
"""

import math
from collections.abc import Sequence

from kernels.primitives.nodes import Case, Loop, Node, Put, Take
from kernels.transforms.ranges import unaliased

_OVERWRITERS = {Put, Loop, Case}


def deadlines(nodes: Sequence[Node], has_writable_inputs: bool) -> dict[int, int]:
    """Maps each small read of a tensor that may be overwritten to the node that would overwrite it."""
    overwriters: dict[int, int] = {}
    for position in [k for k, node in enumerate(nodes) if type(node.primitive) in _OVERWRITERS]:
        for old in (unaliased(nodes, k) for k in _overwritten(nodes[position])):
            if not nodes[old].primitive.is_data or (has_writable_inputs and nodes[old].is_input):
                overwriters[old] = position
    viewed = {old: old for old in overwriters}  # This maps those tensors, and the views of them, to the tensors.
    found: dict[int, int] = {}
    for position in range(min(overwriters, default=len(nodes)), len(nodes)):
        node = nodes[position]
        if not node.operands or node.operands[0] not in viewed:
            continue
        old = viewed[node.operands[0]]
        size, whole = math.prod(node.shape), math.prod(nodes[old].shape)
        if node.primitive.is_view:
            viewed.setdefault(position, old)
        if size <= whole if isinstance(node.primitive, Take) else node.primitive.is_view and size < whole:
            found[position] = overwriters[old]
    return found


def _overwritten(node: Node) -> Sequence[int]:
    if isinstance(node.primitive, Loop):
        return node.operands[2 : 2 + node.primitive.carried_count]
    return node.operands[:1] if isinstance(node.primitive, Put) else node.operands[1:]


def hoisted(nodes: Sequence[Node], deadlines: dict[int, int]) -> dict[int, set[int]]:
    """Maps each node that overwrites a tensor to the later nodes that can go before it, so as to read that in time."""
    found: dict[int, set[int]] = {}
    for read, overwriter in deadlines.items():
        needed, pending = set[int](), [read]
        while pending and overwriter not in needed:
            if (position := pending.pop()) >= overwriter and position not in needed:
                needed.add(position)
                pending += nodes[position].operands
        if needed and overwriter not in needed:
            found.setdefault(overwriter, set()).update(needed)
    return found
