"""Shows the open notebooks, with the buttons and the kernel's state above the current one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QPoint, QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QMenu, QPushButton, QTabWidget, QToolButton, QWidget

from explorer.notebook.cells import KINDS
from explorer.notebook.jupyter.kernel_choices import OWN
from explorer.session.notebooks.notebook import Notebook
from explorer.session.workspace import Workspace
from ui.notebook import dialogs, keys
from ui.notebook.page import Page
from ui.widgets import look

_BUTTONS = ("notebook.all", "notebook.interrupt", "notebook.restart", "notebook.add")


class NotebookPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._notebooks, self._events, self.pages = workspace.notebooks, workspace.events, dict[Notebook, Page]()
        self.tabs = QTabWidget(tabsClosable=True, documentMode=True)
        self.tabs.currentChanged.connect(lambda index: self._notebooks.show(self._notebooks.open[index]))
        self.tabs.tabCloseRequested.connect(self._close)
        self.kinds, self.kernels, self.state = QComboBox(), QComboBox(), QLabel(margin=4)
        self.kinds.addItems([title for title, _ in KINDS.values()])
        self.kinds.activated.connect(self._set_kind)
        self.kernels.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.kernels.activated.connect(self._choose_kernel)
        self.tabs.setCornerWidget(self.state)
        for box, name in ((self.kinds, "Kind of cell"), (self.kernels, "Kernel")):
            box.setAccessibleName(name)
            box.setToolTip(name)
        buttons = [QToolButton(autoRaise=True) for _ in _BUTTONS]
        for button, name in zip(buttons, _BUTTONS, strict=True):
            button.setDefaultAction(actions[name])
        self.warning, self.reload = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True), QPushButton("Reload")
        self.reload.clicked.connect(lambda: self.page.notebook.reload())
        self._banner = look.row(self.warning, self.reload, stretched=self.warning)
        self.question, self.answer = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True), QLineEdit()
        self.answer.returnPressed.connect(self._answer)
        self._prompt = look.row(self.question, self.answer, stretched=self.answer)
        tools = look.row(*buttons, self.kinds, self.kernels, stretched=self.kernels, spacing=3)
        look.stack(self, look.stack(QWidget(), tools, look.stack(QWidget(), self._banner, self._prompt)), self.tabs)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._offer_menu)
        workspace.events.kernel_choices.subscribe(self._list_kernels)

    @property
    def page(self) -> Page:
        assert self._notebooks.current
        return self.pages[self._notebooks.current]

    def follow(self) -> None:
        with QSignalBlocker(self.tabs):
            self._list_notebooks()

    def _list_notebooks(self) -> None:
        for notebook in self.pages.keys() - set(self._notebooks.open):
            self.tabs.removeTab(self.tabs.indexOf(self.pages[notebook]))
            self.pages.pop(notebook).deleteLater()
        for notebook in (notebook for notebook in self._notebooks.open if notebook not in self.pages):
            self.pages[notebook] = Page(self._notebooks, notebook, keys.IN_COMMAND_MODE, keys.IN_EDIT_MODE)
            self.tabs.addTab(self.pages[notebook], "")
            notebook.book.changed.subscribe(partial(self._follow_book, notebook))
            self._follow_book(notebook)
        if self._notebooks.current:
            self.tabs.setCurrentWidget(self.page)
            self.page.setFocus()
            self._list_kernels()
            self._follow_book(self._notebooks.current)

    def _follow_book(self, notebook: Notebook) -> None:
        if not (page := self.pages.get(notebook)):
            return
        page.follow_soon()
        title, at = notebook.title.replace("&", "&&"), self.tabs.indexOf(page)
        if notebook.is_unsaved:
            title += " •"
        if title != self.tabs.tabText(at):
            self.tabs.setTabText(at, title)
        if notebook is self._notebooks.current:
            prompt = notebook.executor.prompt
            self.kinds.setCurrentIndex(list(KINDS).index(notebook.book.current.kind))
            self.state.setText(notebook.executor.state)
            self.warning.setText(f"⚠ {notebook.warning}" if notebook.warning else "")
            self.reload.setVisible(notebook.is_stale)
            self._banner.setVisible(bool(notebook.warning))
            if prompt and self._prompt.isHidden():
                self.question.setText(prompt.text)
                self.answer.setEchoMode(
                    QLineEdit.EchoMode.Password if prompt.is_password else QLineEdit.EchoMode.Normal
                )
                self._prompt.show()
                self.answer.setFocus()
            self._prompt.setVisible(bool(prompt))

    def _list_kernels(self) -> None:
        if notebook := self._notebooks.current:
            with QSignalBlocker(self.kernels):
                self.kernels.clear()
                self.kernels.addItems(
                    [*(choice.title for choice in (OWN, *self._notebooks.kernel_choices)), "A Jupyter server…"]
                )
                self.kernels.setCurrentText(notebook.executor.choice.title)

    def _choose_kernel(self, row: int) -> None:
        choices = [OWN, *self._notebooks.kernel_choices]
        if row == len(choices):
            dialogs.connect(self, self._notebooks)
        elif choices[row] != self.page.notebook.executor.choice and dialogs.may_end_kernel(self, self.page.notebook):
            self.page.notebook.executor.use(choices[row])
        self._list_kernels()

    def _set_kind(self, row: int) -> None:
        self.page.book.set_kind(list(KINDS)[row])
        self.page.current.edit()

    def _answer(self) -> None:
        text = self.answer.text()
        self.answer.setText("")  # Unlike clearing, this cannot be undone.
        if prompt := self.page.notebook.executor.prompt:
            self.page.setFocus()
            prompt.answer(text)

    def _close(self, index: int) -> None:
        notebook = self._notebooks.open[index]
        if dialogs.may_close(self, notebook):
            self._notebooks.close(notebook)

    def _offer_menu(self, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for key in keys.IN_MENU:
            menu.addAction(f"{key.title}\t{key.keys.partition('|')[0]}", partial(key.act, self.page))
        menu.popup(self.mapToGlobal(point))
