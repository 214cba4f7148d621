"""Prints edited copies of ops. Each keeps its own syntax wherever its text still fits it, known to us or not."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from ir.builtin.attributes import print_dictionary, print_name
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from ir.mlir.generic import GenericPrinter
from ir.mlir.names import NAME, USE, omits_dialect
from ir.module import Module
from ir.text.terms import STRING

_USE = re.compile(rf"{STRING}|{USE}")
_NAME = re.compile(rf"{STRING}|{NAME}")
_COMMENT = re.compile(rf"({STRING})|[ \t]*//[^\n]*")
_ALIAS = re.compile(r"[#!][\w$.-]+")
_IN_HEADER = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")


class Inapplicable(Exception):
    """An edit cannot be made here, or its result cannot be printed."""


class CopyPrinter(GenericPrinter):
    """A CopyPrinter prints copies of a module's ops. `origins` gives the op that each one was copied from."""

    def __init__(self, module: Module, origins: Mapping[Op, Op]) -> None:
        super().__init__(module.source.text, set())
        self._module, self._origins = module, origins

    def module(self, root: Op) -> str:
        """Prints a module with the aliases and the resources that it still uses."""
        if root.attributes or any(op.has_trait(Trait.MODULE) for op in root.children()):
            text = self.op(root, "")
        else:
            text = "\n".join(self.op(op, "") for op in root.children())
        used = set(_ALIAS.findall(text))
        for line in reversed(getattr(self._module.syntax, "aliases", ())):
            if line.partition("=")[0].strip() in used:
                used.update(_ALIAS.findall(line))
                text = line + text
        metadata = getattr(self._module.syntax, "metadata", "")
        return f"{text}\n{metadata}\n" if metadata and "dense_resource" in text else f"{text}\n"

    def op(self, op: Op, indent: str) -> str:
        origin = self._origins.get(op)
        is_custom = origin is not None and not self._own_text(origin, origin.start + 1000).startswith('"')
        if op.has_trait(Trait.MODULE) and op.has_body and is_custom and not op.is_opaque:
            return self._module_op(op, indent)
        if is_custom and has_plain_signature(op) and op.has_body:
            return self._function(op, indent)
        if origin and origin.is_written and _fits(op, origin, self._origins):
            return self._results(op) + self._from_text(op, origin, indent)
        if op.is_opaque:
            raise Inapplicable
        if is_custom and op.has_trait(Trait.RETURN_LIKE) and not op.attributes:
            types = ", ".join(value.type.text for value in op.operands)
            text = f"{op.name} {self._names(op.operands)} : {types}" if types else op.name
            if op.parent and op.parent.has_trait(Trait.FUNCTION):
                return _with_default_dialect(op, text, is_custom)
        if op.regions:
            return self._results(op) + self._generic(op, indent)
        return _with_default_dialect(op, self._module.syntax.print_op(op, indent), is_custom)

    def _own_text(self, origin: Op, end: int) -> str:
        """Returns the start of an op's text, after its results."""
        text = self._source[origin.start : min(end, origin.end)]
        return text.partition("=")[2].lstrip() if text.startswith("%") else text

    def _module_op(self, op: Op, indent: str) -> str:
        name = f" @{print_name(op.get('sym_name'))}" if "sym_name" in op.attributes else ""
        body = "".join(f"{indent}  {self.op(child, indent + '  ')}\n" for child in op.children())
        return f"module{name}{_other_attributes(op, ['sym_name'])} {{\n{body}{indent}}}"

    def _function(self, op: Op, indent: str) -> str:
        arguments = _with_attributes(op, "arg_attrs", [f"{self._name(a)}: {a.type}" for a in op.body.arguments])
        results = _with_attributes(op, "res_attrs", [type.text for type in result_types(op)])
        text = f"{op.name} {op.get('sym_visibility')} " if "sym_visibility" in op.attributes else f"{op.name} "
        text += f"@{print_name(op.get('sym_name'))}({', '.join(arguments)})"
        if len(results) == 1 and not results[0].startswith("(") and not results[0].endswith("}"):
            text += f" -> {results[0]}"
        elif results:
            text += f" -> ({', '.join(results)})"
        body = "".join(f"{indent}  {self.op(child, indent + '  ')}\n" for child in op.body)
        body += "".join(self._block(block, indent) for block in op.blocks()[1:])
        return f"{text}{_other_attributes(op, _IN_HEADER)} {{\n{body}{indent}}}"

    def _from_text(self, op: Op, origin: Op, indent: str) -> str:
        """Prints an op as its origin was written, with its present operands and the ops that it now holds."""
        pairs = zip(_named_values(origin), _named_values(op), strict=True)
        names = {old.name.removesuffix("#0"): self._name(new) for old, new in pairs}
        line_start = self._source.rfind("\n", 0, origin.start) + 1
        old_indent = re.split(r"\S", self._source[line_start : origin.start + 1])[0]

        def adjusted(text: str) -> str:
            text = _USE.sub(lambda use: names.get(use[0].removesuffix("#0"), use[0]), without_comments(text))
            return text.replace(f"\n{old_indent}", f"\n{indent}")

        text, cursor = "", origin.end - len(self._own_text(origin, origin.end))
        for old, new in zip(origin.blocks(), op.blocks(), strict=True):
            if written := [child for child in old if child.is_written]:
                kept = [child for child in new if not self._is_implied(child)]
                text += adjusted(self._source[cursor : written[0].start])
                text += f"\n{indent}  ".join(self.op(child, indent + "  ") for child in kept)
                cursor = written[-1].end
        text += adjusted(self._source[cursor : origin.end])
        if origin.location and not op.location:
            text = text.removesuffix(origin.location).rstrip()
        return _with_default_dialect(op, text, is_custom=True)

    def _is_implied(self, op: Op) -> bool:
        return op in self._origins and not self._origins[op].is_written


def has_plain_signature(op: Op) -> bool:
    """Says whether an op is a function whose arguments and results we can list anew."""
    type = op.attributes.get("function_type") if op.has_trait(Trait.FUNCTION) and not op.is_opaque else None
    return type is not None and type.text.startswith("(") and not op.has_trait(Trait.GRAPH_REGION)


def returns_of(function: Op) -> list[Op]:
    return [block.last for block in function.blocks() if block.last and block.last.has_trait(Trait.RETURN_LIKE)]


def result_types(function: Op) -> Sequence[Type]:
    """Returns the types that a function returns. Its stated type is parsed only if it never does, as that is slow."""
    if returns := returns_of(function):
        return [value.type for value in returns[0].operands]
    return tuple(function.get("function_type").function.results)


def without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text) if "//" in text else text


def with_names(text: str, name_for: Callable[[str], str]) -> str:
    """Replaces each SSA name of a text."""
    return _NAME.sub(lambda found: name_for(found[0]) if found[0].startswith("%") else found[0], text)


def renumbered(module: Module) -> str:
    """Returns a module's text with its arguments and values numbered anew. A name such as `%c8` may no longer fit."""
    text, names = module.source.text, dict[str, str]()
    arguments = [value.name for function in module.functions().values() for value in function.body.arguments]
    argument_numbers, value_numbers = count(), count()

    def name_for(old: str) -> str:
        if old not in names:
            if old in arguments or old.startswith("%arg"):
                names[old] = f"%arg{next(argument_numbers)}"
            else:
                names[old] = f"%{next(value_numbers)}" if re.fullmatch(r"%v?\d+|%c-?\d\w*", old) else old
        return names[old]

    return with_names(text, name_for)


def _named_values(op: Op) -> list[Value]:
    return [*op.operands, *(value for block in op.blocks() for value in block.arguments)]


def _fits(op: Op, origin: Op, origins: Mapping[Op, Op]) -> bool:
    """Says whether an op's old text still describes it, but for names and for the ops in its blocks."""
    old_values, new_values = _named_values(origin), _named_values(op)
    if op.attributes is not origin.attributes or op.successors != origin.successors:
        return False
    if [value.type for value in old_values] != [value.type for value in new_values]:
        return False
    renames = {(old.name, new.name) for old, new in zip(old_values, new_values, strict=True) if old.name}
    if len(renames) != len(dict(renames)) or len(op.blocks()) != len(origin.blocks()):
        return False
    return all(_can_show(old, new, origins) for old, new in zip(origin.blocks(), op.blocks(), strict=True))


def _can_show(old: Block, new: Block, origins: Mapping[Op, Op]) -> bool:
    """Says whether a block's text has a place for its ops. One that a shorthand implies has none."""
    return any(op.is_written for op in old) or [origins.get(op) for op in new] == list(old)


def _with_default_dialect(op: Op, text: str, is_custom: bool) -> str:
    """Writes `return` directly inside a function, as MLIR does, and `func.return` anywhere else."""
    short = op.name.partition(".")[2]
    if op.is_opaque or not is_custom:
        return text
    if omits_dialect(op):
        return short + text.removeprefix(op.name) if text.startswith(op.name) else text
    return f"{op.dialect}.{text}" if re.match(rf"{re.escape(short)}(?![\w.])", text) else text


def _with_attributes(function: Op, key: str, parameters: list[str]) -> list[str]:
    dictionaries = [each.text for each in function.attributes[key].elements or ()] if key in function.attributes else []
    if len(dictionaries) != len(parameters):
        return parameters
    return [f"{text} {each}".removesuffix(" {}") for text, each in zip(parameters, dictionaries, strict=True)]


def _other_attributes(op: Op, placed: Sequence[str]) -> str:
    rest = {name: attribute.text for name, attribute in op.attributes.items() if name not in placed}
    return f" attributes {print_dictionary(rest)}" if rest else ""
