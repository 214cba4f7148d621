"""A dump as its functions and other symbols, each of which stands alone, so that dumps can be laid over each other."""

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
REST = ""  # the name of all in a module that is no symbol


class Piece(NamedTuple):
    text: str
    is_function: bool = False  # with a body
    is_public: bool = False
    mentions: tuple[str, ...] = ()

    def is_like(self, other: "Piece | None") -> bool:
        return other is not None and (self.text == other.text or _words(self.text) == _words(other.text))


Pieces = Mapping[str, Piece]


def pieces_of(module: Module) -> tuple[Pieces, bool]:
    """With whether they are a whole module. Aliases and resources belong to one dump, so they are spelled out."""
    text = module.source.text
    if module.is_graph:
        return {REST: Piece(text)}, True
    aliases: dict[str, str] = {}
    blobs = {unquote(name): f'dense<"0x{data}">' for name, data in _BLOB.findall(text.partition("{-#")[2])}

    def standalone(piece: str) -> str:
        piece = _STRING_OR_ALIAS.sub(lambda word: aliases.get(word[0], word[0]), piece) if aliases else piece
        return _RESOURCE.sub(lambda use: blobs.get(unquote(use[1]), use[0]), piece) if blobs else piece

    for name, meaning in _ALIAS.findall(text):
        aliases[name] = "unknown" if meaning.startswith("loc(") else standalone(meaning)
    pieces, ops = dict[str, Piece](), list(_top_level(module.op))
    for op, renames in zip(ops, _renames(ops, module), strict=True):
        indent = text[text.rfind("\n", 0, op.start) + 1 : op.start]
        own = renamed(standalone(text[op.start : op.end]).replace(f"\n{indent}", "\n"), renames)
        name = symbol_of(op, module)
        name = renames.get(name, name)
        is_function = bool(name) and is_function_with_body(op) and name not in pieces
        is_public = op.get("sym_visibility", "public") == "public" and not re.match(r"\S+ private ", own)
        own = f"{pieces[name].text}\n{own}" if name in pieces else own
        pieces[name] = Piece(
            own, is_function, is_public and bool(name) and any(op.children()), tuple(mentioned_symbols(own))
        )
    return pieces, module.op.is_written or len(pieces.keys() - {REST}) != 1


def devices_of(module: Module) -> str:
    """The module's attributes that say how many devices run it, which its collective ops depend on."""
    stated = ((name, module.op.get(name, 1)) for name in ("mhlo.num_partitions", "mhlo.num_replicas"))
    return ", ".join(f"{name} = {count} : i32" for name, count in stated if count != 1)


def reach(name: str, pieces: Pieces) -> list[str]:
    """A piece, and all that it leads to."""
    found = {name: None} if name in pieces else {}
    pending = list(found)
    while pending:
        further = [other for other in pieces[pending.pop()].mentions if other in pieces and other not in found]
        found.update(dict.fromkeys(further))
        pending += further
    return list(found)


def text_of(pieces: Iterable[Piece], devices: str) -> str:
    body = "\n".join(piece.text for piece in pieces)
    return f"module attributes {{{devices}}} {{\n{body}\n}}\n" if devices else f"{body}\n"


def _renames(ops: list[Op], module: Module) -> list[Mapping[str, str]]:
    """For each op, what to call the symbols of its module that other modules define too: `f` in `a` becomes `a::f`."""
    tables: dict[Op | None, set[str]] = {}
    for op in ops:
        tables.setdefault(op.parent, set()).add(symbol_of(op, module))
    counts = Counter(name for names in tables.values() for name in names if name)
    renames: dict[Op | None, dict[str, str]] = {}
    for number, (table, names) in enumerate(tables.items()):
        holders = [holder for holder in (table, *table.ancestors()) if holder is not module.op] if table else []
        scopes = [str(holder.get("sym_name", number)) for holder in reversed(holders)]
        renames[table] = {name: "::".join([*scopes, name]) for name in names if scopes and counts[name] > 1}
    return [renames[op.parent] for op in ops]


def _top_level(holder: Op) -> Iterator[Op]:
    for op in holder.children():
        yield from _top_level(op) if op.has_trait(Trait.MODULE) else [op]


def _words(text: str) -> list[str]:
    return re.findall(rf'{STRING}|[^\s"]+', text)
