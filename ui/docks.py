"""The panels around the graph: where each starts, and which come and go by themselves."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

_LEFT, _RIGHT, _BOTTOM = (getattr(Qt.DockWidgetArea, f"{side}DockWidgetArea") for side in ("Left", "Right", "Bottom"))
_PLACES = {
    "Outline": (_LEFT, 330),
    "Rules": (_LEFT, 270),
    "Notebook": (_RIGHT, 600),
    "Source": (_RIGHT, 380),
    "Rule": (_RIGHT, 210),
    "Inspector": (_RIGHT, 250),
    "Results": (_BOTTOM, 225),
}


class Docks(dict[str, QDockWidget]):
    def __init__(self, window: QMainWindow, panels: Mapping[str, QWidget]) -> None:
        super().__init__((title, QDockWidget(title, window)) for title in _PLACES)
        self._window, self._has_rules = window, False
        self._set_aside: set[str] | None = None  # for the notebook, while it is shown
        window.setCorner(Qt.Corner.BottomRightCorner, _RIGHT)
        for title, (area, _) in _PLACES.items():
            self[title].setObjectName(title)
            self[title].setWidget(panels.get(title) or QWidget())
            window.addDockWidget(area, self[title])
        self["Notebook"].hide()
        self["Notebook"].toggleViewAction().toggled.connect(self._make_room)
        window.resizeDocks([self["Outline"], self["Source"]], [230, 500], Qt.Orientation.Horizontal)
        self._share_heights()

    def hide_empty(self) -> None:
        for title in ("Rules", "Rule", "Results", "Notebook"):
            self[title].hide()

    def follow_rules(self, has_rules: bool) -> None:
        """The docks on rules come and go with the rules, but stay as the user puts them meanwhile."""
        if has_rules == self._has_rules:
            return
        self._has_rules = has_rules
        self["Rules"].setVisible(has_rules)
        if self._set_aside is None:
            self["Rule"].setVisible(has_rules)
        else:
            self._set_aside = self._set_aside | {"Rule"} if has_rules else self._set_aside - {"Rule"}
        if has_rules:
            self._widen("Rules", max(280, self["Outline"].width()))
            self._share_heights()

    def show_notebook(self, is_shown: bool) -> None:
        self["Notebook"].setVisible(is_shown)
        self._make_room(is_shown)

    def _make_room(self, is_shown: bool) -> None:
        """The notebook needs a whole side of the window, so the other docks there leave until it does."""
        window, notebook = self._window, self["Notebook"]
        if is_shown and self._set_aside is None:
            side = None if notebook.isFloating() else window.dockWidgetArea(notebook)
            beside = (t for t, dock in self.items() if window.dockWidgetArea(dock) == side and not dock.isFloating())
            self._set_aside = {title for title in beside if title != "Notebook" and not self[title].isHidden()}
            for title in self._set_aside:
                self[title].hide()
            self._widen("Notebook", max(620, self["Source"].width()))
        elif not is_shown and self._set_aside is not None:
            for title in self._set_aside:
                self[title].show()
            self._set_aside = None

    def _widen(self, title: str, width: int) -> None:
        self._window.resizeDocks([self[title]], [width], Qt.Orientation.Horizontal)

    def _share_heights(self) -> None:
        self._window.resizeDocks(
            list(self.values()), [height for _, height in _PLACES.values()], Qt.Orientation.Vertical
        )
