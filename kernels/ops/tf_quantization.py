"""TensorFlow's fake quantization: floats rounded to the levels that integers could hold."""

from kernels.algebra.arrays import clamp, convert, fold, integers, where
from kernels.algebra.normalizing import others
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, broadcast_in_dim, constant
from kernels.primitives.tensor import F32, ShapeError, Tensor, limits

_LEVELS = "min max narrow_range num_bits"
_FORMS = ("tf.FakeQuantWithMinMaxArgs", "tf.FakeQuantWithMinMaxVars", "tf.FakeQuantWithMinMaxVarsPerChannel")


def _levels(context: LoweringContext, x: Tensor, bounds: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The range, moved so that zero is one of its levels, the distance between levels, and its inverse."""
    get = context.op.get
    low, high = bounds or (constant(get("min", -6), x.dtype), constant(get("max", 6), x.dtype))
    first, last = int(get("narrow_range", False)), (1 << get("num_bits", 8)) - 1
    step = (high - low) / (last - first)
    zero = apply("round", clamp(first - where(step.equals(0), 0, low / step), first, last))
    return (first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)


@lowers(*_FORMS, "tfl.fake_quant", reads=_LEVELS)
def fake_quantize(x: Tensor, *bounds: Tensor, context: LoweringContext) -> Tensor:
    """The kernels scale in different ways, which decides the level of a value that lies half way between two."""
    low, high, step, inverse = _levels(context, x, bounds)
    shifted = clamp(x, low, high) - low
    if context.op.dialect == "tfl":
        value = apply("floor", shifted * (1 / step) + 0.5) * step + low
    elif context.kind.endswith("Vars"):
        value = apply("floor", shifted / step + 0.5) * step + low
    else:
        zero = apply("floor", 0.5 - low * inverse)
        value = apply("floor", shifted * inverse - zero + 0.5) * step
    return where(step.equals(0), 0, value)


@lowers(*(f"{form}Gradient" for form in _FORMS), reads=_LEVELS)
def fake_quantize_gradients(flow: Tensor, x: Tensor, *bounds: Tensor, context: LoweringContext) -> list[Tensor]:
    low, high, step, _ = _levels(context, x, bounds)
    below, above = (x < low) & ~step.equals(0), (x > high) & ~step.equals(0)
    of_bounds = [fold("add", where(side, flow, 0), range(x.rank - low.rank)) for side in (below, above)]
    return [where(below | above, 0, flow), *of_bounds[: len(bounds)]]


@lowers("tf.QuantizeAndDequantizeV2 tf.QuantizeAndDequantizeV3 tf.QuantizeAndDequantizeV4", reads="range_given")
def quantize_and_dequantize(
    x: Tensor,
    low: Tensor,
    high: Tensor,
    bits: Tensor | None = None,
    *,
    context: LoweringContext,
    num_bits: int = 8,
    signed_input: bool = True,
    narrow_range: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    axis: int = -1,
) -> Tensor:
    width, is_given = integers(bits)[0] if bits else num_bits, context.op.get("range_given", bits is not None)
    if not 0 < width < 63:
        raise ShapeError(f"it cannot quantize to {width} bits")
    first, last = (narrow_range - (1 << width - 1), (1 << width - 1) - 1) if signed_input else (0, (1 << width) - 1)
    if is_given and axis < 0 and (low.shape or high.shape):
        raise ShapeError(f"without an axis, the bounds {low} and {high} must be scalars")
    if not is_given:
        low, high = (fold(function, x, others(x, axis)) for function in ("minimum", "maximum"))
    if axis >= 0:
        low, high = (broadcast_in_dim(bound, x.shape, [axis]) for bound in (low, high))
    most = constant(3e38, x.dtype)
    scale = apply("minimum", where(low * first > 0, first / low, most), where(high * last > 0, last / high, most))
    scaled = clamp(x * scale, first, last) if is_given else x * scale
    return (apply("rint", scaled) if round_mode == "HALF_TO_EVEN" else apply("floor", scaled + 0.5)) / scale


@lowers("tf.Dequantize")
def dequantize(
    x: Tensor,
    low: Tensor,
    high: Tensor,
    *,
    context: LoweringContext,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
) -> Tensor:
    first, last = limits(x.dtype)
    stored = convert(x, F32)
    if axis >= 0:
        low, high = (broadcast_in_dim(bound, x.shape, [axis]) for bound in (low, high))
    if mode == "SCALED":
        return convert(
            stored * (apply("maximum", low / (first + narrow_range), high / last) if first else high / last),
            context.dtype(),
        )
    step = (high - low) / (last - first)
    return convert(
        (stored - first) * step + (apply("round", low / step) * step if mode == "MIN_FIRST" else low), context.dtype()
    )
