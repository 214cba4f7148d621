"""Every action, declared once. Menus, the toolbar, shortcuts and the command palette are all made from this table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from explorer.graph.colouring import MODES
from explorer.graph.first_view import first_view
from explorer.graph.links import Flow
from explorer.rewriting.packs import PACKS
from explorer.session import comparing
from explorer.session.document import Document
from explorer.session.stepping import Stepping
from ir.core import Op
from ui import dialogs
from ui.notebook import dialogs as notebook_dialogs
from ui.preferences import THEMES

if TYPE_CHECKING:
    from explorer.notebook.session import Notebook
    from ui.window import Window

Act = Callable[["Window"], object]


class Command(NamedTuple):
    id: str  # all but its last part name its menu
    title: str
    key: str
    run: Act
    enabled: Act = lambda window: True
    button: str = ""  # its text on a button
    checked: Act | None = None


def _on(act: Callable[[Document], object]) -> Act:
    """On the current document, if there is one."""
    return lambda window: window.workspace.document and act(window.workspace.document)


def _on_op(act: Callable[[Stepping, Op], object]) -> Act:
    return _on(lambda d: d.focused_op and act(d.steps, d.focused_op))


def _breakpoint(id: str, title: str, key: str, targets: Callable[[Document], Sequence[str | Op]]) -> Command:
    toggle, is_possible = (
        _on(lambda d: d.steps.toggle_breakpoints(targets(d))),
        _on(lambda d: d.rulebook.rules and targets(d)),
    )
    is_set = _on(lambda d: not d.steps.breakpoints.isdisjoint(targets(d)))
    return Command(f"rewrite.break.{id}", title, key, toggle, is_possible, checked=is_set)


def _pack(name: str) -> Command:
    toggle, is_on = _on(lambda d: d.rulebook.toggle(name)), _on(lambda d: name in d.rulebook.origins)
    return Command(f"rewrite.pack.{name}", f"{name}: {PACKS[name].summary}", "", toggle, _OWN, checked=is_on)


def _switch(id: str, title: str, button: str, holder: Act, setting: str) -> Command:
    def flip(window: Window) -> None:
        setattr(holder(window), setting, not getattr(holder(window), setting))

    return Command(id, title, "", flip, holder, button, lambda window: getattr(holder(window), setting, True))


def _of_notebook(id: str, title: str, act: Callable[[Window, Notebook], object]) -> Command:
    def run(window: Window) -> object:
        return (notebook := window.workspace.notebooks.current) and act(window, notebook)

    return Command(f"notebook.{id}", title, "", run, lambda w: w.workspace.notebooks.current, title.replace("&", ""))


def _colour(mode: str) -> Command:
    is_on = _on(lambda d: d.colour_mode == mode)
    return Command(f"view.colour.{mode}", mode.capitalize(), "", _on(lambda d: d.colour_by(mode)), _OPEN, checked=is_on)


def _theme(name: str) -> Command:
    def is_on(window: Window) -> bool:
        return window.preferences.theme == name

    return Command(f"view.theme.{name}", name.capitalize(), "", lambda w: w.preferences.use_theme(name), checked=is_on)


_OPEN, _OWN = _on(lambda d: True), _on(lambda d: d.storage)
_PICKED, _MARKED = _on(lambda d: d.selection or d.focus), _on(lambda d: d.overlay or d.steps.progress.position)
_CAN_ADVANCE, _HAS_STEPPED = _on(lambda d: d.steps.progress.can_advance), _on(lambda d: d.steps.progress.position)
_HAS_RULES, _ON_AN_OP = _on(lambda d: d.rulebook.rules), _on(lambda d: d.rulebook.rules and d.focused_op)
_DIFFERS = _on(lambda d: d.steps.progress.last and d.steps.progress.last.verdict == "differs")

MENUS = {
    "file": "&File",
    "file.export": "&Export",
    "select": "&Select",
    "go": "&Go",
    "view": "&View",
    "view.colour": "&Colour by",
    "view.theme": "&Theme",
    "rewrite": "Re&write",
    "rewrite.break": "Brea&k on",
    "rewrite.pack": "Built-in pa&cks",
    "rewrite.passes": "&Other compilers' passes",
    "run": "&Run",
    "notebook": "&Notebook",
}
COMMANDS = [
    Command("file.open", "&Open IR, rules or a notebook…", "Ctrl+O", dialogs.open_files, button="Open"),
    Command("file.folder", "Open &folder…", "Ctrl+Shift+O", dialogs.open_folder),
    Command("file.paste", "&Paste IR", "Ctrl+V", dialogs.open_clipboard),
    Command("file.compare", "Compare &with…", "Ctrl+D", dialogs.compare, _OWN, "Compare"),
    Command("file.save", "&Save edits", "Ctrl+S", dialogs.save, _OWN),
    Command("file.save_as", "Save IR &as…", "Ctrl+Shift+S", dialogs.save_as, _OWN),
    Command("file.export.graph", "The whole &graph…", "Ctrl+E", dialogs.export_graph, _OPEN),
    Command("file.export.view", "What is in &view…", "", dialogs.export_view, _OPEN),
    Command("file.export.selection", "The &selection…", "", dialogs.export_selection, _on(lambda d: d.selection)),
    Command("file.close", "&Close", "Ctrl+W", lambda w: w.close_tab(w.tabs.currentIndex()), _OPEN),
    Command("file.quit", "&Quit", "Ctrl+Q", lambda w: w.close()),
    Command("select.all", "&All", "Ctrl+A", _on(lambda d: d.go.select_all()), _OPEN),
    Command("select.none", "N&one", "Esc", _on(lambda d: d.select([])), _OPEN),
    Command(
        "select.producers", "Trace &producers", "Ctrl+Shift+Up", _on(lambda d: d.go.trace(Flow.producers)), _PICKED
    ),
    Command("select.users", "Trace &users", "Ctrl+Shift+Down", _on(lambda d: d.go.trace(Flow.users)), _PICKED),
    Command("select.between", "Everything &between", "Ctrl+B", _on(lambda d: d.go.trace(Flow.between)), _PICKED),
    Command("select.neighbours", "Add &neighbours", "Ctrl+N", _on(lambda d: d.go.trace(Flow.neighbours)), _PICKED),
    Command("select.hits", "All search &hits", "Alt+Return", lambda w: w.toolbar.find_next(0), _OPEN),
    Command("go.palette", "&Command palette…", "Ctrl+Shift+P", dialogs.command_palette),
    Command("go.find", "&Find", "Ctrl+F", lambda w: w.toolbar.start_search(), _OPEN),
    Command("go.next_hit", "Ne&xt hit", "F3", lambda w: w.toolbar.find_next(), _OPEN),
    Command("go.previous_hit", "Previous &hit", "Shift+F3", lambda w: w.toolbar.find_next(-1), _OPEN),
    Command("go.next_change", "&Next change", "F8", _on(lambda d: d.go.to_change(1)), _MARKED),
    Command("go.previous_change", "&Previous change", "Shift+F8", _on(lambda d: d.go.to_change(-1)), _MARKED),
    Command("go.back", "&Back", "Alt+Left", _on(lambda d: d.go.travel(-1)), _on(lambda d: d.go.can_travel(-1))),
    Command("go.forward", "F&orward", "Alt+Right", _on(lambda d: d.go.travel(1)), _on(lambda d: d.go.can_travel(1))),
    Command("go.into", "&Into group or callee", "Alt+Down", _on(lambda d: d.go.enter(d.focus)), _PICKED),
    Command("go.out", "To the enclosing &group", "Alt+Up", _on(lambda d: d.go.leave()), _PICKED),
    Command("go.tab", "Next &tab", "Ctrl+Tab", lambda w: w.next_tab(), _OPEN),
    Command("go.panel", "Next pane&l", "F6", lambda w: w.focus_next_panel()),
    Command("view.in", "Zoom &in", "Ctrl+=", lambda w: w.graph.zoom(1.25), _OPEN),
    Command("view.out", "Zoom &out", "Ctrl+-", lambda w: w.graph.zoom(0.8), _OPEN),
    Command("view.fit", "&Fit graph", "Ctrl+0", lambda w: w.graph.fit(), _OPEN),
    Command("view.expand", "Open &all groups", "Ctrl+]", _on(lambda d: d.lay_out(d.scene.outline.all_groups())), _OPEN),
    Command("view.collapse", "&Reset groups", "Ctrl+[", _on(lambda d: d.lay_out(first_view(d.scene.outline))), _OPEN),
    Command("view.only", "Show only the &selection", "Ctrl+I", _on(lambda d: d.show_only(d.selection)), _PICKED),
    Command(
        "view.near",
        "Show only its &neighbours",
        "Ctrl+Shift+I",
        _on(lambda d: d.go.trace(Flow.neighbours, True)),
        _PICKED,
    ),
    Command("view.everything", "Show &everything", "Ctrl+U", _on(lambda d: d.show_only(set())), _on(lambda d: d.only)),
    *map(_colour, MODES),
    *map(_theme, THEMES),
    Command("rewrite.back", "Step &back", "F9", _on(lambda d: d.steps.back()), _HAS_STEPPED, "◀ Back"),
    Command("rewrite.step", "&Step", "F10", _on(lambda d: d.steps.forward()), _CAN_ADVANCE, "Step ▶"),
    Command(
        "rewrite.end",
        "Step to the &end, or to a breakpoint",
        "Ctrl+F10",
        _on(lambda d: d.steps.run_to_end()),
        _CAN_ADVANCE,
        "To end",
    ),
    Command("rewrite.start", "Back to the s&tart", "Ctrl+F9", _on(lambda d: d.steps.go_to(0)), _HAS_STEPPED),
    Command("rewrite.maker", "To the step that &made this op", "Alt+F9", _on_op(Stepping.go_to_maker), _ON_AN_OP),
    Command("rewrite.heir", "To what &replaces this op", "Alt+F10", _on_op(Stepping.go_to_replacement), _ON_AN_OP),
    Command("rewrite.why", "&Why not?", "Ctrl+Y", lambda w: w.results.bring_up(w.why_not), _HAS_RULES),
    Command("rewrite.export", "E&xport this step as a lit test…", "", dialogs.export_test, _DIFFERS),
    _breakpoint("op", "This &op", "F2", lambda d: [op] if (op := d.focused_op) else []),
    _breakpoint("kind", "Ops of this &kind", "Shift+F2", lambda d: [op.name] if (op := d.focused_op) else []),
    _breakpoint("rule", "The chosen &rule", "Ctrl+F2", lambda d: [rule.name] if (rule := d.inquiry.chosen) else []),
    _breakpoint("differs", "A step that &differs", "", lambda d: ["differs"]),
    Command(
        "rewrite.break.clear",
        "&Nothing",
        "",
        _on(lambda d: d.steps.toggle_breakpoints(d.steps.breakpoints)),
        _HAS_RULES,
    ),
    _switch("rewrite.check", "&Check each step by running it", "✓ Check", _on(lambda d: d.steps), "checks"),
    Command(
        "rewrite.close_up",
        "Follow steps in close-&up",
        "",
        _on(lambda d: d.follow_steps_closely(not d.steps_in_close_up)),
        _HAS_RULES,
        checked=_on(lambda d: d.steps_in_close_up),
    ),
    Command(
        "rewrite.top_down",
        "Try ops top-&down",
        "",
        _on(lambda d: d.steps.set_order(not d.steps.progress.is_top_down)),
        _HAS_RULES,
        checked=_on(lambda d: d.steps.progress.is_top_down),
    ),
    *map(_pack, PACKS),
    Command("rewrite.add", "&Add TableGen rules…", "", dialogs.add_rules, _OWN),
    Command("rewrite.python", "Run &Python rules or helpers…", "", dialogs.add_python_rules, _OWN),
    Command("rewrite.include", "Add an &include folder…", "", dialogs.add_include_folder, _OWN),
    Command(
        "rewrite.unload", "Remo&ve all rules", "", _on(lambda d: d.rulebook.use([])), _on(lambda d: d.rulebook.origins)
    ),
    Command("rewrite.passes.run", "&Run mlir-opt or tf-opt…", "", dialogs.run_pipeline, _OWN),
    Command(
        "rewrite.passes.list",
        "&List this folder's dumps as passes",
        "",
        lambda w: comparing.list_passes(w.workspace),
        _on(lambda d: d.storage and d.storage.modules.are_dumps),
    ),
    Command(
        "rewrite.passes.search",
        "&Find the first pass that changes the results",
        "",
        lambda w: comparing.search_passes(w.workspace),
        _on(lambda d: d.passes and d.passes.timeline),
    ),
    Command("run.selection", "&Run selection", "F5", lambda w: _on(w.workspace.runner.run)(w), _OWN, "Run"),
    _switch(
        "run.feeders",
        "Run what &feeds the selection, instead of generating its inputs",
        "With feeders",
        lambda w: w.workspace.runner,
        "runs_feeders",
    ),
    _switch("run.fuse", "Fuse ops, and time each &group", "Fuse", lambda w: w.workspace.runner, "fuses"),
    Command("run.inputs", "&Inputs…", "Ctrl+F5", dialogs.set_inputs, _OWN),
    Command(
        "run.value",
        "Show the &value in full",
        "F4",
        lambda w: _on(w.workspace.runner.fetch_values)(w),
        _on(lambda d: d.runs.program and d.focus),
    ),
    Command("run.nan", "Find the first &NaN", "", lambda w: _on(w.workspace.runner.find_nan)(w), _OWN),
    Command("run.against", "Find where another &device parts…", "", dialogs.compare_devices, _OWN),
    Command("run.outputs", "Save &outputs…", "", dialogs.save_outputs, _on(lambda d: d.runs.result)),
    Command("run.timings", "Export &timings…", "", dialogs.save_timings, _on(lambda d: d.runs.result), "Export…"),
    Command(
        "run.pin",
        "&Pin this run, to hold later ones against it",
        "",
        lambda w: _on(w.workspace.runner.toggle_pin)(w),
        _on(lambda d: d.runs.latest),
        "Pin",
        _on(lambda d: d.runs.is_pinned),
    ),
    Command("run.reproducer", "&Export a reproducer…", "", dialogs.save_reproducer, _OWN),
    Command(
        "run.cancel", "&Cancel", "Shift+F5", lambda w: w.workspace.cancel(), lambda w: w.workspace.activity, "Cancel"
    ),
    Command("notebook.show", "&Show or hide", "Ctrl+J", lambda w: w.toggle_notebook(), button="Notebook"),
    Command("notebook.new", "&New", "", lambda w: w.workspace.notebooks.new()),
    Command(
        "notebook.add",
        "&Add to notebook what was done here",
        "Ctrl+Shift+J",
        lambda w: w.workspace.notebooks.record(),
        _OWN,
        "Add from window",
    ),
    _of_notebook("save", "Sa&ve", notebook_dialogs.save),
    _of_notebook("save_as", "Save a&s…", notebook_dialogs.save_as),
    _of_notebook("export", "&Export as HTML…", notebook_dialogs.export),
    _of_notebook("all", "&Run all", lambda w, n: n.executor.run(n.book.cells)),
    _of_notebook("interrupt", "&Interrupt", lambda w, n: n.executor.interrupt()),
    _of_notebook("restart", "Res&tart", notebook_dialogs.restart),
    _of_notebook("afresh", "Restart and run a&ll", lambda w, n: notebook_dialogs.restart(w, n, runs_all=True)),
    _of_notebook("clear", "&Clear all outputs", lambda w, n: n.book.clear_outputs()),
    _of_notebook(
        "server", "Run on a &Jupyter server…", lambda w, n: notebook_dialogs.connect(w, w.workspace.notebooks)
    ),
]
