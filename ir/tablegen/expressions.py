"""This module parses TableGen's values. Each becomes a function of the scope that it is evaluated in."""

import re
from collections.abc import Callable
from typing import Any

from ir.tablegen import regex
from ir.tablegen.operators import OPERATORS, as_text, steps_to_copy, steps_to_read
from ir.tablegen.records import SCOPE_STEPS, Dag, DagArgument, Expression, Record, TableGenScope
from ir.text.scanner import Scanner
from ir.text.source import Place
from ir.text.terms import STRING

IDENTIFIER = re.compile(r"\d*[A-Za-z_]\w*")
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-fA-F]{1,16}|0b[01]{1,64}|\d{1,20})(?!\w)")
_STRING = re.compile(STRING)
_CODE = re.compile(r"\[\{(.*?)\}\]", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)")
_NAMED_ARGUMENT = re.compile(r"([A-Za-z_]\w*)\s*=")
_FIELD = re.compile(r"\.([A-Za-z_]\w*)")
_BANG = re.compile(r"!(\w+)")
_CONSTANTS = {"true": True, "false": False}
_PYTHON_TYPES: dict[str, type] = {"string": str, "code": str, "int": int, "bit": int, "list": list, "dag": Dag}

TemplateArguments = Callable[[TableGenScope], list[tuple[str, Any]]]


class ValueParser(Scanner):
    """Parses types and values. The parser of statements builds on it."""

    blank = re.compile(r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+", re.DOTALL)
    steps = 0  # This is the cost of evaluating, once, all that has been parsed so far.

    @property
    def place(self) -> Place:
        return Place(self.source, self.pos)

    def identifier(self, what: str = "a name") -> str:
        return self.require(IDENTIFIER, what)[0]

    def type(self) -> str:
        name = self.identifier("a type")
        if self.take("<"):
            with self.nested():
                if not self.match(_INTEGER):
                    self.type()
            self.expect(">")
        return name

    def value(self, is_name: bool = False) -> Expression:
        """Parses a value. In a record's name, and right of `#`, a word that is not a variable stands for itself."""
        place = self.place
        with self.nested():
            parts = [self._suffixed(is_name)]
            while self.at("#") and self.text[self.pos - 1] != "\n" and self.take("#"):
                if not self.at((":", ";", "{")):
                    parts.append(self._suffixed(is_name=True))
        if len(parts) == 1:
            return parts[0]
        return _located(place, "'#'", _operator_call("strconcat", parts, place))

    def values_in_range(self) -> Expression:
        """Parses what `foreach` iterates over: a list, `a...b`, `a-b` or several of those in braces."""
        place = self.place
        if self.take("{"):
            with self.nested():
                pieces = [self.values_in_range() for _ in self.items("}")]
            return _located(place, "this range", _operator_call("listconcat", [constant([]), *pieces], place))
        piece = self._range_or_value()
        return lambda scope: _as_list(piece(scope))

    def _range_or_value(self) -> Expression:
        """Parses a value, or a range such as `1...3` or `3-1`, which includes both of its ends."""
        place = self.place
        first = self.value()
        if not (self.take("...") or self.take("-")):
            return first
        last = self.value()

        def evaluate(scope: TableGenScope) -> Any:
            start, end = first(scope), last(scope)
            step = 1 if start <= end else -1
            return _operator_call("range", [constant(start), constant(end + step), constant(step)], place)(scope)

        return _located(place, "this range", evaluate)

    def template_arguments(self) -> TemplateArguments:
        arguments = []
        if self.take("<"):
            for _ in self.items(">"):
                named = self.match(_NAMED_ARGUMENT)
                arguments.append((named[1] if named else "", self.value()))
        return lambda scope: [(name, value(scope)) for name, value in arguments]

    def _suffixed(self, is_name: bool) -> Expression:
        expression = self._simple(is_name)
        while True:
            place = self.place
            if field := self.match(_FIELD):
                self.steps += 1
                expression = _field_of(expression, field[1], place)
            elif self.pos == self.end and not self.at("[{") and self.take("["):
                expression = self._subscript(expression, place)
            else:
                return expression

    def _subscript(self, items: Expression, place: Place) -> Expression:
        """Parses the rest of `items[0]`, which is an item, or of `items[0...2, 5]` or `items[0,]`, which are lists."""
        pieces = [self._range_or_value()]
        while self.take(","):
            pieces.append(constant([]) if self.at("]") else self._range_or_value())
        self.expect("]")

        def evaluate(scope: TableGenScope) -> Any:
            members, chosen = items(scope), [piece(scope) for piece in pieces]
            positions = [position for piece in chosen for position in _as_list(piece)]
            scope.records.spend(len(positions), place)
            if any(position < 0 for position in positions):
                raise IndexError("a position is negative")
            found = [members[position] for position in positions]
            return found if len(chosen) > 1 or isinstance(chosen[0], list) else found[0]

        return _located(place, "this subscript", evaluate)

    def _simple(self, is_name: bool) -> Expression:
        place = self.place
        self.steps += 1
        if number := self.match(_INTEGER):
            return constant(int(number[0], 0 if re.search("[xb]", number[0]) else 10))
        if self.at("[{"):
            return constant(self.require(_CODE, "a '}]' to close this code")[1])
        if self.at('"'):
            return constant(self._string())
        if self.take("?"):
            return constant(None)
        if self.take("("):
            return self._dag(place)
        if self.take("["):
            return self._list("]")
        if self.take("{"):
            return self._list("}")
        if bang := self.match(_BANG):
            return _located(place, bang[0], self._bang(bang[1], place))
        name = self.identifier("a value")
        if name in _CONSTANTS:
            return constant(_CONSTANTS[name])
        if self.at("<"):
            return _instance(name, self.template_arguments(), place)
        return lambda scope: _resolve_name(name, scope, is_name, place)

    def _list(self, closer: str) -> Expression:
        items = [self.value() for _ in self.items(closer, trailing_comma=True)]
        if self.take("<"):
            self.type()
            self.expect(">")
        return lambda scope: [item(scope) for item in items]

    def _string(self) -> str:
        text = self.require(_STRING, "a closing '\"' on this line")[0][1:-1]
        while more := self.match(_STRING):
            text += more[0][1:-1]
        return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), text)

    def _dag(self, place: Place) -> Expression:
        head = self._dag_argument()
        arguments = [self._dag_argument() for _ in self.items(")")]

        def evaluate(scope: TableGenScope) -> Dag:
            evaluated = [DagArgument(value(scope), name, start) for value, name, start in arguments]
            return Dag(head.value(scope), head.name, evaluated, place)

        return evaluate

    def _dag_argument(self) -> DagArgument:
        """Parses one argument of a dag. Its value is still an expression."""
        place = self.place
        self.steps += 1
        if variable := self.match(_VARIABLE):
            return DagArgument(constant(None), variable[1], place)
        value = self.value()
        name = self.require(_VARIABLE, "a name such as $x")[1] if self.take(":") else ""
        return DagArgument(value, name, place)

    def _bang(self, name: str, place: Place) -> Expression:
        type = ""
        self.steps += 2
        if self.take("<"):
            type = self.type()
            self.expect(">")
        self.expect("(")
        if name in ("foreach", "filter", "foldl"):
            return self._iteration(name, place)
        arguments = []
        for _ in self.items(")"):
            arguments.append(self.value())
            if name == "cond":
                self.expect(":")
                arguments.append(self.value())
        if name == "if":
            return _first_true_case([*arguments[:2], constant(True), *arguments[2:]])
        if name == "cond":
            return _first_true_case(arguments)
        if name in ("cast", "exists", "isa"):
            return lambda scope: _apply_type_operator(name, type, arguments[0](scope), scope, place)
        if name == "instances" and len(arguments) <= 1:
            return lambda scope: _instances(type, [argument(scope) for argument in arguments], scope, place)
        if name == "match":
            if len(arguments) != 2:
                raise place.error("expected a string and a regular expression in !match")
            return lambda scope: _matches(arguments[0](scope), arguments[1](scope), scope, place)
        if name not in OPERATORS:
            raise place.error(f"expected a bang operator such as !if, found '!{name}'")
        return _operator_call(name, arguments, place)

    def _iteration(self, name: str, place: Place) -> Expression:
        """Parses the rest of `!foreach`, `!filter` or `!foldl`."""

        def then_comma(read: Callable[[], Any]) -> Any:
            found = read()
            self.expect(",")
            return found

        if name == "foldl":
            start, items = then_comma(self.value), then_comma(self.value)
            total, item = then_comma(self.identifier), then_comma(self.identifier)
        else:
            item, items = then_comma(self.identifier), then_comma(self.value)
        steps_before = self.steps
        body = self.value()
        steps = SCOPE_STEPS + self.steps - steps_before
        self.expect(")")

        def evaluate(scope: TableGenScope) -> Any:
            members = items(scope)
            scope.records.spend(steps * len(members.arguments if isinstance(members, Dag) else members), place)
            if isinstance(members, Dag):
                mapped = [a._replace(value=body(scope.inner({item: a.value}))) for a in members.arguments]
                return Dag(members.operator, members.name, mapped, members.place)
            if name == "foreach":
                return [body(scope.inner({item: member})) for member in members]
            if name == "filter":
                return [member for member in members if body(scope.inner({item: member}))]
            folded = start(scope)
            for member in members:
                folded = body(scope.inner({total: folded, item: member}))
            return folded

        return evaluate


def constant(value: Any) -> Expression:
    return lambda scope: value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _located(place: Place, what: str, expression: Expression) -> Expression:
    """Wraps an expression so that operands of the wrong kind give an error at `place`."""

    def evaluate(scope: TableGenScope) -> Any:
        try:
            return expression(scope)
        except (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError) as error:
            raise place.error(f"{what} cannot take these values: {error}") from None

    return evaluate


def _first_true_case(cases: list[Expression]) -> Expression:
    """Returns `!cond` of `cases`, in which conditions and values alternate."""

    def evaluate(scope: TableGenScope) -> Any:
        pairs = zip(cases[::2], cases[1::2], strict=True)
        return next(value(scope) for condition, value in pairs if condition(scope))

    return evaluate


def _operator_call(name: str, arguments: list[Expression], place: Place) -> Expression:
    """Returns the call of a bang operator, which is charged for what it reads and for what it makes."""

    def evaluate(scope: TableGenScope) -> Any:
        records = scope.records
        values = [argument(scope) for argument in arguments]
        records.spend(steps_to_read(name, values, records.steps_left), place)
        result = OPERATORS[name](*values)
        records.spend(steps_to_copy(result), place)
        return result

    return evaluate


def _resolve_name(name: str, scope: TableGenScope, is_name: bool, place: Place) -> Any:
    try:
        return scope.lookup(name)
    except KeyError:
        return name if is_name else scope.records.placeholder(name, place)


def _instance(name: str, arguments: TemplateArguments, place: Place) -> Expression:
    """Returns `Class<arguments>`, which makes an anonymous record."""

    def evaluate(scope: TableGenScope) -> Record:
        record = Record("", place)
        given = arguments(scope)
        scope.inner(record=record).inherit(name, given, place)
        record.check_assertions()
        return record

    return evaluate


def _field_of(expression: Expression, name: str, place: Place) -> Expression:
    def evaluate(scope: TableGenScope) -> Any:
        record = expression(scope)
        if isinstance(record, Record) and name in record.fields:
            return record.get(name)
        if isinstance(record, Record) and record.undefined:
            return scope.records.placeholder(record.undefined[0], place)
        raise place.error(f"expected a record with the field '{name}'")

    return evaluate


def _matches(text: str, pattern: str, scope: TableGenScope, place: Place) -> bool:
    if not isinstance(text, str) or not isinstance(pattern, str):
        raise TypeError("expected strings")
    return regex.search(text, pattern, lambda steps: scope.records.spend(steps, place))


def _instances(type: str, patterns: list[str], scope: TableGenScope, place: Place) -> list[Record]:
    """Evaluates `!instances`, which may have a pattern for the names."""
    defs = scope.records.defs
    scope.records.spend(len(defs), place)
    names = [name for name in sorted(defs) if defs[name].is_a(type)]
    return [defs[name] for name in names if all(_matches(name, pattern, scope, place) for pattern in patterns)]


def _apply_type_operator(operator: str, type: str, value: Any, scope: TableGenScope, place: Place) -> Any:
    """Evaluates `!isa`, `!exists` or `!cast`."""
    if isinstance(value, Record) and value.undefined:
        scope.records.guesses += 1
    if operator == "isa":
        return _has_type(value, type)
    if operator == "exists":
        return _has_type(scope.records.defs.get(value), type)
    if type in ("string", "code"):
        return as_text(value)
    if isinstance(value, str):
        return scope.records.defs.get(value) or scope.records.placeholder(value, place)
    return value


def _has_type(value: Any, type: str) -> bool:
    if type in _PYTHON_TYPES:
        return isinstance(value, _PYTHON_TYPES[type])
    return isinstance(value, Record) and value.is_a(type)
