"""Says which pass made the change that a dump shows, which need not be the pass that its header names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.rewriting.logs.headers import Header, is_inliner
from explorer.rewriting.logs.symbol_texts import SymbolPath, holds

NO_DUMP = "a pass that left no dump"


class Event(NamedTuple):
    """An Event is the start or the end of a pass, as one dump records it."""

    header: Header
    place: SymbolPath  # The pass runs on this symbol.
    paths: Sequence[SymbolPath]  # The dump shows a change in these.


class Author(NamedTuple):
    """An Author is the pass that made a change."""

    name: str = ""  # It is empty if the pass left no dump.
    place: SymbolPath = ()  # It ran on this symbol.
    others: tuple[str, ...] = ()  # The log does not rule out that one of these made the change.

    @property
    def doubt(self) -> str:
        return f"the change may also be the work of {' or of '.join(self.others)}" if self.others else ""


def authors_of(events: Sequence[Event]) -> Iterator[Author]:
    """Yields the author of each dump's change."""
    ends, inliners = _ends(events), _later_inliners(events)
    announced = set(ends.values())
    running: list[int] = []  # These passes have started, and a later dump shows their end.
    latest: dict[SymbolPath, int] = {}
    for number, event in enumerate(events):
        running = [start for start in running if ends[start] > number]
        around = [events[start] for start in running if holds(events[start].place, event.place)]
        if event.header.moment != "Before":
            # With no dump from its start, a nested pass's dump also has what the pass around it did until then.
            outer = around[-1] if around else inliners.get(number)
            others = (outer.header.pass_name,) if outer and number not in announced else ()
            yield Author(event.header.pass_name, event.place, others)
        elif around:
            yield Author(around[-1].header.pass_name, around[-1].place)
        else:
            unended = {start for path in event.paths for start in _unended(path, latest, events) if start not in ends}
            yield _likeliest(event, [events[start] for start in sorted(unended, reverse=True)])
        latest[event.place] = number
        if number in ends:
            running.append(number)


def _ends(events: Sequence[Event]) -> dict[int, int]:
    """Maps the dump before each pass to the dump after it. Threads interleave the runs of a pass on several places."""
    ends = {}
    started = defaultdict[str, dict[SymbolPath, int]](dict)
    for number, (header, place, _) in enumerate(events):
        starts = started[header.pass_name]
        if header.moment == "Before":
            starts.pop(place, None)
            starts[place] = number
        elif place in starts:
            ends[starts.pop(place)] = number
        elif starts and next(reversed(starts.values())) == number - 1:  # The pass has renamed its symbol.
            ends[starts.popitem()[1]] = number
    return ends


def _later_inliners(events: Sequence[Event]) -> dict[int, Event]:
    """Finds the dumps that an inliner may have run, which are those of inner ops that lead up to its own dump."""
    found = {}
    inliner = None
    for number, event in reversed(list(enumerate(events))):
        if inliner and inliner.place != event.place and holds(inliner.place, event.place):
            found[number] = inliner
        elif event.header.moment == "After" and is_inliner(event.header.pass_name):
            inliner = event
        else:
            inliner = None
    return found


def _unended(path: SymbolPath, latest: dict[SymbolPath, int], events: Sequence[Event]) -> list[int]:
    """Returns the passes that may have been at work on a symbol since its last dump."""
    starts: list[int] = []
    newest = -1
    for length in range(len(path) + 1):
        number = latest.get(path[:length], -1)
        if number <= newest:
            continue  # A later dump of an op around this one shows that its pass was over.
        newest = number
        if events[number].header.moment == "Before":
            # A pass was over when a later one started on an inner op, unless it runs passes itself.
            starts = [*(start for start in starts if is_inliner(events[start].header.pass_name)), number]
    return starts


def _likeliest(event: Event, unended: list[Event]) -> Author:
    """Chooses among passes whose end the log never shows, which are given newest first."""
    if not unended:
        return Author()
    if unended[0].header.pass_name == event.header.pass_name:  # An inliner repeats its passes after it inlines.
        unended = sorted(unended, key=lambda each: not is_inliner(each.header.pass_name))
    name, *others = dict.fromkeys(each.header.pass_name for each in unended)
    return Author(name, unended[0].place, (*others, NO_DUMP))
