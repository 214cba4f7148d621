import threading

import pytest
import shiboken6
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QTextCursor, QWheelEvent
from PySide6.QtWidgets import QApplication, QTreeWidgetItem

import samples
from explorer.graph.groups import Group
from ir.files import modules

LEFT, CTRL, SHIFT = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def op_named(document, name):
    return next(op for op in document.drawing.outline.ops if op.name == name)


def group_named(document, label):
    return next(g for g in document.drawing.outline.root.members() if isinstance(g, Group) and g.label == label)


def shown_text(table, column):
    return [table.model().index(row, column).data() for row in range(table.model().rowCount())]


def marked_lines(window, mark):
    lines = window.panels["Source"].toPlainText().split("\n")
    return [lines[row] for row, found in sorted(window.panels["Source"].text.marks.items()) if found == mark]


@pytest.fixture
def attention(window, settle):
    window.workspace.open([samples.FOLDER / "attention.mlir"])
    return settle()


def test_first_sample_from_stepping_to_timings(qtbot, window, settle, device):
    def press(command):
        qtbot.mouseClick(window.toolbar.widgetForAction(window.menus.actions[command]), LEFT)
        settle()

    window.workspace.open(samples.files_of(samples.FIRST))
    document = settle()
    assert shown_text(window.panels["Matches"].table, 1)[0].startswith("tf.ResourceScatterAdd")

    press("rewrite.step")
    qtbot.keyClick(window.graph, Qt.Key.Key_F10)
    settle()
    assert shown_text(window.panels["Steps"].table, 2) == ["", "✓ same", "✗ differs"]
    assert window.panels["Steps"].details.isVisible()
    assert "repeated index" in window.panels["Steps"].details.toPlainText()
    assert "[[0], [0]]" in window.panels["Steps"].details.toPlainText()
    assert ['"tf.TensorScatterAdd"' in line for line in marked_lines(window, "removed")] == [True]
    assert len(marked_lines(window, "added")) == 3
    assert sorted(document.decor().marks.values()) == ["added", "added", "added", "removed"]

    press("rewrite.back")
    assert "TensorScatterUpdate" not in window.panels["Source"].toPlainText()

    scatter, read = op_named(document, "tf.TensorScatterAdd"), op_named(document, "tf.ReadVariableOp")
    qtbot.mouseClick(window.graph, LEFT, pos=window.graph.place_of(read))
    qtbot.mouseClick(window.graph, LEFT, CTRL, window.graph.place_of(scatter))
    assert document.selection.ops == {read, scatter}

    qtbot.keyClick(window.graph, Qt.Key.Key_F5)
    settle()
    assert window.panels["Timings"].isVisible()
    assert str(device) in window.panels["Timings"].summary.text()
    assert (
        shown_text(window.panels["Timings"].table, 3)[0].strip(),
        shown_text(window.panels["Timings"].table, 8)[0].strip(),
    ) == (
        scatter.name,
        "device",
    )
    assert document.decor().seconds[scatter] > 0
    assert "float32[8], min" in window.panels["Inspector"].toPlainText()
    assert "kernel void" in window.panels["Inspector"].toPlainText()


def test_one_selection_is_shared_by_all_views(qtbot, window, settle, attention):
    exponential, divide = op_named(attention, "stablehlo.exponential"), op_named(attention, "stablehlo.divide")
    qtbot.keyClick(window.graph, Qt.Key.Key_F, CTRL)
    qtbot.keyClicks(QApplication.focusWidget(), "expon")
    qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)
    settle()
    assert window.graph.rect().contains(window.graph.place_of(exponential))
    assert window.panels["Outline"].tree.currentItem().text(0).startswith("exponential")
    assert window.panels["Inspector"].toPlainText().startswith("stablehlo.exponential")

    line = QTextCursor(
        window.panels["Source"].document().findBlockByNumber(window.panels["Source"].text.first_row([divide]))
    )
    qtbot.mouseClick(
        window.panels["Source"].viewport(), LEFT, pos=window.panels["Source"].cursorRect(line).center() + QPoint(30, 0)
    )
    assert attention.decor().selected == {divide}

    row = window.panels["Outline"].row_of(exponential)
    qtbot.mouseClick(
        window.panels["Outline"].tree.viewport(), LEFT, pos=window.panels["Outline"].tree.visualItemRect(row).center()
    )
    assert attention.selection.ops == {exponential}


def test_group_closes_and_opens_in_place(qtbot, window, settle, attention):
    group = group_named(attention, "project")
    place = window.graph.place_of(group)
    for is_open in (False, True):
        qtbot.mouseDClick(window.graph, LEFT, pos=place)
        assert settle().drawing.scene.nodes_by_item[group].is_open == is_open
        assert (window.graph.place_of(group) - place).manhattanLength() <= 2


def test_pan_zoom_and_rubber_band(qtbot, window, attention):
    graph, op = window.graph, op_named(attention, "stablehlo.dot_general")

    def drag(start, end, modifier=Qt.KeyboardModifier.NoModifier):
        handle = window.windowHandle()
        qtbot.mousePress(handle, LEFT, modifier, graph.mapTo(window, start))
        qtbot.mouseMove(handle, graph.mapTo(window, end))
        qtbot.mouseRelease(handle, LEFT, modifier, graph.mapTo(window, end))

    place, zoom = graph.place_of(op), graph.camera.zoom
    drag(QPoint(5, 5), QPoint(25, 45))
    assert graph.place_of(op) == place + QPoint(20, 40)
    place = graph.place_of(op)
    no_button, no_key = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(
        QPointF(place), QPointF(), QPoint(), QPoint(0, 120), no_button, no_key, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(graph, wheel)
    assert graph.camera.zoom > zoom
    assert (graph.place_of(op) - place).manhattanLength() <= 2
    graph.fit()
    drag(QPoint(2, 2), QPoint(graph.width() - 2, graph.height() - 2), SHIFT)
    assert op in attention.selection.ops
    assert len(attention.selection.ops) > 15


def test_timings_sort_by_a_click_and_select_their_op(qtbot, window, settle, attention):
    window.workspace.runner.find_devices()
    qtbot.waitUntil(lambda: window.toolbar.devices.count() > 0, timeout=60_000)
    qtbot.keyClick(window.toolbar.devices, Qt.Key.Key_End)
    window.menus.actions["run.selection"].trigger()
    settle()
    table = window.panels["Timings"].table
    assert "on reference" in window.panels["Timings"].summary.text()
    seconds = [timing.seconds for timing in table.rows]
    assert seconds == sorted(seconds, reverse=True)
    qtbot.mouseClick(table.header().viewport(), LEFT, pos=QPoint(table.header().sectionPosition(3) + 20, 5))
    assert shown_text(table, 3) == sorted(shown_text(table, 3))
    qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(1, 0)).center())
    assert attention.selection.ops == {table.rows[1].op}


@pytest.mark.parametrize(
    ("name", "text"), [("bad.mlir", "func.func @f(%a i32)"), ("bad.td", "def A : Pat<(TF_NegOp $x)>;")]
)
def test_bad_file_is_reported_and_what_was_open_stays(window, settle, attention, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    window.workspace.open([tmp_path / name])
    assert settle() is attention
    assert window.panels["Problems"].isVisible()
    assert f"{name}:1:" in window.panels["Problems"].details.toPlainText()
    assert window.panels["Problems"].details.toPlainText().endswith("^")


def test_window_answers_while_a_file_loads(qtbot, window, settle, attention, monkeypatch):
    release, read = threading.Event(), modules.read_module
    monkeypatch.setattr(modules, "read_module", lambda *given: release.wait(30) and read(*given))
    window.workspace.open([samples.FIRST])
    op = op_named(attention, "stablehlo.dot_general")
    qtbot.mouseClick(window.graph, LEFT, pos=window.graph.place_of(op))
    assert attention.selection.ops == {op}
    assert window.panels["Inspector"].toPlainText().startswith("stablehlo.dot_general")
    assert "Opening" in window.statusBar().currentMessage()
    release.set()
    assert settle().name == samples.FIRST.name
    qtbot.mouseClick(window.tabs, LEFT, pos=window.tabs.tabRect(0).center())
    assert window.panels["Source"].toPlainText() == attention.model.module.to_text()


def test_names_stay_text_in_the_inspector(qtbot, window, settle, tmp_path):
    (tmp_path / "odd.pbtxt").write_text('node { name: "<img src=x><b>" op: "NoOp" }')
    window.workspace.open([tmp_path / "odd.pbtxt"])
    document = settle()
    document.selection.select([op_named(document, "tf.NoOp")])
    qtbot.waitUntil(lambda: "name\n<img src=x><b>" in window.panels["Inspector"].toPlainText())


def test_pasted_fragment_is_drawn_with_its_errors_listed(qtbot, window, settle):
    QApplication.clipboard().setText(
        '// expected-error @+1 {{no good}}\n%1 = "tf.Neg"(%0) {device = "/device:GPU:1"} : (f32) -> f32\n%2 = "tf.'
    )
    qtbot.keyClick(window.graph, Qt.Key.Key_V, CTRL)
    document = settle()
    assert [node.label.title for node in document.drawing.scene.nodes] == ["%0", "Neg"]
    assert document.drawing.scene.nodes[1].label.lines == ("⚠ error: no good",)
    assert window.panels["Problems"].isVisible()
    assert len(window.panels["Problems"].table.rows) == 2
    qtbot.mouseClick(window.graph, LEFT, pos=window.graph.place_of(op_named(document, "tf.Neg")))
    qtbot.waitUntil(lambda: "GPU 1" in window.panels["Inspector"].toPlainText())
    assert "expected-error @+1" in window.panels["Inspector"].toPlainText()


def test_dumps_of_a_log_are_picked_by_name(qtbot, window, settle, tmp_path):
    dump = '// -----// IR Dump After {0} //----- //\n"x.{0}"() : () -> ()\nnoise\n'
    (tmp_path / "passes.log").write_text(dump.format("first") + dump.format("second"))
    window.workspace.open([tmp_path / "passes.log"])
    settle()
    qtbot.keyClick(window.panels["Outline"].parts, Qt.Key.Key_Down)
    assert [node.label.title for node in settle().drawing.scene.nodes] == ["second"]
    assert window.panels["Outline"].parts.currentText() == "After second"


def test_no_tree_row_is_wrapped_that_qt_would_free_unnoticed(window, attention):
    """PySide would later hand such a wrapper out for whatever took the row's address."""
    rows = [wrapper for wrapper in shiboken6.getAllValidWrappers() if isinstance(wrapper, QTreeWidgetItem)]
    assert rows
    assert all(map(shiboken6.createdByPython, rows))
