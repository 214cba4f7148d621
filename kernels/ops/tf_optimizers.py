"""Defines TensorFlow's optimizers, which update resource variables. The operands have TensorFlow's names."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from kernels.definitions.registry import F, lowers
from kernels.definitions.values import TracedValue, Variable
from kernels.ops.elementwise import clip_by_value, sign
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Operand, Tensor


def _optimizer(names: str) -> Callable[[F], F]:
    """Registers an update that treats a variable given twice as TensorFlow's kernels do.

    Each use of the variable gets a copy of its old value, and only the last copy is written back.
    """

    def register(update: F) -> F:
        @wraps(update)
        def on_copies(*operands: TracedValue, **attributes: Any) -> None:
            copies = [Variable(x.read, is_local=True) if isinstance(x, Variable) else x for x in operands]
            update(*copies, **attributes)
            pairs = zip(operands, copies, strict=True)
            last_copies = {operand: copy for operand, copy in pairs if isinstance(operand, Variable)}
            for variable, copy in last_copies.items():
                if copy.writes and copy.value:
                    variable.write(copy.value)

        lowers(names)(on_copies)
        return update

    return register


def _read(variable: Variable, grad: Tensor) -> Tensor:
    """Reads a variable, which must have the shape of the gradient."""
    value = variable.read_like(grad.shape, grad.dtype)
    if value.shape != grad.shape:
        raise ShapeError(f"a variable of {value} cannot be changed by {grad}")
    return value


def _accumulate(variable: Variable, term: Tensor, decay: Operand = 1) -> Tensor:
    """Sets a variable to `variable * decay + term`, and returns its new value."""
    value = _read(variable, term) * decay + term
    variable.write(value)
    return value


def _moving_average(variable: Variable, sample: Tensor, decay: Tensor) -> Tensor:
    """Updates an exponential moving average, and returns its new value."""
    return _accumulate(variable, sample * (1 - decay), decay)


@_optimizer("tf.ResourceApplyGradientDescent")
def gradient_descent(var: Variable, lr: Tensor, grad: Tensor) -> None:
    _accumulate(var, -lr * grad)


@_optimizer("tf.ResourceApplyMomentum")
def apply_momentum(
    var: Variable, accum: Variable, lr: Tensor, grad: Tensor, momentum: Tensor, *, use_nesterov: bool = False
) -> None:
    velocity = _accumulate(accum, grad, momentum)
    gradient_descent(var, lr, grad + velocity * momentum if use_nesterov else velocity)


@_optimizer("tf.ResourceApplyKerasMomentum")
def keras_momentum(
    var: Variable, accum: Variable, lr: Tensor, grad: Tensor, momentum: Tensor, *, use_nesterov: bool = False
) -> None:
    """Applies momentum with the learning rate folded into the accumulator."""
    apply_momentum(var, accum, constant(-1, lr.dtype), -lr * grad, momentum, use_nesterov=use_nesterov)


@_optimizer("tf.ResourceApplyAdagrad tf.ResourceApplyAdagradV2")
def adagrad(var: Variable, accum: Variable, lr: Tensor, *rest: Tensor, update_slots: bool = True) -> None:
    *epsilon, grad = rest  # Only V2 has an epsilon.
    sum_of_squares = _accumulate(accum, grad * grad) if update_slots else _read(accum, grad)
    denominator = apply("sqrt", sum_of_squares)
    if epsilon:
        denominator = denominator + epsilon[0]
    gradient_descent(var, lr, grad / denominator)


@_optimizer("tf.ResourceApplyAdam")
def adam(
    var: Variable,
    m: Variable,
    v: Variable,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    *,
    use_nesterov: bool = False,
) -> None:
    mean = _moving_average(m, grad, beta1)
    mean_square = _moving_average(v, grad * grad, beta2)
    if use_nesterov:
        mean = mean * beta1 + grad * (1 - beta1)
    corrected_lr = lr * apply("sqrt", 1 - beta2_power) / (1 - beta1_power)
    gradient_descent(var, corrected_lr, mean / (apply("sqrt", mean_square) + epsilon))


@_optimizer("tf.ResourceApplyRMSProp")
def rms_prop(
    var: Variable, ms: Variable, mom: Variable, lr: Tensor, rho: Tensor, momentum: Tensor, epsilon: Tensor, grad: Tensor
) -> None:
    mean_square = _moving_average(ms, grad * grad, rho)
    velocity = _accumulate(mom, lr * grad * apply("rsqrt", mean_square + epsilon), momentum)
    _accumulate(var, -velocity)


@_optimizer("tf.ResourceApplyCenteredRMSProp")
def centered_rms_prop(var: Variable, mg: Variable, ms: Variable, mom: Variable, *rest: Tensor) -> None:
    lr, rho, momentum, epsilon, grad = rest
    mean = _moving_average(mg, grad, rho)
    variance = _moving_average(ms, grad * grad, rho) - mean * mean
    velocity = _accumulate(mom, lr * grad * apply("rsqrt", variance + epsilon), momentum)
    _accumulate(var, -velocity)


@_optimizer("tf.ResourceApplyAdadelta")
def adadelta(var: Variable, accum: Variable, accum_update: Variable, *rest: Tensor) -> None:
    lr, rho, epsilon, grad = rest
    mean_square = _moving_average(accum, grad * grad, rho)
    update = apply("sqrt", _read(accum_update, grad) + epsilon) * apply("rsqrt", mean_square + epsilon) * grad
    _moving_average(accum_update, update * update, rho)
    gradient_descent(var, lr, update)


@_optimizer("tf.ResourceApplyAdaMax")
def adamax(var: Variable, m: Variable, v: Variable, *rest: Tensor) -> None:
    beta1_power, lr, beta1, beta2, epsilon, grad = rest
    infinity_norm = apply("maximum", beta2 * _read(v, grad), apply("abs", grad))
    v.write(infinity_norm)
    mean = _moving_average(m, grad, beta1)
    gradient_descent(var, lr / (1 - beta1_power), mean / (infinity_norm + epsilon))


@_optimizer("tf.ResourceApplyProximalGradientDescent")
def proximal_gradient_descent(var: Variable, lr: Tensor, l1: Tensor, l2: Tensor, grad: Tensor) -> None:
    stepped = _read(var, grad) - lr * grad
    shrunk = apply("maximum", apply("abs", stepped) - lr * apply("maximum", l1, 0), 0)
    var.write(sign(stepped) * shrunk / (1 + lr * l2))


@_optimizer("tf.ResourceApplyProximalAdagrad")
def proximal_adagrad(var: Variable, accum: Variable, lr: Tensor, l1: Tensor, l2: Tensor, grad: Tensor) -> None:
    sum_of_squares = _accumulate(accum, grad * grad)
    proximal_gradient_descent(var, lr * apply("rsqrt", sum_of_squares), l1, l2, grad)


@_optimizer("tf.ResourceApplyFtrl tf.ResourceApplyFtrlV2")
def ftrl(var: Variable, accum: Variable, linear: Variable, *rest: Tensor, multiply_linear_by_lr: bool = False) -> None:
    grad, lr, l1, l2, *l2_shrinkage, lr_power = rest  # Only V2 has a shrinkage.
    old_var, old_accum = _read(var, grad), _read(accum, grad)
    new_accum = _accumulate(accum, grad * grad)
    old_inverse_lr = apply("power", old_accum, -lr_power) / lr
    new_inverse_lr = apply("power", new_accum, -lr_power) / lr
    if l2_shrinkage:
        grad = grad + 2 * l2_shrinkage[0] * old_var
    scale = lr if multiply_linear_by_lr else constant(1, lr.dtype)
    new_linear = _accumulate(linear, (grad - (new_inverse_lr - old_inverse_lr) * old_var) * scale) / scale
    quadratic = new_inverse_lr + 2 * l2
    var.write((clip_by_value(new_linear, -l1, l1) - new_linear) / quadratic)
