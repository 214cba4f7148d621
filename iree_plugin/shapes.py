"""Reads IREE's shaped types, whose dynamic sizes are operands, and builds the views and slices that stand for them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from explorer.normalizing import Attribute, Builder, Op, Type, Unsupported, Value, integer_array

DYNAMIC = -(1 << 63)
INDEX = Type.of("index")
_DISPATCH_TENSOR = re.compile(r"!iree_tensor_ext\.dispatch\.tensor<\s*(\w+)\s*:\s*(.*)>", re.DOTALL)

Index = int | Value


def held_tensor(type: Type) -> Type | None:
    """Returns the tensor that a `!iree_tensor_ext.dispatch.tensor` stands for."""
    found = _DISPATCH_TENSOR.fullmatch(type.text)
    return Type.of(found[2]) if found else None


def access_of(type: Type) -> str | None:
    """Returns "readonly", "writeonly" or "readwrite" for a `!iree_tensor_ext.dispatch.tensor`."""
    found = _DISPATCH_TENSOR.fullmatch(type.text)
    return found[1] if found else None


def shape_of(type: Type) -> tuple[int | None, ...]:
    if not type.container or type.shape is None:
        raise Unsupported(f"expected a ranked tensor or memref, not {type}")
    return type.shape


def memref_like(type: Type, is_view: bool = False) -> Type:
    """Returns a memref of a tensor's shape. A view may have any offset and strides."""
    shape = shape_of(type)
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    layout = f", strided<[{', '.join('?' for _ in shape)}], offset: ?>" if is_view else ""
    return Type.of(f"memref<{sizes}{type.element}{layout}>")


def operand_groups(op: Op) -> list[list[Value]]:
    operands = iter(op.operands)
    return [list(islice(operands, count)) for count in op.get("operandSegmentSizes")]


def sizes_of(type: Type, dynamic: Iterator[Value]) -> list[Index]:
    """Returns all the sizes of a type, and takes those that it leaves open from `dynamic`."""
    shape = shape_of(type)
    return mixed([DYNAMIC if size is None else size for size in shape], dynamic)


def mixed(static: Sequence[int], dynamic: Iterator[Value]) -> list[Index]:
    """Joins the two halves of a list of indices."""
    try:
        return [next(dynamic) if number == DYNAMIC else int(number) for number in static]
    except StopIteration:
        raise Unsupported("an op has fewer dynamic sizes than its type") from None


def values_among(indices: Sequence[Index]) -> list[Value]:
    return [index for index in indices if isinstance(index, Value)]


def sliced(
    builder: Builder,
    name: str,
    sources: Sequence[Value],
    type: Type,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[Index],
) -> Value:
    """Adds an op that takes offsets, sizes and strides, such as `memref.subview`."""
    lists = {"static_offsets": offsets, "static_sizes": sizes, "static_strides": strides}
    groups = [*([source] for source in sources), *map(values_among, lists.values())]
    attributes: dict[str, Attribute] = {
        key: integer_array(index if isinstance(index, int) else DYNAMIC for index in indices)
        for key, indices in lists.items()
    }
    attributes["operandSegmentSizes"] = integer_array(map(len, groups), "i32")
    return builder.value(name, [value for group in groups for value in group], type, **attributes)


def reshaped(builder: Builder, tensor: Value, type: Type, dynamic: Sequence[Value]) -> Value:
    """Gives a tensor the sizes that an op states. Later ops believe those, so a wrong one must not go unseen."""
    if type.is_static and type.shape == tensor.type.shape:
        return tensor if type == tensor.type else builder.value("tensor.cast", [tensor], type)
    sizes = [builder.constant(size) if isinstance(size, int) else size for size in sizes_of(type, iter(dynamic))]
    shape = builder.value("tensor.from_elements", sizes, Type.tensor([len(sizes)], "index"))
    return builder.value("tensor.reshape", [tensor, shape], type)


def to_buffer(builder: Builder, tensor: Value) -> Value:
    return builder.value("bufferization.to_buffer", [tensor], memref_like(tensor.type))


def to_tensor(builder: Builder, buffer: Value, type: Type) -> Value:
    return builder.value("bufferization.to_tensor", [buffer], type)
