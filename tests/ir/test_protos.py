"""Fields of a GraphDef that are rarely set, and protobuf files that are no GraphDef."""

import re
import struct

import pytest

import explorer
from ir.files.modules import read_module
from ir.text.source import Source


def field(number, *content):
    """Encodes a short length-delimited field."""
    body = b"".join(content)
    assert len(body) < 128
    return bytes([number << 3 | 2, len(body)]) + body


def loaded(tmp_path, data):
    (tmp_path / "file.pb").write_bytes(data)
    return explorer.load(tmp_path / "file.pb")[0]


def strings(content):
    tensor = f'dtype: DT_STRING tensor_shape {{ dim {{ size: 3 }} }} tensor_content: "{content}"'
    text = f'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}'
    return explorer.parse(text).op.body.first.get("value").tolist()


def test_strings_are_unpacked_from_tensor_content():
    assert strings(r"\001\000\310\001a" + "b" * 200) == ["a", "", "b" * 200]


def test_string_content_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="3 strings"):
        strings(r"\001\001\005abc")


def variant(name, metadata):
    tensor = b"\x08\x15" + field(15, field(1, b"List"), field(2, metadata))
    return field(1, field(1, name), field(2, b"Const"), field(5, field(1, b"value"), field(2, field(8, tensor))))


def test_variants_are_kept_and_told_apart(tmp_path):
    module = loaded(tmp_path, variant(b"a", b"one") + variant(b"b", b"two") + variant(b"c", b"one"))
    assert 'variant_val { type_name: "List" metadata: "two" }' in " ".join(module.to_text().split())
    a, b, c = (op.attributes["value"] for op in module.op.body)
    assert (a == b, a == c) == (False, True)
    assert b'metadata: "one"' in bytes.fromhex(re.search('"0x(.*)"', a.text)[1])


def test_binary_graph_loses_no_field_silently(tmp_path):
    node = field(1, b"a"), field(2, b"NoOp"), field(6, field(1, b"was")), field(7, b"\x08\x03"), field(15, b"new")
    debug_info = field(5, field(5, field(1, b"a"), b"\x11" + struct.pack("<Q", 2**63)))
    text = " ".join(loaded(tmp_path, field(1, *node) + debug_info).to_text().split())
    assert 'experimental_debug_info { original_node_names: "was" } experimental_type { type_id: 3 }' in text
    assert "# Field 15 is left out" in text
    assert f'name_to_trace_id {{ key: "a" value: {2**63} }}' in text


@pytest.mark.parametrize("fault", ["", "op: 3", 'op: "Split" attr { key: "num_split" value { i: x } }'])
def test_bad_node_does_not_hide_the_others(fault):
    text = f"""node {{ name: "in" op: "Placeholder" }}
      node {{ name: "bad" input: "in" {fault} }}
      node {{ name: "out" op: "Neg" input: "bad" }}"""
    module = read_module(Source(text), recover=True)
    first, bad, last = module.op.body
    assert (bad.operands, last.operands, bad.is_opaque) == (first.results, bad.results, True)
    assert [(problem.line, problem.severity) for problem in module.problems] == [(2, "error")]


HLO = field(1, b"jit_f"), field(2, b"main"), field(3, field(1, b"main"), field(2, field(1, b"x"), field(2, b"iota")))


@pytest.mark.parametrize("wrappers", [0, 1, 2], ids=["HloModuleProto", "HloProto", "HloSnapshot"])
def test_hlo_proto_is_named_with_a_command_that_takes_its_module(tmp_path, wrappers):
    data = b"".join(HLO)
    for _ in range(wrappers):
        data = field(1, data) + field(3, b"")
    with pytest.raises(explorer.InputError, match=r"an HLO proto.*jaxlib") as caught:
        loaded(tmp_path, data)
    start, end = map(int, re.search(r"\[(\d+):(\d+)\]", str(caught.value)).groups())
    assert data[start:end] == b"".join(HLO)


def test_event_file_is_named(tmp_path):
    event = b"\x09" + struct.pack("<d", 1.7e9) + field(3, b"brain.Event:2")
    with pytest.raises(explorer.InputError, match=r"a TensorBoard event file.*summary_iterator"):
        loaded(tmp_path, struct.pack("<QI", len(event), 0) + event + bytes(4))
