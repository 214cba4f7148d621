"""Prints the results of `irx rewrite` on another compiler's passes."""

from collections import Counter
from pathlib import Path

from explorer.checking.verdict import NOT_ASKED, Check
from explorer.cli.checks import check_lines, check_record, exit_status, totals, totals_line
from explorer.cli.output import print_json, print_problems, progress
from explorer.diff.changes import Diff
from explorer.formatting import SIGNS
from explorer.rewriting.passes import Pass, Timeline

_MAX_NAMED_FUNCTIONS = 3


def report(timeline: Timeline, check: bool, as_json: bool, export: Path | None) -> int:
    """Prints the passes that changed the IR, with their verdicts if `check` is set, and returns the exit status."""
    with progress("Comparing the passes"):
        culprit = timeline.first_difference() if check else None
        counts = {each: _change_counts(timeline, each) for each in timeline.passes}
    if culprit and export:
        timeline.save_test(export)
    checks = [each.check for each in counts if each.was_checked and not each.is_start]
    has_pairs = any(not each.is_first for each in timeline.every_pass)
    if as_json:
        records = [
            {"part": each.number, "name": each.name, "functions": each.changed, **count, **check_record(each.check)}
            for each, count in counts.items()
        ]
        data = {"passes": records, "unchanged": len(timeline.every_pass) - len(counts)}
        if check:
            data["totals"] = totals(checks)
        print_json(data)
    else:
        print(f"{len(counts)} of {len(timeline.every_pass)} dumps show a change")
        for each, count in counts.items():
            for line in check_lines(_headline(each, count), NOT_ASKED if each.is_start else each.check):
                print(line)
        if check:
            print(_summary(checks, has_pairs, stopped_early=culprit is not None and culprit is not timeline.passes[-1]))
    print_problems(timeline.problems)
    return exit_status(checks, is_complete=has_pairs or not check, has_errors=bool(timeline.problems))


def _change_counts(timeline: Timeline, of: Pass) -> Counter[str]:
    """Counts the ops that a pass added, removed and changed."""
    if of.is_first:
        return Counter()
    return Counter(change.kind for change in Diff(*timeline.sides(of)).changes)


def _headline(of: Pass, counts: Counter[str]) -> str:
    headline = f"{of.number}. {of.name}"
    functions = [f"@{name}" for name in of.changed if name]
    if 0 < len(functions) <= _MAX_NAMED_FUNCTIONS:
        headline += f" on {', '.join(functions)}"
    return headline + "".join(f" {SIGNS[kind]}{count}" for kind, count in sorted(counts.items()))


def _summary(checks: list[Check], has_pairs: bool, stopped_early: bool) -> str:
    if checks:
        summary = f"{totals_line(checks, 'pass')}."
    elif has_pairs:
        summary = "No pass changed the IR, so nothing was checked."
    else:
        summary = "The log gives no two dumps to compare, so nothing was checked."
    if stopped_early:
        summary += " The passes after the one that differs were not checked."
    return summary
