"""Finds the functions that an op may call."""

from ir.core import Op


def library_function(op: Op) -> str:
    """Returns the function that a GraphDef node may stand for: its op, unless that is one of TensorFlow's own."""
    if not op.definition.has_known_effects and op.is_node:
        return op.name.partition(".")[2]
    return ""


def callees(op: Op) -> list[str]:
    """Returns the names of the functions that an op may call, the main one first."""
    names = []
    for attribute in op.definition.callee_attributes:
        if attribute in op.attributes:
            value = op.get(attribute)
            names += value if isinstance(value, list) else [value]
    names.append(library_function(op))
    return [name for name in names if isinstance(name, str) and name]
