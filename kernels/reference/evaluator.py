"""Evaluates a graph with its loops and branches. Puts work in place, and a parallel loop's iterations run at once."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernels.primitives.dtypes import I64, Array, Shape, Unsupported
from kernels.primitives.nodes import Case, Graph, Loop, Put, Result
from kernels.reference import lanes as batched
from kernels.reference.lanes import Buffer, Lanes, element_at, lane_axes, select
from kernels.reference.plans import Plan, Step, lane_size
from kernels.runtime.cancellation import raise_if_cancelled

Value = Array | Buffer
_MOST_ELEMENTS = 1 << 17  # A value has at most so many in all the lanes together, unless it has more in one.


class Evaluator:
    """An Evaluator never changes an array that it is given. Only a Put makes a `Buffer`, and views of one are copied.

    If it `runs_last_alone`, the last iteration of a parallel loop comes after the others, as it does in the program.
    """

    def __init__(self, most_steps: int | None = None, runs_last_alone: bool = False) -> None:
        self._most_steps, self._steps = most_steps, 0
        self._runs_last_alone = runs_last_alone
        self._plans: dict[Graph, Plan] = {}
        self._lane_sizes: dict[Loop, int] = {}

    def begin_stage(self, number: int) -> None:
        """Is called before each stage that has a number."""

    def end_stage(self, number: int, repeats: int, results: Callable[[], list[Array]]) -> None:
        """Is called once the stage has run in `repeats` lanes. `results` reads those of the last."""

    def outputs(self, graph: Graph, inputs: Sequence[Array]) -> list[Array]:
        self._plans[graph] = Plan(graph, keeps_results=True)
        with np.errstate(all="ignore"):
            return _arrays(self._run(graph, inputs, Lanes()), _shapes(graph, graph.outputs), Lanes())

    def results(self, primitive: Loop | Case, operands: list[Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            return _arrays(self._control(primitive, list(operands), Lanes()), _result_shapes(primitive), Lanes())

    def _run(self, graph: Graph, inputs: Sequence[Value], lanes: Lanes) -> list[Value]:
        if graph not in self._plans:
            self._plans[graph] = Plan(graph, keeps_results=False)
        plan = self._plans[graph]
        values = plan.constants.copy()
        for position, value in zip(graph.inputs, inputs, strict=True):
            values[position] = value
        for stage, steps, unneeded in plan.stages:
            if stage.number is not None:
                self.begin_stage(stage.number)
            for step in steps:
                operands = [values[k] for k in step.node.operands]
                if step.shortcut and Buffer not in map(type, operands):
                    values[step.position] = step.shortcut(*operands)
                else:
                    values[step.position] = self._compute(step, operands, lanes)
            if stage.number is not None:
                self.end_stage(stage.number, lanes.active, partial(_in_last_lane, graph, values, stage.results, lanes))
            for position in unneeded:
                values[position] = None
        outputs = [values[k] for k in graph.outputs]
        for number, value in enumerate(outputs):
            if isinstance(value, Buffer) and any(value is earlier for earlier in outputs[:number]):
                outputs[number] = value.read(graph.nodes[graph.outputs[number]].shape, lanes).copy()
        return outputs

    def _compute(self, step: Step, operands: list[Any], lanes: Lanes) -> Value | list[Value]:
        primitive = step.node.primitive
        if primitive.is_alias or isinstance(primitive, Result):
            value: Value = operands[0][primitive.number] if isinstance(primitive, Result) else operands[0]
            return value
        if step.is_one_access and not lanes.shape and Buffer not in map(type, operands[1:]):
            x, offset = operands[0], operands[1].item()
            if not isinstance(primitive, Put):
                return element_at(x, offset)
            if isinstance(x, Buffer) and 0 in step.consumed:
                x.put_one(primitive.body, offset, operands[2])
                return x
        arrays = _arrays(operands, step.shapes, lanes)
        if isinstance(primitive, Put):
            target = operands[0]
            if not (isinstance(target, Buffer) and 0 in step.consumed):
                target = Buffer(arrays[0], step.node.shape)
            target.put(primitive.body, arrays[1], arrays[2], step.shapes[1], lanes)
            return target
        if not isinstance(primitive, (Loop, Case)):
            lent = [array for array, operand in zip(arrays, operands, strict=True) if isinstance(operand, Buffer)]
            return _detached(batched.compute(step.node, arrays, step.shapes), lent)
        owned = range(2, 2 + primitive.carried_count) if isinstance(primitive, Loop) else range(1, len(operands))
        given = [operands[k] if k in owned and k in step.consumed else array for k, array in enumerate(arrays)]
        lent = [
            x for x, operand in zip(given, operands, strict=True) if isinstance(operand, Buffer) and x is not operand
        ]
        return [_detached(result, lent) for result in self._control(primitive, given, lanes)]

    def _control(self, primitive: Loop | Case, operands: list[Any], lanes: Lanes) -> list[Value]:
        if isinstance(primitive, Case):
            return self._case(primitive, operands[0], operands[1:], lanes)
        count, go, *rest = operands
        carried = rest[: primitive.carried_count]
        # A Take would otherwise flatten a strided view anew in each iteration.
        captured = [np.asarray(x, order="C")[()] for x in rest[primitive.carried_count :]]
        done = 0
        if primitive.is_parallel:
            done = self._at_once(primitive, np.where(go, count, 0), carried, captured, lanes)
        return self._in_turn(primitive, done, count[()], go[()], carried, captured, lanes)

    def _case(self, case: Case, numbers: Array, operands: list[Value], lanes: Lanes) -> list[Value]:
        if not numbers.ndim:
            return self._run(case.branches[int(numbers)], operands, lanes)
        results: list[Value] | None = None
        for number, branch in enumerate(case.branches):
            if (taking := lanes.where(numbers == number)).active:
                own = self._run(branch, operands, taking)
                results = own if results is None else _merged(own, results, _result_shapes(case), taking)
        assert results is not None
        return results

    def _in_turn(
        self, loop: Loop, first: int, count: Array, go: Any, carried: list[Value], captured: list[Array], lanes: Lanes
    ) -> list[Value]:
        """Runs the iterations from `first` one after another. A lane that is done waits for the others."""
        going = lanes
        number: Any = I64.type(first)
        while True:
            goes = go & (number < count)
            if goes.ndim:
                going = going.where(goes)
            if not (going.active if goes.ndim else goes):
                return carried
            self._count_step()
            go, *results = self._run(loop.body, [number, *carried, *captured], going)
            if isinstance(go, Buffer):
                go = go.read((), lanes)
            carried = results if going is lanes else _merged(results, carried, _result_shapes(loop), going)
            number += 1

    def _at_once(self, loop: Loop, counts: Array, carried: list[Value], captured: list[Array], lanes: Lanes) -> int:
        """Runs the first iterations of a parallel loop in lanes, updates `carried`, and returns how many it ran."""
        if loop not in self._lane_sizes:
            self._lane_sizes[loop] = lane_size(loop)
        depth, body = len(lanes.shape), loop.body
        chunk = _MOST_ELEMENTS // (math.prod(lanes.shape) * self._lane_sizes[loop])
        stop = int((counts if lanes.mask is None else np.where(lanes.mask, counts, 0)).max())
        if self._runs_last_alone and not depth:
            stop -= 1
        if min(chunk, stop) < 2:
            return 0
        shapes = _shapes(body, body.inputs[1:])
        buffers = [x if isinstance(x, Buffer) else Buffer(x, shape) for x, shape in zip(carried, shapes, strict=False)]
        private = [buffer for buffer in buffers if not buffer.is_shared]
        for buffer in private:
            buffer.spread(lanes)
            buffer.is_shared = True
        widened = [
            np.expand_dims(x, depth) if lane_axes(x, shape) else x
            for x, shape in zip(captured, shapes[len(carried) :], strict=True)
        ]
        for start in range(0, stop, chunk):
            self._count_step()
            numbers = np.arange(start, min(start + chunk, stop), dtype=I64).reshape((1,) * depth + (-1,))
            inner = lanes.nested(numbers.size).where(numbers < counts[..., None])
            self._run(body, [numbers, *buffers, *widened], inner)
        for buffer in private:
            buffer.is_shared = False
        carried[:] = buffers
        return stop

    def _count_step(self) -> None:
        raise_if_cancelled()
        self._steps += 1
        if self._most_steps is not None and self._steps > self._most_steps:
            raise Unsupported(f"it needs a value that is still looping after {self._most_steps:,} iterations")


def _shapes(graph: Graph, positions: Sequence[int]) -> list[Shape]:
    return [graph.nodes[k].shape for k in positions]


def _result_shapes(primitive: Loop | Case) -> list[Shape]:
    if isinstance(primitive, Loop):
        return _shapes(primitive.body, primitive.body.outputs[1:])
    return _shapes(primitive.branches[0], primitive.branches[0].outputs)


def _arrays(values: Sequence[Value], shapes: Sequence[Shape], lanes: Lanes) -> list[Array]:
    return [
        x.read(shape, lanes) if isinstance(x, Buffer) else np.asarray(x)
        for x, shape in zip(values, shapes, strict=True)
    ]


def _in_last_lane(graph: Graph, values: list[Value], positions: Sequence[int], lanes: Lanes) -> list[Array]:
    shapes = _shapes(graph, positions)
    arrays = _arrays([values[k] for k in positions], shapes, lanes)
    return [lanes.last_of(x, shape) if lanes.shape else x for x, shape in zip(arrays, shapes, strict=True)]


def _detached(value: Value, lent: Sequence[Array]) -> Value:
    """Copies a value if it may be a view of a buffer, since that can change later."""
    if not isinstance(value, Buffer) and any(np.may_share_memory(value, array) for array in lent):
        return value.copy()
    return value


def _merged(new: Sequence[Value], old: Sequence[Value], shapes: Sequence[Shape], lanes: Lanes) -> list[Value]:
    """Takes `new` in the active lanes and `old` in the others. In one buffer, the Puts have seen to that already."""
    merged: list[Value] = []
    for a, b, shape in zip(new, old, shapes, strict=True):
        if a is not b and lanes.mask is not None:
            on_true, on_false = _arrays([a, b], [shape, shape], lanes)
            array = select(lanes.mask, on_true, on_false, shape)
            a = Buffer(array, shape) if isinstance(a, Buffer) else array
        merged.append(a)
    return merged
