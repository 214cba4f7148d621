"""What an op's definition sees besides its operands and attributes: its result types, regions and callees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ir.builtin.types import Type
from ir.core import Op
from kernels.definitions.values import TracedValue
from kernels.primitives.tensor import DType, Shape, Tensor, Unsupported

if TYPE_CHECKING:
    from kernels.lowering.tracer import Tracer


@dataclass(frozen=True)
class LoweringContext:
    op: Op
    tracer: Tracer

    @property
    def kind(self) -> str:
        """The op's name without its dialect."""
        return self.op.name.partition(".")[2]

    def dtype(self, result: int = 0, default: DType | None = None) -> DType:
        """Of a quantized result, the float that it stands for."""
        type = self.op.results[result].type
        dtype = (Type.of(type.quantization.expressed) if type.quantization else type).dtype or default
        if dtype is None:
            raise Unsupported(f"the type {type} cannot be run")
        return dtype

    def shape(self, result: int = 0) -> Shape:
        type = self.op.results[result].type
        if type.shape is None or not type.is_static:
            raise Unsupported(f"it needs a static result type to run, not {type}")
        return tuple(size or 0 for size in type.shape)

    def fields(self, attribute: str) -> dict[str, Any]:
        """Those of a structured attribute. vhlo spells them as attributes of the op itself."""
        found = self.op.get(attribute)
        spelled_out = {name: self.op.get(name) for name in self.op.attributes} if found is None else {}
        fields = found if isinstance(found, dict) else spelled_out
        return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in fields.items()}

    def draw(self) -> int:
        """A seed for random numbers."""
        return self.tracer.draw(self.op)

    def require(self, condition: Tensor, failure: str) -> None:
        """The program stops here with `failure`, unless the scalar `condition` is true."""
        self.tracer.require(self.op, condition, failure)

    def call(self, name: str, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        return self.tracer.call(self.op, name, arguments)

    def region(self, number: int, arguments: Sequence[TracedValue] = ()) -> list[TracedValue]:
        """Run one of the op's regions. Its ops are timed one by one."""
        return self.tracer.block(self.op.regions[number].blocks[0], arguments)

    def combiner(self, number: int = 0) -> Callable[..., list[Tensor]]:
        """One of the op's regions, as a function of scalars."""
        return lambda *arguments: self.tracer.inline(self.op.regions[number].blocks[0], arguments)

    def function(self, name: str) -> Callable[..., list[Tensor]]:
        """One of the module's functions, as a function of scalars."""
        return lambda *arguments: self.tracer.inline(self.tracer.body_of(name), arguments)
