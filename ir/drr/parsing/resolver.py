"""This module resolves the records that a pattern names to constant attributes, constraints and native code."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from ir.builtin.attributes import Attribute
from ir.drr.constraints import Constraint
from ir.drr.errors import PatternError, Unmet
from ir.drr.helpers.installed import InstalledHelpers
from ir.drr.helpers.tables import Helper
from ir.drr.helpers.user import UserHelper
from ir.drr.interpreter import WHILE_MATCHING, run
from ir.drr.parsing.cpp import parse_expression, simplify_predicate
from ir.drr.parsing.declarations import Declarations
from ir.drr.parsing.predicates import UndefinedPredicate, predicate_text
from ir.drr.trees.expressions import (
    BinaryExpr,
    CallExpr,
    Expr,
    LiteralExpr,
    NativeCode,
    Not,
    Or,
    PlaceholderExpr,
    PlaceholderPack,
    Unresolved,
)
from ir.tablegen.records import Record, RecordKeeper
from ir.text.source import Place

_ENUM_CASE = re.compile(r"::mlir::(\w+)::(ComparisonDirection|ResultAccuracyMode)::(\w+)")
_DEFAULT_ACCURACY = "ResultAccuracyMode::DEFAULT"  # StableHLO's ops have this if they state none.
_ENUM_SPELLINGS = {
    "ComparisonDirection": "#{dialect}<comparison_direction {case}>",
    "ResultAccuracyMode": "#{dialect}.result_accuracy<mode = #{dialect}.result_accuracy_mode<{case}>>",
}


def unresolved(record: Record) -> Unresolved:
    """Returns the node for a record that cannot be used. It names the record's undefined classes, if it has any."""
    return Unresolved(tuple(record.undefined) or (str(record),))


class Resolver:
    """Resolves the constraints and native code of one file. A user's helper takes precedence over all else.

    Each method takes the `place` of the pattern, which is charged for the C++ that it uses.
    """

    def __init__(self, records: RecordKeeper, helpers: Mapping[str, Helper]) -> None:
        self._records = records
        self._declarations = Declarations(list(records.defs.values()))
        given = {name: UserHelper(name, function) for name, function in helpers.items()}
        self._user_helpers = ChainMap(given, InstalledHelpers())  # type: ignore[arg-type]
        self._parsed: dict[str, Expr | None] = {}  # Patterns share most of their C++, so they share its trees.

    def has_user_helper(self, record: Record) -> bool:
        return str(record) in self._user_helpers

    def is_native(self, record: Record) -> bool:
        """Returns whether a record stands for code, and not for an op or a constant."""
        return record.is_a("NativeCodeCall") or self.has_user_helper(record)

    def constraint(self, record: Record, place: Place) -> Constraint:
        name = str(record)
        is_type_constraint = admits_absent = False
        if self.has_user_helper(record):
            predicate: Expr = self._call_of_user_helper(name)
        elif record.is_a("ConstantAttr"):
            predicate = BinaryExpr("==", PlaceholderExpr("_self"), self.constant(record, place))
            if str(record.get("value")).endswith(_DEFAULT_ACCURACY):
                predicate, admits_absent = Or((Not(PlaceholderExpr("_self")), predicate)), True
        else:
            try:
                text = predicate_text(record.get("predicate"), self._records, place)
            except UndefinedPredicate as error:
                predicate = Unresolved(error.names) if error.names and not record.undefined else unresolved(record)
            else:
                predicate = simplify_predicate(self._code_of(record, text, place))
                # mlir-tblgen looks at the text in this way, to see whether the predicate can take a null.
                admits_absent = "!$_self" in text or "$_self" not in text
            is_type_constraint = record.is_a("TypeConstraint")
        summary = record.get("summary")
        code = NativeCode(name, predicate)
        return Constraint(code, summary if isinstance(summary, str) else "", is_type_constraint, admits_absent)

    def constant(self, record: Record, place: Place) -> Expr:
        """Returns the attribute of a `ConstantAttr` as a literal or, if that cannot be built, the code that would."""
        kind, text = record.get("attr"), record.get("value")
        if not isinstance(kind, Record) or not isinstance(text, str):
            return unresolved(kind if isinstance(kind, Record) and kind.undefined else record)
        if case := _ENUM_CASE.fullmatch(text):
            return LiteralExpr(Attribute(_ENUM_SPELLINGS[case[2]].format(dialect=case[1], case=case[3])))
        call = kind.get("constBuilderCall")
        if not isinstance(call, str):
            return LiteralExpr(Attribute(text)) if text.startswith('"') else unresolved(kind)
        code = NativeCode(str(record), self._code_of(record, call.replace("$0", text), place))
        if not code.is_resolved:
            return code.expression
        try:
            attribute = run(code, WHILE_MATCHING)
        except (Unmet, PatternError):
            return unresolved(record)
        return LiteralExpr(attribute if attribute is None else Attribute.of(attribute))

    def native_code(self, record: Record, place: Place, has_builder: bool) -> NativeCode:
        """Returns the code of a `NativeCodeCall`. Only a result pattern has a builder to give to a user's helper."""
        name = str(record)
        if self.has_user_helper(record):
            pass_builder = has_builder and self._user_helpers[name].takes_builder
            return NativeCode(name, self._call_of_user_helper(name, pass_builder))
        return NativeCode(name, self._code_of(record, record.get("expression"), place))

    def inline_code(self, text: str, place: Place) -> NativeCode:
        """Returns the code of a string of C++ that is in no record, as in `returnType`."""
        return NativeCode(text, self._parse(text, place) or Unresolved((text,)))

    def _call_of_user_helper(self, name: str, pass_builder: bool = False) -> CallExpr:
        """Returns a call that hands a record's arguments on to the user's helper for that record."""
        builder = [PlaceholderExpr("_builder")] if pass_builder else []
        return CallExpr(name, (*builder, PlaceholderPack(0)), helper=self._user_helpers[name])

    def _code_of(self, record: Record, text: Any, place: Place) -> Expr:
        expression = self._parse(text, place) if isinstance(text, str) else None
        return unresolved(record) if expression is None or record.undefined else expression

    def _parse(self, text: str, place: Place) -> Expr | None:
        self._records.spend(len(text), place)
        if text not in self._parsed:
            self._parsed[text] = parse_expression(text, self._user_helpers, self._declarations)
        return self._parsed[text]
