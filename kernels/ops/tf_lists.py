"""TensorFlow's TensorList and TensorArray. The host keeps each list, and its elements stay tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernels.algebra.arrays import full, integers, split, stack, unstack
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TensorList, TracedValue
from kernels.primitives.builders import concatenate, constant
from kernels.primitives.tensor import F32, I32, I64, Shape, ShapeError, Tensor


@dataclass(eq=False)
class _Array(TensorList):
    gradients: dict[str, TensorList] = field(default_factory=dict)  # There is one for each call of `tf.gradients`.


class _Gradients(_Array):
    """This is a TensorArray in which the writes to one element add up."""


def _full_shape(sizes: Any) -> Shape | None:
    if isinstance(sizes, Tensor):
        sizes = integers(sizes) if sizes.rank else None
    return tuple(sizes) if isinstance(sizes, Sequence) and all(isinstance(n, int) and n >= 0 for n in sizes) else None


def _blank(items: TensorList, context: LoweringContext, shape: Tensor | None) -> Tensor:
    """What an element that was never written reads as."""
    if written := next(filter(None, items.elements), None):
        return full(written.shape, 0, written.dtype)
    stated = (
        context.op.results[0].type.shape if context.kind.startswith(("TensorArrayRead", "TensorListGetItem")) else None
    )
    for sizes in (items.shape, _full_shape(shape), _full_shape(context.op.get("element_shape")), _full_shape(stated)):
        if sizes is not None:
            return full(sizes, 0, context.dtype(len(context.op.results) - 1 if "Pop" in context.kind else 0))
    raise ShapeError("nothing gives the shape of the list's elements")


def _read(
    items: TensorList, positions: Sequence[int], context: LoweringContext, shape: Tensor | None = None
) -> list[Tensor]:
    if outside := [k for k in positions if k not in range(len(items.elements))]:
        raise ShapeError(f"a list of {len(items.elements)} has no element {outside[0]}")
    return [items.elements[k] or _blank(items, context, shape) for k in positions]


def _write(items: TensorList, positions: Sequence[int], values: Sequence[Tensor], grows: bool) -> TensorList:
    for position, value in zip(positions, values, strict=True):
        if position < 0 or (position >= len(items.elements) and not grows):
            raise ShapeError(f"a list of {len(items.elements)} has no element {position}")
        items.elements += [None] * (position + 1 - len(items.elements))
        earlier = items.elements[position] if isinstance(items, _Gradients) else None
        items.elements[position] = earlier + value if earlier else value
    return items


def _copy(items: TensorList) -> TensorList:
    return replace(items, elements=list(items.elements))


@lowers("tf.TensorListReserve tf.EmptyTensorList")
def reserve(shape: Tensor, count: Tensor, *, context: LoweringContext) -> TensorList:
    return TensorList([None] * (integers(count)[0] if "Reserve" in context.kind else 0), _full_shape(shape))


@lowers("tf.TensorListFromTensor")
def from_tensor(x: Tensor, _: Tensor) -> TensorList:
    return TensorList(list(unstack(x, 0)), x.shape[1:])


@lowers("tf.TensorListSplit")
def from_pieces(x: Tensor, shape: Tensor, lengths: Tensor) -> TensorList:
    return TensorList(list(split(x, 0, integers(lengths))), _full_shape(shape))


@lowers("tf.TensorListScatter tf.TensorListScatterV2")
def from_rows(x: Tensor, positions: Tensor, _: Tensor, count: Tensor | None = None) -> TensorList:
    return scatter_into(TensorList([None] * (integers(count)[0] if count else 0), x.shape[1:]), x, positions)


@lowers("tf.TensorListScatterIntoExistingList")
def scatter_into(items: TensorList, x: Tensor, positions: Tensor) -> TensorList:
    return _write(_copy(items), integers(positions), unstack(x, 0), grows=True)


@lowers("tf.TensorListSetItem")
def set_item(
    items: TensorList, position: Tensor, value: Tensor, *, resize_if_index_out_of_bounds: bool = False
) -> TensorList:
    return _write(_copy(items), integers(position), [value], resize_if_index_out_of_bounds)


@lowers("tf.TensorListPushBack")
def push(items: TensorList, value: Tensor) -> TensorList:
    return replace(items, elements=[*items.elements, value])


@lowers("tf.TensorListPopBack")
def pop(items: TensorList, shape: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return [replace(items, elements=items.elements[:-1]), *_read(items, [len(items.elements) - 1], context, shape)]


@lowers("tf.TensorListResize")
def resize(items: TensorList, count: Tensor) -> TensorList:
    (size,) = integers(count)
    return replace(items, elements=[*items.elements, *[None] * size][:size])


@lowers("tf.TensorListLength tf.TensorArraySizeV3")
def length(items: TensorList, _: Tensor | None = None) -> Tensor:
    return constant(len(items.elements), I32)


@lowers("tf.TensorListElementShape")
def element_shape(items: TensorList, *, context: LoweringContext) -> Tensor:
    return constant(_blank(items, context, None).shape, context.dtype())


@lowers("tf.TensorListGetItem tf.TensorArrayReadV3")
def get_item(items: TensorList, position: Tensor, shape: Tensor, *, context: LoweringContext) -> list[Tensor]:
    return _read(items, integers(position), context, shape if "List" in context.kind else None)


@lowers("tf.TensorListGather tf.TensorArrayGatherV3", reads="element_shape")
def gather(items: TensorList, positions: Tensor, shape: Tensor, *, context: LoweringContext) -> Tensor:
    if rows := get_item(items, positions, shape, context=context):
        return stack(rows, 0)
    blank = _blank(items, context, shape if "List" in context.kind else None)
    return full((0, *blank.shape), 0, blank.dtype)


@lowers("tf.TensorListStack")
def stacked(items: TensorList, shape: Tensor, *, context: LoweringContext, num_elements: int = -1) -> Tensor:
    if num_elements not in (-1, len(items.elements)):
        raise ShapeError(f"its list has {len(items.elements)} elements, but num_elements is {num_elements}")
    return gather(items, constant(range(len(items.elements)), I32), shape, context=context)


@lowers("tf.TensorListConcat tf.TensorListConcatV2 tf.TensorArrayConcatV3", reads="element_shape")
def joined(items: TensorList, *_: Tensor, context: LoweringContext) -> list[Tensor]:
    parts = _read(items, range(len(items.elements)), context)
    return [concatenate(parts, 0), constant([part.shape[0] for part in parts], I64)]


@lowers("tf.TensorArrayV3")
def array(count: Tensor, *, element_shape: Any = None, dynamic_size: bool = False) -> list[TracedValue]:
    """Its second result is a flow: a number that only orders the array's ops."""
    return [_Array([None] * integers(count)[0], _full_shape(element_shape), dynamic_size), constant(0, F32)]


@lowers("tf.TensorArrayWriteV3 tf.TensorArrayScatterV3")
def write(items: TensorList, positions: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    _write(items, integers(positions), unstack(value, 0) if positions.rank else [value], items.grows)
    return flow


@lowers("tf.TensorArraySplitV3")
def write_pieces(items: TensorList, x: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    _write(items, range(lengths.size), split(x, 0, integers(lengths)), items.grows)
    return flow


@lowers("tf.TensorArrayGradV3")
def gradient_array(items: _Array, flow: Tensor, *, source: str) -> list[TracedValue]:
    shape = next((element.shape for element in items.elements if element), items.shape)
    return [items.gradients.setdefault(source, _Gradients([None] * len(items.elements), shape, grows=False)), flow]


@lowers("tf.StackV2", reads="elem_type stack_name")
def new_stack(_: Tensor) -> TensorList:
    """The gradient of an old loop keeps each turn's values on a stack."""
    return TensorList()


@lowers("tf.StackPushV2", reads="swap_memory")
def push_in_place(items: TensorList, value: Tensor) -> Tensor:
    items.elements.append(value)
    return value


@lowers("tf.StackPopV2")
def pop_in_place(items: TensorList) -> TracedValue:
    if not items.elements:
        raise ShapeError("its stack is empty")
    return items.elements.pop()


@lowers("tf.TensorArrayCloseV3 tf.StackCloseV2")
def close(_: TracedValue) -> None:
    return None
