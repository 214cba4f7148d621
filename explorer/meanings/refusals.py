"""Says which ops a user cannot give a meaning to, whether by a function or by patterns."""

import kernels.ops  # noqa: F401  (fills the table of lowerings)
from ir.core import Op
from ir.dialects import registry
from ir.dialects.traits import Trait
from kernels.definitions.registry import built_in_lowering
from kernels.primitives.dtypes import Unsupported

# The tracer itself follows the ops that have these traits.
_STRUCTURAL = (Trait.GRAPH_INPUT, Trait.VARIABLE_HANDLE, Trait.BACK_EDGE, Trait.TERMINATOR, Trait.RETURN_LIKE)
SEGMENT_SIZES = ("operandSegmentSizes", "resultSegmentSizes")


def is_built_in(op_name: str) -> bool:
    """Says whether we already define what an op does."""
    return built_in_lowering(op_name) is not None or not registry.lookup(op_name).traits.isdisjoint(_STRUCTURAL)


def is_discardable(attribute_name: str) -> bool:
    """Says whether an attribute that is not in its op's ODS is only a note, which a meaning need not read."""
    return "." in attribute_name or attribute_name.startswith("_")


def refuse_regions(op: Op) -> None:
    if op.regions or op.successors:
        raise Unsupported("a meaning cannot describe an op with regions or successors")
