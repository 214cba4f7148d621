import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QDialogButtonBox, QFileDialog

from ui.commands.inputs_dialog import InputsDialog

TEXT = """func.func @main(%x: tensor<2x2x3xf32>) -> tensor<2x2x3xf32> {
  %n = stablehlo.negate %x : tensor<2x2x3xf32>
  %r = stablehlo.sqrt %n : tensor<2x2x3xf32>
  return %r : tensor<2x2x3xf32>
}"""
ENDLESS = """func.func @main(%x: tensor<i1>) -> tensor<i1> {
  %r = stablehlo.while(%y = %x) : tensor<i1> cond {
    %n = stablehlo.not %y : tensor<i1>
    %c = stablehlo.or %y, %n : tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    stablehlo.return %y : tensor<i1>
  }
  return %r : tensor<i1>
}"""


@pytest.fixture
def do(window, settle):
    def trigger(command):
        window.menus.actions[command].trigger()
        return settle()

    window.workspace.open_text(TEXT)
    settle()
    return trigger


def test_from_loaded_inputs_to_the_first_nan_and_its_slices(qtbot, window, do, tmp_path, monkeypatch):
    np.savez(tmp_path / "in.npz", x=-np.array([0, 1, 4, 9, 16, 25, 36, 49, -1, 81, 100, 121]).reshape(2, 2, 3))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "in.npz"), ""))
    do("run.inputs")
    dialog = window.findChild(InputsDialog)
    qtbot.mouseClick(dialog.load, Qt.MouseButton.LeftButton)
    qtbot.mouseClick(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok), Qt.MouseButton.LeftButton)
    assert do("run.nan").selection.focus.name == "stablehlo.sqrt"

    do("run.value")
    assert window.results.currentWidget() is window.panels["Value"]
    qtbot.keyClick(window.panels["Value"].positions[0], Qt.Key.Key_Up)
    model, heat = window.panels["Value"].table.model(), window.panels["Value"].heat_map.image
    assert [model.index(0, column).data() for column in range(3)] == ["6", "7", "nan"]
    assert [heat.pixelIndex(*at) for at in ((0, 0), (2, 1), (2, 0))] == [0, 254, 255]

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "r.mlir"), ""))
    do("run.reproducer")
    assert "stablehlo.sqrt" in (tmp_path / "r.mlir").read_text()
    assert np.load(tmp_path / "r.inputs.npz")["in0"][0, 1, 2] == -25


def test_typed_input_that_does_not_fit_is_named(window, do):
    window.workspace.document.runs.typed_inputs = {"%x": "[1, 2]"}
    assert do("run.selection").runs.result is None
    assert "%x is tensor<2x2x3xf32>" in window.workspace.problems[0].message


def test_a_run_withdraws_the_problems_of_the_one_before(window, do):
    runs = window.workspace.document.runs
    runs.set_inputs({"%x": "[1, 2]"})
    do("run.selection")
    assert window.workspace.problems
    runs.set_inputs({"%x": "-4"})
    do("run.selection")
    assert not window.workspace.problems


def test_value_in_full_follows_a_change_of_inputs(window, do):
    document = window.workspace.document
    document.runs.set_inputs({"%x": "-4"})
    do("run.selection")
    document.selection.select([op for op in document.model.module.walk() if op.name == "stablehlo.sqrt"])
    document.runs.set_inputs({"%x": "-9"})
    assert (do("run.value").runs.values["%r"] == 3).all()
    assert (document.runs.result.outputs[0] == 3).all()


def test_endless_loop_is_cancelled_and_the_next_run_works(qtbot, window, do, settle):
    first = window.workspace.document
    window.workspace.open_text(ENDLESS)
    settle()
    window.menus.actions["run.selection"].trigger()
    qtbot.waitUntil(lambda: window.workspace.activity == "Running")
    qtbot.wait(500)
    do("run.cancel")
    window.workspace.tabs.show(first)
    result = do("run.selection").runs.result
    assert not window.workspace.problems
    assert len(result.timings) == 2


@pytest.mark.slow
def test_fused_run_is_outlined_charted_and_held_against_the_one_before(qtbot, device, window, do, settle):
    panel = window.panels["Timings"]
    do("run.selection")
    do("run.pin")
    do("run.fuse")
    do("run.selection")
    document = do("run.selection")
    assert sorted(op.name for op in document.decor().fused) == ["stablehlo.negate", "stablehlo.sqrt"]
    assert sorted((pair.either.op.name, bool(pair.after)) for pair in panel.pairs.rows) == [
        ("stablehlo.negate", False),
        ("stablehlo.sqrt", True),
    ]
    for chart in (panel.timeline, panel.roofline):
        qtbot.keyClick(panel.choice, Qt.Key.Key_Down)
        settle().selection.select([])
        qtbot.waitUntil(lambda chart=chart: bool(chart.places))
        left, top, right, bottom = chart.places[0][0]
        qtbot.mouseClick(
            chart, Qt.MouseButton.LeftButton, pos=QPointF((left + right) / 2, (top + bottom) / 2).toPoint()
        )
        assert (len(document.selection.ops), document.selection.focus.name) == (2, "stablehlo.sqrt")
    document.selection.select([document.selection.focus.operands[0].producer])
    assert list(do("run.value").runs.values) == ["%n"]


CALLING = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %n = stablehlo.negate %x : tensor<2xf32>
  %r = call @double(%n) : (tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func private @double(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = stablehlo.add %x, %x : tensor<2xf32>
  return %r : tensor<2xf32>
}"""


@pytest.fixture
def given_file(qtbot, window, do, settle, tmp_path):
    """Opens a file, and types its input into the dialog."""
    (path := tmp_path / "calling.mlir").write_text(CALLING)
    window.workspace.open([path])
    settle()
    do("run.inputs")
    dialog = window.findChild(InputsDialog)
    dialog.cells["%x"].setText("[1, 2]")
    qtbot.mouseClick(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok), Qt.MouseButton.LeftButton)
    return path


@pytest.mark.usefixtures("given_file")
def test_callee_does_not_take_the_input_of_its_callers_namesake(window, do):
    document = window.workspace.document
    document.selection.select([op for op in document.model.module.walk() if op.name == "stablehlo.add"])
    assert do("run.selection").runs.result.outputs[0].tolist() == [-2, -4]
    window.workspace.runner.runs_feeders = False
    assert do("run.selection").runs.result.generated == ["%x"]
    assert "Generated inputs: %x" in window.panels["Timings"].summary.text()


def test_reopened_file_keeps_its_inputs(window, do, settle, given_file):
    window.workspace.tabs.close(window.workspace.document)
    window.preferences.store()
    window.workspace.runner.typed_inputs = {}  # This is how the next launch starts.
    window.preferences.restore()
    window.workspace.open([given_file])
    settle()
    assert do("run.selection").runs.result.outputs[0].tolist() == [-2, -4]
