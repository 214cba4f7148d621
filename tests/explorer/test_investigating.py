import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import explorer
from explorer.cli.main import app
from explorer.running.array_files import load_named, read_input
from explorer.running.divergence import first_divergence
from kernels.primitives import scalars

LINES = "a: 3xf32", "n = tf.Neg(a) : 3xf32", "s = tf.Sqrt(n) : 3xf32", "r = tf.Exp(s) : 3xf32"


def test_first_nan_passes_over_a_fill_that_is_not_picked(each_device, function):
    fill = "nan = 0x7FC00000 : 3xf32", "c = true : i1", "p = tf.SelectV2(c, a, nan) : 3xf32"
    program = explorer.prepare(
        function(LINES[0], *fill, "n = tf.Neg(p) : 3xf32", *LINES[2:]), [[-1, 2, -3]], device=each_device
    )
    assert program.run(previews=True).first_nan.name == "tf.Sqrt"


def test_first_op_where_two_devices_part(device, function, monkeypatch):
    program = explorer.prepare(function(*LINES), [[-1, -4, -9]], device=device)
    assert first_divergence(program, "reference") is None
    monkeypatch.setitem(scalars.SCALAR_FUNCTIONS, "sqrt", scalars.ScalarFunction(1, "f", lambda x: x))
    op, reason = first_divergence(program, "reference")
    assert (op.name, reason) == ("tf.Sqrt", "%s differs in 2 elements: [1] is 2, but 4 on reference")


def test_the_rest_runs_when_an_op_cannot(function):
    module = function(*LINES[:2], "s = mine.op(n) : 3xf32", LINES[3])
    result = explorer.run(module, [1], device="reference", skip_unsupported=True)
    assert (result.names, result.outputs[0].tolist()) == (["%n"], [-1, -1, -1])
    assert [(problem.line, "mine.op" in problem.message) for problem in result.skipped] == [(3, True)]


@pytest.mark.parametrize("sample", sorted(path.name for path in Path("samples").glob("*.[mp][lb]*[rt]")))
def test_reproducer_gives_the_same_outputs(tmp_path, sample):
    program = explorer.prepare(explorer.load(f"samples/{sample}")[0], device="reference", seed=3)
    program.save_reproducer(tmp_path / "r.mlir")
    again = explorer.run(
        explorer.load(tmp_path / "r.mlir")[0], load_named(tmp_path / "r.inputs.npz"), device="reference"
    )
    for got, wanted in zip(again.outputs, program.run().outputs, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("element", ["bf16", "f8E5M2", "i4"])
def test_saved_outputs_load_as_inputs(tmp_path, function, element):
    module = function(f"a: 3x{element}", f"r = stablehlo.negate(a) : 3x{element}")
    explorer.run(module, [[1, -2, 3]], device="reference").save(tmp_path / "o.npz")
    twice = explorer.run(module, [read_input("%r", str(tmp_path / "o.npz"))], device="reference")
    assert twice.outputs[0].tolist() == [1, -2, 3]


def test_file_of_pickled_objects_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}]))
    with pytest.raises(explorer.InputError, match="not a NumPy file of numbers"):
        read_input("x", str(tmp_path / "x.npy"))


def test_command_line(tmp_path, function):
    (file := tmp_path / "f.mlir").write_text(function(*LINES).to_text())
    options = ["--device", "reference", "--input", "a=[-4, 1, 0]", "--save", str(tmp_path / "o.npz")]
    outcome = CliRunner().invoke(app, ["run", str(file), *options, "--first-nan", "--json"])
    assert (outcome.exit_code, json.loads(outcome.stdout)["line"]) == (1, 3)
    np.testing.assert_allclose(np.load(tmp_path / "o.npz")["r"], [np.exp(2), np.nan, 1], 1e-6)


def test_the_manual_lists_the_ops_that_run():
    assert CliRunner().invoke(app, ["ops"]).stdout == Path("docs/ops.md").read_text(), "run: irx ops > docs/ops.md"
