"""Reads what the header of a dump says: the pass, the op that it ran on, and whether it failed."""

import re
from typing import NamedTuple

_HEADER = re.compile(r"(?:^|IR Dump )(Before|After) (.*?)(?: ?//-+ ?//.*| ?\*\*\*)?\s*$")
_FAILED = re.compile(r" Failed(?=$| \(|: )")
_OPERATION = re.compile(r" \('([\w.]+)' operation(?:: @(.*))?\)$")


class Header(NamedTuple):
    moment: str  # It is "Before" or "After", or "" if the dump has no header.
    pass_name: str  # It is as the tool prints it, such as `CSE (cse)`.
    has_failed: bool = False
    op_name: str = ""  # With `--mlir-print-ir-module-scope`, this and `symbol` say what the pass ran on.
    symbol: str = ""


def read_header(line: str) -> Header | None:
    """Reads the first line of a dump, or the name that a log gives to the dump."""
    found = _HEADER.search(line)
    if not found:
        return None
    name, failures = _FAILED.subn("", found[2], count=1)
    if operation := _OPERATION.search(name):
        return Header(found[1], name[: operation.start()], bool(failures), operation[1], operation[2] or "")
    return Header(found[1], name, bool(failures))


def is_inliner(pass_name: str) -> bool:
    """Says whether a pass is an inliner, which changes functions between the runs of its own nested passes."""
    return bool(re.search(r"Inliner|(?:^|\(|: )inline(?![\w-])", pass_name))
