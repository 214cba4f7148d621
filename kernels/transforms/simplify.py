"""Folds what the ranges of integers decide, merges equal nodes, and stops carrying what a region never changes.

So the bounds checks of affine accesses vanish, and with them their Puts into fault records. Outside regions only
scalars are touched, since a run times tensor work even if it is on constants.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from kernels.primitives.dtypes import BOOL, DType
from kernels.primitives.nodes import AsIndex, Case, Constant, Graph, Loop, Map, Node, Put, Reshape, Restride, Result
from kernels.reference import operations
from kernels.transforms.forms import Form
from kernels.transforms.induction import LoopDraft
from kernels.transforms.ranges import Ranges, Scope, bounds_of, unaliased
from kernels.transforms.rebuild import Rebuilder, needed, without_dead_nodes


def simplified(graph: Graph, fuse: bool) -> Graph:
    return without_dead_nodes(_Simplifier(graph, None, fuse).rebuild())


class _Simplifier(Rebuilder):
    def __init__(self, old: Graph, scope: Scope | None, fuse: bool) -> None:
        """`scope` is None for the outermost graph."""
        super().__init__(old)
        self._is_region, self._fuse = scope is not None, fuse
        scope = scope or Scope()
        self._ranges = Ranges(self.nodes, scope.depth, scope.facts)
        self._given = dict(zip(old.inputs, scope.inputs, strict=False))
        self._inputs: dict[int, int] = {}
        self._seen: dict[Node, int] = {}
        self._by_form: dict[tuple[Form, DType], int] = {}  # This has the first scalar of each value.
        # Each old Loop and Case has the new numbers of the results that it still gives, and the values of the others.
        self._results: dict[int, tuple[list[int], dict[int, int]]] = {}

    def rewrite(self, position: int, node: Node) -> int:
        primitive = node.primitive
        if node.is_input:
            new = self._inputs[position] = super().add(node)
            if form := self._given.get(position):
                self._ranges.forms[new] = form
            return new if not form or form.terms or node.shape else self.constant(form.constant, node.dtype)
        if isinstance(primitive, Loop):
            return self._loop(position, node, primitive)
        if isinstance(primitive, Case):
            return self._case(position, node, primitive)
        if isinstance(primitive, Result):
            numbers, finals = self._results[self.old.nodes[position].operands[0]]
            if primitive.number in finals:
                return finals[primitive.number]
            return super().add(node._replace(primitive=Result(numbers.index(primitive.number))))
        return self.add(node)

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        inputs[:] = [self._inputs[k] for k in self.old.inputs]

    def add(self, node: Node) -> int:
        primitive, is_scalar = node.primitive, math.prod(node.shape) == 1
        if not (is_scalar or self._is_region):
            return super().add(node)
        if isinstance(primitive, (Reshape, AsIndex)):
            source = unaliased(self.nodes, node.operands[0])
            if self.nodes[source].shape == node.shape:
                return source
            node = Node(Reshape(), (source,), node.shape, node.dtype)
        if isinstance(primitive, Put):
            is_skipped = self._ranges.form(node.operands[1]).interval()[1] < 0
            return node.operands[0] if is_skipped else super().add(node)
        is_cheap = is_scalar or primitive.is_view or not node.operands or bounds_of(node.dtype)
        if not (is_cheap or self._fuse):  # Op by op, each op keeps its time.
            return self._folded(node)
        if node not in self._seen:
            self._seen[node] = self._folded(node)
        return self._seen[node]

    def _folded(self, node: Node) -> int:
        ranges, is_map = self._ranges, isinstance(node.primitive, Map)
        if node.function == "select" and (value := ranges.form(node.operands[0]).value) is not None:
            return node.operands[1 if value else 2]
        if not node.operands or not bounds_of(node.dtype) or 0 in node.shape:
            return super().add(node)
        operands = [self.nodes[k] for k in node.operands]
        known = [x.primitive.value for x in operands if isinstance(x.primitive, Constant) and bounds_of(x.dtype)]
        if is_map and not node.shape and len(known) == len(operands):
            return self.constant(operations.compute(node, known), node.dtype)
        position = super().add(node)
        form = ranges.form(position)
        if not form.terms and (not node.shape or (is_map and node.dtype == BOOL)):
            return self._splat(form.constant, node)
        for k, operand in zip(node.operands if is_map else (), operands, strict=False):
            if operand.dtype == node.dtype and ranges.form(k) == form:
                return k
        return position if node.shape else self._by_form.setdefault((form, node.dtype), position)

    def _splat(self, value: int, like: Node) -> int:
        scalar = self.constant(value, like.dtype)
        if not like.shape:
            return scalar
        return self.add(Node(Restride((0,) * len(like.shape), 0), (scalar,), like.shape, like.dtype))

    def _region(self, graph: Graph, scope: Scope) -> Graph:
        return _Simplifier(graph, scope, self._fuse).rebuild()

    def _loop(self, position: int, node: Node, loop: Loop) -> int:
        draft = LoopDraft(self, self._ranges, loop, node.operands)
        draft.find_count()
        while True:
            draft.body = self._region(
                draft.body, self._ranges.loop_scope(draft.count, draft.go, len(draft.firsts), draft.captured)
            )
            # What no longer changes may decide more, as a flag does that would have ended the loop at a fault.
            has_invariants = _capture_invariants(draft)
            if not (draft.find_count() or has_invariants):
                break
        draft.drop_induction_variables()
        (draft.body,), draft.captured = _without_unused_inputs([draft.body], draft.captured)
        self._results[position] = draft.numbers, draft.finals
        return super().add(Node(replace(loop, body=draft.body), draft.operands, node.shape, node.dtype))

    def _case(self, position: int, node: Node, case: Case) -> int:
        selector, *captured = node.operands
        branches = list(map(self._region, case.branches, self._ranges.branch_scopes(len(case.branches), node.operands)))
        given = [dict(zip(branch.inputs, captured, strict=True)) for branch in branches]
        numbers, finals = list(range(len(branches[0].outputs))), dict[int, int]()
        for number in list(numbers):
            sources = {outer.get(branch.outputs[number]) for branch, outer in zip(branches, given, strict=True)}
            source = sources.pop()
            if source is not None and not sources and len(numbers) > 1:
                numbers.remove(number)
                finals[number] = source
        branches = [replace(branch, outputs=[branch.outputs[number] for number in numbers]) for branch in branches]
        branches, captured = _without_unused_inputs(branches, captured)
        self._results[position] = numbers, finals
        return super().add(Node(Case(tuple(branches)), (selector, *captured), node.shape, node.dtype))


def _capture_invariants(draft: LoopDraft) -> bool:
    """Stops carrying the values that the body gives back as they are, and says whether it computes with any."""
    captured = []
    for index in reversed(range(len(draft.firsts))):
        parameter = draft.body.inputs[1 + index]
        if draft.body.outputs[1 + index] == parameter and draft.stop_carrying(index, draft.firsts[index]):
            captured.append(parameter)
    if not captured:
        return False
    is_needed = needed(draft.body, draft.body.outputs)
    return any(is_needed[k] for k in captured)


def _without_unused_inputs(regions: Sequence[Graph], captured: Sequence[int]) -> tuple[list[Graph], list[int]]:
    """Drops the dead nodes of some regions, and the captured values that none of them uses."""
    uses = [needed(each, [*each.outputs, *(k for stage in each.stages for k in stage.results)]) for each in regions]
    own = len(regions[0].inputs) - len(captured)
    kept = [
        index
        for index in range(len(captured))
        if any(is_used[each.inputs[own + index]] for each, is_used in zip(regions, uses, strict=True))
    ]
    trimmed = [
        replace(each, inputs=each.inputs[:own] + [each.inputs[own + index] for index in kept]) for each in regions
    ]
    return list(map(without_dead_nodes, trimmed)), [captured[index] for index in kept]
