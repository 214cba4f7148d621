"""Finds the memory that a step's ops share with the code around them, and observes what they leave in it."""

from collections.abc import Collection, Mapping, Sequence

from explorer.checking.subjects.globals import Globals
from explorer.checking.tracing.memory import Home, aliasing_of, final_contents
from explorer.checking.tracing.observer import Observer
from explorer.checking.tracing.uninterpreted import Binding
from ir.analysis.calls import callees
from ir.analysis.effects import is_erasable, is_pure
from ir.analysis.memory import is_memref, uses_memory
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.memory import Buffer, MemRef


class StepMemory:
    """StepMemory has the memrefs that either side takes from outside, each with whether other code may read it."""

    def __init__(self, memrefs: Mapping[Value, bool], globals: Globals) -> None:
        self._memrefs, self._globals = memrefs, globals

    def bind(self, observer: Observer, declarations: Sequence[Op]) -> dict[Buffer, Home]:
        refs = {value: observer.lookup(value) for value in self._memrefs}
        homes = {
            ref.buffer: Home(value, value.name, value.type) for value, ref in refs.items() if isinstance(ref, MemRef)
        }
        return homes | self._globals.bind(observer, declarations)

    def observed(self, observer: Observer, outputs: Sequence[Value], homes: dict[Buffer, Home]) -> list[Binding]:
        """Returns the outputs, what those that are memrefs are views of, and all that is left in memory."""
        live = [value for value, is_live in self._memrefs.items() if is_live]
        bindings = [(value, final_contents(observer.lookup(value))) for value in (*outputs, *live)]
        for number, value in enumerate(outputs):
            if isinstance(ref := observer.lookup(value), MemRef):
                bindings.append((value, aliasing_of(ref, homes, is_returned=False)))
                homes.setdefault(ref.buffer.storage, Home(number, value.name, value.type))
        return [*bindings, *self._globals.observed(observer)]


def is_view(op: Op) -> bool:
    """Says whether an op only names memory. A step runs with those that it uses, which show what overlaps."""
    gives_memref = any(map(is_memref, op.results)) and not op.regions
    return gives_memref and (op.has_trait(Trait.USES_GLOBAL) or (is_pure(op) and any(map(is_memref, op.operands))))


def liveness(memrefs: Sequence[Value], ops: Collection[Op]) -> dict[Value, bool]:
    """Says of each memref whether its contents matter, which they do unless it is an allocation that nothing reads."""

    def is_read(value: Value) -> bool:
        return any(user not in ops or user.results for user in value.users)

    return {value: not _is_allocation(value) or is_read(value) for value in memrefs}


def possible_overlap(memrefs: Sequence[Value], ops: Sequence[Op]) -> str:
    """Says why two memrefs that a step takes cannot be taken for two buffers, if it matters."""
    members = [member for op in ops for member in op.walk()]
    count = len(memrefs) + any(member.has_trait(Trait.USES_GLOBAL) for member in members)
    writes = any(uses_memory(member) and not is_erasable(member) for member in members)
    unknown = next((value for value in memrefs if not _is_allocation(value) and not _is_argument(value)), None)
    return f"{unknown.name} may overlap other memory that it uses" if unknown and writes and count > 1 else ""


def _is_allocation(value: Value) -> bool:
    op = value.producer
    if op is None or op.regions or callees(op) or not op.definition.has_known_effects:
        return False
    return not any(map(is_memref, op.operands))


def _is_argument(value: Value) -> bool:
    block = value.block
    if value.producer or block is None:
        return False
    return block is block.region.blocks[0] and block.region.parent.has_trait(Trait.FUNCTION)
