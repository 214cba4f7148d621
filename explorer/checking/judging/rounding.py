"""Runs a change in f64, with its roundings left out or nudged. How far an element then moves is its noise."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from zlib import crc32

import numpy as np

from explorer.checking.judging.change import Change
from explorer.checking.tracing.paths import NEW, OLD
from explorer.checking.tracing.trial import Trial
from kernels.primitives.graph import Node
from kernels.primitives.scalars import convert, kind_of
from kernels.primitives.tensor import F32, Array, DType, facts
from kernels.reference import interpreter

F64, C128 = np.dtype(np.float64), np.dtype(np.complex128)
_EXACT = frozenset(
    [
        "abs",
        "ceil",
        "complex",
        "copysign",
        "floor",
        "imag",
        "maximum",
        "minimum",
        "negate",
        "real",
        "remainder",
        "rint",
        "round",
        "select",
        "bitcast",
    ]
)
_CORRECTLY_ROUNDED = frozenset(["add", "subtract", "multiply", "divide", "sqrt", "convert"])
CAN_OVERFLOW = frozenset(["add", "subtract", "multiply", "divide", "power", "exp", "expm1", "sinh", "cosh", "hypot"])
_CAN_UNDERFLOW = frozenset(["multiply", "divide", "power", "exp", "erfc"])
# Nudges are so many half units in the last place. Narrow types have no digits to spare for a margin. In the others, a
# library's function may be several units off. What did not change is nudged just enough to shake a boundary.
_NARROW, _WIDE, _LIBRARY, _UNCHANGED = 2, 16, 64, 4
_MOST_KEYED = 1 << 16  # elements of a value whose nudges follow from its operands, which is slower
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@cache
def unit(dtype: DType) -> float:
    """The most by which rounding to a type changes a value, relative to it. Integers do not round."""
    return float(facts(dtype).eps) / 2 if kind_of(dtype) in "fc" else 0.0


def is_narrow(dtype: DType) -> bool:
    return unit(dtype) > unit(F32)


def widened(x: Array) -> Array:
    return x.astype(C128 if x.dtype.kind == "c" else F64, copy=False) if unit(x.dtype) else x


def half_ulp(x: Array, dtype: DType) -> Array:
    """Half the distance between the numbers of `dtype` around each element of `x`, which is in f64."""
    size = np.maximum(np.abs(x), float(facts(dtype).tiny))
    return np.ldexp(unit(dtype), np.frexp(size)[1] - 1) if is_narrow(dtype) else size * unit(dtype)


class Rounding:
    """Says of each node whether it rounds, and by how much that may be forgiven.

    A conversion that the IR asks for is no noise, and nor is arithmetic in a type coarser than the original's. Those
    round as they are written.
    """

    def __init__(self, change: Change) -> None:
        self.change, self._nodes = change, change.nodes
        self._order: list[int] = []  # the nodes that floats have a part in
        self._as_written: set[int] = set()
        self._coarser: set[int] = set()  # the new nodes in a coarser type than any of the original's
        self._nudges: dict[int, tuple[int, DType]] = {}
        self._wide: dict[int, Node] = {}
        self.changes_rounding = False
        starts = (operand for k in change.changed & change.old for operand in (k, *self._nodes[k].operands))
        originals = (*starts, *change.reads[OLD], *change.reads[NEW], *(old for old, _ in change.frontier))
        self._coarsest = max((unit(self._nodes[k].dtype) for k in originals), default=0.0)
        self._finest, self._rounds_to_whole = _finest_inputs(change), _rounding_by_addition(change)
        grains: dict[int, float] = {}
        for k in change.order:
            node = self._nodes[k]
            if unit(node.dtype) or any(operand in grains for operand in node.operands):
                self._order.append(k)
                grains[k] = self._plan(
                    k, node, max((grains.get(operand, 0.0) for operand in node.operands), default=0.0)
                )

    @property
    def can_explain(self) -> bool:
        """If no changed op rounds and both sides start from the same values, any difference is a real one."""
        return self.changes_rounding or (self.change.bypasses and bool(self._nudges))

    def _plan(self, k: int, node: Node, grain: float) -> float:
        """`grain` is the rounding unit of the coarsest type that its operands came from. Gives its own."""
        change, own = self.change, unit(node.dtype)
        is_changed, function = k in change.changed, node.params if node.primitive == "map" else ""
        follows = not is_changed and not change.is_shared(k)
        is_coarser = is_changed and k not in change.old and own > self._coarsest
        may_be_skipped = follows or own <= grain or k in change.path.contractible
        is_deliberate = function == "convert" and not (own and may_be_skipped)
        is_deliberate |= k in self._rounds_to_whole
        if k in change.path.exact and node.operands:
            self._as_written.add(k)
            self._nudge_operands(k, is_changed, besides=change.path.exact | change.numbering.fixed.keys())
            return own
        self.changes_rounding |= is_changed and not is_coarser and _rounds(node) and not is_deliberate
        if node.operands and (is_deliberate or function == "bitcast" or is_coarser or _has_odd_body(node)):
            self._as_written.add(k)
            if not follows:
                self._nudge_operands(k, is_changed and _rounds(node), besides=self._coarser)
            self._coarser.update([k] if is_coarser else [])
            return own
        self._wide[k] = _widened_node(node)
        if _rounds(node) and is_changed and not is_coarser:
            is_library = bool(function) and function not in _CORRECTLY_ROUNDED
            self._nudges[k] = _NARROW if is_narrow(node.dtype) else _LIBRARY if is_library else _WIDE, node.dtype
        elif _rounds(node) and node.operands:
            self._nudges[k] = _UNCHANGED, F32 if is_narrow(node.dtype) else node.dtype
        return max(own, self._finest.get(k, own)) if change.is_shared(k) or not node.operands else grain

    def _nudge_operands(self, k: int, is_changed: bool, besides: Collection[int]) -> None:
        """A node that rounds as written sees the rounding of its operands, so that is noise to it."""
        for operand in self._nodes[k].operands:
            if unit(dtype := self._nodes[operand].dtype) and self._nodes[operand].operands and operand not in besides:
                self._nudges[operand] = _NARROW if is_narrow(dtype) else _WIDE, dtype
                self.changes_rounding |= is_changed

    def run(self, trial: Trial, wanted: Collection[int], seed: int | None = None) -> dict[int, Array]:
        """With no seed, nothing is nudged. Seeds 2n and 2n + 1 nudge in opposite ways, to either side of a boundary."""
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
                    side = (k in self.change.old) + 2 * (k in self.change.new)
                    values[k] = noise.nudged(node, side, operands, values[k], *self._nudges[k])
                for operand in node.operands:
                    if last_use[operand] == k and operand not in wanted:
                        values.pop(operand, None)
        return {k: values[k] if k in values else trial[k] for k in wanted}


def _finest_inputs(change: Change) -> dict[int, float]:
    """For each node that comes from float inputs, the rounding unit of the most precise of them."""
    finest: dict[int, float] = {}
    for k in change.order:
        node = change.nodes[k]
        if node.primitive == "input" and unit(node.dtype):
            finest[k] = unit(node.dtype)
        elif units := [finest[operand] for operand in node.operands if operand in finest]:
            finest[k] = min(units)
    return finest


def _rounding_by_addition(change: Change) -> set[int]:
    """The sums in `(x + c) - c` where the last place of `c` is worth 1. That is how to round to a whole number."""

    def magic_number(k: int) -> float:
        node = change.nodes[k]
        if node.primitive == "map" and node.params in ("add", "subtract") and unit(node.dtype):
            for operand in node.operands:
                while change.nodes[operand].primitive == "restride":
                    operand = change.nodes[operand].operands[0]
                value = change.numbering.fixed.get(operand)
                if value is not None and value.size == 1 and 0.5 <= abs(value.item()) * unit(node.dtype) < 1:
                    return float(abs(value.item()))
        return 0

    sums = {k: number for k in change.order if (number := magic_number(k))}
    return {operand for k in sums for operand in change.nodes[k].operands if sums.get(operand) == sums[k]}


class _Noise:
    def __init__(self, seed: int) -> None:
        self._pair, self._sign = seed // 2, 1 - 2 * (seed % 2)
        self._random = np.random.default_rng(self._pair)

    def terms(self, node: Node, operands: list[Array]) -> list[Array]:
        """A sum near zero still carries the rounding of its terms."""
        if node.primitive in ("matmul", "put", "reduce") and _rounds(node):
            size = _UNCHANGED * min(unit(node.dtype), unit(F32))
            return [x * (1 + size * self._draw(x)) if unit(x.dtype) else x for x in operands]
        return operands

    def nudged(self, node: Node, side: int, operands: list[Array], value: Array, halves: int, dtype: DType) -> Array:
        function = node.params if node.primitive == "map" else ""
        step = halves * half_ulp(value, dtype)
        is_inexact = _is_inexact(node, operands, value) & np.isfinite(value)
        is_keyed = function and value.size <= _MOST_KEYED and all(x.dtype == F64 for x in (value, *operands))
        draws = self._draw_by(f"{function} {side}", operands) if is_keyed else self._draw(value)
        moved = value + np.where(is_inexact, step * draws, 0)
        if value.dtype.kind != "c":
            moved = np.copysign(moved, value)  # Underflow keeps a sign.
            if (function in CAN_OVERFLOW or node.primitive in ("matmul", "reduce")) and np.isinf(value).any():
                has_overflowed = np.isinf(value) & (_are_plain(operands) if function else _rounds(node))
                moved = np.where(has_overflowed, np.copysign(1e308 * self._draw(value), value), moved)
        return np.asarray(moved)

    def _draw_by(self, function: str, operands: list[Array]) -> Array:
        """A function rounds alike wherever its operands are alike, so a tie between its results stays a tie."""
        key = np.asarray(crc32(f"{function} {self._pair}".encode()), np.uint64)
        for x in operands:
            key = (key ^ (key >> np.uint64(29)) ^ np.asarray(x).view(np.uint64)) * _MIXER
        pool = _pool(F64)
        return self._sign * np.asarray(pool[((key ^ (key >> np.uint64(32))) * _MIXER >> np.uint64(32)) % len(pool)])

    def _draw(self, like: Array) -> Array:
        """Each is between a half and one in size. They are cut from one long sequence, which is far quicker."""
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


def _rounds(node: Node) -> bool:
    if not unit(node.dtype):
        return False
    if node.primitive == "constant":
        return bool(_is_long(widened(node.params.reshape(-1)[:4096]), node.dtype).any())
    if node.primitive in ("put", "reduce"):
        return any(inner.operands and _rounds(inner) for inner in node.params.body.nodes)
    return node.primitive == "matmul" or (node.primitive == "map" and node.params not in _EXACT)


def _is_long(constant: Array, dtype: DType) -> Array:
    """Numbers such as 0.5 and 50 leave their last bits unused, and so are not the rounded results of a folding."""
    if dtype.kind == "c":
        return _is_long(constant.real, np.finfo(dtype).dtype) | _is_long(constant.imag, np.finfo(dtype).dtype)
    digits = facts(dtype).nmant + 1 - facts(dtype).nmant // 3
    with np.errstate(all="ignore"):
        return np.abs(np.modf(np.ldexp(np.frexp(constant)[0], digits))[0]) > 0


def _is_inexact(node: Node, operands: list[Array], value: Array) -> Array:
    """Arithmetic whose result fits its type does not round, so a tie between such results is a real tie."""
    function = node.params if node.primitive == "map" else ""
    if node.primitive == "constant":
        return _is_long(value, node.dtype)
    if _rounds(node) and function not in _CORRECTLY_ROUNDED:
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
    """Where all are finite and not zero, so that an infinite or zero result has left the range."""
    return np.logical_and.reduce([np.isfinite(x) & (x != 0) for x in operands])


def _has_odd_body(node: Node) -> bool:
    inner = node.params.body.nodes if node.primitive in ("put", "reduce") else ()
    return any(each.primitive == "map" and each.params == "bitcast" for each in inner)


def _widened_node(node: Node) -> Node:
    if node.primitive in ("put", "reduce"):
        body = replace(node.params.body, nodes=list(map(_widened_node, node.params.body.nodes)))
        node = node._replace(params=node.params._replace(body=body))
    return node._replace(dtype=C128 if node.dtype.kind == "c" else F64) if unit(node.dtype) else node
