"""A lowering context is what an op's lowering sees besides its operands and attributes.

It reaches the tracer only through the two protocols here, so that lowerings do not depend on who calls them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from ir.builtin.affine import AffineMap
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from kernels.definitions.address_space import AddressSpace
from kernels.definitions.replicas import Replicas
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import Array, DType, Shape, ShapeError, Unsupported
from kernels.primitives.regions import Region
from kernels.primitives.tensor import Tensor


class Host(Protocol):
    """A Host decides what depends on run-time values. A run executes ops for that, and a check has sample inputs."""

    def evaluate(self, tensor: Tensor) -> Array:
        """Returns the value of a tensor that depends on the inputs. `concretize` calls this."""

    def select_branch(self, op: Op, selector: Tensor, count: int) -> int:
        """Returns which of its `count` branches an op takes."""

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        """Raises an exception that ends the program, unless the scalar `condition` is true."""

    def random_seed(self, op: Op) -> int | Tensor:
        """Returns a seed that differs between ops, and between the iterations of a loop."""

    def end_iteration(self) -> None:
        """Is called between the iterations of a loop, so that the host can bound how much is unrolled."""


@dataclass
class RollingHistory:
    """A RollingHistory is what earlier attempts to roll one op found, so that a nest does not repeat them all."""

    failures: int = 0  # This counts the times in a row that the host had to follow the op.
    changed: dict[int, Any] = field(default_factory=dict)  # These parts of its values were no tensors, yet changed.


class RegionTracer(Protocol):
    """A RegionTracer lowers the regions and callees of an op on behalf of the op's own lowering."""

    host: Host
    replicas: Replicas
    address_space: AddressSpace
    functions: dict[str, Op]
    histories: defaultdict[Op, RollingHistory]

    def lookup(self, value: Value) -> TracedValue:
        """Returns the traced value of an SSA value, such as one that a region captures."""

    def run_region(self, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a region from its entry block, and returns the operands of the terminator that leaves it."""

    def inline(self, entry: Block, arguments: Sequence[Tensor]) -> list[Tensor]:
        """Lowers a region as a part of the op that holds it, so that its ops are not timed on their own."""

    def expand(self, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a block as a part of the present op, which then has the block's traps and poison too."""

    def call(self, caller: Op, callee: str, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a function's body in a scope of its own, and returns its results."""

    def body_of(self, function: str) -> Block:
        """Returns the entry block of one of the module's functions."""

    def unroll(self, loop: Op, iterate: Callable[[], bool]) -> None:
        """Calls `iterate`, which lowers one iteration of a loop, until it returns false."""

    def may_roll(self, op: Op) -> bool:
        """Says whether to try to lower a loop or a branch to a primitive."""

    def attempt(self, op: Op, region: Region) -> AbstractContextManager[None]:
        """Traces a `with` block into a region. A failure there becomes `CannotRoll`, as its op might never run."""


@dataclass(frozen=True)
class LoweringContext:
    """A LoweringContext gives a lowering its op's result types, regions and callees."""

    op: Op
    tracer: RegionTracer

    @property
    def mnemonic(self) -> str:
        """Returns the op's mnemonic, which is its name without the dialect."""
        return self.op.name.partition(".")[2]

    @property
    def replicas(self) -> Replicas:
        return self.tracer.replicas

    @property
    def address_space(self) -> AddressSpace:
        return self.tracer.address_space

    def dtype(self, result: int = 0, default: DType | None = None) -> DType:
        """Returns a result's element type. For a quantized result, that is its expressed type."""
        type = self.op.results[result].type
        expressed = Type.of(type.quantization.expressed) if type.quantization else type
        dtype = expressed.dtype or default
        if dtype is None:
            raise Unsupported(f"the type {type} cannot be run")
        return dtype

    def shape(self, result: int = 0) -> Shape:
        """Returns a result's shape, which must be static."""
        type = self.op.results[result].type
        if type.shape is None or not type.is_static:
            raise Unsupported(f"it needs a static result type to run, not {type}")
        return tuple(size or 0 for size in type.shape)

    def fields(self, attribute: str) -> dict[str, Any]:
        """Returns the fields of a structured attribute. vhlo has them as attributes of the op itself."""
        fields = self.op.get(attribute)
        if fields is None:
            fields = {name: self.op.get(name) for name in self.op.attributes}
        elif not isinstance(fields, dict):
            return {}
        return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in fields.items()}

    def affine_map(self, attribute: str) -> AffineMap:
        map = self.op.attributes[attribute].affine_map if attribute in self.op.attributes else None
        if map is None:
            raise ShapeError(f"its attribute '{attribute}' must be an affine map")
        return map

    def random_seed(self) -> int | Tensor:
        """Returns a seed that differs between ops, and between the iterations of a loop."""
        return self.tracer.host.random_seed(self.op)

    def require(self, condition: Tensor, failure: str) -> None:
        """Stops the program with the message `failure`, unless the scalar `condition` is true."""
        self.tracer.host.require(self.op, condition, failure)

    def select_branch(self, selector: Tensor, count: int) -> int:
        """Returns which of `count` branches a scalar selects. One that is out of range selects the last."""
        return self.tracer.host.select_branch(self.op, selector, count)

    def unroll(self, iterate: Callable[[], bool]) -> None:
        """Calls `iterate`, which lowers one iteration of this loop, until it returns false."""
        self.tracer.unroll(self.op, iterate)

    @property
    def may_roll(self) -> bool:
        """Says whether to try to lower this loop or branch to a primitive."""
        return self.tracer.may_roll(self.op)

    @property
    def history(self) -> RollingHistory:
        return self.tracer.histories[self.op]

    def attempt(self, region: Region) -> AbstractContextManager[None]:
        """Traces a `with` block into a region. A failure there becomes `CannotRoll`, as its op might never run."""
        return self.tracer.attempt(self.op, region)

    def call(self, name: str, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a call of one of the module's functions. Its ops are timed one by one."""
        return self.tracer.call(self.op, name, arguments)

    def region(self, number: int, arguments: Sequence[TracedValue] = ()) -> list[TracedValue]:
        """Lowers one of the op's regions. Its ops are timed one by one."""
        return self.tracer.run_region(self.op.regions[number].blocks[0], arguments)

    def combiner(self, number: int = 0) -> Callable[..., list[Tensor]]:
        """Returns one of the op's regions as a function of scalars."""
        return lambda *arguments: self.tracer.inline(self.op.regions[number].blocks[0], arguments)

    def function(self, name: str) -> Callable[..., list[Tensor]]:
        """Returns one of the module's functions as a function of scalars."""
        return lambda *arguments: self.tracer.inline(self.tracer.body_of(name), arguments)
