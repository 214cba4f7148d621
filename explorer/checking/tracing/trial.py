"""One choice of inputs, and the values that follow from it on the NumPy reference."""

from collections.abc import Callable, Mapping

from explorer.checking.tracing.numbering import Numbering
from ir.analysis.ordering import topological_sort
from kernels.primitives.tensor import Array
from kernels.reference import interpreter


class Trial:
    """Inputs are drawn when first needed, since some are met only on the branches that others choose.

    Its `kind` is "ordinary" for inputs like a model's, "special" if some are not finite, and else "unusual".
    """

    def __init__(
        self, numbering: Numbering, draw: Callable[[int], Array], kind: str, inputs: Mapping[int, Array] = {}
    ) -> None:
        self.kind, self.inputs = kind, dict(inputs)
        self._numbering, self._draw = numbering, draw
        self._values = dict(inputs)

    def but(self, inputs: Mapping[int, Array]) -> "Trial":
        kind = "special" if self.kind == "special" else "unusual"
        return Trial(self._numbering, self._draw, kind, {**self.inputs, **inputs})

    def __getitem__(self, number: int) -> Array:
        values, nodes, fixed = self._values, self._numbering.nodes, self._numbering.fixed
        if number in values:
            return values[number]
        for k in topological_sort(
            [number], lambda k: () if k in values or fixed.get(k) is not None else nodes[k].operands
        ):
            if k in values:
                continue
            if nodes[k].primitive == "input":
                values[k] = self.inputs[k] = self._draw(k)
            elif (known := fixed.get(k)) is not None:
                values[k] = known
            else:
                values[k] = interpreter.compute(nodes[k], [values[operand] for operand in nodes[k].operands])
                if k in fixed:
                    fixed[k] = values[k]
        return values[number]
