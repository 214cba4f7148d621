"""Evaluates a TableGen file after the built-in prelude, and loads the dialects that it defines."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ir.dialects.registry import Extension
from ir.files.decoding import read_source
from ir.ods.extension import OdsDialect
from ir.tablegen.records import RecordKeeper, Statement, TableGenScope
from ir.tablegen.statements import evaluate, parse
from ir.text.source import Source

_PRELUDE = Path(__file__).parents[1] / "drr"


@cache
def _prelude() -> list[Statement]:
    """Parses the prelude once. Each file evaluates it anew, since a file's own definitions can replace parts of it."""
    return [parse(read_source(_PRELUDE / name)) for name in ("prelude.td", "prelude_ods.td", "dialects.td")]


def evaluate_with_prelude(source: Source, include_dirs: Sequence[Path]) -> RecordKeeper:
    scope = TableGenScope(RecordKeeper())
    for statement in _prelude():
        statement(scope)
    evaluate(source, scope, include_dirs)
    return scope.records


def read_dialect(source: Source, include_dirs: Sequence[Path] = ()) -> Extension:
    """Returns an extension that defines the ops of an ODS file and its includes."""
    return dialect_in(evaluate_with_prelude(source, include_dirs), source)


def dialect_in(records: RecordKeeper, source: Source) -> Extension:
    """Returns an extension that defines the ops among the records that evaluating `source` gave."""
    dialect = OdsDialect(list(records.defs.values()))
    if all(Path(op.place.source.name).parent == _PRELUDE for op in dialect.index.ops.values()):
        raise source.error(0, "expected definitions of ops, but this file and the includes that were found have none")
    return dialect
