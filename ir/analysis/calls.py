"""The functions that an op names."""

from ir.core import Op
from ir.dialects import signatures

_CALLEES = ["callee", "f", "func", "decomposition", "body", "cond", "then_branch", "else_branch", "branches"]
_CALLEES += ["comparator", "computation", "reducer", "update_computation"]  # functions of scalars


def library_function(op: Op) -> str:
    """The function that a GraphDef node may stand for: its op, unless that is one of TensorFlow's own."""
    return op.name.removeprefix("tf.") if op.label and not signatures.find(op.name) else ""


def callees(op: Op) -> list[str]:
    """The main one first."""
    values = (op.get(name) for name in _CALLEES if name in op.attributes)
    names = [name for value in values for name in (value if isinstance(value, list) else [value])]
    return [name for name in (*names, library_function(op)) if isinstance(name, str) and name]
