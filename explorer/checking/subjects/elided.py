"""Pairs up the constants of two dumps whose values were left out of the file."""

from collections import Counter
from collections.abc import Hashable, Sequence

from ir.analysis.constants import is_constant, literal_of
from ir.analysis.effects import is_pure
from ir.analysis.equivalence import local_key
from ir.core import Op
from kernels.lowering.inputs import is_elided

Roles = dict[Op, Hashable]


class ElidedConstants:
    """Pairs resources by name. Other constants are paired in order, which is a guess, and `assumption` says so.

    Where a pass has folded some away, all that follows from them and from other constants counts as one of them.
    """

    def __init__(self, old: Sequence[Op], new: Sequence[Op]) -> None:
        constants = [[op for op in ops if op.results and op.is_used and is_elided(op)] for ops in (old, new)]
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
            _numbered(ours, [_name(op) for op in ours]) | _numbered(folds, [op.results[0].type for op in folds])
            for ours, folds in zip(kept, folded, strict=True)
        ]
        is_ambiguous = any(_is_anonymous(name) and count > 1 for name, count in counts[0].items())
        self.assumption = ""
        if unsure:
            self.assumption = "the elided constants that the pass made are the folds of those that it took"
        elif is_ambiguous:
            self.assumption = "elided constants of one type have kept their order"


def _name(op: Op) -> tuple[str, Hashable]:
    literal = literal_of(op)
    assert literal
    return literal.text.partition(":")[0].strip(), op.results[0].type


def _is_anonymous(name: tuple[str, Hashable]) -> bool:
    return "__elided__" in name[0] or name[0].startswith("opaque")


def _is_refolded(name: Hashable, sides: Sequence[Sequence[Op]], constants: list[list[Op]]) -> bool:
    """Says whether the ops that follow from some constants alone have changed, as they do when a pass folds them in."""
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
        if len(op.results) == 1 and producers and producers <= fixed and is_pure(op):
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
