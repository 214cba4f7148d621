"""Integers in a pattern's C++ have the width and the sign of their C++ types."""

import pytest

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.drr.errors import Unmet
from ir.drr.interpreter import WHILE_MATCHING, evaluate
from ir.drr.parsing.cpp import parse_expression

ENVIRONMENT = WHILE_MATCHING | {
    "zero": Attribute("0 : i32"),
    "type": Type.of("tensor<3xf32>"),
    "dense": Attribute("dense<[0, 1]> : tensor<2xi32>"),
    "array": Attribute("array<i64: 1>"),
}

LANGUAGE = {
    "1 << 31": -(2**31),
    "1u << 31": 2**31,
    "1LL << 31": 2**31,
    "1 << 31ull": -(2**31),
    "~0u >> 3": 536870911,
    "~0 >> 3": -1,
    "~0ULL": 2**64 - 1,
    "-1u": 2**32 - 1,
    "-2147483648": -(2**31),
    "-0x80000000": 2**31,
    "0xFFFFFFFF + 1": 0,
    "4294967295 + 1": 2**32,
    "-1 < 0u": False,
    "-1L < 0u": True,
    "-1L < 0ul": False,
    "-1 == UINT32_MAX": True,
    "-1L == UINT32_MAX": False,
    "-7 / 2": -3,
    "-7 / 2u": 2147483644,
    "-7 % 4u": 1,
    "(uint8_t)255 + (uint8_t)1": 256,
    "~(uint8_t)0": -1,
    "(unsigned long long)-1 >> 63": 1,
    "static_cast<unsigned int>(1) - 2": 2**32 - 1,
    "~true": -2,
    "UINT64_MAX + 1": 0,
    "INT64_MIN": -(2**63),
    "UINT16_MAX + 1": 65536,
    "SIZE_MAX == ULLONG_MAX": True,
    "std::numeric_limits<unsigned>::max() + 1": 0,
    "std::max(1u, 2u) - 3": 2**32 - 1,
    "std::abs(-1) << 31": -(2**31),
    "true ? -1 : 0u": 2**32 - 1,
    "(true ? 1 : 2L + 1) << 40": 2**40,
    "(true ? 1 : 2.0) / 2": 0.5,
    "[](unsigned x) { return x - 1; }(0)": 2**32 - 1,
    "[](const int64_t &x) { return x << 40; }(1)": 2**40,
    "[]() -> int64_t { if (true) return -1; return 0u; }()": -1,
    "[]() { auto x = 0u; size_t y = x - 1; return y + 1; }()": 2**32,
}
STAND_INS = {
    "$_builder.getI64IntegerAttr(1 << ($zero.getInt() + 31))": Attribute("-2147483648 : i64"),
    "$zero.getValue().getZExtValue() - 1 < 1": False,
    "$zero.getValue().getZExtValue() > -1": False,
    "$zero.getValue().getSExtValue() > -1": True,
    "$zero.getValue().getBitWidth() - 33": 2**32 - 1,
    "($zero.getValue() + 1 << 31).isNegative()": True,
    "(0 - ($zero.getValue() + 1)).getZExtValue()": 2**32 - 1,
    "$type.getShape().size() - 2 > 0": True,
    "$type.getRank() - 2 > 0": False,
    "$type.getDimSize(0) << 40": 3 << 40,
    "(true ? -1 : $type.getShape().size()) > 0": True,
    "$dense.size() - 3": -1,
    "$array.size() - 3": -2,
    "$dense.getValues<uint32_t>()[0] - 1": 2**32 - 1,
    "llvm::all_of($dense.getValues<uint32_t>(), [](auto x) { return x - 2 > 0; })": True,
}


@pytest.mark.parametrize(("code", "expected"), (LANGUAGE | STAND_INS).items())
def test_arithmetic_converts_and_wraps(code, expected):
    assert evaluate(parse_expression(code), ENVIRONMENT) == expected


@pytest.mark.parametrize("code", ["1 << 32", "1u >> 32", "1L << 64", "1 << -1", "1 << 40L", "$zero.getValue() << 33"])
def test_shift_out_of_range_has_no_value(code):
    with pytest.raises(Unmet, match="is shifted by"):
        evaluate(parse_expression(code), ENVIRONMENT)


def test_literal_that_no_type_holds_is_not_read():
    assert parse_expression("18446744073709551616") is None
