"""Finds the ops that work on memory. No SSA value orders them, so they depend on each other by their place alone."""

from collections.abc import Collection, Iterable
from typing import Any

from ir.analysis import subgraph
from ir.analysis.calls import callees
from ir.analysis.ordering import topological_sort
from ir.analysis.reachability import reached
from ir.builtin.attributes import Attribute
from ir.builtin.dense import ElidedError
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.traits import Trait


def is_memref(value: Value) -> bool:
    return value.type.container == "memref"


def memrefs_used_by(op: Op) -> list[Value]:
    return list(filter(is_memref, subgraph.uses(op)))


def uses_memory(op: Op) -> bool:
    """Says whether an op itself takes or gives a memref, or names a global."""
    return op.has_trait(Trait.USES_GLOBAL) or any(map(is_memref, (*op.operands, *op.results)))


def compares_addresses(values: Iterable[Value]) -> bool:
    """Says whether some values follow from where several buffers lie, as the conditions of a deallocation are."""

    def sources(value: Value) -> list[Value]:
        return list(value.producer.operands) if value.producer and not is_memref(value) else []

    producers = (value.producer for value in topological_sort(list(values), sources))
    return sum(op.has_trait(Trait.GIVES_ADDRESS) for op in producers if op) > 1


def has_ordered_effects(op: Op, functions: dict[str, Op]) -> bool:
    """Says whether an op, or one that it holds or calls, may read or write memory, or must otherwise stay in order."""
    for member, _ in reached([op], functions) if op.regions or callees(op) else [(op, op)]:
        if member.has_trait(Trait.ORDERED):
            return True
        if any(map(is_memref, member.operands)) and not member.has_trait(Trait.PURE):
            return True
    return False


def with_earlier_effects(ops: Collection[Op], functions: dict[str, Op], cut: Collection[Value] = ()) -> set[Op]:
    """Returns the backward slice of `ops`, in which an op with ordered effects depends on all those before it."""
    needed = subgraph.backward_slice(ops, cut)
    earlier: set[Op] = set()
    visited: set[Op] = set()
    for op in needed:
        if op not in visited and has_ordered_effects(op, functions):
            earlier.update(other for other in _before(op, visited) if has_ordered_effects(other, functions))
    earlier = {op for op in earlier if not is_cut(op, cut)}
    # What feeds those comes before them, so its own effects are among them already.
    return needed if earlier <= needed else subgraph.backward_slice(needed | earlier, cut)


def is_cut(op: Op, cut: Collection[Value]) -> bool:
    """Says whether all that an op gives is given from outside, so that it does not run."""
    return bool(op.results) and all(value in cut for value in op.results)


def _before(op: Op, visited: set[Op]) -> Iterable[Op]:
    """Yields the ops before one, in its block and in those around it, as far as one that has been visited."""
    for holder in (op, *op.ancestors()):
        if subgraph.is_definition(holder):
            return
        earlier = holder.previous
        while earlier:
            if earlier in visited:
                return
            visited.add(earlier)
            yield from subgraph.unwrapped([earlier])
            earlier = earlier.previous


def globals_beside(user: Op) -> dict[str, Op]:
    """Returns the globals that an op can name. Those of a nearer symbol table hide others."""
    found: dict[str, Op] = {}
    for table in user.ancestors():
        if table.has_trait(Trait.SYMBOL_TABLE):
            declarations = (op for op in table.children() if op.has_trait(Trait.GLOBAL))
            found = {str(op.get("sym_name")): op for op in declarations} | found
    return found


def global_type(declaration: Op) -> Type | None:
    """Returns the type of a global. tosa states its shape and its element type apart."""
    type, sizes = declaration.get("type"), declaration.get("var_shape")
    if not isinstance(type, Type):
        return None
    if hasattr(sizes, "tolist"):
        return Type.tensor([size if size >= 0 else None for size in sizes.tolist()], type.text)
    return type


def initializer(declaration: Op) -> Attribute | None:
    return declaration.attributes.get("initial_value") or declaration.attributes.get("value")


def initial_value(declaration: Op) -> Any:
    """Returns a global's first contents, True if it is uninitialized, or None if the file does not have them."""
    attribute = initializer(declaration)
    try:
        return None if attribute is None or attribute.text.startswith("#") else attribute.value
    except ElidedError:
        return None


def is_mutable(declaration: Op) -> bool:
    """Says whether a global may be written. Some dialects mark those that may, and others those that may not."""
    if declaration.has_trait(Trait.IMMUTABLE_BY_DEFAULT):
        return "is_mutable" in declaration.attributes
    return "constant" not in declaration.attributes


def globals_used_by(ops: Iterable[Op]) -> list[Op]:
    """Returns the declarations of the globals that some ops name."""
    tables: dict[Op | None, dict[str, Op]] = {}
    found: dict[Op, None] = {}
    for op in ops:
        if op.has_trait(Trait.USES_GLOBAL):
            if op.parent not in tables:
                tables[op.parent] = globals_beside(op)
            names = callees(op) or [str(op.get("name"))]  # tosa names its variables with strings.
            found.update(dict.fromkeys(filter(None, map(tables[op.parent].get, names))))
    return list(found)
