"""This module defines the syntax tree of the C++ in a `CPred` or a `NativeCodeCall`.

A predicate is such a tree too. TableGen's `And`, `Or` and `Neg` give the same nodes as C++'s `&&`, `||` and `!`, so a
reader of the tree need not care how a condition was spelled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ir.rewriting.patterns import RuleNode


@dataclass(frozen=True)
class LiteralExpr(RuleNode):
    """Stands for a number, a string, a boolean, None for `nullptr`, or the attribute of a `ConstantAttr`."""

    value: Any


@dataclass(frozen=True)
class PlaceholderExpr(RuleNode):
    """Stands for what the pattern supplies for `$0`, `$_self`, `$_builder` and so on. The name has no dollar."""

    name: str


@dataclass(frozen=True)
class PlaceholderPack(RuleNode):
    """Stands for `$1...`, the numbered placeholders from `first` on. In a call or a list it expands in place."""

    first: int


@dataclass(frozen=True)
class ParameterRef(RuleNode):
    """Stands for a parameter or a local variable of an enclosing lambda."""

    name: str


@dataclass(frozen=True)
class And(RuleNode):
    """Holds if all of its operands do. They are evaluated in order, until one is false."""

    operands: tuple[Expr, ...]

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.operands


@dataclass(frozen=True)
class Or(RuleNode):
    """Holds if any of its operands does. They are evaluated in order, until one is true."""

    operands: tuple[Expr, ...]

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.operands


@dataclass(frozen=True)
class Not(RuleNode):
    operand: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.operand,)


@dataclass(frozen=True)
class UnaryExpr(RuleNode):
    """Applies `-`, `~`, `*` or `&`."""

    operator: str
    operand: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.operand,)


@dataclass(frozen=True)
class BinaryExpr(RuleNode):
    """Applies a comparison, an arithmetic or bitwise operator, or the subscript `[]`."""

    operator: str
    left: Expr
    right: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.left, self.right


@dataclass(frozen=True)
class ConditionalExpr(RuleNode):
    condition: Expr
    if_true: Expr
    if_false: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.condition, self.if_true, self.if_false


@dataclass(frozen=True)
class InitListExpr(RuleNode):
    """Stands for a list in braces, such as `{1, 2}`."""

    items: tuple[Expr, ...]

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.items


@dataclass(frozen=True)
class LambdaExpr(RuleNode):
    """Stands for a lambda that has one parameter. Its statements are read as one expression."""

    parameter: str
    body: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.body,)


@dataclass(frozen=True)
class LetExpr(RuleNode):
    """Evaluates `body` with `name` bound to `value`. It stands for a local variable, or a lambda called at once."""

    name: str
    value: Expr
    body: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.value, self.body


@dataclass(frozen=True)
class CallExpr(RuleNode):
    """Calls a function or, if it has a `receiver`, a method.

    `name` has no namespace, but a static `get` keeps its class, as in `RankedTensorType::get`. `template` is the class
    in `isa<TensorType>` or `TF::CastOp::create`. `helper` is what the name resolved to: one of our stand-ins, a
    `UserHelper`, or None if it is missing.
    """

    name: str
    arguments: tuple[Expr, ...] = ()
    receiver: Expr | None = None
    template: str = ""
    helper: Callable[..., Any] | None = field(default=None, compare=False, repr=False)

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.receiver, *self.arguments) if self.receiver else self.arguments


@dataclass(frozen=True)
class Unresolved(RuleNode):
    """Stands for an op, a constraint, a constant or code that is undefined, or is more than a C++ expression."""

    names: tuple[str, ...]  # A definition or a user's helper for these would resolve it.


Expr = (
    LiteralExpr
    | PlaceholderExpr
    | PlaceholderPack
    | ParameterRef
    | And
    | Or
    | Not
    | UnaryExpr
    | BinaryExpr
    | ConditionalExpr
    | InitListExpr
    | LambdaExpr
    | LetExpr
    | CallExpr
    | Unresolved
)


@dataclass(frozen=True)
class NativeCode(RuleNode):
    """Pairs a whole expression with the name of the record that holds it, or with its text if no record does."""

    name: str
    expression: Expr

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.expression,)

    @cached_property
    def is_resolved(self) -> bool:
        return not missing_names(self)


def missing_names(*trees: RuleNode) -> list[str]:
    """Returns each name in `trees` that nothing defines, once."""
    names: list[str] = []
    for tree in trees:
        for node in tree.walk():
            if isinstance(node, Unresolved):
                names += node.names
            elif isinstance(node, CallExpr) and node.helper is None:
                template_class = node.template.rpartition("::")[2]
                names.append(f"{node.name}<{template_class}>" if node.template else node.name)
    return list(dict.fromkeys(names))
