"""Lowers the custom calls whose meaning XLA or JAX fixes: annotations, ops that StableHLO lacks, and LAPACK."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from kernels.algebra import linalg, sorting
from kernels.algebra.arrays import concrete_int, convert, full, pad_or_truncate, reduce_with, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import LOWERINGS, lowers
from kernels.definitions.values import TracedValue
from kernels.ops import hlo_linalg, hlo_reductions, hlo_sorting, tf_linalg
from kernels.ops.elementwise_comparisons import is_nan
from kernels.primitives.dtypes import I32, ShapeError, Unsupported
from kernels.primitives.tensor import Tensor

Target = Callable[..., list[Tensor]]  # It takes the context, and then the operands.
_TARGETS: dict[str, Target] = {}
_ANNOTATIONS = ("Sharding", "LayoutConstraint", "annotate_device_placement", "MoveToHost", "MoveToDevice")
_ELEMENTWISE = {
    **{f"mhlo.{name}": f"chlo.{name}" for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh")},
    "mhlo.tan": "chlo.tan",
    "cpu_lgamma_ffi": "chlo.lgamma",
    "cpu_digamma_ffi": "chlo.digamma",
}
_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}


@lowers("hlo.custom_call", on_bits=True, reads=None)
def custom_call(*operands: TracedValue, context: LoweringContext, call_target_name: str) -> Sequence[TracedValue]:
    if call_target_name in _ANNOTATIONS:
        return list(operands)
    if call_target_name in _ELEMENTWISE:
        lowering = LOWERINGS[_ELEMENTWISE[call_target_name]]()
        return [lowering.lower(*operands)]
    # The first letter of a LAPACK routine only repeats the element type.
    target = _TARGETS.get(re.sub(r"^lapack_[sdcz](\w+)_ffi$", r"lapack_\1", call_target_name))
    if target is None:
        raise Unsupported(f"@{call_target_name} is code outside the module")
    return target(context, *operands)


def _target(name: str) -> Callable[[Target], Target]:
    """Registers a function as the lowering of one call target."""
    return lambda function: _TARGETS.setdefault(name, function)


def _setting(context: LoweringContext, name: str, default: Any = None) -> Any:
    """Returns an entry of the call's backend config, whichever attribute holds that."""
    configs = (context.op.get(key) for key in ("mhlo.attributes", "mhlo.backend_config", "backend_config"))
    value = next((config[name] for config in configs if isinstance(config, dict) and name in config), default)
    if value is None:
        raise ShapeError(f"it lacks the setting '{name}'")
    return value


def _letter(context: LoweringContext, name: str) -> str:
    """Returns one of LAPACK's options, which are letters that are written as their codes."""
    return chr(_setting(context, name))


@_target("mhlo.topk")
def _top_k(context: LoweringContext, x: Tensor) -> list[Tensor]:
    return hlo_sorting.top_k(x, k=_setting(context, "k"), largest=_setting(context, "largest", True))


@_target("stablehlo.dynamic_top_k")
def _dynamic_top_k(context: LoweringContext, x: Tensor, k: Tensor) -> list[Tensor]:
    return hlo_sorting.top_k(x, k=concrete_int(k))


@_target("stablehlo.dynamic_reduce_window")
def _dynamic_reduce_window(context: LoweringContext, x: Tensor, initial: Tensor, *window: Tensor) -> list[Tensor]:
    if len(window) != 5:
        raise Unsupported("we can reduce only one tensor over a dynamic window")
    (reducer,) = context.op.get("called_computations")
    return hlo_reductions.xla_reduce_window(x, initial, *window, context=context, computation=reducer)


@_target("ApproxTopK")
def _approximate_top_k(context: LoweringContext, *operands: Tensor) -> list[Tensor]:
    """Sorts exactly, as XLA's CPU does. The second half of the operands are initial values, which a sort ignores."""
    if not _setting(context, "aggregate_to_topk", True):
        raise Unsupported("without aggregate_to_topk, the candidates that it gives depend on the device")
    axis = _setting(context, "reduction_dim")
    (comparator,) = context.op.get("called_computations")
    ordered = sorting.sort(operands[: len(operands) // 2], axis, context.function(comparator))
    return [pad_or_truncate(x, axis, _setting(context, "top_k")) for x in ordered]


def _info(failed: Tensor) -> Tensor:
    """Returns LAPACK's `info` for each matrix: the first index on its diagonal that `failed`, from 1, or else 0."""
    row, column = linalg.rows_and_columns(failed.shape)
    beyond = max(failed.shape[-2:]) + 1
    first = reduce_with(
        "minimum", where(failed & row.equals(column), row + 1, beyond), [failed.rank - 2, failed.rank - 1]
    )
    return convert(where(first < beyond, first, 0), I32)


@_target("lapack_potrf")
def _cholesky(context: LoweringContext, a: Tensor) -> list[Tensor]:
    """Factors one triangle of a matrix, and leaves the other as it was."""
    is_lower = _letter(context, "uplo") == "L"
    factor = hlo_linalg.cholesky(a, lower=is_lower)
    row, column = linalg.rows_and_columns(a.shape)
    return [where(row >= column if is_lower else row <= column, factor, a), _info(is_nan(factor))]


@_target("lapack_trsm")
def _triangular_solve(context: LoweringContext, a: Tensor, b: Tensor, scale: Tensor | None = None) -> list[Tensor]:
    solution = hlo_linalg.triangular_solve(
        a,
        b * scale if scale else b,
        left_side=_letter(context, "side") == "L",
        lower=_letter(context, "uplo") == "L",
        unit_diagonal=_letter(context, "diag") == "U",
        transpose_a=_TRANSPOSES[_letter(context, "trans_x")],
    )
    return [solution]


@_target("lapack_getrf")
def _lu(context: LoweringContext, a: Tensor) -> list[Tensor]:
    factors, pivots = linalg.lu(a)
    return [factors, convert(pivots + 1, I32), _info(factors.equals(0))]


@_target("lapack_geqrf")
def _householder_qr(context: LoweringContext, a: Tensor) -> list[Tensor]:
    return linalg.householder_qr(tf_linalg.require_real(a))


@_target("lapack_orgqr")
def _product_of_reflectors(context: LoweringContext, packed: Tensor, scales: Tensor) -> list[Tensor]:
    return [linalg.householder_product(packed, scales)]


@_target("lapack_syevd")
def _eigh(context: LoweringContext, a: Tensor) -> list[Tensor]:
    values, vectors = tf_linalg.self_adjoint_eig(a if _letter(context, "uplo") == "L" else linalg.matrix_transpose(a))
    return [vectors, values, full(a.shape[:-2], 0, I32)]


@_target("lapack_gesdd")
def _svd(context: LoweringContext, a: Tensor) -> list[Tensor]:
    """Computes an SVD. The first result is LAPACK's scratch space, as are the vectors in mode N."""
    mode = _letter(context, "mode")
    if mode not in "ASN":
        raise Unsupported(f"we do not implement its mode {mode}")
    values, left, right = tf_linalg.svd(a, full_matrices=mode != "S")
    return [a, values, left, linalg.matrix_transpose(right), full(a.shape[:-2], 0, I32)]
