"""A verdict in the window is of the log that it names, as the disk has it, and claims no more than was checked."""

import os
import re
from threading import Event

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidgetItemIterator

import explorer
import samples
from explorer.rewriting.passes import Timeline
from explorer.session.tabs import saving
from tests.ui.passes_user import CTRL, LEFT, User
from ui.commands.inputs_dialog import InputsDialog

SUM, SWAPPED, PRODUCT = "arith.addi %x, %y", "arith.addi %y, %x", "arith.muli %y, %x"


def function(op, type="i32"):
    return f"func.func @main(%x: {type}, %y: {type}) -> {type} {{\n%r = {op} : {type}\nreturn %r : {type}\n}}\n"


def log_of(*dumps):
    names = ["Before P1 (p1)", *(f"After P{number} (p{number})" for number in range(1, len(dumps)))]
    return "".join(f"// -----// IR Dump {name} //----- //\n{dump}" for name, dump in zip(names, dumps, strict=True))


def log(*ops):
    return log_of(*map(function, ops))


GOOD, BAD, BAD_LATER = log(SUM, SWAPPED), log(SUM, PRODUCT), log(SUM, SWAPPED, PRODUCT)


class Checker(User):
    def open_log(self, path, text):
        path.write_text(text)
        return self.open(path)

    def check(self):
        return self.click(self.panel.search)

    def look_at_disk(self):
        self.window.workspace.follow_disk()
        return self.settle()

    def set_inputs(self, **values):
        self.press("F5", CTRL)
        dialog = next(each for each in self.window.findChildren(InputsDialog) if each.isVisible())
        for name, text in values.items():
            dialog.cells[f"%{name}"].setText(text)
        dialog.accept()
        self.window.activateWindow()
        self.qtbot.waitUntil(self.window.isActiveWindow)

    @property
    def verdicts(self):
        model = self.panel.table.model()
        return [model.index(row, 3).data()[2:] for row in range(model.rowCount())]

    @property
    def titles(self):
        return [self.window.tabs.tabText(index) for index in range(self.window.tabs.count())]

    @property
    def inspected(self):
        return self.window.panels["Inspector"].toPlainText()


class Hold:
    """A Hold keeps the next call of a function waiting, either before its work or after it."""

    def __init__(self, qtbot, monkeypatch):
        self._qtbot, self._monkeypatch = qtbot, monkeypatch
        self._reached, self._released = Event(), Event()
        self.release = self._released.set

    def start(self, button, owner=Timeline, name="first_difference", after_work=False):
        work = getattr(owner, name)

        def held(*arguments, **options):
            self._monkeypatch.setattr(owner, name, work)
            result = work(*arguments, **options) if after_work else None
            self.is_stopped = options.get("is_stopped") or arguments[1]
            self._reached.set()
            self._released.wait()
            return result if after_work else work(*arguments, **options)

        self._monkeypatch.setattr(owner, name, held)
        self._qtbot.mouseClick(button, LEFT)
        self._qtbot.waitUntil(self._reached.is_set)


@pytest.fixture
def user(qtbot, window, settle):
    window._poll.stop()  # Each test says when the disk is looked at.
    return Checker(qtbot, window, settle)


@pytest.fixture
def hold(qtbot, monkeypatch, window):
    hold = Hold(qtbot, monkeypatch)
    yield hold
    hold.release()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.log"


@pytest.mark.parametrize("keeps_time", [False, True])
def test_a_check_is_of_the_log_as_it_is_when_the_button_is_pressed(user, path, keeps_time):
    user.open_log(path, GOOD)
    user.check()
    assert "No pass changes the results." in user.details
    status = path.stat()
    path.write_text(BAD)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + (0 if keeps_time else 10**9)))
    user.check()
    assert user.verdicts == ["", "differs"]


def test_a_change_drops_the_verdicts_and_the_diff(user, path):
    user.open_log(path, BAD)
    assert user.check().is_diff
    path.write_text(BAD_LATER)
    document = user.look_at_disk()
    assert user.verdicts == ["", "", ""] and "changed on disk" in user.details
    assert user.titles == ["x.log #0"] and len(document.storage.modules) == 3
    assert not user.panel.reduce.isVisible()
    user.select("arith.addi")
    assert user.press("F7").passes.current.number == 1 and user.selected == {"arith.addi"}
    assert user.check().passes.culprit.number == 2


def test_a_diff_that_is_a_log_s_last_tab_gives_way_to_the_new_log(user, window, path):
    user.open_log(path, BAD)
    user.check()
    window.tabs.close_tab(0)
    path.write_text(BAD_LATER)
    user.look_at_disk()
    assert user.titles == ["x.log #0"] and user.verdicts == ["", "", ""]


def test_a_change_cancels_the_check_under_way(user, window, hold, path):
    user.open_log(path, GOOD)
    hold.start(user.panel.search)
    path.write_text(BAD_LATER)
    window.workspace.follow_disk()
    assert hold.is_stopped()
    hold.release()
    user.settle()
    assert user.verdicts == ["", "", ""] and "changed on disk" in user.details
    assert user.check().passes.culprit.number == 2


def test_a_check_that_ends_just_after_a_change_gives_no_verdict(user, hold, path):
    user.open_log(path, GOOD)
    hold.start(user.panel.search, after_work=True)
    path.write_text(BAD_LATER)
    hold.release()
    user.settle()
    assert user.verdicts == ["", "", ""] and "No pass" not in user.details


def test_an_old_log_is_not_reduced(user, path):
    user.open_log(path, BAD)
    user.check()
    path.write_text(log(SUM, SWAPPED, SUM))
    assert user.click(user.panel.reduce).reduction is None
    assert "changed on disk" in user.details


def test_a_change_ends_a_reduction_with_no_result(user, window, hold, path):
    user.open_log(path, BAD)
    user.check()
    hold.start(user.panel.reduce, explorer, "reduce", after_work=True)
    path.write_text(log(SUM, SWAPPED, SUM))
    window.workspace.follow_disk()
    assert hold.is_stopped()
    hold.release()
    user.settle()
    assert user.titles == ["x.log #0"]


def test_a_log_is_followed_through_being_empty(user, path):
    user.open_log(path, GOOD)
    user.check()
    path.write_text("")
    user.check()
    assert not user.listed and "nothing was checked" in user.details
    path.write_text(BAD)
    user.look_at_disk()
    user.check()
    assert user.verdicts == ["", "differs"] and not user.window.workspace.problems


def test_a_file_that_becomes_a_log_gets_its_passes(user, path):
    user.open_log(path, function(SUM))
    path.write_text(GOOD)
    user.look_at_disk()
    user.look_at_disk()
    assert user.panel.isVisible() and user.listed == [0, 1]


def test_passes_go_with_a_log_that_is_saved_under_another_name(user, window, path):
    user.open_log(path, GOOD)
    copy = path.with_name("copy.log")
    saving.save_as(window.workspace.tabs, copy)
    user.settle()
    user.look_at_disk()
    copy.write_text(BAD_LATER)
    assert user.check().passes.culprit.number == 2


def test_a_deleted_log_is_said_to_be(user, path):
    user.open_log(path, GOOD)
    path.unlink()
    user.check()
    assert "before it was deleted" in user.details


@pytest.mark.parametrize(("name", "verdicts"), [("1_p.mlir", ["", "differs"]), ("2_p.mlir", ["", "same", "differs"])])
def test_every_dump_of_a_folder_is_followed(user, window, tmp_path, name, verdicts):
    folder = tmp_path / "dumps"
    folder.mkdir()
    (folder / "0_p.mlir").write_text(function(SUM))
    (folder / "1_p.mlir").write_text(function(SWAPPED))
    document = user.open(folder)
    window.menus.actions["rewrite.passes.list"].trigger()
    user.settle()
    user.check()
    (folder / "picture.png").write_text("")
    user.look_at_disk()
    assert user.verdicts == ["", "same"]
    (folder / name).write_text(f"{function(PRODUCT)}\n")
    user.look_at_disk()
    assert not any(user.verdicts) and len(document.storage.modules) == len(verdicts)
    user.check()
    assert user.verdicts == verdicts


def test_a_log_opened_during_a_check_is_listed_and_stays_in_front(user, window, qtbot, hold, path):
    user.open_log(path, BAD)
    hold.start(user.panel.search)
    other = path.with_name("other.log")
    other.write_text(log(SUM, SWAPPED, SUM))
    window.workspace.open([other])
    qtbot.waitUntil(lambda: user.listed == [0, 1, 2])
    assert user.panel.isVisible()
    hold.release()
    assert user.settle().name == "other.log"
    assert user.details.startswith("other.log") and "first to change" not in user.details
    assert user.titles[-1] == "x.log: After P1 (p1)"
    window.tabs.setCurrentIndex(2)
    user.settle()
    assert user.details.startswith("x.log") and "The first op to diverge" in user.inspected
    user.click(user.panel.reduce)
    assert "x.log" in window.panels["Reduced"].summary.text()


def test_the_inspector_s_inputs_give_its_values(user, path):
    text = "func.func @main(%x: f32, %y: f32) -> f32 {{\n%a = {} : f32\n%r = {} %a, %y : f32\nreturn %r : f32\n}}\n"
    dumps = text.format("arith.mulf %x, %y", "arith.addf"), text.format("arith.mulf %x, %x", "arith.subf")
    user.open_log(path, log_of(*dumps))
    user.check()
    assert "varied" in user.details
    names = ("%x", "%y", "before", "after")
    x, y, before, after = (float(re.search(rf"^{name}\s+(\S+)", user.inspected, re.MULTILINE)[1]) for name in names)
    assert (before, after) == pytest.approx((x * y + y, x * x - y), rel=1e-5)


EDGE = [function("arith.maximumf %x, %y", "f32"), function("arith.maxnumf %x, %y", "f32")]
UNKNOWN = function('"my.op"(%x, %y)').replace(" : i32\nreturn", " : (i32, i32) -> i32\nreturn")


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        (log_of(*EDGE), "No pass differs, but 1 pass changed the results in edge cases."),
        (log_of(function(SUM), UNKNOWN), "Nothing was checked. 1 pass could not be checked."),
        (log_of(function(SUM), function(SWAPPED), UNKNOWN), "No pass that could be checked changes the results."),
        (log(SUM, SUM).replace("After P1", "After P1 Failed"), "Nothing was checked. 1 pass could not be checked."),
        (log(SUM, SUM), "No pass changed the IR, so nothing was checked."),
        (log(SUM), "There are no two dumps to compare, so nothing was checked."),
    ],
    ids=["edge", "unchecked", "partly unchecked", "failed", "unchanged", "one dump"],
)
def test_the_finding_claims_no_more_than_the_verdicts(user, path, text, finding):
    user.open_log(path, text)
    user.check()
    assert finding in user.details and "No pass changes" not in user.details


def test_a_change_seen_before_a_pass_is_named_after_the_pass_that_made_it(user, path):
    user.open_log(path, BAD.replace("After P1 (p1)", "Before P2 (p2)"))
    user.check()
    assert user.panel.table.model().index(1, 1).data().startswith("P1 (p1)")
    assert user.titles[-1].startswith("x.log: P1 (p1)")


def test_progress_counts_passes_and_not_the_first_dump(user, hold, path):
    user.open_log(path, log(SUM, SWAPPED, SUM))
    user.check()
    hold.start(user.panel.search)
    assert "Checked 0 of 2 passes" in user.details


def test_arguments_with_no_name_have_rows_in_the_outline(user, window, tmp_path):
    matmul = "%r = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t"
    text = f"!t = tensor<2x2xf32>\nfunc.func @main(%x: !t) -> !t {{\n{matmul}\nreturn %r : !t\n}}\n"
    user.open_log(tmp_path / "a.mlir", text)
    tree = window.panels["Outline"].tree
    tree.expandAll()
    tree.expandAll()
    texts = [each.value().text(0) for each in QTreeWidgetItemIterator(tree)]
    assert texts.count("argument") == 3 and all(texts)


@pytest.mark.parametrize("size", [(1280, 720), (1100, 700), (960, 700)])
@pytest.mark.parametrize("has_outline", [True, False])
def test_a_narrow_window_hides_no_dock_button_or_verdict(user, window, qtbot, path, size, has_outline):
    user.open_log(path, BAD)
    user.check()
    window.docks["Outline"].setVisible(has_outline)
    window.resize(*size)
    window.resizeDocks([window.docks["Source"]], [700], Qt.Orientation.Horizontal)
    user.settle()
    assert window.size().toTuple() == size
    assert not window.docks["Results"].geometry().intersects(window.docks["Inspector"].geometry())
    panel, table = user.panel, user.panel.table
    tools = [panel.words, panel.verdict, panel.touching, panel.unchanged, panel.slider, panel.search, panel.reduce]
    for number, tool in enumerate(tools):
        assert tool.visibleRegion().boundingRect() == tool.rect()
        assert not any(tool.geometry().intersects(other.geometry()) for other in tools[:number])
    assert panel.search.width() >= panel.search.sizeHint().width()
    assert table.viewport().rect().contains(table.visualRect(table.model().index(1, 3)))


def test_a_narrow_window_shows_the_verdict_of_a_step(user, window):
    window.workspace.open(samples.files_of(samples.programs()[0]))
    window.resize(960, 700)
    user.settle()
    table = window.panels["Steps"].table
    assert table.isVisible() and table.viewport().rect().contains(table.visualRect(table.model().index(0, 2)))


def test_a_label_among_a_panel_s_tools_has_room_for_its_lines(user, window, tmp_path):
    user.open_log(tmp_path / "a.mlir", function(SUM))
    window.resize(960, 700)
    user.press("F5")
    summary = window.panels["Timings"].summary
    assert summary.isVisible() and summary.height() >= summary.heightForWidth(summary.width())


@pytest.mark.parametrize("words", ["--p2", "-p2=top-down=true"])
def test_the_filter_takes_a_pass_as_a_command_line_names_it(user, qtbot, path, words):
    user.open_log(path, BAD_LATER)
    qtbot.keyClicks(user.panel.words, words)
    assert user.listed == [2]


def test_a_check_on_set_inputs_says_so_and_they_can_be_set_from_the_diff(user, path):
    user.open_log(path, BAD)
    assert user.check().is_diff and "The first op to diverge" in user.inspected
    user.set_inputs(x="2", y="2")
    user.check()
    assert "No pass changes the results on your inputs." in user.details and "%x, %y" in user.details
    assert "The first op to diverge" not in user.inspected
    user.set_inputs(x="3")
    user.check()
    assert "was 5 and is now 6" in user.details


def test_inputs_that_do_not_fit_leave_no_verdicts_and_can_be_cleared(user, path):
    user.open_log(path, GOOD)
    user.check()
    user.set_inputs(x="two")
    user.check()
    assert user.verdicts == ["", ""] and "Nothing was checked: the input %x must be numbers" in user.details
    path.write_text(BAD.replace("%x", "%left"))
    user.look_at_disk()
    user.set_inputs(x="")
    user.check()
    assert user.verdicts == ["", "differs"]
