"""Parses a memref's layout, which says where in memory each element lies."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ir.builtin.affine import AffineMap

_NUMBER = r"(?:\?|-?(?:0x[0-9a-fA-F]{1,40}|\d{1,40}))"
_STRIDED = re.compile(rf"strided<\[((?:{_NUMBER}(?:,{_NUMBER})*+)?)\](?:,offset:({_NUMBER}))?>")


@dataclass(frozen=True)
class StridedLayout:
    """A StridedLayout puts element `i` at `offset + i·strides`. None stands for a number known only at run time."""

    strides: tuple[int | None, ...]
    offset: int | None = 0

    @staticmethod
    def parse(text: str) -> StridedLayout:
        found = _STRIDED.fullmatch("".join(text.split()))
        if not found:
            raise ValueError(f"expected a layout such as strided<[?, 1], offset: 4>, found {text[:60]!r}")
        strides = tuple(_parse_number(stride) for stride in found[1].split(",") if stride)
        return StridedLayout(strides, _parse_number(found[2] or "0"))

    def __str__(self) -> str:
        strides = ", ".join(map(_print_number, self.strides))
        if self.offset == 0:
            return f"strided<[{strides}]>"
        return f"strided<[{strides}], offset: {_print_number(self.offset)}>"


Layout = StridedLayout | AffineMap | str  # A dialect's own layout is kept as its text.


def parse_layout(text: str) -> Layout:
    if text.startswith("strided"):
        return StridedLayout.parse(text)
    return AffineMap.parse(text) if text.startswith("affine_map") else text


def _parse_number(text: str) -> int | None:
    return None if text == "?" else int(text, 16 if "x" in text else 10)


def _print_number(number: int | None) -> str:
    return "?" if number is None else str(number)
