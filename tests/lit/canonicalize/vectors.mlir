// RUN: irx rewrite %s --rules canonicalize | filecheck %s

// CHECK-LABEL: func.func @effects_are_kept
// CHECK-NEXT: vector.transfer_read
// CHECK-NEXT: vector.mask
// CHECK-SAME: vector.transfer_write
// CHECK-NEXT: vector.transfer_read
// CHECK-NEXT: vector.print
// CHECK-NEXT: return %0, %2
func.func @effects_are_kept(%m: memref<4xf32>, %i: index, %p: f32, %k: vector<4xi1>, %v: vector<4xf32>) -> (vector<4xf32>, vector<4xf32>) {
  %0 = vector.transfer_read %m[%i], %p : memref<4xf32>, vector<4xf32>
  vector.mask %k { vector.transfer_write %v, %m[%i] : vector<4xf32>, memref<4xf32> } : vector<4xi1>
  %1 = vector.load %m[%i] : memref<4xf32>, vector<4xf32>
  %2 = vector.transfer_read %m[%i], %p : memref<4xf32>, vector<4xf32>
  vector.print %p : f32
  return %0, %2 : vector<4xf32>, vector<4xf32>
}

// CHECK-LABEL: func.func @a_masked_op_stays_in_its_mask
// CHECK: %0 = vector.reduction <add>, %v
// CHECK-NEXT: %1 = vector.mask %k { vector.reduction <add>, %v
// CHECK-NEXT: %2 = vector.mask %k { vector.reduction <add>, %c
// CHECK-NEXT: return %0, %1, %2
func.func @a_masked_op_stays_in_its_mask(%k: vector<2xi1>, %v: vector<2xi32>) -> (i32, i32, i32) {
  %c = arith.constant dense<[3, 4]> : vector<2xi32>
  %0 = vector.reduction <add>, %v : vector<2xi32> into i32
  %1 = vector.mask %k { vector.reduction <add>, %v : vector<2xi32> into i32 } : vector<2xi1> -> i32
  %2 = vector.mask %k { vector.reduction <add>, %c : vector<2xi32> into i32 } : vector<2xi1> -> i32
  return %0, %1, %2 : i32, i32, i32
}

// CHECK-LABEL: func.func @constants_are_folded
// CHECK: arith.constant dense<{{.*}}7{{.*}}> : vector<2xi32>
// CHECK-NOT: vector.broadcast
func.func @constants_are_folded() -> vector<2xi32> {
  %c = arith.constant 7 : i32
  %0 = vector.broadcast %c : i32 to vector<2xi32>
  return %0 : vector<2xi32>
}
