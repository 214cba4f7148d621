"""The `custom<>` directives, each in an op that is defined here and held to its generic form."""

import pytest

from ir.files.modules import read_module
from ir.ods.loader import read_dialect
from ir.text.source import Source

DYNAMIC = -(2**63)
VALUES = '%a, %b, %i, %j, %k = "test.values"() : () -> (!r, tensor<?xf32>, index, index, index)'
CONSTRAINTS = {"$": "AnyType", "*": "Variadic<AnyType>", "?": "Optional<AnyType>", "#": "OptionalAttr<AnyAttr>"}


def definition(dialect, mnemonic, fields="", traits=""):
    return f"""
        def Own_Dialect : Dialect {{ let name = "{dialect}"; let cppNamespace = "::own"; }}
        def Own_TheOp : Op<Own_Dialect, "{mnemonic}", [{traits}]> {{ {fields} }}
    """


def last_op(text, *definitions):
    dialects = [read_dialect(Source(each, "own.td"), []) for each in definitions]
    module = read_module(Source(f"!r = !test.resource\n{VALUES}\n{text}\n"), dialects=dialects)
    return module.op.body.last


def read(name, parts, format, text):
    """Reads an op whose parts are like `$one *many ?optional #attribute -> *results / region`."""
    parts, _, regions = parts.partition("/")
    arguments, results = (
        ", ".join(f"{CONSTRAINTS[part[0]]}:${part[1:]}" for part in side.split()) for side in parts.partition("->")[::2]
    )
    fields = f"""
        let arguments = (ins {arguments});
        let results = (outs {results});
        let regions = (region {", ".join(f"AnyRegion:${region}" for region in regions.split())});
        let assemblyFormat = [{{ {format} attr-dict }}];
    """
    return last_op(f"{name} {text}", definition(*name.split(".", 1), fields))


def summary(op):
    """Returns an op's operands, attributes, result types and regions' arguments on one line."""
    if op.is_opaque:
        return "opaque"
    parts = [value.name for value in op.operands]
    parts += [f"{name}={attribute.text}" for name, attribute in sorted(op.attributes.items())]
    parts += [f"-> {result.type}" for result in op.results]
    parts += [str(block.arguments) for region in op.regions for block in region.blocks]
    return " ".join(parts).replace("!test.resource", "!r")


# Each row is a dialect, the op's parts, its format, and some texts with what they read to.
ROWS = [
    ("own", "*v #n", "custom<DynamicIndexList>($v, $n)", {"[1, %i]": f"%i n=array<i64: 1, {DYNAMIC}>", "[[1]]": "opaque"}),
    ("own", "*v #n #s", "custom<DynamicIndexList>($v, $n, $s)", {"[[4], 2]": "n=array<i64: 4, 2> s=array<i1: true, false>"}),
    ("own", "*v #n", 'custom<DynamicIndexList>($v, $n, "{}", "Delimiter::Paren")', {"(3)": "n=array<i64: 3>"}),
    ("own", "*v #n", 'custom<DynamicIndexList>($v, $n, "{}", "Delimiter::Braces")', {"[3]": "opaque"}),
    ("own", "#v", "custom<SymbolVisibility>($v)", {"private": "opaque"}),
    ("memref", "#t #v", "custom<GlobalMemrefOpTypeAndInitialValue>($t, $v)", {
        "memref<2xi8>": "t=memref<2xi8>",
        "memref<2xi8> = uninitialized": "t=memref<2xi8> v=unit",
        "memref<2xi8, 3> = dense<1>": "t=memref<2xi8, 3> v=dense<1> : tensor<2xi8>",
    }),
    ("gpu", "*d -> ?t", "custom<AsyncDependencies>(type($t), $d)", {"async [%a]": "%a -> !gpu.async.token", "": ""}),
    ("gpu", "#o", "custom<AllReduceOperation>($o)", {"#gpu.add": "o=#gpu.add", "": ""}),
    ("gpu", "*v", "custom<LaunchFuncOperands>($v, type($v))", {"args(%a : !r, %i : index)": "%a %i", "": ""}),
    ("gpu", "?c -> $t ?u", "$c custom<LaunchDimType>(type($t), ref($c), type($u))", {
        "": "-> index",
        "%i : i32": "%i -> i32 -> i32",
    }),
    ("llvm", "*v #n", "custom<GEPIndices>($v, $n)", {"%i, 2": "%i n=array<i32: -2147483648, 2>"}),
    ("llvm", "#m -> $v $r", "$m type($v) custom<ShuffleType>(ref(type($v)), type($r), ref($m))", {
        "[0, 1, 1] vector<2xf32>": "m=[0, 1, 1] -> vector<2xf32> -> vector<3xf32>",
        "[0] vector<[2]xf32>": "opaque",
    }),
    ("llvm", "#p -> $c $r", "$p type($c) custom<InsertExtractValueElementType>(type($r), ref(type($c)), ref($p))", {
        "[1, 0] !llvm.struct<(i8, array<2 x ptr>)>": "p=[1, 0] -> !llvm.struct<(i8, array<2 x ptr>)> -> !llvm.ptr",
        '[0] !llvm.struct<"s", packed (i8)>': 'p=[0] -> !llvm.struct<"s", packed (i8)> -> i8',
        "[1] !llvm.struct<(i8)>": "opaque",
        "[0.5] !llvm.struct<(i8)>": "opaque",
    }),
    ("transform", "$v -> *r", "$v `:` custom<SemiFunctionType>(type($v), type($r))", {
        "%a : !r": "%a",
        "%a : (!r) -> i1": "%a -> i1",
    }),
    ("transform", "?p *v #n", "custom<PackedOrDynamicIndexList>($p, $v, $n)", {
        "*(%a)": "%a n=array<i64>",
        "[2]": "n=array<i64: 2>",
    }),
    ("transform", "#n #x #all", "custom<TransformMatchDims>($n, $x, $all)", {
        "all": "all=unit n=array<i64>",
        "except(0, -1)": "n=array<i64: 0, -1> x=unit",
        "2": "n=array<i64: 2>",
    }),
    ("transform", "#m #a", "custom<ForeachMatchSymbols>($m, $a)", {"@p -> @q, @r -> @s::@t": "a=[@q, @s::@t] m=[@p, @r]"}),
    ("pdl", "*v #n", "custom<OperationOpAttributes>($v, $n)", {'{"x" = %a}': '%a n=["x"]', "": "n=[]"}),
    ("pdl", "-> *v $r", "type($v) custom<RangeType>(ref(type($v)), type($r))", {
        "!pdl.type": "-> !pdl.type -> !pdl.range<type>",
        ": !pdl.range<value>": "-> !pdl.range<value>",
    }),
    ("pdl", "#n -> $r", "($n^)? `of` custom<ResultsValueType>(ref($n), type($r))", {
        "of": "-> !pdl.range<value>",
        "1 of -> !pdl.value": "n=1 : i64 -> !pdl.value",
    }),
    ("ml_program", "#t #v", "custom<TypedInitialValue>($t, $v)", {"(1 : i8) : i8": "t=i8 v=1 : i8", ": i8": "t=i8"}),
    ("ml_program", "*v -> $r", "custom<TokenOrdering>($v, type($r))", {
        "ordering(() -> !t)": "-> !t",
        "ordering(%a, %b -> !t)": "%a %b -> !t",
    }),
    ("util", "#v", "custom<SymbolVisibility>($v)", {"private": 'v="private"', "": ""}),
    ("flow", "#n #f", "custom<SymbolAlias>($n, $f)", {"@f": 'f=@f n="f"', '@f as("g")': 'f=@f n="g"'}),
    ("flow", "#e", "custom<DispatchEntryPoints>($e)", {"@x::@y": "e=[@x::@y]", "{@x, @y}": "e=[@x, @y]"}),
    ("util", "#t #v", "custom<TypeOrAttr>($t, $v)", {
        ": i8": "t=i8",
        "= 4 : i8": "t=i8 v=4 : i8",
        "= true": "t=i1 v=true",
        ": index = 4 : i8": "t=index v=4 : i8",
        "= #own.value<1>": "opaque",
    }),
    ("hal", "#e -> $r", "custom<TypeAlias>($e, type($r))", {"i8": "e=i8 -> i8", "i8 as i16": "e=i8 -> i16"}),
    ("vm", "#t", "custom<ResultTypeList>($t)", {"(i32, f32)": "t=[i32, f32]"}),
    ("util", "-> $l $e", "custom<ListTypeGet>(type($l), type($e))", {
        "!util.list<i8>": "-> !util.list<i8> -> i8",
        "!util.list<?> -> i8": "-> !util.list<?> -> i8",
        "i8": "opaque",
    }),
    ("util", "-> $l $e", "custom<ListTypeSet>(type($l), type($e))", {
        "!util.list<i8>": "-> !util.list<i8> -> i8",
        "i8 -> !util.list<?>": "-> !util.list<?> -> i8",
    }),
    ("hal", "$s -> $r", "custom<SizeAwareType>(type($r), $s)", {"!r{%i}": "%i -> !r", "!r": "opaque"}),
    ("stream", "*s -> *r", "custom<ShapedTypeList>(type($r), $s)", {"i8, !r{%i}": "%i -> i8 -> !r"}),
    ("stream", "$v *s -> *r", "$v `:` custom<ShapedTypeList>(type($v), type($r), $s)", {"%a : !r{%i}": "%a %i -> !r"}),
    ("flow", "*s #t -> $r", "custom<ShapedTiedResult>(type($r), $s, $t)", {
        "%b as tensor<?x?xi8>{%i, %j}": "%i %j t=[0 : index] -> tensor<?x?xi8>",
        "i8": "t=[-1 : index] -> i8",
    }),
    ("util", "*v #t -> *r", "$v `:` custom<OperandTypeList>(type($v)) `->` "
     "custom<TiedFunctionResultList>(ref($v), ref(type($v)), type($r), $t)", {
        "%i, %a : (index, !r) -> (i8, %a)": "%i %a t=[-1 : index, 1 : index] -> i8 -> !r",
        "%a : (!r) -> ()": "%a",
        "%a : (!r) -> %i": "opaque",
    }),
    ("flow", "*v *s *z #t -> *r", "$v `:` custom<ShapedFunctionType>(ref($v), type($v), $s, type($r), $z, $t)", {
        "%b : (tensor<?xf32>{%i}) -> %b as tensor<?xi32>{%j}": "%b %i %j t=[0 : index] -> tensor<?xi32>",
    }),
    ("stream", "*v *s #e *d *z #f *g #t -> *r",
     "$v `:` custom<EncodedShapedFunctionType>(ref($v), type($v), $s, $e, $d, type($r), $z, $f, $g, $t)", {
        "%a, %k : (tensor<?xi8>{%j} in !r{%i}, index) -> tensor<2xi8> in %a{%k}":
        "%a %k %i %j %k e=[tensor<?xi8>, !util.unused] f=[tensor<2xi8>] t=[0 : index] -> !r",
    }),
    ("flow", "#f #t #a #r", "custom<ShapedFunctionSignature>($f, $t, $a, $r)", {
        "(%x: i8 {y}) -> (%x {z = 1})": "a=[{y}] f=(i8) -> (i8) r=[{z = 1}] t=[0 : index]",
        "()": "f=() -> ()",
    }),
    ("util", "$d *v", "$d `:` type($d) custom<TypedValueList>(ref(type($d)), $v, type($v))", {
        "%i : index [%j, %k]": "%i %j %k",
    }),
    ("util", "*v", "custom<ValueTypeList>($v, type($v))", {"[%a : !r, %i : index]": "%a %i"}),
    ("util", "*o *l", "custom<RangeList>($o, $l)", {"[%i for %j], [%k for %i]": "%i %k %j %i"}),
    ("flow", "*v *d", "custom<ShapedOperandList>($v, type($v), $d)", {"%b : tensor<?xf32>{%i}, %a : !r": "%b %a %i"}),
    ("stream", "*v *o *e *l", "custom<DispatchOperands>($v, $o, $e, $l)", {"(%a[%i to %j for %k], %b)": "%a %b %i %j %k"}),
    ("stream", "*v *s *o *l #a", "custom<DispatchResources>($v, type($v), $s, $o, $l, $a)", {
        "rw %a[%i for %j] : !r{%k}": "%a %k %i %j a=[3 : i32]",
    }),
    ("stream", "#n *s -> *r", "`{` custom<PackSliceRanges>($n, $s, type($r)) `}`", {
        "{[0, 9] = %i,}": "%i n=[0 : index, 9 : index] -> index",
        "{}": "n=[]",
    }),
    ("stream", "*s #v -> *r", "custom<ConstantValueList>(type($r), $s, $v)", {"!r{%i} = 1 : i8": "%i v=[1 : i8] -> !r"}),
    ("hal", "*v *o *l", "custom<Bindings>($v, type($v), $o, $l)", {
        "(%a : !r)[%i, %j], (%k : index)[%j, %i]": "%a %k %i %j %j %i",
    }),
    ("hal", "*d *q", "custom<DeviceQueueAffinityList>($d, type($d), $q)", {"[(%a, %i : !r, index)]": "%a %i"}),
    ("flow", "$k ?s", "custom<ParameterReference>($s, $k)", {"%a::%b": "%b %a", "%b": "%b"}),
    ("stream", "?s *k *o *z -> *r", "custom<ParameterLoadOperations>($s, $k, $o, type($r), $z)", {
        "%a::%b[%i] : !r{%j}, %a::%k[%j] : !r{%i}": "%a %b %k %i %j %j %i -> !r -> !r",
        "%a::%b[%i] : !r{%j}, %k[%j] : !r{%i}": "opaque",
    }),
    ("stream", "?s *k *o $t $z *b *e *l",
     "custom<AsyncParameterGatherOperations>($s, $k, $o, $t, type($t), $z, $b, $e, $l)", {
        "%b[%i] -> %a[%i to %j for %k] : !r{%k}, %b[%j] -> %a[%j to %k for %i] : !r{%k}":
        "%b %b %i %j %a %k %i %j %j %k %k %i",
    }),
    ("stream", "$t $z *b *e *l ?s *k *o",
     "custom<AsyncParameterScatterOperations>($t, type($t), $z, $b, $e, $l, $s, $k, $o)", {
        "%a[%i to %j for %k] : !r{%j} -> %a::%b[%i]": "%a %j %i %j %k %a %b %i",
    }),
    ("hal", "/ r", "custom<WorkgroupCountRegion>($r)", {"(%x: i8) -> index {}": "[%x: i8]"}),
    ("flow", "/ r", "custom<WorkgroupCountRegion>($r)", {"workgroups(%x: i8) -> index {}": "[%x: i8]", "": ""}),
    ("flow", "/ r", "custom<DispatchWorkgroupsCountRegion>($r)", {"count(%x: i8) -> index {}": "[%x: i8]", "": ""}),
    ("flow", "*v -> *s / r", "custom<DispatchWorkgroupBody>(ref(type($v)), ref(type($s)), $r)", {
        "(%x: i8) {}": "[%x: i8]",
    }),
    ("stream", "*v *s / r", "custom<ExplicitResourceRegion>($v, type($v), $s, $r)", {
        "(%a as %x: !r{%i}) {}": "%a %i [%x: !r]",
    }),
    ("stream", "*v *s *z #t -> *o / r", "custom<ResourceRegion>($v, type($v), $s, type($o), $z, $t, $r)", {
        "(%a as %x: !r{%i}) -> %a{%j} {}": "%a %i %j t=[0 : index] -> !r [%x: !r]",
    }),
    ("pcf", "*v *s #t #l #n -> *o / r", 'custom<ParallelExecutionBody>($v, type($v), $s, type($o), $t, $r, $l, "true") '
     "custom<InferNumIndexArgs>(ref($r), ref($l), $n)", {
        "-> (%w: index) execute(%x = %b, %y)[%z: index] : (!r, i8) -> (tensor<?xf32>, tensor<?xi8>{%i}) {}":
        "%b %i l=1 : i64 n=1 : i64 t=[true, false] -> tensor<?xf32> -> tensor<?xi8> "
        "[%w: index, %x: !r, %y: i8, %z: index]",
    }),
    ("own", "/ r", "($r^)? `end`", {"{} end": ""}),
]  # fmt: skip


@pytest.mark.parametrize(
    ("dialect", "parts", "format", "text", "expected"),
    [(*row[:3], text, expected) for row in ROWS for text, expected in row[3].items()],
)
def test_a_directive_reads_its_text(dialect, parts, format, text, expected):
    assert summary(read(f"{dialect}.example", parts, format, text)) == expected


def test_a_branch_table_groups_the_operands_of_its_cases():
    fields = """
        let arguments = (ins Variadic<AnyType>:$v, VariadicOfVariadic<AnyType, "sizes">:$w, DenseI32ArrayAttr:$sizes);
        let successors = (successor AnySuccessor:$otherwise, VariadicSuccessor<AnySuccessor>:$cases);
        let assemblyFormat = "custom<BranchTableCases>($otherwise, $v, type($v), $cases, $w, type($w)) attr-dict";
    """
    text = "vm.table default: ^d(%a : !r), 0: ^e, 1: ^f(%i, %j : index, index)"
    op = last_op(text, definition("vm", "table", fields))
    assert (summary(op), op.successors) == ("%a %i %j sizes=array<i32: 0, 2>", ["^d", "^e", "^f"])


def test_result_types_that_cpp_infers_are_known_for_some_ops():
    parts, format = "*outputs -> *results", "$outputs `:` type($outputs)"
    assert summary(read("iree_codegen.inner_tiled", parts, format, "%a : !r")) == "%a -> !r"
    assert summary(read("own.inner_tiled", parts, format, "%a : !r")) == "opaque"
    elements = last_op('%v = "test.v"() : () -> vector<2xf32>\n%e:2 = vector.to_elements %v : vector<2xf32>')
    assert summary(elements) == "%v -> f32 -> f32"


def test_an_implicit_terminator_may_be_defined_in_another_file():
    fields = 'let regions = (region AnyRegion:$r); let assemblyFormat = "$r attr-dict";'
    loop = definition("own", "loop", fields, 'SingleBlockImplicitTerminator<"::own::GoOnOp">')
    assert last_op("own.loop {}", loop).is_opaque
    assert last_op("own.loop {}", loop, definition("own", "go_on", traits="Terminator")).body.last.name == "own.go_on"
