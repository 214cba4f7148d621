"""Converts SVG to PNG or PDF. `explorer` finds these through entry points, since it may not import Qt itself."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from ir.text.source import InputError, Problem
from ui import system

if TYPE_CHECKING:
    from PySide6.QtSvg import QSvgRenderer

_MOST_PIXELS, _LONGEST_SIDE = 64_000_000, 32_000


@cache
def _application() -> object:
    """Returns the Qt application, which fonts need, and makes one if there is none."""
    try:
        from PySide6.QtGui import QGuiApplication
    except ImportError as error:
        raise InputError(Problem(system.advice(str(error)))) from None
    return QGuiApplication.instance() or QGuiApplication(["irx", "-platform", "offscreen"])


def _renderer(svg: str) -> QSvgRenderer:
    _application()
    from PySide6.QtSvg import QSvgRenderer

    return QSvgRenderer(svg.encode())


def png(svg: str) -> bytes:
    renderer = _renderer(svg)
    from PySide6.QtCore import QBuffer
    from PySide6.QtGui import QImage, QPainter

    size = renderer.defaultSize()
    scale = min(
        2, (_MOST_PIXELS / (size.width() * size.height())) ** 0.5, _LONGEST_SIDE / max(size.width(), size.height())
    )
    image = QImage(size * scale, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        renderer.render(painter)
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def pdf(svg: str) -> bytes:
    renderer = _renderer(svg)
    from PySide6.QtCore import QBuffer, QMarginsF
    from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(renderer.defaultSize(), matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        renderer.render(painter)
    return bytes(buffer.data().data())
