"""Defines what a command can act on."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow

from explorer.session.workspace import Workspace
from ui.frame.docks import Docks
from ui.frame.document_tabs import DocumentTabs
from ui.frame.preferences import Preferences
from ui.frame.results import ResultTabs
from ui.frame.toolbar import Toolbar
from ui.graph.view import GraphView


class CommandContext(NamedTuple):
    window: QMainWindow
    workspace: Workspace
    actions: Mapping[str, QAction]
    graph: GraphView
    tabs: DocumentTabs
    toolbar: Toolbar
    results: ResultTabs
    docks: Docks
    preferences: Preferences
