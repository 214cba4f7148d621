"""Lowers collectives, which exchange tensors between replicas. The replicas are simulated on the one device."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ir.analysis.meshes import mesh_groups
from ir.core import Op
from ir.module import Module
from kernels.algebra.arrays import convert, full, split
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Replicated, TracedValue
from kernels.primitives.builders import apply, concatenate, constant, on_elements
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

_GROUPING = "replica_groups channel_handle channel_id use_global_device_ids"
_GROUP_ATTRIBUTES = ("replica_groups", "source_target_pairs")
Exchange = Callable[[list[Tensor]], Sequence[Tensor]]  # This maps what a group's members hold to what each receives.


def replica_count(module: Module, ops: Iterable[Op]) -> int:
    """Returns how many replicas to simulate for some ops.

    That is one, unless some op tells replicas apart. Then it is as many as the module states or its collectives name.
    """
    ops = list(ops)
    if any(op.name == "sdy.manual_computation" for op in ops):  # It simulates its own devices, and hides them.
        return 1
    named = max(map(_replicas_named, ops), default=0)
    if not named:
        return 1
    stated = int(module.op.get("mhlo.num_replicas", 1)) * int(module.op.get("mhlo.num_partitions", 1))
    return max(stated, named)


def _replicas_named(op: Op) -> int:
    """Returns the fewest replicas that an op needs, or 0 if it treats all replicas alike."""
    if op.name == "tf.CollectiveAssignGroupV2":
        return _largest_constant(op, operand=0) + 1
    if op.name.startswith("tf.Collective"):
        return _largest_constant(op, operand=1)
    has_groups = not op.attributes.keys().isdisjoint(_GROUP_ATTRIBUTES)
    if not has_groups and not op.name.endswith(("replica_id", "partition_id", "CrossReplicaSum")):
        return 0
    groups = [op.get(attribute) for attribute in _GROUP_ATTRIBUTES]
    return max((int(ids.max(initial=0)) + 1 for ids in groups if isinstance(ids, np.ndarray)), default=1)


def _largest_constant(op: Op, operand: int) -> int:
    """Returns a TensorFlow collective's `group_size` or else the largest number in an operand, or 1 if unknown."""
    numbers = op.get("group_size")
    if not numbers:
        producer = op.operands[operand].producer if operand < len(op.operands) else None
        numbers = producer.get("value", 1) if producer else 1
    return int(np.asarray(numbers).max(initial=0))


def _partition_count(context: LoweringContext) -> int:
    if context.replicas.is_mesh:
        return context.replicas.count
    return int(max(op.get("mhlo.num_partitions", 1) for op in context.op.ancestors()))


def _device_groups(rows: list[list[int]], context: LoweringContext) -> list[list[int]]:
    """Maps groups of ids to groups of devices. The op's channel says whether an id is a replica or a partition."""
    count, partitions = context.replicas.count, _partition_count(context)
    if partitions == 1 or count % partitions or context.op.dialect == "tf" or context.op.get("use_global_device_ids"):
        return rows or [list(range(count))]
    replicas = count // partitions
    if any(op.get("mhlo.num_replicas", 1) > replicas for op in context.op.ancestors()):
        raise Unsupported(f"{count} simulated devices are too few for {partitions} partitions of each replica")
    channel = context.fields("channel_handle")
    has_channel = channel.get("handle", channel.get("channel_id", 0)) > 0
    if has_channel and context.mnemonic.startswith(("all_to_all", "collective_")):
        rows = rows or [list(range(partitions))]
        return [[replica * partitions + k for k in row] for row in rows for replica in range(replicas)]
    rows = rows or [list(range(replicas))]
    if has_channel:
        return [[k * partitions + partition for partition in range(partitions) for k in row] for row in rows]
    return [[k * partitions + partition for k in row] for row in rows for partition in range(partitions)]


def _in_groups(operand: TracedValue, context: LoweringContext, exchange: Exchange, groups: Any = None) -> TracedValue:
    """Applies `exchange` within each group of replicas. A replica that is in no group receives zeros."""
    if groups is None:
        groups = context.op.get("replica_groups", [])
    if isinstance(groups, dict):
        groups = mesh_groups(context.op)
    groups = np.asarray(groups)
    rows = [[member for member in row if member >= 0] for row in groups.tolist()] if groups.size else []
    copies = context.replicas.copies_of(operand)
    received: dict[int, Tensor] = {}
    for members in _device_groups(rows, context):
        if max(members) >= len(copies):
            raise Unsupported(f"it names replica {max(members)}, but there are only {len(copies)}")
        received.update(zip(members, exchange([copies[member] for member in members]), strict=True))
    like = next(iter(received.values()))
    return _replicated([received.get(replica) or full(like.shape, 0, like.dtype) for replica in range(len(copies))])


def _replicated(copies: list[Tensor]) -> TracedValue:
    return Replicated(tuple(copies)) if len(copies) > 1 else copies[0]


def _reduce(xs: list[Tensor], context: LoweringContext) -> Tensor:
    """Reduces the members' tensors with the op's region."""
    dtype = context.op.body.arguments[0].type.dtype or xs[0].dtype
    return reduce(lambda a, b: on_elements(context.combiner(), [a, b]), [convert(x, dtype) for x in xs])


def _split_evenly(x: Tensor, axis: int, count: int) -> list[Tensor]:
    return split(x, axis, [x.shape[axis] // count] * count)


@lowers("hlo.replica_id", raw=True)
def replica_id(*, context: LoweringContext) -> TracedValue:
    """Numbers the replicas. Where a module is partitioned, each simulated device is one partition of one replica."""
    partitions = _partition_count(context)
    return _replicated([constant(device // partitions, context.dtype()) for device in range(context.replicas.count)])


@lowers("hlo.partition_id", raw=True)
def partition_id(*, context: LoweringContext) -> TracedValue:
    partitions = _partition_count(context)
    return _replicated([constant(device % partitions, context.dtype()) for device in range(context.replicas.count)])


@lowers("hlo.all_reduce", raw=True, reads=_GROUPING)
def all_reduce(*operands: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return [_in_groups(operand, context, lambda xs: [_reduce(xs, context)] * len(xs)) for operand in operands]


@lowers("hlo.cross-replica-sum tf.CrossReplicaSum", raw=True, reads=_GROUPING)
def cross_replica_sum(operand: TracedValue, groups: Tensor | None = None, *, context: LoweringContext) -> TracedValue:
    assignment = concretize(groups) if groups else None
    return _in_groups(operand, context, lambda xs: [sum(xs[1:], xs[0])] * len(xs), assignment)


@lowers("tf.CollectiveAssignGroupV2", raw=True)
def assign_group(
    assignment: Tensor, _: TracedValue, base_key: Tensor, *, context: LoweringContext
) -> list[TracedValue]:
    """Returns the group size, and each replica's group key. Each simulated replica is the device of its own number."""
    rows = {member: row for row, members in enumerate(concretize(assignment).tolist()) for member in members}
    keys = tuple(base_key + rows[replica] for replica in range(context.replicas.count))
    return [constant(assignment.shape[1], base_key.dtype), Replicated(keys)]


@lowers("tf.CollectiveReduce tf.CollectiveReduceV2", raw=True, reads="group_size")
def collective_reduce(
    operand: TracedValue, *size_and_keys: TracedValue, context: LoweringContext, merge_op: str, final_op: str
) -> TracedValue:
    """Reduces over the replicas that share a key. If all share one, they form groups of the stated size, in order."""
    size = context.op.get("group_size")
    order = np.arange(context.replicas.count)
    if size_and_keys:
        size = int(concretize(context.replicas.copies_of(size_and_keys[0])[0]))
        keys = size_and_keys[1]
        if isinstance(keys, Replicated) and all(key.is_fixed for key in keys.copies):
            order = np.argsort([int(concretize(key)) for key in keys.copies], kind="stable")
    function = {"Add": "add", "Mul": "multiply", "Min": "minimum", "Max": "maximum"}[merge_op]

    def exchange(xs: list[Tensor]) -> list[Tensor]:
        total = reduce(lambda a, b: apply(function, a, b), xs)
        return [total / size if final_op == "Div" else total] * len(xs)

    return _in_groups(operand, context, exchange, order.reshape(-1, size))


@lowers("hlo.reduce_scatter", raw=True, reads=_GROUPING)
def reduce_scatter(operand: TracedValue, *, context: LoweringContext, scatter_dimension: int) -> TracedValue:
    return _in_groups(operand, context, lambda xs: _split_evenly(_reduce(xs, context), scatter_dimension, len(xs)))


@lowers("hlo.all_gather", raw=True, reads=_GROUPING)
def all_gather(*operands: TracedValue, context: LoweringContext, all_gather_dim: int) -> list[TracedValue]:
    return [
        _in_groups(operand, context, lambda xs: [concatenate(xs, all_gather_dim)] * len(xs)) for operand in operands
    ]


@lowers("hlo.all_to_all", raw=True, reads=_GROUPING)
def all_to_all(
    *operands: TracedValue, context: LoweringContext, split_dimension: int, concat_dimension: int
) -> list[TracedValue]:
    def exchange(xs: list[Tensor]) -> list[Tensor]:
        sent = (_split_evenly(x, split_dimension, len(xs)) for x in xs)
        return [concatenate(received, concat_dimension) for received in zip(*sent, strict=True)]

    return [_in_groups(operand, context, exchange) for operand in operands]


@lowers("hlo.collective_broadcast", raw=True, reads=_GROUPING)
def broadcast(operand: TracedValue, *, context: LoweringContext) -> TracedValue:
    return _in_groups(operand, context, lambda xs: xs[:1] * len(xs))


@lowers("hlo.collective_permute", raw=True, reads=_GROUPING)
def permute(operand: TracedValue, *, context: LoweringContext, source_target_pairs: Any) -> TracedValue:
    sources = {target: source for source, target in np.reshape(source_target_pairs, (-1, 2)).tolist()}

    def exchange(xs: list[Tensor]) -> list[Tensor]:
        return [xs[sources[k]] if k in sources else full(x.shape, 0, x.dtype) for k, x in enumerate(xs)]

    return _in_groups(operand, context, exchange, groups=[])
