import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import explorer
from explorer.rewriting.packs import pack_summaries
from ir import plugins
from ir.files.text_file import has_binary_name

IRX = [sys.executable, "-c", "from explorer.cli.main import main; main()"]
PIX = "[ir_explorer.dialects]\npix = pix_dialect:DIALECT\n[ir_explorer.packs]\npix-simplify = pix_dialect:PATTERNS\n"
NEEDS_A_HELPER = """
def IsLucky : Constraint<CPred<"isLucky($0)">>;
def Drop : Pat<(TF_NegOp $x), (replaceWithValue $x), [(IsLucky $x)]>;
"""


@pytest.fixture
def install(tmp_path, monkeypatch, pix):
    """Installs a package as pip would. The module `pix_dialect` is always there to be named."""
    site = tmp_path / "site"
    shutil.copytree(pix, site / "pix_dialect")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])))
    monkeypatch.setattr(plugins, "_failures", [])

    def install(package, entry_points, code=""):
        (site / f"{package}-1.0.dist-info").mkdir()
        (site / f"{package}-1.0.dist-info" / "entry_points.txt").write_text(entry_points)
        (site / f"{package}.py").write_text(code)

    yield install
    for name, module in list(sys.modules.items()):
        if Path(getattr(module, "__file__", None) or "").is_relative_to(site):
            del sys.modules[name]


def opaque(module):
    return {op.name for op in module.walk() if op.is_opaque}


def test_a_plug_in_is_imported_only_for_its_own_ops(install, pix):
    install("pixie", PIX)
    assert pack_summaries()["pix-simplify"] == "From the plug-in pixie"
    explorer.rewrite(explorer.load(explorer.sample("scatter_add.mlir"))[0], explorer.load_rules("canonicalize"))
    assert "pix_dialect" not in sys.modules
    assert not opaque(explorer.load(pix / "fade.mlir")[0])
    assert not opaque(explorer.parse((pix / "fade.mlir").read_text()))


def test_a_plug_in_s_pack_is_checked_by_its_meanings(install, pix):
    install("pixie", PIX)
    trace = explorer.rewrite(explorer.load(pix / "fade.mlir")[0], explorer.load_rules("pix-simplify"), check=True)
    assert [step.verdict for step in trace.steps] == ["same", "differs"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise SystemExit(3)", "SystemExit"),
        ("import no_such_module", "no_such_module"),
        ("", "no attribute 'DIALECT'"),
        ("DIALECT = 'Ops.td'", "expected explorer.plugins.Files, not str"),
        ("from explorer.plugins import Files\nDIALECT = Files('Gone.td')", "Gone.td"),
    ],
)
def test_a_broken_dialect_is_named_once_and_the_rest_works(install, caplog, code, reason):
    install("pixie", PIX)
    install("bad", "[ir_explorer.dialects]\nbad = bad:DIALECT", code)
    text = "%0 = bad.one 1 : f32\n%1 = bad.two 2 : tensor<f32>\n%2 = pix.invert %1 : tensor<f32>"
    assert opaque(explorer.parse(text)) == opaque(explorer.parse(text)) == {"bad.one", "bad.two"}
    (message,) = caplog.messages
    assert "the plug-in bad (bad = bad:DIALECT in ir_explorer.dialects)" in message and reason in message


def test_damaged_metadata_and_a_second_claim_to_a_name_hide_nothing_else(install, pix, caplog):
    install("a", "[ir_explorer.dialects]\nno equals sign")
    install("b", PIX)
    install("c", "[ir_explorer.dialects]\npix = c:NOTHING")
    assert not opaque(explorer.load(pix / "fade.mlir")[0])
    assert "a is left out" in caplog.text and "as b has the same name" in caplog.text


def test_a_broken_pack_is_an_error_for_whoever_asks_for_it(install):
    install("bad", "[ir_explorer.packs]\nworse = bad:PACK\ncanonicalize = bad:PACK", "1 / 0")
    with pytest.raises(explorer.InputError, match=r"the plug-in bad .*ZeroDivisionError"):
        explorer.load_rules("worse")
    assert explorer.load_rules("canonicalize")


def test_a_helper_is_imported_when_a_pattern_calls_it(install, rules, function):
    install("luck", "[ir_explorer.helpers]\nisLucky = luck:is_lucky", "def is_lucky(x): return x.type.shape == (7,)")
    rules("def : Pat<(TF_NegOp $x), (replaceWithValue $x)>;")
    assert "luck" not in sys.modules
    modules = [function(f"x: {size}xf32", f"r = tf.Neg(x) : {size}xf32") for size in (7, 13)]
    assert [len(explorer.rewrite(module, rules(NEEDS_A_HELPER)).steps) for module in modules] == [1, 0]


def test_a_broken_helper_is_missing(install, rules, caplog):
    install("luck", "[ir_explorer.helpers]\nisLucky = luck:is_lucky", "is_lucky = 7")
    assert rules(NEEDS_A_HELPER)[0].missing == ["isLucky"]
    assert "expected a function, not int" in caplog.text


def test_a_format_is_converted_alone_and_in_a_folder(install, tmp_path):
    code = """def read(path): return "\\n".join(f'"x.{word}"() : () -> ()' for word in path.read_text().split())"""
    install("words", "[ir_explorer.formats]\nwords = words:read\nmlir = words:read", code)
    assert explorer.load(explorer.sample("scatter_add.mlir")) and "words" not in sys.modules
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps" / "a.WORDS").write_text("one two")
    (tmp_path / "dumps" / "b.words").write_text("one two")
    for path in (tmp_path / "dumps", tmp_path / "dumps" / "a.WORDS"):
        assert [op.name for op in explorer.load(path)[0].op.children()] == ["x.one", "x.two"]
    assert has_binary_name(Path("a.words"))  # So the window does not save MLIR over it.


@pytest.mark.parametrize(
    ("code", "reason"),
    [("1 / 0", "cannot be loaded"), ("def read(path): 1 / 0", "cannot convert"), ("def read(path): pass", "NoneType")],
)
def test_a_format_that_fails_names_the_file_and_the_plug_in(install, tmp_path, code, reason):
    install("words", "[ir_explorer.formats]\nwords = words:read", code)
    (tmp_path / "a.words").write_text("")
    with pytest.raises(explorer.InputError, match=rf"a\.words: error: the plug-in words .*{reason}"):
        explorer.load(tmp_path / "a.words")


def test_the_working_folder_is_not_searched(tmp_path, monkeypatch):
    (tmp_path / "x-1.dist-info").mkdir()
    (tmp_path / "x-1.dist-info" / "entry_points.txt").write_text(PIX)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", ".", *sys.path])
    assert "pix" not in plugins.entry_points("dialects")


@pytest.mark.slow
def test_irx_plugins_tries_each_entry_point(install):
    install("pixie", PIX)
    install("bad", "[ir_explorer.formats]\nmlir = os:getcwd\n[ir_explorer.helpers]\nf = bad:f")
    done = subprocess.run([*IRX, "plugins", "--json"], capture_output=True, text=True)
    entries = [entry for entry in json.loads(done.stdout) if entry["package"] != "ir-explorer"]
    faults = {entry["name"]: bool(entry["fault"]) for entry in entries}
    assert (done.returncode, faults) == (2, {"pix": False, "pix-simplify": False, "f": True, "mlir": True})
