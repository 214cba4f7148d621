"""Splits a dump into its symbols, and parses only those that no earlier dump has shown."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from explorer.rewriting.logs.symbol_texts import UNNAMED, Kind, SymbolPath, SymbolText, numbered
from ir.core import Op
from ir.dialects.registry import Extension
from ir.dialects.traits import Trait
from ir.files.modules import read_module
from ir.module import Module
from ir.text.source import InputError, Source
from ir.text.terms import STRING, TermScanner, on_one_line, unquote

_ALIAS = re.compile(r"\n([#!][\w$.-]+) *= *(.*)")
_STRING_OR_ALIAS = re.compile(rf"{STRING}|[#!][\w$.-]+")
_RESOURCE = re.compile(rf"dense_resource<([\w$.-]+|{STRING})>")
_BLOB = re.compile(rf'([\w$.-]+|{STRING}): "0x[0-9a-fA-F]{{8}}([0-9a-fA-F]*)"')  # Its first bytes are an alignment.
_REFERENCE = re.compile(rf"(?<!::)@([\w$.-]+|{STRING})")
_MEMBER_START = re.compile(r'\n(?=  [\w"]|\})')  # MLIR prints a module's members two spaces in.
_PLACEHOLDER = "irx.known_symbols"
_RECENT_DUMPS = 16


class Dump(NamedTuple):
    """A Dump is the op that a pass ran on, with all that it holds."""

    name: str
    root: SymbolText | None  # It is None for an outermost module that the text leaves implicit.
    members: dict[SymbolPath, SymbolText]  # Their paths start from the root.
    may_be_whole: bool  # The root is a builtin module.
    device_attributes: str = ""


class _Member(NamedTuple):
    name: str
    symbol: SymbolText
    members: dict[SymbolPath, SymbolText]


class _AliasExpander:
    """An _AliasExpander writes out a dump's aliases and resources, whose names mean nothing in another dump."""

    def __init__(self, dump: str) -> None:
        metadata = dump.partition("{-#")[2]
        self._resources = {unquote(name): f'dense<"0x{data}">' for name, data in _BLOB.findall(metadata)}
        self._aliases: dict[str, str] = {}
        for alias in _ALIAS.finditer(lines := f"\n{dump}"):
            name, meaning = alias.groups()
            if not meaning.startswith("loc(") and _may_go_on(meaning):
                with suppress(InputError):  # The reader will report it, with its place.
                    meaning = on_one_line(TermScanner.over(lines[alias.start(2) :].lstrip()).attribute_text())
            self._aliases[name] = "unknown" if meaning.startswith("loc(") else self.expand(meaning)

    def expand(self, text: str) -> str:
        if self._aliases and ("#" in text or "!" in text):
            text = _STRING_OR_ALIAS.sub(lambda token: self._aliases.get(token[0], token[0]), text)
        if self._resources:
            text = _RESOURCE.sub(lambda use: self._resources.get(unquote(use[1]), use[0]), text)
        return text


def _may_go_on(line: str) -> bool:
    """Says whether the definition of an alias may have more lines, as one that is written by hand often does."""
    return not line.strip() or any(
        line.count(opener) > line.count(closer) for opener, closer in ("[]", "{}", "()", "<>")
    )


class Splitter:
    """A Splitter remembers the symbols of a log, so that a module's dump costs little more than what changed in it."""

    def __init__(self, dialects: Sequence[Extension]) -> None:
        self._dialects = dialects
        self._known: dict[str, _Member] = {}  # These go by their text as a module's member, with aliases expanded.
        self._recent = lru_cache(_RECENT_DUMPS)(self._split_text)

    def split(self, source: Source) -> Dump:
        has_banner = "IR Dump" in source.text[:40]
        if has_banner:
            with suppress(InputError):
                return self._recent(source.text.partition("\n")[2])
        # Only the text as it stands gives an error its right place.
        return self._split_module(read_module(source, dialects=self._dialects), _AliasExpander(source.text), [])

    def _split_text(self, text: str) -> Dump:
        """Parses a dump with one placeholder op for each run of known symbols."""
        expander, runs, kept = _AliasExpander(text), list[list[_Member]](), list[str]()
        pieces = [(piece, self._known.get(expander.expand(piece))) for piece in _MEMBER_START.split(text)]
        for is_known, run in groupby(pieces, key=lambda pair: pair[1] is not None):
            if is_known:
                runs.append([member for _, member in run if member])
                kept.append(f'  "{_PLACEHOLDER}"() : () -> ()')
            else:
                kept += (piece for piece, _ in run)
        module = read_module(Source("\n".join(kept)), dialects=self._dialects)
        placed = sum(op.name == _PLACEHOLDER for op in module.op.children()) if module.op.is_written else 0
        if placed != len(runs):
            module, runs = read_module(Source(text), dialects=self._dialects), []  # They were members of another op.
        return self._split_module(module, expander, runs)

    def _split_module(self, module: Module, expander: _AliasExpander, runs: list[list[_Member]]) -> Dump:
        text = module.source.text
        if module.is_graph:
            return Dump(UNNAMED, None, {(UNNAMED,): SymbolText(text)}, may_be_whole=True)
        members, remaining_runs = list[_Member](), iter(runs)
        for op, member in _members_of(module.op, text, expander):
            if runs and op.name == _PLACEHOLDER:
                members += next(remaining_runs)
                continue
            members.append(member)
            if module.op.is_written and member.name not in (UNNAMED, op.name):
                self._known[expander.expand(f"  {text[op.start : op.end]}")] = member
        named = [member for member in members if member.name != UNNAMED]
        if not module.op.is_written and len(members) == len(named) == 1:
            return Dump(*named[0], may_be_whole=False)
        name = str(module.op.get("sym_name", UNNAMED))
        root = _scope_text(module.op, text, expander) if module.op.is_written else None
        return Dump(name, root, _by_path(members), True, _device_attributes(module))


def _members_of(scope: Op, text: str, expander: _AliasExpander) -> Iterator[tuple[Op, _Member]]:
    ops = [op for op in scope.children() if op.is_written]
    is_program = any(op.results for op in ops)
    for op in ops:
        name = _defined_name(op, text)
        if _is_scope(op):
            inner = [member for _, member in _members_of(op, text, expander)]
            yield op, _Member(name, _scope_text(op, text, expander), _by_path(inner))
            continue
        own = _unindented(op, text, op.start, op.end, expander)
        references = tuple(dict.fromkeys(map(unquote, _REFERENCE.findall(own))))
        has_body = any(op.children())
        if name == UNNAMED:
            kind = Kind.CODE
        elif op.has_trait(Trait.FUNCTION) and op.has_body:
            kind = Kind.FUNCTION
        elif op.has_trait(Trait.FUNCTION) or op.has_trait(Trait.GLOBAL):
            kind = Kind.DECLARATION
        else:  # A normalizer answers for the symbols of its own that a function leads to.
            kind = Kind.DECLARATION if op.definition.normalizer and not op.is_opaque else Kind.OTHER
        symbol = SymbolText(own, kind, name != UNNAMED and has_body and _is_visible(op, own), references)
        # A nested pass may dump an op such as an initializer alone, so it needs a name.
        yield op, _Member(op.name if name == UNNAMED and has_body and not is_program else name, symbol, {})


def _by_path(members: Sequence[_Member]) -> dict[SymbolPath, SymbolText]:
    """Gives each member a path. A function keeps its name even where another op has the same."""
    functions = {member.name for member in members if member.symbol.is_function}
    counts = Counter(functions)
    loose = [member.symbol for member in members if member.name == UNNAMED and not member.symbol.is_scope]
    symbols: dict[SymbolPath, SymbolText] = {}
    if loose:
        references = dict.fromkeys(name for symbol in loose for name in symbol.references)
        symbols[UNNAMED,] = SymbolText("\n".join(symbol.text for symbol in loose), references=tuple(references))
    counts[UNNAMED] = 1
    for name, symbol, inner in members:
        if symbol.is_function and name in functions:
            functions.remove(name)
        elif name != UNNAMED or symbol.is_scope:
            counts[name] += 1
            name = numbered(name, counts[name])
        else:
            continue
        symbols[name,] = symbol
        for path, each in inner.items():
            symbols[name, *path] = each
    return symbols


def _is_scope(op: Op) -> bool:
    """Says whether an op is a module that holds something or, in a dialect that we do not know, acts as one."""
    if op.has_trait(Trait.FUNCTION) or op.operands or op.results or len(op.regions) != 1:
        return False
    if op.has_trait(Trait.MODULE) or op.has_trait(Trait.SYMBOL_TABLE):
        return any(child.is_written for child in op.children())
    return any(child.has_trait(Trait.FUNCTION) or _is_scope(child) for child in op.children())


def _scope_text(op: Op, text: str, expander: _AliasExpander) -> SymbolText:
    members = [child for child in op.children() if child.is_written]
    first, last = (members[0].start, members[-1].end) if members else (op.end, op.end)
    opening = _unindented(op, text, op.start, first, expander).rstrip()
    closing = _unindented(op, text, last, op.end, expander).strip()
    return SymbolText(opening, Kind.SCOPE, _is_visible(op, opening), closing=closing)


def _unindented(op: Op, text: str, start: int, end: int, expander: _AliasExpander) -> str:
    indent = text[text.rfind("\n", 0, op.start) + 1 : op.start]
    return expander.expand(text[start:end]).replace(f"\n{indent}", "\n")


def _defined_name(op: Op, text: str) -> str:
    """Returns the name that an op defines. In a syntax that we do not know, that is a symbol ahead of its regions."""
    if op.is_opaque and "sym_name" not in op.attributes and not op.results:
        found = _REFERENCE.search(text, op.start, next((child.start for child in op.children()), op.end))
        return unquote(found[1]) if found else UNNAMED
    return str(op.get("sym_name", UNNAMED))


def _is_visible(op: Op, text: str) -> bool:
    return op.get("sym_visibility", "public") == "public" and not re.match(r"\S+ private ", text)


def _device_attributes(module: Module) -> str:
    """Prints a module's attributes that say how many devices run it, which its collective ops depend on."""
    counts = {name: module.op.get(name, 1) for name in ("mhlo.num_partitions", "mhlo.num_replicas")}
    return ", ".join(f"{name} = {count} : i32" for name, count in counts.items() if count != 1)
