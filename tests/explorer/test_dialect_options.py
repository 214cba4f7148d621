import shlex
import subprocess
import sys

import pytest

import explorer
from explorer.meanings import meaning
from explorer.notebook import serialization

IRX = [sys.executable, "-c", "from explorer.cli.main import main; main()"]
DIALECT = ["--dialect", "PixOps.td", "--dialect", "meanings.py"]


@pytest.fixture(autouse=True)
def _in_pix(pix, monkeypatch):
    monkeypatch.chdir(pix)


def irx(*words):
    return subprocess.run([*IRX, *words], capture_output=True, text=True)


def test_the_includes_of_rules_are_enough_and_the_module_stays_as_it_was():
    module = explorer.load("fade.mlir")[0]
    trace = explorer.rewrite(module, explorer.load_rules("PixPatterns.td"))
    assert [step.rule for step in trace.steps] == ["InvertOnce", "BrightenOnce"]
    assert {str(value.type) for op in trace.module.walk() for value in op.results} == {"tensor<2x2xf32>"}
    assert sum(op.is_opaque for op in module.walk()) == 5


def test_rules_say_that_their_ops_are_opaque(pix, caplog):
    explorer.rewrite(explorer.parse(""), explorer.load_rules("PixPatterns.td"))
    assert not caplog.text
    ods = pix / "PixOps.td"
    ods.write_text(ods.read_text().replace('let assemblyFormat = "$below', "let hasCustomAssemblyFormat = 1; // "))
    explorer.rewrite(explorer.load("fade.mlir")[0], explorer.load_rules("PixPatterns.td"))
    assert "fade.mlir:6:3: warning: the rules cannot match pix.blend, whose" in caplog.text
    assert "cannot match pix.blend" in irx("rewrite", "fade.mlir", "--rules", "PixPatterns.td").stderr


def test_parse_takes_files_folders_and_functions(pix):
    (pix / "include").mkdir()
    (pix / "PixOps.td").rename("include/Inner.td")
    (pix / "Outer.td").write_text('include "Inner.td"')
    text = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n%0 = pix.invert %x : tensor<f32>\nreturn %0 : tensor<f32>\n}"
    module = explorer.parse(text, ["Outer.td", meaning("pix.invert")(lambda x: -x)], "include")
    assert explorer.run(module, [2], device="reference").outputs[0] == -2
    with pytest.raises(explorer.InputError, match=r"Gone\.td"):
        explorer.parse(text, "Gone.td")


@pytest.mark.parametrize("is_folder", [False, True])
@pytest.mark.slow
def test_passes_are_checked_with_the_dialects(pix, is_folder):
    before = (pix / "fade.mlir").read_text()
    dumps = {"0_first": before, "1_second": before.replace("at 0.25", "at 0.5")}
    path = pix / "dumps"
    if is_folder:
        path.mkdir()
        for name, text in dumps.items():
            (path / f"{name}.mlir").write_text(text)
    else:
        path.write_text("".join(f"// -----// IR Dump After {n} (x) //----- //\n{text}" for n, text in dumps.items()))
    assert explorer.passes(path).first_difference() is None
    assert explorer.passes(explorer.load(path, ["PixOps.td", "meanings.py"])).first_difference().number == 1
    assert irx("rewrite", "dumps", "--check", *DIALECT).returncode == 1


@pytest.mark.slow
def test_an_exported_test_names_the_dialects():
    assert irx("rewrite", "fade.mlir", "--rules", "PixPatterns.td", *DIALECT, "--export", "t.mlir").returncode == 1
    with open("t.mlir") as file:  # noqa: PTH123
        words = shlex.split(file.readline().replace("%s", "t.mlir").replace("%S", "."))
    assert irx(*words[3:]).returncode == 1
    assert irx("rewrite", "fade.mlir", "--rules", "PixPatterns.td", *DIALECT, "--export", "PixOps.td").returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["stats", "print", "draw -o a.svg", "diff fade.mlir", "run", "rewrite --rules canonicalize"]
)
def test_every_command_loads_the_dialects(command):
    done = irx(*command.split(), "fade.mlir", "--dialect", "Gone.td", "-I", ".")
    assert (done.returncode, done.stderr) == (2, "Gone.td: error: No such file or directory\n")


def test_a_cell_sends_the_window_what_it_can_read_without_the_dialects():
    def sent(shown):
        return serialization.serializer_for(shown)(shown, ())

    module, rules = explorer.load("fade.mlir", "PixOps.td")[0], explorer.load_rules("PixPatterns.td")
    assert explorer.select(serialization.deserialize_module(sent(module)), "pix.blend")[0].get("opacity") == 0.25
    assert "under" in sent(explorer.rewrite(module, rules))["text"]  # The rules go along, and bring the syntax.
    checked = explorer.rewrite(explorer.load("fade.mlir", "meanings.py")[0], rules, check=True)
    assert sent(checked)["dumps"][2][0] == "2. BrightenOnce: differs"
