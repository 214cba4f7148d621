"""Spells the flag that runs the pass of a dump's header."""

import re
from collections.abc import Sequence

_PASS = re.compile(r"\(([a-z][\w-]*)\)|: ([a-z][\w-]*)(?:\{(.*)\})?|^([a-z][\w-]*)$")


def pass_flag(name: str, nesting: Sequence[str] = ()) -> str:
    """Returns the flag that runs a pass such as `CSE (cse)` on the op that `nesting` leads to, or "" for none."""
    found = _PASS.search(name.removeprefix("After "))
    if not found:
        return ""
    argument, options = found[1] or found[2] or found[4], found[3]
    if not nesting:
        return f"--{argument}={options}" if options else f"--{argument}"
    pipeline = f"{argument}{{{options}}}" if options else argument
    for op_name in reversed(["builtin.module", *nesting]):
        pipeline = f"{op_name}({pipeline})"
    return f"--pass-pipeline={pipeline}"


def shows_options(name: str) -> bool:
    found = _PASS.search(name)
    return bool(found and found[3])
