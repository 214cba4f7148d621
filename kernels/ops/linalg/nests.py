"""Runs the loop nest of a structured op: at once where its body allows that, and otherwise in order."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from ir.analysis.effects import is_pure
from ir.dialects.traits import Trait
from kernels.algebra.affine import as_tensor, evaluate, folded
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import for_loop
from kernels.definitions.memory import MemRef
from kernels.definitions.values import TracedValue
from kernels.ops.linalg.bodies import Body, Substitute, TracedBody
from kernels.ops.linalg.reductions import (
    Accumulation,
    Factor,
    contract_factors,
    factors_of,
    match_accumulation,
    reduce_terms,
    with_initial,
)
from kernels.ops.linalg.selections import Selection
from kernels.ops.linalg.spaces import Indexing, IterationSpace
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import Shape, ShapeError, Unsupported
from kernels.primitives.tensor import Tensor

Shaped = Tensor | MemRef

# A shorter argmax stays a loop, which is one kernel, where folding it in pairs takes several for each halving.
_LONG_SELECTION = 1024


def contents_of(operand: Shaped, context: LoweringContext) -> Tensor:
    return operand.read(context.op.name) if isinstance(operand, MemRef) else operand


def deliver(result: Tensor, output: Shaped, context: LoweringContext) -> list[Tensor]:
    """Writes a result to an output that is a memref, or returns it in place of one that is a tensor."""
    if (result.shape, result.dtype) != (output.shape, output.dtype):
        raise ShapeError(f"it gives {result}, but its output is {output.dtype.name}{list(output.shape)}")
    if isinstance(output, Tensor):
        return [result]
    output.write(result, context.op.name)
    return []


def check_shaped(operands: Sequence[TracedValue], takes_vectors: bool = False) -> None:
    for operand in operands:
        if not isinstance(operand, Shaped):
            raise Unsupported(f"we can run it on tensors and memrefs, but not on a {type(operand).__name__}")
        if _element_shape(operand) and not takes_vectors:
            raise Unsupported("we cannot run it on a memref of vectors")


def _element_shape(operand: Shaped) -> Shape:
    return operand.element_shape if isinstance(operand, MemRef) else ()


class LoopNest:
    """A LoopNest applies a body to its operands' elements at each point of an iteration space.

    Its results are those of loops that run in order, whichever of them the op calls parallel.
    """

    def __init__(
        self,
        context: LoweringContext,
        operands: Sequence[Shaped],
        indexings: Sequence[Indexing],
        input_count: int,
        body: Body,
    ) -> None:
        check_shaped(operands, takes_vectors=True)
        self._context = context
        self._operands = operands
        self._indexings = indexings
        self._outputs = range(input_count, len(operands))
        self._unchecked_body = body
        self._space = IterationSpace(indexings, [operand.shape for operand in operands])
        self._reduced = {k: self._space.repeating_loops(indexings[k]) for k in self._outputs}

    def run(self) -> list[Tensor]:
        """Updates the outputs that are memrefs, and returns the new values of those that are tensors."""
        outputs = [self._operands[k] for k in self._outputs]
        if self._space.is_empty:
            return [output for output in outputs if isinstance(output, Tensor)]
        if any(map(_element_shape, self._operands)):
            return self._run_in_loops(self._body, range(self._space.rank))
        scalars = [
            x if isinstance(x, Tensor) and not x.rank else x.dtype for x in self._operands[: self._outputs.start]
        ]
        traced = TracedBody(self._context, self._space.rank, [*scalars, *(output.dtype for output in outputs)])
        is_elementwise = traced.trace(self._body)
        has_aliases = self._has_aliases(traced)
        ordered = sorted({loop for loops in self._reduced.values() for loop in loops})
        if has_aliases or not is_elementwise:
            loops = range(self._space.rank)
            if has_aliases or not self._keeps_to_itself():
                return self._run_in_loops(self._body, loops)
            return self._run_in_loops(self._body, ordered, parallel=[loop for loop in loops if loop not in ordered])
        results = self._whole_results(traced)
        if len(results) == len(outputs):
            return [x for k in self._outputs for x in deliver(results[k], self._operands[k], self._context)]
        stepped = self._run_in_loops(partial(_apply, traced), ordered)
        if len(stepped) < len(outputs):
            return stepped
        # Often only the maximum of an argmax is used, and then the loop is dead.
        return [results.get(k, result) for k, result in zip(self._outputs, stepped, strict=True)]

    def _body(self, indices: Sequence[Tensor], elements: Sequence[Tensor]) -> list[Tensor]:
        results = self._unchecked_body(indices, elements)
        given = [(result.shape, result.dtype) if isinstance(result, Tensor) else None for result in results]
        if given != [(_element_shape(self._operands[k]), self._operands[k].dtype) for k in self._outputs]:
            wanted = ", ".join(self._operands[k].dtype.name for k in self._outputs)
            raise ShapeError(
                f"its body must yield scalars of {wanted}, not {', '.join(map(str, results)) or 'nothing'}"
            )
        return results

    def _keeps_to_itself(self) -> bool:
        """Says whether the body's ops give their results and do nothing else, but read the loops' indices."""
        inner = (op for op in self._context.op.walk() if op is not self._context.op and not op.regions)
        return all(is_pure(op) or op.has_trait(Trait.RETURN_LIKE) or op.name == "linalg.index" for op in inner)

    def _has_aliases(self, traced: TracedBody) -> bool:
        """Says whether one iteration may read or write, by another name, what another writes to an output."""
        for k in self._outputs:
            output = self._operands[k]
            if not isinstance(output, MemRef):
                continue
            is_broadcast = any(
                stride == 0 and size > 1 for stride, size in zip(output.strides, output.shape, strict=True)
            )
            if is_broadcast or traced.loads_from(output.buffer):
                return True
            for other, (operand, indexing) in enumerate(zip(self._operands, self._indexings, strict=True)):
                if other != k and isinstance(operand, MemRef) and operand.may_overlap(output):
                    is_in_place = operand == output and indexing.map == self._indexings[k].map
                    if not is_in_place or self._reduced[k]:
                        return True
        return False

    def _whole_results(self, traced: TracedBody) -> dict[int, Tensor]:
        """Computes with no loop each output that allows it. If all of them do, it states the body's traps too."""
        space = self._space
        accumulators = {traced.elements[k] for k in self._outputs if self._reduced[k]}
        if not accumulators.isdisjoint(traced.checked_parameters()):
            return {}

        def is_term(x: Tensor) -> bool:
            return accumulators.isdisjoint(traced.parameters_of(x))

        def substitute(parameter: Tensor) -> Tensor:
            if parameter in traced.indices:
                return space.index(traced.indices.index(parameter))
            k = traced.elements.index(parameter)
            return space.view(self._contents(k), self._indexings[k])

        over_space = traced.evaluator(substitute)
        results = {}
        for k, result in zip(self._outputs, traced.results, strict=True):
            if not self._indexings[k].covers(self._operands[k].shape):
                continue
            if is_term(result):
                results[k] = space.arrange(over_space(result), self._indexings[k].loops)
            elif self._reduced[k] and (found := match_accumulation(result, traced.elements[k], is_term, self._context)):
                results[k] = self._accumulate(k, found, traced, over_space)
        if len(results) < len(self._outputs):
            results = self._select(traced, is_term, over_space) | results
        if len(results) == len(self._outputs):
            traced.state_checks(over_space)
        return results

    def _select(
        self, traced: TracedBody, is_term: Callable[[Tensor], bool], over_space: Substitute
    ) -> dict[int, Tensor]:
        """Computes all the outputs of a long argmax or the like, and nothing for any other op."""
        space, first = self._space, self._outputs.start
        indexing, reduced = self._indexings[first], self._reduced[first]
        shape, length = self._operands[first].shape, math.prod(space.sizes[loop] for loop in reduced)
        are_alike = all(
            (self._indexings[k].map, self._operands[k].shape) == (indexing.map, shape) for k in self._outputs
        )
        if length < _LONG_SELECTION or not are_alike or not indexing.covers(shape):
            return {}
        selection = Selection.match(traced.elements[first:], traced.results, is_term)
        if selection is None:
            return {}
        count = math.prod(shape)
        terms = [space.arrange(over_space(term), [*indexing.loops, *reduced]) for term in selection.terms]
        initial = [reshape(self._contents(k), [count, 1]) for k in self._outputs]
        totals = selection.reduce(initial, [reshape(term, [count, length]) for term in terms])
        return {k: reshape(total, shape) for k, total in zip(self._outputs, totals, strict=True)}

    def _contents(self, k: int) -> Tensor:
        return contents_of(self._operands[k], self._context)

    def _accumulate(self, k: int, accumulation: Accumulation, traced: TracedBody, over_space: Substitute) -> Tensor:
        space, reduced = self._space, self._reduced[k]
        kept = [loop for loop in self._indexings[k].loops if loop is not None]

        total = None
        if scalars := factors_of(accumulation):
            total = contract_factors(space, [self._factor(x, traced, over_space) for x in scalars], kept, reduced)
        if total is None:
            total = reduce_terms(space, accumulation.monoid, over_space(accumulation.term), kept, reduced)
        initial = self._contents(k)
        return with_initial(accumulation.monoid, initial, reshape(total, initial.shape))

    def _factor(self, scalar: Tensor, traced: TracedBody, over_space: Substitute) -> Factor:
        """Converts an input, or subtracts its zero point, before a sliding window repeats its elements."""
        parameter, *others = traced.parameters_of(scalar) or [None]
        if not others and parameter in traced.elements:
            source = traced.elements.index(parameter)
            if self._space.slides(self._indexings[source]):
                computed = traced.evaluator(lambda _: self._contents(source))(scalar)
                return Factor(self._space.view(computed, self._indexings[source]), is_window=True)
        return Factor(over_space(scalar))

    def _run_in_loops(self, body: Body, ordered: Sequence[int], parallel: Sequence[int] = ()) -> list[Tensor]:
        """Makes real loops of those that are `parallel` or `ordered`. Each iteration covers all others at once."""
        space, name = self._space, self._context.op.name
        memrefs = [x if isinstance(x, MemRef) else MemRef.of(x) for x in self._operands]

        def iterate(counters: dict[int, Tensor]) -> None:
            indices = [
                as_tensor(counters[loop]) if loop in counters else space.index(loop) for loop in range(space.rank)
            ]
            known = [folded(index) for index in indices]
            places = [[evaluate(result, known) for result in indexing.map.results] for indexing in self._indexings]
            elements = [memref.load(place, name) for memref, place in zip(memrefs, places, strict=True)]
            for k, result in zip(self._outputs, body(indices, elements), strict=True):
                memrefs[k].store(places[k], result, name)

        def nest(counters: dict[int, Tensor], loops: Sequence[int]) -> list[TracedValue]:
            if not loops:
                iterate(counters)
                return []
            loop, *inner = loops

            def step(index: Tensor, _: list[TracedValue]) -> list[TracedValue]:
                return nest(counters | {loop: index}, inner)

            return for_loop(self._context, space.sizes[loop], [], step, is_parallel=loop in parallel)

        nest({}, [*parallel, *ordered])
        return [memrefs[k].read(name) for k in self._outputs if isinstance(self._operands[k], Tensor)]


def _apply(traced: TracedBody, indices: Sequence[Tensor], elements: Sequence[Tensor]) -> list[Tensor]:
    values = dict(zip((*traced.indices, *traced.elements), (*indices, *elements), strict=True))
    compute = traced.evaluator(values.__getitem__)
    traced.state_checks(compute)
    return [compute(result) for result in traced.results]
