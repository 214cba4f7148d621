"""Tracks the variables of one side of a change, and what unknown code may have done to them."""

from collections.abc import Hashable

from explorer.checking.tracing.inputs import SharedInputs, SharedName
from ir.core import Value
from kernels.definitions.values import TracedValue, Variable


class Variables:
    """Variables holds one side's variables by their roles, each with a handle to it."""

    def __init__(self, inputs: SharedInputs) -> None:
        self.by_role: dict[Hashable, tuple[Value, Variable]] = {}
        self._inputs = inputs
        # This is the key of the last op that may have written any shared variable, and why that op cannot run.
        self._last_clobber: tuple[Hashable, str] | None = None

    def get(self, role: Hashable, handle: Value, reason: str = "") -> Variable:
        """Returns the variable of a role, and makes it if it is new. `reason` says why its handle's op cannot run."""
        if role not in self.by_role:
            self.by_role[role] = handle, Variable(lambda hint: self._inputs.tensor(role, handle, hint, reason))
            if self._last_clobber and isinstance(role, SharedName):
                self._clobber_shared(role, *self._last_clobber)
        return self.by_role[role][1]

    def written_shared(self) -> dict[Hashable, tuple[Value, TracedValue]]:
        """Returns what has been written to the variables that any code can find by name."""
        return {
            role: (handle, variable.value)
            for role, (handle, variable) in self.by_role.items()
            if isinstance(role, SharedName) and variable.writes and variable.value
        }

    def clobber(self, variable: Variable, handle: Value, new_role: Hashable, reason: str) -> None:
        """Makes a variable hold a new input, since an op that cannot run may have written it."""
        variable.clobber(lambda hint: self._inputs.tensor(new_role, handle, hint, reason))

    def clobber_all_shared(self, op_key: Hashable, reason: str) -> None:
        """Clobbers each variable that has a shared name, including those that are only met later."""
        self._last_clobber = op_key, reason
        for role in self.by_role:
            if isinstance(role, SharedName):
                self._clobber_shared(role, op_key, reason)

    def _clobber_shared(self, role: SharedName, op_key: Hashable, reason: str) -> None:
        handle, variable = self.by_role[role]
        self.clobber(variable, handle, (op_key, role), reason)
