"""A pass is held to what a caller can see of memory: contents, lifetimes, aliasing, globals, and what is shown."""

import pytest

import explorer
from explorer.checking.subjects.programs import check_entry

DECLARATIONS = """memref.global @g : {m} = dense<1>
  memref.global "private" @own : {m} = dense<2>
  memref.global "private" constant @table : {m} = dense<3>
  func.func private @outside({m})
  func.func private @reads({m} {{bufferization.access = "read"}})
  func.func private @tick()"""
STORE, LOAD = "memref.store %x, {}[%c0] : {{m}};".format, "%r = memref.load {}[%c0] : {{m}};".format
GLOBAL, CALL = "%g = memref.get_global @{} : {{m}};".format, "func.call @{}({}) : ({{m}}) -> ();".format
ALLOC, FREE = "%t = memref.alloc() : {m};", "memref.dealloc {} : {{m}};".format
COPY, SAME = "memref.copy %a, %t : {m} to {m};", "%r = arith.addi %x, %x : i32;"
TICK, UNKNOWN = "func.call @tick() : () -> ();", '"my.op"(%a) : ({m}) -> ();'
POINTER = '%p = "my.address"(%a) : ({m}) -> !llvm.ptr;'
THROUGH = '"my.poke"(%p) : (!llvm.ptr) -> ();'
FORWARDED = "%zero = arith.constant 0 : i32; %r = arith.addi %x, %zero : i32;"
READ_ONLY = """%k = arith.constant dense<1> : tensor<{n}xi32>
  %t = bufferization.to_buffer %k read_only : tensor<{n}xi32> to {m};"""
# This makes a program too large to unroll.
LONG_LOOP = "affine.for %i = 0 to {n} {{; affine.store %x, %b[%i] : {m}; }};"


def function(body, result="%r : i32", n=4, declarations=DECLARATIONS):
    text = f"""{declarations}
      func.func @main(%a: {{m}}, %b: {{m}}, %x: i32) -> {result.partition(":")[2]} {{{{
        %c0 = arith.constant 0 : index
        %first = memref.load %a[%c0] : {{m}}
        {LONG_LOOP if n > 4 else ""} {body}
        return {result}
      }}}}"""
    return text.format(m=f"memref<{n}xi32>", n=n).replace(";", "\n")


def checked(before, after):
    modules = explorer.parse(before), explorer.parse(after)
    assert not any(module.problems for module in modules)
    check = check_entry(*modules, "main")
    assert not check.is_crash, check.reason
    return check


VERDICTS = {
    "forwarded store": (ALLOC + STORE("%t") + LOAD("%t") + FREE("%t"), FORWARDED, "same"),
    "use after free": (ALLOC + STORE("%t") + LOAD("%t"), ALLOC + STORE("%t") + FREE("%t") + LOAD("%t"), "differs"),
    "double free": (ALLOC + FREE("%t") + SAME, ALLOC + FREE("%t") * 2 + SAME, "differs"),
    "uninitialized": (ALLOC + STORE("%t") + LOAD("%t"), ALLOC + LOAD("%t"), "differs"),
    "frees an argument": (SAME, FREE("%a") + SAME, "differs"),
    "writes an argument": (SAME, STORE("%a") + SAME, "differs"),
    "writes a constant": (SAME, GLOBAL("table") + STORE("%g") + SAME, "differs"),
    "writes what is read-only": (SAME, READ_ONLY + STORE("%t") + SAME, "differs"),
    "writes a global": (SAME, GLOBAL("g") + STORE("%g") + SAME, "differs"),
    "folds a constant": (GLOBAL("table") + LOAD("%g"), "%r = arith.constant 3 : i32;", "same"),
    "folds a global": (GLOBAL("g") + LOAD("%g"), "%r = arith.constant 1 : i32;", "differs"),
    "folds a private global": (GLOBAL("own") + LOAD("%g"), "%r = arith.constant 2 : i32;", "same"),
    "folds it wrongly": (GLOBAL("own") + LOAD("%g"), "%r = arith.constant 1 : i32;", "differs"),
    "drops a private store": (GLOBAL("own") + STORE("%g") + SAME, SAME, "unchecked"),
    "keeps a call": (STORE("%a") + CALL("outside", "%a") + SAME, SAME + STORE("%a") + CALL("outside", "%a"), "same"),
    "drops a call": (CALL("outside", "%a") + SAME, SAME, "differs"),
    "stores after a call": (
        STORE("%a") + CALL("reads", "%a") + SAME,
        CALL("reads", "%a") + STORE("%a") + SAME,
        "differs",
    ),
    "loads before a call": (CALL("outside", "%a") + LOAD("%a"), LOAD("%a") + CALL("outside", "%a"), "differs"),
    "loads before a reader": (CALL("reads", "%a") + LOAD("%a"), LOAD("%a") + CALL("reads", "%a"), "same"),
    "prints": (SAME + "vector.print %r : i32;", SAME + "vector.print %x : i32;", "differs"),
}


@pytest.mark.parametrize("n", [4, 9000], ids=["unrolled", "run"])
@pytest.mark.parametrize("change", VERDICTS)
def test_verdicts(change, n):
    before, after, verdict = VERDICTS[change]
    check = checked(function(before, n=n), function(after, n=n))
    assert check.verdict == verdict, check.reason


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (UNKNOWN + LOAD("%a"), LOAD("%a") + UNKNOWN, "unchecked"),
        (UNKNOWN + LOAD("%b"), LOAD("%b") + UNKNOWN, "same"),
        (UNKNOWN + LOAD("%b"), UNKNOWN + FORWARDED, "differs"),
        (POINTER + THROUGH + LOAD("%a"), POINTER + LOAD("%a") + THROUGH, "unchecked"),
        (GLOBAL("g") + TICK + LOAD("%g"), GLOBAL("g") + LOAD("%g") + TICK, "unchecked"),
        (GLOBAL("g") + STORE("%g") + TICK + STORE("%g") + SAME, GLOBAL("g") + TICK + STORE("%g") + SAME, "unchecked"),
    ],
)
def test_unseen_code_clobbers_what_it_can_reach(before, after, verdict):
    assert checked(function(before), function(after)).verdict == verdict


def test_leak_is_no_difference():
    assert checked(function(FREE("%a") + SAME), function(SAME)).verdict == "same"


def test_subview_may_not_be_freed():
    view = "%v = memref.subview %t[0] [4] [1] : {m} to {m};"
    check = checked(function(ALLOC + FREE("%t") + SAME), function(ALLOC + view + FREE("%v") + SAME))
    assert check.verdict == "differs" and "subview" in check.reason


def test_ignored_argument_need_not_be_valid():
    check = checked(function(SAME), function("%unused = memref.load %b[%c0] : {m};" + SAME))
    assert check.verdict == "differs" and "%b, which the original ignores" in check.reason


RETURNS = {
    "argument": ("", "%a"),
    "copy": (ALLOC + COPY, "%t"),
    "clone": ("%t = bufferization.clone %a : {m} to {m};", "%t"),
    "stack": (ALLOC.replace("alloc", "alloca") + COPY, "%t"),
}


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("argument", "copy", "was a view of %a and is now a new buffer"),
        ("copy", "argument", "was a new buffer and is now a view of %a"),
        ("copy", "stack", "its buffer was on the stack"),
        ("argument", "clone", "proved"),
        ("clone", "copy", "proved"),
    ],
)
def test_result_keeps_the_memory_that_it_shares(before, after, reason):
    old, new = (function(RETURNS[kind][0], RETURNS[kind][1] + " : {m}") for kind in (before, after))
    assert reason in checked(old, new).reason


def test_code_that_ignores_dynamic_strides_differs():
    strided = "memref<4xi32, strided<[?], offset: ?>>"

    def reading(place):
        return f"""func.func @main(%a: {strided}) -> i32 {{
          %base, %offset, %size, %stride = memref.extract_strided_metadata %a : {strided} -> memref<i32>, index, index, index
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %v = memref.reinterpret_cast %base to offset: [{place[0]}], sizes: [4], strides: [{place[1]}] : memref<i32> to {strided}
          %r = memref.load {place[2]}[%c1] : {strided}
          return %r : i32
        }}"""

    before = reading(["%offset", "%stride", "%a"])
    assert checked(before, reading(["%offset", "%stride", "%v"])).verdict == "same"
    assert checked(before, reading(["%c0", "%stride", "%v"])).verdict == "differs"
    assert checked(before, reading(["%offset", "%c1", "%v"])).verdict == "differs"


@pytest.mark.parametrize("names", [("a", "b"), ("__elided__", "__elided__")])
def test_elided_constants_stay_paired_as_globals(names):
    first, second = (f"dense_resource<{name}>" for name in names)
    before = f"""func.func @main(%i: index) -> i32 {{
      %p = arith.constant {first} : tensor<4xi32>
      %q = arith.constant {second} : tensor<4xi32>
      %x = tensor.extract %p[%i] : tensor<4xi32>
      %y = tensor.extract %q[%i] : tensor<4xi32>
      %r = arith.subi %x, %y : i32
      return %r : i32
    }}"""
    after = f"""memref.global "private" constant @q : memref<4xi32> = {second}
    memref.global "private" constant @p : memref<4xi32> = {first}
    func.func @main(%i: index) -> i32 {{
      %p = memref.get_global @p : memref<4xi32>
      %q = memref.get_global @q : memref<4xi32>
      %again = memref.get_global @p : memref<4xi32>
      %x = memref.load %again[%i] : memref<4xi32>
      %y = memref.load %q[%i] : memref<4xi32>
      %r = arith.subi %x, %y : i32
      return %r : i32
    }}"""
    assert checked(before, after).verdict == "same"
    assert checked(after, after.replace("subi %x, %y", "subi %y, %x")).verdict == (
        "differs" if "a" in names else "unchecked"
    )


def test_variable_may_become_a_global_of_another_dialect():
    before = """tosa.variable @v = dense<1> : tensor<2xi32>
    func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
      %old = tosa.variable_read @v : tensor<2xi32>
      tosa.variable_write @v, %x : tensor<2xi32>
      return %old : tensor<2xi32>
    }"""
    after = """ml_program.global public mutable @v(dense<1> : tensor<2xi32>) : tensor<2xi32>
    func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
      %old = ml_program.global_load @v : tensor<2xi32>
      ml_program.global_store @v = %x : tensor<2xi32>
      return %old : tensor<2xi32>
    }"""
    assert checked(before, after).verdict == "same"
    assert checked(before, after.replace("= %x", "= %old")).verdict == "differs"


@pytest.mark.parametrize(("mark", "verdict"), [("writable", "same"), ("", "differs")])
def test_memref_of_a_writable_tensor_may_be_overwritten(mark, verdict):
    before = f"""%t = bufferization.to_tensor %a restrict {mark} : {{m}} to tensor<4xi32>
      %u = tensor.insert %x into %t[%c0] : tensor<4xi32>
      bufferization.materialize_in_destination %u in writable %b : (tensor<4xi32>, {{m}}) -> ();"""
    after = STORE("%a") + "memref.copy %a, %b : {m} to {m};"
    assert checked(function(before + SAME), function(after + SAME)).verdict == verdict


RESTORE = """def Memory : Dialect { let name = "memref"; }
def Load : Op<Memory, "load"> { let arguments = (ins AnyMemRef:$m, Index:$i); let results = (outs AnyType:$x); }
def Store : Op<Memory, "store"> { let arguments = (ins AnyType:$x, AnyMemRef:$m, Index:$i); }
def Restore : Pattern<(Store (Load $m, $i), $m, $i), []>;"""
READ, WRITE_BACK = "%old = memref.load %a[%c0] : {m};", "memref.store %old, %a[%c0] : {m};"
VIEW = "%v = memref.subview %a[0] [4] [1] : {m} to {m};"
EITHER = "%p = arith.trunci %x : i32 to i1; %v = scf.if %p -> {m} {{; scf.yield %a : {m}; }} else {{; scf.yield %b : {m}; }};"


@pytest.mark.parametrize(
    ("before", "between", "verdict"),
    [
        ("", "", "same"),
        ("", STORE("%a"), "differs"),
        ("", STORE("%b"), "same"),
        (VIEW, STORE("%v"), "differs"),
        (EITHER, STORE("%v"), "unchecked"),
        ("", CALL("outside", "%a"), "differs"),
        ("", CALL("reads", "%a"), "same"),
    ],
)
def test_step_is_held_to_what_it_leaves_in_memory(rules, before, between, verdict):
    module = explorer.parse(function(before + READ + between + WRITE_BACK + SAME))
    steps = explorer.rewrite(module, rules(RESTORE), check=True).steps
    step = next(step for step in steps if step.rule == "Restore")
    assert step.verdict == verdict, step.check.reason


def test_free_that_compares_addresses_is_checked():
    choice = """%p = arith.trunci %x : i32 to i1
      %v = scf.if %p -> {m} {{; %t = memref.alloc() : {m}; scf.yield %t : {m}; }} else {{; scf.yield %a : {m}; }};"""
    guarded = """%ours = memref.extract_aligned_pointer_as_index %v : {m} -> index
      %theirs = memref.extract_aligned_pointer_as_index %a : {m} -> index
      %differ = arith.cmpi ne, %ours, %theirs : index
      %equal = arith.cmpi eq, %ours, %theirs : index
      %never = arith.andi %equal, %p : i1
      scf.if %never {{; memref.dealloc %a : {m}; }}
      scf.if %differ {{; memref.dealloc %v : {m}; }};"""
    before = function(choice + SAME)
    assert checked(before, function(choice + guarded + SAME)).verdict == "same"
    assert checked(before, function(choice + guarded.replace("cmpi ne", "cmpi eq") + SAME)).verdict == "differs"


@pytest.mark.parametrize(("parallel", "verdict"), [("%i", "same"), ("%k", "differs")])
def test_large_reduction_may_not_become_parallel(parallel, verdict):
    def row_sums(parallel):
        loops = (
            f"affine.parallel ({iv}) = (0) to (90)" if iv == parallel else f"affine.for {iv} = 0 to 90"
            for iv in ("%i", "%k")
        )
        return f"""func.func @main(%a: memref<90x90xi32>, %sums: memref<90xi32>) {{
          {" { ".join(loops)} {{
            %x = affine.load %a[%i, %k] : memref<90x90xi32>
            %s = affine.load %sums[%i] : memref<90xi32>
            %t = arith.addi %s, %x : i32
            affine.store %t, %sums[%i] : memref<90xi32>
          }} }}
          return
        }}""".replace(" { affine", " {\naffine").replace("} }", "}\n}")

    check = checked(row_sums(None), row_sums(parallel))
    assert check.verdict == verdict
    assert ("in two orders" if verdict == "same" else "writes what another uses") in check.reason
