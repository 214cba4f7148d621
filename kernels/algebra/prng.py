"""Implements the counter-based random generators Threefry and Philox, with their bits laid out as XLA's are."""

import math

import numpy as np

from kernels.algebra.arrays import convert, pad_or_truncate, stack, unstack
from kernels.primitives.builders import apply, arange, materialize, reshape
from kernels.primitives.dtypes import Shape
from kernels.primitives.tensor import Tensor

_U32, _U64 = np.dtype("u4"), np.dtype("u8")
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def _split_u64(x: Tensor) -> list[Tensor]:
    """Returns the low and the high word of a u64."""
    return [convert(x, _U32), convert(apply("shift_right_logical", x, 32), _U32)]


def _join_u64(low: Tensor, high: Tensor) -> Tensor:
    return convert(low, _U64) | apply("shift_left", convert(high, _U64), 32)


def _threefry_2x32(key: Tensor, counters: Tensor) -> list[Tensor]:
    keys = _split_u64(key)
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    low, high = _split_u64(counters)
    a, b = low + keys[0], high + keys[1]
    for injection in range(1, 6):
        for distance in _ROTATIONS[(injection - 1) % 2]:
            a = a + b
            b = a ^ (apply("shift_left", b, distance) | apply("shift_right_logical", b, 32 - distance))
        a, b = a + keys[injection % 3], b + keys[(injection + 1) % 3] + injection
    return [materialize(a), materialize(b)]


def _philox_4x32(key: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
    first, second = _split_u64(key)
    a, b, c, d = *_split_u64(low), *_split_u64(high)
    for _ in range(10):
        a_low, a_high = _split_u64(convert(a, _U64) * 0xD2511F53)
        c_low, c_high = _split_u64(convert(c, _U64) * 0xCD9E8D57)
        a, b, c, d = c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low
        first, second = first + 0x9E3779B9, second + 0xBB67AE85
    return [materialize(word) for word in (a, b, c, d)]


def threefry(state: Tensor, shape: Shape, is_wide: bool) -> list[Tensor]:
    """Returns the next state, and random u64 if `is_wide` or else u32. The state is a key and a counter."""
    key, counter = unstack(state, 0)[:2]
    if is_wide:
        count = math.prod(shape)
        bits = _join_u64(*_threefry_2x32(key, counter + arange(count, _U64)))
        return [stack([key, counter + count], 0), reshape(bits, shape)]
    # A counter gives two words, which lie side by side along the first even axis, or else along the longest.
    sizes = shape or (1,)
    axis = next((k for k, size in enumerate(sizes) if size % 2 == 0), sizes.index(max(sizes)))
    before, pairs, after = sizes[:axis], (sizes[axis] + 1) // 2, sizes[axis + 1 :]
    count = math.prod((*before, pairs, *after))
    counters = reshape(counter + arange(count, _U64), (*before, pairs, *after))
    bits = reshape(stack(_threefry_2x32(key, counters), axis + 1), (*before, 2 * pairs, *after))
    return [stack([key, counter + count], 0), reshape(pad_or_truncate(bits, axis, sizes[axis]), shape)]


def philox(state: Tensor, shape: Shape, is_wide: bool) -> list[Tensor]:
    """Returns the next state, and random u64 if `is_wide` or else u32.

    The state is a key and a 128-bit counter. In a state of two words, the key is also the counter's high half.
    """
    key, low, *rest = unstack(state, 0)
    high = rest[0] if rest else key

    def counter_plus(increment: Tensor | int) -> list[Tensor]:
        total = low + increment
        carry = convert(total < low, _U64)
        return [total, high + carry]

    size = math.prod(shape)
    count = math.ceil(size / (2 if is_wide else 4))
    words = _philox_4x32(key, *counter_plus(arange(count, _U64)))
    if is_wide:
        words = [_join_u64(*words[:2]), _join_u64(*words[2:])]
    bits = pad_or_truncate(reshape(stack(words, 1), [count * len(words)]), 0, size)
    next_state = [key, *counter_plus(count)][: state.size]
    return [stack(next_state, 0), reshape(bits, shape)]
