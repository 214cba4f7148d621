import pytest

from explorer import InputError
from ir.tablegen.records import RecordKeeper, TableGenScope
from ir.tablegen.statements import evaluate
from ir.text.source import Source


def defs(text, name="<text>"):
    scope = TableGenScope(RecordKeeper())
    evaluate(Source(text, name), scope)
    return scope.records.defs


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ('"a" # 1 # "b" "c"', "a1bc"),
        ("!foldl(0, [1, 2, 3], sum, x, !add(sum, !mul(x, x)))", 14),
        ("!filter(x, !range(6), !eq(!and(x, 1), 0))", [0, 2, 4]),
        ('!cond(!lt(2, 1): "no", true: "yes")', "yes"),
        ('!interleave(!foreach(x, ["a", "b"], !toupper(x)), "+")', "A+B"),
        ("[1, 2][1]", 2),
        ("[1, 2, 3, 4][3...2, 0]", [4, 3, 1]),
        ("[1, 2][0,]", [1]),
        ("!div(9007199254740993, -1)", -9007199254740993),
        ('!getdagarg(!setdagarg((R 1:$a), "a", 2), 0)', 2),
        ("[{ code; }]", " code; "),
    ],
)
def test_values(expression, value):
    assert defs(f"def R {{ int field = {expression}; }}")["R"].get("field") == value


@pytest.mark.parametrize(
    ("text", "pattern", "matches"),
    [
        ("abc", "b", True),
        ("abc", "^b", False),
        ("a1", "^[[:alpha:]][[:digit:]]$", True),
        ("d", r"\\d", True),
        (r"a\n", "a$", False),
        (r"a\nb", "a.b", True),
        (r"\\", r"[\\]", True),
        ("]-", "^[]a][a-]$", True),
        ("b", "[^a-c]", False),
        ("aa", "^a{2}$", True),
        ("aaa", "^a{1,2}$", False),
        ("aaa", "^a{2,}()$", True),
        ("aa", "a{,2}", False),
        ("abcab", "^(ab|c)+x?$", True),
        ("a" * 60, "(a*)*b", False),
    ],
)
def test_match_takes_a_posix_expression(text, pattern, matches):
    assert defs(f'def R {{ bit field = !match("{text}", "{pattern}"); }}')["R"].get("field") is matches


@pytest.mark.parametrize("pattern", ["", "a|", "a**", "a{2,1}", "*a", "a)", "(a", "[]", "[b-a]", r"(a)\\1", "[[:<:]]"])
def test_match_refuses_an_expression_that_it_cannot_match(pattern):
    with pytest.raises(InputError, match=r"1:12: .*!match cannot take"):
        defs(f'defvar x = !match("aa", "{pattern}");')


def test_instances_can_be_chosen_by_name():
    found = defs('class C; def Ab : C; def Ba : C; def Ac; def R { list<C> all = !instances<C>("^A"); }')
    assert found["R"].get("all") == [found["Ab"]]


def test_a_field_hides_a_template_argument_once_its_class_has_it():
    found = defs("""
      class Base { int a = 1; }
      class Copy<int n> { int b = n; }
      class Inherited<int a> : Base { int b = a; }
      class Passed<int a> : Base, Copy<a>;
      class Unrelated<int a> { int b = a; }
      class Later<int a> { int b = a; int a = 7; int c = a; }
      def A : Inherited<5>; def B : Passed<5>; def C : Base, Unrelated<5>; def D : Later<5>;""")
    assert [record.get("b") for record in found.values()] == [1, 1, 5, 5]
    assert found["D"].get("c") == 7


def test_a_later_let_reaches_earlier_fields():
    found = defs("""
      class Base<int n = 2> { int size = n; int twice = !mul(size, 2); }
      def A : Base; def B : Base<5>; def C : Base { let size = 7; }
      let size = 9 in def D : Base;""")
    assert [record.get("twice") for record in found.values()] == [4, 10, 14, 18]


def test_multiclass_foreach_and_if_name_their_records():
    found = defs("""
      multiclass Pair<int n> { def _low; if !gt(n, 1) then def NAME # _high; }
      foreach i = 1...2 in defm P#i : Pair<i>;""")
    assert list(found) == ["P1_low", "P2_low", "P2_high"]


def test_preprocessor_and_includes(tmp_path):
    (tmp_path / "base.td").write_text("#ifndef BASE\n#define BASE\ndef FromBase;\n#endif\n")
    text = 'include "base.td"\ninclude "absent.td"\n#ifdef BASE\ndef Yes;\n#else\ndef No;\n#endif\n'
    assert list(defs(text, str(tmp_path / "main.td"))) == ["FromBase", "Yes"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("class Loop : Loop; def X : Loop;", "without end"),
        ("def X; def X;", "already defined"),
        ("defvar x = !listsplat(0, 99999999999);", "limit"),
        ("class C<int n>; def X : C;", "argument 'n'"),
        ('assert !eq(1, 2), "one is " # 1;', "assertion failed: one is 1"),
        ('class C { int n = 1; assert !lt(n, 2), "too big"; } def X : C { let n = 2; }', "too big"),
        ('class C<int n> { assert n, "zero"; } defvar x = C<0>;', "zero"),
    ],
)
def test_errors(text, expected):
    with pytest.raises(InputError, match=expected):
        defs(text)


def test_an_assertion_waits_for_lets_and_is_skipped_if_it_rests_on_an_undefined_name():
    found = defs("""
      class C<Kind kind> { int n = 0; assert n, "zero"; assert !isa<Kind>(kind), "no kind"; }
      def A : C<Absent>; class Kind; def K : Kind; def B : C<K> { let n = 1; }""")
    assert list(found) == ["A", "K", "B"]


def test_a_name_in_a_let_may_start_with_in():
    assert defs("class C { int inferType = 0; } let inferType = 1 in { def A : C; }")["A"].get("inferType") == 1


def test_a_let_changes_a_field_that_a_superclass_has_read():
    found = defs('class A { string s = "a"; } class B<string t>; def X : A, B<s> { let s = "b"; }')
    assert found["X"].get("s") == "b"


def test_defm_adds_its_classes_to_each_record():
    found = defs("class Tag<int n> { int tag = n; } multiclass M { def a; def b; } defm X : M, Tag<3>;")
    assert [record.get("tag") for record in found.values()] == [3, 3]
