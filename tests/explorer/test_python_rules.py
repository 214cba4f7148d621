import textwrap

import pytest

import explorer
from explorer import InputError
from explorer.rewriting.trace import Trace


@pytest.fixture
def python(tmp_path):
    def write(text):
        (tmp_path / "mine.py").write_text("from explorer.rules import *\n" + textwrap.dedent(text))
        return tmp_path / "mine.py"

    return write


HALVE = """
    @rule(op("tf.RealDiv", "x", op("tf.Const", value="divisor")))
    def halve(x, divisor, new):
        require((divisor == 2).all(), f"it divides by {divisor}")
        return new("tf.Mul", x, 0.5)
"""


def test_rule_decides_then_builds(python, function):
    module = function(
        "a: 2xf16",
        "two = 2.0 : f16",
        "three = 3.0 : f16",
        "p = tf.RealDiv(a, two) : 2xf16",
        "q = tf.RealDiv(p, three) : 2xf16",
    )
    trace = Trace(module, explorer.load_rules(python(HALVE)))
    text = module.to_text()
    assert [match.root.results[0].name for match in trace.matches()] == ["%p"]
    assert module.to_text() == text
    trace.run(check=True)
    assert [(step.rule, step.verdict) for step in trace.steps] == [("halve", "same")]
    assert "dense<5.0e-01> : tensor<f16>" in module.to_text()
    (miss,) = trace.nearest_misses("halve")
    assert (miss.reason, miss.outcome.place.line) == ("it divides by 3.0", 5)


@pytest.mark.parametrize(("replacement", "verdict"), [("x", "same"), ("new('tf.Abs', x)", "differs")])
def test_rule_may_look_past_its_pattern(python, function, replacement, verdict):
    loaded = explorer.load_rules(
        python(f"""
        @rule(op("tf.Neg", "y"))
        def twice(y, new):
            require(y.producer and y.producer.name == "tf.Neg", "no negation")
            x = y.producer.operands[0]
            return {replacement}""")
    )
    module = function("a: 2xf32", "n = tf.Neg(a) : 2xf32", "r = tf.Neg(n) : 2xf32")
    assert [step.verdict for step in explorer.rewrite(module, loaded, check=True).steps] == [verdict]


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("return 1 / 0", 4, "ZeroDivisionError"),
        ("return new('tf.Abs', x).nonsense", 4, "AttributeError"),
        ("new('tf.Abs', x); require(False, 'late')", 4, "must refuse before it builds: late"),
        ("return [x, x]", 2, "expected a value for each of the 1 results"),
        ("return None", 2, "expected another value to replace %r"),
        ("return (", 4, "never closed"),
    ],
)
def test_mistake_is_located_and_changes_nothing(python, function, body, line, message):
    module = function("a: 2xf32", "r = tf.Neg(a) : 2xf32")
    text, path = module.to_text(), python(f"@rule(op('tf.Neg', 'x'))\ndef wrong(x, new):\n    {body}\n")
    with pytest.raises(InputError, match=message) as caught:
        Trace(module, explorer.load_rules(path)).run()
    assert (caught.value.file, caught.value.line, module.to_text()) == (str(path), line, text)


def test_parameter_must_be_bound(python):
    with pytest.raises(InputError, match="a name that the pattern binds, found y"):
        explorer.load_rules(python("@rule(op('tf.Neg', 'x'))\ndef wrong(y): return y"))


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        ("return root.next.next.results[0]", "tf.Tanh uses %s where that is not defined yet"),
        ("return new('tf.Abs', root.next.next.results[0])", "tf.Abs uses %s where that is not defined yet"),
        ("return new('tf.Abs', root.results[0])", "tf.Abs still uses %r, which is erased"),
        ("return new('tf.Cast', x, types=[Type.of('tensor<2xf16>')])", "was tensor<2xf32> and is now tensor<2xf16>"),
        (
            "return new('tf.Sub', 0, new('tf.Identity', x, types=[Type.of('tensor<1xf32>')]), types=[x.type])",
            "but its type says tensor<1xf32>",
        ),
    ],
)
def test_step_that_breaks_the_ir_differs(python, function, body, flaw):
    module = function("a: 2xf32", "r = tf.Neg(a) : 2xf32", "u = tf.Tanh(r) : 2xf32", "s = tf.Exp(u) : 2xf32")
    loaded = explorer.load_rules(python(f"@rule(op('tf.Neg', 'x'))\ndef wrong(root, x, new):\n    {body}\n"))
    step = Trace(module, loaded).forward(check=True)
    assert step.verdict == "differs"
    assert flaw in step.check.reason


def test_helpers_stand_in_for_functions_methods_and_whole_records(python, function, tmp_path):
    (tmp_path / "rules.td").write_text("""
      def Small : Constraint<CPred<"fitsInCache($0) && $0.getType().isVectorish()">>;
      def Doubled : NativeCodeCall<[{ auto x = $0; return twice(x); }]>;
      def R : Pat<(TF_MulOp $x, (Splat $n)), (Doubled $x), [(Small $x), (IsTwo $n)]>;""")
    assert sorted(explorer.load_rules(tmp_path / "rules.td")[0].missing) == [
        "Doubled",
        "IsTwo",
        "Splat",
        "fitsInCache",
        "isVectorish",
    ]
    helpers = python("""
        @helper
        def fitsInCache(value): return value.type.shape[0] < 10
        @helper
        def Splat(op): return [op.get("value")] if op.name == "tf.Const" else None
        @helper
        def IsTwo(number): return number == 2
        @helper
        def Doubled(new, x): return new("tf.AddV2", x, x)""")
    loaded = explorer.load_rules([tmp_path / "rules.td", helpers], helpers={"isVectorish": lambda t: len(t.shape) == 1})

    def verdicts(type, number):
        module = function(f"a: {type}", f"k = {number} : f32", f"r = tf.Mul(a, k) : {type}")
        return [step.verdict for step in explorer.rewrite(module, loaded, check=True).steps]

    assert verdicts("4xf32", 2.0) == ["same"]
    assert verdicts("4xf32", 3.0) == verdicts("40xf32", 2.0) == verdicts("2x2xf32", 2.0) == []
    with pytest.raises(InputError, match="fitsInCache raised IndexError"):
        verdicts("f32", 2.0)
    assert explorer.load_rules(tmp_path / "rules.td")[0].missing
