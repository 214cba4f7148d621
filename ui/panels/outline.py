"""Shows the tree of functions, groups and ops."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QTreeWidget, QTreeWidgetItem, QWidget

from explorer.formatting import op_label
from explorer.graph.groups import GraphItem, Group
from explorer.graph.outline import Outline
from explorer.session.workspace import Workspace
from ir.core import Op
from ui.widgets import look

_MOST_ROWS_AT_FIRST = 300


class OutlinePanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self._outline: Outline | None = None
        self._rows: dict[GraphItem, QTreeWidgetItem] = {}
        self._items: dict[QTreeWidgetItem, GraphItem] = {}
        self.parts = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.parts.activated.connect(workspace.tabs.show_part)
        self.tree = QTreeWidget()
        look.style_as_tree(self.tree)
        self.tree.itemExpanded.connect(self._fill)
        self.tree.itemActivated.connect(self._enter)
        self.tree.itemSelectionChanged.connect(self._pick)
        look.stack(self, self.parts, self.tree)
        self.setFocusProxy(self.tree)
        self.parts.hide()
        workspace.events.documents.subscribe(self._list_parts)
        workspace.events.scene.subscribe(self._rebuild)
        workspace.events.selection.subscribe(self._follow)

    def row_of(self, item: GraphItem) -> QTreeWidgetItem:
        """Returns an item's row. Rows are made when first needed, so this makes those above it too."""
        if item not in self._rows and self._outline:
            self._fill(self.row_of(self._outline.parents[item]))
        return self._rows[item]

    def _list_parts(self) -> None:
        storage = self._workspace.document.storage if self._workspace.document else None
        parts = storage.modules.parts if storage else []
        self.parts.clear()
        self.parts.addItems([part.name for part in parts])
        self.parts.setCurrentIndex(storage.part if storage else -1)
        self.parts.setVisible(len(parts) > 1)

    def _rebuild(self) -> None:
        document = self._workspace.document
        outline = document.drawing.outline if document else None
        if outline is self._outline:
            return
        self._outline, self._rows, self._items = outline, {}, {}
        with QSignalBlocker(self.tree):
            self.tree.clear()
        if document and outline:
            # They do not go under `invisibleRootItem`, whose wrapper outlives the tree and is reused for other objects.
            self._add_rows(self.tree, outline.root)
            for node in document.drawing.scene.nodes:
                if node.is_open and node.depth < 3 and len(self._rows) < _MOST_ROWS_AT_FIRST:
                    self.row_of(node.item).setExpanded(True)

    def _fill(self, row: QTreeWidgetItem) -> None:
        group = self._items[row]
        if isinstance(group, Group) and not row.childCount():
            self._add_rows(row, group)

    def _add_rows(self, parent: QTreeWidget | QTreeWidgetItem, group: Group) -> None:
        for child in group.children:
            new = QTreeWidgetItem(parent, [self._text_of(child)])
            self._rows[child], self._items[new] = new, child
            if isinstance(child, Group):
                new.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
                font = new.font(0)
                font.setBold(True)
                new.setData(0, Qt.ItemDataRole.FontRole, font)

    def _text_of(self, item: GraphItem) -> str:
        if isinstance(item, Group):
            return item.label
        if isinstance(item, Op):
            names = item.name.partition(".")[2], op_label(item).rpartition("/")[2]
            return "  ".join(dict.fromkeys(names)) or item.name
        assert self._outline
        return self._outline.module.syntax.scope_path(item) or item.name or "argument"

    def _enter(self, row: QTreeWidgetItem) -> None:
        if document := self._workspace.document:
            document.navigation.enter(self._items[row])

    def _pick(self) -> None:
        if (document := self._workspace.document) and (rows := self.tree.selectedItems()):
            document.selection.select([self._items[rows[0]]], reveal=True)

    def _follow(self) -> None:
        focus = self._workspace.document.selection.focus if self._workspace.document else None
        item = self._outline.nodes.get(focus) if self._outline and isinstance(focus, Op) else focus
        with QSignalBlocker(self.tree):
            if self._outline and item in self._outline.parents:
                self.tree.setCurrentItem(self.row_of(item))
            else:
                self.tree.clearSelection()
