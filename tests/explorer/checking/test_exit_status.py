import sys

import pytest

from explorer.checking import refinement
from explorer.cli import rewrite_report
from explorer.cli.main import main
from kernels.definitions import registry

NEG = 'func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n  %0 = "tf.Neg"(%x) : (tensor<4xf32>) -> tensor<4xf32>\n  return %0 : tensor<4xf32>\n}\n'
RIGHT = "def R : Pat<(TF_NegOp $x), (TF_SubOp (TF_ZerosLikeOp $x), $x)>;"


@pytest.fixture
def irx(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["irx", "rewrite", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def rewrite(irx, tmp_path):
    def run(rules):
        (tmp_path / "a.mlir").write_text(NEG)
        (tmp_path / "a.td").write_text(rules)
        return irx(tmp_path / "a.mlir", "--rules", tmp_path / "a.td", "--check")

    return run


@pytest.mark.parametrize(
    ("rules", "status", "ending"),
    [
        (RIGHT, 0, "Checked 1 step: 0 same, 1 edge, 0 differs, 0 unchecked."),
        ("def R : Pat<(TF_NegOp $x), (TF_AbsOp $x)>;", 1, "Checked 1 step: 0 same, 0 edge, 1 differs, 0 unchecked."),
        ("def R : Pat<(TF_NegOp $x), (TF_RandomShuffleOp $x)>;", 3, "0 differs, 1 unchecked."),
        ("def R : Pat<(TF_AbsOp $x), (TF_NegOp $x)>;", 0, "No step was taken, so nothing was checked."),
        ("def R : Pat<(TF_AbsOp $x), (TF_Misspelt $x)>;", 0, "nothing was checked."),
        ("def R : Pat<(TF_NegOp $x), (TF_Misspelt $x)>;", 3, "Left out, though its structure matches: R."),
        (RIGHT + "def L : Pat<(TF_NegOp $x), (TF_Misspelt $x)>;", 3, "Left out, though its structure matches: L."),
    ],
)
def test_steps(rewrite, rules, status, ending):
    code, out, _ = rewrite(rules)
    assert (code, out.rstrip()[-len(ending) :]) == (status, ending)


@pytest.mark.parametrize("place", ["the checker", "a definition", "the report"])
def test_fault_of_our_own_exits_2_and_says_so(rewrite, monkeypatch, place):
    def broken(*_, **__):
        raise KeyError("oops")

    if place == "a definition":
        monkeypatch.setattr(registry.OpLowering, "apply", broken)
    else:
        monkeypatch.setattr(*((refinement, "check") if place == "the checker" else (rewrite_report, "report")), broken)
    code, out, err = rewrite("def R : Pat<(TF_NegOp $x), (TF_AbsOp $x, (returnType $x))>;")
    assert (code, "a fault in IR Explorer" in out + err) == (2, True)


@pytest.mark.parametrize(
    ("first", "dumps", "status", "words"),
    [
        ("Before", [NEG, NEG.replace("%0", "%1")], 0, "Checked 1 pass: 1 same"),
        ("Before", [NEG, NEG], 0, "No pass changed the IR"),
        ("Before", [NEG], 3, "no two dumps to compare"),
        ("After", [NEG, NEG.replace("%0", "%1")], 3, "--mlir-print-ir-before-all"),
        ("Before", [NEG, NEG.replace("Neg", "Mine")], 3, "tf.Mine cannot run"),
        ("Before", [NEG, NEG.replace("Neg", "Abs")], 1, "1 differs"),
    ],
)
def test_passes(irx, write_log, first, dumps, status, words):
    code, out, _ = irx(write_log(*dumps, first=first), "--check")
    assert (code, words in out) == (status, True), out


def test_pass_is_exported_as_a_log_that_still_differs(irx, write_log, tmp_path):
    log = write_log(NEG, NEG.replace("%0", "%1"), NEG.replace("Neg", "Abs"))
    assert irx(log, "--export", tmp_path / "test.mlir")[0] == 1
    code, out, _ = irx(tmp_path / "test.mlir", "--check")
    assert (code, "Checked 1 pass: 0 same, 0 edge, 1 differs" in out) == (1, True)
