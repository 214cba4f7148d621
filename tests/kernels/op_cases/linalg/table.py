"""The ops of linalg and tensor. Each program holds many, since a build for OpenCL is slow."""

import re
import string

import numpy as np

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.case_files import Case, type_of
from tests.kernels.op_cases.programs import program
from tests.kernels.op_cases.values import X, Y, f32, i8, i32


def tensor(x: np.ndarray) -> str:
    return f"tensor<{type_of(x)}>"


def whole(*shape: int, seed: int = 0) -> np.ndarray:
    return i32(v.mixed(*shape, seed=seed) * 2)


def octets(*shape: int, seed: int = 0) -> np.ndarray:
    return i8(whole(*shape, seed=seed) * 15)


class Program:
    """A Program collects ops whose results are all returned. An operand that is a NumPy array becomes an argument."""

    def __init__(self) -> None:
        self._inputs: list[np.ndarray] = []
        self._lines: list[str] = []
        self._results: dict[str, str] = {}

    def _use(self, operand: np.ndarray | np.generic) -> tuple[str, str]:
        if isinstance(operand, np.generic):
            name, element = f"%scalar{len(self._lines)}", type_of(np.asarray(operand))
            self._lines.append(f"{name} = arith.constant {operand} : {element}")
            return name, element
        known = [tensor(x) == tensor(operand) and x.tobytes() == operand.tobytes() for x in self._inputs]
        if not any(known):
            self._inputs.append(operand)
        return f"%in{[*known, True].index(True)}", tensor(operand)

    def _group(self, keyword: str, operands) -> str:
        names, types = zip(*map(self._use, operands), strict=True) if operands else ((), ())
        return f"{keyword}({', '.join(names)} : {', '.join(types)})" if operands else ""

    def _add(self, text: str, types: list[str]) -> "Program":
        names = [f"%out{len(self._results) + k}" for k in range(len(types))]
        self._results.update(zip(names, types, strict=True))
        self._lines.append(f"{', '.join(names)} = {text}")
        return self

    def named(self, head: str, inputs, *outputs, tail: str | None = None) -> "Program":
        """Adds `linalg.HEAD ins(...) outs(...) TAIL`. The tail is by default the result types."""
        types = [tensor(output) for output in outputs]
        tail = f"-> ({', '.join(types)})" if tail is None else tail
        return self._add(f"linalg.{head} {self._group('ins', inputs)} {self._group('outs', outputs)} {tail}", types)

    def generic(self, maps: str, inputs, outputs, body: str) -> "Program":
        """Adds a generic op with maps such as "i, j: i, j; i". The body's arguments are %a, %b and so on."""
        loops, _, indices = maps.partition(":")
        listed = ", ".join(f"affine_map<({loops}) -> ({each.strip()})>" for each in indices.split(";"))
        kinds = ['"parallel"' if loop in indices.split(";")[-1] else '"reduction"' for loop in loops.split(", ")]
        elements = [type_of(np.asarray(x).reshape(-1)[:1].reshape(())) for x in (*inputs, *outputs)]
        arguments = ", ".join(
            f"%{name}: {element}" for name, element in zip(string.ascii_lowercase, elements, strict=False)
        )
        head = f"generic {{indexing_maps = [{listed}], iterator_types = [{', '.join(kinds)}]}}"
        tail = f"{{\n^bb0({arguments}):\n{body}\n}} -> ({', '.join(map(tensor, outputs))})"
        return self.named(head, inputs, *outputs, tail=tail)

    def op(self, text: str, *operands, to: str) -> "Program":
        """Adds any op. In its text, $0 is the first operand, T0 its type, and R the result's type."""
        for number, operand in enumerate(operands):
            name, type = self._use(operand)
            text = text.replace(f"${number}", name).replace(f"T{number}", type)
        return self._add(text.replace("R", f"tensor<{to}>"), [f"tensor<{to}>"])

    def case(self, tolerance: float | None = None) -> Case:
        body = "\n".join(self._lines)
        ops = [op for op in dict.fromkeys(re.findall(r"(?<!#)\b(?:linalg|tensor)\.\w+", body)) if "yield" not in op]
        arguments = ", ".join(f"%in{number}: {tensor(x)}" for number, x in enumerate(self._inputs))
        types = ", ".join(self._results.values())
        text = f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {', '.join(self._results)} : {types}\n}}"
        return Case(ops, text, self._inputs, tolerance=tolerance)


def elementwise() -> Case:
    each, fractions, other = Program(), v.FRACTIONS[:3], v.ROW
    for name in ("ceil", "erf", "exp", "floor", "log", "reciprocal", "round", "rsqrt", "sqrt", "square", "tanh"):
        each.named(name, [fractions * 4], other)
    for name in ("abs", "negf"):
        each.named(name, [other], fractions)
    for name in ("add", "sub", "mul", "div", "max", "min", "powf"):
        each.named(name, [fractions, other], other)
    for name in ("div", "div_unsigned", "max"):
        each.named(name, [v.INTS, v.DIVISORS], v.INTS)
    each.named("add", [v.P, v.Q], v.P).named("select", [v.P, X, Y], X)
    each.named("copy", [octets(3)], other).named("copy {cast = #linalg.type_fn<cast_unsigned>}", [octets(3)], whole(3))
    each.named("fill", [np.float32(1.5)], X)
    each.named("fill_rng_2d", [np.float64(-2), np.float64(3), np.int32(7)], X)
    each.named("elementwise kind=#linalg.elementwise_kind<min_unsigned>", [v.INTS, v.DIVISORS], v.INTS)
    maps = "affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>"
    each.named(f"elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [{maps}]", [v.counting(3, 2), other], X)
    each.named("map { arith.subf }", [X, Y], X, tail="")
    each.named("transpose", [v.counting(2, 3, 2)], v.mixed(3, 2, 2), tail="permutation = [1, 2, 0]")
    each.named("broadcast", [other], v.mixed(2, 3, 2), tail="dimensions = [0, 2]")
    each.named("reduce { arith.addf }", [v.counting(2, 3, 2)], other, tail="dimensions = [0, 2]")
    return each.case()


def contractions() -> Case:
    each, m = Program(), v.mixed
    each.named("dot", [m(3), v.ROW], f32(1.5)).named("matvec", [X, m(3)], m(2)).named("vecmat", [m(2), X], m(3))
    each.named("matmul", [X, m(3, 2)], m(2, 2))
    each.named("matmul {cast = #linalg.type_fn<cast_unsigned>}", [octets(2, 3), octets(3, 2)], whole(2, 2))
    maps = ", ".join(f"affine_map<(m, n, k) -> ({indices})>" for indices in ("k, m", "k", "m, n"))
    each.named(f"matmul indexing_maps = [{maps}]", [m(3, 2), m(3)], m(2, 2))
    each.named("batch_matvec", [m(2, 2, 3), X], m(2, 2)).named("batch_vecmat", [X, m(2, 3, 2)], m(2, 2))
    each.named("batch_matmul", [m(2, 2, 3), m(2, 3, 2)], m(2, 2, 2))
    each.named("batch_reduce_matmul", [m(2, 2, 3), m(2, 3, 2)], m(2, 2))
    each.named("mmt4d", [m(2, 2, 1, 3), m(1, 2, 2, 3)], m(2, 1, 1, 2))
    each.named("batch_mmt4d", [m(2, 1, 2, 2, 3), m(2, 2, 2, 1, 3)], m(2, 1, 2, 2, 1))
    zero_points = [np.int32(3), np.int32(-5)]
    each.named("quantized_matmul", [octets(2, 3), octets(3, 2), *zero_points], whole(2, 2))
    each.named("quantized_batch_matmul", [octets(2, 2, 3), octets(2, 3, 2), *zero_points], whole(2, 2, 2))
    maps = ", ".join(f"affine_map<(k, b, m, n) -> ({indices})>" for indices in ("m, k, b", "b, n, k", "n, b, m"))
    each.named(f"contract indexing_maps = [{maps}]", [m(2, 3, 2), m(2, 2, 3)], m(2, 2, 2))
    return each.case()


# Each row gives the shapes of the input, the window and the output. Along the last spatial axis the stride is 2, and
# along the first of several the dilation is.
CONVOLUTIONS = """
    conv_1d 4 2 3; conv_2d 3x4 2x3 2x2; conv_3d 2x3x3 2x2x1 1x2x3
    conv_1d_ncw_fcw 1x2x5 3x2x3 1x3x2; conv_1d_nwc_wcf 1x5x2 3x2x3 1x2x3
    conv_2d_nchw_fchw* 2x2x3x5 3x2x2x3 2x3x1x2; conv_2d_nhwc_fhwc* 1x3x5x2 3x2x3x2 1x1x2x3
    conv_2d_nhwc_hwcf* 1x3x5x2 2x3x2x3 1x1x2x3; conv_2d_ngchw_fgchw 1x2x1x3x5 3x2x1x2x3 1x2x3x1x2
    conv_2d_ngchw_gfchw* 1x2x1x3x5 2x3x1x2x3 1x2x3x1x2; conv_2d_nhwgc_gfhwc* 1x3x5x2x1 2x3x2x3x1 1x1x2x2x3
    conv_3d_ncdhw_fcdhw 1x2x3x2x4 3x2x2x1x2 1x3x1x2x2; conv_3d_ndhwc_dhwcf* 1x3x2x4x2 2x1x2x2x3 1x1x2x2x3
"""
DEPTHWISE = """
    depthwise_conv_1d_ncw_cw 1x2x5 2x3 1x2x2; depthwise_conv_1d_nwc_wc 1x5x2 3x2 1x2x2
    depthwise_conv_1d_nwc_wcm 1x5x2 3x2x3 1x2x2x3; depthwise_conv_2d_nchw_chw 1x2x3x5 2x2x3 1x2x1x2
    depthwise_conv_2d_nhwc_hwc* 1x3x5x2 2x3x2 1x1x2x2; depthwise_conv_2d_nhwc_hwcm* 1x3x5x2 2x3x2x3 1x1x2x2x3
    depthwise_conv_3d_ncdhw_cdhw 1x2x3x2x4 2x2x1x2 1x2x1x2x2; depthwise_conv_3d_ndhwc_dhwc 1x3x2x4x2 2x1x2x2 1x1x2x2x2
    depthwise_conv_3d_ndhwc_dhwcm 1x3x2x4x2 2x1x2x2x3 1x1x2x2x2x3
"""
POOLINGS = {
    "ncw_max ncw_sum": "1x2x5 3 1x2x2",
    "nwc_max nwc_min nwc_sum nwc_max_unsigned nwc_min_unsigned": "1x5x2 3 1x2x2",
    "nchw_max nchw_sum": "1x2x3x5 2x3 1x2x1x2",
    "nhwc_max nhwc_min nhwc_sum nhwc_max_unsigned nhwc_min_unsigned": "1x3x5x2 2x3 1x1x2x2",
    "ndhwc_max ndhwc_min ndhwc_sum": "1x3x2x4x2 2x1x2 1x1x2x2x2",
}


def _shapes(text: str) -> list[list[int]]:
    return [[int(size) for size in shape.split("x")] for shape in text.split()]


def _window(rank: int) -> str:
    strides, dilations = [1] * (rank - 1) + [2], [2 if rank > 1 else 1] + [1] * (rank - 1)
    return f"{{strides = dense<{strides}> : tensor<{rank}xi64>, dilations = dense<{dilations}> : tensor<{rank}xi64>}}"


def convolutions(table: str) -> Case:
    """Makes a case of a table's rows. A star after a name adds its quantized variant."""
    each = Program()
    for row in re.split(r"[;\n]", table.strip()):
        starred, shapes = row.split(maxsplit=1)
        name, (image, window, output) = starred.removesuffix("*"), _shapes(shapes)
        attributes = "" if name.endswith("d") else _window(int(re.search(r"(\d)d", name)[1]))
        each.named(f"{name} {attributes}", [v.mixed(*image), v.mixed(*window, seed=1)], v.mixed(*output))
        if name != starred:
            inputs = [octets(*image), octets(*window, seed=1), np.int32(3), np.int32(-5)]
            each.named(f"{name}_q {attributes}", inputs, whole(*output))
    return each.case()


def poolings() -> Case:
    each = Program()
    for names, shapes in POOLINGS.items():
        image, window, output = _shapes(shapes)
        for name in names.split():
            x, initial = (
                (octets(*image), whole(*output) + 9) if "unsigned" in name else (v.mixed(*image), v.mixed(*output))
            )
            each.named(f"pooling_{name} {_window(len(window))}", [x, v.mixed(*window)], initial)
    return each.case()


def _yielding(*ops: str, element: str = "f32") -> str:
    """Writes a body whose ops give %0, %1 and so on, and which yields the last."""
    lines = [f"%{number} = {op if ':' in op else f'{op} : {element}'}" for number, op in enumerate(ops)]
    return "\n".join([*lines, f"linalg.yield %{len(ops) - 1} : {element}"])


def maps_of_generic() -> Case:
    each, copy, add = Program(), "linalg.yield %a : f32", _yielding("arith.addf %a, %b")
    each.generic("i, j: i floordiv 2, (i + j) mod 3; j, i", [X], [v.mixed(2, 4)], copy)
    each.generic("i: 1, 2 - i; i", [X], [v.ROW], add)
    each.generic("i: i, i; 0, i", [v.SQUARE], [v.mixed(1, 3)], add)
    each.generic("i: i; i, i", [v.ROW], [v.SQUARE], add)
    each.generic("i: i; 1, i * 2", [v.ROW], [v.mixed(2, 5)], add)
    each.generic("i, j: i, j; i + j", [X], [v.mixed(4)], add)
    each.generic("i, j: i, j; j", [X], [v.ROW], copy)
    each.generic("i, j: ; i, j; i, j", [np.float32(2), X], [Y], _yielding("arith.mulf %a, %b", "arith.subf %0, %c"))
    return each.case()


def reductions_of_generic() -> Case:
    each, rows, initial = Program(), "i, j: i, j; i", f32([0.5, -3])
    each.generic(rows, [v.TIES], [initial], _yielding("arith.subf %b, %a", "arith.addf %a, %0", "arith.addf %1, %a"))
    each.generic(rows, [v.TIES], [initial], _yielding("arith.subf %a, %b"))
    each.generic(rows, [v.TIES], [initial], _yielding("arith.mulf %b, %a"))
    each.generic(rows, [v.SPECIAL.reshape(2, 3)], [f32([np.nan, 1])], _yielding("arith.minnumf %a, %b"))
    for name in ("andi", "xori"):
        each.generic(rows, [v.INTS.reshape(3, 2)], [i32([-2, 13, 6])], _yielding(f"arith.{name} %a, %b", element="i32"))
    argmax = """%0 = linalg.index 1 : index
        %1 = arith.index_cast %0 : index to i32
        %2 = arith.maximumf %a, %b : f32
        %3 = arith.cmpf ogt, %a, %b : f32
        %4 = arith.select %3, %1, %c : i32
        linalg.yield %2, %4 : f32, i32"""
    each.generic("i, j: i, j; i; i", [v.TIES], [f32([-9, 9]), i32([7, 7])], argmax)
    scan = "%0 = arith.addf %a, %c : f32\nlinalg.yield %0, %0 : f32, f32"
    each.generic("i, j: i, j; i, j; i", [X], [Y, initial], scan)
    return each.case()


def bodies_of_generic() -> Case:
    each = Program().named("copy", [v.SQUARE], v.SQUARE)
    lookup = [
        "linalg.index 1 : index",
        "arith.index_cast %a : i32 to index",
        "tensor.extract %in0[%1, %0] : tensor<3x3xf32>",
    ]
    each.generic("i, j: i; i, j", [i32([2, 0])], [X], _yielding(*lookup))
    branch = """%0 = arith.cmpf olt, %a, %b : f32
        %1 = scf.if %0 -> f32 { %2 = arith.negf %a : f32
          scf.yield %2 : f32 } else { scf.yield %b : f32 }
        linalg.yield %1 : f32"""
    each.generic("i, j: i, j; i, j", [X], [Y], branch)
    loop = """%one = arith.constant 1 : index
        %0 = linalg.index 1 : index
        %1 = scf.for %k = %one to %0 step %one iter_args(%power = %a) -> f32 { %2 = arith.mulf %power, %a : f32
          scf.yield %2 : f32 }
        %3 = arith.addf %1, %b : f32
        linalg.yield %3 : f32"""
    each.generic("i, j: i, j; i", [v.TIES], [f32([0.5, -3])], loop)
    return each.case()


def aggregates() -> Case:
    each = Program()
    tiles = "outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0] inner_tiles = [2, 3]"
    plain, packed = v.counting(4, 1, 3), v.counting(1, 2, 2, 2, 3)
    each.op(
        f"linalg.pack $0 padding_value($2 : T2) {tiles} into $1 : T0 -> R",
        plain,
        packed,
        np.float32(-1),
        to="1x2x2x2x3xf32",
    )
    each.op(f"linalg.unpack $0 {tiles} into $1 : T0 -> R", packed, plain, to="4x1x3xf32")
    each.op(
        "linalg.pack $0 inner_dims_pos = [1] inner_tiles = [2] into $1 : T0 -> R",
        v.TIES,
        v.mixed(2, 2, 2),
        to="2x2x2xf32",
    )
    return each.named("softmax dimension(0)", [X], Y, tail=f"-> {tensor(Y)}").case()


def winograd() -> Case:
    each = Program()
    for outputs, taps in ((2, 3), (4, 3), (2, 5)):
        size, algorithm = outputs + taps - 1, f"fmr(F_{outputs}_{taps})"
        width, tile = (taps, size) if size == 4 else (1, 1)  # The larger ones are along the height alone.
        columns = outputs if tile > 1 else 1
        for name, x, output in (
            ("filter", v.positive(2, taps, width, 1), v.mixed(size, tile, 1, 2)),
            ("input", v.positive(1, size + outputs, tile, 1), v.mixed(size, tile, 2, 1, 1, 1)),
            ("output", v.positive(size, tile, 2, 1, 1, 1), v.mixed(1, 2 * outputs, columns, 1)),
        ):
            each.named(f"winograd_{name}_transform {algorithm}", [x], output, tail=f"-> {tensor(output)}")
    return each.case(tolerance=1e-5)


def tensors() -> Case:
    body = """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %number = tensor.extract %c[] : tensor<i32>
        %one = arith.index_cast %number : i32 to index
        %element = tensor.extract %a[%one, %c0, %c2] : tensor<2x3x4xf32>
        %0 = tensor.extract_slice %a[%one, 0, 1] [1, 2, 2] [1, 2, 2] : tensor<2x3x4xf32> to tensor<2x2xf32>
        %slice = tensor.extract_slice %a[0, %one, 0] [1, %one, 2] [1, 1, 1] : tensor<2x3x4xf32> to tensor<?x2xf32>
        %empty = tensor.empty(%c2) : tensor<?x2xf32>
        %top = tensor.insert_slice %slice into %empty[0, 0] [%one, 2] [1, 1] : tensor<?x2xf32> into tensor<?x2xf32>
        %row = tensor.from_elements %element, %element : tensor<2xf32>
        %full = tensor.insert_slice %row into %top[%one, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<?x2xf32>
        %1 = tensor.cast %full : tensor<?x2xf32> to tensor<2x2xf32>
        %2 = tensor.insert %element into %b[%c0, %one] : tensor<2x3xf32>
        %3 = tensor.pad %0 nofold low[1, 0] high[0, 2] { ^bb0(%i: index, %j: index):
          tensor.yield %element : f32 } : tensor<2x2xf32> to tensor<3x4xf32>
        %padded = tensor.pad %row low[%one] high[2] { ^bb0(%i: index):
          %last = arith.minsi %i, %c2 : index
          %other = tensor.extract %b[%c1, %last] : tensor<2x3xf32>
          tensor.yield %other : f32 } : tensor<2xf32> to tensor<?xf32>
        %4 = tensor.cast %padded : tensor<?xf32> to tensor<5xf32>
        %rank = tensor.rank %a : tensor<2x3x4xf32>
        %generated = tensor.generate %c2 { ^bb0(%i: index, %j: index):
          %scaled = arith.muli %i, %rank : index
          %sum = arith.subi %scaled, %j : index
          tensor.yield %sum : index } : tensor<?x3xindex>
        %5 = tensor.cast %generated : tensor<?x3xindex> to tensor<2x3xindex>
        %6 = tensor.concat dim(1) %0, %b : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x5xf32>
        %flat = tensor.collapse_shape %full [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
        %deep = tensor.expand_shape %flat [[0, 1, 2]] output_shape [%one, %c2, 2] : tensor<?xf32> into tensor<?x?x2xf32>
        %7 = tensor.cast %deep : tensor<?x?x2xf32> to tensor<1x2x2xf32>
        %splat = tensor.splat %element[%c2] : tensor<?xf32>
        %8 = tensor.cast %splat : tensor<?xf32> to tensor<2xf32>
        return %0, %1, %2, %3, %4, %5, %6, %7, %8 : tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x3xf32>, """
    body += "tensor<3x4xf32>, tensor<5xf32>, tensor<2x3xindex>, tensor<2x5xf32>, tensor<1x2x2xf32>, tensor<2xf32>"
    ops = "extract_slice insert_slice empty insert pad generate rank concat collapse_shape expand_shape splat"
    return program(" ".join(f"tensor.{op}" for op in ops.split()), body, v.counting(2, 3, 4), X, i32(1))


ROWS = [
    maps_of_generic(),
    reductions_of_generic(),
    bodies_of_generic(),
    elementwise(),
    contractions(),
    convolutions(CONVOLUTIONS),
    convolutions(DEPTHWISE),
    poolings(),
    aggregates(),
    winograd(),
    tensors(),
]
