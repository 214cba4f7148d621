// RUN: irx run %s --device reference --input n=10 | filecheck %s

// This sums the numbers below `n`.
// CHECK: %sum: int32[], min 45, max 45
func.func @main(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %sum = scf.for %i = %zero to %n step %one iter_args(%total = %zero) -> i32 : i32 {
    %next = arith.addi %total, %i : i32
    scf.yield %next : i32
  }
  return %sum : i32
}
