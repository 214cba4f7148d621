"""The custom syntax of the ops that we read exactly, as data: which attributes each spells, and its result types."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

from ir.builtin.types import CONTROL, UNKNOWN, Type
from ir.core import Op
from ir.mlir import clauses
from ir.mlir.clauses import Clause, enum, integer, integers, literal, symbol, text
from ir.mlir.names import USE
from ir.text.source import InputError
from ir.text.terms import TermScanner

T = TypeVar("T")
_PUNCTUATION = re.compile(rf"(?:{USE}|[\s,()\[\]])*+")


@dataclass(frozen=True)
class Signature(Generic[T]):
    """The types after an op's colon. `results` are those after `->` or `to`, if there is one."""

    listed: list[T]
    results: list[T] | None

    @staticmethod
    def read(spelled: str) -> Signature[str]:
        scanner = TermScanner.over(spelled)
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
        return Signature(listed, results)

    def map(self, convert: Callable[[T], Type]) -> Signature[Type]:
        results = None if self.results is None else [convert(item) for item in self.results]
        return Signature([convert(item) for item in self.listed], results)

    def operand_types(self, count: int) -> list[T] | None:
        """What the operands must be, where the signature is plain about it."""
        if len(self.listed) == count and (self.results is not None or count > 1):
            return self.listed
        return self.listed * count if len(self.listed) == 1 and self.results is None else None


ResultRule = Callable[[Signature[Type], Op, int], list[Type]]


def _as_stated(signature: Signature[Type], op: Op, count: int) -> list[Type]:
    if signature.results is not None:
        return signature.results
    return signature.listed if len(signature.listed) == count else signature.listed[-1:] * count


def _with_element(element: str) -> ResultRule:
    def rule(signature: Signature[Type], op: Op, count: int) -> list[Type]:
        return [type.with_element(element) for type in signature.listed[-1:]]

    return rule


def _always(*types: str) -> ResultRule:
    return lambda signature, op, count: [Type.of(type) for type in types]


def _of_constant(signature: Signature[Type], op: Op, count: int) -> list[Type]:
    return signature.results or signature.listed or [Type.of("i1")]


def _of_element(signature: Signature[Type], op: Op, count: int) -> list[Type]:
    return [Type.of(type.element) for type in signature.listed]


def _of_function_constant(signature: Signature[Type], op: Op, count: int) -> list[Type]:
    inputs, results = (", ".join(map(str, types or [])) for types in (signature.listed, signature.results))
    return [Type.of(f"({inputs}) -> ({results})")]


def _with_control(*extra: str, copies: Callable[[Op, int], int] = lambda op, count: 1) -> ResultRule:
    def rule(signature: Signature[Type], op: Op, count: int) -> list[Type]:
        if signature.results is not None:
            return signature.results
        return [*signature.listed[:1] * copies(op, count), *map(Type.of, extra), CONTROL]

    return rule


@dataclass(frozen=True)
class Format:
    clauses: tuple[Clause, ...] = ()
    result_types: ResultRule = _as_stated
    needs_type: bool = True
    lists_operand_types: bool = True
    has_region: bool = False

    def decode(self, dialect: str, head: str, signature: str) -> dict[str, str] | None:
        """The attributes that `head` spells, or None if it holds more than this format knows."""
        attributes: dict[str, str] = {}
        for clause in self.clauses:
            if found := clause.pattern.search(head):
                attributes |= clause.attributes(found, dialect, signature)
                head = f"{head[: found.start()]} {head[found.end() :]}"
        return attributes if _PUNCTUATION.fullmatch(head) else None


def _spells(*parts: Clause) -> Format:
    return Format(parts)


def _loose(*parts: Clause, results: ResultRule = _as_stated, needs_type: bool = True) -> Format:
    """A format whose types are not simply those of its operands."""
    return Format(parts, results, needs_type, lists_operand_types=False)


_PRECISION = clauses.precision()
_HLO = {
    "broadcast": _spells(integers("sizes", "broadcast_sizes")),
    "broadcast_in_dim": _spells(integers("dims", "broadcast_dimensions")),
    "cholesky": _spells(text("lower")),
    "compare": _spells(
        enum("comparison_direction", cases="EQ|NE|GE|GT|LE|LT"),
        enum("compare_type", "comparison_type", cases="NOTYPE|FLOAT|TOTALORDER|SIGNED|UNSIGNED"),
    ),
    "complex": _loose(),
    "composite": _spells(clauses.string("name")),
    "concatenate": _spells(integer("dim", "dimension")),
    "constant": _loose(literal("value")),
    "convolution": _spells(clauses.convolution_dimensions(), clauses.window()),
    "custom_call": _spells(clauses.symbol_as_string("call_target_name")),
    "dot": _spells(_PRECISION),
    "dot_general": _spells(clauses.dot_algorithm(), _PRECISION, clauses.dot_dimensions()),
    "dynamic_broadcast_in_dim": _spells(integers("dims", "broadcast_dimensions")),
    "dynamic_conv": _spells(clauses.convolution_dimensions(), clauses.window()),
    "dynamic_iota": _spells(integer("dim", "iota_dimension")),
    "dynamic_slice": _spells(integers("sizes", "slice_sizes")),
    "einsum": _spells(text("config", "einsum_config")),
    "fft": _spells(enum("fft_type", keyword="type"), integers("length", "fft_length")),
    "get_dimension_size": _spells(integer("dim", "dimension")),
    "get_tuple_element": _spells(clauses.subscript("index")),
    "iota": _spells(integer("dim", "iota_dimension")),
    "pad": _spells(
        integers("low", "edge_padding_low"),
        integers("high", "edge_padding_high"),
        integers("interior", "interior_padding"),
    ),
    "reduce_precision": _spells(clauses.float_format()),
    "reverse": _spells(integers("dims", "dimensions")),
    "rng": _spells(enum("rng_distribution", keyword="distribution")),
    "rng_bit_generator": _spells(enum("rng_algorithm", keyword="algorithm")),
    "select": _loose(),
    "set_dimension_size": _spells(integer("dim", "dimension")),
    "slice": _spells(clauses.slice_ranges()),
    "top_k": _spells(integer("k")),
    "topk": _spells(integer("k"), text("largest")),
    "transpose": _spells(integers("dims", "permutation")),
    "tuple": _loose(),
    "unary_einsum": _spells(text("config", "einsum_config")),
    "xla.rng_get_and_update_state": _loose(results=_always("tensor<2xui64>"), needs_type=False),
}
_FLAGS = (clauses.flags("fastmath", "fastmath"), clauses.flags("overflow", "overflowFlags"))
_INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"
_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
_SLICE = ("offsets", "sizes", "strides")
_EXACT = clauses.marker("exact", "isExact", "unit")
_INTO = clauses.keyword("into")
_ROUNDING_MODES = "to_nearest_even downward upward toward_zero to_nearest_away"
_FORMATS = {
    **{f"{dialect}.{name}": format for dialect in ("stablehlo", "mhlo", "chlo") for name, format in _HLO.items()},
    "arith.cmpf": Format((*_FLAGS, clauses.numbered("predicate", _FLOAT_PREDICATES)), _with_element("i1")),
    "arith.cmpi": Format((clauses.numbered("predicate", _INTEGER_PREDICATES),), _with_element("i1")),
    "arith.constant": _loose(literal("value"), results=_of_constant, needs_type=False),
    **{f"arith.{name}": _spells(_EXACT) for name in ("divsi", "divui", "shrsi", "shrui")},
    "arith.select": _loose(),
    "arith.truncf": _spells(*_FLAGS, clauses.numbered("roundingmode", _ROUNDING_MODES, "i32")),
    "func.call": _spells(symbol("callee")),
    "func.call_indirect": _loose(),
    "func.constant": _loose(symbol("value"), results=_of_function_constant),
    "builtin.unrealized_conversion_cast": _loose(),
    "cf.assert": _loose(clauses.string("msg")),
    "math.fpowi": _loose(*_FLAGS, results=lambda signature, op, count: signature.listed[:1]),
    **{f"math.is{kind}": Format(_FLAGS, _with_element("i1")) for kind in ("finite", "inf", "nan", "normal")},
    "scf.condition": _loose(),
    "sdy.constant": _loose(literal("value")),
    "sdy.return": _spells(),
    "sdy.sharding_group": _spells(integer("group_id")),
    "shape.broadcast": _spells(),
    "shape.const_shape": _loose(clauses.extents("shape")),
    "shape.shape_of": _spells(),
    "shape.to_extent_tensor": _spells(),
    "tensor.collapse_shape": _loose(clauses.reassociation()),
    "tensor.concat": _spells(clauses.called("dim")),
    "tensor.dim": _loose(results=_always("index")),
    "tensor.expand_shape": _loose(clauses.mixed_lists("output_shape", lead="output_shape"), clauses.reassociation()),
    "tensor.extract": _loose(results=_of_element),
    "tensor.extract_slice": _loose(clauses.mixed_lists(*_SLICE, fixed_operands=1)),
    "tensor.generate": Format(lists_operand_types=False, has_region=True),
    "tensor.insert": _loose(_INTO),
    "tensor.insert_slice": _loose(_INTO, clauses.mixed_lists(*_SLICE, fixed_operands=2)),
    "tensor.pad": Format(
        (clauses.marker("nofold", "nofold", "unit"), clauses.mixed_lists("low", "high", fixed_operands=1)),
        lists_operand_types=False,
        has_region=True,
    ),
    "tensor.parallel_insert_slice": _loose(_INTO, clauses.mixed_lists(*_SLICE, fixed_operands=2), results=_always()),
    "tensor.rank": _loose(results=_always("index")),
    **{
        f"tensor.{name}": _loose()
        for name in ("bitcast", "cast", "empty", "from_elements", "reshape", "splat", "yield")
    },
    "ub.poison": _loose(),
    "tf_device.receive": _loose(clauses.string("key"), clauses.string("src_host")),
    "tf_device.remote_run": _spells(clauses.string("host"), symbol("callee")),
    "tf_device.send": _loose(clauses.string("key"), clauses.string("dst_host")),
    "tfr.call": _spells(symbol("callee")),
    "tfr.constant": _loose(clauses.before_arrow("value")),
    "tfrt.call": _spells(symbol("callee")),
    "tfrt.case": _loose(clauses.symbols("branches")),
    "tfrt.cond": _loose(symbol("a_true_fn"), symbol("b_false_fn")),
    "tfrt.merge.chains": _loose(results=_always("!tfrt.chain"), needs_type=False),
    "tfrt.new.chain": _loose(results=_always("!tfrt.chain"), needs_type=False),
    **{
        f"tfrt.constant.{type}": _loose(clauses.typed_literal("value", type), results=_always(type), needs_type=False)
        for type in ("i1", "i32", "i64", "ui32", "ui64", "f32", "f64")
    },
    "tf_executor.ControlTrigger": _loose(results=_always(CONTROL.text), needs_type=False),
    "tf_executor.Enter": _loose(
        clauses.string("frame_name", keyword="frame"),
        clauses.counted("parallel_iterations"),
        clauses.marker("constant", "is_constant"),
        results=_with_control(),
    ),
    "tf_executor.Exit": _loose(results=_with_control()),
    "tf_executor.LoopCond": _loose(results=_with_control()),
    "tf_executor.Merge": _loose(results=_with_control("tensor<i32>")),
    "tf_executor.NextIteration.Sink": _loose(),
    "tf_executor.NextIteration.Source": _loose(results=_with_control("!tf_executor.token")),
    "tf_executor.Switch": _loose(results=_with_control(copies=lambda op, count: 2)),
    "tf_executor._SwitchN": _loose(
        clauses.counted("of", "num_outs"), results=_with_control(copies=lambda op, count: count - 1)
    ),
}
# In these dialects, any other op is its operands, an attribute dictionary and its types.
_PLAIN_DIALECTS = {
    **dict.fromkeys(("stablehlo", "mhlo", "chlo", "func", "tf", "tf_executor", "tfl", "tfr"), _spells()),
    **dict.fromkeys(("arith", "math"), _spells(*_FLAGS)),
}
_PLAIN_OPS = ("tf_device.return", "scf.yield", "scf.reduce.return", "tfrt.return")

IMPLICIT_TERMINATORS = {
    "affine.for": "affine.yield",
    "affine.if": "affine.yield",
    "affine.parallel": "affine.yield",
}


@cache
def find(name: str) -> Format | None:
    if name in _PLAIN_OPS:
        return _spells()
    return _FORMATS.get(name) or _PLAIN_DIALECTS.get(name.partition(".")[0])


def guess_result_types(signature: str, count: int) -> list[Type]:
    """Of an op in an unknown syntax. A lone type is as often an operand's as the result's, so it is not believed."""
    try:
        results = Signature.read(signature).map(Type.of).results or []
    except InputError:
        results = []
    is_plausible = len(results) == count and all(type.is_well_formed for type in results)
    return results if is_plausible else [UNKNOWN] * count
