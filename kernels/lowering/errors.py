"""A LoweringError says which op could not be lowered, and why."""

from ir.core import Op
from ir.text.source import Place
from kernels.primitives.dtypes import ShapeError, Unsupported

# A lowering meets invalid IR as any Python function does: a short list, a missing key, a string for a number.
_CRASHES = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError)
OP_FAILURES = (Unsupported, ValueError, *_CRASHES)


class MeaningError(ValueError):
    """A user's meaning failed at `place`. The op `is_invalid` if its operands' shapes are the cause."""

    def __init__(self, place: Place, reason: str, is_invalid: bool = False) -> None:
        super().__init__(reason)
        self.place = place
        self.is_invalid = is_invalid


class LoweringError(Exception):
    """The op `is_invalid` if its operands do not suit it. `is_crash` means that its lowering broke down."""

    def __init__(self, op: Op, reason: str, is_invalid: bool = False, is_crash: bool = False) -> None:
        super().__init__(f"{op.name} cannot run: {reason}")
        self.op = op
        self.is_invalid = is_invalid
        self.is_crash = is_crash
        self.place: Place | None = None  # The line of a user's meaning that failed is here.
        self.outermost = op  # This is the op itself, or the call or loop that led to it.

    @property
    def located(self) -> str:
        """Returns the message, after the file and line of the user's meaning if that failed."""
        return f"{self.place.source.name}:{self.place.line}: {self}" if self.place else str(self)


def attributed_to(op: Op, failure: Exception) -> LoweringError:
    """Converts one of the `OP_FAILURES`, raised while an op was lowered, to an error that names the op."""
    if isinstance(failure, MeaningError):
        error = LoweringError(op, str(failure), failure.is_invalid, is_crash=not failure.is_invalid)
        error.place = failure.place
        return error
    if isinstance(failure, (Unsupported, ValueError)):
        return LoweringError(op, str(failure), is_invalid=isinstance(failure, ShapeError))
    reason = f"our definition of it raised {failure!r}. If the op is valid, that is a fault in IR Explorer"
    return LoweringError(op, reason, is_crash=True)
