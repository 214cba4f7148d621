"""This module loads the patterns of a TableGen file as rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ir.drr.constraints import Constraint
from ir.drr.helpers.tables import Helper
from ir.drr.includes import include_hint, include_warnings
from ir.drr.parsing.resolver import Resolver
from ir.drr.parsing.result_pattern import ResultPatternParser
from ir.drr.parsing.source_pattern import SourcePatternParser
from ir.drr.rule import DrrRule
from ir.drr.trees.expressions import missing_names
from ir.drr.trees.results import BoundName, ConstantArgument, CreateOp, NativeCall
from ir.ods.extension import OdsDialect
from ir.ods.loader import evaluate_with_prelude
from ir.rewriting.patterns import NativePattern, OpPattern, RuleNode
from ir.tablegen.records import Dag, Record, RecordKeeper, unfolded_size
from ir.text.source import InputError, Problem, Source

MAX_PATTERN_SIZE = 10_000  # Ops and arguments count alike.
_STEPS_PER_PART = 10
_PATTERN_FIELDS = ("sourcePattern", "resultPatterns", "constraints", "supplementalPatterns")


def read_records(source: Source, include_dirs: Sequence[Path] = ()) -> list[Record]:
    """Returns the records of a file and its includes, after the built-in ones."""
    return list(evaluate_with_prelude(source, include_dirs).defs.values())


def read_rules(source: Source, include_dirs: Sequence[Path] = (), helpers: Mapping[str, Helper] = {}) -> list[DrrRule]:
    """Returns a rule for each pattern of a file and its includes. `helpers` are the user's own, by name."""
    return rules_in(evaluate_with_prelude(source, include_dirs), source, helpers)


def rules_in(records: RecordKeeper, source: Source, helpers: Mapping[str, Helper] = {}) -> list[DrrRule]:
    """Returns a rule for each pattern among the records that evaluating `source` gave."""
    resolver = Resolver(records, helpers)
    traits = OdsDialect(list(records.defs.values()))
    warnings = include_warnings(records)
    rules = []
    for record in list(records.defs.values()):
        try:
            if record.is_a("Pattern"):
                _limit_size(record, records)
                rules.append(_parse_rule(record, records, resolver, traits, warnings))
            elif record.place.source is source and _has_misspelled_pattern_class(record):
                name, hint = record.undefined[0], records.include_hint()
                raise record.place.error(f"expected Pat or Pattern, but nothing defines {name}{hint}")
        except RecursionError:
            raise record.place.error("this definition refers to itself without end") from None
    defines_something = rules or any(record.place.source is source for record in records.defs.values())
    if warnings and not defines_something:
        raise InputError(replace(warnings[0], severity="error"))
    return rules


def _limit_size(record: Record, records: RecordKeeper) -> None:
    """Refuses a huge pattern. A dag that is used twice is parsed twice, so a few lines can mean billions of ops."""
    size = unfolded_size([record.get(field) for field in _PATTERN_FIELDS], MAX_PATTERN_SIZE)
    if size > MAX_PATTERN_SIZE:
        raise record.place.error(f"this pattern has more ops and arguments than the limit of {MAX_PATTERN_SIZE:,}")
    records.spend(size * _STEPS_PER_PART, record.place)


def _has_misspelled_pattern_class(record: Record) -> bool:
    return any(name.lower().startswith("pat") for name in record.undefined)


def _parse_rule(
    record: Record, records: RecordKeeper, resolver: Resolver, traits: OdsDialect, warnings: tuple[Problem, ...]
) -> DrrRule:
    source_parser = SourcePatternParser(resolver, record.place)
    source = source_parser.op(_dag(record, "sourcePattern", "a source pattern in parentheses"))
    parser = ResultPatternParser(resolver, record.place, source_parser.bound)
    constraints = tuple(map(parser.constraint, _dags(record, "constraints", "a list of constraints")))
    results = tuple(map(parser.result, _dags(record, "resultPatterns", "result patterns in parentheses")))
    supplemental = tuple(map(parser.dag, _dags(record, "supplementalPatterns", "a list of further patterns")))

    trees: list[RuleNode] = [source, *constraints, *(result.root for result in results), *supplemental]
    pattern = source if isinstance(source, OpPattern) else None
    return DrrRule(
        name=_rule_name(record),
        place=record.place,
        record=record.name,
        source=source,
        constraints=constraints,
        results=results,
        supplemental=supplemental,
        pattern=pattern,
        conditions=tuple(applied.check for applied in constraints if applied.constraint.code.is_resolved),
        benefit=(pattern.size if pattern else 0) + _added_benefit(record),
        missing=missing_names(*trees),
        missing_hint=include_hint(trees, records),
        warnings=warnings,
        fits_any_shape=not any(_may_depend_on_shapes(node) for tree in trees for node in tree.walk()),
        result_place=results[0].place if results else None,
        extensions=(traits,),
    )


def _rule_name(record: Record) -> str:
    """Returns the record's name or, for an anonymous record, its class and line."""
    return re.sub(r"anonymous_\d+", "", record.name) or f"{record.classes[-1]}:{record.place.line}"


def _added_benefit(record: Record) -> int:
    arguments = _dag(record, "benefitDelta", "(addBenefit N)").arguments
    return sum(argument.value for argument in arguments if isinstance(argument.value, int))


def _may_depend_on_shapes(node: RuleNode) -> bool:
    """Returns whether a node tests something or makes an attribute, either of which could involve sizes."""
    if isinstance(node, CreateOp):
        return not all(isinstance(attribute.value, BoundName) for attribute in node.attributes)
    if isinstance(node, NativeCall):
        return node.is_attribute_transformer
    return isinstance(node, Constraint | NativePattern | ConstantArgument)


def _dag(record: Record, field: str, expected: str) -> Dag:
    dag = record.get(field)
    if not isinstance(dag, Dag):
        raise record.place.error(f"expected {expected} in {record.name}")
    return dag


def _dags(record: Record, field: str, expected: str) -> list[Dag]:
    dags = record.get(field)
    if not isinstance(dags, list) or not all(isinstance(dag, Dag) for dag in dags):
        raise record.place.error(f"expected {expected} in {record.name}")
    return dags
