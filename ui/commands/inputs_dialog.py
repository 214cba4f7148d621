"""Asks for the inputs of a run, which are typed in, loaded from files, or left to be generated."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLabel,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from explorer.session.running.runs import Runs
from ir.text.source import InputError

_HINT = "Type numbers such as [[1, 2], [3, NaN]], one number for all elements, or a file's path. Empty is generated."
_Button = QDialogButtonBox.StandardButton


class InputsDialog(QDialog):
    def __init__(self, parent: QWidget, runs: Runs, types: dict[str, str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Inputs")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._runs = runs
        self.table = QTableWidget(len(types), 3)
        self.hint = QLabel(_HINT, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.table.setHorizontalHeaderLabels(["Input", "Type", "Value"])
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.verticalHeader().hide()
        self.cells = {name: QTableWidgetItem(runs.typed_inputs.get(name, "")) for name in types}
        for row, (name, type) in enumerate(types.items()):
            for column, cell in enumerate([QTableWidgetItem(name), QTableWidgetItem(type), self.cells[name]]):
                if cell is not self.cells[name]:
                    cell.setFlags(cell.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.table.setItem(row, column, cell)
        self.table.resizeColumnsToContents()
        self.table.setCurrentCell(0, 2)
        self.buttons = QDialogButtonBox(_Button.Ok | _Button.Cancel)
        self.load = self.buttons.addButton("&Load .npy or .npz…", QDialogButtonBox.ButtonRole.ActionRole)
        self.load.clicked.connect(self._load)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (self.table, self.hint, self.buttons):
            layout.addWidget(widget)
        self.resize(720, 380)

    def accept(self) -> None:
        self.buttons.setFocus()  # This ends the edit of a cell.
        self._runs.set_inputs({name: cell.text().strip() for name, cell in self.cells.items()})
        super().accept()

    def _load(self) -> None:
        """Asks for a file. An `.npy` file fills the current row, and an `.npz` file each row that it names."""
        from explorer.running.array_files import load_named

        if path := QFileDialog.getOpenFileName(self, "Load inputs", "", "NumPy arrays (*.npy *.npz)")[0]:
            try:
                held = load_named(path).keys()
            except (InputError, OSError) as error:
                self.hint.setText(str(error))
                return
            chosen = [
                cell
                for name, cell in self.cells.items()
                if held & {name, name.lstrip("%")} or ("" in held and cell.row() == self.table.currentRow())
            ]
            for cell in chosen:
                cell.setText(path)
            self.hint.setText(_HINT if chosen else f"No input is named as its arrays are: {', '.join(held)}")
