"""Follows ops through the passes of a log. It reads only those that changed their functions, when asked."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from explorer.diff.lineage import Lineage
from explorer.diff.locations import Location, Locations
from explorer.formatting import counted
from explorer.rewriting.logs.listing import Pass
from explorer.rewriting.logs.symbol_texts import name_of
from ir.analysis.symbols import symbol_of
from ir.core import Op
from ir.dialects.computations import computation_of
from ir.dialects.traits import Trait
from ir.files.modules import Modules
from ir.module import Module
from ir.text.source import InputError, Problem

_CACHED_PASSES = 32
_MOST_NAMED = 3
_BEFORE, _AFTER = 0, 1


class Log(Protocol):
    """A Log is what following needs of a timeline."""

    dumps: Modules
    every_pass: list[Pass]

    def sides(self, of: Pass) -> tuple[Module, Module]: ...

    def changed_sides(self, of: Pass) -> tuple[Module, Module]: ...


class Place(NamedTuple):
    """A Place finds an op in any module that has the same version of its symbol."""

    symbol: str
    version: int  # It hashes the symbol's ops, which also tells it from one of that name in another module.
    number: int  # It counts the symbol's ops in preorder.
    name: str


Places = tuple[Place, ...]  # The first is the one that best stands for them all.


def places_in(module: Module) -> dict[Op, Place]:
    members: dict[tuple[Op | None, str], list[Op]] = defaultdict(list)
    for top in _symbols_in(module.op):
        members[top.parent, symbol_of(top, module)] += top.walk()
    places = {}
    for (_, symbol), ops in members.items():
        version = hash(tuple((op.name, *(value.type.shape for value in op.results)) for op in ops))
        places.update({op: Place(symbol, version, number, op.name) for number, op in enumerate(ops)})
    return places


def _symbols_in(scope: Op) -> Iterator[Op]:
    for op in scope.children():
        if not op.has_trait(Trait.FUNCTION) and any(inner.has_trait(Trait.MODULE) for inner in op.walk()):
            yield from _symbols_in(op)
        else:
            yield op


def _changed_names(of: Pass) -> set[str]:
    return set(map(name_of, of.changes[0].paths)) if of.changed else set()


class Fate(NamedTuple):
    """A Fate is what one pass did to the ops that are followed. If a side has none of them, `loss` says why."""

    before: Places
    after: Places
    is_touched: bool = False
    loss: str = ""

    def __str__(self) -> str:
        if self.loss:
            return self.loss
        if not self.is_touched:
            return "this pass left it as it was"
        before, after = _summary(self.before), _summary(self.after)
        return f"this pass changed {before}" if before == after else f"{before} became {after}"


class _Relation(NamedTuple):
    """A _Relation is one side of a lineage, by places, so that it keeps no module alive."""

    versions: set[int]  # These are of the symbols that the pass changed.
    relatives: dict[Place, Places]
    untouched: set[Place]
    unrelated: set[Place]


class Follower:
    """A Follower works out the lineage of each pass, for all the trails of a timeline."""

    def __init__(self, timeline: Log) -> None:
        self.timeline = timeline
        self._changes: dict[str, list[int]] = defaultdict(list)  # These dumps changed each symbol.
        for each in timeline.every_pass:
            for symbol in _changed_names(each):
                self._changes[symbol].append(each.number)
        self.relations = lru_cache(_CACHED_PASSES)(self._relate)
        self._locations_in = lru_cache(4)(self._read_locations)

    def follow(self, ops: Op | Iterable[Op], start: Pass) -> Trail:
        ops = [ops] if isinstance(ops, Op) else list(ops)
        before, after = map(places_in, self.timeline.sides(start))
        if strangers := [op for op in ops if op not in before and op not in after]:
            after |= self._places_in_copy(strangers, after.values(), start)
        return Trail(self, start, [before[op] for op in ops if op in before], [after[op] for op in ops if op in after])

    def _places_in_copy(self, ops: list[Op], known: Iterable[Place], start: Pass) -> dict[Op, Place]:
        """Finds ops that belong to another reading of a pass's dump."""
        dump = self.timeline.dumps.fresh(start.number, recover=True)
        root = [ops[0], *ops[0].ancestors()][-1]
        is_copy = [(op.name, op.start) for op in root.walk()] == [(op.name, op.start) for op in dump.walk()]
        places = places_in(Module(root, dump.source, dump.syntax)) if is_copy else {}
        if not {places.get(op) for op in ops} <= set(known):
            message = f"expected ops of dump {start.number} or of its pass's sides, inside a function or another symbol"
            raise InputError(Problem(message, self.timeline.dumps.name))
        return places

    def _relate(self, of: Pass) -> tuple[_Relation, _Relation]:
        sides = self.timeline.changed_sides(of)
        before, after = map(places_in, sides)
        earlier = {symbol: self._last_change(symbol, of.number) for symbol in _changed_names(of)}
        locations = self._locations(after, lambda symbol: of.number)
        if locations:
            locations |= self._locations(before, earlier.get)
        lineage = Lineage(*sides, locations)
        return _relation(lineage, before, after), _relation(lineage, after, before)

    def _last_change(self, symbol: str, number: int) -> int | None:
        numbers = self._changes[symbol]
        position = bisect_left(numbers, number)
        return numbers[position - 1] if position else None

    def _locations(self, places: dict[Op, Place], dump_of: Callable[[str], int | None]) -> dict[Op, Location]:
        """Finds the locations of some ops in the dumps that they are from, since a side's text has no aliases."""
        found = {}
        for op, place in places.items():
            number = dump_of(place.symbol) if op.location else None
            if number is not None and (location := self._locations_in(number).get(place)):
                found[op] = location
        return found

    def _read_locations(self, number: int) -> dict[Place, Location]:
        dump = self.timeline.dumps.fresh(number, recover=True)
        locations = Locations(dump)
        return {place: locations.of(op) for op, place in places_in(dump).items()}


def _relation(lineage: Lineage, own: dict[Op, Place], other: dict[Op, Place]) -> _Relation:
    relatives = {
        place: tuple(other[relative] for relative in lineage.relatives[op] if relative in other)
        for op, place in own.items()
        if op in lineage.relatives
    }
    untouched, unrelated = ({own[op] for op in ops if op in own} for ops in (lineage.untouched, lineage.unrelated))
    return _Relation({place.version for place in own.values()}, relatives, untouched, unrelated)


class Trail:
    """A Trail is the way of some ops through a log, in both directions from the pass where they were picked."""

    def __init__(self, follower: Follower, start: Pass, before: Sequence[Place], after: Sequence[Place]) -> None:
        self._follower, self.start = follower, start
        self._picked = tuple(before), tuple(after)
        self._fates: dict[int, Fate] = {}  # These are by the number of the dump, and unbroken around the start.

    def __repr__(self) -> str:
        return f"<trail of {self.title}, from dump {self.start.number}>"

    @property
    def title(self) -> str:
        return _summary(self._picked[_AFTER] or self._picked[_BEFORE])

    @property
    def is_complete(self) -> bool:
        """Says whether it has been followed through every pass."""
        return len(self._fates) == len(self._follower.timeline.every_pass)

    def ops(self, of: Pass, before: bool = False) -> list[Op]:
        """Returns the ops in `timeline.sides(of)`: as the pass left them or, with `before`, as it got them."""
        side = _BEFORE if before else _AFTER
        by_place = {place: op for op, place in places_in(self._follower.timeline.sides(of)[side]).items()}
        fate = self.fate(of)
        return [by_place[place] for place in (fate.before, fate.after)[side] if place in by_place]

    def fate(self, of: Pass, is_stopped: Callable[[], bool] = lambda: False) -> Fate:
        """Says what a pass did to the ops. It goes through all the passes between, unless it has done so before."""
        if of.number not in self._fates:
            direction = 1 if of.number >= self.start.number else -1
            for each, _ in self._walk(direction):
                if each is of:
                    break
                if is_stopped():
                    return Fate((), (), loss="following it was cancelled")
        return self._fates[of.number]

    def touches(self, is_stopped: Callable[[], bool] = lambda: False) -> list[Pass]:
        """Returns the passes that made, changed or erased any of the ops, in order. If stopped, it gives some."""
        found = {each for direction in (1, -1) for each in self._touches(direction, is_stopped)}
        return sorted(found, key=lambda each: each.number)

    def next_touch(self, of: Pass, direction: int, is_stopped: Callable[[], bool] = lambda: False) -> Pass | None:
        """Returns the nearest pass after one, or with a `direction` of -1 before it, that touched the ops."""
        self.fate(of, is_stopped)
        every_pass = self._follower.timeline.every_pass
        for each in every_pass[self._position(of) :: direction][1:]:
            if is_stopped():
                break
            if (self._fates.get(each.number) or self._extend(each)).is_touched:
                return each
        return None

    def _touches(self, direction: int, is_stopped: Callable[[], bool]) -> Iterator[Pass]:
        known = set(self._fates)
        for each, fate in self._walk(direction):
            if fate.is_touched:
                yield each
            if each.number not in known and is_stopped():  # So a call that is stopped at once still gets further.
                return

    def _position(self, of: Pass) -> int:
        return bisect_left(self._follower.timeline.every_pass, of.number, key=lambda each: each.number)

    def _walk(self, direction: int) -> Iterator[tuple[Pass, Fate]]:
        for each in self._follower.timeline.every_pass[self._position(self.start) :: direction]:
            yield each, self._fates.get(each.number) or self._extend(each)

    def _extend(self, to: Pass) -> Fate:
        """Works out the fate at the start, or at a pass whose neighbour towards the start has one."""
        if to is self.start:
            fate = self._first_fate()
        else:
            is_later = to.number > self.start.number
            nearer = self._follower.timeline.every_pass[self._position(to) + (-1 if is_later else 1)]
            known = self._fates[nearer.number]
            places = known.after if is_later else known.before
            fate = self._cross(to, places, _BEFORE if is_later else _AFTER) if places else Fate((), (), loss=known.loss)
        self._fates[to.number] = fate
        return fate

    def _first_fate(self) -> Fate:
        fates = [self._cross(self.start, self._picked[side], side) for side in (_AFTER, _BEFORE) if self._picked[side]]
        before = tuple(dict.fromkeys(place for fate in fates for place in fate.before))
        after = tuple(dict.fromkeys(place for fate in fates for place in fate.after))
        loss = "" if before and after else next((fate.loss for fate in fates), "no op is followed")
        return Fate(before, after, any(fate.is_touched for fate in fates), loss)

    def _cross(self, of: Pass, places: Places, side: int) -> Fate:
        """Takes some ops from one side of a pass to the other."""
        changed = {place.symbol for place in places} & _changed_names(of)
        if not changed:
            return Fate(places, places)
        if of.is_first or (side == _AFTER and not changed.isdisjoint(map(name_of, of.changes[0].unseen))):
            if side == _BEFORE:
                return Fate(places, places)
            return Fate((), places, loss=f"#{of.number} is the first dump that shows it")
        relation = self._follower.relations(of)[side]
        by_name = of.changes[0].after.history.by_name
        unique = {name for name in changed if len(by_name.get(name, ())) == 1}
        affected = {place for place in places if place.symbol in unique or place.version in relation.versions}
        found = (relation.relatives.get(place, ()) if place in affected else (place,) for place in places)
        others = tuple(sorted(dict.fromkeys(other for each in found for other in each), key=_prominence))
        loss = "" if others else _loss(of, side, relation.unrelated.issuperset(affected))
        sides = (places, others) if side == _BEFORE else (others, places)
        return Fate(*sides, not relation.untouched.issuperset(affected), loss)


def _loss(of: Pass, side: int, is_sure: bool) -> str:
    dump = f"dump #{of.number}"
    if side == _AFTER:
        return f"it is new in {dump}" if is_sure else f"what it was before {dump} is not known"
    if is_sure:
        return f"it was erased, or folded into other ops, in {dump}"
    return f"what it became in {dump} is not known"


def _prominence(place: Place) -> bool:
    """Sorts an op that computes before those that loop, load and store for it."""
    return not computation_of(place.name)


def _summary(places: Collection[Place]) -> str:
    counts = Counter(place.name for place in places)
    names = [name if count == 1 else f"{count} × {name}" for name, count in counts.items()]
    rest = sum(list(counts.values())[_MOST_NAMED:])
    return ", ".join(names[:_MOST_NAMED]) + (f" and {counted(rest, 'more op')}" if rest else "")
