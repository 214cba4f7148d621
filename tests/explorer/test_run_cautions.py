import json
import struct

import google_crc32c
import numpy as np
import pytest
from typer.testing import CliRunner

import explorer
from explorer.cli.main import app

GATHER = "x: 3xf32, i: 2xi32", "z = 0 : i32", "r = tf.GatherV2(x, i, z) : 2xf32"
SCATTER = "x: 3xf32, i: 2x1xi32", "u = [5.0, 6.0] : 2xf32", "r = tf.TensorScatterUpdate(x, i, u) : 3xf32"


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize(
    ("lines", "indices"), [(GATHER, [0, 3]), (GATHER, [-1, 0]), (SCATTER, [[0], [3]]), (SCATTER, [[-1], [0]])]
)
def test_index_that_tensorflow_refuses_stops_the_run(each_device, function, lines, indices, fuse):
    module = function(*lines)
    with pytest.raises(explorer.InputError, match="index out of range, which TensorFlow refuses") as refusal:
        explorer.run(module, {"i": indices}, device=each_device, fuse=fuse)
    assert "tf." in module.source.text.splitlines()[refusal.value.line - 1]
    result = explorer.run(module, [[1, 2, 3], np.clip(indices, 0, 2)], device=each_device, fuse=fuse)
    assert len(result.outputs) == 1
    assert not result.warnings


def test_constant_index_is_refused_before_the_run(function):
    with pytest.raises(explorer.InputError, match="index out of range"):
        explorer.prepare(function("x: 3xf32", "i = [0, 7] : 2xi32", *GATHER[1:]))


def test_refusal_in_a_loop_names_its_iteration(each_device):
    module = explorer.parse("""func.func @main(%x: tensor<3xf32>, %n: index, %start: tensor<i32>) -> tensor<f32> {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %axis = arith.constant dense<0> : tensor<i32>
      %step = arith.constant dense<1> : tensor<i32>
      %none = arith.constant dense<0.0> : tensor<f32>
      %r:2 = scf.for %k = %zero to %n step %one iter_args(%i = %start, %last = %none) -> (tensor<i32>, tensor<f32>) {
        %y = "tf.GatherV2"(%x, %i, %axis) : (tensor<3xf32>, tensor<i32>, tensor<i32>) -> tensor<f32>
        %j = arith.addi %i, %step : tensor<i32>
        scf.yield %j, %y : tensor<i32>, tensor<f32>
      }
      return %r#1 : tensor<f32>
    }""")
    assert explorer.run(module, [[4, 5, 6], 2, 1], device=each_device).outputs[0] == 6
    with pytest.raises(explorer.InputError, match=r"in iteration 2 of scf\.for"):
        explorer.run(module, [[4, 5, 6], 3, 1], device=each_device)


def test_refusal_of_generated_inputs_is_a_warning(function):
    module = function(
        "x: 3xf32, f: 2xf32", "k = 1000.0 : f32", "g = tf.Mul(f, k) : 2xf32", "i = tf.Cast(g) : 2xi32", *GATHER[1:]
    )
    with pytest.warns(UserWarning, match="generated inputs may be the cause"):
        assert len(explorer.run(module, device="reference").warnings) == 1


def test_run_lists_the_inputs_that_it_generated(function, tmp_path):
    module = function(*GATHER)
    assert explorer.run(module, {"i": [0, 1]}, device="reference").generated == ["%x"]
    (path := tmp_path / "gather.mlir").write_text(module.to_text())
    command = ["run", str(path), "--device", "reference", "--input", "x=1"]
    assert "generated inputs: %i\n" in CliRunner().invoke(app, command).stdout
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["generated_inputs"] == ["%i"]


def strings(name, text):
    return f"""node {{ name: "{name}" op: "Const" attr {{ key: "dtype" value {{ type: DT_STRING }} }}
      attr {{ key: "value" value {{ tensor {{ dtype: DT_STRING tensor_shape {{ dim {{ size: 1 }} }} string_val: "{text}" }} }} }} }}"""


FLOAT = 'attr { key: "dtype" value { type: DT_FLOAT } }'
MODEL = f"""meta_graphs {{ graph_def {{
  node {{ name: "w" op: "VarHandleOp" {FLOAT} attr {{ key: "shape" value {{ shape {{ dim {{ size: 2 }} }} }} }} }}
  node {{ name: "y" op: "ReadVariableOp" input: "w" {FLOAT} }}
  {strings("prefix", "variables")} {strings("keys", "layer/kernel")} {strings("slices", "")}
  node {{ name: "restore" op: "RestoreV2" input: "prefix" input: "keys" input: "slices"
    attr {{ key: "dtypes" value {{ list {{ type: DT_FLOAT }} }} }} }}
  node {{ name: "copy" op: "Identity" input: "restore" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
  node {{ name: "assign" op: "AssignVariableOp" input: "w" input: "copy" {FLOAT} }}
}} }}"""


def block(entries):
    """Each key shares its first letters with the one before it, as in a real table."""
    data, last = b"", b""
    for key, value in entries:
        shared = max(n for n in range(len(key) + 1) if key[:n] == last[:n])
        data, last = data + bytes([shared, len(key) - shared, len(value)]) + key[shared:] + value, key
    return data + struct.pack("<II", 0, 1)


@pytest.fixture
def saved_model(tmp_path):
    data = struct.pack("<4f", 1, 2, 3, 4)

    def pair_of_floats(offset):
        crc = google_crc32c.value(data[offset : offset + 8])
        masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
        return bytes([8, 1, 18, 4, 18, 2, 8, 2, 32, offset, 40, 8, 53]) + struct.pack("<I", masked)

    entries = block([(b"", bytes([8, 1])), (b"layer/bias", pair_of_floats(0)), (b"layer/kernel", pair_of_floats(8))])
    places = block([(b"m", bytes([0, len(entries)]))])
    footer = bytes([0, 0, len(entries) + 5, len(places)]).ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
    (tmp_path / "saved_model.pbtxt").write_text(MODEL)
    (tmp_path / "variables").mkdir()
    (tmp_path / "variables" / "variables.index").write_bytes(entries + bytes(5) + places + bytes(5) + footer)
    (tmp_path / "variables" / "variables.data-00000-of-00001").write_bytes(data)
    return tmp_path


def read_variable(folder, **options):
    return explorer.run(explorer.load(folder)[0], outputs=["y"], **options)


def test_saved_model_runs_on_its_own_weights(saved_model, each_device):
    result = read_variable(saved_model, device=each_device)
    assert (result.outputs[0].tolist(), result.generated, result.warnings) == ([3, 4], [], [])
    assert read_variable(saved_model, inputs={"w": [7, 8]}, device=each_device).outputs[0].tolist() == [7, 8]


def test_saved_model_without_its_weights_says_so(saved_model):
    (saved_model / "variables" / "variables.index").unlink()
    with pytest.warns(UserWarning, match="not the model's own results.*generated: w"):
        assert "not the model's own results" in repr(read_variable(saved_model))
    assert "not the model's own results" in CliRunner().invoke(app, ["run", str(saved_model), "--output", "y"]).stderr


@pytest.mark.parametrize("name", ["variables.index", "variables.data-00000-of-00001"])
def test_checkpoint_that_is_cut_off_is_named(saved_model, name):
    path = saved_model / "variables" / name
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(explorer.InputError, match="damaged") as refusal:
        read_variable(saved_model)
    assert refusal.value.file == str(path)


def test_saver_stays_out_of_a_whole_run(saved_model):
    text = 'attr { key: "T" value { type: DT_STRING } }'
    saver = f'node {{ name: "saved" op: "Identity" input: "prefix" input: "^assign" {text} }}'
    (saved_model / "saved_model.pbtxt").write_text(MODEL.replace('node { name: "y"', f'{saver} node {{ name: "y"'))
    result = explorer.run(explorer.load(saved_model)[0], skip_unsupported=True, device="reference")
    assert (result.names[0], result.outputs[0].tolist()) == ("y", [3, 4])


def test_weight_with_a_flipped_bit_is_refused(saved_model):
    (saved_model / "variables" / "variables.data-00000-of-00001").write_bytes(struct.pack("<4f", 1, 2, 3, -4))
    with pytest.raises(explorer.InputError, match="layer/kernel is cut off or damaged"):
        read_variable(saved_model)


def test_prepared_run_keeps_its_weights_when_the_checkpoint_is_overwritten(saved_model):
    program = explorer.prepare(explorer.load(saved_model)[0], outputs=["y"], device="reference")
    (saved_model / "variables" / "variables.data-00000-of-00001").write_bytes(bytes(16))
    assert program.run().outputs[0].tolist() == [3, 4]


def test_variable_that_the_main_op_sets_is_not_taken_from_the_checkpoint(saved_model):
    node = f'node {{ name: "double" op: "AssignAddVariableOp" input: "w" input: "y" {FLOAT} }}'
    main = 'collection_def { key: "saved_model_main_op" value { node_list { value: "double" } } }'
    (saved_model / "saved_model.pbtxt").write_text(MODEL.removesuffix("} }") + f"{node} }} {main} }}")
    with pytest.warns(UserWarning, match="not the model's own results"):
        assert read_variable(saved_model).generated == ["w"]


def test_unused_op_of_a_function_refuses_nothing(function):
    callee = function(*GATHER, "n = tf.Neg(x) : 3xf32").to_text().replace("@main", "private @f")
    main = """func.func @main(%x: tensor<3xf32>, %i: tensor<2xi32>) -> tensor<3xf32> {
      %r = call @f(%x, %i) : (tensor<3xf32>, tensor<2xi32>) -> tensor<3xf32>
      return %r : tensor<3xf32>
    }"""
    assert explorer.run(explorer.parse(callee + main), [1, 7]).outputs[0].tolist() == [-1, -1, -1]
