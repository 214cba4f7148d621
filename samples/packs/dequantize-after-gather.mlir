// Three words are looked up in a table of 500, all of which is dequantized first.
!table = tensor<500x16x!quant.uniform<i8:f32, 0.02:3>>
func.func @main(%table: !table, %words: tensor<3xi32>) -> tensor<3x16xf32> {
  %floats = "tfl.dequantize"(%table) : (!table) -> tensor<500x16xf32>
  %rows = "tfl.gather"(%floats, %words) {axis = 0 : i32, batch_dims = 0 : i32}
      : (tensor<500x16xf32>, tensor<3xi32>) -> tensor<3x16xf32>
  return %rows : tensor<3x16xf32>
}
