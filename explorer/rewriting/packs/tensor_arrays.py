"""Turn each TensorArray into a local variable that holds one tensor."""

import re
from typing import Any

import numpy as np

from explorer.rewriting.packs.parts.common import (
    BRANCHES,
    CALLS,
    LOOPS,
    constant,
    in_sight,
    loop_bodies,
    static_shape,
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
    """The loop's regions use the handle itself, so that all the array's ops are in sight of it."""
    condition, body = loop_bodies(root, survey)
    carried = [k for k, value in enumerate(root.operands) if not _is_array(value)]
    for k in set(range(len(root.operands))) - set(carried):
        require(yielded(body)[k] is body.arguments[k], "the loop trades its TensorArray for another")

    def with_arrays(values: list[Value]) -> list[Value]:
        return [dict(zip(carried, values, strict=True)).get(k, array) for k, array in enumerate(root.operands)]

    types, turns = [root.results[k].type for k in carried], root.get("parallel_iterations", 10)
    starts = [root.operands[k] for k in carried]
    options = {"parallel_iterations": turns, "shape_invariant": root.attributes.get("shape_invariant")}
    loop = new("tf.WhileRegion", *starts, types=types, is_stateless=False, **options)
    with new.region(loop, [condition.arguments[k].type for k in carried]) as arguments:
        new("tf.Yield", new.inline(condition, with_arrays(arguments))[0], types=[])
    with new.region(loop, [body.arguments[k].type for k in carried]) as arguments:
        results = new.inline(body, with_arrays(arguments))
        new("tf.Yield", *(results[k] for k in carried), types=[])
    return with_arrays(loop.results if isinstance(loop, Op) else [loop])


@rule(op(f"{CALLS} {BRANCHES}", where=_takes_an_array))
def follow_array_into_functions(root: Op, new: New, survey: Survey) -> Any:
    return in_sight(root, new, survey)


def _stated_shape(array: Op) -> tuple[int, ...] | None:
    """Its `element_shape`, if that is static."""
    found = _STATIC_SHAPE.fullmatch(str(array.get("element_shape")))
    return tuple(int(size) for size in re.findall(r"\d+", found[1])) if found else None


def _element_seen_by(user: Op) -> Type | None:
    """The type of one element, as an op that reads or writes some has it."""
    kind = _KINDS[user.name]
    if kind in ("Write", "Read"):
        return (user.operands[2] if kind == "Write" else user.results[0]).type
    if kind in ("Scatter", "Gather"):
        rows = (user.operands[2] if kind == "Scatter" else user.results[0]).type
        return Type.tensor(rows.shape and rows.shape[1:], rows.element)
    if kind == "Split":
        lengths, whole = set(constant(user.operands[2], "the lengths of the pieces").flat), user.operands[1].type
        require(len(lengths) == 1, "it is split into unequal pieces", user)
        return Type.tensor(whole.shape and [int(lengths.pop()), *whole.shape[1:]], whole.element)
    return None


def _element_type(array: Op, users: list[Op]) -> Type:
    """An array that states no shape may hold elements of several, so then each write must have the same static one."""
    seen = {user: type for user in users if (type := _element_seen_by(user))}
    element = next((type.element for type in seen.values()), str(array.get("dtype", "")))
    shape = _stated_shape(array)
    if shape is None:
        for user, type in seen.items():
            is_write = _KINDS[user.name] not in ("Read", "Gather")
            require(type.is_static or not is_write, "neither the array nor this write has a static shape", user)
    found = Type.tensor(shape, element) if shape is not None else next((t for t in seen.values() if t.is_static), None)
    if found is None or not found.dtype:
        raise NoMatch("nothing gives the elements a static shape and a type of number")
    require(all(map(found.is_compatible, seen.values())), "its elements differ in shape")
    return found


@rule(op("tf.TensorArrayV3", "size"))
def array_as_variable(root: Op, size: Value, new: New) -> Any:
    require(not root.is_node, "a GraphDef has no local variables")
    require(not root.get("dynamic_size"), "it can grow")
    counts = constant(size, "its size")
    require(counts.size == 1 and counts.item() >= 0, "its size is not a count")
    handle, count = root.results[0], int(counts.item())
    users = sorted(set(handle.users), key=lambda user: (user.preorder, _place_among_equals(user)))
    if stray := next((user for user in users if user.name not in _KINDS), None):
        raise NoMatch(f"its handle goes to {stray.name}, which we cannot follow", stray)
    element = _element_type(root, users)
    whole = Type.tensor([count, *static_shape(element, "an element")], element.element)
    require(element.shape or all(_KINDS[user.name] != "Concat" for user in users), "scalars cannot be concatenated")
    variable = new("tf.MlirLocalVarOp", types=[Type.of(f"tensor<!tf_type.resource<{whole}>>")])
    new("tf.AssignVariableOp", variable, np.broadcast_to(np.zeros((), whole.dtype), whole.shape), types=[])  # type: ignore[arg-type]
    flow = new.constant(0.0)
    for user in users:
        with new.beside(user):
            new.replace(user, _on_variable(user, variable, whole, new))
    return [None, flow]


def _place_among_equals(op: Op) -> list[int]:
    """Orders the ops that a step made in one place, which share their preorder."""
    places = []
    for holder in (op, *op.ancestors()):
        places.append(0)
        while holder.previous and holder.previous.preorder == op.preorder:
            holder, places[-1] = holder.previous, places[-1] + 1
    return places[::-1]


def _on_variable(user: Op, variable: Value, whole: Type, new: New) -> Any:
    kind, (count, *sizes) = _KINDS[user.name], static_shape(whole, "the buffer")
    if kind in ("Close", "Size"):
        return new.constant(count) if kind == "Size" else None
    if kind == "Split":
        new(
            "tf.AssignVariableOp",
            variable,
            new("tf.Reshape", user.operands[1], [count, *sizes], types=[whole]),
            types=[],
        )
        return user.operands[-1]
    buffer = new("tf.ReadVariableOp", variable, types=[whole])
    if kind == "Concat":
        return [new("tf.Reshape", buffer, [count * sizes[0], *sizes[1:]]), new.constant(sizes[:1] * count, "i64")]
    if kind in ("Read", "Gather"):
        return new("tf.GatherV2", buffer, user.operands[1], new.constant(0))
    _, at, value, flow = user.operands
    rows = value if kind == "Scatter" else new("tf.ExpandDims", value, new.constant(0))
    changed = new("tf.TensorScatterUpdate", buffer, new("tf.Reshape", at, [-1, 1]), rows, types=[whole])
    new("tf.AssignVariableOp", variable, changed, types=[])
    return flow
