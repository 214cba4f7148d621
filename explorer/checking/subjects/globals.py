"""Makes the mutable globals inputs of both sides, since earlier calls may have written them, and observes them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from explorer.checking.tracing.memory import Home, final_contents, given_memref, is_modelled
from explorer.checking.tracing.observer import Lowerer
from explorer.checking.tracing.uninterpreted import Binding
from ir.analysis.memory import global_type, initial_value, is_mutable
from ir.builtin.types import Type
from ir.core import Op, Value
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.values import Variable
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import Unsupported
from kernels.runtime.inputs import stated_type


class _Global(NamedTuple):
    contents: Value  # This stands for what it holds when a side starts.
    declarations: list[Op]


class Globals:
    """Globals pairs the mutable globals that two sides declare by their names, whatever their dialects.

    Those in `unshared` are taken to be used by no other code. They are not observed, and the old ones start afresh.
    """

    def __init__(self, old: Sequence[Op], new: Sequence[Op], unshared: Collection[Op] = ()) -> None:
        self._old, self._unshared = old, unshared
        self.has_written_unshared = False  # If the old side has, then a later call does not start afresh.
        self._by_name: dict[str, _Global] = {}
        for declaration in filter(is_mutable, (*old, *new)):
            name, type = f"@{declaration.get('sym_name')}", global_type(declaration)
            if type is None or not (is_modelled(type) if type.container == "memref" else type.dtype):
                continue  # The ops that use it cannot run.
            held = stated_type(Value(type, name))
            contents = Value(Type.tensor(held.shape, held.element), name)
            self._by_name.setdefault(name, _Global(contents, [])).declarations.append(declaration)
            if not self._by_name[name].contents.type.is_compatible(contents.type):
                raise Unsupported(f"{name} is now {type}")

    def bind(self, lowerer: Lowerer, ours: Sequence[Op]) -> dict[Buffer, Home]:
        """Gives a side's globals their contents, and returns their buffers."""
        homes = {}
        for name, (contents, declarations) in self._by_name.items():
            first = initial_value(declarations[0]) if self._starts_afresh(declarations[0]) else None
            x = constant(first) if isinstance(first, np.ndarray) else lowerer.lookup(contents)
            # One that only the other side uses is bound too, as code that we cannot see may write it.
            declaration = next((op for op in declarations if op in ours), declarations[0])
            type = global_type(declaration)
            assert type
            if type.container == "memref":
                ref = lowerer.address_space.globals[declaration] = given_memref(type, x)
                ref.buffer.owner = declaration
                homes[ref.buffer] = Home(name, name, type)
            else:
                lowerer.address_space.globals[declaration] = Variable.holding(x)
        return homes

    def observed(self, lowerer: Lowerer) -> Iterator[Binding]:
        """Yields what a side has left in each global."""
        bound = lowerer.address_space.globals
        for contents, declarations in self._by_name.values():
            state = next(bound[op] for op in declarations if op in bound)
            if declarations[0] not in self._unshared:
                yield contents, final_contents(state) if isinstance(state, MemRef) else state.value
            elif self._starts_afresh(declarations[0]):
                self.has_written_unshared |= bool((state.buffer if isinstance(state, MemRef) else state).writes)

    def _starts_afresh(self, declaration: Op) -> bool:
        return declaration in self._unshared and declaration in self._old


def private_to_one_side(old: Sequence[Op], new: Sequence[Op]) -> list[Op]:
    """Returns the private globals that only one side may write. A pass may have seen that nothing else uses them."""
    mutable = list(filter(is_mutable, (*old, *new)))
    counts = Counter(op.get("sym_name") for op in mutable)
    return [op for op in mutable if counts[op.get("sym_name")] == 1 and op.get("sym_visibility") == "private"]


def changed_initial_value(old: Sequence[Op], new: Sequence[Op]) -> str:
    """Describes a mutable global that now starts with other numbers, which the first call would see."""
    olds, news = ({op.get("sym_name"): initial_value(op) for op in ops if is_mutable(op)} for ops in (old, new))
    for name, before in olds.items():
        after = news.get(name)
        if isinstance(before, np.ndarray) and isinstance(after, np.ndarray) and before.tobytes() != after.tobytes():
            return f"@{name} starts with other values"
        if isinstance(before, np.ndarray) and after is True:
            return f"@{name} now starts uninitialized"
    return ""
