import pytest

import explorer

OUTSIDE = """func.func private @emit(i32)
func.func private @next() -> i32
func.func private @sinf(f32) -> f32 attributes {llvm.readnone}
func.func private @cosf(f32) -> f32"""
LINES = {
    "assert": 'cf.assert %nonzero, "zero"',
    "emit": "func.call @emit(%x) : (i32) -> ()",
    "divide": "%q = arith.divui %x, %y : i32",
}


def function(*lines):
    body = "\n".join(LINES.get(line, line) for line in lines)
    return f"""func.func @main(%x: i32, %y: i32, %f: f32) -> i32 {{
    %zero = arith.constant 0 : i32
    %nonzero = arith.cmpi ne, %y, %zero : i32
    {body}
    return %q : i32
    }}
    {OUTSIDE}"""


def bits_of(call):
    return f"%s = {call}", "%q = arith.bitcast %s : f32 to i32"


SUM = "%q = arith.addi %x, %y : i32"
NEXT = "%n = func.call @next() : () -> i32"
SINF, COSF = (f"func.call @{name}(%f) : (f32) -> f32" for name in ("sinf", "cosf"))


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (["assert", "emit", SUM], ["emit", SUM], "differs"),
        (["assert", "emit", SUM], ["emit", "assert", SUM], "differs"),
        (["emit", "assert", SUM], ["assert", "emit", SUM], "differs"),
        (["assert", "emit", SUM], [SUM, "assert", "emit"], "same"),
        (["assert", "divide"], ["divide", "assert"], "differs"),
        (["assert", SUM], ['"mine.check"(%y) : (i32) -> ()', SUM], "unchecked"),
        (["emit", SUM], [SUM], "differs"),
        (["emit", SUM], ["emit", "emit", SUM], "differs"),
        ([NEXT, "%q = arith.addi %n, %x : i32"], [NEXT, "%q = arith.subi %n, %x : i32"], "differs"),
        ([NEXT, "%q = arith.addi %n, %x : i32"], [NEXT, "%q = arith.addi %x, %n : i32"], "same"),
        (bits_of("math.sin %f : f32"), bits_of(SINF), "unchecked"),
        (bits_of("math.cos %f : f32"), bits_of(COSF), "unchecked"),
        (bits_of(COSF), bits_of("math.cos %f : f32"), "unchecked"),
        ([f"%t = {SINF}", *bits_of(SINF)], bits_of(SINF), "same"),
    ],
)
def test_assertions_and_outside_calls(check_pass, before, after, verdict):
    check = check_pass(function(*before), function(*after))
    assert check.verdict == verdict, check.reason


def test_write_may_not_cross_an_assertion(check_pass):
    handle = "tensor<!tf_type.resource<tensor<f32>>>"
    write = f'"tf.AssignVariableOp"(%v, %x) : ({handle}, tensor<f32>) -> ()'
    guard = '"tf.Assert"(%c, %x) : (tensor<i1>, tensor<f32>) -> ()'
    start = f"func.func @main(%v: {handle}, %x: tensor<f32>, %c: tensor<i1>) {{"
    check = check_pass(f"{start}\n{guard}\n{write}\nreturn\n}}", f"{start}\n{write}\n{guard}\nreturn\n}}")
    assert check.verdict == "differs", check.reason


def nested(name, op):
    return f"""module @{name} {{
      func.func @main(%x: i32) -> i32 {{
        %r = func.call @helper(%x) : (i32) -> i32
        return %r : i32
      }}
      func.func private @helper(%x: i32) -> i32 {{
        %three = arith.constant 3 : i32
        %r = {op} : i32
        return %r : i32
      }}
    }}"""


ADDS, MULTIPLIES = nested("a", "arith.addi %x, %three"), nested("b", "arith.muli %x, %three")


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([ADDS, nested("b", "arith.addi %x, %three")], "differs"),
        ([ADDS, nested("b", "arith.muli %three, %x")], "same"),
        ([MULTIPLIES, nested("a", "arith.addi %three, %x")], "same"),
        ([ADDS], "unchecked"),
    ],
)
def test_nested_modules_may_use_one_name(check_pass, after, verdict):
    check = check_pass(f"{ADDS}\n{MULTIPLIES}", "\n".join(after))
    assert check.verdict == verdict, check.reason


def test_function_dumped_alone_is_not_taken_for_its_namesake(write_log):
    alone = "func.func private @helper(%x: i32) -> i32 {\n%y = arith.addi %x, %x : i32\n%r = arith.addi %y, %x : i32\nreturn %r : i32\n}"
    timeline = explorer.passes(write_log(f"module {{\n{ADDS}\n{MULTIPLIES}\n}}", alone))
    assert timeline.first_difference() is None
    assert timeline.passes[1].verdict == "unchecked"
    assert "several modules have @helper" in timeline.passes[1].check.reason


@pytest.mark.parametrize(
    ("op", "devices", "verdict"),
    [
        ("replica_id", "num_replicas = 1", "same"),
        ("replica_id", "num_replicas = 4", "differs"),
        ("partition_id", "num_replicas = 4", "same"),
        ("partition_id", "num_partitions = 2", "differs"),
    ],
)
def test_module_says_how_many_devices_run_it(write_log, op, devices, verdict):
    def module(value):
        body = f"func.func @main() -> tensor<ui32> {{\n%r = {value} : tensor<ui32>\nreturn %r : tensor<ui32>\n}}"
        return f"module attributes {{mhlo.{devices} : i32}} {{\n{body}\n}}"

    timeline = explorer.passes(write_log(module(f"stablehlo.{op}"), module("stablehlo.constant dense<0>")))
    timeline.first_difference()
    assert timeline.passes[1].verdict == verdict, timeline.passes[1].check.reason


def test_shape_that_is_used_must_stay_ensured(check_pass):
    def negated(line, operand):
        return f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
        {line}
        %r = "tf.Neg"({operand}) : (tensor<?xf32>) -> tensor<?xf32>
        return %r : tensor<?xf32>
        }}"""

    ensured = '%s = "tf.EnsureShape"(%x) {shape = #tf_type.shape<4>} : (tensor<?xf32>) -> tensor<?xf32>'
    assert check_pass(negated(ensured, "%s"), negated("", "%x")).verdict == "differs"


def test_sides_that_both_trap_do_not_part(check_expressions):
    check = check_expressions("x: 3xi32, y: 3xi32", "x / y", "Neg(Neg(x / y))")
    assert check.verdict == "same", check.reason


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (["write", "call", "read"], ["write", "call", "forward"], "unchecked"),
        (["write", "call", "read"], ["call", "write", "read"], "unchecked"),
        (["call", "read"], ["read", "call"], "unchecked"),
        (["call", "write", "read"], ["call", "write", "forward"], "same"),
    ],
)
def test_outside_code_can_find_a_variable_by_its_name(check_pass, before, after, verdict):
    handle = "tensor<!tf_type.resource<tensor<f32>>>"
    texts = {
        "write": f'"tf.AssignVariableOp"(%v, %x) : ({handle}, tensor<f32>) -> ()',
        "call": "func.call @outside() : () -> ()",
        "read": f'%r = "tf.ReadVariableOp"(%v) : ({handle}) -> tensor<f32>',
        "forward": '%r = "tf.Identity"(%x) : (tensor<f32>) -> tensor<f32>',
    }

    def program(lines):
        body = "\n".join(texts[line] for line in lines)
        return f"""func.func private @outside()
        func.func @main(%x: tensor<f32>) -> tensor<f32> {{
        %v = "tf.VarHandleOp"() {{container = "", shared_name = "v"}} : () -> {handle}
        {body}
        return %r : tensor<f32>
        }}"""

    check = check_pass(program(before), program(after))
    assert check.verdict == verdict, check.reason
