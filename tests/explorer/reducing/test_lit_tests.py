"""Runs the lit tests that a reduction writes, on the output of a faulty tool and on that of a right one."""

import shutil
import subprocess
import sysconfig

import pytest

import explorer
from explorer.reducing.lit_test import lit_test

OUTPUT = """\
#map = affine_map<(d0) -> (d0)>
module {
  memref.global "private" constant @w : memref<1x2xi32> = dense<[[3, 1]]>
  func.func @main(%arg0: i32, %arg1: i1) -> i32 {
    %0 = arith.addi %arg0, %arg0 : i32 loc("in.mlir":3:5)
    %c-1_i32 = arith.constant -1 : i32
    %1 = arith.subi %c-1_i32, %0 : i32
    %2 = arith.extsi %arg1 : i1 to i3
    cf.cond_br %arg1, ^bb1, ^bb2
  ^bb1:  // pred: ^bb0
    return %0 : i32
  ^bb2:  // pred: ^bb0
    return %1 : i32
  }
}
"""
CHANGES = {
    "a global": ("[3, 1]", "[3, -1]"),
    "an alias": ("-> (d0)", "-> (d0 + 1)"),
    "an added op": ("    %2 = arith.extsi %arg1 : i1 to i3\n", ""),
    "a dropped op": ("    cf.cond_br", "    cf.assert %arg1\n    cf.cond_br"),
    "operands": ("%c-1_i32, %0", "%0, %c-1_i32"),
    "successors": ("^bb1, ^bb2", "^bb2, ^bb1"),
    "the end of a line": ("to i3\n", "to i32\n"),
}


@pytest.fixture
def passes(tmp_path):
    """Says whether a test of OUTPUT passes if the tool prints some text."""
    filecheck = shutil.which("FileCheck") or shutil.which("filecheck", path=sysconfig.get_path("scripts"))
    test = tmp_path / "test.mlir"
    test.write_text(lit_test(OUTPUT, OUTPUT, ["my-opt", "--pass"], "it is wrong", None))
    options = test.read_text().partition("not FileCheck %s")[2].partition("<")[0].split()
    return lambda text: subprocess.run([filecheck, test, *options], input=text.encode(), capture_output=True).returncode


def test_the_faulty_output_fails_whatever_its_names_and_its_file(passes):
    assert not passes(OUTPUT.replace("%0", "%sum").replace("#map", "#map7").replace('in.mlir":3', 'test.mlir":30'))


@pytest.mark.parametrize("change", CHANGES)
def test_an_output_that_is_mended_passes(passes, change):
    assert passes(OUTPUT.replace(*CHANGES[change]))


def test_an_output_that_was_cut_from_a_dump_is_also_judged_by_its_results(tmp_path):
    def program(number):
        return explorer.parse(f"func.func @main() -> f32 {{\n%c = arith.constant {number} : f32\nreturn %c : f32\n}}")

    explorer.reduce(program("0.5"), program("2.0")).save_lit_test(test := tmp_path / "test.mlir", "my-opt --pass")
    assert "// RUN: my-opt %s --pass > %t\n" in test.read_text()
    assert "// RUN: irx reduce %s %t\n" in test.read_text()
    assert explorer.reduce(test, program("2.000000e+00")).check.verdict == "differs"
    with pytest.raises(explorer.InputError, match="nothing to reduce"):
        explorer.reduce(test, program("5.000000e-01"))
