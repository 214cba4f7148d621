"""Splits a dump into its functions and other symbols, each as self-contained text, so that dumps can be combined."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ir.analysis.symbols import mentioned_symbols, renamed, symbol_of
from ir.core import Op
from ir.dialects.traits import Trait
from ir.module import Module, is_function_with_body
from ir.text.terms import STRING, unquote

_ALIAS = re.compile(r"^([#!][\w$.-]+) = (.*)$", re.MULTILINE)
_STRING_OR_ALIAS = re.compile(rf"{STRING}|[#!][\w$.-]+")
_RESOURCE = re.compile(rf"dense_resource<([\w$.-]+|{STRING})>")
_BLOB = re.compile(rf'([\w$.-]+|{STRING}): "0x[0-9a-fA-F]{{8}}([0-9a-fA-F]*)"')  # Its first bytes are an alignment.
UNNAMED = ""  # All the top-level ops that define no symbol go under this name.


class SymbolText(NamedTuple):
    """A SymbolText is one top-level symbol of a dump, printed with no aliases or resources."""

    text: str
    is_function: bool = False  # A mere declaration is none.
    is_public: bool = False
    references: tuple[str, ...] = ()

    def is_equivalent(self, other: "SymbolText | None") -> bool:
        """Says whether two texts are the same but for white space."""
        return other is not None and (self.text == other.text or _tokens(self.text) == _tokens(other.text))


Symbols = Mapping[str, SymbolText]


class _AliasExpander:
    """An _AliasExpander writes out a dump's aliases and resources, whose names mean nothing in another dump."""

    def __init__(self, dump: str) -> None:
        metadata = dump.partition("{-#")[2]
        self._resources = {unquote(name): f'dense<"0x{data}">' for name, data in _BLOB.findall(metadata)}
        self._aliases: dict[str, str] = {}
        for name, meaning in _ALIAS.findall(dump):
            self._aliases[name] = "unknown" if meaning.startswith("loc(") else self.expand(meaning)

    def expand(self, text: str) -> str:
        if self._aliases:
            text = _STRING_OR_ALIAS.sub(lambda token: self._aliases.get(token[0], token[0]), text)
        if self._resources:
            text = _RESOURCE.sub(lambda use: self._resources.get(unquote(use[1]), use[0]), text)
        return text


def split_into_symbols(module: Module) -> tuple[Symbols, bool]:
    """Returns a dump's symbols, and whether they are a whole module and not just the one that a nested pass ran on."""
    dump = module.source.text
    if module.is_graph:
        return {UNNAMED: SymbolText(dump)}, True
    expander = _AliasExpander(dump)
    symbols: dict[str, SymbolText] = {}
    ops = list(_top_level_ops(module.op))
    qualified_names = _qualified_names(ops, module)
    for op in ops:
        renames = qualified_names[op.parent]
        indent = dump[dump.rfind("\n", 0, op.start) + 1 : op.start]
        text = renamed(expander.expand(dump[op.start : op.end]).replace(f"\n{indent}", "\n"), renames)
        name = symbol_of(op, module)
        name = renames.get(name, name)
        is_function = name != UNNAMED and is_function_with_body(op) and name not in symbols
        is_visible = op.get("sym_visibility", "public") == "public" and not re.match(r"\S+ private ", text)
        is_public = name != UNNAMED and is_visible and any(op.children())
        if name in symbols:
            text = f"{symbols[name].text}\n{text}"
        symbols[name] = SymbolText(text, is_function, is_public, tuple(mentioned_symbols(text)))
    is_whole = module.op.is_written or len(symbols.keys() - {UNNAMED}) != 1
    return symbols, is_whole


def device_attributes(module: Module) -> str:
    """Prints a module's attributes that say how many devices run it, which its collective ops depend on."""
    counts = {name: module.op.get(name, 1) for name in ("mhlo.num_partitions", "mhlo.num_replicas")}
    return ", ".join(f"{name} = {count} : i32" for name, count in counts.items() if count != 1)


def reachable_symbols(name: str, symbols: Symbols) -> list[str]:
    """Returns a symbol and all that it refers to, directly or not."""
    found = {name: None} if name in symbols else {}
    worklist = list(found)
    while worklist:
        for other in symbols[worklist.pop()].references:
            if other in symbols and other not in found:
                found[other] = None
                worklist.append(other)
    return list(found)


def module_text(symbols: Iterable[SymbolText], attributes: str) -> str:
    """Joins symbols into the text of a module, which is left implicit if it has no attributes."""
    body = "\n".join(symbol.text for symbol in symbols)
    return f"module attributes {{{attributes}}} {{\n{body}\n}}\n" if attributes else f"{body}\n"


def _qualified_names(ops: list[Op], module: Module) -> dict[Op | None, dict[str, str]]:
    """Renames, in each nested module, the symbols that other modules define too: `f` in `a` becomes `a::f`."""
    tables: dict[Op | None, set[str]] = {}
    for op in ops:
        tables.setdefault(op.parent, set()).add(symbol_of(op, module))
    counts = Counter(name for names in tables.values() for name in names if name)
    renames: dict[Op | None, dict[str, str]] = {}
    for number, (table, names) in enumerate(tables.items()):
        nesting = [ancestor for ancestor in (table, *table.ancestors()) if ancestor is not module.op] if table else []
        scopes = [str(ancestor.get("sym_name", number)) for ancestor in reversed(nesting)]
        renames[table] = {name: "::".join([*scopes, name]) for name in names if scopes and counts[name] > 1}
    return renames


def _top_level_ops(module: Op) -> Iterator[Op]:
    """Yields the ops of a module, with those of a nested module in its place."""
    for op in module.children():
        if op.has_trait(Trait.MODULE):
            yield from _top_level_ops(op)
        else:
            yield op


def _tokens(text: str) -> list[str]:
    return re.findall(rf'{STRING}|[^\s"]+', text)
