"""Decompose ops on variables into reads, arithmetic and assignments."""

from typing import Any

from explorer.rules import New, Op, Type, Value, op, require, rule


def _read(new: New, variable: Value, like: Value) -> Value:
    """Reads a variable. If its handle does not say what it holds, it holds elements of the type of `like`."""
    return new("tf.ReadVariableOp", variable, types=[variable.type.subtype or Type.tensor(None, like.type.element)])


def _update(new: New, variable: Value, combine: str, change: Value, decay: Value | None = None) -> Value:
    """Assigns `combine(variable * decay, change)` to a variable, and returns that value."""
    old = _read(new, variable, change)
    if decay:
        old = new("tf.Mul", old, decay)
    value = new(combine, old, change)
    new("tf.AssignVariableOp", variable, value, types=[])
    return value


def _update_moving_average(new: New, variable: Value, sample: Value, decay: Value) -> Value:
    """Adds a sample to the exponential moving average in a variable, and returns the new average."""
    return _update(new, variable, "tf.AddV2", new("tf.Mul", sample, new("tf.Sub", 1, decay)), decay)


@rule(op("tf.AssignAddVariableOp tf.AssignSubVariableOp", "variable", "change"))
def split_assign_change(root: Op, variable: Value, change: Value, new: New) -> None:
    _update(new, variable, "tf.AddV2" if "Add" in root.name else "tf.Sub", change)


@rule(op("tf.ResourceGather", "variable", "indices", batch_dims="batch_dims"))
def split_gather(root: Op, variable: Value, indices: Value, batch_dims: int, new: New) -> Any:
    require((batch_dims or 0) >= 0, "it counts its batch dimensions from the end")
    table = _read(new, variable, root.results[0])
    return new("tf.GatherV2", table, indices, new.constant(batch_dims or 0), batch_dims=batch_dims)


@rule(op("tf.VariableShape", "variable"))
def split_variable_shape(root: Op, variable: Value, new: New) -> Any:
    require(variable.type.subtype, "the handle does not say what the variable holds")
    return new("tf.Shape", _read(new, variable, variable), types=[root.results[0].type])


_SCATTERS = " ".join(
    f"tf.ResourceScatter{nd}{kind}" for nd in ("", "Nd") for kind in ("Update", "Add", "Sub", "Min", "Max")
)


@rule(op(_SCATTERS, "variable", "at", "updates"))
def split_scatter(root: Op, variable: Value, at: Value, updates: Value, new: New) -> None:
    require(root.get("bad_indices_policy", "") in ("", "DEFAULT", "ERROR"), "it passes over bad indices")
    kind = root.name.removeprefix("tf.ResourceScatter")
    require(updates.type.shape or not kind.startswith("Nd"), "its updates may be a scalar, which TensorScatter refuses")
    old = _read(new, variable, updates)
    if not kind.startswith("Nd"):
        may_be_scalars = not at.type.shape or not updates.type.shape
        if not at.type.shape:  # TensorScatter wants a list of updates, even for one index.
            at = new("tf.ExpandDims", at, new.constant(0))
        at = new("tf.ExpandDims", at, new.constant(-1))
        if may_be_scalars:  # A scalar update stands for every element.
            updates = new("tf.BroadcastTo", updates, new("tf.Shape", new("tf.GatherNd", old, at)))
    changed = new(f"tf.TensorScatter{kind.removeprefix('Nd')}", old, at, updates, types=[old.type])
    new("tf.AssignVariableOp", variable, changed, types=[])


@rule(op("tf.ResourceApplyGradientDescent", "weights", "rate", "gradient"))
def split_gradient_descent(weights: Value, rate: Value, gradient: Value, new: New) -> None:
    _update(new, weights, "tf.Sub", new("tf.Mul", gradient, rate))


@rule(op("tf.ResourceApplyMomentum tf.ResourceApplyKerasMomentum", "weights", "velocity", "rate", "gradient", "decay"))
def split_momentum(
    root: Op, weights: Value, velocity: Value, rate: Value, gradient: Value, decay: Value, new: New
) -> None:
    """Decomposes a momentum update. Keras keeps the learning rate and the sign inside the velocity."""
    is_keras = "Keras" in root.name
    increment = new("tf.Mul", gradient, new("tf.Neg", rate)) if is_keras else gradient
    step = _update(new, velocity, "tf.AddV2", increment, decay)
    if root.get("use_nesterov"):
        step = new("tf.AddV2", increment, new("tf.Mul", step, decay))
    if is_keras:
        _update(new, weights, "tf.AddV2", step)
    else:
        _update(new, weights, "tf.Sub", new("tf.Mul", step, rate))


@rule(op("tf.ResourceApplyAdagrad tf.ResourceApplyAdagradV2", "weights", "sums", "rate", "*epsilon", "gradient"))
def split_adagrad(root: Op, weights: Value, sums: Value, rate: Value, epsilon: Any, gradient: Value, new: New) -> None:
    if root.get("update_slots", True):
        scale = new("tf.Sqrt", _update(new, sums, "tf.AddV2", new("tf.Square", gradient)))
    else:
        scale = new("tf.Sqrt", _read(new, sums, gradient))
    if epsilon:
        scale = new("tf.AddV2", scale, *epsilon)
    _update(new, weights, "tf.Sub", new("tf.RealDiv", new("tf.Mul", gradient, rate), scale))


@rule(op("tf.ResourceApplyAdam", "weights", "means", "squares", "*scalars", "gradient"))
def split_adam(root: Op, weights: Value, means: Value, squares: Value, scalars: Any, gradient: Value, new: New) -> None:
    require(len(scalars) == 6, "it lacks some of its operands")
    power1, power2, rate, beta1, beta2, epsilon = scalars
    mean = _update_moving_average(new, means, gradient, beta1)
    square = _update_moving_average(new, squares, new("tf.Square", gradient), beta2)
    if root.get("use_nesterov"):
        mean = new("tf.AddV2", new("tf.Mul", mean, beta1), new("tf.Mul", gradient, new("tf.Sub", 1, beta1)))
    correction = new("tf.RealDiv", new("tf.Sqrt", new("tf.Sub", 1, power2)), new("tf.Sub", 1, power1))
    step = new("tf.RealDiv", mean, new("tf.AddV2", new("tf.Sqrt", square), epsilon))
    _update(new, weights, "tf.Sub", new("tf.Mul", step, new("tf.Mul", rate, correction)))


@rule(op("tf.ResourceApplyRMSProp", "weights", "squares", "velocity", "*scalars", "gradient"))
def split_rms_prop(weights: Value, squares: Value, velocity: Value, scalars: Any, gradient: Value, new: New) -> None:
    require(len(scalars) == 4, "it lacks some of its operands")
    rate, decay, momentum, epsilon = scalars
    mean_square = _update_moving_average(new, squares, new("tf.Square", gradient), decay)
    scale = new("tf.Rsqrt", new("tf.AddV2", mean_square, epsilon))
    increment = new("tf.Mul", new("tf.Mul", gradient, rate), scale)
    _update(new, weights, "tf.Sub", _update(new, velocity, "tf.AddV2", increment, momentum))
