"""Folds ops and erases dead ones, as MLIR's greedy driver does besides applying patterns.

Here those are rules too, so that each use of them is a step. On an op of the file they come after the user's rules,
which can then be tried on constants. On an op that a step made, folding constants comes first, as in MLIR.
"""

from typing import Any

from explorer.rewriting.utils import folds
from ir.analysis.effects import is_erasable
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.rewriting.python import New, op, rule
from ir.rewriting.survey import Survey

_LOWEST_BENEFIT, _HIGHEST_BENEFIT = -1_000_000, 1_000_000


def _is_unused(op: Op) -> bool:
    """Says whether an op is dead. With no terminator, as in a GraphDef or a fragment, an unused value is an output."""
    if op.is_used or op.is_node or not (op.block and op.block.last and is_erasable(op)):
        return False
    return op.block.last.has_trait(Trait.TERMINATOR) or bool(op.block.last.successors)


def _is_from_the_file_and_on_constants(op: Op) -> bool:
    return op.has_trait(Trait.HAS_FOLDER) and op.is_original and not op.is_node and folds.is_pure_on_constants(op)


def _is_new_and_on_constants(op: Op) -> bool:
    return op.has_trait(Trait.HAS_FOLDER) and not op.is_original and folds.is_pure_on_constants(op)


def _is_new_and_takes_a_constant(op: Op) -> bool:
    return not op.is_original and folds.has_a_constant_operand(op)


@rule(op("*", where=_is_unused), benefit=_LOWEST_BENEFIT)
def erase_dead_op() -> None:
    return None


@rule(op("*", where=_is_from_the_file_and_on_constants), benefit=_LOWEST_BENEFIT - 1)
def fold_op(root: Op, new: New, survey: Survey) -> Any:
    return folds.fold_to_constants(root, new, survey)


@rule(op("*", where=_is_new_and_on_constants), benefit=_HIGHEST_BENEFIT)
def fold_new_op(root: Op, new: New, survey: Survey) -> Any:
    return folds.fold_to_constants(root, new, survey)


@rule(op("tf.AddV2 tf.Sub tf.Mul tf.Div tf.RealDiv", where=_is_new_and_takes_a_constant), benefit=_LOWEST_BENEFIT - 1)
def fold_new_identity(root: Op) -> Value:
    return folds.fold_identity(root)


FOLDING_AND_DCE = [erase_dead_op, fold_op, fold_new_op, fold_new_identity]
for _rule in FOLDING_AND_DCE:
    _rule.is_non_local = False
