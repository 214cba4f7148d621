"""The ops of chlo and sdy, and those of mhlo that StableHLO lacks."""

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.programs import Dialect, program
from tests.kernels.op_cases.values import ROW, TIES, X, Y, f32, i32, mixed

chlo = Dialect("chlo", "stablehlo.constant", "i64")
mhlo = Dialect("mhlo", "mhlo.constant", "i64")
COLUMN = f32([-0.75, 1.5])
INTS = v.INTS.reshape(2, 3)
RAGGED = "#chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>"

CHLO = [
    *chlo.each("asinh atan bessel_i1e cosh erf erfc sinh square tan", X),
    *chlo.each("acos asin atanh erf_inv", v.UNIT),
    *chlo.each("digamma lgamma", f32([-2.5, 0.125, 1, 2.5, 9.5])),
    *chlo.each("is_inf is_neg_inf is_pos_inf", v.SPECIAL, to="6xi1"),
    *chlo.each("conj _asin_acos_kernel", v.COMPLEX),
    chlo.op("acosh", v.ABOVE_ONE),
    chlo.op("constant", value="dense<[1.5, -2.0]> : tensor<2xf32>", to="2xf32"),
    chlo.op("constant_like", X, value=-1.5),
    chlo.op("mulhi", v.LARGE_INTS, v.LARGE_INTS[::-1] - 2),
    *chlo.each("next_after broadcast_next_after", f32([1, 1, -2.5, 3]), f32([2, 0, 0, 3]), tolerance=0),
    *chlo.each("polygamma broadcast_polygamma", f32([0, 1, 2, 3, 1]), v.ABOVE_ONE),
    *chlo.each("zeta broadcast_zeta", v.ABOVE_ONE, v.POSITIVE),
    *(
        chlo.op(f"broadcast_{name}", X, ROW, broadcast_dimensions=[1])
        for name in ("add", "atan2", "divide", "maximum", "minimum", "multiply", "remainder", "subtract")
    ),
    *(
        chlo.op(f"broadcast_{name}", INTS, i32([1, 5, 2]))
        for name in ("and", "or", "xor", "shift_left", "shift_right_arithmetic", "shift_right_logical")
    ),
    chlo.op("broadcast_power", Y, f32([3, -1, 2])),
    chlo.op("broadcast_complex", X, ROW, to="2x3xcomplex<f32>"),
    chlo.op("broadcast_compare", X, ROW, comparison_direction="#chlo<comparison_direction LE>", to="2x3xi1"),
    chlo.op("broadcast_select", v.Q[0], X, f32(9), to="2x3xf32"),
    chlo.op("top_k", TIES, k=3, to="2x3xf32 and 2x3xi32"),
    chlo.op(
        "scan",
        X,
        COLUMN,
        dimension=1,
        is_reverse=True,
        operandSegmentSizes="array<i32: 1, 1>",
        resultSegmentSizes="array<i32: 1, 1>",
        regions=[
            """{ ^bb0(%x: tensor<2xf32>, %carried: tensor<2xf32>):
            %emitted = stablehlo.multiply %x, %carried : tensor<2xf32>
            %next = stablehlo.subtract %x, %carried : tensor<2xf32>
            stablehlo.return %emitted, %next : tensor<2xf32>, tensor<2xf32> }"""
        ],
        to="2x3xf32 and 2xf32",
    ),
]

RAGGED_DOT = chlo.op(
    "ragged_dot", mixed(4, 2), mixed(3, 2, 3), i32([1, 0, 3]), ragged_dot_dimension_numbers=RAGGED, to="4x3xf32"
)

MHLO = [
    *mhlo.each("asinh copy cosh erf sinh", X),
    *mhlo.each("acos asin atanh", v.UNIT),
    mhlo.op("acosh", v.ABOVE_ONE),
    mhlo.op("mulhi", v.LARGE_INTS, v.LARGE_INTS[::-1] - 2),
    mhlo.op("topk", TIES, k=3, largest=False, to="2x3xf32 and 2x3xi32"),
    mhlo.op(
        "fusion",
        X,
        Y,
        fusion_kind="#mhlo<fusion_kind kLoop>",
        regions=[
            """{ ^bb0(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>):
            %z = mhlo.subtract %y, %x : tensor<2x3xf32>
            mhlo.return %z : tensor<2x3xf32> }"""
        ],
    ),
    program(
        "mhlo.add_dependency",
        """%0 = mhlo.create_token : !mhlo.token
        %1 = mhlo.add_dependency %a, %0 : (tensor<3xf32>, !mhlo.token) -> tensor<3xf32>
        return %1 : tensor<3xf32>""",
        ROW,
    ),
]


def on_mesh(ops: str, body: str, x):
    """Makes a case on a mesh of four devices. Each holds the whole of the argument and of the result, both 2x4."""
    whole = "tensor<2x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {}]>}"
    text = f'sdy.mesh @mesh = <["x"=2, "y"=2]>\nfunc.func @main(%a: {whole}) -> ({whole}) {{\n{body}\n}}'
    return Case(ops.split(), text, [x])


SDY = [
    on_mesh(
        "sdy.constant sdy.sharding_constraint sdy.sharding_group",
        """%0 = sdy.constant dense<[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]> : tensor<2x4xf32>
        %1 = sdy.sharding_constraint %a <@mesh, [{"x"}, {"y"}]> : tensor<2x4xf32>
        %2 = stablehlo.subtract %0, %1 : tensor<2x4xf32>
        sdy.sharding_group %2 group_id=0 : tensor<2x4xf32>
        return %2 : tensor<2x4xf32>""",
        TIES,
    ),
    on_mesh(
        "sdy.manual_computation stablehlo.partition_id",
        """%0 = sdy.manual_computation(%a) in_shardings=[<@mesh, [{"y"}, {"x"}]>] out_shardings=[<@mesh, [{"x"}, {"y"}]>] manual_axes={"x", "y"} (%x: tensor<1x2xf32>) {
          %id = stablehlo.partition_id : tensor<ui32>
          %number = stablehlo.convert %id : (tensor<ui32>) -> tensor<f32>
          %numbers = stablehlo.broadcast_in_dim %number, dims = [] : (tensor<f32>) -> tensor<1x2xf32>
          %z = stablehlo.add %x, %numbers : tensor<1x2xf32>
          sdy.return %z : tensor<1x2xf32>
        } : (tensor<2x4xf32>) -> tensor<2x4xf32>
        return %0 : tensor<2x4xf32>""",
        v.counting(2, 4) * 10,
    ),
]
