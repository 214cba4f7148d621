// RUN: irx rewrite %s --rules %S/cancel.td | filecheck %s

// CHECK-LABEL: func.func @same_divisor
// CHECK-NEXT: return %a
func.func @same_divisor(%a: tensor<f32>, %c: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Div"(%a, %c) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = "tf.Mul"(%0, %c) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: func.func @other_divisor
// CHECK: "tf.Mul"(%0, %d)
func.func @other_divisor(%a: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Div"(%a, %c) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = "tf.Mul"(%0, %d) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
