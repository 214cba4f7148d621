"""These stand in for the operators and functions that mlir-tblgen generates for an enum."""

import operator
from collections.abc import Mapping
from functools import reduce

from ir.drr.helpers.numbers import EnumValue
from ir.drr.helpers.tables import FUNCTIONS


class BitEnumValue(EnumValue):
    """A BitEnumValue is a set of flags. Its complement has only the `valid_bits` that its enum defines."""

    valid_bits: int

    def _with_bits(self, bits: int) -> "BitEnumValue":
        flags = BitEnumValue(bits, "")
        flags.valid_bits = self.valid_bits
        return flags

    def __and__(self, other: int) -> "BitEnumValue":
        return self._with_bits(int(self) & int(other))

    def __or__(self, other: int) -> "BitEnumValue":
        return self._with_bits(int(self) | int(other))

    def __xor__(self, other: int) -> "BitEnumValue":
        return self._with_bits(int(self) ^ int(other))

    def __invert__(self) -> "BitEnumValue":
        return self._with_bits(~int(self) & self.valid_bits)


def enum_value(number: int, cases: Mapping[str, int], is_bit_enum: bool) -> EnumValue:
    """Returns a value of the enum whose keywords are `cases`."""
    spelling = next((keyword for keyword, case in cases.items() if case == number), "")
    if not is_bit_enum:
        return EnumValue(number, spelling)
    flags = BitEnumValue(number, spelling)
    flags.valid_bits = reduce(operator.or_, cases.values(), 0)
    return flags


FUNCTIONS.update(
    bitEnumContainsAll=lambda bits, wanted: int(bits) & int(wanted) == int(wanted),
    bitEnumContainsAny=lambda bits, wanted: int(bits) & int(wanted) != 0,
)
