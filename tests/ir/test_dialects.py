"""Custom syntax, held to the generic form that MLIR's own parser gives for it."""

import os
import random
import shutil
import subprocess

import pytest

import explorer

MLIR_OPT = next(filter(None, map(shutil.which, ("mlir-opt-22", "mlir-opt"))), None)
ARGUMENTS = "%c: i1, %n: index, %x: f32, %k: i32, %t: tensor<8x?xf32>, %s: tensor<2x2xf32>"
UPSTREAM = [
    "%0 = arith.cmpf uno, %x, %x fastmath<nnan> : f32",
    "%0 = arith.addi %k, %k overflow<nsw> : i32",
    "%0 = arith.index_cast %k : i32 to index",
    "%0 = arith.constant true",
    "%0 = math.fpowi %x, %k : f32, i32",
    "%0 = builtin.unrealized_conversion_cast to i8",
    'cf.assert %c, "holds"',
    "cf.cond_br %c, ^a(%x : f32), ^b\n^a(%y: f32):\n cf.br ^b\n^b:",
    "cf.switch %k : i32, [default: ^b, -3: ^a(%x : f32)]\n^a(%y: f32):\n cf.br ^b\n^b:",
    "%0 = scf.for %i = %n to %n step %n iter_args(%y = %x) -> f32 { scf.yield %y : f32 }",
    "scf.for %i = %k to %k step %k : i32 { }",
    "scf.if %c { }",
    "%0 = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %x : f32 }",
    "%0 = scf.while (%y = %x) : (f32) -> f32 { scf.condition(%c) %y : f32 } do {\n^b(%z: f32):\n scf.yield %z : f32 }",
    "%0 = scf.index_switch %n -> f32 case 2 { scf.yield %x : f32 } default { scf.yield %x : f32 }",
    "scf.forall (%i, %j) in (4, %n) { }",
    "scf.parallel (%i) = (%n) to (%n) step (%n) { }",
    "%0 = affine.apply affine_map<(i)[j] -> (i + j)>(%n)[%n]",
    "%0 = complex.create %x, %x : complex<f32>",
    "%0 = index.cmp ult(%n, %n)",
    "%0 = llvm.add %k, %k overflow<nsw, nuw> : i32",
    "%0 = memref.alloc(%n) {alignment = 64} : memref<?xf32>",
    "%0 = tosa.maximum %s, %s {nan_mode = IGNORE} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>",
    "%0 = ub.poison : i32",
    "%0 = vector.from_elements %x, %x : vector<2xf32>",
    "%0 = tensor.empty(%n) : tensor<?xf32>",
    "%0 = tensor.extract %t[%n, %n] : tensor<8x?xf32>",
    "%0 = tensor.extract_slice %t[1, %n] [2, %n] [1, 1] : tensor<8x?xf32> to tensor<2x?xf32>",
    "%0 = tensor.insert_slice %s into %t[%n, 0] [2, 2] [1, 1] : tensor<2x2xf32> into tensor<8x?xf32>",
    "%0 = tensor.expand_shape %s [[0, 1], [2]] output_shape [1, 2, 2] : tensor<2x2xf32> into tensor<1x2x2xf32>",
    "%0 = tensor.pad %s low[1, 0] high[0, 0] {\n^b(%i: index, %j: index):\n tensor.yield %x : f32 } : tensor<2x2xf32> to tensor<3x2xf32>",
]


def in_function(*lines):
    return f"func.func @f({ARGUMENTS}) {{\n" + "\n".join(lines) + "\nreturn\n}\n"


def real_generic(text):
    if not MLIR_OPT:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mlir-opt is not installed")
    done = subprocess.run(
        [MLIR_OPT, "--allow-unregistered-dialect", "--mlir-print-op-generic"],
        input=text,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("line", UPSTREAM)
def test_real_parser_reads_our_generic_form_as_it_reads_the_original(line):
    module = explorer.parse(in_function(line))
    assert not any(op.is_opaque for op in module.walk())
    assert real_generic(module.to_text(generic=True)) == real_generic(module.to_text())


@pytest.mark.parametrize("seed", range(30))
def test_any_spacing_and_comments_give_the_same_module(seed):
    chance = random.Random(seed)
    lines = [
        line.replace("%0", f"%r{k}")
        for k, line in enumerate(chance.choices([u for u in UPSTREAM if "^a" not in u], k=6))
    ]
    plain = in_function(*lines)
    gaps = [" ", " ", "  ", "\t", ' // } %no "\n  ']
    loose = "".join(piece + ("," + chance.choice(gaps)) for piece in plain.split(", ")[:-1]) + plain.split(", ")[-1]
    generic = explorer.parse(plain).to_text(generic=True)
    assert explorer.parse(loose).to_text() == loose
    assert "".join(explorer.parse(loose).to_text(generic=True).split()) == "".join(generic.split())
    assert explorer.parse(generic).to_text(generic=True) == generic


def test_rewritten_module_and_graphdef_suit_the_real_parser(rules):
    module = explorer.parse(
        in_function("%0 = arith.subf %x, %x : f32", "%1 = math.exp %0 : f32", "vector.print %1 : f32")
    )
    loaded = rules("def R : Pat<(Arith_SubFOp $a, $b), (Arith_AddFOp $a, (Arith_NegFOp $b))>;")
    assert '"arith.negf"' in real_generic(explorer.rewrite(module, loaded).module.to_text())
    graph = explorer.parse("""library { function { signature { name: "F" output_arg { name: "y" type: DT_FLOAT } }
      node_def { name: "late" op: "Neg" input: "early:y:0" input: "^early" } node_def { name: "early" op: "Neg" input: "absent" }
      ret { key: "y" value: "late:y:0" } } }""")
    assert '_control_inputs = ["early"]' in real_generic(graph.to_text(generic=True))


def test_tfg_nodes_have_control_tokens_and_names():
    module = explorer.parse("""tfg.func @f(%a: tensor<i1>) -> (tensor<i1>) {
      %b, %done = Not(%a) [%a.ctl] device("/cpu:0") name("scope/not") : (tensor<i1>) -> (tensor<i1>)
      %c, %ctl = IfRegion %b then { yield(%a) : tensor<i1> } else { yield(%b) [%done] : tensor<i1> } : (tensor<i1>) -> (tensor<i1>)
      return(%c) [%ctl {tfg.name = "end"}] : tensor<i1>
    }""")
    ops = list(module.walk())[2:]
    assert [(op.name, len(op.operands)) for op in ops] == [
        ("tfg.Not", 2),
        ("tfg.IfRegion", 1),
        ("tfg.yield", 1),
        ("tfg.yield", 2),
        ("tfg.return", 2),
    ]
    assert module.syntax.scope_path(ops[0]) == "scope/not"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            '%c = tfrt.new.chain\n%r = rt.execute(%c) key(1)\n  "tf.Add"(%c) {T = f32} : 1\n"x.next"() : () -> ()',
            "tfrt.new.chain rt.execute x.next",
        ),
        ("vm.import private optional @f(%a : i32) -> i32\nvm.end", "vm.import vm.end"),
        ("%a = s.make : i8\n%b = s.fill %a : i8 -> %tied as !s.buffer{%a}", "s.make s.fill"),
        ('s.op {"a" = 1} {\n  s.inner\n}\n{-# external_resources: {} #-}', "s.op s.inner"),
        ("s.op : i8 {-# external_resources: {} #-}", "s.op"),
    ],
)
def test_where_unknown_ops_end(text, names):
    assert [op.name for op in explorer.parse(text).walk()][1:] == names.split()


def test_wrong_type_is_noticed_on_a_repeated_spelling():
    module = explorer.parse(in_function("%0 = math.exp %x : f32", "%1 = math.exp %k : f32", "%2 = math.exp %x : f32"))
    assert [problem.line for problem in module.problems] == [3]
