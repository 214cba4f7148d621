"""A tracer that notes all that one side of a change can be seen to do."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from explorer.checking.tracing import opaque
from explorer.checking.tracing.inputs import Inputs, SharedName
from ir.analysis import subgraph
from ir.analysis.effects import is_dead
from ir.analysis.equivalence import own_key
from ir.analysis.ordering import topological_sort
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from kernels.definitions.flags import flags_of
from kernels.definitions.registry import definition_of
from kernels.definitions.values import TracedValue, Variable
from kernels.lowering.tracer import Tracer
from kernels.primitives.tensor import Array, Tensor, Unsupported
from kernels.primitives.undefined import Trap, collecting

_MOST_OPS = 300_000  # lowered on one side, with its loops unrolled
_MOST_AXES = 24
_NOT_DATA = ("token", ".control", "none", UNKNOWN.element)


class Side(Protocol):
    """One version of what is checked."""

    module: Module
    functions: dict[str, Op]
    reached: Sequence[Op]  # every op that it may come to run
    is_whole: bool  # whether its ops are held to their stated types as they are lowered
    given: frozenset[Op]  # ops whose results are inputs

    def run(self, observer: "Observer") -> list[tuple[Value, TracedValue]]:
        """Lowers its ops, and gives the values that are compared."""

    def role(self, value: Value) -> Hashable:
        """What an input has in common with its counterpart on the other side."""


def has_like(side: Side, op: Op) -> bool:
    """Whether a side has such an op anywhere, be it on the present path or not."""
    return any(own_key(each) == own_key(op) for each in side.reached if each.name == op.name)


class Guide(Protocol):
    """Answers the questions that depend on the inputs' values."""

    def way(self, op: Op, selector: Tensor, count: int, is_assertion: bool) -> int: ...
    def value(self, tensor: Tensor) -> Array: ...
    def number(self, tensor: Tensor) -> int: ...
    def is_on_both_sides(self, op: Op) -> bool: ...


@dataclass(frozen=True)
class Handle:
    """A value that holds no numbers of its own, such as a string or a memref. Only which one it is can be compared."""

    token: Tensor
    maker: str = ""  # why the op that makes it could not run


class Effect(NamedTuple):
    """An op that we cannot run. Its operands are observed, and its results are inputs."""

    op: Op
    key: Hashable
    reason: str
    is_visible: bool
    operands: list[tuple[Value, TracedValue]]
    state: dict[Hashable, tuple[Value, TracedValue]]  # what has been written to the variables that it may find by name


class Stopped(Exception):
    def __init__(self, op: Op) -> None:
        self.op = op


class TooLong(Exception):
    """A loop has taken more turns, or a shape has grown larger, than a check can afford."""


class Observer(Tracer):
    def __init__(self, side: Side, inputs: Inputs, guide: Guide, replicas: int) -> None:
        super().__init__(side.functions, self._fed, side.is_whole, replicas=replicas)
        self.side, self.inputs, self._guide = side, inputs, guide
        self.variables: dict[Hashable, tuple[Value, Variable]] = {}
        self.effects: list[Effect] = []
        self.traps: list[Trap] = []
        self.contractible: list[Tensor] = []  # conversions whose rounding the IR says may be left out
        self.exact: list[Tensor] = []  # the steps of a rounding that the IR states to the bit
        self.misfit = ""  # a value that is not of the type that the IR states for it
        self.asked_for_values = False
        self._occurrences = Counter[Hashable]()
        self._last_outside: tuple[Hashable, str] | None = None  # the last op that may use any variable, and its reason
        self._pure_results: dict[Hashable, list[TracedValue]] = {}

    @property
    def lowered(self) -> int:
        return self._lowered

    def observe(self) -> list[tuple[Value, TracedValue]]:
        with collecting(self.traps):
            return self.side.run(self)

    def variable(self, role: Hashable, value: Value, maker: str = "") -> Variable:
        if role not in self.variables:
            self.variables[role] = value, Variable(lambda hint: self.inputs.tensor(role, value, hint, maker))
            if self._last_outside and isinstance(role, SharedName):
                self._clobber_by_name(role)
        return self.variables[role][1]

    def branch(self, op: Op, selector: Tensor, count: int) -> int:
        return self._guide.way(op, selector, count, is_assertion=False)

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        # TensorFlow declares `EnsureShape` pure, so one that leads to nothing may be erased, though it could fail.
        may_be_erased = not op.is_node and is_dead(op)
        if not may_be_erased and not self._guide.way(op, condition, 2, is_assertion=True):
            raise Stopped(op)

    def draw(self, op: Op) -> int:
        raise Unsupported("it draws random numbers")

    def flush(self, wanted: Sequence[Tensor] = ()) -> list[Array]:
        self.asked_for_values = True
        return list(map(self._guide.value, wanted))

    def pace(self) -> None:
        if self._lowered > _MOST_OPS:
            raise TooLong(f"its loops unroll to more than {_MOST_OPS:,} ops, which is the limit")

    def _fed(self, value: Value, hint: Type) -> Tensor:
        return self.inputs.tensor(self.side.role(value), value, hint)

    def _input(self, value: Value) -> TracedValue:
        if value.type.is_resource:
            return self.variable(self.side.role(value), value)
        if _is_handle(value.type):
            return Handle(self.inputs.token(self.side.role(value), value))
        return super()._input(value)

    def _is_given(self, op: Op) -> bool:
        return op in self.side.given or super()._is_given(op)

    def _add_stage(
        self, op: Op, made: list[Value], variables: list[tuple[Value, Variable, int]], is_leaf: bool
    ) -> None:
        """Nothing is timed, so no stages are kept."""
        if any(isinstance(item := self._items[value], Tensor) and item.rank > _MOST_AXES for value in made):
            raise TooLong(f"{op.name} gives a tensor of more than {_MOST_AXES} axes, which is the limit")

    def _results(self, op: Op, values: list[Value], operands: list[TracedValue]) -> list[TracedValue]:
        lowered = self._lowered
        try:
            if any(isinstance(item, Handle) for item in operands) and not _hands_on(op):
                raise Unsupported("we have no numbers for what it takes")
            results = super()._results(op, values, operands)
        except Unsupported as error:
            if self._is_inlining or self._lowered > lowered or op.successors:
                raise
            makers = (item.maker for item in operands if isinstance(item, Handle) and item.maker)
            return self._passed_over(op, next(makers, f"{op.name} cannot run: {error}"))
        if op.name == "arith.truncf" and isinstance(result := results[0], Tensor):
            if not {"contract", "fast"}.isdisjoint(flags_of(op, "fastmath")):
                self.contractible.append(result)
            elif op.get("roundingmode"):
                made = topological_sort([result], lambda x: () if x is operands[0] else x.operands)
                self.exact += [x for x in made if x is not operands[0]]
        return results

    def _passed_over(self, op: Op, reason: str) -> list[TracedValue]:
        """An op that cannot run is taken as a function that we know nothing of, so it blocks only its own changes."""
        operands = [(value, self.item(value)) for value in subgraph.uses(op) if not subgraph.is_control(value)]
        roles = {variable: role for role, (_, variable) in self.variables.items()}
        variables = [(value, item) for value, item in operands if isinstance(item, Variable)]
        identity = opaque.identity(op, self.side.module), tuple(roles.get(variable) for _, variable in variables)
        application = None
        if opaque.is_effect_free(op, self.side.module) and all(isinstance(item, Tensor) for _, item in operands):
            application = identity, tuple(self._guide.number(item) for _, item in operands)
            if application in self._pure_results:
                return self._pure_results[application]
        self._occurrences[identity] += 1
        key = identity, self._occurrences[identity]
        observed = [
            (v, (item.value if item.writes else None) if isinstance(item, Variable) else item) for v, item in operands
        ]
        is_visible = opaque.is_visible(op, self.side.module)
        may_find_variables = opaque.may_find_variables(op, self.side.module)
        named: list[Hashable] = [role for role in self.variables if may_find_variables and isinstance(role, SharedName)]
        written = ((role, *self.variables[role]) for role in named)
        state = {role: (value, held.value) for role, value, held in written if held.writes and held.value}
        self.effects.append(Effect(op, key, reason, is_visible, observed, state))
        if may_find_variables:
            self._last_outside = key, reason
            for role in named:
                self._clobber_by_name(role)
        for position, (value, variable) in enumerate(variables):
            self._clobber(variable, (key, "variable", position), value, reason)
        made = [value for value in op.results if not subgraph.is_control(value)]
        may_give_anything = is_visible and op.has_trait(Trait.SYMBOL_CALL) and self._guide.is_on_both_sides(op)
        maker = "" if may_give_anything else reason
        results = [self._unknown((key, position), value, maker) for position, value in enumerate(made)]
        if application:
            self._pure_results[application] = results
        return results

    def _clobber(self, variable: Variable, role: Hashable, value: Value, reason: str) -> None:
        variable.forget(lambda hint: self.inputs.tensor(role, value, hint, reason))

    def _clobber_by_name(self, role: Hashable) -> None:
        assert self._last_outside
        (key, reason), (value, variable) = self._last_outside, self.variables[role]
        self._clobber(variable, (key, role), value, reason)

    def _unknown(self, role: Hashable, value: Value, reason: str) -> TracedValue:
        if value.type.is_resource:
            return self.variable(role, value, reason)
        if value.type.dtype is None or _is_handle(value.type):
            return Handle(self.inputs.token(role, value, reason), reason)
        return self.inputs.tensor(role, value, value.type, reason)


def _is_handle(type: Type) -> bool:
    return type.container == "memref" or (type.dtype is None and not type.element.endswith(_NOT_DATA))


def _hands_on(op: Op) -> bool:
    """Whether it does not look into its operands: a call, a loop, an identity or the like."""
    definition = definition_of(op.name)
    if op.name in ("scf.for", "tf.Assert", "tf.Identity", "tf.IdentityN", "tf.Switch", "tf_executor.Switch"):
        return True
    return definition is None or (definition.is_raw and not op.name.endswith("get_tuple_element"))
