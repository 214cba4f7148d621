"""Einstein summation."""

from collections.abc import Sequence

from kernels.algebra.arrays import fold, iota, where
from kernels.algebra.products import contract
from kernels.primitives.builders import broadcast_in_dim, broadcast_to, restride, row_major
from kernels.primitives.tensor import I64, ShapeError, Tensor

_Labelled = tuple[Tensor, str]


def einsum(equation: str, operands: Sequence[Tensor], stretches: bool = True) -> Tensor:
    """Unless it `stretches`, only the axes of an ellipsis broadcast."""
    terms, has_arrow, result = equation.replace(" ", "").partition("->")
    if terms.count(",") + 1 != len(operands):
        raise ShapeError(f"the equation {equation} does not have {len(operands)} operands")
    spelled = list(zip(terms.split(","), operands, strict=True))
    for term, x in spelled:
        named = len(term.replace("...", ""))
        if x.rank < named or (x.rank > named and "..." not in term):
            raise ShapeError(f"{x} cannot be labelled {term}")
    extra = max(x.rank - len(term) + 3 if "..." in term else 0 for term, x in spelled)
    dots = "".join(chr(0x100 + k) for k in range(extra))
    labelled = [_diagonal(x, term.replace("...", dots[extra - (x.rank - len(term) + 3) :])) for term, x in spelled]
    sized = {pair for x, labels in labelled for pair in zip(labels, x.shape, strict=True) if pair[0] not in dots}
    if not stretches and len(sized) > len(dict(sized)):
        raise ShapeError(f"the sizes of {' and '.join(map(str, operands))} do not agree in {equation}")
    once = sorted(label for label in terms if label.isalpha() and terms.count(label) == 1)
    result = result.replace("...", dots) if has_arrow else dots + "".join(once)
    total = labelled[0]
    for position, following in enumerate(labelled[1:], 2):
        total = _product(total, following, result + "".join(labels for _, labels in labelled[position:]))
    x, labels = _summed(total, result)
    x = broadcast_in_dim(
        x, [x.shape[labels.index(label)] for label in result], [result.index(label) for label in labels]
    )
    for axis, label in enumerate(result):
        if result.index(label) < axis:  # a label that the result repeats is a diagonal among zeros
            x = where(iota(x.shape, axis, I64).equals(iota(x.shape, result.index(label), I64)), x, 0)
    return x


def _diagonal(x: Tensor, labels: str) -> _Labelled:
    axes = list(zip(labels, x.shape, row_major(x.shape), strict=True))
    sizes = {label: size for label, size, _ in axes}
    if any(sizes[label] != size for label, size, _ in axes):
        raise ShapeError(f"the axes of {x} that share a label have different sizes")
    steps = [sum(step for other, _, step in axes if other == label) for label in sizes]
    return restride(x, list(sizes.values()), steps), "".join(sizes)


def _summed(term: _Labelled, needed: str) -> _Labelled:
    x, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return fold("add", x, axes) if axes else x, "".join(label for label in labels if label in needed)


def _product(first: _Labelled, second: _Labelled, needed: str) -> _Labelled:
    (a, ours), (b, theirs) = _summed(first, needed + second[1]), _summed(second, needed + first[1])
    sizes = dict(zip(ours, a.shape, strict=True)) | {
        k: n for k, n in zip(theirs, b.shape, strict=True) if n != 1 or k not in ours
    }
    a, b = broadcast_to(a, [sizes[label] for label in ours]), broadcast_to(b, [sizes[label] for label in theirs])
    batch, summed = (
        [label for label in ours if label in theirs and (label in needed) == kept] for kept in (True, False)
    )
    axes = [
        ([ours.index(label) for label in group], [theirs.index(label) for label in group]) for group in (summed, batch)
    ]
    return contract(a, b, *axes), "".join([*batch, *(label for label in ours + theirs if label not in batch + summed)])
