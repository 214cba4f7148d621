"""Finds a linear form for each integer and boolean in a graph, from the top down through its loops and branches.

A tensor has one form for all its elements. A result that may wrap around becomes a symbol of its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kernels.primitives.dtypes import BOOL, DType, is_integer, limits
from kernels.primitives.nodes import Arange, Constant, Graph, Loop, Map, Node, Reduce, Restride, regions_of
from kernels.reference import operations
from kernels.transforms.booleans import FALSE, TRUE, implications, logical
from kernels.transforms.forms import NO_FACTS, PER_ELEMENT, Facts, Form, Symbol, strided

_MOST_SCANNED = 1 << 16  # The elements of a larger constant are not looked at.


class Scope(NamedTuple):
    """A Scope is what is known on entering a region that lies in `depth` loops. `inputs` has None for the unknown."""

    inputs: Sequence[Form | None] = ()
    depth: int = 0
    facts: Facts = NO_FACTS


@cache
def bounds_of(dtype: DType) -> tuple[int, int] | None:
    """Returns the least and greatest value of an integer or boolean type, and None for any other."""
    if dtype != BOOL and not is_integer(dtype):
        return None
    low, high = limits(dtype)
    return int(low), int(high)


def unaliased(nodes: Sequence[Node], position: int) -> int:
    while nodes[position].primitive.is_alias:
        (position,) = nodes[position].operands
    return position


class Ranges:
    """Ranges works out forms when they are first asked for, so `nodes` may still grow."""

    def __init__(
        self, nodes: Sequence[Node], depth: int = 0, facts: Facts = NO_FACTS, base: Ranges | None = None
    ) -> None:
        self.nodes, self.depth, self.facts = nodes, depth, facts
        self.forms: dict[int, Form] = {}
        self._base = base  # It is of the same nodes, with fewer facts.
        self._inner: dict[int, list[Ranges]] = {}

    @staticmethod
    def of(graph: Graph, scope: Scope) -> Ranges:
        ranges = Ranges(graph.nodes, scope.depth, scope.facts)
        ranges.forms.update((k, form) for k, form in zip(graph.inputs, scope.inputs, strict=False) if form)
        return ranges

    def form(self, position: int) -> Form:
        forms, pending = self.forms, [position]
        while pending:
            if (k := pending[-1]) in forms:
                pending.pop()
            elif unknown := [operand for operand in self._sources(self.nodes[k]) if operand not in forms]:
                pending += unknown
            else:
                forms[pending.pop()] = self._derived(k)
        return forms[position]

    def bounds(self, form: Form) -> tuple[int, int]:
        return form.lowest(self.facts), form.highest(self.facts)

    def assuming(self, condition: int, is_true: bool = True) -> Ranges:
        """Returns the ranges at those elements where a boolean, or a number that is 0 or 1, has the given value."""
        facts, form = dict(self.facts), self.form(condition)
        for constant, terms in (TRUE.minus(form) if is_true else form, *form.implied(is_true)):
            facts[terms] = min(-constant, facts.get(terms, -constant))
        return Ranges(self.nodes, self.depth, facts, self)

    def at_least(self, position: int, limit: int) -> tuple[Form, Ranges]:
        """Returns the form of the elements that are `limit` or more, and the ranges that hold where they are."""
        node = self.nodes[position]
        if self._keeps_places(node):
            return self.at_least(node.operands[0], limit)
        if node.function in ("select", "maximum"):
            *condition, a, b = node.operands
            for kept, other, is_true in ((a, b, True), (b, a, False)):
                if self.form(other).interval()[1] < limit:
                    return (self.assuming(condition[0], is_true) if condition else self).at_least(kept, limit)
        return self.form(position), self

    def loop_scope(self, count: int, go: int, carried_count: int, captured: Sequence[int]) -> Scope:
        started = self.assuming(go) if self.form(go).terms else self
        form, ranges = started.at_least(count, 1)
        last = form.shifted(-1)
        counter = Symbol(0, max(last.highest(ranges.facts), 1), self.depth + 1, uppers=[(1, last)])
        return Scope([counter.form, *[None] * carried_count, *self._given(captured)], self.depth + 1, ranges.facts)

    def branch_scopes(self, count: int, operands: Sequence[int]) -> list[Scope]:
        selector, *captured = operands
        known = [self.assuming(selector, bool(number)) if count == 2 else self for number in range(count)]
        return [Scope(self._given(captured), self.depth, ranges.facts) for ranges in known]

    def inside(self, position: int) -> list[Ranges]:
        """Returns the ranges in each region of a Loop or a Case."""
        if position not in self._inner:
            primitive, operands, _, _ = self.nodes[position]
            regions = regions_of(primitive)
            if isinstance(primitive, Loop):
                scopes = [
                    self.loop_scope(
                        operands[0], operands[1], primitive.carried_count, operands[2 + primitive.carried_count :]
                    )
                ]
            else:
                scopes = self.branch_scopes(len(regions), operands)
            self._inner[position] = list(map(Ranges.of, regions, scopes))
        return self._inner[position]

    def _keeps_places(self, node: Node) -> bool:
        """Says whether a node is a view for which all that is said of an element holds of its operand's too."""
        primitive = node.primitive
        return primitive.is_alias or (primitive.is_view and math.prod(self.nodes[node.operands[0]].shape) == 1)

    def _given(self, captured: Sequence[int]) -> list[Form | None]:
        return [self.form(k) if bounds_of(self.nodes[k].dtype) else None for k in captured]

    def _sources(self, node: Node) -> Sequence[int]:
        """Returns the operands if the node's form follows from theirs."""
        follows = isinstance(node.primitive, Map) or (
            not self._base and (node.primitive.is_view or isinstance(node.primitive, Reduce))
        )
        return node.operands if follows and all(bounds_of(self.nodes[k].dtype) for k in node.operands) else ()

    def _derived(self, position: int) -> Form:
        node = self.nodes[position]
        operands = [self.forms[k] for k in self._sources(node)]
        is_scalar = math.prod(node.shape) == 1
        level = max((form.level for form in operands), default=self.depth) if is_scalar else PER_ELEMENT
        form = None
        if operands and isinstance(node.primitive, Map):
            form = self._mapped(node, operands)
            # A symbol is made anew only if the facts say more of its operands, as the facts may be about it.
            if not form and not (self._base and operands == [self._base.form(k) for k in node.operands]):
                form = self._bounded(node, operands, level)
        elif not self._base:
            form = self._moved(node, operands, level)
        if form:
            return form
        return self._base.form(position) if self._base else Symbol(*_limits(node), level).form

    def _moved(self, node: Node, operands: list[Form], level: int) -> Form | None:
        primitive = node.primitive
        if isinstance(primitive, Constant) and 0 < primitive.value.size <= _MOST_SCANNED:
            return Symbol(int(primitive.value.min()), int(primitive.value.max()), level).form
        if isinstance(primitive, Arange) and node.shape[0] - 1 <= _limits(node)[1]:
            return strided(0, node.shape, [1])
        if not operands:
            return None
        if isinstance(primitive, Reduce):
            return operands[0] if _is_idempotent(node, operands) else None
        if not isinstance(primitive, Restride):
            return operands[0]
        source = self.nodes[unaliased(self.nodes, node.operands[0])]
        if isinstance(source.primitive, Arange) and source.shape[0] - 1 <= _limits(node)[1]:
            return strided(primitive.offset, node.shape, primitive.strides)
        form = Form(operands[0].constant)
        for symbol, coefficient in operands[0].terms:  # The elements move, so what is said of each no longer holds.
            moved = Symbol(symbol.low, symbol.high, PER_ELEMENT) if symbol.level == PER_ELEMENT else symbol
            form = form.plus(moved.form, coefficient)
        return form

    def _mapped(self, node: Node, operands: list[Form]) -> Form | None:
        """Returns a Map's form, if the operands' symbols are enough for it."""
        function, a, b = node.function, operands[0], operands[-1]
        if function == "select":
            return operands[1] if a == TRUE or operands[1] == b else b if a == FALSE else None
        if function in ("less", "less_equal"):
            return self._is_at_most(a.minus(b).shifted(int(function == "less")))
        if function == "equal":
            low, high = self.bounds(a.minus(b))
            if low == high or not low <= 0 <= high:
                return TRUE if low == high == 0 else FALSE
            differs = logical("xor", a, b) if {*a.interval(), *b.interval()} <= {0, 1} else None
            return differs and TRUE.minus(differs)
        if function in ("minimum", "maximum"):
            low, high = self.bounds(a.minus(b) if function == "minimum" else b.minus(a))
            return a if high <= 0 else b if low >= 0 else None
        if node.dtype == BOOL and function != "convert":
            return logical(function, a, b)
        form = self._arithmetic(function, a, b)
        return form if form and form.is_within(*_limits(node), self.facts) else None

    def _is_at_most(self, form: Form) -> Form | None:
        """Decides `form <= 0`."""
        return TRUE if form.highest(self.facts) <= 0 else FALSE if form.lowest(self.facts) > 0 else None

    def _arithmetic(self, function: str, a: Form, b: Form) -> Form | None:
        match function:
            case "convert" | "bitcast":
                return a
            case "add":
                return a.plus(b)
            case "subtract":
                return a.minus(b)
            case "negate":
                return a.times(-1)
            case "multiply" if not (a.terms and b.terms):
                return b.times(a.constant) if b.terms else a.times(b.constant)
            case "shift_left" if not b.terms and 0 <= b.constant < 64:
                return a.times(1 << b.constant)
            case "divide" | "remainder" if not b.terms and (divisor := b.constant) > 0:
                if all(coefficient % divisor == 0 for _, coefficient in a.terms):
                    whole, rest = divmod(a.constant, divisor)
                    if not rest or a.lowest(self.facts) >= 0:
                        quotient = Form(whole, tuple((symbol, each // divisor) for symbol, each in a.terms))
                        return quotient if function == "divide" else Form(rest)
                if a.is_within(0, divisor - 1, self.facts):
                    return Form(0) if function == "divide" else a
        return None

    def _bounded(self, node: Node, operands: list[Form], level: int) -> Form | None:
        """Returns a new symbol for a Map, if its bounds are better than those of its type."""
        function = node.function
        if node.dtype == BOOL:
            symbol = Symbol(0, 1, level)
            symbol.implied = implications(function, operands[0], operands[-1])
            return symbol.form
        if function not in _BOUNDED:
            return None
        a, b = operands[-2:]
        (a_low, a_high), (b_low, b_high) = self.bounds(a), self.bounds(b)
        if a_low > a_high or b_low > b_high:  # The facts contradict each other, so the node never runs.
            return None
        lowers: list[tuple[int, Form]] = []
        uppers: list[tuple[int, Form]] = []
        if function == "select":
            low, high = min(a_low, b_low), max(a_high, b_high)
        elif function == "minimum":
            low, high, uppers = min(a_low, b_low), min(a_high, b_high), [(1, a), (1, b)]
        elif function == "maximum":
            low, high, lowers = max(a_low, b_low), max(a_high, b_high), [(1, a), (1, b)]
        elif function == "multiply":
            products = [x * y for x in (a_low, a_high) for y in (b_low, b_high)]
            low, high = min(products), max(products)
        elif function == "and" and max(a_low, b_low) >= 0:
            low, high = 0, min(high for low, high in ((a_low, a_high), (b_low, b_high)) if low >= 0)
        elif function == "remainder" and b_low > 0:
            low, high = max(min(a_low, 0), 1 - b_high), min(max(a_high, 0), b_high - 1)
            uppers = [(1, a)] if a_low >= 0 else []
        elif function == "divide" and b_low > 0:
            quotients = [abs(x) // y * (1 if x > 0 else -1) for x in (a_low, a_high) for y in (b_low, b_high)]
            low, high = min(quotients), max(quotients)
            if a_low >= 0 and b_low == b_high:
                lowers, uppers = [(b_low, a.shifted(1 - b_low))], [(b_low, a)]
        elif function.startswith("shift_right") and min(a_low, b_low) >= 0 and a_high <= _limits(node)[1] // 2:
            low, high = a_low >> b_high, a_high >> b_low
        else:
            return None
        least, most = _limits(node)
        return Symbol(low, high, level, lowers, uppers).form if least <= low <= high <= most else None


_BOUNDED = (
    *("select", "minimum", "maximum", "multiply", "and", "remainder", "divide"),
    *("shift_right_logical", "shift_right_arithmetic"),
)


def _limits(node: Node) -> tuple[int, int]:
    bounds = bounds_of(node.dtype)
    assert bounds, "only integers and booleans have forms"
    return bounds


def _is_idempotent(reduction: Node, operands: list[Form]) -> bool:
    """Says whether all that a Reduce combines is one constant, which combines with itself to give itself."""
    if len(operands) != 2 or operands[0] != operands[1] or operands[0].terms:
        return False
    value = np.asarray(operands[0].constant, reduction.dtype)
    return bool(operations.compute(reduction._replace(shape=()), [value.reshape(1), value]) == value)
