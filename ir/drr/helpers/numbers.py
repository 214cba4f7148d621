"""These stand in for C++'s own numbers, and for LLVM's `APInt` and `APFloat`."""

import math
import re
import struct
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ir.builtin.attributes import Attribute, rounded_to
from ir.builtin.types import Type
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import python_value, type_of
from ir.drr.helpers.integers import CInt, integer_layout, wrapped
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper, register

FLOAT_ELEMENTS = {"float": "f32", "double": "f64"}
_LARGEST_FLOATS = {"float": struct.unpack(">f", b"\x7f\x7f\xff\xff")[0], "double": sys.float_info.max}
_MAX_WIDTH = 1 << 24  # This is also MLIR's limit.


class APInt(int):
    """An APInt is an integer of a fixed width. As a Python number it is signed."""

    width: int

    def __new__(cls, width: int, value: int) -> "APInt":
        if not 0 <= width < _MAX_WIDTH:
            raise Unmet(f"no integer has {width} bits")
        number = super().__new__(cls, wrapped(int(value), width, is_signed=True))
        number.width = width
        return number

    @property
    def unsigned(self) -> int:
        return wrapped(int(self), self.width, is_signed=False)

    def __add__(self, other: int) -> "APInt":
        return APInt(self.width, int(self) + other)

    def __sub__(self, other: int) -> "APInt":
        return APInt(self.width, int(self) - other)

    def __mul__(self, other: int) -> "APInt":
        return APInt(self.width, int(self) * other)

    def __neg__(self) -> "APInt":
        return APInt(self.width, -int(self))

    def __invert__(self) -> "APInt":
        return APInt(self.width, ~int(self))

    def __and__(self, other: int) -> "APInt":
        return APInt(self.width, int(self) & other)

    def __or__(self, other: int) -> "APInt":
        return APInt(self.width, int(self) | other)

    def __xor__(self, other: int) -> "APInt":
        return APInt(self.width, int(self) ^ other)


class APFloat(float):
    """An APFloat is a float that knows its type."""

    element: str

    def __new__(cls, value: float, element: str = "f64") -> "APFloat":
        number = super().__new__(cls, rounded_to(value, element))
        number.element = element
        return number

    @property
    def is_largest(self) -> bool:
        """Returns whether it is the finite number of the greatest magnitude, with either sign."""
        if (dtype := Type.of(self.element).dtype) is None:
            raise Unmet(f"we do not know the range of {self.element}")
        return abs(self) == float(import_module("ml_dtypes").finfo(dtype).max)


class EnumValue(int):
    """An EnumValue is a case of a C++ enum. An attribute holds it as its number, or as its `spelling`."""

    spelling: str

    def __new__(cls, number: int, spelling: str) -> "EnumValue":
        case = super().__new__(cls, number)
        case.spelling = spelling
        return case


def bit_width(type: Type) -> int:
    """Returns the width of an integer or a float type."""
    if type.text == "tf32":
        return 19
    width = re.match(r"(?:[su]?i|b?f)(\d+)", type.text)
    if not width:
        raise Unmet(f"{type} has no width")
    return int(width[1])


def integer_of(number: int, type: Type) -> APInt:
    return APInt(64 if type.text == "index" else bit_width(type), number)


def number_of(attribute: Attribute) -> APInt | APFloat:
    """Returns the value of an integer or a float attribute."""
    number, type = python_value(attribute), type_of(attribute)
    if not isinstance(number, int | float):
        raise Unmet(f"{attribute} is not a number")
    return element_of(number, type)


def element_of(number: float, type: Type) -> APInt | APFloat:
    """Returns a number as an element of an integer or a float type."""
    is_float = type.text.startswith(("f", "bf", "tf"))
    return APFloat(number, type.text) if is_float else integer_of(int(number), type)


def _as_apint(item: Any) -> APInt:
    number = number_of(item) if isinstance(item, Attribute) else item
    if isinstance(number, APInt):
        return number
    if not isinstance(number, int):
        raise Unmet(f"{item} is not an integer")
    if isinstance(number, CInt):  # We cannot tell an op's getter that gives an `APInt` from one that gives a number.
        return APInt(number.type.width, number)
    return APInt(1 if isinstance(number, bool) else 64, number)


@register(TEMPLATES, "static_cast")
def numeric_cast(name: str) -> Helper | None:
    """Returns the conversion to a C++ number type, or None if `name` is not one."""
    if layout := integer_layout(name):
        return lambda number: CInt(_truncated(number), layout)
    if name in FLOAT_ELEMENTS:
        return lambda number: rounded_to(number, FLOAT_ELEMENTS[name])
    return bool if name == "bool" else None


def _truncated(number: float) -> int:
    if isinstance(number, float) and not math.isfinite(number):
        raise Unmet(f"{number} is converted to an integer")
    return int(number)


def _limit_getter(which: str) -> Callable[[str], Helper | None]:
    def for_type(name: str) -> Helper | None:
        limits: dict[str, float] = {}
        if layout := integer_layout(name):
            least = CInt(layout.least, layout)
            limits = {"min": least, "lowest": least, "max": CInt(layout.greatest, layout)}
        elif largest := _LARGEST_FLOATS.get(name):
            smallest = 2.0**-126 if name == "float" else sys.float_info.min
            limits = {"min": smallest, "lowest": -largest, "max": largest, "infinity": math.inf, "quiet_NaN": math.nan}
        return (lambda: limits[which]) if which in limits else None

    return for_type


def _is_negative(number: float) -> bool:
    return math.copysign(1, number) < 0 if isinstance(number, float) else _as_apint(number) < 0


def _limited_value(number: int, limit: int = 2**64 - 1) -> int:
    return min(_as_apint(number).unsigned, limit % 2**64)


@register(FUNCTIONS, "APInt")
def _make_apint(width: int, value: int, is_signed: bool = False, truncates: bool = False) -> APInt:
    """Extends 64 bits to `width`. What does not fit is cut off, whatever `truncates` says."""
    return APInt(width, wrapped(int(value), 64, is_signed))


def _extended(item: Any, is_signed: bool) -> int:
    """Returns an integer as an `int64_t` or a `uint64_t`, which it must fit."""
    number = int(_as_apint(item)) if is_signed else _as_apint(item).unsigned
    if number != wrapped(number, 64, is_signed):
        raise Unmet(f"{number} does not fit in 64 bits")
    return number


def _integer_getter(prefix: str) -> Helper:
    """Returns a getter of `IntegerAttr`, which asserts that the type starts with `prefix`, as `index` does with `i`."""

    def get(attribute: Attribute) -> int:
        if isinstance(attribute, Attribute) and not type_of(attribute).text.startswith(prefix):
            raise Unmet(f"{attribute} is not of a type such as {prefix}64")
        return _extended(attribute, is_signed=prefix != "ui")

    return get


TEMPLATES.update(
    {f"numeric_limits::{which}": _limit_getter(which) for which in ("min", "max", "lowest", "infinity", "quiet_NaN")}
)
FUNCTIONS.update(
    APFloat=APFloat,
    abs=abs,
    fabs=abs,
    isinf=math.isinf,
    isnan=math.isnan,
    max=max,
    min=min,
)
METHODS.update(
    convertToDouble=float,
    convertToFloat=float,
    getBitWidth=lambda number: _as_apint(number).width,
    getInt=_integer_getter("i"),
    getLimitedValue=_limited_value,
    getSExtValue=lambda number: _extended(number, is_signed=True),
    getSInt=_integer_getter("si"),
    getUInt=_integer_getter("ui"),
    getValueAsDouble=lambda attribute: float(number_of(attribute)),
    getZExtValue=lambda number: _extended(number, is_signed=False),
    isAllOnes=lambda number: _as_apint(number).unsigned == (1 << _as_apint(number).width) - 1,
    isInfinity=math.isinf,
    isLargest=lambda number: number.is_largest,
    isNaN=math.isnan,
    isNegInfinity=lambda number: number == -math.inf,
    isNegative=_is_negative,
    isNonNegative=lambda number: not _is_negative(number),
    isOne=lambda number: _as_apint(number).unsigned == 1,
    isPosInfinity=lambda number: number == math.inf,
    isPowerOf2=lambda number: _as_apint(number).unsigned.bit_count() == 1,
    isStrictlyPositive=lambda number: _as_apint(number) > 0,
    isZero=lambda number: number == 0,
)
