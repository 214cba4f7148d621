"""Declares every command once. Menus, the toolbar, shortcuts and the command palette are all made from this table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtWidgets import QWidget

from explorer.graph.adjacency import Adjacency
from explorer.graph.colouring import COLOUR_MODES
from explorer.graph.first_view import first_view
from explorer.rewriting.packs import pack_summaries
from explorer.session.document import Document
from explorer.session.rewriting.stepper import Stepper
from explorer.session.tabs import pass_tabs
from ir.core import Op
from ui.commands import dialogs, save_dialogs
from ui.commands.context import CommandContext
from ui.frame.preferences import THEMES
from ui.notebook import dialogs as notebook_dialogs
from ui.widgets.chooser import Chooser

if TYPE_CHECKING:
    from explorer.session.notebooks.notebook import Notebook

Handler = Callable[[CommandContext], object]


class Command(NamedTuple):
    id: str  # All but its last part name its menu.
    title: str
    key: str
    run: Handler
    enabled: Handler = lambda context: True
    button: str = ""  # This is its text on a button.
    checked: Handler | None = None

    @property
    def menu(self) -> str:
        return self.id.rpartition(".")[0]


def _has_outputs(document: Document) -> bool:
    """Says whether the last run has its arrays. One that a notebook shows has only previews of them."""
    return bool(document.runs.result and document.runs.result.outputs)


def _on(act: Callable[[Document], object]) -> Handler:
    """Returns a handler that acts on the current document, if there is one."""
    return lambda context: act(context.workspace.document) if context.workspace.document else None


def _on_op(act: Callable[[Stepper, Op], object]) -> Handler:
    return _on(lambda d: act(d.steps, d.selection.focused_op) if d.selection.focused_op else None)


def _breakpoint(id: str, title: str, key: str, targets: Callable[[Document], Sequence[str | Op]]) -> Command:
    toggle = _on(lambda d: d.steps.toggle_breakpoints(targets(d)))
    is_possible = _on(lambda d: d.rule_set.rules and targets(d))
    is_set = _on(lambda d: not d.steps.breakpoints.isdisjoint(targets(d)))
    return Command(f"rewrite.break.{id}", title, key, toggle, is_possible, checked=is_set)


def _pack(name: str, summary: str) -> Command:
    toggle, is_on = _on(lambda d: d.rule_set.toggle(name)), _on(lambda d: name in d.rule_set.origins)
    return Command(
        f"rewrite.pack.{name.replace('.', '-')}",
        f"{name}: {summary.replace('&', '&&')}",
        "",
        toggle,
        _HAS_FILE,
        checked=is_on,
    )


def _switch(id: str, title: str, button: str, holder: Handler, setting: str) -> Command:
    def flip(context: CommandContext) -> None:
        setattr(holder(context), setting, not getattr(holder(context), setting))

    return Command(id, title, "", flip, holder, button, lambda context: getattr(holder(context), setting, True))


def _of_notebook(id: str, title: str, act: Callable[[QWidget, Notebook], object]) -> Command:
    def run(context: CommandContext) -> None:
        if notebook := context.workspace.notebooks.current:
            act(context.window, notebook)

    return Command(f"notebook.{id}", title, "", run, _has_notebook, title.replace("&", ""))


def _has_notebook(context: CommandContext) -> bool:
    return context.workspace.notebooks.current is not None


def _toggle_notebook(context: CommandContext) -> None:
    notebooks = context.workspace.notebooks
    if not notebooks.current:
        notebooks.new()
    elif context.docks["Notebook"].isHidden():
        notebooks.show(notebooks.current)
    else:
        context.docks.show_notebook(False)


def _toggle_touching(context: CommandContext) -> None:
    pass_tabs.list_only_touching(context.workspace.tabs, not _ONLY_TOUCHING(context))


def _can_reduce(context: CommandContext) -> bool:
    return bool(_HAS_FILE(context)) and not context.workspace.reducer.is_busy


def _show_palette(context: CommandContext) -> None:
    """Offers the commands that can run now, each by a title that names its menu."""
    choices = {}
    for command in COMMANDS:
        action = context.actions[command.id]
        if action.isEnabled():
            choices[f"{MENUS[command.menu]}: {command.title}\t{command.key}".replace("&", "")] = action.trigger
    Chooser(context.window, "Type a command", choices).show()


def _colour(mode: str) -> Command:
    is_on = _on(lambda d: d.drawing.colour_mode == mode)
    return Command(
        f"view.colour.{mode}",
        mode.capitalize(),
        "",
        _on(lambda d: d.drawing.colour_by(mode)),
        _HAS_DOCUMENT,
        checked=is_on,
    )


def _theme(name: str) -> Command:
    def is_on(context: CommandContext) -> bool:
        return context.preferences.theme == name

    return Command(f"view.theme.{name}", name.capitalize(), "", lambda c: c.preferences.use_theme(name), checked=is_on)


_HAS_DOCUMENT, _HAS_FILE = _on(lambda d: True), _on(lambda d: d.storage)
_HAS_SELECTION, _HAS_CHANGES = (
    _on(lambda d: d.selection.ops or d.selection.focus),
    _on(lambda d: d.is_diff or d.steps.progress.position),
)
_CAN_ADVANCE, _HAS_STEPPED = _on(lambda d: d.steps.progress.can_advance), _on(lambda d: d.steps.progress.position)
_HAS_RULES, _ON_AN_OP = _on(lambda d: d.rule_set.rules), _on(lambda d: d.rule_set.rules and d.selection.focused_op)
_DIFFERS = _on(lambda d: d.steps.progress.last and d.steps.progress.last.verdict == "differs")
_HAS_PASSES, _IS_REDUCED = _on(lambda d: d.passes and d.passes.timeline), _on(lambda d: d.reduction)
_CAN_FOLLOW = _on(lambda d: d.passes and d.passes.timeline and (d.selection.ops or d.passes.following.trail))
_ONLY_TOUCHING = _on(lambda d: d.passes and d.passes.filter.only_touching)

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
    Command("file.dialect", "Load a &dialect…", "", dialogs.add_dialects, _HAS_FILE),
    Command(
        "file.no_dialects",
        "&Unload dialects",
        "",
        _on(lambda d: d.settings.drop_dialects()),
        _on(lambda d: d.storage and d.settings.options.dialects),
    ),
    Command(
        "file.trust",
        "&Trust the project file…",
        "",
        dialogs.ask_about_project,
        _on(lambda d: d.settings.configuration.question),
    ),
    Command("file.compare", "Compare &with…", "Ctrl+D", dialogs.compare, _HAS_FILE, "Compare"),
    Command("file.save", "&Save edits", "Ctrl+S", lambda c: save_dialogs.save(c.window, c.workspace.tabs), _HAS_FILE),
    Command(
        "file.save_as",
        "Save IR &as…",
        "Ctrl+Shift+S",
        lambda c: save_dialogs.save_as(c.window, c.workspace.tabs),
        _HAS_FILE,
    ),
    Command("file.export.graph", "The whole &graph…", "Ctrl+E", dialogs.export_graph, _HAS_DOCUMENT),
    Command("file.export.view", "What is in &view…", "", dialogs.export_view, _HAS_DOCUMENT),
    Command("file.export.selection", "The &selection…", "", dialogs.export_selection, _on(lambda d: d.selection.ops)),
    Command("file.close", "&Close", "Ctrl+W", lambda c: c.tabs.close_tab(c.tabs.currentIndex()), _HAS_DOCUMENT),
    Command("file.quit", "&Quit", "Ctrl+Q", lambda c: c.window.close()),
    Command("select.all", "&All", "Ctrl+A", _on(lambda d: d.navigation.select_all()), _HAS_DOCUMENT),
    Command("select.none", "N&one", "Esc", _on(lambda d: d.selection.select([])), _HAS_DOCUMENT),
    Command(
        "select.producers",
        "Trace &producers",
        "Ctrl+Shift+Up",
        _on(lambda d: d.navigation.trace(Adjacency.producers)),
        _HAS_SELECTION,
    ),
    Command(
        "select.users",
        "Trace &users",
        "Ctrl+Shift+Down",
        _on(lambda d: d.navigation.trace(Adjacency.users)),
        _HAS_SELECTION,
    ),
    Command(
        "select.between",
        "Everything &between",
        "Ctrl+B",
        _on(lambda d: d.navigation.trace(Adjacency.between)),
        _HAS_SELECTION,
    ),
    Command(
        "select.neighbours",
        "Add &neighbours",
        "Ctrl+N",
        _on(lambda d: d.navigation.trace(Adjacency.neighbours)),
        _HAS_SELECTION,
    ),
    Command("select.hits", "All search &hits", "Alt+Return", lambda c: c.toolbar.find_next(0), _HAS_DOCUMENT),
    Command("go.palette", "&Command palette…", "Ctrl+Shift+P", _show_palette),
    Command("go.find", "&Find", "Ctrl+F", lambda c: c.toolbar.start_search(), _HAS_DOCUMENT),
    Command("go.next_hit", "Ne&xt hit", "F3", lambda c: c.toolbar.find_next(), _HAS_DOCUMENT),
    Command("go.previous_hit", "Previous &hit", "Shift+F3", lambda c: c.toolbar.find_next(-1), _HAS_DOCUMENT),
    Command("go.next_change", "&Next change", "F8", _on(lambda d: d.navigation.to_change(1)), _HAS_CHANGES),
    Command(
        "go.previous_change", "&Previous change", "Shift+F8", _on(lambda d: d.navigation.to_change(-1)), _HAS_CHANGES
    ),
    Command("go.next_pass", "Next p&ass", "F7", lambda c: pass_tabs.step(c.workspace.tabs, 1), _HAS_PASSES),
    Command(
        "go.previous_pass", "Previous pa&ss", "Shift+F7", lambda c: pass_tabs.step(c.workspace.tabs, -1), _HAS_PASSES
    ),
    Command(
        "go.next_touch",
        "Next pass that to&uched the selection",
        "Ctrl+F7",
        lambda c: pass_tabs.step_to_touch(c.workspace.tabs, 1),
        _CAN_FOLLOW,
    ),
    Command(
        "go.previous_touch",
        "Pre&vious pass that touched the selection",
        "Ctrl+Shift+F7",
        lambda c: pass_tabs.step_to_touch(c.workspace.tabs, -1),
        _CAN_FOLLOW,
    ),
    Command(
        "go.back",
        "&Back",
        "Alt+Left",
        _on(lambda d: d.navigation.travel(-1)),
        _on(lambda d: d.navigation.can_travel(-1)),
    ),
    Command(
        "go.forward",
        "F&orward",
        "Alt+Right",
        _on(lambda d: d.navigation.travel(1)),
        _on(lambda d: d.navigation.can_travel(1)),
    ),
    Command(
        "go.into",
        "&Into group or callee",
        "Alt+Down",
        _on(lambda d: d.navigation.enter(d.selection.focus)),
        _HAS_SELECTION,
    ),
    Command("go.out", "To the enclosing &group", "Alt+Up", _on(lambda d: d.navigation.leave()), _HAS_SELECTION),
    Command("go.tab", "Next &tab", "Ctrl+Tab", lambda c: c.tabs.show_next(), _HAS_DOCUMENT),
    Command("go.panel", "Next pane&l", "F6", lambda c: c.docks.focus_next(c.graph)),
    Command("view.in", "Zoom &in", "Ctrl+=", lambda c: c.graph.zoom(1.25), _HAS_DOCUMENT),
    Command("view.out", "Zoom &out", "Ctrl+-", lambda c: c.graph.zoom(0.8), _HAS_DOCUMENT),
    Command("view.fit", "&Fit graph", "Ctrl+0", lambda c: c.graph.fit(), _HAS_DOCUMENT),
    Command(
        "view.expand",
        "Open &all groups",
        "Ctrl+]",
        _on(lambda d: d.drawing.lay_out(d.drawing.outline.all_groups())),
        _HAS_DOCUMENT,
    ),
    Command(
        "view.collapse",
        "&Reset groups",
        "Ctrl+[",
        _on(lambda d: d.drawing.lay_out(first_view(d.drawing.outline))),
        _HAS_DOCUMENT,
    ),
    Command(
        "view.only",
        "Show only the &selection",
        "Ctrl+I",
        _on(lambda d: d.drawing.show_only(d.selection.ops)),
        _HAS_SELECTION,
    ),
    Command(
        "view.near",
        "Show only its &neighbours",
        "Ctrl+Shift+I",
        _on(lambda d: d.navigation.trace(Adjacency.neighbours, True)),
        _HAS_SELECTION,
    ),
    Command(
        "view.everything",
        "Show &everything",
        "Ctrl+U",
        _on(lambda d: d.drawing.show_only(set())),
        _on(lambda d: d.drawing.only),
    ),
    *map(_colour, COLOUR_MODES),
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
    Command("rewrite.maker", "To the step that &made this op", "Alt+F9", _on_op(Stepper.go_to_creation), _ON_AN_OP),
    Command("rewrite.heir", "To what &replaces this op", "Alt+F10", _on_op(Stepper.go_to_replacement), _ON_AN_OP),
    Command("rewrite.why", "&Why not?", "Ctrl+Y", lambda c: c.results.bring_up("Why not"), _HAS_RULES),
    Command("rewrite.export", "E&xport this step as a lit test…", "", dialogs.export_test, _DIFFERS),
    _breakpoint("op", "This &op", "F2", lambda d: [op] if (op := d.selection.focused_op) else []),
    _breakpoint("kind", "Ops of this &kind", "Shift+F2", lambda d: [op.name] if (op := d.selection.focused_op) else []),
    _breakpoint("rule", "The chosen &rule", "Ctrl+F2", lambda d: [rule.name] if (rule := d.diagnostics.chosen) else []),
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
        _on(lambda d: d.follow_steps_closely(not d.drawing.steps_in_close_up)),
        _HAS_RULES,
        checked=_on(lambda d: d.drawing.steps_in_close_up),
    ),
    Command(
        "rewrite.top_down",
        "Try ops top-&down",
        "",
        _on(lambda d: d.steps.set_order(not d.steps.progress.is_top_down)),
        _HAS_RULES,
        checked=_on(lambda d: d.steps.progress.is_top_down),
    ),
    *(_pack(name, summary) for name, summary in pack_summaries().items()),
    Command("rewrite.add", "&Add TableGen rules…", "", dialogs.add_rules, _HAS_FILE),
    Command("rewrite.python", "Run &Python rules or helpers…", "", dialogs.add_python_rules, _HAS_FILE),
    Command("rewrite.include", "Add an &include folder…", "", dialogs.add_include_folder, _HAS_FILE),
    Command(
        "rewrite.unload", "Remo&ve all rules", "", _on(lambda d: d.rule_set.use([])), _on(lambda d: d.rule_set.origins)
    ),
    Command("rewrite.passes.run", "&Run mlir-opt or tf-opt…", "", dialogs.run_pipeline, _HAS_FILE),
    Command(
        "rewrite.passes.list",
        "&List this folder's dumps as passes",
        "",
        lambda c: c.workspace.tabs.list_passes(),
        _on(lambda d: d.storage and d.storage.modules.are_dumps),
    ),
    Command(
        "rewrite.passes.search",
        "&Find the first pass that changes the results",
        "",
        lambda c: pass_tabs.search_passes(c.workspace.tabs),
        _on(lambda d: d.passes and d.passes.timeline and not d.passes.is_checking),
        "Find the first that differs",
    ),
    Command(
        "rewrite.passes.touching",
        "List only those that &touched the selection",
        "",
        _toggle_touching,
        _HAS_PASSES,
        "Touched this op",
        _ONLY_TOUCHING,
    ),
    Command(
        "rewrite.passes.reduce",
        "Re&duce the pass that differs, or this diff",
        "Ctrl+R",
        lambda c: c.workspace.reducer.reduce(),
        lambda c: c.workspace.document and c.workspace.reducer.can_reduce(c.workspace.document),
        "Reduce",
    ),
    Command(
        "rewrite.passes.pipeline", "Reduce while a &pipeline goes wrong…", "", dialogs.reduce_pipeline, _can_reduce
    ),
    Command("rewrite.passes.test", "Reduce while a &command fails…", "", dialogs.reduce_test, _can_reduce),
    Command("rewrite.passes.save", "&Save the reduced case…", "", dialogs.save_reduction, _IS_REDUCED, "Save…"),
    Command(
        "rewrite.passes.save_test",
        "Save it &as a lit test…",
        "",
        dialogs.save_reduced_test,
        _IS_REDUCED,
        "Save as a lit test…",
    ),
    Command("run.selection", "&Run selection", "F5", _on(lambda d: d.runs.run()), _HAS_FILE, "Run"),
    _switch(
        "run.feeders",
        "Run what &feeds the selection, instead of generating its inputs",
        "With feeders",
        lambda c: c.workspace.runner,
        "runs_feeders",
    ),
    _switch("run.fuse", "Fuse ops, and time each &group", "Fuse", lambda c: c.workspace.runner, "fuses"),
    Command(
        "run.inputs", "&Inputs…", "Ctrl+F5", dialogs.set_inputs, lambda c: pass_tabs.holder_of_inputs(c.workspace.tabs)
    ),
    Command(
        "run.value",
        "Show the &value in full",
        "F4",
        _on(lambda d: d.runs.fetch_values()),
        _on(lambda d: d.runs.program and d.selection.focus),
    ),
    Command("run.nan", "Find the first &NaN", "", _on(lambda d: d.runs.run(finds_nan=True)), _HAS_FILE),
    Command("run.against", "Find where another &device diverges…", "", dialogs.compare_devices, _HAS_FILE),
    Command("run.outputs", "Save &outputs…", "", dialogs.save_outputs, _on(_has_outputs)),
    Command("run.timings", "Export &timings…", "", dialogs.save_timings, _on(lambda d: d.runs.result), "Export…"),
    Command(
        "run.pin",
        "&Pin this run as the baseline",
        "",
        _on(lambda d: d.runs.history.toggle_pin()),
        _on(lambda d: d.runs.history.latest),
        "Pin",
        _on(lambda d: d.runs.history.is_pinned),
    ),
    Command("run.reproducer", "&Export a reproducer…", "", dialogs.save_reproducer, _HAS_FILE),
    Command(
        "run.cancel", "&Cancel", "Shift+F5", lambda c: c.workspace.cancel(), lambda c: c.workspace.activity, "Cancel"
    ),
    Command("notebook.show", "&Show or hide", "Ctrl+J", _toggle_notebook, button="Notebook"),
    Command("notebook.new", "&New", "", lambda c: c.workspace.notebooks.new()),
    Command(
        "notebook.add",
        "&Add to notebook what was done here",
        "Ctrl+Shift+J",
        lambda c: c.workspace.notebooks.record(),
        _on(lambda d: d.storage or d.pass_view),
        "Add from window",
    ),
    _of_notebook("save", "Sa&ve", notebook_dialogs.save),
    _of_notebook("save_as", "Save a&s…", notebook_dialogs.save_as),
    _of_notebook("export", "&Export as HTML…", notebook_dialogs.export),
    _of_notebook("all", "&Run all", lambda parent, n: n.executor.run(n.book.cells)),
    _of_notebook("interrupt", "&Interrupt", lambda parent, n: n.executor.interrupt()),
    _of_notebook("restart", "Res&tart", notebook_dialogs.restart),
    _of_notebook(
        "afresh", "Restart and run a&ll", lambda parent, n: notebook_dialogs.restart(parent, n, runs_all=True)
    ),
    _of_notebook("clear", "&Clear all outputs", lambda parent, n: n.book.clear_outputs()),
    Command(
        "notebook.server",
        "Run on a &Jupyter server…",
        "",
        lambda c: notebook_dialogs.connect(c.window, c.workspace.notebooks),
        _has_notebook,
    ),
]
