import gzip
import random
import struct

import pytest

import explorer
import samples
from explorer import InputError
from ir.analysis.explanations import explain, explain_type
from ir.builtin.types import Type
from ir.files.modules import read_module
from ir.mlir import lit
from ir.text import buffers
from ir.text.source import Source

LOG = """I0000 starting up
// -----// IR Dump After CSE (cse) //----- //
WARNING: something before the IR
#map = affine_map<() -> ()>
func.func @f() {
E0000 a line from another thread
  "x.first"() {map = #map} : () -> ()
  return
} loc(#loc)
#loc = loc("f")

net.mlir:3:4: remark: a diagnostic
  %0 = "x.echoed"() : () -> i1
       ^
// *** IR Dump Before Inliner ***
module {
  ???
}
// -----// IR Dump After Inliner (inline) ('builtin.module' operation) //----- //
"x.last"() : () -> ()
done in 3 s
"""


def names(module):
    return [op.name for op in module.walk()][1:]


def load(tmp_path, data, name="file"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return explorer.load(tmp_path / name)


def test_pass_log_is_a_sequence_of_named_modules(tmp_path):
    dumps = load(tmp_path, LOG)
    assert [(dumps[k].name, names(dumps[k])) for k in (0, 2)] == [
        ("After CSE (cse)", ["func.func", "x.first", "func.return"]),
        ("After Inliner (inline) ('builtin.module' operation)", ["x.last"]),
    ]
    with pytest.raises(InputError) as caught:
        dumps[1]
    assert LOG.split("\n")[caught.value.line - 1] == "  ???"


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"node", b"\x1b[1;32mnode\x1b[0m"),
    ],
)
def test_saved_another_way(tmp_path, change):
    original = samples.FOLDER / "classifier.pbtxt"
    assert load(tmp_path, change(original.read_bytes()))[0].to_text() == original.read_text()


def field(number, *contents):
    """One length-delimited field of a protobuf message."""
    data = b"".join(part.encode() if isinstance(part, str) else part for part in contents)
    return (
        bytes([number << 3 | 2, *([len(data)] if len(data) < 128 else [len(data) & 127 | 128, len(data) >> 7])]) + data
    )


TENSOR = field(8, b"\x08\x01", field(2, field(2, b"\x08\x02")), field(5, struct.pack("<2f", 1.5, -2)))
GRAPH = field(1, field(1, "c"), field(2, "Const"), field(5, field(1, "value"), field(2, TENSOR))) + field(
    1,
    field(1, 'n"'),
    field(2, "Neg"),
    field(3, "c"),
    field(5, field(1, "k"), field(2, b"\x18" + b"\xff" * 9 + b"\x01")),
)
META_GRAPH = field(1, field(4, "serve")) + field(2, GRAPH)


@pytest.mark.parametrize(
    "data", [GRAPH, META_GRAPH, b"\x08\x01" + field(2, META_GRAPH)], ids=["graph", "meta", "saved"]
)
def test_binary_graph(tmp_path, data):
    (module,) = load(tmp_path, data, "saved_model.pb")
    assert explorer.run(module, device="reference").outputs[0].tolist() == [-1.5, 2]
    assert [(op.label, op.get("k")) for op in explorer.load(tmp_path)[0].walk()][-1] == ('n"', -1)


def test_damaged_binary_gives_only_our_errors(tmp_path):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        at = chance.randrange(len(GRAPH))
        try:
            load(tmp_path, GRAPH[:at] + chance.randbytes(1) + GRAPH[at + chance.randrange(3) :])[0].to_text(
                generic=True
            )
        except InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"ML\xefR\x0dMLIR22\x00", "MLIR bytecode.*mlir-opt"),
        (b"\x1c\0\0\0TFL3\0\0", "LiteRT flatbuffer.*flatbuffer_translate"),
        (b"// note\nHloModule main\n", "HLO text.*xla-translate"),
        ("module {}".encode("utf-16"), "UTF-16.*iconv"),
        (b"// caf\xe9\nmodule {}", ":1:7: error: expected UTF-8"),
        (gzip.compress(b"module {}" * 99)[:-12], "ended before"),
        (GRAPH[:-3], "damaged"),
    ],
)
def test_what_we_do_not_read_is_named(tmp_path, data, expected):
    with pytest.raises(InputError, match=expected):
        load(tmp_path, data)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limit(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(buffers, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        load(tmp_path, pack(b" " * 1001))


def test_fragment_is_salvaged_with_its_errors():
    text = "  %1 = stablehlo.abs %0 : tensor<2xf32>\n  ...\n  %2 = stablehlo.add %1, %0 : tensor<2xf32>\n}\n"
    with pytest.raises(InputError):
        explorer.parse(text)
    module = read_module(Source(text), recover=True)
    assert names(module) == ["stablehlo.abs", "stablehlo.add"]
    assert sorted(problem.line for problem in module.problems) == [1, 2, 4]
    assert explorer.run(module, [[-1, 2]], device="reference").outputs[0].tolist() == [0, 4]


@pytest.mark.parametrize(
    ("name", "cut", "last"),
    [("scatter_add.mlir", "%histogram = ", "tf.ResourceScatterAdd"), ("classifier.pbtxt", '"Relu"', "tf.BiasAdd")],
)
def test_file_that_is_cut_off_shows_as_far_as_it_goes(name, cut, last):
    module = read_module(Source((samples.FOLDER / name).read_text().partition(cut)[0]), recover=True)
    assert names(module)[-1] == last
    assert "the text ends here" in module.problems[0].message


def test_lit_comments_go_with_their_ops():
    module = explorer.parse("""// RUN: opt %s | FileCheck %s
      // CHECK-LABEL: @f
      func.func @f() {
        // expected-error @+2 {{wrong}}
        "x.a"() : () -> ()
        "x.b"() : () -> ()  // CHECK: x.b
        // TODO: not a directive
        return
        // CHECK-NOT: x.c
      }""")
    found = lit.directives(module.source, list(module.walk()), "//")
    assert {op.name: lines for op, lines in found.items()} == {
        "builtin.module": ["RUN: opt %s | FileCheck %s"],
        "func.func": ["CHECK-LABEL: @f", "CHECK-NOT: x.c"],
        "x.b": ["expected-error @+2 {{wrong}}", "CHECK: x.b"],
    }


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("_XlaSharding", r'"\08\03\1A\02\01\02\22\02\01\00"', "{devices=[1,2]1,0}"),
        ("mhlo.sharding", r'"\08\02\2A\00\2A\05\08\01\22\01\03"', "{{replicated}, {maximal device=3}}"),
        (
            "mhlo.sharding",
            r'"\08\03\1A\02\02\02\30\01\4A\02\02\02\52\02\01\00"',
            "{devices=[2,2]<=[2,2]T(1,0) last_tile_dim_replicate}",
        ),
        ("mhlo.sharding", r'"\FF"', ""),
        (
            "dimension_numbers",
            r'"\0A\01\01\12\01\00\1A\01\00\20\01"',
            "offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1",
        ),
        ("device", '"/job:worker/replica:0/task:1/device:GPU:2"', "GPU 2, job worker, replica 0, task 1"),
    ],
)
def test_opaque_attributes_are_explained(name, text, expected):
    op = explorer.parse(f'"tf.XlaGather"() {{{name} = {text}}} : () -> ()').op.body.first
    assert explain(op, name) == expected


def test_quantized_types_are_explained():
    assert (
        explain_type(Type.of("tensor<2x!quant.uniform<u8:f32, 0.5:128>>"))
        == "ui8 from 0 to 255, scale 0.5, zero point 128: covers -64 to 63.5"
    )
    assert "axis 1: 2 scales from 0.25 to 2" in explain_type(
        Type.of("tensor<*x!quant.uniform<i8<-127:127>:f32:1, {2.0, 0.25:3}>>")
    )
