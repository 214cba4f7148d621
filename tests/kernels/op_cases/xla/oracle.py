"""Runs each case on XLA's CPU back end, and has jaxlib's MLIR print it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import jaxlib
import numpy as np

from benchmarks.mutations import xla_oracle
from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.programs import without_module
from tests.kernels.op_cases.xla import collectives, others, stablehlo

Arrays = list[np.ndarray]
jax.config.update("jax_num_cpu_devices", collectives.REPLICA_COUNT)

# XLA does not take these ops as they are, so StableHLO's own passes first say what they mean.
STATIC = "func.func(stablehlo-canonicalize-dynamism)"
PREPARATIONS = {
    **{f"dynamic_{name}": STATIC for name in ("broadcast_in_dim", "conv", "gather", "iota", "pad", "reshape")},
    "real_dynamic_slice": STATIC,
    "unary_einsum": "func.func(stablehlo-legalize-deprecated-ops)",
}


def source() -> str:
    return f"the CPU back end of XLA in jaxlib {jaxlib.__version__}"


def files() -> dict[str, list[Case]]:
    jax.lax.linalg.lu(np.eye(2))  # JAX loads LAPACK for its custom calls on first use.
    plain = answered(stablehlo.ROWS, _case)
    replicated = answered(collectives.ROWS, partial(_case, run=_run_on_replicas))
    ragged = replace(_case(others.RAGGED_DOT, _run_ragged_dot), note="The result is that of jax.lax.ragged_dot.")
    return {
        "stablehlo.mlir": [*plain, *replicated, _case(stablehlo.UNARY_EINSUM)],
        "mhlo.mlir": [
            *answered([*plain, *replicated, ragged], _in_mhlo),
            *answered(others.MHLO, partial(_case, run=_run_mhlo)),
        ],
        "chlo.mlir": [*answered(others.CHLO, _case), ragged],
        "sdy.mlir": answered(others.SDY, partial(_case, run=_run_on_mesh)),
    }


def _run(text: str, inputs: Arrays) -> Arrays:
    return xla_oracle.runner(text)(inputs)


def _run_mhlo(text: str, inputs: Arrays) -> Arrays:
    """XLA's private ops have no form in StableHLO, so they are given to it as they are."""
    return xla_oracle.runner(text, keeps_mhlo=True)(inputs)


def _run_ragged_dot(_: str, inputs: Arrays) -> Arrays:
    """The CPU back end lacks this op, but JAX has a lowering of its own for the same product."""
    return [np.asarray(jax.lax.ragged_dot(*inputs))]


def _run_on_replicas(text: str, inputs: Arrays) -> Arrays:
    return xla_oracle.run_on_devices(text, inputs, replicas=collectives.REPLICA_COUNT, partitions=1)


def _run_on_mesh(text: str, inputs: Arrays) -> Arrays:
    """Every device is given the whole of each input, and ends with the whole of each result."""
    count = collectives.REPLICA_COUNT
    copies = [np.stack([x] * count) for x in inputs]
    return [result[0] for result in xla_oracle.run_on_devices(text, copies, replicas=1, partitions=count)]


def _case(row: Case, run: Callable[[str, Arrays], Arrays] = _run) -> Case:
    text = xla_oracle.printed(row.text)
    pipeline = PREPARATIONS.get(row.ops[0].partition(".")[2])
    results = run(xla_oracle.transformed(text, pipeline) if pipeline else text, row.inputs)
    return replace(row, text=without_module(text), results=results)


def _in_mhlo(case: Case) -> Case:
    """Converts a case to mhlo with XLA's own passes. It keeps the results of the original."""
    ops = [f"mhlo.{name.partition('.')[2]}" for name in case.ops]
    text = xla_oracle.transformed(case.text, "func.func(chlo-legalize-to-high-level-mhlo),stablehlo-legalize-to-hlo")
    return replace(case, ops=ops, text=without_module(text))
