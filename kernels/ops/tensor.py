"""Lowers the ops of the tensor dialect."""

from collections.abc import Sequence

from ir.dialects.linalg import projections
from kernels.algebra import bits
from kernels.algebra.affine import mixed_indices, static
from kernels.algebra.arrays import broadcast_shapes, full, iota, normalize_axis, stack, unstack
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.registry import lowers
from kernels.definitions.shaped_types import collapsed, expanded, kept_axes, ranked_shape, sizes_of
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.ops.linalg.nests import LoopNest
from kernels.ops.linalg.spaces import parse_indexings
from kernels.primitives import builders
from kernels.primitives.builders import Padding, broadcast_to, concatenate, constant, reshape
from kernels.primitives.dtypes import I32, I64, Shape, ShapeError, bit_width
from kernels.primitives.tensor import Tensor, checked_shape
from kernels.primitives.undefined import listening, trap_where, uninitialized

Ints = Sequence[int]

lowers("tensor.dim")(lambda x, axis: constant(x.shape[normalize_axis(axis, x.rank)], I64))
lowers("tensor.rank")(lambda x: constant(x.rank, I64))
ignore_attributes("tensor.pad", "nofold")


def _result_shape(context: LoweringContext, dynamic_sizes: Sequence[Tensor]) -> Shape:
    """Returns the shape of the result's type, with an operand for each size that it leaves open."""
    return sizes_of(context.op.results[0].type, dynamic_sizes)


@lowers("tensor.empty")
def empty(*sizes: Tensor, context: LoweringContext) -> Tensor:
    return uninitialized(_result_shape(context, sizes), context.dtype(), "tensor.empty gives no values")


@lowers("tensor.from_elements")
def from_elements(*elements: Tensor, context: LoweringContext) -> Tensor:
    return reshape(stack(elements, 0) if elements else full([0], 0, context.dtype()), context.shape())


@lowers("tensor.splat")
def splat(element: Tensor, *sizes: Tensor, context: LoweringContext) -> Tensor:
    return broadcast_to(element, _result_shape(context, sizes))


@lowers("tensor.generate")
def generate(*sizes: Tensor, context: LoweringContext) -> Tensor:
    return _generate(context, _result_shape(context, sizes))


def _generate(context: LoweringContext, shape: Shape) -> Tensor:
    """Applies the op's body to each index of a shape."""
    identity = parse_indexings(projections(len(shape), [range(len(shape))]))
    output = full(shape, 0, context.dtype())
    nest = LoopNest(context, [output], identity, 0, lambda indices, _: context.tracer.expand(context.op.body, indices))
    return nest.run()[0]


@lowers("tensor.bitcast")
def bitcast(x: Tensor, *, context: LoweringContext) -> Tensor:
    if bit_width(x.dtype) != bit_width(context.dtype()):
        raise ShapeError(f"{x} does not have the width of {context.dtype().name}")
    return bits.bitcast(x, context.dtype())


@lowers("tensor.concat")
def concat(first: Tensor, *others: Tensor, dim: int) -> Tensor:
    return concatenate([first, *others], dim)


@lowers("tensor.collapse_shape")
def collapse_shape(x: Tensor, *, reassociation: Sequence[Ints]) -> Tensor:
    return reshape(x, collapsed(x.shape, reassociation))


@lowers("tensor.expand_shape")
def expand_shape(
    x: Tensor, *sizes: Tensor, context: LoweringContext, reassociation: Sequence[Ints], static_output_shape: Ints = ()
) -> Tensor:
    return reshape(x, expanded(x.shape, reassociation, context.op.results[0].type, static_output_shape, sizes))


def _check_position(x: Tensor, position: Sequence[Tensor]) -> None:
    if len(position) != x.rank or any(index.shape for index in position):
        raise ShapeError(f"{x} needs {x.rank} scalar indices")


@lowers("tensor.extract")
def extract(x: Tensor, *position: Tensor) -> Tensor:
    _check_position(x, position)
    return MemRef.of(x).load(position, "tensor.extract") if position else x


@lowers("tensor.insert")
def insert(element: Tensor, x: Tensor, *position: Tensor) -> Tensor:
    _check_position(x, position)
    whole = MemRef.of(x)
    whole.store(position, reshape(element, []), "tensor.insert")
    return whole.read("tensor.insert")


def slice_of(whole: MemRef, numbers: Sequence[Tensor], context: LoweringContext) -> MemRef:
    """Returns the view that the op's offsets, sizes and strides describe."""
    lists = [context.op.get(f"static_{name}", ()) for name in ("offsets", "sizes", "strides")]
    offsets, sizes, strides = mixed_indices(lists, numbers)
    return whole.subview(offsets, [*checked_shape([static(size) for size in sizes])], strides, context.op.name)


@lowers("tensor.extract_slice", reads="static_offsets static_strides")
def extract_slice(x: Tensor, *numbers: Tensor, context: LoweringContext, static_sizes: Ints) -> Tensor:
    part = slice_of(MemRef.of(x), numbers, context).read(context.op.name)
    return reshape(part, [part.shape[axis] for axis in kept_axes(static_sizes, context.op.results[0].type)])


@lowers("tensor.insert_slice", reads="static_offsets static_sizes static_strides")
def insert_slice(part: Tensor, x: Tensor, *numbers: Tensor, context: LoweringContext) -> Tensor:
    whole = MemRef.of(x)
    write_slice(part, whole, numbers, context)
    return whole.read(context.op.name)


def write_slice(part: Tensor, whole: MemRef, numbers: Sequence[Tensor], context: LoweringContext) -> None:
    """Writes the slice that the op's offsets, sizes and strides describe."""
    view = slice_of(whole, numbers, context)
    if [size for size in part.shape if size != 1] != [size for size in view.shape if size != 1]:
        raise ShapeError(f"{part} does not fit a slice of {list(view.shape)}")
    view.write(reshape(part, view.shape), context.op.name)


@lowers("tensor.pad")
def pad(x: Tensor, *amounts: Tensor, context: LoweringContext, static_low: Ints, static_high: Ints) -> Tensor:
    lows, highs = ([static(amount) for amount in side] for side in mixed_indices([static_low, static_high], amounts))
    if not len(lows) == len(highs) == x.rank or not context.op.has_body:
        raise ShapeError(f"{x} needs a body, and a low and a high padding for each axis")
    paddings, body = list(map(Padding, lows, highs)), context.op.body
    if not any(index.users for index in body.arguments):
        fills = context.tracer.expand(body, [constant(0, I64)] * x.rank)
        if len(fills) != 1:
            raise ShapeError("its body must yield one element")
        return builders.pad(x, fills[0], paddings)
    is_source = builders.pad(broadcast_to(constant(True), x.shape), constant(False), paddings)
    padded = builders.pad(x, constant(0, x.dtype), paddings)
    return builders.apply("select", is_source, padded, _generate(context, padded.shape))


def _window_indices(x: Tensor, coordinates: Tensor, axes: Ints, is_unique: bool, name: str) -> list[Tensor]:
    """Returns the indices of the slices at some coordinates, with the coordinates' leading axes and those of `x`."""
    if sorted(set(axes) & set(range(x.rank))) != list(axes) or coordinates.shape[-1:] != (len(axes),):
        raise ShapeError(f"{coordinates} does not hold coordinates along the axes {list(axes)} of {x}")
    batch_shape = coordinates.shape[:-1]
    shape = (*batch_shape, *(1 if axis in axes else size for axis, size in enumerate(x.shape)))
    starts = [reshape(start, batch_shape + (1,) * x.rank) for start in unstack(coordinates, len(batch_shape))]

    def is_repeated() -> Tensor:
        counts = MemRef.of(full([x.shape[axis] for axis in axes], 0, I32))
        with listening(None):  # The op itself states that the coordinates are in range.
            counts.store(starts, constant(1, I32), name, combine=Tensor.__add__, may_collide=True)
        return counts.read(name) > 1

    if is_unique:
        trap_where(is_repeated, f"{name} is given the same coordinates twice, though it says that they are unique")
    return [
        broadcast_to(starts[axes.index(axis)], shape) if axis in axes else iota(shape, len(batch_shape) + axis, I64)
        for axis in range(x.rank)
    ]


def _without_axes(shape: Shape, axes: Ints, rank: int) -> Shape:
    """Drops from the slices' shape those axes that stand for `axes` of a tensor of `rank`."""
    return tuple(size for axis, size in enumerate(shape, rank - len(shape)) if axis not in axes)


@lowers("tensor.gather")
def gather(
    x: Tensor, coordinates: Tensor, *, context: LoweringContext, gather_dims: Ints, unique: bool = False
) -> Tensor:
    name = context.op.name
    slices = MemRef.of(x).load(_window_indices(x, coordinates, gather_dims, unique, name), name)
    is_rank_reduced = len(ranked_shape(context.op.results[0].type)) < slices.rank
    return reshape(slices, _without_axes(slices.shape, gather_dims, x.rank)) if is_rank_reduced else slices


@lowers("tensor.scatter", reads="unique")
def scatter(slices: Tensor, x: Tensor, coordinates: Tensor, *, context: LoweringContext, scatter_dims: Ints) -> Tensor:
    name, whole = context.op.name, MemRef.of(x)
    indices = _window_indices(x, coordinates, scatter_dims, is_unique=True, name=name)
    shape = broadcast_shapes(*(index.shape for index in indices))
    if slices.shape not in (shape, _without_axes(shape, scatter_dims, x.rank)):
        raise ShapeError(f"{slices} does not hold a slice of {x} for each of the coordinates {coordinates}")
    whole.store(indices, reshape(slices, shape), name)
    return whole.read(name)
