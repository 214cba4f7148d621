"""Lowers XLA's general gather to a `gather_nd`, which takes whole rows by the leading axes."""

from typing import Any, NamedTuple

import numpy as np

from explorer.rewriting.utils.constants import constant_or_none
from explorer.rewriting.utils.constraints import has_varying_scales, require_static_shape
from explorer.rewriting.utils.hlo import hlo
from explorer.rules import New, Type, Value, op, require, rule

_GATHER = op(hlo("gather"), "table", "indices", dimension_numbers="numbers", slice_sizes="sizes")


class _TargetOps(NamedTuple):
    """A _TargetOps holds a dialect's names for the ops that the lowering creates."""

    gather_nd: str
    transpose: str
    reshape: str
    slice: str
    add: str
    minimum: str
    maximum: str
    add_attributes: dict[str, str]


_TF = _TargetOps("tf.GatherNd", "tf.Transpose", "tf.Reshape", "tf.Slice", "tf.AddV2", "tf.Minimum", "tf.Maximum", {})
_TFL = _TargetOps(
    "tfl.gather_nd",
    "tfl.transpose",
    "tfl.reshape",
    "tfl.slice",
    "tfl.add",
    "tfl.minimum",
    "tfl.maximum",
    {"fused_activation_function": "NONE"},
)


@rule(_GATHER)
def gather_as_tf(table: Value, indices: Value, numbers: Any, sizes: Any, new: New) -> Value:
    return _GatherLowering(_verified(table, indices, numbers, sizes), new, _TF).lower(table, indices)


@rule(_GATHER)
def gather_as_tfl(table: Value, indices: Value, numbers: Any, sizes: Any, new: New) -> Value:
    return _GatherLowering(_verified(table, indices, numbers, sizes), new, _TFL).lower(table, indices)


class _GatherDimensions(NamedTuple):
    """A _GatherDimensions holds a gather's shapes and dimension numbers, named as in the StableHLO specification."""

    operand_shape: list[int]
    indices_shape: list[int]
    slice_sizes: list[int]
    start_index_map: list[int]
    offset_dims: list[int]
    index_vector_dim: int
    uncollapsed_dims: list[int]  # These axes of the operand become the offset dimensions of the result.
    index_dtype: Any

    @property
    def batch_dims(self) -> list[int]:
        """Returns the axes of the indices other than that of the index vector."""
        return [axis for axis in range(len(self.indices_shape)) if axis != self.index_vector_dim]

    @property
    def has_index_vector_dim(self) -> bool:
        return self.index_vector_dim < len(self.indices_shape)


def _verified(table: Value, indices: Value, numbers: Any, sizes: Any) -> _GatherDimensions:
    """Returns a gather's dimensions, and refuses the match if they are invalid or the lowering cannot handle them."""
    require(isinstance(numbers, dict) and sizes is not None, "it lacks its dimension numbers or its slice sizes")
    require(not numbers.get("operand_batching_dims"), "it has batching dimensions")
    require(indices.type.element in ("i32", "i64"), "its indices are not i32 or i64")
    require(not has_varying_scales(table.type), "its operand is quantized along an axis")
    shape = require_static_shape(table.type, "its operand")
    dims = _GatherDimensions(
        operand_shape=shape,
        indices_shape=require_static_shape(indices.type, "its index tensor"),
        slice_sizes=[int(size) for size in sizes],
        start_index_map=numbers.get("start_index_map", []),
        offset_dims=numbers.get("offset_dims", []),
        index_vector_dim=numbers.get("index_vector_dim", 0),
        uncollapsed_dims=[axis for axis in range(len(shape)) if axis not in numbers.get("collapsed_slice_dims", [])],
        index_dtype=np.int32 if indices.type.element == "i32" else np.int64,
    )
    indexed, offsets = dims.start_index_map, dims.offset_dims
    ranks_agree = len(dims.slice_sizes) == len(shape) and len(dims.uncollapsed_dims) == len(offsets)
    require(indexed and ranks_agree, "its dimension numbers do not agree")
    batch_rank = len(dims.indices_shape) - 1 if dims.has_index_vector_dim else len(dims.indices_shape)
    require(_are_distinct_axes(offsets, len(offsets) + batch_rank), "its offset dimensions repeat or are out of range")
    require(dims.index_vector_dim >= 0, "its index vector dimension is negative")
    vector_size = dims.indices_shape[dims.index_vector_dim] if dims.has_index_vector_dim else 1
    require(vector_size == len(indexed), "its indices do not fit its dimension numbers")
    require(_are_distinct_axes(indexed, len(shape)), "it indexes an axis twice, or one that is not there")
    slices_fit = all(0 < size <= bound for size, bound in zip(dims.slice_sizes, shape, strict=True))
    require(slices_fit, "its slices are empty or too large")
    max_index = np.iinfo(dims.index_dtype).max
    require(all(shape[axis] <= max_index for axis in indexed), "an axis is too long for the type of its indices")
    return dims


def _are_distinct_axes(axes: list[int], rank: int) -> bool:
    return len(set(axes) & set(range(rank))) == len(axes)


class _GatherLowering:
    """A _GatherLowering builds the ops that stand for one gather."""

    def __init__(self, dims: _GatherDimensions, new: New, ops: _TargetOps) -> None:
        self._dims = dims
        self._new = new
        self._ops = ops
        self._batch_shape = [dims.indices_shape[axis] for axis in dims.batch_dims]
        self._window_shape = [dims.slice_sizes[axis] for axis in dims.start_index_map if dims.slice_sizes[axis] > 1]

    def lower(self, table: Value, indices: Value) -> Value:
        """Moves the indexed axes to the front, gathers rows by them, and puts the result's axes in their order."""
        dims = self._dims
        indexed, sizes = dims.start_index_map, dims.slice_sizes
        unindexed = [axis for axis in range(len(sizes)) if axis not in indexed]
        sliced_shape = [dims.operand_shape[axis] if axis in indexed else size for axis, size in enumerate(sizes)]
        if sliced_shape != dims.operand_shape:
            table = self._create(self._ops.slice, table, [0] * len(sizes), sliced_shape, shape=sliced_shape)
        indices = self._row_indices(indices)
        table = self._transposed(table, [*indexed, *unindexed])
        rows_shape = [*self._batch_shape, *self._window_shape, *(sizes[axis] for axis in unindexed)]
        rows = self._create(self._ops.gather_nd, table, indices, shape=rows_shape)
        kept = [axis for axis in (*indexed, *unindexed) if axis in dims.uncollapsed_dims]
        rows = self._reshaped(rows, [*self._batch_shape, *(sizes[axis] for axis in kept)])
        batch_rank = len(self._batch_shape)
        batch_axes = iter(range(batch_rank))
        slice_axes = (batch_rank + kept.index(axis) for axis in dims.uncollapsed_dims)
        result_axes = range(batch_rank + len(kept))
        permutation = [next(slice_axes if axis in dims.offset_dims else batch_axes) for axis in result_axes]
        return self._transposed(rows, permutation)

    def _row_indices(self, indices: Value) -> Value:
        """Returns the indices for `gather_nd`: clamped, with the index vector last, and one for each row of a slice."""
        dims, ops = self._dims, self._ops
        indexed = dims.start_index_map
        max_starts = np.array([dims.operand_shape[axis] - dims.slice_sizes[axis] for axis in indexed], dims.index_dtype)
        needs_clamping = not self._is_in_bounds(constant_or_none(indices), max_starts)
        if dims.has_index_vector_dim:
            indices = self._transposed(indices, [*dims.batch_dims, dims.index_vector_dim])
        starts_shape = [*self._batch_shape, *[1] * len(self._window_shape), len(indexed)]
        indices = self._reshaped(indices, starts_shape)
        if needs_clamping:  # A gather moves a slice until it fits, where `gather_nd` refuses it.
            indices = self._create(ops.minimum, indices, max_starts, shape=starts_shape)
            indices = self._create(ops.maximum, indices, 0, shape=starts_shape)
        if self._window_shape:
            grid = np.indices([dims.slice_sizes[axis] for axis in indexed], dims.index_dtype)
            offsets = np.moveaxis(grid, 0, -1).reshape(*self._window_shape, -1)
            shape = [*self._batch_shape, *self._window_shape, len(indexed)]
            indices = self._create(ops.add, indices, offsets, shape=shape, **ops.add_attributes)
        return indices

    def _is_in_bounds(self, starts: Any, max_starts: Any) -> bool:
        """Says whether the start indices are a constant with which every slice fits as it is."""
        if starts is None:
            return False
        vector_axis = self._dims.index_vector_dim
        vectors = np.moveaxis(starts, vector_axis, -1) if vector_axis < starts.ndim else starts[..., None]
        return bool(((vectors >= 0) & (vectors <= max_starts)).all())

    def _create(self, name: str, x: Value, *operands: Any, shape: Any, **attributes: Any) -> Value:
        """Creates an op whose result has a given shape, and the element type of its first operand."""
        return self._new(name, x, *operands, types=[Type.tensor(shape, x.type.element)], **attributes)

    def _reshaped(self, x: Value, shape: list[int]) -> Value:
        if list(x.type.shape or ()) == shape:
            return x
        return self._create(self._ops.reshape, x, shape, shape=shape)

    def _transposed(self, x: Value, permutation: list[int]) -> Value:
        if permutation == sorted(permutation):
            return x
        shape = [(x.type.shape or ())[axis] for axis in permutation]
        return self._create(self._ops.transpose, x, permutation, shape=shape)
