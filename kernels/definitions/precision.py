"""Lets a check ask for sums of narrow floats to be done as a linalg op states them, and not in f32."""

from contextvars import ContextVar
from functools import partial

from kernels.definitions.settings import setting

_rounds_partial_sums = ContextVar("rounds_partial_sums", default=False)
are_partial_sums_rounded = _rounds_partial_sums.get
rounding_partial_sums = partial(setting, _rounds_partial_sums, True)
