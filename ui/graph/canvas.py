"""Implements the `Canvas` protocol on a QPainter."""

from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFont,
    QFontMetricsF,
    QGuiApplication,
    QPainter,
    QPainterPath,
    QPen,
    QStaticText,
)

from explorer.graph.layout.layered import Point
from explorer.graph.painting import Dashes, curves
from explorer.graph.scene import Rect


@lru_cache(maxsize=1024)
def _brush(colour: str | None) -> QBrush:
    return QBrush(QColor(colour)) if colour else QBrush()


@lru_cache(maxsize=1024)
def _pen(colour: str | None, width: float = 1, dashes: Dashes = ()) -> QPen:
    """Returns a pen whose width is in pixels at any zoom. Qt draws a width of one many times faster than others."""
    if not colour:
        return QPen(Qt.PenStyle.NoPen)
    pen = QPen(QColor(colour), width)
    pen.setCosmetic(True)
    if dashes:
        pen.setDashPattern(dashes)
    return pen


@lru_cache(maxsize=256)
def _font(size: float, is_bold: bool) -> QFont:
    font = QGuiApplication.font()
    font.setPixelSize(round(size))
    font.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # Hinted text does not scale evenly.
    return font


@lru_cache(maxsize=1 << 13)
def _shaped(text: str, size: float, is_bold: bool, width: int) -> tuple[QStaticText, float, float]:
    """Returns the text, elided to fit and ready to draw, with its width and height."""
    metrics = QFontMetricsF(_font(size, is_bold))
    fitted = metrics.elidedText(" ".join(text.splitlines()), Qt.TextElideMode.ElideRight, width + 2)
    shaped = QStaticText(fitted)
    shaped.setTextFormat(Qt.TextFormat.PlainText)
    return shaped, metrics.horizontalAdvance(fitted), metrics.height()


class QtCanvas:
    def __init__(self, painter: QPainter) -> None:
        self._painter = painter
        self._pixel_ratio = painter.device().devicePixelRatioF()

    def box(
        self, rect: Rect, radius: float, fill: str | None, stroke: str | None, width: float = 1, dashes: Dashes = ()
    ) -> None:
        left, top, right, bottom = rect
        painter, area = self._painter, QRectF(left, top, right - left, bottom - top)
        painter.setPen(_pen(stroke, width * self._pixel_ratio, dashes))
        painter.setBrush(_brush(fill))
        if radius:
            painter.drawRoundedRect(area, radius, radius)
        else:
            painter.drawRect(area)

    def path(self, points: list[Point], colour: str, width: float, dashes: Dashes) -> None:
        path = QPainterPath(QPointF(*points[0]))
        for first, second, end in curves(points):
            if first[0] == end[0]:
                path.lineTo(*end)
            else:
                path.cubicTo(*first, *second, *end)
        self._painter.strokePath(path, _pen(colour, width * self._pixel_ratio, dashes))

    def triangle(self, corners: list[Point], colour: str) -> None:
        self._painter.setPen(_pen(None))
        self._painter.setBrush(_brush(colour))
        self._painter.drawConvexPolygon([QPointF(*corner) for corner in corners])

    def text(self, text: str, left: float, right: float, y: float, size: float, colour: str, style: str = "") -> None:
        is_bold = "bold" in style
        shaped, width, height = _shaped(text, size, is_bold, round(right - left))
        self._painter.setPen(_pen(colour))
        self._painter.setFont(_font(size, is_bold))
        self._painter.drawStaticText(
            QPointF((left + right - width) / 2 if "centred" in style else left, y - height / 2), shaped
        )
