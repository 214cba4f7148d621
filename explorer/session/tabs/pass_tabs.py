"""Shows the passes of a log in tabs, and carries the selection from one to the next."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from explorer.session.document import Document
from explorer.session.rewriting.following import PassView
from explorer.session.rewriting.passes import Passes
from explorer.session.tabs.comparing import diff_document, reparse
from explorer.session.tabs.tabs import Tabs
from explorer.session.view.divergence import divergence_sections
from ir.core import Op

if TYPE_CHECKING:
    from explorer.checking.locating import Divergence
    from explorer.rewriting.following import Fate, Places
    from explorer.rewriting.passes import Pass, Timeline


def run_pipeline(tabs: Tabs, command: str) -> None:
    """Runs a tool such as `mlir-opt` on the current document as it stands, and lists its passes."""
    if document := tabs.current:
        passes = tabs.new_passes(document, f"Pipeline on {document.name}")
        document.pass_view = None
        tabs.executor.submit("Listing", partial(reparse, document.model), lambda module: passes.run(module, command))


def search_passes(tabs: Tabs) -> None:
    """Checks the passes on the chosen device, with the inputs that were typed for their file."""
    if tabs.current and (passes := tabs.current.passes):
        holder = holder_of_inputs(tabs)
        inputs = dict(holder.runs.typed_inputs) if holder else {}
        for document in tabs.showing(passes):
            document.inspector.forget_findings()  # They are of the last search, which may have had other inputs.
        passes.search(partial(_show_culprit, tabs, passes), inputs, tabs.runner.device)


def holder_of_inputs(tabs: Tabs) -> Document | None:
    """Returns the document whose inputs the current tab uses: itself or, for the diff of a pass, its log."""
    document = tabs.current
    if document and document.is_diff:
        return _owner(tabs, document.passes) if document.passes else None
    return document


def show_pass(tabs: Tabs, shown: Pass, as_diff: bool = True) -> None:
    """Shows the pass's diff in the place of the last one shown, or opens its dump in a tab of its own."""
    if tabs.current and (passes := tabs.current.passes) and (timeline := passes.timeline):
        pick_selection(tabs)
        if as_diff:
            _show_diff(tabs, passes, timeline, shown)
        else:
            passes.current, owner = shown, _owner(tabs, passes)
            configuration = owner.settings.configuration if owner else None
            then = partial(_carry_to_dump, passes, shown)
            tabs.open("Opening", lambda: timeline.dumps, shown.number, None, passes, then, configuration)


def step(tabs: Tabs, direction: int) -> None:
    """Shows the next pass in the list or, with a `direction` of -1, the previous one."""
    if (document := tabs.current) and (passes := document.passes):
        here = _pass_of(document)
        if found := passes.neighbour(direction, here.number if here else -1):
            show_pass(tabs, found)


def step_to_touch(tabs: Tabs, direction: int) -> None:
    """Shows the next pass, or the previous one, that touched the selection."""
    if (document := tabs.current) and (passes := document.passes) and (here := _pass_of(document)):
        document.has_new_selection |= not passes.following.trail
        pick_selection(tabs)
        passes.following.to_touch(here, direction, partial(show_pass, tabs))


def list_only_touching(tabs: Tabs, is_wanted: bool) -> None:
    if tabs.current and (passes := tabs.current.passes):
        tabs.current.has_new_selection |= not passes.following.trail
        pick_selection(tabs)
        passes.narrow(only_touching=is_wanted)


def pick_selection(tabs: Tabs) -> None:
    """Follows the current tab's selection from now on, if the user has changed it."""
    document = tabs.current
    if not (document and (passes := document.passes) and passes.timeline and document.has_new_selection):
        return
    document.has_new_selection = False
    if not (view := document.pass_view or _view_of_dump(document)):
        passes.following.forget()
        return
    focus = document.selection.focused_op
    ops = sorted(document.selection.ops, key=lambda op: (op is not focus, op.preorder))
    before, after = (tuple(side[op] for op in ops if op in side) for side in (view.before, view.after))
    passes.following.pick(passes.timeline, view.shown, before, after)
    if passes.filter.only_touching:
        passes.narrow()


def _owner(tabs: Tabs, passes: Passes) -> Document | None:
    return next((each for each in tabs.documents if each.passes is passes and not each.is_diff), None)


def _pass_of(document: Document) -> Pass | None:
    """Returns the pass that a tab is at. A diff's is the one asked for last, which may not be on show yet."""
    passes, storage = document.passes, document.storage
    if not (passes and passes.timeline):
        return None
    if not storage:
        return passes.current
    if not passes.source and storage.modules.parts is not passes.timeline.dumps.parts:
        return passes.timeline.every_pass[0] if passes.timeline.every_pass else None  # It is a pipeline's input.
    return next((each for each in reversed(passes.timeline.every_pass) if each.number <= storage.part), None)


def _view_of_dump(document: Document) -> PassView | None:
    """Places the ops of a dump's own tab, unless they have been edited or a step may be under way."""
    from explorer.rewriting.following import places_in

    shown = _pass_of(document)
    may_be_stepped = document.model.trace and (document.steps.progress.position or document.model.executor.titles)
    if not shown or may_be_stepped or document.has_unsaved_edits:
        return None
    return PassView(shown, {}, places_in(document.drawing.outline.module))


def _show_culprit(tabs: Tabs, passes: Passes, culprit: Pass) -> None:
    if passes.timeline and tabs.showing(passes):
        passes.following.forget()
        _show_diff(tabs, passes, passes.timeline, culprit)


def _show_diff(tabs: Tabs, passes: Passes, timeline: Timeline, shown: Pass) -> None:
    passes.current, divergence = shown, passes.divergence if shown is passes.culprit else None
    owner = _owner(tabs, passes) or tabs.current

    def build() -> tuple[Document, Places, Places] | None:
        from explorer.rewriting.following import places_in

        if passes.current is not shown:
            return None
        before, after = timeline.sides(shown)
        drawn = after.clone()  # A diff adds the removed ops to it.
        old_places, new_places = places_in(before), places_in(drawn)
        copies = dict(zip(after.walk(), drawn.walk(), strict=True))
        document = diff_document(tabs, shown.title, before, drawn, owner)
        clones = document.model.overlay.clones if document.model.overlay else {}
        removed = {clone: old_places[op] for op, clone in clones.items() if op in old_places}
        document.pass_view = PassView(shown, removed, new_places)
        if not (divergence and divergence.op_after in copies):
            return document, (), ()
        _note_divergence(document, divergence, shown, copies[divergence.op_after])
        original = (old_places[divergence.op_before],) if divergence.op_before in old_places else ()
        return document, original, (new_places[copies[divergence.op_after]],)

    def add(built: tuple[Document, Places, Places] | None) -> None:
        if not built or passes.current is not shown or not tabs.showing(passes):
            return
        document, original, diverging = built
        document.passes = passes
        if diverging and not passes.following.trail:
            passes.following.pick(timeline, shown, original, diverging)
        replaced = next((old for old in tabs.documents if old.is_diff and old.passes is passes), None)
        is_elsewhere = tabs.current not in tabs.showing(passes)  # The user has gone on to another file meanwhile.
        tabs.add(document, replaced, shows_first_change=not passes.following.trail, in_background=is_elsewhere)
        document.has_new_selection = False
        passes.following.to(shown, partial(_select, document, document.pass_view))
        passes.narrow()

    tabs.executor.submit("Comparing", build, add)


def _note_divergence(document: Document, divergence: Divergence, shown: Pass, op: Op) -> None:
    """Has the inspector show both values at the op that diverges, or at the node that it is drawn in."""
    document.inspector.findings[_drawn(document, op) or op] = divergence_sections(divergence, shown.check)


def _carry_to_dump(passes: Passes, shown: Pass, document: Document) -> None:
    passes.following.to(shown, lambda fate: _select(document, _view_of_dump(document), fate))


def _select(document: Document, view: PassView | None, fate: Fate) -> None:
    """Selects what a pass left of the followed ops, and the removed ones, unless the user has picked others since."""
    if view and not document.has_new_selection:
        found = []
        for side, places in ((view.after, fate.after), (view.before, fate.before)):
            ops = {place: op for op, place in side.items()}
            found += [drawn for place in places if place in ops and (drawn := _drawn(document, ops[place]))]
        document.selection.carry_in(found)
        document.inspector.refresh()


def _drawn(document: Document, op: Op) -> Op | None:
    """Returns the op itself or, if it is drawn as a part of the op around it, that one."""
    nodes = document.drawing.outline.nodes
    return next((each for each in (op, op.parent) if each and each in nodes), None)
