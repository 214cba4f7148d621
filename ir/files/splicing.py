"""Puts an edited module back into its file's exact text, so that every line that was not edited keeps its bytes."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from ir.text.decoding import normalized

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


def splice(raw: str, row: int, old: str, new: str) -> str:
    """Applies an edit to `raw`, whose lines from `row` on were shown as `old` and edited to `new`."""
    lines = _LINE.findall(raw.removeprefix(_BOM))
    before, after = _LINE.findall(old), _LINE.findall(new)
    end = row + len(before)
    own = lines[row:end]
    ending = next(filter(None, map(_ending_of, own + lines)), "\n")
    if "".join(own) == old.replace("\n", ending):
        edited = _LINE.findall(new.replace("\n", ending))
    else:
        edited = list(_merge_lines(own, before, after, ending))
    lines[row:end] = edited
    closed = [line if _ending_of(line) else line + ending for line in lines[:-1]]
    text = "".join(closed + lines[-1:])
    if old.endswith("\n") and not _ending_of(raw):  # A dump is shown with a last newline that its log may lack.
        text = text.rstrip("\r\n")
    return _BOM + text if raw.startswith(_BOM) else text


def _merge_lines(own: list[str], before: list[str], after: list[str], ending: str) -> Iterator[str]:
    """Yields the file's own lines with the edits made. A new line ends as the one it replaces, or the one above."""
    kept = 0
    for start, end, new_lines in _changes(before, after):
        yield from own[kept:start]
        kept = end
        replaced = own[start:end]
        # A log's own lines are shown empty, so the user cannot have meant to remove them.
        pairs = zip(replaced, before[start:end], strict=True)
        hidden = [line for line, shown in pairs if shown == "\n" and normalized(line) != shown]
        endings = map(_ending_of, replaced or own[start - 1 : start])
        for line in new_lines:
            ending = next(endings, "") or ending
            yield hidden.pop(0) if hidden and line == "\n" else line.replace("\n", ending)
        yield from hidden
    yield from own[kept:]


def _changes(before: list[str], after: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Yields each changed span of `before`, with the lines that take its place."""
    # The common ends are cut off first, for speed.
    limit = min(len(before), len(after))
    head = next((k for k in range(limit) if before[k] != after[k]), limit)
    tail = next((k for k in range(limit - head) if before[-1 - k] != after[-1 - k]), limit - head)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield head + start, head + end, new[new_start:new_end]


def _ending_of(line: str) -> str:
    return next((ending for ending in ("\r\n", "\n", "\r") if line.endswith(ending)), "")
