from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QFileDialog

import samples
from explorer.graph.theme import DARK, LIGHT
from ui.commands.table import COMMANDS
from ui.widgets import look
from ui.window import Window

LEFT = Qt.MouseButton.LeftButton
ATTENTION = samples.FOLDER / "attention.mlir"


@pytest.fixture
def press(qtbot, window, settle):
    def keys(*sequences):
        for sequence in sequences:
            combination = QKeySequence(sequence)[0]
            qtbot.keyClick(QApplication.focusWidget() or window, combination.key(), combination.keyboardModifiers())
            settle()
        return window.workspace.document

    return keys


@pytest.fixture
def choose(qtbot, window, press):
    def type_and_take(key, query):
        press(key)
        qtbot.keyClicks(QApplication.activePopupWidget().query, query)
        qtbot.keyClick(QApplication.activePopupWidget().query, Qt.Key.Key_Return)
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return press("F24")

    return type_and_take


@pytest.fixture
def attention(window, settle):
    window.workspace.open([ATTENTION])
    return settle()


def pick(document, *names):
    document.selection.select(
        [op for op in document.model.module.walk() if op.results and op.results[0].name in names], reveal=True
    )


def selected(document):
    return {op.results[0].name for op in document.selection.ops if op.results}


def test_no_two_commands_share_a_key():
    keys = [QKeySequence(command.key).toString() for command in COMMANDS if command.key]
    assert all(keys)
    assert len(set(keys)) == len(keys)


def test_arrows_follow_wires_and_history_goes_back(window, press, attention):
    pick(attention, "%shifted")
    assert selected(press("Down")) == {"%exp"}
    assert "softmax</a> › " in window.breadcrumbs.label.text()
    assert press("Alt+Up").selection.focus.label == "softmax"
    assert selected(press("Alt+Left", "Alt+Left")) == {"%shifted"}
    assert selected(press("Alt+Right")) == {"%exp"}


def test_between_then_only_the_selection_then_everything(window, press, attention):
    count = len(attention.drawing.scene.nodes)
    pick(attention, "%exp", "%weights")
    assert selected(press("Ctrl+B")) == {"%exp", "%sum", "%sums", "%weights"}
    assert len([node for node in press("Ctrl+I").drawing.scene.nodes if not node.is_open]) == 4
    assert window.graph.rect().contains(window.graph.place_of(attention.selection.focus))
    assert len(press("Ctrl+U").drawing.scene.nodes) == count


def test_double_click_on_a_call_goes_to_its_callee(qtbot, window, settle):
    filler = "".join(f"  %{k} = math.exp %a : f32\n" for k in range(45))
    window.workspace.open_text(
        f"func.func @main(%a: f32) {{\n  call @far(%a) : (f32) -> ()\n  return\n}}\nfunc.func @far(%a: f32) {{\n{filler}  return\n}}"
    )
    document = settle()
    qtbot.mouseDClick(
        window.graph,
        LEFT,
        pos=window.graph.place_of(next(op for op in document.model.module.walk() if op.name == "func.call")),
    )
    assert settle().selection.focus.label == "@far"
    assert document.drawing.scene.nodes_by_item[document.selection.focus].is_open


def test_minimap_appears_when_needed_and_moves_the_view(qtbot, window, attention):
    window.graph.fit()
    assert not window.graph.minimap.isVisible()
    window.graph.zoom(3)
    minimap = window.graph.minimap
    qtbot.mouseClick(minimap, LEFT, pos=QPoint(minimap.width() // 2, minimap.height() - 2))
    assert window.graph.view[1] < attention.drawing.scene.height < window.graph.view[3]


def test_palette_runs_a_command(choose, attention):
    assert choose("Ctrl+Shift+P", "colour dial").decor().colouring.legend == ["stablehlo", "func"]


def test_compare_with_an_earlier_step_and_walk_the_changes(window, press, choose, settle):
    window.workspace.open(samples.files_of(samples.FIRST))
    settle()
    press("F10", "F10")
    diff = choose("Ctrl+D", "step 1")
    assert sorted(diff.decor().marks.values()) == ["added", "added", "added", "removed"]
    assert window.panels["Source"].isReadOnly()
    visited = {diff.selection.focus.name, *(press("F8").selection.focus.name for _ in range(3))}
    assert visited == {"tf.TensorScatterAdd", "tf.GatherNd", "tf.AddV2", "tf.TensorScatterUpdate"}
    assert press("Ctrl+Tab").steps.progress.position == 2


@pytest.mark.parametrize(("what", "count"), [("graph", 5), ("selection", 1), ("view", 3)])
def test_export(window, settle, attention, tmp_path, monkeypatch, what, count):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out.svg"), ""))
    pick(attention, "%q")
    window.graph.camera.zoom = 2.0 if what == "view" else 1
    window.graph.camera.centre_on(
        attention.drawing.scene.nodes_by_item[attention.selection.focus].rect[:2],
        (window.graph.width(), window.graph.height()),
    )
    window.menus.actions[f"file.export.{what}"].trigger()
    settle()
    drawn = [element.text for element in ElementTree.parse(tmp_path / "out.svg").iter()].count("dot_general")
    assert 1 <= drawn <= count if what == "view" else drawn == count


def test_dropped_file_opens(window, settle):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(ATTENTION))])
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier))
    assert settle().name == ATTENTION.name


def test_docks_recent_files_and_theme_are_remembered(qtbot, window, attention):
    window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, window.docks["Inspector"])
    window.menus.actions["view.theme.dark"].trigger()
    window.close()
    QApplication.setPalette(type(QApplication.palette())())
    again = Window()
    qtbot.addWidget(again)
    assert again.dockWidgetArea(again.docks["Inspector"]) == Qt.DockWidgetArea.LeftDockWidgetArea
    assert (again.workspace.log.recent, look.theme()) == ([str(ATTENTION)], DARK)
    again.menus.actions["view.theme.light"].trigger()
    assert look.theme() is LIGHT


def test_docks_get_their_heights_back_when_the_notebook_leaves(window, press, settle):
    window.workspace.open(samples.files_of(samples.FIRST))
    settle()
    docks = [window.docks[title] for title in ("Source", "Rule", "Inspector")]
    heights = [dock.height() for dock in docks]
    press("Ctrl+J")
    assert not any(dock.isVisible() for dock in docks)
    press("Ctrl+J")
    assert [dock.height() for dock in docks] == pytest.approx(heights, abs=2)
