"""Pairs up what the two sides were seen to do: their results, the variables that they wrote, and their effects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.checking.tracing.observer import Effect, Handle, Observer, has_like
from explorer.checking.tracing.opaque import is_effect_free
from ir.core import Value
from ir.dialects.traits import Trait
from kernels.algebra import quantized
from kernels.algebra.arrays import full
from kernels.definitions.values import Dead, Replicated, TensorList, TracedValue, Variable
from kernels.lowering.tracer import as_tensors
from kernels.primitives.tensor import Tensor, Unsupported


class Mismatch(Exception):
    """The two sides differ in a way that needs no numbers, such as in a shape."""


class Pair(NamedTuple):
    name: str
    before: Tensor
    after: Tensor
    doubt: str = ""  # why a difference here might not matter


def paired(
    old: Observer, new: Observer, olds: Sequence[tuple[Value, TracedValue]], news: Sequence[tuple[Value, TracedValue]]
) -> list[Pair]:
    if len(olds) != len(news) or any(
        a.type.container != b.type.container for (a, _), (b, _) in zip(olds, news, strict=True)
    ):
        raise Unsupported("its results are of another number or kind")
    pairs = [pair for before, after in zip(olds, news, strict=True) for pair in _of_values(before, after)]
    return [*pairs, *_of_variables(old, new)]


def paired_effects(old: Observer, new: Observer) -> list[Pair]:
    olds, news = ({effect.key: effect for effect in side.effects} for side in (old, new))
    lost, gained = ([effect for key, effect in a.items() if key not in b] for a, b in ((olds, news), (news, olds)))
    if unmatched := [*lost, *gained]:
        if not (lost and gained) and all(_is_missed(effect, old, new) for effect in unmatched):
            raise Mismatch(f"{unmatched[0].op.name} runs only {'before' if lost else 'after'} the change")
        raise Unsupported(unmatched[0].reason)
    ordered = (
        [each for each in side.effects if not is_effect_free(each.op, side.side.module) and not each.op.is_node]
        for side in (old, new)
    )
    for before, after in zip(*ordered, strict=True):
        if before.key != after.key:
            if before.is_visible and after.is_visible:
                raise Mismatch(f"{before.op.name} and {after.op.name} have changed places")
            raise Unsupported(f"{before.reason}, and it has moved")
    return [pair for key, effect in olds.items() for pair in _of_operands(effect, news[key])]


def paired_until_stop(old: Observer, new: Observer) -> list[Pair]:
    """What the two sides did before they failed an assertion stays done."""
    return [*paired_effects(old, new), *_of_variables(old, new)]


def _is_missed(effect: Effect, old: Observer, new: Observer) -> bool:
    """A call that only one side has may do the work of some ops of the other, as when they are lowered to a library."""
    if not effect.op.has_trait(Trait.SYMBOL_CALL) or (has_like(old.side, effect.op) and has_like(new.side, effect.op)):
        return effect.is_visible
    return effect.is_visible and has_like(old.side, effect.op) and not effect.op.is_used


def _of_operands(before: Effect, after: Effect) -> Iterator[Pair]:
    doubt = f"{before.reason}, and what it is given has changed"
    try:
        for old, new in zip(before.operands, after.operands, strict=True):
            for pair in _of_values(old, new):
                yield pair._replace(name=f"{pair.name} of {before.op.name}", doubt="" if before.is_visible else doubt)
    except Mismatch:
        if before.is_visible:
            raise
        raise Unsupported(doubt) from None
    doubt = f"{before.reason}, and a variable that it may read has changed"
    if before.state.keys() != after.state.keys():
        raise Unsupported(doubt)
    for role, written in before.state.items():
        yield from (pair._replace(doubt=doubt) for pair in _of_values(written, after.state[role]))


def _of_variables(old: Observer, new: Observer) -> Iterator[Pair]:
    for role, (value, _) in {**new.variables, **old.variables}.items():
        variables = [side.variable(role, value) for side in (old, new)]
        if like := next((variable.value for variable in variables if variable.writes), None):
            before, after = (variable.read_like(like.shape, like.dtype) for variable in variables)
            yield from _of_values((value, before), (value, after))


def _of_values(old: tuple[Value, TracedValue], new: tuple[Value, TracedValue]) -> Iterator[Pair]:
    (value, before), (twin, after) = old, new
    if isinstance(before, Dead) != isinstance(after, Dead):
        raise Mismatch(f"{value.name} is computed only {'after' if isinstance(before, Dead) else 'before'} the change")
    if isinstance(before, Handle) != isinstance(after, Handle):
        raise Unsupported(f"we have no numbers for {value.name} on one side")
    if count := next((len(item.copies) for item in (before, after) if isinstance(item, Replicated)), 0):
        before, after = (x if isinstance(x, Replicated) else Replicated((x,) * count) for x in (before, after))
    if value.type.quantization != twin.type.quantization:
        before, after = quantized.expressed(before, value.type), quantized.expressed(after, twin.type)
    olds, news = _tensors(before), _tensors(after)
    if len(olds) != len(news):
        raise Mismatch(f"{value.name} held {len(olds)} tensors and now holds {len(news)}")
    for a, b in zip(olds, news, strict=True):
        if like := a or b:  # An element of a list that was never written reads as zeros.
            a, b = (tensor or full(like.shape, 0, like.dtype) for tensor in (a, b))
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                raise Mismatch(f"{value.name} was {a} and is now {b}")
            yield Pair(value.name, a, b)


def _tensors(item: TracedValue) -> Sequence[Tensor | None]:
    if isinstance(item, tuple):
        return [tensor for member in item for tensor in _tensors(member)]
    if isinstance(item, Handle):
        return [item.token]
    if isinstance(item, TensorList):
        return item.elements
    if isinstance(item, Variable):
        try:
            return as_tensors(item)
        except ValueError:  # It is a local variable that nothing has assigned yet.
            return []
    return [] if isinstance(item, Dead) else as_tensors(item)
