// A loop keeps the running sums of a matrix's rows in a TensorList, whose element shape is not stated.
!list = tensor<!tf_type.variant>
func.func @main(%rows: tensor<3x4xf32>, %start: tensor<4xf32>) -> tensor<3x4xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %size = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %inputs = "tf.TensorListFromTensor"(%rows, %any) : (tensor<3x4xf32>, tensor<i32>) -> !list
  %empty = "tf.TensorListReserve"(%any, %size) : (tensor<i32>, tensor<i32>) -> !list
  %loop:3 = "tf.WhileRegion"(%zero, %start, %empty) ({
  ^bb0(%k: tensor<i32>, %sum: tensor<4xf32>, %sums: !list):
    %more = "tf.Less"(%k, %size) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%k: tensor<i32>, %sum: tensor<4xf32>, %sums: !list):
    %row = "tf.TensorListGetItem"(%inputs, %k, %any) : (!list, tensor<i32>, tensor<i32>) -> tensor<4xf32>
    %total = "tf.AddV2"(%sum, %row) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %kept = "tf.TensorListSetItem"(%sums, %k, %total) : (!list, tensor<i32>, tensor<4xf32>) -> !list
    %next = "tf.AddV2"(%k, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "tf.Yield"(%next, %total, %kept) : (tensor<i32>, tensor<4xf32>, !list) -> ()
  }) {is_stateless = true} : (tensor<i32>, tensor<4xf32>, !list) -> (tensor<i32>, tensor<4xf32>, !list)
  %result = "tf.TensorListStack"(%loop#2, %any) : (!list, tensor<i32>) -> tensor<3x4xf32>
  return %result : tensor<3x4xf32>
}
