"""Turn a collective reduce into all_reduce with replica groups."""

from typing import Any

import numpy as np

from explorer.rewriting.utils.constants import require_constant
from explorer.rules import New, Op, Type, Value, op, require, rule

_REDUCERS = {"Add": "add", "Mul": "multiply", "Min": "minimum", "Max": "maximum"}


@rule(op("tf.CollectiveReduceV2", "x", op("tf.CollectiveAssignGroupV2", "groups", "*_", bind="assigner"), "key", "*_"))
def reduce_in_assigned_groups(root: Op, x: Value, groups: Value, assigner: Op, key: Value, new: New) -> Any:
    require(assigner.results[1:] == [key], "its key is not the one assigned with its group", assigner)
    require(root.operands[1] is assigner.results[0], "its size is not that of the assigned group", assigner)
    members = require_constant(groups, "the assignment of groups")
    require(members.ndim == 2 and members.size, "the assignment of groups is not a matrix", assigner)
    return _all_reduce(root, x, members.astype(np.int64), new)


@rule(op("tf.CollectiveReduce tf.CollectiveReduceV2", "x", "*rest"))
def reduce_in_one_group(root: Op, x: Value, rest: list[Value], new: New) -> Any:
    size = require_constant(rest[0], "the group's size") if rest else np.asarray(root.get("group_size", 0))
    require(size.size == 1 and 0 < size.item() <= 1 << 20, "the group's size is not a positive number")
    return _all_reduce(root, x, np.arange(size.item(), dtype=np.int64)[None], new)


def _all_reduce(root: Op, x: Value, groups: Any, new: New) -> Any:
    """Builds an `all_reduce` over the rows of `groups`, and divides by the size of a group if a mean is asked for."""
    merge, final = root.get("merge_op"), root.get("final_op")
    scalar = Type.tensor([], x.type.element)
    require(not root.is_node, "a GraphDef cannot hold regions")
    require(merge in _REDUCERS and final in ("Id", "Div"), f"{merge} and then {final} is no reduction that we know")
    require(x.type.dtype and x.type.dtype.itemsize > 1, f"there is no collective of {x.type.element}")
    total = new("stablehlo.all_reduce", x, types=[x.type], replica_groups=groups)
    with new.region(total, [scalar, scalar]) as (a, b):
        new("stablehlo.return", new(f"stablehlo.{_REDUCERS[merge]}", a, b, types=[scalar]), types=[])
    return new("tf.Div", total, groups.shape[1]) if final == "Div" else total
