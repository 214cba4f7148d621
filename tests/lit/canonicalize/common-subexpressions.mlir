// RUN: irx rewrite %s --rules canonicalize | filecheck %s

// CHECK-LABEL: func.func @pure
// CHECK-NEXT: %a = tensor.cast
// CHECK-NEXT: return %a, %a
func.func @pure(%t: tensor<4xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %a = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %b = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  return %a, %b : tensor<?xf32>, tensor<?xf32>
}

// CHECK-LABEL: func.func @unknown
// CHECK: return %a, %b
func.func @unknown(%t: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = "stablehlo.shuffle"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %b = "stablehlo.shuffle"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func.func @loads
// CHECK: return %a, %b
func.func @loads(%m: memref<f32>, %x: f32) -> (f32, f32) {
  %a = memref.load %m[] : memref<f32>
  memref.store %x, %m[] : memref<f32>
  %b = memref.load %m[] : memref<f32>
  return %a, %b : f32, f32
}

// CHECK-LABEL: func.func @elided
// CHECK: return %a, %b
func.func @elided() -> (tensor<4xf32>, tensor<4xf32>) {
  %a = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  %b = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// We do not read the predicate of this syntax, so the two bodies only look alike.
// CHECK-LABEL: func.func @opaque_bodies
// CHECK: return %a, %b
func.func @opaque_bodies(%p: tensor<i1>, %i: index, %j: index) -> (i1, i1) {
  %a = "stablehlo.if"(%p) ({
    %0 = index.cmp slt(%i, %j)
    "stablehlo.return"(%0) : (i1) -> ()
  }) : (tensor<i1>) -> i1
  %b = "stablehlo.if"(%p) ({
    %0 = index.cmp sgt(%i, %j)
    "stablehlo.return"(%0) : (i1) -> ()
  }) : (tensor<i1>) -> i1
  return %a, %b : i1, i1
}

// CHECK-LABEL: func.func @reshape_reads_its_shape
// CHECK: return %a, %b
func.func @reshape_reads_its_shape(%m: memref<6xf32>, %shape: memref<2xindex>, %n: index, %i: index) -> (memref<?x?xf32>, memref<?x?xf32>) {
  %a = "memref.reshape"(%m, %shape) : (memref<6xf32>, memref<2xindex>) -> memref<?x?xf32>
  "memref.store"(%n, %shape, %i) : (index, memref<2xindex>, index) -> ()
  %b = "memref.reshape"(%m, %shape) : (memref<6xf32>, memref<2xindex>) -> memref<?x?xf32>
  return %a, %b : memref<?x?xf32>, memref<?x?xf32>
}
