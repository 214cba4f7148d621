"""Ops are read and printed by the assembly formats in a user's ODS, and by those of the built-in tables."""

import pytest

import explorer
from ir.dialects import spec_tables
from ir.dialects.registry import extended, lookup
from ir.dialects.traits import Trait
from ir.files.modules import read_module, with_dialects
from ir.ods.loader import read_dialect
from ir.text.source import InputError, Source

PRELUDE = """
def Toy : Dialect { let name = "toy"; let cppNamespace = "::toy"; }
def Mode : I32EnumAttr<"Mode", "", [I32EnumAttrCase<"Up", 3, "up">, I32EnumAttrCase<"Down", 5, "down">]>;
def Bits : I32BitEnumAttr<"Bits", "", [I32BitEnumAttrCaseBit<"a", 0>, I32BitEnumAttrCaseBit<"b", 2>]>;
def ModeAttr : EnumAttr<Toy, Mode, "mode">;
def BracedModeAttr : EnumAttr<Toy, Mode, "braced"> { let assemblyFormat = "`<` $value `>`"; }
def Tile : TypeDef<Toy, "Tile"> { let mnemonic = "tile"; let parameters = (ins "int":$size); }
def Token : TypeDef<Toy, "Token"> { let mnemonic = "token"; }
def Toy_EndOp : Op<Toy, "end", [Terminator]> { let assemblyFormat = "attr-dict"; }
"""
ARGUMENTS = "%a: f32, %b: f32, %i: index, %t: tensor<2xf32>, %tile: !toy.tile<4>"


def ods(format, ins="", outs="", traits="", more=""):
    return f"""{PRELUDE} def Toy_TestOp : Op<Toy, "op", [{traits}]> {{
      let arguments = (ins {ins}); let results = (outs {outs}); let assemblyFormat = [{{{format}}}]; {more} }}"""


def dialect(*parts, **named):
    return read_dialect(Source(ods(*parts, **named)))


def read(lines, *dialects):
    return read_module(Source(f"func.func @f({ARGUMENTS}) {{\n{lines}\nreturn\n}}"), dialects=dialects)


def first_op(module):
    return module.functions()["f"].body.first


def generic(module):
    """Returns the lines of the function's body in the generic form, joined, without the return."""
    return " ".join(line.strip() for line in module.to_text(generic=True).splitlines()[3:-3])


ELSE = "(`fast` $fast^) : (`slow`)? attr-dict"
CLAUSES = "oilist(`n` $n | `pinned` $pinned | `by` $x `:` type($x)) attr-dict"
CLAUSE_ARGUMENTS = "OptionalAttr<I8Attr>:$n, UnitAttr:$pinned, Optional<AnyType>:$x"
ELEMENT = 'TypesMatchWith<"", "x", "r", "::llvm::cast<ShapedType>($_self).getElementType()">'
# Each row is a format, its op's arguments, results and traits, a use, and that use in the generic form.
CASES = [
    (
        ("$y `into` $x attr-dict `:` type($r)", "F32:$x, AnyType:$y", "AnyType:$r", "SameOperandsAndResultType"),
        "%0 = toy.op %a into %b {note} : f32",
        '%0 = "toy.op"(%b, %a) {note} : (f32, f32) -> f32',
    ),
    ((ELSE, "UnitAttr:$fast"), "toy.op fast", '"toy.op"() <{fast}> : () -> ()'),
    ((ELSE, "UnitAttr:$fast"), "toy.op slow", '"toy.op"() : () -> ()'),
    ((CLAUSES, CLAUSE_ARGUMENTS), "toy.op n 2 pinned", '"toy.op"() <{n = 2 : i8, pinned}> : () -> ()'),
    ((CLAUSES, CLAUSE_ARGUMENTS), "toy.op by %a : f32", '"toy.op"(%a) : (f32) -> ()'),
    (
        ("$o $m $bits $n attr-dict", "Mode:$m, Bits:$bits, ModeAttr:$n, BracedModeAttr:$o"),
        "toy.op <up> down b up",
        '"toy.op"() <{o = #toy.braced<up>, m = 5 : i32, bits = 4 : i32, n = #toy<mode up>}> : () -> ()',
    ),
    (
        ("$f `(` $xs `)` attr-dict `:` functional-type($xs, results)", "FlatSymbolRefAttr:$f, Variadic<F32>:$xs", "I1"),
        "%0 = toy.op @g(%a, %b) : (f32, f32) -> i1",
        '%0 = "toy.op"(%a, %b) <{f = @g}> : (f32, f32) -> i1',
    ),
    (
        ("$name $sizes $kind attr-dict-with-keyword", "SymbolNameAttr:$name, DenseI32ArrayAttr:$sizes, TypeAttr:$kind"),
        "toy.op @n [1, -2] f16 attributes {note}",
        '"toy.op"() <{name = "n", sizes = array<i32: 1, -2>, kind = f16}> {note} : () -> ()',
    ),
    (
        ("`[` $is `]` (`or` $x^)? attr-dict", "Variadic<Index>:$is, Optional<F32>:$x", "", "AttrSizedOperandSegments"),
        "toy.op[%i, %i]",
        '"toy.op"(%i, %i) <{operandSegmentSizes = array<i32: 2, 0>}> : (index, index) -> ()',
    ),
    (
        ("operands attr-dict `:` type(operands)", "AnyType:$x, Variadic<AnyType>:$rest", "Token:$done"),
        "%0 = toy.op %a, %i : f32, index",
        '%0 = "toy.op"(%a, %i) : (f32, index) -> !toy.token',
    ),
    (
        ("$x attr-dict `:` type($x)", "AnyTensor:$x", "AnyType:$r", ELEMENT),
        "%0 = toy.op %t : tensor<2xf32>",
        '%0 = "toy.op"(%t) : (tensor<2xf32>) -> f32',
    ),
    (
        ("attr-dict $value", "AnyAttr:$value", "AnyType:$r", 'AllTypesMatch<["value", "r"]>'),
        "%0 = toy.op 7 : i16",
        '%0 = "toy.op"() <{value = 7 : i16}> : () -> i16',
    ),
    (
        ("qualified($m) attr-dict", "ModeAttr:$m"),
        "toy.op #toy<mode up>",
        '"toy.op"() <{m = #toy<mode up>}> : () -> ()',
    ),
]
# We print these another way than they are written here.
READ_ONLY_CASES = [
    ((CLAUSES, CLAUSE_ARGUMENTS), "toy.op pinned n 2", '"toy.op"() <{pinned, n = 2 : i8}> : () -> ()'),
    (("$bits attr-dict", "Bits:$bits"), 'toy.op "a|b"', '"toy.op"() <{bits = 5 : i32}> : () -> ()'),
    (("$x attr-dict `:` type($x)", "Tile:$x"), "toy.op %tile : <4>", '"toy.op"(%tile) : (!toy.tile<4>) -> ()'),
    (("prop-dict attr-dict", "I64Prop:$n"), "toy.op <{n = 1 : i64}>", '"toy.op"() <{n = 1 : i64}> : () -> ()'),
    (
        ("$xs attr-dict", 'VariadicOfVariadic<F32, "sizes">:$xs, DenseI32ArrayAttr:$sizes'),
        "toy.op (%a, %b), ()",
        '"toy.op"(%a, %b) <{sizes = array<i32: 2, 0>}> : (f32, f32) -> ()',
    ),
    (
        (
            *("$then (`else` $other^)? attr-dict", "", "", 'SingleBlockImplicitTerminator<"EndOp">'),
            "let regions = (region AnyRegion:$then, AnyRegion:$other);",
        ),
        "toy.op {}",
        '"toy.op"() ({ "toy.end"() : () -> () }, { }) : () -> ()',
    ),
]


@pytest.mark.parametrize(("definition", "line", "expected"), CASES + READ_ONLY_CASES)
def test_op_is_read_by_its_format(definition, line, expected):
    module = read(line, dialect(*definition))
    assert (generic(module), module.problems) == (expected, [])


@pytest.mark.parametrize(("definition", "line", "_"), CASES)
def test_op_is_printed_by_its_format(definition, line, _):
    module = read(line, dialect(*definition))
    assert module.syntax.print_op(first_op(module), "") == line


def test_op_that_its_format_would_lose_a_part_of_is_printed_in_the_generic_form():
    mixed = '%1 = "arith.addf"(%a, %i) : (f32, index) -> f32'
    module = read(f"{mixed}\n%0 = arith.negf %a : f32")
    assert module.syntax.print_op(first_op(module), "") == mixed


def test_optional_group_at_its_default_is_not_printed():
    module = read("%0 = arith.negf %a fastmath<none> : f32")
    assert module.syntax.print_op(first_op(module), "") == "%0 = arith.negf %a : f32"


def test_repeated_line_keeps_the_order_of_its_operands():
    lines = ["%0 = toy.op %a into %a : f32", "%1 = toy.op %a into %b : f32", "%2 = toy.op %b into %0 : f32"]
    body = read("\n".join(lines), dialect(*CASES[0][0])).functions()["f"].body
    assert [[value.name for value in op.operands] for op in body] == [["%a", "%a"], ["%b", "%a"], ["%0", "%b"], []]


def test_optional_operand_is_not_the_next_op_s_result():
    module = read("toy.op\n%0 = arith.negf %a : f32", dialect("$x attr-dict", "Optional<F32>:$x"))
    assert (first_op(module).operands, first_op(module).next.name) == ([], "arith.negf")


@pytest.mark.parametrize("line", ["toy.op %a fast", "toy.op %a, %b", "toy.op 3", "%0 = toy.op %a"])
def test_text_that_does_not_fit_is_opaque_and_says_so(line):
    module = read(line, dialect("$x attr-dict", "F32:$x"))
    (problem,) = module.problems
    assert first_op(module).is_opaque and problem.severity == "warning" and "does not fit" in problem.message
    assert len(module.functions()["f"].body.arguments[0].users) == line.count("%a")


@pytest.mark.parametrize("format", ["custom<Mine>($x) attr-dict", "$x attr-dict", "$x no-such-directive", ""])
def test_op_that_needs_cpp_is_opaque(format):
    module = read("%0 = toy.op %a", dialect(format, "F32:$x", "AnyType:$r"))
    assert first_op(module).is_opaque and not module.problems


def test_module_is_read_again_only_for_ops_that_gain_a_syntax():
    toy, module = dialect("$x attr-dict", "F32:$x"), read("toy.op %a")
    again = with_dialects(module, [toy])
    assert first_op(module).is_opaque and not first_op(again).is_opaque
    assert with_dialects(again, [toy]) is again
    other = read("other.op %a")
    assert with_dialects(other, [toy]) is other


def test_file_with_no_ops_is_no_dialect():
    with pytest.raises(InputError, match="expected definitions of ops"):
        read_dialect(Source("def Toy : Dialect;"))


def test_defaults_are_converted_from_cpp():
    arguments = """DefaultValuedAttr<F32Attr, "1e-3f">:$f, DefaultValuedAttr<ModeAttr, "::toy::Mode::Down">:$m,
      DefaultValuedAttr<DenseI64ArrayAttr, "{1, 2}">:$d, DefaultValuedAttr<I32Attr, "limit()">:$n, I32Attr:$r"""
    signature = extended([dialect("", arguments)])("toy.op").signature
    expected = {"f": "0.001 : f32", "m": "#toy<mode down>", "d": "array<i64: 1, 2>", "n": "??", "r": None}
    assert signature.defaults == expected


def test_ods_does_not_hide_what_an_op_may_reach():
    definition = extended([dialect("", 'FlatSymbolRefAttr:$kernel, Arg<AnyType, "", [MemWrite]>:$x', "", "Pure")])(
        "toy.op"
    )
    assert "kernel" in definition.callee_attributes
    assert Trait.PURE not in definition.traits and not definition.has_known_effects


def test_new_op_takes_the_type_that_its_ods_gives(rules):
    definition = ods("$x attr-dict `:` type($x)", "AnyTensor:$x", "AnyType:$r", f"Pure, {ELEMENT}")
    loaded = rules(f"{definition} def P : Pat<(Tensor_ExtractOp $t, $_), (Arith_NegFOp (Toy_TestOp $t))>;")
    module = read('%0 = tensor.extract %t[%i] : tensor<2xf32>\n"use.it"(%0) : (f32) -> ()')
    assert first_op(explorer.rewrite(module, loaded).module).results[0].type.text == "f32"


def test_pattern_names_built_in_ops_and_they_print_in_their_own_syntax(rules):
    loaded = rules("""include "mlir/Dialect/Arith/IR/ArithOps.td"
    def P : Pat<(Arith_AddFOp $a, (Arith_NegFOp $b, $_), $flags), (Arith_SubFOp $a, $b, $flags)>;""")
    module = read('%0 = arith.negf %b : f32\n%1 = arith.addf %a, %0 fastmath<nnan> : f32\n"use.it"(%1) : (f32) -> ()')
    assert "%1 = arith.subf %a, %b fastmath<nnan> : f32" in explorer.rewrite(module, loaded).module.to_text()


def test_record_with_no_prefix_needs_its_dialect_s_include():
    assert spec_tables.of_record("LoadOp", 'include "mlir/Dialect/MemRef/IR/MemRefOps.td"').name == "memref.load"
    assert spec_tables.of_record("LoadOp", 'include "Mine.td"') is None


@pytest.mark.parametrize("name", spec_tables.FILES)
def test_table_is_written_as_it_is_read(name):
    rows = (spec_tables.TABLES / f"{name}.ops").read_text(encoding="utf-8").splitlines()[1:]
    assert rows and [spec_tables.print_row(spec_tables.find(f"{name}.{row.split()[0]}")) for row in rows] == rows


@pytest.mark.parametrize("name", ["memref.load", "linalg.fill", "linalg.index", "gpu.shuffle", "vector.transfer_read"])
def test_op_whose_operands_do_not_decide_its_results_is_not_pure(name):
    assert Trait.PURE not in lookup(name).traits


@pytest.mark.parametrize(
    ("attribute", "cpp", "default"),
    [
        ("I32Attr", "010", "8 : i32"),
        ("I32Attr", "0x10u", "16 : i32"),
        ("I32Attr", "1 << 2", "4 : i32"),
        ("I32Attr", "1e3", "1000 : i32"),
        ("I64Attr", "int64_t(0)", "0 : i64"),
        ("I64Attr", "static_cast<uint8_t>(-1)", "255 : i64"),
        ("UI8Attr", "-1", "255 : ui8"),
        ("I8Attr", "200", "-56 : i8"),
        ("F32Attr", "llvm::APFloat(1.0f)", "1.0 : f32"),
        ("F32Attr", "010", "8.0 : f32"),
        ("F32Attr", "1e-5f", "1.0e-05 : f32"),
        ("F64Attr", "0.1f", "0.10000000149011612 : f64"),
        ("DenseI8ArrayAttr", "{010, 255}", "array<i8: 8, -1>"),
        ("Mode", "static_cast<Mode>(5)", "5 : i32"),
        ("Mode", "static_cast<Mode>(7)", None),
        ("I64Attr", "-1u", None),
        ("I8Attr", "300.0", None),
        ("I32Attr", "int(1) + int(2)", None),
        ("I32Attr", "kSize", None),
    ],
)
def test_a_default_has_the_value_that_cpp_gives_it_or_is_unknown(attribute, cpp, default):
    toy = dialect("attr-dict", f'DefaultValuedAttr<{attribute}, "{cpp}">:$n')
    signature = extended([toy])("toy.op").signature
    if default:
        assert signature.default("n").text == default
    else:
        with pytest.raises(ValueError, match=r"only C\+\+ can evaluate"):
            signature.default("n")


BUILTIN_ATTRIBUTES = """
def Builtin : Dialect { let name = "builtin"; let cppNamespace = "::mlir"; }
def Builtin_FloatAttr : AttrDef<Builtin, "Float">;
def Builtin_IntegerAttr : AttrDef<Builtin, "Integer">;
"""


@pytest.mark.parametrize(
    ("attribute", "text", "type"),
    [('FloatAttrBase<F16, "">', "0.5", "f16"), ('SignlessIntegerAttrBase<I<4>, "">', "3", "i4")],
)
def test_a_number_keeps_its_type_when_the_builtin_attributes_are_included(attribute, text, type):
    toy = read_dialect(Source(BUILTIN_ATTRIBUTES + ods("$n attr-dict", f"{attribute}:$n")))
    assert first_op(read(f"toy.op {text}", toy)).attributes["n"].text == f"{text} : {type}"


def test_a_number_whose_type_only_cpp_can_build_leaves_its_op_opaque():
    odd = 'def Odd : F<16> { let builderCall = "oddType()"; }'
    toy = read_dialect(Source(odd + ods("$n attr-dict", 'FloatAttrBase<Odd, "">:$n')))
    assert first_op(read("toy.op 0.5", toy)).is_opaque
