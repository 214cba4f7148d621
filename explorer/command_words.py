"""Splits a line that the user has typed into words."""

import os
import shlex

from ir.text.source import InputError, Problem


def split(line: str) -> list[str]:
    """Quotes group words and are dropped. A backslash escapes, except on Windows, where it is part of a path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(Problem(f"the command cannot be read: {error}")) from None
