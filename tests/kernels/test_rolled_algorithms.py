"""Sorts, scans and factorizations are each lowered to loops, whose graphs do not grow with their operands."""

import numpy as np
import pytest

from tests.kernels.rolling import assert_rolled, numbers

ANY = "tensor<*xf32>"


def one_op(name, inputs, results=(ANY,), rest=""):
    types = [f"tensor<{'x'.join([*map(str, x.shape), 'f32'])}>" for x in inputs]
    names = [f"%a{k}" for k in range(len(inputs))]
    return f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> {results[0]} {{
      %r:{len(results)} = "{name}"({", ".join(names)}) {rest} : ({", ".join(types)}) -> ({", ".join(results)})
      return %r#0 : {results[0]}
    }}"""


def positive_definite(size):
    a = numbers(size, size)
    return a @ a.T + size * np.eye(size, dtype=np.float32)


@pytest.mark.parametrize(
    ("name", "result_count", "oracle"),
    [
        ("tf.Cholesky", 1, np.linalg.cholesky),
        ("tf.MatrixInverse", 1, np.linalg.inv),
        ("tf.Qr", 2, lambda a: np.linalg.qr(a)[0]),
        ("tf.Svd", 3, lambda a: np.linalg.svd(a, compute_uv=False)),
        ("tf.SelfAdjointEigV2", 2, np.linalg.eigvalsh),
    ],
)
def test_factorization(name, result_count, oracle):
    def case(size):
        a = positive_definite(size)
        return one_op(name, [a], [ANY] * result_count), [a], oracle(a)

    assert_rolled(case, (5, 7))


@pytest.mark.parametrize("lower", [True, False])
def test_triangular_solve(lower):
    def case(size):
        a, b = positive_definite(size), numbers(size, 3)
        text = one_op("tf.MatrixTriangularSolve", [a, b], rest=f"{{lower = {str(lower).lower()}}}")
        return text, [a, b], np.linalg.solve(np.tril(a) if lower else np.triu(a), b)

    assert_rolled(case)


def test_sort():
    comparator = """({ ^bb0(%x: tensor<f32>, %y: tensor<f32>):
      %less = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) {dimension = 1 : i64, is_stable = true}"""

    def case(length):
        x = numbers(3, length)
        return one_op("stablehlo.sort", [x], rest=comparator), [x], np.sort(x)

    assert_rolled(case, (5, 300))


def test_backward_scan_along_an_inner_axis():
    body = """({ ^bb0(%x: tensor<3xf32>, %sum: tensor<3xf32>):
      %next = stablehlo.add %x, %sum : tensor<3xf32>
      stablehlo.return %next, %next : tensor<3xf32>, tensor<3xf32>
    }) {dimension = 1 : i64, is_reverse = true, operandSegmentSizes = array<i32: 1, 1>}"""

    def case(length):
        x, first = numbers(3, length), numbers(3)
        expected = x[:, ::-1].cumsum(1)[:, ::-1] + first[:, None]
        return one_op("chlo.scan", [x, first], [ANY, ANY], body), [x, first], expected

    assert_rolled(case)


def test_recurrent_layer():
    def case(length):
        x, *parameters = numbers(2, length, 3), numbers(4, 3), numbers(4, 4) / 2, numbers(4), numbers(2, 4)
        weights, recurrent_weights, bias, state = parameters
        states = []
        for row in x.swapaxes(0, 1):
            state = np.tanh(row @ weights.T + state @ recurrent_weights.T + bias)
            states.append(state)
        attributes = '{fused_activation_function = "TANH", time_major = false}'
        text = one_op("tfl.unidirectional_sequence_rnn", [x, *parameters], rest=attributes)
        return text, [x, *parameters], np.stack(states, 1)

    assert_rolled(case)


def test_non_max_suppression():
    def case(count):
        text = f"""func.func @main(%boxes: tensor<{2 * count}x4xf32>, %scores: tensor<{2 * count}xf32>) -> tensor<*xi32> {{
          %count = arith.constant dense<{count}> : tensor<i32>
          %half = arith.constant dense<0.5> : tensor<f32>
          %r:2 = "tf.NonMaxSuppressionV4"(%boxes, %scores, %count, %half, %half) {{pad_to_max_output_size = true}}
            : (tensor<{2 * count}x4xf32>, tensor<{2 * count}xf32>, tensor<i32>, tensor<f32>, tensor<f32>)
            -> (tensor<*xi32>, tensor<i32>)
          return %r#0 : tensor<*xi32>
        }}"""
        boxes = np.float32([[k // 2, 0, k // 2 + 1, 1] for k in range(2 * count)])  # Each is there twice.
        return text, [boxes, np.arange(1, 2 * count + 1, dtype=np.float32)], np.arange(2 * count - 1, 0, -2)

    assert_rolled(case)
