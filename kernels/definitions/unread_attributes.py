"""Refuses an op with an attribute that may change its meaning, but that its lowering does not read."""

from collections import defaultdict
from functools import cache

from ir.builtin.attributes import Attribute
from ir.core import Op
from ir.dialects import signatures
from kernels.definitions import aliases
from kernels.definitions.dialects import semantics_of
from kernels.primitives.dtypes import Unsupported

# These may be on any op. None of them changes the values that a correct implementation may give.
_HARMLESS = {
    "names and messages": "name message msg error summarize tensor_array_name",
    "placement": "device sharding unspecified_dims xla_shape result_layout lowering_config",
    "repeats of the op's types": "T N Tin Tout Tcond dtype type element_dtype qtype output_shapes shape_invariant "
    "operandSegmentSizes resultSegmentSizes operand_segment_sizes",
    "hints": "no_inline arg_attrs res_attrs is_stateless parallel_iterations use_locking use_cudnn_on_gpu config "
    "config_proto executor_type grad_a grad_b grad_x grad_y a_is_sparse b_is_sparse sparse_gradient volatile",
    # We compute as closely as the types allow, which meets any of these.
    "accuracy": "precision_config result_accuracy asymmetric_quantize_inputs partial_pivoting recall_target",
}
_IGNORED_ON: defaultdict[str, set[str]] = defaultdict(set)  # `ignore_attributes` fills this.
# These are the cases of each enum that the lowerings tell apart.
_CASES = {
    "align": ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"),
    "bad_indices_policy": ("", "DEFAULT", "ERROR", "IGNORE"),
    "compare_type": ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"),
    "comparison_direction": ("EQ", "NE", "LT", "LE", "GT", "GE"),
    "data_format": ("NHWC", "NCHW", "NDHWC", "NCDHW"),
    "fft_type": ("FFT", "IFFT", "RFFT", "IRFFT"),
    "fused_activation_function": ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH"),
    "method": ("bilinear", "nearest"),
    "mode": ("REFLECT", "SYMMETRIC", "MIN_COMBINED", "MIN_FIRST", "SCALED", "BILINEAR", "NEAREST_NEIGHBOR"),
    "nan_mode": ("PROPAGATE", "IGNORE"),
    "padding": ("SAME", "VALID", "EXPLICIT"),
    "rng_algorithm": ("DEFAULT", "THREE_FRY", "PHILOX"),
    "rng_distribution": ("UNIFORM", "NORMAL"),
    "round_mode": ("HALF_TO_EVEN", "HALF_UP"),
    "rounding_mode": ("SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"),
    "transpose_a": ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
}
# Where no default is on record, these values ask for nothing.
_NEUTRAL = ("false", "#vhlo.bool_v1<false>", '""', "[]", '"NONE"', '"DEFAULT"', "#tfl<lstm_kernel_type_attr FULL>")


def ignore_attributes(ops: str, attributes: str) -> None:
    """Lets some ops run whatever these attributes say. As in `lowers`, `hlo.x` stands for each dialect's op."""
    for op_name in ops.split():
        _IGNORED_ON[op_name].update(attributes.split())


def refuse_unread(op: Op, read: frozenset[str] | None) -> None:
    """Raises `Unsupported` for such an attribute. `read` names those that are read, or is None if none can matter."""
    if read is None:
        return
    for name, attribute in op.attributes.items():
        if name in read:
            is_understood = _is_known_case(name, attribute)
        elif name == "precision_config":  # One of mhlo's precisions changes how the operands are stored.
            is_understood = "PACKED_NIBBLE" not in attribute.text
        else:
            is_understood = _is_harmless(op.name, name) or _is_default(op.name, name, attribute)
        if not is_understood:
            raise Unsupported(f"we do not implement its attribute {name} = {attribute.summary()}")


def _is_known_case(name: str, attribute: Attribute) -> bool:
    if name in _CASES and isinstance(attribute.value, str):
        return attribute.value in _CASES[name]
    return True


@cache
def _is_harmless(op_name: str, name: str) -> bool:
    if name.startswith("_") or "." in name:  # MLIR and TensorFlow both let a pass discard these.
        return True
    signature = signatures.find(op_name)
    if signature and name in signature.defaults and name not in signature.attributes:  # It follows from the types.
        return True
    if signature and name not in signature.defaults and semantics_of(op_name).has_op_defs:
        return True  # TensorFlow ignores what an OpDef lacks.
    if name in _IGNORED_ON.get(aliases.table_name(op_name), ()):
        return True
    return any(name in names.split() for names in _HARMLESS.values())


def _is_default(op_name: str, name: str, attribute: Attribute) -> bool:
    signature = signatures.find(op_name)
    if signature and not signature.knows_default(name):
        return False
    default = signature.default(name) if signature else None
    return attribute.text in _NEUTRAL if default is None else attribute.value == default.value
