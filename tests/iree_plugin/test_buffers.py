"""Holds the checks of a dispatch's buffers: what it promises of its bindings, its stack, and the bits of its NaNs."""

import pytest

from tests.iree_plugin.test_iree import CONFIG, DISTRIBUTED, LAYOUT, ON_TENSORS, STRIDED, check

ALIGNED = DISTRIBUTED.replace("binding(0)", "binding(0) alignment(128)")
IN_PLACE = f"""func.func @main() {{
  %c0 = arith.constant 0 : index
  %io = hal.interface.binding.subspan {LAYOUT} binding(0) : memref<4xf32>
  %x = vector.load %io[%c0] : memref<4xf32>, vector<4xf32>
  %y = arith.negf %x : vector<4xf32>
  vector.store %y, %io[%c0] : memref<4xf32>, vector<4xf32>
  return
}}"""


@pytest.mark.parametrize(
    ("before", "right", "wrong", "reason"),
    [
        (DISTRIBUTED, "binding(1)", "binding(1) flags(ReadOnly)", "now readonly"),
        (ON_TENSORS, "<writeonly", "<readonly", "now readonly"),
        (ON_TENSORS, "<readonly", "<writeonly", "now writeonly"),
        (ON_TENSORS, "alignment(64)", "alignment(128)", "more aligned"),
    ],
    ids=["flag", "readonly", "writeonly", "alignment"],
)
def test_a_new_promise_about_a_binding_is_unchecked(before, right, wrong, reason):
    found = check(before, before.replace(right, wrong))
    assert (found.verdict, reason in found.reason) == ("unchecked", True), found.reason


@pytest.mark.parametrize(("alignment", "verdict"), [(64, "same"), (128, "unchecked")])
def test_an_assumed_alignment_must_follow_from_the_binding_and_its_offset(alignment, verdict):
    assumed = ALIGNED.replace("%id =", f"%a = memref.assume_alignment %in, {alignment} : {STRIDED}\n%id =")
    assert check(ALIGNED, assumed).verdict == verdict


@pytest.mark.parametrize(("count", "verdict"), [(0, "differs"), (1, "same"), (2, "differs")])
def test_each_workgroup_runs_even_if_it_does_not_ask_which_it_is(count, verdict):
    hinted = IN_PLACE.replace("  return", f"iree_codegen.workgroup_count_hint({count})\nreturn")
    configured = f"{IN_PLACE}\n{CONFIG.replace('constant 4', f'constant {count}')}"
    assert [check(IN_PLACE, after).verdict for after in (hinted, configured)] == [verdict, verdict]


def test_each_workgroup_has_its_own_stack():
    alloca = "%stack = memref.alloca() : memref<f32>"
    text = f"""func.func @main() {{
      %io = hal.interface.binding.subspan {LAYOUT} binding(0) : memref<4xf32>
      scf.forall (%i) in (4) {{
        {alloca}
        %x = memref.load %io[%i] : memref<4xf32>
        memref.store %x, %stack[] : memref<f32>
        %y = memref.load %stack[] : memref<f32>
        %z = arith.negf %y : f32
        memref.store %z, %io[%i] : memref<4xf32>
      }} {{mapping = [#iree_codegen.workgroup_mapping<x>]}}
      return
    }}"""
    hoisted = text.replace(alloca, "").replace("scf.forall", f"{alloca}\nscf.forall")
    assert check(text, hoisted).verdict == "same"
    assert check(text, hoisted.replace("memref.store %x, %stack[] : memref<f32>", "")).verdict == "differs"


def test_the_bits_of_a_nan_may_change():
    text = f"""func.func @main() {{
      %io = hal.interface.binding.subspan {LAYOUT} binding(0) : memref<512xi16>
      %c0 = arith.constant 0 : index
      %bits = vector.load %io[%c0] : memref<512xi16>, vector<512xi16>
      %x = arith.bitcast %bits : vector<512xi16> to vector<512xbf16>
      %y = arith.addf %x, %x : vector<512xbf16>
      %exact = arith.bitcast %y : vector<512xbf16> to vector<512xi16>
      %quiet = arith.constant dense<0x7FC1> : vector<512xi16>
      %is_nan = arith.cmpf une, %y, %y : vector<512xbf16>
      %canonical = arith.select %is_nan, %quiet, %exact : vector<512xi1>, vector<512xi16>
      vector.store %exact, %io[%c0] : memref<512xi16>, vector<512xi16>
      return
    }}"""
    after = text.replace("store %exact", "store %canonical")
    assert check(text, after).verdict == "edge"
    assert check(text, after.replace("une, %y, %y", "une, %x, %y")).verdict == "differs"
