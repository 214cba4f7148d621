"""Calls either version of a function by its own convention, and gathers what the caller can see afterward."""

from collections.abc import Iterator, Mapping

from explorer.checking.subjects.signatures import Pairing, Signature, is_reinterpreted
from explorer.checking.tracing.memory import Home, aliasing_of, final_contents, given_memref, with_gaps
from explorer.checking.tracing.observer import Lowerer
from explorer.checking.tracing.opaque import argument_attribute
from explorer.checking.tracing.uninterpreted import Binding
from ir.analysis import subgraph
from ir.analysis.memory import is_memref
from ir.builtin.types import Type
from ir.core import Block, Value
from kernels.algebra.bits import bitcast
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import Shape, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import uninitialized


class Caller:
    """A Caller gives the same list of observations for both versions. The old one has to be called first."""

    def __init__(self, old: Signature, new: Signature, pairing: Pairing) -> None:
        self._old, self._new, self._pairing = old, new, pairing
        self._shapes: dict[int, Shape] = {}  # The old results say how large the out-parameters must be.
        self._forfeited: set[Value] = set()  # The old version promises nothing of what it leaves in these.

    def call(self, lowerer: Lowerer, entry: Block, homes: Mapping[Buffer, Home], is_old: bool) -> list[Binding]:
        counterparts = {value: value for value in self._old.arguments} if is_old else self._pairing.arguments
        passed = {ours: _argument(lowerer, old, ours) for old, ours in counterparts.items()}
        if is_old:
            self._shapes = {}
        else:
            outs = self._pairing.destinations.items()
            passed |= {out: self._out_parameter(number, out) for number, out in outs if out not in passed}
        dangling = {old for old in counterparts if self._may_dangle(old)}
        for old in dangling:
            if isinstance(ref := passed[counterparts[old]], MemRef):
                ref.buffer.dead_description = f"{old.name}, which the original ignores, so it need not be valid"
                ref.buffer.expire()
        returned = lowerer.run_region(entry, [passed[value] for value in entry.arguments])
        results = list(zip((self._old if is_old else self._new).results, returned, strict=False))
        if not is_old:
            for number, destination in sorted(self._pairing.destinations.items()):
                results.insert(number, (destination, passed[destination]))
        observed = [
            (value, _as_type(final_contents(traced, has_returned=True), value.type, old.type))
            for old, (value, traced) in zip(self._old.results, results, strict=False)
        ]
        if is_old:
            self._shapes = {number: x.shape for number, (_, x) in enumerate(observed) if isinstance(x, Tensor)}
            self._forfeited = {old for old, x in passed.items() if isinstance(x, MemRef) and x.buffer.is_forfeited}
        homes = {**homes, **_homes(counterparts, passed)}
        for old, ours in counterparts.items():
            is_kept = is_memref(old) or _is_read_only(old) or _is_read_only(self._pairing.arguments[old])
            if is_kept and old not in dangling and old not in self._forfeited:
                observed.append((ours, _as_type(final_contents(passed[ours]), ours.type, old.type)))
        observed += self._aliasing(results, homes)
        return [(value, traced) for value, traced in observed if not subgraph.is_control(value)]

    def _may_dangle(self, argument: Value) -> bool:
        """Says whether only the new version uses a memref, for which a caller of the old one could pass anything."""
        return is_memref(argument) and not argument.users and bool(self._pairing.arguments[argument].users)

    def _out_parameter(self, number: int, out: Value) -> MemRef:
        if not out.type.is_static and number not in self._shapes:
            raise Unsupported(f"we cannot tell how large {out.name} must be")
        if out.type.dtype is None:
            raise Unsupported(f"the type {out.type} cannot be run")
        shape = out.type.constant_shape() if out.type.is_static else self._shapes[number]
        return _lent(given_memref(out.type, uninitialized(shape, out.type.dtype, "nothing has written it")), out)

    def _aliasing(self, results: list[Binding], homes: dict[Buffer, Home]) -> Iterator[Binding]:
        """Yields what each result that is a memref in both versions shares its memory with."""
        for number, (old, (value, traced)) in enumerate(zip(self._old.results, results, strict=False)):
            if is_memref(old) and number not in self._pairing.destinations:
                if not isinstance(traced, MemRef):
                    yield value, traced
                    continue
                name = f"result {number}"
                yield Value(value.type, name), aliasing_of(traced, homes, is_returned=True)
                homes.setdefault(traced.buffer.storage, Home(("result", number), name, value.type))


def _argument(lowerer: Lowerer, old: Value, ours: Value) -> TracedValue:
    if is_memref(old) or not is_reinterpreted(old.type, ours.type):
        traced = with_gaps(ours.type, lowerer.lookup(ours))
    else:
        traced = _as_type(lowerer.lookup(old), old.type, ours.type)
        if is_memref(ours):
            traced = given_memref(ours.type, traced)
    return _lent(traced, ours) if isinstance(traced, MemRef) and not is_memref(old) else traced


def _lent(ref: MemRef, argument: Value) -> MemRef:
    """Marks a buffer as one that the function may write but not free, which is bufferization's rule."""
    assert argument.block
    ref.buffer.owner = argument.block.region.parent
    return ref


def _as_type(x: TracedValue, source: Type, target: Type) -> TracedValue:
    if not isinstance(x, Tensor) or not is_reinterpreted(source, target):
        return x
    assert target.dtype
    return reshape(bitcast(x, target.dtype), x.shape if target.admits(x.shape) else target.constant_shape())


def _homes(counterparts: Mapping[Value, Value], passed: Mapping[Value, TracedValue]) -> dict[Buffer, Home]:
    refs = ((old, ours, passed[ours]) for old, ours in counterparts.items())
    return {ref.buffer: Home(old, ours.name, ours.type) for old, ours, ref in refs if isinstance(ref, MemRef)}


def _is_read_only(argument: Value) -> bool:
    block = argument.block
    assert block
    return argument_attribute(block.region.parent, block.arguments.index(argument), "bufferization.writable") is False
