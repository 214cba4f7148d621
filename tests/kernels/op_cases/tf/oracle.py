"""Runs each graph in a TensorFlow session, and has TensorFlow's importer write it as MLIR."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

from benchmarks.mutations.tf_oracle import TO_FUNCTIONS, imported_graph
from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.programs import with_replicas, without_module
from tests.kernels.op_cases.tf import arrays, collectives, compiled, control, elementwise, matrices, networks, state
from tests.kernels.op_cases.tf.graphs import Graph, raw

Arrays = list[np.ndarray]
TO_REGIONS = f"{TO_FUNCTIONS},tf-functional-control-flow-to-regions,inline{{default-pipeline=}},symbol-dce"
# TensorFlow runs a retired op only in a graph of an old version.
OLD_VERSIONS = {"tf.BatchNormWithGlobalNormalization": 8}


def source() -> str:
    return f"the CPU kernels of TensorFlow {tf.__version__}"


def files() -> dict[str, list[Case]]:
    plain = [*elementwise.ROWS, *arrays.ROWS, *matrices.ROWS, *networks.ROWS, *state.ROWS, *control.ROWS]
    return {
        "tf.mlir": [
            *answered(plain, _case),
            *answered(control.WITH_REGIONS, partial(_case, pipeline=TO_REGIONS)),
            *answered(compiled.ROWS, partial(_case, run=_run_compiled)),
            *answered(collectives.ROWS, _replicated_case),
        ],
        "tf_executor.mlir": answered(control.IN_EXECUTOR, partial(_case, pipeline="")),
        "tf.pbtxt": answered(control.AS_GRAPHDEFS, _graphdef_case),
    }


def _session(graph: tf.Graph) -> tf.compat.v1.Session:
    """Opens a session that rewrites nothing, so that each op's own kernel gives its results."""
    config = tf.compat.v1.ConfigProto(device_count={"CPU": collectives.DEVICE_COUNT})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return tf.compat.v1.Session(graph=graph, config=config)


def _built(row: Graph, inputs: Arrays) -> tuple[tf.Graph, list[tf.Tensor]]:
    with tf.Graph().as_default() as graph:
        if row.ops[0] in OLD_VERSIONS:
            tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": OLD_VERSIONS[row.ops[0]]}))
        placeholders = [tf.compat.v1.placeholder(x.dtype, x.shape, f"in{number}") for number, x in enumerate(inputs)]
        return graph, tf.nest.flatten(row.build(*placeholders))


def _run(row: Graph) -> Arrays:
    graph, results = _built(row, row.inputs)
    with _session(graph) as session:
        # The Inplace ops write into what they are fed.
        return session.run(results, {f"in{number}:0": x.copy() for number, x in enumerate(row.inputs)})


def _run_compiled(row: Graph) -> Arrays:
    return tf.nest.flatten(tf.function(row.build, jit_compile=True, autograph=False)(*row.inputs))


def _mlir(row: Graph, inputs: Arrays, pipeline: str) -> str:
    """Imports the graph, and drops what the importer notes about its origin."""
    graph, results = _built(row, inputs)
    text = imported_graph(graph.as_graph_def(), inputs, [result.name for result in results], pipeline)
    text = re.sub(r"(?m)^( *(?:module|func\.func .*)) attributes \{.*\} \{$", r"\1 {", text)
    text = re.sub(r' \{device = ""\}|, device = ""|device = "", ', "", text)
    return without_module(text.replace(" {_has_manual_control_dependencies = true}", ""))


def _case(row: Graph, run: Callable[[Graph], Arrays] = _run, pipeline: str = TO_FUNCTIONS) -> Case:
    results = [np.asarray(result) for result in run(row)]
    return Case(row.ops, _mlir(row, row.inputs, pipeline), row.inputs, results, row.tolerance)


def _replicated_case(row: Graph) -> Case:
    """Runs a copy of the graph on each of several CPU devices, and stacks their results."""
    copies = []
    with tf.Graph().as_default() as graph:
        for device in range(collectives.DEVICE_COUNT):
            with tf.device(f"/CPU:{device}"):
                copies.append(row.build(*(tf.constant(x[device]) for x in row.inputs)))
    with _session(graph) as session:
        results = np.stack([tf.nest.flatten(copy) for copy in session.run(copies)], axis=1)
    functions = _mlir(row, [x[0] for x in row.inputs], TO_FUNCTIONS)
    return Case(row.ops, with_replicas(functions, collectives.DEVICE_COUNT), row.inputs, list(results))


def _graphdef_case(row: Graph) -> Case:
    """Keeps the graph as a GraphDef, whose results are the nodes out0, out1 and so on."""
    with tf.Graph().as_default() as graph:
        # The first operand of a Ref op must be an old variable.
        kinds = ["VariableV2" if row.ops[0].startswith("tf.Ref") else "Placeholder", "Placeholder"]
        sources = [
            getattr(tf.raw_ops, kinds[min(number, 1)])(name=f"in{number}", dtype=x.dtype, shape=x.shape)
            for number, x in enumerate(row.inputs)
        ]
        results = [tf.identity(x, f"out{number}") for number, x in enumerate(tf.nest.flatten(row.build(*sources)))]
        text = _graphdef_text(graph.as_graph_def())
        feeds = dict(zip(sources, row.inputs, strict=True))
        assignments = [raw("Assign", x, feeds.pop(x)) for x in sources if x.op.type == "VariableV2"]
    with _session(graph) as session:
        session.run(assignments)
        return Case(row.ops, text, row.inputs, [np.asarray(result) for result in session.run(results, feeds)])


def _graphdef_text(graph: tf.compat.v1.GraphDef) -> str:
    """Prints each node on a line of its own."""
    fields = [*(("node", node) for node in graph.node), ("library", graph.library), ("versions", graph.versions)]
    lines = [f"{name} {{ {text_format.MessageToString(value, as_one_line=True)} }}" for name, value in fields]
    return "\n".join(line for line in lines if line != "library {  }")
