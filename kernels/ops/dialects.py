"""Declares what holds for all the ops of a dialect, and the attributes that particular ops may ignore."""

from kernels.definitions.dialects import DialectSemantics, declare_dialect
from kernels.definitions.unread_attributes import ignore_attributes

declare_dialect("tf", DialectSemantics(framework="TensorFlow", has_op_defs=True))
declare_dialect("tfl", DialectSemantics(framework="LiteRT", rounds_ties_away=True))
for _dialect in ("affine", "bufferization", "linalg", "memref", "tensor", "vector"):
    declare_dialect(_dialect, DialectSemantics(reports_traps=True))

_LSTM_RANGES = " ".join(f"input_to_{gate}_intermediate" for gate in ("input", "forget", "cell", "output"))
_COLLECTIVE_HINTS = "communication_hint timeout_seconds max_subdivs_per_device subdiv_offsets wait_for"
# These cannot change the results of the ops named, or are read by the tracer.
_IGNORED = {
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
for _ops, _attributes in _IGNORED.items():
    ignore_attributes(_ops, _attributes)
