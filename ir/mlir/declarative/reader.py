"""Reads an op by its assembly format: it fills an OpState, infers the types that the text omits, and builds the op."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from ir.builtin.attributes import Attribute, print_array
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op
from ir.dialects.specs import OpSpec, ValueSpec, segment_lengths
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.declarative.interpreter import read_elements
from ir.mlir.declarative.result_types import RESULT_TYPES
from ir.mlir.declarative.state import OpState, PendingRegion, UnsupportedFormat
from ir.mlir.parsers.common import ensure_terminators
from ir.text.source import InputError

T = TypeVar("T")
_AFTER_OP = re.compile(r'\Z|[}^"]|\{-#|loc\s*\(|%[^=\n]*=|[A-Za-z_]\w*\.|(?:return|yield|call)\b')
# On a new line, there may also be an alias, or an op with no dialect prefix.
_AFTER_LINE = re.compile(r"[%#!]|[A-Za-z_]\w*+(?!\s*[=(\[<])")


class ParsedOp:
    """A ParsedOp is an op whose text fits its format. Making one moves the cursor, and changes nothing else.

    That raises InputError if the text does not fit, and UnsupportedFormat if reading it needs C++.
    """

    def __init__(self, parser: OpAsmParser, spec: OpSpec, result_count: int) -> None:
        self._parser, self._spec = parser, spec
        self._start = parser.pos
        self._state = state = OpState(parser, spec, result_count)
        read_elements(state, spec.format or ())
        self._require_end()
        if infer := RESULT_TYPES.get(spec.name):
            infer(state)
        self._uses = self._by_name(spec.operands, state.operands, "operand")
        stated = self._by_name(spec.operands, state.types, "operand") | self._by_name(
            spec.results, state.types, "result"
        )
        inferred = spec.infer_types(spec.attribute_types(state.attributes) | stated)
        self._operand_types = [
            type for operand in spec.operands for type in self._types_of(operand.name, stated, inferred)
        ]
        results = self._results(stated, inferred)
        self._result_types = [type for types in results for type in types]
        if result_count and result_count != len(self._result_types):
            raise self._error(f"{result_count} results are named, but its types give {len(self._result_types)}")
        sizes = {
            "operandSegmentSizes": [len(self._uses.get(operand.name, ())) for operand in spec.operands],
            "resultSegmentSizes": [len(types) for types in results],
        }
        for name in spec.segment_sizes:
            if name not in state.attributes:
                state.set_attribute(name, print_array(list(map(str, sizes[name])), "i32"))

    def build(self, op: Op) -> list[Type]:
        """Gives an op all its parts but the results, and returns their types."""
        parser, spec, state = self._parser, self._spec, self._state
        uses = (use for operand in spec.operands for use in self._uses.get(operand.name, ()))
        op.set_operands([parser.scope.use(*use) for use in uses])
        stated = (
            operand.type if type is UNKNOWN else type
            for operand, type in zip(op.operands, self._operand_types, strict=True)
        )
        parser.check_operand_types(op, list(stated))
        op.attributes = {name: self._placed(name, attribute) for name, attribute in state.attributes.items()}
        names = ("*successors", *(successor.name for successor in spec.successors))
        op.successors = [label for name in names for label in state.successors.get(name, ())] or ()
        if spec.regions:
            self._build_regions(op)
        return self._result_types

    def _build_regions(self, op: Op) -> None:
        parser, spec, written = self._parser, self._spec, self._state.regions
        end = parser.end
        pending: list[PendingRegion | None] = list(written["*regions"])
        if not pending:
            for region in spec.regions:
                pending += written[region.name] or ([] if region.arity == "variadic" else [None])
        for item in pending:
            if item is None:
                op.add_region()
                continue
            parser.advance(item.offset)
            parsed = parser.region(op, item.arguments)
            if spec.has_single_blocks and not parsed.blocks:
                parsed.add_block()
            if spec.terminator:
                ensure_terminators(op, spec.terminator, [parsed])
        parser.advance(end)

    def _placed(self, name: str, attribute: Attribute) -> Attribute:
        """Makes a property of an op's own attribute that was written in its dictionary."""
        own = self._spec.attributes.get(name)
        if own and attribute.summary() in own.cases:  # tosa writes an enum there as its keyword.
            attribute = Attribute(own.enum_text([attribute.text]))
        is_own = own is not None or name in self._spec.segment_sizes
        if is_own and self._spec.has_properties and not attribute.is_property:
            return attribute.as_property()
        return attribute

    def _require_end(self) -> None:
        parser = self._parser
        if _AFTER_OP.match(parser.text, parser.pos):
            return
        if parser.text.find("\n", parser.end, parser.pos) < 0 or not _AFTER_LINE.match(parser.text, parser.pos):
            raise parser.expected("the next operation")

    def _by_name(self, values: Sequence[ValueSpec], found: Mapping[str, list[T]], role: str) -> dict[str, list[T]]:
        """Returns what was read for each operand or each result. A list for all of them at once is shared out."""
        whole = found.get(f"*{role}s")
        if whole is None:
            return {value.name: found[value.name] for value in values if value.name in found}
        segments = self._state.attributes.get(f"{role}SegmentSizes")
        if role == "operand" and found is self._state.types:
            sizes = [len(self._uses.get(value.name, ())) for value in values]
        elif segments is None and f"{role}SegmentSizes" in self._spec.segment_sizes:
            raise self._error(f"expected the attribute '{role}SegmentSizes'")
        else:
            sizes = segment_lengths(values, len(whole), segments) or []
        if sum(sizes) != len(whole) or len(sizes) != len(values):
            raise self._error(f"it cannot have {len(whole)} {role}s")
        items = iter(whole)
        return {value.name: [next(items) for _ in range(size)] for value, size in zip(values, sizes, strict=True)}

    def _types_of(
        self, operand: str, stated: Mapping[str, Sequence[Type]], inferred: Mapping[str, Sequence[Type]]
    ) -> Sequence[Type]:
        """Returns a type for each value of an operand. It is unknown where only the value's definition gives it."""
        count = len(self._uses.get(operand, ()))
        if operand in stated:
            if len(stated[operand]) != count:
                raise self._error(f"'{operand}' has {count} values, but {len(stated[operand])} types")
            return stated[operand]
        types = inferred.get(operand, [UNKNOWN])
        return types if len(types) == count else [types[0]] * count

    def _results(
        self, stated: Mapping[str, Sequence[Type]], inferred: Mapping[str, Sequence[Type]]
    ) -> list[Sequence[Type]]:
        """Returns the types of each result."""
        results = []
        for result in self._spec.results:
            if result.name in stated:
                results.append(stated[result.name])
            elif result.arity != "one" and _states_type(self._spec.format or (), result.name):
                results.append([])  # Its type is in an optional group that is absent.
            elif result.arity == "one" and result.name in inferred:
                results.append(inferred[result.name][:1])
            elif result.arity == "variadic" and (source := self._matching_operand(result.name, stated)) is not None:
                results.append(source)
            else:
                raise UnsupportedFormat(f"C++ infers the type of '{result.name}'")
        return results

    def _matching_operand(self, result: str, stated: Mapping[str, Sequence[Type]]) -> Sequence[Type] | None:
        """Returns the types of the variadic operand whose types a variadic result has, one for one."""
        spec = self._spec
        sources = [rule.source for rule in spec.type_rules if rule.target == result and rule.transform == "same"]
        sources += [name for group in spec.same_types if result in group and len(group) == 2 for name in group]
        for name in sources:
            if name in stated and spec.values[name].arity == "variadic":
                return stated[name]
        return None

    def _error(self, message: str) -> InputError:
        return self._parser.source.error(self._start, message)


def _states_type(elements: Sequence[object], name: str) -> bool:
    """Says whether a format has a place for the type of a result."""
    for element in elements:
        if isinstance(element, list | tuple) and element:
            is_type = element[0] in ("type", "functional-type")
            if is_type and any(part in (f"${name}", ("results",), ["results"]) for part in element[1:]):
                return True
            if _states_type(element, name):
                return True
    return False
