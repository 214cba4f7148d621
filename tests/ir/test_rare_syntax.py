"""MLIR that is valid, but that few tools print or few people write."""

import re

import pytest

import explorer
from ir.files.modules import read_module
from ir.text.source import Source


def ops_of(body):
    """Gives the ops of a function, in the order of the text."""
    module = explorer.parse(f"func.func @f(%b: f32, %n: index) {{\n{body}\nreturn\n}}")
    assert not module.problems
    return list(module.walk())[2:-1]


def test_loop_counter_has_a_location_of_its_own():
    loop, use, _ = ops_of('affine.for %i loc("i":1:2) = 0 to %n {\n  x.use %i loc("use")\n} loc("loop")')
    counter = loop.body.arguments[0]
    assert (counter.name, counter.location, loop.location) == ("%i", 'loc("i":1:2)', 'loc("loop")')
    assert ([value.name for value in loop.operands], use.operands, use.location) == (["%n"], [counter], 'loc("use")')


def test_parameters_of_an_unknown_function_keep_their_locations():
    function, _ = ops_of('x.func @g(%p: i32 loc("p"), %q: i1 loc("q")) {\n  x.return %p : i32\n}')
    assert [value.location for value in function.body.arguments] == ['loc("p")', 'loc("q")']


def test_iter_args_of_an_unknown_op_reach_each_of_its_regions():
    loop, first, second = ops_of(
        "%r = x.coiterate iter_args(%a = %b) -> f32\ncase %i {\n  x.yield %a : f32\n}\ncase %j {\n  x.yield %a : f32\n}"
    )
    arguments = [region.blocks[0].arguments for region in loop.regions]
    assert [[value.name for value in listed] for listed in arguments] == [["%a", "%i"], ["%a", "%j"]]
    assert first.operands + second.operands == [listed[0] for listed in arguments]
    assert ([value.name for value in loop.operands], str(second.operands[0].type)) == (["%b"], "f32")


def test_ops_without_their_dialect_are_not_lost():
    ops = ops_of("emitc.func @g(%p: i32) {\n  for %i = %p to %p step %p : i32 {\n  }\n  verbatim %p\n}")
    assert [op.name for op in ops] == ["emitc.func", "emitc.for", "emitc.verbatim"]


@pytest.mark.parametrize("properties", ["42 : i32", '"text"', "[1, 2]", "dense<1> : tensor<i8>", "#x.y<z>"])
def test_properties_that_are_no_dictionary_are_kept(properties):
    text = f'"x.a"() <{properties}> {{k}} : () -> ()'
    assert text in explorer.parse(text).to_text(generic=True)


def test_properties_may_be_an_alias_of_a_dictionary():
    assert explorer.parse('#p = {k = 3}\n"x.a"() <#p> : () -> ()').op.body.first.get("k") == 3


COMMENTED = """
%0:2 = "x.a" ( %b ) <{ p = 1 : i32 }> { d = dense< [ [ 1 , 2 ] , [ 3 , 4 ] ] > : tensor<2x2xi8> } : ( f32 ) -> ( f32 , i1 )
%1 = arith.constant dense< [ 1.5 , -2.0 ] > : tensor<2xf32>
%2 = arith.addf %0#0 , %b : f32 loc( "sum" )
"""


def test_comment_may_follow_any_token_directly():
    for gap in re.finditer(" ", COMMENTED):
        first, constant, total = ops_of(f'{COMMENTED[: gap.start()]}// 9 ) " %q > {{\n{COMMENTED[gap.end() :]}')
        assert (first.get("d").tolist(), constant.get("value").tolist()) == ([[1, 2], [3, 4]], [1.5, -2])
        assert [value.name for value in total.operands] == ["%0#0", "%b"]


def test_slashes_in_a_string_or_a_dialect_attribute_start_no_comment():
    text = '"x.a"() {s = "a // b", u = #x.uri<file://a<b>>} : () -> () // c'
    module = explorer.parse(text)
    assert [attribute.text for attribute in module.op.body.first.attributes.values()] == [
        '"a // b"',
        "#x.uri<file://a<b>>",
    ]
    assert module.to_text() == text


def test_salvage_goes_on_after_a_wrong_bracket():
    module = read_module(Source('%0 = "x.a"() {k = [1)} : () -> i1\n%1 = "x.b"() : () -> i1\n'), recover=True)
    assert ([op.name for op in module.op.body], len(module.problems)) == (["x.a", "x.b"], 1)


def test_regions_of_unknown_ops_meet_the_limit_before_the_stack_ends():
    with pytest.raises(explorer.InputError, match="100 levels"):
        explorer.parse("%x = x.a\n" + "x.b %x {\n" * 500)


DUMP = """// -----// IR Dump After CSE (cse) //----- //
module {
  func.func @f() {
    x.a {s = "a\xa0b"}
    return
  }
}

"""


@pytest.mark.parametrize(
    "second", [DUMP.replace(" ", "\xa0"), DUMP.replace("//\n", "// this one is wrong\n")], ids=["no-break", "note"]
)
def test_log_that_was_pasted_or_annotated_loses_no_dump(tmp_path, second):
    (tmp_path / "passes.log").write_text(DUMP + second, encoding="utf-8")
    _, module = explorer.load(tmp_path / "passes.log")
    assert (module.name, [op.get("s") for op in module.walk()]) == ("After CSE (cse)", [None, None, "a\xa0b", None])
