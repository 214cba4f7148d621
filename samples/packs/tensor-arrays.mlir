// A loop writes the first three powers of a vector into a TensorArray.
!array = tensor<2x!tf_type.resource>
func.func @main(%x: tensor<4xf32>) -> tensor<3x4xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %size = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %all = "tf.Const"() {value = dense<[0, 1, 2]> : tensor<3xi32>} : () -> tensor<3xi32>
  %array, %flow = "tf.TensorArrayV3"(%size) {dtype = f32, element_shape = #tf_type.shape<4>}
      : (tensor<i32>) -> (!array, tensor<f32>)
  %loop:5 = "tf.While"(%zero, %x, %x, %array, %flow) {cond = @more, body = @turn, is_stateless = false}
      : (tensor<i32>, tensor<4xf32>, tensor<4xf32>, !array, tensor<f32>)
      -> (tensor<i32>, tensor<4xf32>, tensor<4xf32>, !array, tensor<f32>)
  %powers = "tf.TensorArrayGatherV3"(%loop#3, %all, %loop#4) : (!array, tensor<3xi32>, tensor<f32>) -> tensor<3x4xf32>
  return %powers : tensor<3x4xf32>
}

func.func private @more(%k: tensor<i32>, %x: tensor<4xf32>, %power: tensor<4xf32>, %array: !array, %flow: tensor<f32>)
    -> tensor<i1> {
  %size = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %more = "tf.Less"(%k, %size) : (tensor<i32>, tensor<i32>) -> tensor<i1>
  return %more : tensor<i1>
}

func.func private @turn(%k: tensor<i32>, %x: tensor<4xf32>, %power: tensor<4xf32>, %array: !array, %flow: tensor<f32>)
    -> (tensor<i32>, tensor<4xf32>, tensor<4xf32>, !array, tensor<f32>) {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %written = "tf.TensorArrayWriteV3"(%array, %k, %power, %flow)
      : (!array, tensor<i32>, tensor<4xf32>, tensor<f32>) -> tensor<f32>
  %higher = "tf.Mul"(%power, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %next = "tf.AddV2"(%k, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %next, %x, %higher, %array, %written : tensor<i32>, tensor<4xf32>, tensor<4xf32>, !array, tensor<f32>
}
