// RUN: irx print %s --generic | filecheck %s
// RUN: irx stats %s | filecheck %s --check-prefix STATS

// The terminator of a loop with no results is implied, and it counts as an op.
// CHECK: "scf.for"(%lower, %upper, %step)
// CHECK: "arith.cmpi"(%i, %upper) {{.*}}predicate = 2
// CHECK: "scf.yield"() : () -> ()
// CHECK: "func.return"() : () -> ()
// STATS: scf.yield
func.func @loop(%lower: index, %upper: index, %step: index) {
  scf.for %i = %lower to %upper step %step {
    %less = arith.cmpi slt, %i, %upper : index
  }
  return
}
