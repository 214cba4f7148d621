"""Shows the toolbar, with its buttons, the choice of device, and search."""

from collections.abc import Mapping

from PySide6.QtGui import QAction, QStandardItemModel
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QSizePolicy, QToolBar, QWidget

from explorer.session.workspace import Workspace

_LAYOUT = """file.open file.compare | rewrite.back rewrite.step rewrite.end rewrite.check
| devices run.selection run.feeders run.fuse run.cancel | notebook.show"""


class Toolbar(QToolBar):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self._workspace = workspace
        self.devices = QComboBox(
            placeholderText="Best device", sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents
        )
        self.devices.setAccessibleName("Device")
        self.devices.activated.connect(self._choose_device)
        self.search = QLineEdit(placeholderText="Find: dot shape:1x.*x768 attr:SAME", clearButtonEnabled=True)
        self.search.setFixedWidth(280)
        self.search.setAccessibleName("Search")
        self.search.setToolTip(
            "Regular expressions that must all match. Each may start with op:, name:, type:, shape: or attr:"
        )
        self.search.returnPressed.connect(self.find_next)
        self.hits = QLabel(margin=6)
        self.search.textChanged.connect(self.hits.clear)
        for id in _LAYOUT.split():
            if id in actions:
                self.addAction(actions[id])
            elif id == "devices":
                self.addWidget(self.devices)
            else:
                self.addSeparator()
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        for widget in (gap, self.hits, self.search):
            self.addWidget(widget)
        workspace.events.documents.subscribe(self.hits.clear)
        workspace.events.devices.subscribe(self._list_devices)

    def start_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def find_next(self, steps: int = 1) -> None:
        if (document := self._workspace.document) and (query := self.search.text().strip()):
            document.navigation.find(query, self._count_hits, steps)

    def _count_hits(self, at: int, count: int) -> None:
        self.hits.setText(f"{at} of {count:,}" if count else "No match")

    def _list_devices(self) -> None:
        self.devices.clear()
        model = self.devices.model()
        assert isinstance(model, QStandardItemModel)
        for row, device in enumerate(self._workspace.runner.devices):
            self.devices.addItem(f"{device}: does not work" if device.fault else device.description)
            model.item(row).setEnabled(not device.fault)
            if device == self._workspace.runner.device:
                self.devices.setCurrentIndex(row)

    def _choose_device(self, row: int) -> None:
        self._workspace.runner.device = self._workspace.runner.devices[row]
