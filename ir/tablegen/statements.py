"""This module parses TableGen's statements, and evaluates a whole file."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ir.files.decoding import read_source
from ir.tablegen.expressions import IDENTIFIER, TemplateArguments, ValueParser, constant
from ir.tablegen.operators import as_text
from ir.tablegen.records import (
    SCOPE_STEPS,
    STEPS_PER_CHARACTER,
    Expression,
    Record,
    Statement,
    TableGenScope,
    Template,
    undefined,
)
from ir.text.source import InputError, Place, Source

_DIRECTIVE = re.compile(r"#(ifdef|ifndef|define|else|endif)\b[ \t]*(\w*)")
_CONDITIONAL = re.compile(r"^[ \t]*#(ifdef|ifndef|else|endif)\b", re.MULTILINE)
_PATH = re.compile(r'"([^"\n]*)"')


def evaluate(source: Source, scope: TableGenScope, include_dirs: Sequence[Path] = ()) -> None:
    """Adds a file's classes and defs to `scope`. An include that cannot be found is noted, and skipped."""
    _FileParser(source, include_dirs, set()).run(scope)


def parse(source: Source) -> Statement:
    """Parses a file that has no includes and no macros to a statement, which can then run in many scopes."""
    return _FileParser(source, (), set()).whole_file()


def _run(statements: Sequence[Statement], scope: TableGenScope) -> None:
    for statement in statements:
        statement(scope)


class _Member(NamedTuple):
    """A _Member is a statement of a class or a def, with the fields that it adds."""

    statement: Statement
    fields: Collection[str] = ()


def _class_body(members: list[_Member], parameters: set[str]) -> list[Statement]:
    """Returns the statements of a class. A field hides an argument of its name from the statements after its own."""
    for position, member in enumerate(members):
        if hidden := parameters.intersection(member.fields):
            before = [earlier.statement for earlier in members[: position + 1]]
            after = _class_body(members[position + 1 :], parameters - hidden)
            return [*before, partial(_run_without, hidden, after)]
    return [member.statement for member in members]


def _run_without(names: set[str], statements: Sequence[Statement], scope: TableGenScope) -> None:
    _run(statements, scope.without(names))


class _Parent(NamedTuple):
    """A _Parent is a class or a multiclass, with its arguments, as it is named after a colon."""

    place: Place
    name: str
    arguments: TemplateArguments

    def inherit(self, scope: TableGenScope) -> None:
        """Adds the class to the record being defined."""
        scope.inherit(self.name, self.arguments(scope), self.place)

    def as_member(self, scope: TableGenScope) -> _Member:
        template = scope.records.classes.get(self.name)
        return _Member(self.inherit, template.fields if template else ())

    def inheritance_in(self, outer: TableGenScope) -> Statement:
        """Returns a statement that adds the class to a record, with arguments from the scope `outer`."""
        return lambda scope: scope.inherit(self.name, self.arguments(outer), self.place)

    def expand(self, scope: TableGenScope) -> None:
        """Defines the records of the multiclass."""
        if template := scope.records.multiclasses.get(self.name):
            _run(template.body, scope.bind(template, self.arguments(scope), self.place))
        elif self.name not in scope.records.classes:
            hint = scope.records.include_hint()
            raise self.place.error(f"expected a multiclass, but nothing defines {self.name}{hint}")


class _FileParser(ValueParser):
    """Parses one file's statements. `run` runs each as soon as it is parsed, since an include may define macros."""

    def __init__(self, source: Source, include_dirs: Sequence[Path], included: set[Path]) -> None:
        super().__init__(source)
        self._is_included = bool(included)
        self._include_dirs, self._included = include_dirs, included
        self._macros: set[str] = set()

    def run(self, scope: TableGenScope) -> None:
        self._macros = scope.records.macros
        scope.records.steps_left += STEPS_PER_CHARACTER * len(self.text)
        while not self.finished:
            place = self.place
            try:
                self._statement()(scope)
            except RecursionError:
                raise place.error("this definition refers to itself without end") from None

    def whole_file(self) -> Statement:
        statements = []
        while not self.finished:
            statements.append(self._statement())

        def run(scope: TableGenScope) -> None:
            scope.records.steps_left += STEPS_PER_CHARACTER * len(self.text)
            _run(statements, scope)

        return run

    def _statement(self) -> Statement:
        if directive := self.match(_DIRECTIVE):
            self._preprocess(directive[1], directive[2])
            return lambda scope: None
        place = self.place
        word = IDENTIFIER.match(self.text, self.pos)
        read: Callable[[Place], Statement] | None = getattr(self, f"_read_{word[0]}", None) if word else None
        if not word or not read:
            raise self.expected("a statement such as def, class or include")
        self.advance(word.end())
        self.steps += SCOPE_STEPS
        with self.nested():
            return read(place)

    def _preprocess(self, directive: str, macro: str) -> None:
        if directive == "define":
            self._macros.add(macro)
            return
        is_defined = macro in self._macros
        is_false = (directive == "ifdef" and not is_defined) or (directive == "ifndef" and is_defined)
        if is_false or directive == "else":
            self._skip_branch()

    def _skip_branch(self) -> None:
        """Skips to just after the `#else` or `#endif` that ends the current branch."""
        depth = 0
        for found in _CONDITIONAL.finditer(self.text, self.end):
            if found[1] in ("ifdef", "ifndef"):
                depth += 1
            elif depth == 0:
                self.advance(found.end())
                return
            elif found[1] == "endif":
                depth -= 1
        raise self.source.error(self.end, "expected #endif before the end of the file")

    def _statements(self) -> list[Statement]:
        if not self.take("{"):
            return [self._statement()]
        statements = []
        while not self.take("}"):
            statements.append(self._statement())
        self.take(";")
        return statements

    # Each keyword that can start a statement has a method here, which `_statement` finds by its name.

    def _read_include(self, place: Place) -> Statement:
        name = self.require(_PATH, "a quoted path")[1]
        # Projects name includes from their root, which is among the folders above the file.
        beside, *above = Path(self.source.name).absolute().parents
        folders = () if self.source.is_sealed else (beside, *self._include_dirs, *above)
        candidates = (folder / name for folder in folders)
        files = (path for path in candidates if path.name.endswith((".td", ".td.inc")) and path.is_file())
        try:
            path = next((path.resolve() for path in files if self.source.may_include(path, self._include_dirs)), None)
        except OSError as error:
            raise place.error(f"cannot look for the included file: {error.strerror}") from None
        if self.source.is_sealed and name in self.source.includes:
            path = Path(self.source.includes[name].name)

        def include(scope: TableGenScope) -> None:
            if path is None:
                scope.records.missing_includes.setdefault(name, place)
            elif path not in self._included:
                self._included.add(path)
                if not self.source.is_sealed:
                    self.source.includes[name] = read_source(path)
                    self.source.includes[name].confined_to = self.source.confined_to
                _FileParser(self.source.includes[name], self._include_dirs, self._included).run(scope)

        return include

    def _read_class(self, place: Place) -> Statement:
        steps_before = self.steps
        name, parameters = self.identifier(), self._parameters()
        parents, own_members = self._parents(), self._record_body()
        steps = self.steps - steps_before

        def define(scope: TableGenScope) -> None:
            scope.records.spend(len(scope.lets), place)
            members = [*(parent.as_member(scope) for parent in parents), *own_members]
            scope.records.spend(sum(len(member.fields) for member in members) // 16, place)
            fields = frozenset().union(*(member.fields for member in members))
            body = [*_class_body(members, {parameter for parameter, _ in parameters}), *scope.lets]
            scope.records.classes[name] = Template(parameters, body, scope, steps + len(scope.lets), fields)

        return define

    def _read_multiclass(self, place: Place) -> Statement:
        steps_before = self.steps
        name, parameters = self.identifier(), self._parameters()
        body: list[Statement] = [parent.expand for parent in self._parents()]
        body += self._statements()
        steps = self.steps - steps_before
        return lambda scope: scope.records.multiclasses.update({name: Template(parameters, body, scope, steps)})

    def _read_def(self, place: Place) -> Statement:
        name, parents = self._record_name(), self._parents()
        body = [member.statement for member in self._record_body()]
        inheritance = [parent.inherit for parent in parents]

        def define(scope: TableGenScope) -> None:
            scope.records.spend(len(scope.lets), place)
            record = Record(name(scope), place)
            # A dialect's definitions rest on MLIR's own files. Without those, they fail only the rules that use them.
            may_fail = self._is_included and scope.records.missing_includes
            try:
                _run([*inheritance, *scope.lets, *body], scope.inner(record=record))
                record.check_assertions()
            except InputError:
                is_pattern = any("Pat" in parent.name for parent in parents)
                if not may_fail or is_pattern or scope.records.steps_left < 0:
                    raise
                record = undefined(record.name, place)
            earlier = scope.records.defs.get(record.name)
            if earlier and earlier.place.source is place.source:
                raise place.error(f"expected a new name, but {record.name} is already defined")
            scope.records.defs[record.name] = record

        return define

    def _read_defm(self, place: Place) -> Statement:
        name, parents = self._record_name(), self._parents()
        self.expect(";")

        def define(scope: TableGenScope) -> None:
            # The classes that follow the multiclasses are superclasses of every record that those define.
            classes = [parent for parent in parents if parent.name not in scope.records.multiclasses]
            inheritance = [parent.inheritance_in(scope) for parent in classes]
            inner = scope.inner(prefix=name(scope), lets=(*inheritance, *scope.lets))
            _run([parent.expand for parent in parents], inner)

        return define

    def _read_defvar(self, place: Place) -> Statement:
        name = self.identifier()
        value = self._assigned_value()
        self.expect(";")
        return lambda scope: scope.variables.update({name: value(scope)})

    def _read_defset(self, place: Place) -> Statement:
        self.type()
        name = self.identifier()
        self.expect("=")
        body = self._statements()

        def collect(scope: TableGenScope) -> None:
            before = len(scope.records.defs)
            _run(body, scope.inner())
            scope.records.spend(len(scope.records.defs) // 32, place)
            scope.variables[name] = list(scope.records.defs.values())[before:]

        return collect

    def _read_foreach(self, place: Place) -> Statement:
        name = self.identifier()
        self.expect("=")
        items = self.values_in_range()
        self.expect("in")
        steps_before = self.steps
        body = self._statements()
        steps = SCOPE_STEPS + self.steps - steps_before

        def repeat(scope: TableGenScope) -> None:
            for item in items(scope):
                scope.records.spend(steps, place)
                _run(body, scope.inner({name: item}))

        return repeat

    def _read_if(self, place: Place) -> Statement:
        condition = self.value()
        self.expect("then")
        then_body = self._statements()
        else_body = self._statements() if self.take_word("else") else []
        return lambda scope: _run(then_body if condition(scope) else else_body, scope.inner())

    def _read_let(self, place: Place) -> Statement:
        lets = [(self.identifier(), self._assigned_value())]
        while self.take(","):
            lets.append((self.identifier(), self._assigned_value()))
        if not self.take_word("in"):
            raise self.expected("',' or 'in'")
        body = self._statements()

        def apply(scope: TableGenScope) -> None:
            scope.records.spend(len(scope.lets), place)
            fixed = (_set_field(name, constant(value(scope))) for name, value in lets)
            _run(body, scope.inner(lets=(*scope.lets, *fixed)))

        return apply

    def _read_assert(self, place: Place) -> Statement:
        condition = self.value()
        self.expect(",")
        message = self.value()
        self.expect(";")

        def check(scope: TableGenScope) -> None:
            records = scope.records
            guesses = records.guesses
            try:
                holds = condition(scope)
            except InputError:
                if not _is_guess(scope, guesses) or records.steps_left < 0:
                    raise
                return
            if not holds and not _is_guess(scope, guesses):
                raise (scope.record.place if scope.record else place).error(f"assertion failed: {message(scope)}")

        return lambda scope: scope.record.assertions.append(lambda: check(scope)) if scope.record else check(scope)

    def _read_dump(self, place: Place) -> Statement:
        self.value()
        self.expect(";")
        return lambda scope: None

    def _read_deftype(self, place: Place) -> Statement:
        self.identifier()
        self.expect("=")
        self.type()
        self.expect(";")
        return lambda scope: None

    # The methods below parse the parts of a class or a def.

    def _record_name(self) -> Callable[[TableGenScope], str]:
        start = self.pos
        name = None if self.at((":", ";", "{")) else self.value(is_name=True)
        has_explicit_prefix = "NAME" in self.text[start : self.pos]

        def evaluate(scope: TableGenScope) -> str:
            if name is None:
                return f"{scope.prefix}anonymous_{len(scope.records.defs)}"
            try:
                text = as_text(name(scope))
            except TypeError as error:
                raise self.source.error(start, str(error)) from None
            return text if has_explicit_prefix else scope.prefix + text

        return evaluate

    def _parameters(self) -> list[tuple[str, Expression | None]]:
        parameters = []
        if self.take("<"):
            for _ in self.items(">"):
                self.type()
                parameters.append((self.identifier(), self.value() if self.take("=") else None))
        return parameters

    def _parents(self) -> list[_Parent]:
        parents: list[_Parent] = []
        while self.take("," if parents else ":"):
            self.steps += 1
            parents.append(_Parent(self.place, self.identifier("a class"), self.template_arguments()))
        return parents

    def _record_body(self) -> list[_Member]:
        body: list[_Member] = []
        if self.take(";"):
            return body
        self.expect("{", "';' or '{'")
        while not self.take("}"):
            place = self.place
            if self.take_word("defvar"):
                body.append(_Member(self._read_defvar(place)))
            elif self.take_word("assert"):
                body.append(_Member(self._read_assert(place)))
            elif self.take_word("dump"):
                self._read_dump(place)
            else:
                self.steps += 1
                self.take_word("field")
                is_declaration = not self.take_word("let")
                if is_declaration:
                    self.type()
                name = self.identifier()
                value = self._assigned_value() if self.at("=") else constant(None)
                body.append(_Member(_set_field(name, value), (name,) if is_declaration else ()))
                self.expect(";")
        self.take(";")
        return body

    def _assigned_value(self) -> Expression:
        self.expect("=")
        return self.value()


def _is_guess(scope: TableGenScope, earlier_guesses: int) -> bool:
    """Returns whether what was just evaluated may rest on a name that nothing defines."""
    if scope.records.guesses > earlier_guesses:
        return True
    values = [scope.record, *scope.variables.maps[0].values()]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return any(isinstance(item, Record) and item.undefined for item in items)


def _set_field(name: str, value: Expression) -> Statement:
    def assign(scope: TableGenScope) -> None:
        assert scope.record
        scope.record.set(name, lambda: value(scope))

    return assign
