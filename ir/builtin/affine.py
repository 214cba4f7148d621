"""Parses affine maps and integer sets into trees, which print as MLIR prints them.

As in MLIR, `a - b` is `a + b * -1`, and dimensions and symbols are known by position. Nothing else is simplified.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum

from ir.text.scanner import Scanner
from ir.text.source import InputError, Source

_MAX_OPERATORS = 256  # This bounds one expression, whose tree is walked by recursion.
_IDENTIFIER = re.compile(r"[A-Za-z_][\w$.]*")
_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,16}|\d{1,19}")
_ADDITIVE = re.compile(r"[-+]")
_MULTIPLICATIVE = re.compile(r"\*|(?:floordiv|ceildiv|mod)\b")
_RELATION = re.compile(r"([<>=])\s*=")


class AffineOperator(StrEnum):
    ADD = "+"
    MUL = "*"
    MOD = "mod"
    FLOOR_DIV = "floordiv"
    CEIL_DIV = "ceildiv"


@dataclass(frozen=True)
class AffineDimExpr:
    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


@dataclass(frozen=True)
class AffineSymbolExpr:
    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


@dataclass(frozen=True)
class AffineConstantExpr:
    value: int

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class AffineBinaryExpr:
    operator: AffineOperator
    lhs: AffineExpr
    rhs: AffineExpr

    def __str__(self) -> str:
        return _print(self)


AffineExpr = AffineDimExpr | AffineSymbolExpr | AffineConstantExpr | AffineBinaryExpr


@dataclass(frozen=True)
class AffineMap:
    dim_count: int
    symbol_count: int
    results: tuple[AffineExpr, ...]

    @staticmethod
    def parse(text: str) -> AffineMap:
        """Parses `affine_map<...>`. Raises ValueError if it is malformed."""
        try:
            return _AffineParser(text).affine_map()
        except InputError as error:
            raise ValueError(error.problem.message) from None

    def __str__(self) -> str:
        inputs = _print_inputs(self.dim_count, self.symbol_count)
        return f"affine_map<{inputs} -> ({', '.join(map(str, self.results))})>"


@dataclass(frozen=True)
class AffineConstraint:
    """An AffineConstraint says `expression == 0` or `expression >= 0`."""

    expression: AffineExpr
    is_equality: bool

    def __str__(self) -> str:
        return f"{self.expression} {'==' if self.is_equality else '>='} 0"


@dataclass(frozen=True)
class IntegerSet:
    dim_count: int
    symbol_count: int
    constraints: tuple[AffineConstraint, ...]

    @staticmethod
    def parse(text: str) -> IntegerSet:
        """Parses `affine_set<...>`. Raises ValueError if it is malformed."""
        try:
            return _AffineParser(text).integer_set()
        except InputError as error:
            raise ValueError(error.problem.message) from None

    def __str__(self) -> str:
        inputs = _print_inputs(self.dim_count, self.symbol_count)
        return f"affine_set<{inputs} : ({', '.join(map(str, self.constraints))})>"


class _AffineParser(Scanner):
    def __init__(self, text: str) -> None:
        super().__init__(Source(text))
        self._identifiers: dict[str, AffineExpr] = {}
        self._operator_count = 0

    def affine_map(self) -> AffineMap:
        dim_count, symbol_count = self._header("affine_map", "->")
        results = tuple(self._whole_expression() for _ in self.items(")"))
        self._finish()
        return AffineMap(dim_count, symbol_count, results)

    def integer_set(self) -> IntegerSet:
        dim_count, symbol_count = self._header("affine_set", ":")
        constraints = tuple(self._constraint() for _ in self.items(")"))
        self._finish()
        return IntegerSet(dim_count, symbol_count, constraints)

    def _header(self, keyword: str, separator: str) -> tuple[int, int]:
        """Parses up to the bracket that opens the results or constraints. Returns the counts of dims and symbols."""
        for token in (keyword, "<", "("):
            self.expect(token)
        dim_count = self._declare(")", AffineDimExpr)
        symbol_count = self._declare("]", AffineSymbolExpr) if self.take("[") else 0
        self.expect(separator)
        self.expect("(")
        return dim_count, symbol_count

    def _declare(self, closer: str, kind: type[AffineDimExpr | AffineSymbolExpr]) -> int:
        names = [self.require(_IDENTIFIER, "an identifier such as d0")[0] for _ in self.items(closer)]
        for position, name in enumerate(names):
            if name in self._identifiers:
                raise ValueError(f"{name} is declared a second time")
            self._identifiers[name] = kind(position)
        return len(names)

    def _finish(self) -> None:
        self.expect(">")
        if not self.finished:
            raise self.expected("the end of the attribute")

    def _constraint(self) -> AffineConstraint:
        lhs = self._whole_expression()
        relation = self.require(_RELATION, "'>=', '<=' or '=='")[1]
        rhs = self._whole_expression()
        if relation == "<":
            lhs, rhs = rhs, lhs
        if rhs != AffineConstantExpr(0):
            lhs = AffineBinaryExpr(AffineOperator.ADD, lhs, _negated(rhs))
        return AffineConstraint(lhs, is_equality=relation == "=")

    def _whole_expression(self) -> AffineExpr:
        self._operator_count = 0
        return self._sum()

    def _sum(self) -> AffineExpr:
        total = self._product()
        while sign := self.match(_ADDITIVE):
            term = self._product()
            total = self._binary(AffineOperator.ADD, total, term if sign[0] == "+" else _negated(term))
        return total

    def _product(self) -> AffineExpr:
        product = self._operand()
        while operator := self.match(_MULTIPLICATIVE):
            product = self._binary(AffineOperator(operator[0]), product, self._operand())
        return product

    def _operand(self) -> AffineExpr:
        if self.take("-"):
            with self.nested():
                return _negated(self._operand())
        if self.take("("):
            with self.nested():
                inner = self._sum()
            self.expect(")")
            return inner
        if number := self.match(_INTEGER):
            return AffineConstantExpr(int(number[0], 16 if "x" in number[0] else 10))
        name = self.require(_IDENTIFIER, "an affine expression")[0]
        if name not in self._identifiers:
            raise ValueError(f"{name} is neither a dimension nor a symbol")
        return self._identifiers[name]

    def _binary(self, operator: AffineOperator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
        self._operator_count += 1
        if self._operator_count > _MAX_OPERATORS:
            raise ValueError(f"an affine expression has more operators than the limit of {_MAX_OPERATORS}")
        return AffineBinaryExpr(operator, lhs, rhs)


def _negated(expression: AffineExpr) -> AffineExpr:
    match expression:
        case AffineConstantExpr(value):
            return AffineConstantExpr(-value)
        case AffineBinaryExpr(AffineOperator.MUL, lhs, AffineConstantExpr(-1)):
            return lhs
        case AffineBinaryExpr(AffineOperator.MUL, lhs, AffineConstantExpr(factor)):
            return AffineBinaryExpr(AffineOperator.MUL, lhs, AffineConstantExpr(-factor))
    return AffineBinaryExpr(AffineOperator.MUL, expression, AffineConstantExpr(-1))


def _print(expression: AffineExpr, is_tight: bool = False) -> str:
    """Prints an expression. One that `is_tight` is an operand of a tighter operator than `+`, and gets parentheses."""
    if not isinstance(expression, AffineBinaryExpr):
        return str(expression)
    lhs, rhs = expression.lhs, expression.rhs
    if expression.operator is AffineOperator.ADD:
        text = f"{_print(lhs)} {_print_addend(rhs)}"
    elif expression.operator is AffineOperator.MUL and rhs == AffineConstantExpr(-1):
        text = f"-{_print(lhs, True)}"
    else:
        text = f"{_print(lhs, True)} {expression.operator} {_print(rhs, True)}"
    return f"({text})" if is_tight else text


def _print_addend(addend: AffineExpr) -> str:
    """Prints the right side of a sum with its sign, so that a negative one is a subtraction."""
    match addend:
        case AffineConstantExpr(value) if value < 0:
            return f"- {-value}"
        case AffineBinaryExpr(AffineOperator.MUL, term, AffineConstantExpr(-1)):
            is_sum = isinstance(term, AffineBinaryExpr) and term.operator is AffineOperator.ADD
            return f"- {_print(term, is_sum)}"
        case AffineBinaryExpr(AffineOperator.MUL, term, AffineConstantExpr(factor)) if factor < -1:
            return f"- {_print(term, True)} * {-factor}"
    return f"+ {_print(addend)}"


def _print_inputs(dim_count: int, symbol_count: int) -> str:
    dims = ", ".join(f"d{position}" for position in range(dim_count))
    symbols = ", ".join(f"s{position}" for position in range(symbol_count))
    return f"({dims})[{symbols}]" if symbols else f"({dims})"
