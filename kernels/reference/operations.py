"""Computes in NumPy each primitive that has no region."""

from collections.abc import Sequence
from typing import assert_never

import numpy as np

from kernels.primitives import scalars
from kernels.primitives.dtypes import Array, Shape
from kernels.primitives.nodes import (
    Arange,
    AsIndex,
    Body,
    Case,
    Concatenate,
    Constant,
    Loop,
    Map,
    Materialize,
    Matmul,
    Node,
    Pad,
    Padding,
    Placeholder,
    Poison,
    Put,
    Reduce,
    Reshape,
    Restride,
    Result,
    RuntimeScalar,
    Take,
)


def compute(node: Node, operands: list[Array]) -> Array:
    """Returns the value of a node, given those of its operands."""
    primitive = node.primitive
    with np.errstate(all="ignore"):
        match primitive:
            case Map():
                return scalars.evaluate(primitive.function, operands, node.dtype)
            case Restride():
                return _restride(primitive, node.shape, *operands)
            case Reshape():
                return operands[0].reshape(node.shape)
            case Constant() | RuntimeScalar():
                return primitive.value
            case AsIndex() | Poison():
                return operands[0]
            case Materialize():
                return np.ascontiguousarray(operands[0]).reshape(node.shape)
            case Arange():
                return np.arange(node.shape[0]).astype(node.dtype)
            case Pad():
                return _pad(primitive.paddings, node.shape, *operands)
            case Concatenate():
                return np.concatenate(operands, primitive.axis)
            case Take():
                x, offsets = operands
                return np.asarray(x.reshape(-1).take(offsets, mode="clip"))
            case Put():
                x, offsets, updates = operands
                result, inside = x.flatten(), (offsets >= 0) & (offsets < x.size)
                scatter(primitive.body, result, offsets[inside], updates[inside])
                return result.reshape(x.shape)
            case Reduce():
                return _reduce(primitive.body, node.shape, operands)[primitive.output]
            case Matmul():
                a, b = (np.ascontiguousarray(x, scalars.working_type(node.dtype)) for x in operands)
                return np.matmul(a, b).astype(node.dtype, copy=False)
            case Placeholder() | Loop() | Case() | Result():
                raise ValueError(f"a {type(primitive).__name__} is not computed from arrays alone")
            case _:
                assert_never(primitive)


def _restride(view: Restride, shape: Shape, x: Array) -> Array:
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flatten()
    strides = [stride * x.itemsize for stride in view.strides]
    return np.ndarray(shape, x.dtype, flat.view(np.uint8), view.offset * x.itemsize, strides)


def _pad(paddings: Sequence[Padding], shape: Shape, x: Array, fill: Array) -> Array:
    result = np.full(shape, fill)
    indices = [p.low + np.arange(size) * (p.interior + 1) for size, p in zip(x.shape, paddings, strict=True)]
    inside = [(index >= 0) & (index < size) for index, size in zip(indices, shape, strict=True)]
    result[np.ix_(*(index[mask] for index, mask in zip(indices, inside, strict=True)))] = x[np.ix_(*inside)]
    return result


def combine(body: Body, accumulators: Sequence[Array], elements: Sequence[Array]) -> list[Array]:
    """Applies a scalar body to whole arrays at once."""
    values = dict(zip(body.inputs, [*accumulators, *elements], strict=True))
    for position, node in enumerate(body.nodes):
        if position not in values:
            values[position] = compute(node, [values[k] for k in node.operands])
    return [np.broadcast_to(values[k], elements[0].shape) for k in body.outputs]


def overwrites(body: Body) -> bool:
    """Says whether the body of a Put gives the update as it is."""
    return body.outputs == body.inputs[1:]


def scatter(body: Body, x: Array, offsets: Array, updates: Array) -> None:
    """Combines updates into `x` in place, in order. All three are vectors, and the offsets are inside `x`."""
    if overwrites(body):  # NumPy keeps the last value that is assigned.
        x[offsets] = updates
        return
    order = np.argsort(offsets, kind="stable")
    # An update waits for the earlier ones at its offset, so go in rounds in which no offset repeats.
    rounds = np.arange(order.size) - np.searchsorted(offsets[order], offsets[order])
    for chosen in np.split(order[np.argsort(rounds, kind="stable")], np.cumsum(np.bincount(rounds))[:-1]):
        x[offsets[chosen]] = combine(body, [x[offsets[chosen]]], [updates[chosen]])[0]


def _reduce(body: Body, shape: Shape, operands: list[Array]) -> list[Array]:
    """Returns the last value of each accumulator."""
    count = len(operands) // 2
    rows = [x.reshape(*shape, -1) for x in operands[:count]]
    while (length := rows[0].shape[-1]) > 1:  # Neighbours pair up, which keeps the order.
        paired = combine(body, [x[..., : length - 1 : 2] for x in rows], [x[..., 1::2] for x in rows])
        if length % 2:
            paired = [np.concatenate([p, x[..., -1:]], -1) for p, x in zip(paired, rows, strict=True)]
        rows = paired
    return combine(body, operands[count:], [x[..., 0] for x in rows])
