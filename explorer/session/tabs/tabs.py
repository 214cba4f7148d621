"""Holds the open documents. A failure to open one adds a problem and changes nothing else."""

from collections.abc import Callable
from functools import partial

from explorer.configuration import Configuration, Options
from explorer.events import Post
from explorer.session.document import Document
from explorer.session.files.origin import FileOrigin
from explorer.session.files.settings import Settings
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from explorer.session.model.model import Model
from explorer.session.rewriting.passes import Passes, PassExecutors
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
        self.pass_executors = PassExecutors(*(SerialExecutor(post, events.status, log.report) for _ in range(3)))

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

    def add(
        self,
        document: Document,
        instead_of: Document | None = None,
        shows_first_change: bool = True,
        in_background: bool = False,
    ) -> None:
        self.events.leaving.emit()
        if document.storage:
            self.log.note_file(document.storage.modules.name)
            self.recall_inputs(document)
        # The tab that it should replace may have been edited while it was loading.
        if instead_of in self.documents and instead_of and not instead_of.has_unsaved_edits:
            self.documents[self.documents.index(instead_of)] = document
        else:
            self.documents.append(document)
        self.show(self.current if in_background else document)
        document.listing.load()
        if document.storage and document.storage.modules.is_a_log and not document.passes:
            self.list_passes()
        if document.is_diff and shows_first_change:
            document.navigation.to_change(1)

    def close(self, document: Document) -> None:
        document.steps.stop()
        self.documents.remove(document)
        self.leave_passes(document)
        if document is not self.current:
            self.show(self.current)
        else:
            self.show(self.documents[-1] if self.documents else None)

    def showing(self, passes: Passes) -> list[Document]:
        """Returns the documents of a log: its dumps, and the diff of a pass."""
        return [document for document in self.documents if document.passes is passes]

    def leave_passes(self, document: Document) -> None:
        """Takes a document's passes from it, and ends the work on them if no other tab has them."""
        passes, document.passes = document.passes, None
        if passes and not self.showing(passes):
            passes.stop()

    def new_passes(self, document: Document, name: str) -> Passes:
        self.leave_passes(document)
        passes = document.passes = Passes(self.events, self.pass_executors, name)
        passes.dropped.subscribe(partial(self._close_diff, passes))
        passes.relisted.subscribe(partial(self._reload_dumps, passes))
        return passes

    def list_passes(self) -> None:
        """Lists the dumps of the current document's log or folder as passes."""
        if (document := self.current) and document.storage:
            self.new_passes(document, document.name).read(document.storage.with_dialects())

    def follow_logs(self) -> None:
        """Keeps the passes on show, and any that are being checked, those of the file as the disk has it."""
        if (current := self.current) and current.storage:
            modules = current.storage.modules
            if current.passes and current.passes.source not in ("", modules.name):  # It was saved under another name.
                self.leave_passes(current)
                self.events.refresh_views()
            if modules.is_a_log and not current.passes:
                self.list_passes()
        for passes in {each.passes for each in self.documents if each.passes}:
            if passes.is_checking or (current and passes is current.passes):
                passes.follow_disk()

    def _close_diff(self, passes: Passes) -> None:
        """Closes the diff of a pass that may be gone. If it is the log's last tab, it stays until there is a dump."""
        dumps = [each for each in self.showing(passes) if not each.is_diff]
        for diff in (each for each in self.showing(passes) if each.is_diff):
            diff.pass_view = None
            diff.inspector.forget_findings()
            if dumps:
                if diff is self.current:
                    self.show(dumps[0])
                self.close(diff)

    def _reload_dumps(self, passes: Passes) -> None:
        """Has the tabs of a log show the dumps that were just listed."""
        if not (passes.source and (timeline := passes.timeline) and timeline.dumps):
            return
        for each in self.showing(passes):
            if not each.storage:
                self.open(
                    "Opening", lambda: timeline.dumps, None, each, passes, configuration=each.settings.configuration
                )
            elif each.storage.modules.parts is not timeline.dumps.parts:
                each.storage.reload()

    def recall_inputs(self, document: Document) -> None:
        """Gives a document the inputs that were typed for its file, and the file those typed for the document."""
        storage = document.storage
        if storage and not storage.modules.name.startswith("<"):
            part = 0 if storage.modules.is_a_log else storage.part  # The dumps of a log share their inputs.
            inputs = self.runner.inputs_for(storage.modules.name, part)
            inputs.update(document.runs.typed_inputs)
            document.runs.typed_inputs = inputs
