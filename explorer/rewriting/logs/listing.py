"""Lists the dumps of a log as passes, each with the change that it shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from explorer.checking.verdict import NOT_ASKED, Check
from explorer.rewriting.logs.authors import NO_DUMP, Author, Event, authors_of
from explorer.rewriting.logs.headers import Header
from explorer.rewriting.logs.placing import place_of_pass, places_of, updates_at
from explorer.rewriting.logs.snapshots import History, Snapshot, Updates
from explorer.rewriting.logs.splitting import Dump
from explorer.rewriting.logs.symbol_texts import SymbolPath, holds, name_of
from explorer.rewriting.pipeline import INPUT


class Change(NamedTuple):
    """A Change is what one dump did to the module."""

    before: Snapshot
    after: Snapshot
    place: SymbolPath  # The dump shows this symbol, with all that it holds.
    paths: Sequence[SymbolPath]  # It added, changed or erased these. None is a scope.
    unseen: Sequence[SymbolPath] = ()  # These may have been there before it, but no dump had shown them.


@dataclass(eq=False)
class Pass:
    """A Pass is one dump of a log, with what it changed and the verdict on that."""

    name: str
    number: int  # It counts the dumps from 0.
    changed: list[str]  # These are the functions that it changed; "" stands for the rest of the module.
    # There is one for each place that its dump may belong at, and so nearly always just one.
    changes: Sequence[Change] = field(repr=False)
    header: Header = field(repr=False)
    is_first: bool = False  # No earlier dump shows any of what it shows.
    author: Author = field(default=Author(), repr=False)
    check: Check = NOT_ASKED
    suspects: list[Pass] = field(default_factory=list, repr=False)  # If it differs, the fault is in one of these.

    @property
    def verdict(self) -> str:
        return self.check.verdict

    @property
    def was_checked(self) -> bool:
        return self.check is not NOT_ASKED

    @property
    def is_start(self) -> bool:
        """Says whether it only shows what the passes were given, so that there is nothing to check."""
        return self.is_first and self.header.moment != "After"

    @property
    def has_failed(self) -> bool:
        return self.header.has_failed

    @property
    def is_notable(self) -> bool:
        """Says whether it changed the IR or failed, and so gets a verdict."""
        return bool(self.changed) or self.has_failed

    @property
    def title(self) -> str:
        """Names the dump. One from before a pass is named after the other pass, whose work it shows."""
        if self.header.moment != "Before" or self.is_first or not self.changed:
            return self.name
        return f"{self.author.name or NO_DUMP.capitalize()} [seen {self.name.replace('Before', 'before', 1)}]"


class Lister:
    """A Lister takes a log's dumps in order, and updates the module as the earlier ones left it."""

    def __init__(self, has_after_dumps: bool) -> None:
        self._has_after_dumps = has_after_dumps
        self._history = History()
        self._events: list[Event] = []
        self._listed: dict[int, Pass] = {}  # These go by the numbers of their events.
        self._whole_scopes: set[SymbolPath] = set()  # A dump has shown all that each of these holds.
        self._unprinted: set[SymbolPath] = set()  # These are of the input, and the tool has yet to print them.
        self._announced: dict[str, SymbolPath] = {}  # The last dump before a pass on each name was of this place.
        self._unplaced: dict[str, Dump] = {}  # This is the last dump of each name that had several places.

    def add(self, name: str, number: int, dump: Dump, header: Header) -> None:
        """Lists a dump, unless it only shows again what the next pass is given."""
        history, before = self._history, self._history.latest
        is_before_dump = self._has_after_dumps and name.startswith("Before")
        options = self._placed(dump, is_before_dump)
        changes = []
        for place, updates in options.items():
            paths = [path for path in updates if not _is_only_scope(path, updates, before)]
            unseen = self._unseen(place, paths, updates) if header.moment == "After" else ()
            after = history.commit(updates) if len(options) == 1 else history.suppose(updates)
            changes.append(Change(before, after, place, paths, unseen))
        if len(changes) > 1:
            changes.sort(key=_changed_lines)  # The likeliest place is the one that is shown.
        change = changes[0]
        is_repeat = len(changes) > 1 and self._unplaced.get(dump.name) == dump
        if len(changes) > 1:
            self._unplaced[dump.name] = dump
        is_new = not any(path in before for path in _dumped_paths(change.place, dump))
        is_first = () not in self._whole_scopes and is_new
        # How the tool first prints a symbol is no change.
        is_reprint = all(path in self._unprinted or path not in before for path in change.paths)
        self._note_shown(name, dump, change)
        self._events.append(Event(header, place_of_pass(header, change.place, change.paths, history), change.paths))
        if is_before_dump and self._listed and (is_reprint or is_repeat):
            return
        labels = (label(path, change) if len(changes) == 1 else name_of(path) for path in change.paths)
        changed = [] if is_repeat else list(dict.fromkeys(labels))
        self._listed[len(self._events) - 1] = Pass(name, number, changed, changes, header, is_first)

    def passes(self) -> list[Pass]:
        """Returns the passes with their authors, which only the dumps after them can settle."""
        for number, author in enumerate(authors_of(self._events)):
            if number in self._listed:
                self._listed[number].author = author
        return list(self._listed.values())

    def _placed(self, dump: Dump, is_before_dump: bool) -> dict[SymbolPath, Updates]:
        """Returns the updates for each place of a dump. One from before a pass settles that of the one after it."""
        places = places_of(dump, self._history)
        if not is_before_dump and (announced := self._announced.pop(dump.name, None)) in places:
            places = [announced]
        options = {place: updates_at(place, dump, self._history) for place in places}
        if is_before_dump and (matching := [place for place, updates in options.items() if not updates]):
            self._announced[dump.name] = matching[0]
            return {matching[0]: {}}
        return options

    def _unseen(self, place: SymbolPath, paths: Sequence[SymbolPath], updates: Updates) -> list[SymbolPath]:
        """Returns the new symbols but for those that the pass plainly made: only what it changed or made uses them."""
        if place in self._whole_scopes:
            return []
        history = self._history
        new = dict.fromkeys(path for path in paths if path not in history.current)
        users = [path for path in paths if path not in new]
        for user in users:
            symbol = updates[user]
            for target in ((*user[:-1], name) for name in (symbol.references if symbol else ())):
                if target not in history.users:
                    held = [target] if target in new else [path for path in new if holds(target, path)]
                    users += held
                    for path in held:
                        del new[path]
        return list(new)

    def _note_shown(self, name: str, dump: Dump, change: Change) -> None:
        if dump.may_be_whole or (dump.root and dump.root.is_scope):
            self._whole_scopes.add(change.place)
            self._whole_scopes.update(
                path[:length] for path in change.paths for length in range(len(change.place) + 1, len(path))
            )
        if name == INPUT:
            self._unprinted.update(change.paths)
        elif self._unprinted:
            self._unprinted.difference_update(_dumped_paths(change.place, dump))


def label(path: SymbolPath, change: Change) -> str:
    """Returns a symbol's name, with those of its scopes if another module has a function of that name."""
    name = name_of(path)
    namesakes = (other for other in change.after.history.by_name.get(name, ()) if other[:-1] != path[:-1])
    snapshot = change.after if path in change.after else change.before
    if snapshot[path].is_function and any(
        (symbol := snapshot.get(other)) and symbol.is_function for other in namesakes
    ):
        return "::".join([*(scope for scope in path[:-1] if not scope.startswith("#")), name])
    return name


def _changed_lines(change: Change) -> int:
    count = 0
    for path in change.paths:
        symbols = change.before.get(path), change.after.get(path)
        old, new = (set(symbol.text.splitlines() if symbol else ()) for symbol in symbols)
        count += 1 + len(old ^ new)
    return count


def _dumped_paths(place: SymbolPath, dump: Dump) -> Iterator[SymbolPath]:
    return chain([place] if place else [], ((*place, *path) for path in dump.members))


def _is_only_scope(path: SymbolPath, updates: Updates, before: Snapshot) -> bool:
    return all(symbol is None or symbol.is_scope for symbol in (updates[path], before.get(path)))
