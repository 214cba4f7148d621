"""Making a replacement: its ops, their regions, and the change of uses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ir.analysis.effects import is_erasable
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.module import Taken, clone_tree
from ir.rewriting.edit import Edit
from ir.rewriting.survey import Survey

Infer = Callable[[Op], list[Type]]


class Builder:
    """New ops go one after another, starting just after the root."""

    def __init__(self, root: Op, survey: Survey, infer: Infer, taken: Taken) -> None:
        self.root, self.survey = root, survey
        self.edit = Edit(survey.module)
        self.replaced: dict[Op, Sequence[Value | None]] = {}
        self._infer, self._taken = infer, taken
        self._model = root  # whose location and control inputs new ops take
        self._cursor: Op | Block = root  # the op that the next one follows, or a block of a new op that it ends
        self._named = 0  # how many of the added ops have their names

    def create(
        self,
        name: str,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute] = {},
        types: Sequence[Type] | None = None,
    ) -> Op:
        op = Op(name, operands, attributes)
        op.location, op.controls = self._model.location, self._model.controls
        self._insert(op)
        for type in self._infer(op) if types is None else types:
            op.add_result(type)
        return op

    def move_after(self, op: Op) -> None:
        self._cursor = self._model = op

    @contextmanager
    def beside(self, op: Op) -> Iterator[None]:
        """Build just after another op for a while."""
        outer = self._cursor, self._model
        self.move_after(op)
        yield
        self._cursor, self._model = outer

    @contextmanager
    def region(self, op: Op, types: Sequence[Type] = ()) -> Iterator[list[Value]]:
        """Give a new op a region, and build in it for a while. Yields its arguments."""
        outer, block = self._cursor, op.add_region().add_block()
        self._cursor = block
        yield [block.add_argument(Value(type)) for type in types]
        self._cursor = outer

    def inline(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Copy a block's ops, and give what its terminator would have yielded."""
        ops: dict[Op, Op] = {}
        values: dict[Value, Value] = {}
        *body, terminator = block
        for op in body:
            self._insert(clone_tree(op, ops, values))
        for value in values.values():
            value.name = ""
        values.update(zip(block.arguments, arguments, strict=True))
        anchor = self._cursor if isinstance(self._cursor, Op) else self._cursor.region.parent
        for old, new in ops.items():
            new.place_after(anchor)
            new.set_operands(values.get(operand, operand) for operand in old.operands)
        return [values.get(operand, operand) for operand in terminator.operands]

    def replace(self, op: Op, values: Sequence[Value | None]) -> None:
        """Erase `op`, and give the uses of its results to `values`."""
        edit, syntax = self.edit, self.edit.module.syntax
        if is_known_by_name(op, self.survey):
            if not any(value and value.producer in edit.added[self._named :] for value in values):
                values = [v and self.create("tf.Identity", [v], types=[v.type]).results[0] for v in values]
        if len(edit.added) > self._named:
            syntax.name_replacement(edit.added[self._named :], op, values, self._taken)
            self._named = len(edit.added)
        for old, new in zip(op.results, values, strict=True):
            if new:
                edit.replace_uses(old, new)
        edit.erase(op)
        self.replaced[op] = values

    def erase_unused(self) -> None:
        """What the step made and did not use, and what it left unused, if that has no effects."""
        edit = self.edit
        kept = {value.producer for values in self.replaced.values() for value in values if value}
        suspects = [*edit.added, *(producer for op in edit.erased for producer in _producers(op))]
        while suspects:
            op = suspects.pop()
            if not op.is_used and op not in kept and op.is_live and is_erasable(op):
                if not edit.module.syntax.is_awaited(op):
                    edit.erase(op)
                    suspects += _producers(op)

    def _insert(self, op: Op) -> None:
        if isinstance(self._cursor, Op):
            self.edit.add(op, after=self._cursor)
            self._cursor = op
        else:
            op.place_after(self._cursor.region.parent)
            self._cursor.append(op)


def is_known_by_name(op: Op, survey: Survey) -> bool:
    """Whether it is a GraphDef node that is an output, or that is ordered by control inputs."""
    return op.is_node and bool(op.controls or not op.is_used or survey.module.syntax.is_awaited(op))


def _producers(op: Op) -> list[Op]:
    members = op.walk() if op.regions else (op,)
    return [operand.producer for member in members for operand in member.operands if operand.producer]
