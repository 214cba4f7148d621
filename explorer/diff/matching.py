"""Pairing the ops of two modules.

An op whose whole ancestry, or whole progeny, is unique and alike on both sides is an anchor. Pairs then spread from the
anchors along operands and uses, stepping over single added or removed ops. What is left is paired in order.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from itertools import zip_longest

from explorer.graph.stubs import drawn_value, is_leaf, is_wrapped_op, sole_op
from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.module import Module


class Side:
    """One module's ops, less those that are only a part of another, with what they are compared by."""

    def __init__(self, module: Module) -> None:
        self.units: list[Op] = []
        self.homes: dict[Op, tuple[object, ...]] = {}  # the function that each is in
        self._collect(module.op, ())
        self.operands = {op: [drawn_value(value) for value in op.operands] for op in self.units}
        self.users: dict[Op | Value, list[tuple[Op, int]]] = defaultdict(list)
        for op, operands in self.operands.items():
            for position, value in enumerate(operands):
                self.users[value.producer or value].append((op, position))
        known: dict[int, int] = {}
        self.local: dict[Op, int] = {}
        for op in self.units:
            if (shared := id(op.attributes)) not in known:
                known[shared] = hash(frozenset((name, fingerprint(value)) for name, value in op.attributes.items()))
            inner = sole_op(op) if op.regions else None
            self.local[op] = hash((op.name, known[shared], inner and inner.name, *(value.type for value in op.results)))

    def _collect(self, holder: Op, home: tuple[object, ...]) -> None:
        for child in holder.children():
            op = child.body.first if child.regions and is_wrapped_op(child) and child.body.first else child
            self.units.append(op)
            self.homes[op] = home
            if op.regions and not is_leaf(op):
                self._collect(op, (*home, op.attributes["sym_name"].text) if "sym_name" in op.attributes else home)

    def ancestries(self) -> dict[Op, int]:
        hashes: dict[Op | None, int] = {}
        for op in self.units:
            hashes[op] = hash(
                (self.local[op], *[hashes.get(value.producer) or value.type for value in self.operands[op]])
            )
        return {op: hashes[op] for op in self.units}

    def progenies(self) -> dict[Op, int]:
        hashes: dict[Op, int] = {}
        for op in reversed(self.units):
            hashes[op] = hash(
                (self.local[op], sum(hash((hashes.get(user), at)) for user, at in self.users.get(op, ())))
            )
        return hashes


def fingerprint(attribute: Attribute) -> Hashable:
    """By value, so that two spellings of one number or list are alike."""
    try:
        return _of_value(attribute.value), None if isinstance(attribute.value, list | int) else attribute.type
    except (ValueError, OverflowError):
        return attribute.text


def _of_value(value: object) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _of_value(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_of_value, value))
    if hasattr(value, "tobytes"):
        from ir.builtin.dense import digest

        return digest(value)  # type: ignore[arg-type]
    return repr(value)


class Matching:
    def __init__(self, before: Module, after: Module) -> None:
        self.old, self.new = Side(before), Side(after)
        self.forward: dict[Op | Value, Op | Value] = {}  # ops, and blocks' arguments
        self.backward: dict[Op | Value, Op | Value] = {}
        self._fresh: deque[tuple[Op | Value, Op | Value]] = deque()
        self._pair_by(lambda side, op: (side.homes[op], name.text) if (name := op.attributes.get("sym_name")) else None)
        self._rename_homes()
        for hashes_of in (Side.ancestries, Side.progenies):
            hashes = hashes_of(self.old) | hashes_of(self.new)
            self._pair_by(lambda side, op: (side.homes[op], hashes[op]))  # noqa: B023  (used at once)
        self._spread()
        self._pair_by(lambda side, op: (side.homes[op], op.label, op.name) if op.label else None)
        self._spread()
        self._pair_by(lambda side, op: (side.homes[op], side.local[op]), in_order=True)

    def _rename_homes(self) -> None:
        """Functions whose names differ pair up in order, if their types agree."""
        self._pair_by(
            lambda side, op: (op.name, op.get("function_type")) if "sym_name" in op.attributes else None,
            in_order=True,
            spreads=False,
        )
        renamed = {
            (*self.new.homes[new], new.attributes["sym_name"].text): (
                *self.old.homes[old],
                old.attributes["sym_name"].text,
            )
            for old, new in self.forward.items()
            if isinstance(old, Op) and isinstance(new, Op)
        }
        self.new.homes = {op: renamed.get(home, home) for op, home in self.new.homes.items()}

    def _pair_by(self, key: Callable[[Side, Op], Hashable], in_order: bool = False, spreads: bool = True) -> None:
        """Pair ops that share a key with no other or, `in_order`, with any."""
        groups: dict[Hashable, tuple[list[Op], list[Op]]] = defaultdict(lambda: ([], []))
        for number, (side, paired) in enumerate(((self.old, self.forward), (self.new, self.backward))):
            for op in side.units:
                if op not in paired and (found := key(side, op)) is not None:
                    groups[found][number].append(op)
        for olds, news in groups.values():
            if in_order or len(olds) == len(news) == 1:
                free = (op for op in news if op not in self.backward)
                for old in olds:
                    if (
                        old not in self.forward
                        and (new := next(free, None))
                        and self._pair(old, new)
                        and in_order
                        and spreads
                    ):
                        self._spread()

    def _pair(self, old: Op | Value, new: Op | Value) -> bool:
        if old in self.forward or new in self.backward or type(old) is not type(new):
            return False
        if isinstance(old, Op) and isinstance(new, Op):
            if old.name != new.name or old not in self.old.homes or new not in self.new.homes:
                return False
            if old.regions:
                self._pair_arguments(old, new)
        self.forward[old], self.backward[new] = new, old
        self._fresh.append((old, new))
        return True

    def _pair_arguments(self, old: Op, new: Op) -> None:
        """By position, if there are as many. Otherwise their uses will tell."""
        blocks = ([block for region in op.regions for block in region.blocks] for op in (old, new))
        for ours, theirs in zip(*blocks, strict=False):
            if len(ours.arguments) == len(theirs.arguments):
                for pair in zip(ours.arguments, theirs.arguments, strict=True):
                    self._pair(*pair)

    def _spread(self) -> None:
        gaps: list[tuple[Op | Value, Op | Value]] = []
        while self._fresh or gaps:
            if not self._fresh:  # only once nothing plainer is left
                self._step_over(*gaps.pop())
                continue
            old, new = self._fresh.popleft()
            if isinstance(old, Op) and isinstance(new, Op):
                for ours, theirs in zip(self.old.operands[old], self.new.operands[new], strict=False):
                    a, b = ours.producer or ours, theirs.producer or theirs
                    if not self._pair(a, b) and a not in self.forward and b not in self.backward:
                        gaps.append((a, b))
            self._pair_users(self.old.users.get(old, ()), self.new.users.get(new, ()))

    def _pair_users(self, ours: Iterable[tuple[Op, int]], theirs: Iterable[tuple[Op, int]]) -> None:
        olds = [(op, at) for op, at in ours if op not in self.forward]
        news = [(op, at) for op, at in theirs if op not in self.backward] if olds else []
        for is_exact in (True, False) if news else ():
            waiting: dict[Hashable, deque[Op]] = defaultdict(deque)
            for op, at in news:
                if op not in self.backward:
                    waiting[self.new.local[op] if is_exact else op.name, at].append(op)
            for op, at in olds:
                if op not in self.forward and (candidates := waiting[self.old.local[op] if is_exact else op.name, at]):
                    self._pair(op, candidates.popleft())

    def _step_over(self, old: Op | Value, new: Op | Value) -> None:
        """Of two unlike producers, one may have been put in or taken out, or may stand in for the other."""
        ours, theirs = (
            [value.producer or value for value in side.operands.get(op, ())] if isinstance(op, Op) else []
            for side, op in ((self.old, old), (self.new, new))
        )
        guesses = [*((old, b) for b in theirs), *((a, new) for a in ours), *zip_longest(ours, theirs)]
        any(self._pair(a, b) for a, b in guesses if isinstance(a, Op) and isinstance(b, Op))
