"""Refuses an op whose attributes say something that its definition would not hear."""

from functools import cache

from ir.builtin.attributes import Attribute
from ir.core import Op
from ir.dialects import signatures
from kernels.primitives.tensor import Unsupported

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
_LSTM_RANGES = " ".join(f"input_to_{gate}_intermediate" for gate in ("input", "forget", "cell", "output"))
_COLLECTIVE_HINTS = "communication_hint timeout_seconds max_subdivs_per_device subdiv_offsets wait_for"
# These are harmless on the ops named, or are read by the tracer. As in `lowers`, `hlo.x` stands for each spelling.
_HARMLESS_ON = {
    "chlo.scan": "is_associative scan_dim_size",
    "chlo.top_k tf.XlaVariadicSort": "is_stable",
    "hlo.all_gather": "shard_count",
    "hlo.all_to_all": "split_count",
    "hlo.composite": "composite_attributes version",
    "hlo.copy": "cross_program_prefetch_index",
    "hlo.domain": "kind entry_metadata exit_metadata",
    "hlo.fusion": "fusion_kind output_operand_aliases",
    "hlo.map": "dimensions",
    "sdy.named_computation": "in_shardings out_shardings",
    "tf.AccumulateNV2 tf.EnsureShape": "shape",
    "tf.ApproxTopK": "reduction_input_size_override",
    "tf.CollectiveReduce tf.CollectiveReduceV2": f"{_COLLECTIVE_HINTS} group_key instance_key",
    "tf.Enter tf_executor.Enter": "frame_name is_constant",
    "tf.Gather tf.ResourceGather": "validate_indices",  # The kernel checks the indices whatever this says.
    "tf.TensorArrayV3": "clear_after_read identical_element_shapes",
    "tf.TensorArrayConcatV3 tf.TensorArraySplitV3 tf.TensorArrayScatterV3": "element_shape_except0",
    "tfl.depthwise_conv_2d": "depth_multiplier",
    "tfl.log_softmax": "beta",
    "tfl.lstm tfl.unidirectional_sequence_lstm": f"{_LSTM_RANGES} effective_hidden_scale_intermediate",
    "tfl.no_value": "value",
    "tfl.pack": "values_count",
    "tfl.split tfl.split_v": "num_splits",
    "tfl.unpack": "num",
}
# These are the cases of each enum that the definitions tell apart.
_CASES = {
    "align": ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"),
    "bad_indices_policy": ("", "DEFAULT", "ERROR", "IGNORE"),
    "compare_type": ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"),
    "comparison_direction": ("EQ", "NE", "LT", "LE", "GT", "GE"),
    "data_format": ("NHWC", "NCHW", "NDHWC", "NCDHW"),
    "fft_type": ("FFT", "IFFT", "RFFT", "IRFFT"),
    "fused_activation_function": ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH"),
    "method": ("bilinear", "nearest"),
    "mode": ("REFLECT", "SYMMETRIC", "MIN_COMBINED", "MIN_FIRST", "SCALED"),
    "padding": ("SAME", "VALID", "EXPLICIT"),
    "rng_algorithm": ("DEFAULT", "THREE_FRY", "PHILOX"),
    "rng_distribution": ("UNIFORM", "NORMAL"),
    "round_mode": ("HALF_TO_EVEN", "HALF_UP"),
    "transpose_a": ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
}
# Where no default is on record, these values ask for nothing.
_BLANKS = ("false", "#vhlo.bool_v1<false>", '""', "[]", '"NONE"', '"DEFAULT"', "#tfl<lstm_kernel_type_attr FULL>")


def refuse_unread(op: Op, read: frozenset[str] | None) -> None:
    """`read` names the attributes that the op's definition reads, or is None if none can matter."""
    if read is None:
        return
    for name, attribute in op.attributes.items():
        if name in read:
            is_understood = (
                name not in _CASES or not isinstance(attribute.value, str) or attribute.value in _CASES[name]
            )
        elif name == "precision_config":  # One of mhlo's precisions changes how the operands are stored.
            is_understood = "PACKED_NIBBLE" not in attribute.text
        else:
            is_understood = _is_harmless(op.name, name) or _is_default(op.name, name, attribute)
        if not is_understood:
            raise Unsupported(f"we do not implement its attribute {name} = {attribute.summary()}")


@cache
def _is_harmless(op_name: str, name: str) -> bool:
    if name.startswith("_") or "." in name:  # MLIR and TensorFlow both let a pass discard these.
        return True
    signature = signatures.find(op_name)
    if signature and name in signature.defaults and name not in signature.attributes:  # It follows from the types.
        return True
    dialect, _, mnemonic = op_name.partition(".")
    if signature and dialect == "tf" and name not in signature.defaults:  # TensorFlow ignores what an OpDef lacks.
        return True
    if dialect in ("stablehlo", "mhlo", "vhlo"):
        op_name = "hlo." + (mnemonic.rpartition("_v")[0] if dialect == "vhlo" else mnemonic)
    lists = [*_HARMLESS.values(), *(names for ops, names in _HARMLESS_ON.items() if op_name in ops.split())]
    return any(name in names.split() for names in lists)


def _is_default(op_name: str, name: str, attribute: Attribute) -> bool:
    signature = signatures.find(op_name)
    default = signature.default(name) if signature else None
    return attribute.text in _BLANKS if default is None else attribute.value == default.value
