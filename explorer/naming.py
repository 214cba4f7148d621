"""Naming ops so that a script can find them again."""

from collections import defaultdict
from collections.abc import Collection

from explorer.formatting import op_label
from ir.core import Op
from ir.module import Module
from ir.text.source import InputError, Problem

Key = str | tuple[str, int]  # an op's name or kind and, unless it is the first such, how many come before it


def select(module: Module, *keys: Key) -> list[Op]:
    """The ops of these names or kinds: `"%x"`, `"dense/MatMul"`, `"tf.Relu"`, or `("tf.Relu", 2)` for the third."""
    named, found = _named(module), []
    for name, number in ((key, 0) if isinstance(key, str) else key for key in keys):
        if number not in range(len(named[name])):
            what = f"only {len(named[name])} ops are" if named[name] else "no op is"
            raise InputError(Problem(f"{what} named {name!r}", module.source.name))
        found.append(named[name][number])
    return found


def keys_of(module: Module, ops: Collection[Op]) -> dict[Op, Key]:
    """In the order of the text, and only of those that are in the module now."""
    keys: dict[Op, Key] = {}
    counts: dict[str, int] = defaultdict(int)
    for op in module.walk() if ops else ():
        if op in ops:
            name = op_label(op) or op.name
            keys[op] = (name, counts[name]) if counts[name] else name
        for name in {op_label(op), op.name}:
            counts[name] += 1
    return keys


def _named(module: Module) -> dict[str, list[Op]]:
    named = defaultdict(list)
    for op in module.walk():
        for name in {op_label(op), op.name}:
            named[name].append(op)
    return named
