"""Only the thread that loaded a module reads or changes what a step can change in it."""

import threading
import traceback

import pytest
from PySide6.QtWidgets import QFileDialog

from ir.core import Block, Op, Value
from ir.files.modules import Modules

LINKS = {Op: ("next", "previous", "operands", "attributes"), Block: ("first", "last"), Value: ("users",)}
# The loop's length depends on an input, so it runs in pieces and is lowered again on each run.
TEXT = """func.func @main(%x: tensor<2xf32>, %n: tensor<i32>) -> tensor<2xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %dead = stablehlo.abs %x : tensor<2xf32>
  %r:2 = stablehlo.while(%y = %x, %k = %n) : tensor<2xf32>, tensor<i32> cond {
    %c = stablehlo.compare GE, %k, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %z = func.call @root(%y) : (tensor<2xf32>) -> tensor<2xf32>
    %j = stablehlo.subtract %k, %one : tensor<i32>
    stablehlo.return %z, %j : tensor<2xf32>, tensor<i32>
  }
  return %r#0 : tensor<2xf32>
}
func.func private @root(%x: tensor<2xf32>) -> tensor<2xf32> {
  %l = stablehlo.log %x : tensor<2xf32>
  %s = stablehlo.log %l : tensor<2xf32>
  return %s : tensor<2xf32>
}"""


@pytest.fixture
def accesses(monkeypatch):
    """Records each use of a loaded module's links, by whether the thread that loaded it made the use."""
    owners, found, read = {}, {"own": 0, "foreign": set()}, Modules.fresh

    def fresh(*arguments, **options):
        module = read(*arguments, **options)
        blocks = [block for op in module.walk() for region in op.regions for block in region.blocks]
        values = [value for op in module.walk() for value in op.results] + [a for b in blocks for a in b.arguments]
        owners.update(dict.fromkeys([*module.walk(), *blocks, *values], threading.current_thread()))
        return module

    def watched(slot):
        def note(holder):
            if owners.get(holder) is threading.current_thread():
                found["own"] += 1
            elif holder in owners:
                caller = traceback.extract_stack(limit=3)[0]
                found["foreign"].add(f"{slot.__name__} in {caller.name} on {threading.current_thread().name}")

        def get(holder):
            note(holder)
            return slot.__get__(holder)

        def put(holder, value):
            note(holder)
            slot.__set__(holder, value)

        return property(get, put)

    monkeypatch.setattr(Modules, "fresh", fresh)
    for kind, names in LINKS.items():
        for name in names:
            monkeypatch.setattr(kind, name, watched(vars(kind)[name]))
    return found


@pytest.mark.slow
def test_stepping_drawing_running_and_saving_use_a_module_from_one_thread(
    window, settle, accesses, tmp_path, monkeypatch
):
    def do(*commands):
        for command in commands:
            assert window.menus.actions[command].isEnabled(), command
            window.menus.actions[command].trigger()
            settle()

    def find(query):
        window.toolbar.search.setText(query)
        do("go.next_hit")

    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda _, title, name="saved.mlir", kinds="": (str(tmp_path / name), "")
    )
    (path := tmp_path / "loop.mlir").write_text(TEXT)
    window.workspace.open([path])
    window.workspace.add_rules(["canonicalize"])
    document = settle()
    do("run.nan")
    assert "NaN that reaches" in window.workspace.problems[0].message
    do("run.value", "select.none", "rewrite.step", "view.colour.device", "run.selection", "run.timings")
    find("op:func.call")
    do("rewrite.why", "go.into", "select.none", "run.reproducer", "file.export.graph", "file.save_as")
    find("op:while")
    do("select.producers", "view.only", "view.everything", "rewrite.back", "notebook.add", "select.none")

    path.write_text(TEXT.replace("stablehlo.log %l", "stablehlo.sine %l"))
    window.workspace.follow_disk()
    settle()
    do("run.selection")  # It is compared with the run of the module that the reload replaced.
    assert "stablehlo.sine" in [timing.op.name for timing in document.runs.result.timings]
    assert accesses["own"] > 1000
    assert sorted(accesses["foreign"]) == []
