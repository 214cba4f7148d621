import numpy as np
import pytest

import explorer
from explorer.rewriting.loading import load_dialects

X, Y = np.array([1, -2, 3, 4], np.float32), np.array([10, 20, 30, 40], np.float32)
ARITHMETIC = """
    meaning("toy.add")(lambda a, b: a + b)
    meaning("toy.sub")(lambda a, b: a - b)
    meaning("toy.neg")(lambda x: -x)
"""
ADD_NEG = '%n = "toy.neg"(%y) : U\n%r = "toy.add"(%x, %n) : B'
NEG = '%r = "toy.neg"(%x) : U'
DROP = "def : Pat<(Toy_CopyOp $x), (replaceWithValue $x)>;"
RIGHT = "def AddNeg : Pat<(Toy_AddOp $a, (Toy_NegOp $b)), (Toy_SubOp $a, $b)>;"


def output(module, inputs=(X, Y)):
    return explorer.run(module, list(inputs), device="reference").outputs[0].tolist()


def first_check(module, *rules):
    return explorer.rewrite(module, explorer.load_rules(rules), check=True).steps[0].check


def test_each_op_runs_with_a_timing_of_its_own(python, program, each_device):
    result = explorer.run(program(ADD_NEG, python(ARITHMETIC)), [X, Y], device=each_device)
    assert result.outputs[0].tolist() == (X - Y).tolist()
    assert [timing.op.name for timing in result.timings] == ["toy.neg", "toy.add"]


def test_a_meaning_holds_only_for_its_own_module(python, program):
    negated = program(NEG, python(ARITHMETIC))
    doubled = program(NEG, python('meaning("toy.neg")(lambda x: 2 * x)', "other.py"))
    assert (output(negated), output(doubled)) == ((-X).tolist(), (2 * X).tolist())
    with pytest.raises(explorer.InputError, match="no definition"):
        output(program(NEG))


@pytest.mark.parametrize(("operands", "verdict"), [("$a, $b", "same"), ("$b, $a", "differs")])
def test_a_step_is_checked(python, tablegen, program, operands, verdict):
    patterns = tablegen(f"def : Pat<(Toy_AddOp $a, (Toy_NegOp $b)), (Toy_SubOp {operands})>;")
    assert first_check(program(ADD_NEG, python(ARITHMETIC)), patterns).verdict == verdict


def test_rules_bring_their_meanings_and_leave_the_module_as_it_was(python, tablegen, program):
    module = program(ADD_NEG)
    assert first_check(module, tablegen(RIGHT), python(ARITHMETIC)).verdict == "same"
    assert first_check(module, tablegen(RIGHT)).verdict == "unchecked"


def test_meanings_do_not_stick_to_a_built_in_pack(python):
    explorer.load_rules(["canonicalize", python(ARITHMETIC)])
    assert not any(rule.extensions for rule in explorer.load_rules("canonicalize"))


def test_a_check_uses_the_stated_sizes(python, tablegen, program):
    meanings = python('meaning("toy.copy")(lambda x: -x if x.size > 5000 else x)')
    patterns = tablegen("def : Pat<(Toy_CopyOp $x), (replaceWithValue $x)>;")
    module = program('%r = "toy.copy"(%x) : U', meanings, type="tensor<300x300xf32>")
    assert first_check(module, patterns).verdict == "differs"


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ("f = lambda x: -x if x.shape[0] == 4 else x", "?"),
        ("f = lambda x: -x if len(x) and len(x) % 88 == 0 else x", "?"),
        ("f = lambda x: xp.concatenate([x[:512], -x[512:]])", "?"),
        ("f = lambda x: -x if x.size == 997 else x", "?x?"),
        ("f = lambda x: -x if x.shape[0] == 997 else x", "?x?"),
        ("TILE = {'n': 777}\nis_tile = lambda x: len(x) == TILE['n']\nf = lambda x: -x if is_tile(x) else x", "?"),
        ("f = (lambda n: lambda x: -x if len(x) == n else x)(777)", "?"),
        ("class Chip: lanes = 777\nf = lambda x: -x if len(x) == Chip.lanes else x", "?"),
        ("g = meaning('toy.g')(lambda x, n=777: -x if len(x) == n else x)\nf = lambda x: g(x)", "?"),
    ],
)
def test_open_sizes_are_tried_at_the_numbers_in_the_code(python, tablegen, program, text, type):
    meanings = python(f'{text}\nmeaning("toy.copy")(f)')
    module = program('%r = "toy.copy"(%x) : U', meanings, type=f"tensor<{type}xf32>")
    assert first_check(module, tablegen(DROP)).verdict == "differs"


def test_the_numbers_of_a_function_behind_a_lowering_are_tried(python, tablegen, program):
    meanings = python('meaning("toy.neg")(lambda x: -x if len(x) == 777 else x)')
    lowering = tablegen("def : Pat<(Toy_CopyOp $x), (Toy_NegOp $x)>;", "lowering.td")
    module = program('%r = "toy.copy"(%x) : U', meanings, lowering, type="tensor<?xf32>")
    assert first_check(module, tablegen(DROP)).verdict == "differs"


@pytest.mark.parametrize(("size", "is_proved"), [("4", True), ("?", False)])
def test_only_stated_sizes_are_called_proved(python, tablegen, program, size, is_proved):
    module = program('%r = "toy.copy"(%x) : U', python('meaning("toy.copy")(lambda x: x)'), type=f"tensor<{size}xf32>")
    check = first_check(module, tablegen(DROP))
    assert (check.verdict, "proved" in check.reason) == ("same", is_proved)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("xp.where(x == 0, 7, 100 // x)", "xp.where(x == 0, 9, 100 // x)", "differs"),
        ("xp.where(x == 0, 7, 100 % x)", "xp.where(x != 0, 100 % xp.where(x == 0, 1, x), 7)", "same"),
        ("100 // x", "xp.where(x == 0, 9, 100 // x)", "edge"),
    ],
)
def test_a_division_by_zero_spoils_only_its_own_element(python, tablegen, program, old, new, verdict):
    meanings = python(f'meaning("toy.copy")(lambda x: {old})\nmeaning("toy.neg")(lambda x: {new})')
    module = program('%r = "toy.copy"(%x) : U', meanings, type="tensor<4xi32>")
    assert first_check(module, tablegen("def : Pat<(Toy_CopyOp $x), (Toy_NegOp $x)>;")).verdict == verdict


def test_the_types_of_attributes_and_results_compare_as_those_of_arrays(python, program):
    meanings = python("""
        @meaning("toy.neg")
        def neg(x, *, to, result_types):
            return -x if to == "i8" and to != "int64" and result_types[0].dtype == "f32" else x
    """)
    assert output(program('%r = "toy.neg"(%x) {to = i8} : U', meanings)) == (-X).tolist()


def test_an_op_on_constants_folds_and_an_unused_one_is_erased(python, program):
    body = '%c = arith.constant dense<2.0> : T\n%unused = "toy.neg"(%x) : U\n%r = "toy.neg"(%c) : U'
    text = explorer.rewrite(program(body, python(ARITHMETIC)), []).module.to_text()
    assert "toy.neg" not in text
    assert "dense<-2.0" in text


@pytest.mark.parametrize(
    ("op", "type"),
    [
        ('%unused = "toy.neg"(%x) : U', "memref<4xf32>"),
        ('"toy.neg"(%x) : (T) -> ()', "tensor<4xf32>"),
        ('%unused = "toy.neg"(%x) ({ "toy.print"() : () -> () }) : U', "tensor<4xf32>"),
    ],
)
def test_an_op_that_may_have_effects_is_kept(python, program, op, type):
    module = program(f"{op}\n%r = arith.constant 1 : i32", python(ARITHMETIC), type=type, result="i32")
    assert not explorer.rewrite(module, []).steps


@pytest.mark.parametrize(
    ("type", "inferred"),
    [("tensor<?x4xf32>", "tensor<?x4xi1>"), ("f32", "i1"), ("vector<4xf32>", "vector<4xi1>")],
)
def test_a_new_op_gets_its_types_from_its_meaning(python, tablegen, program, type, inferred):
    meanings = python('meaning("toy.split")(lambda x: (x < 0, x))')
    patterns = tablegen("def : Pat<(Toy_NegOp $x), (Toy_AddOp (Toy_SplitOp:$s__0 $x), $s__1)>;")
    module = program(NEG, meanings, tablegen("", "ops.td"), type=type)
    rewritten = explorer.rewrite(module, explorer.load_rules(patterns)).module
    split = next(op for op in rewritten.walk() if op.name == "toy.split")
    assert [str(value.type) for value in split.results] == [inferred, type]


def test_attributes_come_by_keyword_in_their_own_types(python, program):
    meanings = python("""
        @meaning("toy.affine")
        def affine(x, *, scale, bias, mode="plain", flag=False):
            return x * scale + bias if mode == "mine" and not flag else x
    """)
    attributes = 'scale = 0.1 : f32, bias = dense<[1, 2, 3, 4]> : tensor<4xi8>, mode = "mine", my.note = 1'
    module = program(f'%r = "toy.affine"(%x) {{{attributes}}} : U', meanings, type="tensor<4xf64>")
    wide = X.astype(np.float64)
    assert output(module, [wide, wide]) == (wide * float(np.float32(0.1)) + [1, 2, 3, 4]).tolist()


@pytest.mark.parametrize(("attributes", "by"), [("", 3), ("{by = 5 : i64}", 5)])
def test_an_absent_attribute_has_its_ods_default(python, tablegen, program, attributes, by):
    meanings = python('meaning("toy.shift")(lambda x, *, by=100: x + by)')
    assert output(program(f'%r = "toy.shift"(%x) {attributes} : U', meanings, tablegen(""))) == (X + by).tolist()


def test_result_types_come_on_request(python, program):
    meanings = python("""
        @meaning("toy.view")
        def view(x, *, result_types):
            return x.reshape(result_types[0].shape).astype(result_types[0].dtype)
    """)
    module = program('%r = "toy.view"(%x) : (T) -> tensor<2x2xi8>', meanings, result="tensor<2x2xi8>")
    assert output(module) == [[1, -2], [3, 4]]


def test_an_operand_can_hold_a_shape(python, program):
    meanings = python('meaning("toy.head")(lambda x, n: x[: n.tolist()[0]])')
    module = program(
        '%r = "toy.head"(%x, %y) : (T, T) -> tensor<?xi32>', meanings, type="tensor<2xi32>", result="tensor<?xi32>"
    )
    assert output(module, [[7, 8], [1, 0]]) == [7]


@pytest.mark.parametrize("attribute", ["alpha = 2.0", 'type = "fast"', 'name = "abs"'])
def test_an_unread_attribute_is_refused(python, tablegen, program, attribute):
    module = program(ADD_NEG.replace("(%y)", f"(%y) {{{attribute}}}"), python(ARITHMETIC))
    with pytest.raises(explorer.InputError, match=f"meanings.py:5 does not read its attribute {attribute}"):
        output(module)
    assert first_check(module, tablegen(RIGHT)).verdict == "unchecked"


@pytest.mark.parametrize(
    ("function", "line", "message"),
    [
        ("(x):\n    return x * missing", 4, "NameError"),
        ("(x):\n    if x > 0:\n        return x", 4, "no truth value"),
        ("(x):\n    exit()", 4, "SystemExit"),
        ("(x):\n    return x.reshape(3)", 4, "cannot be reshaped"),
        ("(x):\n    return x > 0", 2, r"gives bool\[4\], but its type says tensor<4xf32>"),
        ("(x):\n    return x.sum()", 2, r"gives float32\[\], but its type says"),
        ("(x):\n    return x, x", 2, "gives 2 results, but has 1"),
        ("(x):\n    -x", 2, "must return arrays"),
        ("(x, y):\n    return x", 2, "missing a required argument: 'y'"),
        ("(x, *, k):\n    return x", 2, "missing a required.* argument: 'k'"),
    ],
)
@pytest.mark.parametrize("name", ["toy.neg", "toy.copy"])
def test_a_faulty_meaning_is_reported_at_its_line(python, tablegen, program, name, function, line, message):
    meanings = python(f'@meaning("{name}")\ndef faulty{function}')
    with pytest.raises(explorer.InputError, match=message) as raised:
        output(program(f'%r = "{name}"(%x) : U', meanings))
    assert (raised.value.file, raised.value.line) == (str(meanings), line)

    # Whichever side of a step it is on, the rule is neither blamed nor cleared.
    other = "toy.copy" if name == "toy.neg" else "toy.neg"
    module = program(NEG, meanings, python(f'meaning("{other}")(lambda x: x)', "other.py"))
    check = first_check(module, tablegen("def : Pat<(Toy_NegOp $x), (Toy_CopyOp $x)>;"))
    assert check.verdict == "unchecked"
    assert f"meanings.py:{line}" in check.reason


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ('meaning("arith.addf")(lambda a, b: a - b)', 2, "arith.addf is built in"),
        ('meaning("vhlo.add_v1")(lambda a, b: a - b)', 2, "is built in"),
        ('meaning("func.return")(lambda a: a)', 2, "is built in"),
        ('meaning("toy.neg")(lambda x: x)\nmeaning("toy.neg")(lambda x: -x)', 3, "already has a meaning, at .*:2"),
        ("@meaning\ndef neg(x): return -x", 2, "expected the full name of an op"),
        ('meaning("toy.neg")(xp.exp)\nmeaning("toy.neg")(xp.log)', 3, "already has a meaning, at .*meanings.py:2"),
    ],
)
def test_a_bad_definition_is_refused_when_it_is_loaded(python, text, line, message):
    with pytest.raises(explorer.InputError, match=message) as raised:
        load_dialects(python(text))
    assert raised.value.line == line


def test_a_meaning_can_call_another(python, program):
    meanings = python("""
        @meaning("toy.sub toy.minus")
        def sub(a, b):
            return a - b

        meaning("toy.neg")(lambda x: sub(0, x))
    """)
    assert output(program('%n = "toy.neg"(%y) : U\n%r = "toy.minus"(%x, %n) : B', meanings)) == (X + Y).tolist()


@pytest.mark.parametrize(("sizes", "expected"), [("1, 1, 0", X * Y), ("1, 0, 1", X + Y)])
def test_optional_and_variadic_operands_are_told_apart(python, tablegen, program, sizes, expected):
    meanings = python('meaning("toy.norm")(lambda x, scale, biases: sum(biases, x if scale is None else x * scale))')
    op = f'%r = "toy.norm"(%x, %y) <{{operandSegmentSizes = array<i32: {sizes}>}}> : B'
    assert output(program(op, meanings, tablegen(""))) == expected.tolist()


def test_a_custom_op_of_a_graphdef_runs(python):
    graph = """
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "y" op: "Times" input: "x" attr { key: "factor" value { f: 3 } } }
        node { name: "z" op: "Identity" input: "y" }
    """
    meanings = python('meaning("tf.Times")(lambda x, *, factor: x * factor)')
    assert output(explorer.parse(graph, dialects=[meanings]), [X]) == (3 * X).tolist()


def test_a_quantized_op_computes_on_real_numbers(python, program):
    module = program(NEG, python(ARITHMETIC), type="tensor<2x!quant.uniform<i8:f32, 0.5:10>>")
    stored = np.array([13, 4], np.int8)
    assert output(module, [stored, stored]) == [7, 16]


def test_an_op_on_a_memref_is_not_taken_for_a_function(python, tablegen, program):
    module = program(ADD_NEG, python(ARITHMETIC), type="memref<4xf32>")
    assert first_check(module, tablegen(RIGHT)).verdict == "unchecked"


@pytest.mark.parametrize(("result", "verdict"), [("-x", "same"), ("x", "differs"), ("x > 0", "unchecked")])
def test_a_step_on_open_sizes_holds_a_meaning_to_its_types(python, tablegen, program, result, verdict):
    meanings = python(f'meaning("toy.neg")(lambda x: -x)\nmeaning("toy.copy")(lambda x: {result})')
    module = program(NEG, meanings, type="tensor<?xf32>")
    assert first_check(module, tablegen("def : Pat<(Toy_NegOp $x), (Toy_CopyOp $x)>;")).verdict == verdict


@pytest.mark.parametrize(("index", "verdict"), [("i % 4", "edge"), ("abs(i)", "differs"), ("i + 4", "differs")])
def test_a_check_tries_negative_indices_and_traps_out_of_range(python, tablegen, program, index, verdict):
    meanings = python(
        f'meaning("toy.add")(lambda x, i: xp.take(x, i))\nmeaning("toy.sub")(lambda x, i: xp.take(x, {index}))'
    )
    module = program('%r = "toy.add"(%x, %y) : B', meanings, type="tensor<4xi32>")
    assert first_check(module, tablegen("def : Pat<(Toy_AddOp $x, $i), (Toy_SubOp $x, $i)>;")).verdict == verdict


def test_a_meaning_that_takes_an_unknown_default_does_not_run(python, tablegen, program):
    dialects = python('meaning("toy.tile")(lambda x, *, size=100: x + size)'), tablegen("")
    assert output(program('%r = "toy.tile"(%x) {size = 4} : U', *dialects)) == (X + 4).tolist()
    with pytest.raises(explorer.InputError, match="'size', whose default only C"):
        output(program('%r = "toy.tile"(%x) : U', *dialects))
