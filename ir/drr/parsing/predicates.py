"""This module turns a tree of `Pred` records into one C++ expression, as mlir-tblgen does."""

from typing import Any

from ir.tablegen.operators import OPERATORS
from ir.tablegen.records import SCOPE_STEPS, Record, RecordKeeper
from ir.text.source import Place


class UndefinedPredicate(Exception):
    """A part of the predicate is not a `Pred`. `names` are those that it needs, where they are known."""

    def __init__(self, part: Any) -> None:
        self.names = tuple(part.undefined) if isinstance(part, Record) else ()


def predicate_text(predicate: Any, records: RecordKeeper, place: Place) -> str:
    """Returns the C++ of a predicate. Parts may be shared, so `place` is charged for each use of one."""
    if not isinstance(predicate, Record) or predicate.undefined:
        raise UndefinedPredicate(predicate)
    parts = [predicate_text(child, records, place) for child in predicate.get("children") or ()]
    if predicate.is_a("And"):
        text = f"({' && '.join(parts) or 'true'})"
    elif predicate.is_a("Or"):
        text = f"({' || '.join(parts) or 'false'})"
    elif predicate.is_a("Neg"):
        text = f"!({parts[0]})"
    elif predicate.is_a("Concat"):
        text = _string(predicate, "prefix") + parts[0] + _string(predicate, "suffix")
    elif predicate.is_a("SubstLeaves"):
        try:
            text = OPERATORS["subst"](_string(predicate, "pattern"), _string(predicate, "replacement"), parts[0])
        except ValueError as error:
            raise predicate.place.error(str(error)) from None
    else:
        text = _string(predicate, "predExpr")
    records.spend(SCOPE_STEPS + len(text) // 64, place)
    return text


def _string(predicate: Record, field: str) -> str:
    text = predicate.get(field)
    if not isinstance(text, str):
        raise UndefinedPredicate(text)
    return text
