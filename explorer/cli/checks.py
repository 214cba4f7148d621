"""Prints verdicts, and derives the exit status from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.checking.verdict import NOT_ASKED, Check
from explorer.cli.output import BAD_INPUT, DIFFERENCE, SUCCESS, UNCHECKED, table_lines
from explorer.formatting import counted


def check_record(check: Check) -> dict[str, Any]:
    """Returns a check as the JSON output has it."""
    example = None
    if check.example:
        example = {name: value for name, value in vars(check.example).items() if name != "values"}
    return {"verdict": check.verdict, "reason": check.reason, "example": example}


def check_lines(headline: str, check: Check) -> Iterator[str]:
    """Yields a headline with its verdict, and the counter-example below it if it differs."""
    yield headline if check is NOT_ASKED else f"{headline}: {check.verdict} ({check.reason})"
    if check.example and check.verdict == "differs":
        yield from table_lines([(name, "=", text) for name, text in check.example.rows()], "<<<", indent="     ")


def totals(checks: Sequence[Check]) -> dict[str, int]:
    counts = Counter(check.verdict for check in checks)
    return {verdict: counts[verdict] for verdict in ("same", "edge", "differs", "unchecked")}


def totals_line(checks: Sequence[Check], noun: str) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in totals(checks).items())
    return f"Checked {counted(len(checks), noun)}: {counts}"


def exit_status(checks: Sequence[Check], is_complete: bool, has_errors: bool = False) -> int:
    """Returns the exit status. `is_complete` is false if something that was to be checked is not among `checks`."""
    verdicts = {check.verdict for check in checks}
    if "differs" in verdicts:
        return DIFFERENCE
    if has_errors or any(check.is_crash for check in checks):
        return BAD_INPUT
    return UNCHECKED if "unchecked" in verdicts or not is_complete else SUCCESS
