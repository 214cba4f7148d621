"""What `irx rewrite` prints of rules. All but the IR is in comments, so that the whole output reads back as IR."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.cli.checks import check_data, check_lines, exit_status, totals, totals_line
from explorer.cli.output import FINE, print_ir, print_json, table_lines, working
from explorer.formatting import bindings_text, counted, duration_text, op_label
from explorer.rewriting.folding_and_dce import HOUSEKEEPING
from explorer.rewriting.lit_test import save_lit_test
from explorer.rewriting.trace import Attempt, Step, Trace
from ir.core import Op
from ir.module import Module
from ir.rewriting.patterns import NoMatch
from ir.rewriting.rules import Rule
from ir.text.source import InputError, Problem


@dataclass(frozen=True)
class Request:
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
    lists_tallies: bool


@working("Rewriting")
def traced(module: Module, rules: Sequence[Rule], request: Request) -> Trace:
    trace = Trace(module, rules, request.top_down)
    only = {trace.rule_named(name) for name in request.only}
    if unwanted := [*request.disable, *(r.name for r in trace.rules if only and r not in only | {*HOUSEKEEPING})]:
        trace.disable(unwanted)
    trace.note_missed()
    for number in request.pick:
        matches = list(trace.matches())
        if number not in range(1, len(matches) + 1):
            raise InputError(
                Problem(f"there is no match {number} after step {trace.position}, but only {len(matches)}")
            )
        trace.forward(request.check, matches[number - 1])
    limit = float("inf") if request.steps is None else request.steps
    if trace.position < limit:
        is_open_ended = request.steps is None and not request.breakpoints
        trace.run(
            request.check, None if is_open_ended else lambda s: trace.position >= limit or s.meets(request.breakpoints)
        )
    trace.note_missed()
    return trace


def report(traces: Sequence[Trace], request: Request, as_json: bool) -> int:
    left_out = _warn_of_missing(traces)
    checks = [step.check for trace in traces for step in trace.steps]
    data: dict[str, Any] = {}
    for part, trace in enumerate(traces):
        for key, rows in _sections(trace, request):
            data.setdefault(key, []).extend({"part": part, **row} for row in rows)
    if request.at and not data["why_not"]:
        raise InputError(Problem(f"no rule is rooted at an op named {request.at}, or on such a line"))
    if as_json:
        summary = {"totals": totals(checks), "left_out": left_out} if request.check else {}
        print_json(data | summary | {"ir": "// -----".join(trace.module.to_text() for trace in traces)})
    for part, trace in enumerate(() if as_json else traces):
        comment = trace.module.syntax.comment
        sections = {key: [row for row in rows if row["part"] == part] for key, rows in data.items()}
        lines = (f"{comment} {' '.join(line.splitlines())}\n" for line in _lines(sections, trace.steps))
        sys.stdout.writelines(["\n// -----\n" * bool(part), *lines])
        print_ir(trace.module.to_text())
    if not request.check:
        return FINE
    if not as_json:
        summary_line = totals_line(checks, "step") if checks else "No step was taken, so nothing was checked"
        if left_out:
            summary_line += f". Left out, though its structure matches: {', '.join(left_out)}"
        print("" if traces[-1].module.to_text().endswith("\n") else "\n", f"{comment} {summary_line}.", sep="")
    return exit_status(checks, is_complete=not left_out)


def export_first_difference(
    path: Path, traces: Sequence[Trace], origins: Sequence[str], folders: Sequence[Path]
) -> None:
    if found := next(((trace, step) for trace in traces for step in trace.steps if step.verdict == "differs"), None):
        save_lit_test(path, *found, origins, folders)


def _warn_of_missing(traces: Sequence[Trace]) -> list[str]:
    """Gives the rules that are left out though their structure matches."""
    matching = []
    for rule in (rule for trace in traces[:1] for rule in trace.rules if rule.missing):
        lines = [str(_line(trace, op)) for trace in traces for op in trace.missed.get(rule, ())]
        where = f"; its structure matches on line {', '.join(list(dict.fromkeys(lines))[:3])}" if lines else ""
        message = f"{rule.name} is left out, as it needs {', '.join(rule.missing)}{where}"
        print(f"{rule.place.error('').problem.place}: warning: {message}", file=sys.stderr)
        matching += [rule.name] if lines else []
    return matching


def _line(trace: Trace, op: Op) -> int:
    return trace.module.source.line_of(op.start)


def _sections(trace: Trace, request: Request) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    def located(rule: object, op: Op) -> dict[str, Any]:
        return {"rule": str(rule), "op": op.name, "name": op_label(op), "line": _line(trace, op)}

    def explained(attempt: Attempt) -> dict[str, Any]:
        place = (attempt.outcome.place if isinstance(attempt.outcome, NoMatch) else None) or attempt.rule.place
        return located(attempt.rule, attempt.op) | {"reason": attempt.reason, "place": place.error("").problem.place}

    yield "steps", [located(step.rule, step.op) | check_data(step.check) for step in trace.steps]
    if request.lists_matches:
        yield (
            "matches",
            [located(m.rule, m.root) | {"bindings": bindings_text(m.found.bindings)} for m in trace.matches()],
        )
    if request.why_not or request.at:
        yield "why_not", list(map(explained, _attempts(trace, request)))
    if request.lists_tallies:
        tried = sorted(trace.tallies.items(), key=lambda pair: -pair[1].seconds)
        yield (
            "tallies",
            [{"rule": r.name, "tries": t.tries, "hits": t.hits, "seconds": t.seconds} for r, t in tried if t.tries],
        )


def _attempts(trace: Trace, request: Request) -> list[Attempt]:
    rules = [trace.rule_named(name) for name in request.why_not]
    if request.at is None:
        return [attempt for rule in rules for attempt in trace.nearest_misses(rule)]
    ops = [
        op for op in trace.module.walk() if op.block and request.at in (op_label(op), op.name, str(_line(trace, op)))
    ]
    return [a for op in ops for a in ([trace.why_not(rule, op) for rule in rules] or trace.attempts_on(op))]


def _lines(sections: dict[str, list[dict[str, Any]]], steps: Sequence[Step]) -> Iterator[str]:
    on = "{rule} on {op}, line {line}".format_map
    yield counted(len(steps), "step")
    for number, (row, step) in enumerate(zip(sections["steps"], steps, strict=True), 1):
        yield from check_lines(f"{number}. {on(row)}", step.check)
    if "matches" in sections:
        yield f"{counted(len(sections['matches']), 'match')} now"
        yield from (f"  {number}. {on(row)}: {row['bindings']}" for number, row in enumerate(sections["matches"], 1))
    if "why_not" in sections:
        yield "Why not" if sections["why_not"] else "Why not: no op is of the kind that the rule is rooted at"
        yield from (f"  {on(row)}: {row['reason']} ({row['place']})" for row in sections["why_not"])
    if "tallies" in sections:
        rows = [
            (r["rule"], f"{r['tries']:,}", f"{r['hits']:,}", duration_text(r["seconds"])) for r in sections["tallies"]
        ]
        yield from table_lines([("rule", "tries", "hits", "time"), *rows], "<>>>")
