// RUN: irx rewrite %s --rules canonicalize --check | filecheck %s

// CHECK-NOT: differs
// CHECK-LABEL: func.func @integers_wrap
// CHECK-NEXT: arith.constant -126 : i8
// CHECK-NEXT: return
func.func @integers_wrap() -> i8 {
  %a = arith.constant 100 : i8
  %b = arith.constant 30 : i8
  %sum = arith.addi %a, %b : i8
  return %sum : i8
}

// Adding +0 turns -0 into +0, so it is no identity.
// CHECK-LABEL: func.func @plus_zero
// CHECK: stablehlo.add %x
func.func @plus_zero(%x: tensor<2xf32>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<2xf32>
  %sum = stablehlo.add %x, %zero : tensor<2xf32>
  return %sum : tensor<2xf32>
}

// CHECK-LABEL: func.func @times_one
// CHECK-NEXT: return %x
func.func @times_one(%x: tensor<2xf32>) -> tensor<2xf32> {
  %one = stablehlo.constant dense<1.0> : tensor<2xf32>
  %product = stablehlo.multiply %one, %x : tensor<2xf32>
  return %product : tensor<2xf32>
}

// CHECK-LABEL: func.func @no_unsigned_arith_constant
// CHECK: tensor.extract
func.func @no_unsigned_arith_constant() -> ui8 {
  %table = stablehlo.constant dense<[200, 1]> : tensor<2xui8>
  %first = arith.constant 0 : index
  %element = tensor.extract %table[%first] : tensor<2xui8>
  return %element : ui8
}
