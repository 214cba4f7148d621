"""These checks on a dag are shared by source patterns and result patterns."""

from typing import Any, TypeGuard

from ir.dialects.signatures import Signature
from ir.tablegen.records import Dag, Record
from ir.text.source import InputError


def is_directive(value: Any, name: str) -> TypeGuard[Dag]:
    """Returns whether `value` is the DRR directive `name`, such as `(either ...)` or `(returnType ...)`."""
    return isinstance(value, Dag) and isinstance(value.operator, Record) and value.operator.name == name


def operator_of(dag: Dag) -> Record:
    if isinstance(dag.operator, Record):
        return dag.operator
    raise dag.place.error("expected an op or a helper in parentheses, such as (TF_NegOp $x)")


def require_arity(dag: Dag, signature: Signature, count: int) -> None:
    """Raises an error unless an op can take `count` arguments. Trailing attributes with defaults may be omitted."""
    attributes = signature.attributes
    required = list(attributes)
    while required and signature.defaults[required[-1]] is not None:
        required.pop()
    if not len(required) <= count - len(signature.operands) <= len(attributes):
        raise _arity_error(dag, signature, count)


def operands_first(dag: Dag, signature: Signature, count: int) -> list[int]:
    """Returns the positions of an op's operands among `count` arguments, then those of its attributes.

    A pattern gives them in the order of the op's ODS, which may mix the two.
    """
    attributes = [position for position, name in enumerate(signature.order[:count]) if name in signature.defaults]
    operands = [position for position in range(count) if position not in attributes]
    if len(operands) < len(signature.operands):
        raise _arity_error(dag, signature, count)
    return operands + attributes


def _arity_error(dag: Dag, signature: Signature, count: int) -> InputError:
    names = signature.order or [*(port.name for port in signature.operands), *signature.attributes]
    listed = ", ".join(f"${name}" for name in names)
    return dag.place.error(f"expected the arguments of {signature.name} ({listed}), found {count} of them")
