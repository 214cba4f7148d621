"""Remembers, between launches, the window's geometry, its docks, recent files, their inputs and the theme."""

import json
from contextlib import suppress

import platformdirs
from PySide6.QtCore import QByteArray, QObject, QSettings, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QMainWindow

from explorer.graph.theme import DARK, LIGHT, Theme
from explorer.session.workspace import Workspace

THEMES = ("system", "light", "dark")
_MOST_FILES = 100  # The inputs of so many are kept.
_Role = QPalette.ColorRole


class Preferences(QObject):
    def __init__(self, window: QMainWindow, workspace: Workspace) -> None:
        super().__init__(window)
        self._window, self._workspace = window, workspace
        self._settings = QSettings(
            str(platformdirs.user_config_path("ir-explorer") / "window.ini"), QSettings.Format.IniFormat
        )
        self.theme = "system"

    def restore(self) -> None:
        window, stored = self._window, self._settings.value
        if isinstance(geometry := stored("geometry"), QByteArray):
            window.restoreGeometry(geometry)
        if isinstance(docks := stored("docks"), QByteArray):
            window.restoreState(docks)
        self._workspace.log.recent = [name for name in str(stored("recent", "")).split("\n") if name]
        with suppress(AttributeError, TypeError, ValueError):  # Damaged settings only lose what they held.
            given = json.loads(str(stored("inputs", "{}")))
            self._workspace.runner.typed_inputs = {
                file: {k: str(v) for k, v in typed.items()} for file, typed in given.items()
            }
        theme = str(stored("theme"))
        self.use_theme(theme if theme in THEMES else "system")
        QApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)

    def store(self) -> None:
        window = self._window
        values = {"geometry": window.saveGeometry(), "docks": window.saveState(), "theme": self.theme}
        given = [(file, typed) for file, typed in self._workspace.runner.typed_inputs.items() if typed]
        values["inputs"] = json.dumps(dict(given[-_MOST_FILES:]))
        for key, value in (values | {"recent": "\n".join(self._workspace.log.recent)}).items():
            self._settings.setValue(key, value)
        self._settings.sync()

    def use_theme(self, name: str) -> None:
        self.theme = name
        is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        wanted = DARK if name == "dark" or (name == "system" and is_system_dark) else LIGHT
        QApplication.setPalette(QPalette())  # This is the system's own, which serves unless it is of the other kind.
        if (QApplication.palette().base().color().lightness() < 128) != (wanted is DARK):
            QApplication.setPalette(_palette(wanted))
        self._workspace.tabs.show(self._workspace.document)

    def _follow_system_theme(self) -> None:
        self.use_theme(self.theme)


def _palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.groups[1]))
    colours = {
        theme.background: (_Role.Base, _Role.HighlightedText),
        theme.ink: (_Role.Text, _Role.WindowText, _Role.ButtonText),
        theme.faint: (_Role.PlaceholderText,),
        theme.accents["selected"]: (_Role.Highlight,),
    }
    for colour, roles in colours.items():
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in colours[theme.ink]:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.border))
    return palette
