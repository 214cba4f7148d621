"""Builds a replacement: its ops, their regions, and the change of uses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ir.analysis.effects import is_erasable
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.module import NameCounts, clone_tree
from ir.rewriting.edit import Edit
from ir.rewriting.survey import Survey

Infer = Callable[[Op], list[Type]]


class Builder:
    """A Builder inserts new ops one after another, starting just after the root, as MLIR's `PatternRewriter` does."""

    def __init__(self, root: Op, survey: Survey, infer: Infer, taken: NameCounts) -> None:
        self.root, self.survey = root, survey
        self.edit = Edit(survey.module)
        self.replaced: dict[Op, Sequence[Value | None]] = {}
        self._infer, self._taken = infer, taken
        self._location_source = root  # whose location and control inputs new ops take
        self._insertion_point: Op | Block = (
            root  # the op that the next one follows, or a block of a new op that it ends
        )
        self._named = 0  # how many of the added ops have their names

    def create(
        self,
        name: str,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute] = {},
        types: Sequence[Type] | None = None,
    ) -> Op:
        op = Op(name, operands, attributes)
        op.definition = self.edit.module.lookup(name)
        op.location, op.controls = self._location_source.location, self._location_source.controls
        self._insert(op)
        for type in self._infer(op) if types is None else types:
            op.add_result(type)
        return op

    def move_after(self, op: Op) -> None:
        self._insertion_point = self._location_source = op

    @contextmanager
    def beside(self, op: Op) -> Iterator[None]:
        """Moves the insertion point to just after another op, until the block ends."""
        outer = self._insertion_point, self._location_source
        self.move_after(op)
        yield
        self._insertion_point, self._location_source = outer

    @contextmanager
    def region(self, op: Op, types: Sequence[Type] = ()) -> Iterator[list[Value]]:
        """Gives a new op a region, and inserts there until the block ends. It yields the region's arguments."""
        outer, block = self._insertion_point, op.add_region().add_block()
        self._insertion_point = block
        yield [block.add_argument(Value(type)) for type in types]
        self._insertion_point = outer

    def inline(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Copies a block's ops, and returns what its terminator would have yielded."""
        ops: dict[Op, Op] = {}
        values: dict[Value, Value] = {}
        *body, terminator = block
        for op in body:
            self._insert(clone_tree(op, ops, values))
        for value in values.values():
            value.name = ""
        values.update(zip(block.arguments, arguments, strict=True))
        anchor = self._insertion_point if isinstance(self._insertion_point, Op) else self._insertion_point.region.parent
        for old, new in ops.items():
            new.place_after(anchor)
            new.set_operands(values.get(operand, operand) for operand in old.operands)
        return [values.get(operand, operand) for operand in terminator.operands]

    def replace(self, op: Op, values: Sequence[Value | None]) -> None:
        """Erases `op`, and gives the uses of its results to `values`."""
        edit, syntax = self.edit, self.edit.module.syntax
        if is_known_by_name(op, self.survey):
            if not any(value and value.producer in edit.added[self._named :] for value in values):
                values = [self._identity(value) if value else None for value in values]
        if len(edit.added) > self._named:
            syntax.name_replacement(edit.added[self._named :], op, values, self._taken)
            self._named = len(edit.added)
        for old, new in zip(op.results, values, strict=True):
            if new:
                edit.replace_uses(old, new)
        edit.erase(op)
        self.replaced[op] = values

    def erase_unused(self) -> None:
        """Erases the ops that the step made and did not use, or left unused, if they have no effects."""
        edit = self.edit
        kept = {value.producer for values in self.replaced.values() for value in values if value}
        candidates = [*edit.added, *(producer for op in edit.erased for producer in _producers(op))]
        while candidates:
            op = candidates.pop()
            if not op.is_used and op not in kept and op.is_live and is_erasable(op):
                if not edit.module.syntax.is_awaited(op):
                    edit.erase(op)
                    candidates += _producers(op)

    def _identity(self, value: Value) -> Value:
        """Makes a node that only carries the name of a replaced one."""
        return self.create("tf.Identity", [value], types=[value.type]).results[0]

    def _insert(self, op: Op) -> None:
        if isinstance(self._insertion_point, Op):
            self.edit.add(op, after=self._insertion_point)
            self._insertion_point = op
        else:
            op.place_after(self._insertion_point.region.parent)
            self._insertion_point.append(op)


def is_known_by_name(op: Op, survey: Survey) -> bool:
    """Says whether an op is a GraphDef node that is an output, or that is ordered by control inputs."""
    return op.is_node and (bool(op.controls) or not op.is_used or survey.module.syntax.is_awaited(op))


def _producers(op: Op) -> list[Op]:
    members = op.walk() if op.regions else (op,)
    return [operand.producer for member in members for operand in member.operands if operand.producer]
