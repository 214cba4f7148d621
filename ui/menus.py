"""The menu bar and its actions, made from the table of commands."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

import samples
from explorer.rewriting.packs import PACKS
from ui.commands import COMMANDS, MENUS, Command

if TYPE_CHECKING:
    from ui.window import Window

_STARTS_A_SECTION = (
    "file.compare",
    "file.close",
    "select.producers",
    "go.find",
    "go.next_change",
    "go.back",
    "go.tab",
    "view.expand",
    "view.only",
    "rewrite.maker",
    "rewrite.check",
    "rewrite.add",
    "notebook.save",
    "notebook.all",
)


class Menus:
    def __init__(self, window: Window) -> None:
        self._window = window
        self.actions: dict[str, QAction] = {}
        self._menus: dict[str, QMenu] = {}
        for command in COMMANDS:
            action = self.actions[command.id] = QAction(command.title, window, checkable=bool(command.checked))
            action.setShortcut(command.key)
            action.setIconText(command.button)
            action.setToolTip(f"{command.title.replace('&', '')}  {command.key}".strip())
            action.triggered.connect(partial(self._run, command))
            menu = self.menu(command.id.rpartition(".")[0])
            if command.id in _STARTS_A_SECTION:
                menu.addSeparator()
            menu.addAction(action)
            if command.id == "file.paste":
                self.recent, sample_menu = menu.addMenu("&Recent"), menu.addMenu("Sa&mples")
        for path in samples.programs():
            sample_menu.addAction(path.name, partial(window.workspace.open, samples.files_of(path)))
        sample_menu.addSeparator()
        for path in samples.notebooks():
            sample_menu.addAction(path.name, partial(window.workspace.open, [path]))
        sample_menu.addSeparator()
        for name in PACKS:
            sample_menu.addAction(f"Pack: {name}", partial(self._open_pack_sample, name))
        self.recent.aboutToShow.connect(self._list_recent)
        events = window.workspace.events
        for event in (events.status, events.selection, events.chosen_rule, events.breakpoints, events.notebooks):
            event.subscribe(self._refresh)

    def menu(self, path: str) -> QMenu:
        if path not in self._menus:
            outer = path.rpartition(".")[0]
            self._menus[path] = (self.menu(outer) if outer else self._window.menuBar()).addMenu(MENUS[path])
        return self._menus[path]

    def palette(self) -> dict[str, QAction]:
        """The actions that can run now, by a title that names their menu."""
        titles = ((f"{MENUS[c.id.rpartition('.')[0]]}: {c.title}\t{c.key}", self.actions[c.id]) for c in COMMANDS)
        return {title.replace("&", ""): action for title, action in titles if action.isEnabled()}

    def _run(self, command: Command, *_: object) -> None:
        command.run(self._window)
        self._refresh()

    def _refresh(self) -> None:
        for command in COMMANDS:
            self.actions[command.id].setEnabled(bool(command.enabled(self._window)))
            self.actions[command.id].setChecked(bool(command.checked and command.checked(self._window)))

    def _open_pack_sample(self, name: str) -> None:
        self._window.workspace.open([samples.of_pack(name)])
        self._window.workspace.add_rules([name])

    def _list_recent(self) -> None:
        self.recent.clear()
        for name in self._window.workspace.recent:
            self.recent.addAction(name.replace("&", "&&"), partial(self._window.workspace.open, [Path(name)]))
