"""Works back from a node to the inputs that would put it on a boundary, or make a change show in the results."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import permutations

import numpy as np

from explorer.checking.judging.judge import Judge
from explorer.checking.judging.rounding import F64, unit_roundoff
from explorer.checking.searching.sampler import Sampler
from explorer.checking.searching.styles import finite, in_type
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import BOOL, I64, Array, bit_width, is_integer, limits
from kernels.primitives.nodes import AsIndex, Body, Map, Node, Poison, Put, Reduce, Take
from kernels.primitives.scalars import convert
from kernels.reference import interpreter

Goal = tuple[int, Array, Array]  # A goal has a node, the values wanted of it, and where they are wanted.
_COMPARISONS = ("equal", "less", "less_equal", "maximum", "minimum")
_ROUNDINGS = ("ceil", "floor", "rint", "round")
_HAS_CORNERS = ("abs", "convert", "divide", "log", "power", "remainder", "rsqrt", "sqrt", *_ROUNDINGS)
_MOST_STEPS = 48
_MOST_AXES = 6
_MOST_STORES = 8  # An access is aimed at so many of the stores before it.

# Each gives an operand, from the result that is wanted and the other operand.
_Inverse = Callable[[Array, Array], Array]
_OF_FIRST: dict[str, _Inverse] = {
    "add": lambda wanted, other: wanted - other,
    "subtract": lambda wanted, other: wanted + other,
    "multiply": lambda wanted, other: _exact_quotient(wanted, other),
    "divide": lambda wanted, other: wanted * other,
    "power": lambda wanted, other: np.abs(wanted) ** (1 / other),
    "xor": lambda wanted, other: wanted ^ other,
    "shift_left": lambda wanted, other: wanted >> other,
    "shift_right_arithmetic": lambda wanted, other: wanted << other,
    "shift_right_logical": lambda wanted, other: wanted << other,
}
_OF_SECOND: dict[str, _Inverse] = {
    **{name: _OF_FIRST[name] for name in ("add", "multiply", "xor")},
    "subtract": lambda wanted, other: other - wanted,
    "divide": lambda wanted, other: _exact_quotient(other, wanted),
}
_OF_ONLY: dict[str, Callable[[Array], Array]] = {
    "negate": np.negative,
    "not": np.invert,
    "exp": np.log,
    "log": np.exp,
    "expm1": np.log1p,
    "log1p": np.expm1,
    "sqrt": np.square,
    "rsqrt": lambda wanted: wanted**-2.0,
    "tanh": np.arctanh,
    "sin": np.arcsin,
    "cos": np.arccos,
}


class Steering:
    """A Steering aims each trial at the next of a path's comparisons, conditions and corners, changed ones first."""

    def __init__(self, judge: Judge, sampler: Sampler) -> None:
        self._change, self._nodes = judge.change, judge.change.nodes
        self._sampler, self._random = sampler, sampler.random
        self._fixed = judge.change.numbering.fixed
        self._aims = self._each_aim()

    @cached_property
    def targets(self) -> list[int]:
        change, nodes = self._change, self._nodes
        varying = [k for k in change.order if k not in self._fixed and nodes[k].dtype.kind != "c"]
        deciding = [
            k
            for k in varying
            if isinstance(nodes[k].primitive, AsIndex) or nodes[k].function in (*_COMPARISONS, "select")
        ]
        corners = [
            k for k in varying if k in change.changed and (nodes[k].dtype == BOOL or nodes[k].function in _HAS_CORNERS)
        ]
        accesses = [k for k in varying if not change.is_shared(k) and self._may_collide(k)]
        targets = [k for k in dict.fromkeys([*deciding, *corners, *accesses]) if nodes[k].operands]
        return sorted(self._random.permutation(targets).tolist(), key=lambda k: not self._is_urgent(k))

    def _is_urgent(self, target: int) -> bool:
        """Says whether a target has changed, or is an access to memory that has."""
        return target in self._change.changed or isinstance(self._nodes[target].primitive, (Take, Put))

    def steered(self, trial: Trial) -> Trial | None:
        if not self.targets:
            return None
        target, side = next(self._aims)
        with np.errstate(all="ignore"):
            boundary = self._at_boundary(trial, target, side)
            showing = self._sensitizing_goals() if self._random.random() < 0.6 else []
            # Where two goals are of one input, the later one wins.
            goals = [*showing, boundary] if self._random.random() < 0.5 else [boundary, *showing]
            return self.solved(trial, goals)

    def solved(self, trial: Trial, goals: list[Goal]) -> Trial | None:
        """Returns the trial with its inputs changed to meet the goals, as far as the nodes between can be inverted."""
        inputs: dict[int, Array] = {}
        pending, steps = goals[::-1], 0
        with np.errstate(all="ignore"):
            while pending and steps < _MOST_STEPS * len(goals):
                k, wanted, where = pending.pop()
                node = self._nodes[k]
                steps += 1
                wanted, where = np.broadcast_to(wanted, node.shape), np.broadcast_to(where, node.shape)
                if k in self._fixed or node.dtype.kind == "c" or not where.any():
                    continue
                if node.is_input:
                    values = (
                        finite(wanted, node.dtype)
                        if unit_roundoff(node.dtype)
                        else np.asarray(wanted).astype(node.dtype)
                    )
                    inputs[k] = self._sampler.admissible(k, np.where(where, values, inputs.get(k, trial[k])))
                else:
                    pending += self._inverse(trial, k, wanted, where)
        return trial.with_inputs(inputs) if inputs else None

    def _each_aim(self) -> Iterator[tuple[int, int]]:
        while True:
            changed = list(filter(self._is_urgent, self.targets))
            for targets in (changed, self._random.permutation(self.targets).tolist()[: 4 + len(changed)]):
                yield from ((target, side) for side in (0, 1, -1) for target in targets)

    def _at_boundary(self, trial: Trial, target: int, side: int) -> Goal:
        """Returns a goal that puts a node on its boundary or, by the sign of `side`, just above or below it."""
        node, random = self._nodes[target], self._random
        everywhere = np.asarray(True) if random.random() < 0.7 else random.random(node.shape) < 0.5
        function = node.function
        if isinstance(node.primitive, AsIndex):
            bounds = node.primitive.bounds
            choices = {1: (bounds - 1, bounds), 0: (0, bounds - 1), -1: (-1, -bounds)}[side]
            return target, np.asarray(choices[random.integers(2)]), everywhere
        if self._may_collide(target):
            return self._colliding(trial, target)
        if function == "select":
            return node.operands[0], np.asarray(side >= 0), everywhere
        if function not in _COMPARISONS and node.dtype == BOOL and function != "convert":
            return target, np.asarray(side >= 0), everywhere
        position = self._free_operand(node)
        operand = self._nodes[node.operands[position]]
        if function in _COMPARISONS:
            boundary = _plain(trial[node.operands[1 - position]])
        else:
            corners = [0, 0, 1, -1, *self._sampler.constants]
            if function == "convert" and is_integer(node.dtype):
                corners += [*limits(node.dtype)] * len(corners)
            elif function in _ROUNDINGS:
                corners = [n / 2 for n in range(-7, 8)]
            shape = operand.shape if random.random() < 0.5 else ()
            boundary = random.choice(in_type(tuple(corners), operand.dtype), shape)
        return node.operands[position], self._beside(np.asarray(boundary), side, operand), everywhere

    def _may_collide(self, k: int) -> list[tuple[int, int]]:
        """Pairs the offsets of an access with those of each recent store. The inputs decide the first of a pair."""
        node, pairs = self._nodes[k], list[tuple[int, ...]]()
        if not isinstance(node.primitive, (Take, Put)):
            return []
        earlier = self._nodes[node.operands[0]]
        for _ in range(_MOST_STORES):
            if isinstance(earlier.primitive, Put) and earlier.operands[1] != node.operands[1]:
                pairs += permutations([node.operands[1], earlier.operands[1]])
            elif not (isinstance(earlier.primitive, Put) or earlier.primitive.is_alias):
                break
            earlier = self._nodes[earlier.operands[0]]
        return [(free, other) for free, other in pairs if free not in self._fixed]

    def _colliding(self, trial: Trial, access: int) -> Goal:
        """Returns a goal that has an access meet an earlier store, which is where their order matters."""
        pairs = self._may_collide(access)
        free, other = pairs[self._random.integers(len(pairs))]
        return free, np.resize(trial[other], self._nodes[free].shape), np.asarray(True)

    def _sensitizing_goals(self) -> list[Goal]:
        """Returns goals that sensitize a path from a changed node to a result: each select on it picks that path."""
        starts = sorted(self._change.changed | {k for pair in self._change.frontier for k in pair})
        goals: list[Goal] = []
        k = starts[self._random.integers(len(starts))] if starts else None
        while k in self._users:
            user = self._users[k][self._random.integers(len(self._users[k]))]
            node = self._nodes[user]
            if node.function == "select" and k != node.operands[0]:
                goals.append((node.operands[0], np.asarray(k == node.operands[1]), np.asarray(True)))
            elif node.function in ("and", "or") and node.dtype == BOOL:
                identity = np.asarray(node.function == "and")
                goals += [(other, identity, np.asarray(True)) for other in node.operands if other != k]
            k = user
        return goals[:8]

    @cached_property
    def _users(self) -> dict[int | None, list[int]]:
        users: dict[int | None, list[int]] = {}
        for k in self._change.order:
            for operand in self._nodes[k].operands:
                users.setdefault(operand, []).append(k)
        return users

    def _free_operand(self, node: Node) -> int:
        free = [position for position, k in enumerate(node.operands) if k not in self._fixed]
        return free[self._random.integers(len(free))]

    def _beside(self, boundary: Array, side: Array | int, node: Node) -> Array:
        if not unit_roundoff(node.dtype):
            return boundary + np.asarray(side, I64)
        # The distance is anything from the last place to the size of the boundary itself.
        relative = (2 * unit_roundoff(node.dtype)) ** self._random.random(node.shape)
        return boundary + side * relative * np.where(boundary == 0, 1, np.abs(boundary))

    def _inverse(self, trial: Trial, k: int, wanted: Array, where: Array) -> list[Goal]:
        """Returns the goals for a node's operands that would give it the wanted values."""
        node = self._nodes[k]
        primitive = node.primitive
        if primitive.only_moves or isinstance(primitive, Take):
            return list(inverse_of_move(trial, node, wanted, where))
        match primitive:
            case Map():
                return self._inverse_of_map(trial, k, wanted, where)
            case Poison():
                return [(node.operands[0], wanted, where)]
            case Reduce(body) if len(node.operands) == 2:
                return [self._inverse_of_reduce(trial, node, body, wanted, where)]
        return []

    def _inverse_of_reduce(self, trial: Trial, node: Node, body: Body, wanted: Array, where: Array) -> Goal:
        """Asks a sum's first term for the value and its others for zero. Any other reduction asks all for the value."""
        x = node.operands[0]
        row = trial[x].shape[len(node.shape) :]
        kept_dims = (*node.shape, *[1] * len(row))
        wanted, where = wanted.reshape(kept_dims), where.reshape(kept_dims)
        if not any(inner.function == "add" for inner in body.nodes):
            return x, wanted, where
        places = np.arange(math.prod(row)).reshape(row)
        terms = np.where(places == 0, wanted, 0)
        if is_integer(node.dtype):
            span = 1 << bit_width(node.dtype)
            if places.size >= span:
                terms = terms + (places >= places.size - span)  # So many ones wrap around to nothing.
        return x, terms, where

    def _inverse_of_select(self, trial: Trial, node: Node, wanted: Array, where: Array) -> list[Goal]:
        """Inverts a select. It picks an arm that has the value already, or else gives it to one that can change."""
        condition, chosen, other = node.operands
        is_chosen, is_other = (_plain(trial[arm]) == wanted for arm in (chosen, other))
        by_arm = where & ~is_chosen & ~is_other
        picks = np.where(by_arm, (other in self._fixed) | (trial[condition] & (chosen not in self._fixed)), is_chosen)
        return [
            (chosen, wanted, by_arm & picks),
            (other, wanted, by_arm & ~picks),
            (condition, picks, where & (picks != trial[condition])),
        ]

    def _inverse_of_map(self, trial: Trial, k: int, wanted: Array, where: Array) -> list[Goal]:
        node = self._nodes[k]
        function, first = node.function, self._nodes[node.operands[0]]
        if function == "select":
            return self._inverse_of_select(trial, node, wanted, where)
        if first.dtype == BOOL and function in ("and", "or", "not", "convert"):
            return [(operand, (wanted != 0) ^ (function == "not"), where) for operand in node.operands]
        if first.dtype.kind == "c":
            return []
        position = self._free_operand(node)
        operand = node.operands[position]
        if function == "bitcast":
            return [(operand, _plain(np.array(wanted).astype(node.dtype).view(first.dtype)), where)]
        if node.dtype != BOOL:
            wanted = _plain(convert(np.asarray(wanted), F64 if unit_roundoff(first.dtype) else I64))
        if len(node.operands) == 1:
            return [(operand, _OF_ONLY.get(function, np.asarray)(wanted), where)]
        own, other = (_plain(trial[j]) for j in (operand, node.operands[1 - position]))
        if node.dtype == BOOL:
            upward = 1 if position else -1
            sides = {"less": (upward, 0), "less_equal": (0, -upward), "xor": (1, 0)}.get(function, (0, 1))
            needed = self._beside(other, np.where(wanted, *sides), first)
            return [(operand, needed % 2 if first.dtype == BOOL else needed, where & (trial[k] != wanted))]
        if function == "multiply" and node.operands[0] == node.operands[1]:
            return [(operand, np.sqrt(np.abs(wanted)), where)]
        if function in ("and", "or", "remainder") and position == 0:
            return [(operand, own + wanted - _plain(trial[k]), where)]
        if function == "add" and is_integer(node.dtype) and self._fixed.keys().isdisjoint(node.operands):
            fine, coarse = sorted(node.operands, key=self._stride)
            if (stride := self._stride(coarse)) > self._stride(fine):  # It is an offset, which has one index per axis.
                return [(fine, wanted % stride, where), (coarse, wanted - wanted % stride, where)]
        inverse = (_OF_SECOND if position else _OF_FIRST).get(function)
        return [(operand, inverse(wanted, other) if inverse else wanted, where)]

    def _stride(self, k: int, depth: int = _MOST_AXES) -> int:
        """Returns a number that all of a node's values are multiples of, as it is a sum of scaled indices."""
        node = self._nodes[k]
        if (value := self._fixed.get(k)) is not None:
            return int(np.gcd.reduce(value.astype(I64), axis=None))
        if not depth or not (node.function in ("add", "multiply") or node.primitive.is_view):
            return 1
        strides = [self._stride(operand, depth - 1) for operand in node.operands]
        stride = math.prod(strides) if node.function == "multiply" else math.gcd(*strides)
        return stride if 0 < stride < 1 << 40 else 1


def inverse_of_move(trial: Trial, node: Node, wanted: Array, where: Array) -> Iterator[Goal]:
    """Inverts a gather or a primitive that only moves elements, by applying it to its operands' flat offsets."""
    movers = node.operands[:1] if isinstance(node.primitive, Take) else node.operands
    starts = np.cumsum([0, *(trial[k].size for k in movers)])
    offsets = [
        np.arange(start, start + trial[k].size).reshape(trial[k].shape)
        for k, start in zip(movers, starts, strict=False)
    ]
    offsets += [trial[k] for k in node.operands[len(movers) :]]
    sources = interpreter.compute(node._replace(dtype=I64), offsets)[where]
    values, is_wanted = np.zeros(starts[-1], wanted.dtype), np.zeros(starts[-1], bool)
    values[sources], is_wanted[sources] = wanted[where], True
    for k, start in zip(movers, starts, strict=False):
        span = slice(start, start + trial[k].size)
        yield k, values[span].reshape(trial[k].shape), is_wanted[span].reshape(trial[k].shape)


def _plain(x: Array) -> Array:
    """Converts floats to f64, and all else to i64."""
    return np.asarray(np.real(x)).astype(F64 if unit_roundoff(x.dtype) else I64)


def _exact_quotient(product: Array, factor: Array) -> Array:
    if product.dtype.kind == "f":
        return product / factor
    # An odd factor has an inverse modulo 2^64, and each of Newton's steps doubles its correct bits.
    inverse = factor
    for _ in range(5):
        inverse = inverse * (2 - factor * inverse)
    is_unreachable = (product % factor != 0) & (factor % 2 == 1) & (np.abs(factor) > 1 << 12)
    return np.where(is_unreachable, product * inverse, product // factor)
