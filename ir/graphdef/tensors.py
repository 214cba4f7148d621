"""TensorProtos, to and from NumPy arrays."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ir.builtin.types import Type, element_of
from ir.graphdef.textproto import Message, Text
from ir.graphdef.values import data_type_of, element_named, integer, real, shape_in, shape_message, truth
from ir.protos import wire

_MOST_REPEATS = 1 << 28
_INTEGER_FIELDS = ("int_val", "int64_val", "uint32_val", "uint64_val")
_REAL_FIELDS = ("float_val", "double_val", "scomplex_val", "dcomplex_val")


def decode(tensor: Message) -> NDArray[Any]:
    type = Type.tensor(shape_in(tensor.message("tensor_shape")), element_named(tensor.word("dtype")))
    if type.shape is None or not type.is_static:
        raise ValueError(f"a constant needs a static shape, but its type is {type}")
    shape = tuple(size or 0 for size in type.shape)
    flat = _stored_values(tensor, type)
    if flat.size <= 1:
        return np.broadcast_to(
            flat.reshape(()) if flat.size else np.array("" if flat.dtype == object else 0, flat.dtype), shape
        )
    missing = math.prod(shape) - flat.size
    if missing < 0 or (missing and "tensor_content" in tensor):
        raise ValueError(f"{type} has {math.prod(shape)} elements, but the constant has {flat.size}")
    if missing > _MOST_REPEATS:
        raise ValueError(f"the constant repeats its last value more than {_MOST_REPEATS:,} times, which is the limit")
    return (np.pad(flat, (0, missing), "edge") if missing else flat).reshape(shape)  # the last value repeats


def _stored_values(tensor: Message, type: Type) -> NDArray[Any]:
    dtype = type.dtype
    if type.element == "!tf_type.string":
        if packed := b"".join(map(bytes, tensor.texts("tensor_content")[-1:])):
            return np.array(_unpacked(memoryview(packed), math.prod(size or 0 for size in type.shape or ())), object)
        return np.array([str(text) for text in tensor.texts("string_val")], object)
    if dtype is None:
        raise ValueError(f"constants of type {type} cannot be decoded")
    if content := tensor.texts("tensor_content") or tensor.texts("float8_val"):
        return np.frombuffer(bytes(content[-1]), dtype)
    if bits := tensor.words("half_val"):
        return np.array([integer(word) % 2**16 for word in bits], np.uint16).view(dtype)
    if reals := [real(word) for field in _REAL_FIELDS for word in tensor.words(field)]:
        return (
            np.array(reals, np.finfo(dtype).dtype).view(dtype) if dtype.kind == "c" else np.array(reals).astype(dtype)
        )
    numbers = [integer(word) % 2**64 for field in _INTEGER_FIELDS for word in tensor.words(field)]
    return np.array(numbers or list(map(truth, tensor.words("bool_val"))), np.uint64).view(np.int64).astype(dtype)


def _unpacked(content: memoryview, count: int) -> list[str]:
    """The content of a string tensor is each string's length as a varint, and then all their bytes."""
    lengths, at = [], 0
    for _ in range(count):
        length, at = wire.varint(content, at)
        lengths.append(length)
    if min(lengths, default=0) < 0 or at + sum(lengths) != len(content):
        raise ValueError(f"the constant's content does not hold {count} strings")
    bounds = pairwise(accumulate(lengths, initial=at))
    return [bytes(content[start:end]).decode(errors="surrogateescape") for start, end in bounds]


def encode(array: NDArray[Any]) -> Message:
    is_text = array.dtype == object
    tensor = Message(
        dtype=["DT_STRING" if is_text else data_type_of(element_of(array.dtype))],
        tensor_shape=[shape_message(array.shape)],
    )
    readable = {"float32": "float_val", "float64": "double_val", "int32": "int_val", "int64": "int64_val"}
    if is_text:
        tensor["string_val"] = [Text.of(item) for item in array.flat]
    elif array.size <= 8 and array.dtype.name in readable:
        tensor[readable[array.dtype.name]] = [str(item) for item in array.flat]
    else:
        tensor["tensor_content"] = [Text.of(array.tobytes())]
    return tensor
