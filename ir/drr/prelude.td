// Pattern files take these definitions from MLIR's includes. The classes and fields have MLIR's names, so its own
// files can replace any of them, and so can a pattern file.

// Predicates
class Pred;
class CPred<code cpp> : Pred { code predExpr = "(" # cpp # ")"; }
class CombinedPred<list<Pred> parts> : Pred { list<Pred> children = parts; }
class And<list<Pred> parts> : CombinedPred<parts>;
class Or<list<Pred> parts> : CombinedPred<parts>;
class Neg<Pred inner> : CombinedPred<[inner]>;
class SubstLeaves<string old, string new, Pred inner> : CombinedPred<[inner]> { string pattern = old; string replacement = new; }
class Concat<string before, Pred inner, string after> : CombinedPred<[inner]> { string prefix = before; string suffix = after; }
class IsA<string cppClass> : CPred<"isa<" # cppClass # ">($_self)">;
class OfPart<string getter, Pred test> : SubstLeaves<"$_self", "$_self." # getter # "()", test>;
class OfEach<string items, Pred test>
    : Concat<"all_of(" # items # ", [](auto item) { return ", SubstLeaves<"$_self", "item", test>, "; })">;
defvar TruePred = And<[]>;

class Constraint<Pred test, string words = ""> { Pred predicate = test; string summary = words; }
class TypeConstraint<Pred test, string words = "", string cpp = "::mlir::Type", string function = "">
    : Constraint<test, words> { string cppType = cpp; }
class AttrConstraint<Pred test, string words = "", string function = ""> : Constraint<test, words>;
class Summaries<list<Constraint> parts, string words = ""> {
  string text = !if(!empty(words), !interleave(!foreach(part, parts, part.summary), " or "), words);
}

// Scalar types
class Type<Pred test, string words = "", string cpp = "::mlir::Type"> : TypeConstraint<test, words, cpp> {
  string builderCall = "";
}
class BuildableType<code call> { code builderCall = call; }
class TypeOfClass<string name, string words> : Type<IsA<name>, words, "::mlir::" # name>;
class TypeAlias<Type type, string words = type.summary>
    : Type<type.predicate, words, type.cppType>, BuildableType<type.builderCall>;
class AnyTypeOf<list<Type> types, string words = "", string cpp = "::mlir::Type">
    : Type<Or<!foreach(type, types, type.predicate)>, Summaries<types, words>.text, cpp> { list<Type> allowedTypes = types; }
class AllOfType<list<Type> types, string words = "", string cpp = "::mlir::Type">
    : Type<And<!foreach(type, types, type.predicate)>, words, cpp> { list<Type> allowedTypes = types; }
class ConfinedType<Type type, list<Pred> more, string words = "", string cpp = type.cppType>
    : Type<And<[type.predicate] # more>, words, cpp> { Type baseType = type; }
class ScalarType<string test, int width, string words> : Type<CPred<"$_self." # test>, words> { int bitwidth = width; }
class AnyI<int width> : ScalarType<"isInteger(" # width # ")", width, "an integer of " # width # " bits">;
class I<int width> : ScalarType<"isSignlessInteger(" # width # ")", width, "i" # width>,
                     BuildableType<"$_builder.getIntegerType(" # width # ")">;
class SI<int width> : ScalarType<"isSignedInteger(" # width # ")", width, "si" # width>,
                      BuildableType<"$_builder.getIntegerType(" # width # ", /*isSigned=*/true)">;
class UI<int width> : ScalarType<"isUnsignedInteger(" # width # ")", width, "ui" # width>,
                      BuildableType<"$_builder.getIntegerType(" # width # ", /*isSigned=*/false)">;
class F<int width> : ScalarType<"isF" # width # "()", width, "f" # width>, BuildableType<"$_builder.getF" # width # "Type()">;
class SoleType<string name, string words> : TypeOfClass<name, words>, BuildableType<"$_builder.getType<" # name # ">()">;
class AnyIntOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, AnyI<width>)>;
class SignlessIntOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, I<width>)>;
class SignedIntOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, SI<width>)>;
class UnsignedIntOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, UI<width>)>;
class FloatOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, F<width>)>;
class Complex<Type part>
    : Type<And<[IsA<"ComplexType">, OfPart<"getElementType", part.predicate>]>, "complex<" # part.summary # ">">;

def AnyType : Type<CPred<"true">, "any type">;
def AnyFloat : TypeOfClass<"FloatType", "a float">;
def AnyInteger : TypeOfClass<"IntegerType", "an integer">;
def AnyComplex : TypeOfClass<"ComplexType", "a complex number">;
def AnyTuple : TypeOfClass<"TupleType", "a tuple">;
def FunctionType : TypeOfClass<"FunctionType", "a function type">;
def Index : TypeOfClass<"IndexType", "index">, BuildableType<"$_builder.getIndexType()">;
def NoneType : SoleType<"::mlir::NoneType", "none">;
def BF16 : SoleType<"BFloat16Type", "bf16">;
def TF32 : SoleType<"FloatTF32Type", "tf32">;
foreach sign = ["Signless", "Signed", "Unsigned"] in
  def "Any" # sign # "Integer" : Type<CPred<"$_self.is" # sign # "Integer()">, !tolower(sign) # " integer">;
def AnySignlessIntegerOrIndex : AnyTypeOf<[AnySignlessInteger, Index]>;
foreach width = [1, 8, 16, 32, 64] in {
  def "AnyI" # width : AnyI<width>;
  def "I" # width : I<width>;
  def "SI" # width : SI<width>;
  def "UI" # width : UI<width>;
}
def I128 : I<128>;
foreach width = [16, 32, 64, 80, 128] in def "F" # width : F<width>;
foreach code = ["4E2M1FN", "6E2M3FN", "6E3M2FN", "8E3M4", "8E4M3", "8E4M3B11FNUZ", "8E4M3FN", "8E4M3FNUZ", "8E5M2",
                "8E5M2FNUZ", "8E8M0FNU"] in
  def "F" # code : SoleType<"Float" # code # "Type", "f" # code>;

// Containers
foreach name = ["Tensor", "RankedTensor", "UnrankedTensor", "MemRef", "UnrankedMemRef", "BaseMemRef", "Shaped", "Tuple"] in
  def "Is" # name # "TypePred" : IsA<name # "Type">;
def HasRankPred : CPred<"cast<ShapedType>($_self).hasRank()">;
def HasStaticShapePred : CPred<"cast<ShapedType>($_self).hasStaticShape()">;
class HasAnyRankOfPred<list<int> ranks>
    : And<[HasRankPred, CPred<"is_contained({" # !interleave(ranks, ", ") # "}, $_self.getRank())">]>;
class HasRankGreaterOrEqualPred<int rank> : And<[HasRankPred, CPred<"$_self.getRank() >= " # rank>]>;
class ContainerType<Type element, Pred test, code getElement, string words, string cpp = "::mlir::Type">
    : Type<And<[test, SubstLeaves<"$_self", getElement, element.predicate>]>, words # " of " # element.summary, cpp>;
class ShapedContainerType<list<Type> types, Pred test, string words, string cpp = "::mlir::Type">
    : ContainerType<AnyTypeOf<types>, test, "$_self.getElementType()", words, cpp>;
class ContainerOfClass<string name, list<Type> types, list<Pred> more, string words>
    : ShapedContainerType<types, And<[IsA<name>] # more>, words, "::mlir::" # name>;
class TensorOf<list<Type> types, list<Pred> more = [], string words = "a tensor">
    : ContainerOfClass<"TensorType", types, more, words>;
class RankedTensorOf<list<Type> types, list<Pred> more = [], string words = "a ranked tensor">
    : ContainerOfClass<"RankedTensorType", types, more, words>;
class UnrankedTensorOf<list<Type> types, list<Pred> more = [], string words = "an unranked tensor">
    : ContainerOfClass<"UnrankedTensorType", types, more, words>;
class TensorRankOf<list<Type> types, list<int> ranks>
    : RankedTensorOf<types, [HasAnyRankOfPred<ranks>], "a rank " # !interleave(ranks, " or ") # " tensor">;
class 0DTensorOf<list<Type> types> : TensorRankOf<types, [0]>;
class 1DTensorOf<list<Type> types> : TensorRankOf<types, [1]>;
class 2DTensorOf<list<Type> types> : TensorRankOf<types, [2]>;
class 3DTensorOf<list<Type> types> : TensorRankOf<types, [3]>;
class 4DTensorOf<list<Type> types> : TensorRankOf<types, [4]>;
class StaticShapeTensorOf<list<Type> types> : RankedTensorOf<types, [HasStaticShapePred], "a static tensor">;
class MemRefOf<list<Type> types> : ContainerOfClass<"MemRefType", types, [], "a memref">;
class MemRefRankOf<list<Type> types, list<int> ranks> : ContainerOfClass<"MemRefType", types, [HasAnyRankOfPred<ranks>], "a memref">;
class StaticShapeMemRefOf<list<Type> types> : ContainerOfClass<"MemRefType", types, [HasStaticShapePred], "a static memref">;
class UnrankedMemRefOf<list<Type> types> : ContainerOfClass<"UnrankedMemRefType", types, [], "an unranked memref">;
class RankedOrUnrankedMemRefOf<list<Type> types> : ContainerOfClass<"BaseMemRefType", types, [], "a memref">;
class VectorOfAnyRankOf<list<Type> types> : ContainerOfClass<"VectorType", types, [], "a vector">;
class VectorOfNonZeroRankOf<list<Type> types> : ContainerOfClass<"VectorType", types, [HasRankGreaterOrEqualPred<1>], "a vector">;
class TupleOf<list<Type> types> : Type<And<[IsTupleTypePred, OfEach<"$_self.getTypes()", AnyTypeOf<types>.predicate>]>, "a tuple">;
class TypeOrValueSemanticsContainer<Type type, string words>
    : AnyTypeOf<[type, TensorOf<[type]>, VectorOfAnyRankOf<[type]>], words>;

foreach name = ["I1", "I8", "I16", "I32", "I64", "UI8", "UI16", "UI32", "UI64", "Index", "BF16", "F16", "F32", "F64"] in
  def name # "Tensor" : TensorOf<[!cast<Type>(name)]>;
def AnyShaped : ContainerOfClass<"ShapedType", [AnyType], [], "a container">;
def AnyTensor : TensorOf<[AnyType]>;
def AnyRankedTensor : RankedTensorOf<[AnyType]>;
def AnyUnrankedTensor : UnrankedTensorOf<[AnyType]>;
def AnyStaticShapeTensor : StaticShapeTensorOf<[AnyType]>;
def AnyMemRef : MemRefOf<[AnyType]>;
def AnyUnrankedMemRef : UnrankedMemRefOf<[AnyType]>;
def AnyRankedOrUnrankedMemRef : RankedOrUnrankedMemRefOf<[AnyType]>;
def AnyStaticShapeMemRef : StaticShapeMemRefOf<[AnyType]>;
def AnyVectorOfAnyRank : VectorOfAnyRankOf<[AnyType]>;
def AnyVectorOfNonZeroRank : VectorOfNonZeroRankOf<[AnyType]>;
def BoolLike : TypeOrValueSemanticsContainer<I1, "booleans">;
def FloatLike : TypeOrValueSemanticsContainer<AnyFloat, "floats">;
def SignlessIntegerLike : TypeOrValueSemanticsContainer<AnySignlessInteger, "signless integers">;
def SignlessIntegerOrIndexLike : TypeOrValueSemanticsContainer<AnySignlessIntegerOrIndex, "signless integers or indices">;

// Attributes. `constBuilderCall` makes one from the C++ value at `$0`.
class Attr<Pred test, string words = ""> : AttrConstraint<test, words> {
  code storageType;
  code returnType;
  code convertFromStorage;
  string constBuilderCall;
  string defaultValue;
  Type valueType;
  Attr baseAttr;
  bit isOptional = 0;
  string cppNamespace = "";
}
class StoredAs<string name, string call = ?> { code storageType = "::mlir::" # name; string constBuilderCall = call; }
class AttrOfClass<string name, string words, string call = ?> : Attr<IsA<name>, words>, StoredAs<name, call>;
class TypedAttrBase<Type type, string name, Pred test, string words>
    : Attr<test, words>, StoredAs<name, "$_builder.get" # name # "(" # type.builderCall # ", $0)"> { let valueType = type; }
class NumberAttr<Type type, string name, string words = type.summary>
    : TypedAttrBase<type, name, And<[IsA<name>, OfPart<"getType", type.predicate>]>, words>;
class SignlessIntegerAttrBase<I type, string words> : NumberAttr<type, "IntegerAttr", words>;
class SignedIntegerAttrBase<SI type, string words> : NumberAttr<type, "IntegerAttr", words>;
class UnsignedIntegerAttrBase<UI type, string words> : NumberAttr<type, "IntegerAttr", words>;
class TypedSignlessIntegerAttrBase<I type, string cpp, string words> : SignlessIntegerAttrBase<type, words>;
class FloatAttrBase<F type, string words> : NumberAttr<type, "FloatAttr", words>;
class StringBasedAttr<Pred test, string words> : Attr<test, words>, StoredAs<"StringAttr", "$_builder.getStringAttr($0)"> {
  let valueType = NoneType;
}
class TypeAttrBase<string cpp, string words, Pred test = TruePred>
    : Attr<And<[IsA<"TypeAttr">, OfPart<"getValue", And<[IsA<cpp>, test]>>]>, words>, StoredAs<"TypeAttr", "TypeAttr::get($0)">;
class TypeAttrOf<Type type> : TypeAttrBase<"::mlir::Type", type.summary, type.predicate>;
class AnyAttrOf<list<Attr> kinds, string words = "", string cpp = "", string getter = "">
    : Attr<Or<!foreach(kind, kinds, kind.predicate)>, Summaries<kinds, words>.text> { list<Attr> allowedAttributes = kinds; }
// `spelling` is the attribute in MLIR's syntax, with `$0` for its value.
class AttrOfKind<string kind, string spelling = "$0"> : Attr<CPred<"attributeKind($_self) == \"" # kind # "\"">, kind> {
  let constBuilderCall = "parseAttribute(\"" # spelling # "\")";
}

def AnyAttr : Attr<CPred<"true">, "any attribute">, StoredAs<"Attribute", "$0">;
def BoolAttr : AttrOfClass<"BoolAttr", "a boolean", "$_builder.getBoolAttr($0)"> { let valueType = I1; }
def UnitAttr : AttrOfClass<"UnitAttr", "unit", "($0) ? $_builder.getUnitAttr() : nullptr"> {
  let defaultValue = "false";
  let isOptional = 1;
}
foreach width = [1, 8, 16, 32, 64] in {
  def "AnyI" # width # "Attr" : NumberAttr<AnyI<width>, "IntegerAttr"> { let constBuilderCall = ?; }
  def "I" # width # "Attr" : SignlessIntegerAttrBase<I<width>, "i" # width>;
  def "SI" # width # "Attr" : SignedIntegerAttrBase<SI<width>, "si" # width>;
  def "UI" # width # "Attr" : UnsignedIntegerAttrBase<UI<width>, "ui" # width>;
}
def IndexAttr : NumberAttr<Index, "IntegerAttr">;
def APIntAttr : AttrOfClass<"IntegerAttr", "an integer">;
def F32Attr : FloatAttrBase<F32, "f32">;
def F64Attr : FloatAttrBase<F64, "f64">;
def StrAttr : StringBasedAttr<IsA<"StringAttr">, "a string">;
def SymbolNameAttr : StringBasedAttr<IsA<"StringAttr">, "a string">;
def TypeAttr : TypeAttrBase<"::mlir::Type", "a type">;
def TypedAttrInterface : AttrOfClass<"TypedAttr", "an attribute with a type">;
def DictionaryAttr : AttrOfClass<"DictionaryAttr", "a dictionary">;
def AffineMapAttr : AttrOfClass<"AffineMapAttr", "an affine map">;
def IntegerSetAttr : AttrOfClass<"IntegerSetAttr", "an integer set">;
def LocationAttr : AttrOfClass<"LocationAttr", "a location">;
def SymbolRefAttr : AttrOfClass<"SymbolRefAttr", "a symbol", "SymbolRefAttr::get($_builder.getContext(), $0)">;
def FlatSymbolRefAttr : AttrOfClass<"FlatSymbolRefAttr", "a symbol", SymbolRefAttr.constBuilderCall>;

// Arrays
class ArrayAttrBase<Pred test, string words> : Attr<test, words>, StoredAs<"ArrayAttr", "$_builder.getArrayAttr($0)">;
class TypedArrayAttrBase<Attr element, string words>
    : ArrayAttrBase<And<[IsA<"ArrayAttr">, OfEach<"$_self", element.predicate>]>, words> { Attr elementAttr = element; }
class ElementsAttrBase<Pred test, string words> : Attr<test, words>, StoredAs<"ElementsAttr">;
class DenseArrayAttrBase<string name, string cpp, string words>
    : ElementsAttrBase<IsA<name>, "a dense array of " # words>, StoredAs<name, "$_builder.get" # name # "($0)">;
def ArrayAttr : ArrayAttrBase<IsA<"ArrayAttr">, "an array">;
foreach name = ["Bool", "I32", "I64", "F32", "F64", "Str", "Type", "AffineMap", "SymbolRef", "FlatSymbolRef"] in
  def name # "ArrayAttr" : TypedArrayAttrBase<!cast<Attr>(name # "Attr"), "an array of " # !tolower(name)> {
    let constBuilderCall = "$_builder.get" # name # "ArrayAttr($0)";
  }
def DictArrayAttr : TypedArrayAttrBase<DictionaryAttr, "an array of dictionaries">;
def IndexListArrayAttr : TypedArrayAttrBase<I64ArrayAttr, "an array of arrays of i64">;
foreach name = ["Bool", "I8", "I16", "I32", "I64", "F32", "F64"] in
  def "Dense" # name # "ArrayAttr" : DenseArrayAttrBase<"Dense" # name # "ArrayAttr", "", !tolower(name)>;

// Constant tensors
class DenseOf<Type element, string sizes = "", Pred fits = TruePred>
    : ElementsAttrBase<And<[IsA<"DenseElementsAttr">, OfPart<"getElementType", element.predicate>, fits]>,
                       "a constant of " # element.summary> {
  let constBuilderCall = "DenseElementsAttr::get(RankedTensorType::get({" # sizes # "}, " # element.builderCall # "), $0)";
}
class DenseOfShape<Type element, list<int> sizes>
    : DenseOf<element, !interleave(sizes, ", "), CPred<"$_self.getType().getShape() == {" # !interleave(sizes, ", ") # "}">>;
class IntElementsAttrBase<Pred test, string words>
    : ElementsAttrBase<And<[IsA<"DenseIntElementsAttr">, test]>, words>, StoredAs<"DenseIntElementsAttr">;
class SignlessIntElementsAttr<int width> : DenseOf<I<width>>;
class FloatElementsAttr<int width> : DenseOf<F<width>>;
class RankedSignlessIntElementsAttr<int width, list<int> sizes> : DenseOfShape<I<width>, sizes>;
class RankedFloatElementsAttr<int width, list<int> sizes> : DenseOfShape<F<width>, sizes>;
class RankedI32ElementsAttr<list<int> sizes> : DenseOfShape<I32, sizes>;
class RankedI64ElementsAttr<list<int> sizes> : DenseOfShape<I64, sizes>;
class RankedF32ElementsAttr<list<int> sizes> : DenseOfShape<F32, sizes>;
class RankedF64ElementsAttr<list<int> sizes> : DenseOfShape<F64, sizes>;
def ElementsAttr : ElementsAttrBase<IsA<"ElementsAttr">, "a constant">;
def AnyIntElementsAttr : IntElementsAttrBase<TruePred, "a constant of integers">;
def DenseIntElementsAttr : IntElementsAttrBase<TruePred, "a constant of integers">;
foreach name = ["I32", "I64", "AnyI32", "AnyI64", "Index", "F32", "F64"] in def name # "ElementsAttr" : DenseOf<!cast<Type>(name)>;

// Attributes that narrow another, or give it a default
class WrappedAttr<Attr base, Pred test = base.predicate> : Attr<test, base.summary> {
  let baseAttr = base;
  let storageType = base.storageType;
  let returnType = base.returnType;
  let constBuilderCall = base.constBuilderCall;
  let valueType = base.valueType;
}
class OptionalAttr<Attr base> : WrappedAttr<base> { let isOptional = 1; }
class DefaultValuedAttr<Attr base, string cpp> : WrappedAttr<base> { let defaultValue = cpp; }
class DefaultValuedOptionalAttr<Attr base, string cpp> : WrappedAttr<base> { let defaultValue = cpp; let isOptional = 1; }
class DefaultValuedStrAttr<Attr base, string text> : DefaultValuedAttr<base, "\"" # text # "\"">;
class DefaultValuedOptionalStrAttr<Attr base, string text> : DefaultValuedOptionalAttr<base, "\"" # text # "\"">;
class AllAttrOf<list<AttrConstraint> parts> : AttrConstraint<And<!foreach(part, parts, part.predicate)>>;
class ConfinedAttr<Attr base, list<AttrConstraint> more> : WrappedAttr<base, AllAttrOf<[base] # more>.predicate> {
  let summary = !interleave(!foreach(part, [base] # more, part.summary), ", ");
  let defaultValue = base.defaultValue;
  let isOptional = base.isOptional;
}
class ConstantAttr<Attr kind, string cpp>
    : AttrConstraint<CPred<"$_self == (" # !subst("$0", cpp, kind.constBuilderCall) # ")">, cpp> {
  Attr attr = kind;
  string value = cpp;
}
class ConstantStrAttr<Attr kind, string text> : ConstantAttr<kind, "\"" # text # "\"">;
class ConstF32Attr<string cpp> : ConstantAttr<F32Attr, cpp>;
def ConstBoolAttrTrue : ConstantAttr<BoolAttr, "true">;
def ConstBoolAttrFalse : ConstantAttr<BoolAttr, "false">;
def ConstUnitAttr : ConstantAttr<UnitAttr, "true">;

class AttrTest<string test, string words> : AttrConstraint<CPred<"$_self" # test>, words>;
class IntMinValue<int n> : AttrTest<".getInt() >= " # n, "at least " # n>;
class IntMaxValue<int n> : AttrTest<".getInt() <= " # n, "at most " # n>;
class IntNEQValue<int n> : AttrTest<".getInt() != " # n, "not " # n>;
class ArrayCount<int n> : AttrTest<".size() == " # n, "of " # n # " items">;
class ArrayMinCount<int n> : AttrTest<".size() >= " # n, "of at least " # n # " items">;
class ArrayMaxCount<int n> : AttrTest<".size() <= " # n, "of at most " # n # " items">;
class DenseArrayCount<int n> : ArrayCount<n>;
class IntArrayNthElemEq<int at, int n> : AttrTest<".size() > " # at # " && $_self[" # at # "].getInt() == " # n, n # " at " # at>;
class IntArrayNthElemMinValue<int at, int n>
    : AttrTest<".size() > " # at # " && $_self[" # at # "].getInt() >= " # n, "at least " # n # " at " # at>;
def IntPositive : AttrConstraint<CPred<"cast<IntegerAttr>($_self).getValue().isStrictlyPositive()">, "positive">;
def IntNonNegative : AttrConstraint<CPred<"!cast<IntegerAttr>($_self).getValue().isNegative()">, "not negative">;
def IsNullAttr : AttrConstraint<CPred<"!$_self">, "no attribute">;

// Patterns
class NativeCodeCall<string code, int count = 1> { string expression = code; int numReturns = count; }
class NativeCodeCallVoid<string code> : NativeCodeCall<code, 0>;

def addBenefit;
def either;
def location;
def replaceWithValue;
def returnType;
def variadic;

class Pattern<dag source, list<dag> results, list<dag> preds = [], list<dag> supplemental_results = [],
              dag benefitAdded = (addBenefit 0)> {
  dag sourcePattern = source;
  list<dag> resultPatterns = results;
  list<dag> constraints = preds;
  list<dag> supplementalPatterns = supplemental_results;
  dag benefitDelta = benefitAdded;
}
class Pat<dag pattern, dag result, list<dag> preds = [], list<dag> supplemental_results = [],
          dag benefitAdded = (addBenefit 0)> : Pattern<pattern, [result], preds, supplemental_results, benefitAdded>;

// Helpers that pattern files share
def HasOneUse : Constraint<CPred<"$0.hasOneUse()">, "has one use">;
def ConstantLikeMatcher : NativeCodeCall<"matchPattern($_self, m_Constant(&$0))">;
def HasNoUseOf : Constraint<CPred<"$_self.use_empty()">, "has no use">;
