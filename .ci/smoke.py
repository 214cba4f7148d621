"""Uses each dependency of the installed app once, as a user would. It needs a display, and the `[cpu]` extra."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import explorer
import samples

CELLS = """
explorer.show(explorer.run(explorer.load(explorer.sample("attention.mlir"))[0], device="Intel"))
print("\\x1b[31mred\\x1b[0m")
"""


def command(name: str, *arguments: object, status: int = 0) -> str:
    done = subprocess.run([Path(sys.executable).with_name(name), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, f"{name} {arguments} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout


def try_commands(folder: Path) -> None:
    assert "rewrite" in command("irx", "--help")
    assert "--check" in command("irx", "rewrite", "--help")
    command("irx", "stats", status=2)
    devices = json.loads(command("irx", "devices", "--json"))
    assert any(device["works"] and "Intel" in device["platform"] for device in devices), devices
    for options in ([], ["--fuse"]):
        report = command("irx", "run", explorer.sample("attention.mlir"), "--device", "Intel", *options)
        assert "agrees with the reference" in report, report
    program, patterns = samples.files_of(samples.FIRST)
    assert "differs" in command("irx", "rewrite", program, "--rules", patterns, "--check", status=1)
    command("irx", "draw", program, "-o", folder / "graph.pdf")
    command("ir-explorer", "--screenshot", folder / "window.png")


def try_library(folder: Path) -> None:
    module = explorer.parse(
        """func.func @main(%x: tensor<2xbf16>) -> tensor<2xf8E4M3FN> {
          %r = stablehlo.convert %x : (tensor<2xbf16>) -> tensor<2xf8E4M3FN>
          return %r : tensor<2xf8E4M3FN>
        }"""
    )
    assert explorer.run(module, [[1.0, 3.1]], device="Intel").outputs[0].astype(float).tolist() == [1, 3]
    assert module.to_networkx().number_of_edges() == 1
    # These bytes are a binary GraphDef with one node, a NoOp named "x".
    (folder / "graph.pb").write_bytes(b"\x0a\x09\x0a\x01x\x12\x04NoOp")
    assert [op.label for op in explorer.load(folder / "graph.pb")[0].op.children()] == ["x"]


def try_notebook(folder: Path) -> None:
    from PySide6.QtCore import QEventLoop
    from PySide6.QtWidgets import QApplication

    from explorer.notebook import files
    from explorer.notebook.cells import Cell
    from ui.notebook.outputs import PictureView, RichText
    from ui.window import Window

    application, window, raised = QApplication([]), Window(), []
    sys.excepthook = lambda *error: (raised.append(error), sys.__excepthook__(*error))
    window.show()
    notebook = window.workspace.notebooks.new()
    notebook.book.append([Cell.new("Some **prose**", "markdown"), Cell.new(CELLS)])
    notebook.executor.run(notebook.book.cells)
    page = window.notebook.page
    while any(cell.state for cell in notebook.book.cells) or window.workspace.activity or not page.is_complete:
        application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    window.grab()
    texts = [view.toPlainText().strip() for view in page.findChildren(RichText)]
    assert sorted(texts) == ["Some prose", "red"], (texts, notebook.warning)
    assert page.findChild(PictureView).natural_size.width() > 100
    assert window.panels["Timings"].table.rows
    assert notebook.save(folder / "saved.ipynb") and len(files.read(folder / "saved.ipynb")["cells"]) == 3
    window.workspace.close()
    assert not raised and not window.workspace.failures, window.workspace.failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "IPYTHONDIR"):
            os.environ[name] = scratch
        try_commands(Path(scratch))
        try_library(Path(scratch))
        try_notebook(Path(scratch))
    print(f"The smoke test passed on Python {sys.version.split()[0]}.")
