import subprocess
import sys

import numpy as np
import pytest

import explorer
from explorer.checking.subjects.programs import CheckOptions, check_entry

LAYOUT = "layout(<bindings = [#hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>)"
IN, OUT = (f"!iree_tensor_ext.dispatch.tensor<{access}:tensor<8xf32>>" for access in ("readonly", "writeonly"))
SPACE = "#hal.descriptor_type<storage_buffer>"
BODY = f"""
    %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [8], strides = [1] : {IN} -> tensor<8xf32>
    %y = arith.negf %x : tensor<8xf32>
    iree_tensor_ext.dispatch.tensor.store %y, %out, offsets = [0], sizes = [8], strides = [1] : tensor<8xf32> -> {OUT}"""
PLAIN = """func.func @main(%a: tensor<2x4xf32>) -> tensor<8xf32> {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
  %1 = arith.negf %0 : tensor<8xf32>
  return %1 : tensor<8xf32>
}"""


def host(dispatch, symbols=""):
    return f"""{symbols}
util.func public @main(%view: !hal.buffer_view) -> !hal.buffer_view {{
  %a = hal.tensor.import %view "input0" : !hal.buffer_view -> tensor<2x4xf32>
  %flat = flow.tensor.reshape %a : tensor<2x4xf32> -> tensor<8xf32>
  {dispatch}
  %result = hal.tensor.export %b "output0" : tensor<8xf32> -> !hal.buffer_view
  util.return %result : !hal.buffer_view
}}"""


REGION = host("""%b = flow.dispatch.region -> (tensor<8xf32>) {
    %y = arith.negf %flat : tensor<8xf32>
    flow.return %y : tensor<8xf32>
  }""")
WORKGROUPS = host(f"""%b = flow.dispatch.workgroups(%flat) : (tensor<8xf32>) -> tensor<8xf32> =
      (%in: {IN}, %out: {OUT}) {{{BODY}
    flow.return
  }} count() -> (index, index, index) {{
    %i, %j, %k = iree_tensor_ext.dispatch.workgroup_count_from_slice()
    flow.return %i, %j, %k : index, index, index
  }}""")
OUTLINED = host(
    "%b = flow.dispatch @kernels::@exported(%flat) : (tensor<8xf32>) -> tensor<8xf32>",
    f"""flow.executable private @kernels {{
  flow.executable.export public @negate as("exported")
  builtin.module {{
    func.func @negate(%in: {IN}, %out: {OUT}) {{{BODY}
      return
    }}
  }}
}}""",
)
ON_TENSORS = f"""func.func @main() {{
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %in = hal.interface.binding.subspan {LAYOUT} binding(0) alignment(64) offset(%c64) flags(ReadOnly) : {IN}
  %out = hal.interface.binding.subspan {LAYOUT} binding(1) alignment(64) offset(%c0) : {OUT}{BODY}
  return
}}"""
STRIDED = f"memref<8xf32, strided<[1], offset: ?>, {SPACE}>"
DISTRIBUTED = f"""func.func @main() {{
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %out = hal.interface.binding.subspan {LAYOUT} binding(1) : memref<8xf32, {SPACE}>
  %in = hal.interface.binding.subspan {LAYOUT} binding(0) offset(%c64) : {STRIDED}
  %id = hal.interface.workgroup.id[0] : index
  %i = arith.muli %id, %c2 : index
  %x = vector.load %in[%i] : {STRIDED}, vector<2xf32>
  %y = arith.negf %x : vector<2xf32>
  vector.store %y, %out[%i] : memref<8xf32, {SPACE}>, vector<2xf32>
  iree_codegen.workgroup_count_hint(4)
  return
}}"""
CONFIGURED = DISTRIBUTED.replace("  iree_codegen.workgroup_count_hint(4)\n", "")
CONFIG = """iree_codegen.dispatch_config @main workgroup_size = [1, 1, 1] {
^bb0(%device: !hal.device):
  %count = arith.constant 4 : index
  %one = arith.constant 1 : index
  iree_codegen.yield %count, %one, %one : index, index, index
}"""


def dynamic(assumption, end):
    """Returns a dispatch that fills a buffer of `%size` elements up to `end`, which `%rounded` rounds down to 4."""
    return f"""func.func @main() {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c-4 = arith.constant -4 : index
  %one = arith.constant 1.0 : f32
  %0 = hal.interface.constant.load {LAYOUT} ordinal(0) : i32
  %1 = arith.index_castui %0 : i32 to index
  %size = util.assume.int %1{assumption} : index
  %rounded = arith.andi %size, %c-4 : index
  %out = hal.interface.binding.subspan {LAYOUT} binding(0) : memref<?xf32>{{%size}}
  scf.for %i = %c0 to {end} step %c1 {{
    memref.store %one, %out[%i] : memref<?xf32>
  }}
  return
}}"""


def check(before, after):
    modules = [explorer.parse(text) for text in (before, after)]
    assert not [problem for module in modules for problem in module.problems]
    return check_entry(*modules, "main", CheckOptions(effort=0.1))


def timeline(tmp_path, *dumps):
    log = tmp_path / "passes.log"
    log.write_text("".join(f"// -----// IR Dump After P{k} //----- //\n{dump}\n" for k, dump in enumerate(dumps)))
    return explorer.passes(log)


@pytest.mark.parametrize("text", [REGION, WORKGROUPS, OUTLINED])
@pytest.mark.parametrize("is_generic", [False, True])
def test_a_host_function_runs_on_tensors(text, is_generic):
    module = explorer.parse(explorer.parse(text).to_text(generic=is_generic))
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    np.testing.assert_array_equal(explorer.run(module, [x], device="reference").outputs[0], -x.ravel())


@pytest.mark.parametrize("text", [ON_TENSORS, DISTRIBUTED, f"{CONFIGURED}\n{CONFIG}"])
def test_a_dispatch_runs_all_its_workgroups_on_its_bindings(text):
    x = np.arange(24, dtype=np.float32)
    outputs = explorer.run(explorer.parse(text), {"binding0": x}, device="reference").outputs
    np.testing.assert_array_equal(outputs[1], -x[16:])


def test_a_run_chooses_no_push_constants():
    with pytest.raises(explorer.InputError, match="only in a check"):
        explorer.run(explorer.parse(dynamic("<umin = 1>", "%size")), device="reference")


@pytest.mark.parametrize("after", [REGION, WORKGROUPS, OUTLINED])
def test_dispatches_are_compared_with_the_function_that_they_came_from(after):
    assert check(PLAIN, after).verdict == "same"
    assert check(PLAIN, after.replace("arith.negf", "math.absf")).verdict == "differs"


def test_an_output_that_a_dispatch_does_not_write_is_undefined():
    unwritten = "\n".join(line for line in WORKGROUPS.splitlines() if "tensor.store" not in line)
    assert check(WORKGROUPS, unwritten).verdict == "differs"
    assert check(unwritten, WORKGROUPS).verdict != "differs"


def test_a_tied_result_keeps_what_the_dispatch_does_not_write():
    both = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<8xf32>>"
    text = host(f"""%b = flow.dispatch.workgroups(%flat) : (tensor<8xf32>) -> %flat = (%io: {both}) {{
    %x = iree_tensor_ext.dispatch.tensor.load %io, offsets = [6], sizes = [2], strides = [1] : {both} -> tensor<2xf32>
    iree_tensor_ext.dispatch.tensor.store %x, %io, offsets = [0], sizes = [2], strides = [3] : tensor<2xf32> -> {both}
    flow.return
  }}""")
    result = explorer.run(explorer.parse(text), [np.arange(8).reshape(2, 4)], device="reference")
    assert result.outputs[0].tolist() == [6, 1, 2, 7, 4, 5, 6, 7]


def test_globals_calls_and_flow_s_tensor_ops_run():
    text = """
util.global private @weights = dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
util.func private @middle(%x: tensor<4xf32>) -> tensor<2xf32> {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %0 = flow.tensor.slice %x[%c1 for %c2] : tensor<4xf32> -> tensor<2xf32>
  util.return %0 : tensor<2xf32>
}
util.func public @main(%fill: f32) -> tensor<5xf32> {
  %c2 = arith.constant 2 : index
  %0 = util.global.load immutable @weights : tensor<4xf32>
  %1 = util.call @middle(%0) : (tensor<4xf32>) -> tensor<2xf32>
  %2 = util.optimization_barrier %1 : tensor<2xf32>
  %3 = flow.tensor.splat %fill : tensor<5xf32>
  %4 = flow.tensor.update %2, %3[%c2] : tensor<2xf32> -> %3 as tensor<5xf32>
  util.return %4 : tensor<5xf32>
}"""
    assert explorer.run(explorer.parse(text), [9], device="reference").outputs[0].tolist() == [9, 9, 2, 3, 9]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("count_hint(4)", "count_hint(3)"),
        ("count_hint(4)", "count_hint(5)"),
        ("count_hint(4)", "count_hint(1, 4)"),
        ("constant 64", "constant 128"),
        ("binding(0)", "binding(2)"),
        ("muli %id, %c2", "addi %id, %c2"),
    ],
)
def test_a_fault_in_distribution_or_in_a_binding_differs(right, wrong):
    assert check(ON_TENSORS, DISTRIBUTED).verdict == "same"
    assert check(ON_TENSORS, DISTRIBUTED.replace(right, wrong)).verdict == "differs"


def test_push_constants_take_only_values_that_their_assumptions_allow():
    for assumption, verdict in [("<udiv = 4>", "same"), ("<umin = 1>", "differs"), ("[<udiv = 4>, <umin = 6, umax = 6>]", "differs")]:  # fmt: skip
        found = check(dynamic(assumption, "%size"), dynamic(assumption, "%rounded"))
        assert (found.verdict, "push constants [" in found.reason) == (verdict, True)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (dynamic("<umin = 1>", "%size"), dynamic("<udiv = 4>", "%rounded"), "only its callers"),
        (ON_TENSORS, CONFIGURED, "how many workgroups"),
        (ON_TENSORS.replace("8xf32>", "8xf32, #iree_encoding.testing<>>"), DISTRIBUTED, "another encoding"),
        (ON_TENSORS, ON_TENSORS.replace("f32", "f16"), "another type of element"),
        (REGION, REGION.replace("%flat =", "%t = stream.timepoint.immediate => !stream.timepoint\n%flat ="), "stream.timepoint"),
        (WORKGROUPS, WORKGROUPS.replace("%y =", "%id = flow.dispatch.workgroup.id[0] : index\n%y ="), "workgroup.id"),
    ],
)  # fmt: skip
def test_what_a_dump_cannot_show_is_unchecked(before, after, reason):
    found = check(before, after)
    assert (found.verdict, reason in found.reason) == ("unchecked", True), found.reason


def test_a_change_to_the_count_alone_is_blamed(tmp_path):
    dumps = [
        f"module {{\n{CONFIGURED}\n{config}\n}}" for config in (CONFIG, CONFIG.replace("constant 4", "constant 3"))
    ]
    assert timeline(tmp_path, f"module {{\n{ON_TENSORS}\n}}", *dumps).first_difference(jobs=1).number == 2


def test_the_op_at_fault_is_one_that_the_dump_shows(tmp_path):
    passes = timeline(tmp_path, ON_TENSORS, ON_TENSORS.replace("arith.negf", "math.absf"))
    culprit = passes.first_difference(jobs=1)
    divergence = passes.divergence(culprit)
    assert divergence.op_after.name == "math.absf"
    assert divergence.op_after in list(passes.sides(culprit)[1].walk())


def test_an_older_syntax_opens_and_is_unchecked():
    old = ON_TENSORS.replace(LAYOUT, "set(0)")
    module = explorer.parse(old)
    assert {op.name for op in module.walk() if op.is_opaque} == {"hal.interface.binding.subspan"}
    found = check_entry(module, explorer.parse(old.replace("negf", "negf ")), "main")
    assert (found.verdict, "cannot run hal.interface.binding.subspan" in found.reason) == ("unchecked", True)


@pytest.mark.parametrize("results", ["%a, i32", "(%a, %b as i32)", "index, i32", "(index {a.b}, i32)"])
def test_a_function_s_results_may_be_tied_or_bare(results):
    module = explorer.parse(f"util.func @main(%a: index, %b: i32) -> {results} {{ util.return %a, %b : index, i32 }}")
    assert module.functions()["main"].attributes["function_type"].text == "(index, i32) -> (index, i32)"


def test_a_user_s_ods_overrides_the_plug_in_s(tmp_path):
    ods = tmp_path / "Flow.td"
    ods.write_text("""def Flow : Dialect { let name = "flow"; }
def Reshape : Op<Flow, "tensor.reshape", [Pure]> {
  let arguments = (ins AnyType:$mine);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$mine attr-dict `:` type($mine) `->` type($result)";
}""")
    ops = {op.name: op for op in explorer.parse(REGION, dialects=[ods]).walk()}
    assert ops["flow.tensor.reshape"].definition.spec.record_name == "Reshape"
    assert not any(op.is_opaque for op in ops.values())


@pytest.mark.slow
def test_the_plug_in_is_imported_only_for_its_ops():
    code = f"import explorer, sys\nfor text in {PLAIN, REGION}:\n explorer.parse(text); print('iree_plugin' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\nTrue\n"
