"""Races MLIR's parser, xDSL and protobuf at loading a file and visiting every op's operands.

    python benchmarks/reading.py [--frozen] FILE...
    python benchmarks/reading.py --binary

Needs jax, xdsl and tensorflow. `--frozen` adds a ResNet-50 with its weights, which it generates.

`--binary` needs none of them. It generates a frozen `.pb` of 200 MB, and gives the CPU time and peak memory of loading
it, counting its ops and running it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from racing import best_of, print_header, print_row

import explorer
from ir.protos.tensorflow import DATA_TYPE_NUMBERS, TENSORFLOW


def load_and_visit(path: Path) -> object:
    (module,) = explorer.load(path)
    return module, [value.producer for op in module.walk() for value in op.operands]


def race_mlir(path: Path, ours: float) -> None:
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir
    from xdsl.context import Context
    from xdsl.dialects.builtin import Builtin
    from xdsl.parser import Parser

    def parse() -> ir.Module:
        return ir.Module.parse(path.read_text(), mlir.make_ir_context())

    print_row(f"`{path.name}`", ours, "MLIR's C++ parser", best_of(5, parse))
    generic = parse().operation.get_asm(print_generic_op_form=True)
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    print_row(f"`{path.name}`", ours, "xDSL, on the generic form", best_of(1, Parser(context, generic).parse_module))


def race_graphdef(path: Path, ours: float) -> None:
    from google.protobuf import text_format
    from tensorflow.core.framework.graph_pb2 import GraphDef

    repeats = 3 if path.stat().st_size < 10_000_000 else 1
    theirs = best_of(repeats, lambda: text_format.Parse(path.read_text(), GraphDef()))
    print_row(f"`{path.name}`", ours, "protobuf's `text_format`", theirs)


def write_frozen_resnet(path: Path) -> None:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.keras.applications.ResNet50(weights=None)
    function = tf.function(model).get_concrete_function(tf.TensorSpec((1, 224, 224, 3)))
    path.write_text(str(convert_variables_to_constants_v2(function).graph.as_graph_def()))


def peak_memory(path: Path, script: str = "explorer.load(path)") -> int:
    """Returns the peak memory of a process that runs the script on the file, in bytes. It needs Linux."""
    script = f"import explorer, sys; path = sys.argv[1]; {script}; print(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def write_frozen_perceptron(path: Path, layers: int = 48, width: int = 1024) -> None:
    graph = TENSORFLOW.message_class("GraphDef")()
    random, f32 = np.random.default_rng(0), DATA_TYPE_NUMBERS["DT_FLOAT"]

    def add_node(name: str, op: str, *inputs: str, **attributes: dict[str, object]) -> str:
        entries = [{"key": key.encode(), "value": value} for key, value in attributes.items()]
        graph.node.add(name=name.encode(), op=op.encode(), input=[each.encode() for each in inputs], attr=entries)
        return name

    def shape(*sizes: int) -> dict[str, object]:
        return {"dim": [{"size": size} for size in sizes]}

    value = add_node("x", "Placeholder", dtype={"type": f32}, shape={"shape": shape(1, width)})
    for layer in range(layers):
        array = random.normal(0, (2 / width) ** 0.5, (width, width)).astype(np.float32)
        tensor = {"dtype": f32, "tensor_shape": shape(width, width), "tensor_content": array.tobytes()}
        weights = add_node(f"weights_{layer}", "Const", value={"tensor": tensor})
        product = add_node(f"matmul_{layer}", "MatMul", value, weights, T={"type": f32})
        value = add_node(f"relu_{layer}", "Relu", product, T={"type": f32})
    path.write_bytes(graph.SerializeToString())


def measure_binary(path: Path) -> None:
    """Prints what each use of a large binary file costs a process of its own. It needs Linux."""
    scripts = {
        "`explorer.load`": "explorer.load(path)",
        "`irx stats`": "from explorer.cli.main import app; app(['stats', path], standalone_mode=False)",
        "Loading and running on the reference": "explorer.run(explorer.load(path)[0], device='reference')",
    }
    print(f"| {path.stat().st_size / 1e6:.0f} MB | CPU time | peak memory |\n| --- | --- | --- |")
    for title, script in scripts.items():
        before = os.times()
        memory = peak_memory(path, script)
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        print(f"| {title} | {seconds:.2f} s | {memory / 1e6:.0f} MB |")


def main(folder: Path) -> None:
    if "--binary" in sys.argv:
        write_frozen_perceptron(folder / "frozen.pb")
        measure_binary(folder / "frozen.pb")
        return
    paths = [Path(name) for name in sys.argv[1:] if name != "--frozen"]
    # Ours go first: the peers leave millions of objects behind, which Python's collector would then scan.
    times = {path: best_of(5, lambda path=path: load_and_visit(path)) for path in paths}
    if "--frozen" in sys.argv:
        write_frozen_resnet(frozen := folder / "resnet50_frozen.pbtxt")
        times[frozen] = best_of(3, lambda: load_and_visit(frozen))
    print_header()
    for path, ours in times.items():
        (race_mlir if path.suffix == ".mlir" else race_graphdef)(path, ours)
    for path in times:
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB, peak memory {peak_memory(path) / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
