"""Keeps the module as each dump has left it, at the cost of only what each dump changed."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, count, takewhile

from explorer.rewriting.logs.symbol_texts import SymbolPath, SymbolText, name_of, numbered

Updates = Mapping[SymbolPath, SymbolText | None]  # None erases a symbol.
_Index = dict[SymbolPath, None]  # It is a set that keeps its order.


class History:
    """A History has every version of every symbol of a log. Its indexes cover all versions."""

    def __init__(self) -> None:
        self.versions: dict[SymbolPath, list[tuple[int, SymbolText | None]]] = {}
        self.members = defaultdict[SymbolPath, _Index](dict)
        self.users = defaultdict[SymbolPath, _Index](dict)
        self.by_name = defaultdict[str, _Index](dict)
        self.current: dict[SymbolPath, SymbolText] = {}
        self.latest = Snapshot(self, 0)

    def commit(self, updates: Updates) -> Snapshot:
        if updates:
            self.latest = Snapshot(self, self.latest.version + 1)
        for path, symbol in updates.items():
            self.versions.setdefault(path, []).append((self.latest.version, symbol))
            if symbol:
                self.current[path] = symbol
            else:
                del self.current[path]
        self._index(updates)
        return self.latest

    def suppose(self, updates: Updates) -> Snapshot:
        """Returns the module as some updates would leave it. Later snapshots do not have them."""
        self._index(updates)
        return Snapshot(self, self.latest.version, updates)

    def transitive_users(self, paths: Iterable[SymbolPath]) -> list[SymbolPath]:
        """Returns some symbols, and then all that may lead to them by name, nearest first."""
        found = list(paths)
        seen = set(found)
        for path in found:
            users = [user for user in self.users.get(path, ()) if user not in seen]
            seen.update(users)
            found += users
        return found

    def _index(self, updates: Updates) -> None:
        for path, symbol in updates.items():
            if symbol:
                self.members[path[:-1]][path] = self.by_name[name_of(path)][path] = None
                if name_of(path) not in (path[-1], ""):  # A function leads to its namesakes.
                    self.users[path][*path[:-1], name_of(path)] = None
                for name in symbol.references:
                    if name != path[-1]:
                        self.users[*path[:-1], name][path] = None


@dataclass(frozen=True, eq=False, slots=True)
class Snapshot:
    """A Snapshot is the module at one point of its history."""

    history: History = field(repr=False)
    version: int
    supposed: Updates | None = None

    def get(self, path: SymbolPath) -> SymbolText | None:
        if self.supposed and path in self.supposed:
            return self.supposed[path]
        versions = self.history.versions.get(path, ())
        number = bisect_right(versions, self.version, key=lambda version: version[0])
        return versions[number - 1][1] if number else None

    def __getitem__(self, path: SymbolPath) -> SymbolText:
        if symbol := self.get(path):
            return symbol
        raise KeyError(path)

    def __contains__(self, path: SymbolPath) -> bool:
        return self.get(path) is not None

    def last_with(self, path: SymbolPath) -> Snapshot | None:
        """Returns the last snapshot before a symbol was erased, if one ever had it."""
        versions = self.history.versions.get(path, ())
        erasures = [version for version, symbol in versions if symbol is None and version <= self.version]
        return Snapshot(self.history, erasures[-1] - 1) if erasures else None

    def within(self, scope: SymbolPath) -> Iterator[SymbolPath]:
        """Yields all that a scope holds, at any depth."""
        for path in self.history.members.get(scope, ()):
            if symbol := self.get(path):
                yield path
                if symbol.is_scope:
                    yield from self.within(path)

    def reachable(self, roots: Iterable[SymbolPath]) -> list[SymbolPath]:
        """Returns some symbols and all that they refer to. A reference into a scope leads to all that it holds."""
        found = [path for path in dict.fromkeys(roots) if path in self]
        seen = set(found)
        for path in found:
            scope = path[:-1]
            namesakes = takewhile(self.__contains__, ((*scope, numbered(path[-1], number)) for number in count(2)))
            for other in chain(((*scope, name) for name in self[path].references), namesakes, self.within(path)):
                if other not in seen and other in self:
                    seen.add(other)
                    found.append(other)
        return found

    def text(self, paths: Iterable[SymbolPath], scope: SymbolPath = ()) -> str:
        """Prints some symbols of a scope, each inside the scopes that lie between."""
        members = defaultdict[SymbolPath, _Index](dict)
        for path in filter(self.__contains__, paths):
            for length in range(len(scope), len(path)):
                members[path[:length]][path[: length + 1]] = None

        def printed(path: SymbolPath) -> str:
            symbol = self[path]
            if not symbol.is_scope:
                return symbol.text
            body = "".join(f"\n{printed(member)}" for member in members[path]).replace("\n", "\n  ")
            return f"{symbol.text}{body}\n{symbol.closing}"

        return "".join(f"{printed(path)}\n" for path in members[scope])
