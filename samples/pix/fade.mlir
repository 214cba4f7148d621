func.func @main(%day: tensor<2x2xf32>, %night: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = pix.brighten %day by 2.0 : tensor<2x2xf32>
  %1 = pix.brighten %night by 2.0 : tensor<2x2xf32>
  %2 = pix.invert %0 : tensor<2x2xf32>
  %3 = pix.invert %1 : tensor<2x2xf32>
  %4 = pix.blend %2 under %3 at 0.25 : tensor<2x2xf32>
  return %4 : tensor<2x2xf32>
}
