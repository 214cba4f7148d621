"""Blanks out the comments of an MLIR text, so that no pattern of the reader has to allow for one."""

import re

from ir.text.terms import STRING


def _angled(levels: int) -> str:
    """Builds a pattern for `<...>` on one line, with up to `levels` more such groups inside."""
    inner = f"|{_angled(levels - 1)}" if levels else ""
    return rf'<(?:[^<>"/\n-]++|->?|{STRING}|(?<=\S)/++|/(?!/){inner})*+>'


# The body of a dialect's type or attribute is free text, so the slashes of `#my.uri<file://a>` start no comment.
_CODE = re.compile(rf'(?:[^"/#!\n]++|{STRING}|[#!](?:[\w$.]++{_angled(3)})?|/(?!/))*+')


def without_comments(text: str) -> str:
    """Replaces each comment with as many spaces, so that every offset stays as it is."""
    pieces = []
    kept_from = line_end = 0
    while (slashes := text.find("//", line_end)) >= 0:
        line_start = text.rfind("\n", 0, slashes) + 1
        line_end = text.find("\n", slashes) % (len(text) + 1)
        code_end = _CODE.match(text, line_start).end()  # type: ignore[union-attr]
        if text.startswith("//", code_end):
            pieces += [text[kept_from:code_end], " " * (line_end - code_end)]
            kept_from = line_end
    return "".join([*pieces, text[kept_from:]]) if pieces else text
