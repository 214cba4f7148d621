import pytest


def loop(*lines, start="arith.constant 0", type="i64", stop="%n"):
    body = "\n".join(lines)
    return f"""func.func @main(%n: index) -> {type} {{
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %many = arith.constant 400 : index
    %start = {start} : {type}
    %r = scf.for %i = %zero to {stop} step %one iter_args(%a = %start) -> ({type}) {{
      {body}
      scf.yield %b : {type}
    }}
    return %r : {type}
    }}"""


COUNTER, SUM = "%w = arith.index_cast %i : index to i64", "%b = arith.addi %a, %w : i64"
LATE = ["%k = arith.constant 2500 : i64", "%c = arith.cmpi eq, %w, %k : i64", "%v = arith.select %c, %a, %w : i64"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (["%s = arith.index_cast %i : index to i8", "%w = arith.extsi %s : i8 to i64", SUM], "differs"),
        (["%s = arith.index_cast %i : index to i8", "%w = arith.extui %s : i8 to i64", SUM], "differs"),
        ([COUNTER, *LATE, "%b = arith.addi %a, %v : i64"], "differs"),
        ([COUNTER, "%b = arith.addi %w, %a : i64"], "same"),
    ],
)
def test_loop_runs_past_the_numbers_that_changed(check_pass, after, verdict):
    check = check_pass(loop(COUNTER, SUM), loop(*after))
    assert check.verdict == verdict, check.reason
    assert ("with loops of at most" in check.reason) == (verdict == "same")


def test_accumulator_that_stalls_on_constants(check_pass):
    one, options = "%x = arith.constant 1.0 :", {"start": "arith.constant 0.0", "type": "f32", "stop": "%many"}
    narrow = ["%s = arith.truncf %a : f32 to bf16", "%t = arith.addf %s, %x : bf16", "%b = arith.extf %t : bf16 to f32"]
    before, after = (
        loop(f"{one} f32", "%b = arith.addf %a, %x : f32", **options),
        loop(f"{one} bf16", *narrow, **options),
    )
    assert check_pass(before, after).verdict == "differs"


def on_size(*lines):
    body = "\n".join(lines)
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3, 4, 5, 7, 90000))
    return f"""func.func @main(%x: tensor<?xf32>) -> index {{
    {constants}
    %n = tensor.dim %x, %c0 : tensor<?xf32>
    {body}
    return %r : index
    }}"""


ZERO_IF = "%r = arith.select %c, %c0, %n : index"


@pytest.mark.parametrize(
    "after",
    [
        ["%s = arith.index_cast %n : index to i16", "%r = arith.index_cast %s : i16 to index"],
        ["%s = arith.muli %n, %n : index", "%c = arith.cmpi eq, %s, %c90000 : index", ZERO_IF],
        [
            "%p = arith.remui %n, %c7 : index\n%q = arith.remui %n, %c5 : index",
            "%s = arith.cmpi eq, %p, %c3 : index\n%t = arith.cmpi eq, %q, %c4 : index",
            "%c = arith.andi %s, %t : i1",
            ZERO_IF,
        ],
    ],
)
def test_arithmetic_on_an_open_size(check_pass, after):
    check = check_pass(on_size("%r = arith.addi %n, %c0 : index"), on_size(*after))
    assert check.verdict == "differs", check.reason


def cast(x, type):
    return f'Cast({x}, to="{type}")'


@pytest.mark.parametrize(
    ("arguments", "before", "after"),
    [
        (
            "x: 2xi8, y: 2xi8",
            f'Sum({cast("x", "2xi32")} * {cast("y", "2xi32")}, i32(0), to="i32")',
            cast(f'Sum({cast("x", "2xi16")} * {cast("y", "2xi16")}, i32(0), to="i16")', "i32"),
        ),
        ("x: 300xi1", 'Any(x, i32(0), to="i1")', f'Sum({cast("x", "300xui8")}, i32(0), to="ui8") > 0'),
    ],
)
def test_sums_are_driven_to_wrap(check_expressions, arguments, before, after):
    check = check_expressions(arguments, before, after)
    assert check.verdict == "differs", check.reason


def round_trip(flags, source="f32"):
    start = "%w = arith.extf %x : bf16 to f32" if source == "bf16" else "%w = arith.negf %x : f32"
    trip = f"%t = arith.truncf %m {flags} : f32 to bf16\n%u = arith.extf %t {flags} : bf16 to f32"
    return [
        f"""func.func @main(%x: {source}) -> f32 {{
        {start}
        %m = math.exp %w : f32
        {middle}
        %r = arith.subf {used}, %w : f32
        return %r : f32
        }}"""
        for middle, used in ((trip, "%u"), ("", "%m"))
    ]


@pytest.mark.parametrize(
    ("flags", "source", "differs"), [("", "f32", True), ("fastmath<contract>", "f32", False), ("", "bf16", False)]
)
def test_rounding_may_be_dropped_if_the_ir_allows_it_or_the_inputs_are_as_coarse(check_pass, flags, source, differs):
    check = check_pass(*round_trip(flags, source))
    assert check.verdict in (["differs"] if differs else ["same", "edge"]), check.reason


def test_op_folded_into_the_only_elided_constant(check_pass):
    def scaled(middle, weights):
        return f"""func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {{
        %w = arith.constant dense_resource<__elided__> : tensor<8xf32>
        {middle}
        %r = arith.mulf %x, {weights} : tensor<8xf32>
        return %r : tensor<8xf32>
        }}"""

    check = check_pass(scaled("%n = arith.negf %w : tensor<8xf32>", "%n"), scaled("", "%w"))
    assert check.verdict == "same"
    assert "are the folds of those that it took" in check.reason


MAGIC = "((x + 12582912) - 12582912)"


@pytest.mark.parametrize(
    ("before", "after", "verdicts"),
    [
        ("Sigmoid(x) > 0.5", "x >= 0", ["differs"]),
        ("Sigmoid(x) > 0.5", "x > 0", ["same", "edge"]),
        ("Exp(x) > Exp(y)", "x >= y", ["differs"]),
        ("Exp(x) > Exp(y)", "x > y", ["same", "edge"]),
        (MAGIC, "Identity(x)", ["differs"]),
        ("Floor(x)", MAGIC, ["differs"]),
        ("Log(Erfc(x))", "Log(1 - Erf(x))", ["differs"]),
        ("Neg(Softplus(Neg(x)))", "Log(Sigmoid(x))", ["same", "edge"]),
    ],
)
def test_rounding_does_not_explain_ties_magic_numbers_or_poles(check_expressions, before, after, verdicts):
    check = check_expressions("x: 8xf32, y: 8xf32", before, after)
    assert check.verdict in verdicts, check.reason


@pytest.mark.parametrize(("start", "verdict"), [(1000, "same"), (1001, "differs")])
def test_maximum_that_skips_one_element(check_expressions, start, verdict):
    def greatest(first, count):
        return f'Max(Slice(x, i32([{first}]), i32([{count}]), to="{count}xf32"), i32(0), to="f32")'

    after = f"Maximum({greatest(0, 1000)}, {greatest(start, 4096 - start)})"
    check = check_expressions("x: 4096xf32", 'Max(x, i32(0), to="f32")', after)
    assert check.verdict == verdict, check.reason


def test_integer_product_in_floats_loses_its_last_bits(check_expressions):
    def product(type):
        return f'MatMul({cast("x", f"4x1024x{type}")}, {cast("y", f"1024x4x{type}")}, to="4x4x{type}")'

    check = check_expressions("x: 4x1024xui8, y: 1024x4xui8", product("i32"), cast(product("f32"), "4x4xi32"))
    assert check.verdict == "differs", check.reason


@pytest.mark.parametrize("type", ["f16", "bf16"])
@pytest.mark.parametrize("mode", ["to_nearest_away", "toward_zero", "upward"])
def test_rounding_mode_counts_to_the_last_place(check_pass, mode, type):
    def narrowed(how):
        return (
            f"func.func @main(%x: f32) -> {type} {{\n%r = arith.truncf %x {how} : f32 to {type}\nreturn %r : {type}\n}}"
        )

    assert check_pass(narrowed(mode), narrowed("")).verdict == "differs"


@pytest.mark.parametrize(("before", "after", "verdict"), [("true", "false", "differs"), ("false", "true", "same")])
def test_top_k_may_only_become_sorted(check_pass, before, after, verdict):
    def top(is_sorted):
        return f"""func.func @main(%x: tensor<8xf32>) -> tensor<3xf32> {{
        %k = "tf.Const"() {{value = dense<3> : tensor<i32>}} : () -> tensor<i32>
        %r:2 = "tf.TopKV2"(%x, %k) {{sorted = {is_sorted}}} : (tensor<8xf32>, tensor<i32>) -> (tensor<3xf32>, tensor<3xi32>)
        return %r#0 : tensor<3xf32>
        }}"""

    assert check_pass(top(before), top(after)).verdict == verdict
