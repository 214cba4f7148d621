"""Lowers TensorFlow's TensorList and TensorArray. The host keeps each list, and its elements stay tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernels.algebra.arrays import concrete_ints, full, split, stack, unstack
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TensorList, TracedValue
from kernels.primitives.builders import concatenate, constant
from kernels.primitives.dtypes import F32, I32, I64, Shape, ShapeError
from kernels.primitives.tensor import Tensor


@dataclass(eq=False)
class _TensorArray(TensorList):
    """This is a TensorArray, which owns the arrays of its gradients."""

    gradients: dict[str, TensorList] = field(default_factory=dict)  # There is one for each call of `tf.gradients`.


class _GradientArray(_TensorArray):
    """This is a TensorArray in which the writes to one element add up."""


def _static_shape(sizes: Any) -> Shape | None:
    """Returns the shape that a tensor or an attribute states, if it is fully static."""
    if isinstance(sizes, Tensor):
        sizes = concrete_ints(sizes) if sizes.rank else None
    if isinstance(sizes, Sequence) and all(isinstance(size, int) and size >= 0 for size in sizes):
        return tuple(sizes)
    return None


def _zero_element(tensors: TensorList, context: LoweringContext, shape: Tensor | None) -> Tensor:
    """Returns the zeros that an element reads as if it was never written."""
    if written := next(filter(None, tensors.elements), None):
        return full(written.shape, 0, written.dtype)
    op = context.op
    gives_one_element = context.mnemonic.startswith(("TensorArrayRead", "TensorListGetItem"))
    stated = op.results[0].type.shape if gives_one_element else None
    element_result = len(op.results) - 1 if "Pop" in context.mnemonic else 0
    for sizes in (tensors.shape, _static_shape(shape), _static_shape(op.get("element_shape")), _static_shape(stated)):
        if sizes is not None:
            return full(sizes, 0, context.dtype(element_result))
    raise ShapeError("nothing gives the shape of the list's elements")


def _read(
    tensors: TensorList, positions: Sequence[int], context: LoweringContext, shape: Tensor | None = None
) -> list[Tensor]:
    if outside := [k for k in positions if k not in range(len(tensors.elements))]:
        raise ShapeError(f"a list of {len(tensors.elements)} has no element {outside[0]}")
    return [tensors.elements[k] or _zero_element(tensors, context, shape) for k in positions]


def _write(tensors: TensorList, positions: Sequence[int], values: Sequence[Tensor], grows: bool) -> TensorList:
    for position, value in zip(positions, values, strict=True):
        if position < 0 or (position >= len(tensors.elements) and not grows):
            raise ShapeError(f"a list of {len(tensors.elements)} has no element {position}")
        tensors.elements += [None] * (position + 1 - len(tensors.elements))
        earlier = tensors.elements[position] if isinstance(tensors, _GradientArray) else None
        tensors.elements[position] = earlier + value if earlier else value
    return tensors


def _copy(tensors: TensorList) -> TensorList:
    return replace(tensors, elements=list(tensors.elements))


@lowers("tf.TensorListReserve")
def reserve(shape: Tensor, count: Tensor) -> TensorList:
    return TensorList([None] * concrete_ints(count)[0], _static_shape(shape))


@lowers("tf.EmptyTensorList")
def empty(shape: Tensor, _: Tensor) -> TensorList:
    return TensorList([], _static_shape(shape))


@lowers("tf.TensorListFromTensor")
def from_tensor(x: Tensor, _: Tensor) -> TensorList:
    return TensorList(list(unstack(x, 0)), x.shape[1:])


@lowers("tf.TensorListSplit")
def from_split(x: Tensor, shape: Tensor, lengths: Tensor) -> TensorList:
    return TensorList(list(split(x, 0, concrete_ints(lengths))), _static_shape(shape))


@lowers("tf.TensorListScatter tf.TensorListScatterV2")
def from_rows(x: Tensor, positions: Tensor, _: Tensor, count: Tensor | None = None) -> TensorList:
    size = concrete_ints(count)[0] if count else 0
    return scatter_into(TensorList([None] * size, x.shape[1:]), x, positions)


@lowers("tf.TensorListScatterIntoExistingList")
def scatter_into(tensors: TensorList, x: Tensor, positions: Tensor) -> TensorList:
    return _write(_copy(tensors), concrete_ints(positions), unstack(x, 0), grows=True)


@lowers("tf.TensorListSetItem")
def set_item(
    tensors: TensorList, position: Tensor, value: Tensor, *, resize_if_index_out_of_bounds: bool = False
) -> TensorList:
    return _write(_copy(tensors), concrete_ints(position), [value], resize_if_index_out_of_bounds)


@lowers("tf.TensorListPushBack")
def push(tensors: TensorList, value: Tensor) -> TensorList:
    return replace(tensors, elements=[*tensors.elements, value])


@lowers("tf.TensorListPopBack")
def pop(tensors: TensorList, shape: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    (last,) = _read(tensors, [len(tensors.elements) - 1], context, shape)
    return [replace(tensors, elements=tensors.elements[:-1]), last]


@lowers("tf.TensorListResize")
def resize(tensors: TensorList, count: Tensor) -> TensorList:
    (size,) = concrete_ints(count)
    return replace(tensors, elements=[*tensors.elements, *[None] * size][:size])


@lowers("tf.TensorListLength tf.TensorArraySizeV3")
def length(tensors: TensorList, _: Tensor | None = None) -> Tensor:
    return constant(len(tensors.elements), I32)


@lowers("tf.TensorListElementShape")
def element_shape(tensors: TensorList, *, context: LoweringContext) -> Tensor:
    return constant(_zero_element(tensors, context, None).shape, context.dtype())


@lowers("tf.TensorListGetItem tf.TensorArrayReadV3")
def get_item(tensors: TensorList, position: Tensor, shape: Tensor, *, context: LoweringContext) -> list[Tensor]:
    return _read(tensors, concrete_ints(position), context, shape if "List" in context.mnemonic else None)


@lowers("tf.TensorListGather tf.TensorArrayGatherV3", reads="element_shape")
def gather(tensors: TensorList, positions: Tensor, shape: Tensor, *, context: LoweringContext) -> Tensor:
    if rows := get_item(tensors, positions, shape, context=context):
        return stack(rows, 0)
    zeros = _zero_element(tensors, context, shape if "List" in context.mnemonic else None)
    return full((0, *zeros.shape), 0, zeros.dtype)


@lowers("tf.TensorListStack")
def stacked(tensors: TensorList, shape: Tensor, *, context: LoweringContext, num_elements: int = -1) -> Tensor:
    if num_elements not in (-1, len(tensors.elements)):
        raise ShapeError(f"its list has {len(tensors.elements)} elements, but num_elements is {num_elements}")
    return gather(tensors, constant(range(len(tensors.elements)), I32), shape, context=context)


@lowers("tf.TensorListConcat tf.TensorListConcatV2 tf.TensorArrayConcatV3", reads="element_shape")
def concat(tensors: TensorList, *_: Tensor, context: LoweringContext) -> list[Tensor]:
    parts = _read(tensors, range(len(tensors.elements)), context)
    return [concatenate(parts, 0), constant([part.shape[0] for part in parts], I64)]


@lowers("tf.TensorArrayV3")
def array(count: Tensor, *, element_shape: Any = None, dynamic_size: bool = False) -> list[TracedValue]:
    """Returns a new array and its flow, which is a number that only orders the array's ops."""
    return [
        _TensorArray([None] * concrete_ints(count)[0], _static_shape(element_shape), dynamic_size),
        constant(0, F32),
    ]


@lowers("tf.TensorArrayWriteV3 tf.TensorArrayScatterV3")
def write(tensors: TensorList, positions: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    _write(tensors, concrete_ints(positions), unstack(value, 0) if positions.rank else [value], tensors.grows)
    return flow


@lowers("tf.TensorArraySplitV3")
def write_split(tensors: TensorList, x: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    _write(tensors, range(lengths.size), split(x, 0, concrete_ints(lengths)), tensors.grows)
    return flow


@lowers("tf.TensorArrayGradV3")
def gradient_array(tensors: _TensorArray, flow: Tensor, *, source: str) -> list[TracedValue]:
    shape = next((element.shape for element in tensors.elements if element), tensors.shape)
    return [
        tensors.gradients.setdefault(source, _GradientArray([None] * len(tensors.elements), shape, grows=False)),
        flow,
    ]


@lowers("tf.StackV2", reads="elem_type stack_name")
def new_stack(_: Tensor) -> TensorList:
    """Makes a stack, on which the gradient of a TF1 loop keeps the values of each iteration."""
    return TensorList()


@lowers("tf.StackPushV2", reads="swap_memory")
def push_in_place(tensors: TensorList, value: Tensor) -> Tensor:
    tensors.elements.append(value)
    return value


@lowers("tf.StackPopV2")
def pop_in_place(tensors: TensorList) -> TracedValue:
    if not tensors.elements:
        raise ShapeError("its stack is empty")
    return tensors.elements.pop()


@lowers("tf.TensorArrayCloseV3 tf.StackCloseV2")
def close(_: TracedValue) -> None:
    return None
