"""Pairs up what the two sides were seen to do: their results, the variables that they wrote, and their effects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from explorer.checking.tracing.memory import Aliasing
from explorer.checking.tracing.observer import ChangeSide, Observer, has_op_like
from explorer.checking.tracing.opaque import is_effect_free
from explorer.checking.tracing.uninterpreted import Binding, Effect, OpaqueValue
from ir.dialects.traits import Trait
from kernels.algebra.arrays import full
from kernels.definitions.lists import Stack, TensorArray, TensorList
from kernels.definitions.values import Dead, Replicated, TracedValue, Variable, as_tensors
from kernels.lowering.quantization import dequantized
from kernels.lowering.replicas import copy_count
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor


class Mismatch(Exception):
    """The two sides differ in a way that needs no numbers, such as in a shape."""


class TensorPair(NamedTuple):
    """A TensorPair is a tensor of the old side and its counterpart on the new, which should be equal."""

    name: str
    before: Tensor
    after: Tensor
    doubt: str = ""  # This says why a difference here might not matter.


class HasEffects(Protocol):
    """A HasEffects is a side that has been traced, with the ops that it executed but we could not run."""

    side: ChangeSide
    effects: list[Effect]


def pair_results(old: Observer, new: Observer, olds: Sequence[Binding], news: Sequence[Binding]) -> list[TensorPair]:
    """Pairs the results of the two sides, and then the variables that either wrote."""
    if len(olds) != len(news):
        raise Unsupported("its results are of another number or kind")
    pairs = [pair for before, after in zip(olds, news, strict=True) for pair in pair_values(before, after)]
    return [*pairs, *_pair_variables(old, new)]


def pair_effects(old: HasEffects, new: HasEffects) -> list[TensorPair]:
    """Pairs the operands of the ops that cannot run. Both sides must have the same such ops, in the same order."""
    olds = {effect.key: effect for effect in old.effects}
    news = {effect.key: effect for effect in new.effects}
    lost = [effect for key, effect in olds.items() if key not in news]
    gained = [effect for key, effect in news.items() if key not in olds]
    if unmatched := [*lost, *gained]:
        is_one_sided = not (lost and gained)
        if is_one_sided and all(_is_fault_if_unmatched(effect, old, new) for effect in unmatched):
            raise Mismatch(f"{unmatched[0].op.name} runs only {'before' if lost else 'after'} the change")
        raise Unsupported(unmatched[0].reason)
    for before, after in zip(_ordered_effects(old), _ordered_effects(new), strict=True):
        if before.key != after.key:
            if before.is_visible and after.is_visible:
                raise Mismatch(f"{before.op.name} and {after.op.name} have changed places")
            raise Unsupported(f"{before.reason}, and it has moved")
    return [pair for key, effect in olds.items() for pair in _pair_operands(effect, news[key])]


def pair_until_failure(old: Observer, new: Observer) -> list[TensorPair]:
    """Pairs the effects and writes that came before both sides failed an assertion, since those stay done."""
    return [*pair_effects(old, new), *_pair_variables(old, new)]


def _ordered_effects(observer: HasEffects) -> list[Effect]:
    """Returns the effects whose order matters."""
    module = observer.side.module
    return [effect for effect in observer.effects if not is_effect_free(effect.op, module) and not effect.op.is_node]


def _is_fault_if_unmatched(effect: Effect, old: HasEffects, new: HasEffects) -> bool:
    """Says whether the sides surely differ if only one of them has this effect.

    A call that only one side has may do the work of some ops of the other, as when they are lowered to a library.
    """
    op = effect.op
    if not effect.is_visible or not op.has_trait(Trait.SYMBOL_CALL):
        return effect.is_visible
    return has_op_like(old.side, op) and (has_op_like(new.side, op) or not op.is_used)


def _pair_operands(before: Effect, after: Effect) -> Iterator[TensorPair]:
    """Pairs all that an op that cannot run may read: its operands, and the variables that it can find by name."""
    doubt = "" if before.is_visible else f"{before.reason}, and what it is given has changed"
    try:
        for old, new in zip(before.operands, after.operands, strict=True):
            for pair in pair_values(old, new):
                yield pair._replace(name=f"{pair.name} of {before.op.name}", doubt=doubt)
    except Mismatch:
        if before.is_visible:
            raise
        raise Unsupported(doubt) from None
    doubt = f"{before.reason}, and a variable or memory that it may read has changed"
    if before.state.keys() != after.state.keys():
        raise Unsupported(doubt)
    try:
        for role, written in before.state.items():
            yield from (pair._replace(doubt=doubt) for pair in pair_values(written, after.state[role]))
    except Mismatch:
        raise Unsupported(doubt) from None


def _pair_variables(old: Observer, new: Observer) -> Iterator[TensorPair]:
    """Pairs the last contents of each variable that either side wrote."""
    for role, (handle, _) in {**new.variables.by_role, **old.variables.by_role}.items():
        variables = [observer.variables.get(role, handle) for observer in (old, new)]
        if written := next((variable.value for variable in variables if variable.writes), None):
            before, after = (variable.read_like(written.shape, written.dtype) for variable in variables)
            yield from pair_values((handle, before), (handle, after))


def pair_values(old: Binding, new: Binding) -> Iterator[TensorPair]:
    """Pairs the tensors of two traced values. It raises `Mismatch` if their structure differs."""
    value, before = old
    new_value, after = new
    if isinstance(before, Aliasing) and isinstance(after, Aliasing):
        yield from _pair_aliasing(value.name, before, after)
        return
    if isinstance(before, Dead) != isinstance(after, Dead):
        raise Mismatch(f"{value.name} is computed only {'after' if isinstance(before, Dead) else 'before'} the change")
    if isinstance(before, OpaqueValue) != isinstance(after, OpaqueValue):
        raise Unsupported(f"we have no numbers for {value.name} on one side")
    if count := copy_count([before, after]):
        before, after = _replicated(before, count), _replicated(after, count)
    if value.type.quantization != new_value.type.quantization:
        before, after = dequantized(before, value.type), dequantized(after, new_value.type)
    olds, news = _flatten(before), _flatten(after)
    if len(olds) != len(news):
        raise Mismatch(f"{value.name} held {len(olds)} tensors and now holds {len(news)}")
    for a, b in zip(olds, news, strict=True):
        if like := a or b:  # An element of a list that was never written reads as zeros.
            a, b = (tensor or full(like.shape, 0, like.dtype) for tensor in (a, b))
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                raise Mismatch(f"{value.name} was {a} and is now {b}")
            yield TensorPair(value.name, a, b)


def _pair_aliasing(name: str, before: Aliasing, after: Aliasing) -> Iterator[TensorPair]:
    """Holds a memref to the memory that it shared. Nothing may write a constant, so a copy of one will do."""
    old, new = before.home, after.home
    is_elsewhere = (old and old.role) != (new and new.role)
    is_open = before.is_open or after.is_open
    if not before.is_returned and (before.is_on_stack != after.is_on_stack or (is_open and is_elsewhere)):
        raise Unsupported(f"{name} was {before} and is now {after}, and we do not follow its later uses")
    if is_open or before.is_constant:
        return
    if is_elsewhere or after.is_constant:
        raise Mismatch(f"{name} was {before} and is now {after}")
    if old and new and old.type == new.type and before.placement.shape == after.placement.shape:
        yield TensorPair(f"the place of {name} in {old.name}", before.placement, after.placement)


def _replicated(traced: TracedValue, count: int) -> Replicated:
    return traced if isinstance(traced, Replicated) else Replicated((traced,) * count)


def _flatten(traced: TracedValue) -> Sequence[Tensor | None]:
    """Returns the tensors by which a value is compared. None is an element of a list that was never written."""
    if isinstance(traced, tuple):
        return [tensor for member in traced for tensor in _flatten(member)]
    if isinstance(traced, OpaqueValue):
        return [traced.token]
    if isinstance(traced, (TensorList, Stack)):
        return traced.elements
    if isinstance(traced, TensorArray):
        return traced.read().elements
    if isinstance(traced, Variable):
        try:
            return as_tensors(traced)
        except ValueError:  # It is a local variable that nothing has assigned yet.
            return []
    return [] if isinstance(traced, Dead) else as_tensors(traced)
