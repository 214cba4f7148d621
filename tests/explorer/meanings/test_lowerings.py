import numpy as np
import pytest

import explorer
from explorer.rewriting.loading import load_dialects

X, Y = np.array([1, -2, 3, 4], np.float32), np.array([10, 20, 30, 40], np.float32)
ADD = "def LowerAdd : Pat<(Toy_AddOp $a, $b), (StableHLO_AddOp $a, $b)>;\n"
NEG = "def LowerNeg : Pat<(Toy_NegOp $x), (StableHLO_NegOp $x)>;\n"
SUB = "def LowerSub : Pat<(Toy_SubOp $a, $b), (Toy_AddOp $a, (Toy_NegOp $b))>;\n"
SUBTRACTION = '%r = "toy.sub"(%x, %y) : B'
NEGATION = '%r = "toy.neg"(%x) : U'


def output(module):
    return explorer.run(module, [X, Y], device="reference").outputs[0].tolist()


def checks(module, patterns):
    return [step.check for step in explorer.rewrite(module, explorer.load_rules(patterns), check=True).steps]


def test_an_op_runs_as_its_lowering_with_one_timing(tablegen, program, each_device):
    result = explorer.run(program(SUBTRACTION, tablegen(ADD + NEG + SUB)), [X, Y], device=each_device)
    assert result.outputs[0].tolist() == (X - Y).tolist()
    assert [timing.op.name for timing in result.timings] == ["toy.sub"]


def test_a_lowering_may_lead_to_ops_of_other_files(tablegen, python, program):
    module = program(SUBTRACTION, tablegen(SUB), tablegen(ADD, "add.td"), python('meaning("toy.neg")(lambda x: -x)'))
    assert output(module) == (X - Y).tolist()


def test_patterns_that_are_only_rules_give_no_meaning(tablegen, program):
    assert [check.verdict for check in checks(program(NEGATION), tablegen(NEG))] == ["unchecked"]


@pytest.mark.parametrize(("operands", "verdict"), [("$a, $b", "same"), ("$b, $a", "differs")])
def test_another_pattern_is_checked_against_the_lowerings(tablegen, program, operands, verdict):
    module = program('%n = "toy.neg"(%y) : U\n%r = "toy.add"(%x, %n) : B', tablegen(ADD + NEG + SUB))
    fusion = tablegen(f"def : Pat<(Toy_AddOp $a, (Toy_NegOp $b)), (Toy_SubOp {operands})>;", "fuse.td")
    (check,) = checks(module, fusion)
    assert check.verdict == verdict
    assert "by definition" not in check.reason


def test_a_step_by_the_defining_pattern_says_so(tablegen, program):
    patterns = tablegen(ADD + NEG + SUB)
    reasons = [check.reason for check in checks(program(SUBTRACTION, patterns), patterns)]
    assert len(reasons) >= 3
    assert all(reason.startswith("by definition, not by a check") for reason in reasons)


def test_of_several_patterns_the_first_by_benefit_defines_the_op(tablegen, program):
    wrong = "def Drop : Pat<(Toy_NegOp $x), (replaceWithValue $x), [], [], (addBenefit {})>;"
    assert output(program(NEGATION, tablegen(NEG + wrong.format(1)))) == X.tolist()
    module = program(NEGATION, tablegen(NEG + wrong.format(-1)))
    assert output(module) == (-X).tolist()
    assert checks(module, tablegen(wrong.format(0), "drop.td"))[0].verdict == "differs"


def test_an_attribute_that_no_pattern_can_read_is_refused(tablegen, program):
    assert output(program('%r = "toy.neg"(%x) {my.note = 1} : U', tablegen(NEG))) == (-X).tolist()
    with pytest.raises(explorer.InputError, match="does not read its attribute scale"):
        output(program('%r = "toy.neg"(%x) {scale = 3.0 : f32} : U', tablegen(NEG)))


def test_types_and_attributes_choose_the_pattern(tablegen, program):
    patterns = tablegen("""
        def Ints : Pat<(Toy_ShiftOp I32Tensor:$x, $_), (StableHLO_AbsOp $x)>;
        def Three : Pat<(Toy_ShiftOp F32Tensor:$x, ConstantAttr<I64Attr, "3">), (StableHLO_NegOp $x)>;
    """)
    assert output(program('%r = "toy.shift"(%x) {by = 3 : i64} : U', patterns)) == (-X).tolist()
    with pytest.raises(explorer.InputError, match=r"no pattern that lowers it matches \(Ints: operand 0 is .*; Three:"):
        output(program('%r = "toy.shift"(%x) {by = 4 : i64} : U', patterns))


def test_the_ops_around_do_not_change_a_meaning(tablegen, program):
    patterns = tablegen(f"""{ADD}{NEG}
        def Twice : Pat<(Toy_AddOp $x, $x), (replaceWithValue $x), [], [], (addBenefit 5)>;
        def Fused : Pat<(Toy_NegOp (Toy_AddOp $a, $b)), (replaceWithValue $a)>;
    """)
    module = program('%s = "toy.add"(%x, %x) : B\n%r = "toy.neg"(%s) : U', patterns)
    assert output(module) == (-2 * X).tolist()
    assert checks(module, patterns)[0].verdict == "differs"


def test_a_python_meaning_comes_first_and_checks_the_lowering(tablegen, python, program):
    patterns = tablegen("def Wrong : Pat<(Toy_NegOp $x), (StableHLO_AbsOp $x)>;")
    meanings = python('meaning("toy.neg")(lambda x: -x)')
    module = program(NEGATION)
    for order in ([patterns, meanings], [meanings, patterns]):
        module.dialects = tuple(extension for file in order for extension in load_dialects(file))
        assert checks(module, patterns)[0].verdict == "differs"


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ("def Loop : Pat<(Toy_NegOp $x), (Toy_NegOp (Toy_NegOp $x))>;", "leads back to itself"),
        (
            "def A : Pat<(Toy_NegOp $x), (Toy_CopyOp $x)>; def B : Pat<(Toy_CopyOp $x), (Toy_NegOp $x)>;",
            "A lowers it, but toy.copy cannot run: B lowers it, but .* leads back to itself",
        ),
        ("def A : Pat<(Toy_NegOp $x), (Toy_CopyOp $x)>;", "toy.copy cannot run: we have no definition"),
        (
            NEG + 'def A : Pat<(Toy_NegOp $x), (replaceWithValue $x), [(Constraint<CPred<"isOdd($0)">> $x)]>;',
            "A may lower it, but needs",
        ),
    ],
)
def test_a_lowering_that_leads_nowhere_leaves_the_op_unchecked(tablegen, program, patterns, message):
    module = program(NEGATION, tablegen(patterns))
    with pytest.raises(explorer.InputError, match=message):
        output(module)
    assert checks(module, tablegen(NEG, "rules.td"))[0].verdict == "unchecked"


def test_a_recursion_that_never_repeats_is_stopped(tablegen, python, program):
    helpers = python("from explorer.rules import helper\n@helper\ndef Next(by): return by + 1")
    patterns = tablegen("""
        def Next : NativeCodeCall<"next($0)">;
        def Up : Pat<(Toy_ShiftOp $x, $by), (Toy_ShiftOp $x, (Next $by))>;
    """)
    with pytest.raises(explorer.InputError, match="nest more than 16 deep"):
        output(program('%r = "toy.shift"(%x) {by = 3 : i64} : U', patterns, helpers))


def test_an_ill_typed_lowering_is_reported_at_its_pattern(tablegen, program):
    patterns = tablegen(NEG)
    module = program('%r = "toy.neg"(%x) : (T) -> tensor<2xf32>', patterns, result="tensor<2xf32>")
    with pytest.raises(explorer.InputError, match="its type says tensor<2xf32>") as raised:
        output(module)
    assert (raised.value.file, raised.value.line) == (str(patterns), 2)


def test_a_built_in_op_cannot_be_lowered_to_another_meaning(tablegen):
    with pytest.raises(explorer.InputError, match="negate is built in") as raised:
        load_dialects(tablegen("def : Pat<(StableHLO_NegOp $x), (StableHLO_AbsOp $x)>;"))
    assert raised.value.line == 2


def test_an_op_is_undefined_where_its_lowering_is(tablegen, program):
    # On equal operands the quotient is 1, except that a zero divisor is undefined.
    lowerings = tablegen("""
        def : Pat<(Toy_CopyOp $x), (replaceWithValue $x)>;
        def : Pat<(Toy_NegOp $x), (Arith_MulIOp $x, (Arith_DivSIOp $x, $x))>;
    """)
    module = program('%r = "toy.copy"(%x) : U', lowerings, type="tensor<4xi32>")
    (check,) = checks(module, tablegen("def : Pat<(Toy_CopyOp $x), (Toy_NegOp $x)>;", "rules.td"))[:1]
    assert check.verdict == "differs", check.reason
    assert "zero" in check.reason


def test_a_pure_op_folds_and_a_new_one_gets_its_types(tablegen, program):
    lowerings = tablegen("def : Pat<(Toy_SquareOp $x), (StableHLO_MulOp $x, $x)>;")
    folded = program('%c = arith.constant dense<3.0> : T\n%r = "toy.square"(%c) : U', lowerings)
    assert "dense<9.0" in explorer.rewrite(folded, []).module.to_text()
    rules = explorer.load_rules(tablegen("def : Pat<(Toy_NegOp $x), (Toy_CopyOp (Toy_SquareOp $x))>;", "rules.td"))
    rewritten = explorer.rewrite(program(NEGATION, lowerings, type="tensor<?x2xf32>"), rules).module
    assert [str(op.results[0].type) for op in rewritten.walk() if op.name == "toy.square"] == ["tensor<?x2xf32>"]


@pytest.mark.parametrize(
    "first",
    [
        'def : Pat<(Toy_TileOp $x, ConstantAttr<I64Attr, "4">), (StableHLO_NegOp $x)>;',
        "def : Pat<(Toy_TileOp $x, $size), (StableHLO_NegOp $x)>;",
        'def : Pat<(Toy_TileOp:$op $x, $_), (StableHLO_NegOp $x), [(Constraint<CPred<"'
        'cast<TileOp>($0.getDefiningOp()).getSize() == 4">> $op)]>;',
    ],
)
def test_no_later_lowering_stands_in_for_one_that_needs_an_unknown_default(tablegen, program, first):
    patterns = tablegen(first + "def : Pat<(Toy_TileOp $x, $_), (StableHLO_AbsOp $x), [], [], (addBenefit -1)>;")
    assert output(program('%r = "toy.tile"(%x) {size = 4} : U', patterns)) == (-X).tolist()
    with pytest.raises(explorer.InputError, match="'size', whose default only C"):
        output(program('%r = "toy.tile"(%x) : U', patterns))


def test_a_lowering_that_ignores_an_unknown_default_runs(tablegen, program):
    patterns = tablegen("def : Pat<(Toy_TileOp $x, $_), (StableHLO_NegOp $x)>;")
    assert output(program('%r = "toy.tile"(%x) : U', patterns)) == (-X).tolist()
