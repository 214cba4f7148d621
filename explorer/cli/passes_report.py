"""Prints the results of `irx rewrite` on another compiler's passes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from explorer.checking.locating import Divergence
from explorer.checking.verdict import NOT_ASKED, Check, Example
from explorer.cli.checks import check_lines, check_record, exit_status, totals, totals_line
from explorer.cli.output import print_json, print_problems, progress, progress_bar
from explorer.diff.changes import Diff
from explorer.formatting import SIGNS, counted
from explorer.rewriting.passes import Pass, Timeline
from ir.analysis.subgraph import uses
from kernels.primitives.dtypes import Array

_MAX_NAMED_FUNCTIONS = 3
_MAX_SHOWN_INPUTS = 4
_MAX_JSON_ELEMENTS = 100_000  # A larger array would take minutes to print, and gigabytes.


class CheckRequest(NamedTuple):
    """A CheckRequest holds the options of `irx rewrite` that say how to check passes, and what to save."""

    inputs: Mapping[str, Array]
    device: str | None
    jobs: int | None
    export: Path | None
    saved_inputs: Path | None


def report(timeline: Timeline, request: CheckRequest | None, as_json: bool) -> int:
    """Prints the passes that changed the IR, with their verdicts if asked for, and returns the exit status."""
    culprit = _first_difference(timeline, request) if request else None
    with progress("Comparing the passes"):
        counts = {each: _change_counts(timeline, each) for each in timeline.passes}
        divergence = timeline.divergence(culprit) if culprit else None
    checks = [each.check for each in counts if each.was_checked and not each.is_start]
    has_pairs = any(not each.is_first for each in timeline.every_pass)
    changed = sum(bool(each.changed) for each in counts)
    if as_json:
        records = [_record(each, count, divergence if each is culprit else None) for each, count in counts.items()]
        data = {"passes": records, "unchanged": len(timeline.every_pass) - changed}
        if request:
            data["totals"] = totals(checks)
        print_json(data)
    else:
        print(f"{changed} of {len(timeline.every_pass)} dumps show a change")
        for each, count in counts.items():
            if each is culprit and request:
                lines = _culprit_lines(_headline(each, count), each.check, divergence, request.saved_inputs)
            else:
                lines = check_lines(_headline(each, count), NOT_ASKED if each.is_start else each.check)
            print(*lines, sep="\n")
        if request:
            print(_summary(checks, has_pairs, stopped_early=culprit is not None and culprit is not timeline.passes[-1]))
    print_problems(timeline.problems)
    return exit_status(checks, is_complete=has_pairs or not request, has_errors=bool(timeline.problems))


def _first_difference(timeline: Timeline, request: CheckRequest) -> Pass | None:
    with progress_bar("Checking passes") as show:
        culprit = timeline.first_difference(
            progress=show, inputs=request.inputs, device=request.device, jobs=request.jobs
        )
    if culprit and request.export:
        timeline.save_test(request.export)
    if culprit and culprit.check.example and request.saved_inputs:
        timeline.save_inputs(request.saved_inputs)
    return culprit


def _record(of: Pass, counts: Counter[str], divergence: Divergence | None) -> dict[str, Any]:
    check = of.check
    if example := check.example:
        is_small = sum(array.size for array in example.inputs.values()) <= _MAX_JSON_ELEMENTS
        example = example if is_small else replace(example, inputs={})
        if example.before is not None and example.before.size > _MAX_JSON_ELEMENTS:
            example = replace(example, before=None, after=None)
        check = replace(check, example=example)
    record = {"part": of.number, "name": of.name, "functions": of.changed, **counts, **check_record(check)}
    record["pass"] = None if of.is_start else of.author.name or None
    record["other_passes"] = [] if of.is_start else list(of.author.others)
    record["failed"] = of.has_failed
    if of.verdict == "differs":
        record["suspects"] = [each.number for each in of.suspects]
        record["divergence"] = str(divergence) if divergence else None
    return record


def _culprit_lines(headline: str, check: Check, divergence: Divergence | None, saved: Path | None) -> Iterator[str]:
    """Yields the verdict on the pass that differs, with its diverging op and a few of its inputs."""
    hidden = 0
    if check.example:
        shown = _nearest_inputs(check.example, divergence)
        hidden = len(check.example.inputs) - len(shown)
        check = replace(check, example=replace(check.example, inputs=shown))
    verdict, *example = check_lines(headline, check)
    yield verdict
    if divergence:
        yield f"     {divergence}"
    yield from example
    if saved and check.example:
        yield f"     All the inputs are in {saved}."
    elif hidden:
        yield f"     {counted(hidden, 'more input')} not shown: --save-inputs FILE.npz saves them all."


def _nearest_inputs(example: Example, divergence: Divergence | None) -> dict[str, Array]:
    """Returns the few inputs that are the fewest ops away from a divergence."""
    ops = [divergence.op_before] if divergence and divergence.op_before else []
    seen, nearest = set(ops), list[str]()
    for op in ops:
        for value in uses(op):
            if value.name in example.inputs:
                nearest.append(value.name)
            elif value.producer and value.producer not in seen:
                seen.add(value.producer)
                ops.append(value.producer)
    chosen = list(dict.fromkeys([*nearest, *example.inputs]))[:_MAX_SHOWN_INPUTS]
    return {name: array for name, array in example.inputs.items() if name in chosen}


def _change_counts(timeline: Timeline, of: Pass) -> Counter[str]:
    """Counts the ops that a pass added, removed and changed."""
    if of.is_first or not of.changed:
        return Counter()
    return Counter(change.kind for change in Diff(*timeline.changed_sides(of)).changes)


def _headline(of: Pass, counts: Counter[str]) -> str:
    headline = f"{of.number}. {of.title}"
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
