"""The right-hand side of a DRR pattern, as a function that builds the replacement."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.signatures import Signature
from ir.drr.faults import Unmet
from ir.drr.helpers.tables import Reattribution, type_of
from ir.drr.needs import Needs
from ir.drr.source_pattern import is_directive, operator_of, require_arity
from ir.drr.vocabulary import constant_attribute, op_signature
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import Bindings
from ir.tablegen.records import Argument, Dag, Record
from ir.text.source import Place
from ir.text.terms import quote

# The last argument is the result types that the op must have, if it replaces the root.
Make = Callable[[Bindings, Builder, Sequence[Type] | None], Any]
_RESULT_OF = re.compile(r"(\w+?)__(\d+)")


def lookup(name: str, bindings: Bindings) -> Any:
    """A bound op stands for its result, if it has just one. `$x__1` is the second result of `$x`."""
    if name not in bindings and (result := _RESULT_OF.fullmatch(name)):
        return bindings[result[1]].results[int(result[2])]
    item = bindings[name]
    return item.results[0] if isinstance(item, Op) and len(item.results) == 1 else item


def values_in(item: Any, place: Place) -> list[Value]:
    values = item.results if isinstance(item, Op) else item if isinstance(item, list) else [item]
    if not all(isinstance(value, Value) for value in values):
        raise place.error(f"expected a value, found {item}")
    return list(values)


class ResultCompiler:
    def __init__(self, bound: set[str], needs: Needs) -> None:
        self.bound, self.needs = bound, needs
        self.makes_attributes = False

    def require_bound(self, argument: Argument) -> None:
        result = _RESULT_OF.fullmatch(argument.name)
        if argument.name not in self.bound and not (result and result[1] in self.bound):
            known = ", ".join(f"${name}" for name in sorted(self.bound - {"", "_"}))
            raise argument.place.error(f"expected a name that the pattern binds ({known}), found ${argument.name}")

    def result_count(self, dag: Dag) -> int | None:
        """How many values a result pattern gives, or None for as many as are needed."""
        record = operator_of(dag)
        if signature := op_signature(record):
            return None if any(port.is_variadic for port in signature.results) else len(signature.results)
        return record.get("numReturns", 1)

    def dag(self, dag: Dag) -> Make:
        record = operator_of(dag)
        arguments = [a for a in dag.arguments if not is_directive(a.value, "location")]
        if record.name == "replaceWithValue":
            if len(arguments) != 1:
                raise dag.place.error("expected one value in 'replaceWithValue'")
            make = self._argument(arguments[0])
        elif signature := op_signature(record):
            make = self._op(dag, signature, arguments)
        else:
            make = self._native(dag.place, record, [self._argument(argument) for argument in arguments])
        name, selection = (found[1], int(found[2])) if (found := _RESULT_OF.fullmatch(dag.name)) else (dag.name, None)
        self.bound.add(name)

        def make_and_bind(bindings: Bindings, builder: Builder, types: Sequence[Type] | None) -> Any:
            made = bindings[name] = make(bindings, builder, types)
            return made if selection is None else values_in(made, dag.place)[selection]

        return make_and_bind

    def _argument(self, argument: Argument) -> Make:
        value = argument.value
        if value is None:
            self.require_bound(argument)
            return lambda bindings, *_: lookup(argument.name, bindings)
        if is_directive(value, "variadic"):
            members = [self._argument(member) for member in value.arguments]
            return lambda *given: [v for make in members for v in values_in(make(*given), argument.place)]
        if isinstance(value, Dag):
            return self.dag(value)
        self.makes_attributes = True
        if not isinstance(value, Record):
            return lambda *_: value
        if value.is_a("NativeCodeCall") or self.needs.own(value):  # `Call:$x` hands `$x` over as `$_self`
            given = [self._argument(argument._replace(value=None))] if argument.name else []
            return self._native(argument.place, value, given)
        constant = constant_attribute(value)
        if constant is None:
            self.needs.missing += value.undefined or [str(value)]
        return lambda *_: constant

    def _native(self, place: Place, record: Record | str, arguments: list[Make]) -> Make:
        """A record with C++ or, in `returnType`, the C++ itself."""
        if isinstance(record, Record) and (own := self.needs.own(record)):
            wants_builder = self.needs.wants_builder(record)

            def call_own(bindings: Bindings, builder: Builder, _: Sequence[Type] | None) -> Any:
                given = [make(bindings, builder, None) for make in arguments]
                try:
                    return own(builder, *given) if wants_builder else own(*given)
                except Unmet as error:
                    raise place.error(f"{record} cannot take these arguments: {error}") from None

            return call_own
        code = self.needs.code(record) if isinstance(record, str) else self.needs.code(record.get("expression"), record)

        def call(bindings: Bindings, builder: Builder, _: Sequence[Type] | None) -> Any:
            given = {str(position): make(bindings, builder, None) for position, make in enumerate(arguments)}
            try:
                made = code and code(given | {"_builder": builder, "_loc": None, "_self": given.get("0")})
            except Unmet as error:
                raise place.error(f"{record} cannot take these arguments: {error}") from None
            if isinstance(made, Reattribution):
                builder.edit.set_attributes(*made)
            return made

        return call

    def _location(self, dag: Dag) -> Callable[[Bindings], str]:
        """Of an op's `location` directive: one name, or the places of some bound ops, fused."""
        parts = [
            a
            for argument in dag.arguments
            if is_directive(argument.value, "location")
            for a in argument.value.arguments
        ]
        for part in parts:
            if part.value is None:
                self.require_bound(part)

        def type_text(bindings: Bindings) -> str:
            items = (bindings.get(part.name) for part in parts if part.value is None)
            holders = [(item.producer or item) if isinstance(item, Value) else item for item in items]
            inner = [quote(part.value) for part in parts if isinstance(part.value, str)]
            inner += dict.fromkeys(h.location[4:-1] for h in holders if isinstance(h, Op | Value) and h.location)
            return f"loc({inner[0]})" if len(inner) == 1 else f"loc(fused[{', '.join(inner)}])" if inner else ""

        return type_text

    def _op(self, dag: Dag, signature: Signature, arguments: list[Argument]) -> Make:
        stated = [
            a for argument in arguments if is_directive(argument.value, "returnType") for a in argument.value.arguments
        ]
        arguments = [argument for argument in arguments if not is_directive(argument.value, "returnType")]
        require_arity(dag, signature, len(arguments))
        makers = [self._argument(argument) for argument in arguments]
        type_makers = [
            self._native(a.place, a.value, []) if isinstance(a.value, str) else self._argument(a) for a in stated
        ]
        location = self._location(dag)
        count = len(signature.operands)
        self.makes_attributes |= len(arguments) > count and any(a.value is not None for a in arguments[count:])

        def create(bindings: Bindings, builder: Builder, types: Sequence[Type] | None) -> Op:
            items = [make(bindings, builder, None) for make in makers]
            operands = [
                value for item, a in zip(items[:count], arguments, strict=False) for value in values_in(item, a.place)
            ]
            attributes = {}
            for name, item, argument in zip(signature.attributes, items[count:], arguments[count:], strict=False):
                if isinstance(item, Value | Op):
                    raise argument.place.error(f"expected an attribute for '{name}', found the value {item}")
                if item is not None:
                    attributes[name] = Attribute.of(item)
            if type_makers:
                types = [_as_type(make(bindings, builder, None), dag.place) for make in type_makers]
            op = builder.create(signature.name, operands, attributes, types)
            op.location = location(bindings) or op.location
            return op

        return create


def _as_type(item: Any, place: Place) -> Type:
    try:
        return type_of(item)
    except Unmet:
        raise place.error(f"expected a value or a type in 'returnType', found {item}") from None
