"""Compares our rewrites with those of upstream's own passes, on each function of upstream's tests.

Run `python -m benchmarks.matching CHECKOUTS --tensorflow PYTHON --litert PYTHON`. docs/upstream.md explains the table.
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import explorer
from benchmarks.upstream import SUITES, Suite
from explorer.rewriting.folding_and_dce import FOLDING_AND_DCE
from ir.analysis.constants import is_constant
from ir.analysis.equivalence import local_key
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.rewriting.rules import Rule

OUTCOMES = ("untouched", "same", "further", "not begun", "different", "refused")
# This only folds. Its one pattern turns LiteRT's constants into those of `arith`, which its DRR patterns name.
FOLD = "canonicalize{enable-patterns=FoldPseudoConstOp}"
# Each pattern file's framework, and the pass that applies it. `canonicalize` is held to the file's own patterns.
PASSES = {
    "decompose_resource_ops.td": ("tensorflow", "func.func(tf-device-decompose-resource-ops)"),
    "canonicalize.td": ("tensorflow", "canonicalize{enable-patterns=NAMES}"),
    "optimize.td": ("tensorflow", "func.func(tf-optimize)"),
    "optimize_patterns.td": ("litert", "func.func(tfl-optimize)"),
    "StablehloAggressiveSimplificationPatterns.td": ("litert", "func.func(stablehlo-aggressive-simplification)"),
    "ChloDecompositionPatterns.td": ("litert", "func.func(chlo-legalize-to-stablehlo)"),
}
ORACLES = {"tensorflow": "tf_oracle", "litert": "litert_oracle"}


class Framework:
    """A Framework runs real passes in another process, and starts it again if a pass crashes."""

    def __init__(self, python: str, oracle: str) -> None:
        self._command = [python, "-m", "benchmarks.real_passes", oracle]
        self._process: subprocess.Popen[str] | None = None

    def run(self, text: str, pipeline: str) -> str | None:
        """Returns the module after a pipeline and the framework's folds, or None if the framework refuses it."""
        if self._process is None:
            pipe, root = subprocess.PIPE, Path(__file__).parents[1]
            self._process = subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, cwd=root
            )
        print(json.dumps([text, f"{pipeline},{FOLD}"]), file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        self.close()
        return None

    def close(self) -> None:
        if self._process:
            self._process.communicate()
            self._process = None


def fingerprint(text: str) -> frozenset[int]:
    """Returns what two modules share if they differ only in names, in repeated pure ops and in the order of those."""
    keys: dict[Value, int] = {}
    found, effects, arguments = set(), count(), count()

    def visit(op: Op) -> None:
        for block in (block for region in op.regions for block in region.blocks):
            keys.update({argument: hash((next(arguments), argument.type)) for argument in block.arguments})
            for inner in block:
                visit(inner)
        name, *rest = local_key(op)
        position = None if op.has_trait(Trait.PURE) or is_constant(op) else next(effects)
        key = hash(("constant" if is_constant(op) else name, *rest, position, *map(keys.get, op.operands)))
        keys.update({result: hash((key, number)) for number, result in enumerate(op.results)})
        found.add(key)

    visit(explorer.parse(text).op)
    return frozenset(found)


def functions(suite: Suite, checkouts: Path) -> Iterator[tuple[str, str]]:
    """Yields the place and the text of each function in a suite's tests."""
    for path in suite.test_files(checkouts):
        modules = explorer.load(path)
        for number in range(len(modules)):
            with suppress(explorer.InputError):
                module = modules[number]
                for name, function in module.functions().items():
                    yield f"{path.name} @{name}", module.source.text[function.start : function.end]


def compare(text: str, rules: Sequence[Rule], framework: Framework, pipeline: str) -> tuple[str, str]:
    """Returns the outcome for one function, and what each side made of it."""
    start = framework.run(text, FOLD)  # Both sides start from what the real folders leave.
    real = start and framework.run(start, pipeline)
    if not start or not real:
        return "refused", ""
    try:
        trace = explorer.rewrite(explorer.parse(start), rules)
    except explorer.InputError as error:
        return "different", f"{start}\n// The real pass:\n{real}\n// Ours: {error.problem.message}"
    fired = [step.rule for step in trace.steps if step.rewrite.match.rule not in FOLDING_AND_DCE]
    ours = trace.module.to_text() if fired else start
    folded = framework.run(ours, FOLD)
    shown = f"{start}\n// The real pass:\n{real}\n// Ours, by {', '.join(fired) or 'no rule'}:\n{folded or ours}"
    if folded and fingerprint(folded) == fingerprint(real):
        return "same" if fired else "untouched", shown
    if not fired:
        return "not begun", shown
    finished = framework.run(ours, pipeline)
    return "further" if finished and fingerprint(finished) == fingerprint(real) else "different", shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="the folder that holds tensorflow/, LiteRT/ and stablehlo/")
    parser.add_argument("--tensorflow", metavar="PYTHON", help="an interpreter that has tensorflow")
    parser.add_argument("--litert", metavar="PYTHON", help="an interpreter that has litert-converter")
    parser.add_argument("--only", default="", metavar="REGEX", help="take the pattern files whose names match")
    parser.add_argument("--show", action="append", default=[], choices=OUTCOMES, help="print the IR of this outcome")
    arguments = parser.parse_args()

    totals: dict[str, Counter[str]] = {}
    for suite in SUITES:
        name = Path(suite.patterns).name
        owner, pipeline = PASSES.get(name, ("", ""))
        if not (python := vars(arguments).get(owner)) or not re.search(arguments.only, name):
            continue
        rules = suite.rules(arguments.checkouts)
        pipeline = pipeline.replace("NAMES", ",".join(rule.name for rule in rules if rule.name.isidentifier()))
        framework = Framework(python, ORACLES[owner])
        if framework.run("", pipeline) is None:
            parser.error(f"{python} cannot run the pass of {name}")
        counts = totals[name] = Counter()
        for place, text in functions(suite, arguments.checkouts):
            outcome, shown = compare(text, rules, framework, pipeline)
            counts[outcome] += 1
            if outcome == "different" or outcome in arguments.show:
                print(f"{outcome}: {place}")
            if outcome in arguments.show:
                print(shown)
        framework.close()
    if not totals:
        parser.error("no pattern file is chosen: give --tensorflow or --litert, and check --only")

    totals["**all**"] = sum(totals.values(), Counter())
    print(f"\n| pattern file | functions | {' | '.join(OUTCOMES)} |")
    print("| --- |" + " ---: |" * (len(OUTCOMES) + 1))
    for name, counts in totals.items():
        print(f"| {name} | {counts.total()} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} |")


if __name__ == "__main__":
    main()
