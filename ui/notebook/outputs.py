"""Shows a cell's outputs, or its rendered Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from PySide6.QtCore import QBuffer, QRect, QSize, Qt, QUrl, Signal
from PySide6.QtGui import (
    QDesktopServices,
    QImage,
    QImageReader,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QPixmapCache,
    QResizeEvent,
    QTextDocument,
)
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QFrame, QSizePolicy, QTextBrowser, QVBoxLayout, QWidget

from explorer.notebook.pictures import SVG, Picture, raster_at
from explorer.notebook.rendering import STYLE, Part
from ui.widgets import look

_TALLEST_TEXT, _TALLEST_PICTURE = 900, 3000  # pixels
_CACHED = 64 << 10  # So many kB of drawn pictures are kept.
_keys = count()


def _decoded(raster: Picture) -> QImage:
    """Decodes just the picture's own format. Qt would try each of its formats, and SVG can name files."""
    buffer = QBuffer()
    buffer.setData(raster.content)
    reader = QImageReader(buffer, raster.kind.removeprefix("image/").encode())
    reader.setAutoDetectImageFormat(False)
    return reader.read()


def _open_web_link(url: QUrl) -> None:
    if url.scheme() in ("http", "https"):
        QDesktopServices.openUrl(url)


class _SealedDocument(QTextDocument):
    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        """Returns a picture from inside the notebook, or else a blank one, so that Qt looks for no file."""
        image = QImage()
        with suppress(ValueError):
            image = _decoded(raster_at(QUrl(name).toString()))
        if image.isNull():
            image = QImage(1, 1, QImage.Format.Format_ARGB32)
            image.fill(0)
        self.addResource(kind, name, image)  # Or it would be decoded again for each paint.
        return image


class RichText(QTextBrowser):
    opened = Signal()  # It was double-clicked.

    def __init__(self, html: str, is_prose: bool) -> None:
        super().__init__(openLinks=False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._tallest = 1 << 20 if is_prose else _TALLEST_TEXT
        document = _SealedDocument(self)
        self.setDocument(document)
        font = look.code_font()
        document.setDocumentMargin(2)
        document.setDefaultStyleSheet(f"{STYLE} pre, code {{ font-family: '{font.family()}'; font-size: 12px }}")
        document.documentLayout().documentSizeChanged.connect(self._fit)
        self.horizontalScrollBar().rangeChanged.connect(self._fit)
        self.anchorClicked.connect(_open_web_link)
        self.setHtml(html)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        super().mouseDoubleClickEvent(event)
        self.opened.emit()

    def _fit(self, *_: object) -> None:
        bar, height = self.horizontalScrollBar(), int(self.document().size().height()) + 1
        policies = Qt.ScrollBarPolicy  # A bar that came and went would change the width, and so the height.
        self.setVerticalScrollBarPolicy(
            policies.ScrollBarAlwaysOn if height > self._tallest else policies.ScrollBarAlwaysOff
        )
        bar_height = bar.sizeHint().height() if bar.maximum() else 0
        self.setFixedHeight(min(height, self._tallest) + bar_height)


class PictureView(QWidget):
    """A PictureView shrinks to fit, and is drawn only when it comes into view."""

    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self._key = f"output {next(_keys)}"
        self._source = QSvgRenderer(picture.content) if picture.kind == SVG else _decoded(picture)
        self.natural_size = (
            self._source.defaultSize() if isinstance(self._source, QSvgRenderer) else self._source.size()
        )
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        QPixmapCache.setCacheLimit(_CACHED)

    @property
    def _size(self) -> QSize:
        room = self.natural_size.boundedTo(QSize(self.width(), _TALLEST_PICTURE))
        return self.natural_size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setFixedHeight(self._size.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        size, drawn = self._size * self.devicePixelRatioF(), QPixmap()
        key = f"{self._key} {size.width()}"
        if not QPixmapCache.find(key, drawn):
            drawn = QPixmap(size)
            drawn.fill(Qt.GlobalColor.white)
            with QPainter(drawn) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                if isinstance(self._source, QSvgRenderer):
                    self._source.render(painter)
                else:
                    painter.drawImage(drawn.rect(), self._source)
            QPixmapCache.insert(key, drawn)
        with QPainter(self) as painter:
            painter.drawPixmap(QRect(0, 0, self._size.width(), self._size.height()), drawn)


class OutputsView(QWidget):
    opened = Signal()

    def __init__(self, is_prose: bool) -> None:
        super().__init__()
        self._is_prose, self._layout = is_prose, QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(2)
        self._shown: list[tuple[Part, QWidget]] = []

    def show_parts(self, parts: Sequence[Part]) -> None:
        """Shows the parts, and keeps the views of the leading ones that have not changed."""
        same = next((k for k, (old, _) in enumerate(self._shown) if parts[k : k + 1] != [old]), len(self._shown))
        for _, view in self._shown[same:]:
            view.hide()
            view.deleteLater()
        del self._shown[same:]
        for part in parts[same:]:
            view = RichText(part, self._is_prose) if isinstance(part, str) else PictureView(part)
            if isinstance(view, RichText):
                view.opened.connect(self.opened)
            self._layout.addWidget(view)
            self._shown.append((part, view))
