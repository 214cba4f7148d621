"""Evaluates the numbered nodes on one choice of inputs, with the NumPy reference."""

from collections.abc import Callable, Mapping

from explorer.checking.tracing.numbering import Numbering
from ir.analysis.ordering import topological_sort
from kernels.primitives.dtypes import Array
from kernels.reference import interpreter


class Trial:
    """A Trial draws each input when it is first needed, since some are met only on the branches that others choose.

    Its `kind` is "ordinary" for inputs like a model's, "special" if some are not finite, and else "unusual".
    """

    def __init__(
        self, numbering: Numbering, draw: Callable[[int], Array], kind: str, inputs: Mapping[int, Array] = {}
    ) -> None:
        self.kind, self.inputs = kind, dict(inputs)
        self._numbering, self._draw = numbering, draw
        self._values = dict(inputs)

    def with_inputs(self, inputs: Mapping[int, Array]) -> "Trial":
        """Returns a copy with some inputs replaced. It holds no computed values, and is never "ordinary"."""
        kind = "special" if self.kind == "special" else "unusual"
        return Trial(self._numbering, self._draw, kind, {**self.inputs, **inputs})

    def __getitem__(self, number: int) -> Array:
        values, nodes, fixed = self._values, self._numbering.nodes, self._numbering.fixed
        if number in values:
            return values[number]

        def needed_operands(k: int) -> tuple[int, ...]:
            return () if k in values or fixed.get(k) is not None else nodes[k].operands

        for k in topological_sort([number], needed_operands):
            if k in values:
                continue
            if nodes[k].is_input:
                values[k] = self.inputs[k] = self._draw(k)
            elif (known := fixed.get(k)) is not None:
                values[k] = known
            else:
                values[k] = interpreter.compute(nodes[k], [values[operand] for operand in nodes[k].operands])
                if k in fixed:
                    fixed[k] = values[k]
        return values[number]
