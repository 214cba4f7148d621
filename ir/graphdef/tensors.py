"""Converts TensorProtos to and from NumPy arrays."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ir.builtin.types import Type, element_of
from ir.graphdef.textproto import Message, StringLiteral
from ir.graphdef.values import data_type_of, encode_shape, parse_bool, parse_float, parse_integer, tensor_type
from ir.graphdef.varints import read_varints

_MAX_REPEATS = 1 << 28
_LONGEST_LISTED = 8  # A tensor with more elements is written as bytes.
_INTEGER_FIELDS = ("int_val", "int64_val", "uint32_val", "uint64_val")
_FLOAT_FIELDS = ("float_val", "double_val", "scomplex_val", "dcomplex_val")
_FIELDS_BY_DTYPE = {"float32": "float_val", "float64": "double_val", "int32": "int_val", "int64": "int64_val"}


def decode(tensor: Message) -> NDArray[Any]:
    """Returns a tensor's values. If it lists too few, its last value repeats, and if it lists none, it is all zeros."""
    type = tensor_type(tensor)
    shape = type.constant_shape()
    flat = _stored_values(tensor, type)
    if flat.size == 0:
        flat = np.array(["" if flat.dtype == object else 0], flat.dtype)
    if flat.size == 1:
        return np.broadcast_to(flat.reshape(()), shape)
    missing = math.prod(shape) - flat.size
    if missing < 0 or (missing and "tensor_content" in tensor):
        raise ValueError(f"{type} has {math.prod(shape)} elements, but the constant has {flat.size}")
    if missing > _MAX_REPEATS:
        raise ValueError(f"the constant repeats its last value more than {_MAX_REPEATS:,} times, which is the limit")
    if missing:
        flat = np.pad(flat, (0, missing), "edge")
    return flat.reshape(shape)


def _stored_values(tensor: Message, type: Type) -> NDArray[Any]:
    dtype = type.dtype
    if type.element == "!tf_type.string":
        return np.array(_stored_strings(tensor, math.prod(type.constant_shape())), object)
    if dtype is None:
        raise ValueError(f"constants of type {type} cannot be decoded")
    if content := tensor.literals("tensor_content") or tensor.literals("float8_val"):
        return np.frombuffer(bytes(content[-1]), dtype)
    if bits := tensor.words("half_val"):
        return np.array([parse_integer(word) % 2**16 for word in bits], np.uint16).view(dtype)
    if floats := [parse_float(word) for field in _FLOAT_FIELDS for word in tensor.words(field)]:
        if dtype.kind == "c":
            return np.array(floats, np.finfo(dtype).dtype).view(dtype)
        return np.array(floats).astype(dtype)
    integers = [parse_integer(word) % 2**64 for field in _INTEGER_FIELDS for word in tensor.words(field)]
    if not integers:
        integers = [parse_bool(word) for word in tensor.words("bool_val")]
    return np.array(integers, np.uint64).view(np.int64).astype(dtype)


def _stored_strings(tensor: Message, count: int) -> list[str]:
    """Reads `string_val` or else `tensor_content`, which is each string's length and then all their bytes."""
    literals = tensor.literals("tensor_content")
    content = bytes(literals[-1]) if literals else b""
    if not content:
        return [str(literal) for literal in tensor.literals("string_val")]
    lengths, first = read_varints(content, 0, count)
    if first + sum(lengths) != len(content):
        raise ValueError(f"the constant's content does not hold {count} strings")
    bounds = pairwise(accumulate(lengths, initial=first))
    return [content[start:end].decode(errors="surrogateescape") for start, end in bounds]


def encode(array: NDArray[Any], element: str = "") -> Message:
    """Returns a TensorProto. `element` names its type where the array's dtype does not, as for a quantized one."""
    is_text = array.dtype == object
    data_type = "DT_STRING" if is_text else data_type_of(element or element_of(array.dtype))
    tensor = Message(dtype=[data_type], tensor_shape=[encode_shape(array.shape)])
    if is_text:
        tensor["string_val"] = [StringLiteral.of(item) for item in array.flat]
    elif array.size <= _LONGEST_LISTED and array.dtype.name in _FIELDS_BY_DTYPE:
        tensor[_FIELDS_BY_DTYPE[array.dtype.name]] = [str(item) for item in array.flat]
    else:
        tensor["tensor_content"] = [StringLiteral.of(array.tobytes())]
    return tensor
