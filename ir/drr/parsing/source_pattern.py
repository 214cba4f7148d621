"""This module parses a source pattern, the side of a DRR pattern that is matched, to the matcher's tree."""

import re
from types import MappingProxyType

from ir.drr.constraints import CppMatcher, HelperMatcher, UnresolvedPattern
from ir.drr.parsing.dags import is_directive, operands_first, operator_of, require_arity
from ir.drr.parsing.declarations import op_signature
from ir.drr.parsing.resolver import Resolver
from ir.drr.trees.expressions import LiteralExpr, NativeCode, Unresolved
from ir.rewriting.patterns import Leaf, NativePattern, OpPattern, Pattern, VariadicPattern
from ir.tablegen.records import Dag, DagArgument, Record
from ir.text.source import Place


class SourcePatternParser:
    """Parses the source pattern of the record at `place`, and collects the names that it binds."""

    def __init__(self, resolver: Resolver, place: Place) -> None:
        self._resolver = resolver
        self._place = place
        self.bound: set[str] = set()
        self._is_repeatable: dict[str, bool] = {}

    def op(self, dag: Dag, name: str = "") -> OpPattern | UnresolvedPattern:
        record = operator_of(dag)
        self.bound.update((dag.name, name))
        self._note_binding(re.sub(r"__\d+$", "", dag.name), dag.place, is_operand=False)
        arguments, swappable = _expand_either(dag)
        patterns = self._arguments(arguments)
        signature = op_signature(record)
        if signature is None:
            return UnresolvedPattern(members=patterns, operator=NativeCode(str(record), Unresolved((str(record),))))
        require_arity(dag, signature, len(arguments))
        positions = operands_first(dag, signature, len(arguments))
        arguments, patterns = [arguments[each] for each in positions], tuple(patterns[each] for each in positions)

        count = len(signature.operands)
        self._note_arguments(arguments[:count], are_operands=True)
        self._note_arguments(arguments[count:], are_operands=False)
        attributes = {}
        for attribute, leaf, argument in zip(signature.attributes, patterns[count:], arguments[count:], strict=False):
            if not isinstance(leaf, Leaf):
                raise argument.place.error(f"expected a name or a constraint for the attribute '{attribute}'")
            attributes[attribute] = leaf
        for port, operand, argument in zip(signature.operands, patterns, arguments, strict=False):
            if isinstance(operand, VariadicPattern) and not port.is_variadic:
                raise argument.place.error(f"expected one value for the operand '{port.name}'")
        if any(not {first, first + 1} <= set(positions[:count]) for first in swappable):
            raise dag.place.error("expected operands in 'either', found an attribute")
        return OpPattern(
            names=(signature.name,),
            name=dag.name or name,
            ports=signature.operands,
            operands=patterns[:count],
            attributes=MappingProxyType(attributes),
            swappable=tuple(map(positions.index, swappable)),
            signature=signature,
            place=dag.place,
        )

    def _native(self, dag: Dag, name: str) -> NativePattern | UnresolvedPattern:
        record = operator_of(dag)
        self.bound.add(dag.name)
        members = self._arguments(dag.arguments)
        self._note_arguments(dag.arguments, are_operands=False)
        code = self._resolver.native_code(record, self._place, has_builder=False)
        if not code.is_resolved:
            return UnresolvedPattern(members=members, operator=code)
        matcher = HelperMatcher(code) if self._resolver.has_user_helper(record) else CppMatcher(code, dag.place)
        return NativePattern(dag.name or name, members, matcher, code.name, dag.place)

    def _note_arguments(self, arguments: list[DagArgument], are_operands: bool) -> None:
        for value, name, place in arguments:
            if is_directive(value, "variadic"):
                self._note_binding(value.name, place, are_operands)
                self._note_arguments(value.arguments, are_operands)
            elif not isinstance(value, Dag):
                self._note_binding(name, place, are_operands)

    def _note_binding(self, name: str, place: Place, is_operand: bool) -> None:
        """Refuses a repeated name unless it names an operand each time, as `mlir-tblgen` does."""
        if name in ("", "_"):
            return
        if name in self._is_repeatable and not (is_operand and self._is_repeatable[name]):
            raise place.error(f"${name} is bound twice, which only operands may be: compare two names in a constraint")
        self._is_repeatable[name] = is_operand

    def _arguments(self, arguments: list[DagArgument]) -> tuple[Pattern, ...]:
        return tuple(map(self._argument, arguments))

    def _argument(self, argument: DagArgument) -> Pattern:
        value, name, place = argument
        self.bound.add(name)
        if value is None:
            return Leaf(name, place=place)
        if is_directive(value, "variadic"):
            self.bound.add(value.name)
            return VariadicPattern(value.name or name, self._arguments(value.arguments), place)
        if isinstance(value, Dag):
            return self._native(value, name) if self._resolver.is_native(operator_of(value)) else self.op(value, name)
        if not isinstance(value, Record):
            raise place.error("expected a name such as $x, a constraint, or an op in parentheses")
        constant = self._resolver.constant(value, self._place) if value.is_a("ConstantAttr") else None
        description = str(constant.value if isinstance(constant, LiteralExpr) else value.get("summary") or value)
        return Leaf(name, self._resolver.constraint(value, self._place), description, place)


def _expand_either(dag: Dag) -> tuple[list[DagArgument], list[int]]:
    """Returns a dag's arguments with each `(either a, b)` replaced by its two, and the position of each `a`."""
    arguments: list[DagArgument] = []
    swappable = []
    for argument in dag.arguments:
        if is_directive(argument.value, "either"):
            if len(argument.value.arguments) != 2:
                raise argument.place.error("expected two operands in 'either'")
            swappable.append(len(arguments))
            arguments += argument.value.arguments
        else:
            arguments.append(argument)
    return arguments, swappable
