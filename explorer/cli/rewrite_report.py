"""Steps rules for `irx rewrite`, and prints the results. All but the IR is in comments, so the output reads as IR."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.checking.verdict import Check
from explorer.cli.checks import check_lines, check_record, exit_status, totals, totals_line
from explorer.cli.output import SUCCESS, print_ir, print_json, print_problems, progress, table_lines
from explorer.configuration import Configuration
from explorer.formatting import bindings_text, counted, duration_text, op_label
from explorer.rewriting.folding_and_dce import FOLDING_AND_DCE
from explorer.rewriting.opaque_ops import read_for
from explorer.rewriting.trace import Attempt, Step, Trace
from ir.core import Op
from ir.module import Module
from ir.rewriting.patterns import NoMatch
from ir.rewriting.rules import Rule, file_warnings
from ir.text.source import InputError, Problem

_Record = dict[str, Any]
_Sections = dict[str, list[_Record]]  # The keys are those of the JSON output.


@dataclass(frozen=True, kw_only=True)
class RewriteOptions:
    """RewriteOptions holds the options of `irx rewrite` that say how to step and what to print."""

    check: bool
    only: Sequence[str]
    disable: Sequence[str]
    top_down: bool | None
    pick: Sequence[int]
    steps: int | None
    breakpoints: Sequence[str]
    why_not: Sequence[str]
    at: str | None
    lists_matches: bool
    lists_statistics: bool


@progress("Rewriting")
def run_rules(module: Module, rules: Sequence[Rule], options: RewriteOptions) -> Trace:
    """Takes the picked matches, and then steps until nothing matches or an option says to stop."""
    trace = Trace(read_for(module, rules), rules, options.top_down)
    disabled = list(options.disable)
    if options.only:
        enabled = {*map(trace.rule_named, options.only), *FOLDING_AND_DCE}
        disabled += [rule.name for rule in trace.rules if rule not in enabled]
    if disabled:
        trace.disable(disabled)
    trace.note_missed()
    for number in options.pick:
        matches = list(trace.matches())
        if not 1 <= number <= len(matches):
            message = f"there is no match {number} after step {trace.position}, but only {len(matches)}"
            raise InputError(Problem(message))
        trace.forward(options.check, matches[number - 1])
    limit = float("inf") if options.steps is None else options.steps

    def should_stop(step: Step) -> bool:
        return trace.position >= limit or step.meets(options.breakpoints)

    if trace.position < limit:
        is_open_ended = options.steps is None and not options.breakpoints
        trace.run(options.check, None if is_open_ended else should_stop)
    trace.note_missed()
    return trace


def report(traces: Sequence[Trace], options: RewriteOptions, as_json: bool) -> int:
    """Prints the steps and the final IR of each part of a file, and returns the exit status."""
    left_out = _warn_of_missing_helpers(traces)
    print_problems(filter(None, (trace.opaque_warning() for trace in traces)))
    checks = [step.check for trace in traces for step in trace.steps]
    sections_by_part = [_sections(trace, options) for trace in traces]
    if options.at and not any(sections["why_not"] for sections in sections_by_part):
        raise InputError(Problem(f"no rule is rooted at an op named {options.at}, or on such a line"))
    if as_json:
        data: dict[str, Any] = {"order": traces[0].order} if traces else {}
        for part, sections in enumerate(sections_by_part):
            for key, records in sections.items():
                data.setdefault(key, []).extend({"part": part, **record} for record in records)
        if options.check:
            data |= {"totals": totals(checks), "left_out": left_out}
        data["ir"] = "// -----".join(trace.module.to_text() for trace in traces)
        print_json(data)
    else:
        _print_parts(traces, sections_by_part)
        if options.check:
            _print_summary(traces[-1].module, checks, left_out)
    return exit_status(checks, is_complete=not left_out) if options.check else SUCCESS


def export_first_difference(
    path: Path, traces: Sequence[Trace], origins: Sequence[str], configuration: Configuration
) -> None:
    """Writes a lit test of the first step that differs, if there is one."""
    for trace in traces:
        for step in trace.steps:
            if step.verdict == "differs":
                trace.save_test(path, step, origins, configuration.include_dirs)
                return


def _print_parts(traces: Sequence[Trace], sections_by_part: Sequence[_Sections]) -> None:
    for part, (trace, sections) in enumerate(zip(traces, sections_by_part, strict=True)):
        if part > 0:
            print("\n// -----")
        comment = trace.module.syntax.comment
        sys.stdout.writelines(f"{comment} {' '.join(line.splitlines())}\n" for line in _lines(sections, trace))
        print_ir(trace.module.to_text())


def _print_summary(last_module: Module, checks: Sequence[Check], left_out: Sequence[str]) -> None:
    summary = totals_line(checks, "step") if checks else "No step was taken, so nothing was checked"
    if left_out:
        summary += f". Left out, though its structure matches: {', '.join(left_out)}"
    if not last_module.to_text().endswith("\n"):
        print()
    print(f"{last_module.syntax.comment} {summary}.")


def _warn_of_missing_helpers(traces: Sequence[Trace]) -> list[str]:
    """Warns of each rule that lacks a helper, and returns the names of those whose structure matches somewhere."""
    matching = []
    rules = traces[0].rules if traces else ()
    for warning in file_warnings(rules):
        print(warning, file=sys.stderr)
    for rule in rules:
        if not rule.missing:
            continue
        message = f"{rule.name} is left out, as it needs {rule.needs}"
        lines = list(dict.fromkeys(str(_line(trace, op)) for trace in traces for op in trace.missed.get(rule, ())))
        if lines:
            message += f"; its structure matches on line {', '.join(lines[:3])}"
            matching.append(rule.name)
        print(f"{rule.place.error('').problem.place}: warning: {message}", file=sys.stderr)
    return matching


def _line(trace: Trace, op: Op) -> int:
    return trace.module.source.line_of(op.start)


def _sections(trace: Trace, options: RewriteOptions) -> _Sections:
    """Returns the records of one trace's steps, and of whatever else the options ask for."""

    def place_in_traceback(rule: object, op: Op) -> _Record:
        return {"rule": str(rule), "op": op.name, "name": op_label(op), "line": _line(trace, op)}

    def explained(attempt: Attempt) -> _Record:
        place = attempt.rule.place
        if isinstance(attempt.outcome, NoMatch) and attempt.outcome.place:
            place = attempt.outcome.place
        return place_in_traceback(attempt.rule, attempt.op) | {
            "reason": attempt.reason,
            "place": place.error("").problem.place,
        }

    sections = {"steps": [place_in_traceback(step.rule, step.op) | check_record(step.check) for step in trace.steps]}
    if options.lists_matches:
        sections["matches"] = [
            place_in_traceback(match.rule, match.root) | {"bindings": bindings_text(match.found.bindings)}
            for match in trace.matches()
        ]
    if options.why_not or options.at:
        sections["why_not"] = [explained(attempt) for attempt in _attempts(trace, options)]
    if options.lists_statistics:
        slowest_first = sorted(trace.tallies.items(), key=lambda item: -item[1].seconds)
        sections["tallies"] = [
            {"rule": rule.name, "tries": counts.tries, "hits": counts.hits, "seconds": counts.seconds}
            for rule, counts in slowest_first
            if counts.tries
        ]
    return sections


def _attempts(trace: Trace, options: RewriteOptions) -> list[Attempt]:
    """Returns the nearest misses of the `--why-not` rules or, with `--at`, the attempts on the ops that it names."""
    rules = [trace.rule_named(name) for name in options.why_not]
    if options.at is None:
        return [attempt for rule in rules for attempt in trace.nearest_misses(rule)]
    attempts = []
    for op in trace.module.walk():
        if op.block and options.at in (op_label(op), op.name, str(_line(trace, op))):
            attempts += [trace.why_not(rule, op) for rule in rules] if rules else trace.attempts_on(op)
    return attempts


def _lines(sections: _Sections, trace: Trace) -> Iterator[str]:
    steps = trace.steps
    yield f"{counted(len(steps), 'step')}, {trace.order}" if steps else "0 steps"
    for number, (record, step) in enumerate(zip(sections["steps"], steps, strict=True), 1):
        yield from check_lines(f"{number}. {_headline(record)}", step.check)
    if "matches" in sections:
        yield f"{counted(len(sections['matches']), 'match')} now"
        for number, record in enumerate(sections["matches"], 1):
            yield f"  {number}. {_headline(record)}: {record['bindings']}"
    if "why_not" in sections:
        yield "Why not" if sections["why_not"] else "Why not: no op is of the kind that the rule is rooted at"
        for record in sections["why_not"]:
            yield f"  {_headline(record)}: {record['reason']} ({record['place']})"
    if "tallies" in sections:
        rows = [
            (record["rule"], f"{record['tries']:,}", f"{record['hits']:,}", duration_text(record["seconds"]))
            for record in sections["tallies"]
        ]
        yield from table_lines([("rule", "tries", "hits", "time"), *rows], "<>>>")


def _headline(record: _Record) -> str:
    return f"{record['rule']} on {record['op']}, line {record['line']}"
