import shlex
import sys

import pytest

import explorer
from explorer.cli.main import main
from explorer.running.lowering import LoweredSubgraph
from explorer.session.running.snapshot import Snapshot
from ir.analysis.subgraph import Subgraph

NEGATES = 'meaning("toy.neg")(lambda x: -x)'
LOWERS_NEG = "def : Pat<(Toy_NegOp $x), (StableHLO_NegOp $x)>;"


@pytest.fixture(params=["python", "tablegen"])
def dialect(request, python, tablegen):
    return python(NEGATES) if request.param == "python" else tablegen(LOWERS_NEG)


@pytest.fixture
def log(tmp_path):
    def write(*op_names):
        dumps = (
            f"// -----// IR Dump {'After' if number else 'Before'} Pass{number} //----- //\n"
            "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
            f'  %0 = "{name}"(%x) : (tensor<4xf32>) -> tensor<4xf32>\n  return %0 : tensor<4xf32>\n}}\n'
            for number, name in enumerate(op_names)
        )
        (tmp_path / "passes.log").write_text("".join(dumps))
        return tmp_path / "passes.log"

    return write


@pytest.fixture
def exit_status(monkeypatch):
    """Runs the `RUN` line of an exported test."""

    def run(test):
        line = test.read_text().partition("RUN: ")[2].partition("\n")[0]
        words = [word.replace("%s", str(test)).replace("%S", str(test.parent)) for word in shlex.split(line)]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def test_a_wrong_pass_is_caught_and_exported(dialect, log, tmp_path, exit_status):
    path = log("toy.neg", "stablehlo.abs")
    assert explorer.passes(path).first_difference() is None
    timeline = explorer.passes(explorer.load(path, [dialect]))
    assert timeline.first_difference().number == 1
    timeline.save_test(tmp_path / "test.mlir")
    assert exit_status(tmp_path / "test.mlir") == 1


def test_a_pass_that_lowers_as_the_patterns_do_says_that_it_trusts_them(dialect, log):
    timeline = explorer.passes(explorer.load(log("toy.neg", "stablehlo.negate"), [dialect]))
    assert timeline.first_difference() is None
    check = timeline.passes[-1].check
    assert check.verdict == "same"
    assert check.reason.endswith("taking the lowering of toy.neg as right") == (dialect.suffix == ".td")


def test_a_pass_is_not_blamed_for_a_meaning_that_fails(python, log):
    meanings = python('meaning("toy.neg")(lambda x: x.reshape(5))')
    timeline = explorer.passes(explorer.load(log("stablehlo.negate", "toy.neg"), [meanings]))
    assert timeline.first_difference() is None
    assert "meanings.py:2" in timeline.passes[-1].check.reason


@pytest.mark.parametrize("is_among_rules", [False, True])
def test_an_exported_step_loads_its_meanings(python, tablegen, program, tmp_path, exit_status, is_among_rules):
    meanings, wrong = python(NEGATES), tablegen("def Drop : Pat<(Toy_NegOp $x), (replaceWithValue $x)>;")
    dialects, rules = ([], [wrong, meanings]) if is_among_rules else ([meanings], [wrong])
    trace = explorer.rewrite(program('%r = "toy.neg"(%x) : U', *dialects), explorer.load_rules(rules), check=True)
    trace.save_test(tmp_path / "test.mlir")
    assert exit_status(tmp_path / "test.mlir") == 1
    with pytest.raises(explorer.InputError):
        trace.save_test(meanings)


def test_a_snapshot_keeps_the_meanings(dialect, program):
    module = program('%r = "toy.neg"(%x) : U', dialect)
    op = next(op for op in module.walk() if op.name == "toy.neg")
    snapshot = Snapshot(module, Subgraph([op], op.results))
    module.dialects = ()
    module.use_extensions(())
    assert LoweredSubgraph(snapshot.module, snapshot.subgraph).names == ["%r"]
