// The pattern files of TensorFlow, LiteRT and StableHLO take these definitions from their own projects' includes.

class Holds<string code, string words = ""> : Constraint<CPred<code>, words>;
class Text<string text> : ConstantStrAttr<StrAttr, text>;

// TensorFlow
class HasElement<string names> : Type<CPred<"hasElement($_self, \"" # names # "\")">, names>;
class TensorOfElements<string names> : TensorOf<[HasElement<names>]>;
def TF_Tensor : TensorOf<[AnyType]>;
def TF_BoolTensor : TensorOf<[I1]>;
def TF_FloatTensor : TensorOf<[AnyFloat]>;
def TF_Float32Tensor : TensorOf<[F32]>;
def TF_Float64Tensor : TensorOf<[F64]>;
def TF_Uint32 : UI<32>;
def TF_IntTensor : TensorOfElements<"i8 i16 i32 i64 ui*">;
def TF_Int32Tensor : TensorOf<[I32]>;
def TF_Int64Tensor : TensorOf<[I64]>;
def TF_I32OrI64Tensor : TensorOf<[I32, I64]>;
def TF_SintOrFpTensor : TensorOfElements<"i4 i8 i16 i32 i64 f* bf16">;
def TF_NumberNotQuantizedTensor : TensorOfElements<"i4 i8 i16 i32 i64 ui8 f* bf16 complex*">;
def TF_NumberTensor : TensorOfElements<"i4 i8 i16 i32 i64 ui* f* bf16 complex* !tf_type.q*">;
class TF_AnyStrAttrOf<list<string> texts>
    : StringBasedAttr<Or<!foreach(text, texts, CPred<"$_self.getValue() == \"" # text # "\"">)>, !interleave(texts, " or ")>;
class GetScalarOfType<int number> : NativeCodeCall<"GetScalarOfType($0.getType().getElementType(), " # number # ")">;
class IsConstantValueOf<int number> : Holds<"IsConstantValueOf($0, " # number # ")">;
def CreateConstBoolAttrFalse : NativeCodeCall<"$_builder.getBoolAttr(false)">;
def CreateGatherNdOp : NativeCodeCall<"gatherNdLike($_builder, $0, $1, $2)">;
def CreateTFReadVariableOp : NativeCodeCall<"readVariableLike($_builder, $1, $2)">;

// LiteRT
def TFL_Dialect : Dialect { let name = "tfl"; }
foreach names = [["None", "NONE"], ["Relu", "RELU"], ["Relu1", "RELU_N1_TO_1"], ["Relu6", "RELU6"], ["Tanh", "TANH"]] in
  def "TFL_AF_" # names[0] : Text<names[1]>;
def TFL_ConstOp : Op<TFL_Dialect, "pseudo_const", [Pure]> {
  dag arguments = (ins ElementsAttr:$value);
  dag results = (outs AnyTensor:$output);
}
def TFL_FCWO_Default : Text<"DEFAULT">;
def TFL_PAD_Same : Text<"SAME">;
def TFL_PAD_Valid : Text<"VALID">;
def TFL_FloatNonNegative : AttrConstraint<CPred<"isa<FloatAttr>($_self) && !$_self.getValue().isNegative()">, "no minus sign">;
def ZeroIntAttr : AttrConstraint<CPred<"$_self.getInt() == 0">, "0">;
def SameElementType : Holds<"getElementTypeOrSelf($0) == getElementTypeOrSelf($1)">;
def IsNoneType : Holds<"isa<NoneType>($0.getType())">;
class HasRankAtMost<int rank> : Holds<"$0.getType().hasRank() && $0.getType().getRank() <= " # rank>;
class HasRankAtLeast<int rank> : Holds<"$0.getType().hasRank() && $0.getType().getRank() >= " # rank>;
def IsRankLessThanEqualTo : Holds<"$0.getType().getRank() <= $1.getType().getRank()">;
def OperandsBroadcastToOutputType : Holds<"OperandsBroadcastToOutputType($0.getType(), $1.getType(), $2.getType())">;
def IsTransposeTrivial : Holds<"IsTransposeTrivial($0.getType().getShape(), $1)">;
def OpHasSameStaticShapes : Holds<"OpHasSameStaticShapes($0.getDefiningOp())">;
def OpHasNotSameStaticShapes : Constraint<Neg<OpHasSameStaticShapes.predicate>>;
foreach name = ["AreLastTwoDimsTransposed", "IsAllOnesConstant"] in
  def "" # name : Holds<name # "($0)">;
def GetShapeAttr : NativeCodeCall<"GetShapeAttr($0)">;
def RemapPermutation : NativeCodeCall<"RemapPermutation($0, $1)">;
class GetTransposedType<string order> : NativeCodeCall<"GetTransposedType($0, " # order # ")">;
def CreateNoneValue : NativeCodeCall<"$_builder.create<TFL::NoValueOp>($_loc, $_builder.getUnitAttr())">;

// StableHLO
def STABLEHLO_DEFAULT_COMPARISON_TYPE : NativeCodeCall<"ComparisonTypeAttr()">;
def HLO_ComplexTensor : RankedTensorOf<[Complex<AnyTypeOf<[F32, F64]>>]>;
def HLO_PredTensor : RankedTensorOf<[I1]>;
