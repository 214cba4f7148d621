// Pattern files take these definitions from MLIR's includes. A file's own definitions replace them.

// Predicates. `text` is the whole test, as one C++ expression.
class Pred<string code = "true"> { string text = code; }
class CPred<string code> : Pred<"(" # code # ")">;
class Neg<Pred inner> : Pred<"!(" # inner.text # ")">;
class And<list<Pred> all> : Pred<!foldl("(true", all, sofar, next, sofar # " && " # next.text) # ")">;
class Or<list<Pred> any> : Pred<!foldl("(false", any, sofar, next, sofar # " || " # next.text) # ")">;
class SubstLeaves<string old, string new, Pred inner> : Pred<!subst(old, new, inner.text)>;
class Concat<string before, Pred inner, string after> : Pred<before # inner.text # after>;

class Constraint<Pred test, string words = ""> { Pred predicate = test; string summary = words; }
class TypeConstraint<Pred test, string words = "", string cppType = ""> : Constraint<test, words>;
class AttrConstraint<Pred test, string words = ""> : Constraint<test, words>;
class Type<Pred test, string words = "", string cppType = ""> : TypeConstraint<test, words>;

// Types
class HasElement<string names> : Type<CPred<"hasElement($_self, \"" # names # "\")">, names>;
class AnyTypeOf<list<Type> types, string words = ""> : Type<Or<!foreach(type, types, type.predicate)>, words>;
class TypeAlias<Type type, string words = ""> : Type<type.predicate, words>;
class TensorOf<list<Type> types, list<Pred> more = [], string words = "">
    : Type<And<!listconcat([CPred<"isa<TensorType>($_self)">,
                            SubstLeaves<"$_self", "getElementTypeOrSelf($_self)", AnyTypeOf<types>.predicate>], more)>,
           "a tensor of " # !interleave(!foreach(type, types, type.summary), " or ")>;
class HasAnyRankOfPred<list<int> ranks>
    : And<[CPred<"$_self.hasRank()">, Or<!foreach(rank, ranks, CPred<"$_self.getRank() == " # rank>)>]>;
class RankedTensorOf<list<Type> types, list<Pred> more = [], string words = "">
    : TensorOf<types, !listconcat([CPred<"$_self.hasRank()">], more)>;
class TensorRankOf<list<Type> types, list<int> ranks> : TensorOf<types, [HasAnyRankOfPred<ranks>]>;
class 1DTensorOf<list<Type> types> : TensorRankOf<types, [1]>;
class StaticShapeTensorOf<list<Type> types> : TensorOf<types, [CPred<"$_self.hasStaticShape()">]>;
class I<int width> : HasElement<"i" # width>;
class SI<int width> : HasElement<"si" # width>;
class UI<int width> : HasElement<"ui" # width>;
class SignlessIntOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, I<width>)>;
class UnsignedIntOfWidths<list<int> widths> : AnyTypeOf<!foreach(width, widths, UI<width>)>;
class Complex<Type part> : HasElement<"complex<" # part.summary # ">">;

def AnyType : Type<CPred<"true">, "any type">;
def AnyFloat : HasElement<"f* bf16">;
def AnyInteger : Type<CPred<"getElementTypeOrSelf($_self).isInteger()">, "an integer">;
def AnySignlessInteger : Type<CPred<"getElementTypeOrSelf($_self).isSignlessInteger()">, "a signless integer">;
def NoneType : HasElement<"none">;
def AnyComplex : HasElement<"complex*">;
foreach element = ["i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "bf16", "f32", "f64"] in {
  def !toupper(element) : HasElement<element>;
  def !toupper(element) # "Tensor" : TensorOf<[HasElement<element>]>;
}
def AnyTensor : TensorOf<[AnyType]>;
def AnyRankedTensor : RankedTensorOf<[AnyType]>;
def AnyStaticShapeTensor : StaticShapeTensorOf<[AnyType]>;
def F8E4M3FN : HasElement<"f8E4M3FN">;
def F8E5M2 : HasElement<"f8E5M2">;

// Attributes. `spelling` turns a constant, at `$0`, into MLIR text.
class Attr<Pred test, string words = ""> : AttrConstraint<test, words>;
class SpelledAttr<Pred test, string words, string text> : Attr<test, words> { string spelling = text; }
class AttrOfKind<string kind, string text = "$0">
    : SpelledAttr<CPred<"attributeKind($_self) == \"" # kind # "\"">, kind, text>;
class StringBasedAttr<Pred test, string words> : SpelledAttr<test, words, "\"$0\"">;
class ElementsAttrBase<Pred test, string words> : Attr<test, words>;
class DenseAttr<string element, string shape, Pred fits = CPred<"true">>
    : SpelledAttr<And<[CPred<"isa<DenseElementsAttr>($_self) && hasElement($_self.getType(), \"" # element # "\")">, fits]>,
                  "a constant of " # element, "dense<$0> : " # shape # element # ">">;
class RankedAttr<string element, list<int> sizes, string container = "tensor">
    : DenseAttr<element, container # "<" # !interleave(!foreach(size, sizes, size # "x"), ""),
                CPred<"$_self.getType().getShape() == {" # !interleave(sizes, ", ") # "}">>;
class FloatElementsAttr<int width> : DenseAttr<"f" # width, "tensor<">;
class RankedF32ElementsAttr<list<int> sizes> : RankedAttr<"f32", sizes>;
class RankedSignlessIntElementsAttr<int width, list<int> sizes> : RankedAttr<"i" # width, sizes>;
class RankedI32ElementsAttr<list<int> sizes> : RankedAttr<"i32", sizes>;
class RankedI64ElementsAttr<list<int> sizes> : RankedAttr<"i64", sizes>;
class ConstantAttr<Attr kind, string text> { Attr attr = kind; string value = text; }
class ConstantStrAttr<Attr kind, string text> : ConstantAttr<kind, text>;
class ConstF32Attr<string text> : ConstantAttr<AttrOfKind<"float", "$0 : f32">, text>;
class I32EnumAttrCase<string name, int number, string text = ""> { string symbol = name; }

def I32ElementsAttr : DenseAttr<"i32", "tensor<">;
def I64ElementsAttr : DenseAttr<"i64", "tensor<">;
def F32ElementsAttr : FloatElementsAttr<32>;
def AnyIntElementsAttr : Attr<CPred<"isa<DenseIntElementsAttr>($_self)">, "a constant of integers">;
def DenseIntElementsAttr : Attr<AnyIntElementsAttr.predicate, "a constant of integers">;
def DenseI64ArrayAttr : Attr<CPred<"isa<DenseI64ArrayAttr>($_self)">, "an array of i64">;
def AnyAttr : Attr<CPred<"true">, "any attribute">;
def BoolAttr : AttrOfKind<"bool">;
def StrAttr : AttrOfKind<"str", "\"$0\"">;
def I32Attr : AttrOfKind<"int", "$0 : i32">;
def I64Attr : AttrOfKind<"int", "$0 : i64">;
def F32Attr : AttrOfKind<"float", "$0 : f32">;
def ArrayAttr : AttrOfKind<"list">;
def I64ArrayAttr : AttrOfKind<"list">;
def ElementsAttr : AttrOfKind<"ndarray">;
def ConstBoolAttrTrue : ConstantAttr<BoolAttr, "true">;
def ConstBoolAttrFalse : ConstantAttr<BoolAttr, "false">;

// Definitions of ops
class Dialect { string name; }
class Op<Dialect dialect, string mnemonic, list<Trait> properties = []> {
  Dialect opDialect = dialect;
  string opName = mnemonic;
  list<Trait> traits = properties;
}
class Arg<Constraint kind, string words = "", list<Trait> effects = []> {
  Constraint constraint = kind;
  list<Trait> decorators = effects;
}
class Res<Constraint kind, string words = "", list<Trait> effects = []> : Arg<kind, words, effects>;
class OptionalAttr<Attr kind> : Attr<kind.predicate> { string spelling = kind.spelling; bit isOptional = 1; }
class DefaultValuedAttr<Attr kind, string text> : OptionalAttr<kind> { string defaultValue = text; }
class DefaultValuedOptionalAttr<Attr kind, string text> : DefaultValuedAttr<kind, text>;
class DefaultValuedStrAttr<Attr kind, string text> : DefaultValuedAttr<kind, "\"" # text # "\"">;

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
