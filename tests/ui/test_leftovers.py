"""However the app ends, it leaves no process and no temporary file."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

APP = """
import os, sys
vars(os).pop("memfd_create", None)  # as on macOS and Windows
from pathlib import Path
from PySide6.QtCore import QTimer
from explorer.notebook.cells import Cell
from explorer.session.tabs import pass_tabs
from ui import launch, window

def run(view):
    view.menus.actions["run.selection"].trigger()
    view.when_settled(lambda: when(lambda: Path("quit").exists(), view.close))
    view.when_settled(lambda: Path("ran").touch())

def run_cell(view):
    notebook = view.workspace.notebooks.new()
    notebook.book.insert([Cell.new("open('ran', 'w'); sum(range(1 << 60))")])
    notebook.executor.run([notebook.book.current])

def run_pipeline(view):
    pass_tabs.run_pipeline(view.workspace.tabs, f'"{sys.executable}" wrapper.py')
    when(lambda: Path("quit").exists(), view.close)

def when(condition, then):
    then() if condition() else QTimer.singleShot(20, lambda: when(condition, then))

act = globals()[sys.argv.pop()]

class Window(window.Window):
    def show(self):
        super().show()
        when(lambda: self.workspace.document, lambda: self.when_settled(lambda: act(self)))

window.Window = Window
launch.main()
"""
TOOL = "import time; open('ran', 'w'); time.sleep(600)"


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def temporary():
    """Its path is short, since a kernel's sockets lie in it."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def launched(qtbot, tmp_path, temporary, function):
    (tmp_path / "m.mlir").write_text(function("a: 300x300xf32", "r = tf.Neg(a) : 300x300xf32").to_text())
    (tmp_path / "wrapper.py").write_text(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {TOOL!r}])")

    @contextmanager
    def launch(action):
        environment = os.environ | {
            "TMPDIR": str(temporary),
            "XDG_STATE_HOME": str(tmp_path),
            "XDG_CONFIG_HOME": str(tmp_path),
        }
        app = subprocess.Popen([sys.executable, "-c", APP, "m.mlir", action], cwd=tmp_path, env=environment)
        family = [psutil.Process(app.pid)]
        try:
            qtbot.waitUntil((tmp_path / "ran").exists)
            family += family[0].children(recursive=True)
            yield app
            app.wait()
            qtbot.waitUntil(lambda: not any(map(is_alive, family)), timeout=30_000)
        finally:
            for process in filter(is_alive, family):
                process.kill()
            app.wait()

    return launch


@pytest.mark.parametrize("ending", ["quit", "kill"])
@pytest.mark.parametrize("action", ["run", "run_pipeline"])
def test_run_or_pipeline_leaves_nothing(launched, device, tmp_path, temporary, action, ending):
    with launched(action) as app:
        assert action != "run" or any(temporary.iterdir())
        (tmp_path / "quit").touch() if ending == "quit" else app.kill()
    assert list(temporary.iterdir()) == []


def test_killed_app_leaves_neither_a_busy_kernel_nor_its_folder(launched, temporary):
    with launched("run_cell") as app:
        assert any(temporary.iterdir())
        app.kill()
    assert list(temporary.iterdir()) == []
