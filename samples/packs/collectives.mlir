// Four replicas average their gradients, and then take the maximum within two assigned pairs.
func.func @main(%gradient: tensor<3xf32>, %device: tensor<i32>) -> tensor<3xf32> {
  %four = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %key = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %pairs = "tf.Const"() {value = dense<[[0, 2], [1, 3]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %mean = "tf.CollectiveReduceV2"(%gradient, %four, %key, %key) {merge_op = "Add", final_op = "Div"}
      : (tensor<3xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<3xf32>
  %gap = "tf.Sub"(%gradient, %mean) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %size, %pair = "tf.CollectiveAssignGroupV2"(%pairs, %device, %key)
      : (tensor<2x2xi32>, tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>)
  %widest = "tf.CollectiveReduceV2"(%gap, %size, %pair, %four) {merge_op = "Max", final_op = "Id"}
      : (tensor<3xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<3xf32>
  return %widest : tensor<3xf32>
}
