// These are the ops of IREE that the normalizer reads, with no constraints on their types. Their operands and
// attributes have IREE's names and order, so the generic form and IREE's own ODS give the same ops.
include "mlir/IR/OpBase.td"

def Util : Dialect { let name = "util"; }
def Hal : Dialect { let name = "hal"; }
def Flow : Dialect { let name = "flow"; }
def Stream : Dialect { let name = "stream"; }
def TensorExt : Dialect { let name = "iree_tensor_ext"; }
def Encoding : Dialect { let name = "iree_encoding"; }
def Codegen : Dialect { let name = "iree_codegen"; }

def Fence : TypeDef<Hal, "Fence"> { let mnemonic = "fence"; }

defvar Indices = Variadic<Index>;
defvar Values = Variadic<AnyType>;
defvar Segmented = [AttrSizedOperandSegments];
defvar PureSegmented = [Pure, AttrSizedOperandSegments];

class Statement<Dialect dialect, string mnemonic, list<Trait> traits, dag inputs, string format>
    : Op<dialect, mnemonic, traits> {
  let arguments = inputs;
  let assemblyFormat = format;
}
class Expression<Dialect dialect, string mnemonic, list<Trait> traits, dag inputs, string format>
    : Statement<dialect, mnemonic, traits, inputs, format> {
  let results = (outs AnyType:$result);
}
class Return<Dialect dialect, string mnemonic> : Statement<dialect, mnemonic, [Pure, ReturnLike, Terminator],
    (ins Values:$operands), "attr-dict ($operands^ `:` type($operands))?">;

// Functions and globals.

def : Return<Util, "return">;
def : Statement<Util, "call", [],
    (ins FlatSymbolRefAttr:$callee, Values:$operands, OptionalAttr<ArrayAttr>:$tied_operands),
    [{ $callee `(` $operands `)` attr-dict `:` custom<OperandTypeList>(type($operands)) `->`
       custom<TiedFunctionResultList>(ref($operands), ref(type($operands)), type($results), $tied_operands) }]> {
  let results = (outs Values:$results);
}
def : Statement<Util, "global", [],
    (ins OptionalAttr<StrAttr>:$sym_visibility, SymbolNameAttr:$sym_name, TypeAttr:$type, UnitAttr:$is_mutable,
         OptionalAttr<AnyAttr>:$initial_value),
    [{ custom<SymbolVisibility>($sym_visibility) (`mutable` $is_mutable^)? $sym_name attr-dict
       custom<TypeOrAttr>($type, $initial_value) }]>;
def : Expression<Util, "global.load", [], (ins FlatSymbolRefAttr:$global, UnitAttr:$is_immutable),
    "(`immutable` $is_immutable^)? $global attr-dict `:` type($result)">;

// A function's tensors, as its caller sees them.

def : Statement<Hal, "tensor.import", Segmented,
    (ins AnyType:$source, TypeAttr:$target_encoding, Indices:$target_dims, UnitAttr:$consume,
         Optional<Fence>:$wait_fence, Optional<Index>:$byte_offset, OptionalAttr<StrAttr>:$name,
         OptionalAttr<AnyAttr>:$affinity),
    [{ (`on` `(` $affinity^ `)`)? (`wait` `(` $wait_fence^ `)` `=` `` `>`)? (`consume` $consume^)? $source
       (`offset` `(` $byte_offset^ `)`)? ($name^)? `:` type($source) `->`
       custom<TypeAlias>($target_encoding, type($target)) (`{` $target_dims^ `}`)? attr-dict }]> {
  let results = (outs AnyType:$target);
}
def : Statement<Hal, "tensor.export", [Pure],
    (ins AnyType:$source, TypeAttr:$source_encoding, Indices:$source_dims, OptionalAttr<StrAttr>:$name,
         OptionalAttr<AnyAttr>:$affinity),
    [{ (`on` `(` $affinity^ `)`)? $source ($name^)? `:` custom<TypeAlias>($source_encoding, type($source))
       (`{` $source_dims^ `}`)? `->` type($target) attr-dict }]> {
  let results = (outs AnyType:$target);
}
def : Expression<Hal, "buffer_view.dim", [Pure], (ins AnyType:$buffer_view, IndexAttr:$index),
    "`<` $buffer_view `:` type($buffer_view) `>` `[` $index `]` `:` type($result) attr-dict-with-keyword">;

// Tensors whose dynamic sizes are operands.

class SameShape<string mnemonic> : Expression<Flow, mnemonic, [Pure, AllTypesMatch<["operand", "result"]>],
    (ins AnyType:$operand, Indices:$dynamic_dims), "$operand attr-dict `:` type($result) (`{` $dynamic_dims^ `}`)?">;
def : SameShape<"dispatch.tie_shape">;
def : SameShape<"tensor.tie_shape">;
def : SameShape<"tensor.clone">;

class NewShape<string mnemonic> : Expression<Flow, mnemonic, PureSegmented,
    (ins AnyType:$source, Indices:$source_dims, Indices:$result_dims),
    [{ $source `:` type($source) (`{` $source_dims^ `}`)? `->` type($result) (`{` $result_dims^ `}`)?
       attr-dict-with-keyword }]>;
def : NewShape<"tensor.reshape">;
def : NewShape<"tensor.encode">;

def : Expression<Flow, "tensor.empty", [Pure], (ins Indices:$result_dims),
    "`:` type($result) (`{` $result_dims^ `}`)? attr-dict-with-keyword">;
def : Expression<Flow, "tensor.splat",
    [Pure, TypesMatchWith<"", "result", "value", "::llvm::cast<ShapedType>($_self).getElementType()">],
    (ins AnyType:$value, Indices:$result_dims),
    "$value `:` type($result) (`{` $result_dims^ `}`)? attr-dict-with-keyword">;
def : Expression<Flow, "tensor.slice", PureSegmented,
    (ins AnyType:$source, Indices:$source_dims, Indices:$start_indices, Indices:$lengths, Indices:$result_dims),
    [{ $source `[` $start_indices `for` $lengths `]` `:` type($source) (`{` $source_dims^ `}`)? `->` type($result)
       (`{` $result_dims^ `}`)? attr-dict-with-keyword }]>;
def : Expression<Flow, "tensor.update", [Pure, AttrSizedOperandSegments, AllTypesMatch<["target", "result"]>],
    (ins AnyType:$target, Indices:$target_dims, Indices:$start_indices, AnyType:$update, Indices:$update_dims),
    [{ $update `,` $target `[` $start_indices `]` `:` type($update) (`{` $update_dims^ `}`)? `->`
       custom<ShapedTiedResult>(type($result), $target_dims) attr-dict-with-keyword }]>;

class Barrier<string mnemonic> : Expression<TensorExt, mnemonic, [Pure], (ins AnyType:$value, Indices:$value_dims),
    "$value `:` type($value) (`{` $value_dims^ `}`)? `->` type($result) attr-dict-with-keyword">;
def : Barrier<"compute_barrier.start">;
def : Barrier<"compute_barrier.end">;

def : Expression<Encoding, "set_encoding", [Pure], (ins AnyType:$source, Indices:$encoding_dims),
    "attr-dict $source (`encoding_dims` `{` $encoding_dims^ `}`)? `:` type($source) `->` type($result)">;
def : Expression<Encoding, "unset_encoding", PureSegmented,
    (ins AnyType:$source, Indices:$result_dims, Indices:$encoding_dims),
    [{ attr-dict $source (`encoding_dims` `{` $encoding_dims^ `}`)? `:` type($source) `->` type($result)
       (`{` $result_dims^ `}`)? }]>;

// Dispatches, from the outside.

def : Return<Flow, "return">;
def : Statement<Flow, "dispatch.workgroups", Segmented,
    (ins Indices:$workload, Values:$arguments, Indices:$argument_dims, Indices:$result_dims,
         OptionalAttr<ArrayAttr>:$tied_operands),
    [{ (`[` $workload^ `]`)? `(` $arguments `)` `:`
       custom<ShapedFunctionType>(ref($arguments), type($arguments), $argument_dims, type($results), $result_dims,
                                  $tied_operands)
       attr-dict-with-keyword `=`
       custom<DispatchWorkgroupBody>(ref(type($arguments)), ref(type($results)), $workgroup_body)
       custom<DispatchWorkgroupsCountRegion>($workgroup_count) }]> {
  let results = (outs Values:$results);
  let regions = (region AnyRegion:$workgroup_body, AnyRegion:$workgroup_count);
}
def : Statement<Flow, "dispatch", Segmented,
    (ins Indices:$workload, ArrayAttr:$entry_points, Values:$arguments, Indices:$argument_dims, Indices:$result_dims,
         OptionalAttr<ArrayAttr>:$tied_operands),
    [{ custom<DispatchEntryPoints>($entry_points) (`[` $workload^ `]`)? `(` $arguments `)` attr-dict `:`
       custom<ShapedFunctionType>(ref($arguments), type($arguments), $argument_dims, type($results), $result_dims,
                                  $tied_operands) }]> {
  let results = (outs Values:$results);
}
def : Statement<Flow, "executable.export", [],
    (ins OptionalAttr<StrAttr>:$sym_visibility, SymbolNameAttr:$sym_name, FlatSymbolRefAttr:$function_ref),
    [{ custom<SymbolVisibility>($sym_visibility) custom<SymbolAlias>($sym_name, $function_ref)
       custom<WorkgroupCountRegion>($workgroup_count) attr-dict-with-keyword }]> {
  let regions = (region AnyRegion:$workgroup_count);
}

// Dispatches, from the inside.

def : Expression<Stream, "binding.subspan", [Pure], (ins AnyType:$binding, Index:$byte_offset, Indices:$dynamic_dims),
    "$binding `[` $byte_offset `]` attr-dict `:` type($binding) `->` type($result) (`{` $dynamic_dims^ `}`)?">;

class Workgroup<string mnemonic> : Expression<Hal, mnemonic, [Pure],
    (ins IndexAttr:$dimension, OptionalAttr<IndexAttr>:$upper_bound),
    "`[` $dimension `]` (`upper_bound` $upper_bound^)? attr-dict `:` type($result)">;
def : Workgroup<"interface.workgroup.id">;
def : Workgroup<"interface.workgroup.count">;

def : Expression<TensorExt, "dispatch.workload.ordinal", [Pure, SameOperandsAndResultType],
    (ins Index:$operand, IndexAttr:$ordinal), "attr-dict $operand `,` $ordinal `:` type($operand)">;

defvar Slice = [{
  `,` `offsets` `=` custom<DynamicIndexList>($offsets, $static_offsets)
  `,` `sizes` `=` custom<DynamicIndexList>($sizes, $static_sizes)
  `,` `strides` `=` custom<DynamicIndexList>($strides, $static_strides) attr-dict `:`
}];
defvar SliceArguments = (ins Indices:$offsets, Indices:$sizes, Indices:$strides, DenseI64ArrayAttr:$static_offsets,
                             DenseI64ArrayAttr:$static_sizes, DenseI64ArrayAttr:$static_strides);
def : Expression<TensorExt, "dispatch.tensor.load", Segmented,
    !con((ins AnyType:$source, Indices:$source_dims), SliceArguments),
    "$source" # Slice # "type($source) (`{` $source_dims^ `}`)? `->` type($result)">;
def : Statement<TensorExt, "dispatch.tensor.store", Segmented,
    !con((ins AnyType:$value, AnyType:$target, Indices:$target_dims), SliceArguments),
    "$value `,` $target" # Slice # "type($value) `->` type($target) (`{` $target_dims^ `}`)?">;

def : Expression<Codegen, "load_from_buffer", [], (ins AnyType:$buffer),
    "$buffer attr-dict `:` type($buffer) `->` type($result)">;
def : Statement<Codegen, "store_to_buffer", [], (ins AnyType:$tensor, AnyType:$buffer),
    "$tensor `,` $buffer attr-dict `:` type($tensor) `into` type($buffer)">;
def : Return<Codegen, "yield">;
