"""Makes a rewrite step the subject of a check. What its ops take from outside is a free input, unless constant."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

from explorer.checking import refinement
from explorer.checking.subjects import facts
from explorer.checking.subjects.globals import Globals
from explorer.checking.subjects.state import between
from explorer.checking.subjects.step_memory import StepMemory, is_view, liveness, possible_overlap
from explorer.checking.tracing.observer import Observer
from explorer.checking.tracing.paths import Subject
from explorer.checking.verdict import Check, crashed
from ir.analysis import subgraph
from ir.analysis.calls import callees
from ir.analysis.constants import literal_of
from ir.analysis.effects import is_erasable, is_pure
from ir.analysis.equivalence import structure
from ir.analysis.memory import globals_used_by, is_memref
from ir.analysis.reachability import reached
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.rewriting.driver import Rewrite
from ir.rewriting.verifier import verify
from kernels.definitions.values import TracedValue
from kernels.lowering.inputs import is_elided, is_input_op
from kernels.ops.collectives import replica_count
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor

_EFFORT = 0.25
_FRAME_TRAITS = (Trait.ENTER, Trait.EXIT, Trait.MERGE, Trait.LOOP_CONDITION, Trait.BACK_EDGE)
_FURTHEST = 4  # ops above its pattern that a rule is taken to have looked through


class StepChecker:
    """Checks steps. A model repeats its blocks, so a step that is like an earlier one is not run again."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, tuple[Check, list[Value]]] = {}

    def check(self, rewrite: Rewrite) -> Check:
        """Checks a rewrite, which must be the last one applied."""
        try:
            return _noting_circularity(self._checked(rewrite), rewrite)
        except Unsupported as error:
            return Check("unchecked", str(error))
        except Exception as error:
            return crashed(error)

    def _checked(self, rewrite: Rewrite) -> Check:
        if flaw := verify(rewrite):
            return Check("differs", f"the IR is no longer well formed: {flaw}")
        if ending := next((op for op in rewrite.replaced if op.has_trait(Trait.RETURN_LIKE) or op.successors), None):
            return Check("unchecked", f"it replaces {ending.name}, which ends a block and has no values to compare")
        if (
            not rewrite.pairs
            and not rewrite.edit.changed
            and all(map(is_erasable, [*rewrite.replaced, *rewrite.edit.added]))
        ):
            return Check("same", "proved: nothing used it, and it has no effects")
        step = StepSides(rewrite)
        if step.key in self._cache:
            check, values = self._cache[step.key]
            return check.about(dict(zip(values, step.values, strict=True)))
        check = refinement.check(step.subject())
        if check.verdict in ("same", "edge") and step.overlap:
            return Check("unchecked", step.overlap)
        if check.verdict != "differs" and (change := step.scheduling_change()):
            return Check(
                "unchecked", f"{change}, and the values alone do not show whether its users still run as before"
            )
        # A node may be named like any word of the reason, so only a verdict that names none is kept for a graph.
        if not step.has_callees and (check.verdict == "same" or not rewrite.match.root.is_node):
            self._cache[step.key] = check, step.values
        return check


def _noting_circularity(check: Check, rewrite: Rewrite) -> Check:
    """Says so if the sides agree only because the step's rule is what defines the op that it replaces."""
    rule, root = rewrite.match.rule, rewrite.match.root
    meaning = root.definition.meaning
    if check.verdict == "same" and meaning and meaning.is_given_by(rule, root):
        return Check("same", f"by definition, not by a check: {root.name} means what this pattern lowers it to")
    return check


class StepSides:
    """Holds the ops that a step's values come from, before it and after it."""

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite, edit = rewrite, rewrite.edit
        self.pairs = [(old, new) for old, new in rewrite.pairs if not subgraph.is_control(old)]
        self._added = added = [op for op in edit.added if op.is_live and not op.has_trait(Trait.FUNCTION)]
        attributes = {op: op.attributes for op in edit.changed if op.is_live}
        news = [new for _, new in self.pairs]
        taken, numbers = [*_inputs(added), *news], dict[Value, int]()
        with edit.undone():
            replaced = sorted(
                (op for op in rewrite.replaced if not op.has_trait(Trait.FUNCTION)), key=lambda op: op.preorder
            )
            altered = [op for op, now in attributes.items() if op.is_live and op.attributes is not now]
            matched = {*rewrite.match.found.ops, *replaced, *altered}
            matched |= _relied_on(matched, [value for value in taken if value.producer not in added])
            stateful = between([*matched, *added])
            self.before = _with_constants([*stateful(), *replaced, *altered], matched)
            old_key, old_inputs = structure(self.before, numbers), _inputs(self.before)
        # A step can also change what the ops between its own read, and the ops whose attributes it sets.
        kept = [op for op in self.before if op.is_live and (op in altered or not (is_pure(op) or is_input_op(op)))]
        self._after = _with_constants([*stateful(), *kept, *added], {*added, *matched}, news)
        self.pairs += [(value, value) for op in kept for value in op.results if not subgraph.is_control(value)]
        self.pairs = [(old, new) for old, new in self.pairs if not _is_inside(old, self.before)]
        self.variables = [v for v in dict.fromkeys([*old_inputs, *_inputs(self._after)]) if v.type.is_resource]
        memrefs = list(filter(is_memref, dict.fromkeys([*old_inputs, *_inputs(self._after), *news])))
        self._memrefs = liveness([value for value in memrefs if value.producer not in self._after], self._after)
        self.overlap = possible_overlap(list(self._memrefs), [*self.before, *self._after])
        self._members = [member for op in (*self.before, *self._after) for member in op.walk()]
        self.has_callees = any(map(callees, self._members))
        new_key = structure(self._after, numbers)
        outputs = tuple((numbers.setdefault(value, len(numbers)), value.type) for pair in self.pairs for value in pair)
        self.values = list(numbers)  # Those of steps with one key correspond.
        roles = list(map(_role, numbers))
        aliases = tuple(roles.index(role) for role, value in zip(roles, numbers, strict=True) if role is not value)
        self._meanings = tuple(op.definition.meaning for op in self._members if op.definition.meaning)
        opaque = tuple(op for op in self._members if op.is_opaque)
        self.key = (
            old_key,
            new_key,
            outputs,
            aliases,
            opaque,
            self._meanings,
            tuple(self._memrefs.values()),
            self.overlap,
        )

    def scheduling_change(self) -> str:
        """Describes how a step changes what decides whether, when or in which frame a node runs, if it does."""
        for op in self.before:
            if not op.is_live and any(map(op.has_trait, _FRAME_TRAITS)):
                return f"it replaces {op.name}"
        awaited = {label for op in self._after for label in op.controls}
        dropped = [label for op in self.before for label in op.controls if label not in awaited]
        return f"it drops the control input ^{dropped[0]}" if dropped else ""

    def subject(self) -> Subject:
        module, rule = self._rewrite.edit.module, self._rewrite.match.rule
        known = {_role(value) for op in self.before if is_input_op(op) for value in op.results}
        for op in self._added:
            if (
                is_input_op(op)
                and not op.has_trait(Trait.VARIABLE_HANDLE)
                and not known.issuperset(map(_role, op.results))
            ):
                raise Unsupported(f"it makes a {op.name} whose value we do not know")
        functions = module.functions(self._members[0]) if self.has_callees else {}
        olds = [old for old, _ in self.pairs]
        news = [new for _, new in self.pairs]
        old = _Fragment(module, functions, self.before, olds, self.before, self._rewrite.edit.undone)
        new = _Fragment(module, functions, self._after, news, self._added, nullcontext)
        old.memory = new.memory = StepMemory(self._memrefs, Globals(old.declarations, new.declarations))
        shapes, counts = facts.stated_shapes(self.before), facts.counts(old.reached, new.reached)
        replicas = replica_count(module, [*old.reached, *new.reached])
        # A user's meaning may depend on sizes in any way, so it is tried only at the stated ones.
        fits_any_shape = rule.fits_any_shape and not any(op.definition.meaning for op in (*old.reached, *new.reached))
        return Subject((old, new), replicas, fits_any_shape, shapes, counts, _EFFORT)


class _Fragment:
    """This is one side of a step. The types of `typed` are verified afterwards, as shapes may be tried smaller."""

    is_whole = False
    given: frozenset[Op] = frozenset()
    memory: StepMemory

    def __init__(
        self,
        module: Module,
        functions: dict[str, Op],
        ops: list[Op],
        outputs: list[Value],
        typed: list[Op],
        in_place: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.module, self.functions, self._ops, self._outputs = module, functions, ops, outputs
        self._typed, self._in_place = typed, in_place
        self.reached: Sequence[Op] = [op for op, _ in reached(ops, functions)]
        with in_place():
            self.declarations = globals_used_by(self.reached)

    def run(self, observer: Observer) -> list[tuple[Value, TracedValue]]:
        with self._in_place():
            homes = self.memory.bind(observer, self.declarations)
            observer.run(self._ops)
            outputs = self.memory.observed(observer, self._outputs, homes)
            # A new op's type is our own guess wherever a size is open or comes from an input.
            is_certain = self._typed is self._ops or not (observer.inputs.is_open or observer.asked_for_values)
            if is_certain and not observer.inputs.sizes.resized:
                observer.type_error = _type_error((op for op in self._typed if op in self._ops), observer)
            return outputs

    def role(self, value: Value) -> Hashable:
        return _role(value)


def _role(value: Value) -> Hashable:
    """Identifies an input across the two sides, by the name of its variable, node or resource if it has one."""
    op = value.producer
    if op is None or not is_input_op(op):
        return value
    if is_elided(op) and (literal := literal_of(op)):
        return value if "__elided__" in literal.text else literal.text
    return facts.shared_name(op) or op.label or value


def _is_inside(value: Value, ops: list[Op]) -> bool:
    return value.producer is not None and any(holder in ops for holder in value.producer.ancestors())


def _type_error(ops: Iterable[Op], observer: Observer) -> str:
    for op in ops:
        for value in op.results:
            if value.type.dtype and isinstance(tensor := observer.lookup(value), Tensor):
                if not value.type.admits(tensor.shape) or value.type.dtype != tensor.dtype:
                    return f"{op.name} gives {tensor}, but its type says {value.type}"
    return ""


def _inputs(ops: Iterable[Op]) -> list[Value]:
    ops = list(ops)
    makers = {op for op in ops if not op.has_trait(Trait.VARIABLE_HANDLE)}
    used = (value for op in ops for value in subgraph.uses(op))
    return list(dict.fromkeys(value for value in used if value.producer not in makers))


def _relied_on(matched: set[Op], taken: list[Value]) -> set[Op]:
    """Finds the ops outside a pattern that link its replacement's inputs to its own, or that make a list for it."""
    inputs = _inputs(matched)
    makers = (op for value in inputs if not value.type.dtype and (op := value.producer))
    found = {op for op in makers if op.has_trait(Trait.MAKES_LIST)}
    paths: dict[Value, list[Op]] = {value: [] for value in inputs}
    frontier = inputs
    takes_others = any(value not in paths and value.producer not in matched for value in taken)
    for _ in range(_FURTHEST if takes_others else 0):
        above = [(value, op) for value in frontier if (op := value.producer) and is_pure(op)]
        steps = {v: [*paths[value], op] for value, op in above for v in subgraph.uses(op) if v not in paths}
        paths, frontier = paths | steps, list(steps)
    for value in taken:
        if value in paths:
            found.update(paths[value])
        elif (op := value.producer) and is_pure(op) and all(operand in paths for operand in subgraph.uses(op)):
            found.update([op], *(paths[operand] for operand in subgraph.uses(op)))
    return found


def _with_constants(roots: list[Op], within: set[Op], values: Iterable[Value] = ()) -> list[Op]:
    """Returns `roots`, the part of `within` that they and `values` depend on, and their constants, in order."""
    values = list(values)
    ops = list(
        dict.fromkeys(
            [
                *roots,
                *(
                    value.producer
                    for value in values
                    if value.producer in within or (value.producer and is_view(value.producer))
                ),
            ]
        )
    )
    ops = [op for op in ops if op and not any(holder in ops for holder in op.ancestors())]
    for op in ops:
        sources = (value.producer for value in subgraph.uses(op))
        ops += [
            source
            for source in dict.fromkeys(sources)
            if source and source not in ops and (source in within or _forwards_handle(source) or is_view(source))
        ]
    fixed = subgraph.constant_slice([*(value for op in ops for value in subgraph.uses(op)), *values])
    producers = (value.producer for value in values if value.producer)
    return subgraph.topological_order({*ops, *fixed}, [*roots, *ops, *producers])


def _forwards_handle(op: Op) -> bool:
    return op.has_trait(Trait.FORWARDS_HANDLE) and any(value.type.is_resource for value in op.results)
