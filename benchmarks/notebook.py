"""Times a long notebook in the real window: `python benchmarks/notebook.py [CELLS]`, under a display or Xvfb.

Every cell has a graph as its output. A frame is one notch of the wheel, until the page is painted.
"""

import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import explorer
import samples
from explorer.notebook import cell_list, files
from explorer.notebook.cells import Cell
from explorer.notebook.kernel.displays import of_module
from ui.launch import tune_interpreter
from ui.window import Window

WHEEL = 60  # pixels


def write_notebook(path, count):
    graphs = [of_module(explorer.load(program)[0]) for program in samples.programs()]
    cells = [Cell.new(f"module = explorer.load(path)[0]\nmodule  # {number}") for number in range(count)]
    for cell, graph in zip(cells, islice(cycle(graphs), count), strict=True):
        cell.set_outputs([{"output_type": "display_data", "metadata": {}, "data": graph}])
    files.write(path, cell_list.blank() | {"cells": [cell.data for cell in cells]})


def timed(act):
    start = time.perf_counter()
    act()
    QApplication.processEvents()
    return time.perf_counter() - start


def wait_for(condition):
    while not condition():
        QApplication.processEvents()


def report(what, times):
    middle, high = (statistics.quantiles(times, n=100, method="inclusive")[k] * 1e3 for k in (49, 98))
    print(f"{what}: median {middle:.1f} ms, 99th percentile {high:.1f} ms, worst {max(times) * 1e3:.1f} ms")


if __name__ == "__main__":
    application = QApplication([])
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    tune_interpreter()
    window = Window()
    window.show()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.ipynb")
        write_notebook(path, count)
        shown = timed(lambda: (window.workspace.open([path]), wait_for(lambda: window.notebook)))
        page = window.notebook.page
        rest = timed(lambda: wait_for(lambda: page.is_complete))
        print(f"{count} cells: shown in {shown:.2f} s, all made {rest:.2f} s later")
        bar = page.verticalScrollBar()
        report(
            "a frame",
            [timed(lambda: bar.setValue(bar.value() + WHEEL)) for _ in range(min(3000, bar.maximum() // WHEEL))],
        )
        bar.setValue(0)
        report("a key", [timed(lambda: (QTest.keyClick(page.current.editor, "x"), page.follow())) for _ in range(40)])
        report("a new cell", [timed(lambda: (page.book.insert([Cell.new()]), page.follow())) for _ in range(20)])
        window.workspace.close()
