import sys
from threading import Event

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

import explorer
import samples
from explorer.rewriting.passes import Timeline
from tests.ui.passes_user import CTRL, LEFT, SHIFT, User

LOG = samples.FOLDER / "wrong_fusion.log"


@pytest.fixture
def user(qtbot, window, settle):
    user = User(qtbot, window, settle)
    user.open(LOG)
    return user


def test_selection_goes_down_to_loops_and_back(user):
    user.select("math.tanh")
    assert "linalg.generic" in {op.name for op in user.press("F7").selection.ops}
    document = user.click_row(user.listed.index(6))
    assert document.selection.focused_op.name == "math.tanh"
    assert {"scf.for", "memref.load", "memref.store"} <= user.selected
    assert user.selected.isdisjoint({"math.exp", "arith.mulf"})
    user.click_row(0)
    assert user.selected == {"math.tanh"}


def test_keys_and_the_filter_find_the_passes_that_touched_an_op(user):
    user.select("linalg.matmul")
    assert user.press("F7", CTRL).passes.current.number == 2
    user.click(user.panel.touching)
    assert 1 not in user.listed and {2, 5, 6} <= set(user.listed)
    assert user.press("F7", CTRL).passes.current.number > 2
    assert user.press("F7", CTRL | SHIFT).passes.current.number == 2
    user.press("F7", CTRL | SHIFT)
    assert "No earlier pass touched linalg.matmul" in user.details
    user.select("math.exp")
    assert 1 in user.listed and 2 not in user.listed


def test_a_long_list_of_touches_is_found_a_moment_at_a_time(user, monkeypatch, tmp_path):
    monkeypatch.setattr("explorer.session.rewriting.following._MOMENT", 0.02)
    dump = "// -----// IR Dump After P //----- //\nfunc.func @main() -> i32 {{\n%c = arith.constant {} : i32\nreturn %c : i32\n}}\n"
    (tmp_path / "a.log").write_text("".join(map(dump.format, range(200))))
    user.open(tmp_path / "a.log")
    user.select("arith.constant")
    user.click(user.panel.touching)
    assert user.listed == list(range(1, 200)) and "so far" not in user.details


def test_an_op_that_is_gone_selects_nothing(user, tmp_path):
    bodies = ["%a = math.exp %x : f32\n%b = math.sin %x : f32", "%b = math.sin %x : f32", "%b = math.cos %x : f32"]
    function = "func.func @main(%x: f32) -> f32 {{\n{}\nreturn %b : f32\n}}\n"
    (tmp_path / "a.log").write_text(
        "".join(f"// -----// IR Dump After P //----- //\n{function.format(b)}" for b in bodies)
    )
    user.open(tmp_path / "a.log")
    user.select("math.exp")
    document = user.press("F7")
    assert [document.drawing.marks[op] for op in document.selection.ops] == ["removed"]
    user.press("F7")
    assert not user.selected
    assert "erased, or folded into other ops, in dump #1" in user.details


def test_list_is_filtered_by_name_function_and_verdict(user, qtbot):
    qtbot.keyClicks(user.panel.words, "linalg @mai")
    assert user.listed == [0, 1, 2, 3, 6]
    qtbot.keyClicks(user.panel.words, "x")
    assert not user.listed and "No pass fits" in user.details
    user.panel.words.clear()
    user.click(user.panel.search)
    qtbot.keyClick(user.panel.verdict, Qt.Key.Key_Down)
    assert user.listed == [3]


def test_search_selects_the_diverging_op_on_the_user_s_inputs(user, window):
    user.settle().runs.set_inputs({"%arg0": "0.25", "%arg1": "0.5", "%arg2": "3"})
    document = user.click(user.panel.search)
    assert document.passes.current.number == 3
    assert "arith.subf" in {op.name for op in document.selection.focused_op.walk()}
    shown = window.panels["Inspector"].toPlainText()
    found = shown[: shown.index("Operands")] if "Operands" in shown else shown
    assert "The first op to diverge" in found and "-2 → 2" in found and "0.25" in found
    assert "%arg2" in found and "%arg3" not in found


def test_search_shows_verdicts_as_they_come_and_can_be_cancelled(user, window, qtbot, monkeypatch):
    search, seen = Timeline.first_difference, Event()

    def held(timeline, is_stopped, progress, *others):
        def wait(done, total):
            progress(done, total)
            if done == 2:
                seen.wait(30)

        return search(timeline, is_stopped, wait, *others)

    monkeypatch.setattr(Timeline, "first_difference", held)
    qtbot.mouseClick(user.panel.search, LEFT)
    qtbot.waitUntil(lambda: "Checked 1 of" in user.details)
    assert user.panel.table.model().index(1, 3).data() == "✓ same"
    qtbot.keyClick(window.graph, Qt.Key.Key_F5, SHIFT)
    seen.set()
    assert user.settle().passes.culprit is None
    assert "cancelled" in user.details and user.panel.search.isEnabled()


def test_reduced_pass_opens_and_saves(user, window, monkeypatch, tmp_path):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, title, name, kinds: (str(tmp_path / name), ""))
    assert not user.panel.reduce.isVisible()
    user.click(user.panel.search)
    reduction = user.click(user.panel.reduce).reduction
    assert reduction.ops < reduction.original_ops
    user.click(window.panels["Reduced"].save)
    assert explorer.passes(tmp_path / "reduced.log").first_difference()
    user.click(window.panels["Reduced"].save_test)
    user.answer("my-opt")
    assert "RUN: my-opt" in (tmp_path / "reduced.mlir").read_text()


def test_two_compared_files_are_reduced(user, window, tmp_path):
    from explorer.session.tabs import comparing

    text = "func.func @main(%x: f32) -> f32 {{\n%a = math.exp %x : f32\n%b = math.{} %a : f32\nreturn %b : f32\n}}\n"
    for name in ("sin", "cos"):
        (tmp_path / f"{name}.mlir").write_text(text.format(name))
    user.open(tmp_path / "cos.mlir")
    comparing.compare_with_file(window.workspace.tabs, tmp_path / "sin.mlir")
    user.settle()
    assert user.press("R", CTRL).reduction.ops == 1


def test_a_test_command_runs_only_once_it_is_confirmed(user, window, tmp_path):
    script, mark = tmp_path / "crash.py", tmp_path / "ran"
    script.write_text(f"import sys\nopen({str(mark)!r}, 'w')\nsys.exit('math.exp' in sys.stdin.read())")
    window.menus.actions["rewrite.passes.test"].trigger()
    user.settle()
    assert not mark.exists()
    text = user.answer(f'"{sys.executable}" -S "{script}"').reduction.to_text()
    assert "math.exp" in text and "matmul" not in text


def test_a_pass_is_added_to_a_notebook_with_its_trail(user):
    from explorer.session.notebooks.recording import Recording

    user.select("math.tanh")
    (cell,) = Recording(user.click_row(user.listed.index(6)), None, False).cells()
    scope = {}
    exec(cell.rpartition("\n")[0], scope)
    assert "math.tanh" in {op.name for op in scope["trail"].ops(scope["timeline"].passes[0])}
