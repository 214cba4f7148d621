"""Gives a run the weights that were saved with its model."""

from ir.analysis.subgraph import Subgraph, free_values
from ir.core import Value
from ir.graphdef.saved_model import SavedVariables
from ir.module import Module
from kernels.primitives.dtypes import Array
from kernels.runtime.inputs import stated_type


def saved_weights(module: Module, subgraph: Subgraph) -> dict[Value, Array]:
    """Returns the weights that the subgraph needs, as far as the checkpoint beside the module's file has them."""
    variables = SavedVariables.of(module)
    if variables is None:
        return {}
    weights = {}
    for variable in free_values(subgraph):
        saved = variables.value(variable)
        if saved is not None and _fits(saved.value, variable):
            weights[variable] = saved.value
    return weights


def _fits(array: Array, variable: Value) -> bool:
    type = stated_type(variable)
    return type.admits(array.shape) and (type.dtype is None or type.dtype == array.dtype)
