"""Gives the result types of some ops whose formats omit them, and for which upstream has C++."""

import math
from collections.abc import Callable

from ir.builtin.types import Type
from ir.mlir.declarative.state import OpState


def _types_of_outputs(state: OpState) -> None:
    state.set_types("$results", state.types_of("$outputs"))


def _types_of_elements(state: OpState) -> None:
    """Gives the op a result for each element, provided that they are all named."""
    for vector in state.types_of("$source"):
        if vector.is_static and math.prod(vector.constant_shape()) == state.result_count:
            state.set_types("$elements", [Type.of(vector.element)] * state.result_count)


def _types_of_operands(state: OpState) -> None:
    state.set_types("$results", state.types_of("$operands"))


def _flag_for_each_retained(state: OpState) -> None:
    state.set_types("$updatedConditions", [Type.of("i1")] * len(state.types_of("$retained")))


def _type_of_shuffle(state: OpState) -> None:
    """Gives the result a row for each entry of the mask."""
    mask = state.attributes["mask"].value
    for vector in state.types_of(["operands"])[:1]:
        if vector.is_static and isinstance(mask, list):
            sizes = "".join(f"{size}x" for size in (len(mask), *vector.constant_shape()[1:]))
            state.set_types("$vector", [Type.of(f"vector<{sizes}{vector.element}>")])


# Each is called once its op's format is read.
RESULT_TYPES: dict[str, Callable[[OpState], None]] = {
    "bufferization.dealloc": _flag_for_each_retained,
    "iree_codegen.inner_tiled": _types_of_outputs,
    "memref.distinct_objects": _types_of_operands,
    "vector.shuffle": _type_of_shuffle,
    "vector.to_elements": _types_of_elements,
}
