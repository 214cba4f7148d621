"""Checks of changes to structured ops, whose bodies are lowered on one element and applied to all."""

import pytest

import explorer

ROWS = "affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>"
COLUMNS = "affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>"


def function(*lines, element="f32"):
    body = "\n".join(lines).replace("SQUARE", "tensor<3x3xT>").replace("ROW", "tensor<3xT>")
    text = f"func.func @main(%m: tensor<3x3xT>, %v: tensor<3xT>) -> tensor<3xT> {{\n{body}\nreturn %r : tensor<3xT>\n}}"
    return text.replace("xT", f"x{element}").replace(": T", f": {element}")


def reduction(*body, maps=ROWS, output="%v"):
    return "\n".join(
        [
            f'%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}',
            f"ins(%m : SQUARE) outs({output} : ROW) {{ ^bb0(%a: T, %b: T):",
            *body,
            "linalg.yield %c : T } -> ROW",
        ]
    )


SUM = "%c = arith.addf %a, %b : T"
EMPTY = "%e = tensor.empty() : ROW"
ZEROS = [EMPTY, "%zero = arith.constant 0.0 : T", "%z = linalg.fill ins(%zero : T) outs(%e : ROW) -> ROW"]
NAMED_SUM = "%r = linalg.reduce {arith.addf} ins(%m : SQUARE) outs(%v : ROW) dimensions = [1]"


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([reduction(SUM)], "same"),
        ([*ZEROS, reduction(SUM, output="%z").replace("%r =", "%s ="), "%r = arith.addf %s, %v : ROW"], "same"),
        ([reduction(SUM, maps=COLUMNS)], "differs"),
        ([*ZEROS, reduction(SUM, output="%z")], "differs"),
        ([reduction("%c = arith.subf %a, %b : T")], "differs"),
    ],
)
def test_sum_of_rows(check_pass, after, verdict):
    assert check_pass(function(NAMED_SUM), function(*after)).verdict == verdict


def test_dropping_a_zero_fill_reads_elements_that_have_no_value(check_pass):
    check = check_pass(function(*ZEROS, reduction(SUM, output="%z")), function(EMPTY, reduction(SUM, output="%e")))
    assert check.verdict == "differs" and "tensor.empty" in check.reason


HALVES = [
    "%head = tensor.extract_slice %v[0] [2] [1] : ROW to tensor<2xT>",
    "%tail = tensor.extract_slice %v[2] [1] [1] : ROW to tensor<1xT>",
    "%s = tensor.insert_slice %head into %e[0] [2] [1] : tensor<2xT> into ROW",
]


@pytest.mark.parametrize(("offset", "verdict"), [(2, "same"), (1, "differs")])
def test_slices_that_cover_an_empty_tensor_leave_no_poison(check_pass, offset, verdict):
    last = f"%r = tensor.insert_slice %tail into %s[{offset}] [1] [1] : tensor<1xT> into ROW"
    copy = "%r = linalg.copy ins(%v : ROW) outs(%e : ROW) -> ROW"
    assert check_pass(function(EMPTY, copy), function(EMPTY, *HALVES, last)).verdict == verdict


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (["%c = arith.addi %a, %b overflow<nsw> : T"], "nsw"),
        (["%d = arith.divsi %a, %a : T", "%c = arith.addi %a, %b : T"], "divides by zero"),
        (["%d = arith.divsi %b, %b : T", "%c = arith.addi %a, %b : T"], "divides by zero"),
    ],
)
def test_poison_and_traps_of_a_body_count(check_pass, body, reason):
    before = function(reduction("%c = arith.addi %a, %b : T"), element="i8")
    check = check_pass(before, function(reduction(*body), element="i8"))
    assert check.verdict == "differs" and reason in check.reason


def test_rounding_mode_in_a_body_counts(check_pass):
    def rounded(mode):
        narrow = f"%h = arith.truncf %a {mode} : f32 to f16"
        return function(reduction(narrow, "%c = arith.extf %h : f16 to f32"))

    assert check_pass(rounded("upward"), rounded("downward")).verdict == "differs"


def test_step_inside_a_body_is_checked_beside_a_loop_index():
    casts = [f"%{name} = arith.index_cast %i : index to i8" for name in ("p", "q")]
    text = function(reduction("%i = linalg.index 1 : index", *casts, "%c = arith.addi %p, %q : T"), element="i8")
    trace = explorer.rewrite(explorer.parse(text), explorer.load_rules("canonicalize"), check=True)
    assert [step.verdict for step in trace.steps] == ["same"]


def test_alias_may_have_several_lines(write_log):
    generic = """#trait = {
  indexing_maps = [affine_map<(i) -> (i)>],
  iterator_types = ["parallel"]
}
func.func @main(%m: memref<2xi32>, %x: i32) {
  linalg.generic #trait outs(%m : memref<2xi32>) {
  ^bb0(%old: i32):
    linalg.yield %x : i32
  }
  return
}"""
    timeline = explorer.passes(write_log(generic, generic.replace("yield %x", "yield %old")))
    assert timeline.first_difference() is timeline.passes[1]


@pytest.mark.parametrize(("row", "verdict"), [(1, "same"), (2, "differs")])
def test_sizes_are_found_in_the_types_of_the_replacement(check_pass, row, verdict):
    header = "func.func @main(%part: tensor<?x?xi32>, %whole: tensor<?x?xi32>) -> tensor<?x?xi32> {"
    before = """%c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %r = tensor.insert_slice %part into %whole[1, 3] [%c7, %c1] [1, 1] : tensor<?x?xi32> into tensor<?x?xi32>"""
    after = f"""%p = tensor.cast %part : tensor<?x?xi32> to tensor<7x1xi32>
      %r = tensor.insert_slice %p into %whole[{row}, 3] [7, 1] [1, 1] : tensor<7x1xi32> into tensor<?x?xi32>"""
    check = check_pass(*(f"{header}\n{body}\nreturn %r : tensor<?x?xi32>\n}}" for body in (before, after)))
    assert check.verdict == verdict
