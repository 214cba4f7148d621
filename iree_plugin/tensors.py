"""Restates IREE's ops on tensors and buffers, one by one, in MLIR's own dialects."""

from collections.abc import Callable, Sequence

from explorer.normalizing import Builder, Op, Type, Value, replace
from iree_plugin.shapes import (
    INDEX,
    memref_like,
    mixed,
    operand_groups,
    reshaped,
    shape_of,
    sizes_of,
    sliced,
    to_tensor,
)

Restatement = Callable[[Builder, Op], Sequence[Value]]
_RESTATEMENTS: dict[str, Restatement] = {}


def _restates(names: str) -> Callable[[Restatement], Restatement]:
    def register(restate: Restatement) -> Restatement:
        _RESTATEMENTS.update(dict.fromkeys(names.split(), restate))
        return restate

    return register


def restate_ops(function: Op, only: str = "") -> None:
    """Replaces each op that has a restatement here, or `only` those of one name."""
    for op in [op for op in function.walk() if only in ("", op.name)]:
        if (restate := _RESTATEMENTS.get(op.name)) and not op.is_opaque and not op.definition.meaning:
            replace(op, restate(Builder.before(op), op))


def _type(op: Op) -> Type:
    return op.results[0].type


@_restates("util.return")
def _return(builder: Builder, op: Op) -> Sequence[Value]:
    return builder.op("func.return", op.operands).results


@_restates("util.call")
def _call(builder: Builder, op: Op) -> Sequence[Value]:
    types = [result.type for result in op.results]
    return builder.op("func.call", op.operands, types, callee=op.attributes["callee"]).results


@_restates("util.optimization_barrier iree_tensor_ext.dispatch.workload.ordinal")
def _identity(_: Builder, op: Op) -> Sequence[Value]:
    return op.operands


@_restates("flow.tensor.tie_shape flow.tensor.clone")
@_restates("iree_tensor_ext.compute_barrier.start iree_tensor_ext.compute_barrier.end")
def _same_tensor(builder: Builder, op: Op) -> Sequence[Value]:
    return [reshaped(builder, op.operands[0], _type(op), op.operands[1:])]


@_restates("flow.tensor.reshape flow.tensor.encode")
def _reshape(builder: Builder, op: Op) -> Sequence[Value]:
    (source,), _, sizes = operand_groups(op)
    return [reshaped(builder, source, _type(op), sizes)]


@_restates("iree_encoding.set_encoding iree_encoding.unset_encoding")
def _encoding(builder: Builder, op: Op) -> Sequence[Value]:
    """An encoding says how a tensor will lie in memory, and changes no element."""
    return [builder.value("tensor.cast", op.operands[:1], _type(op))]


@_restates("flow.tensor.empty")
def _empty(builder: Builder, op: Op) -> Sequence[Value]:
    return [builder.value("tensor.empty", op.operands, _type(op))]


@_restates("flow.tensor.splat")
def _splat(builder: Builder, op: Op) -> Sequence[Value]:
    return [builder.value("tensor.splat", op.operands, _type(op))]


@_restates("flow.tensor.slice")
def _slice(builder: Builder, op: Op) -> Sequence[Value]:
    source, _, starts, lengths, _ = operand_groups(op)
    type = Type.tensor([None] * len(lengths), _type(op).element)
    part = sliced(builder, "tensor.extract_slice", source, type, starts, lengths, [1] * len(starts))
    return [builder.value("tensor.cast", [part], _type(op))]


@_restates("flow.tensor.update")
def _update(builder: Builder, op: Op) -> Sequence[Value]:
    (target,), _, starts, (update,), dynamic = operand_groups(op)
    sizes = sizes_of(update.type, iter(dynamic))
    return [sliced(builder, "tensor.insert_slice", [update, target], _type(op), starts, sizes, [1] * len(starts))]


@_restates("flow.dispatch.tie_shape")
def _tie_shape(builder: Builder, op: Op) -> Sequence[Value]:
    return [_sized(builder, op.operands[0], op.operands[1:])]


def _sized(builder: Builder, buffer: Value, dynamic: Sequence[Value]) -> Value:
    """Returns a view of a whole buffer, which traps unless the dynamic sizes that an op states are the buffer's."""
    if not dynamic:
        return buffer
    shape, type = shape_of(buffer.type), memref_like(buffer.type, is_view=True)
    axes = [builder.constant(axis) for axis, size in enumerate(shape) if size is None]
    actual = [builder.value("memref.dim", [buffer, axis], INDEX) for axis in axes]
    for sizes in (dynamic, actual):  # The first slice traps on a size that is too large, and the second on too small.
        whole = sizes_of(type, iter(sizes))
        buffer = sliced(builder, "memref.subview", [buffer], type, [0] * len(shape), whole, [1] * len(shape))
    return buffer


def _part(builder: Builder, op: Op, buffer: Value, type: Type) -> Value:
    """Returns the view of a buffer that a load or a store names."""
    buffer = _sized(builder, buffer, operand_groups(op)[-4])
    dynamic = iter([value for group in operand_groups(op)[-3:] for value in group])
    offsets, sizes, strides = (mixed(op.get(f"static_{name}"), dynamic) for name in ("offsets", "sizes", "strides"))
    is_whole = tuple(sizes) == shape_of(buffer.type) == type.shape
    if is_whole and all(offset == 0 for offset in offsets) and all(stride == 1 for stride in strides):
        return buffer
    return sliced(builder, "memref.subview", [buffer], memref_like(type, is_view=True), offsets, sizes, strides)


@_restates("iree_tensor_ext.dispatch.tensor.load")
def _load(builder: Builder, op: Op) -> Sequence[Value]:
    return [to_tensor(builder, _part(builder, op, op.operands[0], _type(op)), _type(op))]


@_restates("iree_tensor_ext.dispatch.tensor.store")
def _store(builder: Builder, op: Op) -> Sequence[Value]:
    tensor, buffer = op.operands[:2]
    part = _part(builder, op, buffer, tensor.type)
    return builder.op("bufferization.materialize_in_destination", [tensor, part]).results


@_restates("iree_codegen.load_from_buffer")
def _load_from_buffer(builder: Builder, op: Op) -> Sequence[Value]:
    return [to_tensor(builder, op.operands[0], _type(op))]


@_restates("iree_codegen.store_to_buffer")
def _store_to_buffer(builder: Builder, op: Op) -> Sequence[Value]:
    return builder.op("bufferization.materialize_in_destination", op.operands).results
