"""Pairs up the constants of two dumps whose values were left out of the file."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ir.analysis.constants import is_constant, literal_of
from ir.analysis.effects import is_pure
from ir.analysis.equivalence import local_key
from ir.analysis.memory import globals_used_by, initial_value, initializer, is_memref, is_mutable
from ir.core import Op
from kernels.lowering.inputs import is_elided

Roles = dict[Op, Hashable]


class ElidedConstants:
    """Pairs resources by name. Other constants are paired in order, which is a guess, and `assumption` says so.

    Where a pass has folded some away, all that follows from them and from other constants counts as one of them.
    """

    def __init__(self, old: Sequence[Op], new: Sequence[Op]) -> None:
        (old_constants, old_repeats), (new_constants, new_repeats) = _elided(old), _elided(new)
        constants = [old_constants, new_constants]
        counts = [Counter(map(_name, side)) for side in constants]
        unsure = {name for name in counts[0] | counts[1] if counts[0][name] != counts[1][name] and _is_anonymous(name)}
        if counts[1].keys() - counts[0].keys():
            unsure |= counts[0].keys() ^ counts[1].keys()
        unsure |= {name for name in counts[0] if _is_anonymous(name) and _is_refolded(name, (old, new), constants)}
        kept = [[op for op in side if _name(op) not in unsure] for side in constants]
        folded = [
            _folds(ops, {op for op in side if _name(op) in unsure})
            for ops, side in zip((old, new), constants, strict=True)
        ]
        self.roles: list[Roles] = [
            _numbered(ours, [_name(op) for op in ours]) | _numbered(folds, list(map(_elements, folds)))
            for ours, folds in zip(kept, folded, strict=True)
        ]
        for roles, repeats in zip(self.roles, (old_repeats, new_repeats), strict=True):
            roles |= {op: roles[first] for op, first in repeats.items() if first in roles}
        is_ambiguous = any(_is_anonymous(name) and count > 1 for name, count in counts[0].items())
        self.assumption = ""
        if unsure:
            self.assumption = "the elided constants that the pass made are the folds of those that it took"
        elif is_ambiguous:
            self.assumption = "elided constants of one type have kept their order"


def _elided(ops: Sequence[Op]) -> tuple[list[Op], dict[Op, Op]]:
    """Returns the first op that gives each elided constant, and maps each later one to that."""
    givers = defaultdict[Hashable, list[Op]](list)
    for op in ops:
        if op.results and (is_elided(op) or _is_elided_global(op)):
            holder = next(iter(globals_used_by([op])), op)
            givers[holder if _is_anonymous(_name(op)) else _name(op)].append(op)
    used = [group for group in givers.values() if any(op.is_used for op in group)]
    return [first for first, *_ in used], {op: first for first, *others in used for op in others}


def _is_elided_global(op: Op) -> bool:
    """Says whether an op gives a constant global whose values are elided, or in another file."""
    return any(not is_mutable(each) and initial_value(each) is None for each in globals_used_by([op]))


def _name(op: Op) -> tuple[str, Hashable]:
    declarations = globals_used_by([op])
    literal = initializer(declarations[0]) if declarations else literal_of(op)
    if literal is None or literal.text.startswith("#"):
        return f"@{declarations[0].get('sym_name')}", _elements(op)
    return literal.text.partition(":")[0].strip(), _elements(op)


def _elements(op: Op) -> Hashable:
    """Returns what a constant's type keeps when it is bufferized."""
    type = op.results[0].type
    return type.shape, type.element


def _is_anonymous(name: tuple[str, Hashable]) -> bool:
    return "__elided__" in name[0] or name[0].startswith("opaque")


def _is_refolded(name: Hashable, sides: Sequence[Sequence[Op]], constants: list[list[Op]]) -> bool:
    """Says whether the ops that follow from some constants alone have changed, as they do when a pass folds them in."""
    if any(is_memref(op.results[0]) for side in constants for op in side if _name(op) == name):
        return False  # Nothing is folded into a buffer.
    old, new = (
        Counter(map(local_key, _derived(ops, {op for op in side if _name(op) == name})))
        for ops, side in zip(sides, constants, strict=True)
    )
    return old != new


def _folds(ops: Sequence[Op], constants: set[Op]) -> list[Op]:
    """Returns the last ops that follow from `constants` and from nothing but constants."""
    derived = _derived(ops, constants)
    return [op for op in ops if op in derived and not derived.issuperset(op.results[0].users)]


def _derived(ops: Sequence[Op], constants: set[Op]) -> set[Op]:
    derived = set(constants)
    fixed = {op for op in ops if is_constant(op)}
    for op in ops:
        producers = {value.producer for value in op.operands}
        if len(op.results) == 1 and not is_memref(op.results[0]) and producers and producers <= fixed and is_pure(op):
            fixed.add(op)
            if not derived.isdisjoint(producers):
                derived.add(op)
    return derived


def _numbered(ops: list[Op], keys: list[Hashable]) -> Roles:
    counts, roles = Counter[Hashable](), Roles()
    for op, key in zip(ops, keys, strict=True):
        counts[key] += 1
        roles[op] = "elided", key, counts[key]
    return roles
