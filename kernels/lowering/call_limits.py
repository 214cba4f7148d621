"""The limits on calls, which are all inlined as they are lowered."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ir.analysis.calls import callees
from ir.analysis.ordering import topological_sort
from ir.core import Op
from kernels.primitives.tensor import Unsupported

MOST_CALLS = 1000  # inside each other
MOST_OPS = 1_000_000
TOO_MANY_OPS = f"with its calls inlined it has more than {MOST_OPS:,} ops, which is the limit"
_FRAMES = 20  # of Python for each call, with room for a region around it


class CallLimits:
    def __init__(self, functions: dict[str, Op]) -> None:
        self._functions = functions
        self._sizes: dict[str, int] = {}

    @contextmanager
    def calling(self, name: str, depth: int) -> Iterator[None]:
        """Raises `Unsupported` if a call of the function, made inside `depth - 1` others, is past a limit."""
        if depth > MOST_CALLS:
            raise Unsupported(f"calls nest more than {MOST_CALLS:,} deep, which is the limit")
        if self._size(name) > MOST_OPS:
            raise Unsupported(TOO_MANY_OPS)
        # Python's own limit is raised only meanwhile, as it is what stops other recursions short of the stack's end.
        room = _FRAMES if depth > 10 else 0
        sys.setrecursionlimit(sys.getrecursionlimit() + room)
        try:
            yield
        finally:
            sys.setrecursionlimit(sys.getrecursionlimit() - room)

    def _size(self, name: str) -> int:
        """The ops on the longest way through a function and its callees. A recursive call counts for nothing."""
        if name not in self._sizes:
            for each in topological_sort([name], self._unsized_callees):
                self._sizes[each] = self._size_of(self._functions[each]) if each in self._functions else 0
        return self._sizes[name]

    def _unsized_callees(self, name: str) -> list[str]:
        ops = self._functions[name].walk() if name in self._functions else ()
        return [callee for op in ops for callee in callees(op) if callee not in self._sizes]

    def _size_of(self, op: Op) -> int:
        bodies = [sum(self._size_of(inner) for block in region.blocks for inner in block) for region in op.regions]
        return 1 + max([0, *bodies, *(self._sizes.get(callee, 0) for callee in callees(op))])
