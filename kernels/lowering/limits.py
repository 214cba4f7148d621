"""Calls are inlined and loops are unrolled as they are lowered, so both need limits."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ir.analysis.calls import callees
from ir.analysis.ordering import topological_sort
from ir.core import Op
from kernels.primitives.dtypes import Unsupported

MAX_CALL_DEPTH = 1000
MAX_OPS = 1_000_000
MAX_ITERATIONS = 100_000
MAX_FAILED_ATTEMPTS = 8  # A loop or a branch that could not be rolled so many times in a row is not tried again.
TOO_MANY_OPS = f"with its calls inlined it has more than {MAX_OPS:,} ops, which is the limit"
TOO_MANY_ITERATIONS = f"it is still looping after {MAX_ITERATIONS:,} iterations, which is the limit"
_PYTHON_FRAMES_PER_CALL = 26  # This leaves room for a loop around the call.


class CallLimits:
    """CallLimits refuses a call that nests too deep or would inline to too many ops, before any of it is lowered."""

    def __init__(self, functions: dict[str, Op]) -> None:
        self._functions = functions
        self._sizes: dict[str, int] = {}

    @contextmanager
    def calling(self, name: str, depth: int) -> Iterator[None]:
        """Raises `Unsupported` if a call of the function, made inside `depth - 1` others, is past a limit."""
        if depth > MAX_CALL_DEPTH:
            raise Unsupported(f"calls nest more than {MAX_CALL_DEPTH:,} deep, which is the limit")
        if self._inlined_size(name) > MAX_OPS:
            raise Unsupported(TOO_MANY_OPS)
        # Python's own limit is raised only meanwhile, as it is what stops other recursions short of the stack's end.
        room = _PYTHON_FRAMES_PER_CALL if depth > 10 else 0
        sys.setrecursionlimit(sys.getrecursionlimit() + room)
        try:
            yield
        finally:
            sys.setrecursionlimit(sys.getrecursionlimit() - room)

    def _inlined_size(self, name: str) -> int:
        """Counts the ops on the longest path through a function and its callees. A recursive call adds none."""
        if name not in self._sizes:
            for callee in topological_sort([name], self._unsized_callees):
                self._sizes[callee] = self._size_of(self._functions[callee]) if callee in self._functions else 0
        return self._sizes[name]

    def _unsized_callees(self, name: str) -> list[str]:
        ops = self._functions[name].walk() if name in self._functions else ()
        return [callee for op in ops for callee in callees(op) if callee not in self._sizes]

    def _size_of(self, op: Op) -> int:
        regions = [sum(self._size_of(inner) for block in region.blocks for inner in block) for region in op.regions]
        called = [self._sizes.get(callee, 0) for callee in callees(op)]
        return 1 + max([*regions, *called], default=0)
