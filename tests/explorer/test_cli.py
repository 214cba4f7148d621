import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import explorer
import samples

IRX = shutil.which("irx", path=Path(sys.executable).parent)
SAMPLE, RULES = samples.files_of(samples.FIRST)


def irx(*arguments, **options):
    return subprocess.run([IRX, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)


def test_stats_from_standard_input():
    counts = json.loads(irx("stats", "-", "--json", input=SAMPLE.read_text()).stdout)
    assert (counts["total"], counts["ops"]["tf.ResourceScatterAdd"]) == (8, 1)


def test_stats_imports_nothing_heavy():
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from explorer.cli.main import main; main()"
    )
    imported = subprocess.run(
        [sys.executable, "-c", script, "stats", SAMPLE], capture_output=True, text=True
    ).stdout.split()
    assert "ir.mlir.reader" in imported
    assert {"numpy", "PySide6", "pyopencl"}.isdisjoint(imported)


def test_print():
    assert irx("print", SAMPLE).stdout == SAMPLE.read_text()
    assert '"func.return"(%result)' in irx("print", SAMPLE, "--generic").stdout


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<svg"), ("dot", b"digraph")])
def test_draw(tmp_path, suffix, start):
    assert irx("draw", SAMPLE, "-o", tmp_path / f"out.{suffix}").returncode == 0
    picture = (tmp_path / f"out.{suffix}").read_bytes()
    assert picture.startswith(start)
    assert b"ResourceScatterAdd" in picture


@pytest.mark.slow
def test_rewrite_exits_1_on_a_difference_and_prints_ir_that_reads_back():
    done = irx("rewrite", SAMPLE, "--rules", RULES, "--check")
    assert done.returncode == 1
    assert "repeated index" in done.stdout
    assert "tf.TensorScatterUpdate" in [op.name for op in explorer.parse(done.stdout).walk()]
    assert irx("rewrite", SAMPLE, "--rules", RULES).returncode == 0
    steps = json.loads(irx("rewrite", SAMPLE, "--rules", RULES, "--check", "--json").stdout)["steps"]
    assert (steps[1]["example"]["before"], steps[1]["example"]["after"]) == ([1], [0])


@pytest.mark.slow
def test_run_and_devices(device):
    report = json.loads(irx("run", samples.FOLDER / "attention.mlir", "--json").stdout)
    assert (report["device"], report["agrees_with_reference"]) == (str(device), True)
    assert sum(timing["where"] == "device" for timing in report["timings"]) > 10
    assert "agrees with the reference" in irx("run", SAMPLE).stdout
    assert [line.split()[0] for line in irx("devices").stdout.splitlines()][-1] == "reference"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["stats", "-"], "<stdin>:1:6: error: expected an operation"),
        (["stats", "absent.mlir"], "absent.mlir: error: No such file"),
        (["draw", SAMPLE, "-o", "no/such/folder.svg"], "folder.svg: error: No such file"),
        (["draw", SAMPLE, "-o", "out.bmp"], "expected a name that ends in"),
        (["run", SAMPLE, "--part", "4"], "there is no part 4"),
    ],
)
def test_bad_input_exits_2_with_no_traceback(tmp_path, arguments, expected):
    done = irx(*arguments, input="%0 = ?", cwd=tmp_path)
    assert done.returncode == 2
    assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_diff(tmp_path):
    (tmp_path / "new.mlir").write_text(SAMPLE.read_text().replace('"counts"', '"sums"').replace("%bins", "%rows"))
    done = irx("diff", SAMPLE, "new.mlir", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.splitlines()[:2] == [
        "~ new.mlir:5: tf.VarHandleOp %counts",
        '    shared_name: "counts" → "sums"',
    ]
    assert irx("diff", SAMPLE, SAMPLE).returncode == 0


def test_rewrite_answers_why_not_and_stays_readable_as_ir():
    done = irx(
        "rewrite",
        SAMPLE,
        "--rules",
        RULES,
        "--steps",
        0,
        "--why-not",
        "ScatterAddAsFetchAndStore",
        "--at",
        6,
        "--matches",
        "--stats",
    )
    assert "this is tf.ResourceScatterAdd, the pattern wants tf.TensorScatterAdd" in done.stdout
    assert "1. ScatterAddOnTensor on tf.ResourceScatterAdd, line 6: $variable = %counts" in done.stdout
    assert (done.returncode, explorer.parse(done.stdout).problems) == (0, [])


@pytest.mark.slow
def test_rewrite_picks_disables_and_breaks():
    def rules_of(*options):
        done = irx("rewrite", samples.of_pack("lower-tf"), "--rules", "lower-tf", "--json", *options)
        return [step["rule"] for step in json.loads(done.stdout)["steps"]]

    assert rules_of("--pick", 2, "--break", "tf.Relu6") == ["DivNoNanAsSelection", "Relu6AsClamp"]
    assert rules_of("--only", "Relu6AsClamp", "--only", "ReluAsMaximum", "--disable", "ReluAsMaximum") == [
        "Relu6AsClamp"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rules", "no-such-pack"], "one of these packs: canonicalize"),
        (["--rules", RULES, "--disable", "Nope"], "no rule named Nope"),
        (["--rules", RULES, "--pick", 5], "no match 5"),
        (["--rules", RULES, "--export", RULES], "overwrite its own input"),
        ([], "give --rules or --pipeline"),
    ],
)
def test_rewrite_refuses(options, message):
    done = irx("rewrite", SAMPLE, *options)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_rewrite_finds_the_pass_that_changed_the_results(function):
    dumps = (
        f"// -----// IR Dump After {op} //----- //\n{function('a: f32', f'r = tf.{op}(a) : f32').to_text()}"
        for op in ("Abs", "Abs", "Neg")
    )
    done = irx("rewrite", "-", "--check", input="".join(dumps))
    assert done.returncode == 1
    assert "2. After Neg on @main +1 −1: differs" in done.stdout
