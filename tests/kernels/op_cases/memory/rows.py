"""Lists the programs. Each holds many ops, since views and index arithmetic on constants need no kernel."""

import textwrap
from dataclasses import replace

import numpy as np

from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.programs import program

MATRIX = (np.arange(12, dtype=np.int32) * 7 % 23 - 9).reshape(3, 4)
ROW = np.array([5, -3, 8, 2], np.int32)


def case(ops: str, body: str, *inputs: np.ndarray, functions: str = "", note: str = "") -> Case:
    body = textwrap.indent(textwrap.dedent(body).strip(), "  ")
    return replace(program(ops, body, *inputs, functions=textwrap.dedent(functions)), note=note)


VIEWS = case(
    """memref.subview memref.transpose memref.expand_shape memref.collapse_shape memref.cast memref.reinterpret_cast
    memref.extract_strided_metadata memref.memory_space_cast memref.assume_alignment memref.dim memref.rank
    memref.reshape memref.get_global memref.alloc memref.copy bufferization.to_buffer bufferization.to_tensor
    bufferization.clone""",
    """
    %c1 = arith.constant 1 : index
    %whole = bufferization.to_buffer %a read_only : tensor<3x4xi32> to memref<3x4xi32>
    %aligned = memref.assume_alignment %whole, 4 : memref<3x4xi32>
    %far = memref.memory_space_cast %aligned : memref<3x4xi32> to memref<3x4xi32, 1>
    %near = memref.memory_space_cast %far : memref<3x4xi32, 1> to memref<3x4xi32>
    %flat = memref.collapse_shape %near [[0, 1]] : memref<3x4xi32> into memref<12xi32>
    %odd = memref.subview %flat[1] [6] [2] : memref<12xi32> to memref<6xi32, strided<[2], offset: 1>>
    %rows = memref.expand_shape %odd [[0, 1]] output_shape [2, 3]
        : memref<6xi32, strided<[2], offset: 1>> into memref<2x3xi32, strided<[6, 2], offset: 1>>
    %columns = memref.transpose %rows (i, j) -> (j, i)
        : memref<2x3xi32, strided<[6, 2], offset: 1>> to memref<3x2xi32, strided<[2, 6], offset: 1>>
    %dense = memref.alloc() {alignment = 64} : memref<3x2xi32>
    memref.copy %columns, %dense : memref<3x2xi32, strided<[2, 6], offset: 1>> to memref<3x2xi32>
    %shape = memref.get_global @shape : memref<2xi64>
    %reshaped = memref.reshape %dense(%shape) : (memref<3x2xi32>, memref<2xi64>) -> memref<2x3xi32>
    %first = bufferization.to_tensor %reshaped restrict : memref<2x3xi32> to tensor<2x3xi32>
    %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %columns
        : memref<3x2xi32, strided<[2, 6], offset: 1>> -> memref<i32>, index, index, index, index, index
    %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [2], strides: [%strides#1]
        : memref<i32> to memref<2xi32, strided<[?], offset: ?>>
    %pair = memref.alloc() : memref<2xi32>
    memref.copy %again, %pair : memref<2xi32, strided<[?], offset: ?>> to memref<2xi32>
    %clone = bufferization.clone %pair : memref<2xi32> to memref<2xi32>
    %second = bufferization.to_tensor %clone restrict : memref<2xi32> to tensor<2xi32>
    %unranked = memref.cast %whole : memref<3x4xi32> to memref<*xi32>
    %rank = memref.rank %unranked : memref<*xi32>
    %size = memref.dim %unranked, %c1 : memref<*xi32>
    %facts = tensor.from_elements %rank, %size, %sizes#0, %strides#0 : tensor<4xindex>
    return %first, %second, %facts : tensor<2x3xi32>, tensor<2xi32>, tensor<4xindex>
    """,
    MATRIX,
    functions='memref.global "private" constant @shape : memref<2xi64> = dense<[2, 3]>',
)

ACCESSES = case(
    """memref.load memref.store memref.alloca memref.alloca_scope memref.atomic_rmw memref.generic_atomic_rmw
    memref.realloc memref.dealloc memref.prefetch memref.distinct_objects bufferization.materialize_in_destination""",
    """
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %small = memref.alloc() : memref<4xi32>
    bufferization.materialize_in_destination %a in writable %small : (tensor<4xi32>, memref<4xi32>) -> ()
    %large = memref.realloc %small : memref<4xi32> to memref<5xi32>
    %unique = memref.distinct_objects %large : memref<5xi32>
    memref.prefetch %unique[%c0], read, locality<3>, data : memref<5xi32>
    %x = memref.alloca_scope -> i32 {
      %cell = memref.alloca() : memref<i32>
      %minus = arith.constant -2 : i32
      memref.store %minus, %cell[] : memref<i32>
      %held = memref.load %cell[] : memref<i32>
      memref.alloca_scope.return %held : i32
    }
    %old = memref.atomic_rmw maxu %x, %unique[%c0] : (i32, memref<5xi32>) -> i32
    %older = memref.generic_atomic_rmw %unique[%c2] : memref<5xi32> {
    ^bb0(%current: i32):
      %product = arith.muli %current, %old : i32
      memref.atomic_yield %product : i32
    }
    memref.store %older, %unique[%c4] : memref<5xi32>
    %copy = bufferization.clone %unique : memref<5xi32> to memref<5xi32>
    memref.dealloc %unique : memref<5xi32>
    %result = bufferization.to_tensor %copy restrict : memref<5xi32> to tensor<5xi32>
    return %result : tensor<5xi32>
    """,
    ROW,
)

BYTES = case(
    "memref.view memref.extract_aligned_pointer_as_index bufferization.dealloc builtin.unrealized_conversion_cast",
    """
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %true = arith.constant true
    %bytes = memref.alloc() : memref<20xi8>
    %other = memref.alloc() : memref<20xi8>
    %words = memref.view %bytes[%c4][] : memref<20xi8> to memref<4xi32>
    bufferization.materialize_in_destination %a in writable %words : (tensor<4xi32>, memref<4xi32>) -> ()
    %owned = bufferization.dealloc (%other : memref<20xi8>) if (%true) retain (%bytes : memref<20xi8>)
    %halves = memref.view %bytes[%c4][] : memref<20xi8> to memref<2x3xi16>
    %result = bufferization.to_tensor %halves restrict : memref<2x3xi16> to tensor<2x3xi16>
    %start = memref.extract_aligned_pointer_as_index %bytes : memref<20xi8> -> index
    %inside = memref.extract_aligned_pointer_as_index %words : memref<4xi32> -> index
    %distance = arith.subi %inside, %start : index
    %number = builtin.unrealized_conversion_cast %distance : index to i64
    %shift = tensor.from_elements %number : tensor<i64>
    %flag = tensor.from_elements %owned : tensor<i1>
    return %result, %shift, %flag : tensor<2x3xi16>, tensor<i64>, tensor<i1>
    """,
    ROW,
)

INDICES = case(
    "affine.apply affine.min affine.max affine.delinearize_index affine.linearize_index",
    """
    %x = arith.constant -17 : index
    %y = arith.constant 5 : index
    %floor = affine.apply affine_map<(d0)[s0] -> (d0 floordiv s0 + (d0 mod 3) * 100)>(%x)[%y]
    %ceiling = affine.apply affine_map<(d0) -> (d0 ceildiv 4)>(%x)
    %least = affine.min affine_map<(d0)[s0] -> (-d0, s0 * 2, 12)>(%x)[%y]
    %most = affine.max affine_map<(d0)[s0] -> (d0, s0 - 9)>(%x)[%y]
    %digits:3 = affine.delinearize_index %x into (%y, 2) : index, index, index
    %joined = affine.linearize_index [%y, %x, %least] by (7, %y, 3) : index
    %result = tensor.from_elements %floor, %ceiling, %least, %most, %digits#0, %digits#1, %digits#2, %joined : tensor<8xindex>
    return %result : tensor<8xindex>
    """,
)

AFFINE = case(
    "affine.for affine.if affine.load affine.store affine.parallel affine.prefetch affine.vector_load affine.vector_store",
    """
    %in = bufferization.to_buffer %a read_only : tensor<3x4xi32> to memref<3x4xi32>
    %out = memref.alloc() : memref<4xi32>
    %last = affine.vector_load %in[2, 0] : memref<3x4xi32>, vector<4xi32>
    affine.vector_store %last, %out[0] : memref<4xi32>, vector<4xi32>
    affine.for %i = 0 to 3 {
      affine.prefetch %in[%i, 0], read, locality<3>, data : memref<3x4xi32>
      affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%i) {
        %product = affine.parallel (%j) = (%i) to (4) reduce ("muli") -> i32 {
          %x = affine.load %in[%i - 1, %j] : memref<3x4xi32>
          affine.yield %x : i32
        }
        affine.store %product, %out[3 - %i] : memref<4xi32>
      }
    }
    %result = bufferization.to_tensor %out restrict : memref<4xi32> to tensor<4xi32>
    return %result : tensor<4xi32>
    """,
    MATRIX,
)

PARALLEL = case(
    """scf.forall scf.forall.in_parallel tensor.parallel_insert_slice scf.parallel bufferization.alloc_tensor
    bufferization.dealloc_tensor""",
    """
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %ten = arith.constant 10 : i32
    %unused = bufferization.alloc_tensor(%c3) : tensor<?xi32>
    bufferization.dealloc_tensor %unused : tensor<?xi32>
    %copy = bufferization.alloc_tensor() copy(%a) : tensor<3x4xi32>
    %rows = scf.forall (%i) = (0) to (3) step (2) shared_outs(%out = %copy) -> tensor<3x4xi32> {
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %b into %out[%i, 0] [1, 4] [1, 1] : tensor<4xi32> into tensor<3x4xi32>
      }
    }
    %in = bufferization.to_buffer %a read_only : tensor<3x4xi32> to memref<3x4xi32>
    %sum = scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c3) step (%c1, %c1) init (%ten) -> i32 {
      %x = memref.load %in[%i, %j] : memref<3x4xi32>
      scf.reduce(%x : i32) {
      ^bb0(%left: i32, %right: i32):
        %both = arith.addi %left, %right : i32
        scf.reduce.return %both : i32
      }
    }
    %total = tensor.from_elements %sum : tensor<i32>
    return %rows, %total : tensor<3x4xi32>, tensor<i32>
    """,
    MATRIX,
    ROW,
)

TRANSFERS = case(
    "affine.dma_start affine.dma_wait memref.dma_start memref.dma_wait",
    """
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %in = bufferization.to_buffer %a read_only : tensor<3x4xi32> to memref<3x4xi32>
    %tile = memref.alloc() : memref<2x2xi32, 1>
    %out = memref.alloc() : memref<2x2xi32>
    %tag = memref.alloc() : memref<1xi32>
    affine.dma_start %in[1, 2], %tile[0, 0], %tag[0], %c4, %c4, %c2 : memref<3x4xi32>, memref<2x2xi32, 1>, memref<1xi32>
    affine.dma_wait %tag[0], %c4 : memref<1xi32>
    memref.dma_start %tile[%c0, %c0], %out[%c0, %c0], %c4, %tag[%c0] : memref<2x2xi32, 1>, memref<2x2xi32>, memref<1xi32>
    memref.dma_wait %tag[%c0], %c4 : memref<1xi32>
    %result = bufferization.to_tensor %out restrict : memref<2x2xi32> to tensor<2x2xi32>
    return %result : tensor<2x2xi32>
    """,
    MATRIX,
    note="MLIR cannot lower a DMA. The result is that of the slice for which affine-data-copy-generate writes this one.",
)
_PLAIN_TRANSFERS = """
    %slice = tensor.extract_slice %a[1, 2] [2, 2] [1, 1] : tensor<3x4xi32> to tensor<2x2xi32>
    return %slice : tensor<2x2xi32>
    """

ROWS = [VIEWS, ACCESSES, BYTES, INDICES, AFFINE, PARALLEL, TRANSFERS]
# mlir-runner runs these in the place of the cases that it cannot, by their first ops.
STAND_INS = {
    TRANSFERS.ops[0]: case("", _PLAIN_TRANSFERS, MATRIX).text,
}
