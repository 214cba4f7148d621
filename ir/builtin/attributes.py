"""An Attribute keeps its MLIR text or its raw bytes, and is decoded on first use."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ir.builtin.types import Type
from ir.text.source import InputError
from ir.text.terms import TermScanner, quote, unquote

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ir.builtin.affine import AffineMap, IntegerSet

LONGEST_SUMMARIZED = 4096  # The summary of a constant with more elements shows none of them.

_INTEGER = re.compile(r"[-+]?\s*(?:\d{1,40}|0x[0-9a-fA-F]{1,32})")
_FLOAT = re.compile(r"[-+]?\s*\d+\.\d*(?:[eE][-+]?\d+)?")
_ENUM = re.compile(r"#\w+(?:<\w+ |\.\w+<)\s*([A-Za-z]\w*)\s*>")
_ENUM_KEYWORDS = re.compile(r'#\w+(?:<\w+\s|\.[\w.]+<)([\w\s,|"]*)>')
_KIND = re.compile(r"(?:#\w+[.<]|array<)\s*([\w.]+)")
_FIELDS = re.compile(r"#[\w.]+<\s*(?:raw\s+)?(?=\w+\s*=)")
_VERSIONED = re.compile(r"#vhlo\.(?:tensor|array|integer|float|bool|string|type|dict)_v1<(.*)>")
_COMPLEX = re.compile(r"#complex\.number<\s*:\s*(\w+)\s+([-+\w.]+)\s*,\s*([-+\w.]+)\s*>")
_SIGNLESS = re.compile(r"i([2-9]|[1-9]\d{1,3})")  # An i1 stays 0 or 1.
_FLOAT_TYPE = re.compile(r"[bt]?f\d\w*")
# These are the widths of the exponent and the fraction, for the types that are laid out as IEEE 754 says.
_LAYOUTS = {
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 10),
    "f32": (8, 23),
    "f64": (11, 52),
    "f80": (15, 64),
    "f128": (15, 112),
}
_KEYWORDS = {"true": True, "false": False, "unit": True}


class Symbol(str):
    """A Symbol is the name in `@name`."""


class Attribute:
    """An Attribute's `value` is plain Python: a number, string, list, dict, `Symbol`, `Type` or NumPy array.

    An enum gives its case's name, and a dialect attribute with named fields gives a dict. Anything else gives its text.
    """

    def __init__(self, text: str, is_property: bool = False, resources: Mapping[str, str] | None = None) -> None:
        self._text = text
        self.is_property = is_property
        self._resources = {} if resources is None else resources

    @staticmethod
    def of(value: Any) -> Attribute:
        return value if isinstance(value, Attribute) else Attribute(print_attribute(value))

    @property
    def text(self) -> str:
        return self._text

    @property
    def type(self) -> Type | None:
        """Returns the type after the colon, as in `dense<1> : tensor<i32>`."""
        scanner = TermScanner.over(self.text)
        scanner.term()
        return Type.of(scanner.term()) if scanner.take(":") else None

    @property
    def implied_type(self) -> Type | None:
        """Returns the stated type or, for a bare number or boolean, the one that MLIR gives it."""
        if stated := self.type:
            return stated
        if self.text in ("true", "false"):
            return Type.of("i1")
        if _INTEGER.fullmatch(self.text):
            return Type.of("i64")
        return Type.of("f64") if _FLOAT.fullmatch(self.text) else None

    @cached_property
    def value(self) -> Any:
        try:
            return self._decode(self.text)
        except InputError as error:
            raise ValueError(error.problem.message) from None

    @cached_property
    def elements(self) -> list[Attribute] | None:
        """Returns the attributes in an array `[...]`, or None for any other attribute."""
        if not self.summary(2).startswith("["):
            return None
        scanner = TermScanner.over(self.text)
        scanner.expect("[")
        try:
            return [Attribute(scanner.attribute_text(), resources=self._resources) for _ in scanner.items("]")]
        except InputError as error:
            raise ValueError(error.problem.message) from None

    @cached_property
    def affine_map(self) -> AffineMap | None:
        """Returns the tree of an `affine_map<...>`, whose `value` is its text, or None for any other attribute."""
        from ir.builtin.affine import AffineMap  # Its classes would add to the start of every command.

        return AffineMap.parse(self.text) if self.summary().startswith("affine_map") else None

    @cached_property
    def integer_set(self) -> IntegerSet | None:
        """Returns the tree of an `affine_set<...>`, whose `value` is its text, or None for any other attribute."""
        from ir.builtin.affine import IntegerSet

        return IntegerSet.parse(self.text) if self.summary().startswith("affine_set") else None

    def as_property(self) -> Attribute:
        return Attribute(self.text, True, self._resources)

    def summary(self, width: int = 60) -> str:
        return self.text if len(self.text) <= width else self.text[: width - 1] + "…"

    def _decode(self, text: str, is_field: bool = False) -> Any:
        """Decodes a part. A bare integer is an i64, except in a field, whose type only its dialect knows."""
        versioned = _VERSIONED.fullmatch(text)
        scanner = TermScanner.over(versioned[1] if versioned else text)
        if scanner.take("["):
            return [self._decode(scanner.attribute_text(), is_field) for _ in scanner.items("]")]
        if scanner.take("{"):
            return self._decode_entries(scanner, "}")
        if scanner.match(_FIELDS):
            return self._decode_entries(scanner, ">")
        term = scanner.term()
        stated = Type.of(scanner.term()) if scanner.take(":") else None
        if term.startswith(("dense", "sparse")) and stated:
            return self._decode_dense(term, stated)
        if term.startswith("array<"):
            element, _, items = term[6:-1].partition(":")
            return [_decode_term(item.strip(), Type.of(element)) for item in items.split(",") if item.strip()]
        if number := _COMPLEX.fullmatch(term):
            return complex(*(_complex_part(part, number[1]) for part in number.group(2, 3)))
        return _decode_term(term, stated or (None if is_field else Type.of("i64")))

    def _decode_entries(self, scanner: TermScanner, closer: str) -> dict[str, Any]:
        entries = scanner.entries(closer, trailing_comma=True)
        return {name: self._decode(text, is_field=closer == ">") for name, text in entries.items()}

    def _decode_dense(self, term: str, type: Type) -> NDArray[Any]:
        from ir.builtin import dense

        return dense.decode(term, type, self._resources)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Attribute):
            return False
        is_unprinted = isinstance(self, DenseAttribute) or isinstance(other, DenseAttribute)
        if not is_unprinted and self.text == other.text:
            return True
        try:
            return self.implied_type == other.implied_type and _have_equal_values(self, other)
        except (ValueError, InputError):
            return False

    def __repr__(self) -> str:
        return self.summary()


class DenseAttribute(Attribute):
    """A DenseAttribute is a tensor constant whose `value` is an array over a buffer, which may be a mapped file.

    Nothing is copied, and its text is printed only when asked for. The bytes are little-endian, in row-major order.
    """

    def __init__(self, type: Type, data: memoryview) -> None:
        if type.item_size is None:
            raise ValueError(f"constants of type {type} cannot be decoded")
        expected = math.prod(type.constant_shape()) * type.item_size
        if data.nbytes != expected:
            raise ValueError(f"{type} takes {expected} bytes, but the constant has {data.nbytes}")
        super().__init__("")
        self._type, self.data = type, data

    @property
    def text(self) -> str:
        return print_attribute(self.value)

    @property
    def type(self) -> Type:
        return self._type

    @cached_property
    def value(self) -> NDArray[Any]:
        import numpy as np

        return np.frombuffer(self.data, self._type.dtype).reshape(self._type.constant_shape())

    def summary(self, width: int = 60) -> str:
        if math.prod(self._type.constant_shape()) > LONGEST_SUMMARIZED:
            return f"dense<…> : {self._type}"
        return super().summary(width)


class EnumAttribute(Attribute):
    """An EnumAttribute is a dialect's attribute whose enum is known, so flags are equal in any order or grouping."""

    def __init__(self, stated: Attribute, number: int, cases: Mapping[str, int], is_bit_enum: bool) -> None:
        super().__init__(stated.text, stated.is_property)
        self.stated, self.number, self.cases, self.is_bit_enum = stated, number, cases, is_bit_enum

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Attribute) or _enum_number(other, self.cases) != self.number:
            return False
        return enum_mnemonic(self) == enum_mnemonic(other)


def with_cases(attribute: Attribute, cases: Mapping[str, int], is_bit_enum: bool) -> Attribute:
    """Returns an attribute as an `EnumAttribute`, or as it is if it is not written with the keywords in `cases`."""
    number = _enum_number(attribute, cases)
    return attribute if number is None else EnumAttribute(attribute, number, cases, is_bit_enum)


def enum_mnemonic(attribute: Attribute) -> str:
    """Returns the `arith.fastmath` of `#arith.fastmath<...>` or of `#arith<fastmath ...>`, or else ""."""
    named = re.match(r"#(\w+)[.<]([\w.]+)", attribute.summary(200))
    return f"{named[1]}.{named[2]}" if named else ""


def _enum_number(attribute: Attribute, cases: Mapping[str, int]) -> int | None:
    written = _ENUM_KEYWORDS.fullmatch(attribute.text) if enum_mnemonic(attribute) else None
    if not written:
        return None
    number = 0
    for keyword in re.findall(r"\w+", written[1]):
        if keyword not in cases:
            return None
        number |= cases[keyword]
    return number


def _have_equal_values(a: Attribute, b: Attribute) -> bool:
    """Compares two attributes of one type as MLIR does: part by part, and numbers by the bits that they stand for."""
    if hasattr(a.value, "dtype") and hasattr(b.value, "dtype"):
        from ir.builtin import dense

        return dense.have_equal_bits(a.value, b.value)
    if a.elements is not None or b.elements is not None:
        return a.elements == b.elements
    if isinstance(a.value, dict) and isinstance(b.value, dict):
        return _kind(a) == _kind(b) and _entries(a) == _entries(b)
    type = a.implied_type
    if type and isinstance(a.value, int | float) and isinstance(b.value, int | float):
        return _number_key(a, type.element) == _number_key(b, type.element)
    if _kind(a) != _kind(b):
        return False
    if a.text.startswith("array<"):
        return _array_items(a) == _array_items(b)
    return a.value.__class__ is b.value.__class__ and repr(a.value) == repr(b.value)


def _kind(attribute: Attribute) -> str:
    """Returns a dialect attribute's mnemonic, a dense array's element type, or else the first character."""
    named = _KIND.match(attribute.text)
    return named[1] if named else attribute.text[:1]


def _entries(attribute: Attribute) -> dict[str, Attribute] | str:
    scanner = TermScanner.over(attribute.text)
    closer = "}" if scanner.take("{") else ">" if scanner.match(_FIELDS) else None
    if closer is None:
        return attribute.text
    entries = scanner.entries(closer, trailing_comma=True)
    return {name: Attribute(text, resources=attribute._resources) for name, text in entries.items()}


def _array_items(array: Attribute) -> list[Attribute]:
    element, _, items = array.text.removeprefix("array<").removesuffix(">").partition(":")
    return [Attribute(f"{item.strip()} : {element}") for item in items.split(",") if item.strip()]


def _number_key(number: Attribute, element: str) -> object:
    """Returns something that two numbers of type `element` share only if they have the same bits."""
    if not _FLOAT_TYPE.fullmatch(element):
        width = re.search(r"i(\d{1,4})$", element)
        return number.value % (1 << int(width[1])) if width else number.value
    if math.isnan(number.value) or element in ("f80", "f128"):  # Python's float has lost some of their bits.
        return number.text.partition(":")[0].strip().lower()
    return rounded_to(number.value, element).hex()


def rounded_to(number: float, element: str) -> float:
    """Rounds a number to the nearest float of type `element`. A type that NumPy lacks leaves it as it is."""
    if element in ("f32", "f64") and abs(number) < 3e38:  # The usual case does without NumPy's import.
        return float(struct.unpack("f", struct.pack("f", number))[0] if element == "f32" else number)
    import numpy as np

    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.array(float(number)).astype(Type.of(element).dtype or float))


def wrapped_to(number: int, element: str) -> int:
    """Returns the integer of a type such as `i8`, `si8` or `ui8` that has the same low bits. Signless is signed."""
    modulus = 1 << int(element.lstrip("sui"))
    lowest = 0 if element.startswith("u") else -(modulus // 2)
    return (number - lowest) % modulus + lowest


def integer_array(numbers: Iterable[int | str], element: str = "i64") -> Attribute:
    """Returns an `array<i64: ...>`, or one of another element type."""
    return Attribute(print_array(list(map(str, numbers)), element))


def _decode_term(term: str, stated: Type | None) -> Any:
    if term in _KEYWORDS:
        return _KEYWORDS[term]
    if term.startswith('"'):
        return unquote(term)
    if term.startswith("@"):
        return Symbol(unquote(term[1:]) if "::@" not in term else term[1:])
    if _FLOAT.fullmatch(term):
        return float(term.replace(" ", ""))
    if _INTEGER.fullmatch(term):
        number = int(term.replace(" ", ""), 16 if "x" in term else 10)
        if "x" in term and stated and _FLOAT_TYPE.fullmatch(stated.element):
            return _float_of(number, stated.element)
        signless = _SIGNLESS.fullmatch(stated.text) if stated else None
        if signless and number > 0 and number.bit_length() == int(signless[1]):  # MLIR takes `200 : i8` for `-56 : i8`.
            return wrapped_to(number, signless[0])
        return number
    if enum := _ENUM.fullmatch(term):
        return enum[1]
    return Type.of(term) if Type.of(term).is_well_formed else term


def _complex_part(text: str, element: str) -> float:
    """Decodes a part. In hex, MLIR prints the bits of the part's own type, but parses those of an f64."""
    if not _INTEGER.fullmatch(text) or "x" not in text:
        return float(text)
    return _float_of(int(text, 16), "f64" if len(text) == len("0x") + 16 else element)


def _float_of(bits: int, element: str) -> float:
    if element not in _LAYOUTS:
        return _small_float(bits, element)
    exponent_width, fraction_width = _LAYOUTS[element]
    rest, fraction = divmod(bits, 1 << fraction_width)
    rest, exponent = divmod(rest, 1 << exponent_width)
    sign = -1.0 if rest % 2 else 1.0
    if element == "f80":  # This type stores the leading one.
        fraction_width -= 1
        fraction %= 1 << fraction_width
    if exponent == (1 << exponent_width) - 1:
        return math.copysign(math.nan if fraction else math.inf, sign)
    bias = (1 << (exponent_width - 1)) - 1
    significand = fraction / (1 << fraction_width) + (1 if exponent else 0)
    try:
        return sign * math.ldexp(significand, max(exponent, 1) - bias)
    except OverflowError:
        raise ValueError(f"{bits:#x} : {element} is too large for an f64") from None


def _small_float(bits: int, element: str) -> float:
    import numpy as np

    if (dtype := Type.of(element).dtype) is None:
        raise ValueError(f"the bits of {element} cannot be decoded")
    return float(np.array(bits % 256, np.uint8).view(dtype))


def print_attribute(value: Any) -> str:
    """Returns the MLIR text of a plain Python value."""
    match value:
        case Attribute() | Type():
            return value.text
        case bool():
            return "true" if value else "false"
        case int():
            return f"{value} : i64"
        case float():
            return f"{print_float(value)} : f32"
        case complex():
            parts = ", ".join(print_float(part, "f64") for part in (value.real, value.imag))
            return f"#complex.number<:f64 {parts}> : complex<f64>"
        case Symbol():
            return "@" + print_name(value)
        case str():
            return quote(value)
        case list() | tuple():
            return f"[{', '.join(str(item) if type(item) is int else print_attribute(item) for item in value)}]"
        case dict():
            return print_dictionary({name: print_attribute(item) for name, item in value.items()})
    from ir.builtin import dense

    return dense.encode(value)


def print_float(value: float, element: str = "f32") -> str:
    """Prints an f32 or an f64. MLIR has no literal for NaN or infinity, so they are given as bits."""
    if math.isfinite(value):
        return f"{value:.16e}" if element == "f64" else f"{value:.8e}"
    return "0x" + struct.pack(">d" if element == "f64" else ">f", value).hex().upper()


def print_array(items: list[str], element: str = "i64") -> str:
    return f"array<{element}: {', '.join(items)}>" if items else f"array<{element}>"


def print_name(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w$.]*", name, re.ASCII) else quote(name)


def print_dictionary(entries: Mapping[str, str]) -> str:
    items = (print_name(name) if text == "unit" else f"{print_name(name)} = {text}" for name, text in entries.items())
    return "{" + ", ".join(items) + "}"
