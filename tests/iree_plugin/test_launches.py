"""Holds the checks of what the host states of a dispatch: its count, its access modes and its dynamic sizes."""

import pytest

from tests.iree_plugin.test_iree import OUTLINED, WORKGROUPS, check, host

IN, OUT = (f"!iree_tensor_ext.dispatch.tensor<{access}:tensor<?xf32>>" for access in ("readonly", "writeonly"))
DYNAMIC = f"""util.func public @main(%a: tensor<?xf32>) -> tensor<?xf32> {{
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %b = flow.dispatch.workgroups[%n](%a, %n) : (tensor<?xf32>{{%n}}, index) -> tensor<?xf32>{{%n}} =
      (%source: {IN}, %given: index, %out: {OUT}) {{
    %size = iree_tensor_ext.dispatch.workload.ordinal %given, 0 : index
    %more = arith.addi %size, %size : index
    %less = affine.apply affine_map<()[s0] -> (s0 floordiv 2)>()[%size]
    %in = flow.dispatch.tie_shape %source : {IN}{{%size}}
    %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [%size], strides = [1]
        : {IN}{{%size}} -> tensor<?xf32>
    iree_tensor_ext.dispatch.tensor.store %x, %out, offsets = [0], sizes = [%size], strides = [1]
        : tensor<?xf32> -> {OUT}{{%size}}
    flow.return
  }} count(%work: index) -> (index, index, index) {{
    %i, %j, %k = iree_tensor_ext.dispatch.workgroup_count_from_slice(%work)
    flow.return %i, %j, %k : index, index, index
  }}
  util.return %b : tensor<?xf32>
}}"""
BOTH = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<8xf32>>"
IN_PLACE = host(f"""%b = flow.dispatch.workgroups(%flat) : (tensor<8xf32>) -> %flat = (%io: {BOTH}) {{
    %x = iree_tensor_ext.dispatch.tensor.load %io, offsets = [0], sizes = [8], strides = [1] : {BOTH} -> tensor<8xf32>
    %y = arith.negf %x : tensor<8xf32>
    iree_tensor_ext.dispatch.tensor.store %y, %io, offsets = [0], sizes = [8], strides = [1] : tensor<8xf32> -> {BOTH}
    flow.return
  }}""")


def returning(count):
    return f"%n = arith.constant {count} : index\nflow.return %n, %n, %n : index, index, index"


@pytest.mark.parametrize(("count", "verdict"), [(0, "unchecked"), (1, "same"), (2, "unchecked")])
def test_a_body_that_runs_once_needs_one_workgroup(count, verdict):
    inline = WORKGROUPS.replace("flow.return %i, %j, %k : index, index, index", returning(count))
    region = f"workgroups() -> (index, index, index) {{ {returning(count)} }}"
    outlined = OUTLINED.replace('as("exported")', f'as("exported") {region}')
    assert [check(WORKGROUPS, after).verdict for after in (inline, outlined)] == [verdict, verdict]


def test_the_workload_must_be_the_size_that_the_body_marks():
    assert check(DYNAMIC, DYNAMIC.replace("%work", "%renamed")).verdict == "same"
    found = check(DYNAMIC, DYNAMIC.replace("workgroups[%n]", "workgroups[%c0]"))
    assert (found.verdict, "workload 0" in found.reason) == ("unchecked", True)


@pytest.mark.parametrize("wrong", ["%more", "%less"])
@pytest.mark.parametrize("place", [f"%source : {IN}", f"  : {IN}", f"-> {OUT}"], ids=["tie_shape", "load", "store"])
def test_a_wrong_dynamic_size_differs(place, wrong):
    assert check(DYNAMIC, DYNAMIC.replace(f"{place}{{%size}}", f"{place}{{{wrong}}}")).verdict == "differs"


def test_a_writeonly_operand_loses_its_contents():
    assert check(WORKGROUPS, IN_PLACE).verdict == "same"
    assert check(IN_PLACE, IN_PLACE.replace("readwrite", "writeonly")).verdict == "differs"


def test_a_store_to_a_readonly_operand_is_unchecked():
    found = check(IN_PLACE, IN_PLACE.replace("readwrite", "readonly"))
    assert (found.verdict, "readonly" in found.reason) == ("unchecked", True)


def test_an_operand_that_may_be_written_needs_a_tied_result():
    untied = IN_PLACE.replace("-> %flat =", "-> tensor<8xf32> =").replace(f"%io: {BOTH}", f"%io: {BOTH}, %new: {BOTH}")
    store = next(line for line in untied.splitlines() if "tensor.store" in line)
    found = check(IN_PLACE, untied.replace(store, f"{store}\n{store.replace('%io', '%new')}"))
    assert (found.verdict, "no result is tied" in found.reason) == ("unchecked", True)


@pytest.mark.parametrize(
    ("op", "is_late"),
    [("stream.timepoint.immediate => !stream.timepoint", True), ("hal.fence.join at([]) -> !hal.fence", False)],
)
def test_only_a_host_that_is_past_flow_is_said_to_be(op, is_late):
    found = check(IN_PLACE, IN_PLACE.replace("%flat = flow", f"%t = {op}\n%flat = flow"))
    assert (found.verdict, "as far as flow" in found.reason) == ("unchecked", is_late)
