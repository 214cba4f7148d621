import pytest

import explorer

VARIABLE = "tensor<!tf_type.resource<tensor<2xf32>>>"


def scalar(body, more=""):
    return f"func.func @main(%x: i32, %y: i32) -> i32 {{\n{body}\n}}\n{more}"


def guarded(condition, then):
    return scalar(f"""%k = arith.constant 123457 : i32
    {condition}
    %r = scf.if %c -> i32 {{
      %t = {then} : i32
      scf.yield %t : i32
    }} else {{
      %e = arith.ori %x, %y : i32
      scf.yield %e : i32
    }}
    return %r : i32""")


REACHABLE = "%m = arith.subi %x, %y : i32\n%c = arith.cmpi eq, %m, %k : i32"
NEVER = "%m = math.ctpop %x : i32\n%c = arith.cmpi eq, %m, %k : i32"


@pytest.mark.parametrize(
    ("condition", "then", "verdict"),
    [
        (REACHABLE, "arith.subi %x, %y", "differs"),
        (REACHABLE, "arith.addi %y, %x", "same"),
        (NEVER, "arith.subi %x, %y", "unchecked"),
        (NEVER, "mine.add %x, %y", "unchecked"),
        (NEVER, "arith.addi %y, %x", "same"),
    ],
)
def test_branch_is_entered_or_forced(check_pass, condition, then, verdict):
    check = check_pass(guarded(condition, "arith.addi %x, %y"), guarded(condition, then))
    assert check.verdict == verdict, check.reason
    assert ("no input took scf.if" in check.reason) == (verdict == "unchecked")


def counting(step, unsigned=""):
    return scalar(f"""%zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %late = arith.constant 90 : i32
    %r = scf.for {unsigned} %i = %zero to %y step %one iter_args(%a = %x) -> (i32) : i32 {{
      %is_late = arith.cmpi eq, %i, %late : i32
      %step = arith.select %is_late, {step}, %one : i32
      %b = arith.addi %a, %step : i32
      scf.yield %b : i32
    }}
    return %r : i32""")


BLOCKS = scalar("""%zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  cf.br ^head(%zero, %x : i32, i32)
^head(%i: i32, %a: i32):
  %more = arith.cmpi PREDICATE, %i, %y : i32
  cf.cond_br %more, ^body, ^exit
^body:
  %j = arith.addi %i, %one : i32
  %b = arith.addi %a, %one : i32
  cf.br ^head(%j, %b : i32, i32)
^exit:
  return %a : i32""")


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (counting("%zero"), "differs"),
        (BLOCKS.replace("PREDICATE", "slt"), "same"),
        (BLOCKS.replace("PREDICATE", "sle"), "differs"),
    ],
)
def test_loops_run_as_long_as_their_constants_suggest(check_pass, after, verdict):
    check = check_pass(counting("%one"), after)
    assert check.verdict == verdict, check.reason


def stateful(*lines):
    assign = f'"tf.Assign\\1VariableOp"(%v, %x) : ({VARIABLE}, tensor<2xf32>) -> ()'
    texts = {
        "set": assign.replace("\\1", ""),
        "add": assign.replace("\\1", "Add"),
        "assert": '"tf.Assert"(%c, %x) : (tensor<i1>, tensor<2xf32>) -> ()',
        "finite": '%f = "tf.CheckNumerics"(%x) {message = "x"} : (tensor<2xf32>) -> tensor<2xf32>',
        "shaped": '%s = "tf.EnsureShape"(%d) {shape = #tf_type.shape<4>} : (tensor<?xf32>) -> tensor<?xf32>',
        "call": "func.call @outside(%x) : (tensor<2xf32>) -> ()",
        "call twice": '%n = "tf.AddV2"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>\nfunc.call @outside(%n) : (tensor<2xf32>) -> ()',
        "other": "func.call @other() : () -> ()",
        "unknown": '"mine.poke"(%x) : (tensor<2xf32>) -> ()',
        "unused": '%u = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>',
    }
    body = "\n".join(texts[line] for line in lines)
    outside = "func.func private @outside(tensor<2xf32>)\nfunc.func private @other()"
    return f"func.func @main(%v: {VARIABLE}, %x: tensor<2xf32>, %c: tensor<i1>, %d: tensor<?xf32>) {{\n{body}\nreturn\n}}\n{outside}"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (["set"], ["add"], "differs"),
        (["add", "set"], ["set"], "same"),
        (["set", "add"], ["set"], "differs"),
        (["assert"], [], "differs"),
        ([], ["assert"], "differs"),
        (["assert", "assert", "set"], ["assert", "set"], "same"),
        (["finite"], [], "differs"),
        (["finite", "unused"], ["finite"], "same"),
        (["shaped"], [], "same"),
        (["call"], [], "differs"),
        (["call"], ["call twice"], "differs"),
        (["call", "other"], ["other", "call"], "differs"),
        (["unknown"], [], "unchecked"),
        (["unknown", "add", "set"], ["unknown", "set"], "same"),
        (["unknown", "set"], ["unknown", "add"], "differs"),
    ],
)
def test_effects_are_observed(check_pass, before, after, verdict):
    check = check_pass(stateful(*before), stateful(*after))
    assert check.verdict == verdict, check.reason


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("arith.addi %u, %y", "arith.addi %y, %u", "same"),
        ("arith.addi %u, %y", "arith.subi %u, %y", "unchecked"),
        ("arith.muli %x, %y", "arith.addi %x, %y", "unchecked"),
        ("fast %", "slow %", "unchecked"),
        ("dense<1>", "dense<2>", "unchecked"),
    ],
)
def test_op_that_cannot_run_blocks_only_its_own_changes(check_pass, old, new, verdict):
    body = "%p = arith.muli %x, %y : i32\n%u = mine.look_up fast %p, @table : i32 -> i32\n%r = arith.addi %u, %y : i32\nreturn %r : i32"
    before = scalar(body, '"mine.global"() {sym_name = "table", value = dense<1> : tensor<4xi32>} : () -> ()')
    check = check_pass(before, before.replace(old, new))
    assert check.verdict == verdict, check.reason


def test_lost_entry_point_is_unchecked(check_pass):
    before = scalar("return %x : i32")
    other = before.replace("@main", "@other")
    check = check_pass(before + other, other)
    assert (check.verdict, check.reason.startswith("@main was an entry point")) == ("unchecked", True)


def test_private_function_that_nothing_calls_is_not_passed_unseen(check_pass):
    main, helper = scalar("return %x : i32"), scalar("return %x : i32").replace("@main", "private @helper")
    assert check_pass(main + helper, main).verdict == "same"
    assert check_pass(main + helper, main + helper.replace("return %x", "return %y")).verdict == "unchecked"


def weighted(first, second, line):
    constants = "".join(
        f"%{name} = arith.constant dense_resource<{key}> : tensor<1xf32>\n"
        for name, key in (("a", first), ("b", second))
    )
    return (
        f"func.func @main() -> tensor<1xf32> {{\n{constants}%r = {line} : tensor<1xf32>\nreturn %r : tensor<1xf32>\n}}"
    )


@pytest.mark.parametrize(("names", "verdict"), [(("__elided__", "__elided__"), "unchecked"), (("a", "b"), "differs")])
def test_elided_constants_are_told_apart(check_pass, names, verdict):
    assert check_pass(weighted(*names, "arith.subf %a, %b"), weighted(*names, "arith.subf %b, %a")).verdict == verdict
    assert check_pass(weighted(*names, "arith.addf %a, %b"), weighted(*names, "arith.addf %b, %a")).verdict == "same"


def test_resource_whose_values_change_differs(write_log):
    blobs = '{-#\n  dialect_resources: {\n    builtin: {\n      a: "0x040000000000803F",\n      b: "0x04000000BITS"\n    }\n  }\n#-}'
    dump = f"module {{\n{weighted('a', 'b', 'arith.addf %a, %b')}\n}}\n{blobs}"
    culprit = explorer.passes(
        write_log(dump.replace("BITS", "00000040"), dump.replace("BITS", "00004040"))
    ).first_difference()
    assert "was 3 and is now 4" in culprit.check.reason


def test_quantized_result_is_compared_by_its_real_values(check_pass):
    def cast(scale):
        type = f"tensor<4x!quant.uniform<i8:f32,{scale}>>"
        return f'func.func @main(%x: tensor<4xi8>) -> {type} {{\n%r = "quant.scast"(%x) : (tensor<4xi8>) -> {type}\nreturn %r : {type}\n}}'

    assert check_pass(cast(0.5), cast(0.25)).verdict == "differs"


def newton(mean, scale):
    return f"""func.func @main(%a: f32) -> f32 {{
      %one = arith.constant 1.0 : f32
      %three = arith.constant 3.0 : f32
      %third = arith.constant 0.333333343 : f32
      %tiny = arith.constant 3.0e-7 : f32
      %scale = arith.constant {scale} : f32
      %size = math.absf %a : f32
      %b = arith.addf %size, %one : f32
      %root = scf.while (%x = %one) : (f32) -> f32 {{
        %q = arith.divf %b, %x : f32
        %twice = arith.addf %x, %x : f32
        %sum = arith.addf %twice, %q : f32
        %next = {mean} : f32
        %move = arith.subf %next, %x : f32
        %share = arith.divf %move, %x : f32
        %far = math.absf %share : f32
        %more = arith.cmpf ogt, %far, %tiny : f32
        scf.condition(%more) %next : f32
      }} do {{
      ^bb0(%x: f32):
        scf.yield %x : f32
      }}
      %r = arith.mulf %root, %scale : f32
      return %r : f32
    }}"""


@pytest.mark.parametrize(("scale", "verdicts"), [(2.0, ("same", "edge")), (2.01, ("differs",))])
def test_loop_whose_length_rounding_decides_hides_no_fault(check_pass, scale, verdicts):
    check = check_pass(newton("arith.divf %sum, %three", 2.0), newton("arith.mulf %sum, %third", scale))
    assert check.verdict in verdicts, check.reason


@pytest.mark.parametrize("name", ["stablehlo.get_tuple_element", "vhlo.get_tuple_element_v1"])
def test_member_of_a_tuple_argument_does_not_hide_a_fault(check_pass, name):
    def version(op):
        return f"""func.func @main(%t: tuple<tensor<2xf32>>, %x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {{
          %0 = "{name}"(%t) {{index = 0 : i32}} : (tuple<tensor<2xf32>>) -> tensor<2xf32>
          %1 = {op} %x, %x : tensor<2xf32>
          return %0, %1 : tensor<2xf32>, tensor<2xf32>
        }}"""

    assert check_pass(version("stablehlo.add"), version("stablehlo.multiply")).verdict == "differs"


def test_signed_zero_given_to_an_op_that_cannot_run_is_an_edge(tmp_path):
    dumps = [
        f"""// -----// IR Dump {when} Flip (flip) //----- //
func.func @main() -> f32 {{
  %zero = arith.constant {zero} : f32
  %r = "team.angle"(%zero) : (f32) -> f32
  return %r : f32
}}
"""
        for when, zero in (("Before", "0.0"), ("After", "-0.0"))
    ]
    (tmp_path / "flip.log").write_text("\n".join(dumps), encoding="utf-8")
    timeline = explorer.passes(tmp_path / "flip.log")
    assert timeline.first_difference() is None
    assert timeline.passes[-1].verdict == "edge"
