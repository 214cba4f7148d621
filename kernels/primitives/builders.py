"""The primitives that every op lowers to, with their shape rules. Each back end implements just these."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kernels.primitives.graph import Graph, flatten
from kernels.primitives.scalars import SCALAR_FUNCTIONS, kind_of
from kernels.primitives.tensor import BOOL, I64, DType, Operand, Shape, ShapeError, Tensor, Unsupported, is_integer

Combiner = Callable[..., Tensor | Sequence[Tensor]]
MOVES = ("concatenate", "index", "keep", "pad", "reshape", "restride")  # these only place their operands' elements


class Strides(NamedTuple):
    steps: Shape
    offset: int


class Padding(NamedTuple):
    low: int
    high: int
    interior: int = 0


class Combination(NamedTuple):
    body: Graph  # from the accumulators, then the new elements, to the next accumulators
    output: int  # which accumulator the node gives


def _shape(sizes: Sequence[int]) -> Shape:
    if min(sizes, default=0) < 0:
        raise ShapeError(f"a shape cannot be {list(sizes)}")
    return tuple(map(int, sizes))


@lru_cache(maxsize=1024)
def row_major(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def placeholder(shape: Sequence[int], dtype: DType) -> Tensor:
    return Tensor("input", (), None, _shape(shape), dtype)


def constant(value: Any, dtype: DType | None = None) -> Tensor:
    with np.errstate(all="ignore"):
        array = np.asarray(value) if dtype is None else np.asarray(value).astype(dtype)
    if array.dtype == object:
        raise Unsupported("strings cannot be run")
    if array.size > 1 and not any(array.strides):
        return broadcast_to(constant(array.flat[0]), array.shape)
    return Tensor("constant", (), array, array.shape, array.dtype)


def arange(size: int, dtype: DType) -> Tensor:
    if dtype.kind == "c":
        return join_parts(*parts(arange(size, np.finfo(dtype).dtype)))
    return Tensor("arange", (), None, _shape([size]), dtype)


def apply(function: str, *operands: Operand, dtype: DType | None = None) -> Tensor:
    """One of `SCALAR_FUNCTIONS` on each element. `dtype` is the result's, for a conversion."""
    definition = SCALAR_FUNCTIONS[function]
    alike = operands[1:] if function == "select" else operands
    like = next(operand.dtype for operand in alike if isinstance(operand, Tensor))
    tensors = [operand if isinstance(operand, Tensor) else constant(operand, like) for operand in operands]
    if len(operands) != definition.arity:
        raise ShapeError(f"{function} takes {definition.arity} operands, not {len(operands)}")
    if any(tensor.dtype != like for tensor in tensors[-len(alike) :]) or (
        alike is not operands and tensors[0].dtype != BOOL
    ):
        raise ShapeError(f"{function} needs operands of one element type, not {' and '.join(map(str, tensors))}")
    if like.kind == "c" and "c" not in definition.kinds:
        from kernels.algebra.complex import FUNCTIONS  # which are built on this module

        if function in FUNCTIONS:
            return FUNCTIONS[function](*tensors)
    if kind_of(like) not in definition.kinds:
        raise (Unsupported if like.kind == "c" else ShapeError)(f"{function} is not defined on {like.name}")
    try:
        shapes = {tensor.shape for tensor in tensors}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(f"the shapes of {' and '.join(map(str, tensors))} do not broadcast") from None
    result = dtype or (BOOL if definition.is_predicate else like)
    return Tensor("map", tuple(broadcast_to(tensor, shape) for tensor in tensors), function, shape, result)


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    shape = _shape(shape)
    if math.prod(shape) != x.size:
        raise ShapeError(f"{x} cannot be reshaped to {list(shape)}")
    x = x.operands[0] if x.primitive == "reshape" else x
    return x if shape == x.shape else Tensor("reshape", (x,), None, shape, x.dtype)


def restride(x: Tensor, shape: Sequence[int], steps: Sequence[int], offset: int = 0) -> Tensor:
    """Element `i` is `x.flat[offset + i·steps]`: a broadcast, transpose, slice, reversal or sliding window."""
    shape = _shape(shape)
    if 0 in shape:
        return constant(np.zeros(shape, x.dtype))
    steps = tuple(int(step) if size > 1 else 0 for size, step in zip(shape, steps, strict=True))
    reaches = [(size - 1) * step for size, step in zip(shape, steps, strict=True)]
    if (
        offset + sum(min(reach, 0) for reach in reaches) < 0
        or offset + sum(max(reach, 0) for reach in reaches) >= x.size
    ):
        raise ShapeError(f"a view of shape {list(shape)} reaches outside {x}")
    is_in_order = all(size == 1 or a == b for size, a, b in zip(shape, steps, row_major(shape), strict=True))
    if is_in_order and math.prod(shape) == x.size:
        return reshape(x, shape)
    return Tensor("restride", (x,), Strides(steps, int(offset)), shape, x.dtype)


def broadcast_in_dim(x: Tensor, shape: Sequence[int], axes: Sequence[int]) -> Tensor:
    """Axis `i` of `x` becomes axis `axes[i]` of the result."""
    steps = [0] * len(shape)
    for size, step, axis in zip(x.shape, row_major(x.shape), axes, strict=True):
        if axis not in range(len(shape)) or size not in (1, shape[axis]):
            raise ShapeError(f"{x} does not broadcast to {list(shape)}")
        steps[axis] = step if size > 1 else 0
    return restride(x, shape, steps)


def broadcast_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if x.shape == tuple(shape) else broadcast_in_dim(x, shape, range(len(shape) - x.rank, len(shape)))


def pad(x: Tensor, fill: Tensor, paddings: Sequence[Padding]) -> Tensor:
    if len(paddings) != x.rank or fill.shape or fill.dtype != x.dtype or any(p.interior < 0 for p in paddings):
        raise ShapeError(f"{x} cannot be padded with {fill} by {[tuple(p) for p in paddings]}")
    if not any(map(any, paddings)):
        return x
    shape = _shape([p.low + n + max(n - 1, 0) * p.interior + p.high for n, p in zip(x.shape, paddings, strict=True)])
    if x.size == 0:
        return broadcast_to(fill, shape)
    if x.rank > 1 and x.shape[-1] < 16 and not any(paddings[-1]) and not paddings[-2].interior:
        # A short last axis joins the one before it, so that a kernel can move whole vectors.
        (*outer, (low, high, _), _), width = paddings, x.shape[-1]
        rows = reshape(x, (*x.shape[:-2], x.shape[-2] * width))
        return reshape(pad(rows, fill, [*outer, Padding(low * width, high * width)]), shape)
    return Tensor("pad", (x, fill), tuple(Padding(*map(int, p)) for p in paddings), shape, x.dtype)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    first = parts[0]
    for part in parts:
        is_alike = part.rank == first.rank and all(
            a == b or k == axis for k, (a, b) in enumerate(zip(part.shape, first.shape, strict=False))
        )
        if axis not in range(first.rank) or not is_alike or part.dtype != first.dtype:
            raise ShapeError(f"{first} and {part} cannot be joined along axis {axis}")
    parts = [part for part in parts if part.shape[axis]] or [first]
    if len(parts) > 32:  # a kernel can take only so many arguments
        parts = [concatenate(parts[start : start + 32], axis) for start in range(0, len(parts), 32)]
    shape = (*first.shape[:axis], sum(part.shape[axis] for part in parts), *first.shape[axis + 1 :])
    return parts[0] if len(parts) == 1 else Tensor("concatenate", tuple(parts), axis, shape, first.dtype)


def take(x: Tensor, offsets: Tensor) -> Tensor:
    """`x.flat[offsets]`. Offsets are clamped, so that no index reaches outside a buffer."""
    if x.size == 0:
        return broadcast_to(constant(0, x.dtype), offsets.shape)
    return Tensor("take", (x, offsets), None, offsets.shape, x.dtype)


def put(x: Tensor, offsets: Tensor, updates: Tensor, combine: Combiner) -> Tensor:
    """`x.flat[offsets] = combine(x.flat[offsets], updates)`, row after row, passing over offsets outside `x`.

    `offsets` and `updates` are matrices. Different columns must never hold the same offset: they run in parallel.
    """
    if updates.dtype != x.dtype or updates.shape != offsets.shape:
        raise ShapeError(f"{x} cannot take the updates {updates}")
    if x.size == 0 or updates.size == 0:
        return x
    return Tensor("put", (x, offsets, updates), Combination(_body(combine, [x.dtype]), 0), x.shape, x.dtype)


def reduce(xs: Sequence[Tensor], initials: Sequence[Tensor], count: int, combine: Combiner) -> list[Tensor]:
    """Combine along the last `count` axes of tensors of one shape."""
    for x, initial in zip(xs, initials, strict=True):
        if x.shape != xs[0].shape or initial.shape or initial.dtype != x.dtype:
            raise ShapeError(f"{x} cannot be reduced from {initial}")
    shape = xs[0].shape[: xs[0].rank - count]
    if xs[0].size == 0:
        return [broadcast_to(initial, shape) for initial in initials]
    body = _body(combine, [x.dtype for x in xs])
    return [Tensor("reduce", (*xs, *initials), Combination(body, k), shape, x.dtype) for k, x in enumerate(xs)]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """[batch, m, k] by [batch, k, n]."""
    if a.dtype != b.dtype or (a.shape[0], a.shape[2]) != b.shape[:2]:
        raise ShapeError(f"{a} cannot be multiplied by {b}")
    if a.dtype.kind == "c":
        (p, q), (r, s) = parts(a), parts(b)
        return join_parts(matmul(p, r) - matmul(q, s), matmul(p, s) + matmul(q, r))
    shape = (*a.shape[:2], b.shape[2])
    return Tensor("matmul", (a, b), None, shape, a.dtype) if a.shape[2] else broadcast_to(constant(0, a.dtype), shape)


def as_index(x: Tensor, bounds: int | Sequence[int]) -> Tensor:
    """`x` itself, with a note for whoever generates inputs: it is valid below `bounds`, along its last axis."""
    if not is_integer(x.dtype):
        raise ShapeError(f"indices must be integers, not {x}")
    return Tensor("index", (x,), np.asarray(bounds), x.shape, x.dtype)


def _body(combine: Combiner, dtypes: list[DType]) -> Graph:
    body = _scalar_graph(combine, dtypes * 2)
    if (given := [body.nodes[k].dtype for k in body.outputs]) != dtypes:
        raise ShapeError(
            f"the body gives {[dtype.name for dtype in given]}, where it takes {[dtype.name for dtype in dtypes]}"
        )
    return body


def _scalar_graph(function: Combiner, dtypes: list[DType]) -> Graph:
    inputs = [placeholder((), dtype) for dtype in dtypes]
    outputs = function(*inputs)
    body = flatten(inputs, [outputs] if isinstance(outputs, Tensor) else outputs)
    for position, node in enumerate(body.nodes):
        if node.shape or not (node.primitive in ("map", "constant") or position in body.inputs):
            raise Unsupported("a body may hold only scalar arithmetic on its own arguments and constants")
    return body


def on_elements(function: Combiner, operands: Sequence[Tensor]) -> Tensor:
    """A function of scalars, such as an op's region, on whole tensors."""
    body = _scalar_graph(function, [operand.dtype for operand in operands])
    values = dict(zip(body.inputs, operands, strict=True))
    for position, node in enumerate(body.nodes):
        if node.primitive == "map":
            values[position] = apply(node.params, *(values[k] for k in node.operands), dtype=node.dtype)
        elif position not in values:
            values[position] = constant(node.params)
    return broadcast_to(values[body.outputs[0]], operands[0].shape)


def materialize(x: Tensor) -> Tensor:
    """`x` itself, computed once and stored. It ends each round of an algorithm that goes in rounds."""
    return x if x.primitive in ("input", "keep") else Tensor("keep", (x,), None, x.shape, x.dtype)


def step_number(value: Any, dtype: DType = I64) -> Tensor:
    """A scalar that a kernel reads from a buffer, so that rounds which differ only in it share the kernel."""
    return Tensor("number", (), np.asarray(value, dtype), (), dtype)


def step_numbers(*numbers: int) -> list[Tensor]:
    return list(map(step_number, numbers))


def parts(z: Tensor) -> list[Tensor]:
    """The real and the imaginary."""
    if z.dtype.kind != "c":
        return [z, broadcast_to(constant(0, z.dtype), z.shape)]
    if z.primitive == "map" and z.params == "complex":
        return list(z.operands)
    return [apply(name, z, dtype=np.finfo(z.dtype).dtype) for name in ("real", "imag")]


def join_parts(real: Tensor, imaginary: Tensor) -> Tensor:
    return apply("complex", real, imaginary, dtype=np.result_type(real.dtype, np.complex64))
