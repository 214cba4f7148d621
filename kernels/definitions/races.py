"""Finds the data races of a parallel loop that is unrolled, by logging which iteration touches which element."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

import numpy as np

from kernels.algebra.arrays import full, reduce_with
from kernels.algebra.indexing import overwrite, scatter_flat
from kernels.definitions.buffers import Buffer
from kernels.definitions.settings import setting
from kernels.primitives.builders import concatenate, constant, reshape, take
from kernels.primitives.dtypes import I64
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import listening, trap_where
from kernels.reference.concretize import concretize

RACE = "writes what another uses"  # The reason of each trap here ends so.


class _Access(NamedTuple):
    iteration: int
    offsets: Callable[[], Tensor]  # A negative offset stands for a lane that is masked off.
    is_write: bool


class AccessLog:
    """An AccessLog has the accesses of one execution of a loop, to each buffer."""

    def __init__(self) -> None:
        self.accesses = defaultdict[Buffer, list[_Access]](list)
        self.iteration = 0

    @contextmanager
    def next_iteration(self) -> Iterator[None]:
        self.iteration += 1
        with setting(_logs, (*_logs.get(), self)):
            yield

    def trap_races(self, name: str) -> None:
        for buffer, accesses in self.accesses.items():
            if accesses[0].iteration != accesses[-1].iteration and any(each.is_write for each in accesses):
                races = _races(buffer, accesses)
                if not races.is_fixed or concretize(races):
                    trap_where(partial(reshape, races, ()), f"one iteration of {name} {RACE}")


_logs: ContextVar[tuple[AccessLog, ...]] = ContextVar("access_logs", default=())

# The accesses inside this cannot race, as they are atomic or have a rule of their own.
synchronized = partial(setting, _logs, ())


_is_reversed = ContextVar("is_reversed", default=False)
is_order_reversed = _is_reversed.get


def reversed_order() -> AbstractContextManager[None]:
    """Has each parallel loop lowered from its last iteration to its first, which changes nothing unless it races."""
    return setting(_is_reversed, True)


def log_access(buffer: Buffer, offsets: Callable[[], Tensor], is_write: bool) -> None:
    for log in _logs.get():
        log.accesses[buffer].append(_Access(log.iteration, offsets, is_write))


def _races(buffer: Buffer, accesses: list[_Access]) -> Tensor:
    """Says whether some access is to an element whose last writer is another iteration."""
    written, writers = _flattened([each for each in accesses if each.is_write])
    last_writers = scatter_flat(full([buffer.size], 0, I64), written, writers, overwrite, 1)
    used, users = _flattened(accesses)
    found = take(last_writers, used)
    return reduce_with("or", (used >= 0) & (found > 0) & ~found.equals(users), [0])


def _flattened(accesses: list[_Access]) -> tuple[Tensor, Tensor]:
    """Returns all the offsets of some accesses, and the iteration of each."""
    with listening(None):  # The accesses have stated their traps.
        parts = [reshape(offsets, [offsets.size]) for offsets in (each.offsets() for each in accesses)]
    iterations = np.repeat([each.iteration for each in accesses], [part.size for part in parts])
    if all(part.is_fixed for part in parts):
        return constant(np.concatenate(list(map(concretize, parts)))), constant(iterations, I64)
    return concatenate(parts, 0), constant(iterations, I64)
