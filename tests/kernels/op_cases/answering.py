"""Asks a framework for the results of a table's rows."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from tests.kernels.op_cases.case_files import Case

Row = TypeVar("Row")


def answered(rows: Iterable[Row], answer: Callable[[Row], Case]) -> list[Case]:
    """Tries every row before it fails, so that one run reports all that the framework refuses."""
    cases, refusals = [], []
    for row in rows:
        try:
            cases.append(answer(row))
        except Exception as error:
            refusals.append(f"{' '.join(row.ops)}: {_gist(error)}")
    if refusals:
        raise SystemExit("\n".join(refusals))
    return cases


def _gist(error: Exception) -> str:
    """Drops the Python stacks that TensorFlow puts into its messages."""
    lines = [line.strip() for line in str(error).splitlines() if not line.lstrip().startswith("File ")]
    return " ".join(lines)[:600]
