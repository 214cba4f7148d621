"""LiteRT's builtin ops."""

import numpy as np

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.programs import Dialect, Typed, program
from tests.kernels.op_cases.values import IMAGE, ROW, TIES, VOLUME, X, Y, counting, f32, i8, i32, mixed

TFL = Dialect("tfl", "tfl.pseudo_const", "i32")
op, each = TFL.op, TFL.each
WIDE = counting(3, 4)
CUBE = counting(2, 3, 2)
PADDING = [[1, 0], [1, 2]]
NONE = {"fused_activation_function": "NONE"}
RELU = {"fused_activation_function": "RELU"}
UNEVEN = {"padding": "SAME", "stride_h": 2, "stride_w": 3}
UNDILATED = {"dilation_h_factor": 1, "dilation_w_factor": 1}
WINDOW_3D = {"stride_d": 1, "dilation_d_factor": 1, **UNEVEN, **UNDILATED, **NONE}
POOL = {"filter_height": 3, "filter_width": 2, **UNEVEN, **NONE}
BIAS = f32([0.5, -1])
QUANTIZED = "!quant.uniform<i8:f32, 0.5:-3>"


def lstm_operands(x: np.ndarray) -> list:
    """Gives the operands of an LSTM of two cells and two inputs, with peepholes and no projection."""
    weights = [mixed(2, 2, seed=seed) / 4 for seed in range(8)]
    peepholes_and_biases = [mixed(2, seed=seed) / 4 for seed in range(7)]
    zeros = [[0.0, 0.0]]  # LiteRT makes each state a variable, which starts at zero.
    return [x, *weights, *peepholes_and_biases, None, None, zeros, zeros, None, None, None, None]


ELEMENTWISE = [
    *each("abs ceil cos elu exp floor hard_swish logistic neg relu relu6 relu_0_to_1 relu_n1_to_1 round sign sin", X),
    *each("square tanh zeros_like log_softmax", X),
    *each("log rsqrt sqrt", v.POSITIVE),
    *each("complex_abs imag real", v.COMPLEX, to="4xf32"),
    *(op("gelu", X, approximate=is_approximate) for is_approximate in (False, True)),
    op("leaky_relu", X, alpha=0.25),
    op("softmax", X, beta=0.5),
    op("l2_normalization", X, **NONE),
    op("logical_not", v.P),
    op("cast", X, to="2x3xi32"),
    op("bitcast", X, to="2x3xi32"),
    op("bucketize", X, boundaries="[-1.0 : f32, 0.0 : f32, 1.5 : f32]", to="2x3xi32"),
    *each("add div mul sub", X, ROW, **NONE),
    op("add", X, Y, fused_activation_function="RELU6"),
    op("sub", X, Y, fused_activation_function="RELU_N1_TO_1"),
    *each("maximum minimum prelu squared_difference", X, ROW),
    op("atan2", X, Y),
    op("pow", f32([2, -2, 0, 9, 0.5]), f32([-1, 3, 0, 0.5, 2.5])),
    *each("bitwise_xor floor_div floor_mod", v.INTS, v.DIVISORS),
    op("right_shift", v.INTS, v.SHIFTS),
    *each("equal greater greater_equal less less_equal not_equal", X, Y, to="2x3xi1"),
    *each("logical_and logical_or", v.P, v.Q),
    op("add_n", X, Y, mixed(2, 3)),
    op("select", np.array([False, True]), X, Y, to="2x3xf32"),
    op("select_v2", np.array([False, True, True]), X, Y, to="2x3xf32"),
]

QUANTIZATION = [
    op("quantize", f32([-100, -0.8, 0.3, 1.1, 70]), qtype=f"tensor<5x{QUANTIZED}>", to=f"5x{QUANTIZED}"),
    op("dequantize", Typed(i8([-128, -3, 0, 127]), QUANTIZED), to="4xf32"),
    op("fake_quant", f32([-3, -0.7, 0.1, 0.4, 1.3, 5]), min=-1.1, max=2.0, num_bits=4, narrow_range=False),
    program(
        "tfl.pseudo_qconst",
        f"""%0 = "tfl.pseudo_qconst"() {{qtype = tensor<3x{QUANTIZED}>, value = dense<[-128, 4, 127]> : tensor<3xi8>}} : () -> tensor<3x{QUANTIZED}>
        %1 = "tfl.dequantize"(%0) : (tensor<3x{QUANTIZED}>) -> tensor<3xf32>
        return %1 : tensor<3xf32>""",
    ),
]

REDUCTIONS = [
    *each("mean reduce_max reduce_min reduce_prod sum", mixed(2, 3, 2), [0, -1], keep_dims=True, to="1x3x1xf32"),
    *each("reduce_all reduce_any", v.TRUTH_TABLE, [0], keep_dims=False, to="4xi1"),
    *each("arg_max arg_min", TIES, -1, to="2xi32"),
    op("cumsum", Y, 1, exclusive=True, reverse=True),
    op("segment_sum", mixed(5, 2), [0, 0, 1, 1, 1], to="2x2xf32"),
    *(
        op(f"unsorted_segment_{kind}", mixed(5, 2), i32([2, 0, -1, 2, 0]), 3, to="3x2xf32")
        for kind in ("max", "min", "prod", "sum")
    ),
    op("topk_v2", TIES, 3, to="2x3xf32 and 2x3xi32"),
    op("unique", i32([4, -1, 4, 7, -1, 4]), to="3xi32 and 6xi32"),
    op("where", v.P, to="3x2xi64"),
    op("non_max_suppression_v4", v.BOXES, v.SCORES, 4, f32(0.5), f32(0.25), to="4xi32 and i32"),
    op("non_max_suppression_v5", v.BOXES, v.SCORES, 4, f32(0.5), f32(0.25), f32(0), to="4xi32 and 4xf32 and i32"),
]

MOVES = [
    program(
        "tfl.pseudo_const",
        """%0 = "tfl.pseudo_const"() {value = dense<[1.5, -2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
        %1 = "tfl.neg"(%0) : (tensor<2xf32>) -> tensor<2xf32>
        return %1 : tensor<2xf32>""",
    ),
    op("shape", X, to="2xi32"),
    op("rank", CUBE, to="i32"),
    op("fill", [2, 3], f32(-1.5), to="2x3xf32"),
    op("range", i32(7), i32(-3), i32(-3), to="4xi32"),
    op("reshape", X, [3, -1], to="3x2xf32"),
    op("expand_dims", X, -2, to="2x1x3xf32"),
    op("squeeze", counting(1, 2, 1, 3), squeeze_dims="[2]", to="1x2x3xf32"),
    op("broadcast_to", counting(2, 1), [2, 2, 3], to="2x2x3xf32"),
    op("broadcast_args", i32([2, 1, 3]), i32([4, 1]), to="3xi32"),
    op("transpose", CUBE, [1, 2, 0], to="3x2x2xf32"),
    op("concatenation", X, counting(2, 1), axis=-1, to="2x4xf32", **NONE),
    op("pack", X, Y, axis=2, values_count=2, to="2x3x2xf32"),
    op("unpack", X, axis=1, num=3, to="2xf32 and 2xf32 and 2xf32"),
    op("split", 1, TIES, num_splits=2, to="2x2xf32 and 2x2xf32"),
    op("split_v", TIES, [1, -1], 1, num_splits=2, to="2x1xf32 and 2x3xf32"),
    op("tile", X, [2, 2], to="4x6xf32"),
    op("reverse_v2", CUBE, [1]),
    op("reverse_sequence", WIDE, i32([3, 0, 2, 1]), seq_dim=0, batch_dim=1),
    op("pad", X, PADDING, to="3x6xf32"),
    op("padv2", X, PADDING, f32(9), to="3x6xf32"),
    *(
        op("mirror_pad", X, PADDING, mode=f"#tfl<mirror_pad_attr {mode}>", to="3x6xf32")
        for mode in ("REFLECT", "SYMMETRIC")
    ),
    op("dilate", X, [2, 3], f32(9), to="3x7xf32"),
    op("slice", WIDE, [1, 1], [-1, 2], to="2x2xf32"),
    op(
        "strided_slice",
        WIDE,
        [1, 2],
        [2, 0],
        [1, -2],
        begin_mask=0,
        end_mask=2,
        ellipsis_mask=0,
        new_axis_mask=0,
        shrink_axis_mask=1,
        offset=False,
        to="2xf32",
    ),
    op("dynamic_update_slice", WIDE, Y, i32([-1, 3])),
    op("space_to_depth", counting(1, 2, 4, 2), block_size=2, to="1x1x2x8xf32"),
    op("depth_to_space", counting(1, 1, 2, 8), block_size=2, to="1x2x4x2xf32"),
    op("space_to_batch_nd", counting(2, 4, 1), [3], [[2, 0]], to="6x2x1xf32"),
    op("batch_to_space_nd", counting(6, 2, 1), [3], [[2, 1]], to="2x3x1xf32"),
    op("gather", X, i32([[2, 0], [1, 1]]), axis=1, batch_dims=1, to="2x2xf32"),
    op("gather_nd", CUBE, i32([[1, 2], [0, 0]]), to="2x2xf32"),
    op("embedding_lookup", i32([2, 0]), WIDE, to="2x4xf32"),
    op("scatter_nd", i32([[1, 2], [0, 0], [1, 2]]), ROW, [2, 3], to="2x3xf32"),
    op("sparse_to_dense", i32([[0, 1], [1, 2]]), [2, 3], f32([4, -5]), f32(9), to="2x3xf32"),
    op("one_hot", i32([2, -1, 0, 3]), 3, f32(5), f32(-1), axis=0, to="3x4xf32"),
    op("matrix_diag", X, to="2x3x3xf32"),
    op("matrix_set_diag", WIDE, ROW),
]

NETWORKS = [
    op("conv_2d", IMAGE, mixed(2, 3, 2, 2), BIAS, **UNEVEN, **UNDILATED, **NONE, to="1x2x2x2xf32"),
    op(
        "conv_2d",
        IMAGE,
        mixed(2, 2, 2, 2),
        BIAS,
        padding="VALID",
        stride_h=1,
        stride_w=1,
        dilation_h_factor=3,
        dilation_w_factor=2,
        **RELU,
        to="1x1x3x2xf32",
    ),
    op(
        "depthwise_conv_2d",
        IMAGE,
        mixed(1, 3, 2, 4),
        mixed(4),
        depth_multiplier=2,
        **UNEVEN,
        **UNDILATED,
        **NONE,
        to="1x2x2x4xf32",
    ),
    op("transpose_conv", [1, 4, 5, 2], mixed(2, 3, 2, 2), mixed(1, 2, 2, 2), BIAS, **UNEVEN, **NONE, to="1x4x5x2xf32"),
    op("conv_3d", VOLUME, mixed(2, 2, 3, 1, 2), BIAS, **WINDOW_3D, to="1x3x2x2x2xf32"),
    op(
        "conv_3d_transpose",
        [1, 2, 3, 4, 2],
        mixed(2, 2, 3, 2, 2),
        mixed(1, 2, 2, 2, 2),
        BIAS,
        **WINDOW_3D,
        to="1x2x3x4x2xf32",
    ),
    *each("average_pool_2d l2_pool_2d max_pool_2d", IMAGE, **POOL, to="1x2x2x2xf32"),
    op("fully_connected", CUBE, mixed(2, 3), BIAS, keep_num_dims=False, weights_format="DEFAULT", **RELU, to="4x2xf32"),
    program(
        "tfl.no_value",
        """%0 = "tfl.no_value"() {value} : () -> none
        %1 = "tfl.fully_connected"(%a, %b, %0) {fused_activation_function = "NONE", keep_num_dims = true, weights_format = "DEFAULT"} : (tensor<1x2x3xf32>, tensor<2x3xf32>, none) -> tensor<1x2x2xf32>
        return %1 : tensor<1x2x2xf32>""",
        X[None],
        Y,
    ),
    op("batch_matmul", mixed(2, 3, 2), mixed(1, 3), adj_x=True, adj_y=True, to="2x2x1xf32"),
    op("local_response_normalization", mixed(1, 1, 2, 4), radius=1, bias=2.0, alpha=0.5, beta=0.75),
    op("resize_bilinear", mixed(1, 2, 3, 1), [3, 5], align_corners=False, half_pixel_centers=True, to="1x3x5x1xf32"),
    op(
        "resize_nearest_neighbor",
        mixed(1, 2, 3, 1),
        [3, 5],
        align_corners=True,
        half_pixel_centers=False,
        to="1x3x5x1xf32",
    ),
    op("rfft2d", mixed(2, 3), [2, 4], to="2x3xcomplex<f32>"),
    op(
        "unidirectional_sequence_rnn",
        CUBE / 4,
        mixed(2, 2) / 4,
        mixed(2, 2, seed=1) / 4,
        BIAS,
        [[0.0, 0.0], [0.0, 0.0]],
        time_major=False,
        fused_activation_function="TANH",
    ),
    op(
        "unidirectional_sequence_lstm",
        *lstm_operands(mixed(1, 3, 2)),
        time_major=False,
        cell_clip=0.5,
        fused_activation_function="TANH",
    ),
    op(
        "lstm",
        *lstm_operands(mixed(1, 2)),
        kernel_type="#tfl<lstm_kernel_type_attr FULL>",
        fused_activation_function="TANH",
        regions=["{}"],
    ),
]

CONTROL = [
    program(
        "tfl.while",
        """%0:2 = "tfl.while"(%a, %b) ({
        ^bb0(%count: tensor<i32>, %x: tensor<3xf32>):
          %goes_on = func.call @is_below_three(%count, %x) : (tensor<i32>, tensor<3xf32>) -> tensor<i1>
          "tfl.yield"(%goes_on) : (tensor<i1>) -> ()
        }, {
        ^bb0(%count: tensor<i32>, %x: tensor<3xf32>):
          %next:2 = func.call @double(%count, %x) : (tensor<i32>, tensor<3xf32>) -> (tensor<i32>, tensor<3xf32>)
          "tfl.yield"(%next#0, %next#1) : (tensor<i32>, tensor<3xf32>) -> ()
        }) : (tensor<i32>, tensor<3xf32>) -> (tensor<i32>, tensor<3xf32>)
        return %0#0, %0#1 : tensor<i32>, tensor<3xf32>""",
        i32(1),
        ROW,
        functions="""func.func private @is_below_three(%count: tensor<i32>, %x: tensor<3xf32>) -> tensor<i1> {
          %three = arith.constant dense<3> : tensor<i32>
          %0 = "tfl.less"(%count, %three) : (tensor<i32>, tensor<i32>) -> tensor<i1>
          return %0 : tensor<i1>
        }
        func.func private @double(%count: tensor<i32>, %x: tensor<3xf32>) -> (tensor<i32>, tensor<3xf32>) {
          %one = arith.constant dense<1> : tensor<i32>
          %0 = tfl.add %count, %one {fused_activation_function = "NONE"} : tensor<i32>
          %1 = tfl.add %x, %x {fused_activation_function = "NONE"} : tensor<3xf32>
          return %0, %1 : tensor<i32>, tensor<3xf32>
        }""",
    ),
    program(
        "tfl.if",
        """%0 = "tfl.if"(%a) ({
          %x = func.call @negate(%b) : (tensor<3xf32>) -> tensor<3xf32>
          "tfl.yield"(%x) : (tensor<3xf32>) -> ()
        }, {
          %x = func.call @square(%b) : (tensor<3xf32>) -> tensor<3xf32>
          "tfl.yield"(%x) : (tensor<3xf32>) -> ()
        }) : (tensor<i1>) -> tensor<3xf32>
        return %0 : tensor<3xf32>""",
        np.array(False),
        ROW,
        functions="\n".join(
            f"""func.func private @{function}(%x: tensor<3xf32>) -> tensor<3xf32> {{
              %0 = "tfl.{name}"(%x) : (tensor<3xf32>) -> tensor<3xf32>
              return %0 : tensor<3xf32>
            }}"""
            for function, name in (("negate", "neg"), ("square", "square"))
        ),
    ),
]

ROWS = [*ELEMENTWISE, *QUANTIZATION, *REDUCTIONS, *MOVES, *NETWORKS, *CONTROL]
