"""The table of op definitions.

A definition takes the op's operands by position and its attributes by keyword. One that needs the op's result types or
regions takes `context` too. An op with any other attribute that may change its meaning is refused.
"""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import with_fast_math
from kernels.definitions.operand_shapes import check_operands
from kernels.definitions.unread_attributes import refuse_unread
from kernels.definitions.values import TracedValue
from kernels.primitives.tensor import ShapeError, Tensor, Unsupported

F = TypeVar("F", bound=Callable[..., Any])


class Definition(NamedTuple):
    lower: Callable[..., Any]
    keywords: dict[str, Any]  # with their defaults, or REQUIRED
    operand_counts: range
    operand_kinds: tuple[type, ...]  # the last stands for the rest
    is_raw: bool
    is_on_bits: bool
    attributes: frozenset[str] | None  # all that it reads, or None if no attribute can change its meaning

    def apply(self, context: LoweringContext, operands: list[TracedValue]) -> list[TracedValue]:
        refuse_unread(context.op, self.attributes)
        if len(operands) not in self.operand_counts:
            raise ShapeError(f"it takes {self.operand_counts[0]} operands, but has {len(operands)}")
        kinds = self.operand_kinds + self.operand_kinds[-1:] * len(operands)
        for item, kind in zip(operands, kinds, strict=False):
            if not isinstance(item, kind) and item is not None:
                raise Unsupported(f"we can run it on a {kind.__name__}, but not on a {type(item).__name__}")
        check_operands(context.op.name, operands)
        keywords: dict[str, Any] = {}
        for name, default in self.keywords.items():
            keywords[name] = context if name == "context" else context.op.get(name, default)
            if keywords[name] is REQUIRED:
                raise ShapeError(f"it lacks the attribute '{name}'")
        results = self.lower(*operands, **keywords)
        if "fastmath" in context.op.attributes and isinstance(results, Tensor):
            results = with_fast_math(context.op, operands, results)
        return [] if results is None else results if isinstance(results, list) else [results]


REQUIRED = inspect.Parameter.empty
DEFINITIONS: dict[str, Definition] = {}


def lowers(*names: str, raw: bool = False, on_bits: bool = False, reads: str | None = "") -> Callable[[F], F]:
    """`hlo.x` stands for both `stablehlo.x` and `mhlo.x`.

    A `raw` definition gets its operands as they are: still quantized or replicated. One `on_bits` gets and gives
    the stored integers of quantized types. `reads` names the attributes that it reads through `context`, and is None
    if it needs none but its keywords, whatever others the op has.
    """

    def register(lower: F) -> F:
        parameters = inspect.signature(lower).parameters.values()
        keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
        positional = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        most = 1 << 30 if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(positional)
        counts = range(sum(p.default is REQUIRED for p in positional), most + 1)
        kinds = tuple(object if raw else _kind_of(p) for p in parameters if p.kind is not p.KEYWORD_ONLY)
        attributes = None if reads is None else frozenset([*keywords, *reads.split(), "fastmath"])
        definition = Definition(lower, keywords, counts, kinds, raw, on_bits, attributes)
        for name in " ".join(names).split():
            spellings = [f"stable{name}", f"m{name}"] if name.startswith("hlo.") else [name]
            DEFINITIONS.update(dict.fromkeys(spellings, definition))
        return lower

    return register


def _kind_of(parameter: inspect.Parameter) -> type:
    """Says what an operand must be. A lambda's operands are tensors."""
    if parameter.annotation is parameter.empty:
        return Tensor
    is_class = isinstance(parameter.annotation, type) and parameter.annotation is not TracedValue
    return parameter.annotation if is_class else object


@cache
def definition_of(name: str) -> Definition | None:
    """`vhlo.add_v1` is `stablehlo.add`."""
    return DEFINITIONS.get(re.sub(r"^vhlo\.(\w+)_v\d+$", r"stablehlo.\1", name))
