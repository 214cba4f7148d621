"""TableGen's statements, and the evaluation of a whole file."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ir.files.decoding import read_source
from ir.tablegen.expressions import IDENTIFIER, Arguments, ExpressionReader, constant
from ir.tablegen.operators import as_text
from ir.tablegen.records import (
    SCOPE_STEPS,
    STEPS_PER_CHARACTER,
    Expression,
    Record,
    Scope,
    Statement,
    Template,
    undefined,
)
from ir.text.source import InputError, Place, Source

_DIRECTIVE = re.compile(r"#(ifdef|ifndef|define|else|endif)\b[ \t]*(\w*)")
_CONDITIONAL = re.compile(r"^[ \t]*#(ifdef|ifndef|else|endif)\b", re.MULTILINE)
_PATH = re.compile(r'"([^"\n]*)"')


def evaluate(source: Source, scope: Scope, include_dirs: Sequence[Path] = ()) -> None:
    """Add a file's classes and defs to `scope`. An include that cannot be found is passed over."""
    _FileReader(source, include_dirs, set()).run(scope)


def _run(statements: Sequence[Statement], scope: Scope) -> None:
    for statement in statements:
        statement(scope)


class _FileReader(ExpressionReader):
    def __init__(self, source: Source, include_dirs: Sequence[Path], included: set[Path]) -> None:
        super().__init__(source)
        self._is_included = bool(included)
        self._include_dirs, self._included = include_dirs, included
        self._flags: set[str] = set()

    def run(self, scope: Scope) -> None:
        self._flags = scope.program.flags
        scope.program.steps_left += STEPS_PER_CHARACTER * len(self.text)
        while not self.finished:
            place = self.place
            try:
                self._statement()(scope)
            except RecursionError:
                raise place.error("this definition refers to itself without end") from None

    def _statement(self) -> Statement:
        if directive := self.match(_DIRECTIVE):
            self._preprocess(directive[1], directive[2])
            return lambda scope: None
        place = self.place
        word = IDENTIFIER.match(self.text, self.pos)
        read: Callable[[Place], Statement] | None = word and getattr(self, f"_read_{word[0]}", None)
        if not word or not read:
            raise self.expected("a statement such as def, class or include")
        self.advance(word.end())
        self.steps += SCOPE_STEPS
        with self.nested():
            return read(place)

    def _preprocess(self, directive: str, flag: str) -> None:
        if directive == "define":
            self._flags.add(flag)
        elif directive == "else" or (directive != "endif" and (flag in self._flags) != (directive == "ifdef")):
            depth = 0
            for found in _CONDITIONAL.finditer(self.text, self.end):
                if found[1] in ("else", "endif") and depth == 0:
                    return self.advance(found.end())
                depth += {"else": 0, "endif": -1}.get(found[1], 1)
            raise self.source.error(self.end, "expected #endif before the end of the file")
        return None

    def _statements(self) -> list[Statement]:
        if not self.take("{"):
            return [self._statement()]
        statements = []
        while not self.take("}"):
            statements.append(self._statement())
        self.take(";")
        return statements

    # One method for each keyword that can start a statement

    def _read_include(self, place: Place) -> Statement:
        name = self.require(_PATH, "a quoted path")[1]
        # Projects name includes from their root, which is among the folders above the file.
        beside, *above = Path(self.source.name).absolute().parents
        folders = () if self.source.is_sealed else (beside, *self._include_dirs, *above)
        candidates = (folder / name for folder in folders)
        path = next((path.resolve() for path in candidates if path.suffix == ".td" and path.is_file()), None)
        if self.source.is_sealed and name in self.source.includes:
            path = Path(self.source.includes[name].name)

        def include(scope: Scope) -> None:
            scope.program.lacks_includes |= path is None
            if path and path not in self._included:
                self._included.add(path)
                if not self.source.is_sealed:
                    self.source.includes[name] = read_source(path)
                _FileReader(self.source.includes[name], self._include_dirs, self._included).run(scope)

        return include

    def _read_class(self, place: Place) -> Statement:
        steps_before = self.steps
        name, parameters, body = self.identifier(), self._parameters(), self._record_body()
        steps = self.steps - steps_before

        def define(scope: Scope) -> None:
            scope.program.spend(len(scope.lets), place)
            scope.program.classes[name] = Template(parameters, [*body, *scope.lets], scope, steps + len(scope.lets))

        return define

    def _read_multiclass(self, place: Place) -> Statement:
        steps_before = self.steps
        name, parameters = self.identifier(), self._parameters()
        body = [partial(_expand, *parent) for parent in self._parents()] + self._statements()
        steps = self.steps - steps_before
        return lambda scope: scope.program.multiclasses.update({name: Template(parameters, body, scope, steps)})

    def _read_def(self, place: Place) -> Statement:
        name, body = self._record_name(), self._record_body()

        def define(scope: Scope) -> None:
            scope.program.spend(len(scope.lets), place)
            record = Record(name(scope), place)
            parents = [statement for statement in body if isinstance(statement, partial)]
            # A dialect's definitions rest on MLIR's own files. Without those, they fail only the rules that use them.
            is_stranded = self._is_included and scope.program.lacks_includes
            try:
                _run([*parents, *scope.lets, *body[len(parents) :]], scope.inner(record=record))
            except InputError:
                if not is_stranded or scope.program.steps_left < 0 or any("Pat" in p.args[1] for p in parents):
                    raise
                record = undefined(record.name, place)
            earlier = scope.program.defs.get(record.name)
            if earlier and earlier.place.source is place.source:
                raise place.error(f"expected a new name, but {record.name} is already defined")
            scope.program.defs[record.name] = record

        return define

    def _read_defm(self, place: Place) -> Statement:
        name, parents = self._record_name(), self._parents()
        self.expect(";")
        return lambda scope: _run([partial(_expand, *parent) for parent in parents], scope.inner(prefix=name(scope)))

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

        def collect(scope: Scope) -> None:
            before = len(scope.program.defs)
            _run(body, scope.inner())
            scope.program.spend(len(scope.program.defs) // 32, place)
            scope.variables[name] = list(scope.program.defs.values())[before:]

        return collect

    def _read_foreach(self, place: Place) -> Statement:
        name = self.identifier()
        self.expect("=")
        items = self.values_in_range()
        self.expect("in")
        steps_before = self.steps
        body = self._statements()
        steps = SCOPE_STEPS + self.steps - steps_before

        def repeat(scope: Scope) -> None:
            for item in items(scope):
                scope.program.spend(steps, place)
                _run(body, scope.inner({name: item}))

        return repeat

    def _read_if(self, place: Place) -> Statement:
        condition = self.value()
        self.expect("then")
        chosen, other = self._statements(), self._statements() if self.take_word("else") else []
        return lambda scope: _run(chosen if condition(scope) else other, scope.inner())

    def _read_let(self, place: Place) -> Statement:
        lets = [(self.identifier(), self._assigned_value()) for _ in self.items("in")]
        body = self._statements()

        def apply(scope: Scope) -> None:
            scope.program.spend(len(scope.lets), place)
            fixed = (_set_field(name, constant(value(scope))) for name, value in lets)
            _run(body, scope.inner(lets=(*scope.lets, *fixed)))

        return apply

    def _read_assert(self, place: Place) -> Statement:
        for _ in self.items(";"):
            self.value()
        return lambda scope: None

    _read_dump = _read_assert

    # The parts of a class or def

    def _record_name(self) -> Callable[[Scope], str]:
        start = self.pos
        name = None if self.at((":", ";", "{")) else self.value(is_name=True)
        places_prefix = "NAME" in self.text[start : self.pos]

        def evaluate(scope: Scope) -> str:
            if name is None:
                return f"{scope.prefix}anonymous_{len(scope.program.defs)}"
            try:
                return ("" if places_prefix else scope.prefix) + as_text(name(scope))
            except TypeError as error:
                raise self.source.error(start, str(error)) from None

        return evaluate

    def _parameters(self) -> list[tuple[str, Expression | None]]:
        parameters = []
        if self.take("<"):
            for _ in self.items(">"):
                self.type()
                parameters.append((self.identifier(), self.value() if self.take("=") else None))
        return parameters

    def _parents(self) -> list[tuple[Place, str, Arguments]]:
        parents: list[tuple[Place, str, Arguments]] = []
        while self.take("," if parents else ":"):
            self.steps += 1
            parents.append((self.place, self.identifier("a class"), self.template_arguments()))
        return parents

    def _record_body(self) -> list[Statement]:
        body: list[Statement] = [partial(_inherit, *parent) for parent in self._parents()]
        if self.take(";"):
            return body
        self.expect("{", "';' or '{'")
        while not self.take("}"):
            place = self.place
            if self.take_word("defvar"):
                body.append(self._read_defvar(place))
            elif self.take_word("assert") or self.take_word("dump"):
                self._read_assert(place)
            else:
                self.steps += 1
                self.take_word("field")
                self.take_word("let") or self.type()
                body.append(_set_field(self.identifier(), self._assigned_value() if self.at("=") else constant(None)))
                self.expect(";")
        self.take(";")
        return body

    def _assigned_value(self) -> Expression:
        self.expect("=")
        return self.value()


def _set_field(name: str, value: Expression) -> Statement:
    def assign(scope: Scope) -> None:
        assert scope.record
        scope.record.fields[name] = lambda: value(scope)

    return assign


def _inherit(place: Place, name: str, arguments: Arguments, scope: Scope) -> None:
    scope.inherit(name, arguments(scope), place)


def _expand(place: Place, name: str, arguments: Arguments, scope: Scope) -> None:
    if template := scope.program.multiclasses.get(name):
        _run(template.body, scope.bind(template, arguments(scope), place))
    elif name not in scope.program.classes:
        raise place.error(f"expected a multiclass, but nothing defines {name}")
