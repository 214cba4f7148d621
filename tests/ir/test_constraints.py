"""Constraints hold of exactly the types and attributes that they do in MLIR."""

import pytest

import explorer
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type

DIALECT = """
def D : Dialect { let name = "d"; let cppNamespace = "::d"; }
def Up : I32EnumAttrCase<"Up", 0, "up">;
def Down : I32EnumAttrCase<"Down", 1, "down">;
def Plain : I32EnumAttr<"Plain", "", [Up, Down]> { let cppNamespace = "::d"; }
def Mode : I32EnumAttr<"Mode", "", [Up, Down]> { let cppNamespace = "::d"; let genSpecializedAttr = 0; }
def ModeAttr : EnumAttr<D, Mode, "mode"> { let assemblyFormat = "`<` $value `>`"; }
def Token : TypeDef<D, "Token"> { let mnemonic = "token"; }
def D_AOp : Op<D, "a", [Pure]> { let arguments = (ins AnyType:$x, OptionalAttr<AnyAttr>:$the_k); let results = (outs AnyType:$y); }
def D_BOp : Op<D, "b", [Pure]> { let arguments = (ins AnyType:$x, OptionalAttr<AnyAttr>:$the_k); let results = (outs AnyType:$y); }
"""


def module(attribute="1", type="f32"):
    stated = f"{{the_k = {attribute}}}" if attribute else ""
    return explorer.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %0 = "d.a"(%x) {stated} : ({type}) -> {type}
      return %0 : {type}
    }}""")


@pytest.mark.parametrize(
    ("constraint", "accepted", "refused"),
    [
        ("F32", "f32", "tensor<f32>"),
        ("AnyInteger", "ui8", "tensor<i8>"),
        ("I32", "i32", "si32"),
        ("AnyFloat", "bf16", "vector<2xf32>"),
        ("RankedTensorOf<[Complex<AnyTypeOf<[F32, F64]>>]>", "tensor<2xcomplex<f64>>", "tensor<2xcomplex<f16>>"),
        ("TensorOf<[F32]>", "tensor<*xf32>", "tensor<2xvector<2xf32>>"),
        ("2DTensorOf<[AnyType]>", "tensor<?x1xi1>", "tensor<*xi1>"),
        ("MemRefOf<[F32]>", "memref<2xf32>", "memref<*xf32>"),
        ("FloatLike", "vector<2xf16>", "memref<2xf16>"),
        ("TupleOf<[I1]>", "tuple<i1, i1>", "tuple<i1, i8>"),
        ("Token", "!d.token", "!d.tokens"),
    ],
)
def test_type_constraint(rules, constraint, accepted, refused):
    loaded = rules(f"{DIALECT} def P : Pat<(D_AOp {constraint}:$x, $k), (replaceWithValue $x)>;")
    assert [len(explorer.rewrite(module(type=type), loaded).steps) for type in (accepted, refused)] == [1, 0]


@pytest.mark.parametrize(
    ("constraint", "accepted", "refused"),
    [
        ("I32Attr", "1 : i32", "1 : i64"),
        ("I64Attr", "1", "1 : si64"),
        ("F32Attr", "1.0 : f32", "1.0"),
        ("BoolAttr", "1 : i1", "1 : i8"),
        ("StrAttr", '"f"', "@f"),
        ("I64ArrayAttr", "[1, 2 : i64]", "[1, 2 : i32]"),
        ("ArrayAttr", "[]", "array<i64>"),
        ("I32ElementsAttr", "dense<1> : tensor<i32>", "dense<1> : tensor<ui32>"),
        ("TypeAttrOf<F32>", "f32", "f64"),
        ("ConfinedAttr<I64Attr, [IntMinValue<1>]>", "1", "0"),
        ("IsNullAttr", "", "unit"),
        ("ConstUnitAttr", "unit", "true"),
        ('ConstantAttr<I64Attr, "1 << 4">', "0x10", "16 : i32"),
        ('ConstantAttr<I8Attr, "-1">', "255 : i8", "-1 : i16"),
        ('ConstantAttr<F32Attr, "0.1f">', "1.000000e-01 : f32", "0.1 : f64"),
        ('ConstantAttr<F64Attr, "1.0">', "1.0", "1.0000000001"),
        ('ConstantAttr<F32Attr, "0.0">', "0x00000000 : f32", "-0.0 : f32"),
        ('ConstantAttr<I64ArrayAttr, "{1, 2}">', "[1 : i64, 2]", "array<i64: 1, 2>"),
        ('ConstantAttr<RankedF32ElementsAttr<[2]>, "0.5f">', "dense<[0.5, 0.5]> : tensor<2xf32>", "dense<0.5> : tensor<f32>"),
        ("Plain", "1 : i32", "2 : i32"),
        ("Down", "1 : i32", "0 : i32"),
        ("ModeAttr", "#d.mode<up>", "#d.other<up>"),
        ('ConstantAttr<ModeAttr, "d::Mode::Down">', "#d.mode<down>", "#d.mode<up>"),
        ('ConstantEnumCase<Plain, "down">', "1 : i32", "0 : i32"),
        ('AttrConstraint<CPred<"$_self.getValue() == d::Mode::Up">>', "#d.mode<up>", "#d.mode<down>"),
        ('ConstantAttr<AnyAttr, "::mlir::stablehlo::ResultAccuracyMode::DEFAULT">', "", "#stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<HIGHEST>>"),
    ],
)  # fmt: skip
def test_attribute_constraint(rules, constraint, accepted, refused):
    loaded = rules(f"{DIALECT} def P : Pat<(D_AOp $x, {constraint}), (replaceWithValue $x)>;")
    assert [len(explorer.rewrite(module(attribute), loaded).steps) for attribute in (accepted, refused)] == [1, 0]


def test_cpp_can_use_the_ops_of_the_file(rules):
    loaded = rules(f"""{DIALECT}
      def IsOne : Constraint<CPred<"$0.getDefiningOp<d::AOp>().getTheK() == 1">>;
      def Make : NativeCodeCall<"$_builder.create<d::BOp>($_loc, $0.getType(), $0, $_builder.getI8IntegerAttr(7))">;
      def P : Pat<(D_AOp:$a $x, $k), (Make $x), [(IsOne $a)]>;""")
    assert not explorer.rewrite(module("2"), loaded).steps
    assert '"d.b"(%x) {the_k = 7 : i8}' in explorer.rewrite(module("1"), loaded).module.to_text()


def test_an_op_with_its_own_builders_is_not_created_by_guess(rules):
    (rule,) = rules(f"""{DIALECT}
      def D_COp : Op<D, "c"> {{ let results = (outs AnyType:$y); let builders = [OpBuilder<(ins)>]; }}
      def P : Pat<(D_AOp $x, $k), (NativeCodeCall<"COp::create($_builder, $_loc)">)>;""")
    assert rule.missing == ["create<COp>"]


def test_a_quantized_constant_is_not_constant_like(rules):
    loaded = rules("def P : Pat<(TFL_AbsOp (ConstantLikeMatcher:$c $v)), (replaceWithValue $c)>;")
    text = """func.func @main() -> tensor<i8> {
      %c = "tfl.NAME"() {value = dense<1> : tensor<i8>} : () -> tensor<i8>
      %0 = "tfl.abs"(%c) : (tensor<i8>) -> tensor<i8>
      return %0 : tensor<i8>
    }"""
    traces = [
        explorer.rewrite(explorer.parse(text.replace("NAME", op)), loaded) for op in ("pseudo_const", "pseudo_qconst")
    ]
    assert ["P" in [step.rule for step in trace.steps] for trace in traces] == [True, False]


@pytest.mark.parametrize(
    ("a", "b", "are_equal"),
    [
        ("1", "1 : i64", True),
        ("{a = 1, b = [0.5 : f16]}", "{b = [5.0e-01 : f16], a = 1 : i64}", True),
        ("array<f32: 0.1>", "array<f32: 1.00000001e-01>", True),
        ("#d<mode up>", "#d.mode<up>", True),
        ("[1 : i32]", "[1]", False),
        ("{a = 1 : i32}", "{a = 1}", False),
        ("array<i32: 1>", "array<i64: 1>", False),
        ("#d.a<x = 1>", "#d.b<x = 1>", False),
        ("dense<1.0000000001> : tensor<f64>", "dense<1.0> : tensor<f64>", False),
        ("dense<[0.0]> : tensor<1xf32>", "dense<-0.0> : tensor<1xf32>", False),
        ("0x7FC00000 : f32", "0x7FC00001 : f32", False),
        ("@f", '"f"', False),
    ],
)
def test_attributes_compare_by_value_and_type(a, b, are_equal):
    assert (Attribute(a) == Attribute(b)) is are_equal


def test_a_bare_number_has_the_type_that_mlir_gives_it():
    assert [Attribute(text).implied_type for text in ("1", "1.0", "true", "[]")] == [
        *map(Type.of, ("i64", "f64", "i1")),
        None,
    ]


def test_getter_of_a_signless_integer_is_unsigned(rules):
    loaded = rules(f"""{DIALECT}
      def IsNegative : Constraint<CPred<"$0.getDefiningOp<d::AOp>().getTheK() < 0">>;
      def P : Pat<(D_AOp:$a $x, $k), (replaceWithValue $x), [(IsNegative $a)]>;""")
    assert [len(explorer.rewrite(module(k), loaded).steps) for k in ("-1 : si32", "-1 : i32")] == [1, 0]
