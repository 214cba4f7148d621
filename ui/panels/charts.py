"""Shows the last run as a timeline or a roofline plot. A click selects an op, and a tip describes it."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from explorer.graph.scene import Rect
from explorer.session.workspace import Workspace
from explorer.timing.charts import LABELS, Chart
from explorer.timing.text import description
from ui.graph.canvas import QtCanvas
from ui.widgets import look

if TYPE_CHECKING:
    from explorer.running.result import Result
    from explorer.timing.profile import Timing


class _ChartView(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.places: list[tuple[Rect, Timing]] = []
        for event in (workspace.events.result, workspace.events.selection):
            event.subscribe(self.update)

    def draw(self, chart: Chart, result: Result) -> str:
        """Draws the chart, or else returns a text to show in its place."""
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        document, theme = self._workspace.document, look.theme()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.background))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            area = (0, 4, self.width(), self.height())
            chart = Chart(QtCanvas(painter), theme, area, document.selection.ops if document else ())
            if document and document.runs.result and (notice := self.draw(chart, document.runs.result)):
                painter.setPen(QColor(theme.faint))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, notice)
            self.places = chart.places

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (timing := self._timing_at(event.position())) and self._workspace.document:
            self._workspace.document.selection.select([*timing.fused, timing.op], reveal=True)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (timing := self._timing_at(QPointF(event.pos()))):
            QToolTip.showText(event.globalPos(), f"<nobr>{escape(description(timing))}</nobr>", self)
            return True
        return super().event(event)

    def _timing_at(self, point: QPointF) -> Timing | None:
        x, y = point.x(), point.y()
        for (left, top, right, bottom), timing in reversed(self.places):
            if left - 1 <= x <= right + 1 and top <= y <= bottom:
                return timing
        return None


class TimelineView(_ChartView):
    """A TimelineView zooms about the pointer as the wheel turns."""

    shown = (0.0, 1.0)

    def draw(self, chart: Chart, result: Result) -> str:
        chart.timeline(result.timings, self.shown)
        return "" if result.seconds else "No data moved in this run."

    def wheelEvent(self, event: QWheelEvent) -> None:
        (early, late), across = self.shown, (event.position().x() - LABELS) / max(1, self.width() - LABELS)
        width = min(1, max(1e-5, (late - early) * 0.998 ** event.angleDelta().y()))
        early = min(1 - width, max(0, early + across * (late - early - width)))
        self.shown = early, early + width
        self.update()


class RooflineView(_ChartView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        workspace.events.result.subscribe(self._ask)

    def draw(self, chart: Chart, result: Result) -> str:
        if limit := self._workspace.runner.rooflines.get(result.device):
            chart.roofline(result.timings, limit)
            return ""
        return "Only an OpenCL device has a roofline." if result.device.kind == "reference" else "Measuring the device…"

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def _ask(self) -> None:
        if self.isVisible() and (document := self._workspace.document) and document.runs.result:
            self._workspace.runner.measure_roofline(document.runs.result.device)
