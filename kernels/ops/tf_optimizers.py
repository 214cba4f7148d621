"""TensorFlow's optimizers, which update resource variables."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from kernels.definitions.registry import F, lowers
from kernels.definitions.values import TracedValue, Variable
from kernels.ops.elementwise import clip, sign
from kernels.primitives.builders import apply, constant
from kernels.primitives.tensor import Operand, ShapeError, Tensor


def _optimizer(names: str) -> Callable[[F], F]:
    """Registers an update that treats a variable given twice as TensorFlow's kernels do.

    Each use of the variable gets a copy of its old value, and only the last copy is kept.
    """

    def register(update: F) -> F:
        @wraps(update)
        def on_copies(*operands: TracedValue, **attributes: Any) -> None:
            copies = [Variable(item.read) if isinstance(item, Variable) else item for item in operands]
            update(*copies, **attributes)
            last = {item: copy for item, copy in zip(operands, copies, strict=True) if isinstance(item, Variable)}
            for variable, copy in last.items():
                if copy.writes and copy.value:
                    variable.write(copy.value)

        lowers(names)(on_copies)
        return update

    return register


def _values(gradient: Tensor, *variables: Variable) -> list[Tensor]:
    values = [variable.read_like(gradient.shape, gradient.dtype) for variable in variables]
    for value in values:
        if value.shape != gradient.shape:
            raise ShapeError(f"a variable of {value} cannot be changed by {gradient}")
    return values


def _change(variable: Variable, scale: Operand, change: Tensor) -> Tensor:
    (old,) = _values(change, variable)
    variable.write(new := old * scale + change)
    return new


@_optimizer("tf.ResourceApplyGradientDescent")
def descend(weights: Variable, rate: Tensor, gradient: Tensor) -> None:
    _change(weights, 1, -rate * gradient)


@_optimizer("tf.ResourceApplyMomentum")
def with_momentum(
    weights: Variable, speed: Variable, rate: Tensor, gradient: Tensor, momentum: Tensor, *, use_nesterov: bool = False
) -> None:
    new = _change(speed, momentum, gradient)
    descend(weights, rate, gradient + new * momentum if use_nesterov else new)


@_optimizer("tf.ResourceApplyKerasMomentum")
def with_keras_momentum(
    weights: Variable, speed: Variable, rate: Tensor, gradient: Tensor, momentum: Tensor, *, use_nesterov: bool = False
) -> None:
    with_momentum(weights, speed, constant(-1, rate.dtype), -rate * gradient, momentum, use_nesterov=use_nesterov)


@_optimizer("tf.ResourceApplyAdagrad tf.ResourceApplyAdagradV2")
def adagrad(weights: Variable, squares: Variable, rate: Tensor, *rest: Tensor, update_slots: bool = True) -> None:
    *epsilon, gradient = rest
    total = _change(squares, 1, gradient * gradient) if update_slots else _values(gradient, squares)[0]
    descend(weights, rate, gradient / sum(epsilon, apply("sqrt", total)))


@_optimizer("tf.ResourceApplyAdam")
def adam(
    weights: Variable,
    first: Variable,
    second: Variable,
    power1: Tensor,
    power2: Tensor,
    rate: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    gradient: Tensor,
    *,
    use_nesterov: bool = False,
) -> None:
    mean, square = (
        _change(first, beta1, gradient * (1 - beta1)),
        _change(second, beta2, gradient * gradient * (1 - beta2)),
    )
    mean = mean * beta1 + gradient * (1 - beta1) if use_nesterov else mean
    descend(weights, rate * apply("sqrt", 1 - power2) / (1 - power1), mean / (apply("sqrt", square) + epsilon))


@_optimizer("tf.ResourceApplyRMSProp")
def rms_prop(
    weights: Variable,
    squares: Variable,
    speed: Variable,
    rate: Tensor,
    decay: Tensor,
    momentum: Tensor,
    epsilon: Tensor,
    gradient: Tensor,
) -> None:
    square = _change(squares, decay, gradient * gradient * (1 - decay))
    _change(weights, 1, -_change(speed, momentum, rate * gradient * apply("rsqrt", square + epsilon)))


@_optimizer("tf.ResourceApplyCenteredRMSProp")
def centred_rms_prop(weights: Variable, means: Variable, squares: Variable, speed: Variable, *numbers: Tensor) -> None:
    rate, decay, momentum, epsilon, gradient = numbers
    mean, square = (
        _change(means, decay, gradient * (1 - decay)),
        _change(squares, decay, gradient * gradient * (1 - decay)),
    )
    _change(weights, 1, -_change(speed, momentum, rate * gradient * apply("rsqrt", square - mean * mean + epsilon)))


@_optimizer("tf.ResourceApplyAdadelta")
def adadelta(weights: Variable, squares: Variable, moves: Variable, *numbers: Tensor) -> None:
    rate, decay, epsilon, gradient = numbers
    square = _change(squares, decay, gradient * gradient * (1 - decay))
    move = apply("sqrt", _values(gradient, moves)[0] + epsilon) * apply("rsqrt", square + epsilon) * gradient
    _change(moves, decay, move * move * (1 - decay))
    descend(weights, rate, move)


@_optimizer("tf.ResourceApplyAdaMax")
def adamax(weights: Variable, first: Variable, peaks: Variable, *numbers: Tensor) -> None:
    power, rate, beta1, beta2, epsilon, gradient = numbers
    peaks.write(peak := apply("maximum", beta2 * _values(gradient, peaks)[0], apply("abs", gradient)))
    descend(weights, rate / (1 - power), _change(first, beta1, gradient * (1 - beta1)) / (peak + epsilon))


@_optimizer("tf.ResourceApplyProximalGradientDescent")
def descend_and_shrink(weights: Variable, rate: Tensor, l1: Tensor, l2: Tensor, gradient: Tensor) -> None:
    moved = _values(gradient, weights)[0] - rate * gradient
    weights.write(
        sign(moved) * apply("maximum", apply("abs", moved) - rate * apply("maximum", l1, 0), 0) / (1 + rate * l2)
    )


@_optimizer("tf.ResourceApplyProximalAdagrad")
def proximal_adagrad(
    weights: Variable, squares: Variable, rate: Tensor, l1: Tensor, l2: Tensor, gradient: Tensor
) -> None:
    descend_and_shrink(weights, rate * apply("rsqrt", _change(squares, 1, gradient * gradient)), l1, l2, gradient)


@_optimizer("tf.ResourceApplyFtrl tf.ResourceApplyFtrlV2")
def ftrl(
    weights: Variable, squares: Variable, sums: Variable, *numbers: Tensor, multiply_linear_by_lr: bool = False
) -> None:
    gradient, rate, l1, l2, *shrinkage, power = numbers
    (old, square), scale = (
        _values(gradient, weights, squares),
        rate if multiply_linear_by_lr else constant(1, rate.dtype),
    )
    before, after = (
        apply("power", total, -power) / rate for total in (square, _change(squares, 1, gradient * gradient))
    )
    linear = (
        _change(sums, 1, (sum((2 * amount * old for amount in shrinkage), gradient) - (after - before) * old) * scale)
        / scale
    )
    weights.write((clip(linear, -l1, l1) - linear) / (after + 2 * l2))
