"""Holds the checks of dispatches whose sizes come from push constants."""

import pytest

import explorer
from explorer.checking.subjects.normalized import check_cases
from explorer.checking.verdict import Check
from explorer.normalizing import Program
from iree_plugin.choices import choices
from iree_plugin.push_constants import Usage
from tests.iree_plugin.test_iree import LAYOUT, check

ROWS = "memref<?xf32>"
MARK = "iree_tensor_ext.dispatch.workload.ordinal"
SECOND_SIZE = f"""%other = hal.interface.constant.load {LAYOUT} ordinal(2) : i32
  %m = arith.index_castui %other : i32 to index"""


def dispatch(body):
    """Returns a dispatch that has `%n` elements in each of two bindings."""
    return f"""func.func @main() {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : i64
  %low = hal.interface.constant.load {LAYOUT} ordinal(0) : i32
  %high = hal.interface.constant.load {LAYOUT} ordinal(1) : i32
  %wide_low = arith.extui %low : i32 to i64
  %wide_high = arith.extui %high : i32 to i64
  %shifted = arith.shli %wide_high, %c32 : i64
  %joined = arith.ori %wide_low, %shifted : i64
  %size = arith.index_castui %joined : i64 to index
  %assumed = util.assume.int %size<umin = 0> : index
  %n = {MARK} %assumed, 0 : index
  %in = hal.interface.binding.subspan {LAYOUT} binding(0) : {ROWS}{{%n}}
  %out = hal.interface.binding.subspan {LAYOUT} binding(1) : {ROWS}{{%n}}
  {body}
  return
}}"""


def negating(start, end):
    return f"""scf.for %i = {start} to {end} step %c1 {{
    %x = memref.load %in[%i] : {ROWS}
    %y = arith.negf %x : f32
    memref.store %y, %out[%i] : {ROWS}
  }}"""


TILE = f"""%end = affine.min affine_map<(d0)[s0] -> (d0 + 128, s0)>(%start)[%n]
  {negating("%start", "%end")}"""
WHOLE = dispatch(negating("%c0", "%n"))
TILED = dispatch(f"""scf.forall (%start) = (0) to (%n) step (128) {{
  {TILE}
  }} {{mapping = [#iree_codegen.workgroup_mapping<x>]}}""")
DISTRIBUTED = dispatch(f"""%id = hal.interface.workgroup.id[0] : index
  %start = affine.apply affine_map<()[s0] -> (s0 * 128)>()[%id]
  {TILE}
  %count = affine.apply affine_map<()[s0] -> (s0 ceildiv 128)>()[%n]
  iree_codegen.workgroup_count_hint(%count)""")


@pytest.mark.parametrize("after", [TILED, DISTRIBUTED], ids=["tiled", "distributed"])
def test_a_size_passes_the_largest_tile(after):
    found = check(WHOLE, after)
    assert (found.verdict, "[131, 0]" in found.reason) == ("same", True)


@pytest.mark.parametrize(
    ("after", "right", "wrong"),
    [
        (TILED, "step (128)", "step (256)"),
        (DISTRIBUTED, "s0 * 128", "s0 * 129"),
        (DISTRIBUTED, "s0 * 128", "s0 * 127"),
        (DISTRIBUTED, "id[0]", "id[1]"),
        (DISTRIBUTED, "ceildiv 128", "ceildiv 256"),
    ],
    ids=["step", "gap", "overlap", "axis", "count"],
)
def test_a_fault_in_the_second_workgroup_differs(after, right, wrong):
    assert check(WHOLE, after.replace(right, wrong)).verdict == "differs"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("castui %joined", "castui %wide_low"), ("constant 32", "constant 31"), ("ori %wide_low", "addi %wide_low")],
)
def test_a_high_half_may_change_only_if_the_size_fits_the_low_one(right, wrong):
    found = check(WHOLE, WHOLE.replace(right, wrong))
    assert (found.verdict, "high half" in found.reason) == ("unchecked", True)
    small = WHOLE.replace("umin = 0", "umax = 1000")
    assert check(small, small.replace(right, wrong)).verdict == "same"


def test_the_high_half_of_plain_data_is_an_input():
    head, _, _ = WHOLE.partition("%size =")
    text = f"""{head}
      %out = hal.interface.binding.subspan {LAYOUT} binding(0) : memref<i64>
      memref.store %joined, %out[] : memref<i64>
      return
    }}"""
    assert check(text, text.replace("store %joined", "store %wide_low")).verdict == "differs"


def test_a_workload_that_is_now_another_size_is_unchecked():
    text = dispatch(f"{SECOND_SIZE}\n%marked = {MARK} %m, 1 : index\n{negating('%c0', '%n')}")
    found = check(text, text.replace("%assumed, 0", "%assumed, 1").replace("%m, 1", "%m, 0"))
    assert (found.verdict, "workload" in found.reason) == ("unchecked", True)


def test_sizes_that_must_agree_grow_together():
    copy = f"memref.copy %in, %out : {ROWS} to {ROWS}"
    text = dispatch(copy).replace("%out =", f"{SECOND_SIZE}\n%out =")
    text = text.replace(f"(1) : {ROWS}{{%n}}", f"(1) : {ROWS}{{%m}}")
    looped = text.replace(copy, negating("%c0", "%n"))
    assert check(text, looped.replace("store %y", "store %x")).verdict == "same"
    assert check(text, looped).verdict == "differs"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("umin = 0", "umax = 100000", "unchecked"),
        ("umax = 200000", "umax = 100000", "unchecked"),
        ("umin = 0", "umin = 1", "unchecked"),
        ("umax = 100000, udiv = 4", "umax = 200000, udiv = 2", "same"),
    ],
)
def test_an_assumption_must_follow_from_the_earlier_one(old, new, verdict):
    assert check(WHOLE.replace("umin = 0", old), WHOLE.replace("umin = 0", new)).verdict == verdict


def test_one_size_that_cannot_be_checked_leaves_the_change_unchecked():
    outcomes = iter([Check("same", "equal"), Check("unchecked", "it is too slow"), Check("same", "equal")])
    versions = [Program(explorer.parse(text), "main") for text in (WHOLE, TILED)]
    found = check_cases(versions, lambda *_: next(outcomes))
    assert found == Check("unchecked", "it is too slow, with push constants [131, 0]")


def test_the_three_sizes_of_a_matmul_pass_a_vector_at_once():
    cases = choices({ordinal: Usage(is_index=True) for ordinal in range(3)}, tile=64, runs=lambda _: True)
    assert any(all(size > 32 and size % 8 for size in case.values()) for case in cases)


def test_a_loop_that_some_sizes_skip_is_checked_at_the_others():
    split = "%left = arith.remui %n, %c8 : index\n%split = arith.subi %n, %left : index"
    vectors = f"""scf.for %j = %c0 to %split step %c8 {{
      %v = vector.load %in[%j] : {ROWS}, vector<8xf32>
      %w = arith.negf %v : vector<8xf32>
      vector.store %w, %out[%j] : {ROWS}, vector<8xf32>
    }}"""
    rest = f"%has_rest = arith.cmpi slt, %split, %n : index\nscf.if %has_rest {{ {negating('%split', '%n')} }}"
    peeled = dispatch(f"%c8 = arith.constant 8 : index\n{split}\n{vectors}\n{rest}")
    assert check(WHOLE, peeled).verdict == "same"
    assert check(WHOLE, peeled.replace("store %w", "store %v")).verdict == "differs"
