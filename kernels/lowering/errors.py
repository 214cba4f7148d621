"""A LoweringError says which op could not be lowered, and why."""

from ir.core import Op
from kernels.primitives.dtypes import ShapeError, Unsupported

# A lowering meets invalid IR as any Python function does: a short list, a missing key, a string for a number.
_CRASHES = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError)
OP_FAILURES = (Unsupported, ValueError, *_CRASHES)


class LoweringError(Exception):
    """The op `is_invalid` if its operands do not suit it. `is_crash` means that its lowering broke down."""

    def __init__(self, op: Op, reason: str, is_invalid: bool = False, is_crash: bool = False) -> None:
        super().__init__(f"{op.name} cannot run: {reason}")
        self.op = op
        self.is_invalid = is_invalid
        self.is_crash = is_crash
        self.outermost = op  # This is the op itself, or the call or loop that led to it.


def attributed_to(op: Op, failure: Exception) -> LoweringError:
    """Converts one of the `OP_FAILURES`, raised while an op was lowered, to an error that names the op."""
    if isinstance(failure, (Unsupported, ValueError)):
        return LoweringError(op, str(failure), is_invalid=isinstance(failure, ShapeError))
    reason = f"our definition of it raised {failure!r}. If the op is valid, that is a fault in IR Explorer"
    return LoweringError(op, reason, is_crash=True)
