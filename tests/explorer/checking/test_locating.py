"""Tests that the op at which two versions diverge is named, and no other."""

import explorer
from explorer.checking.locating import Divergence, first_divergence
from explorer.checking.subjects.programs import check_entry


def located(before: str, after: str) -> Divergence | None:
    old, new = explorer.parse(before), explorer.parse(after)
    check = check_entry(old, new, "main")
    assert check.verdict == "differs", check.reason
    return first_divergence(old, new, "main", check)


def planted(text: str, right: str, wrong: str) -> str:
    assert right in text
    return text.replace(right, wrong, 1)


CHAIN = """
func.func @main(%x: tensor<4x8xf32>, %y: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %0 = stablehlo.multiply %x, %y : tensor<4x8xf32>
  %1 = stablehlo.subtract %0, %y : tensor<4x8xf32>
  %2 = stablehlo.tanh %1 : tensor<4x8xf32>
  %3 = stablehlo.add %2, %x : tensor<4x8xf32>
  return %3 : tensor<4x8xf32>
}
"""


def test_the_first_wrong_op_is_named_with_both_values() -> None:
    found = located(CHAIN, planted(CHAIN, "subtract %0, %y", "subtract %y, %0"))
    assert (found.before.name, found.after.name, found.region) == ("%1", "%1", ())
    assert (found.op_before, found.op_after) == (found.before.producer, found.after.producer)
    before, after = found.values
    assert before[found.element] == -after[found.element] != 0
    assert str(found).startswith("%1 = stablehlo.subtract is the first to diverge: %1[")


def test_an_op_in_a_callee_is_named_with_its_call() -> None:
    callee = CHAIN.replace("func.func @main", "func.func private @layer")
    caller = """func.func @main(%x: T, %y: T) -> T {
      %first = call @layer(%x, %y) : (T, T) -> T
      %second = call @layer(%first, %y) : (T, T) -> T
      return %second : T
    }""".replace("T", "tensor<4x8xf32>")
    found = located(caller + callee, caller + planted(callee, "tanh", "sine"))
    assert str(found).startswith("%2 = stablehlo.sine is the first to diverge, in the call %first: ")


FUSED = """
#id = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<4x8xf32>, %y: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%y : tensor<4x8xf32>) outs(%x : tensor<4x8xf32>) {
  ^bb0(%b: f32, %a: f32):
    %one = arith.constant 1.0 : f32
    %less = arith.subf %a, %one : f32
    %factored = arith.mulf %less, %b : f32
    %squashed = math.tanh %factored : f32
    %sum = arith.addf %squashed, %a : f32
    linalg.yield %sum : f32
  } -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}
"""


def test_rounding_before_the_fault_is_not_blamed_across_a_lowering() -> None:
    found = located(CHAIN, planted(FUSED, "math.tanh", "math.sin"))
    assert (found.op_before.name, found.op_after.name, found.region) == ("stablehlo.tanh", "math.sin", ())


def test_ops_with_no_counterpart_are_blamed_together() -> None:
    found = located(CHAIN, planted(FUSED, "arith.subf", "arith.addf"))
    assert [op.results[0].name for op in found.region] == ["%less", "%factored"]
    assert (found.before.name, found.after.name) == ("%1", "%factored")


LOOPS = """
func.func @main(%xs: memref<12xf32>) -> memref<12xf32> {
  %zero = arith.constant 0.0 : f32
  %ts = memref.alloc() : memref<12xf32>
  %ys = memref.alloc() : memref<12xf32>
  linalg.fill ins(%zero : f32) outs(%ys : memref<12xf32>)
  affine.for %i = 0 to 12 {
    %x = affine.load %xs[%i] : memref<12xf32>
    %sine = math.sin %x : f32
    %is_nan = arith.cmpf uno, %x, %x : f32
    %chosen = arith.select %is_nan, %x, %sine : f32
    %t = arith.addf %chosen, %x : f32
    affine.store %t, %ts[%i] : memref<12xf32>
  }
  affine.for %j = 0 to 12 {
    %t = affine.load %ts[%j] : memref<12xf32>
    %y = affine.load %ys[%j] : memref<12xf32>
    %sum = arith.addf %t, %y : f32
    affine.store %sum, %ys[%j] : memref<12xf32>
  }
  return %ys : memref<12xf32>
}
"""


def test_a_value_that_the_original_has_elsewhere_is_still_wrong_in_a_loop() -> None:
    found = located(LOOPS, planted(LOOPS, "%x, %sine :", "%sine, %x :"))
    assert (found.after.name, found.region) == ("%chosen", ())
    assert " of affine.for: " in str(found)


def test_a_wrong_bound_is_put_down_to_its_loop() -> None:
    found = located(LOOPS, planted(LOOPS, "%j = 0", "%j = 1"))
    assert (found.op_after.name, found.after.name, found.element) == ("affine.for", "%ys", (0,))
    assert found.op_after.body.arguments[0].name == "%j"


def test_a_read_of_undefined_data_is_named_though_it_gives_the_right_number() -> None:
    found = located(LOOPS, planted(LOOPS, "linalg.fill", "// linalg.fill"))
    loop = found.op_after if found.op_after.regions else found.op_after.parent
    assert loop.body.arguments[0].name == "%j"


def test_an_op_that_fails_is_named() -> None:
    found = located(LOOPS, planted(LOOPS, "%ts[%j]", "%ts[%j + 1]"))
    assert (found.op_after.name, found.values) == ("affine.load", None)
    assert "out of range" in str(found)


def test_nothing_is_named_for_a_check_that_does_not_differ() -> None:
    old, new = explorer.parse(CHAIN), explorer.parse(FUSED)
    assert first_divergence(old, new, "main", check_entry(old, new, "main")) is None


def test_a_constant_that_is_only_returned_is_named() -> None:
    text = "func.func @main() -> f32 {\n%c = arith.constant 2.0 : f32\nreturn %c : f32\n}"
    assert str(located(text, planted(text, "2.0", "3.0"))).startswith("%c = arith.constant is the first to diverge")


def test_an_offset_into_a_strided_buffer_is_not_given_as_an_index() -> None:
    text = """func.func @main(%xs: T) {
      affine.for %i = 0 to 2 {
        affine.for %j = 0 to 3 {
          %x = affine.load %xs[%i, %j] : T
          %y = arith.negf %x : f32
          affine.store %y, %xs[%i, %j] : T
        }
      }
      return
    }""".replace("T", "memref<2x3xf32, strided<[?, ?], offset: ?>>")
    assert "the storage of %xs[" in str(located(text, planted(text, "0 to 3", "0 to 2")))
