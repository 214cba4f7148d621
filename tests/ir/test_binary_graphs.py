"""Tests that a binary file's large tensors stay bytes, and that its text form is still all there."""

import mmap
import re
import subprocess
import sys

import numpy as np
import pytest

import explorer
import samples
from ir.builtin.attributes import DenseAttribute
from ir.builtin.types import Type
from ir.files.modules import Modules
from ir.graphdef.saved_model import main_op_names
from ir.graphdef.textproto import print_bytes, printed_length
from ir.protos.tensorflow import DATA_TYPE_NUMBERS, TENSORFLOW
from ir.text import buffers

WEIGHTS = np.random.default_rng(0).standard_normal((2, 5000)).astype(np.float32)


def add_constant(nodes, name, array, dtype="DT_FLOAT"):
    tensor = nodes.add(name=name, op=b"Const").attr.add(key=b"value").value.tensor
    tensor.dtype, tensor.tensor_content = DATA_TYPE_NUMBERS[dtype], array.tobytes()
    tensor.tensor_shape.dim.add(size=array.size)
    return tensor


@pytest.fixture
def graph():
    """It gives `-(-(a - b))`, and has two large constants."""
    graph = TENSORFLOW.message_class("GraphDef")()
    add_constant(graph.node, b"a", WEIGHTS[0])
    add_constant(graph.node, b"b", WEIGHTS[1])
    graph.node.add(name=b"difference", op=b"Sub", input=[b"a", b"b"])
    graph.node.add(name=b"negated", op=b"Neg", input=[b"difference"])
    graph.node.add(name=b"out", op=b"Neg", input=[b"negated"])
    return graph


@pytest.fixture
def save(tmp_path):
    def save(message):
        (tmp_path / "graph.pb").write_bytes(message.SerializeToString())
        return tmp_path / "graph.pb"

    return save


def result(module):
    return explorer.run(module, device="reference").outputs[0]


def test_loading_and_running_print_no_tensor(graph, save):
    (module,) = explorer.load(save(graph))
    np.testing.assert_array_equal(result(module), WEIGHTS[0] - WEIGHTS[1])
    assert module.op.body.first.attributes["value"].summary() == "dense<…> : tensor<5000xf32>"
    assert module.error(module.op.body.last, "here").problem.excerpt == "node {\n^"
    assert "text" not in vars(module.source)


def test_text_form_gives_the_same_module(graph, save):
    add_constant(graph.library.function.add(signature={"name": b"f"}).node_def, b"inner", WEIGHTS[1] * 2)
    graph.node.add(name=b"stray", op=b"Neg", input=[b"nothing"])
    (module,) = explorer.load(save(graph))
    reread = explorer.parse(module.to_text())
    for ours, theirs in zip(module.walk(), reread.walk(), strict=True):
        assert (ours.start, ours.end, ours.attributes) == (theirs.start, theirs.end, theirs.attributes)
        assert module.source.line_of(ours.end) == reread.source.line_of(theirs.end)
    assert [(p.line, p.column) for p in module.problems] == [(p.line, p.column) for p in reread.problems] != []
    assert module.to_text(generic=True) == reread.to_text(generic=True)


def test_rewritten_graph_prints_with_its_weights(graph, save, rules):
    pattern = rules("def : Pat<(TF_NegOp (TF_NegOp $x)), (TF_AbsOp $x)>;")
    text = explorer.rewrite(explorer.load(save(graph))[0], pattern).module.to_text()
    np.testing.assert_array_equal(result(explorer.parse(text)), abs(WEIGHTS[0] - WEIGHTS[1]))


def test_reprinted_constant_keeps_its_quantized_type(graph, save):
    add_constant(graph.node, b"q", np.arange(5000).astype(np.int8), "DT_QINT8")
    (module,) = explorer.load(save(graph))
    reprinted = explorer.parse(module.syntax.print_op(module.op.body.last, "")).op.body.first
    assert reprinted.results[0].type == Type.of("tensor<5000x!tf_type.qint8>")
    np.testing.assert_array_equal(reprinted.get("value"), np.arange(5000).astype(np.int8))


def test_constants_that_start_alike_keep_their_own_values(graph, save):
    similar = np.concatenate([WEIGHTS[0][:100], WEIGHTS[1][100:]])
    graph.node[1].attr[0].value.tensor.tensor_content = similar.tobytes()
    graph.node[1].device = WEIGHTS[0].tobytes()  # These bytes lie between the two tensors.
    np.testing.assert_array_equal(list(explorer.load(save(graph))[0].op.body)[1].get("value"), similar)


def test_large_constant_of_the_wrong_size_is_refused_when_used(graph, save):
    graph.node[0].attr[0].value.tensor.tensor_content += bytes(4)
    with pytest.raises(ValueError, match="5000 elements, but the constant has 5001"):
        explorer.load(save(graph))[0].op.body.first.get("value")


def test_mapped_weights_outlive_the_truncation_of_their_file(graph, save, monkeypatch):
    monkeypatch.setattr(buffers, "SMALLEST_MAPPED", 1000)
    path = save(graph)
    (module,) = explorer.load(path)
    assert isinstance(module.op.body.first.attributes["value"].data.obj, mmap.mmap)
    path.write_bytes(b"")
    np.testing.assert_array_equal(result(module), WEIGHTS[0] - WEIGHTS[1])


def test_file_is_read_into_memory_if_it_cannot_be_copied(graph, save, monkeypatch, tmp_path):
    monkeypatch.setattr(buffers, "SMALLEST_MAPPED", 1000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert buffers.read_bytes(save(graph)) == graph.SerializeToString()


def test_each_fresh_module_is_its_own_and_errors_are_not_lost(graph, save):
    graph.node.add(name=b"no op")
    modules = Modules.at(save(graph))
    with pytest.raises(explorer.InputError, match="expected the field 'op'"):
        modules.fresh(0)
    assert modules.fresh(0, True) is not modules.fresh(0, True)


@pytest.mark.parametrize("wrapper", ["GraphDef", "MetaGraphDef", "SavedModel"])
def test_file_that_is_cut_off_is_called_damaged(graph, save, wrapper):
    fields = {"MetaGraphDef": {"graph_def": graph}, "SavedModel": {"meta_graphs": [{"graph_def": graph}]}}
    path = save(TENSORFLOW.message_class(wrapper)(**fields[wrapper]) if wrapper in fields else graph)
    assert len(list(explorer.load(path)[0].op.body)) == 5
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(explorer.InputError, match="this binary GraphDef is damaged: a field is cut off"):
        explorer.load(path)


def test_deep_nesting_meets_the_limit(graph, save):
    type = graph.node[0].experimental_type
    for _ in range(150):
        type = type.args.add()
    with pytest.raises(explorer.InputError, match="100 levels"):
        explorer.load(save(graph))


def test_field_of_the_wrong_wire_type_is_damage(graph, save):
    graph.node[2].MergeFromString(b"\x20\x01")  # This gives the device as a number.
    with pytest.raises(explorer.InputError, match="damaged: a field has the wrong wire type"):
        explorer.load(save(graph))


def test_main_op_is_found_only_in_its_collection(graph):
    name = b"group/" + b"n" * 200  # Its length takes two bytes.
    model = TENSORFLOW.message_class("SavedModel")(meta_graphs=[{"graph_def": graph}])
    model.meta_graphs[0].collection_def.add(key=b"not_legacy_init_op").value.node_list.value.append(b"a")
    model.meta_graphs[0].collection_def.add(key=b"legacy_init_op").value.node_list.value.append(name)
    assert main_op_names(model.SerializeToString(), "saved_model.pb") == {name.decode()}
    text = re.sub(r"\s+", " ", str(model)).replace("value {", "value: {")
    assert main_op_names(text.encode(), "saved_model.pbtxt") == {name.decode()}


def test_printed_length_is_exact():
    data = bytes(range(256)) * 2000
    assert printed_length(memoryview(data)) == len(print_bytes(data))


def test_dense_attribute_is_a_view_of_its_buffer():
    data = bytearray(8)
    attribute = DenseAttribute(Type.of("tensor<2xi32>"), memoryview(data))
    data[4] = 7
    assert attribute.text == "dense<[0, 7]> : tensor<2xi32>"
    with pytest.raises(ValueError, match="takes 12 bytes"):
        DenseAttribute(Type.of("tensor<3xi32>"), memoryview(data))


def test_slow_libraries_are_imported_only_when_needed(graph, save):
    script = """import explorer, sys
for path in sys.argv[1:]:
    explorer.load(path)
    print("google.protobuf" in sys.modules, "numpy" in sys.modules)"""
    command = [sys.executable, "-c", script, samples.FOLDER / "classifier.pbtxt", save(graph)]
    assert subprocess.check_output(command, text=True).split() == ["False", "False", "True", "False"]
