"""Uses the window roughly. `IR_EXPLORER_ACTIONS=5000` makes the random test a long one."""

import errno
import gc
import os
import random
import threading

import psutil
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QInputDialog, QMessageBox, QTreeView

import samples
from explorer.rewriting.packs import PACKS
from explorer.session.document import Document
from kernels.opencl.client import WORKER

pytestmark = pytest.mark.slow

ENDLESS_RULE = """from explorer.rules import op, rule

@rule(op("tf.ReadVariableOp", "variable"))
def stuck(variable):
    while True:
        pass
"""


def chain(count):
    lines = (f"  %v{k + 1} = stablehlo.add %v{k}, %v{k // 2} : tensor<4xf32>" for k in range(count))
    return (
        "func.func @main(%v0: tensor<4xf32>) -> tensor<4xf32> {\n"
        + "\n".join(lines)
        + f"\n  return %v{count} : tensor<4xf32>\n}}"
    )


def test_random_actions_raise_nothing_and_leave_nothing_behind(qtbot, window, settle, monkeypatch, tmp_path):
    chance, workspace, buttons = (
        random.Random(int(os.environ.get("IR_EXPLORER_SEED", 0))),
        window.workspace,
        QMessageBox.StandardButton,
    )
    (folder := tmp_path / "café au lait").mkdir()
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda _, title, name="saved.mlir", kinds="": (str(folder / name), "")
    )
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(chance.choice(samples.programs())), ""))
    monkeypatch.setattr(QMessageBox, "exec", lambda _: chance.choice([buttons.Discard, buttons.Ok]))
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("", False))
    asking = (
        "file.open",
        "file.folder",
        "file.dialect",
        "file.quit",
        "file.save",
        "rewrite.add",
        "rewrite.python",
        "rewrite.include",
        "rewrite.passes.run",
        "rewrite.passes.pipeline",
        "rewrite.passes.test",
    )
    commands = [
        action
        for name, action in window.menus.actions.items()
        if name not in asking and "theme" not in name and "notebook" not in name
    ]
    commands += [
        window.menus.actions[name] for name in ("rewrite.step", "rewrite.back", "run.selection", "file.close")
    ] * 5

    def open_one():
        pack = chance.choice(list(PACKS))
        files = chance.choice([samples.files_of(chance.choice(samples.programs())), [samples.of_pack(pack)]])
        workspace.open(files)
        workspace.add_rules([pack] * (len(files) == 1))

    def click():
        window.results.setCurrentIndex(chance.randrange(window.results.count()))
        window.panels["Timings"].choice.setCurrentIndex(chance.randrange(4))
        tables = [view.viewport() for view in window.findChildren(QTreeView) if view.isVisible()]
        target = chance.choice([window.graph, window.panels["Source"].viewport(), chance.choice(tables)])
        place = QPoint(chance.randrange(target.width() + 1), chance.randrange(target.height() + 1))
        chance.choice([qtbot.mouseClick, qtbot.mouseDClick])(target, Qt.MouseButton.LeftButton, pos=place)

    def kill_worker():
        if WORKER._process:
            WORKER._process.kill()

    def dismiss():
        for dialog in filter(None, [QApplication.activePopupWidget(), *window.findChildren(QDialog)]):
            dialog.close()

    def command():
        chance.choice(commands).trigger()

    for _ in range(int(os.environ.get("IR_EXPLORER_ACTIONS", 400))):
        chance.choices(
            [open_one, click, command, settle, kill_worker],
            [12 if len(workspace.tabs.documents) < 3 else 0, 60, 100, 30, 1],
        )[0]()
        QApplication.processEvents()
        dismiss()
    while settle():
        window.tabs.close_tab(0)
    dismiss()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    assert not [item for item in gc.get_objects() if isinstance(item, Document) and item.events is workspace.events]
    assert len(psutil.Process().children()) <= 2  # the worker and the reaper
    assert threading.active_count() <= 8


def test_long_opening_shows_progress_and_can_be_cancelled(qtbot, window, settle):
    window.workspace.open_text(chain(400_000))
    qtbot.waitUntil(window.statusBar().bar.isVisible)
    assert "Shift+F5 cancels" in window.statusBar().currentMessage()
    window.menus.actions["run.cancel"].trigger()
    assert settle() is None
    assert "was cancelled" in window.workspace.log.errors[0].message
    window.workspace.open([samples.FIRST])
    assert settle().name == samples.FIRST.name


def test_cancel_ends_a_rule_that_never_returns_and_points_at_it(window, settle, tmp_path):
    (tmp_path / "stuck.py").write_text(ENDLESS_RULE)
    window.workspace.open([samples.FIRST])
    document = settle()
    window.workspace.add_rules([str(tmp_path / "stuck.py")])
    while not document.rule_set.rules:
        QApplication.processEvents()
    window.workspace.cancel()
    fault = settle().steps.progress.error
    assert (fault.file, fault.line in (5, 6)) == (str(tmp_path / "stuck.py"), True)


@pytest.mark.parametrize("command", ["view.expand", "run.selection"])
def test_file_closes_in_mid_work(window, settle, command):
    window.workspace.open([samples.FIRST])
    first = settle()
    window.workspace.open_text(chain(3000))
    settle()
    window.menus.actions[command].trigger()
    window.tabs.close_tab(1)
    assert settle() is first
    assert (window.workspace.log.errors, window.panels["Timings"].table.rows) == ([], [])


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("file.save_as", "a.mlir"),
        ("file.export.graph", "a.png"),
        ("file.export.graph", "a.pdf"),
        ("run.outputs", "a.npz"),
        ("run.timings", "a.csv"),
        ("notebook.save_as", "a.ipynb"),
    ],
)
def test_full_disk_leaves_the_old_file(window, settle, monkeypatch, tmp_path, command, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    window.workspace.open([samples.FIRST])
    for step in ("run.selection", "notebook.new"):
        settle()
        window.menus.actions[step].trigger()
    settle()
    (path := tmp_path / name).write_text("old")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    monkeypatch.setattr(os, "fsync", full)
    window.menus.actions[command].trigger()
    settle()
    assert (window.workspace.log.errors[0].file, "No space" in window.workspace.log.errors[0].message) == (
        str(path),
        True,
    )
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir() if file.name != "config"] == [(name, "old")]
