"""Describes the op at which a pass goes wrong, for the Inspector panel."""

from __future__ import annotations

from typing import TYPE_CHECKING

from explorer.formatting import array_text, element_text, op_label, shortened
from explorer.session.view.inspector import Row, Section
from ir.analysis.memory import with_earlier_effects
from ir.analysis.subgraph import is_definition, uses

if TYPE_CHECKING:
    from explorer.checking.locating import Divergence
    from explorer.checking.verdict import Check
    from kernels.primitives.dtypes import Array

_MOST_INPUTS = 6
_LONGEST_ARRAY = 60


def divergence_sections(divergence: Divergence, check: Check) -> list[Section]:
    rows = []
    if divergence.values:
        before, after = divergence.values
        if before.shape == after.shape and len(divergence.element) == before.ndim > 0:
            numbers = " → ".join(element_text(array[divergence.element]) for array in (before, after))
            rows.append(Row(f"at {list(divergence.element)}", numbers))
        rows += [_row("before", before), _row("after", after)]
    else:
        rows.append(Row("fault", divergence.reason))
    if old := divergence.op_before:
        rows.append(Row("was", f"{old.name} {op_label(old)}"))
    inputs = inputs_that_matter(divergence, check)
    input_rows = [_row(name, inputs[name]) for name in list(inputs)[:_MOST_INPUTS]]
    if len(inputs) > _MOST_INPUTS:
        input_rows.append(Row("", f"and {len(inputs) - _MOST_INPUTS:,} more"))
    title = "Inputs that reach it, varied from the example" if divergence.varied_inputs else "Inputs that reach it"
    return [Section("The first op to diverge", rows), Section(title, input_rows)]


def _row(name: str, array: Array) -> Row:
    return Row(name, shortened(array_text(array), _LONGEST_ARRAY))


def inputs_that_matter(divergence: Divergence, check: Check) -> dict[str, Array]:
    """Returns the inputs that the diverging op depends on, the nearest first. If it is in a callee, that is all."""
    inputs = divergence.varied_inputs or (check.example.inputs if check.example else {})
    op = divergence.op_before or divergence.op_after
    outer = [each for each in (op, *op.ancestors()) if not is_definition(each)][-1:]
    function = outer[0].parent if outer else None
    if not (function and function.has_body) or [value.name for value in function.body.arguments] != list(inputs):
        return inputs
    feeders = sorted(with_earlier_effects(outer, {}), key=lambda each: -each.preorder)
    return {value.name: inputs[value.name] for each in feeders for value in uses(each) if value.block is function.body}
