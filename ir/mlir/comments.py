"""Blanks out the comments of an MLIR text, so that no pattern of the reader has to allow for one."""

import re

from ir.text.terms import STRING, angle_brackets, end_of_line

# The body of a dialect's type or attribute is free text, so the slashes of `#my.uri<file://a>` start no comment.
_CODE = re.compile(rf'(?:[^"/#!\n]++|{STRING}|[#!](?:[\w$.]++{angle_brackets(3)})?|/(?!/))*+')


def without_comments(text: str) -> str:
    """Replaces each comment with as many spaces, so that every offset stays as it is."""
    fragments = []
    kept_from = line_end = 0
    while (slashes := text.find("//", line_end)) >= 0:
        line_start = text.rfind("\n", 0, slashes) + 1
        line_end = end_of_line(text, slashes)
        code_end = _CODE.match(text, line_start).end()  # type: ignore[union-attr]
        if text.startswith("//", code_end):
            fragments += [text[kept_from:code_end], " " * (line_end - code_end)]
            kept_from = line_end
    return "".join([*fragments, text[kept_from:]]) if fragments else text
