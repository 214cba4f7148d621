"""An op may mean what its lowering computes: the ops that a DRR pattern replaces it with, when it stands alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from explorer.meanings.refusals import SEGMENT_SIZES, is_built_in, is_discardable, refuse_regions
from ir.analysis.equivalence import local_key
from ir.analysis.subgraph import is_control
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.dialects import registry
from ir.dialects.meanings import MAX_DEPTH, Meaning
from ir.dialects.registry import Lookup, OpDefinition
from ir.files.modules import read_module
from ir.module import NameCounts
from ir.rewriting.builder import Builder
from ir.rewriting.rules import Match, Rule
from ir.rewriting.survey import Survey
from ir.rewriting.worklist import sort_by_benefit
from ir.text.source import InputError, Place, Source
from kernels.definitions.context import LoweringContext
from kernels.definitions.values import TracedValue
from kernels.lowering.errors import LoweringError, MeaningError
from kernels.lowering.type_inference import infer
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.undefined import listening

_enclosing: ContextVar[tuple[Hashable, ...]] = ContextVar("enclosing", default=())  # These ops are being lowered.


class _Expansion(NamedTuple):
    """An _Expansion is what a pattern made of an op, as a block whose arguments stand for the op's operands."""

    rule: Rule
    block: Block


class PatternMeaning(Meaning):
    """A PatternMeaning lowers an op by the first of some patterns that matches, in the greedy driver's order."""

    is_pure = False  # Its lowering may hold any op, so only the op's ODS can say that.
    is_lowering = True

    def __init__(self, op_name: str, rules: Iterable[Rule], lookup: Lookup = registry.lookup) -> None:
        self.op_names = [op_name]
        self.rules = sort_by_benefit(rules)
        self.place = self.rules[0].place
        self._lookup = lookup
        self._expansions: dict[Hashable, _Expansion] = {}

    def among(self, lookup: Lookup) -> PatternMeaning:
        return PatternMeaning(self.op_names[0], self.rules, lookup)

    def lower(self, context: LoweringContext, operands: list[TracedValue]) -> list[TracedValue]:
        with _lowering(context.op):
            rule, block = self._expansion(context.op)
            try:
                return context.tracer.expand(block, operands)
            except LoweringError as error:
                reason = f"{rule.name} lowers it, but {error}"
                if error.place or error.is_invalid or error.is_crash:
                    raise MeaningError(error.place or rule.place, reason, error.is_invalid) from None
                raise Unsupported(reason) from None

    def lowered_to(self, op: Op) -> list[Op]:
        try:
            return list(self._expansion(op).block)
        except (MeaningError, Unsupported):
            return []

    def is_given_by(self, rule: Rule, op: Op) -> bool:
        try:
            used = self._expansion(op).rule
        except (MeaningError, Unsupported):
            return False
        return _identity(used.place) == _identity(rule.place) and used.name == rule.name.partition("#")[0]

    def _expansion(self, op: Op) -> _Expansion:
        refuse_regions(op)
        self._refuse_unknown_attributes(op)
        key = _key(op)
        if key not in self._expansions:
            self._expansions[key] = self._expand(op)
        return self._expansions[key]

    def _refuse_unknown_attributes(self, op: Op) -> None:
        """Refuses an attribute that is not in the op's ODS, as a pattern can name only those that are."""
        declared = op.definition.signature.defaults if op.definition.signature else {}
        for name, attribute in op.attributes.items():
            if name not in declared and name not in SEGMENT_SIZES and not is_discardable(name):
                raise Unsupported(
                    f"its lowering at {self.origin} does not read its attribute {name} = {attribute.summary()}; "
                    "add that to the op's ODS and to the pattern"
                )

    def _expand(self, op: Op) -> _Expansion:
        """Rewrites a copy of the op in a module of its own, so that no neighbour can change what it means."""
        module = read_module(Source(""))
        module.lookup = self._lookup
        block, survey = module.op.body, Survey(module)
        arguments = [block.add_argument(Value(type)) for type in _data_types(op.operands)]
        root = block.append(Op(op.name, arguments, op.attributes))
        root.definition = op.definition
        terminator = block.append(Op("func.return", [root.add_result(type) for type in _data_types(op.results)]))
        match = self._first_match(root, survey)
        # Inferring a new op's types lowers it on other inputs, whose traps are not the program's.
        with _blaming(match.rule), listening(None):
            values = match.rule.build(match.found, Builder(root, survey, infer, NameCounts()))
        terminator.set_operands(filter(None, values))
        if root.is_used:
            raise MeaningError(match.rule.place, f"{match.rule.name} uses the results that it is to replace")
        block.remove(root)
        return _Expansion(match.rule, block)

    def _first_match(self, root: Op, survey: Survey) -> Match:
        refusals = []
        for rule in self.rules:
            with _blaming(rule):
                outcome = rule.match(root, survey)
                if isinstance(outcome, Match):
                    return outcome
                # The patterns after it may count on it to take these cases, so none of them can stand in.
                if rule.would_match(root, survey):
                    raise Unsupported(f"{rule.name} may lower it, but needs {rule.needs}")
            refusals.append(f"{rule.name}: {outcome.reason}")
        raise Unsupported(f"no pattern that lowers it matches ({'; '.join(refusals)})")


class LoweringPatterns:
    """LoweringPatterns is the extension that gives ops their meanings from a file's patterns.

    Only a pattern of a single op is a lowering. A Python meaning comes first, so that lowerings can be checked by it.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._by_op: dict[str, list[Rule]] = {}
        for rule in rules:
            for name in rule.pattern.names if rule.pattern and rule.pattern.size == 1 else ():
                if is_built_in(name):
                    reason = f"{name} is built in, so a dialect's pattern cannot give it another meaning"
                    raise rule.place.error(f"{reason}; load {rule.name} as a rule instead")
                self._by_op.setdefault(name, []).append(rule)

    def __call__(self, definition: OpDefinition) -> OpDefinition:
        rules, earlier = self._by_op.get(definition.name), definition.meaning
        if not rules or not isinstance(earlier, PatternMeaning | None):
            return definition
        meaning = PatternMeaning(definition.name, [*(earlier.rules if earlier else ()), *rules])
        return meaning.extend(definition)


@contextmanager
def _lowering(op: Op) -> Iterator[None]:
    """Notes that an op is being lowered, and refuses one that its own lowering has led to."""
    enclosing, key = _enclosing.get(), _key(op)
    if key in enclosing:
        raise Unsupported("its lowering leads back to itself")
    if len(enclosing) >= MAX_DEPTH:
        raise Unsupported(f"lowerings nest more than {MAX_DEPTH} deep, which is the limit")
    token = _enclosing.set((*enclosing, key))
    try:
        yield
    finally:
        _enclosing.reset(token)


@contextmanager
def _blaming(rule: Rule) -> Iterator[None]:
    """Reports an error in a pattern or its helpers as a failure of the meaning."""
    try:
        yield
    except InputError as error:
        raise MeaningError(rule.place, error.problem.message) from None


def _key(op: Op) -> Hashable:
    """Returns all that a pattern can see of an op that stands alone."""
    return local_key(op), tuple(value.type for value in op.operands)


def _data_types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values if not is_control(value)]


def _identity(place: Place) -> Hashable:
    """Identifies a place across two loads of its file, which may spell its path differently."""
    return Path(place.source.name).resolve(), place.offset
