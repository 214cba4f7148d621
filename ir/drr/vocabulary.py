"""What the records in a pattern stand for: ops, constraints and constant attributes."""

import re
from collections.abc import Callable
from typing import Any

from ir.builtin.attributes import Attribute
from ir.dialects import signatures
from ir.dialects.signatures import Signature
from ir.drr.cpp import WHILE_MATCHING, Placeholders
from ir.drr.definitions import defined_signature
from ir.drr.faults import Unmet
from ir.drr.helpers.tables import type_of
from ir.drr.needs import Needs
from ir.tablegen.records import Record

_ENUMS = {
    "ComparisonDirection": "#{dialect}<comparison_direction {case}>",
    "ResultAccuracyMode": "#{dialect}.result_accuracy<mode = #{dialect}.result_accuracy_mode<{case}>>",
}


def op_signature(record: Record) -> Signature | None:
    """The op that a record such as `TF_AddV2Op` or `StableHLO_MulOp` defines."""
    known = signatures.of_class(record.name.replace("_", "::", 1)) if "_" in record.name else []
    return known[0] if known else defined_signature(record)


def constant_attribute(record: Record) -> Attribute | None:
    """The constant is C++, whose floats, lists and enums MLIR spells otherwise."""
    kind, text = (record.get("attr"), record.get("value")) if record.is_a("ConstantAttr") else (None, None)
    if not isinstance(kind, Record) or not isinstance(text, str):
        return None
    if case := re.fullmatch(r"::mlir::(\w+)::(ComparisonDirection|ResultAccuracyMode)::(\w+)", text):
        return Attribute(_ENUMS[case[2]].format(dialect=case[1], case=case[3]))
    if not isinstance(spelling := "$0" if text.startswith('"') else kind.get("spelling"), str):
        return None
    if re.search(r"[ <x]f\d", spelling):
        text = re.sub(r"(-?\d+)(\.\d*)?([eE][-+]?\d+)?f?", lambda n: f"{n[1]}{n[2] or '.0'}{n[3] or ''}", text)
    if text.startswith("{"):
        is_scalar = re.search(r"tensor<[if]", spelling)
        text = text.strip("{}") if is_scalar else text.replace("{", "[").replace("}", "]")
    return Attribute(spelling.replace("$0", text))


def constraint_test(record: Record, needs: Needs) -> Callable[..., bool] | None:
    """A test of `$_self`, which is also `$0`, and any further arguments. With None, `needs` has what it lacks."""
    if own := needs.own(record):
        return _false_if_unmet(own)
    if constant := constant_attribute(record):
        return lambda attribute: attribute == constant
    predicate = record.get("predicate")
    if not (code := needs.code(predicate.get("text") if isinstance(predicate, Record) else None, record)):
        return None
    is_of_type = record.is_a("TypeConstraint")

    def test(*arguments: Any) -> bool:
        given: Placeholders = {str(position): argument for position, argument in enumerate(arguments)}
        if arguments:
            given["_self"] = type_of(arguments[0]) if is_of_type else arguments[0]
        return bool(code(given | WHILE_MATCHING))

    return _false_if_unmet(test)


def _false_if_unmet(test: Callable[..., bool]) -> Callable[..., bool]:
    def holds(*arguments: Any) -> bool:
        try:
            return test(*arguments)
        except Unmet:
            return False

    return holds
