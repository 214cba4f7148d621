"""Forces the orders in which the executors and the UI thread can meet, and checks the snapshots that runs read."""

import threading
from queue import SimpleQueue

import numpy as np
import pytest

import explorer
import samples
from explorer.running import targets
from explorer.running.lowering import LoweredSubgraph
from explorer.running.program import Program
from explorer.session.running.isolated_program import IsolatedProgram
from explorer.session.running.snapshot import Snapshot
from explorer.session.workspace import Workspace
from kernels.devices import REFERENCE

SHARDED = """sdy.mesh @mesh = <["row"=2]>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"row"}]>] out_shardings=[<@mesh, [{"row"}]>]
      manual_axes={"row"} (%block: tensor<2xf32>) {
    %r = stablehlo.reverse %block, dims = [0] : tensor<2xf32>
    sdy.return %r : tensor<2xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}"""
LOOP = """func.func @main(%x: tensor<f32>, %n: tensor<i32>) -> tensor<f32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%y = %x, %k = %n) : tensor<f32>, tensor<i32> cond {
    %c = stablehlo.compare GE, %k, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %z = stablehlo.add %y, %y : tensor<f32>
    %j = stablehlo.subtract %k, %one : tensor<i32>
    stablehlo.return %z, %j : tensor<f32>, tensor<i32>
  }
  return %r#0 : tensor<f32>
}"""
ISLANDS = """func.func @main(%x: tensor<2xf32>, %v: tensor<*x!tf_type.resource>) -> tensor<2xf32> {
  %g = tf_executor.graph {
    %a, %c0 = tf_executor.island wraps "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    %c1 = tf_executor.island wraps "tf.AssignAddVariableOp"(%v, %a) : (tensor<*x!tf_type.resource>, tensor<2xf32>) -> ()
    %r, %c2 = tf_executor.island(%c1) wraps "tf.ReadVariableOp"(%v) : (tensor<*x!tf_type.resource>) -> tensor<2xf32>
    %s, %c3 = tf_executor.island wraps "tf.Mul"(%r, %a) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    tf_executor.fetch %s : tensor<2xf32>
  }
  %t = "tf.Tanh"(%g) : (tensor<2xf32>) -> tensor<2xf32>
  return %t : tensor<2xf32>
}"""


def test_step_taken_while_the_last_one_waits_to_be_shown_is_listed():
    posted = SimpleQueue()
    workspace = Workspace(posted.put)

    def settle():
        while workspace.activity:
            posted.get()()

    workspace.open(samples.files_of(samples.FIRST))
    settle()
    steps = workspace.document.steps
    steps.forward()
    drained = threading.Event()
    workspace.tabs.executor.fetch(drained.set, lambda _: None)
    drained.wait()  # The first step's results now wait to be handed back.
    steps.forward()
    settle()
    workspace.close()
    assert [step.verdict for step in steps.progress.steps] == ["same", "differs"]


def test_run_in_segments_is_not_changed_by_a_later_step(rules):
    trace = explorer.rewrite(
        explorer.parse(LOOP), rules("def R : Pat<(StableHLO_AddOp $a, $b), (StableHLO_MulOp $a, $b)>;"), steps=0
    )
    module = trace.module
    (addition,) = explorer.select(module, "stablehlo.add")
    program = IsolatedProgram(module, targets.Entry(module, "main").subgraph(None, ()), {"%x": "3", "%n": "2"})
    assert trace.forward()
    program.load(REFERENCE, False, threading.Event())
    result, _ = program.measure(finds_nan=False)
    assert result.outputs[0] == 12
    assert addition in [timing.op for timing in result.timings]


def test_snapshot_holds_the_selection_and_not_the_module(function):
    module = function("v0: 2xf32", *(f"v{k + 1} = tf.Neg(v{k}) : 2xf32" for k in range(500)))
    snapshot = Snapshot(module, targets.selected(module, explorer.select(module, "%v250"), with_feeders=False))
    assert sorted(op.name for op in snapshot.module.walk()) == ["builtin.module", "func.func", "tf.Neg", "tf.Neg"]


@pytest.mark.parametrize("with_feeders", [True, False])
@pytest.mark.parametrize(
    "source", [LOOP, ISLANDS, SHARDED, *samples.programs()], ids=lambda s: getattr(s, "name", "text")
)
def test_snapshot_of_an_op_computes_what_the_op_does(source, with_feeders):
    module = explorer.parse(source) if isinstance(source, str) else explorer.load(source)[0]

    def outputs(module, subgraph):
        return Program(LoweredSubgraph(module, subgraph, skip_unsupported=True), REFERENCE).run().outputs

    ops, compared = list(module.walk()), 0
    for op in ops[:: 1 + len(ops) // 16]:
        try:
            subgraph = targets.selected(module, [op], with_feeders)
            expected = outputs(module, subgraph)
        except explorer.InputError:
            continue  # It is a terminator, or cannot run.
        snapshot = Snapshot(module, subgraph)
        np.testing.assert_equal(outputs(snapshot.module, snapshot.subgraph), expected)
        compared += 1
    assert compared
