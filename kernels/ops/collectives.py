"""Ops across replicas, which are simulated on the one device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any

import numpy as np

from ir.analysis.meshes import mesh_groups
from kernels.algebra.arrays import convert, full, split
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Replicated, TracedValue
from kernels.primitives.builders import apply, concatenate, constant, on_elements
from kernels.primitives.tensor import Tensor, Unsupported
from kernels.reference.concretize import concretize

_GROUPING = "replica_groups channel_handle channel_id use_global_device_ids"
Exchange = Callable[[list[Tensor]], Sequence[Tensor]]  # from what a group's members hold to what each gets
_mesh_size = ContextVar("mesh_size", default=0)  # It is set inside a manual computation.


@contextmanager
def partitioned(context: LoweringContext, count: int) -> Iterator[None]:
    """Simulates the `count` devices of a mesh, each as one partition, while a manual computation is lowered."""
    outer = context.tracer.replicas
    if outer not in (1, count) or any(op.get("mhlo.num_replicas", 1) > 1 for op in context.op.ancestors()):
        raise Unsupported(f"we cannot simulate its mesh of {count} devices among other replicas")
    context.tracer.replicas, token = count, _mesh_size.set(count)
    try:
        yield
    finally:
        context.tracer.replicas = outer
        _mesh_size.reset(token)


def copies_of(item: TracedValue, context: LoweringContext) -> list[Tensor]:
    return list(item.copies) if isinstance(item, Replicated) else [item] * context.tracer.replicas


def _partitions(context: LoweringContext) -> int:
    return _mesh_size.get() or int(max(op.get("mhlo.num_partitions", 1) for op in context.op.ancestors()))


def _devices(rows: list[list[int]], context: LoweringContext) -> list[list[int]]:
    """Turns groups of ids into groups of devices. The op's channel says whether an id is a replica or a partition."""
    count, partitions = context.tracer.replicas, _partitions(context)
    if partitions == 1 or count % partitions or context.op.dialect == "tf" or context.op.get("use_global_device_ids"):
        return rows or [list(range(count))]
    replicas = count // partitions
    if any(op.get("mhlo.num_replicas", 1) > replicas for op in context.op.ancestors()):
        raise Unsupported(f"{count} simulated devices are too few for {partitions} partitions of each replica")
    channel = context.fields("channel_handle")
    has_channel = channel.get("handle", channel.get("channel_id", 0)) > 0
    if has_channel and context.kind.startswith(("all_to_all", "collective_")):
        rows = rows or [list(range(partitions))]
        return [[replica * partitions + k for k in row] for row in rows for replica in range(replicas)]
    rows = rows or [list(range(replicas))]
    if has_channel:
        return [[k * partitions + partition for partition in range(partitions) for k in row] for row in rows]
    return [[k * partitions + partition for k in row] for row in rows for partition in range(partitions)]


def _in_groups(item: TracedValue, context: LoweringContext, exchange: Exchange, groups: Any = None) -> TracedValue:
    """A replica that is in no group gets zeros."""
    groups = context.op.get("replica_groups", []) if groups is None else groups
    if isinstance(groups, dict):
        groups = mesh_groups(context.op)
    copies, groups = copies_of(item, context), np.asarray(groups)
    got: dict[int, Tensor] = {}
    rows = [[member for member in row if member >= 0] for row in groups.tolist()] if groups.size else []
    for members in _devices(rows, context):
        if max(members) >= len(copies):
            raise Unsupported(f"it names replica {max(members)}, but there are only {len(copies)}")
        got.update(zip(members, exchange([copies[member] for member in members]), strict=True))
    like = next(iter(got.values()))
    results = [got.get(k) or full(like.shape, 0, like.dtype) for k in range(len(copies))]
    return Replicated(tuple(results)) if len(results) > 1 else results[0]


def _total(xs: list[Tensor], context: LoweringContext) -> Tensor:
    dtype = context.op.body.arguments[0].type.dtype or xs[0].dtype
    return reduce(lambda a, b: on_elements(context.combiner(), [a, b]), [convert(x, dtype) for x in xs])


def _shares(x: Tensor, axis: int, count: int) -> list[Tensor]:
    return split(x, axis, [x.shape[axis] // count] * count)


@lowers("hlo.replica_id hlo.partition_id", raw=True)
def own_number(*, context: LoweringContext) -> TracedValue:
    """Where a module is partitioned, each simulated device is one partition of one replica."""
    partitions = _partitions(context)
    places = (divmod(k, partitions)[context.kind.startswith("partition")] for k in range(context.tracer.replicas))
    numbers = tuple(constant(place, context.dtype()) for place in places)
    return Replicated(numbers) if len(numbers) > 1 else numbers[0]


@lowers("hlo.all_reduce", raw=True, reads=_GROUPING)
def all_reduce(*items: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return [_in_groups(item, context, lambda xs: [_total(xs, context)] * len(xs)) for item in items]


@lowers("hlo.cross-replica-sum tf.CrossReplicaSum", raw=True, reads=_GROUPING)
def cross_replica_sum(item: TracedValue, groups: Tensor | None = None, *, context: LoweringContext) -> TracedValue:
    return _in_groups(item, context, lambda xs: [sum(xs[1:], xs[0])] * len(xs), concretize(groups) if groups else None)


@lowers("tf.CollectiveAssignGroupV2", raw=True)
def assign_group(
    assignment: Tensor, _: TracedValue, base_key: Tensor, *, context: LoweringContext
) -> list[TracedValue]:
    """Each simulated replica is the device of its own number."""
    rows = {member: row for row, members in enumerate(concretize(assignment).tolist()) for member in members}
    keys = tuple(base_key + rows[replica] for replica in range(context.tracer.replicas))
    return [constant(assignment.shape[1], base_key.dtype), Replicated(keys)]


@lowers("tf.CollectiveReduce tf.CollectiveReduceV2", raw=True, reads="group_size")
def collective_reduce(
    item: TracedValue, *numbers: TracedValue, context: LoweringContext, merge_op: str, final_op: str
) -> TracedValue:
    """Replicas with one key form a group. If they all have one, they form groups of the stated size, in order."""
    size = int(concretize(copies_of(numbers[0], context)[0])) if numbers else context.op.get("group_size")
    order = np.arange(context.tracer.replicas)
    if numbers and isinstance(numbers[1], Replicated) and all(key.is_fixed for key in numbers[1].copies):
        order = np.argsort([int(concretize(key)) for key in numbers[1].copies], kind="stable")
    function = {"Add": "add", "Mul": "multiply", "Min": "minimum", "Max": "maximum"}[merge_op]

    def exchange(xs: list[Tensor]) -> list[Tensor]:
        total = reduce(lambda a, b: apply(function, a, b), xs)
        return [total / size if final_op == "Div" else total] * len(xs)

    return _in_groups(item, context, exchange, order.reshape(-1, size))


@lowers("hlo.reduce_scatter", raw=True, reads=_GROUPING)
def reduce_scatter(item: TracedValue, *, context: LoweringContext, scatter_dimension: int) -> TracedValue:
    return _in_groups(item, context, lambda xs: _shares(_total(xs, context), scatter_dimension, len(xs)))


@lowers("hlo.all_gather", raw=True, reads=_GROUPING)
def all_gather(*items: TracedValue, context: LoweringContext, all_gather_dim: int) -> list[TracedValue]:
    return [_in_groups(item, context, lambda xs: [concatenate(xs, all_gather_dim)] * len(xs)) for item in items]


@lowers("hlo.all_to_all", raw=True, reads=_GROUPING)
def all_to_all(
    *items: TracedValue, context: LoweringContext, split_dimension: int, concat_dimension: int
) -> list[TracedValue]:
    def exchange(xs: list[Tensor]) -> list[Tensor]:
        sent = (_shares(x, split_dimension, len(xs)) for x in xs)
        return [concatenate(received, concat_dimension) for received in zip(*sent, strict=True)]

    return [_in_groups(item, context, exchange) for item in items]


@lowers("hlo.collective_broadcast", raw=True, reads=_GROUPING)
def broadcast(item: TracedValue, *, context: LoweringContext) -> TracedValue:
    return _in_groups(item, context, lambda xs: xs[:1] * len(xs))


@lowers("hlo.collective_permute", raw=True, reads=_GROUPING)
def permute(item: TracedValue, *, context: LoweringContext, source_target_pairs: Any) -> TracedValue:
    sources = {target: source for source, target in np.reshape(source_target_pairs, (-1, 2)).tolist()}

    def exchange(xs: list[Tensor]) -> list[Tensor]:
        return [xs[sources[k]] if k in sources else full(x.shape, 0, x.dtype) for k, x in enumerate(xs)]

    return _in_groups(item, context, exchange, groups=[])
