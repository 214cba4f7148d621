"""An include is read if it is found, and reported where it matters if it is not."""

import pytest

from explorer import InputError
from ir.drr.loader import read_records
from ir.text.source import Source

NEG_NEG = "def NegNeg : Pat<(TF_NegOp (TF_NegOp $x)), (replaceWithValue $x)>;"


def test_a_generated_include_is_read(rules, tmp_path):
    (tmp_path / "more.td.inc").write_text(NEG_NEG)
    assert [rule.name for rule in rules('include "more.td.inc"')] == ["NegNeg"]


def test_mlirs_own_predicate_classes_replace_ours_without_loss(rules, tmp_path):
    (tmp_path / "base.td").write_text("""
      class CPred<code c> : Pred { code predExpr = "(" # c # ")"; }
      class CombinedPred<int how, list<Pred> c> : Pred { int kind = how; list<Pred> children = c; }
      class And<list<Pred> c> : CombinedPred<0, c>;""")
    (rule,) = rules("""include "base.td"
      def Mine : Constraint<And<[CPred<"$0.hasOneUse()">, HasOneUse.predicate]>>;
      def P : Pat<(TFL_AddOp F32Tensor:$a, $b, TFL_AF_None), (replaceWithValue $a), [(Mine $a)]>;""")
    assert not rule.missing


def test_only_an_include_that_may_hold_patterns_is_warned_of(rules):
    (rule,) = rules(f'include "mlir/IR/PatternBase.td"\ninclude "a/tf_ops.td"\ninclude "more.td"\n{NEG_NEG}')
    (warning,) = rule.warnings
    assert (warning.line, warning.severity) == (3, "warning")
    assert '"more.td" was not found' in warning.message


def test_a_rule_that_lacks_a_record_names_the_include(rules):
    lacks_op, lacks_cpp = rules("""include "mlir/IR/OpBase.td" include "MyOps.td"
      def A : Pat<(My_NegOp $x), (replaceWithValue $x)>;
      def B : Pat<(TF_NegOp $x), (NativeCodeCall<"mine($0)"> $x)>;""")
    assert lacks_op.needs == 'My_NegOp ("MyOps.td" was not found on the include path)'
    assert lacks_cpp.needs == "mine"


@pytest.mark.parametrize("rest", ["", "defm X : Many<1>;", "def X : PatternOfMine;"])
def test_an_error_that_follows_from_an_include_names_it(rules, rest):
    with pytest.raises(InputError, match=r'"more\.td" was not found'):
        rules(f'include "more.td"\n{rest}')


def test_one_file_does_not_change_the_prelude_of_the_next():
    def summary(text):
        return next(record for record in read_records(Source(text, "a.td")) if record.name == "HasOneUse").get(
            "summary"
        )

    assert [summary('def HasOneUse : Constraint<CPred<"true">, "mine">;'), summary("")] == ["mine", "has one use"]
