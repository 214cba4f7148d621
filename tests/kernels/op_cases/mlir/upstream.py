"""The ops of arith, math, tensor, shape, quant, ub, func, scf and cf."""

import numpy as np

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.programs import Dialect, Typed, program
from tests.kernels.op_cases.values import DIVISORS, INTS, X, Y, f32, i8, i32, i64

arith = Dialect("arith", "arith.constant", "i64")
math = Dialect("math", "arith.constant", "i64")
QUANTIZED = "!quant.uniform<i8:f32, 0.5:-3>"
BYTES = i8([-128, -1, 0, 127])
UNROUNDED = f32([1.00048828125, 1.00146484375, -3.14159])  # The first two lie halfway between neighbours in f16.


def on_scalars(ops: str, body: str, *inputs: np.ndarray, functions: str = ""):
    """Makes a case from lines that compute %result from the i32 values %x and %y."""
    lines = [f"%{name} = tensor.extract %{argument}[] : tensor<i32>" for name, argument in zip("xy", "ab", strict=True)]
    lines += [body, "%packed = tensor.from_elements %result : tensor<i32>", "return %packed : tensor<i32>"]
    return program(ops, "\n".join(lines), *inputs, functions=functions)


ARITH = [
    arith.op("constant", value="dense<[[1.5, -2.0]]> : tensor<1x2xf32>", to="1x2xf32"),
    arith.op("negf", X),
    *arith.each("addf divf mulf remf subf", X, Y),
    *arith.each("maximumf maxnumf minimumf minnumf", v.SPECIAL, v.OTHER_SPECIAL),
    *arith.each("addi andi ceildivsi ceildivui divsi divui floordivsi maxsi maxui minsi minui muli", INTS, DIVISORS),
    *arith.each("ori remsi remui subi xori", INTS, DIVISORS),
    *arith.each("shli shrsi shrui", INTS, v.SHIFTS),
    arith.op("addui_extended", v.LARGE_INTS, INTS, to="6xi32 and 6xi1"),
    *arith.each("mulsi_extended mului_extended", v.LARGE_INTS, INTS, to="6xi32 and 6xi32"),
    *(arith.op("cmpi", INTS, DIVISORS, predicate=predicate, to="6xi1") for predicate in range(10)),
    *(arith.op("cmpf", v.SPECIAL, v.OTHER_SPECIAL, predicate=predicate, to="6xi1") for predicate in range(16)),
    arith.op("select", v.P, X, Y, to="2x3xf32"),
    arith.op("bitcast", X, to="2x3xi32"),
    arith.op("extf", UNROUNDED, to="3xf64", tolerance=0),
    arith.op("truncf", UNROUNDED, to="3xf16", tolerance=0),
    *arith.each("extsi extui", BYTES, to="4xi32"),
    *arith.each("index_cast index_castui", BYTES, to="4xindex"),
    *arith.each("sitofp uitofp", BYTES, to="4xf32"),
    arith.op("trunci", i32([-129, 255, 300, 7]), to="4xi8"),
    arith.op("fptosi", X, to="2x3xi32"),
    arith.op("fptoui", f32([0.75, 2.5, 200, 255.5]), to="4xi8"),
]

MATH = [
    *math.each("absf asinh atan cbrt ceil cos cosh erf erfc exp exp2 floor round roundeven sin sinh tan tanh trunc", X),
    *math.each("acos asin atanh", v.UNIT),
    *math.each("log log10 log2 rsqrt sqrt", v.POSITIVE),
    *math.each("expm1 log1p", v.UNIT),
    *math.each("expm1 log1p", v.TINY),
    *math.each("absi ctlz ctpop cttz", INTS),
    *math.each("isfinite isnan", v.SPECIAL, to="6xi1"),
    *math.each("atan2 copysign", X, Y),
    math.op("acosh", v.ABOVE_ONE),
    math.op("fma", X, Y, v.mixed(2, 3)),
    math.op("powf", f32([2, -2, 0, 9, 0.5]), f32([-1, 3, 0, 0.5, 2.5])),
    math.op("fpowi", f32([2, -2, 0, 1.5]), i32([-2, 3, 0, 2])),
    math.op("ipowi", i32([2, -2, -1, 3, 0]), i32([10, 3, -3, -1, 0])),
]

TENSORS = [
    program(
        "tensor.extract tensor.from_elements",
        """%zero = arith.constant 0 : index
        %one = arith.constant 1 : index
        %0 = tensor.extract %a[%one, %zero] : tensor<2x3xf32>
        %1 = tensor.extract %a[%zero, %one] : tensor<2x3xf32>
        %2 = tensor.from_elements %0, %1, %1, %1, %0, %0 : tensor<3x2xf32>
        return %2 : tensor<3x2xf32>""",
        X,
    ),
    program(
        "tensor.cast tensor.dim tensor.splat",
        """%one = arith.constant 1 : index
        %0 = tensor.cast %a : tensor<2x3xf32> to tensor<?x?xf32>
        %1 = tensor.dim %0, %one : tensor<?x?xf32>
        %2 = tensor.splat %1 : tensor<1x2xindex>
        return %2 : tensor<1x2xindex>""",
        X,
    ),
    program(
        "tensor.reshape",
        """%0 = tensor.reshape %a(%b) : (tensor<2x3xf32>, tensor<2xindex>) -> tensor<3x2xf32>
        return %0 : tensor<3x2xf32>""",
        X,
        Typed(i64([3, 2]), "index"),
    ),
    program(
        "shape.shape_of shape.const_shape shape.broadcast shape.to_extent_tensor",
        """%0 = shape.shape_of %a : tensor<2x1x3xf32> -> tensor<3xindex>
        %1 = shape.const_shape [4, 1] : tensor<2xindex>
        %2 = shape.broadcast %0, %1 : tensor<3xindex>, tensor<2xindex> -> tensor<?xindex>
        %3 = shape.to_extent_tensor %2 : tensor<?xindex> -> tensor<3xindex>
        return %3 : tensor<3xindex>""",
        X[:, None],
    ),
    # MLIR leaves the rounding of qcast open, so these inputs are on the grid.
    program(
        "quant.qcast quant.scast",
        f"""%0 = quant.qcast %a : tensor<4xf32> to tensor<4x{QUANTIZED}>
        %1 = quant.scast %0 : tensor<4x{QUANTIZED}> to tensor<4xi8>
        return %1 : tensor<4xi8>""",
        f32([-20, -0.5, 0, 31.5]),
    ),
    program(
        "quant.dcast",
        f"""%0 = quant.scast %a : tensor<4xi8> to tensor<4x{QUANTIZED}>
        %1 = quant.dcast %0 : tensor<4x{QUANTIZED}> to tensor<4xf32>
        return %1 : tensor<4xf32>""",
        BYTES,
    ),
]

CONTROL = [
    on_scalars(
        "ub.poison",
        """%poison = ub.poison : i32
        %is_less = arith.cmpi slt, %x, %y : i32
        %result = arith.select %is_less, %y, %poison : i32""",
        i32(-3),
        i32(8),
    ),
    on_scalars(
        "func.call",
        "%result = func.call @subtract(%y, %x) : (i32, i32) -> i32",
        i32(-3),
        i32(8),
        functions="func.func private @subtract(%x: i32, %y: i32) -> i32 {\n%0 = arith.subi %x, %y : i32\nreturn %0 : i32 }",
    ),
    on_scalars(
        "scf.if",
        """%is_less = arith.cmpi slt, %x, %y : i32
        %result = scf.if %is_less -> i32 { scf.yield %y : i32 } else { scf.yield %x : i32 }""",
        i32(8),
        i32(-3),
    ),
    on_scalars(
        "scf.for",
        """%step = arith.constant 3 : i32
        %result = scf.for %i = %x to %y step %step iter_args(%product = %step) -> i32 : i32 {
          %next = arith.muli %product, %i : i32
          scf.yield %next : i32
        }""",
        i32(-2),
        i32(7),
    ),
    on_scalars(
        "scf.while",
        """%result = scf.while (%now = %x) : (i32) -> i32 {
          %is_less = arith.cmpi slt, %now, %y : i32
          %doubled = arith.addi %now, %now : i32
          scf.condition(%is_less) %doubled : i32
        } do {
        ^bb0(%passed: i32):
          %next = arith.addi %passed, %x : i32
          scf.yield %next : i32
        }""",
        i32(3),
        i32(20),
    ),
    on_scalars(
        "scf.index_switch",
        """%flag = arith.index_cast %x : i32 to index
        %result = scf.index_switch %flag -> i32
        case 1 { scf.yield %x : i32 }
        case 5 { scf.yield %y : i32 }
        default {
          %sum = arith.addi %x, %y : i32
          scf.yield %sum : i32
        }""",
        i32(5),
        i32(-3),
    ),
    on_scalars(
        "scf.execute_region cf.br cf.cond_br cf.assert",
        """%result = scf.execute_region -> i32 {
          %is_less = arith.cmpi slt, %x, %y : i32
          cf.assert %is_less, "x is not less than y"
          cf.cond_br %is_less, ^subtract(%y, %x : i32, i32), ^end(%x : i32)
        ^subtract(%p: i32, %q: i32):
          %difference = arith.subi %p, %q : i32
          cf.br ^end(%difference : i32)
        ^end(%value: i32):
          scf.yield %value : i32
        }""",
        i32(-3),
        i32(8),
    ),
    on_scalars(
        "cf.switch",
        """%result = scf.execute_region -> i32 {
          %sum = arith.addi %x, %y : i32
          cf.switch %x : i32, [default: ^end(%x : i32), 1: ^end(%y : i32), -5: ^end(%sum : i32)]
        ^end(%value: i32):
          scf.yield %value : i32
        }""",
        i32(-5),
        i32(8),
    ),
]

ROWS = [*ARITH, *MATH, *TENSORS, *CONTROL]
