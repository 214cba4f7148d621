"""Implements the commands that must first ask for a file, a command line or a choice."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QInputDialog

from explorer.session.document import Document
from explorer.session.tabs import comparing, pass_tabs, saving
from ir.files.converters import all_suffixes
from ui.commands.context import CommandContext
from ui.commands.inputs_dialog import InputsDialog
from ui.widgets.chooser import Chooser

_KINDS = f"IR, rules and notebooks (*{' *'.join(all_suffixes())} *.td *.ipynb *.log *.txt *.gz);;All files (*)"


def open_files(context: CommandContext) -> None:
    names = QFileDialog.getOpenFileNames(context.window, "Open", "", _KINDS)[0]
    context.workspace.open([Path(name) for name in names])


def open_folder(context: CommandContext) -> None:
    if name := QFileDialog.getExistingDirectory(context.window, "Open a folder of dumps, or a SavedModel"):
        context.workspace.open([Path(name)])


def open_clipboard(context: CommandContext) -> None:
    if text := QApplication.clipboard().text().strip("\n"):
        context.workspace.open_text(text)


def export_graph(context: CommandContext) -> None:
    if path := _picture_path(context):
        saving.export_picture(context.workspace.tabs, path)


def export_view(context: CommandContext) -> None:
    if path := _picture_path(context):
        saving.export_picture(context.workspace.tabs, path, view=context.graph.view)


def export_selection(context: CommandContext) -> None:
    if path := _picture_path(context):
        saving.export_picture(context.workspace.tabs, path, selection_only=True)


def compare(context: CommandContext) -> None:
    tabs = context.workspace.tabs

    def with_a_file() -> None:
        if name := QFileDialog.getOpenFileName(context.window, "The older file", "", _KINDS)[0]:
            comparing.compare_with_file(tabs, Path(name))

    choices = {name: partial(comparing.compare, tabs, name, read) for name, read in comparing.baselines(tabs).items()}
    Chooser(context.window, "Show what changed since…", {**choices, "a file…": with_a_file}).show()


def add_rules(context: CommandContext) -> None:
    if names := QFileDialog.getOpenFileNames(context.window, "Add rules", "", "TableGen (*.td)")[0]:
        context.workspace.add_rules(names)


def add_python_rules(context: CommandContext) -> None:
    title = "Run Python rules or helpers, now and at each save"
    if names := QFileDialog.getOpenFileNames(context.window, title, "", "Python (*.py)")[0]:
        context.workspace.add_rules(names)


def add_dialects(context: CommandContext) -> None:
    title = "Load ODS, or run a Python file of meanings, now and at each save"
    names = QFileDialog.getOpenFileNames(context.window, title, "", "Dialects (*.td *.py)")[0]
    if names and (document := context.workspace.document):
        document.settings.add(dialects=names)


def add_include_folder(context: CommandContext) -> None:
    name = QFileDialog.getExistingDirectory(context.window, "Where the includes of rules and dialects are")
    if name and (document := context.workspace.document):
        document.settings.add(include_dirs=[Path(name)])


def ask_about_project(context: CommandContext) -> None:
    if (document := context.workspace.document) and (question := document.settings.configuration.question):
        context.workspace.events.question.emit(question)


def export_test(context: CommandContext) -> None:
    path = _save_path(context, "Export a lit test", "differs.mlir", "MLIR (*.mlir)")
    if path and (document := context.workspace.document):
        document.steps.export_test(path, document.rule_set.files_and_packs, document.settings.configuration)


def run_pipeline(context: CommandContext) -> None:
    label = "The command to run on this IR, such as: mlir-opt --canonicalize --cse"
    _ask_for_command(context, "Run a pipeline", label, partial(pass_tabs.run_pipeline, context.workspace.tabs))


def reduce_pipeline(context: CommandContext) -> None:
    label = "The tool that miscompiles this IR or crashes on it, such as: mlir-opt --cse. It is run many times."
    _ask_for_command(context, "Reduce", label, partial(context.workspace.reducer.reduce_with, "pipeline"))


def reduce_test(context: CommandContext) -> None:
    label = "The command that fails on this IR, which it gets as %s or on its standard input. It is run many times."
    _ask_for_command(context, "Reduce", label, partial(context.workspace.reducer.reduce_with, "test"))


def save_reduction(context: CommandContext) -> None:
    reduction = context.workspace.document.reduction if context.workspace.document else None
    offer = "reduced.log" if reduction and reduction.after else "reduced.mlir"
    if path := _save_path(context, "Save the reduced case", offer, "IR (*.log *.mlir)"):
        context.workspace.reducer.save(path, lambda reduction: reduction.save(path))


def save_reduced_test(context: CommandContext) -> None:
    def save(command: str) -> None:
        if path := _save_path(context, "Save a lit test", "reduced.mlir", "MLIR (*.mlir)"):
            context.workspace.reducer.save(path, lambda reduction: reduction.save_lit_test(path, command))

    if reduction := context.workspace.document and context.workspace.document.reduction:
        label = "The tool for the test's RUN line. If you give it no flags, it gets that of the pass."
        _ask_for_text(context, "Save a lit test", label, shlex.join(reduction.command) or "mlir-opt", "Save", save)


def _ask_for_command(context: CommandContext, title: str, label: str, run: Callable[[str], object]) -> None:
    """Offers the file's RUN line, and runs nothing until the user confirms."""
    from explorer.rewriting.pipeline import offered_command

    if document := context.workspace.document:
        offer = offered_command(document.storage.modules.parts[0].read() if document.storage else document.model.source)
        origin = "\nThis one is from the file's RUN line. Read it before you run it." if offer else ""
        _ask_for_text(context, title, label + origin, offer, "Run", run)


def _ask_for_text(
    context: CommandContext, title: str, label: str, offer: str, button: str, accept: Callable[[str], object]
) -> None:
    dialog = QInputDialog(context.window)
    dialog.setWindowTitle(title)
    dialog.setLabelText(label)
    dialog.setTextValue(offer)
    dialog.setOkButtonText(button)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.textValueSelected.connect(accept)
    dialog.resize(640, dialog.height())
    dialog.open()


def set_inputs(context: CommandContext) -> None:
    def ask(document: Document, types: dict[str, str]) -> None:
        if document.passes:  # A check gets all that was ever typed for the log, so each must be there to clear.
            types = types | {name: "" for name in document.runs.typed_inputs if name not in types}
        InputsDialog(context.window, document.runs, types).open()

    if document := pass_tabs.holder_of_inputs(context.workspace.tabs):
        document.runs.list_inputs(partial(ask, document))


def compare_devices(context: CommandContext) -> None:
    runner = context.workspace.runner
    if document := context.workspace.document:
        others = (device for device in runner.devices if device != runner.device and not device.fault)
        choices = {other.description: partial(document.runs.find_divergence, other, document.name) for other in others}
        Chooser(context.window, "Compare each op with…", choices).show()


def save_outputs(context: CommandContext) -> None:
    result = context.workspace.document.runs.result if context.workspace.document else None
    if result and (path := _save_path(context, "Save outputs", "outputs.npz", "NumPy arrays (*.npz)")):
        context.workspace.runner.save_outputs(result, path)


def save_timings(context: CommandContext) -> None:
    kinds = "Table (*.csv);;Chrome trace (*.json);;Charts (*.svg);;OpenCL source (*.cl)"
    result = context.workspace.document.runs.result if context.workspace.document else None
    if result and (path := _save_path(context, "Export timings", "timings.csv", kinds)):
        context.workspace.runner.save_timings(result, path)


def save_reproducer(context: CommandContext) -> None:
    path = _save_path(context, "Export a reproducer", "reproducer.mlir", "MLIR (*.mlir)")
    if path and (document := context.workspace.document):
        document.runs.save_reproducer(path)


def _picture_path(context: CommandContext) -> Path | None:
    return _save_path(context, "Export", "graph.svg", "Pictures (*.svg *.png *.pdf *.dot)")


def _save_path(context: CommandContext, title: str, offer: str, kinds: str) -> Path | None:
    name = QFileDialog.getSaveFileName(context.window, title, offer, kinds)[0]
    return Path(name) if name else None
