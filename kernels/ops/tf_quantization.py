"""Defines TensorFlow's fake quantization, which rounds floats to the levels of an integer type, and Dequantize."""

from kernels.algebra.arrays import clamp, concrete_ints, convert, other_axes, reduce_with, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, broadcast_in_dim, constant
from kernels.primitives.dtypes import F32, ShapeError, limits
from kernels.primitives.tensor import Tensor

_FAKE_QUANT_ATTRIBUTES = "min max narrow_range num_bits"
_FAKE_QUANT_OPS = ("tf.FakeQuantWithMinMaxArgs", "tf.FakeQuantWithMinMaxVars", "tf.FakeQuantWithMinMaxVarsPerChannel")


def _nudge(context: LoweringContext, x: Tensor, bounds: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Moves the range so that zero is one of its levels, and returns its min, max, scale and inverse scale."""
    get = context.op.get
    low, high = bounds or (constant(get("min", -6), x.dtype), constant(get("max", 6), x.dtype))
    quant_min = 1 if get("narrow_range", False) else 0
    quant_max = (1 << get("num_bits", 8)) - 1
    scale = (high - low) / (quant_max - quant_min)
    inverse_scale = (quant_max - quant_min) / (high - low)
    exact_zero_point = quant_min - where(scale.equals(0), 0, low / scale)
    zero_point = apply("round", clamp(exact_zero_point, quant_min, quant_max))
    return (quant_min - zero_point) * scale, (quant_max - zero_point) * scale, scale, inverse_scale


@lowers(*_FAKE_QUANT_OPS, "tfl.fake_quant", reads=_FAKE_QUANT_ATTRIBUTES)
def fake_quant(x: Tensor, *bounds: Tensor, context: LoweringContext) -> Tensor:
    low, high, scale, inverse_scale = _nudge(context, x, bounds)
    shifted = clamp(x, low, high) - low
    # The kernels scale in different ways, which decides the level of a value that lies half way between two.
    if context.op.dialect == "tfl":
        result = apply("floor", shifted * (1 / scale) + 0.5) * scale + low
    elif context.mnemonic == "FakeQuantWithMinMaxVars":
        result = apply("floor", shifted / scale + 0.5) * scale + low
    else:
        zero_point = apply("floor", 0.5 - low * inverse_scale)
        result = apply("floor", shifted * inverse_scale - zero_point + 0.5) * scale
    return where(scale.equals(0), 0, result)


@lowers(*(f"{name}Gradient" for name in _FAKE_QUANT_OPS), reads=_FAKE_QUANT_ATTRIBUTES)
def fake_quant_gradient(gradient: Tensor, x: Tensor, *bounds: Tensor, context: LoweringContext) -> list[Tensor]:
    """Returns the gradient of `x`, and then that of each bound that is an operand."""
    low, high, scale, _ = _nudge(context, x, bounds)
    has_range = ~scale.equals(0)
    is_below, is_above = (x < low) & has_range, (x > high) & has_range
    summed_axes = range(x.rank - low.rank)
    bound_gradients = [
        reduce_with("add", where(is_clamped, gradient, 0), summed_axes) for is_clamped in (is_below, is_above)
    ]
    return [where(is_below | is_above, 0, gradient), *bound_gradients[: len(bounds)]]


def _quantized_range(width: int, is_signed: bool, narrow_range: bool) -> tuple[int, int]:
    if not 0 < width < 63:
        raise ShapeError(f"it cannot quantize to {width} bits")
    if not is_signed:
        return 0, 2**width - 1
    quant_max = 2 ** (width - 1) - 1
    quant_min = -quant_max if narrow_range else -quant_max - 1
    return quant_min, quant_max


@lowers("tf.QuantizeAndDequantizeV2 tf.QuantizeAndDequantizeV3 tf.QuantizeAndDequantizeV4", reads="range_given")
def quantize_and_dequantize(
    x: Tensor,
    low: Tensor,
    high: Tensor,
    dynamic_num_bits: Tensor | None = None,
    *,
    context: LoweringContext,
    num_bits: int = 8,
    signed_input: bool = True,
    narrow_range: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    axis: int = -1,
) -> Tensor:
    width = concrete_ints(dynamic_num_bits)[0] if dynamic_num_bits else num_bits
    quant_min, quant_max = _quantized_range(width, signed_input, narrow_range)
    # V3 alone takes the width as an operand, and has `range_given` on by default.
    range_given = context.op.get("range_given", dynamic_num_bits is not None)
    if range_given and axis < 0 and (low.shape or high.shape):
        raise ShapeError(f"without an axis, the bounds {low} and {high} must be scalars")
    if not range_given:
        low, high = reduce_with("minimum", x, other_axes(x, axis)), reduce_with("maximum", x, other_axes(x, axis))
    if axis >= 0:
        low, high = (broadcast_in_dim(bound, x.shape, [axis]) for bound in (low, high))
    unlimited = constant(3e38, x.dtype)
    scale_from_low = where(low * quant_min > 0, quant_min / low, unlimited)
    scale_from_high = where(high * quant_max > 0, quant_max / high, unlimited)
    scale = apply("minimum", scale_from_low, scale_from_high)
    scaled = clamp(x * scale, quant_min, quant_max) if range_given else x * scale
    rounded = apply("rint", scaled) if round_mode == "HALF_TO_EVEN" else apply("floor", scaled + 0.5)
    return rounded / scale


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
    quant_min, quant_max = limits(x.dtype)
    stored = convert(x, F32)
    if axis >= 0:
        low, high = (broadcast_in_dim(bound, x.shape, [axis]) for bound in (low, high))
    if mode == "SCALED":
        scale = high / quant_max
        if quant_min != 0:
            least_stored = quant_min + 1 if narrow_range else quant_min
            scale = apply("maximum", low / least_stored, scale)
        return convert(stored * scale, context.dtype())
    scale = (high - low) / (quant_max - quant_min)
    if mode == "MIN_FIRST":
        low = apply("round", low / scale) * scale
    return convert((stored - quant_min) * scale + low, context.dtype())
