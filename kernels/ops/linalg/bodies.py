"""Lowers a structured op's body once, on scalars, and then applies the result to whole tensors."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import NamedTuple

from ir.analysis.ordering import topological_sort
from ir.core import Op
from kernels.algebra.arrays import broadcast_shapes, reduce_with, where
from kernels.definitions.context import Host, LoweringContext
from kernels.definitions.memory import Buffer
from kernels.primitives.builders import apply, broadcast_to, reshape, take
from kernels.primitives.dtypes import BOOL, I64, Array, DType
from kernels.primitives.nodes import PLACEHOLDER, AsIndex, Map, Poison, Reduce, Take
from kernels.primitives.regions import CannotRoll, Region, rolling
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import DeferredTrap, deferring_traps, trap_where

# This lowers the body, given the index of each loop and an element of each operand, and returns what it yields.
Body = Callable[[Sequence[Tensor], Sequence[Tensor]], list[Tensor]]
# This gives the tensor that takes the place of one of a traced body's parameters.
Substitute = Callable[[Tensor], Tensor]

_NO_PARAMETERS = frozenset[Tensor]()
# Every element pays for all the paths through a body, and for its loops unrolled. A larger body runs in loops.
_MOST_PATHS, _MOST_ITERATIONS = 16, 32
_wholes: ContextVar[dict[Tensor, Tensor] | None] = ContextVar("wholes", default=None)


@contextmanager
def noting_wholes(wholes: dict[Tensor, Tensor]) -> Iterator[None]:
    """Collects the tensor that takes the place of each scalar of a body, for whoever would look inside the op."""
    token = _wholes.set(wholes)
    try:
        yield
    finally:
        _wholes.reset(token)


class _Assertion(NamedTuple):
    op: Op
    condition: Tensor
    failure: str


class _Trap(NamedTuple):
    condition: Tensor
    reason: str
    detail: Tensor | None


class _PathHost:
    """A _PathHost stands in for the host on one path through a body, and notes the assertions on it.

    It takes the branches in `choices`, and after those always the false one.
    """

    def __init__(self, outer: Host, region: Region, choices: Sequence[bool]) -> None:
        self._outer, self._region = outer, region
        self._iteration_count = 0
        self.choices = list(choices)
        self.conditions: list[Tensor] = []  # An element takes this path if all of these hold.
        self.assertions: list[_Assertion] = []

    def evaluate(self, tensor: Tensor) -> Array:
        return self._outer.evaluate(tensor)

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        self.assertions.append(_Assertion(op, condition, f"{op.name} fails in its body, as {failure}"))

    def select_branch(self, op: Op, selector: Tensor, count: int) -> int:
        if selector.is_fixed:
            return self._outer.select_branch(op, selector, count)
        if selector.dtype != BOOL or count != 2 or len(self.conditions) == _MOST_PATHS:
            raise CannotRoll(self._region)
        if len(self.conditions) == len(self.choices):
            self.choices.append(False)
        is_taken = self.choices[len(self.conditions)]
        self.conditions.append(selector if is_taken else ~selector)
        return int(is_taken)

    def random_seed(self, op: Op) -> int:
        raise CannotRoll(self._region)

    def end_iteration(self) -> None:
        self._iteration_count += 1
        if self._iteration_count > _MOST_ITERATIONS:
            raise CannotRoll(self._region)


class TracedBody:
    """A TracedBody is a body as a function of scalar parameters: the loops' `indices`, and the `elements`."""

    def __init__(self, context: LoweringContext, loop_count: int, operands: Sequence[Tensor | DType]) -> None:
        """An operand that is given as a tensor is a scalar, which is the same in every iteration."""
        self._context = context
        self._region = Region(is_loop=False)
        self.indices = [self._parameter(I64) for _ in range(loop_count)]
        self.elements = [x if isinstance(x, Tensor) else self._parameter(x) for x in operands]
        self.results: list[Tensor] = []
        self._assertions: list[_Assertion] = []
        self._traps: list[_Trap] = []
        self._dependence = {parameter: frozenset([parameter]) for parameter in self._region.parameters}

    def _parameter(self, dtype: DType) -> Tensor:
        return self._region.parameter_like(Tensor(PLACEHOLDER, (), (), dtype))

    def trace(self, body: Body) -> bool:
        """Lowers the body. Returns false if it writes memory, or is more than loads, arithmetic and a few branches."""
        try:
            with self._context.attempt(self._region), rolling(False):
                self._trace_paths(body)
        except CannotRoll as failure:
            if failure.region is not self._region:
                raise
            return False
        self._note_dependence([*self.results, *self._checked()])
        varying = [x for x, parameters in self._dependence.items() if parameters and x.operands]
        return not self._region.written and all(map(self._is_elementwise, varying))

    def _trace_paths(self, body: Body) -> None:
        """Lowers each path through the body's branches, and selects among their results."""
        tracer, outer = self._context.tracer, self._context.tracer.host
        pending: list[list[bool]] = [[]]
        for _ in range(_MOST_PATHS):
            choices = pending.pop()
            tracer.host = path = _PathHost(outer, self._region, choices)
            try:
                with deferring_traps() as traps:
                    results = body(self.indices, self.elements)
            finally:
                tracer.host = outer
            self._add_path(path, results, traps)
            pending += [[*path.choices[:depth], True] for depth in range(len(choices), len(path.choices))]
            if not pending:
                return
        raise CannotRoll(self._region)

    def _add_path(self, path: _PathHost, results: list[Tensor], traps: Sequence[DeferredTrap]) -> None:
        stated = [_Trap(condition(), reason, detail() if detail else None) for condition, reason, detail in traps]
        assertions = path.assertions
        if path.conditions:
            is_taken = reduce(operator.and_, path.conditions)
            stated = [trap._replace(condition=trap.condition & is_taken) for trap in stated]
            assertions = [each._replace(condition=each.condition | ~is_taken) for each in assertions]
            if self.results:
                pairs = zip(results, self.results, strict=True)
                results = [own if own is other else where(is_taken, own, other) for own, other in pairs]
        self.results = results
        self._traps += stated
        self._assertions += assertions

    def _checked(self) -> list[Tensor]:
        details = [trap.detail for trap in self._traps if trap.detail]
        return [*(each.condition for each in self._assertions), *(trap.condition for trap in self._traps), *details]

    def _note_dependence(self, tensors: Sequence[Tensor]) -> None:
        def inner_operands(x: Tensor) -> Sequence[Tensor]:
            return () if x in self._dependence or x.is_fixed or self._region.is_captured(x) else x.operands

        for x in topological_sort(tensors, inner_operands):
            if x not in self._dependence:
                self._dependence[x] = _NO_PARAMETERS.union(*(self._dependence[y] for y in inner_operands(x)))

    def _is_elementwise(self, x: Tensor) -> bool:
        """Says whether `_apply_to_all` can take the place of a tensor's primitive."""
        if isinstance(x.primitive, Take):
            return x.size == 1 and not self._dependence[x.operands[0]]
        is_one_function = isinstance(x.primitive, Reduce) and bool(x.primitive.body.function)
        is_known = is_one_function or isinstance(x.primitive, (Map, Poison)) or x.primitive.is_view
        return is_known and all(y.size == 1 for y in (x, *x.operands))

    def parameters_of(self, x: Tensor) -> frozenset[Tensor]:
        """Returns the parameters that a scalar depends on."""
        if x not in self._dependence:
            self._note_dependence([x])
        return self._dependence[x]

    def checked_parameters(self) -> frozenset[Tensor]:
        """Returns the parameters that the traps and the assertions depend on."""
        return _NO_PARAMETERS.union(*map(self.parameters_of, self._checked()))

    def loads_from(self, buffer: Buffer) -> bool:
        return any(cell.read() is buffer.contents for cell in self._region.entered)

    def state_checks(self, evaluate: Substitute) -> None:
        """States the traps and the assertions of all the iterations that `evaluate` covers."""
        for op, condition, failure in self._assertions:
            holds = evaluate(condition)
            LoweringContext(op, self._context.tracer).require(reduce_with("and", holds, range(holds.rank)), failure)
        for trap in self._traps:
            _state_trap(trap, evaluate)

    def evaluator(self, substitute: Substitute) -> Substitute:
        """Returns a function that computes any scalar of the body with tensors, which broadcast, for parameters."""
        values: dict[Tensor, Tensor] = {}

        def pending_operands(x: Tensor) -> list[Tensor]:
            return [y for y in x.operands if self._dependence[y] and y not in values]

        def evaluate(scalar: Tensor) -> Tensor:
            if not self.parameters_of(scalar):
                return reshape(scalar, [])
            for x in topological_sort([scalar], pending_operands):
                if x not in values:
                    values[x] = _apply_to_all(x, values) if x.operands else substitute(x)
                    if (wholes := _wholes.get()) is not None:
                        wholes[x] = values[x]
            return values[scalar]

        return evaluate


def _state_trap(trap: _Trap, evaluate: Substitute) -> None:
    condition, reason, detail = trap
    trap_where(lambda: evaluate(condition), reason, (lambda: evaluate(detail)) if detail else None)


def _apply_to_all(x: Tensor, values: Mapping[Tensor, Tensor]) -> Tensor:
    """Applies the primitive of a scalar to the tensors that stand for its operands."""
    if isinstance(x.primitive, Take):
        return take(x.operands[0], values[x.operands[1]])
    operands = [values.get(y) or reshape(y, []) for y in x.operands]
    match x.primitive:
        case Map(function):
            return apply(function, *operands, dtype=x.dtype)
        case Reduce(body):
            return apply(body.function, *operands, dtype=x.dtype)
        case Poison() | AsIndex():
            shape = broadcast_shapes(*(y.shape for y in operands))
            return Tensor(x.primitive, tuple(broadcast_to(y, shape) for y in operands), shape, x.dtype)
    return operands[0]
