import pytest

import explorer
from explorer import InputError
from ir.builtin.attributes import Attribute
from ir.drr import interpreter
from ir.drr.errors import Unmet
from ir.drr.helpers.tables import FUNCTIONS
from ir.drr.parsing.cpp import parse_expression
from ir.drr.trees.expressions import missing_names

LINES = [
    "x: 2x1x3xf32, open: ?x3xi32",
    "order = [1, 0, 2] : 3xi32",
    "third = 0.333333343 : 1x1x3xf32",
    "t = tfl.transpose(x, order) : 1x2x3xf32",
    'r = tfl.mul(t, third) {fused_activation_function = "NONE"} : 1x2x3xf32',
]


@pytest.fixture
def evaluate(function):
    module = function(*LINES)
    values = {v.name[1:]: v for op in module.walk() for v in (*op.results, *op.operands)}
    values["open"] = module.functions()["main"].body.arguments[1]
    values["attribute"] = values["third"].producer.attributes["value"]

    def run(code):
        tree = parse_expression(code)
        assert not missing_names(tree)
        return interpreter.evaluate(tree, values | interpreter.WHILE_MATCHING)

    return run


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("llvm::isa<mlir::TFL::MulOp>(*$t.getUsers().begin())", True),
        ("$t.getDefiningOp<TF::TransposeOp>() != nullptr", False),
        ("$r.getDefiningOp()->hasTrait<OpTrait::IsCommutative>()", True),
        ("isa<BlockArgument>($x) && !isa<BlockArgument>($t)", True),
        ("llvm::all_of($x.getType().getShape(), [&](int64_t n) { return n > /*least=*/1; })", False),
        ("cast<ShapedType>($open.getType()).isDynamicDim(0)", True),
        ("$x.getType().getShape().drop_front(1) == {1, 3}", True),
        ("matchPattern($order, m_Constant()) && !matchPattern($x, m_Constant())", True),
        ("matchPattern($order, m_Zero())", False),
        ("isa<DenseFPElementsAttr>($attribute) && !isa<DenseIntElementsAttr>($attribute)", True),
        ("FloatValueEquals($attribute, 1.0 / 3)", True),
        ("IsConstantValueOf($third, 0)", False),
        ("IsTailOfShape($third.getType(), $t.getType())", False),
        ("IsReducedTailOfShape($third.getType(), $t.getType())", True),
        (
            "CanFuseConvOrDepthwiseConv($x, $attribute, true) && !CanFuseConvOrDepthwiseConv($x, $attribute, false)",
            True,
        ),
        ("OperandsBroadcastToOutputType($x.getType(), $t.getType(), $t.getType())", False),
        ("OperandsBroadcastToOutputType($third.getType(), $t.getType(), $t.getType())", True),
        ("IsTransposeTrivial($x.getType().getShape(), $order)", True),
        ("RemapPermutation($order, $order)", Attribute("dense<[0, 1, 2]> : tensor<3xi32>")),
        ("GetShapeAttr($open)", Attribute("dense<[-1, 3]> : tensor<2xi32>")),
        (
            "DenseElementsAttr::get(RankedTensorType::get({2}, $_builder.getI64Type()), 7)",
            Attribute("dense<7> : tensor<2xi64>"),
        ),
    ],
)
def test_meaning(evaluate, code, expected):
    assert evaluate(code) == expected


@pytest.mark.parametrize("code", ["isa<MyType>($0)", "cast<MyAttr>($0)", "$0.hasTrait<Idempotent>()", "Mine::get(1)"])
def test_unknown_class_is_missing_and_not_guessed(code):
    assert missing_names(parse_expression(code))


def test_dialect_from_an_include_that_lacks_its_own(tmp_path, rules, function):
    (tmp_path / "toy.td").write_text("""include "mlir/IR/OpBase.td"
    def Toy_Dialect : Dialect { let name = "toy"; }
    def Toy_Traits : TraitList<Unknown.traits # [Pure]>;
    def Toy_ScaleOp : Op<Toy_Dialect, "scale_by", [Pure]> {
      let arguments = (ins AnyTensor:$input, DefaultValuedAttr<I32Attr, "1">:$factor);
      let results = (outs AnyTensor:$output);
    }""")
    loaded = rules(
        'include "toy.td"\ndef P : Pat<(Toy_ScaleOp $x, ConstantAttr<I32Attr, "1">), (replaceWithValue $x)>;'
    )
    module = function("a: f32", "b = toy.scale_by(a) : f32", "c = toy.scale_by(b) {factor = 2 : i32} : f32")
    assert [op.get("factor") for op in explorer.rewrite(module, loaded).module.walk() if op.dialect == "toy"] == [2]


def test_helper_on_a_bound_attribute_and_copied_attributes(rules, function):
    loaded = rules("""
    def Doubled : NativeCodeCall<"$_builder.getF32FloatAttr(2 * $_self.getValue())">;
    def Copy : NativeCodeCallVoid<"CopyDeviceAndUnderscoredAttributesAdaptor($0, $1)">;
    def P : Pat<(TF_LeakyReluOp:$old $x, $alpha), (TFL_LeakyReluOp:$new $x, Doubled:$alpha), [], [(Copy $old, $new)]>;""")
    module = function("a: 4xf32", 'r = tf.LeakyRelu(a) {alpha = 0.25 : f32, device = "cpu", other = 1} : 4xf32')
    trace = explorer.rewrite(module, loaded, check=True)
    (made,) = (op for op in trace.module.walk() if op.dialect == "tfl")
    assert {name: made.get(name) for name in made.attributes} == {"alpha": 0.5, "device": "cpu"}
    assert trace.steps[0].verdict == "differs"


@pytest.mark.parametrize(
    "code",
    [
        "$x.getDefiningOp()->getOperand(0)",
        "$x.getType().getDimSize(3)",
        "$x.getType().getShape()[-1]",
        "$open.getType().getNumElements()",
        "cast<FloatType>($x.getType())",
        "dyn_cast<FloatType>($x.getType()).isF32()",
        "*$open.getUsers().begin()",
        "1 / 0",
    ],
)
def test_what_would_assert_in_cpp_is_unmet(evaluate, code):
    with pytest.raises(Unmet):
        evaluate(code)


@pytest.mark.parametrize(
    ("predicate", "fires"),
    [
        ('CPred<"IsConstantValueOf($0, 1)">', True),
        ("AreLastTwoDimsTransposed.predicate", True),
        ("HasRankAtMost<2>.predicate", True),
        ('CPred<"$0.getType().getRank() == 2">', False),
    ],
)
def test_negation_holds_of_false_and_not_of_unmet(rules, function, predicate, fires):
    loaded = rules(f"def C : Constraint<Neg<{predicate}>>; def P : Pat<(TF_NegOp $x), (TF_AbsOp $x), [(C $x)]>;")
    assert bool(explorer.rewrite(function("x: *xf32", "r = tf.Neg(x) : *xf32"), loaded).steps) == fires


CALLERS = [
    'def C : Constraint<CPred<"Broken($0)">>;\ndef P : Pat<(TF_NegOp $x), (TF_AbsOp $x), [(C $x)]>;',
    'def C : Constraint<Neg<CPred<"Broken($_self)">>>;\ndef P : Pat<(TF_NegOp C:$x), (TF_AbsOp $x)>;',
    'def C : NativeCodeCall<"Broken(&$0)">;\ndef P : Pat<(TF_NegOp (C $x)), (TF_AbsOp $x)>;',
    'def C : NativeCodeCall<"Broken($0)">;\ndef P : Pat<(TF_NegOp $x), (TF_AbsOp (C $x))>;',
]


def broken(item):
    return item.no_such_field


@pytest.mark.parametrize("text", CALLERS)
def test_crash_in_a_stand_in_is_our_fault(monkeypatch, rules, function, text):
    monkeypatch.setitem(FUNCTIONS, "Broken", broken)
    with pytest.raises(InputError, match=r"rules.td:2:.*fault in IR Explorer.*stand-in for Broken.*no_such_field"):
        explorer.rewrite(function("x: f32", "e = tf.Exp(x) : f32", "r = tf.Neg(e) : f32"), rules(text))


@pytest.mark.parametrize("text", CALLERS)
def test_crash_in_a_helper_of_the_user_is_theirs(tmp_path, function, text):
    (tmp_path / "rules.td").write_text(text)
    loaded = explorer.load_rules(tmp_path / "rules.td", helpers={"Broken": broken})
    with pytest.raises(InputError, match=r"test_helpers.py:.*your helper Broken raised"):
        explorer.rewrite(function("x: f32", "e = tf.Exp(x) : f32", "r = tf.Neg(e) : f32"), loaded)


def test_placeholder_that_the_pattern_does_not_give_is_an_error(rules, function):
    loaded = rules('def C : Constraint<CPred<"$1.hasOneUse()">>; def P : Pat<(TF_NegOp $x), (TF_AbsOp $x), [(C $x)]>;')
    with pytest.raises(InputError, match=r"C uses \$1"):
        explorer.rewrite(function("x: f32", "r = tf.Neg(x) : f32"), loaded)
