"""These cases test the stand-ins for C++. Each expected value was worked out from upstream's definition.

A case is a C++ expression. `$x` is the value `%x` of MODULE. Between backticks stands a type, an attribute or, after a
`%`, a value: an argument of that type, or the result of a constant op with that attribute.
"""

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type

MODULE = """func.func @main(%x: tensor<2x3xf32>, %sizes: tensor<?xi32>, %unused: tensor<2x3xf32>) {
  %neg = "tf.Neg"(%x) {device = "/job:a/device:GPU:1", _xla_outside_compilation = "c", _note = 1, other = 2} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %abs = "tf.Abs"(%neg) {device = "/device:CPU:0", kept = 3} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %sum = "tfl.add"(%abs, %abs) {permutation = 1, tag = 2} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %shape = arith.constant dense<[2, 3, 1]> : tensor<3xi32>
  %column = "tfl.reshape"(%x, %shape) : (tensor<2x3xf32>, tensor<3xi32>) -> tensor<2x3x1xf32>
  %row = "tfl.reshape"(%x, %shape) : (tensor<2x3xf32>, tensor<3xi32>) -> tensor<1x2x3xf32>
  %unranked = "tfl.reshape"(%x, %sizes) : (tensor<2x3xf32>, tensor<?xi32>) -> tensor<*xf32>
  %diff = "tfl.sub"(%column, %row) : (tensor<2x3x1xf32>, tensor<1x2x3xf32>) -> tensor<2x3x3xf32>
  %first, %second = "tf.Unpack"(%sum) {device = "/device:XLA_GPU:0"} : (tensor<2x3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
  %exp = "tf.Exp"(%second) {device = "/gpu:0"} : (tensor<3xf32>) -> tensor<3xf32>
  %flip = stablehlo.transpose %x, dims = [1, 0] {tag = 1, mhlo.frontend_attributes = {a = "new", xla_metadata_payload = "new"}} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %back = stablehlo.transpose %flip, dims = [0, 1] {mhlo.frontend_attributes = {a = "old", b = "old", xla_metadata_payload = "old"}} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %dynamic_constant = "tf.Const"() {value = dense<1> : tensor<2xi64>} : () -> tensor<?xi64>
  %image, %filter = "test.source"() : () -> (tensor<1x7x8x1xf32>, tensor<1x3x3x1xf32>)
  %conv = "tfl.conv_2d"(%image, %filter, %filter) {dilation_h_factor = 1 : i32, dilation_w_factor = 2 : i32, stride_h = 2 : i32, stride_w = 1 : i32} : (tensor<1x7x8x1xf32>, tensor<1x3x3x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x3x4x1xf32>
  %axes = "onnx.Constant"() {value = dense<-1> : tensor<1xi64>} : () -> tensor<1xi64>
  %any_rank = "tf.Const"() {value = dense<1> : tensor<2xi64>} : () -> tensor<*xi64>
  %valueless = "arith.constant"() {values = 1} : () -> i64
  return
}"""
UNMET = "the C++ would assert"
A, T = Attribute, Type.of
