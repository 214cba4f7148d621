// No framework gave these results. They are model-labelled: a model worked each out from the op's specification.
// MLIR 22 either has no lowering of these ops, or no longer has the ops.
// This file is not generated, so edit it directly.

// ops: tensor.gather tensor.scatter tensor.bitcast
// note: The gathers take columns 2 and 0, and the elements (1, 2) and (0, 1). The scatter replaces columns 2 and 0.
// input: 2x3xi32 = [[1, 2, 3], [4, 5, -6]]
// input: 2x1xi32 = [[2], [0]]
// input: 2x2xi64 = [[1, 2], [0, 1]]
// input: 2x2xi32 = [[10, 20], [30, 40]]
// result: 2x2x1xi32 = [[[3], [-6]], [[1], [4]]]
// result: 2xi32 = [-6, 2]
// result: 2x3xi32 = [[30, 2, 10], [40, 5, 20]]
// result: 2xui32 = [4294967290, 2]
func.func @main(%a: tensor<2x3xi32>, %columns: tensor<2x1xi32>, %points: tensor<2x2xindex>, %b: tensor<2x2xi32>)
    -> (tensor<2x2x1xi32>, tensor<2xi32>, tensor<2x3xi32>, tensor<2xui32>) {
  %0 = tensor.gather %a[%columns] gather_dims([1]) : (tensor<2x3xi32>, tensor<2x1xi32>) -> tensor<2x2x1xi32>
  %1 = tensor.gather %a[%points] gather_dims([0, 1]) unique : (tensor<2x3xi32>, tensor<2x2xindex>) -> tensor<2xi32>
  %2 = tensor.scatter %b into %a[%columns] scatter_dims([1]) unique
      : (tensor<2x2xi32>, tensor<2x3xi32>, tensor<2x1xi32>) -> tensor<2x3xi32>
  %3 = tensor.bitcast %1 : tensor<2xi32> to tensor<2xui32>
  return %0, %1, %2, %3 : tensor<2x2x1xi32>, tensor<2xi32>, tensor<2x3xi32>, tensor<2xui32>
}
// -----
// ops: linalg.matmul_transpose_a linalg.matmul_transpose_b linalg.batch_matmul_transpose_a linalg.batch_matmul_transpose_b linalg.matmul_unsigned linalg.elemwise_unary linalg.elemwise_binary
// note: Each product is added to b. Read as unsigned, the -1 in a is 255. The last two are |a| and a - 10.
// input: 2x2xi8 = [[1, 2], [3, -1]]
// input: 2x2xi32 = [[5, 6], [7, 8]]
// input: 2x2xf32 = [[0, 0], [0, 0]]
// result: 2x2xi32 = [[31, 36], [10, 12]]
// result: 2x2xi32 = [[22, 29], [16, 21]]
// result: 1x2x2xi32 = [[[31, 36], [10, 12]]]
// result: 1x2x2xi32 = [[[22, 29], [16, 21]]]
// result: 2x2xi32 = [[24, 28], [1807, 2066]]
// result: 2x2xf32 = [[1, 2], [3, 1]]
// result: 2x2xi32 = [[-9, -8], [-7, -11]]
func.func @main(%a: tensor<2x2xi8>, %b: tensor<2x2xi32>, %c: tensor<2x2xf32>) -> (tensor<2x2xi32>, tensor<2x2xi32>,
    tensor<1x2x2xi32>, tensor<1x2x2xi32>, tensor<2x2xi32>, tensor<2x2xf32>, tensor<2x2xi32>) {
  %ten = arith.constant 10 : i32
  %as = tensor.expand_shape %a [[0, 1], [2]] : tensor<2x2xi8> into tensor<1x2x2xi8>
  %bs = tensor.expand_shape %b [[0, 1], [2]] : tensor<2x2xi32> into tensor<1x2x2xi32>
  %0 = linalg.matmul_transpose_a ins(%a, %b : tensor<2x2xi8>, tensor<2x2xi32>) outs(%b : tensor<2x2xi32>) -> tensor<2x2xi32>
  %1 = linalg.matmul_transpose_b ins(%a, %b : tensor<2x2xi8>, tensor<2x2xi32>) outs(%b : tensor<2x2xi32>) -> tensor<2x2xi32>
  %2 = linalg.batch_matmul_transpose_a ins(%as, %bs : tensor<1x2x2xi8>, tensor<1x2x2xi32>) outs(%bs : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %3 = linalg.batch_matmul_transpose_b ins(%as, %bs : tensor<1x2x2xi8>, tensor<1x2x2xi32>) outs(%bs : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %4 = linalg.matmul_unsigned ins(%a, %b : tensor<2x2xi8>, tensor<2x2xi32>) outs(%b : tensor<2x2xi32>) -> tensor<2x2xi32>
  %5 = linalg.elemwise_unary {fun = #linalg.unary_fn<abs>} ins(%a : tensor<2x2xi8>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %6 = linalg.elemwise_binary {fun = #linalg.binary_fn<sub>} ins(%a, %ten : tensor<2x2xi8>, i32) outs(%b : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %0, %1, %2, %3, %4, %5, %6 : tensor<2x2xi32>, tensor<2x2xi32>, tensor<1x2x2xi32>, tensor<1x2x2xi32>, tensor<2x2xi32>, tensor<2x2xf32>, tensor<2x2xi32>
}
// -----
// ops: tensor.pack tensor.unpack
// note: The tiles are the columns 0 and 1, and column 2 with the padding. Unpacking drops the padding again.
// input: 2x3xi32 = [[1, 2, 3], [4, 5, 6]]
// result: 1x2x2x2xi32 = [[[[1, 2], [4, 5]], [[3, -1], [6, -1]]]]
// result: 2x3xi32 = [[1, 2, 3], [4, 5, 6]]
func.func @main(%a: tensor<2x3xi32>) -> (tensor<1x2x2x2xi32>, tensor<2x3xi32>) {
  %fill = arith.constant -1 : i32
  %tiles = tensor.empty() : tensor<1x2x2x2xi32>
  %plain = tensor.empty() : tensor<2x3xi32>
  %0 = tensor.pack %a padding_value(%fill : i32) inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %tiles
      : tensor<2x3xi32> -> tensor<1x2x2x2xi32>
  %1 = tensor.unpack %0 inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %plain : tensor<1x2x2x2xi32> -> tensor<2x3xi32>
  return %0, %1 : tensor<1x2x2x2xi32>, tensor<2x3xi32>
}
