"""Holds the ops on memory, and the parallel loops, to what NumPy computes for the same programs."""

import warnings

import numpy as np
import pytest

import explorer
from explorer.running.lowering import LoweredSubgraph
from explorer.running.targets import Entry
from ir.text.source import InputError
from kernels.primitives.graph import nested_graphs
from kernels.primitives.nodes import Loop

X = np.arange(24, dtype=np.int32).reshape(4, 6) * 5 % 17 - 8
M = "memref<4x6xi32>"
ANY = "strided<[?], offset: ?>"


def module_of(body, arguments=f"%x: {M}", more=""):
    results = body.strip().splitlines()[-1].partition(" : ")[2]
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(7))
    module = explorer.parse(f"{more}\nfunc.func @main({arguments}) -> ({results}) {{\n{constants}\n{body}\n}}")
    assert not module.problems
    return module


def run(body, inputs=(X,), arguments=f"%x: {M}", more=""):
    result = explorer.run(module_of(body, arguments, more), list(inputs), device="reference")
    assert not result.warnings
    return [output.tolist() for output in result.outputs]


def loops_of(body, arguments=f"%x: {M}", more=""):
    module = module_of(body, arguments, more)
    graph = LoweredSubgraph(module, Entry(module, "main").subgraph(None, ())).graph
    nodes = (node for each in (graph, *nested_graphs(graph)) for node in each.nodes)
    return [node.primitive for node in nodes if isinstance(node.primitive, Loop)]


def test_views_alias_at_offsets_and_strides_that_are_inputs():
    expected = X.copy()
    expected[1, 0::2] = X[1:, 3]
    body = f"""%column = memref.subview %x[%i, 3] [3, 1] [1, 1] : {M} to memref<3xi32, strided<[6], offset: ?>>
      %held = bufferization.clone %column : memref<3xi32, strided<[6], offset: ?>> to memref<3xi32, strided<[6], offset: ?>>
      %row = memref.subview %x[%i, 0] [1, 3] [1, %s] : {M} to memref<3xi32, {ANY}>
      memref.copy %held, %row : memref<3xi32, strided<[6], offset: ?>> to memref<3xi32, {ANY}>
      return %x : {M}"""
    assert run(body, [X, 1, 2], f"%x: {M}, %i: index, %s: index") == [expected.tolist()]


def test_subview_may_run_backward():
    type = "memref<4x3xi32, strided<[-6, -2], offset: 23>>"
    body = f"%v = memref.subview %x[3, 5] [4, 3] [-1, -2] : {M} to {type}\nreturn %v : {type}"
    assert run(body) == [X[::-1, ::-2].tolist()]


def test_dynamic_shapes_expand_and_collapse():
    body = """%e = memref.expand_shape %x [[0], [1, 2]] output_shape [%c4, %c3, 2] : memref<?x?xi32> into memref<?x?x2xi32>
      %c = memref.collapse_shape %e [[0, 1], [2]] : memref<?x?x2xi32> into memref<?x2xi32>
      %old = memref.expand_shape %c [[0, 1], [2]] : memref<?x2xi32> into memref<?x6x2xi32>
      return %c, %old : memref<?x2xi32>, memref<?x6x2xi32>"""
    assert run(body, arguments="%x: memref<?x?xi32>") == [X.reshape(12, 2).tolist(), X.reshape(2, 6, 2).tolist()]


def test_collapse_takes_the_stride_of_the_axis_that_is_longer_than_one():
    body = f"""%v = memref.subview %x[0, 2] [4, 1] [1, 1] : {M} to memref<4x1xi32, strided<[6, 1], offset: 2>>
      %c = memref.collapse_shape %v [[0, 1]] : memref<4x1xi32, strided<[6, 1], offset: 2>> into memref<4xi32, strided<[6], offset: 2>>
      return %c : memref<4xi32, strided<[6], offset: 2>>"""
    assert run(body) == [X[:, 2].tolist()]


def test_reinterpret_cast_sees_an_arguments_layout():
    type = "memref<4x6xi32, affine_map<(d0, d1) -> (d1 * 4 + d0)>>"
    body = f"""%v = memref.reinterpret_cast %x to offset: [0], sizes: [24], strides: [1] : {type} to memref<24xi32>
      return %v : memref<24xi32>"""
    assert run(body, arguments=f"%x: {type}") == [X.T.ravel().tolist()]


def test_allocation_takes_its_layout_from_its_symbols():
    type = "memref<2x3xi32, strided<[?, 1], offset: ?>>"
    body = f"""%m = memref.alloc()[%c4, %c5] : {type}
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : {type} -> memref<i32>, index, index, index, index, index
      return %offset, %strides#0 : index, index"""
    assert run(body) == [4, 5]


def test_offsets_in_a_memref_of_vectors_count_vectors():
    type, part = "memref<4xvector<6xi32>>", "memref<2xvector<6xi32>, strided<[2], offset: 1>>"
    body = f"""%v = memref.subview %x[1] [2] [2] : {type} to {part}
      %base, %offset, %size, %stride = memref.extract_strided_metadata %v : {part} -> memref<vector<6xi32>>, index, index, index
      %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [2], strides: [%stride] : memref<vector<6xi32>> to memref<2xvector<6xi32>, {ANY}>
      %last = memref.load %again[%c1] : memref<2xvector<6xi32>, {ANY}>
      affine.store %last, %x[0] : {type}
      return %x, %offset, %stride : {type}, index, index"""
    assert run(body, arguments=f"%x: {type}") == [X[[3, 1, 2, 3]].tolist(), 1, 2]


@pytest.mark.parametrize(
    ("element", "dtype"), [("f32", "f4"), ("i64", "i8"), ("f16", "f2"), ("i8", "i1"), ("complex<f32>", "c8")]
)
def test_view_of_bytes_is_written_in_a_loop(element, dtype):
    values, pool = np.array([1, -2, 3]).astype(dtype), np.arange(40, dtype=np.int8)
    expected = pool.copy()
    expected[8 : 8 + values.nbytes] = values[::-1].copy().view(np.int8)
    body = f"""%v = memref.view %pool[%shift][%c3] : memref<40xi8> to memref<?x{element}>
      affine.for %i = 0 to 3 {{
        %e = affine.load %x[2 - %i] : memref<3x{element}>
        affine.store %e, %v[%i] : memref<?x{element}>
      }}
      return %pool, %v : memref<40xi8>, memref<?x{element}>"""
    arguments = f"%x: memref<3x{element}>, %pool: memref<40xi8>, %shift: index"
    assert run(body, [values, pool, 8], arguments) == [expected.tolist(), values[::-1].tolist()]


def test_loop_may_swap_memrefs_and_a_select_may_choose_one():
    row = f"memref<6xi32, {ANY}>"
    body = f"""%r0 = memref.reinterpret_cast %x to offset: [%c0], sizes: [6], strides: [%c1] : {M} to {row}
      %r1 = memref.reinterpret_cast %x to offset: [%c6], sizes: [6], strides: [%c1] : {M} to {row}
      %s:2 = affine.for %i = 0 to 3 iter_args(%a = %r0, %b = %r1) -> ({row}, {row}) {{
        affine.yield %b, %a : {row}, {row}
      }}
      %chosen = arith.select %first, %s#0, %s#1 : {row}
      return %chosen : {row}"""
    for first in (False, True):
        assert run(body, [X, first], f"%x: {M}, %first: i1") == [X[int(first)].tolist()]


@pytest.mark.parametrize(
    ("kind", "element", "old", "new", "combined", "identity"),
    [
        ("addi", "i8", 100, 100, -56, 0),
        ("muli", "i8", -3, 5, -15, 1),
        ("andi", "i8", 12, 6, 4, -1),
        ("ori", "i8", 12, 6, 14, 0),
        ("xori", "i8", 12, 6, 10, 0),
        ("maxs", "i8", -1, 5, 5, -128),
        ("maxu", "i8", -1, 5, -1, 0),
        ("mins", "i8", -1, 5, -1, 127),
        ("minu", "i8", -1, 5, 5, -1),
        ("addf", "f32", 1.5, 2, 3.5, 0),
        ("mulf", "f32", 1.5, 2, 3, 1),
        ("maximumf", "f32", np.nan, 2, np.nan, -np.inf),
        ("minimumf", "f32", 1, 2, 1, np.inf),
        ("maxnumf", "f32", np.nan, 2, 2, np.nan),
        ("minnumf", "f32", 1, np.nan, 1, np.nan),
    ],
)
def test_each_kind_combines_and_starts_a_reduction(kind, element, old, new, combined, identity):
    body = f"""%old = memref.atomic_rmw {kind} %v, %m[] : ({element}, memref<{element}>) -> {element}
      %none = affine.parallel (%i) = (0) to (0) reduce ("{kind}") -> {element} {{ affine.yield %v : {element} }}
      return %old, %m, %none : {element}, memref<{element}>, {element}"""
    np.testing.assert_equal(run(body, [old, new], f"%m: memref<{element}>, %v: {element}"), [old, combined, identity])


COUNT = """func.func private @count(%m: memref<i32>, %v: i32) {
  %old = memref.atomic_rmw addi %v, %m[] : (i32, memref<i32>) -> i32
  return
}"""
PARALLEL_LOOPS = [
    "scf.parallel (%i, %j) = (%c0, %c0) to (%c4, %c6) step (%c1, %c2)",
    "scf.forall (%i, %j) = (0, 0) to (%c4, 6) step (1, 2)",
    "affine.parallel (%i, %j) = (0, max(0, -1)) to (4, min(6, 9)) step (1, 2)",
]


@pytest.mark.parametrize("loop", PARALLEL_LOOPS)
def test_parallel_loop_is_a_nest_of_parallel_loops(loop):
    body = f"""{loop} {{
        %v = memref.load %x[%i, %j] : {M}
        %w = arith.muli %v, %v : i32
        memref.store %w, %x[%i, %j] : {M}
      }}
      return %x : {M}"""
    assert run(body) == [(X ** np.array([2, 1] * 3)).tolist()]
    assert [each.is_declared_parallel for each in loops_of(body)] == [True, True]


@pytest.mark.parametrize("loop", PARALLEL_LOOPS)
def test_parallel_loop_that_calls_an_atomic_runs_in_order(loop):
    arguments = f"%x: {M}, %sum: memref<i32>"
    body = f"""{loop} {{
        %v = memref.load %x[%i, %j] : {M}
        func.call @count(%sum, %v) : (memref<i32>, i32) -> ()
      }}
      return %sum : memref<i32>"""
    assert run(body, [X, 100], arguments, COUNT) == [100 + X[:, ::2].sum()]
    assert [each.is_declared_parallel for each in loops_of(body, arguments, COUNT)] == [False, False]


@pytest.mark.parametrize("n", [-1, 0, 3, 9])
def test_affine_bounds_and_conditions_follow_an_input(n):
    body = f"""%zero = arith.constant 0 : i32
      %sum = affine.for %j = max affine_map<()[s0] -> (s0 - 5, 0)>()[%n] to min affine_map<()[s0] -> (s0, 6)>()[%n] iter_args(%a = %zero) -> i32 {{
        %v = affine.if affine_set<(d0)[s0] : (d0 mod 2 == 0, s0 - d0 - 2 >= 0)>(%j)[%n] -> i32 {{
          %e = affine.load %x[(%j - 7) floordiv 2 + 4, %j] : {M}
          affine.yield %e : i32
        }} else {{
          %hundred = arith.constant 100 : i32
          affine.yield %hundred : i32
        }}
        %b = arith.addi %a, %v : i32
        affine.yield %b : i32
      }}
      return %sum : i32"""
    terms = (X[(j - 7) // 2 + 4, j] if j % 2 == 0 and j <= n - 2 else 100 for j in range(max(n - 5, 0), min(n, 6)))
    assert run(body, [X, n], f"%x: {M}, %n: index") == [sum(terms)]
    assert len(loops_of(body, f"%x: {M}, %n: index")) == 1


def test_delinearize_undoes_linearize_on_inputs():
    body = """%d:3 = affine.delinearize_index %n into (2, %b, 4) : index, index, index
      %l = affine.linearize_index disjoint [%d#0, %d#1, %d#2] by (%b, 4) : index
      return %d#0, %d#1, %d#2, %l : index, index, index, index"""
    assert run(body, [23, 3], "%n: index, %b: index") == [*np.unravel_index(23, (2, 3, 4)), 23]


COUNTER = """memref.global "private" @calls : memref<i32> = dense<40>
ml_program.global private mutable @total(5 : i32) : i32
func.func private @next() -> i32 {
  %m = memref.get_global @calls : memref<i32>
  %one = arith.constant 1 : i32
  %old = memref.atomic_rmw addi %one, %m[] : (i32, memref<i32>) -> i32
  %sum = ml_program.global_load @total : i32
  %new = arith.addi %sum, %old : i32
  ml_program.global_store @total = %new : i32
  return %new : i32
}"""


def test_globals_keep_what_a_loop_wrote_and_each_run_starts_anew():
    body = """scf.for %i = %c0 to %n step %c1 { func.call @next() : () -> i32 }
      %last = call @next() : () -> i32
      return %last : i32"""
    program = explorer.prepare(module_of(body, "%n: index", COUNTER), [2], device="reference")
    assert [program.run().outputs for _ in range(2)] == [[5 + 40 + 41 + 42]] * 2
    assert len(loops_of(body, "%n: index", COUNTER)) == 1


@pytest.mark.parametrize(
    ("declaration", "use"),
    [
        ("memref.global @g : memref<3xf32>", "memref.get_global @g : memref<3xf32>"),
        (
            "memref.global constant @g : memref<3xf32> = dense_resource<__elided__>",
            "memref.get_global @g : memref<3xf32>",
        ),
        (
            "ml_program.global private @g(#ml_program.extern<tensor<3xf32>>) : tensor<3xf32>",
            "ml_program.global_load_const @g : tensor<3xf32>",
        ),
    ],
)
def test_global_with_no_values_in_the_file_is_one_input(declaration, use):
    type = use.partition(" : ")[2]
    module = module_of(f"%a = {use}\n%b = {use}\nreturn %a, %b : {type}, {type}", "", declaration)
    result = explorer.run(module, device="reference")
    assert result.generated == ["%a"]
    assert result.outputs[0].any() and result.outputs[0].tolist() == result.outputs[1].tolist()


def test_pointers_tell_buffers_apart_and_not_their_views():
    body = f"""%m = memref.alloc() : {M}
      %v = memref.subview %m[1, 1] [1, 1] [1, 1] : {M} to memref<i32, strided<[], offset: 7>>
      %p = memref.extract_aligned_pointer_as_index %x : {M} -> index
      %q = memref.extract_aligned_pointer_as_index %m : {M} -> index
      %r = memref.extract_aligned_pointer_as_index %v : memref<i32, strided<[], offset: 7>> -> index
      return %p, %q, %r : index, index, index"""
    argument, allocation, view = run(body)
    assert allocation == view and abs(argument - allocation) >= X.nbytes


@pytest.mark.parametrize(("a", "b"), [(False, False), (False, True), (True, True)])
def test_dealloc_frees_a_buffer_once_and_hands_on_what_is_retained(a, b):
    body = f"""%m = memref.alloc() : {M}
      %alias = memref.cast %m : {M} to memref<?x?xi32>
      %owned = bufferization.dealloc (%m, %alias, %x : {M}, memref<?x?xi32>, {M}) if (%a, %b, %a) retain (%x : {M})
      return %owned, %x : i1, {M}"""
    assert run(body, [X, a, b], f"%x: {M}, %a: i1, %b: i1") == [a, X.tolist()]


def test_conversion_cast_keeps_the_bits():
    body = "%u = builtin.unrealized_conversion_cast %x : tensor<2xi8> to tensor<?xui8>\nreturn %u : tensor<?xui8>"
    assert run(body, [[-1, 3]], "%x: tensor<2xi8>") == [[255, 3]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%v = memref.cast %x : {M} to memref<?x5xi32>", "gives the shape"),
        (f"%v = memref.subview %x[0, 0] [2, 3] [1, 1] : {M} to memref<3xi32>", "axes of size 1"),
        (
            f"%v = memref.expand_shape %x [[0], [1, 2]] output_shape [4, %c4, 2] : {M} into memref<4x?x2xi32>",
            "cannot be expanded",
        ),
        (f"%v = memref.collapse_shape %x [[1, 0]] : {M} into memref<24xi32>", "does not group"),
        (f"%v = memref.transpose %x (i, j) -> (i, i) : {M} to {M}", "not a permutation"),
        (f"%v = memref.dim %x, %c2 : {M}", "no axis 2"),
        (f"%v = memref.load %x[%c0] : {M}", "1 indices for rank 2"),
        ("%v = memref.alloc() : memref<?xi32>", "dynamic sizes"),
        ("%v = memref.alloc() : memref<2xmemref<2xi32>>", "cannot be run"),
        ("%v = memref.get_global @none : memref<i32>", "no global @none"),
        ("%v = memref.get_global @k : memref<1xi32>", "@k is memref<i32>"),
        (
            "%v = memref.get_global @k : memref<i32>\nmemref.copy %v, %v : memref<i32> to memref<i32>",
            "writes to a constant",
        ),
        (f"%v = memref.alloc() : memref<2x2xi32>\nmemref.copy %x, %v : {M} to memref<2x2xi32>", "does not fit"),
        (
            "%v = affine.for %i = 0 to 4 step 0 iter_args(%a = %c0) -> index { affine.yield %a : index }",
            "step must be positive",
        ),
        ("%v = builtin.unrealized_conversion_cast %c0 : index to f64", "only the conversion"),
        (f"%v = builtin.unrealized_conversion_cast %x : {M} to tensor<4x6xi32>", "only the conversion"),
    ],
)
def test_invalid_or_unknowable_op_is_refused(body, message):
    module = module_of(f"{body}\nreturn", more="memref.global constant @k : memref<i32> = dense<1>")
    with pytest.raises(InputError, match=message):
        explorer.run(module, [X], outputs=["%v"], device="reference")


FRESH = f"%m = memref.alloc() : {M}\nmemref.copy %x, %m : {M} to {M}"
LOAD = f"%v = affine.load %m[0, 0] : {M}"
SLICE = "memref<2x2xi32, strided<[6, 1], offset: ?>>"


def reports(body, n):
    """Returns all that a run says of a program with an input `%n`, be it an error or warnings."""
    module = module_of(f"%flag = arith.cmpi ne, %n, %c0 : index\n{body}\nreturn %n : index", f"%x: {M}, %n: index")
    try:
        with warnings.catch_warnings(action="ignore"):
            return " ".join(problem.message for problem in explorer.run(module, [X, n], device="reference").warnings)
    except InputError as error:
        return error.problem.message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{FRESH}\nscf.if %flag {{ memref.dealloc %m : {M} }}\n{LOAD}", "uses a buffer that has been freed"),
        (f"{FRESH}\nbufferization.dealloc (%m : {M}) if (%flag)\nmemref.dealloc %m : {M}", "frees a buffer that has been freed"),
        (f"{FRESH}\naffine.for %i = -1 to %n {{ memref.dealloc %m : {M} }}", "frees a buffer that has been freed"),
        (f"%m = memref.alloca() : {M}\nbufferization.dealloc (%m : {M}) if (%flag)", "frees the memory of a memref.alloca"),
        (f"%m = memref.alloca_scope -> {M} {{\n%a = memref.alloca() : {M}\nmemref.alloca_scope.return %a : {M}\n}}\n"
         f"scf.if %flag {{ memref.copy %x, %m : {M} to {M} }}", "uses a buffer that has been freed"),
        ("%m = memref.alloc() : memref<2xi32>\n%r = memref.realloc %m : memref<2xi32> to memref<3xi32>\n"
         "bufferization.dealloc (%m : memref<2xi32>) if (%flag)", "frees a buffer that has been freed"),
        (f"%v = affine.load %x[symbol(%n) * 2, 0] : {M}", "out of range on axis 0"),
        (f"%s = memref.subview %x[%n, 0] [2, 2] [1, 1] : {M} to {SLICE}\n%v = affine.load %s[0, 0] : {SLICE}", "out of range on axis 0"),
        (f"%s = memref.subview %x[0, %n] [2, 2] [1, 1] : {M} to {SLICE}\n"
         f"%t = memref.cast %s : {SLICE} to memref<2x2xi32, strided<[6, 1]>>\n"
         "%v = affine.load %t[0, 0] : memref<2x2xi32, strided<[6, 1]>>", "an offset or a stride that is not that of its type"),
        (f"%r = memref.reinterpret_cast %x to offset: [%n], sizes: [24], strides: [1] : {M} to memref<24xi32, strided<[1], offset: ?>>\n"
         "%v = affine.load %r[23] : memref<24xi32, strided<[1], offset: ?>>", "outside its buffer"),
    ],
)  # fmt: skip
def test_fault_is_reported_only_on_an_input_that_has_it(body, message):
    assert reports(body, 0) == ""
    assert message in reports(body, 3)
