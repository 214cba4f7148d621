"""StableHLO's ops. Each case is made again in mhlo, by XLA's own conversion."""

import numpy as np

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.programs import Dialect, program
from tests.kernels.op_cases.values import ROW, SQUARE, TIES, X, Y, counting, f32, i32, i64, mixed

STABLEHLO = Dialect("stablehlo", "stablehlo.constant", "i64")
op, each = STABLEHLO.op, STABLEHLO.each
WIDE = counting(3, 4)
FEATURES = mixed(2, 3, 2)
GATHER = (
    "#stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [1, 0], index_vector_dim = 1>"
)
SCATTER = "#stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>"
CONVOLUTION = {"dimension_numbers": "#stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, 0, f]>", "batch_group_count": 1}
SUBTRACT = """func.func private @subtract(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.subtract %x, %y : tensor<3xf32>
  return %0 : tensor<3xf32>
}"""


def combining(name: str) -> str:
    """Gives a region that applies an op to two scalars."""
    return f"""{{ ^bb0(%x: tensor<f32>, %y: tensor<f32>):
      %z = stablehlo.{name} %x, %y : tensor<f32>
      stablehlo.return %z : tensor<f32> }}"""


def comparing(direction: str, others: str = "") -> str:
    return f"""{{ ^bb0(%x: tensor<f32>, %y: tensor<f32>{others}):
      %z = stablehlo.compare {direction}, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %z : tensor<i1> }}"""


def branches(*names: str) -> list[str]:
    """Gives regions that each apply an op to the second argument."""
    return [f"{{ %z = stablehlo.{name} %b : tensor<3xf32>\n stablehlo.return %z : tensor<3xf32> }}" for name in names]


def branching(name: str, selector: np.ndarray, selector_type: str, regions: list[str]):
    body = f"""%0 = "stablehlo.{name}"(%a) ({", ".join(regions)}) : (tensor<{selector_type}>) -> tensor<3xf32>
    return %0 : tensor<3xf32>"""
    return program(f"stablehlo.{name}", body, selector, ROW)


def direction(name: str) -> str:
    return f"#stablehlo<comparison_direction {name}>"


ELEMENTWISE = [
    *each("abs cbrt ceil cosine exp2 exponential floor logistic negate round_nearest_afz round_nearest_even", X),
    *each("sign sine tan tanh", X),
    *each("log log2 rsqrt sqrt", v.POSITIVE),
    *each("exponential_minus_one log_plus_one", v.UNIT),
    *each("exponential_minus_one log_plus_one", v.TINY),
    *each("count_leading_zeros not popcnt", v.INTS),
    *each("imag real", v.COMPLEX, to="4xf32"),
    op("is_finite", v.SPECIAL, to="6xi1"),
    *each("add atan2 divide multiply remainder subtract", X, Y),
    *each("maximum minimum", v.SPECIAL, v.OTHER_SPECIAL),
    *each("and divide or remainder xor", v.INTS, v.DIVISORS),
    *each("shift_left shift_right_arithmetic shift_right_logical", v.INTS, i32([1, 0, 2, 5, 32, 3])),
    op("power", f32([2, -2, 0, 9, 0.5]), f32([-1, 3, 0, 0.5, 2.5])),
    op("complex", X, Y, to="2x3xcomplex<f32>"),
    op("fma", X, Y, mixed(2, 3)),
    op("clamp", f32(-1), X, f32(1.25), to="2x3xf32"),
    op("select", v.P, X, Y, to="2x3xf32"),
    op("compare", X, Y, comparison_direction=direction("GE"), to="2x3xi1"),
    op(
        "compare",
        v.SPECIAL,
        v.OTHER_SPECIAL,
        comparison_direction=direction("LT"),
        compare_type="#stablehlo<comparison_type TOTALORDER>",
        to="6xi1",
    ),
    op("convert", X, to="2x3xi32"),
    op("bitcast_convert", ROW, to="3x2xi16"),
    op("reduce_precision", f32([1.125, 1.375, -3.14159, 1e6, 1e-6]), exponent_bits="5 : i32", mantissa_bits="2 : i32"),
    program(
        "stablehlo.uniform_quantize stablehlo.uniform_dequantize",
        """%0 = stablehlo.uniform_quantize %a : (tensor<5xf32>) -> tensor<5x!quant.uniform<i8:f32, 0.5:-3>>
        %1 = stablehlo.uniform_dequantize %0 : (tensor<5x!quant.uniform<i8:f32, 0.5:-3>>) -> tensor<5xf32>
        return %1 : tensor<5xf32>""",
        f32([-100, -0.8, 0.3, 1.1, 70]),
    ),
]

MOVES = [
    op("constant", value="dense<[[1.5, -2.0]]> : tensor<1x2xf32>", to="1x2xf32"),
    op("iota", iota_dimension=1, to="2x3xi32"),
    op("dynamic_iota", [3, 2], iota_dimension=0, to="3x2xf32"),
    op("reshape", X, to="3x2xf32"),
    op("dynamic_reshape", X, [3, 2], to="3x2xf32"),
    op("broadcast", ROW, broadcast_sizes=[2], to="2x3xf32"),
    op("broadcast_in_dim", X, broadcast_dimensions=[2, 0], to="3x2x2xf32"),
    op("dynamic_broadcast_in_dim", ROW, [3, 2], broadcast_dimensions=[0], to="3x2xf32"),
    op("transpose", counting(2, 3, 2), permutation=[1, 2, 0], to="3x2x2xf32"),
    op("reverse", X, dimensions=[1]),
    op("slice", WIDE, start_indices=[1, 0], limit_indices=[3, 4], strides=[1, 3], to="2x2xf32"),
    op("real_dynamic_slice", WIDE, [1, 0], [3, 4], [1, 3], to="2x2xf32"),
    op("dynamic_slice", WIDE, i32(1), i32(3), slice_sizes=[2, 2], to="2x2xf32"),
    op("dynamic_update_slice", WIDE, Y, i32(-1), i32(3)),
    op("concatenate", X, counting(2, 1), dimension=1, to="2x4xf32"),
    op("pad", X, f32(9), edge_padding_low=[1, -1], edge_padding_high=[0, 1], interior_padding=[0, 1], to="3x5xf32"),
    op("dynamic_pad", X, f32(9), [1, -1], [0, 1], [0, 1], to="3x5xf32"),
    op("get_dimension_size", X, dimension=1, to="i32"),
    op("gather", WIDE, i32([[1, 2], [3, -1]]), dimension_numbers=GATHER, slice_sizes=[1, 2], to="2x2xf32"),
    op("dynamic_gather", WIDE, i32([[1, 2], [3, -1]]), [1, 2], dimension_numbers=GATHER, to="2x2xf32"),
    op("torch_index_select", X, i32([[2, 0], [1, 1]]), dim=1, batch_dims=1, to="2x2xf32"),
    op(
        "scatter",
        X,
        i32([[2], [7], [2]]),
        counting(3, 2),
        scatter_dimension_numbers=SCATTER,
        regions=[combining("add")],
    ),
    op(
        "sort",
        TIES,
        counting(2, 4),
        dimension=1,
        is_stable=True,
        regions=[comparing("GT", ", %p: tensor<f32>, %q: tensor<f32>")],
        to="2x4xf32 and 2x4xf32",
    ),
    op("optimization_barrier", X, ROW, to="2x3xf32 and 3xf32"),
    program(
        "stablehlo.set_dimension_size",
        """%size = stablehlo.constant dense<2> : tensor<i32>
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %0 = stablehlo.set_dimension_size %a, %size, dim = 0 : (tensor<3xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<3>>
        %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<?xf32, #stablehlo.bounds<3>>, tensor<f32>) -> tensor<f32>
        return %1 : tensor<f32>""",
        ROW,
    ),
]

REDUCTIONS = [
    op("map", X, Y, dimensions=[0, 1], regions=[combining("subtract")]),
    op("reduce", FEATURES, 1.0, dimensions=[0, 2], regions=[combining("multiply")], to="3xf32"),
    op(
        "reduce_window",
        mixed(3, 4),
        0.0,
        window_dimensions=[2, 2],
        window_strides=[1, 3],
        base_dilations=[1, 2],
        window_dilations=[2, 1],
        padding="dense<[[1, 0], [0, 1]]> : tensor<2x2xi64>",
        regions=[combining("add")],
        to="2x3xf32",
    ),
    op(
        "select_and_scatter",
        TIES,
        f32([[1, 10, 100]]),
        0.0,
        window_dimensions=[2, 3],
        window_strides=[1, 1],
        padding="dense<[[0, 0], [0, 1]]> : tensor<2x2xi64>",
        regions=[comparing("GE"), combining("add")],
    ),
    op("batch_norm_inference", FEATURES, ROW, mixed(3), mixed(3, seed=1), v.positive(3), epsilon=0.25, feature_index=1),
    op(
        "batch_norm_training",
        FEATURES,
        ROW,
        mixed(3),
        epsilon=0.25,
        feature_index=1,
        to="2x3x2xf32 and 3xf32 and 3xf32",
    ),
    op(
        "batch_norm_grad",
        FEATURES,
        ROW,
        mixed(3),
        v.positive(3),
        mixed(2, 3, 2, seed=1),
        epsilon=0.25,
        feature_index=1,
        to="2x3x2xf32 and 3xf32 and 3xf32",
    ),
]

MATRICES = [
    op("dot", X, mixed(3, 2), to="2x2xf32"),
    op(
        "dot_general",
        FEATURES,
        mixed(3, 2, 1),
        dot_dimension_numbers="#stablehlo.dot<lhs_batching_dimensions = [2], rhs_batching_dimensions = [1], lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>",
        to="2x2x1xf32",
    ),
    op("einsum", X, mixed(4, 3), einsum_config="ij,kj->ki", to="4x2xf32"),
    op(
        "convolution",
        mixed(1, 2, 5),
        mixed(3, 2, 2),
        window_strides=[2],
        padding="dense<[[1, 2]]> : tensor<1x2xi64>",
        rhs_dilation=[2],
        window_reversal="array<i1: true>",
        feature_group_count=1,
        to="1x3x3xf32",
        **CONVOLUTION,
    ),
    op(
        "dynamic_conv",
        mixed(1, 2, 3),
        mixed(2, 1, 2),
        [[0, 1]],
        lhs_dilation=[2],
        feature_group_count=2,
        to="1x5x2xf32",
        **CONVOLUTION,
    ),
    # The other triangle of a factor is left to the implementation, so a product hides it.
    program(
        "stablehlo.cholesky",
        """%0 = stablehlo.cholesky %a, lower = false : tensor<3x3xf32>
        %1 = stablehlo.multiply %0, %b : tensor<3x3xf32>
        return %1 : tensor<3x3xf32>""",
        v.POSITIVE_DEFINITE,
        f32(np.triu(np.ones((3, 3)))),
    ),
    op(
        "triangular_solve",
        SQUARE,
        X,
        left_side=False,
        lower=True,
        unit_diagonal=False,
        transpose_a="#stablehlo<transpose TRANSPOSE>",
        to="2x3xf32",
    ),
    op("fft", v.mixed_complex(2, 3), fft_type="#stablehlo<fft_type IFFT>", fft_length=[2, 3]),
    op("fft", mixed(5), fft_type="#stablehlo<fft_type RFFT>", fft_length=[5], to="3xcomplex<f32>"),
]

STRUCTURE = [
    branching("if", np.array(False), "i1", branches("negate", "floor")),
    branching("case", i32(-1), "i32", branches("negate", "abs", "floor")),
    program(
        "stablehlo.while",
        """%one = stablehlo.constant dense<1> : tensor<i32>
        %0:2 = stablehlo.while(%count = %one, %x = %b) : tensor<i32>, tensor<3xf32> cond {
          %goes_on = stablehlo.compare LT, %count, %a : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %goes_on : tensor<i1>
        } do {
          %next = stablehlo.add %count, %one : tensor<i32>
          %doubled = stablehlo.add %x, %x : tensor<3xf32>
          stablehlo.return %next, %doubled : tensor<i32>, tensor<3xf32>
        }
        return %0#0, %0#1 : tensor<i32>, tensor<3xf32>""",
        i32(4),
        ROW,
    ),
    program(
        "stablehlo.tuple stablehlo.get_tuple_element",
        """%0 = stablehlo.tuple %a, %b : tuple<tensor<3xf32>, tensor<6xi32>>
        %1 = stablehlo.get_tuple_element %0[1] : (tuple<tensor<3xf32>, tensor<6xi32>>) -> tensor<6xi32>
        return %1 : tensor<6xi32>""",
        ROW,
        v.INTS,
    ),
    program(
        "stablehlo.create_token stablehlo.after_all",
        """%0 = stablehlo.create_token : !stablehlo.token
        %1 = stablehlo.after_all %0, %0 : !stablehlo.token
        %2:2 = stablehlo.optimization_barrier %a, %1 : tensor<3xf32>, !stablehlo.token
        return %2#0 : tensor<3xf32>""",
        ROW,
    ),
    program(
        "stablehlo.composite",
        """%0 = stablehlo.composite "cases.subtract" %a, %b {decomposition = @subtract} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
        return %0 : tensor<3xf32>""",
        ROW,
        mixed(3),
        functions=SUBTRACT,
    ),
    op("custom_call", X, call_target_name="Sharding", **{"mhlo.sharding": '"{replicated}"'}),
    program(
        "stablehlo.custom_call",
        """%0:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%a) {mhlo.backend_config = {}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>]} : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xi32>, tensor<i32>)
        return %0#0, %0#1, %0#2 : tensor<3x3xf32>, tensor<3xi32>, tensor<i32>""",
        SQUARE,
    ),
    *(
        op(
            "rng_bit_generator",
            i64([7, 11]).astype(np.uint64),
            rng_algorithm=f"#stablehlo<rng_algorithm {name}>",
            to="2xui64 and 2x3xui32",
        )
        for name in ("THREE_FRY", "PHILOX")
    ),
]

ROWS = [*ELEMENTWISE, *MOVES, *REDUCTIONS, *MATRICES, *STRUCTURE]

# mhlo has no such op.
UNARY_EINSUM = op("unary_einsum", FEATURES, einsum_config="ijk->kj", to="2x3xf32")
