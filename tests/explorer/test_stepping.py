import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import explorer
import samples
from explorer import InputError
from explorer.rewriting.trace import Trace

RULES = """
def Square : Pat<(TF_SquareOp $x), (TF_MulOp $x, $x)>;
def Minus : Pat<(TF_SubOp $a, $b), (TF_AddV2Op $a, (TF_NegOp $b))>;
def Twice : Pat<(TF_NegOp (TF_NegOp $x)), (replaceWithValue $x)>;
"""


@pytest.fixture
def trace(rules, function):
    module = function("a: 2xf32", "n = tf.Neg(a) : 2xf32", "d = tf.Sub(a, n) : 2xf32", "s = tf.Square(d) : 2xf32")
    return Trace(module, rules(RULES))


def taken(trace):
    return [step.rule for step in trace.steps[: trace.position]]


def op_of(trace, name):
    return next(op for op in trace.module.walk() if op.name == name)


def test_picking_out_of_order_starts_a_branch_and_keeps_the_other(trace):
    trace.run()
    first = trace.module.to_text()
    trace.go_to(0)
    trace.forward(match=list(trace.matches())[1])
    assert (taken(trace), len(trace.branches), trace.fork_of(1)) == (["Minus"], 2, 0)
    trace.switch_to(0)
    assert (taken(trace), trace.module.to_text()) == (["Square", "Minus", "Twice"], first)
    trace.switch_to(1)
    assert "tf.Square" in trace.module.to_text()
    assert "tf.Sub" not in trace.module.to_text()


def test_rule_is_switched_off_and_on(trace):
    trace.disable(["Minus"])
    trace.run()
    assert taken(trace) == ["Square"]
    assert trace.why_not("Minus", op_of(trace, "tf.Sub")).reason == "it matches, but is switched off"
    trace.disable([])
    trace.run()
    assert taken(trace) == ["Square", "Minus", "Twice"]
    assert {rule.name: tally.hits for rule, tally in trace.tallies.items() if tally.hits} == dict.fromkeys(
        taken(trace), 1
    )


@pytest.mark.parametrize(("breakpoint", "position"), [("Minus", 2), ("tf.Square", 1), ("%n", 3), ("same", 1)])
def test_breakpoints(trace, breakpoint, position):
    trace.run(check=True, until=lambda step: step.meets({breakpoint}))
    assert trace.position == position


def test_each_op_knows_its_steps(trace):
    sub = op_of(trace, "tf.Sub")
    trace.run()
    assert [trace.maker_of(op) for op in (op_of(trace, "tf.Mul"), op_of(trace, "tf.AddV2"), sub)] == [1, 2, None]
    assert [trace.eraser_of(op) for op in (sub, op_of(trace, "tf.Mul"))] == [2, None]


def test_replay_repeats_the_picks(trace, rules):
    trace.forward(match=list(trace.matches())[1])
    trace.forward()
    steps, wanted = list(trace.steps), taken(trace)
    trace.go_to(0)
    again = Trace(trace.module, rules(RULES))
    again.replay(steps)
    assert taken(again) == wanted == ["Minus", "Square"]


def test_order_does_not_depend_on_listing_matches_or_stepping_back(rules, function):
    lines = [f"v{k + 1} = tf.{'Sub(a, ' if k % 3 else 'Neg('}v{k}) : 2xf32" for k in range(12)]
    module = function("a: 2xf32, v0: 2xf32", *lines)
    straight, wandering = explorer.rewrite(module, rules(RULES)), Trace(module.clone(), rules(RULES))
    while list(wandering.matches()) and wandering.forward():
        wandering.back()
        wandering.forward()
    assert [(s.rule, s.op.start) for s in wandering.steps] == [(s.rule, s.op.start) for s in straight.steps]
    assert taken(explorer.rewrite(module, rules(RULES), top_down=True)) != taken(straight)


def test_a_trace_says_which_order_it_takes_and_why(function, tmp_path):
    module = function("a: 2xf32", "n = tf.Neg(a) : 2xf32")

    def order(file, **options):
        (tmp_path / file).write_text("def Twice : Pat<(TF_NegOp (TF_NegOp $x)), (replaceWithValue $x)>;")
        trace = explorer.rewrite(module, explorer.load_rules(tmp_path / file), **options)
        return trace.top_down, trace.order

    assert order("lower.td") == (False, "bottom-up, as in MLIR's greedy driver")
    assert order("canonicalize.td") == (True, "top-down, as canonicalize.td is named for MLIR's canonicalize pass")
    assert order("canonicalize.td", top_down=False) == (False, "bottom-up, as asked")


@pytest.mark.parametrize(
    ("pattern", "reason", "culprit", "text"),
    [
        (
            "(TF_MulOp $x, (TF_ConstOp $_)), (TF_NegOp $x)",
            "operand 1 comes from tf.Cast, the pattern wants tf.Const",
            "tf.Cast",
            "(TF_ConstOp",
        ),
        (
            "(TF_MulOp $x, (TF_CastOp F32Tensor:$y, $_)), (TF_NegOp $x)",
            "operand 0 of tf.Cast is tensor<2xi32>, the pattern wants a tensor of f32",
            "tf.Cast",
            "F32Tensor",
        ),
        (
            "(TF_MulOp $x, (TF_CastOp $y, ConstBoolAttrTrue)), (TF_NegOp $x)",
            "Truncate of tf.Cast is false, the pattern wants true",
            "tf.Cast",
            "ConstBoolAttrTrue",
        ),
        (
            "(TF_MulOp $x, $y), (TF_NegOp $x), [(HasNoUseOf $y)]",
            '(HasNoUseOf $y) ("has no use") does not hold; $y is %c',
            "tf.Cast",
            "(HasNoUseOf",
        ),
        (
            "(TF_MulOp $x, (TF_CastOp Odd:$y, $_)), (Make $x), [(Even $x)]",
            "its structure matches, but it needs Odd, Even, Make",
            "tf.Mul",
            "def R",
        ),
        (
            "(TF_MulOp (TF_NegOp Odd:$y), $x), (Make $x)",
            "operand 0 is an argument, the pattern wants tf.Neg",
            "tf.Mul",
            "(TF_NegOp",
        ),
    ],
)
def test_why_not_points_into_the_graph_and_the_pattern(rules, function, pattern, reason, culprit, text):
    module = function("a: 2xf32, k: 2xi32", "c = tf.Cast(k) : 2xf32", "m = tf.Mul(a, c) : 2xf32")
    trace = Trace(module, rules(f"def R : Pat<{pattern}>;"))
    (attempt,) = trace.attempts_on(op_of(trace, "tf.Mul"))
    place = attempt.outcome.place
    assert attempt.reason.startswith(reason)
    assert (attempt.outcome.at.name, place.source.text[place.offset :][: len(text)]) == (culprit, text)


def test_nearest_miss_comes_first_and_a_rival_is_named(rules, function):
    lines = ["p = tf.Abs(a) : 2xf32", "n = tf.Neg(p) : 2xf32", "q = tf.Abs(n) : 2xf32"]
    loaded = rules("""def Deep : Pat<(TF_AbsOp (TF_NegOp (TF_NegOp $x))), (TF_AbsOp $x)>;
      def Large : Pat<(TF_AbsOp (TF_NegOp $x)), (TF_AbsOp $x)>; def Small : Pat<(TF_AbsOp $x), (TF_ReluOp $x)>;""")
    trace = Trace(function("a: 2xf32", *lines), loaded)
    near, far = trace.nearest_misses("Deep")
    assert [miss.op.results[0].name for miss in (near, far)] == ["%q", "%p"]
    assert trace.why_not("Small", near.op).reason == "it matches, but Large is tried first"


def test_folding_ends_a_rule_that_would_match_its_own_constants(rules, function):
    loaded = rules(
        "def R : Pat<(TF_RealDivOp $x, (TF_ConstOp:$c $_)), (TF_MulOp $x, (TF_RealDivOp (TF_ConstOp (GetScalarOfType<1> $c)), $c))>;"
    )
    trace = explorer.rewrite(function("a: 2xf32", "k = 4.0 : f32", "r = tf.RealDiv(a, k) : 2xf32"), loaded, check=True)
    assert [(step.rule, step.verdict) for step in trace.steps] == [("R", "same"), ("fold_new_op", "same")]
    assert op_of(trace, "tf.Const").get("value") == 0.25


def test_a_rule_is_tried_on_constants_before_they_are_folded(function):
    constants = ["t = [1, 2, 3, 4] : 4xi32", "i = [[1], [1], [2]] : 3x1xi32", "u = [10, 20, 5] : 3xi32"]
    module = function("", *constants, "r = tf.TensorScatterAdd(t, i, u) : 4xi32")
    example = (
        explorer.rewrite(module, explorer.load_rules(samples.FIRST.with_suffix(".td")), check=True)
        .steps[0]
        .check.example
    )
    assert (example.before.tolist(), example.after.tolist()) == ([1, 32, 8, 4], [1, 22, 8, 4])


def test_dead_op_is_erased_in_a_function_but_not_in_a_fragment(rules, function):
    assert taken(
        explorer.rewrite(function("a: f32", "dead = tf.Exp(a) : f32", "r = tf.Abs(a) : f32"), rules(RULES))
    ) == ["erase_dead_op"]
    fragment = explorer.parse('%a = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>')
    assert explorer.rewrite(fragment, rules(RULES)).steps == []


def test_a_long_walk_down_a_chain_is_no_cycle_but_endless_growth_is(rules, function):
    module = function("a: f32", "v0 = tf.Neg(a) : f32", *(f"v{k + 1} = tf.Tanh(v{k}) : f32" for k in range(300)))
    assert (
        len(explorer.rewrite(module, rules("def S : Pat<(TF_TanhOp (TF_NegOp $x)), (TF_NegOp (TF_TanhOp $x))>;")).steps)
        == 300
    )
    with pytest.raises(InputError, match="never finish: Grow → Grow"):
        explorer.rewrite(module, rules("def Grow : Pat<(TF_NegOp $x), (TF_NegOp (TF_NegOp (TF_NegOp $x)))>;"))


@pytest.mark.parametrize(
    ("replacement", "verdict"),
    [("TF_SumOp $x, $axis, $keep", "same"), ("TF_SumOp $x, (TF_ConstOp (GetScalarOfType<1> $axis)), $keep", "differs")],
)
def test_an_input_that_decides_a_shape_takes_several_values(rules, function, replacement, verdict):
    module = function("a: 3x3xf32, axis: i32", "i = tf.Identity(a) : 3x3xf32", "r = tf.Sum(i, axis) : 3xf32")
    (step,) = explorer.rewrite(
        module, rules(f"def R : Pat<(TF_SumOp (TF_IdentityOp $x), $axis, $keep), ({replacement})>;"), check=True
    ).steps
    assert step.verdict == verdict
    assert verdict == "same" or step.check.example.inputs["%axis"] == 0


EXPORTED = {
    "plain": ("a: 3xf32", ["s = tf.Square(a) : 3xf32", "r = tf.Sqrt(s) : 3xf32"]),
    "dynamic": ("a: ?xf32", ["s = tf.Square(a) : ?xf32", "r = tf.Sqrt(s) : ?xf32"]),
    "quantized": (
        "a: 4x!quant.uniform<i8:f32,0.1>",
        ["s = tf.Square(a) : 4xf32", "r = tf.Sqrt(s) : 4x!quant.uniform<i8:f32,0.1>"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", [*EXPORTED, "variable"])
def test_exported_test_fails_until_the_rule_is_fixed(function, tmp_path, case):
    folder = tmp_path / "my rules; 100%"
    folder.mkdir()
    wrong, right = (f"def R : Pat<(TF_SqrtOp (TF_SquareOp $x)), ({op} $x)>;" for op in ("TF_NegOp", "TF_AbsOp"))
    if case == "variable":
        wrong, right = (
            f"def R : Pat<(TF_AssignSubVariableOp $v, $x), (TF_AssignAddVariableOp $v, ({op} $x))>;"
            for op in ("TF_AbsOp", "TF_NegOp")
        )
        module = explorer.load(samples.of_pack("resource-ops-in-cluster"))[0]
    else:
        module = function(EXPORTED[case][0], *EXPORTED[case][1])
    (folder / "r.td").write_text(wrong)
    trace = explorer.rewrite(module, explorer.load_rules(folder / "r.td"), check=True)
    test = tmp_path / "test.mlir"
    trace.save_test(test, trace.steps[0])

    def lit():
        line = test.read_text().partition("RUN: irx ")[2].partition("\n")[0]
        words = [
            word.replace("%s", str(test)).replace("%S", str(tmp_path)).replace("%%", "%") for word in shlex.split(line)
        ]
        done = subprocess.run([Path(sys.executable).with_name("irx"), *words], capture_output=True, text=True)
        computed, expected = explorer.run(explorer.parse(done.stdout), device="reference").outputs
        return done.returncode, computed.tolist() == expected.tolist()

    assert lit() == (1, False)
    (folder / "r.td").write_text(right)
    assert lit() == (0, True)
