// No framework gave these results. They are model-labelled: a model worked each out from the op's specification.
// The frameworks either lack these ops on a CPU, or draw random numbers from streams that ours do not follow.
// A random op is held to statistics of its distribution, within four to six standard errors.
// This file is not generated, so edit it directly.

// ops: stablehlo.call
// note: It calls its function, as func.call does.
// input: 3xf32 = [2, -0.75, -3]
// input: 3xf32 = [0.5, 1, -4]
// result: 3xf32 = [1.5, -1.75, 1]
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "stablehlo.call"(%a, %b) {callee = @subtract} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @subtract(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "stablehlo.subtract"(%x, %y) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: mhlo.call
// note: It calls its function, as func.call does.
// input: 3xf32 = [2, -0.75, -3]
// input: 3xf32 = [0.5, 1, -4]
// result: 3xf32 = [1.5, -1.75, 1]
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "mhlo.call"(%a, %b) {callee = @subtract} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @subtract(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "mhlo.subtract"(%x, %y) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: tf_device.cluster_func
// note: It calls its function, on a cluster of devices.
// input: 3xf32 = [2, -0.75, -3]
// input: 3xf32 = [0.5, 1, -4]
// result: 3xf32 = [1.5, -1.75, 1]
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf_device.cluster_func"(%a, %b) {func = @subtract} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @subtract(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.Sub"(%x, %y) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: tf_device.launch_func
// note: It calls its function, on the device that it names.
// input: 3xf32 = [2, -0.75, -3]
// input: 3xf32 = [0.5, 1, -4]
// result: 3xf32 = [1.5, -1.75, 1]
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf_device.launch_func"(%a, %b) {device = "CPU:0", func = @subtract} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @subtract(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.Sub"(%x, %y) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: mhlo.domain
// note: It only marks a border between shardings.
// input: 3xf32 = [2, -0.75, -3]
// result: 3xf32 = [2, -0.75, -3]
func.func @main(%a: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "mhlo.domain"(%a) {entry_metadata = "", exit_metadata = "", kind = #mhlo<kind sharding>} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: quant.stats
// note: It notes a range, and does not clamp to it.
// input: 3xf32 = [2, -0.75, -3]
// result: 3xf32 = [2, -0.75, -3]
func.func @main(%a: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "quant.stats"(%a) {layerStats = dense<[-1.0, 1.0]> : tensor<2xf32>} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: quantfork.stats
// note: It notes a range, and does not clamp to it.
// input: 3xf32 = [2, -0.75, -3]
// result: 3xf32 = [2, -0.75, -3]
func.func @main(%a: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "quantfork.stats"(%a) {layerStats = dense<[-1.0, 1.0]> : tensor<2xf32>} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: stablehlo.mulhi
// note: The products are 2^32, -2^33, -3 and 15, and it keeps their upper 32 bits.
// input: 4xi32 = [65536, -2147483648, -1, 3]
// input: 4xi32 = [65536, 4, 3, 5]
// result: 4xi32 = [1, -2, -1, 0]
func.func @main(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %0 = "stablehlo.mulhi"(%a, %b) : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}
// -----
// ops: mhlo.unary_einsum
// note: It sums over the index that its result lacks.
// input: 2x3xf32 = [[1, -2, 3], [10, 20, -30]]
// result: 3xf32 = [11, 18, -27]
func.func @main(%a: tensor<2x3xf32>) -> tensor<3xf32> {
  %0 = "mhlo.unary_einsum"(%a) {einsum_config = "ij->j"} : (tensor<2x3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
// -----
// ops: tf.TopK
// note: It gives the largest first, and the lower index first among equals. TensorFlow can no longer start its kernel.
// input: 2x4xf32 = [[3, -1, 3, -1], [-2, 5, -2, 4]]
// result: 2x3xf32 = [[3, 3, -1], [5, 4, -2]]
// result: 2x3xi32 = [[0, 2, 1], [1, 3, 0]]
func.func @main(%a: tensor<2x4xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>) {
  %0:2 = "tf.TopK"(%a) {k = 3 : i64} : (tensor<2x4xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>)
  return %0#0, %0#1 : tensor<2x3xf32>, tensor<2x3xi32>
}
// -----
// ops: tf.MlirLocalVarOp
// note: Each makes a new variable, which holds what is assigned to it.
// input: 3xf32 = [2, -0.75, -3]
// input: 3xf32 = [0.5, 1, -4]
// result: 3xf32 = [2, -0.75, -3]
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.MlirLocalVarOp"() : () -> tensor<!tf_type.resource<tensor<3xf32>>>
  %1 = "tf.MlirLocalVarOp"() : () -> tensor<!tf_type.resource<tensor<3xf32>>>
  "tf.AssignVariableOp"(%0, %a) : (tensor<!tf_type.resource<tensor<3xf32>>>, tensor<3xf32>) -> ()
  "tf.AssignVariableOp"(%1, %b) : (tensor<!tf_type.resource<tensor<3xf32>>>, tensor<3xf32>) -> ()
  %2 = "tf.ReadVariableOp"(%0) : (tensor<!tf_type.resource<tensor<3xf32>>>) -> tensor<3xf32>
  return %2 : tensor<3xf32>
}
// -----
// ops: stablehlo.collective_broadcast
// note: Each replica gets the value of the first in its group. XLA's CPU back end lacks the op.
// input: 4x2xf32 = [[1, 2], [3, 4], [5, 6], [70, 80]]
// result: 4x2xf32 = [[1, 2], [5, 6], [5, 6], [1, 2]]
module attributes {mhlo.num_replicas = 4 : i32} {
  func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
    %0 = "stablehlo.collective_broadcast"(%a) {replica_groups = dense<[[0, 3], [2, 1]]> : tensor<2x2xi64>} : (tensor<2xf32>) -> tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}
// -----
// ops: mhlo.collective_broadcast
// note: Each replica gets the value of the first in its group. XLA's CPU back end lacks the op.
// input: 4x2xf32 = [[1, 2], [3, 4], [5, 6], [70, 80]]
// result: 4x2xf32 = [[1, 2], [5, 6], [5, 6], [1, 2]]
module attributes {mhlo.num_replicas = 4 : i32} {
  func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
    %0 = "mhlo.collective_broadcast"(%a) {replica_groups = dense<[[0, 3], [2, 1]]> : tensor<2x2xi64>} : (tensor<2xf32>) -> tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}
// -----
// ops: tf.CrossReplicaSum
// note: Each replica gets the sum over its group. The op runs only on TPUs.
// input: 4x2xf32 = [[1, 2], [3, 4], [5, 6], [70, 80]]
// result: 4x2xf32 = [[71, 82], [8, 10], [8, 10], [71, 82]]
module attributes {mhlo.num_replicas = 4 : i32} {
  func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
    %groups = "tf.Const"() {value = dense<[[0, 3], [2, 1]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
    %0 = "tf.CrossReplicaSum"(%a, %groups) : (tensor<2xf32>, tensor<2x2xi32>) -> tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}
// -----
// ops: tf.RandomUniform
// note: These are the mean, the mean square, the least and the greatest of draws that are uniform from 0 to 1.
// result: f32 = 0.5
// result: f32 = 0.3333
// result: f32 = 0
// result: f32 = 1
// tolerance: 0.005
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %draws = "tf.RandomUniform"(%shape) {seed = 3 : i64, seed2 = 5 : i64} : (tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %least = "tf.Min"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %greatest = "tf.Max"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %least, %greatest : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: tfl.random_uniform
// note: These are the mean, the mean square, the least and the greatest of draws that are uniform from 0 to 1.
// result: f32 = 0.5
// result: f32 = 0.3333
// result: f32 = 0
// result: f32 = 1
// tolerance: 0.005
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %draws = "tfl.random_uniform"(%shape) {seed = 3 : i64, seed2 = 5 : i64} : (tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %least = "tf.Min"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %greatest = "tf.Max"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %least, %greatest : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: tf.RandomStandardNormal
// note: These are the mean, the mean square and the mean magnitude of draws that are standard normal.
// result: f32 = 0
// result: f32 = 1
// result: f32 = 0.7979
// tolerance: 0.025
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %draws = "tf.RandomStandardNormal"(%shape) {seed = 3 : i64, seed2 = 5 : i64} : (tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %sizes = "tf.Abs"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %size = "tf.Mean"(%sizes, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %size : tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: tfl.random_standard_normal
// note: These are the mean, the mean square and the mean magnitude of draws that are standard normal.
// result: f32 = 0
// result: f32 = 1
// result: f32 = 0.7979
// tolerance: 0.025
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %draws = "tfl.random_standard_normal"(%shape) {seed = 3 : i64, seed2 = 5 : i64} : (tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %sizes = "tf.Abs"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %size = "tf.Mean"(%sizes, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %size : tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: tf.TruncatedNormal
// note: These are the mean, the mean square, the least and the greatest of draws that are normal, and within two deviations.
// result: f32 = 0
// result: f32 = 0.7737
// result: f32 = -2
// result: f32 = 2
// tolerance: 0.02
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %draws = "tf.TruncatedNormal"(%shape) {seed = 3 : i64, seed2 = 5 : i64} : (tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %least = "tf.Min"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %greatest = "tf.Max"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %least, %greatest : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: tf.RandomUniformInt
// note: These are the mean, the mean square, the least and the greatest of draws that are equally often -2, -1, 0 and 1.
// result: f32 = -0.5
// result: f32 = 1.5
// result: f32 = -2
// result: f32 = 1
// tolerance: 0.025
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %low = arith.constant dense<-2> : tensor<i32>
  %high = arith.constant dense<2> : tensor<i32>
  %integers = "tf.RandomUniformInt"(%shape, %low, %high) : (tensor<1xi32>, tensor<i32>, tensor<i32>) -> tensor<65536xi32>
  %draws = "tf.Cast"(%integers) : (tensor<65536xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %least = "tf.Min"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %greatest = "tf.Max"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %least, %greatest : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: stablehlo.rng
// note: These are the mean, the mean square, the least and the greatest of draws that are uniform from -1 to 2.
// result: f32 = 0.5
// result: f32 = 1
// result: f32 = -1
// result: f32 = 2
// tolerance: 0.02
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %a = arith.constant dense<-1.0> : tensor<f32>
  %b = arith.constant dense<2.0> : tensor<f32>
  %draws = "stablehlo.rng"(%a, %b, %shape) {rng_distribution = #stablehlo<rng_distribution UNIFORM>} : (tensor<f32>, tensor<f32>, tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %least = "tf.Min"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %greatest = "tf.Max"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square, %least, %greatest : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
// -----
// ops: mhlo.rng
// note: These are the mean and the mean square of draws that are normal about -1, with a deviation of 0.5.
// result: f32 = -1
// result: f32 = 1.25
// tolerance: 0.02
func.func @main() -> (tensor<f32>, tensor<f32>) {
  %shape = arith.constant dense<65536> : tensor<1xi32>
  %a = arith.constant dense<-1.0> : tensor<f32>
  %b = arith.constant dense<0.5> : tensor<f32>
  %draws = "mhlo.rng"(%a, %b, %shape) {rng_distribution = #mhlo<rng_distribution NORMAL>} : (tensor<f32>, tensor<f32>, tensor<1xi32>) -> tensor<65536xf32>
  %axis = arith.constant dense<0> : tensor<i32>
  %mean = "tf.Mean"(%draws, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  %squares = "tf.Square"(%draws) : (tensor<65536xf32>) -> tensor<65536xf32>
  %square = "tf.Mean"(%squares, %axis) : (tensor<65536xf32>, tensor<i32>) -> tensor<f32>
  return %mean, %square : tensor<f32>, tensor<f32>
}
// -----
// ops: math.isinf
// note: It is true of both infinities, and of nothing else. MLIR has no lowering of it to LLVM.
// input: 5xf32 = [NaN, Infinity, -Infinity, 0, -1.5]
// result: 5xi1 = [false, true, true, false, false]
func.func @main(%a: tensor<5xf32>) -> tensor<5xi1> {
  %0 = math.isinf %a : tensor<5xf32>
  return %0 : tensor<5xi1>
}
// -----
// ops: tfl.assign_variable tfl.read_variable
// note: A read gives what was last assigned. LiteRT's converter does not export a resource type.
// input: 3xf32 = [2, -0.75, -3]
// input: 3xf32 = [0.5, 1, -4]
// result: 3xf32 = [0.5, 1, -4]
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tfl.var_handle"() {container = "", shared_name = "v"} : () -> tensor<!tf_type.resource>
  "tfl.assign_variable"(%0, %a) : (tensor<!tf_type.resource>, tensor<3xf32>) -> ()
  "tfl.assign_variable"(%0, %b) : (tensor<!tf_type.resource>, tensor<3xf32>) -> ()
  %1 = "tfl.read_variable"(%0) : (tensor<!tf_type.resource>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
// -----
// ops: sdy.named_computation sdy.reshard
// note: The first runs its region, and the second changes only where the shards lie. XLA does not import either.
// input: 2xf32 = [2, -0.75]
// input: 2xf32 = [0.5, 1]
// result: 2xf32 = [-1.5, 1.75]
sdy.mesh @mesh = <["x"=2]>
func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %0 = sdy.named_computation<"difference">(%b, %a) (%x: tensor<2xf32>, %y: tensor<2xf32>) {
    %z = stablehlo.subtract %x, %y : tensor<2xf32>
    sdy.return %z : tensor<2xf32>
  } : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = sdy.reshard %0 <@mesh, [{"x"}]> : tensor<2xf32>
  return %1 : tensor<2xf32>
}
// -----
// ops: shape.assuming shape.assuming_all shape.const_witness shape.cstr_broadcastable shape.cstr_eq shape.cstr_require shape.is_broadcastable shape.shape_eq shape.num_elements shape.rank shape.get_extent
// note: The shapes [2, 1] and [3] differ, and broadcast to [2, 3]. That does not broadcast with [2].
// input: 2x1xf32 = [[1], [2]]
// input: 3xf32 = [3, 4, 5]
// result: 3xi64 = [6, 2, 3]
// result: 4xi1 = [true, false, false, true]
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?xf32>) -> (tensor<3xindex>, tensor<4xi1>) {
  %one = arith.constant 1 : index
  %s = shape.shape_of %a : tensor<?x?xf32> -> tensor<2xindex>
  %t = shape.shape_of %b : tensor<?xf32> -> tensor<1xindex>
  %two = shape.const_shape [2] : tensor<1xindex>
  %fits = shape.is_broadcastable %s, %t : tensor<2xindex>, tensor<1xindex>
  %w0 = shape.cstr_broadcastable %s, %t : tensor<2xindex>, tensor<1xindex>
  %w1 = shape.cstr_eq %s, %s : tensor<2xindex>, tensor<2xindex>
  %w2 = shape.cstr_require %fits, "they must broadcast"
  %w3 = shape.const_witness true
  %w = shape.assuming_all %w0, %w1, %w2, %w3
  %both = shape.assuming %w -> (tensor<2xindex>) {
    %u = shape.broadcast %s, %t : tensor<2xindex>, tensor<1xindex> -> tensor<2xindex>
    shape.assuming_yield %u : tensor<2xindex>
  }
  %count = shape.num_elements %both : tensor<2xindex> -> index
  %rank = shape.rank %both : tensor<2xindex> -> index
  %last = shape.get_extent %both, %one : tensor<2xindex>, index -> index
  %misfits = shape.is_broadcastable %both, %two : tensor<2xindex>, tensor<1xindex>
  %unequal = shape.shape_eq %s, %both : tensor<2xindex>, tensor<2xindex>
  %equal = shape.shape_eq %s, %s : tensor<2xindex>, tensor<2xindex>
  %0 = tensor.from_elements %count, %rank, %last : tensor<3xindex>
  %1 = tensor.from_elements %fits, %misfits, %unequal, %equal : tensor<4xi1>
  return %0, %1 : tensor<3xindex>, tensor<4xi1>
}
// -----
// ops: shape.split_at shape.concat shape.const_size shape.from_extents shape.from_extent_tensor shape.index_to_size shape.size_to_index
// note: The last axis of [1, 2, 3] moves to the front, and 7 and 5 follow.
// input: 1x2x3xf32 = [[[1, 2, 3], [4, 5, 6]]]
// result: 5xi64 = [3, 1, 2, 7, 5]
func.func @main(%a: tensor<?x?x?xf32>) -> tensor<5xindex> {
  %back = arith.constant -1 : index
  %five = arith.constant 5 : index
  %extents = shape.shape_of %a : tensor<?x?x?xf32> -> tensor<3xindex>
  %s = shape.from_extent_tensor %extents : tensor<3xindex>
  %head, %tail = "shape.split_at"(%s, %back) : (!shape.shape, index) -> (!shape.shape, !shape.shape)
  %turned = shape.concat %tail, %head : !shape.shape, !shape.shape -> !shape.shape
  %size = shape.const_size 7
  %seven = shape.size_to_index %size : !shape.size
  %last = shape.index_to_size %five
  %more = shape.from_extents %seven, %last : index, !shape.size
  %all = shape.concat %turned, %more : !shape.shape, !shape.shape -> !shape.shape
  %0 = shape.to_extent_tensor %all : !shape.shape -> tensor<5xindex>
  return %0 : tensor<5xindex>
}
