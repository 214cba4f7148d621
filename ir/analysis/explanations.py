"""Puts into words the attributes and types that are opaque as written."""

import re
from collections.abc import Iterable

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op
from ir.protos.schema import Proto
from ir.protos.xla import XLA

_SHARDINGS = (
    "_XlaSharding",
    "_XlaShardingV2",
    "sharding",
    "input_sharding_configuration",
    "output_sharding_configuration",
)
_MAXIMAL, _TUPLE, _TILED = 1, 2, 3  # These and the keys below are the types of an OpSharding.
_SIMPLE_SHARDINGS = {0: "replicated", 4: "manual", 5: "unknown", 6: "unreduced"}
# Each of these ops, and its `V2`, keeps this message in its `dimension_numbers`.
_DIMENSION_NUMBERS = {
    "XlaGather": "GatherDimensionNumbers",
    "XlaScatter": "ScatterDimensionNumbers",
    "XlaDot": "DotDimensionNumbers",
    "XlaConv": "ConvolutionDimensionNumbers",
}
_DEVICE_PART = re.compile(r"/(job|replica|task|device|[cgt]pu):([^/]+)", re.IGNORECASE)


def explain(op: Op, name: str) -> str:
    """Returns what an attribute means, or nothing if its text says it all or it does not decode."""
    try:
        return _explain(op, name.rpartition(".")[2], op.attributes[name])
    except ValueError:
        return ""


def _explain(op: Op, name: str, attribute: Attribute) -> str:
    if name in _SHARDINGS:
        values = attribute.value if isinstance(attribute.value, list) else [attribute.value]
        return ", ".join(_explain_sharding(value) for value in values if isinstance(value, str))
    if name == "dimension_numbers" and _dimension_numbers_message(op):
        return ", ".join(f"{field} = {value}" for field, value in dimension_numbers(op).items())
    if name in ("device", "_mlir_device") and isinstance(attribute.value, str):
        return _explain_device(attribute.value)
    if name == "qtype" and isinstance(attribute.value, Type):
        return explain_type(attribute.value)
    return ""


def _parse(message: str, serialized: str) -> Proto:
    return XLA.parse(message, serialized.encode(errors="surrogateescape"))


def _dimension_numbers_message(op: Op) -> str:
    return _DIMENSION_NUMBERS.get(op.name.partition(".")[2].removesuffix("V2"), "")


def dimension_numbers(op: Op) -> dict[str, int | list[int]]:
    """Decodes the serialized `dimension_numbers` of `XlaGather` and its kin. Empty lists are left out."""
    message = _parse(_dimension_numbers_message(op), str(op.get("dimension_numbers", "")))
    numbers: dict[str, int | list[int]] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, int):
            numbers[field.name] = value
        elif value:
            numbers[field.name] = list(value)
    return numbers


def _explain_sharding(value: str) -> str:
    if value.startswith("#"):
        raise ValueError("a dialect's attribute, such as Shardy's, is no OpSharding")
    return value if value.startswith("{") else _print_sharding(_parse("OpSharding", value))


def _print_sharding(sharding: Proto) -> str:
    """Prints an OpSharding as HLO does."""
    if sharding.type == _MAXIMAL:
        return f"{{maximal device={_joined(sharding.tile_assignment_devices) or 0}}}"
    if sharding.type == _TUPLE:
        return f"{{{', '.join(map(_print_sharding, sharding.tuple_shardings))}}}"
    if sharding.type != _TILED:
        return f"{{{_SIMPLE_SHARDINGS.get(sharding.type, 'unknown')}}}"
    text = f"devices=[{_joined(sharding.tile_assignment_dimensions)}]"
    if sharding.iota_reshape_dims:
        text += f"<=[{_joined(sharding.iota_reshape_dims)}]"
        permutation = list(sharding.iota_transpose_perm)
        if permutation != sorted(permutation):
            text += f"T({_joined(permutation)})"
    else:
        text += _joined(sharding.tile_assignment_devices)
    if sharding.replicate_on_last_tile_dim:
        text += " last_tile_dim_replicate"
    elif sharding.last_tile_dims:
        kinds = ", ".join(_SIMPLE_SHARDINGS.get(kind, "unknown") for kind in sharding.last_tile_dims)
        text += f" last_tile_dims={{{kinds}}}"
    return f"{{{text}}}"


def _joined(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


def _explain_device(name: str) -> str:
    """Returns a phrase such as `GPU 0, job worker, task 1`."""
    parts = {kind.lower(): value for kind, value in _DEVICE_PART.findall(name)}
    device = parts.pop("device", "").replace(":", " ")
    hardware = [f"{kind.upper()} {parts.pop(kind)}" for kind in ("cpu", "gpu", "tpu") if kind in parts]
    return ", ".join(filter(None, [device, *hardware, *(f"{kind} {value}" for kind, value in parts.items())]))


def explain_type(type: Type) -> str:
    scheme = type.quantization
    if scheme is None:
        return ""
    low, high = scheme.limits
    scale, zero = scheme.scales[0], scheme.zero_points[0]
    stored = f"{scheme.storage} from {low} to {high}"
    if scheme.axis is None:
        covered = f"{scale * (low - zero):.6g} to {scale * (high - zero):.6g}"
        return f"{stored}, scale {scale:.6g}, zero point {zero}: covers {covered}"
    scales = f"{len(scheme.scales)} scales from {min(scheme.scales):.6g} to {max(scheme.scales):.6g}"
    zeros = f"zero points {min(scheme.zero_points)} to {max(scheme.zero_points)}"
    return f"{stored}, along axis {scheme.axis}: {scales}, {zeros}"
