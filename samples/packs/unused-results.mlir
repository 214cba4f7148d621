// Each branch gives two results, and only one of them is used.
func.func @main(%flag: tensor<i1>, %which: tensor<i32>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %if:2 = "tf.If"(%flag, %x) {then_branch = @grow, else_branch = @shrink, is_stateless = true}
      : (tensor<i1>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  %case:2 = "stablehlo.case"(%which) ({
    %tanh = stablehlo.tanh %if#1 : tensor<4xf32>
    %cosine = stablehlo.cosine %if#1 : tensor<4xf32>
    stablehlo.return %tanh, %cosine : tensor<4xf32>, tensor<4xf32>
  }, {
    stablehlo.return %if#1, %x : tensor<4xf32>, tensor<4xf32>
  }) : (tensor<i32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %case#0 : tensor<4xf32>
}

func.func private @grow(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %exp = "tf.Exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %square = "tf.Square"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %exp, %square : tensor<4xf32>, tensor<4xf32>
}

func.func private @shrink(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %sigmoid = "tf.Sigmoid"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %x, %sigmoid : tensor<4xf32>, tensor<4xf32>
}
