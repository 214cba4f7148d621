"""Converts tensor constants between `dense<...>` and NumPy arrays, and decodes `sparse<...>`."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ir.builtin.types import Type, element_of
from ir.text.terms import STRING, quote, unquote

_NUMBER = re.compile(r"[^\s,\[\]()]+")
_SPARSE = re.compile(r'(\[\s*\[.*?\]\s*\]|\[[^\[\]]*\]|"[^"]*"|\w+)\s*,\s*(.+)', re.DOTALL)
_LARGEST_SPARSE = 1 << 29
_LONGEST_LITERAL = 64  # A constant with more elements is printed as hex.


class ElidedError(ValueError):
    """The file names a constant but leaves its values out."""


def decode(term: str, type: Type, resources: Mapping[str, str]) -> NDArray[Any]:
    """Returns a constant's values. A splat is a broadcast view, so it takes no memory whatever its shape."""
    kind, _, body = term[:-1].partition("<")
    body = body.strip()
    shape = type.constant_shape()
    dtype = type.dtype
    if kind == "sparse" and dtype is not None:
        return _from_sparse(body, shape, dtype)
    if type.element.endswith(".string") and kind != "sparse":
        flat = np.array([unquote(item) for item in re.findall(STRING, body)], object)
    elif dtype is None:
        raise ValueError(f"{kind} constants of type {type} cannot be decoded")
    elif kind == "dense_resource":
        if unquote(body) not in resources:
            raise ElidedError(f"the values of {term} are not in the file")
        blob = bytes.fromhex(resources[unquote(body)].removeprefix("0x"))
        flat = np.frombuffer(blob, dtype, offset=4)  # A blob starts with its alignment.
    else:
        flat = _from_text(body, dtype, math.prod(shape))
    if flat.size == 1:
        return np.broadcast_to(flat.reshape(()), shape)
    if flat.size != math.prod(shape):
        raise ValueError(f"{type} has {math.prod(shape)} elements, but the constant has {flat.size}")
    return flat.reshape(shape)


def _from_text(text: str, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    if text.startswith('"0x'):
        return _from_bytes(bytes.fromhex(text[3:-1]), dtype, count)
    return _from_literals(_NUMBER.findall(text), dtype)


def _from_sparse(body: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Decodes `indices, values`, of which either may be a splat. The other elements are zero."""
    found = _SPARSE.fullmatch(body)
    if body and not found:
        raise ValueError("a sparse constant needs its indices and its values")
    numbers = _from_text(found[1], np.dtype(np.int64), 0) if found else np.zeros(0, np.int64)
    if not found or not numbers.size:
        return np.broadcast_to(np.zeros((), dtype), shape)
    if math.prod(shape) > _LARGEST_SPARSE:
        raise ValueError(f"a sparse constant of over {_LARGEST_SPARSE:,} elements is not expanded")
    rank = max(len(shape), 1)
    indices = np.full((1, rank), numbers[0]) if numbers.size == 1 else numbers
    if indices.size % rank or ((indices := indices.reshape(-1, rank)) < 0).any() or (indices >= (shape or 1)).any():
        raise ValueError(f"the indices of a sparse constant do not lie in its shape {list(shape)}")
    values = _from_text(found[2], dtype, len(indices))
    if values.size not in (1, len(indices)):
        raise ValueError(f"a sparse constant has {len(indices)} indices, but {values.size} values")
    offsets, firsts = np.unique(np.ravel_multi_index(tuple(indices.T), shape or (1,)), return_index=True)
    flat = np.zeros(math.prod(shape), dtype)
    flat[offsets] = np.broadcast_to(values, len(indices))[firsts]  # MLIR takes the first of repeated indices.
    return flat.reshape(shape)


def _from_bytes(data: bytes, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    if dtype.kind != "b":
        return np.frombuffer(data, dtype)
    octets = np.frombuffer(data, np.uint8)
    is_packed = len(data) == (count + 7) // 8
    return (np.unpackbits(octets, count=count, bitorder="little") if is_packed else octets) != 0


def _from_literals(items: list[str], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "c":
        return _from_literals(items, np.finfo(dtype).dtype).view(dtype)
    if "float" not in dtype.name:
        return np.array([_integer(item) % 2**64 for item in items], np.uint64).view(np.int64).astype(dtype)
    with np.errstate(over="ignore"):
        values = np.array([0.0 if "x" in item else float(item) for item in items]).astype(dtype)
    for position, item in enumerate(items):
        if "x" in item:  # Hex gives the bits of the float.
            values.view(f"u{dtype.itemsize}")[position] = int(item, 16) % 256**dtype.itemsize
    return values


def _integer(literal: str) -> int:
    if literal in ("true", "false"):
        return int(literal == "true")
    return int(literal, 16 if "x" in literal else 10)


def encode(array: NDArray[Any]) -> str:
    array = np.asarray(array)
    element = "!tf_type.string" if array.dtype.kind == "O" else element_of(array.dtype)
    if array.size == 0:
        body = ""
    elif is_splat(array):
        body = _literal(array.flat[0])
    elif array.size > _LONGEST_LITERAL and array.dtype.kind in "fiuc":
        body = f'"0x{array.tobytes().hex().upper()}"'
    else:
        body = _nested(array)
    return f"dense<{body}> : {Type.tensor(array.shape, element)}"


def digest(array: NDArray[Any]) -> int:
    """Returns a hash that is the same for arrays with the same bits, however they were written."""
    flat = array.flat[:1] if array.size and is_splat(array) else array
    return hash(tuple(flat.flat) if array.dtype.kind == "O" else flat.tobytes())


def is_splat(array: NDArray[Any]) -> bool:
    if not any(array.strides) or array.size == 1:
        return True
    return array.dtype.kind != "O" and array.tobytes() == array.flat[:1].tobytes() * array.size


def _nested(array: Any) -> str:
    return f"[{', '.join(map(_nested, array))}]" if isinstance(array, np.ndarray) else _literal(array)


def _literal(scalar: Any) -> str:
    if isinstance(scalar, str):
        return quote(scalar)
    if scalar.dtype.kind == "b":
        return "true" if scalar else "false"
    if scalar.dtype.kind == "c":
        return f"({_literal(scalar.real)}, {_literal(scalar.imag)})"
    if "float" not in scalar.dtype.name:
        return str(int(scalar))
    if not np.isfinite(scalar):
        return "0x" + np.array(scalar).tobytes()[::-1].hex().upper()
    return np.format_float_scientific(scalar if scalar.dtype.isbuiltin == 1 else np.float32(scalar), min_digits=1)


def have_equal_bits(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """Returns whether two arrays of one type hold the same bits, so that 0.0 and -0.0 differ and two NaNs may not."""
    if a.size and not any(a.strides + b.strides):  # Both are splats, which may be huge.
        a, b = a.flat[:1], b.flat[:1]
    return bool(np.array_equal(bits_of(a), bits_of(b)))


def bits_of(array: NDArray[Any]) -> NDArray[Any]:
    """Views an array so that its elements compare equal only if their bits do. It does not copy a huge splat."""
    if array.dtype.kind == "O":  # The elements are strings.
        return array
    return array.view(f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}")
