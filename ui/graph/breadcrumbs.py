"""Shows the path of groups around what is selected, with back and forward."""

from collections.abc import Mapping
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QWidget

from explorer.formatting import counted, shortened
from explorer.graph.groups import GraphItem, Group
from explorer.session.workspace import Workspace
from ui.widgets import look

_MOST_CRUMBS = 5


class Breadcrumbs(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self._items: list[GraphItem] = []
        self.label = QLabel(textFormat=Qt.TextFormat.RichText)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.label.linkActivated.connect(self._follow_link)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 0, 2, 0)
        for name, arrow in (("go.back", "←"), ("go.forward", "→")):
            actions[name].setIconText(arrow)
            button = QToolButton(autoRaise=True)
            button.setDefaultAction(actions[name])
            layout.addWidget(button)
        layout.addWidget(self.label, stretch=1)
        workspace.events.selection.subscribe(self._refresh)

    def _follow_link(self, link: str) -> None:
        if document := self._workspace.document:
            if link == "all":
                document.drawing.show_only(set())
            else:
                document.selection.select([self._items[int(link)]], reveal=True)

    def _refresh(self) -> None:
        document = self._workspace.document
        if not document:
            self._items = []
            self.label.clear()
            return
        drawing, focus = document.drawing, document.selection.focus
        node = drawing.outline.node_of(focus) if focus else None
        path = [node, *drawing.outline.ancestors(node)] if node else []
        path = path[:-1][::-1]  # It starts below the root, for which the document's name stands.
        self._items = path[-_MOST_CRUMBS:]
        style = f'style="color: {look.theme().accents["selected"]}; text-decoration: none"'
        names = (item.label if isinstance(item, Group) else item.name for item in self._items)
        crumbs = [f'<a href="{k}" {style}>{escape(shortened(name, 32))}</a>' for k, name in enumerate(names)]
        text = " › ".join([escape(document.name) if len(path) <= _MOST_CRUMBS else "…", *crumbs])
        if drawing.only:
            extent = "Close-up" if drawing.is_close_up else f"Only {counted(len(drawing.only), 'op')}"
            text = f'<b>{extent}</b> (<a href="all" {style}>show all</a>) · {text}'
        self.label.setText(text)
