"""Patterns see enums, flags, scalable vectors and constants as MLIR's C++ does."""

import pytest

import explorer

ARITH = """
def A : Dialect { let name = "arith"; let cppNamespace = "::a"; }
def None : I32BitEnumAttrCaseNone<"none">;
def Nsw : I32BitEnumAttrCaseBit<"nsw", 0>;
def Nuw : I32BitEnumAttrCaseBit<"nuw", 1>;
def Wrap : I32BitEnumAttr<"Wrap", "", [None, Nsw, Nuw]> {
  let cppNamespace = "::a"; let separator = ", "; let genSpecializedAttr = 0;
}
def WrapAttr : EnumAttr<A, Wrap, "overflow"> { let assemblyFormat = "`<` $value `>`"; }
"""


@pytest.fixture
def fires(rules):
    def run(pattern, body, type="i32", constraint="true", names="$a"):
        module = explorer.parse(f"func.func @f(%a: {type}) -> {type} {{\n{body} : {type}\nreturn %r : {type}\n}}")
        condition = f"(Constraint<CPred<[{{{constraint}}}]>> {names})"
        loaded = rules(f"{ARITH} def P : Pat<{pattern}, (replaceWithValue $a), [{condition}]>;")
        assert not any(rule.missing for rule in loaded)
        return bool(explorer.rewrite(module, loaded).steps)

    return run


@pytest.mark.parametrize(
    ("case", "lacking"), [('Undefined, "slt"', "Undefined"), ('WrapAttr, "nsw|other"', "ConstantEnumCase")]
)
def test_a_rule_lacks_an_unknown_enum_or_case(rules, case, lacking):
    (rule,) = rules(f"{ARITH} def P : Pat<(Arith_AddIOp $a, $b, ConstantEnumCase<{case}>), (replaceWithValue $a)>;")
    assert list(rule.missing) == [lacking]


@pytest.mark.parametrize(
    "constant", ['ConstantEnumCase<WrapAttr, "nuw|nsw">', 'ConstantAttr<WrapAttr, "a::Wrap::nsw | a::Wrap::nuw">']
)
@pytest.mark.parametrize(("flags", "expected"), [("nsw, nuw", True), ("nuw,nsw", True), ("nuw", False)])
def test_constant_flags_are_a_set(fires, constant, flags, expected):
    assert fires(f"(Arith_AddIOp $a, $b, {constant})", f"%r = arith.addi %a, %a overflow<{flags}>") == expected


@pytest.mark.parametrize(
    ("constraint", "accepted", "refused"),
    [
        ("$0.getValue() != (a::Wrap::nsw | a::Wrap::nuw)", "nsw", "nuw, nsw"),
        ("($0.getValue() & a::Wrap::nuw) != a::Wrap::none", "nsw, nuw", "nsw"),
        ("$0.getValue() == ~a::Wrap::nuw", "nsw", "nuw"),
        ("static_cast<uint32_t>($0.getValue()) == 2", "nuw", "nsw"),
        ("bitEnumContainsAll($0.getValue(), a::Wrap::nsw | a::Wrap::nuw)", "nuw, nsw", "nsw"),
        ("a::bitEnumContainsAny($0.getValue(), a::Wrap::nsw | a::Wrap::nuw)", "nsw", "none"),
    ],
)
def test_operations_on_flags(fires, constraint, accepted, refused):
    bodies = [f"%r = arith.addi %a, %a overflow<{flags}>" for flags in (accepted, refused)]
    assert [fires("(Arith_AddIOp $a, $b, $f)", body, "i32", constraint, "$f") for body in bodies] == [True, False]


@pytest.mark.parametrize(("flags", "expected"), [("afn,reassoc,nnan,ninf,nsz,arcp,contract", True), ("afn", False)])
def test_a_group_equals_its_flags(fires, flags, expected):
    body = f"%n = arith.negf %a fastmath<fast> : f32\n%r = arith.mulf %n, %a fastmath<{flags}>"
    assert fires("(Arith_MulFOp (Arith_NegFOp $a, $g), $b, $f)", body, "f32", "$0 == $1", "$f, $g") == expected


@pytest.mark.parametrize("call", ["getDimSize(0) == 4", "isDynamicDim(0) == false", "hasStaticShape()"])
def test_a_scalable_size_is_not_dynamic(fires, call):
    constraint = f"cast<ShapedType>($0.getType()).{call}"
    types = ("vector<[4]xi32>", "tensor<?xi32>")
    assert [fires("(Arith_AndIOp $a, $b)", "%r = arith.andi %a, %a", type, constraint) for type in types] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("constant", "type"),
    [
        ("arith.constant dense<N> : vector<[4]xi32>", "vector<[4]xi32>"),
        ("llvm.mlir.constant(N : i32) : i32", "i32"),
        ('"tosa.const"() <{values = dense<N> : tensor<2xi32>}> : () -> tensor<2xi32>', "tensor<2xi32>"),
        ('"shape.const_shape"() <{shape = dense<N> : tensor<1xindex>}> : () -> tensor<1xindex>', "tensor<1xindex>"),
    ],
)
def test_matchers_see_other_dialects_constants(fires, constant, type):
    zero, one = (f"%c = {constant.replace('N', number)}\n%r = arith.andi %a, %c" for number in "01")
    assert fires("(Arith_AndIOp $a, (ConstantLikeMatcher AnyAttr:$c))", zero, type)
    for matcher, expected in (("m_Zero", [True, False]), ("m_One", [False, True])):
        constraint = f"matchPattern($0, {matcher}())"
        assert [fires("(Arith_AndIOp $a, $b)", body, type, constraint, "$b") for body in (zero, one)] == expected


@pytest.mark.parametrize("call", ['hasAttr("{}")', 'getAttr("{}") != nullptr'])
def test_an_op_has_the_defaults_that_mlir_fills_in(fires, rules, call):
    constraint = "$0.getDefiningOp()->" + call
    assert fires("(Arith_AddFOp:$r $a, $b, $f)", "%r = arith.addf %a, %a", "f32", constraint.format("fastmath"), "$r")
    definition = """def A_MineOp : Op<A, "mine", [Pure]> {
      let arguments = (ins I32:$x, DefaultValuedAttr<I32Attr, "1">:$filled, DefaultValuedOptionalAttr<I32Attr, "1">:$left);
      let results = (outs I32:$y);
    }"""
    for name, steps in (("filled", 1), ("left", 0), ("other", 0)):
        condition = f"(Constraint<CPred<[{{{constraint.format(name)}}}]>> $r)"
        loaded = rules(
            f"{ARITH} {definition} def P : Pat<(A_MineOp:$r $a, $_, $_), (replaceWithValue $a), [{condition}]>;"
        )
        module = explorer.parse('func.func @f(%a: i32) -> i32 { %r = "arith.mine"(%a) : (i32) -> i32 return %r : i32 }')
        assert len(explorer.rewrite(module, loaded).steps) == steps


@pytest.mark.parametrize("op", ["ub.poison", "llvm.mlir.zero"])
def test_a_constant_with_no_stated_value_is_matched_but_is_no_number(fires, op):
    body = f"%c = {op} : i32\n%r = arith.andi %a, %c"
    assert fires("(Arith_AndIOp $a, (ConstantLikeMatcher AnyAttr:$c))", body)
    assert not fires("(Arith_AndIOp $a, $b)", body, "i32", "matchPattern($0, m_Zero())", "$b")
