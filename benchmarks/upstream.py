"""Steps upstream's pattern files over upstream's own tests, with checks: `python -m benchmarks.upstream CHECKOUTS`.

It lists each step that `differs`, with the input that shows it, and ends with the totals for each pattern file.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import explorer
from explorer.rewriting.trace import Step
from ir.rewriting.rules import Rule

VERDICTS = ("same", "edge", "differs", "unchecked")
TENSORFLOW = "tensorflow/tensorflow/compiler/mlir/tensorflow"
LITERT = "LiteRT/tflite/converter"
STABLEHLO = "stablehlo/stablehlo"


class Suite(NamedTuple):
    """A pattern file under `root`/transforms, and the files under `root`/tests that run its pass."""

    root: str
    patterns: str
    tests: str

    def test_files(self, checkouts: Path) -> list[Path]:
        return [checkouts / self.root / "tests" / f"{name}.mlir" for name in self.tests.split()]

    def pattern_file(self, checkouts: Path) -> Path:
        return checkouts / self.root / "transforms" / self.patterns

    def rules(self, checkouts: Path) -> Sequence[Rule]:
        return explorer.load_rules(self.pattern_file(checkouts), include_dirs=[checkouts / Path(self.root).parts[0]])


SUITES = [
    Suite(TENSORFLOW, "decompose_resource_ops.td", "decompose_resource_ops"),
    Suite(TENSORFLOW, "lower_tf.td", "lower_tf lower_quantized"),
    Suite(TENSORFLOW, "canonicalize.td", "canonicalize constant-fold"),
    Suite(TENSORFLOW, "optimize.td", "optimize tf_optimize optimize-arg-operand-constraint"),
    Suite(
        LITERT,
        "optimize_patterns.td",
        "optimize optimize_no_verify optimize_gather_nd_to_slice optimize-after-quantization",
    ),
    Suite(LITERT, "legalize_patterns.td", "legalize-tf legalize-tf-assert legalize-tf-no-runtime-verification"),
    Suite(
        LITERT,
        "prepare_patterns.td",
        "prepare-tf prepare-tf-fake-quant prepare-tf-fake-quant-4bit "
        "prepare-tf-with-allowing-bf16-and-f16-type-legalization",
    ),
    Suite(
        STABLEHLO,
        "optimization/StablehloAggressiveSimplificationPatterns.td",
        "transforms/stablehlo_aggressive_simplification",
    ),
    Suite(
        STABLEHLO,
        "ChloDecompositionPatterns.td",
        "chlo/chlo_legalize_to_stablehlo chlo/chlo_legalize_to_stablehlo_broadcast "
        "chlo/chlo_legalize_to_stablehlo_dynamic",
    ),
]


def checked_steps(suite: Suite, checkouts: Path) -> Iterator[tuple[str, Step]]:
    """Yields each step with the test's file and function. A part of a test that cannot be stepped is reported."""
    rules = suite.rules(checkouts)
    for path in suite.test_files(checkouts):
        modules = explorer.load(path)
        for number in range(len(modules)):
            try:
                trace = explorer.rewrite(modules[number], rules, check=True)
            except explorer.InputError as error:
                print(f"skipped: part {number} of {path.name}: {error.problem.message}")
                continue
            for step in trace.steps:
                function = next((op.get("sym_name") for op in step.op.ancestors() if op.name == "func.func"), "")
                yield f"{path.name} @{function}", step


def print_step(place: str, step: Step) -> None:
    print(f"{step.verdict}: {step.rule} in {place}: {step.check.reason}")
    for name, text in step.check.example.rows() if step.check.example else ():
        print(f"    {name}: {' '.join(text.split())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="the folder that holds tensorflow/, LiteRT/ and stablehlo/")
    parser.add_argument("--only", default="", metavar="REGEX", help="take the pattern files whose names match")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the unchecked steps too")
    arguments = parser.parse_args()
    checkouts = arguments.checkouts
    suites = [suite for suite in SUITES if re.search(arguments.only, suite.patterns)]
    if not suites:
        parser.error(f"no pattern file matches {arguments.only}")
    for suite in suites:
        for path in (suite.pattern_file(checkouts), *suite.test_files(checkouts)):
            if not path.is_file():
                parser.error(f"{path} is missing")

    listed = ("differs", "unchecked") if arguments.verbose else ("differs",)
    totals: dict[str, Counter[str]] = {}
    start = time.process_time()
    for suite in suites:
        counts = totals[Path(suite.patterns).name] = Counter()
        for place, step in checked_steps(suite, checkouts):
            counts[step.verdict] += 1
            if step.verdict in listed or step.check.is_crash:
                print_step(place, step)

    totals["**all**"] = sum(totals.values(), Counter())
    print(f"\n| pattern file | steps | {' | '.join(VERDICTS)} |")
    print("| --- |" + " ---: |" * (len(VERDICTS) + 1))
    for name, counts in totals.items():
        print(f"| {name} | {counts.total()} | {' | '.join(str(counts[verdict]) for verdict in VERDICTS)} |")
    print(f"\nTook {time.process_time() - start:.0f} s of processor time.")


if __name__ == "__main__":
    main()
