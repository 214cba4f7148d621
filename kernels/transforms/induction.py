"""Turns a `while` loop that counts into a counted loop.

A carried integer that grows by an invariant step becomes `first + counter * step`. A test in `go` that compares such a
value with an invariant bound becomes the loop's count, but only if the value cannot wrap around before the test fails.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kernels.primitives.dtypes import BOOL, I64, DType
from kernels.primitives.nodes import PLACEHOLDER, RESHAPE, Graph, Loop, Node, Result
from kernels.transforms.forms import Form
from kernels.transforms.ranges import Ranges, bounds_of, unaliased
from kernels.transforms.rebuild import Rebuilder, needed

_U64 = np.dtype(np.uint64)
_LONGEST = 2**62  # No loop gets as far as this, so a count need not be exact beyond it.
_SMALL = 2**60  # Sums of a few such numbers do not wrap.


class LoopDraft:
    """A LoopDraft is a Loop that is being rewritten. Its operands are positions in `outer`, which `ranges` is of."""

    def __init__(self, outer: Rebuilder, ranges: Ranges, loop: Loop, operands: tuple[int, ...]) -> None:
        self._outer, self._ranges = outer, ranges
        self.body = loop.body
        self.count, self.go, *rest = operands
        self.firsts, self.captured = rest[: loop.carried_count], rest[loop.carried_count :]
        self.numbers = list(range(loop.carried_count))  # Each carried value had this number at first.
        self.finals: dict[int, int] = {}  # Those that are no longer carried have their last values here, by number.
        self._steps: dict[int, int] = {}  # The induction variables have their steps here, by number.

    @property
    def operands(self) -> tuple[int, ...]:
        return (self.count, self.go, *self.firsts, *self.captured)

    def find_count(self) -> bool:
        """Rewrites the induction variables and the tests on them, and says whether there were any."""
        has_variables = self._substitute()
        return self._bound_count() or has_variables

    def drop_induction_variables(self) -> None:
        """Works out their last values, if the count is exact. One stays if nothing else is carried."""
        if not always_goes_on(self.body):
            return
        outer = self._outer
        for number in [number for number in self.numbers if number in self._steps]:
            index = self.numbers.index(number)
            trips = outer.apply("maximum", self.count, outer.constant(0, I64))
            self.stop_carrying(index, _after(outer, self.firsts[index], self._steps[number], trips))

    def stop_carrying(self, index: int, final: int) -> bool:
        """Has the body see a carried value's first value throughout, unless no other is carried. Says if it did."""
        if len(self.numbers) == 1:  # A Loop with no results would be dead, and its ops would have no times.
            return False
        inputs, outputs = list(self.body.inputs), list(self.body.outputs)
        inputs.append(inputs.pop(1 + index))
        del outputs[1 + index]
        self.body = replace(self.body, inputs=inputs, outputs=outputs)
        self.captured.append(self.firsts.pop(index))
        self.finals[self.numbers.pop(index)] = final
        return True

    def _substitute(self) -> bool:
        body, varying, found = self.body, self._varying(), dict[int, int]()
        for index, number in enumerate(self.numbers):
            if number not in self._steps and (step := self._step_of(index, varying)) is not None:
                found[index] = self._steps[number] = step
        if found:
            self.body = _Substitution(body, list(found)).rebuild()
            self.captured += [k for index, step in found.items() for k in (self.firsts[index], step)]
        return bool(found)

    def _varying(self) -> set[int]:
        """Returns the nodes of the body that cannot be computed before the loop."""
        varying = set(self.body.inputs[: 1 + len(self.firsts)])
        for position, node in enumerate(self.body.nodes):
            if isinstance(node.primitive, Result) or not varying.isdisjoint(node.operands):
                varying.add(position)
        return varying

    def _step_of(self, index: int, varying: set[int]) -> int | None:
        nodes, parameter = self.body.nodes, self.body.inputs[1 + index]
        position, amounts = unaliased(nodes, self.body.outputs[1 + index]), []
        if not _is_counter_type(nodes[parameter]):
            return None
        while position != parameter:
            function, operands = nodes[position].function, nodes[position].operands
            if function == "add" and operands[0] not in varying:
                operands = operands[::-1]
            if function not in ("add", "subtract") or operands[1] in varying:
                return None
            amounts.append((function, operands[1]))
            position = unaliased(nodes, operands[0])
        step = self._outer.constant(0, nodes[parameter].dtype)
        for function, amount in amounts:
            step = self._outer.apply(function, step, self._at_start(amount))
        return step if amounts else None

    def _at_start(self, position: int) -> int:
        """Computes before the loop what a scalar is in the first iteration. It depends on no carried value."""
        body, outer = self.body, self._outer
        moved = dict(zip(body.inputs[1 + len(self.firsts) :], self.captured, strict=True))
        moved[body.inputs[0]] = outer.constant(0, I64)
        for k, is_needed in enumerate(needed(body, [position])):
            if is_needed and k not in moved:
                moved[k] = outer.add(body.nodes[k]._replace(operands=tuple(moved[j] for j in body.nodes[k].operands)))
        return _scalar(outer, moved[position])

    def _bound_count(self) -> bool:
        outer, tests, others = self._outer, [], []
        if not always_goes_on(self.body):
            varying = self._varying()
            for conjunct in _conjuncts(self.body, self.body.outputs[0]):
                trips = self._trips_allowed(conjunct, varying)
                if trips is None:
                    others.append(conjunct)
                else:
                    tests.append(trips)
        for trips in tests:
            self.count = outer.apply("minimum", self.count, trips)
        if tests:
            self.body = _with_go(self.body, others)
        if not others:
            self.count = outer.apply("select", self.go, self.count, outer.constant(0, I64))
            self.go = outer.constant(True, BOOL)
        return bool(tests)

    def _trips_allowed(self, test: int, varying: set[int]) -> int | None:
        """Returns how many iterations run, if one does, until a comparison at the end of the body is false."""
        nodes, holds = self.body.nodes, True
        while nodes[test].function == "not":
            test, holds = unaliased(nodes, nodes[test].operands[0]), not holds
        function, operands = nodes[test].function, nodes[test].operands
        if function not in ("less", "less_equal", "equal") or not _is_counter_type(nodes[operands[0]]):
            return None
        moving, bound = operands if operands[0] in varying else operands[::-1]
        slope = None if bound in varying else self._slope(moving, varying)
        if not slope:
            return None
        outer, dtype = self._outer, nodes[bound].dtype
        half = 1 << (8 * dtype.itemsize - 1)
        slope = (slope + half) % (2 * half) - half
        start, stop = self._at_start(moving), self._at_start(bound)
        if function == "equal":
            if holds or abs(slope) != 1:
                return None
            distance = outer.apply("subtract", *((stop, start) if slope > 0 else (start, stop)))
            passed = _converted(outer, _converted(outer, distance, np.dtype(f"u{dtype.itemsize}")), _U64)
        else:
            is_upper_bound = (moving == operands[0]) == holds
            overshoot = abs(slope) - ((function == "less") == holds)
            if not slope or is_upper_bound != (slope > 0) or not self._has_room(stop, overshoot, is_upper_bound):
                return None
            forms = [self._ranges.form(start), self._ranges.form(stop), Form(slope)]
            if all(form.is_within(-_SMALL, _SMALL, self._ranges.facts) for form in forms):
                return _small_count(outer, start, stop, slope, overshoot)
            passed = _steps_to_pass(outer, start, stop, slope, overshoot)
        passed = outer.apply("minimum", passed, outer.constant(_LONGEST, _U64))
        return outer.apply("add", _converted(outer, passed, I64), outer.constant(1, I64))

    def _has_room(self, bound: int, overshoot: int, is_upper: bool) -> bool:
        """Says whether a value that passes the bound by `overshoot` is sure to fit in its type."""
        limits = bounds_of(self._outer.nodes[bound].dtype)
        assert limits
        passed = self._ranges.form(bound).shifted(overshoot if is_upper else -overshoot)
        return overshoot <= limits[1] and passed.is_within(*limits, self._ranges.facts)

    def _slope(self, position: int, varying: set[int]) -> int | None:
        """Returns the constant by which a scalar grows in each iteration, modulo the range of its type."""
        nodes, slopes = self.body.nodes, {self.body.inputs[0]: 1}
        for k, is_needed in enumerate(needed(self.body, [position])):
            if not is_needed or k not in varying or k in slopes:
                continue
            node = nodes[k]
            if not node.operands or not all(_is_counter_type(nodes[j]) for j in (k, *node.operands)):
                return None
            a, b = (slopes.get(j, 0) for j in (node.operands[0], node.operands[-1]))
            is_narrowed = node.dtype.itemsize <= nodes[node.operands[0]].dtype.itemsize
            factors = [j for j in node.operands if j not in varying] if node.function == "multiply" else []
            if node.primitive.is_alias or (node.function in ("convert", "bitcast") and is_narrowed):
                slopes[k] = a
            elif node.function in ("add", "subtract"):
                slopes[k] = a + b if node.function == "add" else a - b
            elif factors and (factor := self._ranges.form(self._at_start(factors[0])).value) is not None:
                slopes[k] = (a + b) * factor
            else:
                return None
        return slopes.get(position)


class _Substitution(Rebuilder):
    """A _Substitution computes some carried values from the counter, and captures the first value and step of each.

    They are still carried, by additions that nothing else uses, since the loop may end before its count.
    """

    def __init__(self, old: Graph, indices: list[int]) -> None:
        super().__init__(old)
        self._indices = indices
        self._counter = self.add(old.nodes[old.inputs[0]])
        self._added: dict[int, tuple[int, int, int]] = {}
        for position in (old.inputs[1 + index] for index in indices):
            node = old.nodes[position]
            self._added[position] = self.add(node), self.add(node), self.add(Node(PLACEHOLDER, (), (), node.dtype))

    def rewrite(self, position: int, node: Node) -> int:
        if position in self._added:
            _, first, step = self._added[position]
            return _after(self, first, step, self._counter)
        return self._counter if position == self.old.inputs[0] else self.add(node)

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        for index in self._indices:
            carried, first, step = self._added[self.old.inputs[1 + index]]
            inputs[1 + index], outputs[1 + index] = carried, _advanced(self, carried, step)
            inputs += [first, step]


def always_goes_on(body: Graph) -> bool:
    go = body.nodes[body.outputs[0]]
    return not go.operands and Ranges([go]).form(0).value == 1


def _with_go(body: Graph, conjuncts: list[int]) -> Graph:
    class Conjunction(Rebuilder):
        def finish(self, inputs: list[int], outputs: list[int]) -> None:
            outputs[0] = self.constant(True, BOOL)
            for conjunct in conjuncts:
                outputs[0] = self.apply("and", outputs[0], _scalar(self, self.moved[conjunct]))

    return Conjunction(body).rebuild()


def _conjuncts(graph: Graph, position: int) -> Iterator[int]:
    pending, seen = [position], set()
    while pending:
        if (position := unaliased(graph.nodes, pending.pop())) not in seen:
            seen.add(position)
            if graph.nodes[position].function == "and":
                pending += graph.nodes[position].operands
            else:
                yield position


def _is_counter_type(node: Node) -> bool:
    return node.dtype.kind in "iu" and math.prod(node.shape) == 1


def _steps_to_pass(graph: Rebuilder, start: int, stop: int, slope: int, overshoot: int) -> int:
    """Returns, as a u64, how many steps lead from `start` to no further than `overshoot` past `stop`."""
    wide = _U64 if graph.nodes[start].dtype == _U64 else I64
    start, stop = _converted(graph, start, wide), _converted(graph, stop, wide)
    last = graph.apply("add" if slope > 0 else "subtract", stop, graph.constant(overshoot, wide))
    low, high = (start, last) if slope > 0 else (last, start)
    distance = _converted(graph, graph.apply("subtract", high, low), _U64)
    steps = graph.apply("divide", distance, graph.constant(abs(slope), _U64))
    return graph.apply("select", graph.apply("less_equal", low, high, dtype=BOOL), steps, graph.constant(0, _U64))


def _small_count(graph: Rebuilder, start: int, stop: int, slope: int, overshoot: int) -> int:
    """Returns one more than `_steps_to_pass`, in signed arithmetic that ranges can follow, as for a tile's loop."""
    low, high = (_converted(graph, k, I64) for k in ((start, stop) if slope > 0 else (stop, start)))
    distance = graph.apply("add", graph.apply("subtract", high, low), graph.constant(overshoot + abs(slope), I64))
    count = distance if abs(slope) == 1 else graph.apply("divide", distance, graph.constant(abs(slope), I64))
    return graph.apply("maximum", count, graph.constant(1, I64))


def _after(graph: Rebuilder, first: int, step: int, trips: int) -> int:
    """Returns `first + trips * step`."""
    return _advanced(graph, first, graph.apply("multiply", _converted(graph, trips, graph.nodes[step].dtype), step))


def _advanced(graph: Rebuilder, value: int, amount: int) -> int:
    _, _, shape, dtype = graph.nodes[value]
    total = graph.apply("add", _scalar(graph, value), amount)
    return graph.add(Node(RESHAPE, (total,), shape, dtype)) if shape else total


def _scalar(graph: Rebuilder, position: int) -> int:
    node = graph.nodes[position]
    return graph.add(Node(RESHAPE, (position,), (), node.dtype)) if node.shape else position


def _converted(graph: Rebuilder, position: int, dtype: DType) -> int:
    return position if graph.nodes[position].dtype == dtype else graph.apply("convert", position, dtype=dtype)
