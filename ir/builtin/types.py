"""Types, kept as their MLIR spelling and shared between the values that have them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ir.builtin.quantization import Quantization, quantization_of

if TYPE_CHECKING:
    import numpy as np

Shape = tuple[int | None, ...]

_SHAPED = re.compile(r"(tensor|memref|vector)<(\*x|(?:(?:\d{1,19}|\?|\[\d{1,19}\])x)*+)(.+)>")
_ENCODING = re.compile(r"([^<,]+(?:<[^<>]*>)?),.*")
_VERSIONED = re.compile(r"!vhlo\.(tensor|complex|tuple|bool|index|[a-z]+\d\w*?)_v\d+")
_RESOURCE = re.compile(r"!tf(?:_type)?\.resource(?:<(.+)>)?")
_OPEN_CONTENT = re.compile(r"(!tf(?:_type)?\.(?:resource|variant))<.*")
_WELL_FORMED = re.compile(r"[su]?i\d+|[bt]?f\d\w*|index|none|[!(].+|(?:complex|tuple)<.*>")

NUMPY_NAMES = {
    "i1": "bool",
    **{f"{sign}i{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)},
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f8{code}": f"float8_{code.lower()}" for code in ("E4M3FN", "E5M2", "E4M3FNUZ", "E5M2FNUZ", "E4M3B11FNUZ")},
    **{
        f"f{code}": f"float{code[0]}_{code[1:].lower()}"
        for code in ("8E4M3", "8E3M4", "8E8M0FNU", "6E2M3FN", "6E3M2FN", "4E2M1FN")
    },
}
_ELEMENT_NAMES = {numpy_name: element for element, numpy_name in NUMPY_NAMES.items()}
_OTHER_SPELLINGS = {
    "index": "i64",
    **{f"!tf_type.q{sign}int{n}": f"{sign}i{n}" for sign in ("", "u") for n in (8, 16, 32)},
    **{f"si{bits}": f"i{bits}" for bits in (2, 4, 8, 16, 32, 64)},
}


class Type:
    """`shape` is None if unranked, and holds None for a dynamic size. A type that is no container has shape ()."""

    __slots__ = ("_key", "container", "element", "shape", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._key = self.element = "".join(text.split())
        if "!vhlo." in text:  # versioned spellings of the builtin types
            self._key = self.element = _VERSIONED.sub(r"\1", self._key).replace("bool", "i1")
        self.container = ""
        self.shape: Shape | None = ()
        if shaped := _SHAPED.fullmatch(self._key):
            self.container, sizes, element = shaped.groups()
            encoded = _ENCODING.fullmatch(element)
            self.element = encoded[1] if encoded else element
            self.shape = (
                None if sizes == "*x" else tuple(int(n) if n.isdigit() else None for n in sizes.split("x")[:-1])
            )

    @staticmethod
    @lru_cache(maxsize=1 << 14)
    def of(text: str) -> Type:
        return Type(text)

    @staticmethod
    def tensor(shape: Iterable[int | None] | None, element: str) -> Type:
        sizes = "*x" if shape is None else "".join(f"{'?' if size is None else size}x" for size in shape)
        return Type.of(f"tensor<{sizes}{element}>")

    @property
    def is_well_formed(self) -> bool:
        return bool(_WELL_FORMED.fullmatch(self.element) or (self.container and _SHAPED.fullmatch(self.element)))

    @property
    def is_static(self) -> bool:
        return self.shape is not None and None not in self.shape

    @property
    def is_resource(self) -> bool:
        return bool(_RESOURCE.fullmatch(self.element))

    @property
    def subtype(self) -> Type | None:
        """The type of the variable behind a resource handle, where the handle states it."""
        resource = _RESOURCE.fullmatch(self.element)
        return Type.of(resource[1]) if resource and resource[1] else None

    @property
    def quantization(self) -> Quantization | None:
        return quantization_of(self.element)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """Of a quantized type, that of its stored integers."""
        element = self.quantization.storage if self.quantization else self.element
        name = NUMPY_NAMES.get(_OTHER_SPELLINGS.get(element, element))
        return _numpy_dtype(name) if name else None

    def with_element(self, element: str) -> Type:
        return Type.of(element.join(self._key.split(self.element, 1)) if self.container else element)

    def admits(self, shape: Shape | None) -> bool:
        """Whether one tensor could have both this type's shape and `shape`."""
        if self.shape is None or shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            a == b or a is None or b is None for a, b in zip(self.shape, shape, strict=True)
        )

    def is_compatible(self, other: Type) -> bool:
        """Whether one value could have both types. A ref, resource or variant may say more or less of its content."""
        ours, theirs = (_OPEN_CONTENT.sub(r"\1", type.element) for type in (self, other))
        is_unknown = UNKNOWN.element in (ours, theirs)
        return (ours == theirs or is_unknown or "ref" in (ours[-3:], theirs[-3:])) and (
            self.admits(other.shape) or UNKNOWN in (self, other)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return self.text


def element_of(dtype: np.dtype[Any]) -> str:
    return _ELEMENT_NAMES[dtype.name]


def _numpy_dtype(name: str) -> np.dtype[Any]:
    # Imported late: reading and printing need neither, and they are most of a small command's time.
    import numpy as np

    return np.dtype(name if hasattr(np, name) else getattr(import_module("ml_dtypes"), name))


UNKNOWN = Type.of("!unknown.type")
CONTROL = Type.of("!tf_executor.control")
TFG_CONTROL = Type.of("!tf_type.control")
