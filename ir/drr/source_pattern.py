"""The left-hand side of a DRR pattern, as a pattern for the matcher."""

from collections.abc import Sequence
from typing import Any

from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.dialects.signatures import Signature
from ir.drr.cpp import WHILE_MATCHING
from ir.drr.faults import Unmet
from ir.drr.needs import Needs
from ir.drr.vocabulary import constant_attribute, constraint_test, op_signature
from ir.rewriting.patterns import Extraction, Leaf, OpPattern, Pattern, Variadic
from ir.tablegen.records import Argument, Dag, Record


def is_directive(value: Any, name: str) -> bool:
    return isinstance(value, Dag) and isinstance(value.operator, Record) and value.operator.name == name


def operator_of(dag: Dag) -> Record:
    if isinstance(dag.operator, Record):
        return dag.operator
    raise dag.place.error("expected an op or a helper in parentheses, such as (TF_NegOp $x)")


def require_arity(dag: Dag, signature: Signature, count: int) -> None:
    """Attributes that have defaults may be left off the end."""
    operands, attributes = len(signature.operands), signature.attributes
    required = max((n + 1 for n, name in enumerate(attributes) if signature.defaults[name] is None), default=0)
    if not operands + required <= count <= operands + len(attributes):
        names = ", ".join(f"${name}" for name in [port.name for port in signature.operands] + attributes)
        raise dag.place.error(f"expected the arguments of {signature.name} ({names}), found {count} of them")


class SourceCompiler:
    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self.bound: set[str] = set()
        self.is_constrained = False

    def op(self, dag: Dag, name: str = "") -> OpPattern | None:
        """None if the dag names something that we do not know, which `needs` then lists."""
        record = operator_of(dag)
        self.bound.update((dag.name, name))
        arguments: list[Argument] = []
        swappable = []
        for argument in dag.arguments:
            if is_directive(argument.value, "either"):
                if len(argument.value.arguments) != 2:
                    raise argument.place.error("expected two operands in 'either'")
                swappable.append(len(arguments))
                arguments += argument.value.arguments
            else:
                arguments.append(argument)
        compiled = [self._argument(argument) for argument in arguments]
        signature = op_signature(record)
        if signature is None:
            self._needs.missing.append(str(record))
            return None
        require_arity(dag, signature, len(arguments))
        count = len(signature.operands)
        attributes = {}
        for attribute, leaf, argument in zip(signature.attributes, compiled[count:], arguments[count:], strict=False):
            if leaf and not isinstance(leaf, Leaf):
                raise argument.place.error(f"expected a name or a constraint for the attribute '{attribute}'")
            attributes[attribute] = leaf if isinstance(leaf, Leaf) else Leaf()
        for position, (port, operand) in enumerate(zip(signature.operands, compiled, strict=False)):
            if isinstance(operand, Variadic) and not port.is_variadic:
                raise arguments[position].place.error(f"expected one value for the operand '{port.name}'")
        if any(position + 1 >= count for position in swappable):
            raise dag.place.error("expected operands in 'either', found an attribute")
        operands = [operand or Leaf() for operand in compiled[:count]]
        ports, place = signature.operands, dag.place
        return OpPattern(
            [signature.name], dag.name or name, ports, operands, attributes, swappable, signature, place=place
        )

    def _extraction(self, dag: Dag, name: str) -> Extraction | None:
        """C++ in a source pattern gets an op as `$_self`, and puts what it finds in `$0`, `$1` and so on."""
        record = operator_of(dag)
        self.bound.add(dag.name)
        self.is_constrained = True
        members = [self._argument(argument) or Leaf() for argument in dag.arguments]
        own = self._needs.own(record)
        code = None if own else self._needs.code(record.get("expression"), record)

        def extract(op: Op) -> Sequence[Any] | None:
            slots: list[list[Any]] = [[] for _ in members]
            try:
                if code and code(WHILE_MATCHING | {"_self": op} | {str(k): slot for k, slot in enumerate(slots)}):
                    if not all(slots):
                        raise dag.place.error(f"{record} finds nothing for ${slots.index([])}")
                    return [slot[0] for slot in slots]
            except Unmet:
                return None
            found = own(op) if own else None
            return None if found is None else [x if isinstance(x, Value) else Attribute.of(x) for x in found]

        return Extraction(dag.name or name, members, extract, str(record), dag.place) if own or code else None

    def _argument(self, argument: Argument) -> Pattern | None:
        value = argument.value
        self.bound.add(argument.name)
        if value is None:
            return Leaf(argument.name, place=argument.place)
        if is_directive(value, "variadic"):
            self.bound.add(value.name)
            members = [self._argument(member) or Leaf() for member in value.arguments]
            return Variadic(value.name or argument.name, members, argument.place)
        if isinstance(value, Dag):
            is_native = operator_of(value).is_a("NativeCodeCall") or self._needs.own(operator_of(value))
            return (self._extraction if is_native else self.op)(value, argument.name)
        if not isinstance(value, Record):
            raise argument.place.error("expected a name such as $x, a constraint, or an op in parentheses")
        self.is_constrained = True
        wanted = constant_attribute(value) or value.get("summary") or value
        return Leaf(argument.name, constraint_test(value, self._needs), str(wanted), argument.place)
