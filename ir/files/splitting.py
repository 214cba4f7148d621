"""Finds the modules in one text: the parts of a lit test, or the dumps in a pass log."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ir.dialects.registry import Extension
from ir.files.dumps import extract_ir
from ir.module import Module
from ir.text.source import Source
from ir.text.terms import STRING

PART_MARKER = "// -----"
_PART_MARKER = re.compile(rf"{PART_MARKER}(?<![^\n]{PART_MARKER})[ \t]*$", re.MULTILINE)
_DUMP = re.compile(r"IR[ \xa0]Dump[ \xa0](?:After|Before)[ \xa0][^\n]*")
_DUMP_LEAD = re.compile(r"(?:^|(?:// )?(?:-----// |\*\*\* ))$")
_DUMP_TAIL = re.compile(r" ?(?://-++ ?//.*|\*\*\*\s*+$)")  # A note or a log's message may follow a header.
_STRING_OR_NO_BREAK = re.compile(rf"({STRING})|\xa0")


class Part(NamedTuple):
    """A Part is one module of a file or a folder, which has not been read yet."""

    name: str
    read: Callable[[], Source]
    # A binary format needs this, to read the bytes and not the text.
    read_module: Callable[[bool, Sequence[Extension]], Module] | None = None


def dumps_in(source: Source) -> list[Part]:
    """Returns the dumps in a log from `--mlir-print-ir-after-all` or the like. Any other text has none."""
    text, headers = source.text, []
    for found in _DUMP.finditer(text):
        start = text.rfind("\n", 0, found.start()) + 1
        lead, title = _with_plain_spaces(text[start : found.start()]), _with_plain_spaces(found[0])
        is_quoted = "CHECK" in lead or "RUN:" in lead or lead.count('"') % 2 or "`" in lead
        if _DUMP_LEAD.search(lead) and _DUMP_TAIL.search(title) and not is_quoted:
            headers.append((start, _DUMP_TAIL.sub("", title).removeprefix("IR Dump ")))
    if not headers:
        return []
    spans = _numbered_spans(source, [*(start for start, _ in headers), len(text)])
    return [Part(name, partial(_dump, source, name, *span)) for (_, name), span in zip(headers, spans, strict=True)]


def parts_in(source: Source) -> list[Part]:
    """Splits a text at each `// -----` line."""
    markers = list(_PART_MARKER.finditer(source.text))
    cuts = [0, *(marker.end() for marker in markers)]
    ends = [*(marker.start() for marker in markers), len(source.text)]
    spans = zip(_numbered_spans(source, [*cuts, len(source.text)]), ends, strict=True)
    return [
        Part(f"Part {number}, line {line}", partial(Source, source.text[start:end], source.name, line))
        for number, ((start, _, line), end) in enumerate(spans)
    ]


def _with_plain_spaces(text: str) -> str:
    """Replaces the no-break spaces of a log that was copied from a web page, or its IR would pass for prose."""
    return _STRING_OR_NO_BREAK.sub(lambda found: found[1] or " ", text) if "\xa0" in text else text


def _numbered_spans(source: Source, cuts: list[int]) -> Iterator[tuple[int, int, int]]:
    """Yields each span between two cuts, with the number of its first line."""
    line = source.first_line + source.text.count("\n", 0, cuts[0])
    for start, end in pairwise(cuts):
        yield start, end, line
        line += source.text.count("\n", start, end)


def _dump(source: Source, name: str, start: int, end: int, line: int) -> Source:
    body = extract_ir(_with_plain_spaces(source.text[start:end]).partition("\n")[2])
    return Source(f"// -----// IR Dump {name} //----- //\n{body}".rstrip() + "\n", source.name, line)
