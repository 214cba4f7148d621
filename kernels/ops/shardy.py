"""Lowers Shardy's manual computations, whose bodies run once for each device of a mesh."""

from ir.analysis.meshes import Sharding, axis_names, shardings
from kernels.algebra.arrays import split
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Replicated, TracedValue
from kernels.primitives.builders import concatenate
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.tensor import Tensor


def _groups_by_dimension(x: Tensor, sharding: Sharding, manual: list[str]) -> dict[int, list[list[int]]]:
    """Maps each dimension that manual axes split to the groups of devices that hold its shards in order."""
    if sharding.is_unreduced:
        raise Unsupported("we do not implement unreduced axes")
    if len(sharding.dimensions) != x.rank:
        raise ShapeError(f"{x} has a sharding of rank {len(sharding.dimensions)}")
    splitting = ([axis for axis in axes if axis in manual] for axes in sharding.dimensions)
    return {dimension: sharding.mesh.groups(axes) for dimension, axes in enumerate(splitting) if axes}


def _to_shards(copies: list[Tensor], sharding: Sharding, manual: list[str]) -> list[Tensor]:
    for dimension, groups in _groups_by_dimension(copies[0], sharding, manual).items():
        count = len(groups[0])
        sizes = [copies[0].shape[dimension] // count] * count
        shards = {whole: split(whole, dimension, sizes) for whole in dict.fromkeys(copies)}
        positions = {device: position for group in groups for position, device in enumerate(group)}
        copies = [shards[whole][positions[device]] for device, whole in enumerate(copies)]
    return copies


def _from_shards(copies: list[Tensor], sharding: Sharding, manual: list[str]) -> list[Tensor]:
    for dimension, groups in _groups_by_dimension(copies[0], sharding, manual).items():
        joined: dict[int, Tensor] = {}
        for group in groups:
            joined.update(dict.fromkeys(group, concatenate([copies[device] for device in group], dimension)))
        copies = [joined[device] for device in range(len(copies))]
    return copies


@lowers("sdy.manual_computation", raw=True, reads="in_shardings out_shardings manual_axes")
def manual_computation(*operands: TracedValue, context: LoweringContext) -> list[TracedValue]:
    """Runs the body on shards. Along an axis that is not manual, each device holds it all and repeats the work."""
    inputs, outputs = shardings(context.op, "in_shardings"), shardings(context.op, "out_shardings")
    manual = axis_names(context.op.attributes["manual_axes"].text)
    if not manual:
        return context.region(0, operands)
    count = max((sharding.mesh.devices.size for sharding in (*inputs, *outputs)), default=1)
    replicas = context.replicas
    is_nested = replicas.count > 1
    if replicas.count not in (1, count) or any(op.get("mhlo.num_replicas", 1) > 1 for op in context.op.ancestors()):
        raise Unsupported(f"we cannot simulate its mesh of {count} devices among other replicas")

    def shard(value: TracedValue, sharding: Sharding) -> TracedValue:
        if value is None:  # A token is not sharded.
            return None
        shards = _to_shards(replicas.copies_of(value), sharding, manual)
        return Replicated(tuple(shards)) if len(set(shards)) > 1 else shards[0]

    def unshard(value: TracedValue, sharding: Sharding) -> TracedValue:
        if value is None:
            return None
        wholes = _from_shards(replicas.copies_of(value), sharding, manual)
        return Replicated(tuple(wholes)) if is_nested else wholes[sharding.mesh.devices.flat[0]]

    with replicas.as_mesh(count):
        results = context.region(0, [shard(*pair) for pair in zip(operands, inputs, strict=True)])
        return [unshard(*pair) for pair in zip(results, outputs, strict=True)]
