"""Fold constants, merge common subexpressions, and erase dead code."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

from explorer.rewriting.folding_and_dce import erase_dead_op
from explorer.rewriting.utils import folds
from explorer.rewriting.utils.constants import constant_or_none
from explorer.rewriting.utils.constraints import require_no_refs
from explorer.rewriting.utils.hlo import axes_attribute, hlo
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, op, require, rule
from ir.analysis.effects import is_pure
from ir.analysis.equivalence import has_elided_values, local_key, structure
from ir.builtin.attributes import Attribute
from ir.dialects.registry import constant_op, ops_with
from ir.dialects.traits import Trait
from ir.rewriting.builder import is_known_by_name

__all__ = ["erase_dead_op"]


_MANY_USERS = 16  # Past this many users of a value, equivalent ops are looked up by hash and not searched for.
_RESHAPES = f"tf.Reshape tfl.reshape {hlo('reshape')}"
_BROADCASTS = hlo("broadcast_in_dim")
_INVOLUTIONS = " ".join(ops_with(Trait.INVOLUTION))


def _shares_its_operands(op: Op) -> bool:
    for value in op.operands:
        if len(value.users) < 2:
            return False
    return is_pure(op)


def _keeps_its_type(op: Op) -> bool:
    return len(op.results) == 1 and bool(op.operands) and op.operands[0].type == op.results[0].type


@rule(op("*", where=_shares_its_operands), benefit=10)
def merge_twins(root: Op, survey: Survey) -> Any:
    """Eliminates a common subexpression: replaces an op by an earlier one of its block that computes the same."""
    require(not is_known_by_name(root, survey), "other nodes know it by its name")
    require_no_refs(*root.operands)
    earlier = _earlier_equivalent(root, survey) if root.operands else survey.constant_before(root, like=root)
    if earlier is None:
        raise NoMatch("no earlier op of its block computes the same")
    return earlier


def _earlier_equivalent(root: Op, survey: Survey) -> Op | None:
    """Searches the users of an op's least used operand for an earlier op that computes the same."""
    users = min([value.users for value in root.operands], key=len)
    candidates: Iterable[Op] = users
    if len(users) > _MANY_USERS:
        candidates = takewhile(lambda other: other.preorder <= root.preorder, survey.ops_like(root))
    for other in candidates:
        if other is not root and other.operands == root.operands and _is_earlier_equivalent(other, root):
            return other
    return None


def _is_earlier_equivalent(a: Op, b: Op) -> bool:
    """Says whether `a` can replace `b`, given that their operands are the same."""
    if a.name != b.name or a.block is not b.block or not a.precedes(b) or local_key(a) != local_key(b):
        return False
    if a.is_opaque or has_elided_values(a):
        return False
    return not a.regions or _have_equivalent_regions(a, b)


def _have_equivalent_regions(a: Op, b: Op) -> bool:
    """Says whether two ops' regions have the same structure, and capture the same values in the same places."""
    nested = set(a.walk())
    if any(op.is_opaque or has_elided_values(op) for op in (*nested, *b.walk())):
        return False
    a_numbers: dict[Value, int] = {}
    b_numbers: dict[Value, int] = {}
    if structure([a], a_numbers) != structure([b], b_numbers):
        return False
    for value, number in a_numbers.items():
        owner = value.producer or (value.block and value.block.region.parent)
        if owner not in nested and b_numbers.get(value) != number:
            return False
    return True


@rule(op("*", where=folds.is_pure_on_constants), benefit=5)
def fold_constants(root: Op, new: New, survey: Survey) -> Any:
    """Folds an op on constants. One that only reshapes or broadcasts a splat is not evaluated, whatever its size."""
    source, type = root.operands[0].producer, root.results[0].type
    if root.has_trait(Trait.PRESERVES_SPLAT) and source and not root.is_node:
        if splat := _splat_as(source.attributes.get("value"), type):
            prototype = Op(constant_op(root.dialect), (), {"value": splat})
            prototype.add_result(type)
            return survey.constant_before(root, prototype) or new.constant(splat)
    return folds.fold_to_constants(root, new, survey)


def _splat_as(value: Attribute | None, type: Type) -> Attribute | None:
    """Returns a splat with another static type, or None if the attribute is no splat."""
    return _retyped_splat(value.summary(200), type) if value and type.is_static and not type.quantization else None


@lru_cache(maxsize=4096)
def _retyped_splat(text: str, type: Type) -> Attribute | None:
    literal = text.partition(" : ")[0]
    is_dense = literal.startswith("dense<") and literal.endswith(">") and literal != "dense<>"
    is_one_number = "[" not in literal and '"' not in literal
    return Attribute(f"{literal} : {type}") if is_dense and is_one_number else None


@rule(op(f"{_RESHAPES} {_BROADCASTS} tf.Cast tf.BroadcastTo {hlo('convert transpose')}", where=_keeps_its_type))
def drop_no_op(root: Op) -> Value:
    source = root.operands[0]
    require(source.type.is_static or root.has_trait(Trait.CAST), "its sizes are not static")
    require(source.type.dtype, "its element type is not stated")
    axes = root.get("permutation", root.get("broadcast_dimensions", []))
    require(list(axes) == sorted(axes), "it moves axes")
    require_no_refs(source)
    return source


@rule(op(_RESHAPES, op(_RESHAPES, "x", "*_", bind="inner"), "*shape"))
def merge_reshapes(root: Op, inner: Op, x: Value, shape: list[Value], new: New) -> Any:
    require(inner.name == root.name, "the two are of different dialects")
    require_no_refs(x)
    return new(root.name, x, *shape, types=[root.results[0].type], **root.attributes)


@rule(op(_BROADCASTS, op(_BROADCASTS, "x", broadcast_dimensions="inner"), broadcast_dimensions="outer"))
def merge_broadcasts(root: Op, x: Value, inner: Any, outer: Any, new: New) -> Any:
    require(inner is not None and outer is not None, "it lacks its dimensions")
    axes = [int(outer[axis]) for axis in inner]
    return new(root.name, x, types=[root.results[0].type], broadcast_dimensions=axes_attribute(root.dialect, axes))


@rule(op(" ".join(folds.IDENTITIES), where=folds.has_a_constant_operand))
def drop_identity(root: Op) -> Value:
    """Drops an exact identity operand. In floats, `-0 + 0` is `+0`, and in complex numbers `inf * 1` has a NaN."""
    x = folds.fold_identity(root)
    require_no_refs(x)
    identity = constant_or_none(root.operands[1] if x is root.operands[0] else root.operands[0])
    require(identity.dtype.kind != "c", "complex arithmetic has no exact identity")
    if folds.IDENTITIES[root.name] == 0 and "float" in identity.dtype.name:
        is_negative = bool(np.signbit(identity.flat[0]))
        # Adding -0 is exact, and so is subtracting +0.
        is_addition = root.has_trait(Trait.COMMUTATIVE)
        require(is_negative == is_addition, "it turns -0 into +0")
    return x


@rule(op(_INVOLUTIONS, op(_INVOLUTIONS, "x", bind="inner")))
def cancel_pair(root: Op, inner: Op, x: Value) -> Value:
    require(inner.name == root.name and x.type == root.results[0].type, "the two ops do not undo each other")
    require("quant" not in x.type.element, "negating a quantized number may saturate")
    require_no_refs(x)
    return x
