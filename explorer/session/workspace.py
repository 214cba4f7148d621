"""All that is open: documents, devices and problems. A failed action adds a problem and changes nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from explorer.session import comparing
from explorer.session.document import Document
from explorer.session.events import Events, Lane, Post
from explorer.session.notebooks import Notebooks
from explorer.session.passes import Passes
from explorer.session.runner import Runner
from explorer.session.storage import Storage
from ir.files.decoding import normalized
from ir.files.modules import Modules
from ir.text.source import InputError, Problem, Source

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
        self.lane, self.pass_lane = (Lane(post, self.events.status, self.report) for _ in range(2))

    @property
    def activity(self) -> str:
        """What is being waited for, if anything."""
        return next(iter(self._jobs), "")

    @property
    def is_saving(self) -> bool:
        return any(title.startswith("Saving ") for title in self._jobs)

    @property
    def _jobs(self) -> list[str]:
        lanes = (self.lane, self.runner.lane, self.pass_lane, self.notebooks.lane)
        return [title for lane in lanes for title in lane.titles]

    @property
    def problems(self) -> list[Problem]:
        if not (document := self.document):
            return self.errors
        faults = (
            document.storage.fault if document.storage else None,
            document.storage.warning if document.storage else None,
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

    def open(self, paths: Sequence[Path]) -> None:
        """`.td` files give the rules of the last document, in the place of its earlier `.td` files."""
        for path in paths:
            if path.suffix == ".py":
                advice = "opening a file runs nothing in it; to run these rules, use Rewrite › Run Python rules"
                self.report(Problem(advice, str(path), severity="warning"))
            elif path.suffix == ".ipynb":
                self.notebooks.read(path)
                self.note_file(str(path))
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
        self.lane.close(wait)
        self.pass_lane.close(wait)

    def cancel(self) -> None:
        for document in self.documents:
            document.steps.stop()
            if document.passes:
                document.passes.stop()
        self.runner.cancel()
        self.lane.cancel({str(Path(origin)) for document in self.documents for origin in document.rulebook.origins})

    def open_modules(
        self,
        title: str,
        read: Callable[[], Modules],
        part: int | None = None,
        instead_of: Document | None = None,
        passes: Passes | None = None,
        then: Callable[[Document], object] = lambda document: None,
    ) -> None:
        @self.lane.cancellable()
        def load() -> Document:
            modules, failures = read(), []
            for number in range(len(modules)) if part is None else [part]:
                try:
                    document = Document(
                        modules.fresh(number, salvage=True), Path(modules.name).name, self.events, self.lane
                    )
                except InputError as error:
                    failures.append(error)
                else:
                    document.storage, document.passes = Storage(document, modules, number), passes
                    return document
            raise failures[0]

        def add(document: Document) -> None:
            self.add(document, instead_of)
            then(document)

        self.lane.submit(title, load, add)

    def add(self, document: Document, instead_of: Document | None = None) -> None:
        self.events.leaving.emit()
        if instead_of and instead_of.storage and instead_of.storage.draft is not None:
            instead_of = None  # It was edited while the new one was loading.
        if document.storage:
            self.note_file(document.storage.modules.name)
            self.runner.recall_inputs(document)
        at = self.documents.index(instead_of) if instead_of in self.documents else len(self.documents)
        self.documents[at : at + 1] = [document]
        self.show(document)
        document.load_text()
        if document.storage and document.storage.modules.is_a_log and not document.passes:
            comparing.list_passes(self)
        if document.overlay:
            document.go.to_change(1)

    def add_rules(self, origins: Sequence[str], include_dirs: Sequence[Path] = (), replaces: bool = False) -> None:
        """To the document that is current once the files now opening are open. A `.py` file among them is run."""

        def add() -> None:
            if not (self.document and self.document.storage):
                return self.report(Problem("open the IR that these rules should apply to first", "".join(origins[:1])))
            rulebook = self.document.rulebook
            for file in (origin for origin in origins if origin.endswith(".td")):
                self.note_file(file)
            kept = [origin for origin in rulebook.origins if not (replaces and origin.endswith(".td"))]
            rulebook.include_dirs = list(dict.fromkeys([*rulebook.include_dirs, *include_dirs]))
            return rulebook.use([*kept, *origins])

        self.lane.after(add)

    def note_file(self, file: str) -> None:
        """A file that was just opened or saved is recent, and its earlier failures are over."""
        self.errors = [problem for problem in self.errors if problem.file != file]
        if not file.startswith("<"):
            self.recent = list(dict.fromkeys([str(Path(file).absolute()), *self.recent]))[:_MOST_RECENT]
        self.events.problems.emit()
