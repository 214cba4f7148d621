"""Finds and inlines the bodies of calls, branches and loops, whether those are regions or functions."""

from typing import Any

from explorer.rules import New, Op, Survey, Type, Value, require
from ir.analysis.reachability import reached
from ir.core import Block
from ir.dialects.traits import Trait

# Patterns are rooted at these ops.
CALLS = "func.call tf.PartitionedCall tf.StatefulPartitionedCall tf.LegacyCall"
LOOPS = "tf.While tf.StatelessWhile tf.WhileRegion"
BRANCHES = "tf.If tf.StatelessIf tf.Case tf.StatelessCase"
_CALLEES_IN_REGION_ORDER = ("then_branch", "else_branch", "cond", "body", "f", "callee")


def bodies(op: Op, survey: Survey) -> list[Block]:
    """Returns the blocks of an op's callees or regions, and refuses the match unless they can be cloned."""
    require(not op.is_node, "a GraphDef cannot hold regions")
    names = op.get("branches") or [op.get(key) for key in _CALLEES_IN_REGION_ORDER if op.get(key)]
    require(all(name in survey.functions for name in names), "the module lacks the body of a function that it names")
    regions = [survey.functions[name].regions[0] for name in names] or op.regions
    are_single_blocks = all(len(region.blocks) == 1 and region.blocks[0].last for region in regions)
    require(regions and are_single_blocks, "a body is not one block")
    blocks = [region.blocks[0] for region in regions]
    for block in blocks:
        for child in block:
            for nested in child.walk():
                require(not nested.is_opaque, f"{nested.name} is in a custom syntax that we cannot copy", nested)
    return blocks


def yielded(block: Block) -> list[Value]:
    """Returns the operands of a block's terminator."""
    return block.last.operands if block.last else []


def forwarded_operands(op: Op) -> list[Value]:
    """Returns the operands that a call or a branch passes to its bodies. A branch's first operand only picks one."""
    return op.operands if op.has_trait(Trait.CALL) else op.operands[1:]


def results_of(created: Op | Value) -> list[Value]:
    """Returns the results of what `new` gave, which is the result itself if the op has just one."""
    return created.results if isinstance(created, Op) else [created]


def loop_bodies(loop: Op, survey: Survey) -> tuple[Block, Block]:
    """Returns a loop's condition and body, and refuses the match unless they can be those of a `tf.WhileRegion`."""
    blocks = bodies(loop, survey)
    require(len(blocks) == 2, "it lacks its condition or its body")
    condition, body = blocks
    carried = (loop.operands, loop.results, condition.arguments, body.arguments, yielded(body))
    require(len(set(map(len, carried))) == 1, "its body takes other values than it does")
    condition_results = yielded(condition)
    has_predicate = condition_results and condition_results[0].type.is_compatible(Type.of("tensor<i1>"))
    require(has_predicate, "its condition does not give a tensor<i1>")
    forwards_its_arguments = condition_results[1:] in ([], condition.arguments)
    require(forwards_its_arguments, "its condition hands other values to its body than it took")
    return condition, body


def inline_callees(root: Op, new: New, survey: Survey) -> Any:
    """Inlines a call, or turns a branch between functions into one with regions, which use its operands directly."""
    blocks = bodies(root, survey)
    arguments = forwarded_operands(root)
    for block in blocks:
        fits = len(block.arguments) == len(arguments) and len(yielded(block)) == len(root.results)
        require(fits, "a function takes or gives other values than it does")
    require(not _is_recursive(root, blocks[0], survey), "it is recursive")
    if root.has_trait(Trait.CALL):
        return new.inline(blocks[0], arguments)
    if root.has_trait(Trait.CASE):
        name, selector_type = "tf.CaseRegion", "tensor<i32>"
    else:
        name, selector_type = "tf.IfRegion", "tensor<i1>"
    selector = root.operands[0]
    require(selector.type == Type.of(selector_type), f"its first operand is not a {selector_type}")
    branch = new(name, selector, types=[value.type for value in root.results], is_stateless=is_stateless(root))
    for block in blocks:
        with new.region(branch):
            new("tf.Yield", *new.inline(block, arguments), types=[])
    return branch


def _is_recursive(caller: Op, callee: Block, survey: Survey) -> bool:
    """Says whether running a callee may lead back into the function that holds its caller."""
    reachable = {ancestor for op, _ in reached([callee.region.parent], survey.functions) for ancestor in op.ancestors()}
    return any(ancestor in reachable for ancestor in caller.ancestors() if ancestor.has_trait(Trait.FUNCTION))


def is_stateless(op: Op) -> bool:
    """Returns the `is_stateless` attribute that a `tf` branch or loop has once it is rebuilt with regions."""
    return op.has_trait(Trait.STATELESS) or bool(op.get("is_stateless"))
