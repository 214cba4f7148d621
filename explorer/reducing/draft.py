"""A Draft is a copy of a module that one candidate's edits are made in."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count

from explorer.reducing.printing import (
    CopyPrinter,
    Inapplicable,
    has_plain_signature,
    renumbered,
    result_types,
    returns_of,
)
from ir.analysis.symbols import mentioned_symbols, symbol_of
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.registry import constant_op
from ir.dialects.traits import Trait
from ir.files.modules import read_module
from ir.mlir.names import NAME
from ir.module import Module, clone_tree
from ir.text.source import InputError, Source


class Draft:
    """`ops` and `values` give the copy of each op and value of `module`, which is left as it is."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.ops: dict[Op, Op] = {}
        self.values: dict[Value, Value] = {}
        self.origins: dict[Op, Op] = {}
        self.root = self._copy(module.op, self.ops, self.values)
        self._numbers = count()

    def finished(self) -> Module:
        """Prints the draft and reads it back, so that a candidate is judged as it would be saved."""
        return reread(CopyPrinter(self.module, self.origins).module(self.root), self.module)

    def function(self, name: str) -> Op:
        return self.ops[self.module.functions()[name]]

    def _copy(self, op: Op, ops: dict[Op, Op], values: dict[Value, Value]) -> Op:
        copy = clone_tree(op, ops, values)
        for old in op.walk():
            ops[old].set_operands(values.get(value, value) for value in old.operands)
            if old.is_original:
                self.origins[ops[old]] = self.origins.get(old, old)
        return copy

    def duplicate(self, op: Op) -> Op:
        """Returns a copy of one of the draft's ops, which is in no block yet."""
        return self._copy(op, {}, {})

    @cached_property
    def _taken(self) -> set[str]:
        return set(re.findall(NAME, self.module.source.text))

    def fresh_name(self) -> str:
        return next(name for number in self._numbers if (name := f"%v{number}") not in self._taken)

    def rename(self, ops: Iterable[Op]) -> None:
        """Gives new names to all that some ops define, so that they can move to another scope."""
        names: dict[str, str] = {}
        for op in (member for holder in ops for member in holder.walk()):
            for value in (*op.results, *(value for block in op.blocks() for value in block.arguments)):
                if value.name:
                    stem, mark, index = value.name.partition("#")
                    names[stem] = names.get(stem) or self.fresh_name()
                    value.name = names[stem] + mark + index

    def create(
        self,
        name: str,
        operands: Sequence[Value],
        types: Sequence[Type],
        before: Op,
        attributes: Mapping[str, Attribute] = {},
    ) -> Op:
        assert before.block
        op = Op(name, operands, attributes)
        for type in types:
            op.add_result(type, self.fresh_name())
        return before.block.insert(op, before.previous)

    def constant(self, type: Type, number: int, before: Op) -> Value:
        """Creates a constant whose elements all are one number."""
        is_plain = re.fullmatch(r"i\d+|index|b?f\d\w*", type.element) and type.is_static
        if not is_plain or type.container == "memref":
            raise Inapplicable
        literal = f"{number}.000000e+00" if "f" in type.element else str(number)
        if type.element == "i1":
            literal = "true" if number else "false"
        text = f"dense<{literal}> : {type}" if type.container else f"{literal} : {type}".removesuffix(" : i1")
        name = constant_op(before.dialect if type.container == "tensor" else "")
        return self.create(name, [], [type], before, {"value": Attribute(text, is_property=True)}).results[0]

    def symbols_in(self, op: Op) -> set[str]:
        """Returns the symbols that an op, or one that it holds, refers to."""
        found: set[str] = set()
        for member in op.walk():
            if member.is_opaque:
                names = mentioned_symbols(self.module.source.text[member.start : member.end])
                is_symbol = member.parent is not None and member.parent.has_trait(Trait.MODULE)
                found.update(names[1:] if is_symbol else names)
            elif member.has_trait(Trait.USES_GLOBAL) and isinstance(member.get("name"), str):
                found.add(member.get("name"))
            elif not member.has_trait(Trait.CONSTANT_LIKE) or member.results[0].type.dtype is None:
                found.update(name for each in member.attributes.values() for name in mentioned_symbols(each.text))
        return found

    @cached_property
    def referenced(self) -> set[str]:
        """Returns the symbols that were in use when this was first asked."""
        return self.symbols_in(self.root)

    def symbol(self, op: Op) -> str:
        """Returns the name that an op defines directly inside a module, if any."""
        is_member = op.parent is not None and op.parent.has_trait(Trait.MODULE) and not op.results
        return symbol_of(op, self.module) if is_member else ""

    def open_function(self, op: Op) -> Op | None:
        """Returns the function that an op is or lies in, if nothing calls that and so its signature can change."""
        function = next((each for each in (op, *op.ancestors()) if each.has_trait(Trait.FUNCTION)), None)
        if function and has_plain_signature(function) and function.has_body:
            return function if function.get("sym_name") not in self.referenced else None
        return None

    def add_argument(self, function: Op, type: Type) -> Value:
        argument = function.body.add_argument(Value(type, self.fresh_name()))
        _update_parameters(function, "arg_attrs", range(len(function.body.arguments)), result_types(function))
        return argument


def reread(text: str, like: Module) -> Module:
    try:
        module = read_module(Source(text, like.source.name), dialects=like.dialects)
    except InputError as error:
        raise Inapplicable from error
    if len(module.problems) > len(like.problems):
        raise Inapplicable
    return module


def with_new_numbers(module: Module) -> Module:
    return reread(renumbered(module), module)


def erase(op: Op) -> None:
    assert op.block
    op.block.remove(op)
    for member in op.walk():
        member.set_operands(())


def replace_uses(old: Value, new: Value) -> None:
    for user in dict.fromkeys(old.users):
        user.set_operands([new if value is old else value for value in user.operands])


def drop_arguments(function: Op, positions: Collection[int]) -> None:
    kept = [k for k in range(len(function.body.arguments)) if k not in positions]
    function.body.arguments = [function.body.arguments[k] for k in kept]
    _update_parameters(function, "arg_attrs", kept, result_types(function))


def drop_results(function: Op, positions: Collection[int]) -> None:
    types = result_types(function)
    kept = [k for k in range(len(types)) if k not in positions]
    for op in returns_of(function):
        op.set_operands([op.operands[k] for k in kept])
    _update_parameters(function, "res_attrs", kept, [types[k] for k in kept])


def add_results(function: Op, values: Sequence[Value]) -> None:
    """Has a function of one block return further values."""
    (op,) = returns_of(function)
    op.set_operands([*op.operands, *values])
    _update_parameters(function, "res_attrs", range(len(op.operands)), [value.type for value in op.operands])


def _update_parameters(function: Op, key: str, kept: Iterable[int], results: Sequence[Type]) -> None:
    """States a function's type anew, and keeps the attributes of the arguments or results at some old positions."""
    attributes = dict(function.attributes)
    if old := attributes.pop(key, None):
        dictionaries = dict(enumerate(each.text for each in old.elements or ()))
        texts = [dictionaries.get(k, "{}") for k in kept]
        if set(texts) - {"{}"}:
            attributes[key] = Attribute(f"[{', '.join(texts)}]", old.is_property)
    inputs = ", ".join(value.type.text for value in function.body.arguments)
    type = f"({inputs}) -> ({', '.join(each.text for each in results)})"
    function.attributes = attributes | {"function_type": Attribute(type, attributes["function_type"].is_property)}
