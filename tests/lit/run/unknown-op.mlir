// RUN: not irx run %s --device reference | filecheck %s

// CHECK: unknown-op.mlir:5:3: error: team.blur cannot run
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "team.blur"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
