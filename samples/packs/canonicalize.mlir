// The scale is computed from constants, the sum is computed twice, and the logarithm is never used.
func.func @main(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<6xf32> {
  %four = stablehlo.constant dense<4.0> : tensor<f32>
  %root = stablehlo.sqrt %four : tensor<f32>
  %scale = stablehlo.broadcast_in_dim %root, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
  %one = stablehlo.constant dense<1.0> : tensor<2x3xf32>
  %sum = stablehlo.add %x, %y : tensor<2x3xf32>
  %again = stablehlo.add %x, %y : tensor<2x3xf32>
  %unused = stablehlo.log %sum : tensor<2x3xf32>
  %same = stablehlo.multiply %again, %one : tensor<2x3xf32>
  %scaled = stablehlo.multiply %sum, %scale : tensor<2x3xf32>
  %product = stablehlo.multiply %scaled, %same : tensor<2x3xf32>
  %tall = stablehlo.reshape %product : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %flat = stablehlo.reshape %tall : (tensor<3x2xf32>) -> tensor<6xf32>
  return %flat : tensor<6xf32>
}
