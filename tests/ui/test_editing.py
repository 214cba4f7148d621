import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QMessageBox

CTRL = Qt.KeyboardModifier.ControlModifier
LONG = ", ".join(["1.5"] * 3000)
TEXT = f"""func.func @main(%a: tensor<3000xf32>) {{
  %k = stablehlo.constant dense<[{LONG}]> : tensor<3000xf32>
  %0 = stablehlo.add %a, %k : tensor<3000xf32>
  %1 = stablehlo.abs %0 : tensor<3000xf32>
  return
}}
// -----
// another part
"""


@pytest.fixture
def path(tmp_path, window, settle):
    (tmp_path / "net.mlir").write_bytes(TEXT.replace("\n", "\r\n").encode())
    window.workspace.open([tmp_path / "net.mlir"])
    settle()
    return tmp_path / "net.mlir"


def titles(window):
    return [node.label.title for node in window.workspace.document.drawing.scene.nodes]


def retype(qtbot, window, old, new):
    window.panels["Source"].setFocus()
    window.panels["Source"].moveCursor(QTextCursor.MoveOperation.Start)
    assert window.panels["Source"].find(old)
    qtbot.keyClicks(window.panels["Source"], new)


def test_graph_follows_an_edit_and_saving_keeps_the_rest_of_the_file(qtbot, window, settle, path):
    assert len(window.panels["Source"].toPlainText()) < 3000
    retype(qtbot, window, "abs", "negate")
    qtbot.waitUntil(lambda: "negate" in titles(window))
    assert "•" in window.windowTitle()
    retype(qtbot, window, "add", "divide")
    qtbot.keyClick(window.panels["Source"], Qt.Key.Key_S, CTRL)  # before the graph has followed
    assert path.read_bytes() == TEXT.replace("abs", "negate").replace("add", "divide").replace("\n", "\r\n").encode()
    settle()
    assert "•" not in window.windowTitle()


def test_edit_that_reads_as_nothing_keeps_the_graph_and_the_text(qtbot, window, settle, path):
    qtbot.keyClick(window.panels["Source"], Qt.Key.Key_A, CTRL)
    qtbot.keyClicks(window.panels["Source"], "oops")
    qtbot.waitUntil(lambda: bool(window.workspace.problems))
    settle()
    assert ("abs" in titles(window), window.panels["Source"].toPlainText()) == (True, "oops")
    for _ in range(2):
        qtbot.keyClick(window.panels["Source"], Qt.Key.Key_Z, CTRL)
    qtbot.waitUntil(lambda: not window.workspace.problems)
    assert settle().model.module.to_text() == TEXT.partition("// -----")[0]


def test_change_on_disk_reloads_and_keeps_the_view(qtbot, window, settle, path):
    document = window.workspace.document
    document.selection.select([next(op for op in document.model.module.walk() if op.name == "stablehlo.add")])
    window.graph.zoom(1.3)
    place = window.graph.place_of(document.selection.focus)
    path.write_text(TEXT.replace("abs", "exponential"))
    qtbot.waitUntil(lambda: "exponential" in titles(window))
    assert settle().selection.focus.name == "stablehlo.add"
    assert (window.graph.place_of(document.selection.focus) - place).manhattanLength() <= 2
    assert "exponential" in window.panels["Source"].toPlainText()


def test_change_on_disk_does_not_lose_edits_nor_do_they_overwrite_it(qtbot, window, settle, path):
    retype(qtbot, window, "abs", "negate")
    qtbot.waitUntil(lambda: "negate" in titles(window))
    path.write_text("// theirs\n")
    qtbot.waitUntil(lambda: any("changed on disk" in problem.message for problem in window.workspace.problems))
    qtbot.keyClick(window.panels["Source"], Qt.Key.Key_S, CTRL)
    assert ("negate" in window.panels["Source"].toPlainText(), path.read_text()) == (True, "// theirs\n")


@pytest.mark.parametrize(
    ("answer", "is_open", "is_saved"), [("Cancel", True, False), ("Discard", False, False), ("Save", False, True)]
)
def test_closing_asks_about_edits(qtbot, window, path, answer, is_open, is_saved):
    retype(qtbot, window, "abs", "negate")
    QTimer.singleShot(
        0, lambda: QApplication.activeModalWidget().button(getattr(QMessageBox.StandardButton, answer)).click()
    )
    window.menus.actions["file.close"].trigger()
    assert (bool(window.workspace.tabs.documents), "negate" in path.read_text()) == (is_open, is_saved)
