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
