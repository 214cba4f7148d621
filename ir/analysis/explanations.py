"""Attributes and types that are opaque as written, in words."""

import re
from collections import defaultdict

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op
from ir.protos import wire
from ir.text.scanner import MAX_NESTING

_SHARDINGS = (
    "_XlaSharding",
    "_XlaShardingV2",
    "sharding",
    "input_sharding_configuration",
    "output_sharding_configuration",
)
_SIMPLE_SHARDINGS = {0: "replicated", 4: "manual", 5: "unknown", 6: "unreduced"}
# The fields of XLA's dimension numbers, from number 1 on.
_DIMENSION_NUMBERS = {
    "XlaGather": "offset_dims collapsed_slice_dims start_index_map index_vector_dim operand_batching_dims "
    "start_indices_batching_dims",
    "XlaScatter": "update_window_dims inserted_window_dims scatter_dims_to_operand_dims index_vector_dim "
    "input_batching_dims scatter_indices_batching_dims",
    "XlaDot": "lhs_contracting_dimensions rhs_contracting_dimensions lhs_batching_dimensions rhs_batching_dimensions",
    "XlaConv": "- - kernel_input_feature_dimension kernel_output_feature_dimension - kernel_spatial_dimensions "
    "input_batch_dimension input_feature_dimension output_batch_dimension output_feature_dimension "
    "input_spatial_dimensions output_spatial_dimensions",
}
_DEVICE_PART = re.compile(r"/(job|replica|task|device|[cgt]pu):([^/]+)", re.IGNORECASE)


def explain(op: Op, name: str) -> str:
    """What an attribute means, or nothing if its text says it all or it does not decode."""
    try:
        return _explain(op, name.rpartition(".")[2], op.attributes[name])
    except ValueError:
        return ""


def _explain(op: Op, name: str, attribute: Attribute) -> str:
    if name in _SHARDINGS:
        values = attribute.value if isinstance(attribute.value, list) else [attribute.value]
        return ", ".join(v if v.startswith("{") else _sharding(_bytes(v), 0) for v in values if isinstance(v, str))
    if name == "dimension_numbers" and op.name.partition(".")[2].removesuffix("V2") in _DIMENSION_NUMBERS:
        return ", ".join(f"{field} = {value}" for field, value in dimension_numbers(op).items())
    if name in ("device", "_mlir_device") and isinstance(attribute.value, str):
        return _device(attribute.value)
    return explain_type(attribute.value) if name == "qtype" and isinstance(attribute.value, Type) else ""


def _bytes(text: str) -> memoryview:
    return memoryview(text.encode(errors="surrogateescape"))


def _numbers(message: memoryview, skipped: tuple[int, ...] = ()) -> dict[int, list[int]]:
    found: dict[int, list[int]] = defaultdict(list)
    for number, _, value in wire.fields(message):
        if number not in skipped:
            found[number] += [value] if isinstance(value, int) else wire.varints(value)
    return found


def dimension_numbers(op: Op) -> dict[str, int | list[int]]:
    """The serialized `dimension_numbers` of `XlaGather` and its kin."""
    numbers = _numbers(_bytes(str(op.get("dimension_numbers", ""))))
    names = _DIMENSION_NUMBERS[op.name.partition(".")[2].removesuffix("V2")].split()
    return {
        name: numbers[number] if name.endswith(("s", "map")) else (numbers[number] or [0])[-1]
        for number, name in enumerate(names, 1)
        if name != "-" and (numbers[number] or not name.endswith(("s", "map")))
    }


def _sharding(message: memoryview, depth: int) -> str:
    """An OpSharding, as HLO writes it."""
    numbers = _numbers(message, skipped=(2, 5, 7, 14))
    kind = (numbers[1] or [0])[-1]

    def listed(field: int) -> str:
        return ",".join(map(str, numbers[field]))

    if kind == 1:
        return f"{{maximal device={listed(4) or 0}}}"
    if kind == 2 and depth < MAX_NESTING:
        members = (v for number, _, v in wire.fields(message) if number == 5 and isinstance(v, memoryview))
        return f"{{{', '.join(_sharding(member, depth + 1) for member in members)}}}"
    if kind != 3:
        return f"{{{_SIMPLE_SHARDINGS.get(kind, 'unknown')}}}"
    transposed = f"T({listed(10)})" if numbers[10] != sorted(numbers[10]) else ""
    devices = f"<=[{listed(9)}]{transposed}" if numbers[9] else listed(4)
    last = ", ".join(_SIMPLE_SHARDINGS.get(kind, "unknown") for kind in numbers[8])
    tail = " last_tile_dim_replicate" if any(numbers[6]) else f" last_tile_dims={{{last}}}" if last else ""
    return f"{{devices=[{listed(3)}]{devices}{tail}}}"


def _device(name: str) -> str:
    """Such as `GPU 0, job worker, task 1`."""
    parts = {kind.lower(): value for kind, value in _DEVICE_PART.findall(name)}
    device = parts.pop("device", "").replace(":", " ")
    hardware = [f"{kind.upper()} {parts.pop(kind)}" for kind in ("cpu", "gpu", "tpu") if kind in parts]
    return ", ".join(filter(None, [device, *hardware, *(f"{kind} {value}" for kind, value in parts.items())]))


def explain_type(type: Type) -> str:
    scheme = type.quantization
    if scheme is None:
        return ""
    (low, high), scale, zero = scheme.limits, scheme.scales[0], scheme.zero_points[0]
    stored = f"{scheme.storage} from {low} to {high}"
    if scheme.axis is None:
        covered = f"{scale * (low - zero):.6g} to {scale * (high - zero):.6g}"
        return f"{stored}, scale {scale:.6g}, zero point {zero}: covers {covered}"
    scales = f"{len(scheme.scales)} scales from {min(scheme.scales):.6g} to {max(scheme.scales):.6g}"
    zeros = f"zero points {min(scheme.zero_points)} to {max(scheme.zero_points)}"
    return f"{stored}, along axis {scheme.axis}: {scales}, {zeros}"
