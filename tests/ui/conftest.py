import sys
import threading
import traceback
from functools import partial

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from ui.window import Window


def _forget_edits(window):
    """Drops all edits, or closing would ask about them."""
    window.workspace.events.leaving.emit()
    window.workspace.tabs.documents.clear()
    window.workspace.notebooks.close_all()


@pytest.fixture(autouse=True)
def _patience(qtbot):
    """pytest-qt gives up after five seconds, which a busy machine can spend on anything."""
    for name in ("waitUntil", "waitExposed"):
        setattr(qtbot, name, partial(getattr(qtbot, name), timeout=60_000))


@pytest.fixture
def window(qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path / "config")
    threads = set(threading.enumerate())
    window = Window()
    qtbot.addWidget(window, before_close_func=lambda _: _forget_edits(window))
    with qtbot.waitExposed(window):
        window.show()
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    yield window
    window.workspace.close()
    QApplication.sendPostedEvents(None, QEvent.Type.MetaCall)

    def no_thread_is_left():
        frames = sys._current_frames()
        left = [frames[each.ident] for each in set(threading.enumerate()) - threads if each.ident in frames]
        assert not left, "".join(line for frame in left for line in traceback.format_stack(frame))

    qtbot.waitUntil(no_thread_is_left)
    assert not [problem for problem in window.workspace.log.errors if "itself" in problem.message]


@pytest.fixture
def settle(qtbot, window):
    def wait():
        qtbot.waitUntil(lambda: not window.workspace.activity)
        QApplication.processEvents()
        return window.workspace.document

    return wait
