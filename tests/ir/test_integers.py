"""Integers have the values that MLIR gives them, however they are written."""

import pytest

from ir.builtin.attributes import Attribute
from ir.builtin.layouts import StridedLayout
from ir.builtin.types import Type


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("200 : i8", -56),
        ("127 : i8", 127),
        ("-128 : i8", -128),
        ("0xFFFFFFFF : i32", -1),
        ("18446744073709551615 : i64", -1),
        ("18446744073709551615", -1),
        ("array<i8: 255, 1>", [-1, 1]),
        ("[255 : i8]", [-1]),
        ("{n = 15 : i4}", {"n": -1}),
        ("200 : ui8", 200),
        ("1 : i1", 1),
        ("#toy.seed<n = 18446744073709551615>", {"n": 2**64 - 1}),
    ],
)
def test_a_signless_integer_is_signed(text, value):
    assert Attribute(text).value == value


def test_strides_may_be_in_hex():
    layout = Type.of("memref<2x2xf32, strided<[0x10, 010], offset: -0xA>>").layout
    assert layout == StridedLayout((16, 10), -10)
