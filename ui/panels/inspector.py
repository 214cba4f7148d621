"""Shows the types, attributes, users, values and kernels of what is selected."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt, QUrl
from PySide6.QtGui import QAction, QColor, QImage, QPainter, QTextDocument
from PySide6.QtWidgets import QTextBrowser

from explorer.formatting import element_text
from explorer.graph.groups import GraphItem
from explorer.session.view.inspector import Row, Section
from explorer.session.workspace import Workspace
from ui.widgets import look

if TYPE_CHECKING:
    from kernels.runtime.preview import Preview


class InspectorPanel(QTextBrowser):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__(openLinks=False)
        self._workspace = workspace
        self._links: list[GraphItem] = []
        self.setAccessibleName("Inspector")
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.anchorClicked.connect(self._follow_link)
        for event in (workspace.events.selection, workspace.events.inspected, workspace.events.result):
            event.subscribe(self._refresh)

    def _follow_link(self, url: QUrl) -> None:
        if document := self._workspace.document:
            document.selection.select([self._links[int(url.fragment())]], reveal=True)

    def _refresh(self) -> None:
        sections = self._workspace.document.describe_focus() if self._workspace.document else []
        if sections is None:
            return
        self._links = []
        self.document().clear()
        self.setHtml("".join(self._section(section, number) for number, section in enumerate(sections)))

    def _section(self, section: Section, number: int) -> str:
        html = f'<p style="margin: {8 if number else 0}px 0 2px 0"><b>{escape(section.title)}</b></p>'
        if section.rows:
            html += f'<table cellspacing="0" cellpadding="1">{"".join(map(self._row, section.rows))}</table>'
        if section.preview:
            html += self._preview(section.preview, f"histogram:{number}")
        if section.code:
            html += f'<pre style="font-size: 11px; margin: 0">{escape(section.code)}</pre>'
        return html

    def _row(self, row: Row) -> str:
        theme, name = look.theme(), escape(row.name)
        if row.link:
            name = f'<a href="#{len(self._links)}" style="color: {theme.accents["selected"]}">{name}</a>'
            self._links.append(row.link)
        return f'<tr><td style="color: {theme.faint}; padding-right: 10px">{name}</td><td>{escape(row.text)}</td></tr>'

    def _preview(self, preview: Preview, image_name: str) -> str:
        html = f'<p style="margin: 0">{escape(str(preview))}</p>'
        if len(preview.corner.flat) > 1 and preview.histogram:
            self.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(image_name), _histogram(preview))
            html += f'<p style="margin: 3px 0"><img src="{image_name}" width="240" height="32"></p>'
        rows = preview.corner if len(preview.shape) > 1 else preview.corner.T
        cells = ("".join(f'<td align="right">{element_text(x, 4)}</td>' for x in row) for row in rows)
        grid = "".join(f"<tr>{row}</tr>" for row in cells)
        return f'{html}<table cellspacing="1" cellpadding="2" bgcolor="{look.theme().groups[0]}">{grid}</table>'


def _histogram(preview: Preview) -> QImage:
    image = QImage(480, 64, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    width, tallest = image.width() / len(preview.histogram), max(preview.histogram)
    with QPainter(image) as painter:
        for position, count in enumerate(preview.histogram):
            height = 1 + count / tallest * (image.height() - 1)
            painter.fillRect(
                QRectF(position * width, image.height() - height, width - 2, height),
                QColor(look.theme().accents["selected"]),
            )
    return image
