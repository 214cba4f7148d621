"""Keeps the module as each dump has left it. A nested pass dumps one function, which must not cost a copy of all."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping

from explorer.rewriting.symbol_texts import Symbols, SymbolText

_History = dict[str, list[tuple[int, SymbolText]]]  # It lists each symbol's texts, with the version that each is from.


class ModuleSnapshot(Mapping[str, SymbolText]):
    """A ModuleSnapshot is the last dump of a whole module, updated by the first `version` partial dumps since.

    All the snapshots that start from one whole dump share its `history`.
    """

    def __init__(self, base: Symbols, history: _History | None = None, version: int = 0) -> None:
        self._base = base
        self._history = {} if history is None else history
        self._version = version

    def updated(self, symbols: Symbols) -> ModuleSnapshot:
        """Returns the snapshot after a partial dump. Only the latest snapshot may be updated."""
        version = self._version + 1
        for name, symbol in symbols.items():
            self._history.setdefault(name, []).append((version, symbol))
        return ModuleSnapshot(self._base, self._history, version)

    def __getitem__(self, name: str) -> SymbolText:
        updates = self._history.get(name, [])
        count = bisect_right(updates, self._version, key=lambda update: update[0])
        return updates[count - 1][1] if count else self._base[name]

    def __iter__(self) -> Iterator[str]:
        yield from self._base
        for name, updates in self._history.items():
            first_version, _ = updates[0]
            if name not in self._base and first_version <= self._version:
                yield name

    def __len__(self) -> int:
        return sum(1 for _ in self)


class SymbolUsers:
    """SymbolUsers records which symbols have referred to each symbol in any dump."""

    def __init__(self) -> None:
        self._users: dict[str, dict[str, None]] = {}

    def add(self, name: str, symbol: SymbolText) -> None:
        for referenced in symbol.references:
            self._users.setdefault(referenced, {})[name] = None

    def transitive_users(self, names: Iterable[str]) -> list[str]:
        """Returns some symbols, and then all that may lead to them, nearest first."""
        found = list(names)
        seen = set(found)
        for name in found:
            users = [user for user in self._users.get(name, ()) if user not in seen]
            seen.update(users)
            found += users
        return found
