"""Implements the `ir-explorer` command."""

import argparse
import gc
import os
import sys
from pathlib import Path
from typing import NoReturn

import samples
from ui import system


def _quit(status: int, message: str = "") -> NoReturn:
    """Exits at once. Nothing needs saving, a job in progress need not finish, and a large module takes long to free."""
    if message:
        print(message, file=sys.stderr)
    sys.stderr.flush()
    os._exit(status)


def tune_interpreter() -> None:
    gc.set_threshold(20_000, 10, 100)  # A full collection over a large module stalls the window, so they are rare.
    sys.setswitchinterval(0.001)  # A busy executor then hands the interpreter back to the window promptly.


def main() -> None:
    parser = argparse.ArgumentParser("ir-explorer", description="Draw MLIR and GraphDef, step patterns, and run ops.")
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="IR, .td rules and notebooks; a sample by default"
    )
    parser.add_argument(
        "--screenshot", type=Path, metavar="OUT.png", help="save the window once it is painted, and quit"
    )
    parser.add_argument("--rules", action="append", default=[], help="a pack, a .td file, or a .py file, which is run")
    parser.add_argument("--include", "-I", action="append", type=Path, default=[], help="where includes are")
    parser.add_argument(
        "--dialect", action="append", default=[], help="a .td file of ODS, or a .py file of meanings, which is run"
    )
    project = parser.add_mutually_exclusive_group()
    project.add_argument(
        "--trust-project", action="store_true", help="use all that ir-explorer.toml names, Python too, without asking"
    )
    project.add_argument("--no-project", action="store_true", help="ignore ir-explorer.toml")
    options = parser.parse_args()
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        if not options.screenshot:
            _quit(2, "There is no display to open the window on. Use --screenshot OUT.png, or the irx command.")
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        _quit(2, system.advice(str(error)))

    messages: list[str] = []

    def handle_message(kind: QtMsgType, _: object, text: str) -> None:
        messages.append(text)
        if kind == QtMsgType.QtFatalMsg:  # Qt aborts after this, unless the handler leaves first.
            _quit(2, system.advice(messages[0]))

    qInstallMessageHandler(handle_message)
    application = QApplication(["ir-explorer"])
    qInstallMessageHandler(None)
    tune_interpreter()

    from explorer.configuration import Options
    from ui.window import Window

    window = Window()
    window.show()
    window.workspace.tabs.options = Options(
        dialects=tuple(options.dialect),
        include_dirs=tuple(options.include),
        uses_project=not options.no_project,
        trusts_project=options.trust_project,
        needs_rules=True,
    )
    window.workspace.open(options.files or samples.files_of(samples.FIRST))
    if options.rules:
        window.workspace.add_rules(options.rules)
    failures: list[str] = []
    if options.screenshot:

        def save() -> None:
            failures.extend(str(problem) for problem in window.workspace.failures)
            if not window.grab().save(str(options.screenshot)):
                failures.append(f"{options.screenshot}: error: the picture cannot be written")
            application.exit()

        window.when_settled(save)
    else:
        window.when_settled(window.workspace.notebooks.recover)
        window.when_settled(window.workspace.runner.find_devices)
    application.exec()
    if client := sys.modules.get("kernels.opencl.client"):
        client.WORKER.close()
    if reaper := sys.modules.get("kernels.runtime.reaper"):
        reaper.reap()
    _quit(2 if failures else 0, "\n".join(failures))
