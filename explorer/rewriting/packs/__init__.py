"""The built-in packs of rules. Each has a sample of its name in `samples/packs`."""

from typing import NamedTuple


class Pack(NamedTuple):
    file: str  # and, after a colon, the list in it, if the pack is not all of its rules
    summary: str


PACKS = {
    "canonicalize": Pack("canonicalize.py", "Fold constants, merge common subexpressions, and erase dead code"),
    "resource-ops": Pack("resource_ops.py", "Decompose ops on variables into reads, arithmetic and assignments"),
    "resource-ops-in-cluster": Pack("resource_ops.py:IN_CLUSTER", "The same, only in clusters and what they call"),
    "lower-tf": Pack("lower_tf.td", "Lower tf ops to simpler ones, scatter-add among them"),
    "sink-transposes": Pack("transposes.py", "Move transposes below element-wise ops, and merge them"),
    "dequantize-after-gather": Pack("dequantize.py", "Gather from a quantized table, and dequantize only the result"),
    "tensor-arrays": Pack("tensor_arrays.py", "Turn each TensorArray into a local variable"),
    "tensor-lists": Pack("tensor_lists.py", "Turn each TensorList into a tensor"),
    "unused-results": Pack("unused_results.py", "Remove the results of If and Case that nothing uses"),
    "collectives": Pack("collectives.py", "Turn a collective reduce into all_reduce with replica groups"),
    "gather-to-tf": Pack("gathers.py:TO_TF", "Turn mhlo.gather and stablehlo.gather into tf.GatherNd"),
    "gather-to-tfl": Pack("gathers.py:TO_TFL", "Turn stablehlo.gather and mhlo.gather into tfl.gather_nd"),
}
