"""An attribute is honoured, or known to be harmless, or refused by name."""

import numpy as np
import pytest

import explorer
from ir.dialects import signatures
from ir.text.source import InputError
from kernels.definitions.registry import LOWERINGS

PAIR = np.array([1, -2], np.float32)


def run(module, *inputs, device="reference"):
    return explorer.run(module, list(inputs), device=device).outputs[0]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("r = arith.addf(a, a) {saturate = true}", "saturate"),
        ('r = tfl.maximum(a, a) {fused_activation_function = "RELU"}', "fused_activation_function"),
        ('r = tfl.add(a, a) {fused_activation_function = "SIGN_BIT"}', "fused_activation_function"),
        ('r = tf.BiasAdd(a, a) {data_format = "NCHW_VECT_C"}', "data_format"),
        ("r = tf.ApproxTopK(a) {k = 1, aggregate_to_topk = false}", "aggregate_to_topk"),
        ("r = mhlo.dot(a, a) {precision_config = [#mhlo<precision PACKED_NIBBLE>]}", "precision_config"),
    ],
)
def test_an_unread_attribute_is_refused_by_name(function, line, name):
    with pytest.raises(InputError, match=f"do not implement its attribute {name}"):
        run(function("a: 2xf32", f"{line} : 2xf32"), PAIR)


@pytest.mark.parametrize(
    "line",
    [
        'r = tf.Maximum(a, a) {T = f32, device = "/CPU:0", _class = ["x"], my.note = 1}',
        'r = tfl.maximum(a, a) {fused_activation_function = "NONE"}',
        "r = arith.maximumf(a, a) {fastmath = #arith.fastmath<fast>}",
    ],
)
def test_harmless_attributes_pass(function, line):
    assert run(function("a: 2xf32", f"{line} : 2xf32"), PAIR).tolist() == [1, -2]


def test_keywords_default_as_their_ops_do():
    for name, make in LOWERINGS.items():
        definition = make()
        signature = signatures.find(name)
        for keyword, ours in definition.keywords.items():
            if signature and signature.knows_default(keyword) and (default := signature.default(keyword)):
                assert (list(ours) if isinstance(ours, tuple) else ours) == default.value, (name, keyword)


ULP = 2.0**-10


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("to_nearest_even", [1, -1, 1 + ULP, 2, np.inf, 0]),
        ("to_nearest_away", [1 + ULP, -1 - ULP, 1 + ULP, 2, np.inf, 0]),
        ("downward", [1, -1 - ULP, 1, 2, 65504, 0]),
        ("upward", [1 + ULP, -1, 1 + ULP, 2, np.inf, 2.0**-24]),
        ("toward_zero", [1, -1, 1, 2, 65504, 0]),
    ],
)
def test_rounding_modes(each_device, mode, expected):
    module = explorer.parse(f"""func.func @main(%x: tensor<6xf32>) -> tensor<6xf16> {{
      %r = arith.truncf %x {mode} : tensor<6xf32> to tensor<6xf16>
      return %r : tensor<6xf16>
    }}""")
    given = [1 + ULP / 2, -1 - ULP / 2, 1 + 0.75 * ULP, 2, 1e6, 1e-20]
    assert run(module, given, device=each_device).tolist() == expected


@pytest.mark.parametrize(
    ("precision", "count", "expected"), [("bf16", 1, 1), ("tf32", 1, 1 + 2**-9), ("bf16", 2, 1 + 2**-9 + 2**-13)]
)
def test_a_dot_algorithm_rounds_its_operands(function, precision, count, expected):
    fields = [f"{side}_precision_type = {precision}, {side}_component_count = {count}" for side in ("lhs", "rhs")]
    algorithm = f"#stablehlo.dot_algorithm<{', '.join(fields)}, accumulation_type = f32>"
    numbers = "#stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>"
    line = f"r = stablehlo.dot_general(a, b) {{dot_dimension_numbers = {numbers}, algorithm = {algorithm}}} : f32"
    assert run(function("a: 1xf32, b: 1xf32", line), [1 + 2**-9 + 2**-13], [1]) == expected


def test_broadcast_dimensions_place_the_smaller_operand(function):
    line = "r = chlo.broadcast_complex(a, b) {broadcast_dimensions = array<i64: 0>} : 2x2xcomplex<f32>"
    assert run(function("a: 2x2xf32, b: 2xf32", line), np.zeros((2, 2)), PAIR).imag.tolist() == [[1, 1], [-2, -2]]


def test_a_seed_changes_the_numbers(function):
    first, second = (
        run(function("", "n = 4 : 1xi32", f"r = tf.RandomUniform(n) {{seed = {seed}}} : 4xf32")) for seed in (1, 2)
    )
    assert (first != second).all()


@pytest.mark.parametrize(("channel", "expected"), [(0, [1, 2]), (1, [3, 3])])
def test_a_channel_joins_partitions(channel, expected):
    module = explorer.parse(f"""module attributes {{mhlo.num_partitions = 2}} {{
    func.func @main(%x: tensor<f32>) -> tensor<f32> {{
      %same = "stablehlo.collective_permute"(%x) {{source_target_pairs = dense<[[0, 0], [1, 1]]> : tensor<2x2xi64>,
        channel_handle = #stablehlo.channel_handle<handle = 2, type = 1>}} : (tensor<f32>) -> tensor<f32>
      %r = "stablehlo.all_reduce"(%same) ({{
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %sum = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %sum : tensor<f32>
      }}) {{replica_groups = dense<0> : tensor<1x1xi64>,
        channel_handle = #stablehlo.channel_handle<handle = {channel}, type = 1>}} : (tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }} }}""")
    assert run(module, [1, 2]).tolist() == expected


@pytest.mark.parametrize(
    ("op", "element", "a", "b", "expected"),
    [
        ("addi", "i1", [True, True, False], [True, False, False], [0, 1, 0]),
        ("maxsi", "i1", [True, True, False], [True, False, False], [1, 0, 0]),
        ("divui", "i4", [-1, 7, -8], [2, -1, 1], [7, 0, -8]),
    ],
)
def test_narrow_signless_integers_run(each_device, function, op, element, a, b, expected):
    module = function(f"a: 3x{element}, b: 3x{element}", f"r = arith.{op}(a, b) : 3x{element}")
    assert run(module, a, b, device=each_device).astype(int).tolist() == expected
