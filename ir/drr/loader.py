"""A TableGen file's patterns, as rules."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ir.core import Value
from ir.drr.helpers.tables import Helper
from ir.drr.needs import Needs
from ir.drr.result_pattern import Make, ResultCompiler, lookup, values_in
from ir.drr.source_pattern import SourceCompiler, operator_of
from ir.drr.vocabulary import constraint_test
from ir.files.decoding import read_source
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import Bindings, Found, NoMatch
from ir.rewriting.rules import Condition, Rule
from ir.rewriting.survey import Survey
from ir.tablegen.records import Argument, Dag, Program, Record, Scope, unfolded_size
from ir.tablegen.statements import evaluate
from ir.text.source import Source

MAX_PATTERN_SIZE = 10_000  # ops and arguments
_STEPS_PER_PART = 10
_PATTERN_FIELDS = ("sourcePattern", "resultPatterns", "constraints", "supplementalPatterns")
_CONSTRAINT = re.compile(r"\(\s*(\w+<[^<>\n]{0,60}>)")  # a class with its arguments


def _read_program(source: Source, include_dirs: Sequence[Path]) -> Program:
    scope = Scope(Program())
    for name in ("prelude.td", "dialects.td"):
        evaluate(read_source(Path(__file__).with_name(name)), scope)
    evaluate(source, scope, include_dirs)
    return scope.program


def read_records(source: Source, include_dirs: Sequence[Path] = ()) -> list[Record]:
    return list(_read_program(source, include_dirs).defs.values())


def read_rules(source: Source, include_dirs: Sequence[Path] = (), helpers: Mapping[str, Helper] = {}) -> list[Rule]:
    program, rules = _read_program(source, include_dirs), []
    for record in list(program.defs.values()):
        try:
            if record.is_a("Pattern"):
                _limit_size(record, program)
                rules.append(_compile(record, Needs(helpers, record.place, program)))
            elif record.undefined and record.place.source is source and _looks_like_a_pattern(record):
                raise record.place.error(f"expected Pat or Pattern, but nothing defines {record.undefined[0]}")
        except RecursionError:
            raise record.place.error("this definition refers to itself without end") from None
    return rules


def _limit_size(record: Record, program: Program) -> None:
    """A dag that a pattern uses twice is compiled twice, so a few lines can stand for billions of ops."""
    size = unfolded_size([record.get(field) for field in _PATTERN_FIELDS], MAX_PATTERN_SIZE)
    if size > MAX_PATTERN_SIZE:
        raise record.place.error(f"this pattern has more ops and arguments than the limit of {MAX_PATTERN_SIZE:,}")
    program.spend(size * _STEPS_PER_PART, record.place)


def _name(record: Record) -> str:
    """One that the file leaves out is made of the record's class and line."""
    return re.sub(r"anonymous_\d+", "", record.name) or f"{record.classes[-1]}:{record.place.line}"


def _looks_like_a_pattern(record: Record) -> bool:
    return any(name.lower().startswith("pat") for name in record.undefined)


def _dags(record: Record, field: str, what: str) -> list[Dag]:
    value: Any = record.get(field)
    dags = [value] if field in ("sourcePattern", "benefitDelta") else value
    if not isinstance(dags, list) or not all(isinstance(dag, Dag) for dag in dags):
        raise record.place.error(f"expected {what} in {record.name}")
    return dags


def _compile(record: Record, needs: Needs) -> Rule:
    source = SourceCompiler(needs)
    pattern = source.op(_dags(record, "sourcePattern", "a source pattern in parentheses")[0])
    compiler = ResultCompiler(source.bound, needs)
    conditions = [_condition(dag, compiler) for dag in _dags(record, "constraints", "a list of constraints")]
    results = [
        (compiler.dag(dag), compiler.result_count(dag), dag)
        for dag in _dags(record, "resultPatterns", "result patterns in parentheses")
    ]
    supplements = [compiler.dag(dag) for dag in _dags(record, "supplementalPatterns", "a list of further patterns")]
    extra = [argument.value for argument in _dags(record, "benefitDelta", "(addBenefit N)")[0].arguments]

    def build(found: Found, builder: Builder) -> list[Value]:
        bindings = dict(found.bindings)
        values = _build_results(results, bindings, builder)
        if len(values) != len(builder.root.results):
            raise record.place.error(f"expected {len(builder.root.results)} values to replace {builder.root.name}")
        for make in supplements:
            make(bindings, builder, None)
        return values

    return Rule(
        _name(record),
        record.place,
        pattern,
        build,
        list(filter(None, conditions)),
        benefit=(pattern.size if pattern else 0) + sum(number for number in extra if isinstance(number, int)),
        missing=list(dict.fromkeys(needs.missing)),
        fits_any_shape=not (conditions or source.is_constrained or compiler.makes_attributes),
        result_place=results[0][2].place if results else None,
        record=record.name,
    )


def _condition(dag: Dag, compiler: ResultCompiler) -> Condition | None:
    record = operator_of(dag)
    test = constraint_test(record, compiler.needs)
    arguments = dag.arguments or ([Argument(None, dag.name, dag.place)] if dag.name else [])
    for argument in arguments:
        compiler.require_bound(argument)
    names = [argument.name for argument in arguments]
    if test is None:
        return None
    spelled = _CONSTRAINT.match(dag.place.source.text, dag.place.offset)
    wanted = f"({spelled[1] if spelled and not record.name else record} {', '.join(f'${name}' for name in names)})"
    words = f' ("{summary}")' if isinstance(summary := record.get("summary"), str) and summary else ""

    def check(found: Found, _: Survey) -> NoMatch | None:
        try:
            items = [lookup(name, found.bindings) for name in names]
        except KeyError:  # bound inside a part of the pattern that we lack
            return None
        if test(*items):
            return None
        facts = "".join(f"; ${name} is {_described(item)}" for name, item in zip(names, items, strict=True))
        holders = (op for op in found.ops for item in items[:1] if any(item is own for own in op.attributes.values()))
        at = next((item.producer for item in items[:1] if isinstance(item, Value)), None) or next(holders, None)
        return NoMatch(f"{wanted}{words} does not hold{facts}", at, dag.place)

    return check


def _described(item: Any) -> str:
    return f"{item} with {len(item.users)} uses" if isinstance(item, Value) and len(item.users) != 1 else str(item)


def _build_results(results: list[tuple[Make, int | None, Dag]], bindings: Bindings, builder: Builder) -> list[Value]:
    """The last values that the result patterns give replace the root's results, and take their types."""
    wanted = [result.type for result in builder.root.results]
    values: list[Value] = []
    end = len(wanted) - sum(count or 0 for _, count, _ in results)
    for make, count, dag in results:
        end += count or 0
        start = 0 if count is None else end - count
        made = make(bindings, builder, wanted[start:end] if start >= 0 and end > 0 else None)
        if count != 0:
            values += values_in(made, dag.place)
    return values[max(0, len(values) - len(wanted)) :]
