"""Uniform quantization, in which a stored integer `q` stands for `scale * (q - zero_point)`."""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

_BOUND = r"(-?\d{1,20})"
_UNIFORM = re.compile(
    rf"!quant\.uniform<(s?i|ui?)(\d\d?)(?:<{_BOUND}:{_BOUND}>)?:(\w+)(?::(\d{{1,9}}))?,\{{?([^{{}}]+)\}}?>"
)


class Quantization(NamedTuple):
    storage: str  # an element type, such as i8 or ui8
    limits: tuple[int, int]
    expressed: str
    axis: int | None  # along which the parameters vary, if they do
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]


@lru_cache(maxsize=4096)
def quantization_of(element: str) -> Quantization | None:
    """`element` has no spaces in it."""
    found = _UNIFORM.fullmatch(element)
    if not found or not int(found[2]):
        return None
    sign, bits, low, high, expressed, axis, parameters = found.groups()
    least = 0 if sign.startswith("u") else -(1 << int(bits) - 1)
    limits = (int(low), int(high)) if low else (least, least + (1 << int(bits)) - 1)
    pairs = [item.partition(":") for item in parameters.split(",")]
    try:
        scales = tuple(
            struct.unpack(">d", bytes.fromhex(s[2:]))[0] if s.startswith("0x") else float(s) for s, _, _ in pairs
        )
        zero_points = tuple(int(zero or 0) for _, _, zero in pairs)
    except (ValueError, struct.error):
        return None
    return Quantization(
        f"{'ui' if sign.startswith('u') else 'i'}{bits}",
        limits,
        expressed,
        int(axis) if axis else None,
        scales,
        zero_points,
    )
