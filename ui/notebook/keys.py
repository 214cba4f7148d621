"""Jupyter's keys, each declared once. The page's menu is made from the same table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from explorer.notebook.cells import Cell
from ui.notebook import dialogs

if TYPE_CHECKING:
    from ui.notebook.page import Page


class Key(NamedTuple):
    keys: str  # any of these, parted by "|"
    title: str  # in the menu, if it is there
    act: Callable[[Page], object]


def _cut(page: Page) -> None:
    page.copy()
    page.book.delete()


_ALWAYS = [
    Key("Shift+Return", "Run and go on", lambda page: page.run("advance")),
    Key("Ctrl+Return", "Run", lambda page: page.run()),
    Key("Alt+Return", "Run and insert a cell", lambda page: page.run("insert")),
    Key("Ctrl+Shift+Up", "Move up", lambda page: page.book.move(-1)),
    Key("Ctrl+Shift+Down", "Move down", lambda page: page.book.move(1)),
    Key("Ctrl+S", "", lambda page: dialogs.save(page, page.notebook)),
    Key("Ctrl+Shift+S", "", lambda page: dialogs.save_as(page, page.notebook)),
    Key("Esc", "", lambda page: page.setFocus()),
]
_COMMANDS = [
    Key("Return", "", lambda page: page.current.edit()),
    Key("Up|K", "", lambda page: page.book.go_to(page.book.index - 1)),
    Key("Down|J", "", lambda page: page.book.go_to(page.book.index + 1)),
    Key("A", "Insert above", lambda page: page.book.insert([Cell.new()], is_above=True)),
    Key("B", "Insert below", lambda page: page.book.insert([Cell.new()])),
    Key("X", "Cut", _cut),
    Key("C", "Copy", lambda page: page.copy()),
    Key("V", "Paste below", lambda page: page.paste()),
    Key("D, D", "Delete", lambda page: page.book.delete()),
    Key("Shift+M", "Merge with the next", lambda page: page.book.merge()),
    Key("Z|Ctrl+Z", "Undo", lambda page: page.book.undo()),
    Key("Shift+Z|Ctrl+Shift+Z", "Redo", lambda page: page.book.redo()),
    Key("Y", "", lambda page: page.book.set_kind("python") if not page.book.current.is_code else None),
    Key("M", "", lambda page: page.book.set_kind("markdown")),
    Key("R", "", lambda page: page.book.set_kind("raw")),
    Key("I, I", "", lambda page: page.notebook.executor.interrupt()),
    Key("0, 0", "", lambda page: dialogs.restart(page, page.notebook)),
]
_EDITS = [
    Key("Ctrl+Shift+-|Ctrl+Shift+_|Ctrl+_", "", lambda page: page.book.split(page.current.editor.position)),
    Key("Ctrl+/", "", lambda page: page.current.editor.toggle_comment()),
    Key("Ctrl+]", "", lambda page: page.current.editor.indent(1)),
    Key("Ctrl+[", "", lambda page: page.current.editor.indent(-1)),
]
IN_MENU = [key for key in (*_ALWAYS, *_COMMANDS) if key.title]
IN_COMMAND_MODE, IN_EDIT_MODE = (
    {name: key.act for key in (*_ALWAYS, *own) for name in key.keys.split("|")} for own in (_COMMANDS, _EDITS)
)
