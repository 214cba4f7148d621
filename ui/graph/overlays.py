"""Draws what floats over the graph: the minimap and the legend."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from explorer.formatting import duration_text, shortened
from explorer.graph.painting import Decorations, paint
from explorer.graph.scene import Rect, Scene
from explorer.graph.theme import Theme
from ui.graph.canvas import QtCanvas
from ui.widgets import look

_MINIMAP = (120, 210)


class Minimap(QWidget):
    """A Minimap stretches a long graph across, or it would be a mere line."""

    def __init__(self, parent: QWidget, centre_on: Callable[[float, float], object]) -> None:
        super().__init__(parent)
        self._centre_on = centre_on
        self._scene: Scene | None = None
        self._decor, self._view = Decorations(), (0.0, 0.0, 0.0, 0.0)
        self._picture: QPixmap | None = None
        self.setAccessibleName("Minimap")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.hide()

    def show_scene(self, scene: Scene | None, decor: Decorations) -> None:
        self._scene, self._decor, self._picture = scene, decor, None

    def show_view(self, view: Rect) -> None:
        scene, holder, self._view = self._scene, self.parentWidget(), view
        is_needed = scene and not QRectF(QPointF(*view[:2]), QPointF(*view[2:])).contains(QRectF(*scene.rect))
        if scene and holder and is_needed:
            scale = min(_MINIMAP[0] / scene.width, _MINIMAP[1] / scene.height)
            width, height = max(round(scene.width * scale), 64), max(round(scene.height * scale), 48)
            self.setGeometry(holder.width() - width - 8, holder.height() - height - 8, width, height)
        self.setVisible(bool(is_needed))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (scene := self._scene):
            return
        theme, across, down = look.theme(), self.width() / scene.width, self.height() / scene.height
        if self._picture is None:
            self._picture = QPixmap(self.size() * self.devicePixelRatioF())
            self._picture.setDevicePixelRatio(self.devicePixelRatioF())
            self._picture.fill(QColor(theme.background))
            with QPainter(self._picture) as painter:
                painter.scale(across, down)
                paint(scene, QtCanvas(painter), theme, self._decor, scene.rect, min(down, across, 0.2), has_text=False)
        left, top, right, bottom = self._view
        area = QRectF(left * across, top * down, max((right - left) * across, 3), max((bottom - top) * down, 3))
        wash = QColor(theme.accents["selected"])
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(QColor(theme.border))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            painter.setPen(wash)
            wash.setAlpha(40)
            painter.setBrush(wash)
            painter.drawRect(area & QRectF(0, 0, self.width() - 1, self.height() - 1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if scene := self._scene:
            self._centre_on(
                event.position().x() / self.width() * scene.width, event.position().y() / self.height() * scene.height
            )

    mouseMoveEvent = mousePressEvent

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Otherwise the graph would take it for a click.


def paint_legend(canvas: QtCanvas, theme: Theme, decor: Decorations, bottom: float) -> None:
    entries = list(zip(decor.colouring.legend, theme.categories, strict=False)) if decor.colouring else []
    if decor.hottest:
        entries = [(duration_text(decor.hottest * share), theme.heat_colour(share)) for share in (1, 0.25, 0.02)]
    elif decor.colouring and not entries:
        entries = [("no op has one", theme.paper)]
    if not entries:
        return
    texts = [shortened(text, 44) for text, _ in entries]
    top = bottom - 16 - 18 * len(entries)
    canvas.box((8, top, 44 + 7 * max(map(len, texts)), bottom - 8), 4, theme.background, theme.border)
    for row, (text, (_, colour)) in enumerate(zip(texts, entries, strict=True)):
        y = top + 13 + 18 * row
        canvas.box((15, y - 6, 27, y + 6), 2, colour, theme.border)
        canvas.text(text, 33, 400, y, 11, theme.ink)
