// Two images go to channels-first for a sum, a bias and an activation, and the result goes back. No transpose is needed.
func.func @main(%a: tensor<1x4x5x3xf32>, %b: tensor<1x4x5x3xf32>) -> tensor<1x4x5x3xf32> {
  %first = "tf.Const"() {value = dense<[0, 3, 1, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %last = "tf.Const"() {value = dense<[0, 2, 3, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %bias = "tf.Const"() {value = dense<[[[0.5]], [[-1.0]], [[2.0]]]> : tensor<3x1x1xf32>} : () -> tensor<3x1x1xf32>
  %a_first = "tf.Transpose"(%a, %first) : (tensor<1x4x5x3xf32>, tensor<4xi32>) -> tensor<1x3x4x5xf32>
  %b_first = "tf.Transpose"(%b, %first) : (tensor<1x4x5x3xf32>, tensor<4xi32>) -> tensor<1x3x4x5xf32>
  %sum = "tf.AddV2"(%a_first, %b_first) : (tensor<1x3x4x5xf32>, tensor<1x3x4x5xf32>) -> tensor<1x3x4x5xf32>
  %biased = "tf.AddV2"(%sum, %bias) : (tensor<1x3x4x5xf32>, tensor<3x1x1xf32>) -> tensor<1x3x4x5xf32>
  %active = "tf.Relu"(%biased) : (tensor<1x3x4x5xf32>) -> tensor<1x3x4x5xf32>
  %result = "tf.Transpose"(%active, %last) : (tensor<1x3x4x5xf32>, tensor<4xi32>) -> tensor<1x4x5x3xf32>
  return %result : tensor<1x4x5x3xf32>
}
