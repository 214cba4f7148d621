"""This module defines what TableGen evaluates to, records and dags, and the scopes in which names are looked up."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ir.text.source import Place

# A step is about one value evaluated. Work is counted, and not timed, so that a file loads on every machine or on none.
BASE_STEPS = 600_000
STEPS_PER_CHARACTER = 5
SCOPE_STEPS = 12  # Each record, statement or iteration costs this many.


class DagArgument(NamedTuple):
    """A DagArgument is one `value:$name` of a dag, either part of which may be absent."""

    value: Any
    name: str
    place: Place


@dataclass
class Dag:
    """A Dag is TableGen's `(operator:$name arguments...)`."""

    operator: Any
    name: str
    arguments: list[DagArgument]
    place: Place = field(compare=False)


class Record:
    """A Record is a `def` or an instance of a class. A field is evaluated on first use, so a later `let` affects it."""

    def __init__(self, name: str, place: Place) -> None:
        self.name = name
        self.place = place
        self.classes: list[str] = []
        self.undefined: list[str] = []  # It is made from these names, which nothing defines for want of an include.
        self.fields: dict[str, Callable[[], Any]] = {}
        self.assertions: list[Callable[[], None]] = []  # They wait until every `let` has been applied.
        self._values: dict[str, Any] = {}

    def is_a(self, *classes: str) -> bool:
        return any(name in self.classes for name in classes)

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._values and name in self.fields:
            self._values[name] = self.fields[name]()
        return self._values.get(name, default)

    def set(self, name: str, evaluate: Callable[[], Any]) -> None:
        self.fields[name] = evaluate
        self._values.clear()  # A superclass's arguments may have read a field that this one changes.

    def check_assertions(self) -> None:
        for check in self.assertions:
            check()

    def __repr__(self) -> str:
        return self.name or self.classes[-1]


def undefined(name: str, place: Place) -> Record:
    """Returns a placeholder for a name that nothing defines."""
    record = Record(name, place)
    record.undefined.append(name)
    return record


def unfolded_size(value: Any, limit: int) -> int:
    """Counts a value's parts, a shared one as often as it occurs. Counting stops once it is past the limit."""
    size, pending = 1, [value]
    while pending and size <= limit:
        item = pending.pop()
        if isinstance(item, str):
            size += len(item) // 64
        elif isinstance(item, list | Dag):
            parts = item if isinstance(item, list) else [item.operator, *(part.value for part in item.arguments)]
            size += len(parts)
            pending += parts
    return size


Expression = Callable[["TableGenScope"], Any]
Statement = Callable[["TableGenScope"], None]


@dataclass
class Template:
    """A Template is a class or a multiclass."""

    parameters: list[tuple[str, Expression | None]]
    body: Sequence[Statement]
    scope: TableGenScope
    steps: int  # One instantiation costs this many, apart from the templates that it uses.
    fields: frozenset[str] = frozenset()  # A class declares or inherits these.


@dataclass
class RecordKeeper:
    """Holds the classes and defs of a file and its includes, and the budget of steps for evaluating them."""

    classes: dict[str, Template] = field(default_factory=dict)
    multiclasses: dict[str, Template] = field(default_factory=dict)
    defs: dict[str, Record] = field(default_factory=dict)
    macros: set[str] = field(default_factory=set)  # `#define` adds to these.
    missing_includes: dict[str, Place] = field(default_factory=dict)
    guesses: int = 0  # This counts the uses of names that nothing defines.
    steps_left: int = BASE_STEPS

    def defines(self, name: str) -> bool:
        record = self.defs.get(name)
        return name in self.classes or (record is not None and name not in record.undefined)

    def include_hint(self) -> str:
        """Returns the end of a message about an undefined name, which names the includes that may define it."""
        names = [name for name in self.missing_includes if not name.startswith("mlir/")] or list(self.missing_includes)
        if not names:
            return ""
        others = f" and {len(names) - 1} more were" if len(names) > 1 else " was"
        return f' ("{names[0]}"{others} not found on the include path)'

    def placeholder(self, name: str, place: Place) -> Record:
        """Returns a placeholder for a name that nothing defines, and notes that what uses it is a guess."""
        self.guesses += 1
        return undefined(name, place)

    def spend(self, steps: int, place: Place) -> None:
        """Charges `steps` to the budget, and raises an error at `place` once that is used up."""
        self.steps_left -= steps
        if self.steps_left < 0:
            limit = f"{BASE_STEPS:,} steps, plus {STEPS_PER_CHARACTER} for each character"
            raise place.error(f"evaluating this file takes more than the limit of {limit}")


@dataclass(frozen=True)
class TableGenScope:
    """A TableGenScope gives names their values at one point of a file."""

    records: RecordKeeper
    variables: ChainMap[str, Any] = field(default_factory=ChainMap)
    record: Record | None = None  # This is the record being defined.
    lets: tuple[Statement, ...] = ()  # These come from each enclosing `let ... in`.
    prefix: str = ""  # This is the name of the enclosing `defm`.

    def inner(self, variables: dict[str, Any] | None = None, **changes: Any) -> TableGenScope:
        return replace(self, variables=self.variables.new_child(variables), **changes)

    def without(self, names: Collection[str]) -> TableGenScope:
        """Returns this scope less some of its innermost variables."""
        kept = {name: value for name, value in self.variables.maps[0].items() if name not in names}
        return replace(self, variables=self.variables.parents.new_child(kept))

    def lookup(self, name: str) -> Any:
        """Returns the value of a name, or raises KeyError. Only the innermost variables hide a field."""
        if name in self.variables.maps[0]:
            return self.variables[name]
        if self.record and name in self.record.fields:
            return self.record.get(name)
        if name in self.variables:
            return self.variables[name]
        if name == "NAME":
            return self.prefix or (self.record.name if self.record else "")
        return self.records.defs[name]

    def bind(self, template: Template, given: list[tuple[str, Any]], place: Place) -> TableGenScope:
        """Returns the scope of a template's body, given positional and named arguments."""
        self.records.spend(SCOPE_STEPS + template.steps, place)
        if len(given) > len(template.parameters):
            raise place.error(f"expected at most {len(template.parameters)} arguments, found {len(given)}")
        values = {
            name or parameter: value for (name, value), (parameter, _) in zip(given, template.parameters, strict=False)
        }
        variables = template.scope.variables.new_child(values)
        scope = TableGenScope(self.records, variables, self.record, self.lets, self.prefix)
        for name, default in template.parameters:
            if name not in values:
                if default is None:
                    raise place.error(f"expected a value for the argument '{name}'")
                values[name] = default(scope)
        return scope

    def inherit(self, name: str, given: list[tuple[str, Any]], place: Place) -> None:
        """Adds a superclass to the record being defined."""
        assert self.record
        if template := self.records.classes.get(name):
            scope = self.bind(template, given, place)
            for statement in template.body:
                statement(scope)
        else:
            self.record.undefined.append(name)
        self.record.classes.append(name)
