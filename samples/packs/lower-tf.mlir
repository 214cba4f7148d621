// Squared errors are summed into bins, some of which repeat, and are then scaled.
func.func @main(%totals: tensor<4xf32>, %bins: tensor<6x1xi32>, %got: tensor<6xf32>, %wanted: tensor<6xf32>,
                %counts: tensor<4xf32>) -> tensor<4xf32> {
  %errors = "tf.SquaredDifference"(%got, %wanted) : (tensor<6xf32>, tensor<6xf32>) -> tensor<6xf32>
  %sums = "tf.TensorScatterAdd"(%totals, %bins, %errors) : (tensor<4xf32>, tensor<6x1xi32>, tensor<6xf32>) -> tensor<4xf32>
  %means = "tf.DivNoNan"(%sums, %counts) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %bounded = "tf.Relu6"(%means) : (tensor<4xf32>) -> tensor<4xf32>
  return %bounded : tensor<4xf32>
}
