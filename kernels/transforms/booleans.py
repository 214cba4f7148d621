"""Reasons on booleans, as forms that are 0 or 1."""

from collections.abc import Sequence

from kernels.transforms.forms import Form

FALSE, TRUE = Form(0), Form(1)
_MOST_IMPLIED = 16


def logical(function: str, a: Form, b: Form) -> Form | None:
    """Returns the form of a function of booleans, if their symbols are enough for it."""
    if function == "not":
        return TRUE.minus(a)
    if function == "xor":
        return next((TRUE.minus(x) if y.constant else x for x, y in ((a, b), (b, a)) if not y.terms), None)
    if function not in ("and", "or"):
        return None
    deciding = FALSE if function == "and" else TRUE
    if deciding in (a, b):
        return deciding
    return a if not b.terms or a == b else b if not a.terms else None


def implications(function: str, a: Form, b: Form) -> tuple[Sequence[Form], Sequence[Form]]:
    """Returns the forms that are at most 0 where a boolean function is false, and those where it is true."""
    match function:
        case "less":
            return [b.minus(a)], [a.minus(b).shifted(1)]
        case "less_equal":
            return [b.minus(a).shifted(1)], [a.minus(b)]
        case "equal":
            return (), [a.minus(b), b.minus(a)]
        case "and":
            return (), [*a.implied(True), *b.implied(True)][:_MOST_IMPLIED]
        case "or":
            return [*a.implied(False), *b.implied(False)][:_MOST_IMPLIED], ()
    return (), ()
