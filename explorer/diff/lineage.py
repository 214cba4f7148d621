"""Says which ops of one module a pass made from which ops of another. An op may become several, and several one.

A diff pairs ops of one name, and pairs what is left in order so as to be short. A lineage pairs ops across dialects,
and leaves an op alone where the evidence is not clear. It first matches ops by a series of keys, the surest first. Then
it links the ops around the matches: the loops, loads and stores that a payload op has gained or lost.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import takewhile
from math import inf

from explorer.diff.bodies import hidden_ops
from explorer.diff.dataflow import Dataflow, Node
from explorer.diff.locations import UNKNOWN, Location
from ir.analysis.effects import is_erasable
from ir.analysis.subgraph import is_definition
from ir.core import Block, Op
from ir.dialects.traits import Trait
from ir.module import Module, gc_paused

_Key = Callable[[Node], Hashable]  # A node whose key is None is left out.
_MOST_ROUNDS = 12
_MOST_SHARING = 400  # A location that more pairs of unmatched ops share says too little about any of them.


class Lineage:
    """A Lineage relates the ops of two modules, in both directions.

    An op in `relatives` leads to those of the other side. One that is not is either `unrelated` for sure, because all
    that stands in its place is accounted for, or else its relatives are unknown.
    """

    def __init__(self, before: Module, after: Module, locations: Mapping[Op, Location] = {}) -> None:
        self.relatives: dict[Op, dict[Op, None]] = {}
        self.untouched: set[Op] = set()
        self.unrelated: set[Op] = set()
        with gc_paused():
            kept = before.functions().keys() & after.functions().keys()
            self._old, self._new = Dataflow(before, kept).nodes, Dataflow(after, kept).nodes
            self._matches: dict[Node, list[Node]] = {}  # A match is the same op, or the same computation.
            self._links: dict[Node, dict[Node, None]] = defaultdict(dict)  # These include the matches.
            self._places = self._shared_locations(locations)
            self._match_all()
            self._link_all()
            self._conclude()

    # Matching

    def _shared_locations(self, locations: Mapping[Op, Location]) -> dict[Node, frozenset[Location]]:
        """Gives each op the locations of the older module that it has, or that its own is made of."""
        if not locations:
            return {}
        places = {node: frozenset(locations.get(node.op, UNKNOWN).members()) for node in self._old}
        known = frozenset[Location]().union(*places.values())
        places |= {node: frozenset(locations.get(node.op, UNKNOWN).origins(known)) for node in self._new}
        return {node: found for node, found in places.items() if found}

    def _match_all(self) -> None:
        self._match_by(lambda node: node.op.label or (is_definition(node.op) and node.op.get("sym_name")) or None)
        slices, flows = self._slice_hashes(), self._flow_hashes()  # No match colours these, so duplicates are equal.
        if self._places:
            for key in (slices.get, lambda node: node.text, lambda node: node.computation or node.op.name):
                self._match_by(self._at_one_location(key))
        self._match_by(slices.get, merges=True)
        uses = self._use_hashes()
        self._match_by(lambda node: (flows[node], uses[node]) if node in flows else None)
        self._match_by(flows.get, merges=True)
        self._match_sources()
        self._match_by(_constant)
        for _ in range(_MOST_ROUNDS):
            count = len(self._matches)
            self._match_by(self._holder)
            self._match_by(self._flow_hashes().get)
            self._match_sources()
            self._match_by(self._slice_hashes().get)
            for key in (_neighbourhood, self._same_text, _payload, self._moved, self._same_movement, self._movement):
                self._match_by(self._between_matches(key))
            self._match_by(self._between_matches(self._store))
            if count == len(self._matches):  # Fusion moves and duplicates payload ops.
                self._match_by(self._flow_hashes().get, merges=True)
                self._match_by(_neighbourhood, most=1)
            if count == len(self._matches):
                self._match_by(_payload, most=1)
            if count == len(self._matches):
                break

    def _match_by(self, key: _Key, merges: bool = False, most: float = inf) -> None:
        """Matches the ops of a key in order, if each side has as many. With `merges`, one also matches several."""
        buckets: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for side, nodes in enumerate((self._old, self._new)):
            for node in nodes:
                if (merges or node not in self._matches) and (found := key(node)) is not None:
                    buckets[node.scope, found][side].append(node)
        for all_old, all_new in buckets.values():
            old, new = self._unmatched(all_old), self._unmatched(all_new)
            if len(old) == len(new) <= most:
                pairs = list(zip(old, new, strict=True))
                if not any(self._are_apart(*pair) for pair in pairs):
                    self._match(pairs)
            elif merges and len(all_new) == 1:
                self._match((node, all_new[0]) for node in old if _may_be_merged(node))
            elif merges and len(all_old) == 1:
                self._match((all_old[0], node) for node in new if not self._are_apart(all_old[0], node))

    def _match_sources(self) -> None:
        """Matches the sources of matched ops where only one computes a given thing, and then theirs in turn."""
        for old in reversed(self._old):
            for new in self._matches.get(old, ()) if old.computation else ():
                sides = [self._unmatched(each for each in one.sources if isinstance(each, Node)) for one in (old, new)]
                for computation in {node.computation for node in sides[0]}:
                    ones, others = ([node for node in side if node.computation == computation] for side in sides)
                    if len(ones) == len(others) == 1 and not self._are_apart(ones[0], others[0]):
                        self._match([(ones[0], others[0])])

    def _match(self, pairs: Iterable[tuple[Node, Node]]) -> None:
        for old, new in pairs:
            self._matches.setdefault(old, []).append(new)
            self._matches.setdefault(new, []).append(old)
            self._link(old, new)

    def _unmatched(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node not in self._matches]

    def _are_apart(self, old: Node, new: Node) -> bool:
        """Says whether the locations of two ops, or the matched ops that their data comes from, speak against them."""
        if old in self._places and new in self._places:
            return self._places[old].isdisjoint(self._places[new])
        if not (old.computation and new.computation):
            return False
        if _has_other_constants(old, new) and any(user.computation == old.computation for user in old.users):
            return True  # A chain such as `(x + 1) + 2` may have been folded, and the new op then stands for its end.
        if any(isinstance(each, Node) and each not in self._matches for each in old.sources | new.sources):
            return False
        known, other = self._source_names(old), self._source_names(new)
        return bool(known and other) and known.isdisjoint(other)

    def _name(self, node: Node) -> int:
        """Returns a number that a matched op shares with its matches on the other side."""
        other = self._matches[node][0]
        return min(id(each) for each in (*self._matches[node][:1], *self._matches[other][:1]))

    def _source_names(self, node: Node) -> frozenset[Hashable]:
        return frozenset(self._source_name(source) for source in node.sources)

    def _source_name(self, source: Node | Hashable) -> Hashable:
        if not isinstance(source, Node):
            return source
        return self._name(source) if source in self._matches else source.computation

    # Keys

    def _slice_hashes(self) -> dict[Node, int]:
        """Hashes the text of each op with all that it depends on, as far as the matched ops."""
        hashes: dict[Node, int] = {}
        seen_as: dict[Node | None, int] = {None: 0}
        for node in (*self._old, *self._new):
            # Python hashes -1 as it does -2, and those are the first two block arguments.
            inputs = [(seen_as[producer], 2 * position) for producer, position in node.inputs]
            holder = seen_as[node.parent] if node.parent and not node.op.results else 0
            hashes[node] = hash((node.text, node.content, holder, *inputs))
            seen_as[node] = self._name(node) if node in self._matches else hashes[node]
        return hashes

    def _flow_hashes(self) -> dict[Node, int]:
        """Hashes what each payload op computes with where its data comes from, as far as the matched ops."""
        hashes: dict[Node, int] = {}
        seen_as: dict[Node | Hashable, Hashable] = {}
        for node in (*self._old, *self._new):
            if node.computation:
                sources = frozenset(
                    seen_as.get(each, None if isinstance(each, Node) else each) for each in node.sources
                )
                hashes[node] = hash((node.computation, sources))
                seen_as[node] = self._name(node) if node in self._matches else hashes[node]
        return {node: found for node, found in hashes.items() if node.sources}

    def _use_hashes(self) -> dict[Node, int]:
        """Hashes what each payload op computes with all that is computed from it."""
        users: dict[Node | Hashable, set[int]] = defaultdict(set)
        hashes = {}
        for node in reversed((*self._old, *self._new)):
            if node.computation:
                hashes[node] = hash((node.computation, frozenset(users[node])))
                for source in node.sources:
                    users[source].add(hashes[node])
        return hashes

    def _at_one_location(self, key: _Key) -> _Key:
        return lambda node: (self._places[node], key(node)) if node in self._places else None

    def _holder(self, node: Node) -> Hashable:
        """Returns an op's name with the matched payload ops that it holds."""
        payload = frozenset(
            self._name(each) for each in self._inside(node) if each.computation and each in self._matches
        )
        return (node.op.name, payload) if payload else None

    def _same_text(self, node: Node) -> Hashable:
        return node.text, node.content, self._home(node), self._source_names(node)

    def _moved(self, node: Node) -> Hashable:
        """Returns an op's text and sources, whatever op is around it."""
        if node.op.regions or not node.inputs or node.op.has_trait(Trait.RETURN_LIKE):
            return None
        return node.text, self._source_names(node)

    def _same_movement(self, node: Node) -> Hashable:
        found = self._movement(node)
        return found and (found, node.op.name)

    def _movement(self, node: Node) -> Hashable:
        """Returns the data that an op moves and the shape that it gives it, if it holds nothing that is matched."""
        if node.computation or node.op.has_trait(Trait.CONSTANT_LIKE) or not (home := self._home(node)):
            return None
        if any(each in self._matches for each in self._inside(node)):
            return None
        if node.shape is None:
            return home, node.op.name
        return home, node.shape, bool(node.op.operands or node.op.regions), self._source_names(node)

    def _store(self, node: Node) -> Hashable:
        """Returns the data that an op writes and the shape of its buffer, whatever op is around it."""
        if node.op.results or node.op.regions or not (node.shape and node.sources):
            return None
        return node.shape, self._source_names(node)

    def _home(self, node: Node) -> Hashable:
        """Names the op around an op, or returns None if that has no match of its own kind."""
        holder = next((each for each in node.ancestors() if not each.op.has_trait(Trait.CALL)), None)
        if holder is None or is_definition(holder.op):
            return "function"
        return self._name(holder) if self._is_kept(holder) else None

    def _is_kept(self, node: Node) -> bool:
        return node in self._matches and self._matches[node][0].op.name == node.op.name

    def _inside(self, node: Node) -> list[Node]:
        is_old = node.number < len(self._old) and self._old[node.number] is node
        return (self._old if is_old else self._new)[node.number + 1 : node.end]

    def _between_matches(self, key: _Key) -> _Key:
        """Narrows a key to the ops that lie between the same two matched ops."""
        gaps = self._gaps()
        return lambda node: None if (found := key(node)) is None else (gaps[node], found)

    def _gaps(self) -> dict[Node, int]:
        """Numbers the runs of unmatched ops between the matches that have kept their order."""
        pairs = [(old, self._matches[old][0]) for old in self._old if old in self._matches and old.inputs]
        pairs = [pair for pair in pairs if len(self._matches[pair[0]]) == len(self._matches[pair[1]]) == 1]
        anchors = [pairs[position] for position in _longest_rise([new.number for _, new in pairs])]
        gaps = {}
        for side, nodes in enumerate((self._old, self._new)):
            numbers = [pair[side].number for pair in anchors]
            gaps.update({node: bisect_left(numbers, node.number) for node in self._unmatched(nodes)})
        return gaps

    # Linking

    def _link(self, one: Node, other: Node) -> None:
        self._links[one][other] = self._links[other][one] = None

    def _link_all(self) -> None:
        self._link_by_location()
        pairs = [(old, new) for old in self._old for new in self._matches.get(old, ())]
        for old, new in pairs:
            self._link_holders(old, new)
        for old, new in pairs:
            self._link_operands(old, new)
        self._link_branches()
        for old, new in pairs:
            self._link_replacements(old, new)
        for nodes in (self._old, self._new):
            for node in nodes:
                if node not in self._links and node.parent and self._is_replaced(node.parent):
                    self._link_like_holder(node, list(self._links[node.parent]))

    def _link_like_holder(self, node: Node, others: list[Node]) -> None:
        """Links an op to what has replaced the op around it. Branches stand only for that op and its terminators."""
        if node.op.has_trait(Trait.TERMINATOR) or not any(other.op.successors for other in others):
            for other in others:
                if other.op.regions or not self._is_kept(other):
                    self._link(node, other)

    def _link_by_location(self) -> None:
        """Links the unmatched ops of each location. If all its old ops are matched, its new ops come from those."""
        sharing: dict[Location, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for side, nodes in enumerate((self._old, self._new)):
            for node in nodes:
                for place in self._places.get(node, ()):
                    sharing[place][side].append(node)
        for all_old, all_new in sharing.values():
            old = _outermost(self._unmatched(all_old) or all_old)
            new = self._unmatched(all_new) if not any(each.op.has_trait(Trait.CALL) for each in old) else all_new
            if len(old) == 1 or len(old) * len(new) <= _MOST_SHARING:
                for one in old:
                    for other in new:
                        if not is_definition(one.op):
                            self._link(one, other)

    def _link_holders(self, old: Node, new: Node) -> None:
        """Links the unmatched ops around a match: with each other or, where one side has none, with the match."""
        old_holders, new_holders = self._lost_holders(old), self._lost_holders(new)
        if len(old_holders) == len(new_holders):
            pairs = list(zip(old_holders, new_holders, strict=True))
        elif old_holders and new_holders:
            pairs = [(one, other) for one in old_holders for other in new_holders]
        elif new_holders:
            pairs = [(old, holder) for holder in new_holders if old.text != new.text or old.op.regions]
        else:
            pairs = [(holder, new) for holder in old_holders if old.text != new.text]
        pairs += [(call, new) for call in self._lost_calls(old)] + [(old, call) for call in self._lost_calls(new)]
        for pair in pairs:
            self._link(*pair)

    def _lost_holders(self, node: Node) -> list[Node]:
        around = takewhile(lambda each: each not in self._matches and not is_definition(each.op), node.ancestors())
        return [each for each in around if not each.op.has_trait(Trait.CALL)]

    def _lost_calls(self, node: Node) -> list[Node]:
        return [each for each in node.ancestors() if each.op.has_trait(Trait.CALL) and each not in self._matches]

    def _link_operands(self, old: Node, new: Node) -> None:
        """Links an op whose region is gone to the ops that now give what its block arguments gave, such as loads."""
        for (holder, position), (producer, result) in zip(old.inputs, new.inputs, strict=False):
            is_lost_argument = holder and position < 0 and self._is_replaced(holder)
            if holder and is_lost_argument and producer and result >= 0 and producer.inputs:
                if producer not in self._matches:
                    self._link(holder, producer)

    def _link_replacements(self, old: Node, new: Node) -> None:
        """Links two ops that nothing else accounts for, if they give one operand of a match from the same data."""
        if old.op.name == new.op.name and len(old.inputs) == len(new.inputs):
            for (one, position), (other, new_position) in zip(old.inputs, new.inputs, strict=True):
                if one and other and position == new_position >= 0 and self._links.keys().isdisjoint((one, other)):
                    if one.shape == other.shape and self._source_names(one) == self._source_names(other):
                        self._link(one, other)

    def _link_branches(self) -> None:
        """Links the loops that have become blocks to the ops that steer them, if there is a header for each."""
        lost = [node for node in self._unmatched(self._old) if node.op.regions and not node.op.has_trait(Trait.CALL)]
        loops = [node for node in lost if any(block.arguments for block in node.op.blocks())]
        headers = list(_steering_ops(self._new))
        if len(loops) == len(headers):
            for loop, steering in zip(loops, headers, strict=True):
                for node in self._unmatched(steering):
                    self._link(loop, node)
        self._link_conditionals([node for node in lost if node not in loops])

    def _link_conditionals(self, lost: list[Node]) -> None:
        """Links the conditionals on one value to the branches on it, in order, if there are as many."""
        branches = [node for node in self._new if len(node.op.successors) > 1 and node not in self._links]
        by_condition: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for side, nodes in enumerate((lost, branches)):
            for node in nodes:
                for producer, position in node.inputs[:1]:
                    if producer and producer in self._matches:
                        by_condition[self._name(producer), position][side].append(node)
        for old, new in by_condition.values():
            if len(old) == len(new):
                for pair in zip(old, new, strict=True):
                    self._link(*pair)

    def _is_replaced(self, node: Node) -> bool:
        is_plain = not (is_definition(node.op) or node.op.has_trait(Trait.CALL))
        return is_plain and node in self._links and not self._is_kept(node)

    # Conclusions

    def _conclude(self) -> None:
        touched = set()
        for node in (*self._old, *self._new):
            if node in self._links:
                self.relatives.setdefault(node.op, {}).update({other.op: None for other in self._links[node]})
            if not self._is_untouched(node):
                touched.add(node.op)
        self.untouched = self.relatives.keys() - touched
        self._add_unseen_bodies()
        gaps = self._gaps()
        for nodes, others in ((self._old, self._new), (self._new, self._old)):
            loose = [node for node in others if node not in self._links]
            open_gaps = {gaps[node] for node in loose if node.inputs}
            kinds = {_kind(node) for node in self._unmatched(others)}
            for node in nodes:
                if not node.scope and any(each.op.has_trait(Trait.FUNCTION) for each in node.ancestors()):
                    continue  # Only one side has its function, which another dump may show inlined.
                if node.op not in self.relatives and gaps[node] not in open_gaps and _kind(node) not in kinds:
                    self.unrelated.add(node.op)

    def _add_unseen_bodies(self) -> None:
        """Lets an op whose body cannot be selected also lead to that body's ops, once a pass has spelled them out."""
        for node in (*self._old, *self._new):
            if node.parent and node.parent.op in self.relatives and _is_unseen(node.op):
                relatives = self.relatives[node.parent.op]
                for other in self._matches.get(node, ()):
                    if not (_is_unseen(other.op) and other.op.parent in relatives):
                        relatives[other.op] = None

    def _is_untouched(self, node: Node) -> bool:
        """Says whether an op has one relative, with the same text, in the same place, and on the same operands."""
        if node not in self._matches or len(self._links[node]) > 1:
            return False
        other = self._matches[node][0]
        if (node.text, node.content) != (other.text, other.content) or self._matches[other][0] is not node:
            return False
        holders = [next((each for each in one.ancestors() if each.op.regions), None) for one in (node, other)]
        if holders[0] and not (self._is_kept(holders[0]) and holders[1] in self._matches[holders[0]]):
            return False
        return not (any(_rewirings(node, other, self._matches)) or _has_other_constants(node, other))


def _is_unseen(op: Op) -> bool:
    """Says whether an op is in a body that a named op only implies, or that is drawn as a part of its op."""
    if op.parent is None or op.has_trait(Trait.RETURN_LIKE) or op.has_trait(Trait.TERMINATOR):
        return False
    return not op.is_written or op in hidden_ops(op.parent)


def _has_other_constants(old: Node, new: Node) -> bool:
    """Says whether two ops of one name both take constants, and not the same ones."""
    ones, others = ({_constant(producer) for producer, _ in node.inputs if producer} - {None} for node in (old, new))
    return old.op.name == new.op.name and bool(ones and others) and ones != others


def _rewirings(one: Node, other: Node, matches: Mapping[Node, list[Node]]) -> Iterator[bool]:
    """Says for each operand whether it is now another value, in a way that no added or erased op accounts for."""
    for (producer, position), (counterpart, new_position) in zip(one.inputs, other.inputs, strict=True):
        if producer and producer in matches and counterpart in matches:
            yield counterpart not in matches[producer] or position != new_position


def _steering_ops(nodes: list[Node]) -> Iterator[list[Node]]:
    """Yields for each loop header its own ops, the branches to it, and the ops that compute only for those."""
    members: dict[Block | None, list[Node]] = defaultdict(list)
    branches: dict[tuple[Node | None, str], list[Node]] = defaultdict(list)
    for node in nodes:
        members[node.op.block].append(node)
        for label in node.op.successors:
            branches[node.parent, label].append(node)
    for block, own in members.items():
        incoming = branches.get((own[0].parent, block.label if block else ""), [])
        if any(branch.number >= own[0].number for branch in incoming):
            steps = [step for branch in incoming for step, result in branch.inputs if step and result >= 0]
            yield [*own, *incoming, *(step for step in steps if step.inputs)]


def _constant(node: Node) -> Hashable:
    if not node.op.has_trait(Trait.CONSTANT_LIKE):
        return None
    return node.shape, *(attribute.text for attribute in node.op.attributes.values())


def _payload(node: Node) -> Hashable:
    return node.computation or None


def _neighbourhood(node: Node) -> Hashable:
    """Returns what a payload op computes, and what its sources do."""
    sources = frozenset(each.computation if isinstance(each, Node) else each for each in node.sources)
    return (node.computation, sources) if node.computation else None


def _kind(node: Node) -> str:
    return "constant" if node.op.has_trait(Trait.CONSTANT_LIKE) else node.computation or node.op.name


def _may_be_merged(node: Node) -> bool:
    """Says whether an op could be a common subexpression, or a part of one. Two allocations or two stores are not."""
    return bool(node.op.results and node.inputs) or is_erasable(node.op) or node.op.has_trait(Trait.RETURN_LIKE)


def _outermost(nodes: list[Node]) -> list[Node]:
    members = set(nodes)
    return [node for node in nodes if node.parent not in members]


def _longest_rise(numbers: list[int]) -> list[int]:
    """Returns the positions of a longest increasing subsequence."""
    tails: list[int] = []
    previous = []
    for position, number in enumerate(numbers):
        length = bisect_left(tails, number, key=numbers.__getitem__)
        previous.append(tails[length - 1] if length else -1)
        tails[length : length + 1] = [position]
    found = []
    position = tails[-1] if tails else -1
    while position >= 0:
        found.append(position)
        position = previous[position]
    return found[::-1]
