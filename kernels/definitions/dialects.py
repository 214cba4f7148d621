"""Some facts hold for every op of a dialect. `kernels/ops/dialects.py` declares them, and other code asks for them."""

from typing import NamedTuple


class DialectSemantics(NamedTuple):
    """A DialectSemantics says how a dialect's ops behave. The defaults are those of StableHLO and of MLIR's own."""

    framework: str = ""  # This names the runtime whose kernels define the ops, for messages.
    rounds_ties_away: bool = False  # A quantized result rounds ties away from zero, and not to even.
    has_op_defs: bool = False  # Its signatures are OpDefs, which type each result and list all that a kernel reads.
    reports_traps: bool = False  # Its ops work on memory, so a run checks them, though compiled code would not.


_SEMANTICS: dict[str, DialectSemantics] = {}
_DEFAULT = DialectSemantics()


def declare_dialect(dialect: str, semantics: DialectSemantics) -> None:
    _SEMANTICS[dialect] = semantics


def semantics_of(op_name: str) -> DialectSemantics:
    """Returns what was declared for an op's dialect."""
    return _SEMANTICS.get(op_name.partition(".")[0], _DEFAULT)
