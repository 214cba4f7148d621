"""Gives a module the syntax that its rules' files define, and says when ops that are still opaque hold rules back."""

from collections.abc import Iterable, Sequence

from ir.dialects.registry import Extension
from ir.files.modules import with_dialects
from ir.module import Module
from ir.rewriting.patterns import OpPattern
from ir.rewriting.rules import Rule
from ir.text.source import Problem

_MOST_NAMED = 5


def extensions_of(rules: Iterable[Rule]) -> list[Extension]:
    return list(dict.fromkeys(extension for rule in rules for extension in rule.extensions))


def read_for(module: Module, rules: Iterable[Rule]) -> Module:
    """Returns the module itself, or a new one if the rules' files give syntax to ops that are opaque in it."""
    return with_dialects(module, extensions_of(rules))


def opaque_warning(module: Module, rules: Sequence[Rule]) -> Problem | None:
    """Names the opaque ops that the rules' source patterns ask for, and so cannot match."""
    nodes = (node for rule in rules if rule.pattern for node in rule.pattern.walk())
    wanted = {name for node in nodes if isinstance(node, OpPattern) for name in node.names}
    opaque = [op for op in module.walk() if op.is_opaque and op.name in wanted] if wanted else []
    if not opaque:
        return None
    names = list(dict.fromkeys(op.name for op in opaque))
    listed = ", ".join(names[:_MOST_NAMED]) + (" and others" if len(names) > _MOST_NAMED else "")
    message = (
        f"the rules cannot match {listed}, whose custom syntax we do not know; load ODS with an assemblyFormat "
        "for it as a dialect, or print the IR with --mlir-print-op-generic"
    )
    return module.source.problem(opaque[0].start, message, "warning")
