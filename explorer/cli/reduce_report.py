"""Runs a reduction for `irx reduce`, writes its files and prints what it reached."""

import sys
from collections.abc import Callable
from pathlib import Path

from explorer.cli.output import DIFFERENCE, SUCCESS, UNCHECKED, print_ir, print_json, progress
from explorer.formatting import counted
from explorer.reducing.failures import NothingToReduce
from explorer.reducing.reduction import Reduction
from explorer.reducing.search import Progress


def report(
    reduce: Callable[[Progress], Reduction], output: Path | None, lit_test: Path | None, tool: str | None, json: bool
) -> int:
    title = ["Finding the failure"]

    def show(tries: int, ops: int) -> None:
        title[0] = f"{counted(ops, 'op')} left after {counted(tries, 'candidate')}"

    try:
        with progress(lambda: title[0]):
            reduction = reduce(show)
    except NothingToReduce as nothing:
        if json:
            print_json({"verdict": nothing.check.verdict, "reason": nothing.check.reason})
        else:
            print(nothing.problem.message)
        return UNCHECKED if nothing.check.verdict == "unchecked" else SUCCESS
    if output:
        reduction.save(output)
    if lit_test:
        reduction.save_lit_test(lit_test, tool)
    if json:
        print_json(_as_json(reduction))
    else:
        if not output:
            print_ir(reduction.to_text())
        print(_summary(reduction), file=sys.stdout if output else sys.stderr)
    return DIFFERENCE


def _summary(reduction: Reduction) -> str:
    start = "Stopped early. " if reduction.was_stopped else ""
    sizes = f"{counted(reduction.original_ops, 'op')} to {reduction.ops:,}"
    culprit = f"{reduction.pass_name}: " if reduction.pass_name else ""
    failure = f"{reduction.failure}; {reduction.doubt}" if reduction.doubt else reduction.failure
    return f"{start}Reduced {sizes}, with {counted(reduction.tries, 'candidate')}.\n{culprit}{failure}"


def _as_json(reduction: Reduction) -> dict[str, object]:
    return {
        "verdict": "differs" if reduction.check else "fails",
        "reason": reduction.failure,
        "pass": reduction.pass_name or None,
        "doubt": reduction.doubt or None,
        "original_ops": reduction.original_ops,
        "ops": reduction.ops,
        "candidates": reduction.tries,
        "was_stopped": reduction.was_stopped,
        "text": reduction.to_text(),
    }
