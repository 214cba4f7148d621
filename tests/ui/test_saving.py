"""No edit, and nothing else in a file, is lost to a save, a reload or a fold."""

import gzip
import os
import threading
from contextlib import contextmanager

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QTextCursor
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

import samples

Key, Move, Button = Qt.Key, QTextCursor.MoveOperation, QMessageBox.StandardButton
CTRL, SHIFT, PLAIN = (getattr(Qt.KeyboardModifier, f"{name}Modifier") for name in ("Control", "Shift", "No"))


def function(name, op="abs"):
    return f"func.func @{name}(%a: tensor<2xf32>) {{\n  %0 = stablehlo.{op} %a : tensor<2xf32>\n  return\n}}\n"


ONE = function("f")
PARTS = "// -----\n".join(map(function, "fgh"))
LOG = (
    "starting up\n// -----// IR Dump After A (a) //----- //\n"
    + function("f").replace("  return", "INFO a line of the log\n  return")
    + "\nbetween the dumps\n*** IR Dump After B ***\n"
    + function("f", "sine")
    + "\nall done"
)
GRAPH = 'node {\n  name: "abs"\n  op: "NoOp"\n}\n'
LINE = "// \U0001f600 " + " ".join(map(str, range(1500)))
FOLDED = f"{LINE}\n{ONE}"


class User:
    def __init__(self, qtbot, window, settle, monkeypatch, folder):
        self.qtbot, self.window, self.settle, self.monkeypatch, self.folder = qtbot, window, settle, monkeypatch, folder
        self.source, self.workspace = window.panels["Source"], window.workspace
        monkeypatch.setattr(QMessageBox, "exec", lambda _: Button.Save)
        self.will_choose("")

    def open(self, content, name="net.mlir"):
        (path := self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.workspace.open([path])
        self.settle()
        return path

    def show_part(self, part):
        self.workspace.tabs.show_part(part)
        self.settle()

    def retype(self, old, new):
        self.source.setFocus()
        self.source.moveCursor(Move.Start)
        assert self.source.find(old)
        self.qtbot.keyClicks(self.source, new)

    def press(self, key, modifiers=PLAIN, times=1):
        self.source.setFocus()
        for _ in range(times):
            self.qtbot.keyClick(self.source, key, modifiers)

    def pause(self):
        self.workspace.events.leaving.emit()
        return self.settle()

    def poll(self):
        self.workspace.follow_disk()
        self.settle()

    def do(self, command):
        self.window.menus.actions[command].trigger()
        self.settle()

    def will_choose(self, name):
        path = self.folder / name
        self.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path) if name else "", ""))
        return path

    def save_as(self, name):
        path = self.will_choose(name)
        self.do("file.save_as")
        return path

    def answer(self, button):
        QApplication.activeModalWidget().button(button).click()
        self.settle()

    def place(self, position, anchor=None):
        cursor = self.source.textCursor()
        cursor.setPosition(position if anchor is None else anchor)
        cursor.setPosition(position, QTextCursor.MoveMode.KeepAnchor)
        self.source.setTextCursor(cursor)

    @contextmanager
    def busy(self):
        """The model executor does nothing meanwhile, as with a large module."""
        gate = threading.Event()
        self.workspace.tabs.executor.submit("Waiting", gate.wait, lambda _: None)
        try:
            yield
        finally:
            gate.set()


@pytest.fixture
def user(qtbot, window, settle, monkeypatch, tmp_path):
    return User(qtbot, window, settle, monkeypatch, tmp_path)


# Changes on disk


@pytest.mark.parametrize("answer", [Button.Cancel, Button.Save, Button.Discard])
def test_change_during_typing_is_asked_about(user, answer):
    path = user.open(ONE)
    user.retype("abs", "neg")
    path.write_text(theirs := function("theirs"))
    user.poll()
    user.qtbot.keyClicks(user.source, "ate")
    user.do("file.save")
    assert path.read_text() == theirs
    user.answer(answer)
    user.poll()
    ours = function("f", "negate")
    assert path.read_text() == (ours if answer == Button.Save else theirs)
    assert user.source.toPlainText() == (theirs if answer == Button.Discard else ours)


def test_typing_while_a_reload_is_being_drawn_does_not_overwrite_it(user):
    path = user.open(ONE)
    typed = []

    def type_once():
        if user.workspace.document.storage.text != ONE and not typed:
            typed.append(user.source.toPlainText())
            user.retype("abs", "negate")

    user.workspace.events.status.subscribe(type_once)
    path.write_text(function("theirs"))
    user.poll()
    user.do("file.save")
    assert (typed, path.read_text()) == ([ONE], function("theirs"))
    user.answer(Button.Cancel)


def test_warning_outlasts_typing_and_undoing_all_edits_reloads(user):
    path = user.open(ONE)
    user.retype("abs", "negate")
    user.pause()
    path.write_text(function("theirs"))
    user.poll()
    user.retype("negate", "sine")
    user.pause()
    assert any("changed on disk" in problem.message for problem in user.workspace.problems)
    user.retype("sine", "abs")
    user.pause()
    user.poll()
    assert (user.source.toPlainText(), user.workspace.problems) == (function("theirs"), [])


def test_change_that_keeps_the_time_and_size_is_asked_about(user):
    path = user.open(ONE)
    user.retype("abs", "negate")
    status = path.stat()
    path.write_text(function("g"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    user.do("file.save")
    user.answer(Button.Discard)
    user.poll()
    assert path.read_text() == user.source.toPlainText() == function("g")


def test_closing_goes_on_once_a_change_on_disk_is_settled(user):
    path = user.open(ONE)
    user.retype("abs", "negate")
    path.write_text(function("theirs"))
    user.do("file.close")
    user.answer(Button.Save)
    assert (path.read_text(), user.workspace.tabs.documents) == (function("f", "negate"), [])


def test_changed_part_is_not_confused_with_its_twin(user):
    path = user.open(text := "// -----\n".join([ONE] * 4))
    user.show_part(1)
    user.retype("abs", "negate")
    path.write_text(theirs := text.replace("abs", "sine", 2))
    user.do("file.save")
    assert path.read_text() == theirs
    user.answer(Button.Save)
    assert path.read_text() == "// -----\n".join(function("f", op) for op in ("sine", "negate", "abs", "abs"))


# Parts and logs


@pytest.mark.parametrize("command", ["file.save", "file.save_as"])
def test_edits_to_two_parts_both_reach_the_file(user, command):
    path = user.open(PARTS)
    user.will_choose(path.name)
    user.retype("abs", "negate")
    user.press(Key.Key_End)
    user.press(Key.Key_Return)
    user.show_part(1)  # with no pause after the typing
    user.retype("abs", "sine")
    for tab in (0, 1):
        user.window.tabs.setCurrentIndex(tab)
        user.do(command)
    first = function("f", "negate").replace("  return", "\n  return")
    assert path.read_text() == "// -----\n".join([first, function("g", "sine"), function("h")])
    assert user.workspace.problems == []


def test_tab_that_is_edited_while_another_part_loads_stays(user):
    user.open(PARTS)
    with user.busy():
        user.workspace.tabs.show_part(1)
        user.retype("abs", "negate")
    user.settle()
    assert [document.storage.draft for document in user.workspace.tabs.documents] == [function("f", "negate"), None]


def test_typing_in_a_tab_whose_text_lags_keeps_the_earlier_edit(user):
    path = user.open(ONE)
    user.open(ONE.replace("@f", "@other"), "other.mlir")
    user.window.tabs.setCurrentIndex(0)
    with user.busy():
        user.retype("abs", "negate")
        user.window.tabs.setCurrentIndex(1)
        user.window.tabs.setCurrentIndex(0)
        user.retype("@f", "@g")
    user.settle()
    user.do("file.save")
    assert "negate" in path.read_text()


def test_typing_at_the_edges_of_a_part_keeps_the_markers(user):
    path = user.open(PARTS)
    user.show_part(1)
    for move, comment in ((Move.Start, "// above"), (Move.End, "// below")):
        user.source.moveCursor(move)
        user.qtbot.keyClicks(user.source, comment)
    user.do("file.save")
    assert path.read_text() == PARTS.replace(function("g"), f"// above\n{function('g')}// below\n")


@pytest.mark.parametrize("command", ["file.save", "file.save_as"])
@pytest.mark.parametrize(("part", "op"), [(0, "abs"), (1, "sine")])
def test_edited_dump_keeps_the_rest_of_its_log(user, command, part, op):
    path = user.open(LOG, "passes.log")
    user.will_choose(path.name)
    user.show_part(part)
    user.retype(op, "negate")
    user.do(command)
    assert path.read_text() == LOG.replace(op, "negate")


def test_dump_that_is_typed_over_keeps_its_header_and_log_lines(user):
    path = user.open(LOG, "passes.log")
    QApplication.clipboard().setText("func.func private @new()")
    user.press(Key.Key_A, CTRL)
    user.press(Key.Key_V, CTRL)
    user.do("file.save")
    old = function("f").replace("  return", "INFO a line of the log\n  return")
    assert path.read_text() == LOG.replace(old, "func.func private @new()\nINFO a line of the log\n")


def test_dump_in_a_folder_saves_twice(user):
    (folder := user.folder / "dumps").mkdir()
    for name in ("0_a.mlir", "1_b.mlir"):
        (folder / name).write_text(text := f"// -----// IR Dump After A //----- //\n{ONE}\n")
    user.workspace.open([folder])
    user.settle()
    user.show_part(1)
    for old, new in (("abs", "sine"), ("sine", "negate")):
        user.retype(old, new)
        user.save_as("dumps/1_b.mlir")
    assert [file.read_text() for file in sorted(folder.iterdir())] == [text, text.replace("abs", "negate")]
    assert len(user.workspace.document.storage.modules) == 2


def test_rewritten_part_replaces_only_itself(user):
    path = user.open(PARTS)
    user.show_part(1)
    user.workspace.add_rules(["canonicalize"])
    user.settle()
    user.do("rewrite.end")
    rewritten = user.workspace.document.model.module.to_text()
    user.save_as(path.name)
    assert "abs" not in rewritten
    assert path.read_text() == PARTS.replace("\n" + function("g"), rewritten)


def test_save_as_copies_every_part_and_later_saves_go_to_the_copy(user):
    path = user.open(PARTS)
    user.show_part(1)
    copy = user.save_as("copy.mlir")
    user.retype("abs", "sine")
    user.do("file.save")
    assert (path.read_text(), copy.read_text()) == (PARTS, PARTS.replace(function("g"), function("g", "sine")))


def test_dump_saved_as_mlir_is_alone(user):
    user.open(LOG, "passes.log")
    user.show_part(1)
    assert user.save_as("b.mlir").read_text() == "// -----// IR Dump After B //----- //\n" + function("f", "sine")


@pytest.mark.parametrize("content", [PARTS, LOG], ids=["parts", "log"])
def test_save_as_asks_before_replacing_other_modules(user, content):
    (user.folder / "other.mlir").write_text(content)
    user.open(ONE)
    assert (other := user.save_as("other.mlir")).read_text() == content
    user.answer(Button.Save)
    assert other.read_text() == ONE


# Bytes and names


@pytest.mark.parametrize("name", ["net.mlir", "copy.mlir"])
@pytest.mark.parametrize(
    "text",
    [
        ONE.replace("\n", "\r\n", 1),
        ONE.replace("\n", "\r"),
        "\ufeff" + ONE.replace("\n", "\r\n").rstrip(),
        ONE.replace("return", "\x1b[1mreturn\x1b[0m"),
    ],
    ids=["mixed", "cr", "bom", "colours"],
)
def test_only_the_edited_bytes_change(user, text, name):
    user.open(text)
    user.retype("abs", "negate")
    user.do("file.save") if name == "net.mlir" else user.save_as(name)
    assert (user.folder / name).read_bytes() == text.replace("abs", "negate").encode()


def test_new_line_ends_as_its_neighbour(user):
    path = user.open(text := ONE.replace(">\n", ">\r\n"))
    user.retype("@f", "@g")
    user.retype("%a :", "%a  :")
    user.press(Key.Key_End)
    user.press(Key.Key_Return)
    user.do("file.save")
    expected = text.replace("@f", "@g").replace("%a :", "%a  :").replace("\r\n", "\r\n\r\n")
    assert path.read_bytes() == expected.encode()


def test_shift_return_garbles_no_later_edit(user):
    path = user.open(ONE)
    user.place(0)
    user.press(Key.Key_Return, SHIFT, times=2)
    user.do("file.save")
    path.write_text(text := path.read_text().replace("abs", "sine"))
    user.poll()
    user.retype("@f", "@g")
    user.do("file.save")
    assert path.read_text() == text.replace("@f", "@g") == "\n\n" + function("g", "sine")


def test_gz_is_compressed_and_saves_again(user):
    user.open(ONE)
    user.retype("abs", "sine")
    path = user.save_as("net.mlir.gz")
    assert gzip.decompress(path.read_bytes()).decode() == function("f", "sine")
    user.retype("sine", "negate")
    user.do("file.save")
    assert gzip.decompress(path.read_bytes()).decode() == function("f", "negate")


@pytest.mark.parametrize(("text", "name"), [(GRAPH, "a.pb"), (GRAPH, "a.PB.gz"), (ONE, "a.mlirbc"), (ONE, "a.pbtxt")])
def test_text_is_not_saved_under_another_format_s_name(user, text, name):
    user.open(text, "input")
    (user.folder / name).write_text("old")
    assert user.save_as(name).read_text() == "old"
    assert "cannot be saved as" in user.workspace.log.errors[0].message


def test_edited_binary_graph_is_saved_as_text_beside_it(user):
    path = user.open(binary := b"\x0a\x0b\x0a\x03abs\x12\x04NoOp", "graph.pb")
    user.retype("abs", "other")
    text = user.will_choose("graph.pbtxt")
    user.do("file.save")
    assert (path.read_bytes(), text.read_text()) == (binary, GRAPH.replace("abs", "other"))


def test_save_keeps_hard_links(user):
    os.link(user.open(ONE), link := user.folder / "link.mlir")
    user.retype("abs", "negate")
    user.do("file.save")
    assert link.read_text() == function("f", "negate")


def test_edited_sample_is_saved_elsewhere(user, monkeypatch):
    monkeypatch.setattr(samples, "FOLDER", user.folder / "samples")
    samples.FOLDER.mkdir()
    sample = user.open(ONE, "samples/net.mlir")
    user.retype("abs", "negate")
    mine = user.will_choose("mine.mlir")
    user.do("file.save")
    assert (sample.read_text(), mine.read_text()) == (ONE, function("f", "negate"))


@pytest.mark.parametrize("is_pasted", [True, False], ids=["pasted", "deleted"])
def test_closing_a_tab_with_no_file_asks_for_one(user, is_pasted):
    user.workspace.open_text(PARTS) if is_pasted else user.open(PARTS).unlink()
    document = user.settle()
    user.retype("abs", "negate")
    user.do("file.close")  # and cancel the dialog
    assert (user.workspace.tabs.documents, user.workspace.log.errors) == ([document], [])
    path = user.will_choose("kept.mlir")
    user.do("file.close")
    assert (user.workspace.tabs.documents, path.read_text()) == ([], PARTS.replace("abs", "negate", 1))


def test_typing_during_save_as_is_not_marked_as_saved(user):
    user.open(ONE)
    path = user.will_choose("copy.mlir")
    user.retype("abs", "sine")
    with user.busy():
        user.window.menus.actions["file.save_as"].trigger()
        user.retype("sine", "negate")
        user.workspace.events.leaving.emit()
    user.settle()
    user.do("file.save")
    assert path.read_text() == function("f", "negate")


@pytest.mark.parametrize(("name", "is_saved"), [("copy.mlir", True), ("no/such/folder.mlir", False)])
def test_quitting_waits_for_a_save_and_stays_if_it_fails(user, name, is_saved):
    user.open(ONE)
    path = user.will_choose(name)
    with user.busy():
        user.window.menus.actions["file.save_as"].trigger()
        assert not user.window.close()
    user.qtbot.waitUntil(lambda: bool(user.workspace.log.errors) or not user.window.isVisible(), timeout=60_000)
    user.qtbot.wait(50)
    assert (path.exists(), user.window.isVisible()) == (is_saved, not is_saved)


# Folds


@pytest.fixture
def folded(user):
    """It gives the positions where the first line's mark starts and ends, and a function that saves and reads it."""
    path = user.open(FOLDED)

    def saved():
        user.do("file.save")
        return path.read_text(encoding="utf-8")

    return 2001, user.source.document().firstBlock().length() - 1, saved


@pytest.mark.parametrize("times", [1, 100])
def test_backspace_after_a_fold_deletes_its_last_characters(user, folded, times):
    _, end, saved = folded
    user.place(end)
    user.press(Key.Key_Backspace, times=times)
    assert saved() == FOLDED.replace(LINE, LINE[:-times])


@pytest.mark.parametrize("times", [1, 100])
def test_delete_before_a_fold_deletes_its_first_characters(user, folded, times):
    start, _, saved = folded
    user.place(start)
    user.press(Key.Key_Delete, times=times)
    assert saved() == FOLDED[:2000] + FOLDED[2000 + times :]


def test_deleting_words_stops_at_a_fold(user, folded):
    _, end, saved = folded
    user.place(end)
    user.qtbot.keyClicks(user.source, "word")
    user.press(Key.Key_Backspace, CTRL, times=30)
    line = saved().partition("\n")[0]
    assert LINE.startswith(line) and len(LINE) - 200 < len(line) < len(LINE)


@pytest.mark.parametrize("how", ["type", "paste", "drop"])
def test_text_put_inside_a_mark_goes_after_the_fold(user, folded, how):
    start, _, saved = folded
    cursor = user.source.textCursor()
    cursor.setPosition(start + 9)
    user.place(start + 9)
    QApplication.clipboard().setText("x")
    if how == "drop":
        (data := QMimeData()).setText("x")
        rest = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton
        user.place(0)
        user.source.horizontalScrollBar().setValue(user.source.horizontalScrollBar().maximum())
        at = user.source.cursorRect(cursor).center()
        QApplication.sendEvent(user.source.viewport(), QDragEnterEvent(at, *rest, PLAIN))
        QApplication.sendEvent(user.source.viewport(), QDropEvent(QPointF(at), *rest, PLAIN))
    else:
        user.press(Key.Key_X) if how == "type" else user.press(Key.Key_V, CTRL)
    assert saved() == FOLDED.replace(LINE, LINE + "x")


def test_arrows_step_over_a_fold(user, folded):
    _, end, saved = folded
    user.place(end)
    user.press(Key.Key_Left)
    user.press(Key.Key_X)
    user.press(Key.Key_Right, SHIFT)
    user.press(Key.Key_C, CTRL)
    assert (saved(), QApplication.clipboard().text()) == (f"{FOLDED[:2000]}x{FOLDED[2000:]}", LINE[2000:])


def test_selection_into_a_mark_leaves_the_fold(user, folded):
    start, _, saved = folded
    user.place(start + 9, anchor=start - 5)
    user.press(Key.Key_Delete)
    assert saved() == FOLDED[:1995] + FOLDED[2000:]


def test_cut_takes_the_hidden_text_to_another_tab(user, folded):
    _, end, saved = folded
    user.place(end + 1, anchor=0)
    user.press(Key.Key_X, CTRL)
    assert (saved(), QApplication.clipboard().text()) == (ONE, LINE + "\n")
    other = user.open(text := "// " + "z" * 3000 + "\n", "other.mlir")
    user.place(0)
    user.press(Key.Key_V, CTRL)
    user.do("file.save")
    assert (other.read_text(encoding="utf-8"), len(user.source.toPlainText()) < 4100) == (f"{LINE}\n{text}", True)


def test_pause_in_a_folded_line_keeps_the_cursor_and_undo(user, folded):
    *_, saved = folded
    user.place(2)
    for key in (Key.Key_A, Key.Key_B):
        user.press(key)
        user.pause()
    assert saved() == "//ab" + FOLDED[2:]
    user.press(Key.Key_Z, CTRL, times=2)
    assert saved() == FOLDED


def test_file_s_own_text_is_never_taken_for_a_mark(user, folded):
    mark = user.source.document().firstBlock().text()[2000:]
    path = user.open(text := f"{FOLDED}//{mark}\n", "other.mlir")
    user.retype("abs", "negate")
    user.do("file.save")
    assert path.read_text(encoding="utf-8") == text.replace("abs", "negate")


@pytest.mark.parametrize("on_disk", [["g", "h", "f"], ["G", "f", "h"], ["f", "G", "h"]])
def test_save_over_changes_finds_its_part_among_parts_that_moved(user, on_disk):
    def joined(g):
        return "// -----\n".join(function("g", g) if name in "gG" else function(name) for name in on_disk)

    path = user.open(PARTS)
    user.show_part(1)
    user.retype("abs", "sine")
    path.write_text(joined("tanh" if "G" in on_disk else "abs"))
    user.do("file.save")
    user.answer(Button.Save)
    assert path.read_text().split() == joined("sine").split()


def test_inputs_follow_save_as(user, tmp_path):
    user.open(ONE)
    user.workspace.document.runs.set_inputs({"%a": "[1, 2]"})
    user.will_choose(tmp_path / "copy.mlir")
    user.do("file.save_as")
    user.do("file.close")
    user.workspace.open([tmp_path / "copy.mlir"])
    assert user.settle().runs.typed_inputs == {"%a": "[1, 2]"}
