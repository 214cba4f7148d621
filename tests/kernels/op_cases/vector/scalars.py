"""The ops of complex, index and ub, and the newer ones of arith and math."""

import numpy as np

from tests.kernels.op_cases.values import X, f32, i8, i32, i64
from tests.kernels.op_cases.vector.wrapping import each, row

COMPLEX_UNARY = ["conj", "cos", "exp", "expm1", "log", "log1p", "neg", "rsqrt", "sign", "sin", "sqrt", "tan", "tanh"]
COMPLEX_BINARY = ["add", "atan2", "div", "mul", "pow", "sub"]
PARTS = """
%r_re_@ = complex.re %z_@ : complex<f32> // is f32
%r_im_@ = complex.im %z_@ : complex<f32> // is f32"""
COMPLEX = [
    row(
        " ".join(f"complex.{name}" for name in (*COMPLEX_UNARY, "create", "re", "im", "abs", "angle", "bitcast")),
        """%z = complex.create %x, %y : complex<f32>
        %r_abs = complex.abs %z : complex<f32> // is f32
        %r_angle = complex.angle %z : complex<f32> // is f32
        %pair = vector.from_elements %x, %y : vector<2xf32>
        %r_bits = complex.bitcast %z : complex<f32> to i64 // as llvm.bitcast %pair : vector<2xf32> to i64
        %back = complex.bitcast %r_bits : i64 to complex<f32> // as complex.create %x, %y : complex<f32>\n"""
        + each("%z_@ = complex.@ %back : complex<f32>" + PARTS, COMPLEX_UNARY),
        x=f32(-0.75),
        y=f32(1.25),
    ),
    row(
        " ".join(f"complex.{name}" for name in (*COMPLEX_BINARY, "constant", "powi", "eq", "neq")),
        """%z = complex.create %x, %y : complex<f32>
        %w = complex.constant [1.5 : f32, 0.5 : f32] : complex<f32>
        %r_eq = complex.eq %z, %w : complex<f32> // is i1
        %r_neq = complex.neq %z, %w : complex<f32> // is i1
        %z_powi = complex.powi %z, %n : complex<f32>, i32"""
        + each(PARTS, ["powi"])
        + each("\n%z_@ = complex.@ %z, %w : complex<f32>" + PARTS, COMPLEX_BINARY),
        x=f32(1.5),
        y=f32(-0.75),
        n=i32(-3),
    ),
]

INDEX_BINARY = [
    "add",
    "and",
    "ceildivs",
    "ceildivu",
    "divs",
    "divu",
    "floordivs",
    "maxs",
    "maxu",
    "mins",
    "minu",
    "mul",
    "or",
    "rems",
    "remu",
    "shl",
    "shrs",
    "shru",
    "sub",
    "xor",
]
INDEX = [
    row(
        " ".join(f"index.{name}" for name in INDEX_BINARY),
        each("%r_@ = index.@ %x, %y // is index", INDEX_BINARY),
        x=i64(x),
        y=i64(y),
    )
    for x, y in ((-23, 5), (23, 6))
] + [
    row(
        "index.cmp index.constant index.bool.constant index.sizeof index.casts index.castu",
        each(
            "%r_@ = index.cmp @(%x, %y) // is i1", ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
        )
        + """
        %r_constant = index.constant -42 // is index
        %r_true = index.bool.constant true // is i1
        %r_size = index.sizeof // is index
        %r_signed = index.casts %w : i8 to index
        %r_unsigned = index.castu %w : i8 to index
        %r_narrow = index.castu %x : index to i8""",
        x=i64(-300),
        y=i64(5),
        w=i8(-3),
    )
]

NEWER = [
    row(
        "ub.unreachable",
        """%chosen = scf.execute_region -> i32 {
          %is_less = arith.cmpi slt, %x, %y : i32
          cf.cond_br %is_less, ^end, ^never
        ^never:
          ub.unreachable
        ^end:
          scf.yield %y : i32
        }
        %r0 = arith.subi %chosen, %x : i32""",
        x=i32(-3),
        y=i32(8),
    ),
    row(
        "math.clampf math.isnormal math.sincos",
        """%low = arith.constant dense<-1.0> : vector<6xf32>
        %high = arith.constant dense<1.25> : vector<6xf32>
        %capped = arith.minimumf %x, %high : vector<6xf32>
        %r0 = math.clampf %x to [%low, %high] : vector<6xf32> // as arith.maximumf %capped, %low : vector<6xf32>
        %normal = "math.isnormal"(%y) : (vector<6xf32>) -> vector<6xi1> // as "llvm.intr.is.fpclass"(%y) <{bit = 264 : i32}> : (vector<6xf32>) -> vector<6xi1>
        %r1 = arith.extui %normal : vector<6xi1> to vector<6xi8>
        %sin, %cos = math.sincos %x : vector<6xf32>
        %r2 = vector.interleave %sin, %cos : vector<6xf32> -> vector<12xf32>""",
        x=X.ravel(),
        y=f32([np.nan, -np.inf, 0, 1e-40, -2e-38, 3]),
    ),
    row(
        "arith.scaling_extf arith.scaling_truncf",
        """%small = arith.scaling_truncf %x, %y : vector<4xf32>, vector<4xf32> to vector<4xf4E2M1FN>
        %scale = arith.truncf %y : vector<4xf32> to vector<4xf8E8M0FNU>
        %r0 = arith.scaling_extf %small, %scale : vector<4xf4E2M1FN>, vector<4xf8E8M0FNU> to vector<4xf32>
        %r1 = arith.extf %small : vector<4xf4E2M1FN> to vector<4xf32>""",
        x=f32([11.5, -0.4, 3, 100]),
        y=f32([4, 0.125, 0.5, 32]),
    ),
]

ROWS = [*COMPLEX, *INDEX, *NEWER]
