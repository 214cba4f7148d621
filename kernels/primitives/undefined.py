"""Lets a definition say where its op is undefined. A condition is built only if someone listens for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from kernels.primitives.dtypes import DType
from kernels.primitives.nodes import Poison
from kernels.primitives.tensor import Tensor, broadcast_to, constant


class Trap(NamedTuple):
    """A Trap says that the program fails, or is wholly undefined, if any element of `condition` is true."""

    condition: Tensor
    reason: str


# A listener is given a function that builds a trap's condition, and the trap's reason.
Listener = Callable[[Callable[[], Tensor], str], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_marks_poison = ContextVar("marks_poison", default=False)
# This holds the arguments of one call of `trap_where`.
DeferredTrap = tuple[Callable[[], Tensor], str, Callable[[], Tensor] | None]
_deferred: ContextVar[list[DeferredTrap] | None] = ContextVar("deferred", default=None)


@contextmanager
def listening(listener: Listener | None, marks_poison: bool = False) -> Iterator[None]:
    listener_token, poison_token = _listener.set(listener), _marks_poison.set(marks_poison)
    try:
        yield
    finally:
        _listener.reset(listener_token)
        _marks_poison.reset(poison_token)


@contextmanager
def deferring_traps() -> Iterator[list[DeferredTrap]]:
    """Keeps traps from the listener, for a definition that traces one element and will state them for all."""
    traps: list[DeferredTrap] = []
    token = _deferred.set(traps)
    try:
        yield traps
    finally:
        _deferred.reset(token)


def collecting(traps: list[Trap]) -> AbstractContextManager[None]:
    """Has definitions add all their traps to `traps`, and mark their poison."""
    return listening(lambda condition, reason: traps.append(Trap(condition(), reason)), marks_poison=True)


def poison_where(condition: Callable[[], Tensor], x: Tensor, reason: str) -> Tensor:
    """Gives `x`, whose elements are poison where the condition holds. Poison does harm only if it is observed.

    The reason follows "is poison, as", so it reads like "arith.addi overflows with nsw".
    """
    if not _marks_poison.get():
        return x
    return Tensor(Poison(reason), (x, broadcast_to(condition(), x.shape)), x.shape, x.dtype)


def uninitialized(shape: Sequence[int], dtype: DType, reason: str) -> Tensor:
    """Makes elements that have no value yet. The reason reads as for poison: "tensor.empty gives no values"."""
    return poison_where(lambda: constant(True), broadcast_to(constant(0, dtype), shape), reason)


def trap_where(condition: Callable[[], Tensor], reason: str, detail: Callable[[], Tensor] | None = None) -> None:
    """Notes a failure that does harm even if nothing uses the op's result. The reason is a clause of its own.

    `detail` builds the index or other integer at fault, for each element of the condition.
    """
    listener, deferred = _listener.get(), _deferred.get()
    if listener and deferred is not None:
        deferred.append((condition, reason, detail))
    elif listener:
        listener(condition, reason)
