import random

import pytest

import explorer
import samples
from explorer import InputError
from explorer.rewriting.trace import Trace

DOUBLE_NEGATION = "def Twice : Pat<(TF_NegOp (TF_NegOp $x)), (replaceWithValue $x)>;"


def names(module):
    return [op.name[3:] for op in module.walk() if op.dialect == "tf"]


def test_rewrite_leaves_its_input_and_untouched_text_alone(rules):
    text = """// top
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Neg"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Neg"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  // kept
  %2 = "tf.Abs"( %1 ) {note = "%1"} : (tensor<2xf32>) -> tensor<2xf32>  // beside
  return   %2 : tensor<2xf32>
}"""
    module = explorer.parse(text)
    lines = text.replace("( %1 )", "( %a )").split("\n")
    assert explorer.rewrite(module, rules(DOUBLE_NEGATION)).module.to_text().split("\n") == lines[:2] + lines[4:]
    assert module.to_text() == text


def test_repeated_name_means_the_same_value(rules, function):
    square = rules("def S : Pat<(TF_MulOp $x, $x), (TF_SquareOp $x)>;")
    module = function("a: 2xf32, b: 2xf32", "p = tf.Mul(a, b) : 2xf32", "q = tf.Mul(p, p) : 2xf32")
    assert names(explorer.rewrite(module, square).module) == ["Mul", "Square"]
    assert "$x is %a" in Trace(module, square).why_not("S", list(module.walk())[2]).reason


def test_an_unused_assertion_is_erased_only_if_its_dialect_declares_it_pure(rules, function):
    """Both ops can fail, but TensorFlow's canonicalizer keeps only CheckNumerics."""
    module = function(
        "a: ?xf32",
        "shaped = tf.EnsureShape(a) {shape = #tf_type.shape<4>} : 4xf32",
        'finite = tf.CheckNumerics(a) {message = "a"} : ?xf32',
        "r = tf.Abs(a) : ?xf32",
    )
    assert names(explorer.rewrite(module, rules(DOUBLE_NEGATION)).module) == ["CheckNumerics", "Abs"]


def test_constraints_either_and_attributes(rules, function):
    loaded = rules("""
      def Rank2 : Constraint<CPred<"::llvm::cast<ShapedType>($0.getType()).getRank() == 2">>;
      def Plus : Pat<(TF_AddV2Op (either (TF_NegOp:$n F32Tensor:$y), $x)), (TF_SubOp $x, $y), [(HasOneUse $n), (Rank2 $x)]>;
      def Flip : Pat<(TF_MatMulOp $a, (TF_TransposeOp $b, $_), $ta, ConstBoolAttrFalse), (TF_MatMulOp $a, $b, $ta, ConstBoolAttrTrue)>;""")

    def after(type, *more):
        module = function(f"a: {type}", f"n = tf.Neg(a) : {type}", f"s = tf.AddV2(a, n) : {type}", *more)
        return names(explorer.rewrite(module, loaded).module)

    assert after("2x2xf32") == ["Sub"]
    assert after("2xf32") == after("2x2xi32") == ["Neg", "AddV2"]
    assert after("2x2xf32", "t = tf.Mul(s, n) : 2x2xf32") == ["Neg", "AddV2", "Mul"]
    module = function(
        "a: 2x2xf32", "p = [1, 0] : 2xi32", "t = tf.Transpose(a, p) : 2x2xf32", "m = tf.MatMul(a, t) : 2x2xf32"
    )
    (product,) = (op for op in explorer.rewrite(module, loaded).module.walk() if op.dialect == "tf")
    assert (product.get("transpose_a"), product.get("transpose_b")) == (False, True)


def test_benefit_then_name_decides(rules, function):
    module = function("a: 2xf32", "n = tf.Neg(a) : 2xf32", "r = tf.Abs(n) : 2xf32")
    small, large = "Pat<(TF_AbsOp $x), (TF_ReluOp $x)", "Pat<(TF_AbsOp (TF_NegOp $x)), (TF_ReluOp $x)>;"

    def winner(text):
        return explorer.rewrite(module, rules(text)).steps[0].rule

    assert winner(f"def A : {small}>; def B : {large}") == "B"
    assert winner(f"def Z : {small}, [], [], (addBenefit 2)>; def B : {large}") == "Z"
    assert winner(f"def B : {small}>; def A : {small}>;") == "A"


def test_new_ops_get_their_types_inferred(rules, function):
    loaded = rules("def G : Pat<(TF_GreaterOp $a, $b), (TF_LogicalNotOp (TF_LessEqualOp $a, $b))>;")
    module = function("a: ?x1xf32, b: 5xf32", "r = tf.Greater(a, b) : ?x5xi1")
    assert "(tensor<?x1xf32>, tensor<5xf32>) -> tensor<?x5xi1>" in explorer.rewrite(module, loaded).module.to_text()


@pytest.mark.parametrize("handle", ["tensor<*x!tf_type.resource>", "tensor<!tf_type.resource<tensor<9x?xi32>>>"])
def test_helpers_that_need_no_definition(rules, handle):
    loaded = rules("""
      def Unpack : Pat<(TF_ResourceScatterSubOp:$op $v, $i, $u), (TF_AssignVariableOp $v, (TF_TensorScatterSubOp
        (CreateTFReadVariableOp $op, $u, $v), (TF_ExpandDimsOp $i, (TF_ConstOp (GetScalarOfType<-1> $i))), $u), (CreateConstBoolAttrFalse))>;
      def Split : Pat<(TF_TensorScatterSubOp $t, $i, $u), (TF_TensorScatterUpdateOp $t, $i, (TF_SubOp (CreateGatherNdOp $u, $t, $i), $u))>;""")
    module = explorer.parse(f"""func.func @f(%v: {handle}, %i: tensor<2x?xi32>, %u: tensor<?x?x?xi32>) {{
      "tf.ResourceScatterSub"(%v, %i, %u) : ({handle}, tensor<2x?xi32>, tensor<?x?x?xi32>) -> ()
      return
    }}""")
    assert [step.verdict for step in explorer.rewrite(module, loaded, check=True).steps] == ["same", "differs"]


def test_unknown_helper_is_listed_and_never_taken_as_true(rules, function):
    loaded = rules("""
      def Odd : Constraint<CPred<"isMysterious($0) && __import__(\\"os\\")">>;
      def A : Pat<(TF_NegOp $x), (replaceWithValue $x), [(Odd $x)]>;
      def B : Pat<(TF_NegOp $x), (MakeSomething $x)>;
      def C : Pat<(TF_NoSuchOp $x), (replaceWithValue $x)>;""")
    assert [list(rule.missing) for rule in loaded] == [
        ["isMysterious", "__import__"],
        ["MakeSomething"],
        ["TF_NoSuchOp"],
    ]
    assert explorer.rewrite(function("a: 2xf32", "n = tf.Neg(a) : 2xf32"), loaded).steps == []


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("def A : Pat<(TF_NegOp $x), (TF_AbsOp $y)>;", 38, r"binds \(\$x\), found \$y"),
        ("def A : Pat<(TF_NegOp $_), (TF_AbsOp $_)>;", 38, r"binds \(\), found \$_"),
        ("def A : Pat<(TF_NegOp $x), (TF_AbsOp ?)>;", 38, r"binds \(\$x\), found \?"),
        ("def A : Pat<(TF_NegOp $x, $y), (TF_AbsOp $x)>;", 13, r"arguments of tf.Neg \(\$x\)"),
        ("def A : Pat<(TF_NegOp $x) (TF_AbsOp $x)>;", 27, "expected ',' or '>'"),
    ],
)
def test_mistakes_in_patterns_are_located(rules, text, column, expected):
    with pytest.raises(InputError, match=expected) as caught:
        rules(text)
    assert caught.value.column == column


@pytest.mark.parametrize("operand", ["$x__0", "$neg__1", "(TF_ExpOp:$new__1 $x)"])
def test_result_that_an_op_does_not_have_is_an_error(rules, function, operand):
    loaded = rules(f"def A : Pat<(TF_NegOp:$neg $x), (TF_AbsOp {operand})>;")
    with pytest.raises(InputError, match=r"rules.td:1:.*to be an op with a result"):
        explorer.rewrite(function("a: 2xf32", "r = tf.Neg(a) : 2xf32"), loaded)


def test_cycle_of_rules_is_stopped_and_named(rules, function):
    loaded = rules(
        "def A : Pat<(TF_AddOp $x, $y), (TF_AddV2Op $x, $y)>; def B : Pat<(TF_AddV2Op $x, $y), (TF_AddOp $x, $y)>;"
    )
    with pytest.raises(InputError, match=r"never finish: (A → B → A|B → A → B)"):
        explorer.rewrite(function("a: 2xf32", "r = tf.Add(a, a) : 2xf32"), loaded)


def test_rewrite_inside_wraps_prints_a_whole_island(rules):
    module = explorer.parse("""func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
      %g = tf_executor.graph {
        %o, %c = tf_executor.island wraps "tf.Abs"(%a) : (tensor<2xf32>) -> tensor<2xf32>
        tf_executor.fetch %o : tensor<2xf32>
      }
      return %g : tensor<2xf32>
    }""")
    text = explorer.rewrite(
        module, rules("def A : Pat<(TF_AbsOp $x), (TF_MaximumOp $x, (TF_NegOp $x))>;")
    ).module.to_text()
    assert explorer.run(explorer.parse(text), [[-1, 2]], device="reference").outputs[0].tolist() == [1, 2]
    assert "tf.Abs" not in text


def test_graphdef_keeps_the_names_that_others_rely_on(rules):
    module = explorer.parse("""
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "a" op: "Neg" input: "x" }
      node { name: "b" op: "Neg" input: "a" }
      node { name: "c" op: "Neg" input: "b:0" }
      node { name: "out" op: "Neg" input: "c" }""")
    again = explorer.parse(explorer.rewrite(module, rules(DOUBLE_NEGATION)).module.to_text())
    assert [(op.label, op.name) for op in again.walk()][1:] == [("x", "tf.Placeholder"), ("out", "tf.Identity")]
    assert not again.problems


@pytest.mark.parametrize("seed", range(20))
def test_any_walk_over_the_steps_keeps_text_and_structure_in_step(rules, function, seed):
    chance, lines = random.Random(seed), []
    for k in range(12):
        op, earlier = chance.choice(["Neg", "Neg", "Abs", "Sub"]), ["a", *(f"v{j}" for j in range(k))][-3:]
        lines.append(f"v{k} = tf.{op}({', '.join(chance.choices(earlier, k=1 + (op == 'Sub')))}) : 2xf32")
    module = function("a: 2xf32", *lines)
    original, answer = module.to_text(), explorer.run(module, device="reference").outputs[0].tolist()
    loaded = rules(DOUBLE_NEGATION + "def S : Pat<(TF_SubOp $x, $y), (TF_AddV2Op $x, (TF_NegOp $y))>;")
    trace = Trace(module, loaded)
    for _ in range(25):
        matches = list(trace.matches())
        trace.back() if chance.random() < 0.3 else trace.forward(False, chance.choice([None, *matches]))
        reread = explorer.parse(module.to_text())
        assert reread.to_text(generic=True) == module.to_text(generic=True)
        assert explorer.run(reread, device="reference").outputs[0].tolist() == answer
        assert {(m.rule, m.root) for m in trace.matches()} == {
            (m.rule, m.root) for m in Trace(module, loaded).matches()
        }
    while trace.position:
        trace.back()
    assert module.to_text() == original


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [("scatter_add", ["same", "differs"]), ("attention", ["edge", "same"]), ("classifier", ["same"])],
)
def test_samples(name, verdicts):
    (path,) = (path for path in samples.programs() if path.stem == name)
    trace = explorer.rewrite(explorer.load(path)[0], explorer.load_rules(path.with_suffix(".td")), check=True)
    assert [step.verdict for step in trace.steps] == verdicts
    assert names(explorer.parse(trace.module.to_text())) == names(trace.module)


def test_attributes_are_copied_to_an_op_of_the_file_and_taken_back(rules, function):
    loaded = rules("""def Copy : NativeCodeCallVoid<"CopyDeviceAndUnderscoredAttributesAdaptor($0, $1)">;
      def R : Pat<(TF_IdentityOp:$op $x), (replaceWithValue $x), [], [(Copy $op, $x)]>;""")
    module = function("a: 2xf32", "e = tf.Exp(a) : 2xf32", "r = tf.Identity(e) {_tag = 1} : 2xf32")
    text, trace = module.to_text(), Trace(module, loaded)
    trace.run()
    assert '"tf.Exp"(%a) {_tag = 1}' in module.clone().to_text()
    trace.back()
    assert module.to_text() == text


def test_location_return_type_and_native_matcher(rules):
    loaded = rules("""def Wide : NativeCodeCall<"RankedTensorType::get({2}, $_builder.getI64Type())">;
      def R : Pat<(TF_MulOp:$m (TF_NegOp:$n $x), (ConstantLikeMatcher AnyIntElementsAttr:$k)),
        (TF_CastOp (TF_CastOp $x, ConstBoolAttrFalse, (returnType (Wide)), (location $n, $m, "why")), ConstBoolAttrFalse)>;""")
    module = explorer.parse("""func.func @main(%a: tensor<2xi32>) -> tensor<2xi32> {
      %k = arith.constant dense<-1> : tensor<2xi32>
      %n = "tf.Neg"(%a) : (tensor<2xi32>) -> tensor<2xi32> loc("neg")
      %m = "tf.Mul"(%n, %k) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32> loc("mul")
      return %m : tensor<2xi32>
    }""")
    text = explorer.rewrite(module, loaded).module.to_text()
    assert '-> tensor<2xi64> loc(fused["why", "neg", "mul"])' in text
    assert '(tensor<2xi64>) -> tensor<2xi32> loc("mul")' in text


def test_equal_constants_are_one_value_to_a_repeated_name(rules, function):
    loaded = rules("def R : Pat<(TF_SubOp (TF_AddV2Op $x, $k), $k), (replaceWithValue $x)>;")

    def after(second):
        lines = ["p = 1 : i32", f"q = {second} : i32", "s = tf.AddV2(a, p) : 2xi32", "r = tf.Sub(s, q) : 2xi32"]
        return names(explorer.rewrite(function("a: 2xi32", *lines), loaded).module)

    assert (after(1), after(2)) == ([], ["Const", "Const", "AddV2", "Sub"])


def test_includes_are_found_from_the_root_of_a_checkout(tmp_path):
    (tmp_path / "project/passes").mkdir(parents=True)
    (tmp_path / "project/utils.td").write_text('def Always : Constraint<CPred<"true">>;')
    (tmp_path / "project/passes/r.td").write_text(
        'include "project/utils.td"\ndef : Pat<(TF_NegOp $x), (TF_AbsOp $x), [(Always $x)]>;'
    )
    assert [(rule.name, rule.missing) for rule in explorer.load_rules(tmp_path / "project/passes/r.td")] == [
        ("Pat:2", [])
    ]


def test_edit_inside_a_shorthand_body_shows_in_the_text(rules):
    module = explorer.parse("""func.func @main(%x: tensor<3xf32>, %z: tensor<f32>) -> tensor<f32> {
      %r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }""")
    text = explorer.rewrite(
        module, rules("def R : Pat<(StableHLO_AddOp $a, $b), (replaceWithValue $a)>;")
    ).module.to_text()
    assert "stablehlo.add" not in text
    assert not explorer.parse(text).problems


def test_either_keeps_the_first_order_that_fits_even_if_a_name_or_a_constraint_then_fails(rules, function):
    cancel = rules("def Cancel : Pat<(TF_SubOp $a, (TF_AddV2Op (either $a, $b))), (TF_NegOp $b)>;")
    unique = rules("def Unique : Pat<(TF_AddV2Op (either $x, $y)), (TF_NegOp $y), [(HasOneUse $x)]>;")

    def after(loaded, operands):
        module = function("a: 2xi32, b: 2xi32", f"s = tf.AddV2({operands}) : 2xi32", "d = tf.Sub(a, s) : 2xi32")
        return names(explorer.rewrite(module, loaded).module)

    assert after(cancel, "a, b") == ["Neg"]
    assert after(cancel, "b, a") == ["AddV2", "Sub"]
    assert after(unique, "b, a") == ["Neg", "Sub"]
    assert after(unique, "a, b") == ["AddV2", "Sub"]


@pytest.mark.parametrize(("innermost", "steps"), [("Neg", 1), ("Abs", 0)])
def test_nested_eithers_try_each_operand_once(rules, function, innermost, steps):
    """Every order fits down to the innermost op, so trying them all would take 2⁴⁰ matches."""
    pattern = "(TF_NegOp $x)"
    for _ in range(40):
        pattern = f"(TF_AddV2Op (either {pattern}, $_))"
    sums = [f"v{number + 1} = tf.AddV2(v{number}, v{number}) : 2xf32" for number in range(40)]
    module = function("a: 2xf32", f"v0 = tf.{innermost}(a) : 2xf32", *sums)
    assert len(explorer.rewrite(module, rules(f"def Deep : Pat<{pattern}, (TF_ExpOp $x)>;")).steps) == steps


def test_a_new_quantize_op_has_the_type_that_its_attribute_states(rules, function):
    loaded = rules("""
      def RangeType : NativeCodeCall<"GetQuantizedTypeAttr($_builder, $0.getType(), $1, $2, -1, $3, $4, false)">;
      def Real : Pat<(TF_FakeQuantWithMinMaxArgsOp $x, $low, $high, $bits, $narrow),
                     (TFL_DequantizeOp (TFL_QuantizeOp $x, (RangeType $x, $low, $high, $bits, $narrow)))>;""")
    module = function("a: 2xf32", "q = tf.FakeQuantWithMinMaxArgs(a) {min = -1.0 : f32, max = 126.5 : f32} : 2xf32")
    text = explorer.rewrite(module, loaded).module.to_text()
    assert "-> tensor<2x!quant.uniform<u8:f32,5.000000e-01:2>>" in text.replace(", ", ",")
