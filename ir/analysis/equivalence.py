"""Decides structural equivalence: whether ops compute the same, whatever their values are called."""

from collections.abc import Hashable, Iterable

from ir.analysis.constants import is_constant
from ir.core import Op, Value


def local_key(op: Op) -> Hashable:
    """Returns a key that covers all of an op but its operands and regions."""
    attributes = frozenset([(name, attribute.text) for name, attribute in op.attributes.items()])
    return op.name, attributes, tuple([result.type for result in op.results]), tuple(op.controls)


def structure(ops: Iterable[Op], numbers: dict[Value, int]) -> Hashable:
    """Returns a key that equivalent ops share. It numbers values as it meets them, and adds those to `numbers`."""

    def numbered(values: Iterable[Value]) -> Hashable:
        return tuple((numbers.setdefault(value, len(numbers)), value.type) for value in values)

    return tuple(
        (
            local_key(op),
            numbered((*op.operands, *op.results)),
            tuple((numbered(b.arguments), structure(b, numbers)) for region in op.regions for b in region.blocks),
        )
        for op in ops
    )


def is_stated_constant(op: Op) -> bool:
    """Says whether an op is a constant with its values. Two that were elided look alike, but are not the same."""
    if not is_constant(op) or op.is_opaque:  # An opaque op's values are in its text, which we do not compare.
        return False
    return not has_elided_values(op)


def has_elided_values(op: Op) -> bool:
    return any("__elided__" in attribute.summary(40) for attribute in op.attributes.values())


def are_equal_constants(a: object, b: object) -> bool:
    if not (isinstance(a, Value) and isinstance(b, Value) and a.producer and b.producer and a.type == b.type):
        return False
    first, second = a.producer, b.producer
    return first.name == second.name and is_stated_constant(first) and first.attributes == second.attributes
