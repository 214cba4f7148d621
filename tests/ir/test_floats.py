import math

import numpy as np
import pytest

import explorer
from ir.builtin.attributes import Attribute
from ir.builtin.types import NUMPY_NAMES, Type

SMALL = [element for element, name in NUMPY_NAMES.items() if "float" in name and element not in ("f32", "f64")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0xFF80 : bf16", -math.inf),
        ("0x3FC0 : bf16", 1.5),
        ("0x0001 : f16", 2**-24),
        ("0x7C : f8E5M2", math.inf),
        ("0x7E : f8E4M3FN", 448.0),
        ("0x80 : f8E4M3FNUZ", math.nan),
        ("0x7 : f4E2M1FN", 6.0),
        ("0x1FC00 : tf32", 1.0),
        ("0x80000000 : f32", -0.0),
        ("0x7FEFFFFFFFFFFFFF : f64", 1.7976931348623157e308),
        ("0x3FFFC000000000000000 : f80", 1.5),
        ("0xFFFF0000000000000000000000000000 : f128", -math.inf),
        ("0xFF80 : i32", 65408),
        ("array<bf16: 0xFF80, 1.5>", [-math.inf, 1.5]),
        ("[0x7F80 : bf16]", [math.inf]),
        ("#vhlo.float_v1<0x7F80 : !vhlo.bf16_v1>", math.inf),
        ("#complex.number<:f32 0x7F800000, -2.0> : complex<f32>", complex(math.inf, -2)),
        ("#complex.number<:f32 1.0, 0xFFF0000000000000> : complex<f32>", complex(1, -math.inf)),
    ],
)
def test_hex_float_is_its_bits(text, expected):
    assert repr(Attribute(text).value) == repr(expected)


@pytest.mark.parametrize("element", SMALL)
def test_bits_survive_writing_and_agree_as_scalars(element):
    dtype = Type.of(element).dtype
    width = 16 if dtype.itemsize == 2 else int(element[1])
    for bits in range(0, 2**width, 127 if width == 16 else 1):
        array = np.array(bits, f"u{dtype.itemsize}").view(dtype)
        assert Attribute(Attribute.of(array).text).value.tobytes() == array.tobytes()
        np.testing.assert_equal(Attribute(f"{bits:#x} : {element}").value, float(array))


LIMITS = """
def Limit : NativeCodeCall<"%s">;
def P : Pat<(StableHLO_AbsOp $x), (Limit $x)>;"""
LOWEST = "getConstantLikeInfValue($_builder, $_loc, $0, true)"


@pytest.mark.parametrize("size", ["1", "?"])
@pytest.mark.parametrize(
    ("element", "call", "expected"),
    [
        *((element, LOWEST, -math.inf) for element in ("bf16", "f16", "f32", "f64", "f8E5M2")),
        ("f8E4M3FN", LOWEST, math.nan),
        ("bf16", "getConstantLikeMaxFiniteValue($_builder, $_loc, $0)", (2 - 2**-7) * 2**127),
        ("f64", "getConstantLikeMaxFiniteValue($_builder, $_loc, $0)", 1.7976931348623157e308),
        ("bf16", "getConstantLikeSmallestNormalizedValue($_builder, $_loc, $0)", 2**-126),
        ("f8E4M3FN", "getConstantLikeSmallestNormalizedValue($_builder, $_loc, $0)", 2**-6),
        ("complex<f32>", "getConstantLike($_builder, $_loc, 0.5, $0)", 0.5),
    ],
)
def test_limits_of_each_float_type(rules, function, size, element, call, expected):
    module = function(f"x: {size}x{element}", f"r = stablehlo.abs(x) : {size}x{element}")
    after = explorer.parse(explorer.rewrite(module, rules(LIMITS % call)).module.to_text())
    (result,) = explorer.run(after, [[1]], device="reference").outputs
    np.testing.assert_equal(complex(result[0]), complex(expected))
