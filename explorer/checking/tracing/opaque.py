"""Tells what can be known of an op that cannot run: whether another is the same, and whether it is observable."""

import re
from collections.abc import Hashable

from ir.analysis.calls import callees
from ir.analysis.effects import is_pure
from ir.analysis.equivalence import local_key, structure
from ir.analysis.symbols import mentioned_symbols, symbol_of
from ir.core import Op
from ir.dialects.traits import Trait
from ir.module import Module

_LOCAL_NAME = re.compile(r"[%^][\w$.-]+")
_LOCATION = re.compile(r"\bloc\(.*\)")


def identity(op: Op, module: Module) -> Hashable:
    """Returns a key that two ops share only if they do the same.

    It covers the op's text wherever we do not know its syntax, and the text of each symbol that it leads to.
    """
    if _declarations(op, module) and is_visible(op, module):
        return likeness(op)
    texts = [_canonical_text(member, module) for member in op.walk() if member.is_opaque or member.successors]
    mentions = [*texts, *(attribute.text for member in op.walk() for attribute in member.attributes.values())]
    symbols: dict[str, str] = {}
    for text in mentions:
        for name in mentioned_symbols(text):
            if name not in symbols:
                symbols[name] = "".join(_canonical_text(other, module) for other in _lookup_symbol(name, op, module))
                mentions.append(symbols[name])
    return structure([op], {}), tuple(texts), tuple(symbols.values())


def likeness(op: Op) -> Hashable:
    """Returns a key for an op by itself. A call keeps its key when its tensors become memrefs."""
    if not op.has_trait(Trait.SYMBOL_CALL):
        return local_key(op)
    return op.get("callee"), *(tuple(value.type.element for value in side) for side in (op.operands, op.results))


def is_visible(op: Op, module: Module) -> bool:
    """Says whether an op is known to show its operands to the world, whatever else it does."""
    if op.has_trait(Trait.SYMBOL_CALL):  # A function that the dump does not show at all may well be pure.
        return bool(_declarations(op, module)) and not is_effect_free(op, module)
    return op.has_trait(Trait.OBSERVABLE) or op.get("has_side_effect") is True


def is_effect_free(op: Op, module: Module) -> bool:
    """Says whether an op is pure, or calls a function that is declared as MLIR declares those of a math library."""
    return is_pure(op) or any("llvm.readnone" in callee.attributes for callee in _declarations(op, module))


def may_find_variables(op: Op, module: Module) -> bool:
    """Says whether an op may run code that we cannot see, which can reach a variable by its shared name."""
    if is_effect_free(op, module):
        return False
    is_unknown_action = not op.results and not op.definition.has_known_effects and not op.has_trait(Trait.OBSERVABLE)
    return bool(callees(op)) or op.has_trait(Trait.CALLS_PYTHON) or is_unknown_action


def may_write(op: Op, module: Module, position: int | None = None) -> bool:
    """Says whether an op may write the memory that it reaches, or that of its operand at one position."""
    if is_effect_free(op, module) or op.has_trait(Trait.OBSERVABLE) or op.has_trait(Trait.READ_ONLY):
        return False
    marks = (argument_attribute(callee, position, "bufferization.access") for callee in _declarations(op, module))
    return position is None or not any(mark in ("read", "none") for mark in marks)


def argument_attribute(function: Op, position: int | None, name: str) -> object:
    dictionaries = function.get("arg_attrs") or ()
    return dictionaries[position].get(name) if position is not None and position < len(dictionaries) else None


def is_ordered(op: Op) -> bool:
    """Says whether an op runs in the order of its block. In a graph, only edges order the ops."""
    return not op.is_node and not any(holder.has_trait(Trait.EXECUTOR_GRAPH) for holder in op.ancestors())


def _declarations(op: Op, module: Module) -> list[Op]:
    """Returns the callees of a call that have no body."""
    if not op.has_trait(Trait.SYMBOL_CALL):
        return []
    return [callee for callee in _lookup_symbol(op.get("callee"), op, module) if not any(callee.children())]


def _lookup_symbol(name: str, user: Op, module: Module) -> list[Op]:
    """Returns the ops that define a symbol in the symbol tables around its user."""
    tables = (holder for holder in user.ancestors() if holder.has_trait(Trait.SYMBOL_TABLE))
    return [op for table in tables for op in table.children() if op is not user and symbol_of(op, module) == name]


def _canonical_text(op: Op, module: Module) -> str:
    """Returns an op's text, with values and blocks numbered as they come, and with no locations."""
    names: dict[str, str] = {}
    text = _LOCATION.sub("", module.source.text[op.start : op.end])
    return " ".join(_LOCAL_NAME.sub(lambda name: names.setdefault(name[0], f"%{len(names)}"), text).split())
