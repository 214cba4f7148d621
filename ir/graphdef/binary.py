"""A binary GraphDef, MetaGraphDef or SavedModel as the text of its graph, which one reader then serves."""

import re
import struct
from collections.abc import Iterator

from ir.graphdef.textproto import Text
from ir.graphdef.values import data_type_numbered
from ir.protos import wire
from ir.text.scanner import MAX_NESTING

# Each message's fields, as number:name:type. A type of one letter is a fixed-width one, as `struct` names it.
_SCHEMA = {
    "Graph": "1:node:Node 2:library:Library 3:version:int 4:versions:Versions 5:debug_info:Debug",
    "Versions": "1:producer:int 2:min_consumer:int 3:bad_consumers:int",
    "Node": "1:name:text 2:op:text 3:input:text 4:device:text 5:attr:Entry 6:experimental_debug_info:Origins "
    "7:experimental_type:FullType",
    "Origins": "1:original_node_names:text 2:original_func_names:text",
    "FullType": "1:type_id:int 2:args:FullType 3:s:text 4:i:int",
    "Entry": "1:key:text 2:value:Value",
    "Value": "1:list:List 2:s:text 3:i:int 4:f:f 5:b:bool 6:type:type 7:shape:Shape 8:tensor:Tensor "
    "9:placeholder:text 10:func:Callee",
    "List": "2:s:text 3:i:int 4:f:f 5:b:bool 6:type:type 7:shape:Shape 8:tensor:Tensor 9:func:Callee",
    "Callee": "1:name:text 2:attr:Entry",
    "Shape": "2:dim:Size 3:unknown_rank:bool",
    "Size": "1:size:int 2:name:text",
    "Tensor": "1:dtype:type 2:tensor_shape:Shape 3:version_number:int 4:tensor_content:text 5:float_val:f "
    "6:double_val:d 7:int_val:int 8:string_val:text 9:scomplex_val:f 10:int64_val:int 11:bool_val:bool "
    "12:dcomplex_val:d 13:half_val:int 14:resource_handle_val:Handle 15:variant_val:Variant 16:uint32_val:uint "
    "17:uint64_val:uint 18:float8_val:text",
    "Handle": "1:device:text 2:container:text 3:name:text 4:hash_code:uint 5:maybe_type_name:text "
    "6:dtypes_and_shapes:Content",
    "Content": "1:dtype:type 2:shape:Shape",
    "Variant": "1:type_name:text 2:metadata:text 3:tensors:Tensor",
    "Library": "1:function:Function 2:gradient:Gradient 3:registered_gradients:Registered",
    "Gradient": "1:function_name:text 2:gradient_func:text",
    "Registered": "1:gradient_func:text 2:registered_op_type:text",
    "Function": "1:signature:Signature 3:node_def:Node 4:ret:Names 5:attr:Entry 6:control_ret:Names 7:arg_attr:Notes "
    "8:resource_arg_unique_id:Numbers",
    "Names": "1:key:text 2:value:text",
    "Numbers": "1:key:uint 2:value:uint",
    "Notes": "1:key:uint 2:value:Entries",
    "Entries": "1:attr:Entry",
    "Signature": "1:name:text 2:input_arg:Port 3:output_arg:Port 4:attr:Setting 5:summary:text 6:description:text "
    "8:deprecation:Deprecation 16:is_aggregate:bool 17:is_stateful:bool 18:is_commutative:bool "
    "19:allows_uninitialized_input:bool 20:control_output:text 21:is_distributed_communication:bool",
    "Deprecation": "1:version:int 2:explanation:text",
    "Port": "1:name:text 2:description:text 3:type:type 4:type_attr:text 5:number_attr:text 6:type_list_attr:text "
    "7:handle_data:Content 16:is_ref:bool 17:experimental_full_type:FullType",
    "Setting": "1:name:text 2:type:text 3:default_value:Value 4:description:text 5:has_minimum:bool 6:minimum:int "
    "7:allowed_values:Value",
    "Debug": "1:files:text 2:traces:NamedTrace 4:frames_by_id:NumberedFrame 5:name_to_trace_id:TraceName "
    "6:traces_by_id:NumberedTrace",
    "NamedTrace": "1:key:text 2:value:Trace",
    "NumberedTrace": "1:key:Q 2:value:Trace",
    "NumberedFrame": "1:key:Q 2:value:Frame",
    "TraceName": "1:key:text 2:value:Q",
    "Trace": "1:file_line_cols:Frame 2:frame_id:Q",
    "Frame": "1:file_index:int 2:line:int 3:col:int 4:func:text 5:code:text",
}
_FIELDS = {
    message: {int(number): (name, type) for number, name, type in (field.split(":") for field in fields.split())}
    for message, fields in _SCHEMA.items()
}
_OP_NAME = re.compile(rb"[A-Za-z_][\w>.-]*")
_LONGEST_SHARED = 512  # bytes of an attribute whose text is kept for the next node that has it


def graph_text(data: bytes) -> str | None:
    """None if the bytes are none of the three. Raises ValueError if they are one, but damaged."""
    message = memoryview(data)
    for _ in ("GraphDef", "MetaGraphDef", "SavedModel"):
        if _is_graph(message):
            return "".join(_Speller().message(message, "Graph", ""))
        message = next(_submessages(message, 2), message[:0])  # both wrappers keep what they wrap in field 2
    return None


def hlo_module(data: bytes) -> bytes | None:
    """Finds an HloModuleProto: alone, in an HloProto, or in an HloSnapshot.

    An HloProto starts as a GraphDef does. But where a node has its inputs, a module has computations of instructions.
    """
    message = memoryview(data)
    for _ in ("HloModuleProto", "HloProto", "HloSnapshot"):
        instruction = _first(message, (3, 2))
        name, opcode = _first(instruction, (1,)), _first(instruction, (2,))
        if name and _OP_NAME.fullmatch(opcode):
            return bytes(message)
        message = _first(message, (1,))
    return None


def _first(message: memoryview, path: tuple[int, ...]) -> memoryview:
    for field in path:
        message = next(_submessages(message, field), message[:0])
    return message


def _submessages(message: memoryview, field: int) -> Iterator[memoryview]:
    try:
        yield from (v for number, _, v in wire.fields(message) if number == field and isinstance(v, memoryview))
    except ValueError:
        return


def _is_graph(message: memoryview) -> bool:
    """Whether its first node names an op or, with no nodes, its first function's signature has a name."""
    for path in ((1, 2), (2, 1, 1, 1)):
        if _OP_NAME.fullmatch(_first(message, path)):
            return True
        if next(_submessages(message, 1), None) is not None:
            break
    return False


class _Speller:
    def __init__(self) -> None:
        self._known: dict[tuple[bytes, str], str] = {}

    def message(self, data: memoryview, type: str, indent: str) -> Iterator[str]:
        if len(indent) > 2 * MAX_NESTING:
            raise ValueError(f"it nests more than {MAX_NESTING} levels deep, which is the limit")
        for number, _, value in wire.fields(data):
            name, field_type = _FIELDS[type].get(number, ("", ""))
            if field_type in _FIELDS and isinstance(value, memoryview):
                yield f"{indent}{name} {{\n"
                if field_type == "Entry" and len(value) < _LONGEST_SHARED:
                    if (key := (bytes(value), indent)) not in self._known:
                        self._known[key] = "".join(self.message(value, field_type, indent + "  "))
                    yield self._known[key]
                else:
                    yield from self.message(value, field_type, indent + "  ")
                yield f"{indent}}}\n"
            elif name:
                for scalar in _scalars(value, field_type):
                    yield from (f"{indent}{name}: ", scalar, "\n")
            else:
                yield f"{indent}# Field {number} is left out, as its name is not known.\n"


def _scalars(value: int | memoryview, type: str) -> list[str]:
    """One number, a packed list of them, or a string."""
    if type in ("int", "uint", "bool", "type"):
        numbers = wire.varints(value) if isinstance(value, memoryview) else [value]
        printers = {"int": str, "uint": lambda n: str(n % 2**64), "bool": lambda n: str(bool(n)).lower()}
        return list(map(printers.get(type, data_type_numbered), numbers))
    if isinstance(value, int) or type in _FIELDS or (type != "text" and len(value) % struct.calcsize(type)):
        raise ValueError("a field has the wrong wire type")
    if type == "text":
        return [Text.of(bytes(value)).spelling]
    return [f"{number:.9g}" if type == "f" else repr(number) for (number,) in struct.iter_unpack(f"<{type}", value)]
