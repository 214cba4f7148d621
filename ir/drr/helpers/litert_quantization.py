"""These stand in for the C++ functions with which LiteRT's patterns make quantized types."""

import math
from collections.abc import Sequence

from ir.builtin.attributes import Attribute, print_float
from ir.builtin.quantization import Quantization
from ir.builtin.types import Type
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import dense_attribute, flat_elements, is_elements, item_at, python_value, shape_of
from ir.drr.helpers.tables import FUNCTIONS, register

_STORAGE_WIDTHS = (4, 8, 16, 32)
_NARROWEST_RANGE = 1e-6


@register(FUNCTIONS, "GetQuantizedTypeAttr")
def _type_for_ranges(
    _: object, type: Type, low: Attribute, high: Attribute, axis: int, bits: Attribute, narrow: Attribute, signed: bool
) -> Attribute | None:
    """Returns `type` quantized over a range, or over a range for each index along `axis`."""
    lows, highs = _bounds(low), _bounds(high)
    width = next((width for width in _STORAGE_WIDTHS if 0 <= python_value(bits) <= width), None)
    if width is None or len(lows) != len(highs):
        return None
    is_per_axis = axis != -1 or len(lows) != 1
    if is_per_axis and (axis >= len(shape_of(type)) or len(lows) != item_at(shape_of(type), axis)):
        return None
    storage = f"i{width}" if signed else f"ui{width}"
    least, most = _storage_limits(storage)
    limits = (least + 1 if python_value(narrow) else least, most)
    scales, zero_points = zip(*(_parameters(*ends, *limits) for ends in zip(lows, highs, strict=True)), strict=True)
    quantization = Quantization(storage, limits, type.element, axis if is_per_axis else None, scales, zero_points)
    return Attribute.of(type.with_element(_print(quantization)))


def _bounds(attribute: Attribute) -> list[float]:
    """Returns the numbers of a constant or of a float attribute, rounded to their own type."""
    if not is_elements(attribute):
        attribute = dense_attribute(python_value(attribute), attribute.type or "f64")
    return [float(bound) for bound in flat_elements(attribute)]


def _storage_limits(storage: str) -> tuple[int, int]:
    count = 2 ** int(storage.lstrip("ui"))
    return (0, count - 1) if storage.startswith("u") else (-count // 2, count // 2 - 1)


def _parameters(low: float, high: float, least: int, most: int) -> tuple[float, int]:
    """Returns the scale and the zero point that map a range of reals to one of integers."""
    if not math.isfinite(high - low):
        raise Unmet(f"the range from {low} to {high} has no scale")
    if high - low <= _NARROWEST_RANGE:
        low, high = min(low, -_NARROWEST_RANGE / 2), max(high, _NARROWEST_RANGE / 2)
    scale = (high - low) / (most - least)
    # Either end gives the zero point. The one with the smaller terms has less rounding error.
    is_low_closer = abs(least) + abs(low / scale) < abs(most) + abs(high / scale)
    zero = least - low / scale if is_low_closer else most - high / scale
    rounded = int(math.copysign(math.floor(abs(zero) + 0.5), zero))  # C++ rounds a half away from zero.
    return scale, min(max(rounded, least), most)


@register(FUNCTIONS, "CastQuantizedTypeAttrFromExpressedType")
def _quantized_like(_: object, source: Attribute, target: Type, axis: int) -> Attribute | None:
    """Returns `target` with the quantization of the type in `source`. Parameters that vary then do so along `axis`."""
    type = python_value(source)
    quantization = type.quantization if isinstance(type, Type) and type.container else None
    if quantization is None or quantization.expressed != target.element:
        return None
    if quantization.axis is None:
        return Attribute.of(target.with_element(type.element))
    if axis == -1 or target.shape is None:
        return None
    repeats = _repeats(len(quantization.scales), shape_of(type), shape_of(target), axis)
    if repeats is None:
        return None
    scales, zero_points = quantization.scales * repeats, quantization.zero_points * repeats
    return Attribute.of(
        target.with_element(_print(quantization._replace(axis=axis, scales=scales, zero_points=zero_points)))
    )


def _repeats(count: int, old: Sequence[int], new: Sequence[int], axis: int) -> int | None:
    """Returns how often `count` parameters repeat along an axis of a new shape, or None if they do not fit it."""
    if len(new) == len(old):
        repeats, rest = divmod(max(item_at(new, axis), 0), count)
        return None if rest else max(repeats, 1)
    return 1 if new == [1, *old] and axis == len(old) else None


def _print(quantization: Quantization) -> str:
    storage = quantization.storage.replace("ui", "u")
    if quantization.limits != _storage_limits(quantization.storage):
        storage += "<{}:{}>".format(*quantization.limits)
    parameters = ",".join(
        _print_scale(scale) + (f":{zero_point}" if zero_point else "")
        for scale, zero_point in zip(quantization.scales, quantization.zero_points, strict=True)
    )
    if quantization.axis is None:
        return f"!quant.uniform<{storage}:{quantization.expressed}, {parameters}>"
    return f"!quant.uniform<{storage}:{quantization.expressed}:{quantization.axis}, {{{parameters}}}>"


def _print_scale(scale: float) -> str:
    """Prints a scale with six decimals if they are exact, as MLIR does, and otherwise in full."""
    short = f"{scale:.6e}"
    return short if float(short) == scale else print_float(scale, "f64")
