"""What several packs ask of the IR."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.rules import New, NoMatch, Op, Survey, Type, Value, require
from ir.analysis.constants import is_constant
from ir.analysis.reachability import reached
from ir.builtin.attributes import Attribute
from ir.builtin.dense import is_splat
from ir.core import Block
from ir.mlir.structured.pieces import integer_array

_NAMING = ("then_branch", "else_branch", "cond", "body", "f", "callee")
_REF_MAKERS = ("tf.Variable", "tf.VariableV2", "tf.TemporaryVariable", "tf.Assign", "tf.AssignAdd", "tf.AssignSub")
CALLS = "func.call tf.PartitionedCall tf.StatefulPartitionedCall tf.LegacyCall"
LOOPS = "tf.While tf.StatelessWhile tf.WhileRegion"
BRANCHES = "tf.If tf.StatelessIf tf.Case tf.StatelessCase"


def hlo(names: str) -> str:
    return " ".join(f"{dialect}.{name}" for name in names.split() for dialect in ("stablehlo", "mhlo"))


def axes_attribute(dialect: str, axes: Sequence[int]) -> Attribute:
    return Attribute.of(np.array(axes, np.int64)) if dialect == "mhlo" else integer_array(list(axes))


def constant(value: Value, role: str) -> Any:
    """Refuses the match if there is none."""
    try:
        if value.producer and is_constant(value.producer) and "value" in value.producer.attributes:
            return np.asarray(value.producer.get("value"))
    except ValueError as error:
        raise NoMatch(f"{role} cannot be read: {error}", value.producer) from None
    raise NoMatch(f"{role} is not a constant", value.producer)


def known(value: Value) -> Any:
    """A constant's elements, or None."""
    try:
        return constant(value, "it")
    except NoMatch:
        return None


def is_all(value: Value, number: float) -> bool:
    """Whether it is a constant of only that number."""
    producer = value.producer
    attribute = producer.attributes.get("value") if producer and is_constant(producer) else None
    try:
        array = np.asarray(attribute.value) if attribute and not value.type.quantization else None
    except ValueError:  # the file leaves its values out
        return False
    return array is not None and bool(array.size and array.flat[0] == number and is_splat(array))


def has_varying_scales(type: Type) -> bool:
    """Whether it is quantized in some other way than with one scale, so that its elements cannot be moved about."""
    return type.element.startswith("!quant.") and not (type.quantization and type.quantization.axis is None)


def is_ref(value: Value) -> bool:
    """A ref is read when its user runs, so a user that moves past an assignment sees another value."""
    return value.type.element.endswith("ref") or (value.producer is not None and value.producer.name in _REF_MAKERS)


def require_no_refs(*values: Value) -> None:
    require(not any(map(is_ref, values)), "it reads a ref, which may be assigned to in between")


def static_shape(type: Type, role: str) -> list[int]:
    require(type.is_static, f"{role} is {type}, which is not static")
    return [size or 0 for size in type.shape or ()]


def bodies(op: Op, survey: Survey) -> list[Block]:
    """The blocks of a branch, a loop or a call, held or named. Their ops must allow a copy."""
    require(not op.is_node, "a GraphDef cannot hold regions")
    names = op.get("branches") or [op.get(key) for key in _NAMING if op.get(key)]
    require(all(name in survey.functions for name in names), "the module lacks the body of a function that it names")
    regions = [survey.functions[name].regions[0] for name in names] or op.regions
    require(
        regions and all(len(region.blocks) == 1 and region.blocks[0].last for region in regions),
        "a body is not one block",
    )
    blocks = [region.blocks[0] for region in regions]
    for member in (member for block in blocks for inner in block for member in inner.walk()):
        require(not member.is_opaque, f"{member.name} is in a custom syntax that we cannot copy", member)
    return blocks


def yielded(block: Block) -> list[Value]:
    return block.last.operands if block.last else []


def loop_bodies(loop: Op, survey: Survey) -> tuple[Block, Block]:
    """A loop's condition and body, if they can be the regions of a new `tf.WhileRegion` as they are."""
    blocks = bodies(loop, survey)
    require(len(blocks) == 2, "it lacks its condition or its body")
    condition, body = blocks
    counts = {
        len(values) for values in (loop.operands, loop.results, condition.arguments, body.arguments, yielded(body))
    }
    require(len(counts) == 1, "its body takes other values than it does")
    answers = yielded(condition)
    require(
        answers and answers[0].type.is_compatible(Type.of("tensor<i1>")), "its condition does not give a tensor<i1>"
    )
    require(answers[1:] in ([], condition.arguments), "its condition hands other values to its body than it took")
    return condition, body


def in_sight(root: Op, new: New, survey: Survey) -> Any:
    """A call, inlined, or a branch between functions, with regions. What it was handed is then used directly."""
    blocks, is_call = bodies(root, survey), root.name in CALLS.split()
    arguments = root.operands[0 if is_call else 1 :]
    fits = (len(block.arguments) == len(arguments) and len(yielded(block)) == len(root.results) for block in blocks)
    require(all(fits), "a function takes or gives other values than it does")
    callers = {holder for op, _ in reached([blocks[0].region.parent], survey.functions) for holder in op.ancestors()}
    require(not any(holder in callers for holder in root.ancestors() if holder.name == "func.func"), "it is recursive")
    if is_call:
        return new.inline(blocks[0], arguments)
    kind, selector = ("Case", "tensor<i32>") if "Case" in root.name else ("If", "tensor<i1>")
    require(root.operands[0].type == Type.of(selector), f"its first operand is not a {selector}")
    types = [value.type for value in root.results]
    branch = new(f"tf.{kind}Region", root.operands[0], types=types, is_stateless=is_stateless(root))
    for block in blocks:
        with new.region(branch):
            new("tf.Yield", *new.inline(block, arguments), types=[])
    return branch


def is_stateless(op: Op) -> bool:
    return "Stateless" in op.name or bool(op.get("is_stateless"))
