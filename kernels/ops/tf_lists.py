"""Lowers TensorFlow's TensorList and TensorArray.

The host keeps a list's elements apart where it knows their positions. A run makes the list dense where it does not.
"""

from collections.abc import Sequence
from typing import Any

from kernels.algebra.arrays import concrete_int, concrete_ints, convert, full, split, stack, unstack
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.indexing import flat_offsets, gather_along, overwrite, scatter_flat
from kernels.definitions.context import LoweringContext
from kernels.definitions.lists import Stack, TensorArray, TensorList
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import as_index, concatenate, constant, reshape
from kernels.primitives.dtypes import F32, I32, I64, Shape, ShapeError
from kernels.primitives.regions import is_rolling, open_regions
from kernels.primitives.tensor import Tensor


def _static_shape(sizes: Any) -> Shape | None:
    """Returns the shape that a tensor or an attribute states, if it is fully static."""
    if isinstance(sizes, Tensor):
        sizes = concrete_ints(sizes) if sizes.rank else None
    if isinstance(sizes, Sequence) and all(isinstance(size, int) and size >= 0 for size in sizes):
        return tuple(sizes)
    return None


def _stated_zeros(stated: Shape | None, context: LoweringContext, shape: Tensor | None) -> Tensor | None:
    """Returns zeros of the shape that the list, or else the op, states for an element."""
    op = context.op
    gives_one_element = context.mnemonic.startswith(("TensorArrayRead", "TensorListGetItem"))
    of_result = op.results[0].type.shape if gives_one_element else None
    element_result = len(op.results) - 1 if "Pop" in context.mnemonic else 0
    for source in (stated, shape, op.get("element_shape"), of_result):
        if (sizes := _static_shape(source)) is not None:
            return full(sizes, 0, context.dtype(element_result))
    return None


def _zero_element(tensors: TensorList, context: LoweringContext, shape: Tensor | None) -> Tensor:
    """Returns the zeros that an element reads as if it was never written."""
    if zeros := tensors.zeros() or _stated_zeros(tensors.shape, context, shape):
        return zeros
    raise ShapeError("nothing gives the shape of the list's elements")


def _value_of(array: TensorArray, context: LoweringContext) -> TensorList:
    """Returns what an array holds, for an op that reads its elements."""
    return array.read(lambda stated: _stated_zeros(stated, context, None))


def _is_left_to_device(positions: Tensor) -> bool:
    return is_rolling() and not positions.is_fixed and positions.value is None


def _verify(tensors: TensorList, positions: Sequence[int]) -> None:
    if outside := [k for k in positions if k not in range(tensors.length)]:
        raise ShapeError(f"a list of {tensors.length} has no element {outside[0]}")


def _read(
    tensors: TensorList, positions: Sequence[int], context: LoweringContext, shape: Tensor | None = None
) -> list[Tensor]:
    _verify(tensors, positions)
    return [tensors.element(k) or _zero_element(tensors, context, shape) for k in positions]


def _gather(tensors: TensorList, positions: Tensor, context: LoweringContext, shape: Tensor | None) -> Tensor:
    """Returns the element at a scalar position, or stacks those at a vector of them."""
    is_dynamic = _is_left_to_device(positions) and tensors.length
    if is_dynamic and (rows := tensors.rows(_zero_element(tensors, context, shape))):
        trap_outside(positions, tensors.length, context.op.name)
        return gather_along(rows, positions, 0)
    known = concrete_ints(positions)
    if isinstance(tensors.contents, Tensor) and positions.rank:
        _verify(tensors, known)
        is_whole = known == list(range(tensors.length))
        return tensors.contents if is_whole else gather_along(tensors.contents, constant(known, I64), 0)
    if elements := _read(tensors, known, context, shape):
        return stack(elements, 0) if positions.rank else elements[0]
    zeros = _zero_element(tensors, context, shape)
    return full((0, *zeros.shape), 0, zeros.dtype)


def _write(
    tensors: TensorList, positions: Sequence[int], values: Sequence[Tensor], grows: bool, adds: bool = False
) -> TensorList:
    elements = tensors.elements
    for position, value in zip(positions, values, strict=True):
        if position < 0 or (position >= len(elements) and not grows):
            raise ShapeError(f"a list of {len(elements)} has no element {position}")
        elements += [None] * (position + 1 - len(elements))
        earlier = elements[position] if adds else None
        elements[position] = earlier + value if earlier else value
    return tensors.holding(elements)


def _scatter(
    tensors: TensorList, positions: Tensor, x: Tensor, context: LoweringContext, grows: bool, adds: bool = False
) -> TensorList:
    """Writes `x` at a scalar position, or its rows at a vector of them."""
    if positions.rank > 1 or x.shape[: positions.rank] != positions.shape:
        raise ShapeError(f"{x} does not have a row for each of the positions {positions}")
    like = _row_like(x, positions)
    if _is_left_to_device(positions) and not grows and tensors.length and (rows := tensors.rows(like)):
        trap_outside(positions, tensors.length, context.op.name)
        return tensors.holding(_put_rows(rows, as_index(positions, tensors.length), x, adds))
    known = concrete_ints(positions)
    is_blank = not tensors.is_dense and not tensors.zeros()
    if is_blank and positions.rank and known and known == list(range(tensors.length)):
        return tensors.holding(x)
    fits = all(k in range(tensors.length) for k in known)
    if open_regions() and tensors.is_dense and fits and (rows := tensors.rows(like)):
        return tensors.holding(_put_rows(rows, reshape(constant(known, I64), positions.shape), x, adds))
    return _write(tensors, known, unstack(x, 0) if positions.rank else [x], grows, adds)


def _row_like(x: Tensor, positions: Tensor) -> Tensor:
    return full(x.shape[positions.rank :], 0, x.dtype)


def _put_rows(rows: Tensor, positions: Tensor, x: Tensor, adds: bool) -> Tensor:
    """Scatters whole rows. A position out of range gives offsets outside the tensor, which are skipped."""
    like = _row_like(x, positions)
    starts = reshape(convert(positions, I64) * like.size, positions.shape + (1,) * like.rank)
    return scatter_flat(rows, starts + flat_offsets(like.shape), x, Tensor.__add__ if adds else overwrite, like.size)


@lowers("tf.TensorListReserve")
def reserve(shape: Tensor, count: Tensor) -> TensorList:
    return TensorList([None] * concrete_ints(count)[0], _static_shape(shape))


@lowers("tf.EmptyTensorList")
def empty(shape: Tensor, _: Tensor) -> TensorList:
    return TensorList([], _static_shape(shape))


@lowers("tf.TensorListFromTensor")
def from_tensor(x: Tensor, _: Tensor) -> TensorList:
    if not x.rank:
        raise ShapeError(f"{x} has no rows")
    return TensorList(x if x.shape[0] else [], x.shape[1:])


@lowers("tf.TensorListSplit")
def from_split(x: Tensor, shape: Tensor, lengths: Tensor) -> TensorList:
    return TensorList(split(x, 0, concrete_ints(lengths)), _static_shape(shape))


@lowers("tf.TensorListScatter tf.TensorListScatterV2")
def from_rows(
    x: Tensor, positions: Tensor, _: Tensor, count: Tensor | None = None, *, context: LoweringContext
) -> TensorList:
    size = concrete_ints(count)[0] if count else 0
    return scatter_into(TensorList([None] * size, x.shape[1:]), x, positions, context=context)


@lowers("tf.TensorListScatterIntoExistingList")
def scatter_into(tensors: TensorList, x: Tensor, positions: Tensor, *, context: LoweringContext) -> TensorList:
    return _scatter(tensors, reshape(positions, [positions.size]), x, context, grows=True)


@lowers("tf.TensorListSetItem")
def set_item(
    tensors: TensorList,
    position: Tensor,
    value: Tensor,
    *,
    context: LoweringContext,
    resize_if_index_out_of_bounds: bool = False,
) -> TensorList:
    return _scatter(tensors, reshape(position, []), value, context, resize_if_index_out_of_bounds)


@lowers("tf.TensorListPushBack")
def push(tensors: TensorList, value: Tensor) -> TensorList:
    return tensors.holding([*tensors.elements, value])


@lowers("tf.TensorListPopBack")
def pop(tensors: TensorList, shape: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    (last,) = _read(tensors, [tensors.length - 1], context, shape)
    return [tensors.holding(tensors.elements[:-1]), last]


@lowers("tf.TensorListResize")
def resize(tensors: TensorList, count: Tensor) -> TensorList:
    size = concrete_int(count)
    return tensors.holding([*tensors.elements, *[None] * size][:size])


@lowers("tf.TensorListLength")
def length(tensors: TensorList) -> Tensor:
    return constant(tensors.length, I32)


@lowers("tf.TensorListElementShape")
def element_shape(tensors: TensorList, *, context: LoweringContext) -> Tensor:
    return constant(_zero_element(tensors, context, None).shape, context.dtype())


@lowers("tf.TensorListGetItem")
def get_item(tensors: TensorList, position: Tensor, shape: Tensor, *, context: LoweringContext) -> Tensor:
    return _gather(tensors, reshape(position, []), context, shape)


@lowers("tf.TensorListGather", reads="element_shape")
def gather(tensors: TensorList, positions: Tensor, shape: Tensor, *, context: LoweringContext) -> Tensor:
    return _gather(tensors, reshape(positions, [positions.size]), context, shape)


@lowers("tf.TensorListStack")
def stacked(tensors: TensorList, shape: Tensor, *, context: LoweringContext, num_elements: int = -1) -> Tensor:
    if num_elements not in (-1, tensors.length):
        raise ShapeError(f"its list has {tensors.length} elements, but num_elements is {num_elements}")
    return _gather(tensors, constant(range(tensors.length), I32), context, shape)


@lowers("tf.TensorListConcat tf.TensorListConcatV2", reads="element_shape")
def concat(tensors: TensorList, *_: Tensor, context: LoweringContext) -> list[Tensor]:
    if isinstance(rows := tensors.contents, Tensor) and rows.rank > 1:
        count, size, *rest = rows.shape
        return [reshape(rows, [count * size, *rest]), full([count], size, I64)]
    parts = _read(tensors, range(tensors.length), context)
    return [concatenate(parts, 0), constant([part.shape[0] for part in parts], I64)]


@lowers("tf.TensorArrayV3")
def new_array(count: Tensor, *, element_shape: Any = None, dynamic_size: bool = False) -> list[TracedValue]:
    """Returns a new array and its flow, which is a number that only orders the array's ops."""
    unwritten = TensorList([None] * concrete_ints(count)[0], _static_shape(element_shape))
    return [TensorArray(unwritten, dynamic_size), constant(0, F32)]


@lowers("tf.TensorArraySizeV3")
def array_size(array: TensorArray, _: Tensor) -> Tensor:
    return constant(array.length, I32)


@lowers("tf.TensorArrayReadV3")
def array_read(array: TensorArray, position: Tensor, _: Tensor, *, context: LoweringContext) -> Tensor:
    return _gather(_value_of(array, context), reshape(position, []), context, None)


@lowers("tf.TensorArrayGatherV3", reads="element_shape")
def array_gather(array: TensorArray, positions: Tensor, _: Tensor, *, context: LoweringContext) -> Tensor:
    return _gather(_value_of(array, context), reshape(positions, [positions.size]), context, None)


@lowers("tf.TensorArrayConcatV3", reads="element_shape")
def array_concat(array: TensorArray, _: Tensor, *, context: LoweringContext) -> list[Tensor]:
    return concat(_value_of(array, context), context=context)


@lowers("tf.TensorArrayWriteV3 tf.TensorArrayScatterV3")
def array_write(
    array: TensorArray, positions: Tensor, value: Tensor, flow: Tensor, *, context: LoweringContext
) -> Tensor:
    before = array.read(lambda _: _row_like(value, positions))
    array.write(_scatter(before, positions, value, context, array.grows, array.adds_writes))
    return flow


@lowers("tf.TensorArraySplitV3")
def array_split(array: TensorArray, x: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    parts = split(x, 0, concrete_ints(lengths))
    array.write(_write(array.read(), range(lengths.size), parts, array.grows, array.adds_writes))
    return flow


@lowers("tf.TensorArrayGradV3")
def gradient_array(array: TensorArray, flow: Tensor, *, source: str) -> list[TracedValue]:
    return [array.gradients(source), flow]


@lowers("tf.StackV2", reads="elem_type stack_name")
def new_stack(_: Tensor) -> Stack:
    return Stack()


@lowers("tf.StackPushV2", reads="swap_memory")
def push_in_place(values: Stack, value: Tensor) -> Tensor:
    values.elements.append(value)
    return value


@lowers("tf.StackPopV2")
def pop_in_place(values: Stack) -> TracedValue:
    if not values.elements:
        raise ShapeError("its stack is empty")
    return values.elements.pop()


@lowers("tf.TensorArrayCloseV3 tf.StackCloseV2")
def close(_: TracedValue) -> None:
    return None
