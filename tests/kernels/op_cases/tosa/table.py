"""The programs that test tosa's ops."""

from functools import partial

import numpy as np

from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.tosa.programs import Call, const, op, program
from tests.kernels.op_cases.values import (
    DIVISORS,
    IMAGE,
    INTS,
    LARGE_INTS,
    OTHER_SPECIAL,
    POSITIVE,
    SHIFTS,
    SPECIAL,
    TIES,
    VOLUME,
    P,
    Q,
    X,
    Y,
    counting,
    f32,
    i8,
    i32,
    mixed,
)

i16 = partial(np.array, dtype=np.int16)
ZERO, NO_SHIFT = const(0.0, "f32"), const(0, "i8")
BYTES = i8([-128, -77, -1, 0, 3, 127])
WORDS = i16([-32768, -12345, -1, 0, 129, 32767])
NANS = f32([[1, np.nan, 3, np.nan], [np.nan, np.nan, np.nan, np.nan], [np.nan, -np.inf, -np.inf, np.nan], [2, 5, 5, 1]])
NAN_MODES = ("PROPAGATE", "IGNORE")
WINDOW = {"pad": [1, 0, 0, 1], "stride": [1, 2], "dilation": [2, 1]}
POOL = {"kernel": [2, 3], "stride": [1, 2], "pad": [1, 0, 1, 1]}
SIGNED = {"input_unsigned": False, "output_unsigned": False}


def quantized(x: np.ndarray, dtype=np.int8) -> np.ndarray:
    """Spreads halves from -4 to 4 over the range of an integer type."""
    return (x * (np.iinfo(dtype).max // 4)).astype(dtype)


def rescale(x, multipliers, shifts, zeros=(0, 0), *, to, types="i32 i8", mode="SINGLE_ROUND", **flags) -> Call:
    is_narrow = flags.pop("is_narrow", False)
    scales = const(multipliers, "i16" if is_narrow else "i32"), const(shifts, "i8")
    attributes = {
        "scale32": not is_narrow,
        "per_channel": np.size(shifts) > 1,
        "rounding_mode": mode,
        **SIGNED,
        **flags,
    }
    return op("rescale", x, *scales, *map(const, zeros, types.split()), to=to, **attributes)


def first_elements(shape: Call, count: int) -> Call:
    """Shows a shape of one entry as the length of a slice."""
    return op("slice", LINE, [0], shape, to=f"{count}xf32")


def round_trip(x: np.ndarray, element: str) -> list[Call]:
    to = f"1x2x64x{element} and 1x2x2xf8E8M0FNU"
    blocks = op("cast_to_block_scaled", x, to=to, block_size="BLOCK_SIZE_32")
    return [
        op("cast_from_block_scaled", blocks, to="1x2x64xf32", block_size="BLOCK_SIZE_32"),
        op("matmul_t_block_scaled", blocks, blocks, to="1x2x2xf32", block_size="BLOCK_SIZE_32"),
    ]


def written(ops: str, text: str, *inputs: np.ndarray) -> Case:
    return Case(ops.split(), text, list(inputs))


LINE = counting(9)
BYTE_IMAGE, WORD_IMAGE = quantized(IMAGE), quantized(IMAGE, np.int16)
FILTERS, BYTE_FILTERS = mixed(3, 2, 2, 2), quantized(mixed(3, 2, 2, 2))
BIAS, INTEGER_BIAS = f32([1, -2, 0.5]), i32([1000, -2000, 5])
BYTE_ZEROS, WORD_ZEROS = (const(-3, "i8"), const(5, "i8")), (const(0, "i16"), const(0, "i8"))
SUMS = i32([[-70000, -1536, -512, 511], [512, 1536, 9999, 70000]])
# Rounding twice moves each of these away from where rounding once puts it.
NEAR_TIES = i32([1, 5, -2, -6, 9, 100])
WIDE_SUMS = op(
    "conv2d", WORD_IMAGE, BYTE_FILTERS, const(2**35, "i48"), *WORD_ZEROS, **WINDOW, acc_type="i48", to="1x3x3x3xi48"
)
SIGNAL = mixed(2, 2, 4)
BLOCKS = mixed(1, 2, 64) * f32([[[0.9375], [1e-3]]])

ELEMENTWISE = [
    program(
        *(op(name, X) for name in ("abs", "ceil", "cos", "erf", "exp", "floor", "sigmoid", "sin", "tanh", "identity")),
        *(op(name, POSITIVE) for name in ("log", "reciprocal", "rsqrt")),
        *(op(name, X, Y) for name in ("add", "sub")),
        *(op(name, X, Y, to="2x3xi1") for name in ("equal", "greater", "greater_equal")),
        op("pow", POSITIVE, const(-1.5, "f32")),
        op("mul", X, const([[2.0], [-3.0]], "f32"), NO_SHIFT),
        op("negate", X, ZERO, ZERO),
        op("select", P, X, Y, to="2x3xf32"),
        *(op(name, SPECIAL, OTHER_SPECIAL, nan_mode=mode) for name in ("maximum", "minimum") for mode in NAN_MODES),
        *(op("clamp", SPECIAL, min_val="-1.0 : f32", max_val="1.5 : f32", nan_mode=mode) for mode in NAN_MODES),
    ),
    program(
        *(op(name, LARGE_INTS, INTS) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")),
        *(op(name, LARGE_INTS) for name in ("bitwise_not", "clz")),
        *(op(name, P, Q) for name in ("logical_and", "logical_or", "logical_xor")),
        op("logical_not", P),
        op("intdiv", INTS, DIVISORS),
        *(op(name, LARGE_INTS, SHIFTS) for name in ("logical_left_shift", "logical_right_shift")),
        op("logical_right_shift", BYTES, const(3, "i8")),
        *(op("arithmetic_right_shift", LARGE_INTS, SHIFTS, round=rounds) for rounds in (False, True)),
        op("negate", BYTES, *BYTE_ZEROS),
        op("clamp", BYTES, min_val="-100 : i8", max_val="2 : i8"),
    ),
    program(
        op("cast", f32([-300.5, -2.5, -0.5, 1.5, 126.6, np.inf]), to="6xi8"),
        op("cast", f32([-3e9, 3e9, 2.5, 16777215]), to="4xi32"),
        *(op("cast", LARGE_INTS, to=f"6x{element}") for element in ("i1", "i8", "f32")),
        op("cast", P, to="2x3xi32"),
        op("cast", op("cast", f32([0.3, 448, 464, 1000, -1e-3]), to="5xf8E4M3FN"), to="5xf32"),
    ),
]

SCALING = [
    program(
        rescale(SUMS, [2**30, 1518500250, 2**31 - 1, 0], [40, 39, 38, 20], (0, -7), to="2x4xi8"),
        *(
            rescale(NEAR_TIES, 2**30, 32, to="6xi32", types="i32 i32", mode=mode)
            for mode in ("SINGLE_ROUND", "DOUBLE_ROUND", "INEXACT_ROUND")
        ),
        rescale(BYTES, 2**30, 30, (-128, 0), to="6xi8", types="i8 i8", input_unsigned=True),
        rescale(WORDS, 20000, 15, (0, -32768), to="6xi16", types="i16 i16", output_unsigned=True, is_narrow=True),
        rescale(const([-(2**47), 2**40 + 1, 5], "i48"), 3, 33, to="3xi16", types="i48 i16", is_narrow=True),
        op("mul", BYTES, BYTES, NO_SHIFT, to="6xi32"),
        op("mul", LARGE_INTS, INTS, NO_SHIFT),
        op("mul", LARGE_INTS, INTS, const(7, "i8")),
        op("table", BYTES, const(np.arange(256) * 7 % 256 - 128, "i8")),
        op("table", WORDS, const(np.arange(-256, 257) ** 2 // 3 - 9000, "i16"), to="6xi32"),
    )
]

REDUCTIONS = [
    program(
        *(op(name, TIES, axis=1, to="2x1xf32") for name in ("reduce_sum", "reduce_product")),
        *(op(name, P, axis=0, to="1x3xi1") for name in ("reduce_all", "reduce_any")),
        *(
            op(name, NANS, axis=1, nan_mode=mode, to=to)
            for name, to in (("reduce_max", "4x1xf32"), ("reduce_min", "4x1xf32"), ("argmax", "4xi32"))
            for mode in NAN_MODES
        ),
        *(op("max_pool2d", NANS.reshape(1, 4, 4, 1)[:, :, :3].copy(), **POOL, nan_mode=mode, to="1x4x2x1xf32") for mode in NAN_MODES),
        op("max_pool2d", BYTE_IMAGE, **POOL, to="1x4x3x2xi8"),
        op("avg_pool2d", IMAGE, ZERO, ZERO, **POOL, acc_type="f32", to="1x4x3x2xf32"),
        op("avg_pool2d", BYTE_IMAGE, *BYTE_ZEROS, **POOL, acc_type="i32", to="1x4x3x2xi8"),
    )
]  # fmt: skip

CONTRACTIONS = [
    program(
        op("conv2d", IMAGE, FILTERS, BIAS, ZERO, ZERO, **WINDOW, acc_type="f32", to="1x3x3x3xf32"),
        op("conv2d", BYTE_IMAGE, BYTE_FILTERS, INTEGER_BIAS, *BYTE_ZEROS, **WINDOW, acc_type="i32", to="1x3x3x3xi32"),
        rescale(WIDE_SUMS, 3, 7, to="1x3x3x3xi32", types="i48 i32", is_narrow=True),
        op("conv3d", VOLUME, mixed(2, 2, 1, 2, 1), f32([1]), ZERO, ZERO, pad=[0, 1, 0, 0, 1, 1], stride=[2, 2, 1], dilation=[1, 1, 3], acc_type="f32", to="1x2x2x3x2xf32"),
        op("depthwise_conv2d", BYTE_IMAGE, quantized(mixed(2, 2, 2, 2)), i32([1, 2, 3, 4]), *BYTE_ZEROS, **WINDOW, acc_type="i32", to="1x3x3x4xi32"),
        op("transpose_conv2d", quantized(mixed(1, 2, 2, 2)), BYTE_FILTERS, INTEGER_BIAS, *BYTE_ZEROS, out_pad=[-1, 1, 0, -1], stride=[2, 3], acc_type="i32", to="1x4x4x3xi32"),
        op("matmul", SIGNAL, mixed(2, 4, 3), ZERO, ZERO, to="2x2x3xf32"),
        op("matmul", quantized(SIGNAL), quantized(mixed(2, 4, 3)), *BYTE_ZEROS, to="2x2x3xi32"),
    ),
    program(
        *(op("fft2d", SIGNAL, mixed(2, 2, 4, seed=1), inverse=inverse, to="2x2x4xf32 and 2x2x4xf32") for inverse in (False, True)),
        op("rfft2d", SIGNAL, to="2x2x3xf32 and 2x2x3xf32"),
        tolerance=1e-5,
    ),
    program(*round_trip(BLOCKS, "f8E4M3FN"), round_trip(BLOCKS, "f4E2M1FN")[0]),
]  # fmt: skip

MOVEMENT = [
    program(
        op("concat", X, Y, X, axis=1, to="2x9xf32"),
        op("pad", X, [1, 0, 0, 2], const(9.0, "f32"), to="3x5xf32"),
        op("reshape", X, [3, 2], to="3x2xf32"),
        op("reverse", X, axis=1),
        op("slice", X, [1, 1], [1, 2], to="1x2xf32"),
        op("tile", X, [2, 2], to="4x6xf32"),
        op("transpose", SIGNAL, perms=[2, 0, 1], to="4x2x2xf32"),
        op("gather", SIGNAL, i32([[1, 1, 0], [0, 1, 0]]), to="2x3x4xf32"),
        op("scatter", counting(2, 3, 4), i32([[2, 0], [1, 2]]), SIGNAL),
        op("resize", IMAGE, [4, 2, 2, 3], [-1, 0], [1, 1], mode="BILINEAR", to="1x8x4x2xf32"),
        op("resize", BYTE_IMAGE, [3, 2, 2, 3], [-1, 0], [0, 1], mode="BILINEAR", to="1x6x4x2xi32"),
        op("resize", BYTE_IMAGE, [3, 2, 2, 3], [-1, 0], [0, 1], mode="NEAREST_NEIGHBOR", to="1x6x4x2xi8"),
    )
]

_OF_SEVEN_AND_TWO = {"add": 9, "sub": 5, "div_ceil": 4, "div_floor": 3, "mod": 1, "max": 7, "min": 2}
SHAPES = [
    program(
        *(first_elements(op(f"{name}_shape", [7], [2]), size) for name, size in _OF_SEVEN_AND_TWO.items()),
        first_elements(op("mul_shape", [3], [2]), 6),
        first_elements(op("exp2_shape", [3]), 8),
        first_elements(op("log2_ceil_shape", [9]), 4),
        first_elements(op("log2_ceil_shape", [8]), 3),
        first_elements(op("log2_floor_shape", [15]), 3),
        first_elements(op("slice_shape", [4, 5, 6], const(1, "i32"), const(1, "i32"), to="!tosa.shape<1>"), 5),
        op("reshape", X, op("concat_shape", op("dim", X, axis=1, to="!tosa.shape<1>"), [2], to="!tosa.shape<2>"), to="3x2xf32"),
    )
]  # fmt: skip

# This follows Collatz's sequence down to 1, and sums its terms.
_COLLATZ = """
func.func @main(%start: tensor<i32>, %zero: tensor<i32>) -> (tensor<i32>, tensor<i32>) {
  %end:2 = tosa.while_loop (%n = %start, %sum = %zero) : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>) {
    %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %goes_on = tosa.greater %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %goes_on : tensor<i1>
  } do {
  ^bb0(%n: tensor<i32>, %sum: tensor<i32>):
    %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %bit = tosa.bitwise_and %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %is_odd = tosa.cast %bit : (tensor<i32>) -> tensor<i1>
    %next = tosa.cond_if %is_odd (%m = %n, %k = %one) : tensor<i1> (tensor<i32>, tensor<i32>) -> tensor<i32> {
    ^bb0(%m: tensor<i32>, %k: tensor<i32>):
      %twice = tosa.add %m, %m : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %rest = tosa.add %m, %k : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %grown = tosa.add %twice, %rest : (tensor<i32>, tensor<i32>) -> tensor<i32>
      tosa.yield %grown : tensor<i32>
    } else {
    ^bb0(%m: tensor<i32>, %k: tensor<i32>):
      %half = tosa.logical_right_shift %m, %k : (tensor<i32>, tensor<i32>) -> tensor<i32>
      tosa.yield %half : tensor<i32>
    }
    %total = tosa.add %sum, %n : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %next, %total : tensor<i32>, tensor<i32>
  }
  return %end#0, %end#1 : tensor<i32>, tensor<i32>
}
"""
_ACCUMULATOR = """
tosa.variable @total = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %old = tosa.variable_read @total : tensor<2xf32>
  %sum = tosa.add %old, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  tosa.variable_write @total, %sum : tensor<2xf32>
  %new = tosa.variable_read @total : tensor<2xf32>
  %difference = tosa.sub %new, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %doubled = tosa.add %new, %new : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %difference, %doubled : tensor<2xf32>, tensor<2xf32>
}
"""
_VARIABLES = written("tosa.variable_read tosa.variable_write", _ACCUMULATOR, f32([10, -20]))
CONTROL = [written("tosa.while_loop tosa.cond_if", _COLLATZ, i32(7), i32(0)), _VARIABLES]

ROWS = [*ELEMENTWISE, *SCALING, *REDUCTIONS, *CONTRACTIONS, *MOVEMENT, *SHAPES, *CONTROL]

_MATRIX, _WEIGHTS = quantized(mixed(2, 4)), quantized(mixed(3, 4))
_CONV_QUANT = "#tosa.conv_quant<input_zp = -3, weight_zp = 5>"
_UNARY_QUANT = "#tosa.unary_quant<input_zp = -3, output_zp = 5>"
_UNIT_WINDOW = {"pad": [0, 0, 0, 0], "stride": [1, 1], "dilation": [1, 1], "acc_type": "i32"}
_AS_CONVOLUTION = op("conv2d", op("reshape", _MATRIX, [2, 1, 1, 4], to="2x1x1x4xi8"), op("reshape", _WEIGHTS, [3, 1, 1, 4], to="3x1x1x4xi8"), INTEGER_BIAS, *BYTE_ZEROS, **_UNIT_WINDOW, to="2x1x1x3xi32")  # fmt: skip
_OLD_SCALES = {"multiplier": f"array<i32: {2**30}>", "shift": "array<i8: 32>", "scale32": True, "per_channel": False}
# The reference model cannot run the first of each pair: an op of an older version, or MLIR's own `apply_scale`.
_PAIRS = [
    (op("int_div", INTS, DIVISORS), op("intdiv", INTS, DIVISORS)),
    (op("div", INTS, DIVISORS), op("intdiv", INTS, DIVISORS)),
    (op("reduce_prod", TIES, axis=1, to="2x1xf32"), op("reduce_product", TIES, axis=1, to="2x1xf32")),
    (op("fully_connected", _MATRIX, _WEIGHTS, INTEGER_BIAS, quantization_info=_CONV_QUANT, to="2x3xi32"), op("reshape", _AS_CONVOLUTION, [2, 3], to="2x3xi32")),
    (op("apply_scale", NEAR_TIES, const([2**30] * 6, "i32"), const([32] * 6, "i8"), rounding_mode="DOUBLE_ROUND"), rescale(NEAR_TIES, 2**30, 32, to="6xi32", types="i32 i32", mode="DOUBLE_ROUND")),
    (op("rescale", NEAR_TIES, **_OLD_SCALES, input_zp=0, output_zp=-7, double_round=True, to="6xi8"), rescale(NEAR_TIES, 2**30, 32, (0, -7), to="6xi8", mode="DOUBLE_ROUND")),
    (op("mul", LARGE_INTS, INTS, shift="7 : i8"), op("mul", LARGE_INTS, INTS, const(7, "i8"))),
    (op("negate", BYTES, quantization_info=_UNARY_QUANT), op("negate", BYTES, *BYTE_ZEROS)),
    (op("clamp", BYTES, min_int="-1000 : i64", max_int="2 : i64", min_fp="0.0 : f32", max_fp="0.0 : f32"), op("clamp", BYTES, min_val="-128 : i8", max_val="2 : i8")),
    (op("avg_pool2d", BYTE_IMAGE, **POOL, quantization_info=_UNARY_QUANT, to="1x4x3x2xi8"), op("avg_pool2d", BYTE_IMAGE, *BYTE_ZEROS, **POOL, acc_type="i32", to="1x4x3x2xi8")),
    (op("reshape", X, new_shape=[3, -1], to="3x2xf32"), op("reshape", X, [3, 2], to="3x2xf32")),
    (op("slice", X, start=[1, 1], size=[1, -1], to="1x2xf32"), op("slice", X, [1, 1], [1, 2], to="1x2xf32")),
    (op("transpose", X, const([1, 0], "i32"), to="3x2xf32"), op("transpose", X, perms=[1, 0], to="3x2xf32")),
    (op("pad", BYTES, const([[1, 2]], "i32"), quantization_info="#tosa.pad_quant<input_zp = 5>", to="9xi8"), op("pad", BYTES, [1, 2], const(5, "i8"), to="9xi8")),
]  # fmt: skip
_OLD_VARIABLES = written(
    "tosa.variable.read tosa.variable.write", _ACCUMULATOR.replace("variable_", "variable."), *_VARIABLES.inputs
)
BY_EQUIVALENT = [tuple(program(*calls) for calls in zip(*_PAIRS, strict=True)), (_OLD_VARIABLES, _VARIABLES)]
