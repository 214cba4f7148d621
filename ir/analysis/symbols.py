"""Finds the symbols that an op defines and mentions, even in a syntax that we do not know."""

import re
from collections.abc import Mapping

from ir.core import Op
from ir.module import Module
from ir.text.terms import STRING, quote, unquote

_SYMBOL = re.compile(rf"@([\w$.-]+|{STRING})")
_NAMING = re.compile(rf"(?<!::)(@|\bsym_name = )([\w$.-]+|{STRING})|{STRING}")


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Renames symbols where they are defined and used, but not inside strings."""

    def replacement(found: re.Match[str]) -> str:
        name = names.get(unquote(found[2])) if found[2] else None
        return found[1] + quote(name) if name else found[0]

    return _NAMING.sub(replacement, text) if names else text


def mentioned_symbols(text: str) -> list[str]:
    return [unquote(name) for name in dict.fromkeys(_SYMBOL.findall(text))]


def symbol_of(op: Op, module: Module) -> str:
    """Returns the name that a top-level op defines. In a syntax that we do not know, that is its first symbol."""
    if op.is_opaque and "sym_name" not in op.attributes:
        found = _SYMBOL.search(module.source.text, op.start, op.end)
        return unquote(found[1]) if found else ""
    return str(op.get("sym_name", ""))
