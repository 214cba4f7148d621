"""Checks two versions of a program in each case that a plug-in's normalizer makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from explorer.checking.verdict import Check, crashed, worst
from explorer.normalizing.cases import Case, Program, cases_of
from ir.text.source import InputError
from kernels.primitives.dtypes import Unsupported


def check_cases(versions: Sequence[Program], check: Callable[[Program, Program], Check]) -> Check:
    """Returns the worst verdict of the cases, and names those that have it. One that is unchecked may hide a fault."""
    checked: list[tuple[Check, str]] = []
    try:
        for case in cases_of(versions):
            outcome = check(*case.programs)
            if outcome.verdict == "differs":
                return _under(outcome, [case.condition])
            checked.append((outcome, case.condition))
    except InputError as error:
        return Check("unchecked", error.problem.message)
    except Unsupported as error:
        return Check("unchecked", str(error))
    except Exception as error:
        return crashed(error)
    if not checked:
        return Check("unchecked", "its normalizer gave no case")
    outcome = worst(outcome for outcome, _ in checked)
    return _under(outcome, [condition for each, condition in checked if each.verdict == outcome.verdict])


def case_behind(check: Check, versions: Sequence[Program]) -> Case:
    """Returns the case in which `check_cases` found a difference."""
    return next((case for case in cases_of(versions) if case.condition in check.reason), Case(versions))


def _under(check: Check, conditions: Sequence[str]) -> Check:
    if not any(conditions):
        return check
    return replace(check, reason=f"{check.reason}, with {', '.join(filter(None, conditions))}")
