"""Works back from a node to the inputs that would put it on a boundary, or make a change show in the results."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from explorer.checking.judging.judge import Judge
from explorer.checking.judging.rounding import F64, unit
from explorer.checking.searching.sampler import Sampler
from explorer.checking.searching.styles import finite, in_type
from explorer.checking.tracing.trial import Trial
from kernels.primitives.builders import MOVES
from kernels.primitives.graph import Node
from kernels.primitives.scalars import convert
from kernels.primitives.tensor import BOOL, I64, Array, bit_width, is_integer, limits
from kernels.reference import interpreter

Wish = tuple[int, Array, Array]  # a node, the values wanted of it, and where they are wanted
_COMPARISONS = ("equal", "less", "less_equal", "maximum", "minimum")
_HAS_CORNERS = (
    "abs",
    "ceil",
    "convert",
    "divide",
    "floor",
    "log",
    "power",
    "remainder",
    "rint",
    "round",
    "rsqrt",
    "sqrt",
)
_MOST_STEPS = 48

# Each gives an operand, from the result that is wanted and the other operand.
_Inverse = Callable[[Array, Array], Array]
_OF_FIRST: dict[str, _Inverse] = {
    "add": lambda wanted, other: wanted - other,
    "subtract": lambda wanted, other: wanted + other,
    "multiply": lambda wanted, other: _undo_product(wanted, other),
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
    "divide": lambda wanted, other: _undo_product(other, wanted),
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
    """Each call aims at the next of the path's comparisons, conditions and corners, the changed ones first."""

    def __init__(self, judge: Judge, sampler: Sampler) -> None:
        self._change, self._nodes, self._sampler, self._random = (
            judge.change,
            judge.change.nodes,
            sampler,
            sampler.random,
        )
        self._fixed = judge.change.numbering.fixed
        self._aims = self._each_aim()

    @cached_property
    def targets(self) -> list[int]:
        change, nodes = self._change, self._nodes
        varying = [k for k in change.order if k not in self._fixed and nodes[k].dtype.kind != "c"]
        deciding = [
            k for k in varying if nodes[k].primitive == "index" or _function(nodes[k]) in (*_COMPARISONS, "select")
        ]
        corners = [
            k
            for k in varying
            if k in change.changed and (nodes[k].dtype == BOOL or _function(nodes[k]) in _HAS_CORNERS)
        ]
        targets = [k for k in dict.fromkeys([*deciding, *corners]) if nodes[k].operands]
        return sorted(self._random.permutation(targets).tolist(), key=lambda k: k not in change.changed)

    def steered(self, trial: Trial) -> Trial | None:
        if not self.targets:
            return None
        target, side = next(self._aims)
        with np.errstate(all="ignore"):
            boundary = self._at_boundary(trial, target, side)
            showing = self._to_show() if self._random.random() < 0.6 else []
            # Where two wishes are of one input, the later one wins.
            wishes = [*showing, boundary] if self._random.random() < 0.5 else [boundary, *showing]
            return self.granted(trial, wishes)

    def granted(self, trial: Trial, wishes: list[Wish]) -> Trial | None:
        """The trial with its inputs changed to meet the wishes, as far as the ops between can be undone."""
        inputs: dict[int, Array] = {}
        pending, steps = wishes[::-1], 0
        with np.errstate(all="ignore"):
            while pending and steps < _MOST_STEPS * len(wishes):
                k, wanted, where = pending.pop()
                node, steps = self._nodes[k], steps + 1
                wanted, where = np.broadcast_to(wanted, node.shape), np.broadcast_to(where, node.shape)
                if k in self._fixed or node.dtype.kind == "c" or not where.any():
                    continue
                if node.primitive == "input":
                    values = finite(wanted, node.dtype) if unit(node.dtype) else np.asarray(wanted).astype(node.dtype)
                    inputs[k] = self._sampler.admissible(k, np.where(where, values, inputs.get(k, trial[k])))
                else:
                    pending += self._undone(trial, k, wanted, where)
        return trial.but(inputs) if inputs else None

    def _each_aim(self) -> Iterator[tuple[int, int]]:
        while True:
            changed = [k for k in self.targets if k in self._change.changed]
            for targets in (changed, self._random.permutation(self.targets).tolist()[: 4 + len(changed)]):
                yield from ((target, side) for side in (0, 1, -1) for target in targets)

    def _at_boundary(self, trial: Trial, target: int, side: int) -> Wish:
        """`side` says whether to sit on the boundary, or just above or below it."""
        node, random = self._nodes[target], self._random
        everywhere = np.asarray(True) if random.random() < 0.7 else random.random(node.shape) < 0.5
        function = _function(node)
        if node.primitive == "index":
            choices = (
                [node.params - 1, node.params] if side > 0 else [-1, -node.params] if side else [0, node.params - 1]
            )
            return target, np.asarray(choices[random.integers(2)]), everywhere
        if function == "select":
            return node.operands[0], np.asarray(side >= 0), everywhere
        if function not in _COMPARISONS and node.dtype == BOOL and function != "convert":
            return target, np.asarray(side >= 0), everywhere
        position = self._free_operand(node)
        operand = self._nodes[node.operands[position]]
        if function in _COMPARISONS:
            boundary = _plain(trial[node.operands[1 - position]])
        else:
            corners = [0, 0, 1, -1, *self._sampler.landmarks]
            if function == "convert" and is_integer(node.dtype):
                corners += [*limits(node.dtype)] * len(corners)
            elif function in ("ceil", "floor", "rint", "round"):
                corners = [n / 2 for n in range(-7, 8)]
            boundary = random.choice(
                in_type(tuple(corners), operand.dtype), operand.shape if random.random() < 0.5 else ()
            )
        return node.operands[position], self._beside(np.asarray(boundary), side, operand), everywhere

    def _to_show(self) -> list[Wish]:
        """Wishes that each select on some way from a changed node to a result picks that way."""
        starts = sorted(self._change.changed | {k for twins in self._change.frontier for k in twins})
        wishes: list[Wish] = []
        k = starts[self._random.integers(len(starts))] if starts else None
        while k in self._users:
            user = self._users[k][self._random.integers(len(self._users[k]))]
            node = self._nodes[user]
            if _function(node) == "select" and k != node.operands[0]:
                wishes.append((node.operands[0], np.asarray(k == node.operands[1]), np.asarray(True)))
            elif _function(node) in ("and", "or") and node.dtype == BOOL:
                wishes += [
                    (other, np.asarray(node.params == "and"), np.asarray(True)) for other in node.operands if other != k
                ]
            k = user
        return wishes[:8]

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
        if not unit(node.dtype):
            return boundary + np.asarray(side, I64)
        # The distance is anything from the last place to the size of the boundary itself.
        relative = (2 * unit(node.dtype)) ** self._random.random(node.shape)
        return boundary + side * relative * np.where(boundary == 0, 1, np.abs(boundary))

    def _undone(self, trial: Trial, k: int, wanted: Array, where: Array) -> list[Wish]:
        """What the operands of a node would have to be."""
        node = self._nodes[k]
        if node.primitive == "poison":
            return [(node.operands[0], wanted, where)]
        if node.primitive in (*MOVES, "take"):
            return list(unmoved(trial, node, wanted, where))
        if node.primitive == "reduce" and len(node.operands) == 2:
            rows = _plain(trial[node.operands[0]])
            spread = (*node.shape, *[1] * (rows.ndim - len(node.shape)))
            wanted, where = wanted.reshape(spread), where.reshape(spread)
            if any(_function(inner) == "add" for inner in node.params.body.nodes):
                row = rows.shape[len(node.shape) :]
                places = np.arange(math.prod(row)).reshape(row)
                terms = np.where(places == 0, wanted, 0)
                if is_integer(node.dtype) and places.size >= (span := 1 << bit_width(node.dtype)):
                    terms = terms + (places >= places.size - span)  # So many ones wrap around to nothing.
                return [(node.operands[0], terms, where)]
            return [(node.operands[0], wanted, where)]
        return self._unmapped(trial, k, wanted, where) if node.primitive == "map" else []

    def _unselected(self, trial: Trial, node: Node, wanted: Array, where: Array) -> list[Wish]:
        """An arm that already has the value is picked. Otherwise an arm that can be changed is given it."""
        condition, chosen, other = node.operands
        is_chosen, is_other = (_plain(trial[arm]) == wanted for arm in (chosen, other))
        by_arm = where & ~is_chosen & ~is_other
        picks = np.where(by_arm, (other in self._fixed) | (trial[condition] & (chosen not in self._fixed)), is_chosen)
        return [
            (chosen, wanted, by_arm & picks),
            (other, wanted, by_arm & ~picks),
            (condition, picks, where & (picks != trial[condition])),
        ]

    def _unmapped(self, trial: Trial, k: int, wanted: Array, where: Array) -> list[Wish]:
        node = self._nodes[k]
        function, first = node.params, self._nodes[node.operands[0]]
        if function == "select":
            return self._unselected(trial, node, wanted, where)
        if first.dtype == BOOL and function in ("and", "or", "not", "convert"):
            return [(operand, (wanted != 0) ^ (function == "not"), where) for operand in node.operands]
        if first.dtype.kind == "c":
            return []
        position = self._free_operand(node)
        operand = node.operands[position]
        if function == "bitcast":
            return [(operand, _plain(np.array(wanted).astype(node.dtype).view(first.dtype)), where)]
        wanted = (
            wanted if node.dtype == BOOL else _plain(convert(np.asarray(wanted), F64 if unit(first.dtype) else I64))
        )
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
        inverse = (_OF_SECOND if position else _OF_FIRST).get(function)
        return [(operand, inverse(wanted, other) if inverse else wanted, where)]


def unmoved(trial: Trial, node: Node, wanted: Array, where: Array) -> Iterator[Wish]:
    """Moving each operand's offsets as its elements are moved tells where each element came from."""
    movers = node.operands[:1] if node.primitive == "take" else node.operands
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


def _function(node: Node) -> str:
    return node.params if node.primitive == "map" else ""


def _plain(x: Array) -> Array:
    """Floats are worked on as f64, and all else as i64."""
    return np.asarray(np.real(x)).astype(F64 if unit(x.dtype) else I64)


def _undo_product(product: Array, factor: Array) -> Array:
    if product.dtype.kind == "f":
        return product / factor
    # An odd factor has an inverse modulo 2^64, and each of Newton's steps doubles its correct bits.
    inverse = factor
    for _ in range(5):
        inverse = inverse * (2 - factor * inverse)
    is_unreachable = (product % factor != 0) & (factor % 2 == 1) & (np.abs(factor) > 1 << 12)
    return np.where(is_unreachable, product * inverse, product // factor)
