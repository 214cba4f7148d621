"""Shows a hint in the status bar or, while there is work, what it is and how long it has taken."""

import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from explorer.session.workspace import Workspace

_HINT = (
    "Drag to pan, scroll to zoom, Shift-drag to select, double-click to open a group. Ctrl+Shift+P lists every command."
)
_TICK = 500  # ms


class StatusBar(QStatusBar):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._since = workspace, 0.0
        self.bar = QProgressBar(maximum=0)
        self.bar.setFixedSize(140, 12)
        self.addPermanentWidget(self.bar)
        self.bar.hide()
        self._timer = QTimer(self, interval=_TICK)
        self._timer.timeout.connect(self._tick)
        workspace.events.status.subscribe(self._follow)

    def _follow(self) -> None:
        if not (activity := self._workspace.activity):
            self._timer.stop()
            self.bar.hide()
        elif not self._timer.isActive():
            self._since = time.monotonic()
            self._timer.start()
        self.showMessage(f"{activity}…" if activity else _HINT)

    def _tick(self) -> None:
        activity, progress = self._workspace.activity, self._workspace.progress
        place = f"{progress}, " if progress else ""
        self.showMessage(f"{activity}… {place}{time.monotonic() - self._since:.0f} s. Shift+F5 cancels.")
        self.bar.show()
