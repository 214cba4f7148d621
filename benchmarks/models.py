"""Small models in JAX, of kinds and sizes that the schedules were not made for. Each gives its StableHLO text."""

from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import lax


def _text(function, *shapes):
    arguments = jax.tree.map(lambda shape: jax.ShapeDtypeStruct(shape, jnp.float32), shapes, is_leaf=_is_shape)
    with jax.default_matmul_precision("highest"):  # so that XLA computes in f32 on a GPU too
        return jax.jit(function, keep_unused=True).lower(*arguments).as_text()


def _is_shape(item):
    return isinstance(item, tuple) and all(isinstance(size, int) for size in item) and len(item) > 0


def _normalized(x):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def _convolved(x, kernel, stride=1, groups=1):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride,) * 2, "SAME", None, None, layout, groups)


def _step(loss):
    return lambda weights, x: jax.tree.map(lambda w, g: w - 0.01 * g, weights, jax.grad(loss)(weights, x))


def odd_transformer(batch=3, tokens=77, heads=7, width=43, hidden=1111):
    def model(layers, x):
        for qkv, out, up, down in layers:
            q, k, v = jnp.einsum("btd,dshe->sbhte", _normalized(x), qkv)
            mixed = jax.nn.softmax(q @ k.swapaxes(-1, -2) / width**0.5) @ v
            x = x + jnp.einsum("bhte,hed->btd", mixed, out)
            x = x + jax.nn.gelu(_normalized(x) @ up) @ down
        return x

    size = heads * width
    layer = [(size, 3, heads, width), (heads, width, size), (size, hidden), (hidden, size)]
    return _text(model, [layer] * 3, (batch, tokens, size))


def lstm(steps=50, batch=16, size=200):
    def model(of_input, of_state, bias, xs):
        def cell(state, x):
            i, f, g, o = jnp.split(x @ of_input + state[0] @ of_state + bias, 4, -1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(cell, (jnp.zeros((batch, size)),) * 2, xs)[1]

    return _text(model, (size, 4 * size), (size, 4 * size), (4 * size,), (steps, batch, size))


def mlp_training_step(batch=200, sizes=(784, 1000, 500, 10)):
    def loss(weights, x):
        for matrix, bias in weights:
            x = jax.nn.relu(x) @ matrix + bias
        return -jax.nn.log_softmax(x)[:, 0].mean()

    return _text(_step(loss), [[(m, n), (n,)] for m, n in pairwise(sizes)], (batch, sizes[0]))


def convolutional_training_step(batch=16, channels=(3, 32, 48, 96)):
    def loss(kernels, x):
        for number, kernel in enumerate(kernels):
            x = jax.nn.relu(_convolved(x, kernel, 1 + number % 2))
        return (x.mean((1, 2)) ** 2).sum()

    return _text(_step(loss), [(3, 3, m, n) for m, n in pairwise(channels)], (batch, 32, 32, channels[0]))


def separable_convolutions(channels=(24, 40, 80, 144, 288)):
    def model(layers, x):
        for number, (depthwise, pointwise) in enumerate(layers):
            x = jax.nn.relu6(_convolved(x, depthwise, 1 + number % 2, x.shape[-1]))
            x = jax.nn.relu6(_convolved(x, pointwise))
        return x.mean((1, 2))

    return _text(model, [[(3, 3, 1, m), (1, 1, m, n)] for m, n in pairwise(channels)], (4, 60, 60, channels[0]))


def conjugate_gradients(size=150, steps=120):
    def model(matrix, target):
        def step(_, state):
            x, residual, direction = state
            image = matrix.T @ (matrix @ direction) + direction
            rate = (residual @ residual) / (direction @ image + 1e-20)
            remaining = residual - rate * image
            weight = (remaining @ remaining) / (residual @ residual + 1e-20)
            return x + rate * direction, remaining, remaining + weight * direction

        return lax.fori_loop(0, steps, step, (jnp.zeros(size), target, target))[0]

    return _text(model, (size, size), (size,))


def hidden_markov_forward(steps=700, states=45):
    def model(transitions, emissions):
        def step(scores, emission):
            scores = jax.nn.log_softmax(jax.nn.logsumexp(scores[:, None] + transitions, 0) + emission)
            return scores, scores

        return lax.scan(step, jnp.zeros(states), emissions)[1]

    return _text(model, (states, states), (steps, states))


def damped_springs(masses=333):
    """Runs until the chain has nearly stopped, so the number of steps depends on the data."""

    def model(position, velocity):
        def is_moving(state):
            return (state[1] ** 2).sum() > 1e-6

        def step(state):
            x, v = state
            stretch = jnp.diff(x, prepend=0.0, append=0.0)
            v = 0.99 * v + 0.05 * (jnp.diff(stretch) - jnp.sin(x))
            return x + 0.05 * v, v

        return lax.while_loop(is_moving, step, (position, velocity))[0] + position

    return _text(model, (masses,), (masses,))


MODELS = [odd_transformer, mlp_training_step, convolutional_training_step, separable_convolutions]
LOOPS = [lstm, conjugate_gradients, hidden_markov_forward, damped_springs]
