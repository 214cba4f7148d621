"""Tells one kind of difference from another, so that a reduction does not slide from the first to a second."""

import re

from explorer.checking.verdict import Check
from ir.text.source import InputError, Problem

_KINDS = ("out of bounds|out-of-bounds", "uninitiali|undefined|poison", "freed", "shape|type")


class NothingToReduce(InputError):
    """The input does not fail. `check` says whether it is right, or could not be checked."""

    def __init__(self, check: Check) -> None:
        super().__init__(Problem(f"there is nothing to reduce: {check.reason}"))
        self.check = check


def failure_kind(check: Check) -> tuple[str, str]:
    """Returns the verdict, and what it rests on if that is not just a wrong number."""
    return check.verdict, next((kind for kind in _KINDS if re.search(kind, check.reason)), "")
