"""Sorts the dumps in a folder into the order in which they were written.

`--mlir-print-ir-tree-dir` gives each op a folder, inside its parent's. A dump's name starts with a count for each op
from the outermost down, which is the number of that op's latest dump. So `2_cse` of a module is followed by `2_0_sccp`
of a function in it, and then by `3_inline`. Between two dumps of a module, its ops come in the order of its text.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ir.files.decoding import read_source
from ir.text.source import InputError
from ir.text.terms import STRING, SYMBOL, unquote

_COUNTS = re.compile(r"(?:\d+_)*")
_DEFINITION = re.compile(rf"^[ \t]*[\w.]+ (?:\w+ )?({SYMBOL})|sym_name = ({STRING})|^[ \t]+module\b", re.MULTILINE)
_NUMBER, _WORD, _NESTED = range(3)  # These are the kinds of item in a sorting key, in their order.

_Key = list[tuple[int, int, str]]
# A round is an op's folder, and the counts that it had while passes ran on the ops in it.
_Round = tuple[Path, tuple[int, ...]]


def in_pass_order(files: Iterable[Path]) -> list[Path]:
    """Sorts the files. Names that are not MLIR's go by their words and numbers, so that 10 comes after 9."""
    files = sorted(files)
    positions = _sibling_positions(files)

    def key(file: Path) -> _Key:
        items = [(_NUMBER, count, "") for count in _counts(file)[:1]]
        for (round, folder), count in zip(_nesting(file), _counts(file)[1:], strict=True):
            items += [(_NESTED, positions[round].get(folder, 0), folder.name), (_NUMBER, count, "")]
        words = re.findall(r"\d+|[^\d_]+", _COUNTS.sub("", file.name, count=1))
        return items + [(_NUMBER, int(word), "") if word.isdecimal() else (_WORD, 0, word) for word in words]

    return sorted(files, key=key)


def _counts(file: Path) -> tuple[int, ...]:
    prefix = _COUNTS.match(file.name)
    return tuple(int(count) for count in re.findall(r"\d+", prefix[0] if prefix else ""))


def _nesting(file: Path) -> list[tuple[_Round, Path]]:
    """Returns the folder of each op below the outermost, down to the dumped one, with the round of its parent."""
    counts, folder = _counts(file), file.parent
    levels = []
    for depth in reversed(range(1, len(counts))):
        levels.append(((folder.parent, counts[:depth]), folder))
        folder = folder.parent
    return levels[::-1]


def _sibling_positions(files: list[Path]) -> dict[_Round, dict[Path, int]]:
    """Returns the position of each op among its siblings, as far as some dump shows them together."""
    members: dict[_Round, dict[Path, Path]] = defaultdict(dict)
    for file in files:
        for round, folder in _nesting(file):
            members[round].setdefault(folder, file)
    own_dumps = {(file.parent, _counts(file)): file for file in files}
    positions: dict[_Round, dict[Path, int]] = defaultdict(dict)
    for (parent, counts), dumps in members.items():
        if len(dumps) > 1:
            # With `--mlir-print-ir-module-scope`, a nested op's dump shows its siblings too.
            following = (*counts[:-1], counts[-1] + 1)
            candidates = [
                next(iter(dumps.values())),
                own_dumps.get((parent, counts)),
                own_dumps.get((parent, following)),
            ]
            found_offsets = max((_symbol_offsets(dumps, file) for file in candidates if file), key=len)
            positions[parent, counts] = found_offsets if len(found_offsets) > 1 else {}
    return positions


def _symbol_offsets(folders: Iterable[Path], dump: Path) -> dict[Path, int]:
    """Returns where a dump defines the op of each folder, which is named after it as in `func_func_main`."""
    offsets: dict[str, int] = {}
    with suppress(InputError):  # It is reported when the dump is opened.
        for found in _DEFINITION.finditer(read_source(dump).text):
            symbol = unquote((found[1] or found[2] or "no-symbol-name").removeprefix("@"))
            offsets.setdefault(symbol, found.start())
    found_offsets = {}
    for folder in folders:
        words = folder.name.split("_")
        tails = ("_".join(words[start:]) for start in range(2, len(words)))
        if symbol := next((tail for tail in tails if tail in offsets), ""):
            found_offsets[folder] = offsets[symbol]
    return found_offsets
