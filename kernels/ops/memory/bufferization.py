"""Lowers the ops that stand between tensors and memrefs, and the casts that a partial conversion leaves."""

from collections.abc import Sequence

from ir.builtin.types import Type
from kernels.algebra.bits import bitcast
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.memref_types import element_of, holding
from kernels.definitions.registry import lowers
from kernels.definitions.shaped_types import sizes_of
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import ShapeError, Unsupported, bit_width, is_integer
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import is_checking, poison_where, uninitialized

# These guide bufferization, and do not change what the ops give.
ignore_attributes("bufferization.alloc_tensor", "memory_space")
ignore_attributes("bufferization.to_buffer bufferization.to_memref", "read_only")
ignore_attributes("bufferization.to_tensor bufferization.materialize_in_destination", "restrict writable")

lowers("bufferization.dealloc_tensor")(lambda _: None)


@lowers("bufferization.alloc_tensor")
def alloc_tensor(*operands: Tensor, context: LoweringContext, operandSegmentSizes: Sequence[int]) -> Tensor:
    size_count, copy_count, _ = operandSegmentSizes
    type = context.op.results[0].type
    if type.encoding and "sparse" in type.encoding:
        raise Unsupported("sparse tensors cannot be run")
    if copy_count:
        return operands[size_count]
    shape = sizes_of(type, operands[:size_count])
    return uninitialized(shape, context.dtype(), "bufferization.alloc_tensor gives no values")


@lowers("bufferization.to_buffer bufferization.to_memref", on_bits=True)
def to_buffer(x: Tensor, *, context: LoweringContext) -> MemRef:
    is_read_only = "read_only" in context.op.attributes and is_checking()  # A run has a copy, which takes no harm.
    ref = holding(context.op.results[0].type, x, is_constant=is_read_only)
    ref.buffer.may_be_alias = True
    return ref


@lowers("bufferization.to_tensor", on_bits=True)
def to_tensor(ref: MemRef, *, context: LoweringContext) -> Tensor:
    """Reads the memref. If that is `writable`, bufferization may go on to overwrite it, which a check allows for."""
    name, buffer = context.op.name, ref.buffer
    x = ref.read(name)
    if "writable" in context.op.attributes and is_checking() and not buffer.is_constant:
        ref.write(poison_where(lambda: constant(True), x, f"{name} lets its buffer be overwritten"), name)
        buffer.is_forfeited = buffer.storage is buffer and x.size == buffer.size
    return x


@lowers("bufferization.clone")
def clone(ref: MemRef, *, context: LoweringContext) -> MemRef:
    return to_buffer(ref.read("bufferization.clone"), context=context)


@lowers("bufferization.materialize_in_destination", on_bits=True)
def materialize_in_destination(x: Tensor, destination: Tensor | MemRef, *, context: LoweringContext) -> list[Tensor]:
    if isinstance(destination, MemRef):
        destination.write(x, context.op.name)
        return []
    if x.shape != destination.shape:
        raise ShapeError(f"{x} does not fit in {destination}")
    return [x]


@lowers("bufferization.dealloc")
def dealloc(*operands: MemRef | Tensor, operandSegmentSizes: Sequence[int]) -> list[Tensor]:
    """Frees each buffer that is owned and not retained, once. Returns whether each retained one is owned."""
    refs = [operand for operand in operands if isinstance(operand, MemRef)]
    conditions = [operand for operand in operands if isinstance(operand, Tensor)]
    if list(operandSegmentSizes) != [len(conditions), len(conditions), len(refs) - len(conditions)]:
        raise ShapeError("it needs one condition for each memref that it frees")
    is_owned: dict[Buffer, Tensor] = {}
    for ref, condition in zip(refs, conditions, strict=False):
        buffer = ref.buffer.storage
        is_owned[buffer] = is_owned[buffer] | condition if buffer in is_owned else condition
    retained = [ref.buffer.storage for ref in refs[len(conditions) :]]
    for buffer, condition in is_owned.items():
        if buffer not in retained:
            buffer.free("bufferization.dealloc", condition)
    return [is_owned.get(buffer, constant(False)) for buffer in retained]


@lowers("builtin.unrealized_conversion_cast", on_bits=True)
def conversion_cast(*operands: TracedValue, context: LoweringContext) -> list[TracedValue]:
    """Runs a cast between types that hold the same bits in the same shape, such as `index` and `i64`."""
    op = context.op
    if len(operands) != len(op.results):
        raise Unsupported("only the conversion that made it knows what it means")
    pairs = zip(operands, op.operands, op.results, strict=True)
    return [_same_bits(operand, source.type, result.type) for operand, source, result in pairs]


def _same_bits(operand: TracedValue, source: Type, target: Type) -> TracedValue:
    if source == target:
        return operand
    if source.container == target.container:
        if isinstance(operand, MemRef) and element_of(source) == element_of(target) and source.layout == target.layout:
            if target.admits(operand.shape):
                return operand
        elif isinstance(operand, Tensor) and target.admits(operand.shape) and target.dtype is not None:
            are_integers = is_integer(operand.dtype) and is_integer(target.dtype)
            is_alike = operand.dtype == target.dtype or (
                are_integers and bit_width(operand.dtype) == bit_width(target.dtype)
            )
            if is_alike and not (source.quantization or target.quantization):
                return bitcast(operand, target.dtype)
    raise Unsupported(f"only the conversion that made it knows how {source} becomes {target}")
