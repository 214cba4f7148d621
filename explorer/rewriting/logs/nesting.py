"""Says how a pass and an entry point are nested in their module, so that a test can run the one on the other."""

from typing import NamedTuple

from explorer.rewriting.logs.entries import Version
from explorer.rewriting.logs.snapshots import Snapshot
from explorer.rewriting.logs.symbol_texts import SymbolPath, SymbolText, without_locations

_FULL_NAMES = {"module": "builtin.module", "func": "func.func"}


class Nesting(NamedTuple):
    op_names: tuple[str, ...] = ()  # These lead from the outermost module, which is left out, to the pass's op.
    scopes: tuple[SymbolText, ...] = ()  # These are around the entry point, outermost first.

    def wrapped(self, text: str) -> str:
        """Puts some functions back into the modules that were around them."""
        for scope in reversed(self.scopes):
            body = text.replace("\n", "\n  ")
            text = f"{without_locations(scope.text)}\n  {body}\n{without_locations(scope.closing)}"
        return text


def nesting_of(place: SymbolPath, entry: Version, after: Snapshot) -> Nesting:
    """Describes a pass that ran at a place. Only `after` has that place if the pass renamed it."""
    around = [entry.snapshot.get(path) or after.get(path) for path in _prefixes(place)]
    op_names = tuple(_FULL_NAMES.get(symbol.op_name, symbol.op_name) for symbol in around if symbol)
    return Nesting(op_names, tuple(entry.snapshot[path] for path in _prefixes(entry.path[:-1])))


def _prefixes(path: SymbolPath) -> list[SymbolPath]:
    return [path[:length] for length in range(1, len(path) + 1)]
