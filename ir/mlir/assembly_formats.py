"""Describes as data the custom syntax of the ops that we read exactly: their attributes and their result types."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

from ir.builtin.types import CONTROL, UNKNOWN, Type
from ir.core import Op
from ir.mlir import directives
from ir.mlir.directives import Directive, enum, integer, integers, keyword_value, literal, symbol
from ir.mlir.names import USE
from ir.text.source import InputError
from ir.text.terms import TermScanner

T = TypeVar("T")
_PUNCTUATION = re.compile(rf"(?:{USE}|[\s,()\[\]])*+")


@dataclass(frozen=True)
class StatedTypes(Generic[T]):
    """StatedTypes holds the types after an op's colon. `results` are those after `->` or `to`, if there is one."""

    listed: list[T]
    results: list[T] | None

    @staticmethod
    def parse(text: str) -> StatedTypes[str]:
        scanner = TermScanner.over(text)
        listed: list[str] = []
        if scanner.take(":"):
            if scanner.at("("):
                listed = scanner.term_list()
            else:
                listed = [scanner.term()]
                while scanner.take(","):
                    listed.append(scanner.term())
        results = None
        if scanner.take("->") or scanner.take_word("to") or scanner.take_word("into"):
            results = scanner.term_list()
            while scanner.take(","):
                results.append(scanner.term())
        if not scanner.finished:
            raise scanner.expected("the next operation")
        return StatedTypes(listed, results)

    def map(self, convert: Callable[[T], Type]) -> StatedTypes[Type]:
        results = None if self.results is None else [convert(item) for item in self.results]
        return StatedTypes([convert(item) for item in self.listed], results)

    def operand_types(self, count: int) -> list[T] | None:
        """Returns the operands' types, where the text is plain about them."""
        if len(self.listed) == count and (self.results is not None or count > 1):
            return self.listed
        return self.listed * count if len(self.listed) == 1 and self.results is None else None


ResultRule = Callable[[StatedTypes[Type], Op, int], list[Type]]


def _as_stated(stated: StatedTypes[Type], op: Op, count: int) -> list[Type]:
    if stated.results is not None:
        return stated.results
    return stated.listed if len(stated.listed) == count else stated.listed[-1:] * count


def _fixed(*types: str) -> ResultRule:
    return lambda stated, op, count: [Type.of(type) for type in types]


def _of_function_constant(stated: StatedTypes[Type], op: Op, count: int) -> list[Type]:
    inputs, results = (", ".join(map(str, types or [])) for types in (stated.listed, stated.results))
    return [Type.of(f"({inputs}) -> ({results})")]


def _with_control(*extra: str, copies: Callable[[Op, int], int] = lambda op, count: 1) -> ResultRule:
    def rule(stated: StatedTypes[Type], op: Op, count: int) -> list[Type]:
        if stated.results is not None:
            return stated.results
        return [*stated.listed[:1] * copies(op, count), *map(Type.of, extra), CONTROL]

    return rule


@dataclass(frozen=True)
class AssemblyFormat:
    """An AssemblyFormat is a custom syntax of operands, directives and types, with the directives in any order."""

    directives: tuple[Directive, ...] = ()
    result_types: ResultRule = _as_stated
    needs_type: bool = True
    lists_operand_types: bool = True

    def decode(self, dialect: str, head: str, stated: str) -> dict[str, str] | None:
        """Returns the attributes that `head` states, or None if it holds more than this format knows."""
        attributes: dict[str, str] = {}
        for directive in self.directives:
            if found := directive.pattern.search(head):
                attributes |= directive.attributes(found, dialect, stated)
                head = f"{head[: found.start()]} {head[found.end() :]}"
        return attributes if _PUNCTUATION.fullmatch(head) else None


def _format(*elements: Directive) -> AssemblyFormat:
    return AssemblyFormat(elements)


def _own_types(*elements: Directive, results: ResultRule = _as_stated, needs_type: bool = True) -> AssemblyFormat:
    """Returns a format whose types are not simply those of its operands."""
    return AssemblyFormat(elements, results, needs_type, lists_operand_types=False)


_PRECISION = directives.precision()
_HLO = {
    "broadcast": _format(integers("sizes", "broadcast_sizes")),
    "broadcast_in_dim": _format(integers("dims", "broadcast_dimensions")),
    "cholesky": _format(keyword_value("lower")),
    "compare": _format(
        enum("comparison_direction", cases="EQ|NE|GE|GT|LE|LT"),
        enum("compare_type", "comparison_type", cases="NOTYPE|FLOAT|TOTALORDER|SIGNED|UNSIGNED"),
    ),
    "complex": _own_types(),
    "composite": _format(directives.string("name")),
    "concatenate": _format(integer("dim", "dimension")),
    "constant": _own_types(literal("value")),
    "convolution": _format(directives.convolution_dimensions(), directives.window()),
    "custom_call": _format(directives.symbol_as_string("call_target_name")),
    "dot": _format(_PRECISION),
    "dot_general": _format(directives.dot_algorithm(), _PRECISION, directives.dot_dimensions()),
    "dynamic_broadcast_in_dim": _format(integers("dims", "broadcast_dimensions")),
    "dynamic_conv": _format(directives.convolution_dimensions(), directives.window()),
    "dynamic_iota": _format(integer("dim", "iota_dimension")),
    "dynamic_slice": _format(integers("sizes", "slice_sizes")),
    "einsum": _format(keyword_value("config", "einsum_config")),
    "fft": _format(enum("fft_type", keyword="type"), integers("length", "fft_length")),
    "get_dimension_size": _format(integer("dim", "dimension")),
    "get_tuple_element": _format(directives.subscript("index")),
    "iota": _format(integer("dim", "iota_dimension")),
    "pad": _format(
        integers("low", "edge_padding_low"),
        integers("high", "edge_padding_high"),
        integers("interior", "interior_padding"),
    ),
    "reduce_precision": _format(directives.float_format()),
    "reverse": _format(integers("dims", "dimensions")),
    "rng": _format(enum("rng_distribution", keyword="distribution")),
    "rng_bit_generator": _format(enum("rng_algorithm", keyword="algorithm")),
    "select": _own_types(),
    "set_dimension_size": _format(integer("dim", "dimension")),
    "slice": _format(directives.slice_ranges()),
    "top_k": _format(integer("k")),
    "topk": _format(integer("k"), keyword_value("largest")),
    "transpose": _format(integers("dims", "permutation")),
    "tuple": _own_types(),
    "unary_einsum": _format(keyword_value("config", "einsum_config")),
    "xla.rng_get_and_update_state": _own_types(results=_fixed("tensor<2xui64>"), needs_type=False),
}
_FLAGS = (directives.flags("fastmath", "fastmath"), directives.flags("overflow", "overflowFlags"))
_FORMATS = {
    **{f"{dialect}.{name}": format for dialect in ("stablehlo", "mhlo", "chlo") for name, format in _HLO.items()},
    "arith.select": _own_types(),
    "func.call": _format(symbol("callee")),
    "func.call_indirect": _own_types(),
    "func.constant": _own_types(symbol("value"), results=_of_function_constant),
    "builtin.unrealized_conversion_cast": _own_types(),
    **{f"quant.{name}": _format() for name in ("dcast", "qcast", "scast")},
    "sdy.constant": _own_types(literal("value")),
    "shape.const_shape": _own_types(directives.extents("shape")),
    "tf_device.receive": _own_types(directives.string("key"), directives.string("src_host")),
    "tf_device.remote_run": _format(directives.string("host"), symbol("callee")),
    "tf_device.send": _own_types(directives.string("key"), directives.string("dst_host")),
    "tfr.call": _format(symbol("callee")),
    "tfr.constant": _own_types(directives.before_arrow("value")),
    "tfrt.call": _format(symbol("callee")),
    "tfrt.case": _own_types(directives.symbols("branches")),
    "tfrt.cond": _own_types(symbol("a_true_fn"), symbol("b_false_fn")),
    "tfrt.merge.chains": _own_types(results=_fixed("!tfrt.chain"), needs_type=False),
    "tfrt.new.chain": _own_types(results=_fixed("!tfrt.chain"), needs_type=False),
    **{
        f"tfrt.constant.{type}": _own_types(
            directives.typed_literal("value", type), results=_fixed(type), needs_type=False
        )
        for type in ("i1", "i32", "i64", "ui32", "ui64", "f32", "f64")
    },
    "tf_executor.ControlTrigger": _own_types(results=_fixed(CONTROL.text), needs_type=False),
    "tf_executor.Enter": _own_types(
        directives.string("frame_name", keyword="frame"),
        directives.keyword_integer("parallel_iterations"),
        directives.flag("constant", "is_constant"),
        results=_with_control(),
    ),
    "tf_executor.Exit": _own_types(results=_with_control()),
    "tf_executor.LoopCond": _own_types(results=_with_control()),
    "tf_executor.Merge": _own_types(results=_with_control("tensor<i32>")),
    "tf_executor.NextIteration.Sink": _own_types(),
    "tf_executor.NextIteration.Source": _own_types(results=_with_control("!tf_executor.token")),
    "tf_executor.Switch": _own_types(results=_with_control(copies=lambda op, count: 2)),
    "tf_executor._SwitchN": _own_types(
        directives.keyword_integer("of", "num_outs"), results=_with_control(copies=lambda op, count: count - 1)
    ),
}
# In these dialects, any other op is its operands, an attribute dictionary and its types.
_PLAIN_DIALECTS = {
    **dict.fromkeys(("stablehlo", "mhlo", "chlo", "func", "tf", "tf_executor", "tfl", "tfr"), _format()),
    **dict.fromkeys(("arith", "math"), _format(*_FLAGS)),
}
_PLAIN_OPS = ("tf_device.return", "tfrt.return")


@cache
def find(name: str) -> AssemblyFormat | None:
    if name in _PLAIN_OPS:
        return _format()
    return _FORMATS.get(name) or _PLAIN_DIALECTS.get(name.partition(".")[0])


def guess_result_types(stated: str, count: int) -> list[Type]:
    """Returns the types after an unknown op's `->`. A lone type is as often an operand's, so it is not believed."""
    try:
        results = StatedTypes.parse(stated).map(Type.of).results or []
    except InputError:
        results = []
    is_plausible = len(results) == count and all(type.is_well_formed for type in results)
    return results if is_plausible else [UNKNOWN] * count
