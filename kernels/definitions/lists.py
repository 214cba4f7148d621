"""Holds TensorFlow's lists while lowering. A dense one is a single tensor, which a rolled loop can carry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from kernels.algebra.arrays import full, slice_in_dim, squeeze, unstack
from kernels.primitives.builders import broadcast_to, concatenate, constant
from kernels.primitives.dtypes import Shape
from kernels.primitives.regions import CannotRoll, Cell, open_regions
from kernels.primitives.tensor import Tensor


@dataclass(frozen=True, eq=False)
class TensorList:
    """A TensorList holds its elements one by one, with None for an unwritten one, or as the rows of a tensor."""

    contents: Sequence[Tensor | None] | Tensor = ()
    shape: Shape | None = None  # This is an element's shape, if it was stated in full.

    @property
    def length(self) -> int:
        return self.contents.shape[0] if isinstance(self.contents, Tensor) else len(self.contents)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.contents, Tensor)

    @property
    def elements(self) -> list[Tensor | None]:
        return list(unstack(self.contents, 0) if isinstance(self.contents, Tensor) else self.contents)

    def element(self, position: int) -> Tensor | None:
        if isinstance(self.contents, Tensor):
            return squeeze(slice_in_dim(self.contents, 0, range(position, position + 1)), [0])
        return self.contents[position]

    def zeros(self) -> Tensor | None:
        """Returns zeros like the first element that is written, if any is."""
        if isinstance(self.contents, Tensor):
            return full(self.contents.shape[1:], 0, self.contents.dtype)
        written = next(filter(None, self.contents), None)
        return full(written.shape, 0, written.dtype) if written else None

    def rows(self, like: Tensor | None = None) -> Tensor | None:
        """Stacks the elements, with zeros for unwritten ones, if all have one shape and type: those of `like`."""
        like = like or self.zeros()
        if like is None:
            return None
        if isinstance(self.contents, Tensor):
            is_alike = (self.contents.shape[1:], self.contents.dtype) == (like.shape, like.dtype)
            return self.contents if is_alike else None
        if any(x and (x.shape, x.dtype) != (like.shape, like.dtype) for x in self.contents):
            return None
        blocks = [full((0, *like.shape), 0, like.dtype)]
        for x, run in groupby(self.contents):
            blocks.append(broadcast_to(x or constant(0, like.dtype), (len(list(run)), *like.shape)))
        return concatenate(blocks, 0)

    def holding(self, contents: Sequence[Tensor | None] | Tensor) -> TensorList:
        return replace(self, contents=contents)


class TensorArray:
    """A TensorArray is a list that ops change in place. To a loop or a branch, it is a cell that holds the rows."""

    def __init__(self, initial: TensorList, grows: bool, adds_writes: bool = False, home: int | None = None) -> None:
        self.grows = grows
        self.adds_writes = adds_writes  # In an array of gradients, the writes to one element add up.
        self._list = initial  # This is what it was last given outside any region that is newer than it.
        self._home = len(open_regions()) if home is None else home
        self._cell: Cell | None = None
        self._first_rows: Tensor | None = None
        self._gradients: dict[str, TensorArray] = {}

    @property
    def length(self) -> int:
        """Returns its length, which no rolled loop or branch can change."""
        return self._list.length

    def read(self, make_like: Callable[[Shape | None], Tensor | None] = lambda _: None) -> TensorList:
        """Returns its present value. If no element is written yet, `make_like` makes one from the stated shape."""
        regions = open_regions()[self._home :]
        if self._cell is None and regions:
            self._first_rows = self._list.rows(self._list.zeros() or make_like(self._list.shape))
            if self._first_rows is None:
                raise CannotRoll(regions[0])
            self._cell = Cell(self._first_rows, home=self._home)
        if self._cell is None:
            return self._list
        rows = self._cell.read()
        if regions:
            return self._list.holding(rows)
        self.write(self._list if rows is self._first_rows else self._list.holding(rows))
        return self._list

    def write(self, value: TensorList) -> None:
        """Replaces the value that was just read."""
        regions = open_regions()[self._home :]
        if not regions:
            self._list, self._cell = value, None
        elif self._cell and isinstance(value.contents, Tensor):
            self._cell.write(value.contents)
        else:
            raise CannotRoll(regions[0])

    def gradients(self, source: str) -> TensorArray:
        """Returns the array of its gradients. There is one for each call of `tf.gradients`."""
        if source not in self._gradients:
            zeros = (self.read() if self._cell else self._list).zeros()
            unwritten = TensorList([None] * self.length, zeros.shape if zeros else self._list.shape)
            self._gradients[source] = TensorArray(unwritten, grows=False, adds_writes=True, home=self._home)
        return self._gradients[source]


class Stack:
    """A Stack keeps the values of each iteration of a TF1 loop for its gradient. Such loops are unrolled."""

    def __init__(self) -> None:
        self._elements: list[Tensor] = []
        self._home = len(open_regions())

    @property
    def elements(self) -> list[Tensor]:
        """Returns the list itself, which the caller may change."""
        if regions := open_regions()[self._home :]:
            raise CannotRoll(regions[0])
        return self._elements
