"""This module parses the C++ expression in a `CPred` or a `NativeCodeCall` to a syntax tree. Nothing reaches `eval`."""

import math
import re
from collections.abc import Mapping

from ir.builtin.attributes import rounded_to
from ir.drr.helpers import find_stand_in
from ir.drr.helpers.classes import CASTS
from ir.drr.helpers.conversions import DYNAMIC
from ir.drr.helpers.integers import LIMIT_MACROS, integer_layout, integer_literal
from ir.drr.helpers.mlir import accessor
from ir.drr.helpers.numbers import numeric_cast
from ir.drr.helpers.tables import Helper
from ir.drr.parsing.declarations import Declarations
from ir.drr.trees.expressions import (
    And,
    BinaryExpr,
    CallExpr,
    ConditionalExpr,
    Expr,
    InitListExpr,
    LambdaExpr,
    LetExpr,
    LiteralExpr,
    Not,
    Or,
    ParameterRef,
    PlaceholderExpr,
    PlaceholderPack,
    UnaryExpr,
    Unresolved,
)
from ir.text.scanner import Scanner
from ir.text.source import InputError, Source
from ir.text.terms import STRING, unquote

_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)([fF]?)")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|\d{1,20})([uUlL]*)")
_NAME = re.compile(r"(?:::)?((?:\w+(?:<[\w:]+>)?::)*+)([A-Za-z_]\w*)")
_LAMBDA = re.compile(r"\[[&=\w, ]*+\]\s*+(?:\((?:([^(),]*?)\b(\w++))?\s*\)\s*+)?(?:->([\s\w:]++))?\{")
_DECLARATION = re.compile(r"(?:const\s++)?([\w:]++(?:<[\w:]+>)?)[\s*&]++(\w++)\s*+=(?!=)")
_LIST_TYPE = re.compile(r"(?:::)?(?:\w+::)?(ArrayRef|SmallVector|vector|array)(?:<[\w:, ]+>)?\s*(?=[{(])")
_C_CAST = re.compile(r"\(([\w:\s]++)\)")
_TEMPLATE = re.compile(r"<([\w\s:,*]+)>(?=\s*\()")
_CALL_START = re.compile(r"\s*+(?:<[\w\s:,*]+>\s*+)?[({]")
_LIMITS = re.compile(r"(?:std::)?numeric_limits<([\w:]+)>")
_PLACEHOLDER = re.compile(r"\$(\w+)")
_PLACEHOLDER_PACK = re.compile(r"\$(\d{1,9})\s*\.\.\.")
_STRING = re.compile(STRING)
_UNARY_OPERATOR = re.compile(r"[-!*&~]")
_BINARY_OPERATOR = re.compile(r"\|\||&&|<<|>>|[=!<>]=|[<>+*%&|^]|/(?!\*)|-(?!>)")
_PRECEDENCE = {
    operator: precedence
    for precedence, operators in enumerate(["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"])
    for operator in operators.split()
}
_CONSTANTS = {
    "true": True,
    "false": False,
    "nullptr": None,
    "nullopt": None,
    "kDynamic": DYNAMIC,
    "NAN": math.nan,
    "INFINITY": math.inf,
    "M_PI": math.pi,
    **LIMIT_MACROS,
}
_GENERATED_VARIABLES = {"rewriter": "_builder", "odsLoc": "_loc"}  # The code around a pattern's C++ declares these.


def parse_expression(
    code: str, user_helpers: Mapping[str, Helper] = {}, declarations: Declarations | None = None
) -> Expr | None:
    """Returns the syntax tree of `code`, with each call resolved to its helper, or None if it is not one expression."""
    parser = _CppParser(Source(code), user_helpers, declarations or Declarations())
    try:
        expression = parser.expression()
    except InputError:
        return None
    parser.take(";")
    return expression if parser.finished else None


def simplify_predicate(predicate: Expr) -> Expr:
    """Flattens nested `And`s and `Or`s, and drops each `true` or `false` that changes nothing."""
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


def _converted(value: Expr, type: str) -> Expr:
    """Returns `value` as a variable of `type` holds it. Only a number type changes it."""
    type = " ".join(word for word in type.replace("&", " ").split() if word != "const")
    convert = numeric_cast(type)
    return CallExpr("static_cast", (value,), None, type, convert) if convert else value


class _CppParser(Scanner):
    blank = re.compile(r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+", re.DOTALL)

    def __init__(self, source: Source, user_helpers: Mapping[str, Helper], declarations: Declarations) -> None:
        super().__init__(source)
        self._declarations = declarations
        self._user_helpers = user_helpers
        self._parameters: list[str] = []  # The enclosing lambdas declare these.
        self._return_types: list[str] = []  # Each enclosing lambda has one, which is empty unless it is an integer.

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
        cast = _C_CAST.match(self.text, self.pos)
        if cast and numeric_cast(cast[1].strip()):
            self.advance(cast.end())
            with self.nested():
                return _converted(self._unary(), cast[1])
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
            return self._lambda(*head.groups(default=""))
        if container := self.match(_LIST_TYPE):
            return self._container(container[1])
        if self.take("{"):
            return InitListExpr(self._expressions_until("}"))
        if number := self.match(_FLOAT):
            return LiteralExpr(rounded_to(float(number[1]), "f32") if number[2] else float(number[1]))
        if number := self.match(_INTEGER):
            if (literal := integer_literal(*number.groups())) is None:
                raise self.expected("an integer of at most 64 bits")
            return LiteralExpr(literal)
        if string := self.match(_STRING):
            text = unquote(string[0])
            while string := self.match(_STRING):
                text += unquote(string[0])
            return LiteralExpr(text)
        return self._variable() or self._call(receiver=None)

    def _variable(self) -> Expr | None:
        """Parses a name that is not called: a variable, a constant or an enum's case."""
        name = _NAME.match(self.text, self.pos)
        if not name or (_CALL_START.match(self.text, name.end()) and name[0] not in self._parameters):
            return None
        self.advance(name.end())
        if name[0] in self._parameters:
            return ParameterRef(name[0])
        if name[0] in _GENERATED_VARIABLES:
            return PlaceholderExpr(_GENERATED_VARIABLES[name[0]])
        if (case := self._declarations.enum_case(name[0])) is not None:
            return LiteralExpr(case)
        if name[2] in _CONSTANTS:
            return LiteralExpr(_CONSTANTS[name[2]])
        if not name[1]:
            raise self.expected("a call")
        return Unresolved((name[0].removeprefix("::"),))

    def _container(self, kind: str) -> Expr:
        """Parses what follows the type in `ArrayRef<int64_t>{1, 2}` or `ArrayRef<int64_t>(first, last)`."""
        if self.take("{"):
            return InitListExpr(self._expressions_until("}"))
        self.expect("(")
        arguments = self._expressions_until(")")
        if len(arguments) == 1 and isinstance(arguments[0], InitListExpr):
            return arguments[0]
        return CallExpr(
            kind, arguments, helper=self._user_helpers.get(kind) or find_stand_in(kind, "", is_method=False)
        )

    def _expressions_until(self, closer: str) -> tuple[Expr, ...]:
        return tuple([self.expression() for _ in self.items(closer)])

    def _lambda(self, parameter_type: str, parameter: str, return_type: str) -> Expr:
        """Parses a lambda after its `{`, and the call of it that may follow."""
        self._return_types.append(return_type if integer_layout(return_type) else "")
        body = self._statements_with(parameter)
        self._return_types.pop()
        argument = _converted(ParameterRef(parameter), parameter_type)
        if isinstance(argument, CallExpr) and integer_layout(argument.template):
            body = LetExpr(parameter, argument, body)
        self.expect("}")
        if not self.take("("):
            return LambdaExpr(parameter, body)
        node = LetExpr(parameter, self.expression(), body) if parameter else body
        self.expect(")")
        return node

    def _statements_with(self, variable: str) -> Expr:
        self._parameters.append(variable)
        body = self._statements()
        self._parameters.pop()
        return body

    def _statements(self) -> Expr:
        """Parses declarations and `if`s, up to the `return` that ends them, as the expression that they return."""
        if self.take_word("return"):
            returned = self.expression()
            self.expect(";")
            return _converted(returned, self._return_types[-1])
        with self.nested():
            if self.take("{"):
                block = self._statements()
                self.expect("}")
                return block
            if self.take_word("if"):
                self.expect("(")
                condition = self.expression()
                self.expect(")")
                if_true = self._statements()
                self.take_word("else")
                return ConditionalExpr(condition, if_true, self._statements())
            type, name = self.require(_DECLARATION, "a declaration").groups()
            value = self.expression()
            self.expect(";")
            return LetExpr(name, _converted(value, type), self._statements_with(name))

    def _call(self, receiver: Expr | None) -> CallExpr:
        self.take_word("template")
        qualifier, name = self.require(_NAME, "a name").groups()
        owner = qualifier.removesuffix("::")
        template = ""
        if angle_brackets := self.match(_TEMPLATE):
            template = "".join(angle_brackets[1].split()).removeprefix("::")
        elif name == "create":  # `Op::create(...)` is the newer spelling of `create<Op>(...)`.
            template = owner
        elif limits := _LIMITS.fullmatch(owner):
            name, template = f"numeric_limits::{name}", limits[1]
        elif receiver is None and numeric_cast(name):
            name, template = "static_cast", name
        if name == "get" and owner:
            name = f"{owner.rpartition('::')[2]}::get"
        if self.take("{"):  # A constructor's arguments may be in braces.
            arguments = self._expressions_until("}")
        else:
            self.expect("(")
            arguments = self._expressions_until(")")
        helper = (
            self._user_helpers.get(name)
            or self._declared_helper(name, owner, template, receiver)
            or find_stand_in(name, template, is_method=receiver is not None)
        )
        return CallExpr(name, arguments, receiver, template, helper)

    def _declared_helper(self, name: str, owner: str, template: str, receiver: Expr | None) -> Helper | None:
        """Returns the helper for a call that depends on a class: a cast, `create`, `get`, or an op's getter."""
        if name in CASTS and template:
            tests = [self._declarations.class_test(each) for each in template.split(",")]
            known = [test for test in tests if test]
            if len(known) < len(tests):
                return None
            return CASTS[name](lambda item: any(test(item) for test in known), template)
        if name == "create":
            return self._declarations.builder(template)
        if name.endswith("::get"):
            return self._declarations.maker(owner)
        if name == "getType" and template:
            return self._declarations.maker(template)
        if isinstance(receiver, CallExpr) and receiver.name in CASTS and receiver.template:
            ops = self._declarations.ops(receiver.template)
            if len(ops) == 1:
                return accessor(ops[0], name)
        return self._declarations.value_of if name == "getValue" and receiver else None
