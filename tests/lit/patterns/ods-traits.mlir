// RUN: irx rewrite %s --rules %S/team.td | filecheck %s
// RUN: irx rewrite %s --rules canonicalize | filecheck %s --check-prefix UNDEFINED

// An op is erased if the rules' ODS calls it Pure, whether a step left it unused or it never had a use.
// CHECK-LABEL: func.func @main
// CHECK-NEXT: "team.log"
// CHECK-NEXT: "team.count"
// CHECK-NEXT: "team.clear"
// CHECK-NEXT: return %x
// UNDEFINED: 0 steps
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "team.flip"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "team.flip"(%0) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "team.blur"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %3 = "team.log"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %4 = "team.count"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %5 = "team.clear"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
