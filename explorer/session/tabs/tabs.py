"""Holds the open documents. A failure to open one adds a problem and changes nothing else."""

from collections.abc import Callable

from explorer.configuration import Configuration, Options
from explorer.events import Post
from explorer.session.document import Document
from explorer.session.files.origin import FileOrigin
from explorer.session.files.settings import Settings
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from explorer.session.model.model import Model
from explorer.session.rewriting.passes import Passes
from explorer.session.running.runner import Runner
from explorer.session.tabs.action_log import ActionLog
from ir.files.modules import Modules
from ir.text.source import InputError


class Tabs:
    def __init__(self, post: Post, events: Events, log: ActionLog, runner: Runner) -> None:
        self.events, self.log, self.runner = events, log, runner
        self.options = Options(needs_rules=True)  # Each file is opened with these.
        self.documents: list[Document] = []
        self.current: Document | None = None
        self.executor = SerialExecutor(post, events.status, log.report)  # This is the model executor of them all.
        self.pass_executor = SerialExecutor(post, events.status, log.report)
        self.follow_executor = SerialExecutor(post, events.status, log.report)  # A long check must not hold it up.

    def show(self, document: Document | None) -> None:
        self.events.leaving.emit()
        self.current = document
        self.events.refresh_views()

    def open(
        self,
        title: str,
        read: Callable[[], Modules],
        part: int | None = None,
        instead_of: Document | None = None,
        passes: Passes | None = None,
        then: Callable[[Document], object] = lambda document: None,
        configuration: Configuration | None = None,
    ) -> None:
        """Opens one of the modules that `read` gives: that of `part`, or else the first that can be read."""

        @self.executor.cancellable()
        def load() -> Document:
            unread, failures = read(), []
            path = None if unread.name.startswith("<") else unread.name  # Text that is in no file has no project.
            settings = Settings(
                self.executor, self.events, configuration or Configuration(path, self.options).load_dialects()
            )
            modules = unread.using(settings.configuration.dialects)
            for number in range(len(modules)) if part is None else [part]:
                try:
                    module = modules.fresh(number, recover=True)
                    origin = FileOrigin(modules, number, module.source)
                    return Document(Model(module, self.executor), self.events, self.runner, origin, settings)
                except InputError as error:
                    failures.append(error)
            raise failures[0]

        def add(document: Document) -> None:
            document.passes = passes
            self.add(document, instead_of)
            document.rule_set.follow_settings()
            document.settings.ask()
            then(document)

        self.executor.submit(title, load, add)

    def show_part(self, part: int) -> None:
        """Opens another part of the current file in this tab's place, unless the tab has edits or rules to keep."""
        document = self.current
        if document and (storage := document.storage) and part != storage.part:
            is_worth_keeping = (
                document.has_unsaved_edits or document.rule_set.is_chosen or document.steps.progress.steps
            )
            replaced, same = None if is_worth_keeping else document, document.settings.configuration
            self.open("Opening", lambda: storage.modules, part, replaced, document.passes, configuration=same)

    def add(self, document: Document, instead_of: Document | None = None, shows_first_change: bool = True) -> None:
        self.events.leaving.emit()
        if document.storage:
            self.log.note_file(document.storage.modules.name)
            self.recall_inputs(document)
        # The tab that it should replace may have been edited while it was loading.
        if instead_of in self.documents and instead_of and not instead_of.has_unsaved_edits:
            self.documents[self.documents.index(instead_of)] = document
        else:
            self.documents.append(document)
        self.show(document)
        document.listing.load()
        if document.storage and document.storage.modules.is_a_log and not document.passes:
            self.list_passes()
        if document.is_diff and shows_first_change:
            document.navigation.to_change(1)

    def close(self, document: Document) -> None:
        document.steps.stop()
        self.documents.remove(document)
        if document.passes and all(other.passes is not document.passes for other in self.documents):
            document.passes.stop()
        if document is not self.current:
            self.show(self.current)
        else:
            self.show(self.documents[-1] if self.documents else None)

    def new_passes(self) -> Passes:
        return Passes(self.events, self.pass_executor, self.follow_executor)

    def list_passes(self) -> None:
        """Lists the dumps of the current document's log or folder as passes."""
        if (document := self.current) and document.storage:
            document.passes = self.new_passes()
            document.passes.read(document.storage.with_dialects())

    def recall_inputs(self, document: Document) -> None:
        """Gives a document the inputs that were typed for its file, and the file those typed for the document."""
        storage = document.storage
        if storage and not storage.modules.name.startswith("<"):
            part = 0 if storage.modules.is_a_log else storage.part  # The dumps of a log share their inputs.
            inputs = self.runner.inputs_for(storage.modules.name, part)
            inputs.update(document.runs.typed_inputs)
            document.runs.typed_inputs = inputs
