import numpy as np
import pytest

import explorer
import samples
from explorer import InputError
from explorer.running import targets
from explorer.running.program import LoweredSubgraph, Program

(ATTENTION,) = explorer.load(samples.FOLDER / "attention.mlir")


def op_making(module, name):
    return next(op for op in module.walk() if op.results and op.results[0].name == name)


@pytest.mark.parametrize("fuse", [False, True])
def test_attention_against_numpy(each_device, fuse):
    program = explorer.prepare(ATTENTION, device=each_device, fuse=fuse)
    x, wq, wk, wv = (program.inputs[value] for value in ATTENTION.functions()["main"].body.arguments)
    weights = np.exp((x @ wq) @ (x @ wk).T / 8)
    np.testing.assert_allclose(program.run().outputs[0], weights / weights.sum(1, keepdims=True) @ (x @ wv), atol=1e-5)


def test_timings_come_from_the_device_one_for_each_op(device):
    plain, fused = (explorer.run(ATTENTION, device=device, fuse=fuse) for fuse in (False, True))
    assert [t.op for t in plain.timings] == list(ATTENTION.functions()["main"].body)[:-1]
    products = [t for t in plain.timings if t.op.name == "stablehlo.dot_general"]
    assert all(t.where == "device" and t.seconds > 0 and "kernel void" in t.source for t in products)
    assert sum(t.where == "device" for t in fused.timings) < sum(t.where == "device" for t in plain.timings)


def test_variable_is_updated_once_on_every_run(each_device):
    (module,) = explorer.load(samples.FIRST)
    inputs = {"bins": [1, 1, 2, 0, 0, 7], "%weights": [10, 20, 5, 1, 1, 3], "counts": np.ones(8)}
    program = explorer.prepare(module, inputs, device=each_device)
    assert [program.run().outputs[0].tolist() for _ in range(2)] == [[3, 31, 6, 1, 1, 1, 1, 4]] * 2


def test_generated_inputs_suit_their_uses(function):
    lines = ["e = 0.001 : f32", "p = tf.AddV2(variance, e) : 50xf32", "s = tf.Rsqrt(p) : 50xf32", "k = 0 : i32"]
    module = function("variance: 50xf32, ids: 900xi32", *lines, "r = tf.GatherV2(s, ids, k) : 900xf32")
    program = explorer.prepare(module, device="reference")
    assert set(list(program.inputs.values())[1]) == set(range(50))
    assert np.isfinite(program.run().outputs[0]).all()


def test_selection_is_fed_or_generated():
    chosen = [op_making(ATTENTION, "%exp")]
    fed, alone = (
        Program(LoweredSubgraph(ATTENTION, targets.selected(ATTENTION, chosen, feeds)), "reference")
        for feeds in (True, False)
    )
    np.testing.assert_array_equal(
        fed.run().outputs[0], explorer.run(ATTENTION, outputs=["%exp"], device="reference").outputs[0]
    )
    assert [value.name for value in alone.inputs] == ["%shifted"]
    assert [t.op for t in alone.run().timings] == chosen


def test_feeders_of_a_read_include_the_write_before_it():
    (module,) = explorer.load(samples.FIRST)
    subgraph = targets.selected(module, [op_making(module, "%histogram")], with_feeders=True)
    assert [op.name for op in subgraph.ops] == ["tf.VarHandleOp", "tf.ResourceScatterAdd", "tf.ReadVariableOp"]


def test_graphdef_is_fed_and_fetched_by_node(each_device):
    (module,) = explorer.load(samples.FOLDER / "classifier.pbtxt")
    result = explorer.run(module, {"dense/MatMul": np.zeros((1, 10))}, ["scores:0"], device=each_device)
    np.testing.assert_allclose(result.outputs[0], [[0.1] * 10])
    assert explorer.run(module, device=each_device).outputs[0].shape == (8, 10)


@pytest.mark.parametrize(
    ("line", "options", "expected"),
    [
        ("r = tf.Mystery(a) : 2xf32", {}, r":2:3: error: tf.Mystery cannot run"),
        ("r = tf.Neg(a) : 3xf32", {}, r"gives float32\[2\], but its type says tensor<3xf32>"),
        ("r = tf.Neg(a) : 2xf32", {"inputs": [np.zeros(3)]}, r"%a is tensor<2xf32>, which cannot hold"),
        ("r = tf.Neg(a) : 2xf32", {"inputs": {"b": 1}}, "no value or node is named 'b'"),
        ("r = tf.Neg(a) : 2xf32", {"entry": "other"}, "no function @other"),
        ("r = tf.Neg(a) : 2xf32", {"device": "abacus"}, "no device matches 'abacus'"),
    ],
)
def test_refusals(function, line, options, expected):
    with pytest.raises(InputError, match=expected):
        explorer.run(function("a: 2xf32", line), **{"device": "reference", **options})
