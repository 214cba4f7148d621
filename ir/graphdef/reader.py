"""Reads GraphDef text. Its nodes become `tf` ops in the module's body, and its library becomes functions."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ir.builtin.attributes import Attribute
from ir.builtin.types import Shape, Type
from ir.core import Block, Op, Value
from ir.dialects import signatures
from ir.dialects.signatures import Port
from ir.graphdef.attributes import NodeAttribute
from ir.graphdef.printed_graph import PrintedGraph
from ir.graphdef.syntax import GraphDefSyntax, result_names
from ir.graphdef.textproto import Message, StringLiteral, TextProtoReader
from ir.graphdef.values import UNKNOWN_ELEMENT, decode_shape, element_named, parse_integer
from ir.module import Module, gc_paused
from ir.text.limits import MAX_RESULTS, ResultBudget
from ir.text.source import InputError, Problem, Source

_UNTYPED = Type.tensor(None, UNKNOWN_ELEMENT)
_GRAPH_FIELDS = ("node", "library", "versions", "version", "debug_info")
_FIRST_FIELDS = "|".join((*_GRAPH_FIELDS, "graph_def", "meta_graphs", "meta_info_def", "saved_model_schema_version"))
_FIRST_FIELD = re.compile(rf"\s*+(?:#[^\n]*+\s*+)*+(?:{_FIRST_FIELDS})\s*[:{{<\[]")
_NODE = re.compile(r"^\s*node \{$", re.MULTILINE)


class _NodeFacts(NamedTuple):
    """_NodeFacts holds all that follows from a node's op, attributes and device."""

    attributes: Mapping[str, Attribute]
    port_sizes: list[tuple[str, int]]
    result_types: list[Type]


def is_graphdef(source: Source) -> bool:
    text = source.abridged.text
    return bool(_FIRST_FIELD.match(text) or _NODE.search(text, 0, 4096)) or source.name.endswith(".pbtxt")


def read_graphdef(source: Source, recover: bool = False) -> Module:
    with gc_paused():
        reader = TextProtoReader(source.abridged, recover)
        module = _ModuleBuilder(source, reader.report).read(reader.read())
    module.problems[:0] = reader.recovered_errors(module.op.body.first is not None)
    return module


class _ModuleBuilder:
    def __init__(self, source: Source, report: Callable[[InputError], None]) -> None:
        self._source = source.abridged
        self._full_source = source
        self._elided = source.tensors if isinstance(source, PrintedGraph) else []
        self._report = report
        self._results = ResultBudget(source)
        self._syntax = GraphDefSyntax(source)
        self._problems: list[Problem] = []
        self._library: dict[str, Sequence[Port]] = {}
        self._has_old_placeholders = False
        self._facts: dict[tuple[str, int, str], _NodeFacts] = {}

    @contextmanager
    def _reporting_at(self, message: Message) -> Iterator[None]:
        """Reports a fault in a message. When recovering from errors, reading goes on after that message."""
        try:
            yield
        except ValueError as error:
            self._report(self._source.error(message.start, str(error)))

    def _warn(self, offset: int, message: str) -> None:
        self._problems.append(self._source.problem(offset, message, "warning"))

    def read(self, graph: Message) -> Module:
        root = Op("builtin.module")
        body = _add_graph(root)
        functions = []
        with self._reporting_at(graph):
            for wrapper in ("meta_graphs", "graph_def"):
                if wrapped := graph.messages(wrapper):
                    graph = wrapped[0]
            offset = graph.start
            for field, values in graph.items():
                if values and field not in _GRAPH_FIELDS:
                    offset = max(offset, self._source.text.find(field, offset))
                    self._warn(offset, f"a GraphDef has no field '{field}'")
            for function in (found for library in graph.messages("library") for found in library.messages("function")):
                with self._reporting_at(function):
                    signature = function.message("signature")
                    self._library[signature.string("name")] = [_port(port) for port in signature.messages("output_arg")]
                    functions.append(function)
        with self._reporting_at(graph):
            # Up to this version, a placeholder's empty shape stood for an unknown one.
            self._has_old_placeholders = parse_integer(graph.message("versions").word("producer", "0")) <= 21
            self._nodes(body, graph.messages("node"), {}, in_function=False)
        for function in functions:
            with self._reporting_at(function):
                self._function(body, function)
        if self._elided:
            for op in root.walk():
                op.start, op.end = self._full_source.full_offset(op.start), self._full_source.full_offset(op.end)
        return Module(root, self._full_source, self._syntax, self._problems)

    def _function(self, body: Block, function: Message) -> None:
        signature = function.message("signature")
        op = body.append(Op("func.func", start=function.start))
        op.end = function.end
        block = _add_graph(op)
        argument_attributes = {
            parse_integer(entry.word("key", "0")): entry.message("value") for entry in function.messages("arg_attr")
        }
        for position, port in enumerate(map(_port, signature.messages("input_arg"))):
            shapes = _output_shapes(_attr_values(argument_attributes.get(position, Message()))) or [None]
            block.add_argument(Value(Type.tensor(shapes[0], element_named(port.type)), port.name))
        values = {argument.name: argument for argument in block.arguments}
        nodes = self._nodes(block, function.messages("node_def"), values, in_function=True)
        entries = function.messages("ret")
        returned = {entry.string("key"): entry for entry in entries}
        outputs = [returned[port.name] for port in self._library[signature.string("name")] if port.name in returned]
        operands = [self._value(entry.string("value"), values, nodes, entry.start) for entry in outputs]
        terminator = block.append(Op("func.return", operands, start=entries[0].start if entries else op.end - 1))
        terminator.end = entries[-1].end if entries else terminator.start
        terminator.controls = sorted(entry.string("value") for entry in function.messages("control_ret"))
        self._syntax.awaited.update(terminator.controls)
        inputs = ", ".join(value.type.text for value in block.arguments)
        results = ", ".join(value.type.text for value in operands)
        op.attributes = {
            "sym_name": Attribute.of(signature.string("name")),
            "function_type": Attribute(f"({inputs}) -> ({results})"),
            **{f"tf.{name}": NodeAttribute(value) for name, value in _attr_values(function).items()},
        }

    def _nodes(self, block: Block, nodes: list[Message], values: dict[str, Value], in_function: bool) -> dict[str, Op]:
        ops: dict[str, Op] = {}
        inputs = []
        for node in nodes:
            try:
                literals = node.literals("input")
                op = self._node(node, in_function)
            except ValueError as error:
                self._report(self._source.error(node.start, str(error)))
                op = _opaque_node(node)
                literals = [value for value in node.get("input", ()) if isinstance(value, StringLiteral)]
            inputs.append((block.append(op), literals))
            if ops.setdefault(op.label, op) is op:
                values.update((result.name, result) for result in op.results)
            else:
                self._warn(op.start, f"a second node is named {op.label!r}")
        for op, literals in inputs:
            operands, controls = [], []
            for literal in literals:
                name = str(literal)
                if not name.startswith("^"):
                    operands.append(values.get(name) or self._value(name, values, ops, literal.start))
                    continue
                controls.append(name[1:])
                if name[1:] not in ops and name[1:] not in values:
                    self._warn(literal.start, f"no node is named {name[1:]!r}")
            op.set_operands(operands)
            op.controls = controls or ()
            self._syntax.awaited.update(controls)
        return ops

    def _node(self, node: Message, in_function: bool) -> Op:
        kind, device = node.string("op"), node.string("device")
        if not kind:
            raise ValueError("expected the field 'op' in this node")
        # Nodes that the text reader gave one list of attributes share all that follows from it.
        key = (kind, id(node.get("attr")), device)
        if key not in self._facts:
            self._facts[key] = self._infer(kind, _attr_values(node), device)
        attributes, ports, types = self._facts[key]
        op = Op(f"tf.{kind}", (), attributes, node.start)
        op.end, op.label = node.end, node.string("name")
        self._results.spend(len(types), op.label, node.start)
        for type, name in zip(types, result_names(op.label, ports, in_function), strict=False):
            op.add_result(type, name)
        return op

    def _infer(self, kind: str, given: dict[str, Message], device: str) -> _NodeFacts:
        attributes: dict[str, Attribute] = {name: self._attribute(value) for name, value in given.items()}
        if device:
            attributes["device"] = Attribute.of(device)
        signature = signatures.find(f"tf.{kind}")
        shapes = _output_shapes(given)
        elements: list[str] = []
        ports = []
        for port in self._library.get(kind) or (signature.results if signature else ()):
            default = signature.defaults.get(port.type) if signature else None
            of_port = _elements(port, given, default or port.type)
            ports.append((port.name, len(of_port)))
            elements += of_port
            if len(elements) > MAX_RESULTS:
                raise ValueError(f"this node has more results than the limit of {MAX_RESULTS}")
        if not ports and not signature:
            elements = [UNKNOWN_ELEMENT] * len(shapes)
            ports = [("output", len(shapes))]
        if "shape" in given and kind in ("Placeholder", "PlaceholderV2", "VarHandleOp", "VariableV2"):
            stated = decode_shape(given["shape"].message("shape"))
            if kind == "Placeholder" and stated == () and self._has_old_placeholders:
                stated = None
            if kind == "VarHandleOp":
                variable = Type.tensor(stated, element_named(given.get("dtype", Message()).word("type")))
                return _NodeFacts(attributes, ports, [Type.tensor((), f"!tf_type.resource<{variable}>")])
            shapes = shapes or [stated]
        if kind == "Const" and "value" in attributes and (constant := attributes["value"].type):
            return _NodeFacts(attributes, ports, [constant])
        shapes += [None] * len(elements)
        types = [Type.tensor(shape, element) for shape, element in zip(shapes, elements, strict=False)]
        return _NodeFacts(attributes, ports, types)

    def _attribute(self, value: Message) -> Attribute:
        if self._elided and "tensor" in value:
            content = value.message("tensor").get("tensor_content", [None])[-1]
            if isinstance(content, str):
                return self._elided[int(content)]
        return NodeAttribute(value)

    def _value(self, name: str, values: dict[str, Value], ops: dict[str, Op], offset: int) -> Value:
        """Returns the value that an input names, where the name is not simply a known result's."""
        if found := values.get(name) or values.get(name.removesuffix(":0")) or values.get(f"{name}:0"):
            return found
        label, *ports = name.split(":")
        number = int(ports[-1]) if ports and ports[-1].isdecimal() and len(ports[-1]) < 6 else 0
        op = ops.get(label)
        if op is None or number >= MAX_RESULTS:
            self._warn(offset, f"no node is named {label!r}" if op is None else f"{label!r} has no output {number}")
            value = Value(_UNTYPED, name)
        elif len(ports) > 1:  # This is a named output of an op that we have no signature for.
            value = op.add_result(_UNTYPED, name)
        else:
            if number >= len(op.results) and (signature := signatures.find(op.name)):
                if not any(port.is_variadic for port in signature.results):
                    self._warn(offset, f"{label!r} has no output {number}")
            self._results.spend(max(0, number + 1 - len(op.results)), label, offset)
            while len(op.results) <= number:
                op.add_result(_UNTYPED, f"{label}:{len(op.results)}" if op.results else label)
            value = op.results[number]
        values[name] = value
        return value


def _add_graph(holder: Op) -> Block:
    region = holder.add_region()
    region.is_dataflow = True
    return region.add_block()


def _opaque_node(node: Message) -> Op:
    """Returns an op to stand for a node that has an error, so that its name and its edges are still drawn."""
    op = Op("unknown.node", start=node.start)
    op.end, op.is_opaque = node.end, True
    with suppress(ValueError):
        op.label = node.string("name")
    return op


def _attr_values(holder: Message) -> dict[str, Message]:
    return {entry.string("key"): entry.message("value") for entry in holder.messages("attr")}


def _output_shapes(given: dict[str, Message]) -> list[Shape | None]:
    return [decode_shape(shape) for shape in given.get("_output_shapes", Message()).message("list").messages("shape")]


def _port(argument: Message) -> Port:
    count = argument.string("number_attr") or argument.string("type_list_attr")
    type = argument.string("type_attr") or argument.string("type_list_attr") or argument.word("type")
    return Port(argument.string("name"), type, count, bool(count))


def _elements(port: Port, given: dict[str, Message], default: str) -> list[str]:
    """Returns the element type of each result that one output port stands for."""
    stated = given.get(port.type, Message())
    if port.is_variadic and port.size == port.type:
        return [element_named(word) for word in stated.message("list").words("type")]
    count = parse_integer(given.get(port.size, Message()).word("i", "0")) if port.is_variadic else 1
    if count > MAX_RESULTS:
        raise ValueError(f"{count} results are more than the limit of {MAX_RESULTS}")
    return [element_named(stated.word("type", default))] * count
