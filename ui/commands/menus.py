"""Builds the menu bar and its actions from the table of commands."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

import samples
from explorer.rewriting.packs import PACKS
from ui.commands.context import CommandContext
from ui.commands.table import COMMANDS, MENUS, Command

_STARTS_A_SECTION = (
    "file.dialect",
    "file.compare",
    "file.close",
    "select.producers",
    "go.find",
    "go.next_change",
    "go.next_pass",
    "go.back",
    "go.tab",
    "view.expand",
    "view.only",
    "rewrite.maker",
    "rewrite.check",
    "rewrite.add",
    "rewrite.passes.reduce",
    "notebook.save",
    "notebook.all",
)


def create_actions(window: QWidget) -> dict[str, QAction]:
    """Returns an action for each command, for the views to put on buttons. `Menus` later makes them work."""
    actions = {}
    for command in COMMANDS:
        action = actions[command.id] = QAction(command.title, window, checkable=bool(command.checked))
        action.setShortcut(command.key)
        action.setIconText(command.button)
        action.setToolTip(f"{command.title.replace('&', '')}  {command.key}".strip())
    return actions


class Menus:
    def __init__(self, context: CommandContext) -> None:
        self._context, self._workspace, self.actions = context, context.workspace, context.actions
        self._menus: dict[str, QMenu] = {}
        for command in COMMANDS:
            self.actions[command.id].triggered.connect(partial(self._run, command))
            menu = self._menu(command.menu)
            if command.id in _STARTS_A_SECTION:
                menu.addSeparator()
            menu.addAction(self.actions[command.id])
            if command.id == "file.paste":
                self.recent = menu.addMenu("&Recent")
                self.recent.aboutToShow.connect(self._list_recent)
                self._list_samples(menu.addMenu("Sa&mples"))
        self._menu("view").addSeparator()
        self._menu("view").addActions(
            [d.toggleViewAction() for title, d in context.docks.items() if title != "Notebook"]
        )
        events = self._workspace.events
        for event in (
            events.status,
            events.selection,
            events.chosen_rule,
            events.breakpoints,
            events.notebooks,
            events.passes,
        ):
            event.subscribe(self._refresh)

    def _menu(self, path: str) -> QMenu:
        if path not in self._menus:
            outer = path.rpartition(".")[0]
            holder = self._menu(outer) if outer else self._context.window.menuBar()
            self._menus[path] = holder.addMenu(MENUS[path])
        return self._menus[path]

    def _run(self, command: Command, *_: object) -> None:
        command.run(self._context)
        self._refresh()

    def _refresh(self) -> None:
        for command in COMMANDS:
            self.actions[command.id].setEnabled(bool(command.enabled(self._context)))
            self.actions[command.id].setChecked(bool(command.checked and command.checked(self._context)))

    def _list_samples(self, menu: QMenu) -> None:
        for path in samples.programs():
            menu.addAction(path.name, partial(self._workspace.open, samples.files_of(path)))
        menu.addSeparator()
        for path in (*samples.logs(), *samples.notebooks()):
            menu.addAction(path.name, partial(self._workspace.open, [path]))
        menu.addSeparator()
        for name in PACKS:
            menu.addAction(f"Pack: {name}", partial(self._open_pack_sample, name))

    def _open_pack_sample(self, name: str) -> None:
        self._workspace.open([samples.of_pack(name)])
        self._workspace.add_rules([name])

    def _list_recent(self) -> None:
        self.recent.clear()
        for name in self._workspace.log.recent:
            self.recent.addAction(name.replace("&", "&&"), partial(self._workspace.open, [Path(name)]))
