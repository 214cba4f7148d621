"""Lowers the ops that stop the program unless a condition holds."""

from kernels.algebra.arrays import reduce_with
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.ops.elementwise_comparisons import is_finite
from kernels.primitives.builders import constant
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where


@lowers("tf.Assert", forwards=True)
@lowers("cf.assert")
def assert_true(condition: Tensor, *_: TracedValue, context: LoweringContext) -> None:
    context.require(reduce_with("and", condition, range(condition.rank)), "its condition is false on these inputs")


@lowers("ub.unreachable")
def unreachable(*, context: LoweringContext) -> None:
    trap_where(lambda: constant(True), "ub.unreachable is reached")
    context.require(constant(False), "it is reached on these inputs")


@lowers("tf.CheckNumerics tf.CheckNumericsV2")
def check_numerics(x: Tensor, *, context: LoweringContext) -> Tensor:
    context.require(reduce_with("and", is_finite(x), range(x.rank)), "its operand holds a NaN or an infinity")
    return x


@lowers("tf.EnsureShape")
def ensure_shape(x: Tensor, *, context: LoweringContext) -> Tensor:
    """Holds a tensor to an attribute such as `#tf_type.shape<2x?>`, in which `*` stands for any rank."""
    stated = context.op.attributes["shape"].text.partition("<")[2].removesuffix(">").replace(" ", "")
    sizes = stated.split("x") if stated else []
    fits = len(sizes) == x.rank and all(size in ("?", "-1", str(n)) for size, n in zip(sizes, x.shape, strict=True))
    if stated != "*" and not fits:
        context.require(constant(False), f"its operand {x} does not have the shape [{', '.join(sizes)}]")
    return x
