"""The kinds of fault. Each proposes edits to one op; the framework then refuses those that are invalid or harmless."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from random import Random

import numpy as np

from benchmarks.mutations import syntax
from benchmarks.mutations.syntax import Op

# Any op of a group may be mistaken for another.
CONFUSED = {
    "stablehlo": """add subtract multiply; multiply divide; divide remainder; maximum minimum; and or xor; sine cosine;
        shift_left shift_right_logical; exponential exponential_minus_one; log log_plus_one; sqrt rsqrt cbrt; real imag;
        floor ceil round_nearest_even round_nearest_afz; tanh logistic; abs negate sign; popcnt count_leading_zeros;
        power multiply; atan2 divide; tan sine; convert bitcast_convert""",
    "chlo": "sinh cosh; asin acos atan; asinh atanh acosh; erf erfc erf_inv; lgamma digamma; tan atan",
    "tf": """AddV2 Sub Mul; Mul RealDiv; RealDiv DivNoNan; Maximum Minimum; FloorDiv TruncateDiv; FloorMod TruncateMod;
        Sum Mean Prod; Max Min; ArgMax ArgMin; Relu Relu6 Elu Selu; Tanh Sigmoid; Softplus Softsign; Softmax LogSoftmax;
        Log Log1p; Exp Expm1; Sqrt Rsqrt; Erf Erfc; Abs Neg Sign Square; Cumsum Cumprod; MaxPool AvgPool; Pow Mul;
        LeftShift RightShift; SquaredDifference Sub; Atan2 RealDiv; TanhGrad SigmoidGrad; ReluGrad Relu6Grad;
        TensorScatterAdd TensorScatterSub TensorScatterUpdate TensorScatterMax TensorScatterMin; ZerosLike OnesLike;
        ResourceScatterAdd ResourceScatterSub ResourceScatterUpdate; AssignAddVariableOp AssignSubVariableOp;
        UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum; IsNan IsFinite; LogicalAnd LogicalOr;
        ResizeBilinear ResizeNearestNeighbor""",
    "tfl": """add sub mul div; exp log rsqrt sqrt; floor_div floor_mod; max_pool_2d average_pool_2d; logistic tanh;
        sum mean reduce_max reduce_min; hard_swish relu; resize_bilinear resize_nearest_neighbor""",
}
DIRECTIONS = """LT GT; LE GE; EQ NE; Less Greater; LessEqual GreaterEqual; Equal NotEqual; less greater"""
STRICTNESS = """LT LE; GT GE; Less LessEqual; Greater GreaterEqual; greater greater_equal"""
MODES = """REFLECT SYMMETRIC; SAME VALID; NHWC NCHW; FFT IFFT; NO_TRANSPOSE TRANSPOSE ADJOINT;
    LEFT_RIGHT RIGHT_LEFT LEFT_LEFT RIGHT_RIGHT"""
ACTIVATIONS = "NONE RELU RELU6 RELU_N1_TO_1"
INSERTED = {
    "stablehlo": ["abs", "negate", "floor", "not"],
    "tf": ["Abs", "Neg", "Relu", "Relu6", "Floor"],
    "tfl": ["abs", "relu", "relu6"],
}
SIGN_SENSITIVE = {"compare", "divide", "remainder", "maximum", "minimum", "convert"}
# These flags are promises, or leave a choice to the implementation, so flipping one need not be a fault.
PROMISES = ("is_stable", "unique_indices", "indices_are_sorted", "sorted", "is_stateless")
AXES = r"\w*(?:dimensions?|permutation|axis|dims|_dim|_map|perm)|dimension_numbers"
WINDOWS = r"\w*(?:strides?|dilations?|padding|paddings|_factor)|stride_\w|ksize|window_dimensions|filter_\w+"


@dataclass(frozen=True)
class LoweringContext:
    """An op in its program, with the edits that the kinds of fault are made of. Each edit gives the whole new text."""

    lines: list[str]
    ops: list[Op]
    op: Op
    random: Random

    @property
    def dialect(self) -> str:
        return self.op.name.partition(".")[0]

    @property
    def mnemonic(self) -> str:
        return self.op.name.partition(".")[2]

    def users(self) -> list[Op]:
        return [op for op in self.ops if op.first > self.op.last and self.op.result in op.operands]

    def is_inside(self, name: str) -> bool:
        return any(op.name == name and op.first < self.op.first < op.last for op in self.ops)

    def counts_iterations(self) -> bool:
        """Says whether the op is scalar integer work in a loop, where most faults would make the loop endless."""
        types = self.op.operand_types or self.op.result_types
        function = next((line for line in self.lines[self.op.first :: -1] if "func.func" in line), "")
        in_loop = self.is_inside("stablehlo.while") or "@while_" in function
        return in_loop and all(re.fullmatch(r"tensor<i\d+>", each) for each in types)

    def with_line(self, line: str) -> str:
        return "\n".join([*self.lines[: self.op.first], line, *self.lines[self.op.first + 1 :]])

    def replaced(self, old: str, new: str) -> str:
        return self.with_line(self.lines[self.op.first].replace(old, new, 1))

    def with_attributes(self, start: int, end: int, new: str) -> str:
        return self.replaced(self.op.attributes, self.op.attributes[:start] + new + self.op.attributes[end:])

    def with_operands(self, changes: dict[int, str], definitions: tuple[str, ...] = ()) -> str:
        operands = [changes.get(index, operand) for index, operand in enumerate(self.op.operands)]
        line = self.lines[self.op.first].replace(f'"({", ".join(self.op.operands)})', f'"({", ".join(operands)})', 1)
        return self.with_line("\n".join([*definitions, line]))

    def constant(self) -> np.ndarray | None:
        match = syntax.DENSE.search(self.op.attributes)
        if not match or "const" not in self.mnemonic.lower() or syntax.element_of(match[2]) not in syntax.DTYPES:
            return None
        value = syntax.read_dense(*match.groups())
        return value if value.size else None

    def with_constant(self, value: np.ndarray) -> str:
        match = syntax.DENSE.search(self.op.attributes)
        array = np.asarray(value).astype(syntax.DTYPES[syntax.element_of(match[2])])
        return self.with_attributes(*match.span(), syntax.write_dense(array, match[2]))


Fault = Callable[[LoweringContext], Iterator[str]]
FAULTS: dict[str, Fault] = {}


def fault(function: Fault) -> Fault:
    FAULTS[function.__name__.replace("_", "-")] = function
    return function


def mutants(kind: str, text: str, random: Random) -> Iterator[str]:
    """Yields the program with one fault of a kind, at each of its ops in a random order."""
    lines = text.splitlines()
    ops = syntax.read_ops(lines)
    for op in random.sample(ops, len(ops)):
        site = LoweringContext(lines, ops, op, random)
        if op.name.startswith(("builtin.", "func.func")) or site.counts_iterations() != (kind == "loop-bound"):
            continue
        # A sort is undefined unless its comparator stays a strict order.
        if site.is_inside("stablehlo.sort") and kind != "compare-direction":
            continue
        edits = [edit for edit in FAULTS[kind](site) if edit != text.rstrip("\n")]
        yield from random.sample(edits, min(len(edits), 4))


def _others(word: str, groups: str) -> list[str]:
    return [other for group in groups.split(";") if word in group.split() for other in group.split() if other != word]


def _words_swapped(site: LoweringContext, groups: str) -> Iterator[str]:
    for word in re.finditer(r"\w+", site.op.attributes):
        for other in _others(word[0], groups):
            yield site.with_attributes(*word.span(), other)


def _renamed(site: LoweringContext, groups: str) -> Iterator[str]:
    for other in _others(site.mnemonic, groups):
        yield site.replaced(site.op.name, f"{site.dialect}.{other}")


def _unary(result: str, name: str, operand: str, takes: str, gives: str) -> str:
    return f'{result} = "{name}"({operand}) : ({takes}) -> {gives}'


def _numbers_edited(site: LoweringContext, names: str) -> Iterator[str]:
    """Moves one number of an attribute by one, exchanges two, or moves one unit from a number to another."""
    pattern = rf"\b(?:{names}) = (?:array<i64:|dense<|#stablehlo.conv<)?(-?\d+ :|\[[^]]*\]|[^<>=]*)"
    for match in re.finditer(pattern, site.op.attributes):
        pieces = re.split(r"(?<!\w)(-?\d+)", match[1])
        places = range(1, len(pieces), 2)
        edits = [{i: int(pieces[i]) + step} for i in places for step in (-1, 1)]
        for i, j in combinations(places, 2):
            edits += [{i: pieces[j], j: pieces[i]}, {i: int(pieces[i]) + 1, j: int(pieces[j]) - 1}]
        for edit in edits:
            yield site.with_attributes(*match.span(1), "".join(str(edit.get(i, old)) for i, old in enumerate(pieces)))


@fault
def op_swapped(site: LoweringContext) -> Iterator[str]:
    yield from _renamed(site, CONFUSED.get(site.dialect, ""))


@fault
def operands_swapped(site: LoweringContext) -> Iterator[str]:
    operands, types = site.op.operands, site.op.operand_types
    if site.mnemonic not in ("add", "multiply", "maximum", "minimum", "and", "or", "xor", "AddV2", "Mul", "AddN"):
        for i, j in combinations(range(len(operands)), 2):
            if types[i] == types[j]:
                yield site.with_operands({i: operands[j], j: operands[i]})


@fault
def wrong_operand(site: LoweringContext) -> Iterator[str]:
    nearby = [op for op in site.ops if 0 <= site.op.first - op.first < 12]
    for index, wanted in enumerate(site.op.operand_types):
        for op in nearby:
            for operand, found in zip(op.operands, op.operand_types, strict=True):
                if found == wanted:
                    yield site.with_operands({index: operand})


@fault
def op_dropped(site: LoweringContext) -> Iterator[str]:
    op = site.op
    above, below = site.lines[: op.first], site.lines[op.last + 1 :]
    if site.mnemonic.startswith(("Assign", "ResourceScatter")):
        yield "\n".join(above + below)
    # The next function numbers its values anew.
    end = next((n for n, line in enumerate(below) if "func.func" in line), len(below))
    for operand, tensor in zip(op.operands, op.operand_types, strict=True):
        if [tensor] == op.result_types and site.mnemonic != "Identity":
            yield "\n".join(above + [re.sub(rf"{op.result}\b", operand, line) for line in below[:end]] + below[end:])


@fault
def op_inserted(site: LoweringContext) -> Iterator[str]:
    if site.dialect not in INSERTED:
        return
    for index, (operand, tensor) in enumerate(zip(site.op.operands, site.op.operand_types, strict=True)):
        name = f"{site.dialect}.{site.random.choice(INSERTED[site.dialect])}"
        yield site.with_operands({index: "%stray"}, (_unary("%stray", name, operand, tensor, tensor),))


@fault
def compare_direction(site: LoweringContext) -> Iterator[str]:
    if not site.is_inside("stablehlo.sort") or "direction LT" in site.op.attributes:
        yield from _words_swapped(site, DIRECTIONS)
        yield from _renamed(site, DIRECTIONS)


@fault
def compare_strictness(site: LoweringContext) -> Iterator[str]:
    yield from _words_swapped(site, STRICTNESS)
    yield from _renamed(site, STRICTNESS)


@fault
def constant_off_slightly(site: LoweringContext) -> Iterator[str]:
    value = site.constant()
    if value is not None and syntax.is_inexact(value.dtype) and value.any():
        yield site.with_constant(value * site.random.choice([0.99, 1.01, 1.05]))
    for number in re.finditer(r"(-?\d\.\d+(?:e[-+]\d+)?) : f32", site.op.attributes, re.IGNORECASE):
        yield site.with_attributes(*number.span(1), f"{float(number[1]) * 1.05:e}")


@fault
def constant_off_by_one(site: LoweringContext) -> Iterator[str]:
    value = site.constant()
    if value is not None and value.dtype != np.bool_:
        yield site.with_constant(value + np.ones_like(value))
        yield site.with_constant(value - np.ones_like(value))


@fault
def constant_sign(site: LoweringContext) -> Iterator[str]:
    value = site.constant()
    if value is not None and value.dtype != np.bool_ and value.any():
        yield site.with_constant(-value)


@fault
def constant_element(site: LoweringContext) -> Iterator[str]:
    value = site.constant()
    if value is not None and value.size > 1:
        index = site.random.randrange(value.size)
        old = value.flat[index]
        value.flat[index] = not old if value.dtype == np.bool_ else old + np.ones_like(old)
        yield site.with_constant(value)


@fault
def constant_reordered(site: LoweringContext) -> Iterator[str]:
    value = site.constant()
    if value is not None and (value != value.flat[0]).any():
        yield site.with_constant(np.flip(value))
        yield site.with_constant(np.roll(value, 1))


@fault
def reduction_init(site: LoweringContext) -> Iterator[str]:
    if site.mnemonic in ("reduce", "reduce_window", "select_and_scatter"):
        tensor = site.op.operand_types[-1]
        if dtype := syntax.DTYPES.get(syntax.element_of(tensor)):
            for start in (0, 1):
                value = syntax.write_dense(np.array(start, dtype), tensor)
                init = f'%init = "stablehlo.constant"() <{{value = {value}}}> : () -> {tensor}'
                yield site.with_operands({len(site.op.operands) - 1: "%init"}, (init,))


@fault
def axis(site: LoweringContext) -> Iterator[str]:
    yield from _numbers_edited(site, rf"(?!window_dimensions)(?:{AXES})")


@fault
def window(site: LoweringContext) -> Iterator[str]:
    yield from _numbers_edited(site, WINDOWS)


@fault
def slice_or_pad_offset(site: LoweringContext) -> Iterator[str]:
    """Moves both ends of a slice or a padding, so that its size stays the same."""
    ends = list(
        re.finditer(r"(?:(?:start|limit)_indices|edge_padding_(?:low|high)) = array<i64: ([^>]*)>", site.op.attributes)
    )
    if len(ends) == 2:
        for step in (-1, 1):
            first, second = (np.array(end[1].split(","), int) for end in ends)
            index = site.random.randrange(len(first))
            first[index] += step
            second[index] += step if site.mnemonic == "slice" else -step
            between = site.op.attributes[ends[0].end(1) : ends[1].start(1)]
            new = ", ".join(map(str, first)) + between + ", ".join(map(str, second))
            yield site.with_attributes(ends[0].start(1), ends[1].end(1), new)


@fault
def other_number(site: LoweringContext) -> Iterator[str]:
    yield from _numbers_edited(site, r"\w+_mask|\w+_bits|depth_radius|block_size")


@fault
def signedness(site: LoweringContext) -> Iterator[str]:
    yield from _renamed(site, "shift_right_logical shift_right_arithmetic")
    op = site.op
    if site.dialect != "stablehlo" or site.mnemonic not in SIGN_SENSITIVE:
        return
    element = syntax.element_of(op.operand_types[0])
    if not syntax.is_integer(element):
        return
    was, gives = op.operand_types[0], op.result_types[0]
    now = syntax.with_element(was, element[1:] if element.startswith("u") else "u" + element)
    names = [f"%cast{index}" for index in range(len(op.operands))]
    lines = [
        _unary(new, "stablehlo.bitcast_convert", old, was, now) for new, old in zip(names, op.operands, strict=True)
    ]
    attributes = re.sub(r"compare_type = #stablehlo<[^>]*>, ", "", op.attributes)
    call = f'"{op.name}"({", ".join(names)}){attributes} : ({", ".join([now] * len(names))})'
    if site.mnemonic in ("compare", "convert"):
        lines.append(f"{op.result} = {call} -> {gives}")
    else:
        lines += [f"%cast = {call} -> {now}", _unary(op.result, "stablehlo.bitcast_convert", "%cast", now, gives)]
    yield site.with_line("\n".join(lines))


@fault
def narrowing(site: LoweringContext) -> Iterator[str]:
    """Sends an operand through a narrower integer. A narrower float would only add rounding."""
    narrower = {"i64": "i32", "i32": "i16", "i16": "i8", "ui64": "ui32", "ui32": "ui16", "ui16": "ui8", "f32": "i32"}
    cast = {"stablehlo": "stablehlo.convert", "tf": "tf.Cast", "tfl": "tfl.cast"}.get(site.dialect)
    for index, (operand, wide) in enumerate(zip(site.op.operands, site.op.operand_types, strict=True)):
        if cast and (element := narrower.get(syntax.element_of(wide))):
            narrow = syntax.with_element(wide, element)
            there, back = _unary("%narrow", cast, operand, wide, narrow), _unary("%wide", cast, "%narrow", narrow, wide)
            yield site.with_operands({index: "%wide"}, (there, back))


@fault
def loop_bound(site: LoweringContext) -> Iterator[str]:
    yield from compare_strictness(site)
    if any(user.name == "stablehlo.compare" for user in site.users()):
        yield from constant_off_by_one(site)


@fault
def arms_swapped(site: LoweringContext) -> Iterator[str]:
    op = site.op
    if site.mnemonic in ("select", "select_v2", "Select", "SelectV2"):
        yield site.with_operands({1: op.operands[2], 2: op.operands[1]})
    if site.mnemonic in ("If", "Case"):
        first, second, *_ = re.finditer(r"@\w+", op.attributes)
        between = op.attributes[first.end() : second.start()]
        yield site.with_attributes(first.start(), second.end(), second[0] + between + first[0])
    if site.mnemonic in ("if", "case"):
        separator = "\n" + site.lines[op.last].partition("}")[0] + "}, {\n"
        arms = "\n".join(site.lines[op.first + 1 : op.last]).split(separator)
        yield "\n".join([*site.lines[: op.first + 1], separator.join(reversed(arms)), *site.lines[op.last :]])


@fault
def flag_flipped(site: LoweringContext) -> Iterator[str]:
    for flag in re.finditer(r"\b([a-zA-Z]\w*) = (true|false)", site.op.attributes):
        if flag[1] not in PROMISES:
            yield site.with_attributes(*flag.span(2), "false" if flag[2] == "true" else "true")


@fault
def mode_swapped(site: LoweringContext) -> Iterator[str]:
    yield from _words_swapped(site, MODES)


@fault
def fused_activation(site: LoweringContext) -> Iterator[str]:
    yield from _words_swapped(site, ACTIVATIONS)
