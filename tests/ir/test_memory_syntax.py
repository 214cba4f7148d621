"""The custom syntax of the affine, memref, bufferization and ml_program dialects, held to MLIR's own parser."""

import pytest

import explorer
from ir.text.source import InputError
from tests.ir.test_dialects import real_generic

PROGRAM = """
#set = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 == 0)>
#bound = affine_map<(d0)[s0] -> (d0, s0)>
ml_program.global private mutable @g(dense<1> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @e(dense<2> : tensor<2xi32>) : tensor<2xi32>
ml_program.func @plain(%a: i32) -> i32 { ml_program.return %a : i32 }
ml_program.subgraph @graph(%a: i32) -> i32 {
  %v, %t = ml_program.global_load_graph @g ordering(() -> !ml_program.token) : tensor<2xi32>
  %u = ml_program.token
  %w = ml_program.global_store_graph @g = %v ordering(%t, %u -> !ml_program.token) : tensor<2xi32>
  ml_program.output %a : i32
}
func.func @f(%m: memref<8x8xf32>, %n: index, %k: index, %t: tensor<?xf32>, %f: memref<8x8xf32, 1>,
             %tag: memref<1xi32>, %c: f32, %b: i1, %wide: memref<2xvector<4xf32>>) {
  %r = affine.for %i = max #bound(%n)[%k] to min affine_map<()[s0] -> (s0, 8)>()[%n] step 2 iter_args(%a = %c) -> f32 {
    %v = affine.load %m[symbol(%n) + 1 + %i * 2, %k - %i + %i floordiv 2] {note} : memref<8x8xf32>
    %v1 = affine.load %m[2 * %i + 3, -(%k - 1) * 3 + (%i ceildiv 2) mod 3] : memref<8x8xf32>
    %v2 = affine.load %m[%i, %k] : memref<8x8xf32>
    %v3 = affine.load %m[%i, %i] : memref<8x8xf32>
    %v4 = affine.load %m[%n, symbol(%n)] : memref<8x8xf32>
    %v5 = affine.load %wide[0] : memref<2xvector<4xf32>>
    affine.store %v, %m[0, %i] : memref<8x8xf32>
    %w = affine.vector_load %m[%i, %i] : memref<8x8xf32>, vector<2xf32>
    affine.vector_store %w, %m[%i, 0] : memref<8x8xf32>, vector<2xf32>
    affine.prefetch %m[%i, 1], write, locality<2>, data : memref<8x8xf32>
    memref.prefetch %m[%i, %i], read, locality<3>, instr : memref<8x8xf32>
    affine.if #set(%i)[%n] { affine.store %v, %m[0, %i] : memref<8x8xf32> }
    %q = affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%i) -> f32 { affine.yield %v : f32 } else { affine.yield %a : f32 } {note}
    affine.yield %v : f32
  } {note}
  affine.for %i = %n to -3 {}
  %p:2 = affine.parallel (%i, %j) = (max(0, %n), %k) to (min(symbol(%n), %k + 1, 8), %n + symbol(%k)) step (2, 1)
      reduce ("addf", "maximumf") -> (f32, f32) { affine.yield %c, %c : f32, f32 }
  affine.parallel (%i) = (0) to (4) {}
  affine.parallel () = () to () {}
  %tr = memref.transpose %m (i, j) -> (j, i) : memref<8x8xf32> to memref<8x8xf32, strided<[1, 8]>>
  %s = memref.alloca_scope -> (f32) { memref.alloca_scope.return %c : f32 }
  memref.alloca_scope { }
  %g = memref.generic_atomic_rmw %m[%n, %k] : memref<8x8xf32> { ^bb0(%x: f32): memref.atomic_yield %x : f32 }
  %t0 = bufferization.alloc_tensor(%n) size_hint=%k {memory_space = 1} : tensor<?xf32>
  %t1 = bufferization.alloc_tensor() copy(%t) : tensor<?xf32>
  memref.dma_start %m[%n, %k], %f[%k, %n], %n, %tag[%k], %n, %k : memref<8x8xf32>, memref<8x8xf32, 1>, memref<1xi32>
  affine.dma_start %m[%n, %k + 1], %f[%k, 0], %tag[0], %n, %n, %k : memref<8x8xf32>, memref<8x8xf32, 1>, memref<1xi32>
  affine.dma_wait %tag[0], %n : memref<1xi32>
  %u:2 = bufferization.dealloc (%m : memref<8x8xf32>) if (%b) retain (%m, %f : memref<8x8xf32>, memref<8x8xf32, 1>)
  bufferization.dealloc (%m : memref<8x8xf32>) if (%b)
  %d:2 = memref.distinct_objects %m, %f : memref<8x8xf32>, memref<8x8xf32, 1>
  %x:6 = memref.extract_strided_metadata %m : memref<8x8xf32> -> memref<f32>, index, index, index, index, index
  %l = ml_program.global_load @g : tensor<2xi32>
  ml_program.global_store @g = %l : tensor<2xi32>
  %e = ml_program.global_load_const @e : tensor<2xi32>
  return
}
"""


def test_real_parser_reads_our_generic_form_as_it_reads_the_original():
    module = explorer.parse(PROGRAM)
    assert not module.problems
    assert [op.name for op in module.walk() if op.is_opaque] == []
    assert real_generic(module.to_text(generic=True)) == real_generic(PROGRAM)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%0 = affine.load %m[%i + ] : memref<8xf32>", "not an affine expression"),
        ("%0 = affine.load %m[(%i] : memref<8xf32>", "expected an affine expression"),
        ("%0 = affine.load %m[%i]", "the memref's type"),
        ("affine.for %j = zero to 4 {}", "a loop's bound"),
        ('%0 = affine.parallel (%j) = (0) to (4) reduce ("sum") -> f32 {}', "one of the reductions"),
        ("%0 = memref.transpose %m (i) -> (j) : memref<8xf32> to memref<8xf32>", "not a permutation"),
    ],
)
def test_bad_syntax_is_named(line, message):
    with pytest.raises(InputError, match=message):
        explorer.parse(f"func.func @f(%m: memref<8xf32>, %i: index) {{\n{line}\nreturn\n}}")
