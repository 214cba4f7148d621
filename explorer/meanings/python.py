"""A Python meaning is a user's function of arrays. It is called each time that its op is lowered."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from explorer.meanings.array import Array
from explorer.meanings.constants import integers_in
from explorer.meanings.element_type import ElementType
from explorer.meanings.refusals import SEGMENT_SIZES, is_built_in, is_discardable, refuse_regions
from ir.analysis.effects import is_plain_array, is_ref
from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op
from ir.dialects.meanings import Meaning, declare
from ir.dialects.signatures import UnknownDefaultError
from ir.dialects.specs import segment_lengths
from ir.dialects.traits import Trait
from ir.rewriting.python import callers_place, place_in_traceback
from ir.text.source import Place
from kernels.definitions.context import LoweringContext
from kernels.lowering.errors import MeaningError
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import Shape, ShapeError, Unsupported, is_float
from kernels.primitives.tensor import Tensor

_RESULT_TYPES = "result_types"
_OUR_PACKAGES = ("explorer.", "ir.", "kernels.")


@dataclass(frozen=True)
class ResultType:
    """A ResultType is the stated type of one of an op's results. Only a static one has a `shape`."""

    _context: LoweringContext
    _number: int

    @property
    def dtype(self) -> ElementType:
        return ElementType(self._context.dtype(self._number))

    @property
    def shape(self) -> Shape:
        return self._context.shape(self._number)


class PythonMeaning(Meaning):
    """A PythonMeaning is what `@meaning` makes of a function. Other meanings can still call it as that function."""

    is_pure = True
    is_lowering = False

    def __init__(self, op_names: list[str], function: Callable[..., Any], place: Place) -> None:
        self.op_names = op_names
        self.function = self.__wrapped__ = function
        self.place = place
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        self._keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
        self._takes_every_attribute = any(p.kind is p.VAR_KEYWORD for p in parameters)

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        return self.function(*operands, **attributes)

    def lower(self, context: LoweringContext, operands: list[Tensor]) -> list[Tensor]:
        op = context.op
        _refuse_effects(op)
        keywords = self._attributes(op)
        if _RESULT_TYPES in self._keywords:
            keywords.setdefault(_RESULT_TYPES, [ResultType(context, number) for number in range(len(op.results))])
        arrays = _arguments(op, [Array(operand) for operand in operands])
        try:
            self._signature.bind(*arrays, **keywords)
        except TypeError as error:
            reason = f"its meaning does not fit an op with {len(arrays)} operands and attributes {list(op.attributes)}"
            raise MeaningError(self.place, f"{reason}: {error}") from None
        return self._call(arrays, keywords)

    @cached_property
    def counts(self) -> list[int]:
        return integers_in(self.function)

    def _attributes(self, op: Op) -> dict[str, Any]:
        """Returns the attributes that the function takes. It must take each one that may change what the op means."""
        signature = op.definition.signature
        declared = signature.attributes if signature else []
        unknown = [name for name in declared if signature and not signature.knows_default(name)]
        for name in unknown:
            if name not in op.attributes and (name in self._keywords or self._takes_every_attribute):
                raise Unsupported(str(UnknownDefaultError(op.name, name)))
        known = (name for name in declared if name not in unknown)
        defaults = {name: default for name in known if signature and (default := signature.default(name))}
        values = {}
        for name, attribute in {**defaults, **op.attributes}.items():
            may_ignore = name not in declared and is_discardable(name)
            if name in SEGMENT_SIZES and op.definition.spec:  # `_arguments` reads these.
                continue
            if name in self._keywords or (self._takes_every_attribute and not may_ignore):
                values[name] = _value_of(attribute)
            elif not may_ignore and attribute != defaults.get(name):
                raise Unsupported(
                    f"its meaning at {self.origin} does not read its attribute {name} = {attribute.summary()}; "
                    f"add the keyword-only parameter `*, {name}`"
                )
        for name, default in self._keywords.items():
            is_optional = signature is not None and signature.defaults.get(name) == "?"
            if name not in values and default is inspect.Parameter.empty and is_optional:
                values[name] = None
        return values

    def _call(self, arrays: list[Any], keywords: dict[str, Any]) -> list[Tensor]:
        try:
            return self._tensors_in(self.function(*arrays, **keywords))
        except ShapeError as error:
            reason = f"its meaning cannot take these operands: {error}"
            raise MeaningError(place_in_traceback(error, self.place), reason, is_invalid=True) from None
        except (Exception, SystemExit) as error:
            # Our own exceptions steer the tracer: they ask for values, report limits, or cancel.
            if isinstance(error, MemoryError) or type(error).__module__.startswith(_OUR_PACKAGES):
                raise
            reason = f"its meaning raised {type(error).__name__}: {error}".removesuffix(": ")
            raise MeaningError(place_in_traceback(error, self.place), reason) from None

    def _tensors_in(self, returned: Any) -> list[Tensor]:
        results = returned if isinstance(returned, list | tuple) else [returned]
        for result in results:
            if not isinstance(result, Array | np.ndarray):
                raise MeaningError(self.place, f"its meaning must return arrays, but returned {result!r}")
        return [result.tensor if isinstance(result, Array) else constant(result) for result in results]


def _arguments(op: Op, arrays: list[Array]) -> list[Any]:
    """Returns the operands as the function gets them: one by one, unless positions alone would not tell them apart.

    They do not if an optional or variadic operand is not the last. Then each such operand is None, an array or a list.
    """
    declared = op.definition.spec.operands if op.definition.spec else ()
    if all(operand.arity == "one" for operand in declared[:-1]):
        return arrays
    lengths = segment_lengths(declared, len(arrays), op.attributes.get("operandSegmentSizes"))
    if lengths is None:
        raise ShapeError(f"its {len(arrays)} operands do not fit its definition")
    remaining = iter(arrays)
    groups = [list(islice(remaining, length)) for length in lengths]
    return [
        group if operand.arity == "variadic" else next(iter(group), None)
        for operand, group in zip(declared, groups, strict=True)
    ]


def _refuse_effects(op: Op) -> None:
    """Refuses an op that may do more than give results, since a function of arrays would leave that out."""
    refuse_regions(op)
    if op.has_trait(Trait.HAS_EFFECTS) or not op.results:
        raise Unsupported("a Python meaning cannot describe an op that has effects, or no results")
    # A GraphDef states no types for a custom op. The tracer sees to it that the operands are arrays all the same.
    stated = [value for value in (*op.operands, *op.results) if value.type.element != UNKNOWN.element or is_ref(value)]
    if not all(map(is_plain_array, stated)):
        raise Unsupported("a Python meaning takes and gives only tensors, vectors and scalars of numbers")


def _value_of(attribute: Attribute) -> Any:
    """Returns an attribute as a Python value. A float is rounded to its own type, as MLIR stores it."""
    value = attribute.value
    if isinstance(value, float) and attribute.type and (dtype := attribute.type.dtype) and is_float(dtype):
        return float(np.asarray(value).astype(dtype))
    if isinstance(value, Type) and value.dtype is not None and str(value) == value.element:
        return ElementType(value.dtype)
    # Ops that are spelled alike share their attributes, so the function must not be able to change one.
    return deepcopy(value)


def meaning(op_names: str) -> Callable[[Callable[..., Any]], PythonMeaning]:
    """Makes a function the meaning of an op, or of several whose names are separated by spaces.

    The function takes the op's operands by position, and its attributes and `result_types` as keyword-only parameters.
    """
    if not isinstance(op_names, str) or not op_names.split() or not all("." in name for name in op_names.split()):
        raise TypeError(f'expected the full name of an op, as in @meaning("acme.add"), found {op_names!r}')
    place = callers_place()

    def decorate(function: Callable[..., Any]) -> PythonMeaning:
        if isinstance(function, PythonMeaning):
            function = function.function
        made = PythonMeaning(op_names.split(), function, place)
        for name in made.op_names:
            if is_built_in(name):
                raise place.error(f"{name} is built in, so it cannot be given another meaning")
        declare(made)
        return made

    return decorate
