"""Evaluates the C++ numbers that ODS gives as defaults: literals, casts of them, and shifts."""

import math
import re

from ir.builtin.attributes import rounded_to, wrapped_to

_INTEGER = re.compile(r"(-?)\s*(0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})([uUlL]{0,3})")
_FLOAT = re.compile(r"(-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?)([fF]?)")
_SHIFT = re.compile(r"([1-9]\d{0,9})\s*<<\s*([1-9]?\d)")
_CAST = re.compile(r"static_cast<([\w: ]+)>\((.+)\)|([\w:]+)\((.+)\)|\(([\w: ]+)\)(.+)")
_CAST_TYPES = {
    **{f"int{width}_t": f"i{width}" for width in (8, 16, 32, 64)},
    **{f"uint{width}_t": f"ui{width}" for width in (8, 16, 32, 64)},
    "int": "i32",
    "unsigned": "ui32",
    "size_t": "ui64",
    "float": "f32",
    "double": "f64",
}
_LONGEST = 200  # This bounds how deep casts can nest.


def number_text(cpp: str, type: str) -> str:
    """Returns MLIR's literal for a C++ number converted to `type`, or nothing if only C++ can evaluate it."""
    number = _evaluate(cpp) if len(cpp) <= _LONGEST else None
    if number is None:
        return ""
    if type == "i1":
        return {0: "false", 1: "true"}.get(number, "") if isinstance(number, int) else ""
    if "f" not in type:
        number = _converted(number, "i64" if type == "index" else type)
        return "" if number is None else str(number)
    if (written := _FLOAT.fullmatch(cpp)) and (type == "f32" or not written[2]):
        number = float(written[1])  # MLIR's parser rounds it.
    digits, marker, exponent = repr(float(number)).partition("e")
    return (digits if "." in digits else f"{digits}.0") + marker + exponent


def _evaluate(cpp: str) -> int | float | None:
    cpp = cpp.strip()
    if cpp in ("false", "true"):
        return int(cpp == "true")
    if integer := _INTEGER.fullmatch(cpp):
        return _integer(*integer.groups())
    if real := _FLOAT.fullmatch(cpp):
        return _converted(float(real[1]), "f32" if real[2] else "f64")
    if shift := _SHIFT.fullmatch(cpp):
        shifted = int(shift[1]) << int(shift[2])
        return shifted if shifted < 1 << 31 else None
    if cast := _CAST.fullmatch(cpp):
        cpp_type, operand = filter(None, cast.groups())
        name = re.sub(r"^(?:::)?(?:std::|llvm::|mlir::)?", "", cpp_type.strip())
        # A cast such as `(int8_t)1 << 7` applies only to the first operand.
        number = None if cast[5] and "<<" in operand else _evaluate(operand)
        if name == "APFloat" and isinstance(number, float):
            return number
        if name in _CAST_TYPES and number is not None:
            return _converted(number, _CAST_TYPES[name])
    return None


def _integer(sign: str, digits: str, suffix: str) -> int | None:
    """Returns a literal's value. The negative of one that may be unsigned depends on its width, so it is not given."""
    is_octal = digits.isdigit() and digits.startswith("0")
    number = int(digits, 8 if is_octal else 0)
    may_be_unsigned = "u" in suffix.lower() or number >= 1 << (31 if digits.startswith("0") else 63)
    if sign and may_be_unsigned:
        return None
    return -number if sign else number


def _converted(number: int | float, type: str) -> int | float | None:
    """Converts a number as C++ does. It returns None where the result is undefined or infinite."""
    if "f" in type:
        rounded = rounded_to(number, type)
        return rounded if math.isfinite(rounded) else None
    if not re.fullmatch(r"[su]?i[1-9]\d{0,3}", type):
        return None
    wrapped = wrapped_to(int(number), type)
    return None if isinstance(number, float) and wrapped != int(number) else wrapped
