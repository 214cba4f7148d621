"""These checks on a dag are shared by source patterns and result patterns."""

from typing import Any, TypeGuard

from ir.dialects.signatures import Signature
from ir.tablegen.records import Dag, Record


def is_directive(value: Any, name: str) -> TypeGuard[Dag]:
    """Returns whether `value` is the DRR directive `name`, such as `(either ...)` or `(returnType ...)`."""
    return isinstance(value, Dag) and isinstance(value.operator, Record) and value.operator.name == name


def operator_of(dag: Dag) -> Record:
    if isinstance(dag.operator, Record):
        return dag.operator
    raise dag.place.error("expected an op or a helper in parentheses, such as (TF_NegOp $x)")


def require_arity(dag: Dag, signature: Signature, count: int) -> None:
    """Raises an error unless an op can take `count` arguments. Trailing attributes with defaults may be omitted."""
    operands = [port.name for port in signature.operands]
    attributes = signature.attributes
    required = list(attributes)
    while required and signature.defaults[required[-1]] is not None:
        required.pop()
    if not len(required) <= count - len(operands) <= len(attributes):
        names = ", ".join(f"${name}" for name in operands + attributes)
        raise dag.place.error(f"expected the arguments of {signature.name} ({names}), found {count} of them")
