"""Finds the edges between the nodes of a graph: uses of values, control dependencies, and branches between blocks."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from explorer.graph.groups import GraphItem, Group
from explorer.graph.hierarchy import Hierarchy
from explorer.graph.leaves import drawn_value, is_single_op_island
from ir.analysis.subgraph import is_control, is_wrapper
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait


class Edge(NamedTuple):
    """An Edge joins two nodes. Only a data edge has a value."""

    source: GraphItem
    target: GraphItem
    value: Value | None
    kind: Literal["data", "control", "branch"]


def edges_of(hierarchy: Hierarchy) -> Iterator[Edge]:
    """Yields the edges of each op in program order, and those of its operands in their order."""
    nodes, inlined = hierarchy.nodes, hierarchy.inlined
    ops_by_label = {(op.block, op.label): op for op in hierarchy.ops if op.label and nodes.get(op) is op}
    last_writes: dict[tuple[Value, Block | None], Op] = {}
    for op in hierarchy.ops:
        node = nodes.get(op)
        if node is None or op in inlined.ops:
            continue
        if node is not op and isinstance(node, Op) and op is not node.parent:
            continue  # It is drawn as a part of another op.
        for value in op.operands:
            if value.producer and value.producer.regions:
                value = drawn_value(value)
            if value in inlined.roots:
                continue
            if source := _defining_node(value, hierarchy):
                yield Edge(source, node, None, "control") if is_control(value) else Edge(source, node, value, "data")
            # In MLIR, only program order says that an op sees the write to its variable above it.
            if "resource" in value.type.element and node is op and not (op.is_node or op.has_trait(Trait.RETURN_LIKE)):
                write = last_writes.get((value, op.block))
                if write and write is not op:
                    yield Edge(write, op, None, "control")
                if not op.results:
                    last_writes[value, op.block] = op
        for label in op.controls:
            if control_input := ops_by_label.get((op.block, label)):
                yield Edge(control_input, node, None, "control")
        for label in op.successors:
            if successor := _successor_group(op, label, hierarchy):
                yield Edge(node, successor, None, "branch")


def _defining_node(value: Value, hierarchy: Hierarchy) -> GraphItem | None:
    """Returns the node that a value's edges leave from. For a wrapper's result, that is the terminator inside it."""
    op = value.producer
    if op is None:
        return value if value in hierarchy.parents else None
    if op.regions and is_wrapper(op) and op.body.last and op.body.last.has_trait(Trait.RETURN_LIKE):
        if is_single_op_island(op) and op.body.first in hierarchy.inlined.ops:
            return None
        return hierarchy.nodes.get(op.body.last)
    return hierarchy.nodes.get(op)


def _successor_group(branch: Op, label: str, hierarchy: Hierarchy) -> Group | None:
    """Returns the group of the block that a branch names."""
    blocks = branch.block.region.blocks if branch.block else []
    first_op = next((block.first for block in blocks if block.label == label), None)
    if first_op is None or first_op not in hierarchy.nodes:
        return None
    return next((group for group in hierarchy.ancestors(hierarchy.nodes[first_op]) if group.kind == "region"), None)
