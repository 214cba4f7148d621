"""Takes traced values apart into what a Loop or a Case can carry, which is only tensors, and rebuilds them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kernels.algebra.affine import as_tensor
from kernels.definitions.lists import TensorList
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.values import TracedValue
from kernels.primitives.tensor import Tensor

# This is a traced value other than a tuple or a memref, or it is a memref's buffer or one of its numbers.
Part = Any


def parts_of(values: Sequence[TracedValue]) -> list[Part]:
    """Replaces each tuple by its members, and each memref by its buffer, offset, sizes and strides."""
    parts: list[Part] = []
    for value in values:
        if type(value) is tuple:
            parts += parts_of(value)
        elif isinstance(value, MemRef):
            parts += [value.buffer, value.offset, *value.sizes, *value.strides]
        else:
            parts.append(value)
    return parts


def structure_of(values: Sequence[TracedValue]) -> list[object]:
    """Returns what `parts_of` leaves out, so that the parts of values with equal structures correspond."""
    structure: list[object] = []
    for value in values:
        if type(value) is tuple:
            structure.append(structure_of(value))
        else:
            structure.append((value.rank, value.element_shape) if isinstance(value, MemRef) else None)
    return structure


def rebuilt(like: Sequence[TracedValue], parts: Iterator[Part]) -> list[TracedValue]:
    """Undoes `parts_of`, for values with the structure of `like`."""
    values: list[TracedValue] = []
    for value in like:
        if type(value) is tuple:
            values.append(tuple(rebuilt(value, parts)))
        elif isinstance(value, MemRef):
            buffer, offset = next(parts), next(parts)
            sizes, strides = (tuple(next(parts) for _ in numbers) for numbers in (value.sizes, value.strides))
            values.append(replace(value, buffer=buffer, offset=offset, sizes=sizes, strides=strides))
        else:
            values.append(next(parts))
    return values


def as_carried(parts: Sequence[Part]) -> list[Tensor] | None:
    """Returns a tensor for each of the parts that may be in one place, if there are such tensors."""
    if all(isinstance(part, Tensor) for part in parts):
        return list(parts)
    if all(isinstance(part, Tensor) or type(part) is int for part in parts):
        return [as_tensor(part) for part in parts]
    if all(isinstance(part, TensorList) for part in parts):
        like = next(filter(None, (part.zeros() for part in parts)), None)
        rows = [part.rows(like) for part in parts]
        return rows if all(rows) else None
    if all(isinstance(part, Buffer) for part in parts):
        return [part.contents for part in parts]
    return None


def from_carried(like: Part, carried: Tensor) -> Part:
    """Undoes `as_carried`."""
    if isinstance(like, Buffer):
        return Buffer(carried)
    return like.holding(carried) if isinstance(like, TensorList) else carried
