"""Shows a tab for each open document, and the current one's name in the window's title."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QTabBar

from explorer.session.document import Document
from explorer.session.tabs.tabs import Tabs

MayClose = Callable[[Document, Callable[[], object]], bool]  # It may say no for now, and call back to try again.


class DocumentTabs(QTabBar):
    def __init__(self, tabs: Tabs, may_close: MayClose) -> None:
        super().__init__(tabsClosable=True, expanding=False, autoHide=True, documentMode=True)
        self._tabs, self._may_close = tabs, may_close
        self.currentChanged.connect(lambda index: tabs.show(tabs.documents[index]))
        self.tabCloseRequested.connect(self.close_tab)
        tabs.events.documents.subscribe(self._refresh)

    def close_tab(self, index: int) -> None:
        self._close(self._tabs.documents[index])

    def show_next(self) -> None:
        self.setCurrentIndex((self.currentIndex() + 1) % self.count())

    def _close(self, document: Document) -> None:
        if self._may_close(document, partial(self._close, document)) and document in self._tabs.documents:
            self._tabs.close(document)

    def _refresh(self) -> None:
        documents, current = self._tabs.documents, self._tabs.current
        with QSignalBlocker(self):
            while self.count() > len(documents):
                self.removeTab(0)
            for index, document in enumerate(documents):
                title = _title(document).replace("&", "&&")
                if index < self.count():
                    self.setTabText(index, title)
                else:
                    self.addTab(title)
            self.setCurrentIndex(documents.index(current) if current else -1)
        self.window().setWindowTitle(f"{_title(current)} – IR Explorer" if current else "IR Explorer")


def _title(document: Document) -> str:
    return f"{document.title} •" if document.has_unsaved_edits else document.title
