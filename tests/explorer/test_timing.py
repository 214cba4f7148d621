import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

import explorer
from explorer.cli.main import app

LAYER = ("x: 64x96xf32, w: 96x80xf32", "p = tf.MatMul(x, w) : 64x80xf32", "t = tf.Tanh(p) : 64x80xf32")
NAMES = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "=cmd|<b>&\\n kernel" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"""


def test_timings_count_operations_and_bytes_and_take_medians(device, function):
    result = explorer.prepare(function(*LAYER), device=device).measure(repeats=5)
    product, tanh = result.timings
    assert (product.flops, product.bytes) == (2 * 64 * 96 * 80, 4 * (64 * 96 + 96 * 80 + 64 * 80))
    assert (tanh.flops, tanh.bytes) == (64 * 80, 8 * 64 * 80)
    samples = [run.pieces[0].execution.spans[0][1] for run in result.runs]
    assert (len(samples), product.seconds) == (5, np.median(samples))
    assert product.spread == pytest.approx(np.subtract(*np.percentile(samples, [75, 25])))
    assert sum(product.spans[0]) <= tanh.spans[0][0] + 1e-9
    assert 0 < result.costs.kernels < result.costs.run


def test_fused_group_has_one_timing_that_names_its_members(device, function):
    (timing,) = explorer.run(function(*LAYER), device=device, fuse=True).timings
    assert [op.name for op in (timing.op, *timing.fused)] == ["tf.MatMul", "tf.Tanh"]
    assert timing.source.count("kernel void") == 1


def test_runs_side_by_side_pair_the_ops_that_stayed(each_device, function):
    other = function(*LAYER[:2], "t = tf.Relu(p) : 64x80xf32")
    before, after = (explorer.run(module, device=each_device) for module in (function(*LAYER), other))
    names = {tuple(timing and timing.op.name for timing in pair) for pair in after.beside(before)}
    assert names == {("tf.MatMul", "tf.MatMul"), ("tf.Tanh", None), (None, "tf.Relu")}


def test_names_stay_text_in_every_export(device, tmp_path):
    result, name = explorer.run(explorer.parse(NAMES), device=device), "=cmd|<b>&\n kernel"
    for suffix in ("csv", "json", "svg", "cl"):
        result.save_timings(tmp_path / f"t.{suffix}")
    with (tmp_path / "t.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["name"], float(row["seconds"])) == (f"'{name}", result.seconds)
    _, event = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert (event["args"]["name"], event["dur"]) == (name, pytest.approx(result.seconds * 1e6))
    assert any("=cmd|<b>&" in text for text in ElementTree.parse(tmp_path / "t.svg").getroot().itertext())
    assert (tmp_path / "t.cl").read_text().partition("\n")[2] == result.timings[0].source


def test_command_line_holds_ops_to_the_roofline_and_to_another_device(device, function, tmp_path):
    (tmp_path / "f.mlir").write_text(function(*LAYER).to_text())

    def irx(*options):
        return json.loads(CliRunner().invoke(app, ["run", str(tmp_path / "f.mlir"), "--json", *options]).stdout)

    report = irx("--roofline")
    assert report["timings"][0]["flops"] / report["timings"][0]["seconds"] < 10 * report["roofline"]["flops"]
    assert {(p["before"]["where"], p["after"]["where"]) for p in irx("--beside-device=reference")} == {
        ("host", "device")
    }


def test_timing_names_the_scope_that_the_op_was_exported_from():
    timings = explorer.run(explorer.load(explorer.sample("attention.mlir"))[0], device="reference").timings
    assert {timing.scope for timing in timings} == {"project", "scores", "softmax", ""}


@pytest.mark.parametrize("option", ["--save=r.inputs.npz", "--reproducer=r.mlir"])
def test_run_does_not_write_over_its_inputs(function, tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.mlir").write_text(function("x: 2xf32", "r = tf.Neg(x) : 2xf32").to_text())
    np.savez("r.inputs.npz", x=[1, 2])
    done = CliRunner().invoke(app, ["run", "f.mlir", "--device=reference", "--input=r.inputs.npz", option])
    assert "overwrite its own input" in str(done.exception)
    assert np.load("r.inputs.npz")["x"].tolist() == [1, 2]
