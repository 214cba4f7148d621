// Columns of a matrix, and then 2 by 2 patches of an image.
func.func @main(%matrix: tensor<3x6xf32>, %columns: tensor<4x1xi32>, %image: tensor<5x6xf32>, %corners: tensor<3x2xi64>)
    -> (tensor<3x4xf32>, tensor<3x2x2xf32>) {
  %picked = "mhlo.gather"(%matrix, %columns) {
    dimension_numbers = #mhlo.gather<offset_dims = [0], collapsed_slice_dims = [1], start_index_map = [1], index_vector_dim = 1>,
    slice_sizes = dense<[3, 1]> : tensor<2xi64>
  } : (tensor<3x6xf32>, tensor<4x1xi32>) -> tensor<3x4xf32>
  %patches = "mhlo.gather"(%image, %corners) {
    dimension_numbers = #mhlo.gather<offset_dims = [1, 2], start_index_map = [1, 0], index_vector_dim = 1>,
    slice_sizes = dense<[2, 2]> : tensor<2xi64>
  } : (tensor<5x6xf32>, tensor<3x2xi64>) -> tensor<3x2x2xf32>
  return %picked, %patches : tensor<3x4xf32>, tensor<3x2x2xf32>
}
