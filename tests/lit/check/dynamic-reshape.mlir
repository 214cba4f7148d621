// RUN: irx rewrite %s --rules %S/../patterns/shape-of.td --check | filecheck %s

// A size of -1 is not valid here, so it is no counter-example.
// CHECK: 1. StatedShape{{.*}}: same
func.func @main(%x: tensor<?xf32>, %sizes: tensor<2xindex>) -> tensor<2xindex> {
  %0 = stablehlo.dynamic_reshape %x, %sizes : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %1 = shape.shape_of %0 : tensor<?x?xf32> -> tensor<2xindex>
  return %1 : tensor<2xindex>
}
