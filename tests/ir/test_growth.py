"""A careless reader would take quadratic or exponential time or memory over these inputs.

Each is read in a process of its own, under limits that are generous if reading is linear and hopeless if it is not.
"""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

pytest.importorskip("resource")

LONG = 600_000  # characters
MANY = 100_000  # items
SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
import explorer
try:
    if sys.argv[1].endswith(".td"):
        module = explorer.parse(sys.stdin.read())
        print(len(explorer.rewrite(module, explorer.load_rules(sys.argv[1])).steps), "steps")
    else:
        module = explorer.load(sys.argv[1])[0]
        print(len([module.syntax.scope_path(op) for op in module.walk()]) - 1, "ops")
except explorer.InputError as error:
    print(f"line {error.line}: {error.problem.message}")
"""
NEGATION = """func.func @f(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}"""
STEPS = "evaluating this file takes more than the limit"
RESULTS = "this file makes more results than the limit"


def outcome(path, text):
    path.write_text(text)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves address space.
    command = [sys.executable, "-c", SCRIPT, path]
    finished = subprocess.run(command, input=NEGATION, capture_output=True, text=True, env=environment)
    assert finished.returncode == 0, finished.stderr[-500:]
    return finished.stdout


def numbered(template, count, separator="\n"):
    return separator.join(template.replace("K", str(k)).replace("L", str(k + 1)) for k in range(count))


def after_x(text):
    return f'%x = "a.b"() : () -> f32\n{text}'


def dump(line):
    return f"// -----// IR Dump After CSE (cse) //----- //\nmodule {{\n  {line}\n}}\n"


MLIR = {
    "window": (lambda: after_x(f"%0 = stablehlo.convolution(%x, %x) window = {{{'s' * LONG}}} : f32"), "2 ops"),
    "slice": (lambda: after_x(f"%0 = stablehlo.slice %x [{'1:2  ' * 100}x] : f32"), "2 ops"),
    "symbols": (lambda: after_x(f"%0 = tfrt.case %x [{'@a  ' * 100}x] : f32"), "2 ops"),
    "spaces before a list": (lambda: after_x(f"%0 = tensor.extract_slice %x{' ' * LONG}x : f32"), "2 ops"),
    "spaces before a string": (lambda: after_x(f"cf.assert %x{' ' * LONG}x"), "2 ops"),
    "empty lines in braces": (lambda: "a.b {  c.d" + "\n" * LONG + "= 1}", "1 ops"),
    "an operand on each line": (lambda: after_x("a.c " + "%x,\n" * MANY + "%x"), "2 ops"),
    "arguments of a region": (lambda: f"a.b {numbered('%aK', MANY, ', ')} {{ c.d() }}", "2 ops"),
    "regions": (lambda: '"a.b"() (' + "{}, " * 2 * MANY + "{}) : () -> ()", "1 ops"),
    "cases": (lambda: after_x("cf.switch %x : i32, [default: ^a" + ", 1: ^a" * 2 * MANY + "]"), "2 ops"),
    "uses above their definition": (lambda: "a.c " + "%x, " * 2 * MANY + "%x\n" + after_x(""), "2 ops"),
    "a word among resources": (lambda: "{-# " + "w" * LONG + " #-}", "0 ops"),
    "a constant beside locations": (lambda: f'#a = dense<"0x{"0" * LONG}">\n#l = loc("a")\na.b loc(#l)', "1 ops"),
    "digits of a type": (lambda: f'"a.b"() : () -> f{"1" * LONG}.', "line 1: expected a type"),
    "replicas": (
        lambda: after_x("tf_device.replicate {n = 60000} {\ntf_device.return " + "%x, " * 10_000 + "%x\n}"),
        f"line 2: {RESULTS}",
    ),
    "a pack with a long name": (lambda: f'%{"a" * LONG}:60000 = "a.b"() : () -> ()', f"line 1: {RESULTS}"),
    "colons in a log": (lambda: dump("a" + ":1" * LONG), "line 3: expected an operation"),
    "quotes in a log": (lambda: dump('a.b @c "' + r"\"" * LONG), "line 3: expected a closing"),
}
GRAPHDEF = {
    "results": (
        lambda: numbered('node { name: "nK" op: "Split" attr { key: "num_split" value { i: 60000 } } }', 1000),
        f"line 3: {RESULTS}",
    ),
    "ports": (lambda: numbered('node { name: "nK" op: "Mine" input: "nK:60000" }', 1000), f"line 2: {RESULTS}"),
    "unknown fields": (lambda: numbered("fieldK_: 1", 2 * MANY), "0 ops"),
}


def doubled(first, step, name="v"):
    return f"defvar {name}0 = {first};\n" + numbered(f"defvar {name}L = {step};", 40) + "\n"


def guarded(code):
    return f"def : Pat<(TF_NegOp $x), (TF_AbsOp $x), [(Constraint<CPred<[{{ {code} }}]>> $x)]>;"


TABLEGEN = {
    "a result that doubles": (
        lambda: doubled("(TF_AbsOp $x)", "(TF_AddV2Op vK, vK)") + "def : Pat<(TF_NegOp $x), v40>;",
        "line 42: this pattern has more ops and arguments than the limit",
    ),
    "a source that doubles": (
        lambda: doubled("(TF_AbsOp $x)", "(TF_AddV2Op vK, vK)") + "def : Pat<v40, (TF_NegOp $x)>;",
        "line 42: this pattern has more ops and arguments than the limit",
    ),
    "a class that uses itself twice": (
        lambda: "class C<int n> { int v = !if(n, !add(C<!sub(n, 1)>.v, C<!sub(n, 1)>.v), 1); } defvar v = C<50>.v;",
        f"line 1: {STEPS}",
    ),
    "a loop with a long body": (
        lambda: f"foreach i = 0...{MANY} in {{ defvar v = [{'i, ' * 10_000}]; }}",
        f"line 1: {STEPS}",
    ),
    "many long lists": (lambda: "defvar v = !foreach(i, !range(1000), !range(1000000));", f"line 1: {STEPS}"),
    "equal lists that double": (
        lambda: doubled("[1]", "[vK, vK]") + doubled("[1]", "[wK, wK]", "w") + "defvar same = !eq(v40, w40);",
        f"line 83: {STEPS}",
    ),
    "removal": (lambda: "defvar v = !listremove(!range(300000), !range(300000));", f"line 1: {STEPS}"),
    "substitution": (lambda: f'defvar s = "{"a" * MANY}"; defvar v = !subst("a", s, s);', "line 1: !subst cannot"),
    "a long separator": (lambda: f'defvar v = !interleave(!range({MANY}), "{"a" * MANY}");', "line 1: !interleave"),
    "unclosed code": (lambda: "defvar v = [" + "[{1}, 2], " * MANY + "];", "line 1: expected a '}]'"),
    "a long name": (lambda: f"def : Pat<(TF_NegOp $x), (TF_AbsOp ${'a' * LONG})>;", "line 1: expected a name"),
    "unclosed comments": (lambda: guarded("/* " * 2 * MANY), "0 steps"),
    "a long parameter": (lambda: guarded(f"[](auto {'a' * LONG},"), "0 steps"),
    "a long conjunction": (lambda: guarded("true && " * 5000 + "true"), "1 steps"),
    "a long chain of calls": (lambda: guarded("$0" + ".getType()" * 5000), "line 1: this pattern's C++ chains"),
    "nested lambdas": (
        lambda: guarded("all_of({1, 2}, [](int a) { return " * 40 + "true" + "; })" * 40),
        "line 1: nested lambdas are called more than the limit",
    ),
    "a repeated string": (lambda: guarded('"ab" * 99999999999 == "a"'), "0 steps"),
}


@pytest.mark.parametrize(
    ("suffix", "make", "expected"),
    [
        pytest.param(suffix, *case, id=name)
        for suffix, cases in (("mlir", MLIR), ("pbtxt", GRAPHDEF), ("td", TABLEGEN))
        for name, case in cases.items()
    ],
)
def test_reading_is_linear_or_meets_a_limit(tmp_path, suffix, make, expected):
    assert outcome(tmp_path / f"input.{suffix}", make()).startswith(expected)


def test_a_loop_may_make_a_thousand_patterns(rules):
    assert len(rules("foreach i = 1...1000 in def P#i : Pat<(TF_NegOp (TF_NegOp $x)), (TF_AbsOp $x)>;")) == 1000
