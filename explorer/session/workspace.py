"""Brings together all that is open: documents, notebooks, devices and problems."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from explorer.events import Post
from explorer.project.trust import Question
from explorer.session.document import Document
from explorer.session.model.events import Events
from explorer.session.notebooks.notebooks import Notebooks
from explorer.session.running.runner import Runner
from explorer.session.tabs import pass_tabs
from explorer.session.tabs.action_log import ActionLog
from explorer.session.tabs.reducing import Reducer
from explorer.session.tabs.tabs import Tabs
from ir import plugins
from ir.files.modules import Modules
from ir.text.decoding import normalized
from ir.text.source import Problem, Source


class Workspace:
    def __init__(self, post: Post) -> None:
        self.events = Events()
        self.log = ActionLog(self.events)
        self.runner = Runner(post, self.events, self.log.report, self.log.withdraw)
        self.tabs = Tabs(post, self.events, self.log, self.runner)
        self.notebooks = Notebooks(post, self.tabs)
        self.reducer = Reducer(self.tabs)
        self.events.selection.subscribe(self._follow_selection)
        self._asked: set[str] = set()
        self.events.unagreed.subscribe(self._ask_once)

    @property
    def document(self) -> Document | None:
        """Returns the document of the current tab."""
        return self.tabs.current

    @property
    def activity(self) -> str:
        """Returns the title of the job that is being waited for, if there is one."""
        return next(iter(self._jobs), "")

    @property
    def progress(self) -> str:
        """Says how far that job has come, if it can tell."""
        document, activity = self.document, self.activity
        if document and activity == "Rewriting" and document.steps.steps_so_far is not None:
            return f"step {document.steps.steps_so_far:,}"
        if document and activity == "Checking passes" and document.passes and document.passes.progress:
            return "{:,} of {:,}".format(*document.passes.progress)
        return self.reducer.progress if self.reducer.is_busy and activity == "Reducing" else ""

    @property
    def is_saving(self) -> bool:
        return any(title.startswith("Saving ") for title in self._jobs)

    @property
    def _jobs(self) -> list[str]:
        tabs = self.tabs
        executors = (tabs.executor, self.runner.executor, *tabs.pass_executors, self.notebooks.executor)
        return [title for executor in executors for title in executor.titles]

    @property
    def problems(self) -> list[Problem]:
        return [*self.log.errors, *(self.document.problems if self.document else ()), *plugins.failures()]

    @property
    def failures(self) -> list[Problem]:
        """Returns the reasons why files could not be opened."""
        problems = [
            *self.log.errors,
            *(each.error for document in self.tabs.documents for each in (document.settings, document.rule_set)),
        ]
        return [problem for problem in problems if problem and problem.severity == "error"]

    def open(self, paths: Sequence[Path]) -> None:
        """Opens IR and notebooks. `.td` files give the rules of the last document, in place of its earlier ones."""
        for path in paths:
            if path.suffix == ".py":
                advice = "opening a file runs nothing in it; use Rewrite › Run Python rules, or File › Load a dialect"
                self.log.report(Problem(advice, str(path), severity="warning"))
            elif path.suffix == ".ipynb":
                self.notebooks.read(path)
                self.log.note_file(str(path))
            elif path.suffix != ".td":
                self.tabs.open(f"Opening {path.name}", partial(Modules.at, path))
        if rules := [str(path) for path in paths if path.suffix == ".td"]:
            self.add_rules(rules, replaces=True)

    def open_text(self, text: str) -> None:
        self.tabs.open("Opening the pasted text", lambda: Modules.of(Source(normalized(text), "<pasted>")))

    def add_rules(self, origins: Sequence[str], replaces: bool = False) -> None:
        """Adds rules to the document that is current once the files now opening are open. It runs a `.py` file."""

        def add() -> None:
            if not (self.document and self.document.storage):
                self.log.report(Problem("open the IR that these rules should apply to first", "".join(origins[:1])))
                return
            rule_set = self.document.rule_set
            for origin in origins:
                if origin.endswith(".td"):
                    self.log.note_file(origin)
            kept = [origin for origin in rule_set.origins if not (replaces and origin.endswith(".td"))]
            rule_set.use([*kept, *origins])

        self.tabs.executor.after(add)

    def _follow_selection(self) -> None:
        """Keeps the list of the passes that touched the selection up to date."""
        document = self.document
        if document and document.passes and document.passes.filter.only_touching:
            pass_tabs.pick_selection(self.tabs)

    def _ask_once(self, question: Question) -> None:
        if not question.digests <= self._asked:
            self._asked |= question.digests
            self.events.question.emit(question)

    def agree(self, question: Question) -> None:
        """Remembers the user's agreement, and loads what it allows in each tab that was waiting for it."""
        try:
            question.agree()
        except OSError as error:
            self.log.report(Problem(f"your agreement cannot be saved: {error.strerror}", str(error.filename or "")))
        for document in self.tabs.documents:
            if document.settings.configuration.question:
                document.settings.reload()

    def follow_disk(self) -> None:
        for notebook in self.notebooks.open:
            notebook.follow_disk()
        self.tabs.follow_logs()  # This does not wait, as a check under way may be of a log that has changed.
        if not self.activity and self.document and self.document.storage:
            self.document.storage.follow_disk()
            if not self.document.settings.follow_disk():  # A change of settings loads the rules again too.
                self.document.rule_set.follow_disk()

    def cancel(self) -> None:
        documents = self.tabs.documents
        for document in documents:
            document.steps.stop()
            if document.passes:
                document.passes.stop()
        self.reducer.stop()
        self.runner.cancel()
        origins = (origin for each in documents for origin in (*each.rule_set.origins, *each.settings.dialect_files))
        self.tabs.executor.cancel({str(Path(origin)) for origin in origins})

    def close(self, wait: bool = True) -> None:
        self.cancel()
        self.notebooks.close_all()
        self.notebooks.executor.close(wait)
        self.runner.close(wait)
        self.tabs.executor.close(wait)
        for executor in self.tabs.pass_executors:
            executor.close(wait)
