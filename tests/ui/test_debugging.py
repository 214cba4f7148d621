import os
import shutil

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog

import samples

LEFT, CTRL, ALT = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.AltModifier
RULES = """def Square : Pat<(TF_SquareOp $x), (TF_MulOp $x, $x)>;
def Minus : Pat<(TF_SubOp $a, $b),
                (TF_AddV2Op $a, (TF_NegOp $b))>;
def Scale : Pat<(TF_SubOp $a,
                          (TF_ConstOp $_)), (TF_NegOp $a)>;
"""


def save(path, text):
    """Writes a file with a later time, so that even a coarse clock shows the change."""
    before = path.stat().st_mtime if path.exists() else 0
    path.write_text(text)
    os.utime(path, (before + 5, before + 5))


@pytest.fixture
def document(window, settle, function, tmp_path):
    module = function("a: 2xf32", "e = tf.Exp(a) : 2xf32", "d = tf.Sub(a, e) : 2xf32", "s = tf.Square(d) : 2xf32")
    save(tmp_path / "net.mlir", module.to_text())
    save(tmp_path / "rules.td", RULES)
    window.workspace.open([tmp_path / "net.mlir", tmp_path / "rules.td"])
    return settle()


@pytest.fixture
def press(qtbot, window, settle):
    def press(key, modifier=Qt.KeyboardModifier.NoModifier):
        qtbot.keyClick(window.graph, getattr(Qt.Key, f"Key_{key}"), modifier)
        return settle()

    return press


@pytest.fixture
def click(qtbot, window, settle):
    def click(panel, row, column=0, twice=False, x=None):
        if window.results.indexOf(panel) >= 0:
            window.results.bring_up(window.results.tabText(window.results.indexOf(panel)))
            settle()
        cell = panel.table.visualRect(panel.table.model().index(row, column))
        place = cell.center() if x is None else QPoint(cell.left() + x, cell.center().y())
        qtbot.mouseClick(panel.table.viewport(), LEFT, pos=place)
        if twice:
            qtbot.mouseDClick(panel.table.viewport(), LEFT, pos=place)
        return settle()

    return click


def taken(document):
    progress = document.steps.progress
    return [step.rule for step in progress.steps[: progress.position]]


def op_named(document, name):
    return next(op for op in document.drawing.outline.ops if op.name == name)


def row_of(window, name):
    return [rule.name for rule in window.panels["Rules"].table.rows].index(name)


def marked_rule_line(window):
    selections = window.panels["Rule"].lines.extraSelections()
    return selections[0].cursor.block().text().strip()


def test_scrubbing_and_branches(qtbot, window, document, press, click, settle):
    press("F10", CTRL)
    assert marked_rule_line(window).startswith("(TF_AddV2Op")
    qtbot.keyClick(window.panels["Steps"].slider, Qt.Key.Key_Home)
    assert taken(settle()) == []
    assert window.panels["Matches"].table.model().index(1, 2).data() == "$a = %a, $b = %e"
    click(window.panels["Matches"], 1, twice=True)
    assert (taken(document), window.panels["Steps"].branches.count()) == (["Minus"], 2)
    window.results.bring_up("Steps")
    qtbot.keyClick(window.panels["Steps"].branches, Qt.Key.Key_Up)
    assert taken(settle()) == ["Square", "Minus"]


def test_rule_is_switched_off_by_its_box_and_broken_on_by_its_dot(window, document, press, click):
    click(window.panels["Rules"], row_of(window, "Square"), column=2)
    assert taken(press("F10", CTRL)) == ["Square"]
    click(window.panels["Rules"], row_of(window, "Minus"), x=9)
    assert document.steps.progress.disabled == {"Minus"}
    assert not window.menus.actions["rewrite.step"].isEnabled()


def test_break_on_an_op(window, document, press):
    document.selection.select([square := op_named(document, "tf.Square")])
    press("F2")
    assert document.decor().breakpoints == {square}
    assert taken(press("F10", CTRL)) == ["Square"]


def test_from_an_op_to_its_replacement_and_back_to_its_maker(document, press):
    document.selection.select([op_named(document, "tf.Sub")])
    press("F10", ALT)
    assert (taken(document), document.selection.focus.name) == (["Square", "Minus"], "tf.AddV2")
    document.selection.select([op_named(document, "tf.Mul")])
    assert taken(press("F9", ALT)) == ["Square"]


def test_why_not_marks_the_graph_and_the_pattern(qtbot, window, document, press, click):
    qtbot.mouseClick(window.graph, LEFT, pos=window.graph.place_of(op_named(document, "tf.Sub")))
    press("Y", CTRL)
    click(window.panels["Why not"], 1)
    assert (
        window.panels["Why not"].table.model().index(1, 2).data()
        == "operand 1 comes from tf.Exp, the pattern wants tf.Const"
    )
    assert document.decor().marks[op_named(document, "tf.Exp")] == "differs"
    assert marked_rule_line(window).startswith("(TF_ConstOp")


def test_saving_the_rules_replays_the_steps_and_a_bad_save_loses_nothing(
    qtbot, window, document, press, settle, tmp_path
):
    press("F10", CTRL)
    save(tmp_path / "rules.td", RULES + "def Broken")
    qtbot.waitUntil(lambda: bool(window.workspace.problems))
    assert taken(settle()) == ["Square", "Minus"]
    save(tmp_path / "rules.td", RULES.replace("(TF_NegOp $b)", "$b"))
    qtbot.waitUntil(lambda: [step.verdict for step in document.steps.progress.steps] == ["same", "differs"])
    assert not window.workspace.problems


def test_differing_step_is_exported(qtbot, window, press, settle, tmp_path, monkeypatch):
    window.workspace.open(samples.files_of(samples.FIRST))
    settle()
    press("F10", CTRL)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "test.mlir"), ""))
    qtbot.mouseClick(window.panels["Steps"].export, LEFT)
    settle()
    assert "--only ScatterAddAsFetchAndStore --check" in (tmp_path / "test.mlir").read_text()


def test_python_runs_only_when_asked_and_its_faults_are_listed(qtbot, window, document, settle, tmp_path, monkeypatch):
    ran, path = tmp_path / "ran", tmp_path / "mine.py"
    save(
        path,
        f"from explorer.rules import *\nopen({str(ran)!r}, 'w').close()\n@rule(op('tf.Exp'))\ndef mine(root):\n    root.nonsense",
    )
    window.workspace.open([path])
    settle()
    assert not ran.exists()
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
    window.menus.actions["rewrite.python"].trigger()
    settle()
    assert ran.exists()
    assert document.steps.progress.error.line == 5
    save(path, path.read_text().replace("root.nonsense", "return root.operands"))
    qtbot.waitUntil(lambda: document.steps.progress.match_counts.total() == 3)


def test_large_module_is_stepped_in_close_up(qtbot, window, function, press, settle, tmp_path):
    lines = [f"v{k + 1} = tf.{'Square' if k % 1000 == 500 else 'Tanh'}(v{k}) : 2xf32" for k in range(2500)]
    save(tmp_path / "long.mlir", function("v0: 2xf32", *lines).to_text())
    window.workspace.open([tmp_path / "long.mlir"])
    window.workspace.add_rules(["lower-tf"])
    settle()
    document = press("F10")
    assert len(document.drawing.outline.ops) < 20
    assert sorted(document.decor().marks.values()) == ["added", "removed"]
    (row,) = (row for row, mark in window.panels["Source"].text.marks.items() if mark == "removed")
    assert ("tf.Square" in window.panels["Source"].text.lines[row], window.panels["Source"].text.number(row)) == (
        True,
        1502,
    )
    (match,) = document.steps.progress.matches
    document.diagnostics.show_match(match)
    assert settle().drawing.scene.shown(match.root) is match.root
    window.toolbar.search.setText("name:v7$")
    press("F3")
    assert (
        document.drawing.is_close_up,
        document.selection.focus.results[0].name,
        len(window.panels["Source"].text.lines) > 2500,
    ) == (
        False,
        "%v7",
        True,
    )


def test_log_is_a_timeline_of_diffs(qtbot, window, function, click, settle, tmp_path):
    ops = {"start": "Abs", "idle": "Abs", "wrong": "Relu"}
    dumps = (
        f"// -----// IR Dump After {name} //----- //\n{function('a: 2xf32', f'r = tf.{op}(a) : 2xf32').to_text()}"
        for name, op in ops.items()
    )
    save(tmp_path / "passes.log", "".join(dumps))
    window.workspace.open([tmp_path / "passes.log"])
    settle()
    assert window.panels["Passes"].isVisible()
    assert [each.name for each in window.panels["Passes"].table.rows] == ["After start", "After wrong"]
    click(window.panels["Passes"], 0)
    qtbot.mouseClick(window.panels["Passes"].search, LEFT)
    assert sorted(settle().drawing.marks.values()) == ["added", "removed"]
    assert "After wrong is the first" in window.panels["Passes"].details.toPlainText()
    assert len(window.workspace.tabs.documents) == 2


def test_run_line_is_offered_and_runs_only_when_confirmed(qtbot, window, settle, tmp_path):
    tool = next(filter(shutil.which, ("mlir-opt-22", "mlir-opt")), None) or pytest.skip("mlir-opt is not installed")
    save(
        tmp_path / "t.mlir",
        f"// RUN: {tool} %s --cse | FileCheck %s\nfunc.func @main(%x: i32) -> i32 {{\n %a = arith.addi %x, %x : i32\n return %x : i32\n}}",
    )
    window.workspace.open([tmp_path / "t.mlir"])
    document = settle()
    window.menus.actions["rewrite.passes.run"].trigger()
    dialog = window.findChild(QInputDialog)
    assert (dialog.textValue(), settle().passes) == (f"{tool} --cse", None)
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    settle()
    assert [each.changed for each in document.passes.timeline.passes] == [["main"], ["main"]]
