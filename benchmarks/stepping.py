"""Times rewriting: `python benchmarks/stepping.py SMALL LARGE`, under a display such as Xvfb.

A step is timed in the real window, from its command until every panel has been painted, with checking off. Both files
are stepped with the `canonicalize` pack, and with one TableGen pattern that adds ops.
"""

import argparse
import gc
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

from racing import best_of

import explorer
from explorer.rewriting.trace import Trace

STEPS = 40
PATTERN = "def Expand : Pat<(StableHLO_SubtractOp $a, $b), (StableHLO_AddOp $a, (StableHLO_NegOp $b))>;"


def time_steps(paths, rules):
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from ui.launch import tune_interpreter
    from ui.window import Window

    tune_interpreter()
    application, window = QApplication([]), Window()
    workspace = window.workspace
    workspace.events.status.subscribe(lambda: workspace.activity or QTimer.singleShot(0, application.exit))

    def timed(command):
        start = time.perf_counter()
        command()
        while workspace.activity:
            application.exec()
        application.processEvents()
        return time.perf_counter() - start

    def medians(path, origin, close_up, start, count=STEPS):
        """Of a step and a step back, from `start`, a share of the way to the end."""
        timed(lambda: (workspace.open([path]), workspace.add_rules([origin])))
        document = workspace.document
        document.steps.checks = False
        if close_up is not None:
            timed(lambda: document.follow_steps_closely(close_up))
        timed(lambda: document.steps.go_to(int(document.steps.progress.match_counts.total() * start)))
        actions, forward = window.menus.actions, []
        while len(forward) < count and document.steps.progress.can_advance:
            forward.append(timed(actions["rewrite.step"].trigger))
        back = [timed(actions["rewrite.back"].trigger) for _ in forward]
        workspace.tabs.close(document)
        return statistics.median(forward) * 1e3, statistics.median(back) * 1e3

    window.show()
    print(f"| rules and view | move | `{paths[0].stem}` | `{paths[1].stem}` | ratio |\n|{' --- |' * 5}")
    cases = {
        "`canonicalize`, default views": ("canonicalize", None, 0),
        "`canonicalize`, from halfway, default views": ("canonicalize", None, 0.5),
        "one pattern, default views": (rules, None, 0),
        "`canonicalize`, both in close-up": ("canonicalize", True, 0),
        "`canonicalize`, both whole": ("canonicalize", False, 0, 5),
    }
    for name, case in cases.items():
        for move, small, large in zip(("step", "back"), *(medians(path, *case) for path in paths), strict=True):
            print(f"| {name} | {move} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} |", flush=True)
    workspace.close()


def time_fixed_point(path):
    module, rules = explorer.load(path)[0], explorer.load_rules("canonicalize")
    loading, rewriting = best_of(3, lambda: explorer.load(path)[0]), best_of(3, lambda: explorer.rewrite(module, rules))
    steps = len(explorer.rewrite(module, rules).steps)
    print(f"{path.stem}: {steps:,} steps in {rewriting:.3g} s, {rewriting / loading:.1f} times its loading")


def weigh_history(path):
    """After a few steps, which build the indexes that the rules use."""
    trace = Trace(explorer.load(path)[0], explorer.load_rules("canonicalize"))
    trace.go_to(20)
    tracemalloc.start()
    trace.go_to(20 + STEPS)
    gc.collect()
    print(f"{path.stem}: {tracemalloc.get_traced_memory()[0] / (trace.position - 20):,.0f} bytes for each step")
    tracemalloc.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2, type=Path)
    files = parser.parse_args().files
    for measure in (time_fixed_point, weigh_history):
        for file in files:
            measure(file)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "expand.td").write_text(PATTERN)
        time_steps(files, str(Path(scratch, "expand.td")))
