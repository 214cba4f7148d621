"""This module defines the tree of a result pattern, the side of a DRR pattern that builds the replacement."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ir.dialects.signatures import Signature
from ir.drr.trees.expressions import NativeCode, Unresolved
from ir.rewriting.patterns import RuleNode
from ir.text.source import Place

_INDEXED_NAME = re.compile(r"(\w+?)__(\d+)")


def split_result_index(name: str) -> tuple[str, int | None]:
    """Splits `x__1`, which names the second result of `$x`, into `x` and 1. Any other name has no index."""
    indexed = _INDEXED_NAME.fullmatch(name)
    return (indexed[1], int(indexed[2])) if indexed else (name, None)


@dataclass(frozen=True)
class BoundName(RuleNode):
    """Gives what the source pattern, or an earlier part of the result, bound to `name`."""

    name: str


@dataclass(frozen=True)
class ConstantArgument(RuleNode):
    """Gives the attribute of a `ConstantAttr`, or a TableGen number, string or list as it was written."""

    value: Any


@dataclass(frozen=True)
class ReplaceWithValue(RuleNode):
    value: ResultNode

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.value,)


@dataclass(frozen=True)
class VariadicValues(RuleNode):
    """Gathers the values of its members into one variadic operand."""

    members: tuple[ResultNode, ...]
    place: Place

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.members


@dataclass(frozen=True)
class NativeCall(RuleNode):
    """Evaluates a `NativeCodeCall`, with its arguments as `$0`, `$1` and so on."""

    code: NativeCode
    arguments: tuple[ResultNode, ...]
    place: Place
    is_attribute_transformer: bool = False  # It was written as `Call:$x` or as `Call`, without parentheses.

    @property
    def children(self) -> Sequence[RuleNode]:
        return (*self.arguments, self.code)


class OpArgument(NamedTuple):
    """Says what a new op gets for the operand or attribute that its definition calls `name`."""

    name: str
    value: ResultNode
    place: Place


class LocationDirective(NamedTuple):
    """Gives a new op a location that fuses some strings with the locations of some bound ops and values."""

    labels: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class CreateOp(RuleNode):
    """Creates an op. With no `return_types`, it takes the types of the results that it replaces, or infers its own."""

    signature: Signature
    operands: tuple[OpArgument, ...]
    attributes: tuple[OpArgument, ...]
    return_types: tuple[ResultNode, ...]
    location: LocationDirective
    place: Place

    @property
    def children(self) -> Sequence[RuleNode]:
        arguments = [argument.value for argument in self.operands + self.attributes]
        return (*arguments, *self.return_types)


@dataclass(frozen=True)
class BindResult(RuleNode):
    """Binds what `value` gives to `name`, as in `(Op:$name ...)`. With `$name__1`, it gives only that result."""

    name: str
    value: ResultNode
    result_index: int | None
    place: Place

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.value,)


ResultNode = (
    BoundName | ConstantArgument | ReplaceWithValue | VariadicValues | NativeCall | CreateOp | BindResult | Unresolved
)


class ResultPattern(NamedTuple):
    """A ResultPattern is one item of a pattern's list of results."""

    root: ResultNode
    value_count: int | None  # It is None for an op with variadic results, which gives as many as are needed.
    place: Place
