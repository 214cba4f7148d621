"""Gather from a quantized table, and dequantize only the result."""

import math
from typing import Any

from explorer.rewriting.utils.constraints import has_varying_scales
from explorer.rewriting.utils.hlo import hlo
from explorer.rules import New, Op, Type, Value, op, require, rule

_GATHERS = f"tfl.gather tfl.gather_nd {hlo('gather')}"


@rule(op(_GATHERS, op(f"tfl.dequantize {hlo('uniform_dequantize')}", "table", bind="dequantize"), "indices"))
def dequantize_after_gather(root: Op, dequantize: Op, table: Value, indices: Value, new: New) -> Any:
    result = root.results[0].type
    require(not has_varying_scales(table.type), "the table is quantized along an axis", dequantize)
    if table.type.is_static and result.is_static:
        require(_element_count(result) <= _element_count(table.type), "it gathers more elements than the table has")
    rows = new(root.name, table, indices, types=[result.with_element(table.type.element)], **root.attributes)
    return new(dequantize.name, rows, types=[result])


def _element_count(type: Type) -> int:
    return math.prod(size or 0 for size in type.shape or ())
