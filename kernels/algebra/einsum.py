"""Lowers an einsum to contractions, from left to right."""

from collections.abc import Sequence
from typing import NamedTuple

from kernels.algebra.arrays import iota, reduce_with, where
from kernels.algebra.contraction import contract
from kernels.primitives.builders import broadcast_in_dim, broadcast_to, restride
from kernels.primitives.dtypes import I64, ShapeError, row_major
from kernels.primitives.tensor import Tensor

_ELLIPSIS = "..."
_FIRST_ELLIPSIS_LABEL = 0x100  # The axes of an ellipsis get labels from this code point on, past all of ASCII.


class _Term(NamedTuple):
    """A _Term is a tensor with one label for each axis."""

    tensor: Tensor
    labels: str


def einsum(equation: str, operands: Sequence[Tensor], broadcasts_labels: bool = True) -> Tensor:
    """Evaluates an einsum. Without `broadcasts_labels`, only the axes of an ellipsis broadcast."""
    inputs, has_arrow, output = equation.replace(" ", "").partition("->")
    subscripts = inputs.split(",")
    if len(subscripts) != len(operands):
        raise ShapeError(f"the equation {equation} does not have {len(operands)} operands")
    ellipsis_ranks = list(map(_ellipsis_rank, operands, subscripts))
    ellipsis = "".join(chr(_FIRST_ELLIPSIS_LABEL + k) for k in range(max(ellipsis_ranks)))
    terms = [
        _take_diagonals(x, subscript.replace(_ELLIPSIS, ellipsis[len(ellipsis) - rank :]))
        for x, subscript, rank in zip(operands, subscripts, ellipsis_ranks, strict=True)
    ]
    if not broadcasts_labels and not _sizes_agree(terms, ignored=ellipsis):
        raise ShapeError(f"the sizes of {' and '.join(map(str, operands))} do not agree in {equation}")
    if has_arrow:
        output = output.replace(_ELLIPSIS, ellipsis)
    else:
        output = ellipsis + "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
    total = terms[0]
    for k in range(1, len(terms)):
        needed = output + "".join(term.labels for term in terms[k + 1 :])
        total = _contract_terms(total, terms[k], needed)
    return _arrange(_sum_unneeded(total, output), output)


def _ellipsis_rank(x: Tensor, subscript: str) -> int:
    """Returns the number of axes of `x` that its subscript has no letter for."""
    rank = x.rank - len(subscript.replace(_ELLIPSIS, ""))
    if rank < 0 or (rank > 0 and _ELLIPSIS not in subscript):
        raise ShapeError(f"{x} cannot be labelled {subscript}")
    return rank


def _sizes_agree(terms: Sequence[_Term], ignored: str) -> bool:
    sizes: dict[str, int] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.shape, strict=True):
            if label not in ignored and sizes.setdefault(label, size) != size:
                return False
    return True


def _take_diagonals(x: Tensor, labels: str) -> _Term:
    """Merges the axes that share a label into one, which runs along their diagonal."""
    sizes: dict[str, int] = {}
    strides: dict[str, int] = {}
    for label, size, stride in zip(labels, x.shape, row_major(x.shape), strict=True):
        if sizes.setdefault(label, size) != size:
            raise ShapeError(f"the axes of {x} that share a label have different sizes")
        strides[label] = strides.get(label, 0) + stride
    return _Term(restride(x, list(sizes.values()), list(strides.values())), "".join(sizes))


def _sum_unneeded(term: _Term, needed: str) -> _Term:
    """Sums over the axes whose labels are not in `needed`."""
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    if not axes:
        return term
    return _Term(reduce_with("add", term.tensor, axes), "".join(label for label in term.labels if label in needed))


def _contract_terms(first: _Term, second: _Term, needed: str) -> _Term:
    """Contracts two terms over the labels that they share, but for those in `needed`, which are batching axes."""
    lhs, lhs_labels = _sum_unneeded(first, needed + second.labels)
    rhs, rhs_labels = _sum_unneeded(second, needed + first.labels)
    sizes = dict(zip(lhs_labels, lhs.shape, strict=True))
    for label, size in zip(rhs_labels, rhs.shape, strict=True):
        if size != 1 or label not in sizes:
            sizes[label] = size
    lhs = broadcast_to(lhs, [sizes[label] for label in lhs_labels])
    rhs = broadcast_to(rhs, [sizes[label] for label in rhs_labels])
    shared = [label for label in lhs_labels if label in rhs_labels]
    batching = [label for label in shared if label in needed]
    contracting = [label for label in shared if label not in needed]
    free = [label for label in lhs_labels + rhs_labels if label not in shared]

    def axes_of(labels: list[str]) -> tuple[list[int], list[int]]:
        return [lhs_labels.index(label) for label in labels], [rhs_labels.index(label) for label in labels]

    return _Term(contract(lhs, rhs, axes_of(contracting), axes_of(batching)), "".join(batching + free))


def _arrange(term: _Term, output: str) -> Tensor:
    """Puts the axes in the order of `output`. A label that it repeats makes a diagonal, with zeros elsewhere."""
    x, labels = term
    shape = [x.shape[labels.index(label)] for label in output]
    result = broadcast_in_dim(x, shape, [output.index(label) for label in labels])
    for axis, label in enumerate(output):
        first_axis = output.index(label)
        if first_axis < axis:
            result = where(iota(shape, axis, I64).equals(iota(shape, first_axis, I64)), result, 0)
    return result
