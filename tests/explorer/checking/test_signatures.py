"""A function is compared with a version of itself that takes and gives its values in other ways."""

import pytest

import explorer
from explorer.checking.subjects.programs import check_entry

ON_TENSORS = """func.func @main(%a: tensor<{n}xi32>{mark}, %b: tensor<{n}xi32>) -> tensor<{n}xi32> {{
  %r = arith.subi %a, %b : tensor<{n}xi32>
  return %r : tensor<{n}xi32>
}}"""
A, B, OUT = "%a: {m}", "%b: {m}", "%out: {m}"
ALLOCATE = "%out = memref.alloc() : {m}"


def on_tensors(n=4, mark=""):
    return ON_TENSORS.format(n=n, mark=mark)


def on_memrefs(arguments, into, n=4, start="", end="", returns=False, op="subi", first=0, layout=""):
    text = f"""func.func @main({", ".join(arguments)}) {"-> {m}" if returns else ""} {{{{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %first = arith.constant {first} : index
      %n = memref.dim %a, %c0 : {{m}}
      {start}
      scf.for %i = %first to %n step %c1 {{{{
        %x = memref.load %a[%i] : {{m}}
        %y = memref.load %b[%i] : {{m}}
        %z = arith.{op} %x, %y : i32
        memref.store %z, {into}[%i] : {{m}}
      }}}}
      {end}
      return {into + " : {m}" if returns else ""}
    }}}}"""
    return text.format(m=f"memref<{n}xi32{layout}>")


def checked(before, after, **options):
    check = check_entry(explorer.parse(before), explorer.parse(after), "main", **options)
    assert not check.is_crash, check.reason
    return check


CONVENTIONS = {
    "returned": {"arguments": [A, B], "into": "%out", "start": ALLOCATE, "returns": True},
    "overwritten": {"arguments": [A, B], "into": "%b", "returns": True},
    "trailing": {"arguments": [A, B, OUT], "into": "%out"},
    "leading": {"arguments": [OUT, A, B], "into": "%out"},
    "strided": {"arguments": [A, B, OUT], "into": "%out", "layout": ", strided<[?], offset: ?>"},
}


@pytest.mark.parametrize("n", [4, 5000], ids=["unrolled", "run"])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_bufferized_function_is_compared(convention, n):
    options = CONVENTIONS[convention] | {"n": n}
    assert checked(on_tensors(n), on_memrefs(**options)).verdict == "same"
    assert checked(on_tensors(n), on_memrefs(**options, op="addi")).verdict == "differs"
    assert checked(on_tensors(n), on_memrefs(**options, first=1)).verdict == "differs"


def test_out_parameter_has_the_size_of_the_result():
    assert checked(on_tensors("?"), on_memrefs([A, B, OUT], "%out", n="?")).verdict == "same"


@pytest.mark.parametrize("into", ["%a", "%b"])
def test_result_that_may_be_left_in_an_argument_is_a_guess(into):
    check = checked(on_tensors(), on_memrefs([A, B], into))
    assert check.verdict == "same" and check.reason.endswith(f"if result 0 is now left in {into}")
    check = checked(on_tensors(), on_memrefs([A, B], into, op="addi"))
    assert check.verdict == "unchecked" and "but only if result 0" in check.reason


def test_returned_argument_may_be_dropped():
    before = on_memrefs([A, B], "%b", returns=True)
    check = checked(before, on_memrefs([A, B], "%b"))
    assert check.verdict == "same" and " if " not in check.reason
    assert checked(before, on_memrefs([A, B], "%b", op="addi")).verdict == "differs"


def test_argument_that_is_not_writable_must_be_kept():
    before = on_tensors(mark=" {bufferization.writable = false}")
    assert checked(before, on_memrefs([A, B], "%b", returns=True)).verdict == "same"
    assert checked(before, on_memrefs([A, B], "%a", returns=True)).verdict == "differs"


@pytest.mark.parametrize("n", [4, 5000], ids=["unrolled", "run"])
@pytest.mark.parametrize("freed", ["%a", "%out"])
def test_bufferized_function_may_free_neither_argument_nor_result(freed, n):
    after = on_memrefs(**CONVENTIONS["returned"], n=n, end=f"memref.dealloc {freed} : {{m}}")
    assert checked(on_tensors(n), after).verdict == "differs"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tensor<4xi32>", "vector<4xi32>"),
        ("tensor<i32>", "i32"),
        ("tensor<1xi32>", "i32"),
        ("tensor<4xui8>", "tensor<4xi8>"),
    ],
)
def test_tensor_may_become_another_value_with_its_bits(old, new):
    def function(type, result):
        return f"func.func @main(%a: {type}, %b: {type}) -> {type} {{ return {result} : {type} }}"

    assert checked(function(old, "%a"), function(new, "%a")).verdict == "same"
    assert checked(function(old, "%a"), function(new, "%b")).verdict == "differs"


def test_entry_may_have_another_name():
    after = on_tensors().replace("@main", "@other")
    assert checked(on_tensors(), after, new_entry="other").verdict == "same"
    assert checked(on_tensors(), after.replace("subi", "addi"), new_entry="other").verdict == "differs"


def test_added_argument_that_is_no_result_is_unchecked():
    assert checked(on_tensors(), on_tensors().replace("%b:", "%c: i32, %b:")).reason == "its arguments have changed"
