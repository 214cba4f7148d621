"""Lowers the ops that move a vector to or from a box of a memref or a tensor: transfers, loads and stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ir.builtin.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from kernels.algebra.affine import Index, as_tensor, folded
from kernels.algebra.arrays import iota, transpose, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.values import TracedValue
from kernels.ops.vector.bases import as_memref, is_contiguous, seen_flat, updated
from kernels.ops.vector.common import lowers_fixed_length
from kernels.ops.vector.masks import checked_mask, enclosing_mask, intersection, with_passthru
from kernels.primitives.builders import broadcast_in_dim, broadcast_to, reshape
from kernels.primitives.dtypes import I64, Shape, ShapeError
from kernels.primitives.tensor import Tensor


@dataclass(frozen=True)
class _Box:
    """A _Box is the part of a memref that a vector covers. Its lanes are in the order of the memref's axes."""

    ref: MemRef
    starts: Sequence[Index]
    vector_shape: Shape
    vector_axes: dict[int, int]  # These map axes of the memref, in order, to the vector's. The others are broadcast.
    guarded: frozenset[int] = frozenset()  # Along these axes of the memref, the lanes past its end are left out.

    @staticmethod
    def of(ref: MemRef, starts: Sequence[Tensor], shape: Shape, memory_axes: Sequence[int | None]) -> "_Box":
        """Makes the box whose vector runs along `memory_axes`, and then along the axes of the memref's elements."""
        inner = ref.element_shape
        if len(starts) != ref.rank:
            raise ShapeError(f"it has {len(starts)} indices for rank {ref.rank}")
        if shape[len(memory_axes) :] != inner or len(memory_axes) > len(shape):
            raise ShapeError(f"a vector of {list(shape)} is not {len(memory_axes)} axes of elements of {list(inner)}")
        all_axes = [*memory_axes, *range(ref.rank, ref.rank + len(inner))]
        pairs = sorted((axis, vector_axis) for vector_axis, axis in enumerate(all_axes) if axis is not None)
        return _Box(ref.of_scalars(), [*map(folded, starts), *[0] * len(inner)], shape, dict(pairs))

    @property
    def lane_shape(self) -> Shape:
        return tuple(self.vector_shape[axis] for axis in self.vector_axes.values())

    def as_vector(self, lanes: Tensor) -> Tensor:
        return broadcast_in_dim(lanes, self.vector_shape, list(self.vector_axes.values()))

    def read(self, name: str, mask: Tensor | None = None, padding: Tensor | None = None) -> Tensor:
        """Returns the vector, with `padding` in the lanes that are masked off or left out."""
        active = self._active(mask)
        if active is None:
            return self.as_vector(reshape(self._view(name).read(name), self.lane_shape))
        assert padding is not None
        lanes = broadcast_to(self.ref.load(self._indices(), name, active), self.lane_shape)
        return where(self.as_vector(active), self.as_vector(lanes), padding)

    def write(self, vector: Tensor, name: str, mask: Tensor | None = None) -> None:
        if len(self.vector_axes) != vector.rank and vector.size > 1:
            raise ShapeError("a write cannot have a broadcast axis")
        order = [*self.vector_axes.values(), *(set(range(vector.rank)) - set(self.vector_axes.values()))]
        lanes = reshape(transpose(vector, order), self.lane_shape)
        if (active := self._active(mask)) is None:
            view = self._view(name)
            view.write(reshape(lanes, view.shape), name)
        else:
            self.ref.store(self._indices(), lanes, name, active)

    def _extent(self, axis: int) -> int:
        return self.vector_shape[self.vector_axes[axis]] if axis in self.vector_axes else 1

    def _view(self, name: str) -> MemRef:
        extents = [self._extent(axis) for axis in range(self.ref.rank)]
        return self.ref.subview(self.starts, extents, [1] * self.ref.rank, name)

    def _indices(self) -> list[Index]:
        """Returns each lane's index along each axis of the memref."""
        indices = list(self.starts)
        for lane_axis, axis in enumerate(self.vector_axes):
            indices[axis] = iota(self.lane_shape, lane_axis, I64) + self.starts[axis]
        return indices

    def _active(self, mask: Tensor | None) -> Tensor | None:
        """Marks the lanes that touch memory, or returns None if all are known to."""
        for axis in sorted(self.guarded):
            start, size = self.starts[axis], self.ref.sizes[axis]
            is_inside = isinstance(start, int) and isinstance(size, int) and start + self._extent(axis) <= size
            if not is_inside:
                mask = intersection(mask, as_tensor(self._indices()[axis]) < size)
        return mask


def _transferred_box(
    ref: MemRef, starts: Sequence[Tensor], shape: Shape, permutation_map: AffineMap, in_bounds: Sequence[bool] | None
) -> _Box:
    axes = [result.position if isinstance(result, AffineDimExpr) else None for result in permutation_map.results]
    distinct_count = len(set(axes) - {None}) + permutation_map.results.count(AffineConstantExpr(0))
    if permutation_map.dim_count != ref.rank or distinct_count != len(axes):
        raise ShapeError(f"{permutation_map} does not pick distinct axes, or zeros, from rank {ref.rank}")
    promises = [False] * len(axes) if in_bounds is None else in_bounds
    if len(promises) != len(axes):
        raise ShapeError(f"its in_bounds needs {len(axes)} values, but has {len(promises)}")
    guarded = {axis for axis, is_inside in zip(axes, promises, strict=True) if axis is not None and not is_inside}
    return replace(_Box.of(ref, starts, shape, axes), guarded=frozenset(guarded))


def _transfer_masks(box: _Box, own: Sequence[Tensor], context: LoweringContext) -> tuple[Tensor | None, Tensor | None]:
    """Returns a transfer's own mask and that of the `vector.mask` around it, each in the shape of the lanes."""
    if len(own) > 1:
        raise ShapeError("it has more indices than its memref or tensor has axes")
    shape = box.lane_shape or (1,)  # A vector that is wholly broadcast has a mask of one element.
    masks = (checked_mask(own[0], shape) if own else None), enclosing_mask(context, shape)
    first, second = (None if mask is None else reshape(mask, box.lane_shape) for mask in masks)
    return first, second


@lowers_fixed_length("vector.transfer_read", reads="permutation_map")
def transfer_read(
    base: TracedValue,
    *others: Tensor,
    context: LoweringContext,
    in_bounds: Sequence[bool] | None = None,
) -> Tensor:
    ref = as_memref(base)
    if len(others) <= ref.rank:
        raise ShapeError(f"it needs {ref.rank} indices and a padding")
    starts, (padding, *own_mask) = others[: ref.rank], others[ref.rank :]
    box = _transferred_box(ref, starts, context.shape(), context.affine_map("permutation_map"), in_bounds)
    own, enclosing = _transfer_masks(box, own_mask, context)
    vector = box.read(context.op.name, intersection(own, enclosing), padding)
    return with_passthru(context, None if enclosing is None else box.as_vector(enclosing), vector)


@lowers_fixed_length("vector.transfer_write", reads="permutation_map")
def transfer_write(
    vector: Tensor,
    base: TracedValue,
    *others: Tensor,
    context: LoweringContext,
    in_bounds: Sequence[bool] | None = None,
) -> Tensor | None:
    ref = as_memref(base)
    box = _transferred_box(ref, others[: ref.rank], vector.shape, context.affine_map("permutation_map"), in_bounds)
    box.write(vector, context.op.name, intersection(*_transfer_masks(box, others[ref.rank :], context)))
    return updated(base, ref)


def _trailing_box(ref: MemRef, starts: Sequence[Tensor], shape: Shape, context: LoweringContext) -> _Box:
    """Returns the box of a load or a store, which runs along the last axes."""
    count = len(shape) - len(ref.element_shape)
    axes = [axis if axis >= 0 else None for axis in range(ref.rank - count, ref.rank)]
    if any(axis is None and size != 1 for axis, size in zip(axes, shape, strict=False)):
        raise ShapeError(f"a vector of {list(shape)} has more axes than a memref of rank {ref.rank}")
    box = _Box.of(ref, starts, shape, axes)
    if not (len(shape) == count == 1 and ref.rank):
        return box
    # Folding a view, or lowering a gather, leaves accesses that run on into the next rows.
    type = next(operand.type for operand in context.op.operands if operand.type.container == "memref")
    flat, indices = seen_flat(ref, box.starts, type)
    return _Box(flat, indices, shape, {_contiguous_axis(flat): 0})


def _contiguous_axis(ref: MemRef) -> int:
    """Returns the axis that a vector runs along. Folding a view leaves accesses that run past axes of one element."""
    longer = [axis for axis, size in enumerate(ref.sizes) if not (isinstance(size, int) and size == 1)]
    is_dense = longer and isinstance(ref.strides[longer[-1]], int) and ref.strides[longer[-1]] == 1
    return longer[-1] if is_dense else ref.rank - 1


@lowers_fixed_length("vector.load")
def load(ref: MemRef, *starts: Tensor, context: LoweringContext) -> Tensor:
    return _trailing_box(ref, starts, context.shape(), context).read(context.op.name)


@lowers_fixed_length("vector.store")
def store(vector: Tensor, ref: MemRef, *starts: Tensor, context: LoweringContext) -> None:
    _trailing_box(ref, starts, vector.shape, context).write(vector, context.op.name)


@lowers_fixed_length("vector.maskedload")
def masked_load(ref: MemRef, *others: Tensor, context: LoweringContext) -> Tensor:
    starts, mask, pass_thru = split_masked_operands(others)
    box = _trailing_box(ref, starts, pass_thru.shape, context)
    return box.read(context.op.name, reshape(mask, box.lane_shape), pass_thru)


@lowers_fixed_length("vector.maskedstore")
def masked_store(ref: MemRef, *others: Tensor, context: LoweringContext) -> None:
    starts, mask, vector = split_masked_operands(others)
    box = _trailing_box(ref, starts, vector.shape, context)
    box.write(vector, context.op.name, reshape(mask, box.lane_shape))


def split_masked_operands(operands: Sequence[Tensor]) -> tuple[Sequence[Tensor], Tensor, Tensor]:
    """Returns the indices, the mask and the vector that follow the base of a masked access."""
    if len(operands) < 2:
        raise ShapeError("it needs a mask and a vector")
    *indices, mask, vector = operands
    return indices, checked_mask(mask, vector.shape), vector


@lowers_fixed_length("vector.type_cast")
def type_cast(ref: MemRef, *, context: LoweringContext) -> MemRef:
    """Moves the border between the axes of the memref and those of its vectors."""
    scalars, type = ref.of_scalars(), context.op.results[0].type
    outer, inner = context.shape(), type.element_type.shape or ()
    if scalars.shape != outer + inner or not is_contiguous(scalars):
        raise ShapeError(f"{type} is not the contiguous {list(scalars.shape)} that it is given")
    return MemRef(ref.buffer, ref.offset, outer, scalars.strides[: len(outer)], scalars.shape[len(outer) :])
