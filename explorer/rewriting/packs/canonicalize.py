"""Fold constants, merge common subexpressions, and erase dead code."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

from explorer.rewriting.folding_and_dce import erase_dead_op
from explorer.rewriting.packs.parts import folds
from explorer.rewriting.packs.parts.common import axes_attribute, hlo, known, require_no_refs
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, op, require, rule
from ir.analysis.constants import is_constant
from ir.analysis.effects import is_pure
from ir.analysis.equivalence import is_stated_constant, own_key, structure
from ir.builtin.attributes import Attribute
from ir.dialects.registry import constant_op
from ir.dialects.traits import Trait
from ir.rewriting.builder import is_known_by_name

__all__ = ["erase_dead_op"]


_CROWD = 16  # users of a value, past which they are looked up and not searched
_RESHAPES = f"tf.Reshape tfl.reshape {hlo('reshape')}"
_SPREADS = hlo("broadcast_in_dim")
_INVOLUTIONS = f"tf.Neg tf.LogicalNot tf.Invert tf.Conj arith.negf {hlo('negate not')}"


def _shares_its_operands(op: Op) -> bool:
    for value in op.operands:
        if len(value.users) < 2:
            return False
    return is_pure(op)


def _keeps_its_type(op: Op) -> bool:
    return len(op.results) == 1 and bool(op.operands) and op.operands[0].type == op.results[0].type


@rule(op("*", where=_shares_its_operands), benefit=10)
def merge_twins(root: Op, survey: Survey) -> Any:
    """An op gives way to an earlier one of its block that computes the same."""
    require(not is_known_by_name(root, survey), "other nodes know it by its name")
    require_no_refs(*root.operands)
    if not root.operands:
        twin = survey.constant_before(root, like=root)
    else:
        others: Iterable[Op] = (fewest := min([value.users for value in root.operands], key=len))
        if len(fewest) > _CROWD:
            others = takewhile(lambda other: other.preorder <= root.preorder, survey.ops_like(root))
        alike = (other for other in others if other is not root and other.operands == root.operands)
        twin = next((other for other in alike if _is_earlier_twin(other, root)), None)
    if twin is None:
        raise NoMatch("no earlier op of its block computes the same")
    return twin


def _is_earlier_twin(a: Op, b: Op) -> bool:
    if a.name != b.name or a.block is not b.block or not a.precedes(b) or a.is_opaque or own_key(a) != own_key(b):
        return False
    if not a.regions:
        return True
    ours, theirs = dict[Value, int](), dict[Value, int]()
    inner = set(a.walk())
    if any(is_constant(member) and not is_stated_constant(member) for member in inner):
        return False
    is_alike = structure([a], ours) == structure([b], theirs)
    outer = (v for v in ours if (v.producer or (v.block and v.block.region.parent)) not in inner)
    return is_alike and all(theirs.get(value) == ours[value] for value in outer)


@rule(op("*", where=folds.is_pure_on_constants), benefit=5)
def fold_constants(root: Op, new: New, survey: Survey) -> Any:
    """Moving a splat about needs no arithmetic, whatever its size."""
    source, type = root.operands[0].producer, root.results[0].type
    is_move = root.has_trait(Trait.PRESERVES_SPLAT)
    if is_move and source and not root.is_node and (value := _splat_as(source.attributes.get("value"), type)):
        like = Op(constant_op(root.dialect), (), {"value": value})
        like.add_result(type)
        return survey.constant_before(root, like) or new.constant(value)
    return folds.folded(root, new, survey)


def _splat_as(value: Attribute | None, type: Type) -> Attribute | None:
    return _respelled_splat(value.summary(200), type) if value and type.is_static and not type.quantization else None


@lru_cache(maxsize=4096)
def _respelled_splat(text: str, type: Type) -> Attribute | None:
    literal = text.partition(" : ")[0]
    is_splat = literal.startswith("dense<") and literal.endswith(">") and not {"[", '"'} & set(literal)
    return Attribute(f"{literal} : {type}") if is_splat and literal != "dense<>" else None


@rule(op(f"{_RESHAPES} {_SPREADS} tf.Cast tf.BroadcastTo {hlo('convert transpose')}", where=_keeps_its_type))
def drop_no_op(root: Op) -> Value:
    source = root.operands[0]
    require(source.type.is_static or root.name.endswith(("Cast", "convert")), "its sizes are not static")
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


@rule(op(_SPREADS, op(_SPREADS, "x", broadcast_dimensions="inner"), broadcast_dimensions="outer"))
def merge_broadcasts(root: Op, x: Value, inner: Any, outer: Any, new: New) -> Any:
    require(inner is not None and outer is not None, "it lacks its dimensions")
    axes = [int(outer[axis]) for axis in inner]
    return new(root.name, x, types=[root.results[0].type], broadcast_dimensions=axes_attribute(root.dialect, axes))


@rule(op(" ".join(folds.IDENTITIES), where=folds.has_a_constant_operand))
def drop_identity(root: Op) -> Value:
    """In floats, `-0 + 0` is `+0`. In complex numbers, `inf * 1` has a NaN."""
    x = folds.without_identity(root)
    require_no_refs(x)
    identity = known(root.operands[1] if x is root.operands[0] else root.operands[0])
    require(identity.dtype.kind != "c", "complex arithmetic has no exact identity")
    if folds.IDENTITIES[root.name] == 0 and "float" in identity.dtype.name:
        is_negative = bool(np.signbit(identity.flat[0]))
        require(is_negative == (root.name in folds.COMMUTING), "it turns -0 into +0")
    return x


@rule(op(_INVOLUTIONS, op(_INVOLUTIONS, "x", bind="inner")))
def cancel_pair(root: Op, inner: Op, x: Value) -> Value:
    require(inner.name == root.name and x.type == root.results[0].type, "the two ops do not undo each other")
    require("quant" not in x.type.element, "negating a quantized number may saturate")
    require_no_refs(x)
    return x
