"""Makes two versions of one entry point the subject of a check."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from explorer.checking import strategy
from explorer.checking.differential.testing import Settings
from explorer.checking.subjects import facts
from explorer.checking.subjects.elided import ElidedConstants
from explorer.checking.tracing.observer import Lowerer
from explorer.checking.tracing.paths import Subject
from explorer.checking.verdict import Check, crashed
from explorer.formatting import listed
from explorer.running.targets import Entry, Inputs, entry_block
from ir.analysis import subgraph
from ir.analysis.equivalence import local_key
from ir.analysis.reachability import reached
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import InputError
from kernels.definitions.values import TracedValue
from kernels.ops.collectives import replica_count
from kernels.primitives.dtypes import Unsupported

_EFFORT = 2.0


class CheckOptions(NamedTuple):
    inputs: Inputs = None  # These are the user's own, for the earlier version's arguments.
    device: str | None = None


DEFAULTS = CheckOptions()


def check_entry(before: Module, after: Module, entry: str, options: CheckOptions = DEFAULTS) -> Check:
    try:
        old, new, elided = _versions(before, after, entry, entry)
        given = {old.role(value): array for value, array in Entry(before, entry).given(options.inputs).items()}
        check = _noting_lowerings(strategy.check(_subject(old, new), Settings(given, options.device)), old, new)
    except InputError as error:
        return Check("unchecked", error.problem.message)
    except Unsupported as error:
        return Check("unchecked", str(error))
    except Exception as error:
        return crashed(error)
    if not elided.assumption or check.verdict == "unchecked":
        return check
    if check.verdict == "differs":
        return Check("unchecked", f"{check.reason}, but only if {elided.assumption}; dump the constants in full")
    return replace(check, reason=f"{check.reason}, if {elided.assumption}")


def subject_of(before: Module, after: Module, entry: str, new_entry: str | None = None) -> Subject:
    """Returns the subject that `check_entry` checks."""
    return _subject(*_versions(before, after, entry, new_entry or entry)[:2])


def _versions(
    before: Module, after: Module, entry: str, new_entry: str
) -> tuple["_Version", "_Version", ElidedConstants]:
    old, new = _Version(before, entry), _Version(after, new_entry)
    elided = ElidedConstants(old.reached, new.reached)
    for side, roles in zip((old, new), elided.roles, strict=True):
        side.take_as_inputs(roles)
    return old, new, elided


def _noting_lowerings(check: Check, old: "_Version", new: "_Version") -> Check:
    """Says so if the sides agree on ops that are gone, and that mean only what a user's patterns lower them to."""
    before, after = (
        Counter(op.name for op in side.reached if op.definition.meaning and op.definition.meaning.is_lowering)
        for side in (old, new)
    )
    if check.verdict != "same" or not before - after:
        return check
    return replace(check, reason=f"{check.reason}, taking the lowering of {listed(list(before - after))} as right")


def _subject(old: "_Version", new: "_Version") -> Subject:
    if len(old.block.arguments) != len(new.block.arguments):
        raise Unsupported("its arguments have changed")
    known = set(old.roles.values())
    for op, role in new.roles.items():
        if role not in known and op.is_used and not op.has_trait(Trait.VARIABLE_HANDLE):
            raise Unsupported(f"the earlier version has no input like {op.results[0]}")
    if new.module.is_graph:  # A graph's results go by name.
        named = {value.name: value for op in new.block for value in op.results}
        new.outputs = [named[value.name] for value in old.outputs if value.name in named]
    ops = [*old.reached, *new.reached]
    shapes, counts = facts.stated_shapes(old.reached), facts.counts(old.reached, new.reached)
    return Subject((old, new), replica_count(old.module, ops), False, shapes, counts, _EFFORT)


class _Version:
    is_whole = True

    def __init__(self, module: Module, entry: str) -> None:
        self.module, self.functions, self.block = module, module.functions(), entry_block(module, entry)
        self._ops = list(subgraph.unwrapped(op for block in self.block.region.blocks for op in block))
        met = {op for op, _ in reached(self._ops, self.functions)}
        self.reached: Sequence[Op] = [op for op in module.walk() if op in met]
        self.returns = not self.block.region.parent.has_trait(Trait.MODULE)
        sinks = [] if self.returns else subgraph.sinks(self._ops)
        self.outputs = [value for value in sinks if not value.type.is_resource and not subgraph.is_control(value)]
        self.roles = self._input_roles()
        self.given: frozenset[Op] = frozenset()

    def take_as_inputs(self, roles: Mapping[Op, Hashable]) -> None:
        self.roles |= roles
        self.given = frozenset(roles)

    def run(self, lowerer: Lowerer) -> list[tuple[Value, TracedValue]]:
        if not self.returns:
            lowerer.run(subgraph.topological_order(set(self._ops), self._ops))
            return [(value, lowerer.lookup(value)) for value in self.outputs]
        results = lowerer.run_region(self.block, list(map(lowerer.lookup, self.block.arguments)))
        exits = [values for block in self.block.region.blocks if (values := subgraph.returned_by(block))]
        return [
            (value, item)
            for value, item in zip(exits[0] if exits else (), results, strict=False)
            if not subgraph.is_control(value)
        ]

    def role(self, value: Value) -> Hashable:
        if value.producer:
            return self.roles.get(value.producer, value)
        return self.block.arguments.index(value) if value.block is self.block else value.name

    def _input_roles(self) -> dict[Op, Hashable]:
        """Identifies variables by their shared names and nodes by their own. Others that look alike go in order."""
        roles, counts = dict[Op, Hashable](), Counter[Hashable]()
        for op in self.reached:
            if op.has_trait(Trait.VARIABLE_HANDLE) and (name := facts.shared_name(op)):
                roles[op] = name
            elif op.has_trait(Trait.GRAPH_INPUT) or op.has_trait(Trait.VARIABLE_HANDLE):
                counts[local_key(op)] += 1
                roles[op] = op.label or (local_key(op), counts[local_key(op)])
        return roles
