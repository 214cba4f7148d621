"""Follows each element that is undefined, or has left the range of its type, to the elements that it has a part in."""

from collections.abc import Mapping

import numpy as np

from explorer.checking.judging.change import GraphChange
from explorer.checking.judging.rounding import CAN_OVERFLOW, F64, unit_roundoff, widened
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import Array, DType, is_integer, is_signed, limits, type_info
from kernels.primitives.nodes import Combining, Matmul, Node, Poison, Put, Reduce, Take, with_body_rewritten
from kernels.reference import interpreter
from kernels.reference.dependence import propagate

POISON = 1
UNDEFINED = 2  # The specification leaves the result open, as for an integer divided by zero.
WRAPPED = 4  # Signed arithmetic overflowed.
NOT_FINITE = 8  # Finite floats gave a NaN or an infinity, or the bits of a NaN were read.
MINUS_ZERO = 16  # The sign of a zero had a say.
OUT_OF_RANGE = 32  # A float overflowed or underflowed.
UNKNOWN = 64  # It comes from an op that could not run.

_FLAGS = np.dtype(np.uint8)
_CAN_WRAP = ("abs", "add", "multiply", "negate", "power", "subtract")
SIGN_OPERAND = {"atan2": 0, "bitcast": 0, "copysign": 1, "divide": 1, "power": 0, "rsqrt": 0}


class Taint:
    """Holds a byte of flags for each element of each node."""

    def __init__(
        self, change: GraphChange, trial: Trial, unknown: Mapping[int, str], only_poison: bool = False
    ) -> None:
        """It takes far less time to follow `only_poison`, which most values never have."""
        self._change, self._trial = change, trial
        self._flags: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for k in change.order:
                node = change.nodes[k]
                if (
                    only_poison
                    and not isinstance(node.primitive, Poison)
                    and self._flags.keys().isdisjoint(node.operands)
                ):
                    continue
                if node.operands:
                    value = trial[k]
                    operands = [trial[operand] for operand in node.operands]
                    flags = self._inherited(node, operands, value) | self._own(k, node, operands, value)
                else:
                    flags = np.asarray(UNKNOWN if k in unknown else 0)
                if flags.any():
                    self._flags[k] = np.broadcast_to(flags.astype(_FLAGS), node.shape)

    def __getitem__(self, number: int) -> Array:
        flags = self._flags.get(number)
        return np.broadcast_to(np.uint8(0), self._change.nodes[number].shape) if flags is None else flags

    def poison_reason(self, number: int) -> str:
        """Says why some element of a node is poison, preferring a reason that only its own side has."""
        reasons: dict[int, str] = {}
        for k in self._change.numbering.backward_slice([number]):
            node = self._change.nodes[k]
            if isinstance(node.primitive, Poison) and self._trial[node.operands[1]].any():
                reasons[k] = node.primitive.reason
        return reasons[min(reasons, key=self._change.is_shared)]

    def _inherited(self, node: Node, operands: list[Array], value: Array) -> Array:
        """Returns the flags that a node gets from its operands."""
        if self._flags.keys().isdisjoint(node.operands):
            return np.zeros((), _FLAGS)
        primitive, flags = node.primitive, [self[k] for k in node.operands]
        merged = propagate(node, operands, flags, np.bitwise_or, np.uint8(0))
        # A tainted condition or offset also taints what it picks.
        if node.function == "select":
            return merged | flags[0]
        if isinstance(primitive, Take):
            return merged | flags[1]
        if isinstance(primitive, Put):
            merged = merged | np.bitwise_or.reduce(flags[1], None)
        if primitive.only_moves or isinstance(primitive, Poison):
            return merged
        if node.function == "equal" and node.operands[0] == node.operands[1]:  # A test for NaN expects one.
            return merged & ~np.uint8(NOT_FINITE)
        if unit_roundoff(node.dtype):
            # An infinity that has done its work, as in exp(-inf), leaves a value like any other.
            floats = [~np.isfinite(widened(x)) for x in operands if unit_roundoff(x.dtype)]
            was_infinite = np.logical_or.reduce(floats) if node.function else any(x.any() for x in floats)
            return np.where(np.isfinite(widened(value)) & was_infinite, merged & ~np.uint8(NOT_FINITE), merged)
        return np.asarray(merged)

    def _own(self, k: int, node: Node, operands: list[Array], value: Array) -> Array:
        """Returns the flags that a node raises itself."""
        primitive, function = node.primitive, node.function
        if isinstance(primitive, Poison):
            return flag(POISON, operands[1])
        flags = np.zeros((), _FLAGS)
        if primitive.only_moves or isinstance(primitive, Take) or function in ("convert", "select"):
            return flags
        if isinstance(primitive, Reduce) and node.shape == operands[0].shape:
            # Over no axes, StableHLO leaves it open whether the initial value is applied, and XLA does not apply it.
            flags = flag(UNDEFINED, value != operands[primitive.output])
        if function in SIGN_OPERAND:
            signed = operands[SIGN_OPERAND[function]]
            if unit_roundoff(signed.dtype):
                flags = flags | flag(MINUS_ZERO, (signed == 0) & np.signbit(widened(signed)))
        if function == "bitcast" and unit_roundoff(operands[0].dtype):  # A NaN's sign and payload are left open.
            flags = flags | flag(NOT_FINITE, np.isnan(widened(operands[0])))
        if unit_roundoff(node.dtype) and function != "bitcast":
            return flags | _out_of_range(node, list(map(widened, operands)), widened(value))
        if function in ("divide", "remainder"):
            overflows = (operands[0] == limits(node.dtype)[0]) & (operands[1].astype(F64) == -1)
            flags = flag(UNDEFINED, (operands[1] == 0) | overflows)
        # An overflow that both sides have, and neither can rely on the absence of, is no cause of a difference.
        may_cause = k in self._change.changed or (self._change.is_shared(k) and self._change.bypasses)
        if may_cause and is_integer(node.dtype) and is_signed(node.dtype):
            flags = flags | flag(WRAPPED, _wraps(node, operands, value))
        return flags


def flag(bit: int, where: Array) -> Array:
    return np.asarray(where, _FLAGS) * np.uint8(bit)


def _out_of_range(node: Node, operands: list[Array], value: Array) -> Array:
    flags = np.zeros((), _FLAGS)
    if node.function in ("divide", "exp", "multiply", "power", "tanh"):
        is_lost = np.abs(value) == 1 if node.function == "tanh" else np.abs(value) < float(type_info(node.dtype).tiny)
        flags = flag(OUT_OF_RANGE, is_lost & np.logical_and.reduce([x != 0 for x in operands]))
    if np.isfinite(value).all():
        return flags
    if not node.function:
        has_constant_infinity = np.isinf(value) & any(np.isinf(x).any() for x in operands)
        return flags | flag(NOT_FINITE, ~np.isfinite(value) & ~has_constant_infinity)
    is_new_nan = np.isnan(value) & ~np.logical_or.reduce([np.isnan(x) for x in operands])
    is_new_infinity = np.isinf(value) & np.logical_and.reduce([np.isfinite(x) for x in operands])
    if node.function in CAN_OVERFLOW:
        flags = flags | flag(OUT_OF_RANGE, is_new_infinity & np.logical_and.reduce([x != 0 for x in operands]))
    return flags | flag(NOT_FINITE, is_new_nan | is_new_infinity)


def _wraps(node: Node, operands: list[Array], value: Array) -> Array:
    """Marks the integer results that differ from what the same arithmetic gives in f64."""
    if not _can_wrap(node):
        return np.zeros((), bool)
    reals = [x.astype(F64) for x in operands]
    if isinstance(node.primitive, Put):
        reals[1] = operands[1]  # The offsets stay integers.
    unwrapped = interpreter.compute(_in_f64(node), reals)
    return ~(np.abs(unwrapped - value.astype(F64)) < _span(node.dtype) / 2)


def _can_wrap(node: Node) -> bool:
    match node.primitive:
        case Combining(body):
            return len(body.outputs) == 1 and all(_can_wrap(inner) for inner in body.nodes if inner.operands)
        case Matmul():
            return True
    return node.function in _CAN_WRAP


def _in_f64(node: Node) -> Node:
    return with_body_rewritten(node, _in_f64)._replace(dtype=F64)


def _span(dtype: DType) -> float:
    low, high = limits(dtype)
    return float(high - low)
