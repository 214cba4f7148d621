import random

import pytest

import explorer
import samples
from explorer import InputError
from ir.drr.loader import read_rules
from ir.text.source import Source


@pytest.mark.parametrize(
    ("text", "line", "column", "expected"),
    [
        ('%0 = "x.a"(%nothing) : (i1) -> i1', 1, 12, "nothing defines %nothing"),
        ('"x.a"() {k = 1 j = 2} : () -> ()', 1, 16, "expected ',' or '}', found 'j'"),
        ('"x.a"() : () -> tensor<2xf32', 1, 29, "expected '>'"),
        ('"x.a"() : () -> tensor<2,3xf32>', 1, 17, "expected a type"),
        ('"x.a"() {s = "open} : () -> ()', 1, 14, "expected an attribute value"),
        ("func.func @f(%a: i32) {\n  %0 = arith.addi %a, : i32\n}", 2, 23, "expected an operand after ','"),
        ("func.func @f(%a: i32) {\n  %0 = arith.addi %a %a : i32\n}", 2, 22, "expected ',' between operands"),
        ("func.func @f(%a: i32) {\n  %0 = arith.addi %a, %a\n  return\n}", 2, 25, "expected ':' and the type"),
        ("func.func @f() {\n  return\n", 2, 9, "to close the func.func of line 1"),
        ("hello world", 1, 1, "expected an operation"),
        ('node {\n  name: "a"\n  op "Neg"\n}', 3, 6, "expected ':' or '{' after 'op'"),
        ('node {\n  name: "a\n}', 2, 9, "expected a closing"),
        ('node { name: "a" }', 1, 1, "expected the field 'op'"),
        ("node { name: 3 op: 4 }", 1, 1, "expected a quoted string"),
    ],
)
def test_error_says_where_and_what(text, line, column, expected):
    with pytest.raises(InputError) as caught:
        explorer.parse(text)
    error = caught.value
    assert (error.line, error.column) == (line, column)
    assert expected in error.problem.message
    assert str(error).splitlines()[1:] == [text.split("\n")[line - 1], " " * (column - 1) + "^"]


def test_excerpt_of_a_huge_line_is_short():
    with pytest.raises(InputError) as caught:
        explorer.parse('"x.a"() {k = [' + "1, " * 100_000 + "1)} : () -> ()")
    shown, caret = caught.value.problem.excerpt.split("\n")
    assert len(shown) < 130
    assert shown[len(caret) - 1] == ")"


@pytest.mark.parametrize("text", ['"x.a"() ({' * 500, "node {" * 500, '"x.a"() {k = ' + "[" * 500])
def test_nesting_past_the_limit_is_refused(text):
    with pytest.raises(InputError, match="limit"):
        explorer.parse(text)


def test_short_text_cannot_make_millions_of_values():
    with pytest.raises(InputError, match="limit"):
        explorer.parse('%0:60000 = "x.a"() : () -> ()\n' * 2)


def test_aliases_that_explode_are_refused():
    lines = ["#a0 = [1, 1]"] + [f"#a{k + 1} = [#a{k}, #a{k}, #a{k}, #a{k}]" for k in range(30)]
    with pytest.raises(InputError, match="limit"):
        explorer.parse("\n".join(lines))


def test_bad_part_does_not_hide_the_others_and_keeps_its_line(tmp_path):
    (tmp_path / "parts.mlir").write_text('"x.a"() : () -> ()\n// -----\n???\n// -----\n"x.c"() : () -> ()\n')
    modules = explorer.load(tmp_path / "parts.mlir")
    assert [op.name for op in modules[2].walk()] == ["builtin.module", "x.c"]
    with pytest.raises(InputError) as caught:
        modules[1]
    assert (caught.value.file, caught.value.line) == (str(tmp_path / "parts.mlir"), 3)


@pytest.mark.parametrize("path", samples.programs(), ids=lambda path: path.name)
def test_file_saved_on_windows_reads_the_same(path, tmp_path):
    (tmp_path / "copy.txt").write_bytes(b"\xef\xbb\xbf" + path.read_text().replace("\n", "\r\n").encode())
    assert explorer.load(tmp_path / "copy.txt")[0].to_text() == path.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(samples.FOLDER.glob("*.[mpt]*[rtd]")), ids=lambda path: path.name)
def test_damaged_files_give_only_located_errors(path):
    text, chance, refused = path.read_text(), random.Random(0), 0
    for _ in range(60 if path.suffix == ".td" else 300):
        at, other = chance.randrange(len(text)), chance.randrange(len(text))
        patch = chance.choice(["", chance.choice('(){}<>[]",:%$#@!^='), text[other : other + chance.randrange(20)]])
        damaged = text[:at] + patch + text[at + chance.randrange(12) :]
        try:
            read_rules(Source(damaged)) if path.suffix == ".td" else explorer.parse(damaged).to_text(generic=True)
        except InputError as error:
            refused += 1
            assert error.line >= 1
    assert refused > 10
