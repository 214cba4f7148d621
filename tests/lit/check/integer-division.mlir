// RUN: not irx rewrite %s --rules %S/../patterns/cancel.td --check | filecheck %s

// CHECK: 1. CancelNegation{{.*}}: same
// CHECK: 2. CancelDivision{{.*}}: differs
func.func @main(%a: tensor<4xi32>, %c: tensor<4xi32>) -> tensor<4xi32> {
  %0 = "tf.Div"(%a, %c) : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %1 = "tf.Mul"(%0, %c) : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %2 = "tf.Neg"(%1) : (tensor<4xi32>) -> tensor<4xi32>
  %3 = "tf.Neg"(%2) : (tensor<4xi32>) -> tensor<4xi32>
  return %3 : tensor<4xi32>
}
