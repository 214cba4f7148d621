// One step of training an embedding table with momentum, and a count of the rows that it looked up.
!table = tensor<!tf_type.resource<tensor<8x4xf32>>>
!counts = tensor<!tf_type.resource<tensor<8xi32>>>
func.func @main(%table: !table, %speed: !table, %counts: !counts, %rows: tensor<5xi32>, %gradient: tensor<8x4xf32>,
                %rate: tensor<f32>, %decay: tensor<f32>) -> tensor<5x4xf32> {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %found = "tf.ResourceGather"(%table, %rows) : (!table, tensor<5xi32>) -> tensor<5x4xf32>
  "tf.ResourceScatterAdd"(%counts, %rows, %one) : (!counts, tensor<5xi32>, tensor<i32>) -> ()
  "tf.ResourceApplyMomentum"(%table, %speed, %rate, %gradient, %decay) {use_nesterov = true}
      : (!table, !table, tensor<f32>, tensor<8x4xf32>, tensor<f32>) -> ()
  return %found : tensor<5x4xf32>
}
