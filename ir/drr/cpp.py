"""The C++ expressions inside `CPred` and `NativeCodeCall`, read into Python functions. Nothing reaches `eval`."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from ir.drr.faults import StandInFault, TooManyCalls, UnboundPlaceholder, Unmet
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper, item_at
from ir.rewriting.python import CRASHES
from ir.text.scanner import Scanner
from ir.text.source import InputError, Source
from ir.text.terms import STRING, unquote

Placeholders = dict[str, Any]  # by name without the dollar: "0", "_self", "_builder"
_Node = Callable[[Placeholders], Any]
_Operation = Callable[[Any, Placeholders], Any]  # an operator with its right side, given the value of its left

# While a pattern is matched, its builder serves only to make types and attributes, which needs no state.
WHILE_MATCHING: Placeholders = {"_builder": object(), "_loc": None}

MAX_INNER_CALLS = 100_000
_INNER_CALLS = "inner calls"  # No placeholder can have this name.

_NUMBER = re.compile(r"(\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?|(\d{1,20})[uUlL]*")
_NAME = re.compile(r"(?:::)?((?:\w+(?:<\w+>)?::)*+)([A-Za-z_]\w*)")
_LAMBDA = re.compile(r"\[&?\]\s*\([^(),]*?\b(\w++)\)\s*\{\s*return\b")
_LIST_TYPE = re.compile(r"(?:::)?(?:llvm::)?(?:ArrayRef|SmallVector)<[\w:]+>(?=\{)")
_TEMPLATE = re.compile(r"<[\w\s:,*]+>(?=\s*\()")
_PLACEHOLDER = re.compile(r"\$(\w+)")
_STRING = re.compile(STRING)
_OPERATOR = re.compile(r"\|\||&&|[=!<>]=|[<>+*%]|/(?!\*)|-(?!>)")
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", ">", "<=", ">="), ("+", "-"), ("*", "/", "%"))
_CONSTANTS = {"true": True, "false": False, "nullptr": None, "NAN": math.nan, "M_PI": math.pi}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": lambda a, b: _product(a, b),
    "/": lambda a, b: _quotient(a, b),
    "%": lambda a, b: a - b * _quotient(a, b),
}


@dataclass(frozen=True)
class Snippet:
    evaluate: _Node
    missing: tuple[str, ...]


def compile_snippet(code: str, own_helpers: Mapping[str, Helper] = {}) -> Snippet | None:
    """None if it is more than an expression."""
    reader = _Reader(Source(code), own_helpers)
    try:
        node = reader.expression()
        reader.take(";")
        if not reader.finished:
            raise reader.expected("the end of the expression")
    except InputError:
        return None
    return Snippet(node, tuple(reader.missing))


class _Spread(list[Any]):
    """What `$1...` stands for."""


class _Reader(Scanner):
    blank = re.compile(r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+", re.DOTALL)

    def __init__(self, source: Source, own_helpers: Mapping[str, Helper]) -> None:
        super().__init__(source)
        self._own_helpers = own_helpers
        self.missing: list[str] = []
        self._parameters: list[str] = []  # of the lambdas around

    def expression(self) -> _Node:
        with self.nested():
            condition = self._binary(0)
            if not self.take("?"):
                return condition
            chosen = self.expression()
            self.expect(":")
            other = self.expression()
        return lambda given: chosen(given) if condition(given) else other(given)

    def _binary(self, level: int) -> _Node:
        first, rest = self._unary(), []
        while sign := _OPERATOR.match(self.text, self.pos):
            strength = next(position for position, signs in enumerate(_LEVELS) if sign[0] in signs)
            if strength < level:
                break
            self.advance(sign.end())
            rest.append(_operation(sign[0], self._binary(strength + 1)))
        return _chain(first, rest)

    def _unary(self) -> _Node:
        for sign, apply in (
            ("!", operator.not_),
            ("-", operator.neg),
            ("*", _pointee),
            ("&", lambda x: x),
        ):
            if self.take(sign):
                with self.nested():
                    return _call(f"operator{sign}", apply, [self._unary()])
        node = self._primary()
        while True:
            if self.take(".") or self.take("->"):
                node = self._named_call(METHODS, [node])
            elif self.take("["):
                node = _call("operator[]", item_at, [node, self.expression()])
                self.expect("]")
            else:
                return node

    def _primary(self) -> _Node:
        if self.take("("):
            node = self.expression()
            self.expect(")")
            return node
        if head := self.match(_LAMBDA):
            self._parameters.append(head[1])
            body = self.expression()
            self._parameters.pop()
            for token in ";}":
                self.expect(token)
            return _lambda(head[1], body)
        if (name := _NAME.match(self.text, self.pos)) and (parameter := name[0]) in self._parameters:
            self.advance(name.end())
            return lambda given: given[parameter]
        self.match(_LIST_TYPE)
        if self.take("{"):
            return _call("a list", lambda *items: list(items), [self.expression() for _ in self.items("}")])
        if placeholder := self.match(_PLACEHOLDER):
            if self.take("..."):
                return lambda given: _Spread(given[k] for k in given if k.isdigit() and int(k) >= int(placeholder[1]))
            return lambda given: _argument(given, placeholder[1])
        if number := self.match(_NUMBER):
            return _constant(float(number[1]) if number[1] else int(number[2]))
        if string := self.match(_STRING):
            return _constant(unquote(string[0]))
        for word, value in _CONSTANTS.items():
            if self.take_word(word):
                return _constant(value)
        return self._named_call(FUNCTIONS, [])

    def _named_call(self, table: dict[str, Helper], receiver: list[_Node]) -> _Node:
        scope, name = self.require(_NAME, "a name").groups()
        template, owner = self.match(_TEMPLATE), scope.removesuffix("::")
        of_class = re.sub(r"\s", "", template[0][1:-1]).removeprefix("::") if template else owner * (name == "create")
        name = f"{owner.rpartition('::')[2]}::get" if name == "get" else name
        helper = TEMPLATES[name](of_class) if of_class and name in TEMPLATES else None if of_class else table.get(name)
        helper = self._own_helpers.get(name, helper)
        self.expect("(")
        arguments = receiver + [self.expression() for _ in self.items(")")]
        if helper is None:
            self.missing.append(f"{name}<{of_class.rpartition('::')[2]}>" if of_class else name)
            return _constant(None)
        if receiver:
            arguments[0] = _call(name, _present, receiver)
        return _call(name, helper, arguments)


def _constant(value: Any) -> _Node:
    return lambda _: value


def _lambda(parameter: str, body: _Node) -> _Node:
    """The outermost lambda may go over a constant of any size. Those inside it multiply that, so they are counted."""

    def close(given: Placeholders) -> Callable[[Any], Any]:
        is_inner = _INNER_CALLS in given
        calls = given.get(_INNER_CALLS) or count(1)

        def call(item: Any) -> Any:
            if is_inner and next(calls) > MAX_INNER_CALLS:
                raise TooManyCalls(f"nested lambdas are called more than the limit of {MAX_INNER_CALLS:,} times")
            return body(given | {parameter: item, _INNER_CALLS: calls})

        return call

    return close


def _argument(given: Placeholders, name: str) -> Any:
    if name not in given:
        raise UnboundPlaceholder(f"${name}")
    return given[name]


def _present(receiver: Any) -> Any:
    if receiver is None:
        raise Unmet("a null is used")
    return receiver


def _pointee(pointer: Any) -> Any:
    """An iterator is the list of what it has left, and a pointer or an optional is the thing itself."""
    return item_at(pointer, 0) if isinstance(pointer, list) else _present(pointer)


def _product(a: Any, b: Any) -> Any:
    if isinstance(a, str | list) or isinstance(b, str | list):  # which Python would repeat
        raise Unmet("a string or a list is multiplied")
    return a * b


def _quotient(a: Any, b: Any) -> Any:
    if not (isinstance(a, int) and isinstance(b, int)):
        return a / b if b else a * math.copysign(math.inf, b)
    if b == 0:
        raise Unmet("an integer is divided by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _call(name: str, function: Callable[..., Any], arguments: list[_Node]) -> _Node:
    def call(given: Placeholders) -> Any:
        items = [argument(given) for argument in arguments]
        try:
            return function(*(member for item in items for member in (item if isinstance(item, _Spread) else [item])))
        except CRASHES as error:
            raise StandInFault(name, error) from error

    return call


def _operation(sign: str, right: _Node) -> _Operation:
    if sign == "&&":
        return lambda left, given: bool(left and right(given))
    if sign == "||":
        return lambda left, given: bool(left or right(given))
    return lambda left, given: _call(f"operator{sign}", _BINARY[sign], [_constant(left), right])(given)


def _chain(first: _Node, rest: list[_Operation]) -> _Node:
    """A run such as `a && b && c` is evaluated in a loop, as it may be longer than Python's stack is deep."""

    def evaluate(given: Placeholders) -> Any:
        value = first(given)
        for operation in rest:
            value = operation(value, given)
        return value

    return evaluate if rest else first
