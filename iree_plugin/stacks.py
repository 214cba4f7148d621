"""Gives each workgroup its own stack, where IREE has hoisted an allocation out of the loop over workgroups."""

from explorer.normalizing import Builder, Op, Unsupported, Value
from iree_plugin.workgroups import is_workgroup_loop


def privatize_stacks(function: Op) -> None:
    for loop in list(filter(is_workgroup_loop, function.walk())):
        ops, inside = list(function.walk()), set(loop.walk())
        earlier = ops[: ops.index(loop)]
        for alloca in [op for op in earlier if op.name == "memref.alloca"]:
            views = _views(alloca, earlier)
            users = {user for view in views for user in view.results[0].users}.difference(views)
            if users.isdisjoint(inside):
                continue
            if not users <= inside.union(earlier):
                raise Unsupported(
                    f"{alloca.results[0].name} is on each workgroup's stack, and is used after their loop"
                )
            _sink(views, loop, is_initialized=not users <= inside)


def _views(alloca: Op, ops: list[Op]) -> list[Op]:
    """Returns an allocation, and those of some ops that give a view of it."""
    views = [alloca]
    for op in ops:
        is_view = not op.regions and len(op.results) == 1 and op.results[0].type.container == "memref"
        if is_view and any(operand.producer in views for operand in op.operands):
            views.append(op)
    return views


def _sink(views: list[Op], loop: Op, is_initialized: bool) -> None:
    """Makes the loop's body use copies of an allocation and its views."""
    body = [op for op in loop.walk() if op is not loop]
    builder = Builder(loop, loop.body)
    own: dict[Value, Value] = {}
    for op in views:
        operands = [own.get(operand, operand) for operand in op.operands]
        own[op.results[0]] = builder.value(op.name, operands, op.results[0].type, **op.attributes)
        own[op.results[0]].name = op.results[0].name
    if is_initialized:  # Each workgroup runs all that comes before the loop.
        shared = views[0].results[0]
        builder.op("memref.copy", [shared, own[shared]])
    for op in body:
        op.set_operands([own.get(operand, operand) for operand in op.operands])
