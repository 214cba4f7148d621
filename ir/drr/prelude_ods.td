// A dialect's ODS takes these definitions from MLIR's includes. They have only the fields that we read.

def ins;
def outs;
def region;
def successor;

// Dialects and ops
class Dialect {
  string name;
  string cppNamespace = name;
  bit useDefaultAttributePrinterParser = 0;
  bit useDefaultTypePrinterParser = 0;
  bit usePropertiesForAttributes = 1;
}
class Op<Dialect dialect, string mnemonic, list<Trait> properties = []> {
  Dialect opDialect = dialect;
  string opName = mnemonic;
  string cppNamespace = dialect.cppNamespace;
  list<Trait> traits = properties;
  string summary = "";
  string description = "";
  dag arguments = (ins);
  dag results = (outs);
  dag regions = (region);
  dag successors = (successor);
  list<OpBuilder> builders;
  string assemblyFormat;
  bit hasCustomAssemblyFormat = 0;
  code extraClassDeclaration;
}
class Arguments<dag given> { dag arguments = given; }
class Results<dag given> { dag results = given; }
class OpBuilder<dag parameters, code cpp = ""> { dag dagParams = parameters; code body = cpp; }
class OpVariable<Constraint kind, string words = "", list<Trait> effects = []> {
  Constraint constraint = kind;
  list<Trait> decorators = effects;
}
class Arg<Constraint kind, string words = "", list<Trait> effects = []> : OpVariable<kind, words, effects>;
class Res<Constraint kind, string words = "", list<Trait> effects = []> : OpVariable<kind, words, effects>;
class Variadic<Type type> : TypeConstraint<type.predicate, type.summary> { Type baseType = type; }
class VariadicOfVariadic<Type type, string sizes> : Variadic<type> { string segmentAttrName = sizes; }
class Optional<Type type> : TypeConstraint<type.predicate, type.summary> { Type baseType = type; }
class DerivedAttr<code cpp, code getter, code convert = ""> : Attr<TruePred, "a derived attribute">;
class DerivedTypeAttr<code getter> : DerivedAttr<"", getter>;
class Region<Pred test, string words = ""> : Constraint<test, words>;
class SizedRegion<int count> : Region<?> { int blocks = count; }
class MinSizedRegion<int count> : Region<?>;
class MaxSizedRegion<int count> : Region<?>;
class VariadicRegion<Region each> : Region<each.predicate>;
class Successor<Pred test, string words = ""> : Constraint<test, words>;
class VariadicSuccessor<Successor each> : Successor<each.predicate>;
def AnyRegion : Region<TruePred>;
def AnySuccessor : Successor<TruePred>;

// Traits and interfaces. One that takes no arguments goes by its name, and needs no definition.
class Trait;
class TraitList<list<Trait> members> : Trait { list<Trait> traits = members; }
def GraphRegionNoTerminator : TraitList<[NoTerminator, SingleBlock]>;
class NativeOpTrait<string name, list<Trait> needed = [], code declared = "", code defined = ""> : Trait { string trait = name; }
class ParamNativeOpTrait<string name, string cpp, list<Trait> needed = []> : NativeOpTrait<name # "<" # cpp # ">::Impl">;
class PredOpTrait<string words, Pred test, list<Trait> needed = []> : Trait { string summary = words; Pred predicate = test; }
class SingleBlockImplicitTerminatorImpl<string op> : ParamNativeOpTrait<"SingleBlockImplicitTerminator", op>;
class SingleBlockImplicitTerminator<string op> : TraitList<[SingleBlock, SingleBlockImplicitTerminatorImpl<op>]>;
class HasParent<string op> : ParamNativeOpTrait<"HasParent", op>;
class AllMatchSameOperatorTrait<list<string> names, string getter, string words> : PredOpTrait<words, ?> { list<string> values = names; }
class AllTypesMatch<list<string> names> : AllMatchSameOperatorTrait<names, "", "one type">;
class AllElementTypesMatch<list<string> names> : AllMatchSameOperatorTrait<names, "", "one element type">;
class AllShapesMatch<list<string> names> : AllMatchSameOperatorTrait<names, "", "one shape">;
class AllRanksMatch<list<string> names> : AllMatchSameOperatorTrait<names, "", "one rank">;
class TypesMatchWith<string words, string from, string to, string cpp, string compare = ""> : PredOpTrait<words, ?> {
  string lhs = from;
  string rhs = to;
  string transformer = cpp;
}
class OptionalTypesMatchWith<string words, string from, string to, string cpp, string compare = ""> : TypesMatchWith<words, from, to, cpp>;
class RangedTypesMatchWith<string words, string from, string to, string cpp> : TypesMatchWith<words, from, to, cpp>;
class MemoryEffects<list<Trait> listed = []> : Trait { list<Trait> effects = listed; }
class Interface<string name, list<Interface> bases = []> : Trait {
  string cppInterfaceName = name;
  string cppNamespace = "";
  string trait = name;
  list<Interface> baseInterfaces = bases;
}
class OpInterface<string name, list<Interface> bases = []> : Interface<name, bases>;
class AttrInterface<string name, list<Interface> bases = []> : Interface<name, bases>, Attr<IsA<name>, name>;
class TypeInterface<string name, list<Interface> bases = []> : Interface<name, bases>, Type<IsA<name>, name>;
class DeclareOpInterfaceMethods<OpInterface of, list<string> methods = []>
    : OpInterface<!cast<string>(of.cppInterfaceName), of.baseInterfaces> { list<string> alwaysOverriddenMethods = methods; }

// A dialect's own attributes and types
class DialectAttr<Dialect owner, Pred test, string words = ""> : Attr<test, words> {
  Dialect dialect = owner;
  let cppNamespace = owner.cppNamespace;
}
class DialectType<Dialect owner, Pred test, string words = "", string cpp = "::mlir::Type"> : Type<test, words, cpp> {
  Dialect dialect = owner;
}
class AttrOrTypeDef<Dialect owner, string className, list<Trait> listed> {
  string cppClassName = className;
  string cppType = owner.cppNamespace # "::" # cppClassName;
  list<Trait> traits = listed;
  dag parameters = (ins);
  string mnemonic;
  string assemblyFormat;
  bit hasCustomAssemblyFormat = 0;
  string description = "";
}
class AttrDef<Dialect owner, string name, list<Trait> listed = [], string baseCppClass = "">
    : DialectAttr<owner, ?>, AttrOrTypeDef<owner, name # "Attr", listed> {
  let predicate = IsA<cppType>;
  let storageType = cppType;
  let returnType = cppType;
}
class TypeDef<Dialect owner, string name, list<Trait> listed = [], string baseCppClass = "">
    : DialectType<owner, ?>, AttrOrTypeDef<owner, name # "Type", listed> {
  let predicate = IsA<cppType>;
  let builderCall = !if(!empty(parameters), "$_builder.getType<" # cppType # ">()", "");
}
class AttrOrTypeParameter<string cpp, string words, string accessor = ""> {
  string cppType = cpp;
  string cppStorageType = cpp;
  string defaultValue = "";
  string parser;
  string printer;
}
class AttrParameter<string cpp, string words, string accessor = ""> : AttrOrTypeParameter<cpp, words>;
class TypeParameter<string cpp, string words, string accessor = ""> : AttrOrTypeParameter<cpp, words>;
class OptionalParameter<string cpp, string words = ""> : AttrOrTypeParameter<cpp, words> { let defaultValue = cpp # "()"; }
class DefaultValuedParameter<string cpp, string value, string words = ""> : AttrOrTypeParameter<cpp, words> { let defaultValue = value; }
class StringRefParameter<string words = "", string value = ""> : DefaultValuedParameter<"::llvm::StringRef", value>;
class ArrayRefParameter<string cpp, string words = ""> : AttrOrTypeParameter<"::llvm::ArrayRef<" # cpp # ">", words>;
class OptionalArrayRefParameter<string cpp, string words = ""> : OptionalParameter<"::llvm::ArrayRef<" # cpp # ">">;
class AttributeSelfTypeParameter<string words, string cpp = "::mlir::Type", string builder = ""> : AttrOrTypeParameter<cpp, words>;
class ArrayOfAttr<Dialect owner, string name, string word, string element, list<Trait> listed = []> : AttrDef<owner, name, listed> {
  let mnemonic = word;
  let parameters = (ins OptionalArrayRefParameter<element>:$value);
  let assemblyFormat = "`[` (`]`) : ($value^ `]`)?";
}

// Enums
class EnumCase<string name, int number, string text, int bits> {
  string symbol = name;
  int value = number;
  string str = text;
  int width = bits;
}
class IntEnumAttrCaseBase<I type, string name, string text, int number>
    : EnumCase<name, number, text, type.bitwidth>, SignlessIntegerAttrBase<type, text> {
  let predicate = CPred<"cast<IntegerAttr>($_self).getValue().eq(APInt(" # type.bitwidth # ", " # number # "))">;
}
class I32EnumCase<string name, int number, string text = name> : EnumCase<name, number, text, 32>;
class I64EnumCase<string name, int number, string text = name> : EnumCase<name, number, text, 64>;
class I32EnumAttrCase<string name, int number, string text = name> : IntEnumAttrCaseBase<I32, name, text, number>;
class I64EnumAttrCase<string name, int number, string text = name> : IntEnumAttrCaseBase<I64, name, text, number>;
class BitEnumCaseBase<string name, int number, string text, int bits> : EnumCase<name, number, text, bits>;
class BitEnumCaseGroup<string name, list<EnumCase> members, string text = name>
    : BitEnumCaseBase<name, !foldl(0, members, bits, member, !or(bits, member.value)), text, !head(members).width>;
class I32BitEnumCase<string name, int number, string text = name> : BitEnumCaseBase<name, number, text, 32>;
class I32BitEnumCaseNone<string name, string text = name> : I32BitEnumCase<name, 0, text>;
class I32BitEnumCaseBit<string name, int position, string text = name> : I32BitEnumCase<name, !shl(1, position), text>;
class I32BitEnumAttrCase<string name, int number, string text = name> : I32BitEnumCase<name, number, text>;
class I32BitEnumAttrCaseNone<string name, string text = name> : I32BitEnumCaseNone<name, text>;
class I32BitEnumAttrCaseBit<string name, int position, string text = name> : I32BitEnumCaseBit<name, position, text>;
class I32BitEnumAttrCaseGroup<string name, list<EnumCase> members, string text = name> : BitEnumCaseGroup<name, members, text>;
class I64BitEnumCase<string name, int number, string text = name> : BitEnumCaseBase<name, number, text, 64>;
class I64BitEnumCaseNone<string name, string text = name> : I64BitEnumCase<name, 0, text>;
class I64BitEnumCaseBit<string name, int position, string text = name> : I64BitEnumCase<name, !shl(1, position), text>;
class I64BitEnumAttrCase<string name, int number, string text = name> : I64BitEnumCase<name, number, text>;
class I64BitEnumAttrCaseNone<string name, string text = name> : I64BitEnumCaseNone<name, text>;
class I64BitEnumAttrCaseBit<string name, int position, string text = name> : I64BitEnumCaseBit<name, position, text>;
class I64BitEnumAttrCaseGroup<string name, list<EnumCase> members, string text = name> : BitEnumCaseGroup<name, members, text>;

class EnumInfo<string name, string words, list<EnumCase> cases, int bits> {
  string className = name;
  string cppNamespace = "";
  string cppType = cppNamespace # "::" # className;
  string summary = words;
  string description = "";
  list<EnumCase> enumerants = cases;
  int bitwidth = bits;
}
class BitEnumBase { string separator = "|"; bit printBitEnumPrimaryGroups = 0; bit printBitEnumQuoted = 0; }
class I32Enum<string name, string words, list<EnumCase> cases> : EnumInfo<name, words, cases, 32>;
class I64Enum<string name, string words, list<EnumCase> cases> : EnumInfo<name, words, cases, 64>;
class I32BitEnum<string name, string words, list<EnumCase> cases> : EnumInfo<name, words, cases, 32>, BitEnumBase;
class I64BitEnum<string name, string words, list<EnumCase> cases> : EnumInfo<name, words, cases, 64>, BitEnumBase;
class EnumAttrInfo<string name, list<EnumCase> cases, SignlessIntegerAttrBase base>
    : EnumInfo<name, base.summary, cases, base.valueType.bitwidth>, Attr<?, base.summary> {
  bit genSpecializedAttr = 1;
  string specializedAttrClassName = name # "Attr";
  Attr baseAttrClass = base;
  let storageType = cppNamespace # "::" # specializedAttrClassName;
  let returnType = cppType;
  let valueType = base.valueType;
  let predicate = IsA<storageType>;
  let constBuilderCall = !if(genSpecializedAttr, storageType # "::get($_builder.getContext(), $0)", base.constBuilderCall);
}
class IntEnumAttr<I type, string name, string words, list<EnumCase> cases>
    : EnumAttrInfo<name, cases, SignlessIntegerAttrBase<type, words>>;
class I32EnumAttr<string name, string words, list<EnumCase> cases> : IntEnumAttr<I32, name, words, cases>;
class I64EnumAttr<string name, string words, list<EnumCase> cases> : IntEnumAttr<I64, name, words, cases>;
class BitEnumAttr<I type, string name, string words, list<EnumCase> cases>
    : EnumAttrInfo<name, cases, SignlessIntegerAttrBase<type, words>>, BitEnumBase { let printBitEnumQuoted = 1; }
class I32BitEnumAttr<string name, string words, list<EnumCase> cases> : BitEnumAttr<I32, name, words, cases>;
class I64BitEnumAttr<string name, string words, list<EnumCase> cases> : BitEnumAttr<I64, name, words, cases>;
class EnumParameter<EnumInfo info> : AttrParameter<info.cppType, info.summary>;
class EnumAttr<Dialect owner, EnumInfo info, string word = "", list<Trait> listed = []> : AttrDef<owner, info.className, listed> {
  EnumInfo enum = info;
  let summary = info.summary;
  let mnemonic = word;
  let parameters = (ins EnumParameter<info>:$value);
  let assemblyFormat = "$value";
  let cppNamespace = info.cppNamespace;
  let returnType = info.cppType;
  let constBuilderCall = cppNamespace # "::" # cppClassName # "::get($_builder.getContext(), $0)";
}
class DefaultValuedEnumAttr<EnumAttrInfo info, EnumCase case> : DefaultValuedAttr<info, info.cppType # "::" # case.symbol>;
class ConstantEnumCase<Attr kind, string text> : ConstantAttr<kind, ""> {
  defvar info = !if(!isa<EnumInfo>(kind), kind, kind.enum);
  // A bit enum's cases may be joined, as in "nsw|nuw". If one is unknown, or the enum is, there is no value.
  defvar cases = !if(!isa<EnumInfo>(info), !filter(case, info.enumerants, !isa<EnumCase>(case)), []);
  defvar named = !filter(case, cases, !ge(!find("|" # text # "|", "|" # case.str # "|"), 0));
  defvar found = !interleave(!foreach(case, named, case.str), "|");
  let value = !if(!eq(!size(found), !size(text)), !interleave(!foreach(case, named, info.cppType # "::" # case.symbol), " | "), ?);
}

// Properties
class Property<string cpp = "", string words = "", string interface = cpp> : Constraint<TruePred, words> {
  string storageType = cpp;
  string interfaceType = interface;
  string defaultValue;
  Property baseProperty;
}
class IntProp<string cpp, string words = ""> : Property<cpp, words>;
class EnumProp<EnumInfo info> : Property<info.cppType, info.summary> { EnumInfo enum = info; }
class DefaultValuedProp<Property base, string cpp = "", string stored = ""> : Property<base.storageType, base.summary> {
  let baseProperty = base;
  let defaultValue = cpp;
}
class OptionalProp<Property base, bit delegates = 1> : Property<"std::optional<" # base.storageType # ">", base.summary> {
  let defaultValue = "std::nullopt";
}
class ArrayProp<Property element, string words = ""> : Property<"::llvm::SmallVector<" # element.storageType # ">", words>;
class IntArrayProp<Property element, string words = ""> : ArrayProp<element, words>;
def I32Prop : IntProp<"int32_t">;
def I64Prop : IntProp<"int64_t">;
def BoolProp : IntProp<"bool">;
def StringProp : Property<"std::string">;
def UnitProp : Property<"bool"> { let defaultValue = "false"; }
