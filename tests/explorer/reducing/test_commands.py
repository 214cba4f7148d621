"""Reduces the input of a command that fails, or that miscompiles it."""

import json
import shlex
import shutil
import sys
import time

import pytest

import explorer
from explorer.cli.main import main

PROGRAM = """\
#map = affine_map<(d0) -> (d0)>
memref.global "private" constant @table : memref<8xf32> = dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]>
func.func private @scale(%x: f32, %y: f32) -> f32 {
  %0 = arith.mulf %x, %y : f32
  %1 = arith.subf %0, %y : f32
  return %1 : f32
}
func.func @other(%t: tensor<8xf32>) -> tensor<8xf32> attributes {acme.note = 1} {
  %0 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%t : tensor<8xf32>) {
  ^bb0(%out: f32):
    %1 = math.exp %out : f32
    linalg.yield %1 : f32
  } -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
func.func @main(%x: f32, %c: i1) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %table = memref.get_global @table : memref<8xf32>
  cf.cond_br %c, ^loop(%x : f32), ^end(%x : f32)
^loop(%start: f32):
  %sum = scf.for %i = %c0 to %c8 step %c1 iter_args(%acc = %start) -> (f32) {
    %v = memref.load %table[%i] : memref<8xf32>
    %r = scf.if %c -> (f32) {
      %s = func.call @scale(%acc, %v) : (f32, f32) -> f32
      %t = math.tanh %s : f32
      scf.yield %t : f32
    } else {
      scf.yield %acc : f32
    }
    scf.yield %r : f32
  }
  cf.br ^end(%sum : f32)
^end(%result: f32):
  return %result : f32
}
"""


@pytest.fixture
def tool(tmp_path):
    """Makes a command from Python lines, which find the candidate in `text`."""

    def make(*lines):
        script = tmp_path / f"tool{len(list(tmp_path.iterdir()))}.py"
        script.write_text("\n".join(["import os, re, sys, time", "text = sys.stdin.read()", *lines]))
        return [sys.executable, "-IS", str(script)]

    return make


@pytest.fixture
def irx(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["irx", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[-1]} is not installed")


def op_names(module):
    return [op.name for op in module.walk()][2:-1]


def test_a_crash_is_cut_out_of_its_blocks_loop_and_branch(tool):
    reduction = explorer.reduce(explorer.parse(PROGRAM), test=tool("if 'math.tanh' in text: os.abort()"))
    assert " ".join(reduction.to_text().split()) == "func.func @main(%arg0: f32) { %0 = math.tanh %arg0 : f32 return }"


def test_another_failure_with_the_same_status_does_not_count(tool):
    command = tool(
        "if 'arith.mulf' not in text: sys.exit('error: no product')",
        "if 'arith.subf' in text: sys.exit(f'error: cannot lower line {text.count(chr(10))}')",
    )
    assert sorted(op_names(explorer.reduce(explorer.parse(PROGRAM), test=command).before)) == [
        "arith.mulf",
        "arith.subf",
    ]


def test_a_candidate_that_hangs_is_given_up(tool):
    text = "func.func @f(%x: f32) {\n%a = math.exp %x : f32\n%b = math.sin %x : f32\nreturn\n}"
    command = tool("if 'math.exp' in text and 'math.sin' not in text: time.sleep(60)", "sys.exit('math.exp' in text)")
    start = time.monotonic()
    assert explorer.reduce(explorer.parse(text), test=command, timeout=1.5).ops == 2
    assert time.monotonic() - start < 40


def test_ops_in_an_unknown_syntax_keep_it(tool):
    text = """func.func @f(%x: tensor<64x32xf32>) -> tensor<64x32xf32> {
      %a = math.exp %x : tensor<64x32xf32>
      %b = acme.blur %a radius [5] : tensor<64x32xf32>
      %c = math.sin %b : tensor<64x32xf32>
      return %c : tensor<64x32xf32>
    }"""
    reduction = explorer.reduce(explorer.parse(text), test=tool("sys.exit('acme.blur' in text)"))
    assert (reduction.ops, "acme.blur %arg0 radius [5] : tensor<1x1xf32>" in reduction.to_text()) == (1, True)


def test_every_candidate_is_valid_for_the_real_verifier(tool, tmp_path):
    opt, log = installed("mlir-opt-22", "mlir-opt"), tmp_path / "refused"
    command = tool(
        "import subprocess",
        f"run = subprocess.run([{opt!r}], input=text, text=True, capture_output=True)",
        f"open({str(log)!r}, 'a').write(run.stderr)",
        "sys.exit('math.tanh' in text and 'scf.for' in text and 'arith.subf' in text)",
    )
    assert explorer.reduce(explorer.parse(PROGRAM), test=command).ops == 3
    assert log.read_text() == ""


def test_a_miscompile_becomes_a_log_and_a_lit_test_of_the_tools_own_output(tool, irx, tmp_path):
    wrong = tool(r"print(re.sub(r'subf (%\w+), (%\w+)', r'subf \2, \1', text))")
    source, small, test = (tmp_path / name for name in ("in.mlir", "small.log", "test.mlir"))
    source.write_text(PROGRAM)
    status, printed, _ = irx(
        "reduce", source, "--pipeline", shlex.join(wrong), "-o", small, "--lit-test", test, "--json"
    )
    assert (status, json.loads(printed)["ops"]) == (1, 1)
    assert irx("rewrite", small, "--check")[0] == 1
    assert "= arith.subf %[[ARG" in test.read_text()
    assert "RUN: irx" not in test.read_text()


def test_exit_statuses(tool, irx, tmp_path):
    source = tmp_path / "in.mlir"
    source.write_text(PROGRAM)
    assert irx("reduce", source, "--test", shlex.join(tool("pass")))[0] == 0
    assert irx("reduce", source, "--pipeline", shlex.join(tool("print('not IR')")))[0] == 3
    for options in ((), ("--test", "no-such-tool"), ("--test", ""), ("--test", "false", "-o", source)):
        assert irx("reduce", source, *options)[0] == 2
    assert source.read_text() == PROGRAM
