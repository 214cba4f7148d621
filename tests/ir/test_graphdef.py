import numpy as np

import explorer
from ir.graphdef import textproto

GRAPH = """
node { name: "late" op: "AddV2" input: "halves:1" input: "halves" input: "^axis" device: "/cpu:0" }
node <name: 'ax' "is"; op: "Const", attr { key: "value" value { tensor { dtype: DT_INT32 int_val: 0 } } }>
node { name: "x" op: "Placeholder"
  attr { key: "dtype" value { type: DT_HALF } }
  attr { key: "shape" value { shape { dim: [{ size: -1 }, { size: 4 }] } } } }
node { name: "halves" op: "Split" input: ["axis", "x"]
  attr { key: "num_split" value { i: 2 } } attr { key: "T" value { type: DT_HALF } } }
"""


def nodes(text):
    return {op.label: op for op in explorer.parse(text).walk()}


def test_ports_controls_and_devices():
    ops = nodes(GRAPH)
    assert ops["late"].operands == ops["halves"].results[::-1]
    assert (ops["late"].name, ops["late"].controls, ops["late"].get("device")) == ("tf.AddV2", ["axis"], "/cpu:0")


def test_types_come_from_attributes():
    ops = nodes(GRAPH)
    assert [str(ops[name].results[0].type) for name in ("x", "axis", "halves")] == [
        "tensor<?x4xf16>",
        "tensor<i32>",
        "tensor<*xf16>",
    ]


def constant(fields):
    return nodes(f'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ {fields} }} }} }} }}')[
        "c"
    ].get("value")


def test_last_value_fills_a_tensor():
    value = constant("dtype: DT_FLOAT tensor_shape { dim { size: 4 } } float_val: [1, -2.5e0f]")
    np.testing.assert_array_equal(value, np.array([1, -2.5, -2.5, -2.5], np.float32), strict=True)


def test_every_escape_in_tensor_content():
    value = constant(r'dtype: DT_UINT8 tensor_shape { dim { size: 8 } } tensor_content: "\1\x2\n\"\\\377\u00e9"')
    assert value.tolist() == [1, 2, 10, 34, 92, 255, 0xC3, 0xA9]


def test_escaped_backslash_starts_no_escape(monkeypatch):
    fields = r'dtype: DT_UINT8 tensor_shape {{ dim {{ size: 3 }} }} tensor_content: "{}"'
    assert constant(fields.format(r"\\\x4q")).tolist() == [92, 4, 113]
    monkeypatch.setattr(textproto, "_ESCAPE", None)  # Only the slow way uses it.
    assert constant(fields.format(r"\\q\377")).tolist() == [92, 113, 255]


def test_nodes_spelled_alike_keep_their_own_inputs():
    node = 'node {{\n  name: "n{0}"\n  op: "Neg"\n  input: "n{1}"\n  attr {{\n    key: "T"\n    value {{ type: DT_FLOAT }}\n  }}\n}}\n'
    ops = nodes("".join(node.format(k, (k + 1) % 3) for k in range(3)))
    assert [ops[f"n{k}"].operands[0].producer.label for k in range(3)] == ["n1", "n2", "n0"]


def test_library_function_runs():
    module = explorer.parse("""
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "Twice" input: "x" }
      library { function {
        signature { name: "Twice" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
        node_def { name: "sum" op: "AddV2" input: "a" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
        ret { key: "b" value: "sum:z:0" } } }""")
    assert explorer.run(module, {"x": [1, 2]}, device="reference").outputs[0].tolist() == [2, 4]


def test_input_that_names_no_node_is_a_problem():
    module = explorer.parse('node { name: "a" op: "Neg" input: "ghost" }')
    assert [(p.column, p.message) for p in module.problems] == [(35, "no node is named 'ghost'")]
