"""A rewrite step as the subject of a check. What its ops take from outside is a free input, unless it is constant."""

from collections.abc import Hashable, Iterable, Sequence

from explorer.checking import verdict
from explorer.checking.form import flaw_of
from explorer.checking.sides import InvalidReplacement, Lowering
from explorer.checking.verdict import Check
from explorer.running.reach import replica_count
from ir.calls import callees
from ir.core import Op, Value
from ir.dialects.signatures import is_pure, is_variable_handle
from ir.rewriting.driver import Rewrite
from ir.rewriting.likeness import structure
from kernels import subgraph
from kernels.inputs import Feeder
from kernels.tensor import Tensor
from kernels.tracer import LoweringError, Tracer

_FURTHEST = 4  # ops above its pattern that a rule is taken to have looked through


class StepChecker:
    """A model repeats its blocks, so a step that is the `same` is not run again on the next one."""

    def __init__(self) -> None:
        self._passed: dict[Hashable, Check] = {}

    def check(self, rewrite: Rewrite) -> Check:
        """Call this while `rewrite` is the last step applied."""
        if flaw := flaw_of(rewrite):
            return Check("differs", f"the IR is no longer well formed: {flaw}")
        subject = StepSubject(rewrite)
        if not rewrite.pairs and not subject.variables and all(map(is_pure, rewrite.replaced)):
            return Check("same", "nothing used it")
        if (check := self._passed.get(subject.key)) is None:
            check = verdict.check(subject)
            if check.verdict == "same" and not subject.functions:
                self._passed[subject.key] = check
        return check


class StepSubject:
    def __init__(self, rewrite: Rewrite) -> None:
        self._edit, self.pairs = rewrite.edit, rewrite.pairs
        self.fits_any_shape = rewrite.match.rule.fits_any_shape
        self._added = [op for op in rewrite.edit.added if op.is_live and op.name != "func.func"]
        news = [new for _, new in self.pairs]
        taken, numbers = [*_inputs(self._added), *news], dict[Value, int]()
        with self._edit.undone():
            replaced = sorted(rewrite.replaced, key=lambda op: op.start)
            matched = {*rewrite.match.found.ops, *replaced}
            matched |= _relied_on(matched, [value for value in taken if value.producer not in self._added])
            self.before = _with_constants(replaced, matched)
            old_key, old_inputs = structure(self.before, numbers), _inputs(self.before)
        self._after = _with_constants(
            [*self._added, *filter(None, (v.producer for v in news))], {*self._added, *matched}
        )
        self.variables = [v for v in dict.fromkeys([*old_inputs, *_inputs(self._after)]) if v.type.is_resource]
        self.key = old_key, structure(self._after, numbers), tuple(map(numbers.get, news))
        ops = [member for op in (*self.before, *self._after) for member in op.walk()]
        self.functions = self._edit.module.functions() if any(map(callees, ops)) else {}
        self.replicas = replica_count(self._edit.module, ops)
        types = (value.type for op in self.before[::-1] for value in (*op.results, *op.operands))
        self.shapes: Sequence[Sequence[int]] = list(
            dict.fromkeys(tuple(filter(None, type.shape or ())) for type in types)
        )

    def lower(self, feeder: Feeder) -> Lowering:
        old, new = (Tracer(self.functions, feeder, is_whole=False, replicas=self.replicas) for _ in range(2))
        with self._edit.undone():
            old.run(self.before)
        try:
            new.run(self._after)
        except LoweringError as error:
            raise (InvalidReplacement(str(error)) if error.is_invalid else error) from None
        pairs = [*self.pairs, *((variable, variable) for variable in self.variables)]
        outputs = [(a, old.item(a), new.item(b)) for a, b in pairs if not subgraph.is_control(a)]
        is_exact = all(value.type.is_static for value in feeder.inputs) and not feeder.pinned
        return Lowering(old, new, outputs, _misfit(self.before, old), _misfit(self._added, new) if is_exact else "")


def _misfit(ops: Iterable[Op], tracer: Tracer) -> str:
    for op in ops:
        for value in op.results:
            if value.type.dtype and isinstance(tensor := tracer.item(value), Tensor):
                if not value.type.admits(tensor.shape) or value.type.dtype != tensor.dtype:
                    return f"{op.name} gives {tensor}, but its type says {value.type}"
    return ""


def _inputs(ops: Iterable[Op]) -> list[Value]:
    ops = list(ops)
    makers = {op for op in ops if not is_variable_handle(op)}
    return [*{value: None for op in ops for value in subgraph.uses(op) if value.producer not in makers}]


def _relied_on(matched: set[Op], taken: list[Value]) -> set[Op]:
    """The ops outside a pattern that tie what its replacement takes to what it took, or that make a list for it."""
    inputs = _inputs(matched)
    makers = (op for value in inputs if not value.type.dtype and (op := value.producer))
    found = {op for op in makers if op.name.startswith(("tf.TensorArrayV3", "tf.TensorList", "tf.EmptyTensorList"))}
    paths: dict[Value, list[Op]] = {value: [] for value in inputs}
    frontier = inputs
    for _ in range(_FURTHEST if any(value not in paths and value.producer not in matched for value in taken) else 0):
        above = [(value, op) for value in frontier if (op := value.producer) and is_pure(op)]
        steps = {v: [*paths[value], op] for value, op in above for v in subgraph.uses(op) if v not in paths}
        paths, frontier = paths | steps, list(steps)
    for value in taken:
        if value in paths:
            found.update(paths[value])
        elif (op := value.producer) and is_pure(op) and all(operand in paths for operand in subgraph.uses(op)):
            found.update([op], *(paths[operand] for operand in subgraph.uses(op)))
    return found


def _with_constants(roots: list[Op], within: set[Op]) -> list[Op]:
    """The part of `within` that `roots` depend on, and the constants that feed it, in order."""
    ops = [op for op in roots if op in within]
    for op in ops:
        ops += [v.producer for v in subgraph.uses(op) if v.producer and v.producer in within and v.producer not in ops]
    fixed = subgraph.constants_behind(
        [*(v for op in ops for v in subgraph.uses(op)), *(v for op in roots for v in op.results)]
    )
    return subgraph.in_order({*ops, *fixed}, [*roots, *ops])
