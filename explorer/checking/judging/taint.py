"""Follows each element that is undefined, or has left the range of its type, to the elements that it has a part in."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from explorer.checking.judging.change import Change
from explorer.checking.judging.rounding import CAN_OVERFLOW, F64, unit, widened
from explorer.checking.tracing.trial import Trial
from kernels.primitives.builders import MOVES
from kernels.primitives.graph import Node
from kernels.primitives.tensor import Array, DType, facts, is_integer, is_signed, limits
from kernels.reference import interpreter

POISON = 1
UNDEFINED = 2  # The specification leaves the result open, as for an integer divided by zero.
WRAPPED = 4  # Signed arithmetic overflowed.
NOT_FINITE = 8  # Finite floats gave a NaN or an infinity.
MINUS_ZERO = 16  # The sign of a zero had a say.
OUT_OF_RANGE = 32  # A float overflowed or underflowed.
UNKNOWN = 64  # It comes from an op that could not run.

_FLAGS = np.dtype(np.uint8)
_CAN_WRAP = ("abs", "add", "multiply", "negate", "power", "subtract")
_SIGN_OPERAND = {"atan2": 0, "bitcast": 0, "copysign": 1, "divide": 1, "power": 0, "rsqrt": 0}


class Taint:
    """Holds a byte of flags for each element of each node."""

    def __init__(self, change: Change, trial: Trial, unknown: Mapping[int, str]) -> None:
        self._change, self._trial = change, trial
        self._flags: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for k in change.order:
                node = change.nodes[k]
                if node.operands:
                    flags = self._inherited(node, trial[k]) | self._own(k, node, trial[k])
                else:
                    flags = np.asarray(UNKNOWN if k in unknown else 0)
                if flags.any():
                    self._flags[k] = np.broadcast_to(flags.astype(_FLAGS), node.shape)

    def __getitem__(self, number: int) -> Array:
        flags = self._flags.get(number)
        return np.broadcast_to(np.uint8(0), self._change.nodes[number].shape) if flags is None else flags

    def poisoner(self, number: int) -> str:
        """Why some element of a node is poison, preferring a reason that only its own side has."""
        nodes = self._change.nodes
        poisons = (k for k in self._change.numbering.behind([number]) if nodes[k].primitive == "poison")
        return nodes[
            min((k for k in poisons if self._trial[nodes[k].operands[1]].any()), key=self._change.is_shared)
        ].params

    def _inherited(self, node: Node, value: Array) -> Array:
        if self._flags.keys().isdisjoint(node.operands):
            return np.zeros((), _FLAGS)
        flags, trial = [np.ascontiguousarray(self[k]).reshape(self[k].shape) for k in node.operands], self._trial
        if node.primitive in MOVES:
            return interpreter.compute(node._replace(dtype=_FLAGS), flags)
        if node.primitive == "take":
            return interpreter.compute(node._replace(dtype=_FLAGS), [flags[0], trial[node.operands[1]]]) | flags[1]
        if node.primitive == "poison":
            return flags[0]
        if node.primitive == "map" and node.params == "select":
            return flags[0] | np.where(trial[node.operands[0]], flags[1], flags[2])
        if node.primitive == "map":
            merged = np.bitwise_or.reduce(flags)
            if node.params == "equal" and node.operands[0] == node.operands[1]:  # A test for NaN expects one.
                return merged & ~np.uint8(NOT_FINITE)
        elif node.primitive == "matmul":
            merged = np.bitwise_or.reduce(flags[0], 2)[:, :, None] | np.bitwise_or.reduce(flags[1], 1)[:, None, :]
        elif node.primitive == "put":
            merged, offsets = flags[0].flatten(), trial[node.operands[1]]
            inside = (offsets >= 0) & (offsets < merged.size)
            np.bitwise_or.at(merged, offsets[inside], flags[2][inside])
            merged = merged.reshape(node.shape) | np.bitwise_or.reduce(flags[1], None)
        else:
            count = len(flags) // 2
            rows = [np.bitwise_or.reduce(x.reshape(*node.shape, -1), -1) for x in flags[:count]]
            merged = np.bitwise_or.reduce(rows) | np.bitwise_or.reduce(flags[count:])
        if unit(node.dtype):  # An infinity that has done its work, as in exp(-inf), leaves a value like any other.
            floats = [~np.isfinite(widened(trial[k])) for k in node.operands if unit(trial[k].dtype)]
            was_infinite = np.logical_or.reduce(floats) if node.primitive == "map" else any(x.any() for x in floats)
            return np.where(np.isfinite(widened(value)) & was_infinite, merged & ~np.uint8(NOT_FINITE), merged)
        return np.asarray(merged)

    def _own(self, k: int, node: Node, value: Array) -> Array:
        operands = [self._trial[operand] for operand in node.operands]
        function = node.params if node.primitive == "map" else ""
        if node.primitive == "poison":
            return _flag(POISON, operands[1])
        if node.primitive in (*MOVES, "take") or function in ("convert", "select"):
            return np.zeros((), _FLAGS)
        flags = np.zeros((), _FLAGS)
        if node.primitive == "reduce" and node.shape == operands[0].shape:
            # Over no axes, StableHLO leaves it open whether the initial value is applied, and XLA does not apply it.
            flags = _flag(UNDEFINED, value != operands[node.params.output])
        if function in _SIGN_OPERAND and unit((signed := operands[_SIGN_OPERAND[function]]).dtype):
            flags = flags | _flag(MINUS_ZERO, (signed == 0) & np.signbit(widened(signed)))
        if unit(node.dtype) and function != "bitcast":
            return flags | _out_of_range(node, list(map(widened, operands)), widened(value))
        if function in ("divide", "remainder"):
            overflows = (operands[0] == limits(node.dtype)[0]) & (operands[1].astype(F64) == -1)
            flags = _flag(UNDEFINED, (operands[1] == 0) | overflows)
        # An overflow that both sides have, and neither can rely on the absence of, is no cause of a difference.
        may_cause = k in self._change.changed or (self._change.is_shared(k) and self._change.bypasses)
        if may_cause and is_integer(node.dtype) and is_signed(node.dtype):
            flags = flags | _flag(WRAPPED, _wraps(node, operands, value))
        return flags


def _flag(flag: int, where: Array) -> Array:
    return np.asarray(where, _FLAGS) * np.uint8(flag)


def _out_of_range(node: Node, operands: list[Array], value: Array) -> Array:
    flags = np.zeros((), _FLAGS)
    if node.primitive == "map" and node.params in ("divide", "exp", "multiply", "power", "tanh"):
        is_lost = np.abs(value) == 1 if node.params == "tanh" else np.abs(value) < float(facts(node.dtype).tiny)
        flags = _flag(OUT_OF_RANGE, is_lost & np.logical_and.reduce([x != 0 for x in operands]))
    if np.isfinite(value).all():
        return flags
    if node.primitive != "map":
        has_constant_infinity = np.isinf(value) & any(np.isinf(x).any() for x in operands)
        return flags | _flag(NOT_FINITE, ~np.isfinite(value) & ~has_constant_infinity)
    is_new_nan = np.isnan(value) & ~np.logical_or.reduce([np.isnan(x) for x in operands])
    is_new_infinity = np.isinf(value) & np.logical_and.reduce([np.isfinite(x) for x in operands])
    if node.params in CAN_OVERFLOW:
        flags = flags | _flag(OUT_OF_RANGE, is_new_infinity & np.logical_and.reduce([x != 0 for x in operands]))
    return flags | _flag(NOT_FINITE, is_new_nan | is_new_infinity)


def _wraps(node: Node, operands: list[Array], value: Array) -> Array:
    if node.primitive in ("put", "reduce"):
        body = node.params.body
        if len(body.outputs) > 1 or any(each.operands and each.params not in _CAN_WRAP for each in body.nodes):
            return np.zeros((), bool)
        node = node._replace(params=node.params._replace(body=replace(body, nodes=[_real(n) for n in body.nodes])))
    elif node.primitive != "matmul" and node.params not in _CAN_WRAP:
        return np.zeros((), bool)
    reals = [x if node.primitive == "put" and at == 1 else x.astype(F64) for at, x in enumerate(operands)]
    unwrapped = interpreter.compute(_real(node), reals)
    return ~(np.abs(unwrapped - value.astype(F64)) < _span(node.dtype) / 2)


def _real(node: Node) -> Node:
    return node._replace(dtype=F64)


def _span(dtype: DType) -> float:
    low, high = limits(dtype)
    return float(high - low)
