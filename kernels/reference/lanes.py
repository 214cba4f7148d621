"""Computes a node for many iterations at once. Each iteration is a lane, and each loop that runs so adds an axis.

A value that is the same in all lanes has just its node's shape. Any other has an axis for each loop before that shape,
of size 1 if it does not vary along it.
"""

from __future__ import annotations

import math

import numpy as np

from kernels.primitives.dtypes import I64, Array, Shape
from kernels.primitives.nodes import Body, Concatenate, Map, Matmul, Node, Pad, Padding, Reduce, Restride, Take
from kernels.reference import operations


class Lanes:
    """Lanes are the iterations that run at once. Those for which `mask` is false must have no effect."""

    def __init__(self, shape: Shape = (), mask: Array | None = None) -> None:
        self.shape, self.mask = shape, mask
        self.active = math.prod(shape)
        if mask is not None:
            self.active = self.active // mask.size * int(np.count_nonzero(mask))

    def where(self, condition: Array) -> Lanes:
        if condition.all():
            return self
        return Lanes(self.shape, condition if self.mask is None else self.mask & condition)

    def nested(self, count: int) -> Lanes:
        """Returns the lanes of `count` iterations of a loop inside these."""
        return Lanes((*self.shape, count), None if self.mask is None else self.mask[..., None])

    def last_of(self, x: Array, shape: Shape) -> Array:
        """Returns a value as the last active lane has it."""
        is_active = np.broadcast_to(True if self.mask is None else self.mask, self.shape)
        lane = np.unravel_index(np.flatnonzero(is_active)[-1], self.shape)
        return np.asarray(np.broadcast_to(x, self.shape + shape)[lane])


class Buffer:
    """A Buffer is a value whose memory nothing else refers to, so that its last user may update it in place."""

    def __init__(self, x: Array, shape: Shape) -> None:
        self.rows = np.array(x, order="C").reshape(*lane_axes(x, shape), math.prod(shape))
        self.is_shared = False  # All the lanes of a parallel loop update this one copy.

    def read(self, shape: Shape, lanes: Lanes) -> Array:
        """Returns a view, which the next `put` changes."""
        return self.rows.reshape(self._axes(lanes) + shape)

    def spread(self, lanes: Lanes) -> None:
        """Gives each lane a copy of its own, unless they are to share one."""
        if not self.is_shared and self.rows.shape[:-1] != lanes.shape:
            self.rows = np.array(np.broadcast_to(self.rows, lanes.shape + self.rows.shape[-1:]), order="C")

    def put_one(self, body: Body, offset: int, update: Array) -> None:
        """Applies a Put of one element, outside all lanes."""
        if 0 <= offset < self.rows.size:
            place, update = self.rows[offset : offset + 1], update.reshape(1)
            place[:] = update if operations.overwrites(body) else operations.combine(body, [place], [update])[0]

    def put(self, body: Body, offsets: Array, updates: Array, shape: Shape, lanes: Lanes) -> None:
        """Applies a Put in each active lane. `shape` is that of one lane's offsets."""
        size = self.rows.shape[-1]
        self.spread(lanes)
        inside = (offsets >= 0) & (offsets < size)
        if lanes.mask is not None:
            inside = inside & _before(lanes.mask, shape)
        if not inside.any():
            return
        if axes := self._axes(lanes):
            offsets = offsets.astype(I64, copy=False) + _row_starts(axes, size, shape)
        offsets, updates = (np.broadcast_to(x, lanes.shape + shape) for x in (offsets, updates))
        if inside.all():
            offsets, updates = offsets.reshape(-1), updates.reshape(-1)
        else:
            inside = np.broadcast_to(inside, offsets.shape)
            offsets, updates = offsets[inside], updates[inside]
        operations.scatter(body, self.rows.reshape(-1), offsets, updates)

    def _axes(self, lanes: Lanes) -> Shape:
        own = self.rows.shape[:-1]
        return own + (1,) * (len(lanes.shape) - len(own)) if own else ()


def element_at(x: Array | Buffer, offset: int) -> Array:
    """Applies a Take of a scalar, outside all lanes."""
    array = x.rows if isinstance(x, Buffer) else x
    element: Array = array.flat[min(max(offset, 0), array.size - 1)]
    return element


def lane_axes(x: Array, shape: Shape) -> Shape:
    return x.shape[: x.ndim - len(shape)]


def select(mask: Array, on_true: Array, on_false: Array, shape: Shape) -> Array:
    return np.where(_before(mask, shape), on_true, on_false)


def with_leading_axis(primitive: Restride | Pad | Concatenate, operand: Shape) -> Restride | Pad | Concatenate:
    """Returns the primitive that does the same to each row of a batch. `operand` is the shape of one such row."""
    if isinstance(primitive, Restride):
        return Restride((math.prod(operand), *primitive.strides), primitive.offset)
    return Pad((Padding(0, 0), *primitive.paddings)) if isinstance(primitive, Pad) else Concatenate(primitive.axis + 1)


def compute(node: Node, operands: list[Array], shapes: list[Shape]) -> Array:
    """Returns the value of a node that is no Put and has no region. `shapes` are those of its operands' nodes."""
    primitive = node.primitive
    each = [lane_axes(x, shape) for x, shape in zip(operands, shapes, strict=True)]
    if not any(each) or isinstance(primitive, (Map, Matmul)):  # NumPy broadcasts these two.
        return operations.compute(node, operands)
    if isinstance(primitive, Take):
        x, offsets = operands
        if each[0]:
            size = math.prod(shapes[0])
            offsets = offsets.astype(I64, copy=False).clip(0, size - 1) + _row_starts(each[0], size, node.shape)
        return operations.compute(node, [x, offsets])
    axes = np.broadcast_shapes(*each)
    count = math.prod(axes)
    rows = [np.broadcast_to(x, axes + shape).reshape(count, *shape) for x, shape in zip(operands, shapes, strict=True)]
    if isinstance(primitive, (Pad, Reduce)):  # A fill or an initial value applies to its whole row.
        half = len(rows) // 2
        rows[half:] = [_before(x, node.shape) for x in rows[half:]]
    if isinstance(primitive, (Restride, Pad, Concatenate)):
        primitive = with_leading_axis(primitive, shapes[0])
    return operations.compute(Node(primitive, (), (count, *node.shape), node.dtype), rows).reshape(axes + node.shape)


def _before(x: Array, shape: Shape) -> Array:
    """Returns a scalar for each lane, with axes that broadcast against a value of this shape."""
    return x.reshape(x.shape + (1,) * len(shape))


def _row_starts(axes: Shape, size: int, shape: Shape) -> Array:
    return _before(np.arange(math.prod(axes)).reshape(axes) * size, shape)
