import ast
import re
from pathlib import Path

import numpy as np
import pytest

import explorer
from ir.analysis.calls import callees
from ir.dialects import signatures
from ir.dialects.registry import lookup
from ir.dialects.traits import Trait

ROOT = Path(__file__).parents[2]
SOURCES = [path for package in ("explorer", "ir", "kernels", "ui") for path in (ROOT / package).rglob("*.py")]
# These define ops: their syntax, their lowering, or the patterns that match them.
DEFINITIONS = ("ir/dialects", "ir/drr/helpers", "ir/generators", "ir/graphdef", "ir/mlir", "kernels/ops")
DEFINITIONS += (
    "explorer/rewriting/packs",
    "explorer/rewriting/utils",
    "ir/analysis/explanations.py",
    "ir/analysis/meshes.py",
)
OP_NAME = re.compile(r"(arith|builtin|cf|func|[cmv]hlo|scf|sdy|stablehlo|tensor|tf|tf_\w+|tfg|tfl)(\.[\w.]*)?")


def test_no_code_outside_a_definition_tests_an_ops_name():
    found = []
    for path in SOURCES:
        if path.relative_to(ROOT).as_posix().startswith(DEFINITIONS):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_affix_test = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("startswith", "endswith")
            if isinstance(node, ast.Compare) or is_affix_test:
                parts = list(ast.walk(node))
                asks = any(isinstance(part, ast.Attribute) and part.attr in ("name", "dialect") for part in parts)
                names = [
                    part for part in parts if isinstance(part, ast.Constant) and OP_NAME.fullmatch(str(part.value))
                ]
                if asks and names:
                    found.append(f"{path.relative_to(ROOT)}:{node.lineno}")
    assert not found


@pytest.mark.parametrize("trait", Trait)
def test_each_trait_is_given_and_asked_for(trait):
    assert any(f"\n{trait}:" in path.read_text(encoding="utf-8") for path in signatures.TABLES.glob("*.traits"))
    assert any(f"Trait.{trait.name}" in path.read_text(encoding="utf-8") for path in SOURCES)


def test_the_tf_rows_name_ops_that_exist():
    table = (signatures.TABLES / "tensorflow.traits").read_text(encoding="utf-8")
    rows = re.search(r"\[tf\]\n(.*?)\n\n", table, re.DOTALL)[1]
    unknown = {word for word in rows.split() if not re.search(r"[*:]", word) and not signatures.find(f"tf.{word}")}
    assert unknown == {"CaseRegion", "LegacyCall", "Yield", "_Arg"}  # These have no public OpDef.


@pytest.mark.parametrize("name", ["func.func", "vhlo.func_v1", "tfg.func", "util.func", "team.func"])
def test_a_function_is_one_everywhere(name):
    module = explorer.parse(f""""{name}"() ({{
      ^bb0(%x: f32):
        %y = arith.negf %x : f32
        "team.return"(%y) : (f32) -> ()
    }}) {{sym_name = "only"}} : () -> ()""")
    assert list(module.functions()) == ["only"]
    assert explorer.run(module, [2.0], device="reference").outputs == [-2.0]
    assert explorer.run(module, ops=[module.functions()["only"]], inputs={"%x": 2.0}, device="reference").outputs == [
        -2.0
    ]


def test_only_an_ops_own_attributes_name_callees():
    module = explorer.parse("""
      "tf.If"() {then_branch = @yes, else_branch = @no, is_stateless = true} : () -> ()
      "tf.Relu"() {f = @stray} : () -> ()
      "team.apply"() {f = @maybe} : () -> ()""")
    assert [callees(op) for op in module.op.children()] == [["yes", "no"], [], ["maybe"]]


def test_conventions_make_no_op_pure():
    assert lookup("team.constant").traits == {Trait.CONSTANT_LIKE}
    assert lookup("team.add").traits == set()


def test_a_library_function_named_like_a_control_op_is_a_call():
    module = explorer.parse("""
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "Enter_Exit" input: "x" }
      node { name: "z" op: "CenterEnter" input: "x" }""")
    assert not any(op.has_trait(Trait.ENTER) or op.has_trait(Trait.EXIT) for op in module.walk())


def test_order_and_seeds_do_not_follow_from_the_text():
    text = """func.func @main() -> tensor<4xf32> {
      %shape = "tf.Const"() {value = dense<4> : tensor<1xi32>} : () -> tensor<1xi32>
      %0 = "tf.RandomUniform"(%shape) : (tensor<1xi32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }"""
    plain, commented = explorer.parse(text), explorer.parse(f"// A comment moves every offset.\n{text}")
    assert [(op.preorder, op.postorder) for op in commented.walk()] == [(0, 9), (1, 8), (2, 3), (4, 5), (6, 7)]
    first, second = (explorer.run(module, device="reference").outputs[0] for module in (plain, commented))
    assert np.array_equal(first, second) and len(set(first)) == 4


def test_a_node_with_no_name_is_still_a_node():
    module = explorer.parse('node { op: "NoOp" } library { function { signature { name: "f" } } }')
    assert module.is_graph
    assert {op.name: op.is_node for op in module.walk()} == {
        "builtin.module": False,
        "tf.NoOp": True,
        "func.func": False,
        "func.return": False,
    }


TEAM = """
def Team_Dialect : Dialect { let name = "team"; }
def Team_ScaleOp : Op<Team_Dialect, "scale", [Pure]> {
  let arguments = (ins AnyTensor:$input, ElementsAttr:$factors);
  let results = (outs AnyTensor:$output);
}
def Hlo_Dialect : Dialect { let name = "stablehlo"; }
def Hlo_Where : Op<Hlo_Dialect, "replica_id", [Pure]> { let results = (outs AnyTensor:$output); }
def Swap : Pat<(TF_SubOp (Team_ScaleOp:$a $x, $_), (Team_ScaleOp:$b $x, $_)), (TF_NegOp (TF_AddV2Op $a, (TF_NegOp $a)))>;
"""


def test_ods_traits_hold_only_under_their_rules_and_never_against_the_tables(rules):
    module = explorer.parse("""func.func @main(%x: tensor<2xf32>) {
      %0 = "team.scale"(%x) {factors = dense<1.0> : tensor<2xf32>} : (tensor<2xf32>) -> tensor<2xf32>
      %1 = "stablehlo.replica_id"() : () -> tensor<ui32>
      return
    }""")
    assert [step.op.name for step in explorer.rewrite(module, rules(TEAM)).steps] == ["team.scale"]
    defined = explorer.rewrite(module, rules(TEAM), steps=0).module
    assert not explorer.rewrite(defined, explorer.load_rules("canonicalize")).steps


@pytest.mark.parametrize(("factors", "is_same"), [("dense<2.0>", True), ("dense_resource<__elided__>", False)])
def test_pure_ops_with_elided_values_are_not_taken_for_each_other(rules, factors, is_same):
    module = explorer.parse(f"""func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {{
      %a = "team.scale"(%x) {{factors = {factors} : tensor<2xf32>}} : (tensor<2xi32>) -> tensor<2xi32>
      %b = "team.scale"(%x) {{factors = {factors} : tensor<2xf32>}} : (tensor<2xi32>) -> tensor<2xi32>
      %r = "tf.Sub"(%a, %b) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      return %r : tensor<2xi32>
    }}""")
    (step,) = explorer.rewrite(module, rules(TEAM), check=True, steps=1).steps
    assert (step.verdict == "same") == is_same, step.check.reason


def test_constants_in_an_unknown_syntax_are_not_equal(rules):
    module = explorer.parse("""func.func @main() -> tensor<f32> {
      %a = team.constant 1.0 : () -> tensor<f32>
      %b = team.constant 2.0 : () -> tensor<f32>
      %r = "tf.Maximum"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }""")
    assert not explorer.rewrite(module, rules("def R : Pat<(TF_MaximumOp $x, $x), (replaceWithValue $x)>;")).steps
