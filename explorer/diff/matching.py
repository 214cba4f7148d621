"""Matches the ops of two modules.

An op whose whole backward or forward slice is unique and equal on both sides is an anchor. Matches then propagate from
the anchors along operands and uses, stepping over single added or removed ops. What is left is matched in order.
Last, producers that were matched crosswise are put right, so that swapped operands show at the op that takes them.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from itertools import combinations, zip_longest

from explorer.diff.bodies import captured_values, hidden_ops, wiring
from explorer.graph.leaves import drawn_op, drawn_value, is_leaf, single_body_op
from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.module import Module

_Definition = Op | Value  # A value here is a block argument.
_Keys = dict[_Definition, int]
_Use = tuple[Op, int]  # a user, and the number of its operand
_MOST_CROSSED = 8  # An op with more operands is not searched for pairs that were swapped.


class HashedModule:
    """A HashedModule holds the ops of a module that are drawn in their own right, with what they are compared by."""

    def __init__(self, module: Module) -> None:
        self.ops: list[Op] = []
        self.scopes: dict[Op, tuple[str, ...]] = {}  # These are the names of the symbols around each op.
        self._collect(module.op, ())
        self.operands = {op: [drawn_value(value) for value in op.operands] for op in self.ops}
        for op in self.ops:
            if op.regions:
                self.operands[op] += captured_values(op)
        self.uses: dict[_Definition, list[_Use]] = defaultdict(list)
        for op, operands in self.operands.items():
            for position, value in enumerate(operands):
                self.uses[value.producer or value].append((op, position))
        self.hashes: dict[Op, int] = {}  # An op's own hash covers all but its operands.
        attribute_hashes: dict[int, int] = {}  # Ops that are printed alike share their attributes.
        for op in self.ops:
            shared = id(op.attributes)
            if shared not in attribute_hashes:
                attribute_hashes[shared] = hash(_attribute_keys(op))
            body = _body_key(op) if op.regions else None
            types = (value.type for value in op.results)
            self.hashes[op] = hash((op.name, attribute_hashes[shared], body, *types))

    def _collect(self, parent: Op, scope: tuple[str, ...]) -> None:
        for op in map(drawn_op, parent.children()):
            self.ops.append(op)
            self.scopes[op] = scope
            if op.regions and not is_leaf(op):
                self._collect(op, self.symbol_path(op) or scope)

    def symbol_path(self, op: Op) -> tuple[str, ...] | None:
        """Returns the nested name of the symbol that an op defines, or None if it defines none."""
        name = op.attributes.get("sym_name")
        return (*self.scopes[op], name.text) if name else None

    def backward_slice_hashes(self) -> dict[Op, int]:
        """Hashes each op together with all that it depends on."""
        hashes: dict[Op | None, int] = {}
        for op in self.ops:
            operands = [hashes.get(value.producer) or value.type for value in self.operands[op]]
            hashes[op] = hash((self.hashes[op], *operands))
        return {op: hashes[op] for op in self.ops}

    def forward_slice_hashes(self) -> dict[Op, int]:
        """Hashes each op together with all that depends on it, whatever the order of its uses."""
        hashes: dict[Op, int] = {}
        for op in reversed(self.ops):
            uses = sum(hash((hashes.get(user), position)) for user, position in self.uses.get(op, ()))
            hashes[op] = hash((self.hashes[op], uses))
        return hashes


def _attribute_keys(op: Op) -> Hashable:
    return frozenset((name, attribute_key(value)) for name, value in op.attributes.items())


def _body_key(op: Op) -> Hashable:
    """Returns all that a leaf's body says. Of any other body it has only the name of a single op."""
    body_op = single_body_op(op)
    if body_op and hidden_ops(op):
        return body_op.name, _attribute_keys(body_op), wiring(op), *(value.type for value in body_op.results)
    return body_op and body_op.name


def attribute_key(attribute: Attribute) -> Hashable:
    """Returns a key for an attribute's value, so that two ways to print one number or list are equal."""
    try:
        return _value_key(attribute.value), None if isinstance(attribute.value, list | int) else attribute.type
    except (ValueError, OverflowError):
        return attribute.text


def _value_key(value: object) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _value_key(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_value_key, value))
    if hasattr(value, "tobytes"):
        from ir.builtin.dense import digest

        return digest(value)  # type: ignore[arg-type]
    return repr(value)


class Matching:
    """A Matching pairs the ops and block arguments of two modules. `forward` maps old to new, and `backward` back."""

    def __init__(self, before: Module, after: Module) -> None:
        self.old, self.new = HashedModule(before), HashedModule(after)
        self.forward: dict[_Definition, _Definition] = {}
        self.backward: dict[_Definition, _Definition] = {}
        self._worklist: deque[tuple[_Definition, _Definition]] = deque()  # These matches are yet to be propagated.
        self._match_unique(HashedModule.symbol_path)
        self._match_renamed_symbols()
        self._match_anchors(self.old.backward_slice_hashes() | self.new.backward_slice_hashes())
        self._match_anchors(self.old.forward_slice_hashes() | self.new.forward_slice_hashes())
        self._propagate()
        self._match_unique(lambda side, op: (side.scopes[op], op.label, op.name) if op.label else None)
        self._propagate()
        self._match_in_order(lambda side, op: (side.scopes[op], side.hashes[op]), propagates=True)
        self._uncross()

    def _match_renamed_symbols(self) -> None:
        """Matches in order the functions whose names differ and whose types agree, and gives them one scope."""

        def signature(_: HashedModule, op: Op) -> Hashable:
            return (op.name, op.get("function_type")) if "sym_name" in op.attributes else None

        self._match_in_order(signature, propagates=False)
        old_paths = {
            self.new.symbol_path(new): self.old.symbol_path(old)
            for old, new in self.forward.items()
            if isinstance(old, Op) and isinstance(new, Op)
        }
        self.new.scopes = {op: old_paths.get(scope) or scope for op, scope in self.new.scopes.items()}

    def _match_anchors(self, hashes: dict[Op, int]) -> None:
        self._match_unique(lambda side, op: (side.scopes[op], hashes[op]))

    def _unmatched_by(self, key: Callable[[HashedModule, Op], Hashable]) -> Iterable[tuple[list[Op], list[Op]]]:
        """Returns the old and the new unmatched ops of each key. An op whose key is None is left out."""
        buckets: dict[Hashable, tuple[list[Op], list[Op]]] = defaultdict(lambda: ([], []))
        for index, (side, matched) in enumerate(((self.old, self.forward), (self.new, self.backward))):
            for op in side.ops:
                if op not in matched and (op_key := key(side, op)) is not None:
                    buckets[op_key][index].append(op)
        return buckets.values()

    def _match_unique(self, key: Callable[[HashedModule, Op], Hashable]) -> None:
        """Matches the ops that share a key with each other and with no further op."""
        for old_ops, new_ops in self._unmatched_by(key):
            if len(old_ops) == len(new_ops) == 1:
                self._match(old_ops[0], new_ops[0])

    def _match_in_order(self, key: Callable[[HashedModule, Op], Hashable], propagates: bool) -> None:
        """Matches the ops that share a key in program order, and may propagate each match before it makes the next."""
        for old_ops, new_ops in self._unmatched_by(key):
            candidates = (op for op in new_ops if op not in self.backward)
            for old in old_ops:
                if old in self.forward:
                    continue
                new = next(candidates, None)
                if new and self._match(old, new) and propagates:
                    self._propagate()

    def _match(self, old: _Definition, new: _Definition) -> bool:
        """Matches two block arguments or two ops of one name if both are unmatched, and says whether it did."""
        if old in self.forward or new in self.backward or type(old) is not type(new):
            return False
        if isinstance(old, Op) and isinstance(new, Op):
            if old.name != new.name or old not in self.old.scopes or new not in self.new.scopes:
                return False
            if old.regions:
                self._match_arguments(old, new)
        self.forward[old], self.backward[new] = new, old
        self._worklist.append((old, new))
        return True

    def _match_arguments(self, old: Op, new: Op) -> None:
        """Matches block arguments by position, if there are as many. Otherwise their uses will decide."""
        old_blocks = [block for region in old.regions for block in region.blocks]
        new_blocks = [block for region in new.regions for block in region.blocks]
        for old_block, new_block in zip(old_blocks, new_blocks, strict=False):
            if len(old_block.arguments) == len(new_block.arguments):
                for pair in zip(old_block.arguments, new_block.arguments, strict=True):
                    self._match(*pair)

    def _propagate(self) -> None:
        """Matches the producers and users of each new match. Unlike producers wait until nothing surer is left."""
        mismatches: list[tuple[_Definition, _Definition]] = []
        while self._worklist or mismatches:
            if not self._worklist:
                self._step_over(*mismatches.pop())
                continue
            old, new = self._worklist.popleft()
            if isinstance(old, Op) and isinstance(new, Op):
                for old_value, new_value in zip(self.old.operands[old], self.new.operands[new], strict=False):
                    a, b = old_value.producer or old_value, new_value.producer or new_value
                    if not self._match(a, b) and a not in self.forward and b not in self.backward:
                        mismatches.append((a, b))
            self._match_users(self.old.uses.get(old, ()), self.new.uses.get(new, ()))

    def _match_users(self, old_uses: Iterable[_Use], new_uses: Iterable[_Use]) -> None:
        """Matches users at the same operand: first those with equal hashes, and then those with equal names."""
        old_uses = [(op, position) for op, position in old_uses if op not in self.forward]
        if not old_uses:
            return
        new_uses = [(op, position) for op, position in new_uses if op not in self.backward]
        if not new_uses:
            return
        for is_exact in (True, False):
            candidates: dict[Hashable, deque[Op]] = defaultdict(deque)
            for op, position in new_uses:
                if op not in self.backward:
                    candidates[self.new.hashes[op] if is_exact else op.name, position].append(op)
            for op, position in old_uses:
                key = (self.old.hashes[op] if is_exact else op.name, position)
                if op not in self.forward and candidates[key]:
                    self._match(op, candidates[key].popleft())

    def _step_over(self, old: _Definition, new: _Definition) -> None:
        """Looks for one match behind two unlike producers, as one may have been inserted, erased or replaced."""
        old_producers, new_producers = _producers(self.old, old), _producers(self.new, new)
        if_inserted = [(old, producer) for producer in new_producers]
        if_erased = [(producer, new) for producer in old_producers]
        if_replaced = zip_longest(old_producers, new_producers)
        for a, b in (*if_inserted, *if_erased, *if_replaced):
            if isinstance(a, Op) and isinstance(b, Op) and self._match(a, b):
                return

    def _uncross(self) -> None:
        """Swaps the matches of two operands' producers, if each computes what the other's match does."""
        old_keys = _local_hashes(self.old, lambda each: each)
        new_keys = _local_hashes(self.new, lambda each: self.backward.get(each, each))
        for old in reversed(self.old.ops):
            new = self.forward.get(old)
            if not isinstance(new, Op) or not 1 < len(old.operands) == len(new.operands) <= _MOST_CROSSED:
                continue
            pairs = zip(_producers(self.old, old), _producers(self.new, new), strict=False)
            unlike = [(a, b) for a, b in pairs if a in old_keys and b in new_keys and old_keys[a] != new_keys[b]]
            for (a, b), (c, d) in combinations(unlike, 2):
                if old_keys[a] == new_keys[d] and old_keys[c] == new_keys[b]:
                    self._rematch([(a, d), (c, b)], old_keys, new_keys)

    def _rematch(self, pairs: list[tuple[_Definition, _Definition]], old_keys: _Keys, new_keys: _Keys) -> None:
        """Matches pairs of ops that compute the same, and their producers too, whatever they were matched with."""
        while pairs:
            old, new = pairs.pop()
            if old not in old_keys or old_keys[old] != new_keys.get(new):
                continue
            if old in self.forward and new_keys.get(self.forward[old]) == old_keys[old]:
                continue  # Its match is as good.
            if old in self.forward:
                del self.backward[self.forward[old]]
            if new in self.backward:
                del self.forward[self.backward[new]]
            self.forward[old], self.backward[new] = new, old
            pairs += zip(_producers(self.old, old), _producers(self.new, new), strict=True)


def _local_hashes(side: HashedModule, identity: Callable[[_Definition], _Definition]) -> _Keys:
    """Hashes each op with what it depends on in its own block. All else goes by an identity that matches share."""
    hashes: _Keys = {}
    for op in side.ops:
        if op.regions or not op.operands:
            continue
        sources = (
            hashes[each] if each in hashes and each.block is op.block else identity(each)
            for each in _producers(side, op)
        )
        hashes[op] = hash((side.hashes[op], *sources))
    return hashes


def _producers(side: HashedModule, definition: _Definition) -> list[_Definition]:
    if not isinstance(definition, Op):
        return []
    return [value.producer or value for value in side.operands.get(definition, ())]
