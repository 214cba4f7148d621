"""Reads a binary GraphDef, MetaGraphDef or SavedModel.

A module is shown, edited and saved as text, so the graph is printed and the text reader builds the module. Its large
tensors are taken out first. They stay in the file's buffer, and are printed only if the whole text is asked for.
"""

import math
import os
import re
from contextlib import suppress
from itertools import chain

from ir.builtin.attributes import LONGEST_SUMMARIZED, DenseAttribute
from ir.builtin.types import Type
from ir.graphdef.printed_graph import PrintedGraph
from ir.graphdef.reader import read_graphdef
from ir.graphdef.values import element_named
from ir.module import Module
from ir.protos.schema import DAMAGE, VARINT, Proto, print_proto
from ir.protos.tensorflow import TENSORFLOW
from ir.text.buffers import Buffer, is_binary
from ir.text.source import InputError, Problem

_FIRST_TAGS = b"\x08\x0a\x12\x18\x22"  # One of the three messages can start with each of these.
_NODE = rb"\x0a%b(?:\x0a%b[^\x00-\x1f]*+)?\x12%b[A-Za-z_]" % (VARINT, VARINT, VARINT)  # A name and an op start it.
_LIBRARY = rb"\x12%b(?:\x0a%b){3}[A-Za-z_]" % (VARINT, VARINT)  # The name of a function's signature starts it.
_GRAPH_START = re.compile(_NODE + b"|" + _LIBRARY)
_LONGEST_HEADER = 4 << 20  # A MetaGraphDef lists the definitions of its ops before its graph.
_OP_NAME = re.compile(rb"[A-Za-z_][\w>.-]*")
_SEARCHED_PREFIX = 64  # bytes


def is_binary_graphdef(data: Buffer) -> bool:
    """Says whether the bytes start as one of the three messages does, even if they are damaged further on."""
    return is_binary(data) and data[0] in _FIRST_TAGS and bool(_GRAPH_START.search(data, 0, _LONGEST_HEADER))


def read_binary_graphdef(data: Buffer, name: str, recover: bool = False) -> Module:
    marker = os.urandom(16).hex()  # No file can hold it by design or by chance.
    try:
        graph = parse_meta_graph(data).graph_def
        tensors = _take_large_tensors(graph, data, marker.encode())
        fragments = print_proto(graph).split(f'"{marker}"')
    except ValueError as error:
        raise InputError(Problem(f"this binary GraphDef is damaged: {error}", name)) from None
    del graph  # The library has its own copy of every tensor.
    return read_graphdef(PrintedGraph(fragments, tensors, name), recover)


def parse_meta_graph(data: Buffer) -> Proto:
    """Returns a SavedModel's first MetaGraphDef, a MetaGraphDef itself, or one that holds just a GraphDef.

    No mark tells the three apart, so each is tried. Raises ValueError if none gives a graph.
    """
    with suppress(ValueError):
        meta_graph = TENSORFLOW.message_class("MetaGraphDef")()
        TENSORFLOW.parse_into(meta_graph.graph_def, data)
        if _is_graph(meta_graph.graph_def):
            return meta_graph
    with suppress(ValueError):
        meta_graph = TENSORFLOW.parse("MetaGraphDef", data)
        if _is_graph(meta_graph.graph_def):
            return meta_graph
    meta_graphs = TENSORFLOW.parse("SavedModel", data).meta_graphs
    if meta_graphs and _is_graph(meta_graphs[0].graph_def):
        return meta_graphs[0]
    raise ValueError(DAMAGE)


def _is_graph(graph: Proto) -> bool:
    """Says whether its first node names an op or, with no nodes, its first function has a name."""
    if graph.node:
        return bool(_OP_NAME.fullmatch(graph.node[0].op))
    functions = graph.library.function
    return bool(functions and _OP_NAME.fullmatch(functions[0].signature.name))


def _take_large_tensors(graph: Proto, data: Buffer, marker: bytes) -> list[DenseAttribute]:
    """Puts the marker in the place of each large constant's content. Returns those constants in printing order."""
    nodes = chain(graph.node, *(function.node_def for function in graph.library.function))
    tensors = []
    searched_to = 0
    for tensor in (entry.value.tensor for node in nodes if node.op == b"Const" for entry in node.attr):
        shape = [dimension.size for dimension in tensor.tensor_shape.dim]
        if math.prod(shape) <= LONGEST_SUMMARIZED or min(shape) < 0 or tensor.tensor_shape.unknown_rank:
            continue
        type = Type.tensor(shape, element_named(str(tensor.dtype)))
        content = tensor.tensor_content
        if not type.item_size or len(content) != math.prod(shape) * type.item_size:
            continue
        # The library copies what it decodes and does not say where it lay. Finding it again lets the copy be freed.
        start = data.find(content[:_SEARCHED_PREFIX], searched_to)
        if start >= 0 and data[start : start + len(content)] == content:
            searched_to = start + len(content)
            tensors.append(DenseAttribute(type, memoryview(data)[start:searched_to]))
        else:
            tensors.append(DenseAttribute(type, memoryview(content)))
        tensor.tensor_content = marker
    return tensors
