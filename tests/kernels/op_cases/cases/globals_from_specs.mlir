// No framework gives these results: they are model-labelled, from the specifications of ml_program and bufferization.

// ops: ml_program.global_load ml_program.global_load_const ml_program.global_store ml_program.global_load_graph ml_program.global_store_graph ml_program.token
// note: Each load gives the initial value or the last one stored.
// input: 2xi32 = [5, -3]
// result: 2xi32 = [1, 2]
// result: 2xi32 = [9, 8]
// result: 2xi32 = [5, -3]
// result: 2xi32 = [9, 8]
ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @weights(dense<[9, 8]> : tensor<2xi32>) : tensor<2xi32>
func.func @main(%a: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
  %0 = ml_program.global_load @state : tensor<2xi32>
  ml_program.global_store @state = %a : tensor<2xi32>
  %1 = ml_program.global_load_const @weights : tensor<2xi32>
  %start = ml_program.token
  %2, %read = ml_program.global_load_graph @state ordering(%start -> !ml_program.token) : tensor<2xi32>
  %stored = ml_program.global_store_graph @state = %1 ordering(%read -> !ml_program.token) : tensor<2xi32>
  %3, %end = ml_program.global_load_graph @state ordering(%stored -> !ml_program.token) : tensor<2xi32>
  return %0, %1, %2, %3 : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
}

// -----

// ops: bufferization.to_memref
// note: It is the name that bufferization.to_buffer had before MLIR 21.
// input: 2xi32 = [5, -3]
// result: 2xi32 = [5, -3]
func.func @main(%a: tensor<2xi32>) -> memref<2xi32> {
  %0 = bufferization.to_memref %a : tensor<2xi32> to memref<2xi32>
  return %0 : memref<2xi32>
}
