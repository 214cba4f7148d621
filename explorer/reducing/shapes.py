"""Shrinks shapes. Sizes that must agree are equal or related numbers, so a candidate maps numbers to smaller ones."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from explorer.reducing.draft import reread
from explorer.reducing.printing import Inapplicable
from explorer.running.program import prepare
from ir.analysis.constants import is_constant
from ir.builtin.attributes import Attribute
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import InputError
from ir.text.terms import STRING
from kernels.primitives.dtypes import Array

_SHAPE = r"(?P<container>tensor|memref|vector)<(?P<sizes>(?:(?:\d+|\?)x)+)"
_TOKEN = re.compile(
    rf"(?P<dense>dense<[^>]*>(?: : (?P<type>(?:tensor|vector)<[^>]*>))?)|{STRING}|{_SHAPE}"
    r"|strided<\[(?P<strides>[^\]]*)\](?:, offset: (?P<offset>\d+))?"
    r"|(?:\w*(?:dims|dimensions?|permutation|SegmentSizes|strides?) = |dim_numbers = .*?->)"
    r"[^\]>]*[\]>](?: x \[[^\]]*\])?"
    r"|(?<![\w%#^@.+-])(?P<number>\d+)(?![\w.])"
)
_NEARBY = 6  # A window or a padding is taken to change a size by at most so much.


class Resizing(NamedTuple):
    sizes: Mapping[int, int]
    maps_numbers: bool  # The same numbers change where they are bounds, slice limits and integer constants.

    def cropped(self, array: Array) -> Array:
        return array[tuple(slice(self.sizes.get(size, size)) for size in array.shape)] if array.ndim else array


def resizings(modules: Sequence[Module]) -> Iterator[Resizing]:
    """Yields ways to shrink the shapes of some modules, the boldest first."""
    sizes = sorted(
        {size for module in modules for shape in _shapes(module) for size in shape if size > 1}, reverse=True
    )
    maps = [{size: most for size in sizes if size > most} for most in (1, 2, 4)]
    for size in sizes:
        for target in sorted({1, 2, 3, 4, size // 2}):
            if target < size:
                maps.append({size: target})
                maps.append({other: other // size * target for other in sizes if other % size == 0})
                maps.append({other: other - size + target for other in sizes if 0 <= other - size <= _NEARBY})
    for items in dict.fromkeys(tuple(each.items()) for each in maps if each):
        yield Resizing(dict(items), maps_numbers=True)
        yield Resizing(dict(items), maps_numbers=False)


def resized(module: Module, resizing: Resizing) -> Module:
    text, sizes = module.source.text, resizing.sizes
    tables = [op for op in module.walk() if is_constant(op) or op.has_trait(Trait.GLOBAL)]
    strides = _stride_changes(module, sizes)

    def replacement(token: re.Match[str]) -> str:
        if token["dense"]:
            holder = next((op for op in tables if op.start <= token.start() < op.end), None)
            if holder is None:
                return token[0]
            type = token["type"] or str(holder.get("type")).replace("memref<", "tensor<")
            literal = _resized_literal(token[0].partition(" : ")[0], type, resizing)
            return f"{literal} : {_TOKEN.sub(replacement, type)}" if token["type"] else literal
        if token["sizes"]:
            new = (str(sizes.get(int(size), size)) if size != "?" else size for size in token["sizes"].split("x")[:-1])
            return f"{token['container']}<{'x'.join(new)}x"
        if token["strides"]:
            return _resized_layout(token["strides"].split(", "), token["offset"], strides)
        if token["number"] and resizing.maps_numbers:
            return str(sizes.get(int(token[0]), token[0]))
        return token[0]

    if "strides: [" in text and any(old != new for old, new in strides.items()):
        raise Inapplicable
    return reread(_TOKEN.sub(replacement, text), module)


def has_consistent_types(module: Module) -> bool:
    """Says whether every function can be lowered, and its ops then give the types that they state."""
    with suppress(InputError):
        for name in module.functions():
            prepare(module, entry=name, device="reference")
        return True
    return False


def _shapes(module: Module, container: str = "") -> Iterator[list[int]]:
    for token in re.finditer(_SHAPE, module.source.text):
        if container in ("", token["container"]):
            yield [int(size) for size in token["sizes"].split("x") if size.isdigit()]


def _resized_literal(literal: str, type: str, resizing: Resizing) -> str:
    if not literal.startswith(("dense<[", 'dense<"')):
        return literal
    try:
        array = Attribute(f"{literal} : {type}").value
    except ValueError:
        raise Inapplicable from None
    cropped = resizing.cropped(array).copy()
    if resizing.maps_numbers and type.endswith("index>"):  # It is a shape.
        return re.sub(r"\d+", lambda size: str(resizing.sizes.get(int(size[0]), size[0])), literal)
    return literal if cropped.shape == array.shape else Attribute.of(cropped).text.partition(" : ")[0]


def _stride_changes(module: Module, sizes: Mapping[int, int]) -> dict[int, int | None]:
    """Maps each stride of a whole buffer to its new value, or to None where buffers disagree on that."""
    changes: dict[int, int | None] = {1: 1}
    text = module.source.text
    for found in re.finditer(r"memref<((?:\d+x)+)\w+>", text):
        shape = [int(size) for size in found[1].split("x")[:-1]]
        for axis in range(len(shape)):
            old, new = math.prod(shape[axis + 1 :]), math.prod(sizes.get(size, size) for size in shape[axis + 1 :])
            changes[old] = new if changes.get(old, new) == new else None
    return changes


def _resized_layout(strides: list[str], offset: str | None, changes: Mapping[int, int | None]) -> str:
    is_unchanged = all(old == new for old, new in changes.items())
    rest, new_offset, new_strides = int(offset or 0), 0, []
    for stride in strides:
        new = stride if stride == "?" or is_unchanged else changes.get(int(stride))
        if new is None:
            raise Inapplicable
        new_strides.append(str(new))
        if isinstance(new, int):
            index, rest = divmod(rest, int(stride))
            new_offset += index * new
    if rest and not is_unchanged:
        raise Inapplicable
    return f"strided<[{', '.join(new_strides)}]" + (f", offset: {new_offset + rest}" if offset else "")
