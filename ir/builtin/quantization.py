"""Parses the types of uniform quantization, in which a stored integer `q` stands for `scale * (q - zero_point)`."""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

_BOUND = r"(-?\d{1,20})"
_UNIFORM = re.compile(
    rf"!quant\.uniform<(s?i|ui?)(\d\d?)(?:<{_BOUND}:{_BOUND}>)?:(\w+)(?::(\d{{1,9}}))?,\{{?([^{{}}]+)\}}?>"
)


class Quantization(NamedTuple):
    storage: str  # It is an element type, such as i8 or ui8.
    limits: tuple[int, int]
    expressed: str
    axis: int | None  # The parameters vary along it, if they vary.
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]


@lru_cache(maxsize=4096)
def quantization_of(element: str) -> Quantization | None:
    """Parses an element type that has no spaces in it. Returns None if it is not uniformly quantized."""
    found = _UNIFORM.fullmatch(element)
    if not found or not int(found[2]):
        return None
    sign, bits, low, high, expressed, axis, parameters = found.groups()
    is_unsigned = sign.startswith("u")
    if low:
        limits = int(low), int(high)
    else:
        least = 0 if is_unsigned else -(2 ** (int(bits) - 1))
        limits = least, least + 2 ** int(bits) - 1
    pairs = [item.partition(":") for item in parameters.split(",")]
    try:
        scales = tuple(_scale(scale) for scale, _, _ in pairs)
        zero_points = tuple(int(zero or 0) for _, _, zero in pairs)
    except (ValueError, struct.error):
        return None
    storage = f"ui{bits}" if is_unsigned else f"i{bits}"
    return Quantization(storage, limits, expressed, int(axis) if axis else None, scales, zero_points)


def _scale(text: str) -> float:
    return struct.unpack(">d", bytes.fromhex(text[2:]))[0] if text.startswith("0x") else float(text)
