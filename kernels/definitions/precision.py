"""Lets a check ask for sums of narrow floats to be done as a linalg op states them, and not in f32."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_rounds_partial_sums = ContextVar("rounds_partial_sums", default=False)
are_partial_sums_rounded = _rounds_partial_sums.get


@contextmanager
def rounding_partial_sums() -> Iterator[None]:
    token = _rounds_partial_sums.set(True)
    try:
        yield
    finally:
        _rounds_partial_sums.reset(token)
