"""Arranges the docks around the graph, and shows and hides those that come and go by themselves."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QApplication, QDockWidget, QMainWindow, QWidget

from explorer.session.document import Document
from ui.panels.registry import PANELS

_Area = Qt.DockWidgetArea
_NOTEBOOK_HEIGHT, _RESULTS_HEIGHT = 600, 225
_LEAST_MIDDLE_WIDTH = 380


class Docks(dict[str, QDockWidget]):
    """Docks holds each panel's dock by its title, with "Results" and "Notebook"."""

    def __init__(self, window: QMainWindow, widgets: Mapping[str, QWidget], results: QWidget) -> None:
        super().__init__()
        self._window = window
        self._first_heights: dict[str, int] = {}
        self._is_wanted = {panel.title: False for panel in PANELS if panel.area != "results" and panel.needs}
        self._set_aside: dict[str, int] | None = None  # These docks make way for the notebook, and had these heights.
        window.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        # Qt leaves no room for the least width of a dock beside that corner, and would paint it over its neighbour.
        for widget in filter(None, (window.centralWidget(), results)):
            widget.setMinimumWidth(_LEAST_MIDDLE_WIDTH)
        self._add("Notebook", QWidget(), _Area.RightDockWidgetArea, _NOTEBOOK_HEIGHT)
        for panel in PANELS:
            if panel.area != "results":
                area = _Area.LeftDockWidgetArea if panel.area == "left" else _Area.RightDockWidgetArea
                self._add(panel.title, widgets[panel.title], area, panel.height)
        self._add("Results", results, _Area.BottomDockWidgetArea, _RESULTS_HEIGHT)
        self["Notebook"].hide()
        self["Notebook"].toggleViewAction().toggled.connect(self._make_room)
        window.resizeDocks([self["Outline"], self["Source"]], [230, 500], Qt.Orientation.Horizontal)
        self._set_heights(self._first_heights)

    def hide_empty(self) -> None:
        for title in (*self._is_wanted, "Results", "Notebook"):
            self[title].hide()

    def follow(self, document: Document | None) -> None:
        """Shows or hides each dock whose need has changed. Until it changes again, it stays as the user puts it."""
        now = {panel.title: panel.is_wanted(document) for panel in PANELS if panel.title in self._is_wanted}
        changed = {title: is_wanted for title, is_wanted in now.items() if is_wanted != self._is_wanted[title]}
        self._is_wanted = now
        for title, is_wanted in changed.items():
            if self._set_aside is None or not self._is_beside_notebook(title):
                self[title].setVisible(is_wanted)
            elif is_wanted:
                self._set_aside[title] = self._first_heights[title]
            else:
                self._set_aside.pop(title, None)
        if changed.get("Rules"):
            self._widen("Rules", max(280, self["Outline"].width()))
        if any(changed.values()):
            self._set_heights(self._first_heights)

    def show_notebook(self, is_shown: bool) -> None:
        self["Notebook"].setVisible(is_shown)
        self._make_room(is_shown)

    def focus_next(self, graph: QWidget) -> None:
        """Moves the keyboard focus clockwise: from the graph to the right side, the results and the left side."""
        right, left = ([self[p.title].widget() for p in PANELS if p.area == area] for area in ("right", "left"))
        widgets = (graph, *right, *self["Results"].findChildren(QAbstractItemView), *left)
        targets = (widget.focusProxy() or widget for widget in widgets if widget)
        stops = [each for each in targets if each.isVisible() and each.focusPolicy() != Qt.FocusPolicy.NoFocus]
        at = next((k for k, stop in enumerate(stops) if stop is QApplication.focusWidget()), -1)
        stops[(at + 1) % len(stops)].setFocus()

    def _add(self, title: str, widget: QWidget, area: Qt.DockWidgetArea, height: int) -> None:
        dock = self[title] = QDockWidget(title, self._window)
        dock.setObjectName(title)
        dock.setWidget(widget)
        self._window.addDockWidget(area, dock)
        self._first_heights[title] = height

    def _is_beside_notebook(self, title: str) -> bool:
        dock, notebook = self[title], self["Notebook"]
        if dock is notebook or dock.isFloating() or notebook.isFloating():
            return False
        return self._window.dockWidgetArea(dock) == self._window.dockWidgetArea(notebook)

    def _make_room(self, is_shown: bool) -> None:
        """Gives the notebook a whole side of the window, and brings the other docks back there when it leaves."""
        if is_shown and self._set_aside is None:
            beside = (title for title in self if self._is_beside_notebook(title))
            self._set_aside = {title: self[title].height() for title in beside if not self[title].isHidden()}
            for title in self._set_aside:
                self[title].hide()
            self._widen("Notebook", max(620, self["Source"].width()))
        elif not is_shown and self._set_aside is not None:
            for title in self._set_aside:
                self[title].show()
            self._set_heights(self._set_aside)
            self._set_aside = None

    def _widen(self, title: str, width: int) -> None:
        self._window.resizeDocks([self[title]], [width], Qt.Orientation.Horizontal)

    def _set_heights(self, heights: Mapping[str, int]) -> None:
        self._window.resizeDocks([self[title] for title in heights], list(heights.values()), Qt.Orientation.Vertical)
