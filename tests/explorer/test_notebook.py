import json
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from types import SimpleNamespace

import nbformat
import pytest

import explorer
import samples
from explorer.naming import keys_of
from explorer.notebook import files, rendering
from explorer.notebook.cell_list import CellList
from explorer.notebook.cells import MOST_PRINTED, Cell
from explorer.notebook.jupyter.server import kernels_at
from explorer.notebook.kernel import displays, magics
from ir.text.source import Source

FOREIGN = {
    "nbformat": 4,
    "nbformat_minor": 4,
    "metadata": {"widgets": {"state": [1]}, "kernelspec": {"name": "julia", "display_name": "Julia"}},
    "theirs": True,
    "cells": [
        {"cell_type": "hologram", "metadata": {"depth": 3}, "source": ["a\n", "b"], "extra": [None]},
        {
            "cell_type": "code",
            "execution_count": 7,
            "metadata": {"tags": ["x"]},
            "source": ["1"],
            "outputs": [{"output_type": "display_data", "metadata": {}, "data": {"application/x-new+json": {"a": 1}}}],
        },
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("sample", samples.notebooks(), ids=lambda path: path.stem)
def test_sample_runs_in_jupyter_without_qt(sample, tmp_path):
    notebook = nbformat.read(sample, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("import sys\nassert 'PySide6' not in sys.modules"))
    nbformat.write(notebook, tmp_path / "n.ipynb")
    jupyter = shutil.which("jupyter", path=sys.prefix + "/bin") or "jupyter"
    done = subprocess.run([jupyter, "execute", "--inplace", "n.ipynb"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kinds = {
        kind
        for cell in nbformat.read(tmp_path / "n.ipynb", 4).cells
        for out in cell.get("outputs", ())
        for kind in out.get("data", ())
    }
    assert {"image/svg+xml", "text/html"} <= kinds


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_notebook_from_elsewhere_keeps_what_we_do_not_understand(tmp_path, encoding):
    (path := tmp_path / "n.ipynb").write_text(json.dumps(FOREIGN), encoding)
    book = CellList(files.read(path))
    book.append([Cell.new("2")])
    files.write(path, book.content())
    saved = json.loads(path.read_text())
    assert "id" not in saved["cells"].pop()
    assert saved == FOREIGN
    assert "cannot be shown" in next(rendering.parts_of(book.cells[1]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "cells": [,]}', "n.ipynb:2:12"),
        ("[]", "not a notebook"),
        ('{"nbformat": 4, "metadata": {}, "cells": [1]}', "not a notebook"),
        ('{"nbformat": 9}', "not a notebook"),
    ],
)
def test_file_that_is_no_notebook_is_refused(tmp_path, text, message):
    (tmp_path / "n.ipynb").write_text(text)
    with pytest.raises(explorer.InputError, match=message):
        files.read(tmp_path / "n.ipynb")


def test_exported_page_runs_and_loads_nothing():
    html = '<script>x()</script><img src="//far/a.png" onerror="x()"><link href="//far/b"><p style="background: url(//far/c)">kept</p><iframe src="//far/d"></iframe>'
    svg = '<svg xmlns="http://www.w3.org/2000/svg"><image href="//far/e"/></svg>'
    code, prose = Cell.new("'</pre><script>'"), Cell.new(f"![](//far/f) ![](attachment:a)\n\n{html}", "markdown")
    prose.data["attachments"] = {"a": {"image/png": "iVBORw0KGgo="}}
    code.set_outputs(
        [{"output_type": "display_data", "data": data} for data in ({"text/html": html}, {"image/svg+xml": svg})]
    )
    page = rendering.page("<script>", [code, prose])
    assert not re.search("<script|//far|onerror|svg\\+xml", page)
    assert (page.count("kept"), page.count('src="data:image/png;base64,iVBORw0KGgo="')) == (2, 1)


def test_names_stay_text_in_outputs(rules):
    node = 'node {{ name: "{}" op: "{}" {} attr {{ key: "{}" value {{ type: DT_FLOAT }} }} }}\n'.format
    module = explorer.parse(
        node("<script>&x", "Placeholder", "", "dtype") + node("<script>&", "Neg", 'input: "<script>&x"', "T")
    )
    trace = explorer.rewrite(module, rules("def R : Pat<(TF_NegOp $x), (TF_AbsOp $x)>;"), check=True)
    bundles = (
        displays.of_module(module),
        displays.of_trace(trace),
        displays.of_result(explorer.run(module, device="reference")),
    )
    for bundle in bundles:
        assert "&lt;script&gt;&amp;" in bundle.get("image/svg+xml", bundle["text/html"])
        assert "<script" not in "".join(bundle.values())


def test_picture_has_a_form_that_an_untrusted_notebook_shows(function):
    module = function("x: 2xf32", "r = tf.Neg(x) : 2xf32")
    for bundle in (displays.of_module(module), displays.of_result(explorer.run(module, device="reference"))):
        encoded = re.fullmatch(r'<img src="data:image/svg\+xml;base64,(\S+)" alt="[^"]+">', bundle["text/html"])[1]
        assert b64decode(encoded).decode() == bundle["image/svg+xml"]


def test_windows_folder_keeps_its_backslashes_in_a_cell_of_rules(monkeypatch):
    shell, folders = SimpleNamespace(user_ns={}), []
    with monkeypatch.context() as patch:
        patch.setattr(os, "name", "nt")
        magics._run_cell(shell, "td", "rules", lambda _, given: folders.extend(given), r'-I C:\src -I "D:\my td\"', "")
    assert folders == [r"C:\src", "D:\\my td\\"]


def test_long_trace_is_summarized_and_still_shows_the_step_that_differs(rules, function):
    lines = [f"v{k + 1} = tf.{'Abs' if k == 0 else 'Neg'}(v{k}) : 2xf32" for k in range(40)]
    patterns = rules(
        "def A : Pat<(TF_AbsOp $x), (TF_ReluOp $x)>;\ndef N : Pat<(TF_NegOp $x), (TF_SubOp (TF_ZerosLikeOp $x), $x)>;"
    )
    trace = explorer.rewrite(function("v0: 2xf32", *lines), patterns, check=True)
    text, html = trace.module.to_text(), displays.of_trace(trace)["text/html"]
    assert "counter-example" in html and "more are not shown" in html
    assert trace.module.to_text() == text


def test_endless_printing_keeps_its_start_and_its_end():
    cell = Cell.new()
    for text in ("first\n", *["x" * 99_999 + "\n"] * 50, "last\n"):
        cell.add_output({"output_type": "stream", "name": "stdout", "text": text})
    (output,) = cell.outputs
    assert (
        len(output["text"]) <= MOST_PRINTED and output["text"].startswith("first") and output["text"].endswith("last\n")
    )


def test_token_is_not_sent_in_the_clear():
    with pytest.raises(explorer.InputError, match="plain http"):
        kernels_at("http://gpu.invalid:8888/?token=secret")


def test_every_op_has_a_key_that_finds_it_again():
    for path in samples.programs():
        module = explorer.load(path)[0]
        keys = keys_of(module, set(module.walk()))
        assert explorer.select(module, *keys.values()) == list(module.walk())


def test_parse_takes_objects_that_have_text_and_networkx_gets_every_use(function):
    text = function("x: 2xf32", "n = tf.Neg(x) : 2xf32", "r = tf.Mul(n, n) : 2xf32").to_text()
    lowered = SimpleNamespace(compiler_ir=None, as_text=lambda debug_info: text)
    graph = explorer.parse(lowered).to_networkx()
    assert [(a.name, b.name, k) for a, b, k in graph.edges] == [
        ("tf.Neg", "tf.Mul", 0),
        ("tf.Neg", "tf.Mul", 1),
        ("tf.Mul", "func.return", 0),
    ]
    with pytest.raises(explorer.InputError, match="not int"):
        explorer.parse(3)


def test_lit_test_of_a_pattern_from_a_cell_fails_on_its_own(function, tmp_path):
    rules = explorer.load_rules(Source("def R : Pat<(TF_NegOp $x), (TF_AbsOp $x)>;", "<rules>.td"))
    explorer.rewrite(function("x: 2xf32", "r = tf.Neg(x) : 2xf32"), rules, check=True).save_test(tmp_path / "t.mlir")
    assert "--rules %S/t.rules.td" in (tmp_path / "t.mlir").read_text()
    again = explorer.rewrite(
        explorer.load(tmp_path / "t.mlir")[0], explorer.load_rules(tmp_path / "t.rules.td"), check=True
    )
    assert "differs" in [step.verdict for step in again.steps]
