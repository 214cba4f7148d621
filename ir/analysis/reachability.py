"""Finds the ops that are reachable from others, through their regions and callees."""

from collections.abc import Iterable, Iterator

import numpy as np

from ir.analysis.calls import callees
from ir.analysis.subgraph import unwrapped
from ir.core import Op
from ir.module import Module

_GROUPS = {"replica_groups", "source_target_pairs"}


def reached(ops: Iterable[Op], functions: dict[str, Op]) -> Iterator[tuple[Op, Op]]:
    """Yields `ops` and the ops in their regions and callees, each with the first of `ops` that leads to it."""
    unseen = dict(functions)
    for outermost in ops:
        pending = [outermost]
        while pending:
            op = pending.pop()
            yield op, outermost
            if op.regions:
                pending += unwrapped(op.children())
            for name in callees(op):
                if name in unseen:
                    pending += unwrapped(unseen.pop(name).body)


def replica_count(module: Module, ops: Iterable[Op]) -> int:
    """One, unless some op tells replicas apart. Then as the module states it, or as many as its collectives name."""
    ops = list(ops)
    if any(op.name == "sdy.manual_computation" for op in ops):  # It simulates its own devices, and hides them.
        return 1
    counts = [count for op in ops if (count := _replicas_named(op))]
    stated = int(module.op.get("mhlo.num_replicas", 1)) * int(module.op.get("mhlo.num_partitions", 1))
    return max(stated, *counts) if counts else 1


def _replicas_named(op: Op) -> int:
    """0 for an op that treats all replicas alike."""
    if op.name.startswith("tf.Collective"):
        is_assignment = op.name == "tf.CollectiveAssignGroupV2"
        given = next((value.producer for value in op.operands[0 if is_assignment else 1 :]), None)
        numbers = np.asarray(op.get("group_size") or (given.get("value", 1) if given else 1))
        return int(numbers.max(initial=0)) + is_assignment
    if _GROUPS.isdisjoint(op.attributes) and not op.name.endswith(("replica_id", "partition_id", "CrossReplicaSum")):
        return 0
    groups = (group for key in _GROUPS if isinstance(group := op.get(key), np.ndarray))
    return max((int(group.max(initial=0)) + 1 for group in groups), default=1)
