// RUN: not irx print %s | filecheck %s

// CHECK: undefined-value.mlir:5:23: error: {{.*}}%b
func.func @f(%a: f32) -> f32 {
  %c = arith.addf %a, %b : f32
  return %c : f32
}
