"""Lets a definition say where its op is undefined. A condition is built only if someone listens for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from kernels.primitives.dtypes import DType
from kernels.primitives.nodes import Poison
from kernels.primitives.tensor import Tensor, apply, broadcast_to, constant


class Trap(NamedTuple):
    """A Trap says that the program fails, or is wholly undefined, if any element of `condition` is true."""

    condition: Tensor
    reason: str


class LocatedReason(str):
    """A LocatedReason remembers the op that gave it, as its trap may be deferred until a later op."""

    op: Any
    noun: str  # This says what the trap's detail is.


class LoopGuard(Protocol):
    """A LoopGuard is given the first and the next condition of a `while` loop, and makes them false after a fault."""

    def starts(self, go: Tensor) -> Tensor: ...

    def goes_on(self, go: Tensor) -> Tensor: ...


class RunListener(Protocol):
    """A RunListener is what a run has besides its listener for traps."""

    @property
    def op(self) -> Any:
        """Returns the op that is being lowered."""

    def guarding(self) -> AbstractContextManager[LoopGuard]:
        """Is entered while a `while` loop is rolled."""


Build = Callable[[], Tensor]
# A listener is given what builds a trap's condition, the trap's reason, and what builds its detail.
Listener = Callable[[Build, str, Build | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_run: ContextVar[RunListener | None] = ContextVar("run", default=None)
_marks_poison = ContextVar("marks_poison", default=False)
# This holds the arguments of one call of `trap_where`.
DeferredTrap = tuple[Build, str, Build | None]
_deferred: ContextVar[list[DeferredTrap] | None] = ContextVar("deferred", default=None)


@contextmanager
def listening(listener: Listener | None, marks_poison: bool = False, run: RunListener | None = None) -> Iterator[None]:
    listener_token, poison_token, run_token = _listener.set(listener), _marks_poison.set(marks_poison), _run.set(run)
    try:
        yield
    finally:
        _listener.reset(listener_token)
        _marks_poison.reset(poison_token)
        _run.reset(run_token)


def is_run_listening() -> bool:
    return _run.get() is not None


def is_checking() -> bool:
    """Says whether all that is undefined counts, even what does no harm in a run."""
    return _marks_poison.get()


def guarding_loop() -> AbstractContextManager[LoopGuard | None]:
    """Gives what ends a rolled `while` loop at a fault, if a run is listening."""
    return run.guarding() if (run := _run.get()) else nullcontext()


def located(reason: str, op: Any, noun: str = "") -> LocatedReason:
    text = LocatedReason(reason)
    text.op, text.noun = op, noun
    return text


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
    return listening(lambda condition, reason, _: traps.append(Trap(condition(), reason)), marks_poison=True)


def poison_where(condition: Build, x: Tensor, reason: str) -> Tensor:
    """Gives `x`, whose elements are poison where the condition holds. Poison does harm only if it is observed.

    The reason follows "is poison, as", so it reads like "arith.addi overflows with nsw".
    """
    if not _marks_poison.get():
        return x
    return Tensor(Poison(reason), (x, broadcast_to(condition(), x.shape)), x.shape, x.dtype)


def uninitialized(shape: Sequence[int], dtype: DType, reason: str) -> Tensor:
    """Makes elements that have no value yet. The reason reads as for poison: "tensor.empty gives no values".

    A run marks only such poison, as any other would have it test every op that might overflow.
    """
    zeros, run = broadcast_to(constant(0, dtype), shape), _run.get()
    if run is None or not zeros.size:
        return poison_where(lambda: constant(True), zeros, reason)
    everywhere = broadcast_to(constant(True), shape)
    marked = Tensor(Poison(located(reason, run.op)), (zeros, everywhere), zeros.shape, dtype)
    marked.is_fixed = False  # Nothing may be folded from it, or its uses would go unseen.
    return marked


def undefined_where(condition: Build, x: Tensor, reason: str) -> Tensor:
    """Is like `poison_where`, but a run marks it too, as `x` has no value of its own where the condition holds."""
    if _run.get() is None:
        return poison_where(condition, x, reason)
    return apply("select", broadcast_to(condition(), x.shape), uninitialized(x.shape, x.dtype, reason), x)


def trap_where(condition: Build, reason: str, detail: Build | None = None, noun: str = "index") -> None:
    """Notes a failure that does harm even if nothing uses the op's result. The reason is a clause of its own.

    `detail` builds the index at fault, or another integer that `noun` names, for each element of the condition. A run
    reports each trap that has one, as it is of an access, and all those of the ops that work on memory or check their
    operands.
    """
    listener, deferred = _listener.get(), _deferred.get()
    if (run := _run.get()) and not isinstance(reason, LocatedReason):
        reason = located(reason, run.op, noun)
    if listener and deferred is not None:
        deferred.append((condition, reason, detail))
    elif listener:
        listener(condition, reason, detail)
