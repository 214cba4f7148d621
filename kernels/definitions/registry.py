"""This table holds the lowering of each op that runs. `ir.dialects.registry` holds what is known without running.

A lowering is a function that takes the op's operands by position and its attributes by keyword. One that needs the op's
result types or regions takes `context` too. An op with any other attribute that may change its meaning is refused.
"""

import inspect
import sys
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from ir.core import Op
from kernels.definitions import aliases
from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import with_fast_math
from kernels.definitions.operand_shapes import check_operands
from kernels.definitions.unread_attributes import refuse_unread
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])
_REQUIRED = inspect.Parameter.empty


class RoundingRule(Enum):
    """A RoundingRule is what the IR says about the rounding of one op's result, which a check must allow for."""

    DEFAULT = auto()
    CONTRACTIBLE = auto()  # A compiler may leave the rounding out.
    EXACT = auto()  # The result is specified to the bit.


class OpLowering(NamedTuple):
    """An OpLowering is a function onto the primitives, with what `lowers` was told or read from its parameters."""

    lower: Callable[..., Any]
    keywords: dict[str, Any]  # These map to their defaults, or to `_REQUIRED`.
    operand_counts: range
    operand_classes: tuple[type, ...]  # The last stands for the remaining operands too.
    attributes: frozenset[str] | None  # These are all that it reads. None says that no other can matter.
    is_raw: bool
    is_on_bits: bool
    forwards: bool
    rounding: Callable[[Op], RoundingRule] | None
    precondition: Callable[[Op], None] | None = None

    def apply(self, context: LoweringContext, operands: list[TracedValue]) -> list[TracedValue]:
        """Verifies an op's attributes and operands, calls the function, and returns one value for each result."""
        op = context.op
        if self.precondition:
            self.precondition(op)
        refuse_unread(op, self.attributes)
        self._verify_operands(op, operands)
        keywords: dict[str, Any] = {}
        for name, default in self.keywords.items():
            keywords[name] = context if name == "context" else op.get(name, default)
            if keywords[name] is _REQUIRED:
                raise ShapeError(f"it lacks the attribute '{name}'")
        results = self.lower(*operands, **keywords)
        if results is None:
            return []
        if isinstance(results, list):
            return results
        if "fastmath" in op.attributes and isinstance(results, Tensor):
            return [with_fast_math(op, operands, results)]
        return [results]

    def _verify_operands(self, op: Op, operands: list[TracedValue]) -> None:
        if len(operands) not in self.operand_counts:
            raise ShapeError(f"it takes {self.operand_counts[0]} operands, but has {len(operands)}")
        classes = self.operand_classes + self.operand_classes[-1:] * len(operands)
        for operand, expected in zip(operands, classes, strict=False):
            if not isinstance(operand, expected) and operand is not None:
                raise Unsupported(f"we can run it on a {expected.__name__}, but not on a {type(operand).__name__}")
        check_operands(op.name, operands)


# Reading every function's parameters would slow each start, so a lowering is made when its op is first met.
LOWERINGS: dict[str, Callable[[], OpLowering]] = {}
# These ops are known, and have no lowering for the reasons given.
REFUSALS: dict[str, str] = {}


def refuse(names: str, reason: str) -> None:
    REFUSALS.update(dict.fromkeys(names.split(), reason))


def lowers(
    *names: str,
    raw: bool = False,
    on_bits: bool = False,
    reads: str | None = "",
    forwards: bool | None = None,
    rounding: Callable[[Op], RoundingRule] | None = None,
    precondition: Callable[[Op], None] | None = None,
) -> Callable[[F], F]:
    """Registers a function as the lowering of the named ops. `hlo.x` stands for StableHLO's, MHLO's and VHLO's op.

    - A `raw` lowering gets its operands as they are, still quantized or replicated.
    - One `on_bits` takes and returns the stored integers of quantized types.
    - `reads` names the attributes that it reads through `context`. None says that it needs only its keywords,
      whatever other attributes the op has.
    - One that `forwards` does not look into the values that it carries, so a check may give it opaque ones such as
      strings. By default the raw lowerings do.
    - `rounding` reads the rule for its result's rounding from the op.
    - `precondition` raises `Unsupported` for an op whose types the lowering cannot take.
    """

    def make(lower: F) -> OpLowering:
        parameters = inspect.signature(lower).parameters.values()
        keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
        operands = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
        return OpLowering(
            lower,
            keywords,
            operand_counts=_operand_counts(operands),
            operand_classes=tuple(object if raw else _operand_class(operand) for operand in operands),
            attributes=None if reads is None else frozenset([*keywords, *reads.split(), "fastmath"]),
            is_raw=raw,
            is_on_bits=on_bits,
            forwards=raw if forwards is None else forwards,
            rounding=rounding,
            precondition=precondition,
        )

    def register(lower: F) -> F:
        for name in " ".join(names).split():
            LOWERINGS.update(dict.fromkeys(aliases.expand(name), partial(make, lower)))
        return lower

    return register


def _operand_counts(operands: list[inspect.Parameter]) -> range:
    single = [p for p in operands if p.kind is p.POSITIONAL_OR_KEYWORD]
    fewest = sum(p.default is _REQUIRED for p in single)
    is_variadic = any(p.kind is p.VAR_POSITIONAL for p in operands)
    return range(fewest, sys.maxsize if is_variadic else len(single) + 1)


def _operand_class(parameter: inspect.Parameter) -> type:
    """Returns the class that an operand must have. A lambda's operands are tensors."""
    if parameter.annotation is parameter.empty:
        return Tensor
    is_class = isinstance(parameter.annotation, type) and parameter.annotation is not TracedValue
    return parameter.annotation if is_class else object


@cache
def built_in_lowering(op_name: str) -> OpLowering | None:
    """Returns our own lowering of an op, if we have one. `kernels.ops` must have been imported."""
    make = LOWERINGS.get(aliases.unversioned(op_name))
    return make() if make else None


def _lower_by_meaning(*operands: TracedValue, context: LoweringContext) -> list[TracedValue]:
    meaning = context.op.definition.meaning
    assert meaning
    return meaning.lower(context, list(operands))


_BY_FUNCTION = OpLowering(
    _lower_by_meaning,
    keywords={"context": None},
    operand_counts=range(sys.maxsize),
    operand_classes=(Tensor,),
    attributes=None,  # A meaning knows which attributes it reads.
    is_raw=False,
    is_on_bits=False,
    forwards=False,
    rounding=None,
)
_BY_PATTERNS = _BY_FUNCTION._replace(operand_classes=(object,), is_raw=True)


def lowering_of(op: Op) -> OpLowering | None:
    """Returns the lowering of an op: our own, or the meaning that its module was loaded with."""
    if meaning := op.definition.meaning:
        return _BY_PATTERNS if meaning.is_lowering else _BY_FUNCTION
    return built_in_lowering(op.name)
