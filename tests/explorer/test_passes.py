import os
import shutil
import sys

import psutil  # noqa: F401  (It must not be first imported while a test poses as Windows.)
import pytest

import explorer
from explorer import InputError
from explorer.diff.changes import Diff
from explorer.rewriting.pipeline import offered_command, run_pipeline
from ir.text.source import Source

MAIN = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @helper(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"""


def helper(line):
    return f"func.func private @helper(%x: tensor<4xf32>) -> tensor<4xf32> {{\n  %0 = {line} : tensor<4xf32>\n  return %0 : tensor<4xf32>\n}}"


def whole(line):
    return "module {\n" + "".join(f"  {row}\n" for row in f"{MAIN}\n{helper(line)}".split("\n")) + "}"


@pytest.fixture
def log(tmp_path):
    def write(**dumps):
        text = "".join(f"// -----// IR Dump After {name} //----- //\n{dump}\n\n" for name, dump in dumps.items())
        (tmp_path / "passes.log").write_text(text)
        return explorer.passes(tmp_path / "passes.log")

    return write


def test_unchanged_passes_are_hidden_though_their_scope_differs(log):
    timeline = log(
        start=whole("stablehlo.abs %x"),
        idle=MAIN,
        also_idle=helper("stablehlo.abs %x"),
        busy=helper("stablehlo.negate %x"),
        last=whole("stablehlo.negate %x"),
    )
    assert [(each.name, each.changed) for each in timeline.passes[1:]] == [("After busy", ["helper"])]
    changes = Diff(*timeline.sides(timeline.passes[1])).changes
    assert sorted((change.kind, (change.after or change.before).name) for change in changes) == [
        ("added", "stablehlo.negate"),
        ("removed", "stablehlo.abs"),
    ]


def test_first_pass_to_change_the_results_is_found_though_a_later_one_hides_it(log):
    timeline = log(
        start=whole("stablehlo.maximum %x, %x"),
        right=helper("stablehlo.minimum %x, %x"),
        wrong=helper("stablehlo.abs %x"),
        fixed=helper("stablehlo.maximum %x, %x"),
    )
    culprit = timeline.first_difference()
    assert [each.verdict for each in timeline.passes] == ["unchecked", "same", "differs", "unchecked"]
    assert (culprit.name, culprit.check.example.inputs["%x"].min()) == ("After wrong", -1)


def test_search_bridges_a_dump_that_cannot_run(log):
    timeline = log(start=whole("stablehlo.abs %x"), lowered=helper("mine.abs %x"), raised=helper("stablehlo.negate %x"))
    assert timeline.first_difference().name == "After raised"
    assert "mine.abs" in timeline.passes[1].check.reason


@pytest.fixture
def mlir_opt():
    return shutil.which("mlir-opt-22") or shutil.which("mlir-opt") or pytest.skip("mlir-opt is not installed")


ARITHMETIC = """func.func @main(%x: i32) -> i32 {
  %a = arith.addi %x, %x : i32
  %b = arith.addi %x, %x : i32
  %r = call @twice(%a, %b) : (i32, i32) -> i32
  return %r : i32
}
func.func private @twice(%a: i32, %b: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %a, %zero : i32
  %r = arith.muli %sum, %b : i32
  return %r : i32
}"""


def test_real_pipeline(mlir_opt):
    pipeline = [mlir_opt, "--pass-pipeline=builtin.module(symbol-dce,func.func(cse,canonicalize),inline)"]
    timeline = explorer.passes(explorer.parse(ARITHMETIC), pipeline)
    assert timeline.first_difference() is None
    listed = [(each.name.split()[1], each.changed, each.verdict) for each in timeline.passes[1:]]
    assert listed[:2] == [("CSE", ["main"], "same"), ("Canonicalizer", ["twice"], "same")]
    assert {verdict for *_, verdict in listed} == {"same"}
    assert len(timeline.every_pass) > len(timeline.passes)


def test_tool_that_fails_or_is_absent_is_reported(mlir_opt):
    module = explorer.parse(ARITHMETIC)
    with pytest.raises(InputError, match="no-such-pass"):
        explorer.passes(module, f"{mlir_opt} --no-such-pass")
    with pytest.raises(InputError, match="cannot be started"):
        explorer.passes(module, "no-such-opt --cse")


def test_tool_that_hangs_is_cancelled():
    with pytest.raises(InputError, match="cancelled"):
        run_pipeline(explorer.parse(ARITHMETIC), [sys.executable, "-c", "import time; time.sleep(600)"], lambda: True)


@pytest.mark.parametrize(
    ("system", "arguments", "words"),
    [
        ("nt", r'"C:\Program Files\x" --p="a(b, c)" D:\new#1', r"C:\Program Files\x|--p=a(b, c)|D:\new#1"),
        ("nt", "'-p=builtin.module(cse)'", "-p=builtin.module(cse)"),
        ("posix", r"my\ file 'a b' c#d", "my file|a b|c#d"),
    ],
)
def test_command_is_split_as_its_system_would(monkeypatch, system, arguments, words):
    module, echo = explorer.parse(ARITHMETIC), "import sys; sys.exit('|'.join(sys.argv[1:-5]))"
    with pytest.raises(InputError) as failure, monkeypatch.context() as patch:
        patch.setattr(os, "name", system)
        run_pipeline(module, f'"{sys.executable}" -c "{echo}" {arguments}')
    assert failure.value.problem.message == f"it ended with status 1: {words}"


@pytest.mark.parametrize(
    ("line", "offer"),
    [
        ("tf-opt %s -split-input-file -tf-lower \\\n// RUN: -cse 2>&1 | FileCheck %s", "tf-opt -tf-lower -cse"),
        ("mlir-opt -pass-pipeline='builtin.module(cse)' %s", "mlir-opt '-pass-pipeline=builtin.module(cse)'"),
        ("touch made", ""),
    ],
)
def test_run_line_is_offered(line, offer):
    assert offered_command(Source(f"// RUN: {line}\n")) == offer
