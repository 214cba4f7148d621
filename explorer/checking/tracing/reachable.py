"""Finds the memory that an op which cannot run may read, and replaces what it may write by new inputs."""

from collections.abc import Hashable, Mapping, Sequence

from explorer.checking.tracing import opaque
from explorer.checking.tracing.inputs import SharedInputs
from ir.analysis.memory import is_mutable
from ir.builtin.types import Type, element_of
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from kernels.definitions.address_space import AddressSpace
from kernels.definitions.memory import MemRef
from kernels.definitions.values import TracedValue, Variable
from kernels.primitives.dtypes import DType, Shape
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import listening

Reached = dict[Hashable, tuple[Value, MemRef | Variable]]  # This has pieces of memory by their roles.


class ReachableMemory:
    """Such an op reaches its memrefs, the globals if it may run unseen code, and all that its pointers may lead to."""

    def __init__(self, module: Module, inputs: SharedInputs, space: AddressSpace) -> None:
        self._module, self._inputs, self._space = module, inputs, space
        self._escaped: Reached = {}

    def reached_indirectly(self, op: Op, takes_pointer: bool) -> Reached:
        reached = dict(self._escaped) if takes_pointer else {}
        names_global = any(member.has_trait(Trait.USES_GLOBAL) for member in op.walk())
        if names_global or takes_pointer or opaque.may_find_variables(op, self._module):
            for declaration, state in self._space.globals.items():
                if is_mutable(declaration):
                    name = f"@{declaration.get('sym_name')}"
                    reached[name] = Value(Type.tensor(None, "none"), name), state
        return reached

    def let_escape(self, key: Hashable, operands: Sequence[tuple[Value, TracedValue]]) -> None:
        """Notes that the results of an op may point into the buffers of its operands."""
        for position, (value, operand) in enumerate(operands):
            if isinstance(operand, MemRef):
                storage = operand.buffer.storage
                self._escaped[key, position] = value, MemRef(storage, 0, (storage.size,), (1,))

    def clobber(self, op: Op, key: Hashable, operands: Sequence[tuple[Value, TracedValue]], reason: str) -> None:
        for position, (value, operand) in enumerate(operands):
            if isinstance(operand, MemRef) and opaque.may_write(op, self._module, position):
                self._overwrite(operand, (key, "memory", position), f"{value.name} after {op.name}", reason)

    def clobber_indirectly(
        self, op: Op, key: Hashable, reached: Mapping[Hashable, tuple[Value, MemRef | Variable]], reason: str
    ) -> None:
        if reached and opaque.may_write(op, self._module):
            for role, (value, state) in reached.items():
                self._overwrite(state, (key, role), f"{value.name} after {op.name}", reason)

    def _overwrite(self, state: MemRef | Variable, role: Hashable, name: str, reason: str) -> None:
        if isinstance(state, Variable):
            if (held := state.value) is not None:
                state.write(self._unknown(role, name, held.shape, held.dtype, reason))
        elif not state.buffer.is_constant:
            with listening(None):  # We do not know that it does write.
                state.write(self._unknown(role, name, state.of_scalars().shape, state.dtype, reason), name)

    def _unknown(self, role: Hashable, name: str, shape: Shape, dtype: DType, reason: str) -> Tensor:
        # The shape is that of memory which exists, so it must not be chosen anew.
        return self._inputs.exactly((role, shape, dtype), Value(Type.tensor(shape, element_of(dtype)), name), reason)
