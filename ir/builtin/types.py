"""A Type keeps its MLIR text, and is shared between the values that have it.

Its shape and element are found at once. Its other parameters are parsed when first asked for, and raise ValueError then
if they are malformed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ir.builtin.quantization import Quantization, quantization_of
from ir.text.source import InputError
from ir.text.terms import TermScanner, angle_brackets

if TYPE_CHECKING:
    import numpy as np

    from ir.builtin.layouts import Layout

Shape = tuple[int | None, ...]

_SHAPED = re.compile(r"(tensor|memref|vector)<(\*x|(?:(?:\d{1,19}|\?|\[\d{1,19}\])x)*+)(.+)>")
_WITH_ATTRIBUTES = re.compile(rf"([^<,]++(?:{angle_brackets(4)})?),.*")
_PARAMETRIC = re.compile(r"(?:tensor|memref|vector|complex|tuple)\s*<")
_SIZE = re.compile(r"(?:(\d{1,19})|\[\s*(\d{1,19})\s*\]|[?*])\s*x")
_MEMORY_SPACE_NUMBER = re.compile(r"(\d{1,19})(?:\s*:\s*\w+)?")
_BIT_WIDTH = re.compile(r"\d+")
_VERSIONED = re.compile(r"!vhlo\.(tensor|complex|tuple|bool|index|[a-z]+\d\w*?)_v\d+")
_RESOURCE = re.compile(r"!tf(?:_type)?\.resource(?:<(.+)>)?")
_TOSA_SHAPE = re.compile(r"!tosa\.shape<(\d{1,9})>")
_SHAPE_DIALECT_STORAGE = {"!shape.shape": "tensor<?xi64>", "!shape.size": "i64", "!shape.witness": "i1"}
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
_STORAGE_TYPES = {
    "index": "i64",
    **{f"!tf_type.q{sign}int{n}": f"{sign}i{n}" for sign in ("", "u") for n in (8, 16, 32)},
    **{f"si{bits}": f"i{bits}" for bits in (2, 4, 8, 16, 32, 64)},
}


class VectorDim(NamedTuple):
    size: int
    is_scalable: bool  # If so, it is written `[size]`, and the hardware multiplies it by `vscale`.


class FunctionType(NamedTuple):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]


class _Parameters(NamedTuple):
    """_Parameters holds what stands between a builtin type's brackets."""

    dims: tuple[VectorDim, ...] = ()
    types: tuple[Type, ...] = ()
    attributes: tuple[str, ...] = ()
    function: FunctionType | None = None


class Type:
    """A Type is a builtin or a dialect's type.

    Its `shape` is None if it is unranked, and holds None for a dynamic or scalable size. A type that is no `container`
    (a tensor, memref or vector) has the shape (), and is its own `element`.
    """

    __slots__ = ("_key", "_parsed", "container", "element", "shape", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._key = self.element = "".join(text.split())
        if "!vhlo." in text:  # VHLO has versioned names for the builtin types.
            self._key = self.element = _without_versions(self._key)
        self._parsed: _Parameters | None = None
        self.container = ""
        self.shape: Shape | None = ()
        if shaped := _SHAPED.fullmatch(self._key):
            self.container, sizes, element = shaped.groups()
            with_attributes = _WITH_ATTRIBUTES.fullmatch(element)
            self.element = with_attributes[1] if with_attributes else element
            if sizes == "*x":
                self.shape = None
            else:
                self.shape = tuple(int(size) if size.isdigit() else None for size in sizes.split("x")[:-1])

    @staticmethod
    @lru_cache(maxsize=1 << 14)
    def of(text: str) -> Type:
        return Type(text)

    @staticmethod
    def tensor(shape: Iterable[int | None] | None, element: str) -> Type:
        if shape is None:
            return Type.of(f"tensor<*x{element}>")
        sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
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
        """Returns the type of the variable behind a resource handle, where the handle states it."""
        resource = _RESOURCE.fullmatch(self.element)
        return Type.of(resource[1]) if resource and resource[1] else None

    @property
    def quantization(self) -> Quantization | None:
        return quantization_of(self.element)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """Returns the NumPy type of an element. For a quantized type, it is that of the stored integers."""
        name = self._numpy_name
        return _numpy_dtype(name) if name else None

    @property
    def is_i48(self) -> bool:
        return (self.quantization.storage if self.quantization else self.element) == "i48"

    @property
    def storage(self) -> Type:
        """Returns the type in which a value is held in a run. NumPy has no i48, and a shape is a vector."""
        if length := _TOSA_SHAPE.fullmatch(self._key):
            return Type.tensor([int(length[1])], "i64")
        if held := _SHAPE_DIALECT_STORAGE.get(self._key):
            return Type.of(held)
        return self.with_element("i64") if self.is_i48 else self

    @property
    def item_size(self) -> int | None:
        """Returns `dtype.itemsize`, without importing NumPy."""
        name = self._numpy_name
        if name is None:
            return None
        width = _BIT_WIDTH.search(name)
        return max(1, int(width[0]) // 8) if width else 1

    @property
    def _numpy_name(self) -> str | None:
        element = self.quantization.storage if self.quantization else self.element
        return NUMPY_NAMES.get(_STORAGE_TYPES.get(element, element))

    @property
    def element_type(self) -> Type:
        """Returns `element` as a type."""
        return self._parameters.types[0] if self.container else self

    @property
    def encoding(self) -> str | None:
        """Returns the text of a tensor's encoding attribute, if it has one."""
        attributes = self._parameters.attributes if self.container == "tensor" else ()
        return attributes[0] if attributes else None

    @property
    def layout(self) -> Layout | None:
        """Returns a memref's layout, or None if it states none and so is contiguous in row-major order."""
        from ir.builtin.layouts import parse_layout  # Its classes would add to the start of every command.

        layout, _ = self._memref_attributes
        return parse_layout(layout) if layout else None

    @property
    def memory_space(self) -> int | str | None:
        """Returns a memref's memory space as a number or as an attribute's text, or None if it states none."""
        _, space = self._memref_attributes
        number = _MEMORY_SPACE_NUMBER.fullmatch(space)
        return int(number[1]) if number else space or None

    @property
    def _memref_attributes(self) -> tuple[str, str]:
        """Returns the texts of the layout and the memory space. A dialect's lone attribute is taken for the latter."""
        attributes = self._parameters.attributes if self.container == "memref" else ()
        if len(attributes) == 1 and not attributes[0].startswith(("strided", "affine_map")):
            return "", attributes[0]
        layout, space, *_ = *attributes, "", ""
        return layout, space

    @property
    def vector_dims(self) -> tuple[VectorDim, ...] | None:
        return self._parameters.dims if self.container == "vector" else None

    @property
    def component_type(self) -> Type | None:
        """Returns the type of a complex number's real and imaginary parts."""
        return self._parameters.types[0] if self._key.startswith("complex<") else None

    @property
    def tuple_types(self) -> tuple[Type, ...] | None:
        return self._parameters.types if self._key.startswith("tuple<") else None

    @property
    def function(self) -> FunctionType | None:
        return self._parameters.function

    @property
    def _parameters(self) -> _Parameters:
        if self._parsed is None:
            try:
                self._parsed = _parse_parameters(self.text)
            except InputError as error:
                raise ValueError(error.problem.message) from None
        return self._parsed

    def constant_shape(self) -> tuple[int, ...]:
        """Returns the shape of a constant of this type. Raises ValueError if it is not static."""
        if self.shape is None or not self.is_static:
            raise ValueError(f"a constant needs a static shape, but its type is {self}")
        return tuple(size or 0 for size in self.shape)

    def with_element(self, element: str) -> Type:
        if not self.container:
            return Type.of(element)
        # An encoding or a layout needs its spaces, as in `d0 floordiv 2`.
        has_attributes = not self._key.endswith(f"{self.element}>")
        text = self.text if has_attributes and self.element in self.text else self._key
        return Type.of(text.replace(self.element, element, 1))

    def admits(self, shape: Shape | None) -> bool:
        """Says whether one tensor could have both this type's shape and `shape`."""
        if self.shape is None or shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            a == b or a is None or b is None for a, b in zip(self.shape, shape, strict=True)
        )

    def is_compatible(self, other: Type) -> bool:
        """Says whether one value could have both types. A ref, resource or variant may leave its content unstated."""
        ours, theirs = (_OPEN_CONTENT.sub(r"\1", type.element) for type in (self, other))
        is_unknown = UNKNOWN.element in (ours, theirs)
        is_ref = ours.endswith("ref") or theirs.endswith("ref")
        if ours != theirs and not is_unknown and not is_ref:
            return False
        return self.admits(other.shape) or UNKNOWN in (self, other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return self.text


def _parse_parameters(text: str) -> _Parameters:
    scanner = TermScanner.over(_without_versions(text) if "!vhlo." in text else text)
    if scanner.at("("):
        inputs = scanner.term_list()
        scanner.expect("->")
        results = scanner.term_list()
        return _Parameters(function=FunctionType(tuple(map(Type.of, inputs)), tuple(map(Type.of, results))))
    opener = scanner.match(_PARAMETRIC)
    if not opener:
        return _Parameters()
    if opener[0].startswith("tuple"):
        return _Parameters(types=tuple(Type.of(scanner.term()) for _ in scanner.items(">")))
    dims = []
    while size := scanner.match(_SIZE):
        fixed, scalable = size.groups()
        if fixed or scalable:
            dims.append(VectorDim(int(fixed or scalable), is_scalable=bool(scalable)))
    element = Type.of(scanner.term())
    attributes = []
    while scanner.take(","):
        attributes.append(scanner.attribute_text())
    scanner.expect(">")
    return _Parameters(tuple(dims), (element,), tuple(attributes))


def _without_versions(text: str) -> str:
    return _VERSIONED.sub(r"\1", text).replace("bool", "i1")


def element_of(dtype: np.dtype[Any]) -> str:
    return _ELEMENT_NAMES[dtype.name]


def _numpy_dtype(name: str) -> np.dtype[Any]:
    # These are imported late, as reading and printing need neither, and they are most of a small command's time.
    import numpy as np

    return np.dtype(name if hasattr(np, name) else getattr(import_module("ml_dtypes"), name))


UNKNOWN = Type.of("!unknown.type")
CONTROL = Type.of("!tf_executor.control")
TFG_CONTROL = Type.of("!tf_type.control")
