"""Provides the theme, fonts, layouts and table settings that all views share."""

from PySide6.QtGui import QAction, QFont, QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QHeaderView, QSplitter, QToolButton, QTreeView, QVBoxLayout, QWidget

from explorer.graph.theme import DARK, LIGHT, Theme
from ui.widgets.wrapping import WrappingRow


def theme() -> Theme:
    return DARK if QGuiApplication.palette().base().color().lightness() < 128 else LIGHT


def code_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPixelSize(12)
    return font


def stack(holder: QWidget, header: QWidget, body: QWidget) -> QWidget:
    layout = QVBoxLayout(holder)
    layout.setSpacing(0)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(header)
    layout.addWidget(body, stretch=1)
    return holder


def style_as_tree(view: QTreeView) -> None:
    view.setHeaderHidden(True)
    view.setUniformRowHeights(True)
    view.setIndentation(14)


def style_as_table(view: QTreeView, widths: tuple[int, ...]) -> None:
    """Styles a view as a flat table. The column after those in `widths` takes the rest."""
    view.setRootIsDecorated(False)
    view.setUniformRowHeights(True)
    view.setAllColumnsShowFocus(True)
    view.header().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
    for column, width in enumerate(widths):
        view.setColumnWidth(column, width)


def row(*widgets: QWidget, stretched: QWidget, spacing: int = 10) -> QWidget:
    holder = QWidget()
    layout = WrappingRow(holder, stretched)
    layout.setContentsMargins(6, 2, 6, 2)
    layout.setSpacing(spacing)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def button(action: QAction) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(action)
    return made


def split(splitter: QSplitter, *widgets: QWidget, sizes: list[int]) -> QSplitter:
    for widget in widgets:
        splitter.addWidget(widget)
    splitter.setSizes(sizes)
    return splitter
