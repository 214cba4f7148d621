"""The custom syntax of linalg, with the bodies that it implies, held to MLIR's own parser."""

import re

import pytest

import explorer
from ir.text.source import InputError
from tests.ir.test_dialects import real_generic
from tests.kernels.op_cases import case_files

OTHER_FORMS = """
#identity = affine_map<(i) -> (i)>
#trait = {indexing_maps = [#identity, #identity], iterator_types = ["parallel"], doc = "a copy"}
func.func @f(%m: memref<4xf32>, %t: tensor<4xf32>, %s: tensor<f32>, %h: tensor<4xf16>, %n: tensor<4xindex>,
             %i: tensor<4xi32>, %z: tensor<4xcomplex<f32>>, %w: tensor<4xcomplex<f64>>, %x: f32) {
  linalg.generic #trait ins(%m : memref<4xf32>) outs(%m : memref<4xf32>) attrs = {note} {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  linalg.fill {note} ins(%x : f32) outs(%m : memref<4xf32>)
  linalg.map {math.exp} ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
  %0 = linalg.map ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) {note} (%a: f32, %b: f32) { linalg.yield %x : f32 }
  %1 = linalg.reduce {arith.subf {fastmath = #arith.fastmath<fast>}} ins(%t : tensor<4xf32>) outs(%s : tensor<f32>) dimensions = [0] {note}
  %2:2 = linalg.reduce ins(%t, %t : tensor<4xf32>, tensor<4xf32>) outs(%s, %s : tensor<f32>, tensor<f32>) dimensions = [0]
    (%a: f32, %b: f32, %c: f32, %d: f32) { linalg.yield %b, %c : f32, f32 }
  %3 = linalg.copy ins(%t : tensor<4xf32>) outs(%h : tensor<4xf16>) -> tensor<4xf16>
  %4 = linalg.copy ins(%n : tensor<4xindex>) outs(%i : tensor<4xi32>) -> tensor<4xi32>
  %5 = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%h : tensor<4xf16>) outs(%i : tensor<4xi32>) -> tensor<4xi32>
  %6 = linalg.copy ins(%z : tensor<4xcomplex<f32>>) outs(%w : tensor<4xcomplex<f64>>) -> tensor<4xcomplex<f64>>
  %7 = linalg.copy ins(%i : tensor<4xi32>) outs(%z : tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  %8 = linalg.div ins(%z, %z : tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>>) outs(%z : tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}
"""


def test_real_parser_reads_our_generic_form_as_it_reads_the_original():
    cases = case_files.read(case_files.FOLDER / "linalg.mlir")
    text = OTHER_FORMS + "\n".join(case.text.replace("@main", f"@case{k}") for k, case in enumerate(cases))
    module = explorer.parse(text)
    assert not module.problems
    assert [op.name for op in module.walk() if op.is_opaque] == []
    assert real_generic(module.to_text(generic=True)) == real_generic(text)


def in_function(line):
    return f"func.func @f(%t: tensor<4xf32>, %p: tensor<4xi1>) {{\n{line}\nreturn\n}}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "%0 = linalg.add ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>",
            "cannot apply add to f32",
        ),
        ("%0 = linalg.dot ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>", "cannot take 1 inputs"),
        ("linalg.sub ins(%p, %p : tensor<4xi1>, tensor<4xi1>) outs(%p : tensor<4xi1>)", "cannot apply sub to i1, i1"),
        ("linalg.copy outs(%t : tensor<4xf32>)", "needs an input and an output"),
    ],
)
def test_named_op_with_no_body_for_its_operands_is_kept_as_a_problem(line, message):
    (problem,) = explorer.parse(in_function(line)).problems
    assert message in problem.message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("linalg.fill -> tensor<4xf32>", "'ins' or 'outs'"),
        ("linalg.generic #missing outs(%t : tensor<4xf32>) {}", "a dictionary of attributes"),
        ("linalg.transpose ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) permutation = [x]", "an axis"),
        ("linalg.map outs(%t : tensor<4xf32>)", "the body's arguments"),
    ],
)
def test_bad_syntax_is_named(line, message):
    with pytest.raises(InputError, match=re.escape(message)):
        explorer.parse(in_function(line))
