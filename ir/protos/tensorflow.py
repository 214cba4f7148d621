"""This schema has TensorFlow's graphs in full, and as much of its SavedModels and checkpoints as we read."""

from ir.protos.schema import Schema

# These are in the order of their numbers, from 1, each with the element type that it is in MLIR.
DATA_TYPES = {
    "DT_FLOAT": "f32",
    "DT_DOUBLE": "f64",
    "DT_INT32": "i32",
    "DT_UINT8": "ui8",
    "DT_INT16": "i16",
    "DT_INT8": "i8",
    "DT_STRING": "!tf_type.string",
    "DT_COMPLEX64": "complex<f32>",
    "DT_INT64": "i64",
    "DT_BOOL": "i1",
    "DT_QINT8": "!tf_type.qint8",
    "DT_QUINT8": "!tf_type.quint8",
    "DT_QINT32": "!tf_type.qint32",
    "DT_BFLOAT16": "bf16",
    "DT_QINT16": "!tf_type.qint16",
    "DT_QUINT16": "!tf_type.quint16",
    "DT_UINT16": "ui16",
    "DT_COMPLEX128": "complex<f64>",
    "DT_HALF": "f16",
    "DT_RESOURCE": "!tf_type.resource",
    "DT_VARIANT": "!tf_type.variant",
    "DT_UINT32": "ui32",
    "DT_UINT64": "ui64",
    "DT_FLOAT8_E5M2": "f8E5M2",
    "DT_FLOAT8_E4M3FN": "f8E4M3FN",
    "DT_FLOAT8_E4M3FNUZ": "f8E4M3FNUZ",
    "DT_FLOAT8_E4M3B11FNUZ": "f8E4M3B11FNUZ",
    "DT_FLOAT8_E5M2FNUZ": "f8E5M2FNUZ",
    "DT_INT4": "i4",
    "DT_UINT4": "ui4",
    "DT_INT2": "i2",
    "DT_UINT2": "ui2",
    "DT_FLOAT4_E2M1FN": "f4E2M1FN",
}
_REF_OFFSET = 100
DATA_TYPE_NUMBERS = {
    "DT_INVALID": 0,
    **{name: number for number, name in enumerate(DATA_TYPES, 1)},
    **{f"{name}_REF": number for number, name in enumerate(DATA_TYPES, 1 + _REF_OFFSET)},
}

_GRAPH = {
    "GraphDef": "1:node:NodeDef* 2:library:FunctionDefLibrary 3:version:int32 4:versions:VersionDef "
    "5:debug_info:GraphDebugInfo",
    "VersionDef": "1:producer:int32 2:min_consumer:int32 3:bad_consumers:int32*",
    "NodeDef": "1:name:bytes 2:op:bytes 3:input:bytes* 4:device:bytes 5:attr:AttrEntry* "
    "6:experimental_debug_info:ExperimentalDebugInfo 7:experimental_type:FullTypeDef",
    "ExperimentalDebugInfo": "1:original_node_names:bytes* 2:original_func_names:bytes*",
    "FullTypeDef": "1:type_id:int32 2:args:FullTypeDef* 3:s:bytes 4:i:int64",
}
_ATTRIBUTES = {
    "AttrEntry": "1:key:bytes 2:value:AttrValue",
    "AttrValue": "1:list:ListValue 2:s:bytes 3:i:int64 4:f:float 5:b:bool 6:type:DataType 7:shape:TensorShapeProto "
    "8:tensor:TensorProto 9:placeholder:bytes 10:func:NameAttrList",
    "ListValue": "2:s:bytes* 3:i:int64* 4:f:float* 5:b:bool* 6:type:DataType* 7:shape:TensorShapeProto* "
    "8:tensor:TensorProto* 9:func:NameAttrList*",
    "NameAttrList": "1:name:bytes 2:attr:AttrEntry*",
}
_TENSORS = {
    "TensorShapeProto": "2:dim:Dim* 3:unknown_rank:bool",
    "Dim": "1:size:int64 2:name:bytes",
    "TensorProto": "1:dtype:DataType 2:tensor_shape:TensorShapeProto 3:version_number:int32 4:tensor_content:bytes "
    "5:float_val:float* 6:double_val:double* 7:int_val:int32* 8:string_val:bytes* 9:scomplex_val:float* "
    "10:int64_val:int64* 11:bool_val:bool* 12:dcomplex_val:double* 13:half_val:int32* "
    "14:resource_handle_val:ResourceHandleProto* 15:variant_val:VariantTensorDataProto* 16:uint32_val:uint32* "
    "17:uint64_val:uint64* 18:float8_val:bytes",
    "ResourceHandleProto": "1:device:bytes 2:container:bytes 3:name:bytes 4:hash_code:uint64 5:maybe_type_name:bytes "
    "6:dtypes_and_shapes:DtypeAndShape*",
    "DtypeAndShape": "1:dtype:DataType 2:shape:TensorShapeProto",
    "VariantTensorDataProto": "1:type_name:bytes 2:metadata:bytes 3:tensors:TensorProto*",
}
_FUNCTIONS = {
    "FunctionDefLibrary": "1:function:FunctionDef* 2:gradient:GradientDef* 3:registered_gradients:RegisteredGradient*",
    "GradientDef": "1:function_name:bytes 2:gradient_func:bytes",
    "RegisteredGradient": "1:gradient_func:bytes 2:registered_op_type:bytes",
    "FunctionDef": "1:signature:OpDef 3:node_def:NodeDef* 4:ret:RetEntry* 5:attr:AttrEntry* 6:control_ret:RetEntry* "
    "7:arg_attr:ArgAttrEntry* 8:resource_arg_unique_id:ResourceArgUniqueIdEntry*",
    "RetEntry": "1:key:bytes 2:value:bytes",
    "ResourceArgUniqueIdEntry": "1:key:uint32 2:value:uint32",
    "ArgAttrEntry": "1:key:uint32 2:value:ArgAttrs",
    "ArgAttrs": "1:attr:AttrEntry*",
    "OpDef": "1:name:bytes 2:input_arg:ArgDef* 3:output_arg:ArgDef* 4:attr:AttrDef* 5:summary:bytes "
    "6:description:bytes 8:deprecation:OpDeprecation 16:is_aggregate:bool 17:is_stateful:bool 18:is_commutative:bool "
    "19:allows_uninitialized_input:bool 20:control_output:bytes* 21:is_distributed_communication:bool",
    "OpDeprecation": "1:version:int32 2:explanation:bytes",
    "ArgDef": "1:name:bytes 2:description:bytes 3:type:DataType 4:type_attr:bytes 5:number_attr:bytes "
    "6:type_list_attr:bytes 7:handle_data:DtypeAndShape* 16:is_ref:bool 17:experimental_full_type:FullTypeDef",
    "AttrDef": "1:name:bytes 2:type:bytes 3:default_value:AttrValue 4:description:bytes 5:has_minimum:bool "
    "6:minimum:int64 7:allowed_values:AttrValue",
}
_DEBUG_INFO = {
    "GraphDebugInfo": "1:files:bytes* 2:traces:TracesEntry* 4:frames_by_id:FramesByIdEntry* "
    "5:name_to_trace_id:NameToTraceIdEntry* 6:traces_by_id:TracesByIdEntry*",
    "TracesEntry": "1:key:bytes 2:value:StackTrace",
    "TracesByIdEntry": "1:key:fixed64 2:value:StackTrace",
    "FramesByIdEntry": "1:key:fixed64 2:value:FileLineCol",
    "NameToTraceIdEntry": "1:key:bytes 2:value:fixed64",
    "StackTrace": "1:file_line_cols:FileLineCol* 2:frame_id:fixed64*",
    "FileLineCol": "1:file_index:int32 2:line:int32 3:col:int32 4:func:bytes 5:code:bytes",
}
_SAVED_MODEL = {
    "SavedModel": "2:meta_graphs:MetaGraphDef*",
    "MetaGraphDef": "2:graph_def:GraphDef 4:collection_def:CollectionEntry*",
    "CollectionEntry": "1:key:bytes 2:value:CollectionDef",
    "CollectionDef": "1:node_list:NodeList",
    "NodeList": "1:value:bytes*",
}
_CHECKPOINT = {
    "BundleHeaderProto": "1:num_shards:int32 2:endianness:int32",
    "BundleEntryProto": "1:dtype:DataType 2:shape:TensorShapeProto 3:shard_id:int32 4:offset:int64 5:size:int64 "
    "6:crc32c:fixed32 7:slices:bytes*",
}

TENSORFLOW = Schema(
    _GRAPH | _ATTRIBUTES | _TENSORS | _FUNCTIONS | _DEBUG_INFO | _SAVED_MODEL | _CHECKPOINT,
    enums={"DataType": DATA_TYPE_NUMBERS},
)
