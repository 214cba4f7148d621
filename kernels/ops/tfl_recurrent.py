"""Defines LiteRT's RNN and LSTM builtins, as scans over time."""

from kernels.algebra.arrays import clamp, move_axis, reduce_mean
from kernels.algebra.iteration import scan
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.tfl import FUSED_ACTIVATION, apply_activation, apply_weights
from kernels.primitives.builders import apply, materialize
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor

_INPUT_GATE, _FORGET_GATE, _CELL_GATE, _OUTPUT_GATE = range(4)  # An LSTM's operands come in this order.


@lowers("tfl.unidirectional_sequence_rnn", reads=FUSED_ACTIVATION)
def rnn(
    x: Tensor,
    weights: Tensor,
    recurrent_weights: Tensor,
    bias: Tensor,
    state: Tensor,
    *,
    context: LoweringContext,
    time_major: bool,
) -> Tensor:
    time_axis = 0 if time_major else 1

    def step(step_input: Tensor, state: Tensor) -> list[Tensor]:
        total = apply_weights(step_input, weights) + apply_weights(state, recurrent_weights) + bias
        state = materialize(apply_activation(total, context))
        return [state, state]

    states, _ = scan([move_axis(x, time_axis, 0)], [state], step)
    return move_axis(states, 0, time_axis)


@lowers("tfl.unidirectional_sequence_lstm tfl.lstm", reads=FUSED_ACTIVATION)
def lstm(
    x: Tensor,
    *rest: Tensor,
    context: LoweringContext,
    time_major: bool = True,
    cell_clip: float = 0,
    proj_clip: float = 0,
) -> Tensor:
    """Runs an LSTM over a sequence, or for one step if `x` is a matrix. An optional operand that is absent is None."""
    input_weights, recurrent_weights, biases = rest[:4], rest[4:8], rest[11:15]
    peephole_weights = (rest[8], rest[9], None, rest[10])  # The cell gate has no peephole.
    projection_weights, projection_bias, hidden, cell = rest[15:19]
    layer_norm_weights = rest[19:] or [None] * 4
    if not cell.dtype == hidden.dtype == x.dtype or context.op.operands[0].type.quantization:
        raise Unsupported("a quantized LSTM cannot be run")

    def gate(k: int, step_input: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
        total = apply_weights(step_input, input_weights[k]) + apply_weights(hidden, recurrent_weights[k])
        if peephole := peephole_weights[k]:
            total = total + cell * peephole
        if layer_norm := layer_norm_weights[k]:
            total = _normalize_rows(total) * layer_norm
        total = total + biases[k]
        if k == _CELL_GATE:
            return apply_activation(total, context)
        return 1 / (1 + apply("exp", -total))

    def step(step_input: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        forget_gate = gate(_FORGET_GATE, step_input, hidden, cell)
        # Without weights of its own, the input gate is coupled to the forget gate.
        input_gate = gate(_INPUT_GATE, step_input, hidden, cell) if input_weights[_INPUT_GATE] else 1 - forget_gate
        cell_gate = gate(_CELL_GATE, step_input, hidden, cell)
        cell = materialize(_clip(forget_gate * cell + input_gate * cell_gate, cell_clip))
        output = gate(_OUTPUT_GATE, step_input, hidden, cell) * apply_activation(cell, context)
        if projection_weights:
            output = _clip(apply_weights(output, projection_weights) + (projection_bias or 0), proj_clip)
        hidden = materialize(output)
        return [hidden, hidden, cell]

    if x.rank != 3:
        return step(x, hidden, cell)[0]
    time_axis = 0 if time_major else 1
    outputs, *_ = scan([move_axis(x, time_axis, 0)], [hidden, cell], step)
    return move_axis(outputs, 0, time_axis)


def _normalize_rows(x: Tensor) -> Tensor:
    centred = x - reduce_mean(x, [1], keep_dims=True)
    variance = reduce_mean(centred * centred, [1], keep_dims=True)
    return centred * apply("rsqrt", variance + 1e-8)


def _clip(x: Tensor, limit: float) -> Tensor:
    """Clamps `x` to ±`limit`, unless the limit is 0."""
    return clamp(x, -limit, limit) if limit else x
