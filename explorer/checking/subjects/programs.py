"""Makes two versions of one entry point the subject of a check."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from explorer.checking import strategy
from explorer.checking.differential.testing import Settings
from explorer.checking.subjects import facts
from explorer.checking.subjects.caller import Caller
from explorer.checking.subjects.elided import ElidedConstants
from explorer.checking.subjects.globals import Globals, changed_initial_value, private_to_one_side
from explorer.checking.subjects.normalized import check_cases
from explorer.checking.subjects.signatures import Pairing, Signature, pairings
from explorer.checking.tracing.memory import final_contents
from explorer.checking.tracing.observer import Lowerer
from explorer.checking.tracing.paths import Subject
from explorer.checking.tracing.uninterpreted import Binding
from explorer.checking.verdict import Check, crashed
from explorer.formatting import listed
from explorer.normalizing.cases import Program
from explorer.running.targets import Entry, Inputs, entry_block
from ir.analysis import subgraph
from ir.analysis.equivalence import local_key
from ir.analysis.memory import globals_used_by
from ir.analysis.reachability import reached
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import InputError
from kernels.ops.collectives import replica_count
from kernels.primitives.dtypes import Unsupported

_EFFORT = 2.0
_MOST_PAIRINGS = 4


class CheckOptions(NamedTuple):
    inputs: Inputs = None  # These are the user's own, for the earlier version's arguments.
    device: str | None = None
    effort: float = 1  # It scales the time that is spent on trying inputs.


DEFAULTS = CheckOptions()


def check_entry(
    before: Module, after: Module, entry: str, options: CheckOptions = DEFAULTS, new_entry: str | None = None
) -> Check:
    def check(old: Program, new: Program) -> Check:
        return _check_case(old.module, new.module, entry, options, new_entry)

    return check_cases([Program(before, entry), Program(after, new_entry or entry)], check)


def _check_case(before: Module, after: Module, entry: str, options: CheckOptions, new_entry: str | None) -> Check:
    try:
        old, new, elided = _versions(before, after, entry, new_entry or entry)
        if change := changed_initial_value(old.declarations, new.declarations):
            return Check("differs", change)
        given = {old.role(value): array for value, array in Entry(before, entry).given(options.inputs).items()}
        settings = Settings(given, options.device, options.effort)
        check = _noting_lowerings(_under_best_pairing(old, new, settings), old, new)
    except InputError as error:
        return Check("unchecked", error.problem.message)
    except Unsupported as error:
        return Check("unchecked", str(error))
    except Exception as error:
        return crashed(error)
    return _assuming(check, elided.assumption, "; dump the constants in full")


def _under_best_pairing(old: "_Version", new: "_Version", settings: Settings) -> Check:
    """Tries each pairing of the signatures. A difference stands only if no other pairing could explain it."""
    candidates = list(islice(pairings(old.signature, new.signature), _MOST_PAIRINGS + 1))
    is_exhaustive = len(candidates) <= _MOST_PAIRINGS and not any(pairing.is_guess for pairing in candidates)
    checks = []
    for pairing in candidates[:_MOST_PAIRINGS]:
        checks.append(_with_globals(old, new, pairing, settings))
        if checks[-1].verdict in ("same", "edge"):
            is_sure = is_exhaustive and len(candidates) == 1
            return _assuming(checks[-1], "" if is_sure else pairing.described())
    if is_exhaustive and all(check.verdict == "differs" for check in checks):
        return checks[0]
    return _assuming(checks[0], candidates[0].described())


def _with_globals(old: "_Version", new: "_Version", pairing: Pairing, settings: Settings) -> Check:
    """Takes all globals to be shared with other code and, if the sides then differ, only those that must be."""
    check = strategy.check(_subject(old, new, pairing), settings)
    unshared = private_to_one_side(old.declarations, new.declarations)
    if check.verdict != "differs" or not unshared:
        return check
    alone = strategy.check(_subject(old, new, pairing, unshared), settings)
    if alone.verdict == "differs":
        return alone
    names = listed([f"@{declaration.get('sym_name')}" for declaration in unshared])
    if old.globals.has_written_unshared:
        return _assuming(check, f"other code or a later call reads {names}")
    return _assuming(alone, f"no other code uses {names}")


def _assuming(check: Check, assumption: str, advice: str = "") -> Check:
    if not assumption or check.verdict == "unchecked":
        return check
    if check.verdict == "differs":
        return Check("unchecked", f"{check.reason}, but only if {assumption}{advice}")
    return replace(check, reason=f"{check.reason}, if {assumption}")


def subject_of(before: Module, after: Module, entry: str, new_entry: str | None = None) -> Subject:
    """Returns the subject that `check_entry` checks first."""
    old, new, _ = _versions(before, after, entry, new_entry or entry)
    return _subject(old, new, next(pairings(old.signature, new.signature)))


def _versions(
    before: Module, after: Module, entry: str, new_entry: str
) -> tuple["_Version", "_Version", ElidedConstants]:
    old, new = _Version(before, entry, is_old=True), _Version(after, new_entry, is_old=False)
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


def _subject(old: "_Version", new: "_Version", pairing: Pairing, unshared: Sequence[Op] = ()) -> Subject:
    old.caller = new.caller = Caller(old.signature, new.signature, pairing)
    old.globals = new.globals = Globals(old.declarations, new.declarations, unshared)
    new.positions = old.positions | {theirs: old.positions[ours] for ours, theirs in pairing.arguments.items()}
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
    caller: Caller
    globals: Globals

    def __init__(self, module: Module, entry: str, is_old: bool) -> None:
        self._is_old = is_old
        self.module, self.functions, self.block = module, module.functions(), entry_block(module, entry)
        self._ops = list(subgraph.unwrapped(op for block in self.block.region.blocks for op in block))
        met = {op for op, _ in reached(self._ops, self.functions)}
        self.reached: Sequence[Op] = [op for op in module.walk() if op in met]
        self.returns = not self.block.region.parent.has_trait(Trait.MODULE)
        sinks = [] if self.returns else subgraph.sinks(self._ops)
        self.outputs = [value for value in sinks if not value.type.is_resource and not subgraph.is_control(value)]
        self.signature = Signature.of(self.block) if self.returns else Signature((), ())
        self.positions = {value: position for position, value in enumerate(self.block.arguments)}
        self.declarations = globals_used_by(self.reached)
        self.roles = self._input_roles()
        self.given: frozenset[Op] = frozenset()

    def take_as_inputs(self, roles: Mapping[Op, Hashable]) -> None:
        self.roles |= roles
        # An op that gives a global still runs, and asks for the contents itself.
        self.given = frozenset(op for op in roles if not op.has_trait(Trait.USES_GLOBAL))

    def run(self, lowerer: Lowerer) -> list[Binding]:
        homes = self.globals.bind(lowerer, self.declarations)
        if self.returns:
            outputs = self.caller.call(lowerer, self.block, homes, self._is_old)
        else:
            lowerer.run(subgraph.topological_order(set(self._ops), self._ops))
            outputs = [(value, final_contents(lowerer.lookup(value))) for value in self.outputs]
        return [*outputs, *self.globals.observed(lowerer)]

    def role(self, value: Value) -> Hashable:
        if value.producer:
            return self.roles.get(value.producer, value)
        return self.positions.get(value, value.name)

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
