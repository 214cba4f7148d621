"""This module parses the C++ expression in a `CPred` or a `NativeCodeCall` to a syntax tree. Nothing reaches `eval`."""

import math
import re
from collections.abc import Mapping

from ir.drr.helpers import find_stand_in
from ir.drr.helpers.tables import Helper
from ir.drr.trees.expressions import (
    And,
    BinaryExpr,
    CallExpr,
    ConditionalExpr,
    Expr,
    InitListExpr,
    LambdaExpr,
    LiteralExpr,
    Not,
    Or,
    ParameterRef,
    PlaceholderExpr,
    PlaceholderPack,
    UnaryExpr,
)
from ir.text.scanner import Scanner
from ir.text.source import InputError, Source
from ir.text.terms import STRING, unquote

_NUMBER = re.compile(r"(\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?|(\d{1,20})[uUlL]*")
_NAME = re.compile(r"(?:::)?((?:\w+(?:<\w+>)?::)*+)([A-Za-z_]\w*)")
_LAMBDA = re.compile(r"\[&?\]\s*\([^(),]*?\b(\w++)\)\s*\{\s*return\b")
_LIST_TYPE = re.compile(r"(?:::)?(?:llvm::)?(?:ArrayRef|SmallVector)<[\w:]+>(?=\{)")
_TEMPLATE = re.compile(r"<([\w\s:,*]+)>(?=\s*\()")
_PLACEHOLDER = re.compile(r"\$(\w+)")
_PLACEHOLDER_PACK = re.compile(r"\$(\d{1,9})\s*\.\.\.")
_STRING = re.compile(STRING)
_UNARY_OPERATOR = re.compile(r"[-!*&]")
_BINARY_OPERATOR = re.compile(r"\|\||&&|[=!<>]=|[<>+*%]|/(?!\*)|-(?!>)")
_PRECEDENCE = {
    operator: precedence
    for precedence, operators in enumerate(["||", "&&", "== !=", "< > <= >=", "+ -", "* / %"])
    for operator in operators.split()
}
_CONSTANTS = {"true": True, "false": False, "nullptr": None, "NAN": math.nan, "M_PI": math.pi}


def parse_expression(code: str, user_helpers: Mapping[str, Helper] = {}) -> Expr | None:
    """Returns the syntax tree of `code`, with each call resolved to its helper, or None if it is not one expression."""
    parser = _CppParser(Source(code), user_helpers)
    try:
        expression = parser.expression()
    except InputError:
        return None
    parser.take(";")
    return expression if parser.finished else None


def simplify_predicate(predicate: Expr) -> Expr:
    """Flattens nested `And`s and `Or`s, and drops the `true` or `false` that TableGen starts each of them with."""
    if isinstance(predicate, Not):
        return Not(simplify_predicate(predicate.operand))
    if not isinstance(predicate, And | Or):
        return predicate
    connective = type(predicate)
    identity = LiteralExpr(connective is And)
    operands: list[Expr] = []
    for operand in map(simplify_predicate, predicate.operands):
        if isinstance(operand, connective):
            operands += operand.operands
        elif operand != identity:
            operands.append(operand)
    if len(operands) > 1:
        return connective(tuple(operands))
    return operands[0] if operands else identity


class _CppParser(Scanner):
    blank = re.compile(r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+", re.DOTALL)

    def __init__(self, source: Source, user_helpers: Mapping[str, Helper]) -> None:
        super().__init__(source)
        self._user_helpers = user_helpers
        self._parameters: list[str] = []  # The enclosing lambdas declare these.

    def expression(self) -> Expr:
        with self.nested():
            condition = self._binary(0)
            if not self.take("?"):
                return condition
            if_true = self.expression()
            self.expect(":")
            return ConditionalExpr(condition, if_true, self.expression())

    def _binary(self, min_precedence: int) -> Expr:
        left = self._unary()
        while token := _BINARY_OPERATOR.match(self.text, self.pos):
            operator = token[0]
            precedence = _PRECEDENCE[operator]
            if precedence < min_precedence:
                break
            if operator in ("&&", "||"):
                operands = [left]
                while self.take(operator):
                    operands.append(self._binary(precedence + 1))
                left = And(tuple(operands)) if operator == "&&" else Or(tuple(operands))
            else:
                self.advance(token.end())
                left = BinaryExpr(operator, left, self._binary(precedence + 1))
        return left

    def _unary(self) -> Expr:
        if token := self.match(_UNARY_OPERATOR):
            with self.nested():
                operand = self._unary()
            return Not(operand) if token[0] == "!" else UnaryExpr(token[0], operand)
        node = self._primary()
        while True:
            if self.take(".") or self.take("->"):
                node = self._call(receiver=node)
            elif self.take("["):
                node = BinaryExpr("[]", node, self.expression())
                self.expect("]")
            else:
                return node

    def _primary(self) -> Expr:
        if self.take("("):
            node = self.expression()
            self.expect(")")
            return node
        if pack := self.match(_PLACEHOLDER_PACK):
            return PlaceholderPack(int(pack[1]))
        if placeholder := self.match(_PLACEHOLDER):
            return PlaceholderExpr(placeholder[1])
        if head := self.match(_LAMBDA):
            return self._lambda(parameter=head[1])
        name = _NAME.match(self.text, self.pos)
        if name and name[0] in self._parameters:
            self.advance(name.end())
            return ParameterRef(name[0])
        self.match(_LIST_TYPE)
        if self.take("{"):
            return InitListExpr(self._expressions_until("}"))
        if number := self.match(_NUMBER):
            return LiteralExpr(float(number[1]) if number[1] else int(number[2]))
        if string := self.match(_STRING):
            return LiteralExpr(unquote(string[0]))
        for word, value in _CONSTANTS.items():
            if self.take_word(word):
                return LiteralExpr(value)
        return self._call(receiver=None)

    def _expressions_until(self, closer: str) -> tuple[Expr, ...]:
        return tuple([self.expression() for _ in self.items(closer)])

    def _lambda(self, parameter: str) -> LambdaExpr:
        self._parameters.append(parameter)
        body = self.expression()
        self._parameters.pop()
        self.expect(";")
        self.expect("}")
        return LambdaExpr(parameter, body)

    def _call(self, receiver: Expr | None) -> CallExpr:
        qualifier, name = self.require(_NAME, "a name").groups()
        owner = qualifier.removesuffix("::")
        template = ""
        if angle_brackets := self.match(_TEMPLATE):
            template = "".join(angle_brackets[1].split()).removeprefix("::")
        elif name == "create":  # `Op::create(...)` is the newer spelling of `create<Op>(...)`.
            template = owner
        if name == "get":
            name = f"{owner.rpartition('::')[2]}::get"
        self.expect("(")
        arguments = self._expressions_until(")")
        helper = self._user_helpers.get(name) or find_stand_in(name, template, is_method=receiver is not None)
        return CallExpr(name, arguments, receiver, template, helper)
