"""The added, removed and changed ops between two modules."""

from collections.abc import Iterator
from typing import NamedTuple

from explorer.diff.matching import Matching, fingerprint
from explorer.formatting import shortened
from explorer.graph.stubs import is_leaf, sole_op
from ir.core import Op, Value
from ir.module import Module, collector_paused


class Change(NamedTuple):
    before: Op | None
    after: Op | None
    details: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return "added" if self.before is None else "removed" if self.after is None else "changed"


class Diff:
    def __init__(self, before: Module, after: Module) -> None:
        self.before, self.after = before, after
        with collector_paused():
            self.matching = Matching(before, after)
            self.changes = list(self._changes())

    def _changes(self) -> Iterator[Change]:
        """In the order of the newer text. A removed op comes after the twin of the op that it followed."""
        matching = self.matching
        removed: dict[Op | Value | None, list[Op]] = {}
        last = None
        for op in matching.old.units:
            if op in matching.forward:
                last = matching.forward[op]
            else:
                removed.setdefault(last, []).append(op)
        yield from (Change(op, None) for op in removed.get(None, ()))
        for op in matching.new.units:
            if not isinstance(twin := matching.backward.get(op), Op):
                yield Change(None, op)
            elif details := tuple(self._details(twin, op)):
                yield Change(twin, op, details)
            yield from (Change(gone, None) for gone in removed.get(op, ()))

    def _details(self, old: Op, new: Op) -> Iterator[str]:
        matching = self.matching
        if matching.old.local[old] != matching.new.local[new]:
            for name in {**old.attributes, **new.attributes}:
                ours, theirs = old.attributes.get(name), new.attributes.get(name)
                if not (ours and theirs and fingerprint(ours) == fingerprint(theirs)):
                    yield f"{name}: {ours or 'absent'} → {theirs or 'absent'}"
            if (types := [[value.type for value in op.results] for op in (old, new)])[0] != types[1]:
                yield " → ".join(shortened(", ".join(map(str, side)), 80) for side in types)
            if (bodies := [inner.name if is_leaf(op) and (inner := sole_op(op)) else "a region" for op in (old, new)])[
                0
            ] != bodies[1]:
                yield " → ".join(bodies)
        olds, news = matching.old.operands[old], matching.new.operands[new]
        if len(olds) != len(news):
            yield f"{len(olds)} operands → {len(news)}"
        for position, (a, b) in enumerate(zip(olds, news, strict=True) if len(olds) == len(news) else ()):
            twin = matching.forward.get(a.producer or a)
            # An operand that comes from an added op, or came from a removed one, is told by that op.
            is_told = (a.producer and twin is None) or (b.producer and b.producer not in matching.backward)
            if (
                not is_told
                and (twin is not (b.producer or b) or _place(a) != _place(b))
                and (twin or b in matching.backward or b.producer)
            ):
                yield f"operand {position}: {a.name} → {b.name}"
        if len(old.controls) != len(new.controls):
            yield f"{len(old.controls)} control inputs → {len(new.controls)}"


def _place(value: Value) -> int:
    return value.producer.results.index(value) if value.producer else 0
