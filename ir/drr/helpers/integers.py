"""This module gives integers their C++ types, as on a 64-bit Linux, and converts between them as C++ does."""

import re
from typing import Any, NamedTuple


class IntegerType(NamedTuple):
    width: int
    is_signed: bool

    @property
    def least(self) -> int:
        return -(1 << (self.width - 1)) if self.is_signed else 0

    @property
    def greatest(self) -> int:
        return self.least + (1 << self.width) - 1


INT = IntegerType(32, True)
UNSIGNED = IntegerType(32, False)
INT64 = IntegerType(64, True)
UINT64 = IntegerType(64, False)

_SIZED = re.compile(r"(u?)int(8|16|32|64)_t")
_WORDS = re.compile(r"(?=.)(unsigned|signed)?(short|long|longlong|)(?:int)?")
_WIDTHS = {"short": 16, "": 32, "long": 64, "longlong": 64}
_ALIASES = {"size_t": UINT64, "ssize_t": INT64, "ptrdiff_t": INT64, "unsignedchar": IntegerType(8, False)}

# The stand-ins return plain numbers, which count as `int64_t` unless their method is here.
RESULT_TYPES = {
    **dict.fromkeys(("getLimitedValue", "getNumDynamicDims", "getUInt", "getZExtValue"), UINT64),
    **dict.fromkeys(("getBitWidth", "getElementTypeBitWidth", "getIntOrFloatBitWidth", "getWidth"), UNSIGNED),
    **dict.fromkeys(("getNumOperands", "getNumResults", "getNumUses"), UNSIGNED),
}


class CInt(int):
    """A CInt is an integer that knows its C++ type. Only the interpreter's operators heed the type."""

    type: IntegerType

    def __new__(cls, number: int, type: IntegerType = INT64) -> "CInt":
        integer = super().__new__(cls, wrapped(int(number), *type))
        integer.type = type
        return integer

    def __abs__(self) -> "CInt":
        return CInt(abs(int(self)), promoted_type(self))


def wrapped(number: int, width: int, is_signed: bool) -> int:
    """Wraps a number around to an integer of `width` bits."""
    offset = (1 << width) // 2 if is_signed else 0
    return (number + offset) % (1 << width) - offset


def integer_layout(name: str) -> IntegerType | None:
    """Returns the C++ integer type of a name, or None for any other type."""
    name = "".join(name.split()).removeprefix("::").removeprefix("std::")
    if sized := _SIZED.fullmatch(name):
        return IntegerType(int(sized[2]), not sized[1])
    if words := _WORDS.fullmatch(name):
        return IntegerType(_WIDTHS[words[2]], words[1] != "unsigned")
    return _ALIASES.get(name)


def integer_literal(digits: str, suffix: str) -> CInt | None:
    """Returns a literal with the first type that its suffix allows and that holds it, or None if none does."""
    digits, suffix = digits.lower(), suffix.lower()
    base = 16 if "x" in digits else 8 if digits.startswith("0") else 10
    number = int(digits, base)
    for type in (INT, UNSIGNED, INT64, UINT64):
        if ("l" in suffix and type.width < 64) or ("u" in suffix and type.is_signed):
            continue
        if type == UNSIGNED and base == 10 and "u" not in suffix:
            continue
        if number <= type.greatest:
            return CInt(number, type)
    return None


def is_integer(item: Any) -> bool:
    """Returns whether `item` is one of C++'s own integers, unlike an `APInt` or an enum's case."""
    return type(item) in (CInt, int, bool)


def plain(item: Any) -> Any:
    """Returns an integer without its C++ type. Anything else is returned as it is."""
    return int(item) if isinstance(item, CInt) else item


def promoted_type(number: int) -> IntegerType:
    """Returns the type in which C++ computes with a number. One of unknown origin is an `int64_t`, if it fits."""
    if isinstance(number, CInt):
        return number.type if number.type.width >= INT.width else INT
    if isinstance(number, bool):
        return INT
    return INT64 if number <= INT64.greatest else UINT64


def common_type(a: int, b: int) -> IntegerType:
    """Applies the usual arithmetic conversions: the wider type wins, and then the unsigned one."""
    return max(promoted_type(a), promoted_type(b), key=lambda type: (type.width, not type.is_signed))


def _limit_macros() -> dict[str, CInt]:
    types = {"INT": INT, "UINT": UNSIGNED, "SIZE": UINT64, "SHRT": IntegerType(16, True)}
    types |= {"LONG": INT64, "LLONG": INT64, "ULONG": UINT64, "ULLONG": UINT64, "USHRT": IntegerType(16, False)}
    for width in (8, 16, 32, 64):
        types |= {f"INT{width}": IntegerType(width, True), f"UINT{width}": IntegerType(width, False)}
    macros = {}
    for name, type in types.items():
        promoted = type if type.width >= INT.width else INT
        macros[f"{name}_MAX"] = CInt(type.greatest, promoted)
        if type.is_signed:
            macros[f"{name}_MIN"] = CInt(type.least, promoted)
    return macros


LIMIT_MACROS = _limit_macros()
