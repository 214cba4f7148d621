"""Decides which entry points a change affects, and what each of them has become."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from explorer.checking.verdict import Check
from explorer.rewriting.logs.listing import Change, label
from explorer.rewriting.logs.snapshots import Snapshot
from explorer.rewriting.logs.symbol_texts import UNNAMED, Kind, SymbolPath, SymbolText, name_of
from ir.analysis.symbols import renamed

_C_WRAPPER = "_mlir_ciface_"
_MAY_ALIAS = re.compile(r"memref<|!\w")
_UNCALLED = "it is private, and no entry point that the log shows calls it"
_MADE_PRIVATE = "it is now private, and may have been specialized to its callers"
_MAYBE_ANOTHER = "its signature is not the same, so it may be another function"
_WAS_MISSING = "the dumps in between do not have it, so it may be another function"
_LAUNCH_CHANGED = "what launches it has changed too"


class Version(NamedTuple):
    """A Version is a function at one point of a log. In a module with no functions, the path ends in `UNNAMED`."""

    snapshot: Snapshot
    path: SymbolPath

    def paths(self) -> list[SymbolPath]:
        """Returns the symbols that are needed to run it."""
        if self.path[-1] == UNNAMED:
            return list(self.snapshot.within(self.path[:-1]))
        return self.snapshot.reachable([self.path])

    @property
    def entry(self) -> str:
        return name_of(self.path) or "main"


class EntryPair(NamedTuple):
    """An EntryPair is two versions of an entry point, which are to be compared."""

    before: Version
    after: Version
    label: str  # It is "" for a module with no functions.
    excuse: str = ""  # This says why a difference would not prove a fault.


def obligations(change: Change) -> Iterator[EntryPair | Check]:
    """Yields each entry point that a change affects, and a verdict on each part of it that none covers.

    A private function may be specialized to its callers, so only the public ones are held to their results.
    """
    before, after = change.before, change.after
    if programs := _programs_without_functions(change):
        yield from (EntryPair(Version(before, path), Version(after, path), "") for path in programs)
        return
    changed, covered = set(change.paths), set[SymbolPath]()
    launched = _launched_by_changed(change)
    successors = _Successors(change)
    for path in before.history.transitive_users(change.paths):
        old = before.get(path)
        if not old or not old.is_public or (len(path) > 1 and not old.is_function):
            continue
        successor = successors.of(path)
        if successor is None:
            if loss := _how_entry_was_lost(path, change):
                yield Check("unchecked", f"@{label(path, change)} was an entry point, and {loss}")
            continue
        reachable = {*before.reachable([path]), *after.reachable([successor])}
        if not old.is_function or changed.isdisjoint(reachable):
            continue
        if _is_inside(path, launched):
            continue  # It is checked through what launches it, or else as one that nothing covers.
        covered |= reachable
        excuse = _MADE_PRIVATE if not after[successor].is_public and _is_used(successor, after) else ""
        yield _pair(change, path, successor, _MAYBE_ANOTHER if path in successors.guessed else excuse)
    for path in change.paths:
        old = before.get(path)
        if not old and _is_entry(after.get(path)):
            yield from _pairs_of_new_entry(change, path, successors)
        elif old and old.is_function and path not in covered and (successor := successors.of(path)):
            yield _pair(change, path, successor, _LAUNCH_CHANGED if old.is_public else _UNCALLED)
        elif _is_beyond_functions(path, change, path in covered, _is_inside(path, launched)):
            symbol = old or after[path]
            what = (name_of(path) or "ops") if symbol.kind is Kind.CODE else f"{symbol.op_name} @{name_of(path)}"
            yield Check("unchecked", f"it changed {what}, outside any function that we can run")


def changed_helpers(change: Change) -> list[EntryPair]:
    """Returns the functions that a change is confined to, if they are private and a proof of them holds for any caller.

    It would not hold for a function of memrefs or handles, which a caller may pass twice.
    """
    for path in change.paths:
        old, new = change.before.get(path), change.after.get(path)
        if not (old and new and old.is_function and new.is_function) or old.is_public or new.is_public:
            return []
        if old.text.partition("\n")[0] != new.text.partition("\n")[0] or _MAY_ALIAS.search(old.text):
            return []
    return [_pair(change, path, path) for path in change.paths]


def _pairs_of_new_entry(change: Change, path: SymbolPath, successors: "_Successors") -> Iterator[EntryPair]:
    """Compares a new entry point with the one that it wraps for C, or with what it was before it went missing."""
    wrapped = (*path[:-1], path[-1].removeprefix(_C_WRAPPER))
    if _is_entry(change.before.get(wrapped)) and successors.of(wrapped) != path:
        yield _pair(change, wrapped, path)
    elif (last := change.before.last_with(path)) and last[path].is_function:
        yield EntryPair(Version(last, path), Version(change.after, path), f"@{label(path, change)}", _WAS_MISSING)


def _is_inside(path: SymbolPath, scopes: set[SymbolPath]) -> bool:
    return any(path[:length] in scopes for length in range(1, len(path)))


def _pair(change: Change, path: SymbolPath, successor: SymbolPath, excuse: str = "") -> EntryPair:
    name = f"@{label(path, change)}"
    if name_of(successor) != name_of(path):
        name += f", now @{name_of(successor)}"
    return EntryPair(Version(change.before, path), Version(change.after, successor), name, excuse)


def _programs_without_functions(change: Change) -> list[SymbolPath]:
    """Returns the scopes that changed, each as one program, if the module has no function at all."""
    for snapshot in (change.before, change.after):
        if any(snapshot[path].is_function for path in snapshot.within(())):
            return []
    return list(dict.fromkeys((*path[:-1], UNNAMED) for path in change.paths))


def _launched_by_changed(change: Change) -> set[SymbolPath]:
    """Returns the scopes that a changed function refers to from outside, since a pass may rewrite both in step."""
    found = set()
    for path in change.paths:
        if (symbol := change.before.get(path)) and symbol.is_function:
            found |= {(*path[:-1], name) for name in symbol.references if name != path[-1]}
    return found


def _is_beyond_functions(path: SymbolPath, change: Change, is_covered: bool, is_launched: bool) -> bool:
    """Says whether a change to a symbol may have an effect that the checks of functions do not see."""
    old, new = change.before.get(path), change.after.get(path)
    kinds = {symbol.kind for symbol in (old, new) if symbol}
    if is_covered and is_launched:
        return False
    if Kind.CODE in kinds:  # The terminator of a nested module comes and goes with it.
        return len(path) == 1 or (path[:-1] in change.before and path[:-1] in change.after)
    if old and not new and old.kind is Kind.OTHER and old.is_public:  # It may have said how to launch a function.
        return len(path) > 1 and path[:-1] in change.after
    if not old or not new or kinds == {Kind.FUNCTION}:
        return False
    if is_covered:
        return Kind.OTHER in kinds
    is_private = all(" private " in symbol.text.partition("@")[0] for symbol in (old, new))
    return _is_used(path, change.after) or not is_private


def _is_used(path: SymbolPath, snapshot: Snapshot) -> bool:
    users = filter(None, map(snapshot.get, snapshot.history.users.get(path, ())))
    return any(path[-1] in user.references for user in users)


def _how_entry_was_lost(path: SymbolPath, change: Change) -> str:
    """Says why a public symbol has no successor, or returns "" if nothing outside the module could have used it."""
    before, after = change.before, change.after
    if path in after:
        return "is no longer a function that we can run" if before[path].is_function else ""
    scopes = (path[:length] for length in range(1, len(path)))
    if any(scope not in after and not before[scope].is_public for scope in scopes):
        return ""
    return "is now deleted or renamed"


class _Successors:
    """_Successors finds the function that each one has become, if a change moved, renamed or wrapped it."""

    def __init__(self, change: Change) -> None:
        self._before, self._after = before, after = change.before, change.after
        self._lost = dict.fromkeys(
            path for path in change.paths if _is_entry(before.get(path)) and not _is_entry(after.get(path))
        )
        gained = [path for path in change.paths if _is_entry(after.get(path)) and not _is_entry(before.get(path))]
        gained = [path for path in gained if not before.last_with(path)]  # One that is back succeeds only itself.
        self._found: dict[SymbolPath, SymbolPath] = {}
        self.guessed: set[SymbolPath] = set()  # Each was paired only because no other was left.
        if self._lost and gained:
            for key in (self._name, self._nameless_text, self._wrapped_name):
                self._match(gained, key)
            self._match_by_longer_name(gained)
            self._match(gained, self._signature)
            certain = set(self._found)
            self._match(gained, self._scope)
            self.guessed = self._found.keys() - certain

    def of(self, path: SymbolPath) -> SymbolPath | None:
        symbol = self._after.get(path)
        return self._found.get(path) or (path if symbol and symbol.is_function else None)

    def _match(self, gained: Sequence[SymbolPath], key: Callable[[SymbolPath, Snapshot], Hashable]) -> None:
        """Pairs each lost entry point with a new one, where just those two have a key."""
        taken = set(self._found.values())
        groups = defaultdict[Hashable, tuple[list[SymbolPath], list[SymbolPath]]](lambda: ([], []))
        for path in self._lost:
            if path not in self._found:
                groups[key(path, self._before)][0].append(path)
        for path in gained:
            if path not in taken:
                groups[key(path, self._after)][1].append(path)
        self._found |= {old[0]: new[0] for old, new in groups.values() if len(old) == len(new) == 1}

    def _match_by_longer_name(self, gained: Sequence[SymbolPath]) -> None:
        free = set(gained).difference(self._found.values())
        for path in self._lost:
            if path not in self._found:
                longer = [new for new in free if new[:-1] == path[:-1] and f"_{path[-1]}_" in f"_{new[-1]}_"]
                if len(longer) == 1:
                    self._found[path] = longer[0]
                    free.remove(longer[0])

    def _name(self, path: SymbolPath, snapshot: Snapshot) -> Hashable:
        return path[-1]

    def _nameless_text(self, path: SymbolPath, snapshot: Snapshot) -> Hashable:
        return renamed(snapshot[path].text, {path[-1]: "entry"})

    def _wrapped_name(self, path: SymbolPath, snapshot: Snapshot) -> Hashable:
        """Returns a lost entry point's own path, and for a new one that of the lost one that it calls."""
        called = [other for name in snapshot[path].references if (other := (*path[:-1], name)) in self._lost]
        return called[0] if snapshot is self._after and len(called) == 1 else path

    def _signature(self, path: SymbolPath, snapshot: Snapshot) -> Hashable:
        return path[:-1], renamed(snapshot[path].text.partition("\n")[0], {path[-1]: "entry"})

    def _scope(self, path: SymbolPath, snapshot: Snapshot) -> Hashable:
        return path[:-1]


def _is_entry(symbol: SymbolText | None) -> bool:
    return symbol is not None and symbol.is_function and symbol.is_public
