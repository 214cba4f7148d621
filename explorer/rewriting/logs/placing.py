"""Finds the place in the module of a dump from a nested pass, which shows one op and not what is around it."""

from collections import Counter
from collections.abc import Callable, Sequence

from explorer.rewriting.logs.headers import Header
from explorer.rewriting.logs.snapshots import History, Updates
from explorer.rewriting.logs.splitting import Dump
from explorer.rewriting.logs.symbol_texts import UNNAMED, SymbolPath, SymbolText, holds, name_of, without_locations


def places_of(dump: Dump, history: History) -> list[SymbolPath]:
    """Returns the paths that a dump's root may have. There are several only if nothing in it tells them apart."""
    if dump.root is None or not history.current:
        return [() if dump.may_be_whole else (dump.name,)]
    places = _scopes_with_its_members(dump, history)
    if not places and dump.name != UNNAMED:
        places = [path for path in history.by_name.get(dump.name, ()) if path in history.current]
        places = [path for path in places if _may_be(dump, history.current[path])]
    if len(places) > 1:
        opening = _first_line(dump.root)
        places = _preferring(places, lambda path: not path or _first_line(history.current[path]) == opening)
        places = _preferring(places, lambda path: _relative_paths(path, history) == dump.members.keys())
    return places or [() if dump.may_be_whole else (dump.name,)]


def place_of_pass(header: Header, dumped: SymbolPath, changed: Sequence[SymbolPath], history: History) -> SymbolPath:
    """Returns the symbol that a pass ran on. It is the one that was dumped, unless the header names another."""
    if not header.op_name:
        return dumped
    if header.op_name == "builtin.module" and not header.symbol:
        return ()
    kind = header.op_name.rpartition(".")[2]
    named = history.by_name.get(header.symbol.strip('"'), ())
    places = [path for path in named if path in history.current and _op_name(history.current[path]) == kind]
    places = _preferring(places, lambda place: any(holds(place, path) for path in changed))
    return places[0] if places else dumped


def updates_at(place: SymbolPath, dump: Dump, history: History) -> Updates:
    """Returns the symbols that a dump adds, changes or erases if it belongs at a place."""
    dumped = {(*place, *path): symbol for path, symbol in dump.members.items()} if place else dump.members
    if place and dump.root:
        dumped = {place: dump.root} | dumped
    current = history.current
    updates: dict[SymbolPath, SymbolText | None] = {
        path: symbol
        for path, symbol in dumped.items()
        if (old := current.get(path)) is not symbol and not symbol.is_equivalent(old)
    }
    held = history.latest.within(place) if place else current
    return updates | {path: None for path in held if path not in dumped}


def _scopes_with_its_members(dump: Dump, history: History) -> list[SymbolPath]:
    """Returns the scopes of the dump's name that hold the most of its members."""
    if dump.may_be_whole and len(history.members) <= 1:
        return [()]  # Nothing has ever been nested.
    votes = Counter[SymbolPath]()
    for member, symbol in dump.members.items():
        for path in () if symbol.is_scope else history.by_name.get(name_of(member), ()):
            if path[-len(member) :] == member and path in history.current:
                votes[path[: -len(member)]] += 1

    def fits(scope: SymbolPath) -> bool:
        return name_of(scope) == dump.name and _may_be(dump, history.current[scope]) if scope else dump.may_be_whole

    scopes = list(filter(fits, votes))
    most = max((votes[scope] for scope in scopes), default=0)
    return [scope for scope in scopes if votes[scope] == most]


def _may_be(dump: Dump, symbol: SymbolText) -> bool:
    """Says whether a dump may be a later version of a symbol of its name: an executable is not its function."""
    assert dump.root
    return (dump.root.is_function and symbol.is_function) or _op_name(symbol) == _op_name(dump.root)


def _op_name(symbol: SymbolText) -> str:
    """Returns an op's name without its dialect, which MLIR may leave out."""
    return symbol.op_name.rpartition(".")[2]


def _first_line(symbol: SymbolText) -> str:
    return without_locations(symbol.text.partition("\n")[0]).removeprefix("builtin.")


def _relative_paths(scope: SymbolPath, history: History) -> set[SymbolPath]:
    return {path[len(scope) :] for path in history.latest.within(scope)}


def _preferring(places: list[SymbolPath], is_likelier: Callable[[SymbolPath], bool]) -> list[SymbolPath]:
    return list(filter(is_likelier, places)) or places
