"""A loaded DRR rule is data, which a tool can read without running it."""

from dataclasses import FrozenInstanceError

import pytest

import explorer
from ir.builtin.attributes import Attribute
from ir.drr.constraints import CppMatcher, UnresolvedPattern
from ir.drr.helpers.user import UserHelper
from ir.drr.interpreter import evaluate
from ir.drr.parsing.cpp import parse_expression
from ir.drr.trees.expressions import (
    And,
    BinaryExpr,
    CallExpr,
    InitListExpr,
    LambdaExpr,
    LiteralExpr,
    Not,
    Or,
    ParameterRef,
    PlaceholderExpr,
    PlaceholderPack,
    Unresolved,
    missing_names,
)
from ir.drr.trees.results import BindResult, BoundName, ConstantArgument, CreateOp, ReplaceWithValue
from ir.rewriting.patterns import NativePattern, VariadicPattern

SELF, FIRST, SECOND = map(PlaceholderExpr, ["_self", "0", "1"])


def method(receiver, name):
    return CallExpr(name, receiver=receiver)


def test_source_pattern_holds_its_leaves_constraints(rules):
    (rule,) = rules("""def P : Pat<(TF_MatMulOp:$root (either (TF_AddNOp (variadic $a, F32Tensor:$b)),
      (ConstantLikeMatcher $k)), ConstBoolAttrFalse, $tb), (replaceWithValue $a)>;""")
    source = rule.source
    assert source is rule.pattern
    assert (source.signature.name, source.name, source.swappable) == ("tf.MatMul", "root", (0,))
    addends, constant = source.operands[0].operands[0], source.operands[1]
    assert isinstance(addends, VariadicPattern)
    assert [leaf.name for leaf in addends.members] == ["a", "b"]

    tensor = addends.members[1].constraint
    assert (tensor.name, tensor.summary, tensor.is_type_constraint) == ("F32Tensor", "a tensor of f32", True)
    is_f32 = CallExpr("isF32", receiver=CallExpr("getElementType", receiver=SELF))
    assert tensor.predicate == And((CallExpr("isa", (SELF,), template="TensorType"), is_f32))

    assert source.attributes["transpose_a"].constraint.predicate == BinaryExpr(
        "==", SELF, LiteralExpr(Attribute("false"))
    )
    assert isinstance(constant, NativePattern)
    assert isinstance(constant.matcher, CppMatcher)
    assert constant.matcher.code.expression.name == "matchPattern"


def test_tablegen_and_cpp_connectives_give_one_predicate_tree(rules):
    (rule,) = rules("""
      class Rank<int n> : CPred<"$0.getType().getRank() == " # n>;
      def Fits : Constraint<And<[Or<[Rank<1>, Rank<2>]>, Neg<CPred<"$1.use_empty()">>, CPred<"$0 != $1 && true">]>, "fits">;
      def P : Pat<(TF_SubOp $x, $y), (replaceWithValue $x), [(Fits $y, $x), (HasRankAtMost<4> $x)]>;""")
    fits, at_most = rule.constraints
    assert (fits.constraint.name, fits.constraint.summary, fits.names) == ("Fits", "fits", ("y", "x"))
    rank = method(method(FIRST, "getType"), "getRank")
    assert fits.constraint.predicate == And(
        (
            Or((BinaryExpr("==", rank, LiteralExpr(1)), BinaryExpr("==", rank, LiteralExpr(2)))),
            Not(method(SECOND, "use_empty")),
            BinaryExpr("!=", FIRST, SECOND),
        )
    )
    assert (at_most.constraint.name, at_most.spelling) == ("HasRankAtMost", "HasRankAtMost<4>")
    with pytest.raises(FrozenInstanceError):
        fits.constraint.predicate.operands = ()


def test_result_patterns_hold_their_ops_calls_and_directives(rules):
    (rule,) = rules("""
      def Copy : NativeCodeCallVoid<"CopyDeviceAndUnderscoredAttributesAdaptor($0, $1)">;
      def P : Pattern<(TF_NegOp:$old $x),
        [(TF_CastOp:$cast (TF_AddNOp (variadic $x, (TF_ConstOp (GetScalarOfType<2> $x)))), ConstBoolAttrTrue,
                          (returnType $x), (location $old, "why")),
         (replaceWithValue $cast)], [], [(Copy $old, $cast)]>;""")
    first, second = (result.root for result in rule.results)
    assert isinstance(first, BindResult)
    assert second == ReplaceWithValue(BoundName("cast"))
    cast = first.value
    assert [node.signature.name for node in cast.walk() if isinstance(node, CreateOp)] == [
        "tf.Const",
        "tf.AddN",
        "tf.Cast",
    ]
    assert [(name, value) for name, value, _ in cast.attributes] == [("Truncate", ConstantArgument(Attribute("true")))]
    assert (cast.return_types, cast.location) == ((BoundName("x"),), (("why",), ("old",)))

    x, constant = cast.operands[0].value.operands[0].value.members
    scalar = constant.attributes[0].value
    assert scalar.arguments == (x,) == (BoundName("x"),)
    assert scalar.code.expression.arguments[1] == LiteralExpr(2)
    assert [(call.code.name, call.arguments) for call in rule.supplemental] == [
        ("Copy", (BoundName("old"), BoundName("cast")))
    ]


PARTLY_KNOWN = """
  def Odd : Constraint<CPred<"$0.hasOneUse() && isOdd($0) && isa<my::Kind>($0)">>;
  def P : Pat<(TF_NegOp (My_Op (TF_AbsOp Mine:$x))), (Build $x, MyAttr), [(Odd $x), (IsSmall $x), (HasOneUse $x)]>;"""


def test_missing_names_are_those_in_the_trees(rules):
    (rule,) = rules(PARTLY_KNOWN)
    assert rule.missing == ["Mine", "My_Op", "isOdd", "isa<Kind>", "IsSmall", "MyAttr", "Build"]
    (unknown,) = rule.source.operands
    assert isinstance(unknown, UnresolvedPattern)
    assert unknown.members[0].signature.name == "tf.Abs"
    assert [missing_names(applied) for applied in rule.constraints] == [["isOdd", "isa<Kind>"], ["IsSmall"], []]
    assert rule.constraints[1].constraint.predicate == Unresolved(("IsSmall",))
    assert len(rule.conditions) == 1


def test_users_helper_is_an_opaque_leaf(tmp_path):
    def build(new, x, attribute):
        return new("tf.Abs", x)

    (tmp_path / "rules.td").write_text(PARTLY_KNOWN)
    (rule,) = explorer.load_rules(tmp_path / "rules.td", helpers={"IsSmall": bool, "Build": build})
    small, built = rule.constraints[1].constraint.predicate, rule.results[0].root.code.expression
    assert (small, small.helper) == (CallExpr("IsSmall", (PlaceholderPack(0),)), UserHelper("IsSmall", bool))
    assert (built.arguments, built.helper.function) == ((PlaceholderExpr("_builder"), PlaceholderPack(0)), build)


def test_lambda_is_parsed_with_its_parameter():
    body = BinaryExpr(">", ParameterRef("n"), FIRST)
    assert parse_expression("llvm::any_of({$1...}, [&](auto n) { return n > $0; });") == CallExpr(
        "any_of", (InitListExpr((PlaceholderPack(1),)), LambdaExpr("n", body))
    )


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("1 + 2 * 3 - 4 - 5", -2),
        ("true || false && false", True),
        ("false && true || 1 < 2 == true", True),
        ("{-7 / 2, -7 % 2, 7 / -2, 7.0 / 2}", [-3, -1, -3, 3.5]),
        ("$0 > 1 ? 1 / 0 : $0 ? $1 : 0", 20),
        ("false && 1 / 0", False),
        ("{$1..., $0}", [20, 30, 1]),
        ("{4, 5}[1] + *{6}", 11),
        pytest.param("1" + " + 1" * 4999, 5000, id="a long sum"),
    ],
)
def test_operators_mean_what_they_do_in_cpp(code, expected):
    assert evaluate(parse_expression(code), {"0": 1, "1": 20, "2": 30}) == expected
