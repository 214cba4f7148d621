"""Erases what a draft's results do not depend on: unused values, buffers that are never read, and symbols."""

from collections.abc import Collection

from explorer.reducing.draft import Draft, erase
from ir.analysis.calls import callees
from ir.analysis.effects import is_erasable
from ir.analysis.memory import is_memref, memrefs_used_by
from ir.analysis.subgraph import is_definition
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait

_EFFECTS = (Trait.OBSERVABLE, Trait.ASSERTION, Trait.ORDERED, Trait.ATOMIC, Trait.CALLS_PYTHON)


def is_known(op: Op) -> bool:
    definition = op.definition
    return not op.is_opaque and bool(definition.spec or definition.signature or definition.traits)


def buffer_of(memref: Value) -> Value:
    """Returns the allocation, global or argument that a memref is a view of."""
    while (op := memref.producer) and is_erasable(op) and op.operands and is_memref(op.operands[0]):
        memref = op.operands[0]
    return memref


def is_allocation(op: Op | None) -> bool:
    if op is None or len(op.results) != 1 or op.regions or callees(op) or op.has_trait(Trait.USES_GLOBAL):
        return False
    return is_memref(op.results[0]) and all(value.type.element == "index" for value in op.operands)


def destinations(op: Op) -> list[Value]:
    """Returns the memrefs that an op itself stores to. By MLIR's convention it has no results, and they come last."""
    memrefs = list(filter(is_memref, op.operands)) if is_known(op) else []
    if not memrefs or op.results or op.has_trait(Trait.TERMINATOR) or op.has_trait(Trait.OBSERVABLE) or callees(op):
        return []
    if not op.regions:
        return memrefs[-1:]
    if op.has_trait(Trait.LOOP_LIKE):
        return []
    if segments := op.get("operandSegmentSizes"):
        return memrefs[-segments[-1] :]
    # With no segments, its body yields one value for each destination.
    return memrefs[-len(op.body.last.operands) :] if op.has_body and op.body.last else memrefs


def buffers_written_by(op: Op) -> list[Value]:
    memrefs = (each for member in op.walk() for each in (*destinations(member), *_updated_by(member)))
    return list(dict.fromkeys(map(buffer_of, memrefs)))


def _updated_by(op: Op) -> list[Value]:
    return list(filter(is_memref, op.operands)) if op.has_trait(Trait.ATOMIC) else []


def erase_dead_ops(holder: Op) -> None:
    """Erases the dead ops inside an op, until none is left."""
    if len(holder.blocks()) == 1:
        _erase_last_stores(holder.body)
    is_changed = True
    while is_changed:
        is_changed = False
        for op in reversed(list(holder.walk())[1:]):
            if _is_dead(op):
                erase(op)
                is_changed = True


def _erase_last_stores(block: Block) -> None:
    """Erases the ops, such as loop nests, that only store to buffers which no later op uses."""
    live: set[Value] = set()
    for op in reversed(list(block)):
        written = buffers_written_by(op)
        is_local = live.isdisjoint(written) and all(is_allocation(each.producer) for each in written)
        is_local = is_local and not any(map(_may_have_alias, written))
        only_stores = not any(_has_effect(member) and not destinations(member) for member in op.walk())
        if _is_dead(op) or (written and is_local and only_stores and not op.is_used and op.next):
            erase(op)
        else:
            live.update(map(buffer_of, memrefs_used_by(op)))


def _may_have_alias(memref: Value) -> bool:
    """Says whether a buffer may be reached through a value that is no view of it, such as a select's result."""
    for user in memref.users:
        if user.has_trait(Trait.TERMINATOR) or user.successors:
            return True
        if any(buffer_of(each) is not buffer_of(memref) or _may_have_alias(each) for each in _memrefs_of(user)):
            return True
    return False


def _memrefs_of(op: Op) -> list[Value]:
    return list(filter(is_memref, op.results))


def _is_dead(op: Op) -> bool:
    if op.is_used or op.has_trait(Trait.TERMINATOR) or op.next is None:
        return False
    if memrefs := destinations(op):
        return all(is_allocation(buffer.producer) and not _is_read(buffer) for buffer in map(buffer_of, memrefs))
    return not is_definition(op) and not any(map(_has_effect, op.walk()))


def _has_effect(op: Op) -> bool:
    if not is_known(op) or destinations(op) or (callees(op) and not op.has_trait(Trait.USES_GLOBAL)):
        return True
    if not (op.results or op.regions or op.has_trait(Trait.TERMINATOR)):
        return not (op.parent and op.parent.has_trait(Trait.TERMINATOR))  # A parallel loop gives its results so.
    return any(map(op.has_trait, _EFFECTS)) or any(value.type.is_resource for value in op.operands)


def _is_read(memref: Value) -> bool:
    for user in memref.users:
        views = [value for value in _memrefs_of(user) if buffer_of(value) is buffer_of(memref)]
        if any(map(_is_read, views)) if views else memref not in destinations(user):
            return True
    return False


def erase_dead_symbols(draft: Draft, roots: Collection[str]) -> None:
    """Erases the functions and globals that some symbols do not lead to."""
    modules = [op for op in draft.root.walk() if op.has_trait(Trait.MODULE)]
    members = [op for module in modules for op in module.children() if not op.has_trait(Trait.MODULE)]
    unreached = [op for op in members if draft.symbol(op)]
    pending = [op for op in members if not draft.symbol(op)]
    names = set(roots)
    while True:
        pending += [op for op in unreached if draft.symbol(op) in names]
        unreached = [op for op in unreached if draft.symbol(op) not in names]
        if not pending:
            break
        names |= draft.symbols_in(pending.pop())
    for op in unreached:
        erase(op)
