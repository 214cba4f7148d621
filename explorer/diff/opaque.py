"""Reads what an op of an unknown syntax says beside its operands, such as a keyword or a number."""

import re

from ir.core import Op
from ir.module import Module
from ir.text.terms import STRING

# These say nothing of the op itself: its results' names, comments, locations, and the names of values and blocks.
_RESULTS = re.compile(r"^%[^=]*=")
_NOISE = re.compile(rf"({STRING})|//[^\n]*|\bloc\(.*\)|[%^][\w$.#-]+")


def opaque_text(op: Op, module: Module) -> str:
    """Returns an op's text without the ops inside it, and with `_` for each value."""
    inner = [child for child in op.children() if child.is_written]
    starts, ends = [op.start, *(child.end for child in inner)], [*(child.start for child in inner), op.end]
    text = "\n".join(module.source.text[start:end] for start, end in zip(starts, ends, strict=True))
    return " ".join(_NOISE.sub(_replacement, _RESULTS.sub("", text)).split())


def _replacement(found: re.Match[str]) -> str:
    return found[1] or ("_" if found[0][0] in "%^" else "")
