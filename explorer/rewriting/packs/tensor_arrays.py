"""Turn each TensorArray into a local variable that holds one tensor."""

import re
from typing import Any

import numpy as np

from explorer.rewriting.utils.constants import require_constant
from explorer.rewriting.utils.constraints import require_static_shape
from explorer.rewriting.utils.control_flow import (
    BRANCHES,
    CALLS,
    LOOPS,
    inline_callees,
    loop_bodies,
    results_of,
    yielded,
)
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, op, require, rule

_KINDS = {
    f"tf.TensorArray{kind}V3": kind
    for kind in ("Read", "Write", "Gather", "Scatter", "Size", "Concat", "Split", "Close")
}
_STATIC_SHAPE = re.compile(r"#tf(?:_type)?\.shape<([\dx]*)>")


def _is_array(value: Value) -> bool:
    return value.producer is not None and value.producer.name == "tf.TensorArrayV3" and value.type.is_resource


def _takes_an_array(op: Op) -> bool:
    return any(map(_is_array, op.operands))


@rule(op(LOOPS, where=_takes_an_array))
def capture_array_in_loop(root: Op, new: New, survey: Survey) -> Any:
    """Lets a loop's regions capture an array's handle, so that every access to the array uses the handle itself."""
    condition, body = loop_bodies(root, survey)
    carried = []
    for k, value in enumerate(root.operands):
        if _is_array(value):
            require(yielded(body)[k] is body.arguments[k], "the loop trades its TensorArray for another")
        else:
            carried.append(k)

    def with_arrays(carried_values: list[Value]) -> list[Value]:
        values = list(root.operands)
        for k, value in zip(carried, carried_values, strict=True):
            values[k] = value
        return values

    loop = new(
        "tf.WhileRegion",
        *(root.operands[k] for k in carried),
        types=[root.results[k].type for k in carried],
        is_stateless=False,
        parallel_iterations=root.get("parallel_iterations", 10),
        shape_invariant=root.attributes.get("shape_invariant"),
    )
    with new.region(loop, [condition.arguments[k].type for k in carried]) as arguments:
        new("tf.Yield", new.inline(condition, with_arrays(arguments))[0], types=[])
    with new.region(loop, [body.arguments[k].type for k in carried]) as arguments:
        results = new.inline(body, with_arrays(arguments))
        new("tf.Yield", *(results[k] for k in carried), types=[])
    return with_arrays(results_of(loop))


@rule(op(f"{CALLS} {BRANCHES}", where=_takes_an_array))
def follow_array_into_functions(root: Op, new: New, survey: Survey) -> Any:
    return inline_callees(root, new, survey)


def _stated_shape(array: Op) -> tuple[int, ...] | None:
    """Returns an array's `element_shape`, if that is static."""
    found = _STATIC_SHAPE.fullmatch(str(array.get("element_shape")))
    return tuple(int(size) for size in re.findall(r"\d+", found[1])) if found else None


def _element_type_of_access(user: Op) -> Type | None:
    """Returns the type of one element as an op that reads or writes some sees it, or None for any other op."""
    kind = _KINDS[user.name]
    if kind in ("Write", "Read"):
        return (user.operands[2] if kind == "Write" else user.results[0]).type
    if kind in ("Scatter", "Gather"):
        rows = (user.operands[2] if kind == "Scatter" else user.results[0]).type
        return Type.tensor(rows.shape and rows.shape[1:], rows.element)
    if kind == "Split":
        lengths = set(require_constant(user.operands[2], "the lengths of the pieces").flat)
        concatenated = user.operands[1].type
        require(len(lengths) == 1, "it is split into unequal pieces", user)
        return Type.tensor(concatenated.shape and [int(lengths.pop()), *concatenated.shape[1:]], concatenated.element)
    return None


def _element_type(array: Op, users: list[Op]) -> Type:
    """Infers the static type of an array's elements. If the array states no shape, each write must have this one."""
    seen = {user: type for user in users if (type := _element_type_of_access(user))}
    element = next((type.element for type in seen.values()), str(array.get("dtype", "")))
    shape = _stated_shape(array)
    if shape is None:
        for user, type in seen.items():
            is_write = _KINDS[user.name] not in ("Read", "Gather")
            require(type.is_static or not is_write, "neither the array nor this write has a static shape", user)
        found = next((type for type in seen.values() if type.is_static), None)
    else:
        found = Type.tensor(shape, element)
    if found is None or not found.dtype:
        raise NoMatch("nothing gives the elements a static shape and a type of number")
    require(all(map(found.is_compatible, seen.values())), "its elements differ in shape")
    return found


@rule(op("tf.TensorArrayV3", "size"))
def array_as_variable(root: Op, size: Value, new: New) -> Any:
    require(not root.is_node, "a GraphDef has no local variables")
    require(not root.get("dynamic_size"), "it can grow")
    counts = require_constant(size, "its size")
    require(counts.size == 1 and counts.item() >= 0, "its size is not a count")
    handle, count = root.results[0], int(counts.item())
    users = sorted(set(handle.users), key=_program_order)
    if escape := next((user for user in users if user.name not in _KINDS), None):
        raise NoMatch(f"its handle goes to {escape.name}, which we cannot follow", escape)
    element = _element_type(root, users)
    shape = [count, *require_static_shape(element, "an element")]
    buffer_type = Type.tensor(shape, element.element)
    require(element.shape or all(_KINDS[user.name] != "Concat" for user in users), "scalars cannot be concatenated")
    variable = new("tf.MlirLocalVarOp", types=[Type.of(f"tensor<!tf_type.resource<{buffer_type}>>")])
    zeros = np.broadcast_to(np.zeros((), buffer_type.dtype), shape)
    new("tf.AssignVariableOp", variable, zeros, types=[])
    flow = new.constant(0.0)
    for user in users:
        with new.beside(user):
            new.replace(user, _lower_access(user, variable, buffer_type, new))
    return [None, flow]


def _program_order(op: Op) -> tuple[int, list[int], list[int]]:
    """Returns a sort key. The ops that a step made in one place share their preorder, so it has their places too."""
    positions, region_numbers = [], []
    for ancestor in (op, *op.ancestors()):
        position, earlier = 0, ancestor.previous
        while earlier and earlier.preorder == op.preorder:
            position += 1
            earlier = earlier.previous
        positions.append(position)
        if ancestor.block:
            region = ancestor.block.region
            region_numbers.append(region.parent.regions.index(region))
    return op.preorder, positions[::-1], region_numbers[::-1]


def _lower_access(user: Op, variable: Value, buffer_type: Type, new: New) -> Any:
    """Builds what replaces one op on an array, now that a variable holds the elements stacked in one tensor."""
    kind = _KINDS[user.name]
    count, *sizes = require_static_shape(buffer_type, "the buffer")
    if kind == "Close":
        return None
    if kind == "Size":
        return new.constant(count)
    if kind == "Split":
        stacked = new("tf.Reshape", user.operands[1], [count, *sizes], types=[buffer_type])
        new("tf.AssignVariableOp", variable, stacked, types=[])
        return user.operands[-1]
    buffer = new("tf.ReadVariableOp", variable, types=[buffer_type])
    if kind == "Concat":
        concatenated = new("tf.Reshape", buffer, [count * sizes[0], *sizes[1:]])
        lengths = new.constant([sizes[0]] * count, "i64")
        return [concatenated, lengths]
    if kind in ("Read", "Gather"):
        return new("tf.GatherV2", buffer, user.operands[1], new.constant(0))
    _, indices, value, flow = user.operands
    rows = value if kind == "Scatter" else new("tf.ExpandDims", value, new.constant(0))
    updated = new("tf.TensorScatterUpdate", buffer, new("tf.Reshape", indices, [-1, 1]), rows, types=[buffer_type])
    new("tf.AssignVariableOp", variable, updated, types=[])
    return flow
