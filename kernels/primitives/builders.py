"""Has a function for each primitive, which checks its operands and works out its shape.

Definitions import every builder from here, including those that `tensor` defines for its operators.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kernels.primitives.dtypes import I64, DType, ShapeError, Unsupported, is_integer
from kernels.primitives.graph import flatten
from kernels.primitives.nodes import (
    PLACEHOLDER,
    Arange,
    AsIndex,
    Body,
    Concatenate,
    Constant,
    Map,
    Materialize,
    Matmul,
    Pad,
    Placeholder,
    Put,
    Reduce,
    RuntimeScalar,
    Take,
)
from kernels.primitives.nodes import Padding as Padding
from kernels.primitives.tensor import Tensor, checked_shape
from kernels.primitives.tensor import apply as apply
from kernels.primitives.tensor import broadcast_in_dim as broadcast_in_dim
from kernels.primitives.tensor import broadcast_to as broadcast_to
from kernels.primitives.tensor import constant as constant
from kernels.primitives.tensor import reshape as reshape
from kernels.primitives.tensor import restride as restride

Combiner = Callable[..., Tensor | Sequence[Tensor]]
_MOST_JOINED = 32  # A kernel can take only so many arguments.


def placeholder(shape: Sequence[int], dtype: DType, key: Hashable = None) -> Tensor:
    """Makes an input. Value numbering takes inputs of one type and `key` for the same input."""
    return Tensor(PLACEHOLDER if key is None else Placeholder(key), (), checked_shape(shape), dtype)


def arange(size: int, dtype: DType) -> Tensor:
    if dtype.kind == "c":
        return join_parts(*parts(arange(size, np.finfo(dtype).dtype)))
    return Tensor(Arange(), (), checked_shape([size]), dtype)


def pad(x: Tensor, fill: Tensor, paddings: Sequence[Padding]) -> Tensor:
    if len(paddings) != x.rank or fill.shape or fill.dtype != x.dtype or any(p.interior < 0 for p in paddings):
        raise ShapeError(f"{x} cannot be padded with {fill} by {[tuple(p) for p in paddings]}")
    if not any(map(any, paddings)):
        return x
    sizes = [p.low + n + max(n - 1, 0) * p.interior + p.high for n, p in zip(x.shape, paddings, strict=True)]
    shape = checked_shape(sizes)
    if x.size == 0:
        return broadcast_to(fill, shape)
    if x.rank > 1 and x.shape[-1] < 16 and not any(paddings[-1]) and not paddings[-2].interior:
        # A short last axis joins the one before it, so that a kernel can move whole vectors.
        outer, (low, high, _), width = paddings[:-2], paddings[-2], x.shape[-1]
        rows = reshape(x, (*x.shape[:-2], x.shape[-2] * width))
        return reshape(pad(rows, fill, [*outer, Padding(low * width, high * width)]), shape)
    return Tensor(Pad(tuple(Padding(*map(int, p)) for p in paddings)), (x, fill), shape, x.dtype)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    first = parts[0]
    for part in parts:
        is_alike = part.rank == first.rank and all(
            a == b or k == axis for k, (a, b) in enumerate(zip(part.shape, first.shape, strict=False))
        )
        if axis not in range(first.rank) or not is_alike or part.dtype != first.dtype:
            raise ShapeError(f"{first} and {part} cannot be joined along axis {axis}")
    parts = [part for part in parts if part.shape[axis]] or [first]
    if len(parts) > _MOST_JOINED:
        starts = range(0, len(parts), _MOST_JOINED)
        parts = [concatenate(parts[start : start + _MOST_JOINED], axis) for start in starts]
    shape = (*first.shape[:axis], sum(part.shape[axis] for part in parts), *first.shape[axis + 1 :])
    return parts[0] if len(parts) == 1 else Tensor(Concatenate(axis), tuple(parts), shape, first.dtype)


def take(x: Tensor, offsets: Tensor) -> Tensor:
    """Gathers `x.flat[offsets]`. Offsets are clamped, so that no index reaches outside a buffer."""
    if x.size == 0:
        return broadcast_to(constant(0, x.dtype), offsets.shape)
    return Tensor(Take(), (x, offsets), offsets.shape, x.dtype)


def put(x: Tensor, offsets: Tensor, updates: Tensor, combine: Combiner, is_unordered: bool = False) -> Tensor:
    """Scatters `x.flat[offsets] = combine(x.flat[offsets], updates)`, row after row, and skips offsets outside `x`.

    `offsets` and `updates` are matrices. Columns run in parallel, so they share no offset unless it `is_unordered`.
    """
    if updates.dtype != x.dtype or updates.shape != offsets.shape:
        raise ShapeError(f"{x} cannot take the updates {updates}")
    if x.size == 0 or updates.size == 0:
        return x
    return Tensor(Put(_combining_body(combine, [x.dtype]), is_unordered), (x, offsets, updates), x.shape, x.dtype)


def reduce(xs: Sequence[Tensor], initials: Sequence[Tensor], count: int, combine: Combiner) -> list[Tensor]:
    """Reduces along the last `count` axes of tensors of one shape."""
    for x, initial in zip(xs, initials, strict=True):
        if x.shape != xs[0].shape or initial.shape or initial.dtype != x.dtype:
            raise ShapeError(f"{x} cannot be reduced from {initial}")
    shape = xs[0].shape[: xs[0].rank - count]
    if xs[0].size == 0:
        return [broadcast_to(initial, shape) for initial in initials]
    body = _combining_body(combine, [x.dtype for x in xs])
    return [Tensor(Reduce(body, k), (*xs, *initials), shape, x.dtype) for k, x in enumerate(xs)]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Multiplies [batch, m, k] by [batch, k, n]."""
    if a.dtype != b.dtype or (a.shape[0], a.shape[2]) != b.shape[:2]:
        raise ShapeError(f"{a} cannot be multiplied by {b}")
    if a.dtype.kind == "c":
        (p, q), (r, s) = parts(a), parts(b)
        return join_parts(matmul(p, r) - matmul(q, s), matmul(p, s) + matmul(q, r))
    shape = (*a.shape[:2], b.shape[2])
    return Tensor(Matmul(), (a, b), shape, a.dtype) if a.shape[2] else broadcast_to(constant(0, a.dtype), shape)


def as_index(x: Tensor, bounds: int | Sequence[int]) -> Tensor:
    """Returns `x`, with a hint for input generation: it is valid below `bounds`, along its last axis."""
    if not is_integer(x.dtype):
        raise ShapeError(f"indices must be integers, not {x}")
    return Tensor(AsIndex(np.asarray(bounds)), (x,), x.shape, x.dtype)


def _combining_body(combine: Combiner, dtypes: list[DType]) -> Body:
    body = _traced_body(combine, dtypes * 2)
    given = [body.nodes[k].dtype for k in body.outputs]
    if given != dtypes:
        raise ShapeError(
            f"the body gives {[dtype.name for dtype in given]}, where it takes {[dtype.name for dtype in dtypes]}"
        )
    return body


def _traced_body(function: Combiner, dtypes: list[DType]) -> Body:
    inputs = [placeholder((), dtype) for dtype in dtypes]
    outputs = function(*inputs)
    graph = flatten(inputs, [outputs] if isinstance(outputs, Tensor) else outputs)
    for position, node in enumerate(graph.nodes):
        if node.shape or not (isinstance(node.primitive, (Map, Constant)) or position in graph.inputs):
            raise Unsupported("a body may hold only scalar arithmetic on its own arguments and constants")
    return Body(tuple(graph.nodes), tuple(graph.inputs), tuple(graph.outputs))


def on_elements(function: Combiner, operands: Sequence[Tensor]) -> Tensor:
    """Applies a function of scalars, such as an op's region, to whole tensors."""
    body = _traced_body(function, [operand.dtype for operand in operands])
    values = dict(zip(body.inputs, operands, strict=True))
    for position, node in enumerate(body.nodes):
        match node.primitive:
            case Map(name):
                values[position] = apply(name, *(values[k] for k in node.operands), dtype=node.dtype)
            case Constant(value):
                values[position] = constant(value)
    return broadcast_to(values[body.outputs[0]], operands[0].shape)


def materialize(x: Tensor) -> Tensor:
    """Returns `x`, computed once and stored. It ends each step of an iterative algorithm."""
    if isinstance(x.primitive, (Placeholder, Materialize)):
        return x
    return Tensor(Materialize(), (x,), x.shape, x.dtype)


def runtime_scalar(value: ArrayLike, dtype: DType = I64) -> Tensor:
    """Makes a scalar that a kernel reads from a buffer, so that steps which differ only in it share the kernel."""
    return Tensor(RuntimeScalar(np.asarray(value, dtype)), (), (), dtype)


def parts(z: Tensor) -> list[Tensor]:
    """Returns the real and the imaginary part."""
    if z.dtype.kind != "c":
        return [z, broadcast_to(constant(0, z.dtype), z.shape)]
    if z.primitive == Map("complex"):
        return list(z.operands)
    return [apply(name, z, dtype=np.finfo(z.dtype).dtype) for name in ("real", "imag")]


def join_parts(real: Tensor, imaginary: Tensor) -> Tensor:
    return apply("complex", real, imaginary, dtype=np.result_type(real.dtype, np.complex64))
