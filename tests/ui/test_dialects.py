import pytest
from PySide6.QtWidgets import QFileDialog, QMessageBox

from explorer.session.notebooks.recording import Recording

PROJECT = 'dialects = ["PixOps.td", "meanings.py"]\nrules = ["PixPatterns.td"]\n'


def opaque_count(document):
    return sum(op.is_opaque for op in document.model.module.walk())


def verdicts(document):
    return [step.verdict for step in document.steps.progress.steps]


def answer(window, button):
    (question,) = (box for box in window.findChildren(QMessageBox) if box.isVisible())
    assert "run meanings.py" in question.text()
    question.button(button).click()


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_dialect_is_loaded_follows_its_file_and_is_unloaded(window, settle, pix, monkeypatch):
    window.workspace.open([pix / "fade.mlir"])
    assert opaque_count(settle()) == 5
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(pix / "PixOps.td")], ""))
    window.menus.actions["file.dialect"].trigger()
    document = settle()
    assert opaque_count(document) == 0
    document.storage.edit(document.storage.text.replace("0.25", "0.5"))
    assert opaque_count(settle()) == 0
    replace_in(pix / "PixOps.td", '"invert"', '"negative"')
    window.workspace.follow_disk()
    assert opaque_count(settle()) == 2
    replace_in(pix / "PixOps.td", "def Pix_Dialect", "nonsense")
    window.workspace.follow_disk()
    assert settle().problems[0].file == str(pix / "PixOps.td")
    window.menus.actions["file.no_dialects"].trigger()
    assert (opaque_count(settle()), document.problems) == (5, [])


def test_rules_bring_their_syntax_and_take_it_away(window, settle, pix):
    window.workspace.open([pix / "fade.mlir", pix / "PixPatterns.td"])
    settle().steps.run_to_end()
    document = settle()
    assert verdicts(document) == ["unchecked", "unchecked"]
    replace_in(pix / "PixOps.td", 'let assemblyFormat = "$below', "let hasCustomAssemblyFormat = 1; // ")
    window.workspace.follow_disk()
    assert "cannot match pix.blend" in settle().problems[0].message
    document.rule_set.use([])
    assert opaque_count(settle()) == 5


@pytest.mark.slow
def test_a_project_s_python_waits_for_agreement_each_time_it_changes(window, settle, pix):
    (pix / "ir-explorer.toml").write_text(PROJECT)
    window.workspace.open([pix / "fade.mlir"])
    document = settle()
    answer(window, QMessageBox.StandardButton.Cancel)
    document.steps.run_to_end()
    assert verdicts(settle()) == ["unchecked", "unchecked"]
    assert [problem.severity for problem in document.problems] == ["warning", "note"]
    window.menus.actions["file.trust"].trigger()
    answer(window, QMessageBox.StandardButton.Yes)
    assert verdicts(settle()) == ["same", "differs"]
    replace_in(pix / "meanings.py", "xp.minimum(image * gain, 1)", "image * gain")
    window.workspace.follow_disk()
    assert verdicts(settle()) == ["unchecked", "unchecked"]
    answer(window, QMessageBox.StandardButton.Yes)
    assert verdicts(settle()) == ["same", "edge"]  # Only an overflow tells the two sides apart now.


def test_a_project_s_python_rules_are_not_run_again_unasked(window, settle, pix):
    (pix / "ir-explorer.toml").write_text('rules = ["PixPatterns.td", "meanings.py"]')
    window.workspace.open([pix / "fade.mlir"])
    settle()
    answer(window, QMessageBox.StandardButton.Yes)
    document = settle()
    assert len(document.rule_set.origins) == 2
    (pix / "meanings.py").write_text(f"open({str(pix / 'ran')!r}, 'w').close()")
    document.rule_set.toggle("canonicalize")
    document.rule_set.follow_disk()
    settle()
    window.workspace.follow_disk()
    settle()
    answer(window, QMessageBox.StandardButton.Cancel)
    assert not (pix / "ran").exists()
    assert document.rule_set.origins == [str(pix / "PixPatterns.td"), "canonicalize"]


@pytest.mark.slow
def test_a_log_s_passes_follow_the_dialects(window, settle, pix):
    text = (pix / "fade.mlir").read_text()
    dumps = [text, text.replace("0.25", "0.5")]
    (pix / "a.log").write_text("".join(f"// -----// IR Dump After P (p) //----- //\n{dump}" for dump in dumps))
    window.workspace.open([pix / "a.log"])
    settle().settings.add([str(pix / "PixOps.td"), str(pix / "meanings.py")])
    assert settle().passes.timeline.first_difference().number == 1
    window.workspace.tabs.show_part(1)
    assert opaque_count(settle()) == 0


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_recorded_cell_names_the_dialects(window, settle, pix, monkeypatch, is_edited):
    import explorer

    window.workspace.open([pix / "fade.mlir", pix / "PixPatterns.td"])
    settle().settings.add([str(pix / "meanings.py")])
    if is_edited:
        settle().storage.edit(settle().storage.text.replace("0.25", "0.5"))
    settle().steps.run_to_end()
    cells = Recording(settle(), pix, is_remote=False).cells()
    monkeypatch.chdir(pix)
    names = {"explorer": explorer, "module": explorer.parse(settle().storage.text)}
    exec(cells[-1].rpartition("explorer.show")[0], names)
    assert [step.verdict for step in names["trace"].steps] == ["same", "differs"]
