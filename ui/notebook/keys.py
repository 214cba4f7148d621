"""Declares each of Jupyter's keys once. The page's menu is made from the same table."""

from collections.abc import Callable
from typing import NamedTuple

from explorer.notebook.cells import Cell
from ui.notebook import dialogs
from ui.notebook.page import Page


class Shortcut(NamedTuple):
    keys: str  # Any of these, separated by "|", triggers it.
    title: str  # This is its text in the menu, if it is there.
    act: Callable[[Page], object]


def _cut(page: Page) -> None:
    page.copy()
    page.book.delete()


def _make_code(page: Page) -> None:
    if not page.book.current.is_code:
        page.book.set_kind("python")


_ALWAYS = [
    Shortcut("Shift+Return", "Run and go on", lambda page: page.run("advance")),
    Shortcut("Ctrl+Return", "Run", lambda page: page.run()),
    Shortcut("Alt+Return", "Run and insert a cell", lambda page: page.run("insert")),
    Shortcut("Ctrl+Shift+Up", "Move up", lambda page: page.book.move(-1)),
    Shortcut("Ctrl+Shift+Down", "Move down", lambda page: page.book.move(1)),
    Shortcut("Ctrl+S", "", lambda page: dialogs.save(page, page.notebook)),
    Shortcut("Ctrl+Shift+S", "", lambda page: dialogs.save_as(page, page.notebook)),
    Shortcut("Esc", "", lambda page: page.setFocus()),
]
_COMMANDS = [
    Shortcut("Return", "", lambda page: page.current.edit()),
    Shortcut("Up|K", "", lambda page: page.book.go_to(page.book.index - 1)),
    Shortcut("Down|J", "", lambda page: page.book.go_to(page.book.index + 1)),
    Shortcut("A", "Insert above", lambda page: page.book.insert([Cell.new()], is_above=True)),
    Shortcut("B", "Insert below", lambda page: page.book.insert([Cell.new()])),
    Shortcut("X", "Cut", _cut),
    Shortcut("C", "Copy", lambda page: page.copy()),
    Shortcut("V", "Paste below", lambda page: page.paste()),
    Shortcut("D, D", "Delete", lambda page: page.book.delete()),
    Shortcut("Shift+M", "Merge with the next", lambda page: page.book.merge()),
    Shortcut("Z|Ctrl+Z", "Undo", lambda page: page.book.undo()),
    Shortcut("Shift+Z|Ctrl+Shift+Z", "Redo", lambda page: page.book.redo()),
    Shortcut("Y", "", _make_code),
    Shortcut("M", "", lambda page: page.book.set_kind("markdown")),
    Shortcut("R", "", lambda page: page.book.set_kind("raw")),
    Shortcut("I, I", "", lambda page: page.notebook.executor.interrupt()),
    Shortcut("0, 0", "", lambda page: dialogs.restart(page, page.notebook)),
]
_EDITS = [
    Shortcut("Ctrl+Shift+-|Ctrl+Shift+_|Ctrl+_", "", lambda page: page.book.split(page.current.editor.position)),
    Shortcut("Ctrl+/", "", lambda page: page.current.editor.toggle_comment()),
    Shortcut("Ctrl+]", "", lambda page: page.current.editor.indent(1)),
    Shortcut("Ctrl+[", "", lambda page: page.current.editor.indent(-1)),
]
IN_MENU = [key for key in (*_ALWAYS, *_COMMANDS) if key.title]
IN_COMMAND_MODE, IN_EDIT_MODE = (
    {name: key.act for key in (*_ALWAYS, *own) for name in key.keys.split("|")} for own in (_COMMANDS, _EDITS)
)
