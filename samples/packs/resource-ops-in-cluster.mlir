// The cluster and the function that it calls are decomposed. The update on the host is left as it is.
!weights = tensor<!tf_type.resource<tensor<4xf32>>>
func.func @main(%weights: !weights, %seen: !weights, %gradient: tensor<4xf32>, %rate: tensor<f32>) {
  "tf_device.cluster"() ({
    "tf.ResourceApplyGradientDescent"(%weights, %rate, %gradient) : (!weights, tensor<f32>, tensor<4xf32>) -> ()
    func.call @shrink(%weights, %gradient) : (!weights, tensor<4xf32>) -> ()
    tf_device.return
  }) : () -> ()
  "tf.AssignAddVariableOp"(%seen, %gradient) : (!weights, tensor<4xf32>) -> ()
  return
}

func.func private @shrink(%weights: !weights, %by: tensor<4xf32>) {
  "tf.AssignSubVariableOp"(%weights, %by) : (!weights, tensor<4xf32>) -> ()
  return
}
