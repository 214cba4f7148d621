"""Defines TensorFlow's ops on the colours of images."""

from kernels.algebra.arrays import clamp, convert, expand_dims, reduce_mean, reduce_with, stack, unstack, where
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import F32
from kernels.primitives.tensor import Tensor


@lowers("tf.RGBToHSV")
def rgb_to_hsv(image: Tensor) -> Tensor:
    r, g, b = unstack(image, image.rank - 1)
    value = apply("maximum", r, apply("maximum", g, b))
    chroma = value - apply("minimum", r, apply("minimum", g, b))
    # The hue is measured in sixths of the circle, from the primary that is greatest.
    from_red, from_green, from_blue = (g - b) / chroma, (b - r) / chroma + 2, (r - g) / chroma + 4
    sixths = where(r.equals(value), from_red, where(g.equals(value), from_green, from_blue))
    hue = where(chroma > 0, where(sixths < 0, sixths + 6, sixths) / 6, 0)
    saturation = where(value > 0, chroma / value, 0)
    return stack([hue, saturation, value], image.rank - 1)


def _to_rgb(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    sixths = hue * 6
    red, green, blue = apply("abs", sixths - 3) - 1, 2 - apply("abs", sixths - 2), 2 - apply("abs", sixths - 4)
    return stack([(1 - saturation + saturation * clamp(ramp, 0, 1)) * value for ramp in (red, green, blue)], hue.rank)


@lowers("tf.HSVToRGB")
def hsv_to_rgb(image: Tensor) -> Tensor:
    return _to_rgb(*unstack(image, image.rank - 1))


@lowers("tf.AdjustHue")
def adjust_hue(image: Tensor, delta: Tensor) -> Tensor:
    """Rotates the hue. The least and greatest channels stay, even where they are negative and have no saturation."""
    rgb, channel_axis = convert(image, F32), image.rank - 1
    hue, _, value = unstack(rgb_to_hsv(rgb), channel_axis)
    least, greatest = reduce_with("minimum", rgb, [channel_axis], keep_dims=True), expand_dims(value, channel_axis)
    rotated, one = hue + delta, constant(1, F32)
    pure_colour = _to_rgb(rotated - apply("floor", rotated), one, one)
    return convert(least + pure_colour * (greatest - least), image.dtype)


@lowers("tf.AdjustSaturation")
def adjust_saturation(image: Tensor, scale: Tensor) -> Tensor:
    hue, saturation, value = unstack(rgb_to_hsv(convert(image, F32)), image.rank - 1)
    return convert(_to_rgb(hue, clamp(saturation * scale, 0, 1), value), image.dtype)


@lowers("tf.AdjustContrastv2")
def adjust_contrast(image: Tensor, factor: Tensor) -> Tensor:
    mean = reduce_mean(image, [image.rank - 3, image.rank - 2], keep_dims=True)
    return (image - mean) * convert(factor, image.dtype) + mean
