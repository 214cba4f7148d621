// Cells of a quantized grid, each found by its row and column.
!grid = tensor<5x6x2x!quant.uniform<i8:f32, 0.05:-2>>
!cells = tensor<4x2x!quant.uniform<i8:f32, 0.05:-2>>
func.func @main(%grid: !grid, %places: tensor<4x2xi64>) -> !cells {
  %cells = "stablehlo.gather"(%grid, %places) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 1, 2>
  } : (!grid, tensor<4x2xi64>) -> !cells
  return %cells : !cells
}
