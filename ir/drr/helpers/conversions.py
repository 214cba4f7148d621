"""The stand-ins share these conversions between values, ops, types, attributes and Python's own numbers.

Each raises `Unmet` where the C++ would assert or follow a null.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from ir.analysis.constants import is_constant
from ir.builtin.attributes import Attribute, print_float
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.drr.errors import Unmet

T = TypeVar("T")
DYNAMIC = -(2**63)  # This is MLIR's ShapedType::kDynamic.
# MLIR's matchers take these ops for constants, though our passes do not. Each folds to the attribute named.
OTHER_CONSTANTS = {
    **dict.fromkeys(("complex.constant", "index.bool.constant", "index.constant", "llvm.mlir.constant"), "value"),
    **dict.fromkeys(("llvm.mlir.poison", "llvm.mlir.undef", "llvm.mlir.zero", "ub.poison"), "value"),
    "llvm.mlir.addressof": "global_name",
    "shape.const_shape": "shape",
    "shape.const_size": "value",
    "shape.const_witness": "passing",
    "tosa.const": "values",
    "tosa.const_shape": "values",
}


def as_value(item: Value | Op | None) -> Value:
    """Returns a value itself, or an op's first result."""
    if item is None:
        raise Unmet("a value is null")
    return item_at(item.results, 0) if isinstance(item, Op) else item


def as_op(item: Value | Op | None) -> Op | None:
    """Returns an op itself, or the op that defines a value."""
    return item.producer if isinstance(item, Value) else item


def item_at(items: Sequence[T] | None, position: int) -> T:
    """Indexes a list. As in C++, a negative position does not count from the end."""
    if items is None or not 0 <= position < len(items):
        raise Unmet(f"there is no item {position} in {items}")
    return items[position]


def last_of(items: Sequence[T]) -> T:
    return item_at(items, len(items) - 1)


def type_of(item: object) -> Type:
    if isinstance(item, Type):
        return item
    if isinstance(item, Value | Op):
        return as_value(item).type
    if isinstance(item, Attribute) and (type := item.implied_type):
        return type
    raise Unmet(f"{item} has no type")


def has_rank(*items: Value | Op | Attribute | Type) -> bool:
    return all(type_of(item).shape is not None for item in items)


def shape_of(item: Value | Op | Attribute | Type) -> list[int]:
    """Returns the sizes of a ranked type, with `DYNAMIC` for each that is not known. A scalable `[4]` counts as 4."""
    if dims := type_of(item).vector_dims:
        return [dim.size for dim in dims]
    if (shape := type_of(item).shape) is None:
        raise Unmet(f"{type_of(item)} has no rank")
    return [DYNAMIC if size is None else size for size in shape]


def element_count(item: Value | Op | Attribute | Type) -> int:
    if DYNAMIC in (shape := shape_of(item)):
        raise Unmet(f"{type_of(item)} has no static size")
    return math.prod(shape)


def tensor_type(shape: Iterable[int], element: str) -> Type:
    """Returns a ranked tensor type, given sizes such as `shape_of` returns."""
    return Type.tensor([None if size == DYNAMIC else size for size in shape], element)


def python_value(item: Any) -> Any:
    """Returns the number, string, list or array that an attribute holds. Anything else is returned as it is."""
    try:
        return item.value if isinstance(item, Attribute) else item
    except ValueError as error:  # The file may have elided a constant's values.
        raise Unmet(str(error)) from None


def is_elements(item: Any) -> bool:
    """Returns whether `item` is a dense, sparse or resource attribute, without decoding it."""
    return isinstance(item, Attribute) and item.summary(8).startswith(("dense", "sparse"))


def is_dense(item: Any) -> bool:
    return isinstance(item, Attribute) and item.summary(8).startswith("dense<")


def find_constant(item: Value | Op | Attribute | None) -> Attribute | None:
    """Returns an attribute itself, or the attribute of the constant op that defines a value."""
    if isinstance(item, Attribute):
        return item
    op = as_op(item)
    if op and op.name in OTHER_CONSTANTS:
        # One that states no value folds to its dialect's attribute of the same name, such as `#llvm.zero`.
        name = op.name.replace(".mlir.", ".")
        implied = Attribute(f"#{name}") if name.endswith(("poison", "undef", "zero")) and not op.is_opaque else None
        return op.attributes.get(OTHER_CONSTANTS[op.name]) or implied
    is_matched = op and is_constant(op) and not op.has_trait(Trait.HIDDEN_CONSTANT)
    return op.attributes.get("value") if op and is_matched else None


def constant_of(item: Value | Op | Attribute | None) -> Attribute:
    if (constant := find_constant(item)) is None:
        raise Unmet(f"{item} is not a constant")
    return constant


def array_of(item: Value | Op | Attribute | None) -> Any:
    """Returns the elements of a constant, as a NumPy array."""
    constant = constant_of(item)
    if is_dense(constant) and (type := type_of(constant)).vector_dims and not type.is_static:
        constant = retyped(constant, tensor_type(shape_of(type), type.element))  # Only a fixed size can be decoded.
    array = python_value(constant)
    if not hasattr(array, "shape"):
        raise Unmet(f"{item} is not a dense constant")
    return array


def flat_elements(item: Any) -> list[Any]:
    """Returns the elements of a list, an attribute or a constant, in a flat list."""
    value = list(map(python_value, item)) if isinstance(item, list) else python_value(constant_of(item))
    return list(value) if isinstance(value, list) else list(array_of(item).reshape(-1).tolist())


def reshaped(item: Attribute, shape: Sequence[int]) -> Attribute:
    """Reshapes a dense attribute. A size of -1 takes what is left."""
    array = array_of(item)
    if -1 not in shape and math.prod(shape) != array.size:
        raise Unmet(f"{type_of(item)} does not have the size of {list(shape)}")
    return Attribute.of(array.reshape(shape))


def retyped(dense: Attribute, type: Type) -> Attribute:
    """Gives a dense attribute a type that NumPy cannot tell from its own, such as a vector or a tensor of `index`."""
    return dense if dense.type == type else Attribute(f"{dense.text.rpartition(' : ')[0]} : {type}")


def dense_attribute(values: Any, element: Type | str) -> Attribute:
    """Makes a dense attribute. As in LLVM, a float that overflows becomes infinity or, if the type has none, NaN."""
    import numpy as np

    if (dtype := Type.of(str(element)).dtype) is None:
        raise Unmet(f"there is no constant of type {element}")
    with np.errstate(over="ignore", invalid="ignore"):
        return Attribute.of(np.array(values).astype(dtype))


def is_splat(item: Value | Op | Attribute | None) -> bool:
    """Returns whether a constant has elements, all with the same bits. So 0.0 and -0.0 differ, and two NaNs may not."""
    from ir.builtin.dense import bits_of

    bits = bits_of(array_of(item))
    return bits.size > 0 and bool((bits == bits.flat[0]).all())


def is_float_exactly(item: Value | Op | Attribute | None, number: float) -> bool:
    """Returns whether `item` is a constant of floats that all have the bits of `number`, as `isExactlyValue` asks."""
    from ir.builtin.dense import bits_of

    array = python_value(find_constant(item))
    if not hasattr(array, "dtype") or "float" not in array.dtype.name:
        return False
    rounded = dense_attribute(float(number), type_of(constant_of(item)).element).value
    return bool((bits_of(array) == bits_of(rounded)).all())


def all_equal(item: Any, number: int) -> bool:
    """Returns whether `item` is a constant whose every element compares equal to `number`, so that -0.0 is 0."""
    array = python_value(find_constant(item))
    if not hasattr(array, "dtype") or array.dtype.kind == "O":
        return False
    return bool((array == number).all())


def scalar_attribute(scalar: Attribute) -> Attribute:
    """Converts a dense attribute of rank 0 to an integer, float or complex attribute."""
    element = type_of(scalar).element
    if element.startswith("complex<"):
        number = complex(scalar.value)
        part = element.removeprefix("complex<").removesuffix(">")
        parts = ", ".join(print_float(value, "f64") for value in (number.real, number.imag))
        return Attribute(f"#complex.number<:{part} {parts}> : {element}")
    literal = scalar.text.partition(" : ")[0].removeprefix("dense<").removesuffix(">")
    return Attribute(literal if element == "i1" else f"{literal} : {element}")


def integer_width(item: Value | Op | Attribute | Type) -> int:
    """Returns the number of bits in an integer element type."""
    kind, _, width = type_of(item).element.partition("i")
    if kind not in ("", "s", "u") or not width.isdigit():
        raise Unmet(f"{type_of(item)} is not of integers")
    return int(width)
