// RUN: irx rewrite %s --rules canonicalize | filecheck %s

// CHECK-LABEL: func.func @pure_ops_are_erased
// CHECK-NEXT: return %t
func.func @pure_ops_are_erased(%t: tensor<4xf32>, %z: complex<f32>, %i: index, %m: memref<?xf32>) -> tensor<4xf32> {
  %0 = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %1 = tensor.dim %0, %i : tensor<?xf32>
  %2 = "complex.neg"(%z) : (complex<f32>) -> complex<f32>
  %3 = "index.add"(%i, %i) : (index, index) -> index
  %4 = "memref.dim"(%m, %i) : (memref<?xf32>, index) -> index
  %5 = stablehlo.tanh %t : tensor<4xf32>
  %6 = chlo.erf %t : tensor<4xf32> -> tensor<4xf32>
  return %t : tensor<4xf32>
}

// CHECK-LABEL: func.func @unknown_ops_have_effects
// CHECK-NEXT: "stablehlo.launch_rockets"
// CHECK-NEXT: "arith.launch_rockets"
// CHECK-NEXT: "tf.LaunchRockets"
// CHECK-NEXT: "team.constant"
// CHECK-NEXT: "stablehlo.erf"
func.func @unknown_ops_have_effects(%t: tensor<4xf32>) {
  %0 = "stablehlo.launch_rockets"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "arith.launch_rockets"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "tf.LaunchRockets"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %3 = "team.constant"() : () -> tensor<4xf32>
  %4 = "stablehlo.erf"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// CHECK-LABEL: func.func @effects_stay
// CHECK-NEXT: "tf.RandomUniform"
// CHECK-NEXT: "tf.AssignAdd"
// CHECK-NEXT: stablehlo.custom_call
// CHECK-NEXT: return
func.func @effects_stay(%shape: tensor<1xi32>, %ref: tensor<!tf_type.f32ref>, %x: tensor<f32>, %v: tensor<!tf_type.resource<tensor<f32>>>) {
  %0 = "tf.RandomUniform"(%shape) : (tensor<1xi32>) -> tensor<?xf32>
  %1 = "tf.AssignAdd"(%ref, %x) : (tensor<!tf_type.f32ref>, tensor<f32>) -> tensor<!tf_type.f32ref>
  %2 = stablehlo.custom_call @log(%x) : (tensor<f32>) -> tensor<f32>
  %3 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
  return
}

// CHECK-LABEL: func.func @effects_in_a_region_stay
// CHECK-NEXT: "stablehlo.if"
func.func @effects_in_a_region_stay(%p: tensor<i1>, %x: tensor<f32>) {
  %0 = "stablehlo.if"(%p) ({
    %1 = "stablehlo.launch_rockets"(%x) : (tensor<f32>) -> tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }, {
    stablehlo.return %x : tensor<f32>
  }) : (tensor<i1>) -> tensor<f32>
  return
}

// CHECK-LABEL: func.func @two_ops_on_a_line
// CHECK: team.store %i
func.func @two_ops_on_a_line(%i: index) {
  %0 = tensor.gather %i, %i team.store %i : index
  return
}
