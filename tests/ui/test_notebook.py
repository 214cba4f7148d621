import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request

import nbformat
import platformdirs
import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QInputDialog, QMessageBox, QToolTip

import samples
from explorer.notebook.cells import Cell
from ui.notebook.outputs import PictureView, RichText

pytestmark = pytest.mark.slow

Key, SHIFT, CTRL = Qt.Key, Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class Driver:
    def __init__(self, qtbot, window, settle):
        self.qtbot, self.window, self.settle, self.notebooks = qtbot, window, settle, window.workspace.notebooks

    @property
    def book(self):
        return self.notebooks.current.book

    @property
    def sources(self):
        return [cell.source for cell in self.book.cells]

    def do(self, command):
        self.window.menus.actions[command].trigger()
        return self.settle()

    def press(self, *keys):
        for key in keys:
            target = QApplication.activePopupWidget() or QApplication.focusWidget()
            if isinstance(key, str):
                self.qtbot.keyClicks(target, key)
            else:
                self.qtbot.keyClick(target, *(key if isinstance(key, tuple) else [key]))

    def wait(self):
        self.qtbot.waitUntil(lambda: not any(cell.state for cell in self.book.cells))
        self.qtbot.waitUntil(lambda: self.window.notebook.page.is_complete)
        return self.settle()

    def start(self, source):
        self.book.append([cell := Cell.new(source)])
        self.window.notebook.page.run()
        return cell

    def run(self, source):
        """Runs a new cell, and returns what it printed, gave or raised."""
        cell = self.start(source)
        self.wait()
        return "".join(o.get("text") or o.get("ename") or o["data"]["text/plain"] for o in cell.outputs).strip()

    def answer(self, button):
        QTimer.singleShot(
            0, lambda: QApplication.activeModalWidget().button(getattr(QMessageBox.StandardButton, button)).click()
        )


@pytest.fixture
def user(qtbot, window, settle):
    driver = Driver(qtbot, window, settle)
    driver.do("notebook.show")
    return driver


@pytest.mark.parametrize("sample", samples.notebooks(), ids=lambda path: path.stem)
def test_sample_runs_in_the_window(user, window, sample, tmp_path):
    window.workspace.open([sample])
    user.settle()
    assert user.notebooks.current.executor.state == "no kernel"
    user.do("notebook.all")
    document = user.wait()
    assert all(cell.data["execution_count"] for cell in user.book.cells if cell.is_code)
    assert "error" not in [output["output_type"] for cell in user.book.cells for output in cell.outputs]
    assert window.notebook.page.findChildren(PictureView) and not window.workspace.failures
    shown = {
        "tour": lambda: [op.name for op in document.selection.ops] == ["stablehlo.dot"],
        "scatter_add": lambda: [step.verdict for step in document.steps.progress.steps] == ["same", "differs"],
        "why_not": lambda: document.steps.progress.last.rule == "RootOfSquare",
        "profiling": lambda: len(window.panels["Timings"].table.rows) > 5 and window.panels["Timings"].pairs.rows,
    }
    assert shown[sample.stem]()
    assert user.notebooks.current.save(tmp_path / "n.ipynb")
    nbformat.validate(json.loads((tmp_path / "n.ipynb").read_text()))


def test_jupyters_keys_edit_move_and_undo(user):
    user.press(
        "j", Key.Key_Return, "if 1:", Key.Key_Return, "x = 6 * 7", (Key.Key_Return, SHIFT), "x", (Key.Key_Return, CTRL)
    )
    user.wait()
    assert user.book.current.outputs[0]["data"]["text/plain"] == "42"
    user.press("a", "m", Key.Key_Return, "# Title", (Key.Key_Return, CTRL), (Key.Key_Up, CTRL | SHIFT))
    written = ["import explorer", "# Title", "if 1:\n    x = 6 * 7", "x"]
    assert (user.sources, user.book.current.kind) == (written, "markdown")
    assert user.window.notebook.page.current.editor.isHidden()
    user.press("dd", "x", "v")
    assert user.sources == ["import explorer", "x", "if 1:\n    x = 6 * 7"]
    user.press("zzz")
    assert user.sources == written


def test_completion_help_input_figures_and_tracebacks(user, qtbot, window):
    user.run("import explorer\nalpha_one = alpha_two = 1")
    user.press("b", Key.Key_Return, "explorer.prep", Key.Key_Tab)
    qtbot.waitUntil(lambda: user.book.current.source == "explorer.prepare")
    user.press((Key.Key_Backtab, SHIFT))
    qtbot.waitUntil(lambda: "with_feeders" in QToolTip.text())
    user.press("; alpha_", Key.Key_Tab)
    qtbot.waitUntil(lambda: bool(QApplication.activePopupWidget()))
    user.press("t", Key.Key_Return)
    assert user.book.current.source == "explorer.prepare; alpha_two"

    cell = user.start("input('Who? ').upper()")
    qtbot.waitUntil(window.notebook.answer.isVisible)
    qtbot.keyClicks(window.notebook.answer, "me\r")
    user.wait()
    assert cell.outputs[0]["data"]["text/plain"] == "'ME'"

    user.run("import matplotlib.pyplot as plt\nplt.plot([1, 2]);")
    assert window.notebook.page.current.findChild(PictureView).natural_size.width() > 300
    assert user.run("h = display(1, display_id=True)\nh.update(2)") == "2"
    user.run("%%mlir\nfunc.func @f() {\n  return %nothing : f32\n}")
    assert "<module>.mlir:3:10: error" in window.notebook.page.current.findChild(RichText).toPlainText()


def test_endless_loop_is_interrupted_and_a_killed_kernel_loses_no_cell(user, qtbot, window):
    process = int(user.run("import os; os.getpid()"))
    for stop in (lambda: user.do("notebook.interrupt"), lambda: os.kill(process, signal.SIGKILL)):
        cell, after = user.start("print('started', flush=True)\nwhile True: pass"), user.start("print('never')")
        qtbot.waitUntil(lambda cell=cell: [output["text"] for output in cell.outputs] == ["started\n"])
        sources = user.sources
        stop()
        user.wait()
        assert (user.sources, cell.outputs[0]["text"], after.outputs) == (sources, "started\n", [])
    assert "kernel has stopped" in window.notebook.warning.text()
    assert user.run("os") == "NameError"


def test_cell_imports_a_module_beside_its_notebook(user, tmp_path):
    (tmp_path / "beside.py").write_text("answer = 42")
    (tmp_path / "zmq.py").write_text("raise SystemExit('the kernel must not start on this')")
    user.notebooks.current.save(tmp_path / "n.ipynb")
    assert user.run("import beside\nbeside.answer") == "42"


APP = """
import sys
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from ui.window import Window
application, window = QApplication([]), Window()
window.show()
window.workspace.open([__import__("pathlib").Path(sys.argv[1])])
def write():
    page = window.notebook.page
    QTest.keyClicks(page, "b")
    QTest.keyClicks(page.current.editor, "half_a_thought = (")
window.when_settled(write)
application.exec()
"""


def test_killed_app_loses_no_cell(user, qtbot, window, tmp_path):
    user.notebooks.current.save(path := tmp_path / "story.ipynb")
    saved = path.read_bytes()
    backups = platformdirs.user_state_path("ir-explorer") / "unsaved"
    with subprocess.Popen([sys.executable, "-c", APP, path]) as app:
        try:
            qtbot.waitUntil(
                lambda: any("a_thought = (" in kept.read_text() for kept in backups.glob(f"{app.pid}-*.json"))
            )
            user.notebooks.recover()
            user.settle()
            assert not user.notebooks.current.is_recovered  # that app is still running
        finally:
            app.kill()
    user.notebooks.recover()
    user.settle()
    assert user.sources == ["import explorer", "half_a_thought = (", ""]
    assert (user.notebooks.current.path, path.read_bytes()) == (path, saved)
    assert "recovered" in window.notebook.warning.text()


def test_closing_asks_and_a_change_on_disk_is_not_overwritten_unasked(user, qtbot, window, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "n"), ""))
    user.press(Key.Key_Return, "mine; ", (Key.Key_S, CTRL))
    (path := tmp_path / "n.ipynb").write_text(path.read_text().replace("mine", "theirs"))
    qtbot.waitUntil(lambda: "changed on disk" in window.notebook.warning.text())
    user.press("more; ")
    user.answer("Cancel")
    user.do("notebook.save")
    user.answer("Cancel")
    assert not window.close()
    qtbot.mouseClick(window.notebook.reload, Qt.MouseButton.LeftButton)
    user.settle()
    assert user.sources[0] == "theirs; import explorer"
    user.book.undo()
    assert user.sources[0] == "mine; more; import explorer"


def test_added_cell_repeats_the_picked_steps_and_the_run(user, window, tmp_path):
    node = 'node {{ name: "{}" op: "{}" {} attr {{ key: "{}" value {{ type: DT_FLOAT }} }} }}\n'.format
    odd = "a'); import os; (\\\"{x}"
    window.workspace.open_text(
        node("x", "Placeholder", "", "dtype")
        + node(odd, "Neg", 'input: "x"', "T")
        + node("b", "Neg", 'input: "x"', "T")
    )
    (tmp_path / "it's.td").write_text("def R : Pat<(TF_NegOp $x), (TF_AbsOp $x)>;")
    window.workspace.open([tmp_path / "it's.td"])
    document = user.settle()
    document.steps.forward(document.steps.progress.matches[1])
    user.settle().selection.select(op for op in document.model.module.walk() if op.name == "tf.Abs")
    document.runs.typed_inputs = {"x": "[-1, 2]"}
    user.do("run.selection")
    text = document.model.module.to_text()
    user.do("notebook.add")
    assert (
        user.run("import explorer\nseen = explorer.window()\nseen.step.verdict, seen.selection[0].name")
        == "('differs', 'tf.Abs')"
    )
    user.do("notebook.all")
    assert user.wait() is not document
    assert user.run("print(trace.module.to_text())") == text.strip()
    assert user.run("result.outputs[0].tolist()") == "[1.0, 2.0]"


def test_trace_of_python_rules_opens_as_passes(user, window):
    user.run(f"import explorer\n(module,) = explorer.load({str(samples.of_pack('sink-transposes'))!r})")
    count = user.run("trace = explorer.rewrite(module, explorer.load_rules('sink-transposes')[:1])\nlen(trace.steps)")
    user.run("explorer.show(trace)")
    assert len(user.settle().passes.timeline.dumps) == int(count) + 1 > 1


@pytest.fixture
def server(qtbot, tmp_path, request):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = [f"--port={port}", "--ip=127.0.0.1", "--allow-root", "--IdentityProvider.token=secret"]
    options += getattr(request, "param", [])
    environment = os.environ | {"FAR": "away"}

    def kernels():
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}/api/kernels?token=secret"
            ) as reply:
                return json.load(reply)
        except OSError:
            return None

    with subprocess.Popen([sys.executable, "-m", "jupyter_server", *options], cwd=tmp_path, env=environment) as process:
        try:
            qtbot.waitUntil(lambda: kernels() is not None)
            yield f"http://127.0.0.1:{port}/lab?token=", kernels
        finally:
            process.terminate()


def test_cells_run_on_a_server_and_show_their_timings_here(user, qtbot, window, server, monkeypatch, tmp_path):
    address, kernels = server
    for token in ("wrong", "secret"):
        monkeypatch.setattr(QInputDialog, "getText", lambda *_, token=token: (address + token, True))
        user.do("notebook.server")
    assert "403" in window.workspace.log.errors[0].message
    assert user.run("import explorer, os\nos.environ['FAR']") == "'away'"
    user.run("explorer.show(explorer.run(explorer.load(explorer.sample('attention.mlir'))[0], device='reference'))")
    assert "stablehlo.exponential" in [timing.op.name for timing in window.panels["Timings"].table.rows]
    window.workspace.open(samples.files_of(samples.FIRST))
    user.settle()
    user.do("notebook.add")
    assert [cell.kind for cell in user.book.cells[-3:]] == ["mlir", "rules", "python"]  # the server lacks our files
    cell = user.start("print(1, flush=True)\nwhile True: pass")
    qtbot.waitUntil(lambda: bool(cell.outputs))
    user.do("notebook.interrupt")
    user.wait()
    assert cell.outputs[-1]["ename"] == "KeyboardInterrupt"
    user.notebooks.current.save(tmp_path / "n.ipynb")
    assert "secret" not in (tmp_path / "n.ipynb").read_text()
    user.notebooks.close_all()
    qtbot.waitUntil(lambda: kernels() == [])


@pytest.fixture
def far_user(user, server):
    user.notebooks.connect(f"{server[0]}secret")
    user.settle()
    return user


def test_large_module_crosses_a_server_both_ways(far_user, window):
    text = "func.func @main() {\n  return\n}\n" + f"// {'é' * 1000}\n" * 2000  # which is 12 MB as JSON
    far_user.run("import explorer\nkept = 1")
    cell = far_user.start(f"%%mlir big\n{text}")
    far_user.wait()
    assert (cell.data["execution_count"], "image/svg+xml" in cell.outputs[0]["data"]) == (2, True)
    far_user.run("explorer.show(big)")
    assert window.workspace.document.model.module.to_text() == text
    assert far_user.run("explorer.window().module.to_text() == big.to_text(), kept") == "(True, 1)"


def test_output_of_over_100_mib_arrives_from_a_server(far_user):
    cell = far_user.start("display({'text/plain': 'large', 'application/x-bulk': 'x' * (110 << 20)}, raw=True)")
    far_user.wait()
    assert [len(output["data"]["application/x-bulk"]) for output in cell.outputs] == [110 << 20]


@pytest.mark.parametrize(
    "server", [["--ServerApp.tornado_settings={'websocket_max_message_size': 5000}"]], indirect=True
)
def test_server_with_a_lower_limit_is_named_as_the_cause(far_user, window):
    far_user.run(f"# {'x' * 6000}")
    assert "websocket_max_message_size" in window.notebook.warning.text()


SENDER = """import json
def send(**payload):
    get_ipython().kernel.raw_input("ir-explorer:" + json.dumps(["show", payload]))
"""


def test_patterns_from_a_kernel_include_no_file_of_the_windows(user, window, tmp_path, function):
    (tmp_path / "private.td").write_text("def Private : Pat<(TF_NegOp $x), (TF_AbsOp $x)>;")
    patterns = f'include "{tmp_path.as_posix()}/private.td"\ndef Own : Pat<(TF_ExpOp $x), (TF_AbsOp $x)>;'
    payload = {"name": "m.mlir", "text": function("x: 2xf32", "r = tf.Neg(x) : 2xf32").to_text()}
    payload |= {"rules": [("r.td", patterns)], "packs": [], "moves": [("advance", [1])]}
    user.run(f"{SENDER}send(**{payload!r}, top_down=False, checks=False)")
    assert {"Own", "Private"} & {rule.name for rule in window.workspace.document.rule_set.rules} == {"Own"}
    assert user.run("import explorer\nexplorer.window().step is None") == "True"


def test_name_from_a_kernel_leads_to_no_file(user, window, tmp_path):
    climb = "/.." * 30  # Windows takes these out of a path before it looks for any folder.
    user.run(f"{SENDER}send(name={climb + (tmp_path / 'private.mlir').as_posix()!r}, text='module {{}}')")
    assert str(window.workspace.document.storage.path) == "<notebook> private.mlir"


def test_trace_whose_patterns_need_an_include_opens_with_its_steps(user, window, tmp_path, function):
    (tmp_path / "base.td").write_text("class Swap<dag to> : Pat<(TF_NegOp $x), to>;")
    (tmp_path / "r.td").write_text('include "base.td"\ndef R : Swap<(TF_AbsOp $x)>;')
    module = f"explorer.parse({function('x: 2xf32', 'r = tf.Neg(x) : 2xf32').to_text()!r})"
    user.run(
        f"import explorer\nexplorer.show(explorer.rewrite({module}, explorer.load_rules({str(tmp_path / 'r.td')!r})))"
    )
    assert [step.rule for step in window.workspace.document.steps.progress.steps] == ["R"]


def test_window_without_a_notebook_imports_nothing_of_jupyter():
    script = "import sys, ui.window; print([m for m in ('jupyter_client', 'nbformat', 'zmq', 'nh3', 'ui.notebook.page') if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
