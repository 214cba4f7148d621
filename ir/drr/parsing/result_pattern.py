"""This module parses the parts of a DRR pattern that use the bound names: its constraints and its result patterns."""

import re

from ir.dialects.signatures import Signature
from ir.drr.constraints import AppliedConstraint
from ir.drr.parsing.dags import is_directive, operands_first, operator_of, require_arity
from ir.drr.parsing.declarations import op_signature
from ir.drr.parsing.resolver import Resolver, unresolved
from ir.drr.trees.expressions import LiteralExpr, NativeCode
from ir.drr.trees.results import (
    BindResult,
    BoundName,
    ConstantArgument,
    CreateOp,
    LocationDirective,
    NativeCall,
    OpArgument,
    ReplaceWithValue,
    ResultNode,
    ResultPattern,
    VariadicValues,
    split_result_index,
)
from ir.tablegen.records import Dag, DagArgument, Record
from ir.text.source import Place

_CLASS_WITH_ARGUMENTS = re.compile(r"\(\s*(\w+<[^<>\n]{0,60}>)")


class ResultPatternParser:
    """Parses the constraints and result patterns of the record at `place`, whose source pattern binds `bound`."""

    def __init__(self, resolver: Resolver, place: Place, bound: set[str]) -> None:
        self._resolver = resolver
        self._place = place
        self._bound = bound - {"", "_"}

    def constraint(self, dag: Dag) -> AppliedConstraint:
        """Parses `(Constraint $x, $y)` or `(Constraint:$x)`."""
        record = operator_of(dag)
        constraint = self._resolver.constraint(record, self._place)
        arguments = dag.arguments
        if dag.name and not arguments:
            arguments = [DagArgument(None, dag.name, dag.place)]
        names = tuple(map(self._bound_name, arguments))
        written = _CLASS_WITH_ARGUMENTS.match(dag.place.source.text, dag.place.offset)
        spelling = written[1] if written and not record.name else constraint.name
        return AppliedConstraint(constraint, names, spelling, dag.place)

    def result(self, dag: Dag) -> ResultPattern:
        return ResultPattern(self.dag(dag), _value_count(operator_of(dag)), dag.place)

    def dag(self, dag: Dag) -> ResultNode:
        record = operator_of(dag)
        arguments, location = _split_directive(dag.arguments, "location")
        node: ResultNode
        if record.name == "replaceWithValue":
            if len(arguments) != 1:
                raise dag.place.error("expected one value in 'replaceWithValue'")
            node = ReplaceWithValue(self._argument(arguments[0]))
        elif signature := op_signature(record):
            node = self._op(dag, signature, arguments, location)
        else:
            node = self._native_call(record, arguments, dag.place)
        if not dag.name:
            return node
        name, result_index = split_result_index(dag.name)
        self._bound.add(name)
        return BindResult(name, node, result_index, dag.place)

    def _bound_name(self, argument: DagArgument) -> str:
        if argument.name not in self._bound and split_result_index(argument.name)[0] not in self._bound:
            known = ", ".join(f"${name}" for name in sorted(self._bound))
            written = f"${argument.name}" if argument.name else "?"
            raise argument.place.error(f"expected a name that the pattern binds ({known}), found {written}")
        return argument.name

    def _argument(self, argument: DagArgument) -> ResultNode:
        value, name, place = argument
        if value is None:
            return BoundName(self._bound_name(argument))
        if is_directive(value, "variadic"):
            return VariadicValues(tuple(map(self._argument, value.arguments)), place)
        if isinstance(value, Dag):
            return self.dag(value)
        if not isinstance(value, Record):
            return ConstantArgument(value)
        if self._resolver.is_native(value):  # `Call:$x` hands `$x` over as `$_self`.
            arguments = [DagArgument(None, name, place)] if name else []
            return self._native_call(value, arguments, place, is_attribute_transformer=True)
        if not value.is_a("ConstantAttr"):
            return unresolved(value)
        constant = self._resolver.constant(value, self._place)
        if isinstance(constant, LiteralExpr):
            return ConstantArgument(constant.value)
        return NativeCall(NativeCode(str(value), constant), (), place)

    def _native_call(
        self, record: Record, arguments: list[DagArgument], place: Place, is_attribute_transformer: bool = False
    ) -> NativeCall:
        nodes = tuple(map(self._argument, arguments))
        code = self._resolver.native_code(record, self._place, has_builder=True)
        return NativeCall(code, nodes, place, is_attribute_transformer)

    def _op(
        self, dag: Dag, signature: Signature, arguments: list[DagArgument], location: list[DagArgument]
    ) -> CreateOp:
        arguments, return_types = _split_directive(arguments, "returnType")
        require_arity(dag, signature, len(arguments))
        names = [port.name for port in signature.operands] + signature.attributes
        nodes = list(map(self._argument, arguments))  # An argument may use a name that an earlier one binds.
        parsed = [
            OpArgument(name, nodes[position], arguments[position].place)
            for name, position in zip(names, operands_first(dag, signature, len(arguments)), strict=False)
        ]
        count = len(signature.operands)
        return CreateOp(
            signature,
            operands=tuple(parsed[:count]),
            attributes=tuple(parsed[count:]),
            return_types=tuple(map(self._return_type, return_types)),
            location=self._location(location),
            place=dag.place,
        )

    def _return_type(self, argument: DagArgument) -> ResultNode:
        if isinstance(argument.value, str):
            return NativeCall(self._resolver.inline_code(argument.value, self._place), (), argument.place)
        return self._argument(argument)

    def _location(self, parts: list[DagArgument]) -> LocationDirective:
        labels = tuple(part.value for part in parts if isinstance(part.value, str))
        names = tuple(self._bound_name(part) for part in parts if part.value is None)
        return LocationDirective(labels, names)


def _split_directive(arguments: list[DagArgument], name: str) -> tuple[list[DagArgument], list[DagArgument]]:
    """Returns the arguments that are not the directive `name`, and the arguments of those that are."""
    others, inside = [], []
    for argument in arguments:
        if is_directive(argument.value, name):
            inside += argument.value.arguments
        else:
            others.append(argument)
    return others, inside


def _value_count(operator: Record) -> int | None:
    signature = op_signature(operator)
    if signature is None:
        return operator.get("numReturns", 1)
    return None if any(port.is_variadic for port in signature.results) else len(signature.results)
