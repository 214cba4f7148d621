"""All that is open: documents, devices and problems. A failed action adds a problem and changes nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.graph.outline import Outline
from explorer.graph.scene import Rect, Scene
from explorer.session.document import Document
from explorer.session.events import Events, Lane, Post
from explorer.session.notebooks import Notebooks
from explorer.session.passes import Passes
from explorer.session.runner import Runner
from explorer.session.storage import Storage
from ir.files.decoding import normalized
from ir.files.modules import Modules, read_module
from ir.files.writing import write_whole
from ir.module import Module
from ir.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass

_MOST_RECENT = 10


class Workspace:
    def __init__(self, post: Post) -> None:
        self.events = Events()
        self.documents: list[Document] = []
        self.document: Document | None = None
        self.errors: list[Problem] = []
        self.recent: list[str] = []  # paths, the last opened first
        self.runner = Runner(post, self.events, self.report)
        self.notebooks = Notebooks(self, post)
        self._lane, self._pass_lane = (Lane(post, self.events.status, self.report) for _ in range(2))

    @property
    def activity(self) -> str:
        """What is being waited for, if anything."""
        lanes = (self._lane, self.runner.lane, self._pass_lane, self.notebooks.lane)
        return next((title for lane in lanes for title in lane.titles), "")

    def when_drawn(self, then: Callable[[], object]) -> None:
        self._lane.when_idle(then)

    @property
    def problems(self) -> list[Problem]:
        if not (document := self.document):
            return self.errors
        faults = (
            document.storage.fault if document.storage else None,
            document.rulebook.fault,
            document.steps.progress.fault,
        )
        of_passes = document.passes.timeline.problems if document.passes and document.passes.timeline else []
        return [*self.errors, *filter(None, faults), *of_passes, *document.scene.outline.module.problems]

    @property
    def failures(self) -> list[Problem]:
        """Why files could not be opened."""
        faults = [*self.errors, *(document.rulebook.fault for document in self.documents)]
        return [problem for problem in faults if problem and problem.severity == "error"]

    def report(self, problem: Problem) -> None:
        self.errors = [problem, *(earlier for earlier in self.errors if earlier != problem)]
        self.events.problems.emit()

    # Opening and closing

    def open(self, paths: Sequence[Path]) -> None:
        """`.td` files give the rules of the last document, in the place of its earlier `.td` files."""
        for path in paths:
            if path.suffix == ".py":
                advice = "opening a file runs nothing in it; to run these rules, use Rewrite › Run Python rules"
                self.report(Problem(advice, str(path), severity="warning"))
            elif path.suffix == ".ipynb":
                self.notebooks.read(path)
                self._note_opened(str(path))
            elif path.suffix != ".td":
                self.open_modules(f"Opening {path.name}", partial(Modules.at, path))
        if rules := [str(path) for path in paths if path.suffix == ".td"]:
            self.add_rules(rules, replaces=True)

    def open_text(self, text: str) -> None:
        self.open_modules("Opening the pasted text", lambda: Modules.of(Source(normalized(text), "<pasted>")))

    def show_part(self, part: int) -> None:
        """It takes the current tab's place, unless that has edits or rules to keep."""
        if (document := self.document) and (storage := document.storage) and part != storage.part:
            is_spare = storage.draft is None and not document.rulebook.origins
            self.open_modules("Opening", lambda: storage.modules, part, document if is_spare else None, document.passes)

    def show(self, document: Document | None) -> None:
        self.events.leaving.emit()
        self.document = document
        for event in vars(self.events).values():
            if event is not self.events.notebooks:
                event.emit()

    def close_document(self, document: Document) -> None:
        document.steps.stop()
        self.documents.remove(document)
        if document.passes and all(other.passes is not document.passes for other in self.documents):
            document.passes.stop()
        self.show(self.document if document is not self.document else self.documents[-1] if self.documents else None)

    def follow_disk(self) -> None:
        for notebook in self.notebooks.open:
            notebook.follow_disk()
        if not self.activity and self.document and self.document.storage:
            self.document.storage.follow_disk()
            self.document.rulebook.follow_disk()

    def close(self, wait: bool = True) -> None:
        self.cancel()
        self.notebooks.close_all()
        self.notebooks.lane.close(wait)
        self.runner.close(wait)
        self._lane.close(wait)
        self._pass_lane.close(wait)

    def cancel(self) -> None:
        for document in self.documents:
            document.steps.stop()
            if document.passes:
                document.passes.stop()
        self.runner.cancel()

    def open_modules(
        self,
        title: str,
        read: Callable[[], Modules],
        part: int | None = None,
        instead_of: Document | None = None,
        passes: Passes | None = None,
        then: Callable[[Document], object] = lambda document: None,
    ) -> None:
        def load() -> Document:
            modules, failures = read(), []
            for number in range(len(modules)) if part is None else [part]:
                try:
                    document = Document(
                        modules.fresh(number, salvage=True), Path(modules.name).name, self.events, self._lane
                    )
                except InputError as error:
                    failures.append(error)
                else:
                    document.storage, document.passes = Storage(document, modules, number), passes
                    return document
            raise failures[0]

        def add(document: Document) -> None:
            self._add(document, instead_of)
            then(document)

        self._lane.submit(title, load, add)

    def _add(self, document: Document, instead_of: Document | None = None) -> None:
        if document.storage:
            self._note_opened(document.storage.modules.name)
        at = self.documents.index(instead_of) if instead_of in self.documents else len(self.documents)
        self.documents[at : at + 1] = [document]
        self.show(document)
        document.load_text()
        if document.storage and document.storage.modules.is_a_log and not document.passes:
            self.list_passes()
        if document.overlay:
            document.go.to_change(1)

    def add_rules(self, origins: Sequence[str], include_dirs: Sequence[Path] = (), replaces: bool = False) -> None:
        """To the document that is current once the files now opening are open. A `.py` file among them is run."""

        def add() -> None:
            if not (self.document and self.document.storage):
                return self.report(Problem("open the IR that these rules should apply to first", "".join(origins[:1])))
            rulebook = self.document.rulebook
            for file in (origin for origin in origins if origin.endswith(".td")):
                self._note_opened(file)
            kept = [origin for origin in rulebook.origins if not (replaces and origin.endswith(".td"))]
            rulebook.include_dirs = list(dict.fromkeys([*rulebook.include_dirs, *include_dirs]))
            return rulebook.use([*kept, *origins])

        self._lane.after(add)

    def _note_opened(self, file: str) -> None:
        self.errors = [problem for problem in self.errors if problem.file != file]
        if not file.startswith("<"):
            self.recent = list(dict.fromkeys([str(Path(file).absolute()), *self.recent]))[:_MOST_RECENT]
        self.events.problems.emit()

    # Another compiler's passes

    def list_passes(self) -> None:
        """Those of the current document's log or folder."""
        if (document := self.document) and document.storage:
            document.passes = Passes(self.events, self._pass_lane)
            document.passes.read(document.storage.modules)

    def run_pipeline(self, command: str) -> None:
        """On the current document as it stands."""
        if document := self.document:
            passes = document.passes = Passes(self.events, self._pass_lane)
            self._lane.submit("Listing", partial(_copy_of, document), lambda module: passes.run(module, command))

    def search_passes(self) -> None:
        if self.document and self.document.passes:
            self.document.passes.search(self.show_pass)

    def show_pass(self, shown: Pass, as_diff: bool = True) -> None:
        """Its diff takes the place of the last one shown, and its dump opens in a tab of its own."""
        if not (passes := self.document and self.document.passes) or not (timeline := passes.timeline):
            return None
        passes.current = shown
        if not as_diff:
            return self.open_modules("Opening", lambda: timeline.dumps, shown.number, passes=passes)

        def build() -> Document | None:
            return self._diff(shown.name, *timeline.sides(shown)) if passes.current is shown else None

        def add(document: Document | None) -> None:
            if document:
                document.passes = passes
                self._add(document, next((d for d in self.documents if d.overlay and d.passes is passes), None))

        return self._lane.submit("Comparing", build, add)

    # Comparing

    def baselines(self) -> dict[str, Callable[[], Module]]:
        """What the current document can be compared with, by name: its steps, its other parts, and the other tabs."""
        if not (document := self.document) or document.overlay:
            return {}
        progress, storage = document.steps.progress, document.storage
        found: dict[str, Callable[[], Module]] = {}
        for position, step in enumerate([None, *progress.steps]):
            if position != progress.position:
                found[f"step {position}: {step.rule}" if step else "as read"] = partial(_copy_of, document, position)
        for number in sorted(range(len(storage.modules)), key=lambda n: abs(n + 0.1 - storage.part)) if storage else ():
            if storage and number != storage.part:
                found[f"{number}: {storage.modules.parts[number].name}"] = partial(storage.modules.fresh, number, True)
        others = (other for other in self.documents if other is not document and not other.overlay)
        return found | {
            f"tab {self.documents.index(other) + 1}: {other.name}": partial(_copy_of, other) for other in others
        }

    def compare(self, name: str, read_baseline: Callable[[], Module]) -> None:
        """Open a tab that shows what changed from the baseline to the current document."""

        def build(document: Document) -> Document:
            return self._diff(f"{name} → {document.name}", read_baseline(), _copy_of(document))

        if self.document and not self.document.overlay:
            self._lane.submit("Comparing", partial(build, self.document), self._add)

    def _diff(self, name: str, before: Module, after: Module) -> Document:
        from explorer.diff.changes import Diff
        from explorer.diff.overlay import Overlay

        overlay = Overlay(Diff(before, after))
        return Document(overlay.module, name, self.events, self._lane, overlay)

    # Writing

    def export_picture(self, path: Path, view: Rect | None = None, selection_only: bool = False) -> None:
        def save(document: Document, scene: Scene) -> None:
            from explorer.graph import export

            if selection_only:
                with document.as_shown(document.steps.snapshot()):
                    outline = Outline(document.module, selection)
                scene = Scene(outline, outline.all_groups())
            export.save(scene, path, view, None if selection_only else decor)

        if document := self.document:
            selection, decor = set(document.selection), document.decor()
            self._lane.submit(f"Saving {path.name}", partial(save, document, document.scene), lambda _: None)

    def save(self, document: Document) -> bool:
        """Whether its edits are now in its file."""
        self.events.leaving.emit()
        try:
            if document.storage:
                document.storage.save()
        except (InputError, OSError) as error:
            self.report(error.problem if isinstance(error, InputError) else Problem(str(error.strerror), document.name))
            return False
        return True

    def save_as(self, path: Path) -> None:
        """The module as it stands after its steps or, if it has edits, their very text."""
        self.events.leaving.emit()
        if (document := self.document) and (storage := document.storage):
            draft = storage.draft if not document.steps.progress.position else None

            def write() -> str:
                write_whole(path, text := document.module.to_text() if draft is None else draft)
                return text

            self._lane.submit(
                f"Saving {path.name}", write, lambda text: None if draft is None else storage.saved_as(path, text)
            )


def _copy_of(document: Document, position: int | None = None) -> Module:
    source, text = document.module.source, document.steps.text_at(position)
    return read_module(Source(text, source.name, source.first_line), salvage=True)
