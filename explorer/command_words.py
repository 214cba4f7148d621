"""Splits a line that the user has typed into words."""

import os
import shlex

from ir.text.source import InputError, Problem


def split(line: str) -> list[str]:
    """Splits a line as a shell does, by spaces and quotes. On Windows a backslash is part of a path, and no escape."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(Problem(f"the command cannot be read: {error}")) from None
