"""Two versions of one entry point, as the subject of a check."""

from collections.abc import Hashable, Sequence

from explorer.checking.sides import InvalidReplacement, Lowering
from explorer.running.reach import reached, replica_count
from explorer.running.targets import Entry
from ir.core import Op, Value
from ir.module import Module
from ir.rewriting.likeness import own_key
from ir.types import Type
from kernels.inputs import Feeder
from kernels.subgraph import home_of
from kernels.tensor import Tensor, Unsupported
from kernels.tracer import LoweringError, Tracer


class ProgramPair:
    fits_any_shape = False

    def __init__(self, before: Module, after: Module, entry: str) -> None:
        self._modules = before, after
        self._old, self._new = (Entry(module, entry).subgraph(None, ()) for module in self._modules)
        self.replicas = replica_count(before, (op for op, _ in reached(self._old.ops, before.functions())))
        self.shapes: Sequence[Sequence[int]] = [tuple(filter(None, v.type.shape or ())) for v in self._old.outputs]

    def lower(self, feeder: Feeder) -> Lowering:
        inputs: dict[Hashable, Value] = {}

        def old_input(value: Value, hint: Type) -> Tensor:
            return feeder(inputs.setdefault(_role(value), value), hint)

        def new_input(value: Value, hint: Type) -> Tensor:
            twin = inputs.setdefault(_role(value), value)
            if not twin.type.is_compatible(value.type) or (twin is value and value.producer):
                raise Unsupported(f"the earlier version has no input like {value}")
            return feeder(twin, hint)

        feeds = zip(self._modules, (old_input, new_input), strict=True)
        old, new = (Tracer(module.functions(), feed, replicas=self.replicas) for module, feed in feeds)
        if len({_arity(self._old.ops), _arity(self._new.ops)} - {None}) > 1:
            raise Unsupported("its arguments have changed")
        old.run(self._old.ops)
        olds = [old.item(value) for value in self._old.outputs]
        try:
            new.run(self._new.ops)
        except LoweringError as error:
            raise (InvalidReplacement(str(error)) if error.is_invalid else error) from None
        pairs = zip(self._old.outputs, olds, self._counterparts(), strict=True)
        return Lowering(old, new, [(value, item, new.item(twin)) for value, item, twin in pairs])

    def _counterparts(self) -> list[Value]:
        """A function's results go by position, and a graph's by name."""
        olds, news = self._old.outputs, self._new.outputs
        if self._modules[1].syntax.name == "graphdef":
            named = {value.name: value for op in self._new.ops for value in op.results}
            news = [named[value.name] for value in olds if value.name in named]
        if len(olds) != len(news) or any(a.type.container != b.type.container for a, b in zip(olds, news, strict=True)):
            raise Unsupported("its results are of another number or kind")
        return news


def _arity(ops: Sequence[Op]) -> int | None:
    return len(home_of(ops[0]).arguments) if ops else None


def _role(value: Value) -> Hashable:
    """What an input has in common with its counterpart in the other version."""
    if op := value.producer:
        return op.label or op.get("shared_name") or own_key(op)
    return value.block.arguments.index(value) if value.block else value.name
