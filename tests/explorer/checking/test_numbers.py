import pytest

NSW = '"#arith.overflow<nsw>"'


@pytest.mark.parametrize(
    ("arguments", "before", "after", "verdict"),
    [
        # A folded constant rounds, in any type and even next to a boundary.
        *((f"x: 32x{type}", "x / 7", f"x * {1 / 7}", "same") for type in ("bf16", "f16", "f32", "f64")),
        *((f"x: 32x{type}", "Floor(x / 7)", f"Floor(x * {1 / 7})", "same") for type in ("bf16", "f32", "f64")),
        ("x: 32xf32", "x / 10 > 3", "x * 0.1 > 3", "same"),
        ("x: 32xf32", "x * 7", "x * 7.0001", "differs"),
        ("x: 32xf16", "x * 2", "x * 2.008", "differs"),
        ("x: 32xbf16", "x * 3", "x * 3.0625", "differs"),
        ("x: 32xf64", "x * 7", "x * 7.00000000001", "differs"),
        ("x: f32", "Round(x * 0 + 2.5)", "Round(x * 0 + 2.6)", "differs"),
        # Noise belongs to an element, and to what changed.
        (
            "x: 4xf32",
            "Tanh(x) + f32([0.0, -1.0e9, -1.0e9, -1.0e9])",
            "Sin(x) + f32([0.0, -1.0e9, -1.0e9, -1.0e9])",
            "differs",
        ),
        (
            "x: 64xbf16",
            "Tanh(Tanh(Tanh(Tanh(x * 2) + x) + x) + x)",
            "Tanh(Tanh(Tanh(Tanh(x * 2.0625) + x) + x) + x)",
            "differs",
        ),
        ("x: 8xf32, y: 8xf32", "(x + y) - x + (x + y)", "y + (x + y)", "edge"),
        # A conversion is no noise, unless it only ends a detour through a wider type.
        ("x: 8xf32", 'Cast(Cast(x, to="8xf16"), to="8xf32")', "x", "differs"),
        ("x: 8xf32, y: 8xf32", "x * y", 'Cast(Cast(x, to="8xbf16") * Cast(y, to="8xbf16"), to="8xf32")', "differs"),
        ("x: 8xbf16", "x * x + x", 'Cast(Square(Cast(x, to="8xf32")) + Cast(x, to="8xf32"), to="8xbf16")', "same"),
        ("x: 8xi32", "x + x", 'Cast(Cast(x, to="8xf32") * 2, to="8xi32")', "differs"),
        # Losing nearly all accuracy is a fault, and losing a little is not.
        ("x: 16xf32", "x * 2", "(x + 3e7) - 3e7 + x", "differs"),
        ("x: 16xf32", "x * 2", "(x + 30) - 30 + x", "edge"),
        # An excuse must be the cause.
        ("x: 8xf32", "Exp(Log(x))", "x", "edge"),
        ("x: 8xf32", "Log(Exp(x))", "x", "edge"),
        ("x: 8xf32", "Log(x * x)", "Log(x) * 2", "differs"),
        ("x: 8xf32", "Sqrt(Abs(x))", "Abs(x) * Rsqrt(Abs(x))", "differs"),
        ("x: 8xf32", "Sigmoid(x)", "SelectV2(x < -2000, 0.5, Sigmoid(x))", "differs"),
        ("x: 8xf32", "SelectV2(IsNan(x / x, to='8xi1'), 0, x / x)", "x / x", "differs"),
        (
            "x: 4xf32",
            "Softmax(x + Log(f32([1.0, 1.0, 0.0, 0.0])))",
            "Softmax(x * 2 + Log(f32([1.0, 1.0, 0.0, 0.0])))",
            "differs",
        ),
        ("x: 8xf32, y: 8xf32", "Atan2(Neg(x - y), Neg(Abs(y)))", "Atan2(y - x, Neg(Abs(y)))", "edge"),
        ("x: 8xi32", "x + 5 > x", "x == x", "edge"),
        ("x: 8xui32", "x + 5 > x", "x == x", "differs"),
        (
            "x: 8xi32",
            "(x * 1103515245 + 12345) * 1103515245 + 7",
            "(x * 1103515245 + 12345) * 1103515245 + 8",
            "differs",
        ),
        # Poison and traps count if only the replacement has them.
        ("x: 8xi8", "arith.addi(x, x)", f"arith.addi(x, x, overflowFlags={NSW})", "differs"),
        ("x: 8xi8", f"arith.addi(x, x, overflowFlags={NSW})", "arith.addi(x, x)", "same"),
        ("x: 8xi32, y: 8xi32", "stablehlo.shift_left(x, y)", "arith.shli(x, y)", "differs"),
        ("x: 8xi32, y: 8xi32", "arith.shli(x, y)", "stablehlo.shift_left(x, y)", "same"),
        ("x: 8xi32, y: 8xi32", "stablehlo.divide(x, y)", "arith.divsi(x, y)", "edge"),
        ("x: i32, y: i32", "SelectV2(y == 0, 0, x / SelectV2(y == 0, 1, y))", "SelectV2(y == 0, 0, x / y)", "differs"),
    ],
)
def test_rounding_and_excuses(check_expressions, arguments, before, after, verdict):
    check = check_expressions(arguments, before, after)
    assert check.verdict == verdict, check.reason


@pytest.mark.parametrize(
    ("arguments", "before", "after"),
    [
        ("x: i32", "SelectV2(x * 7 - 11 == 864181, 0, x)", "x"),
        ("x: i64", "SelectV2(x % 100003 == 77777, 0, x)", "x"),
        ("x: i32, y: i32, z: i32", "SelectV2((x + 9 == 500) & (y * 2 == 4242) & (z - x == 70000), 0, x)", "x"),
        (
            "x: i32, y: i32",
            "SelectV2(x == 40321, SelectV2(y == 777, x + 1, x), x)",
            "SelectV2(x == 40321, SelectV2(y == 777, x + 2, x), x)",
        ),
        ("x: f32", "x * 0.3 + 17 >= 812.5", "x * 0.3 + 17 > 812.5"),
        ("x: f32", "SelectV2((x > 4021.3) & (x < 4021.4), 0, x)", "x"),
        ("x: 500xf32", 'Max(x, i32(0), to="f32")', 'Maximum(Max(x, i32(0), to="f32"), 0)'),
        ("x: 500xi1", 'All(x, i32(0), to="i1")', "i1(False)"),
        ("x: 64xf32", "Log(Abs(x) + 1e-9)", "Log(Abs(x) + 1e-7)"),
        (
            "t: 9000xf32, i: 2xi32",
            'GatherV2(t, i, i32(0), to="2xf32")',
            'GatherV2(t, Maximum(i, 1), i32(0), to="2xf32")',
        ),
        ("x: 3x70000xf32", 'ArgMax(x, i32(1), to="3xi32")', 'Minimum(ArgMax(x, i32(1), to="3xi32"), 69998)'),
        (
            "x: ?x?xf32",
            'Cast(Shape(x, to="2xi32"), to="2xi64")',
            'Cast(Shape(Transpose(x, i32([1, 0])), to="2xi32"), to="2xi64")',
        ),
        ("x: ?xf32", 'Size(x, to="i32")', 'Minimum(Size(x, to="i32"), 1000)'),
        ("x: ?xf32", 'Size(x, to="i32")', 'Maximum(Size(x, to="i32"), 1)'),
        ("x: ?xf32, y: ?xf32", "x + ZerosLike(y)", "x"),
        ("x: *xf32", 'Rank(x, to="i32")', 'Minimum(Rank(x, to="i32"), 3)'),
    ],
)
def test_search_finds_a_rare_input(check_expressions, arguments, before, after):
    check = check_expressions(arguments, before, after)
    assert check.verdict == "differs", check.reason


def test_what_lowers_alike_is_proved_with_no_run(check_expressions):
    transposed = 'Transpose(Transpose(x, i32([1, 0]), to="40000x30000xf32"), i32([1, 0]), to="30000x40000xf32")'
    check = check_expressions(
        "x: 30000x40000xf32", f"{transposed} * (f32(2) + 1)", "Mul(f32(3), x, to='30000x40000xf32')"
    )
    assert (check.verdict, "proved" in check.reason) == ("same", True)


def test_what_is_always_nan_has_not_been_compared(check_expressions):
    check = check_expressions("x: 8xf32", "Sqrt(Neg(Abs(x)) - 1) + x", "Sqrt(Neg(Abs(x)) - 1) - x")
    assert (check.verdict, "undefined" in check.reason) == ("unchecked", True)


def test_round_may_not_become_a_sum_that_is_itself_rounded(check_pass):
    text = "func.func @main(%x: f32) -> f32 {{\n{}\nreturn %y : f32\n}}"
    offset = """%half = arith.constant 0.5 : f32
      %signed = math.copysign %half, %x : f32
      %sum = arith.addf %x, %signed : f32
      %y = math.trunc %sum : f32"""
    before = text.format("%y = math.round %x : f32")
    assert check_pass(before, text.format(offset)).verdict == "differs"
    assert check_pass(before, text.format(offset.replace("0.5", "0.49999997"))).verdict == "same"


def test_a_count_may_not_pass_through_f16(check_pass):
    text = """func.func @main(%x: tensor<?xf32>) -> f32 {{
      %zero = arith.constant 0 : index
      %size = tensor.dim %x, %zero : tensor<?xf32>
      %n = arith.index_cast %size : index to i32\n{}\nreturn %y : f32\n}}"""
    narrow = "%h = arith.sitofp %n : i32 to f16\n%y = arith.extf %h : f16 to f32"
    assert check_pass(text.format("%y = arith.sitofp %n : i32 to f32"), text.format(narrow)).verdict == "differs"
