"""Gives the versions of a dispatch the same buffers, one for each binding, of which each subspan is a view."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from explorer.normalizing import Builder, Op, Type, Unsupported, Value, constant_integer
from iree_plugin.shapes import held_tensor, memref_like, operand_groups, shape_of, sizes_of, sliced

_STREAM_BINDING = Type.of("!stream.binding")
SUBSPANS = ("hal.interface.binding.subspan", "stream.binding.subspan")


class Span(NamedTuple):
    """A Span is the part of a binding that one value stands for. It counts in elements."""

    value: Value
    binding: int
    type: Type  # This is a tensor or a memref.
    offset: int
    shape: tuple[int, ...]

    @property
    def key(self) -> tuple[int, str]:
        """Identifies its buffer. A binding that holds several types of element has one for each."""
        return self.binding, self.type.element

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape)

    def overlaps(self, other: "Span") -> bool:
        size, other_size = self.type.item_size or 1, other.type.item_size or 1
        is_apart = self.end * size <= other.offset * other_size or other.end * other_size <= self.offset * size
        return self.binding == other.binding and not is_apart


def is_binding(argument: Value) -> bool:
    return argument.type == _STREAM_BINDING or held_tensor(argument.type) is not None


def offset_of(op: Op) -> Value | None:
    """Returns a subspan's offset in bytes, if the op is one and has any."""
    if op.is_opaque or op.name not in SUBSPANS:
        return None
    return op.operands[1] if op.dialect == "stream" else next(iter(operand_groups(op)[0]), None)


def spans_of(function: Op) -> Iterator[Span]:
    """Yields the spans that a dispatch uses. Its push constants must have their values by now."""
    bindings = list(filter(is_binding, function.body.arguments))
    for number, argument in enumerate(bindings):
        if held_tensor(argument.type) and argument.users:
            yield _span(argument, number, None, _stated_sizes(argument))
    for op in function.walk():
        if op.name in SUBSPANS and not op.is_opaque:
            if op.dialect == "stream":
                yield _span(op.results[0], bindings.index(op.operands[0]), offset_of(op), op.operands[2:])
            else:
                yield _span(op.results[0], op.get("binding"), offset_of(op), operand_groups(op)[1])


def _stated_sizes(argument: Value) -> Sequence[Value]:
    """Returns the dynamic sizes of a dispatch tensor, which each of its users states."""
    user = argument.users[0]
    return operand_groups(user)[-4] if "operandSegmentSizes" in user.attributes else user.operands[1:]


def _span(value: Value, binding: int, offset: Value | None, dynamic: Sequence[Value]) -> Span:
    type = held_tensor(value.type) or value.type
    shape = tuple(size if isinstance(size, int) else _known(size) for size in sizes_of(type, iter(dynamic)))
    start, remainder = divmod(_known(offset), type.item_size or 1) if offset else (0, 0)
    if remainder or not type.item_size:
        raise Unsupported(f"{value.name} does not start at a whole element of binding {binding}")
    span = Span(value, binding, type, start, shape)
    if type.container == "memref" and not _is_as_stated(span):
        raise Unsupported(f"the layout of {value.name} is not that of a dense buffer at its offset")
    return span


def _is_as_stated(span: Span) -> bool:
    layout = span.type.layout
    if layout is None:
        return span.offset == 0
    stated = (getattr(layout, "offset", -1), *getattr(layout, "strides", ()))
    actual = (span.offset, *_row_major(span.shape))
    return len(stated) == len(actual) and all(a in (None, b) for a, b in zip(stated, actual, strict=True))


def _known(value: Value) -> int:
    number = constant_integer(value)
    if number is None or number < 0:
        raise Unsupported(f"the size or offset {value.name} does not follow from the push constants")
    return number


def _row_major(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def buffer_types(versions: Sequence[Sequence[Span]]) -> dict[tuple[int, str], Type]:
    """Returns the tensor that each buffer holds. It is flat, unless all its spans are the whole of it."""
    _refuse_new_layouts(versions)
    for a, b in combinations(versions[0], 2):
        if a.overlaps(b) and (a.offset != b.offset or a.key != b.key):
            raise Unsupported(f"{a.value.name} and {b.value.name} overlap in binding {a.binding}")
    spans = [span for version in versions for span in version]
    types = {}
    for key in sorted({span.key for span in spans}):
        parts = [span for span in spans if span.key == key]
        is_whole = all(span.offset == 0 and span.shape == parts[0].shape for span in parts)
        types[key] = Type.tensor(parts[0].shape if is_whole else [max(span.end for span in parts)], key[1])
    return types


def _refuse_new_layouts(versions: Sequence[Sequence[Span]]) -> None:
    """Refuses a change to how a binding holds its elements, which is right only with the same change elsewhere."""
    old, new = ({(*span.key, _encoding(span)) for span in version} for version in (versions[0], versions[-1]))
    for binding, *_ in sorted(new - old, key=str):
        if any(binding == other for other, *_ in old):
            raise Unsupported(f"binding {binding} now holds another type of element, or another encoding")


def _encoding(span: Span) -> str | None:
    return span.type.encoding if span.type.container == "tensor" else None


def view(builder: Builder, span: Span, buffer: Value) -> Value:
    """Returns a span's part of its buffer. A dispatch tensor's dynamic sizes stay so, as its users state them."""
    shape = shape_of(span.type) if span.type.container == "tensor" else span.shape
    if span.offset == 0 and shape == shape_of(buffer.type):
        return buffer
    type = memref_like(Type.tensor(shape, span.type.element), is_view=True)
    return sliced(builder, "memref.reinterpret_cast", [buffer], type, [span.offset], span.shape, _row_major(span.shape))
