"""Recognizes the reductions that only compare and select, as an argmax does, and lowers them without a loop.

Each compiler writes an argmax in its own way, with its own rule for ties and NaNs. So a body is not matched against
patterns, but tried on every ordering of three elements, which is all that its comparisons can tell apart.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ir.analysis.ordering import topological_sort
from kernels.algebra.arrays import iota, reduce_with, slice_in_dim, where
from kernels.primitives.builders import Padding, apply, broadcast_to, constant, materialize, pad
from kernels.primitives.dtypes import BOOL, I64, DType, bit_width, is_float, is_integer
from kernels.primitives.nodes import Constant, Map
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

# A state has a tensor for each accumulator, such as a value and its index. So has a term, which a step folds into it.
State = Sequence[Tensor]
Step = Callable[[State, State], State]

_ORDER_FUNCTIONS = ("select", "less", "less_equal", "equal", "maximum", "minimum")
_INTEGER_SAMPLES = (0, 1, 2)
_FLOAT_SAMPLES = (-1.0, -0.0, 0.0, 1.0, math.nan)


class Selection:
    """A Selection is a body that chooses between each accumulator and one of the `terms`, by comparing the two.

    It is associative for terms that are not NaN. It either skips a NaN, or ignores all that follows the first.
    """

    def __init__(self, accumulators: State, terms: State, results: State) -> None:
        self._accumulators, self.terms, self._results = accumulators, terms, results
        self._skips_nans = False

    @classmethod
    def match(cls, accumulators: State, results: State, is_term: Callable[[Tensor], bool]) -> "Selection | None":
        """Finds out whether the scalars that a body yields are a selection."""
        dtypes = [accumulator.dtype for accumulator in accumulators]
        if len(dtypes) > 2 or sum(map(is_float, dtypes)) > 1 or not all(map(_samples, dtypes)):
            return None
        terms = _compared_terms(accumulators, results, is_term)
        if terms is None:
            return None
        selection = cls(accumulators, terms, results)
        return selection if selection._try_all_orderings(dtypes) else None

    def _step(self, state: State, term: State) -> State:
        values = dict(zip((*self._accumulators, *self.terms), (*state, *term), strict=True))
        for x in topological_sort(self._results, lambda x: () if x in values else x.operands):
            if x not in values:
                operands = [values[y] for y in x.operands]
                values[x] = apply(x.primitive.function, *operands) if isinstance(x.primitive, Map) else x
        return [values[result] for result in self._results]

    def _try_all_orderings(self, dtypes: Sequence[DType]) -> bool:
        """Says whether the body keeps the laws of a selection, and notes what it does with a NaN."""
        states = list(itertools.product(*map(_samples, dtypes)))
        triples = np.array(list(itertools.product(states, repeat=3)))
        a, b, c = ([constant(triples[:, i, k], dtype) for k, dtype in enumerate(dtypes)] for i in range(3))
        b_is_nan, c_is_nan = (np.isnan(triples[:, i]).any(axis=1) for i in (1, 2))
        after_b = self._step(a, b)
        after_c = self._step(after_b, c)
        is_associative = _agree(after_c, self._step(a, self._step(b, c)), ~b_is_nan & ~c_is_nan)
        self._skips_nans = _agree(after_b, a, b_is_nan)
        return is_associative and (self._skips_nans or _agree(after_c, after_b, b_is_nan))

    def reduce(self, initial: State, rows: State) -> State:
        """Folds each row of the terms, which are matrices, into the initial state, which has a column for each."""
        shape = rows[0].shape
        floats = next((x for x in rows if is_float(x.dtype)), None)
        is_number = floats.equals(floats) if floats else broadcast_to(constant(True), shape)
        if self._skips_nans or not floats:
            return self._fold_into(initial, self._step, rows, is_number)
        positions = iota(shape, 1, I64)
        first_nan = reduce_with("minimum", where(is_number, shape[1], positions), [1], keep_dims=True)
        before_nan = self._fold_into(initial, self._step, rows, positions < first_nan)
        return self._fold_into(before_nan, lambda first, _: first, rows, ~is_number)

    def _fold_into(self, state: State, step: Step, rows: State, is_present: Tensor) -> State:
        total, has_total = _fold_in_pairs(step, rows, is_present)
        return _choose(has_total, self._step(state, total), state)


def _samples(dtype: DType) -> Sequence[float]:
    """Returns enough values for every ordering of three, or nothing for a type that may lack some of them."""
    if is_float(dtype) and dtype.itemsize > 1:
        return _FLOAT_SAMPLES
    return _INTEGER_SAMPLES if is_integer(dtype) and bit_width(dtype) > 2 else ()


def _compared_terms(accumulators: State, results: State, is_term: Callable[[Tensor], bool]) -> State | None:
    """Returns each accumulator's term, if the body does nothing but compare those two and choose between them."""

    def is_leaf(x: Tensor) -> bool:
        return x in accumulators or (x.dtype != BOOL and is_term(x))

    def leaves_of(x: Tensor) -> set[Tensor]:
        """Returns the scalars that `x` is chosen from."""
        sources = topological_sort([x], lambda y: () if is_leaf(y) else [z for z in y.operands if z.dtype != BOOL])
        return set(filter(is_leaf, sources))

    pairs = [leaves_of(result) for result in results]
    if any(len(pair) != 2 or pair & set(accumulators) != {own} for pair, own in zip(pairs, accumulators, strict=True)):
        return None
    terms = [term for pair in pairs for term in pair if term not in accumulators]
    for x in topological_sort(results, lambda x: () if is_leaf(x) else x.operands):
        if is_leaf(x) or (isinstance(x.primitive, Constant) and not x.rank):
            continue
        if not isinstance(x.primitive, Map) or x.rank:
            return None
        compared = {leaf for y in x.operands if y.dtype != BOOL for leaf in leaves_of(y)}
        is_logic = all(y.dtype == BOOL for y in (x, *x.operands)) and x.primitive.function != "convert"
        if not is_logic and (x.primitive.function not in _ORDER_FUNCTIONS or not any(compared <= p for p in pairs)):
            return None
    return terms if len(set(terms)) == len(terms) else None


def _agree(a: State, b: State, is_counted: np.ndarray) -> bool:
    for x, y in zip(a, b, strict=True):
        first, second = (concretize(each).astype(float)[is_counted] for each in (x, y))
        is_same = (first == second) & (np.signbit(first) == np.signbit(second))
        if not (is_same | (np.isnan(first) & np.isnan(second))).all():
            return False
    return True


def _choose(condition: Tensor, chosen: State, other: State) -> State:
    return [where(condition, x, y) for x, y in zip(chosen, other, strict=True)]


def _fold_in_pairs(step: Step, rows: State, is_present: Tensor) -> tuple[State, Tensor]:
    """Combines neighbours, which keeps their order, until one column is left. Also says which rows had any term."""
    while is_present.shape[1] > 1:
        has_left, has_right = _neighbours(is_present)
        left, right = zip(*map(_neighbours, rows), strict=True)
        combined = _choose(has_right, _choose(has_left, step(left, right), right), left)
        rows, is_present = [materialize(x) for x in combined], materialize(has_left | has_right)
    return rows, is_present


def _neighbours(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the even and the odd columns. A zero makes up for the last odd one, if there is none."""
    padded = pad(x, constant(0, x.dtype), [Padding(0, 0), Padding(0, x.shape[1] % 2)])
    return slice_in_dim(padded, 1, range(0, padded.shape[1], 2)), slice_in_dim(padded, 1, range(1, padded.shape[1], 2))
