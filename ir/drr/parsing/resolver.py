"""This module resolves the records that a pattern names to ops, constant attributes, constraints and native code."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from ir.builtin.attributes import Attribute
from ir.dialects import signatures
from ir.dialects.signatures import Signature
from ir.drr.constraints import Constraint
from ir.drr.definitions import defined_signature
from ir.drr.helpers.installed import InstalledHelpers
from ir.drr.helpers.tables import Helper
from ir.drr.helpers.user import UserHelper
from ir.drr.parsing.cpp import parse_expression, simplify_predicate
from ir.drr.trees.expressions import (
    BinaryExpr,
    CallExpr,
    Expr,
    LiteralExpr,
    NativeCode,
    PlaceholderExpr,
    PlaceholderPack,
    Unresolved,
)
from ir.tablegen.records import Record, RecordKeeper
from ir.text.source import Place

_ENUM_CASE = re.compile(r"::mlir::(\w+)::(ComparisonDirection|ResultAccuracyMode)::(\w+)")
_ENUM_SPELLINGS = {
    "ComparisonDirection": "#{dialect}<comparison_direction {case}>",
    "ResultAccuracyMode": "#{dialect}.result_accuracy<mode = #{dialect}.result_accuracy_mode<{case}>>",
}
_CPP_NUMBER = re.compile(r"(-?\d+)(\.\d*)?([eE][-+]?\d+)?f?")


def op_signature(record: Record) -> Signature | None:
    """Returns the signature of the op that a record such as `TF_AddV2Op` or `StableHLO_MulOp` defines."""
    built_in = signatures.of_class(record.name.replace("_", "::", 1)) if "_" in record.name else []
    return built_in[0] if built_in else defined_signature(record)


def constant_attribute(record: Record) -> Attribute | None:
    """Returns the attribute of a `ConstantAttr`, converting its floats, lists and enums from C++'s syntax to MLIR's."""
    if not record.is_a("ConstantAttr"):
        return None
    kind, text = record.get("attr"), record.get("value")
    if not isinstance(kind, Record) or not isinstance(text, str):
        return None
    if case := _ENUM_CASE.fullmatch(text):
        return Attribute(_ENUM_SPELLINGS[case[2]].format(dialect=case[1], case=case[3]))
    spelling = "$0" if text.startswith('"') else kind.get("spelling")
    if not isinstance(spelling, str):
        return None
    is_float = re.search(r"[ <x]f\d", spelling)
    if is_float:
        text = _CPP_NUMBER.sub(_as_mlir_float, text)
    if text.startswith("{"):
        is_scalar = re.search(r"tensor<[if]", spelling)
        text = text.strip("{}") if is_scalar else text.replace("{", "[").replace("}", "]")
    return Attribute(spelling.replace("$0", text))


def _as_mlir_float(number: re.Match[str]) -> str:
    whole, fraction, exponent = number.groups("")
    return whole + (fraction or ".0") + exponent


def unresolved(record: Record) -> Unresolved:
    """Returns the node for a record that cannot be used. It names the record's undefined classes, if it has any."""
    return Unresolved(tuple(record.undefined) or (str(record),))


class Resolver:
    """Resolves the constraints and native code of one file. A user's helper takes precedence over all else.

    Each method takes the `place` of the pattern, which is charged for the C++ that it uses.
    """

    def __init__(self, records: RecordKeeper, helpers: Mapping[str, Helper]) -> None:
        self._records = records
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
        is_type_constraint = False
        if self.has_user_helper(record):
            predicate: Expr = self._call_of_user_helper(name)
        elif constant := constant_attribute(record):
            predicate = BinaryExpr("==", PlaceholderExpr("_self"), LiteralExpr(constant))
        else:
            pred = record.get("predicate")
            text = pred.get("text") if isinstance(pred, Record) else None
            predicate = simplify_predicate(self._code_of(record, text, place))
            is_type_constraint = record.is_a("TypeConstraint")
        summary = record.get("summary")
        return Constraint(NativeCode(name, predicate), summary if isinstance(summary, str) else "", is_type_constraint)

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
            self._parsed[text] = parse_expression(text, self._user_helpers)
        return self._parsed[text]
