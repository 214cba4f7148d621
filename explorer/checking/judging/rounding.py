"""Runs a change in f64, with its roundings left out or nudged. How far an element then moves is its noise."""

from collections.abc import Collection
from functools import cache
from zlib import crc32

import numpy as np

from explorer.checking.judging.change import GraphChange
from explorer.checking.tracing.paths import NEW, OLD, Subject
from explorer.checking.tracing.precision import may_be_widened_by_us
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import F32, Array, DType, type_info
from kernels.primitives.nodes import Combining, Constant, Map, Node, Restride, with_body_rewritten
from kernels.primitives.scalars import convert, kind_of
from kernels.reference import interpreter

F64, C128 = np.dtype(np.float64), np.dtype(np.complex128)
_EXACT = {"abs", "bitcast", "copysign", "maximum", "minimum", "negate", "remainder", "select"}
_EXACT |= {"ceil", "floor", "rint", "round", "complex", "imag", "real"}
_CORRECTLY_ROUNDED = frozenset(["add", "subtract", "multiply", "divide", "sqrt", "convert"])
CAN_OVERFLOW = frozenset(["add", "subtract", "multiply", "divide", "power", "exp", "expm1", "sinh", "cosh", "hypot"])
_CAN_UNDERFLOW = frozenset(["multiply", "divide", "power", "exp", "erfc"])
# Nudges are so many half units in the last place. Narrow types have no digits to spare for a margin. In the others, a
# library's function may be several units off. What did not change is nudged just enough to shake a boundary.
_NARROW, _WIDE, _LIBRARY, _UNCHANGED = 2, 16, 64, 4
_MOST_KEYED = 1 << 16  # Up to so many elements, a value's nudges follow from its operands, which is slower.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@cache
def unit_roundoff(dtype: DType) -> float:
    """Returns the largest relative error of rounding to a type. It is 0 for integers, which do not round."""
    return float(type_info(dtype).eps) / 2 if kind_of(dtype) in "fc" else 0.0


def is_narrow(dtype: DType) -> bool:
    return unit_roundoff(dtype) > unit_roundoff(F32)


def widened(x: Array) -> Array:
    return x.astype(C128 if x.dtype.kind == "c" else F64, copy=False) if unit_roundoff(x.dtype) else x


def half_ulp(x: Array, dtype: DType) -> Array:
    """Returns half the distance between the numbers of `dtype` around each element of `x`, which is in f64."""
    size = np.maximum(np.abs(x), float(type_info(dtype).tiny))
    return np.ldexp(unit_roundoff(dtype), np.frexp(size)[1] - 1) if is_narrow(dtype) else size * unit_roundoff(dtype)


class Rounding:
    """Says of each node whether it rounds, and by how much that may be forgiven.

    A conversion that the IR asks for is no noise, and nor is arithmetic in a type coarser than the original's. Those
    round as they are written.
    """

    def __init__(self, change: GraphChange, subject: Subject) -> None:
        self.change, self._nodes = change, change.nodes
        self._order: list[int] = []  # These are the nodes that floats have a part in.
        self._as_written: set[int] = set()
        self._coarser: set[int] = set()  # These new nodes are in a coarser type than any of the original's.
        self._nudges: dict[int, tuple[int, DType]] = {}
        self._wide: dict[int, Node] = {}
        self.changes_rounding = False
        self._coarsest = _coarsest_of_original(change, subject)
        self._finest, self._rounds_to_whole = _finest_inputs(change), _rounding_by_addition(change)
        self._rounds_to_whole |= _rounding_by_offset(change)
        grains: dict[int, float] = {}
        for k in change.order:
            node = self._nodes[k]
            if unit_roundoff(node.dtype) or any(operand in grains for operand in node.operands):
                self._order.append(k)
                grain = max((grains.get(operand, 0.0) for operand in node.operands), default=0.0)
                grains[k] = self._plan(k, node, grain)

    @property
    def can_explain(self) -> bool:
        """Says whether rounding could cause a difference: a changed node rounds, or the sides read other values."""
        return self.changes_rounding or (self.change.bypasses and bool(self._nudges))

    def _plan(self, k: int, node: Node, grain: float) -> float:
        """Decides how a node is run and nudged.

        `grain` is the unit roundoff of the coarsest type that its operands came from. Returns the node's own grain.
        """
        change, own = self.change, unit_roundoff(node.dtype)
        is_changed, function = k in change.changed, node.function
        follows = not is_changed and not change.is_shared(k)
        is_coarser = is_changed and k not in change.old and own > self._coarsest
        may_be_skipped = follows or own <= grain or k in change.path.contractible
        is_deliberate = function == "convert" and not (own and may_be_skipped)
        is_deliberate |= k in self._rounds_to_whole
        if k in change.path.exact and node.operands:
            self._as_written.add(k)
            self._nudge_operands(k, is_changed, besides=change.path.exact | change.numbering.fixed.keys())
            return own
        self.changes_rounding |= is_changed and not is_coarser and rounds(node) and not is_deliberate
        if node.operands and (is_deliberate or is_coarser or bitcasts(node)):
            self._as_written.add(k)
            if not follows:
                self._nudge_operands(k, is_changed and rounds(node), besides=self._coarser)
            if is_coarser:
                self._coarser.add(k)
            return own
        self._wide[k] = widened_node(node)
        if rounds(node) and is_changed and not is_coarser:
            self._nudges[k] = nudge_of(node), node.dtype
        elif rounds(node) and node.operands:
            self._nudges[k] = _UNCHANGED, F32 if is_narrow(node.dtype) else node.dtype
        return max(own, self._finest.get(k, own)) if change.is_shared(k) or not node.operands else grain

    def _nudge_operands(self, k: int, is_changed: bool, besides: Collection[int]) -> None:
        """Nudges the operands of a node that rounds as written, since their rounding is noise to it."""
        for operand in self._nodes[k].operands:
            dtype = self._nodes[operand].dtype
            if unit_roundoff(dtype) and self._nodes[operand].operands and operand not in besides:
                self._nudges[operand] = _NARROW if is_narrow(dtype) else _WIDE, dtype
                self.changes_rounding |= is_changed

    def run(self, trial: Trial, wanted: Collection[int], seed: int | None = None) -> dict[int, Array]:
        """Returns the wanted values, computed in f64.

        With no seed, nothing is nudged. Seeds 2n and 2n + 1 nudge in opposite ways, to either side of a boundary.
        """
        nodes, values = self._nodes, dict[int, Array]()
        last_use = {operand: k for k in self._order for operand in nodes[k].operands}
        noise = None if seed is None else _Noise(seed)
        with np.errstate(all="ignore"):
            for k in self._order:
                node = nodes[k]
                operands = [values[operand] if operand in values else trial[operand] for operand in node.operands]
                if not operands:
                    value = trial[k]
                elif k in self._as_written:
                    narrowed = [convert(x, nodes[j].dtype) for x, j in zip(operands, node.operands, strict=True)]
                    value = interpreter.compute(node, narrowed)
                else:
                    value = interpreter.compute(self._wide[k], noise.terms(node, operands) if noise else operands)
                values[k] = widened(np.asarray(value))
                if noise and k in self._nudges:
                    side = self._side_of(k)
                    values[k] = noise.nudged(node, side, operands, values[k], *self._nudges[k])
                for operand in node.operands:
                    if last_use[operand] == k and operand not in wanted:
                        values.pop(operand, None)
        return {k: values[k] if k in values else trial[k] for k in wanted}

    def _side_of(self, k: int) -> int:
        """Returns 1 for a node of the old side, 2 for one of the new side, and 3 for one that they share."""
        if self.change.is_shared(k):
            return 3
        return 1 if k in self.change.old else 2


def _coarsest_of_original(change: GraphChange, subject: Subject) -> float:
    """Returns the unit roundoff of the coarsest type that the changed part of the original computes in.

    The types of its other values count if it does no arithmetic, or if it is we who widen a narrow op.
    """
    nodes, olds = change.nodes, change.changed & change.old
    starts = (operand for k in olds for operand in (k, *nodes[k].operands))
    values = [*starts, *change.reads[OLD], *change.reads[NEW], *(old for old, _ in change.frontier)]
    arithmetic = [k for k in olds if rounds(nodes[k]) and nodes[k].operands and nodes[k].function != "convert"]
    of_values, of_arithmetic = (
        max((unit_roundoff(nodes[k].dtype) for k in each), default=0.0) for each in (values, arithmetic)
    )
    return of_arithmetic if 0 < of_arithmetic < of_values and not may_be_widened_by_us(subject) else of_values


def _finest_inputs(change: GraphChange) -> dict[int, float]:
    """Returns, for each node that comes from float inputs, the unit roundoff of the most precise of them."""
    finest: dict[int, float] = {}
    for k in change.order:
        node = change.nodes[k]
        if node.is_input and unit_roundoff(node.dtype):
            finest[k] = unit_roundoff(node.dtype)
        elif units := [finest[operand] for operand in node.operands if operand in finest]:
            finest[k] = min(units)
    return finest


def _rounding_by_addition(change: GraphChange) -> set[int]:
    """Finds the sums in `(x + c) - c` where the last place of `c` is worth 1, which rounds to a whole number."""

    def magic_number(k: int) -> float:
        node = change.nodes[k]
        if node.function in ("add", "subtract") and unit_roundoff(node.dtype):
            for operand in node.operands:
                while isinstance(change.nodes[operand].primitive, Restride):
                    operand = change.nodes[operand].operands[0]
                value = change.numbering.fixed.get(operand)
                if value is not None and value.size == 1 and 0.5 <= abs(value.item()) * unit_roundoff(node.dtype) < 1:
                    return float(abs(value.item()))
        return 0

    sums = {k: number for k in change.order if (number := magic_number(k))}
    return {operand for k in sums for operand in change.nodes[k].operands if sums.get(operand) == sums[k]}


def _rounding_by_offset(change: GraphChange) -> set[int]:
    """Finds the sums in `floor(x + 0.5)` and the like, if they take the place of a `round` that is exact."""
    nodes = change.nodes
    olds = [nodes[k] for k in change.changed & change.old]
    if any(map(rounds, olds)) or not any(node.function in ("rint", "round") for node in olds):
        return set()
    return {k for k in change.changed - change.old if nodes[k].function in ("add", "subtract")}


class _Noise:
    def __init__(self, seed: int) -> None:
        self._pair, self._sign = seed // 2, 1 - 2 * (seed % 2)
        self._random = np.random.default_rng(self._pair)

    def terms(self, node: Node, operands: list[Array]) -> list[Array]:
        """Nudges the terms of a sum, since one that is near zero still carries their rounding."""
        if node.primitive.accumulates and rounds(node):
            size = least_nudge(node.dtype)
            return [x * (1 + size * self._draw(x)) if unit_roundoff(x.dtype) else x for x in operands]
        return operands

    def nudged(self, node: Node, side: int, operands: list[Array], value: Array, halves: int, dtype: DType) -> Array:
        function = node.function
        step = halves * half_ulp(value, dtype)
        is_inexact = _is_inexact(node, operands, value) & np.isfinite(value)
        is_keyed = function and value.size <= _MOST_KEYED and all(x.dtype == F64 for x in (value, *operands))
        draws = self._draw_by(f"{function} {side}", operands) if is_keyed else self._draw(value)
        moved = value + np.where(is_inexact, step * draws, 0)
        if value.dtype.kind != "c":
            moved = np.copysign(moved, value)  # Underflow keeps a sign.
            if (function in CAN_OVERFLOW or node.primitive.is_reduction) and np.isinf(value).any():
                has_overflowed = np.isinf(value) & (_are_plain(operands) if function else rounds(node))
                moved = np.where(has_overflowed, np.copysign(1e308 * self._draw(value), value), moved)
        return np.asarray(moved)

    def _draw_by(self, function: str, operands: list[Array]) -> Array:
        """Draws nudges from a hash of the operands, so that a tie between a function's results stays a tie."""
        key = np.asarray(crc32(f"{function} {self._pair}".encode()), np.uint64)
        for x in operands:
            key = (key ^ (key >> np.uint64(29)) ^ np.asarray(x).view(np.uint64)) * _MIXER
        pool = _pool(F64)
        return self._sign * np.asarray(pool[((key ^ (key >> np.uint64(32))) * _MIXER >> np.uint64(32)) % len(pool)])

    def _draw(self, like: Array) -> Array:
        """Draws nudges between a half and one in size. They are cut from one long sequence, which is far quicker."""
        pool = _pool(like.dtype)
        start = int(self._random.integers(len(pool)))
        if start + like.size <= len(pool):
            return self._sign * pool[start : start + like.size].reshape(like.shape)
        return np.resize(self._sign * np.roll(pool, start), like.shape)


@cache
def _pool(dtype: DType) -> Array:
    random = np.random.default_rng(0)
    real, imaginary = random.uniform(0.5, 1, (2, 65521)) * random.choice([-1, 1], (2, 65521))
    return real + 1j * imaginary if dtype.kind == "c" else real


def rounds(node: Node) -> bool:
    if not unit_roundoff(node.dtype):
        return False
    match node.primitive:
        case Map(function):
            return function not in _EXACT
        case Constant(value):
            return bool(is_long(widened(value.reshape(-1)[:4096]), node.dtype).any())
        case Combining(body):
            return any(inner.operands and rounds(inner) for inner in body.nodes)
    return node.primitive.accumulates


def is_long(constant: Array, dtype: DType) -> Array:
    """Marks the numbers that use their last bits. Others, such as 0.5 and 50, were not rounded by a folding."""
    if dtype.kind == "c":
        return is_long(constant.real, np.finfo(dtype).dtype) | is_long(constant.imag, np.finfo(dtype).dtype)
    digits = type_info(dtype).nmant + 1 - type_info(dtype).nmant // 3
    with np.errstate(all="ignore"):
        return np.abs(np.modf(np.ldexp(np.frexp(constant)[0], digits))[0]) > 0


def _is_inexact(node: Node, operands: list[Array], value: Array) -> Array:
    """Marks the results that were rounded. One that fits its type was not, so a tie between such is a real tie."""
    function = node.function
    if isinstance(node.primitive, Constant):
        return is_long(value, node.dtype)
    if rounds(node) and function not in _CORRECTLY_ROUNDED:
        is_inexact = value != 0
        if function:  # Every library gets these right, as in exp(0) and pow(1, y).
            is_special = np.logical_or.reduce([(x == 0) | (x == 1) for x in operands])
            is_inexact = is_inexact & ~(is_special & (value == 1))
    else:
        probe = {F64: F32, C128: np.dtype(np.complex64)}.get(node.dtype, node.dtype)
        is_inexact = widened(value.astype(probe)) != value
    if function in ("add", "subtract"):  # Even f64 may have absorbed the smaller term.
        a, b = operands[0], operands[1] if function == "add" else -operands[1]
        is_inexact = is_inexact | (value - a != b) | (value - b != a)
    if function in _CAN_UNDERFLOW and not value.all():
        is_inexact = is_inexact | ((value == 0) & _are_plain(operands))
    return is_inexact


def _are_plain(operands: list[Array]) -> Array:
    """Marks where all are finite and not zero, so that an infinite or zero result has left the range."""
    return np.logical_and.reduce([np.isfinite(x) & (x != 0) for x in operands])


def bitcasts(node: Node) -> bool:
    inner = node.primitive.body.nodes if isinstance(node.primitive, Combining) else ()
    return any(each.function == "bitcast" for each in (node, *inner))


def least_nudge(dtype: DType) -> float:
    """Returns the share by which a value that did not change is nudged. In a long bf16 model it hides nothing."""
    return _UNCHANGED * min(unit_roundoff(dtype), unit_roundoff(F32))


def nudge_of(node: Node) -> int:
    """Returns the half units in the last place by which a changed node may be off."""
    if is_narrow(node.dtype):
        return _NARROW
    return _LIBRARY if node.function and node.function not in _CORRECTLY_ROUNDED else _WIDE


def widened_node(node: Node) -> Node:
    node = with_body_rewritten(node, widened_node)
    if not unit_roundoff(node.dtype):
        return node
    return node._replace(dtype=C128 if node.dtype.kind == "c" else F64)
