"""A pattern names an op's arguments as the op's ODS lists them, and builds an op as its ODS builder does."""

import pytest

import explorer
from explorer import InputError
from ir.builtin.attributes import Attribute

TEAM = """def Team : Dialect { let name = "team"; }
def Mixed : Op<Team, "mixed", [Pure]> {
  let arguments = (ins DefaultValuedAttr<I64Attr, "0">:$k, AnyTensor:$a, AnyTensor:$b, I64Attr:$n);
  let results = (outs AnyTensor);
}
def Groups : Op<Team, "groups", [Pure, AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<AnyTensor>:$first, Variadic<AnyTensor>:$second);
  let results = (outs AnyTensor);
}
"""


def last_op(trace):
    assert trace.steps
    return trace.module.functions()["main"].body.last.operands[0].producer


def operand_names(op):
    return [value.name for value in op.operands]


def test_a_tf_call_has_the_arguments_of_its_ods(rules, function):
    loaded = rules("""def Pure1 : Pat<(TF_StatefulPartitionedCallOp $xs, $aa, $ra, $f, $c, $cp, $e),
                                      (TF_PartitionedCallOp $xs, $aa, $ra, $f, $c, $cp, $e)>;""")
    module = function("a: 2xf32", 'r = tf.StatefulPartitionedCall(a) {f = @g, config_proto = "p"} : 2xf32')
    op = last_op(explorer.rewrite(module, loaded))
    assert (op.name, op.get("f"), op.get("config_proto"), op.get("config")) == ("tf.PartitionedCall", "g", "p", "")


def test_the_last_attribute_of_a_tf_if_is_is_stateless(rules, function):
    loaded = rules("def Stateless : Pat<(TF_IfOp $c, (variadic $x), $t, $e, ConstBoolAttrTrue), (TF_NegOp $x)>;")

    def steps(is_stateless):
        line = f"r = tf.If(c, a) {{then_branch = @t, else_branch = @e, is_stateless = {is_stateless}}} : 2xf32"
        return len(explorer.rewrite(function("c: i1, a: 2xf32", line), loaded).steps)

    assert (steps("true"), steps("false")) == (1, 0)


def test_a_pattern_can_name_a_tf_op_that_has_no_public_op_def(rules, function):
    loaded = rules("def Drop : Pat<(TF_XlaShardingOp $x, $a, $b, $c), (TF_IdentityOp $x)>;")
    module = function("a: 2xf32", "r = tf.XlaSharding(a) : 2xf32")
    assert last_op(explorer.rewrite(module, loaded)).name == "tf.Identity"


def test_attributes_may_come_before_operands(rules, function):
    loaded = rules(TEAM + "def P : Pat<(Mixed $k, (either (TF_NegOp $x), $y), $n), (Mixed $n, $x, $y, $k)>;")
    module = function("a: 2xf32, b: 2xf32", "n = tf.Neg(b) : 2xf32", "r = team.mixed(a, n) {k = 1, n = 2} : 2xf32")
    op = last_op(explorer.rewrite(module, loaded))
    assert (operand_names(op), op.get("k"), op.get("n")) == (["%b", "%a"], 2, 1)
    with pytest.raises(InputError, match=r"team.mixed \(\$k, \$a, \$b, \$n\), found 2"):
        rules(TEAM + "def P : Pat<(Mixed $a, $b), (TF_NegOp $a)>;")


def test_variadic_operands_follow_their_segment_sizes(rules, function):
    loaded = rules(TEAM + "def P : Pat<(Groups (variadic $x), $rest), (Groups $rest, (variadic $x))>;")
    line = "r = team.groups(a, b, c, d) {operandSegmentSizes = array<i32: 1, 3>} : 2xf32"
    op = last_op(explorer.rewrite(function("a: 2xf32, b: 2xf32, c: 2xf32, d: 2xf32", line), loaded))
    assert (operand_names(op), op.get("operandSegmentSizes")) == (["%b", "%c", "%d", "%a"], [3, 1])


def test_a_tf_constant_made_from_a_number_is_a_tensor(rules, function):
    loaded = rules("""def Zero : NativeCodeCall<"$_builder.getI32IntegerAttr(0)">;
                      def P : Pat<(TF_NegOp $x), (TF_ExpandDimsOp $x, (TF_ConstOp (Zero)))>;""")
    axis = last_op(explorer.rewrite(function("a: *xf32", "r = tf.Neg(a) : *xf32"), loaded)).operands[1]
    assert (str(axis.type), axis.producer.attributes["value"]) == ("tensor<i32>", Attribute("dense<0> : tensor<i32>"))


def test_a_new_hash_table_is_a_scalar_handle(rules, function):
    loaded = rules("""def P : Pat<(TF_LookupTableSizeOp (TF_HashTableOp $c, $s, $u, $k, $v)),
                                  (TF_LookupTableSizeV2Op (TF_HashTableV2Op $c, $s, $u, $k, $v))>;""")
    table = "t = tf.HashTable() {key_dtype = i32, value_dtype = i32} : *x!tf_type.stringref"
    op = last_op(explorer.rewrite(function("a: f32", table, "r = tf.LookupTableSize(t) : i64"), loaded))
    assert str(op.operands[0].type) == "tensor<!tf_type.resource>"


def test_the_default_of_a_tf_float_attribute_is_an_f32(rules, function):
    loaded = rules("def P : Pat<(TF_LeakyReluOp $x, $alpha), (TFL_LeakyReluOp $x, $alpha)>;")
    op = last_op(explorer.rewrite(function("a: 2xf32", "r = tf.LeakyRelu(a) : 2xf32"), loaded))
    assert str(op.attributes["alpha"].type) == "f32"


def test_the_name_of_variadic_results_can_be_indexed_even_if_there_is_one(rules, function):
    loaded = rules("""def First : NativeCodeCall<"$0[0]">;
                      def P : Pat<(TF_NegOp (TF_IdentityNOp:$all $_)), (TF_AbsOp (First $all))>;""")
    module = function("a: 2xf32", "all = tf.IdentityN(a) : 2xf32", "r = tf.Neg(all) : 2xf32")
    assert operand_names(last_op(explorer.rewrite(module, loaded))) == ["%all"]


@pytest.mark.parametrize(
    "source",
    [
        "(Mixed $k, $x, $y, $k)",
        "(Mixed $_, (Mixed $_, $x, $y, $n), $z, I64Attr:$n)",
        "(Mixed $x, $x, $y, $n)",
        "(TF_AddOp (TF_NegOp:$r $x), $r)",
        "(TF_AddOp (TF_NegOp:$r__0 $x), (TF_NegOp:$r__1 $y))",
        '(TF_AddOp $x, (NativeCodeCall<"f($_self, &$0)"> $x))',
    ],
)
def test_only_an_operand_can_share_its_name(rules, source):
    with pytest.raises(InputError, match="is bound twice"):
        rules(f"{TEAM} def : Pat<{source}, (TF_NegOp $x)>;")


@pytest.mark.parametrize("source", ["(Mixed $_, $x, $x, $_)", "(Groups (variadic:$all $x, $x), $all)"])
def test_operands_can_share_a_name(rules, source):
    assert rules(f"{TEAM} def : Pat<{source}, (TF_NegOp $x)>;")
