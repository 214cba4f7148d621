"""Holds the memory that no SSA value leads to: a module's globals, and the addresses of buffers."""

from collections.abc import Callable

from ir.analysis.memory import globals_beside
from ir.core import Op, Value
from kernels.definitions.memory import Buffer
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import ShapeError

_PAGE = 4096  # Each buffer starts at a multiple of this, which meets any usual alignment.


class AddressSpace:
    """An AddressSpace lasts for one run, so each run starts from the globals' initial values."""

    def __init__(self, make_input: Callable[[Value], TracedValue]) -> None:
        self.make_input = make_input  # This stands in for a global whose values the file does not have.
        self.globals: dict[Op, TracedValue] = {}
        self._tables: dict[Op | None, dict[str, Op]] = {}
        self._addresses: dict[Buffer, int] = {}
        self._next_address = _PAGE

    def declaration(self, user: Op, name: str) -> Op:
        """Returns the op that declares a global."""
        if user.parent not in self._tables:
            self._tables[user.parent] = globals_beside(user)
        if name not in self._tables[user.parent]:
            raise ShapeError(f"the module has no global @{name}")
        return self._tables[user.parent][name]

    def address_of(self, buffer: Buffer) -> int:
        """Returns the address of a buffer's first byte. No two buffers overlap."""
        storage = buffer.storage
        storage.is_pinned = True
        if storage not in self._addresses:
            self._addresses[storage] = self._next_address
            self._next_address += (storage.size * storage.dtype.itemsize // _PAGE + 1) * _PAGE
        return self._addresses[storage]
