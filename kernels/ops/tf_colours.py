"""TensorFlow's ops on the colours of images."""

from kernels.algebra.arrays import (
    average,
    clamp,
    convert,
    expand,
    fold,
    stack,
    unstack,
    where,
)
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, constant
from kernels.primitives.tensor import F32, Tensor


@lowers("tf.RGBToHSV")
def to_hsv(image: Tensor) -> Tensor:
    r, g, b = unstack(image, image.rank - 1)
    value = apply("maximum", r, apply("maximum", g, b))
    spread = value - apply("minimum", r, apply("minimum", g, b))
    sixths = where(
        r.equals(value), (g - b) / spread, where(g.equals(value), (b - r) / spread + 2, (r - g) / spread + 4)
    )
    hue = where(spread > 0, where(sixths < 0, sixths + 6, sixths) / 6, 0)
    return stack([hue, where(value > 0, spread / value, 0), value], image.rank - 1)


def _to_rgb(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    ramps = apply("abs", hue * 6 - 3) - 1, 2 - apply("abs", hue * 6 - 2), 2 - apply("abs", hue * 6 - 4)
    return stack([(1 - saturation + saturation * clamp(ramp, 0, 1)) * value for ramp in ramps], hue.rank)


lowers("tf.HSVToRGB")(lambda image: _to_rgb(*unstack(image, image.rank - 1)))


@lowers("tf.AdjustHue tf.AdjustSaturation")
def adjust_colour(image: Tensor, amount: Tensor, *, context: LoweringContext) -> Tensor:
    hue, saturation, value = unstack(to_hsv(convert(image, F32)), image.rank - 1)
    if context.kind == "AdjustHue":
        # The least and greatest channels stay, even where they are negative and so have no saturation.
        least = fold("minimum", convert(image, F32), [image.rank - 1], keep_dims=True)
        one = constant(1, F32)
        pure = _to_rgb(hue + amount - apply("floor", hue + amount), one, one)
        return convert(least + pure * (expand(value, value.rank) - least), image.dtype)
    return convert(_to_rgb(hue, clamp(saturation * amount, 0, 1), value), image.dtype)


@lowers("tf.AdjustContrastv2")
def adjust_contrast(image: Tensor, factor: Tensor) -> Tensor:
    mean = average(image, [image.rank - 3, image.rank - 2], keep_dims=True)
    return (image - mean) * convert(factor, image.dtype) + mean
