"""Lists the edits that make a module smaller. Each changes one op of a draft, or raises `Inapplicable` before it."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from explorer.reducing.dead_code import erase_dead_ops, is_known
from explorer.reducing.draft import Draft, add_results, drop_arguments, drop_results, erase, replace_uses
from explorer.reducing.printing import Inapplicable, has_plain_signature, result_types, returns_of
from ir.analysis.calls import callees
from ir.analysis.constants import is_constant
from ir.analysis.subgraph import is_definition
from ir.builtin.attributes import Attribute
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait


class Edit(NamedTuple):
    """An Edit has `sites` to list its variants at an op, and `apply` to make one of them."""

    sites: Callable[[Op], Sequence[object]]
    apply: Callable[..., None]


def _once_if(condition: Callable[[Op], object]) -> Callable[[Op], Sequence[object]]:
    return lambda op: [None] if condition(op) else []


def is_statement(op: Op) -> bool:
    """Says whether an op does work, and is no function, module or terminator."""
    if op.parent is None or is_definition(op) or op.has_trait(Trait.TERMINATOR) or op.successors:
        return False
    # An op that we do not know may be a terminator if it ends its block.
    return op.next is not None or is_known(op) or op.parent.has_trait(Trait.MODULE)


def _erase_symbol(draft: Draft, op: Op, _: None) -> None:
    others = [other for other in op.parent.children() if other is not op] if op.parent else []
    name = draft.symbol(op)
    if op.is_used or (name in draft.referenced and any(name in draft.symbols_in(other) for other in others)):
        raise Inapplicable
    erase(op)


def _erase_unused(draft: Draft, op: Op, _: None) -> None:
    if op.is_used:
        raise Inapplicable
    erase(op)


def _cut_out(draft: Draft, op: Op, _: None) -> None:
    """Erases an op. What it gave becomes arguments, and what only it used is returned, so both stay in view."""
    function = draft.open_function(op)
    if function is None:
        _make_constant(draft, op, 1)
        return
    operands = dict.fromkeys(value for member in op.walk() for value in member.operands)
    is_straight = len(function.blocks()) == 1 and len(returns_of(function)) == 1
    if is_straight:
        returned = returns_of(function)[0].operands
        drop_results(function, [k for k, value in enumerate(returned) if value.producer is op])
    for value in op.results:
        if value.users:
            replace_uses(value, draft.add_argument(function, value.type))
    erase(op)
    orphans = [value for value in operands if not value.users and value.producer and not is_constant(value.producer)]
    if is_straight:
        add_results(function, [value for value in orphans if value.producer and value.producer.parent is function])


def _make_constant(draft: Draft, op: Op, number: int) -> None:
    used = [value for value in op.results if value.users]
    if is_constant(op) and used:
        raise Inapplicable
    for old, new in [(value, draft.constant(value.type, number, op)) for value in used]:
        replace_uses(old, new)
    erase(op)


def _forwardable(op: Op) -> list[int]:
    if len(op.results) != 1 or not is_statement(op):
        return []
    return [k for k, value in enumerate(op.operands) if value.type == op.results[0].type][:3]


def _forward(draft: Draft, op: Op, position: int) -> None:
    replace_uses(op.results[0], op.operands[position])
    erase(op)


def _hoistable(op: Op) -> list[int]:
    if not is_statement(op) or op.is_opaque:
        return []
    return [k for k, region in enumerate(op.regions) if len(region.blocks) == 1 and region.blocks[0].last]


def _hoist(draft: Draft, op: Op, region: int) -> None:
    """Replaces a loop by its first iteration, or a branch by one of its arms."""
    block = op.regions[region].blocks[0]
    assert block.last
    yielded = block.last.operands[len(block.last.operands) - len(op.results) :]
    if [value.type for value in yielded] != [value.type for value in op.results]:
        raise Inapplicable
    # The values that a loop carries come last in both lists. An induction variable starts at the first operand.
    carried = dict(zip(reversed(block.arguments), reversed(op.operands[-len(op.results) :]), strict=False))
    initial = []
    for position, argument in enumerate(block.arguments):
        options = [carried.get(argument) if op.results else None, *op.operands[position : position + 1]]
        fitting = next((value for value in options if value and value.type == argument.type), None)
        initial.append(fitting or draft.constant(argument.type, 0, op))
    _splice(draft, block, initial, op)


def _splice(draft: Draft, block: Block, arguments: Sequence[Value], op: Op) -> None:
    """Puts a block's ops in the place of an op."""
    assert op.block
    *body, terminator = block
    for old, new in zip(block.arguments, arguments, strict=True):
        replace_uses(old, new)
    draft.rename(body)
    for inner in body:
        block.remove(inner)
        op.block.insert(inner, op.previous)
    for old, new in zip(reversed(op.results), reversed(terminator.operands), strict=False):
        replace_uses(old, new)
    terminator.set_operands(())
    erase(op)


def _inline(draft: Draft, op: Op, _: None = None) -> None:
    functions = draft.module.functions(draft.origins.get(op))
    callee = draft.ops[functions[name]] if (name := next(iter(callees(op)), "")) in functions else None
    if callee is None or not callee.is_live or len(callee.blocks()) != 1 or callee in op.ancestors():
        raise Inapplicable
    if len(callee.body.arguments) != len(op.operands) or not returns_of(callee):
        raise Inapplicable
    _splice(draft, draft.duplicate(callee).body, op.operands, op)
    is_private = callee.get("sym_visibility") == "private"
    if is_private and name not in draft.symbols_in(draft.root):
        erase(callee)


def inline_calls(draft: Draft, function: Op, depth: int = 8) -> None:
    """Inlines all that a function calls. `depth` ends a recursion."""
    for _ in range(depth):
        for op in [op for op in function.walk() if op.has_trait(Trait.CALL)]:
            callee = draft.module.functions(draft.origins.get(op)).get(next(iter(callees(op)), ""))
            if callee and len(callee.blocks()) == 1 and returns_of(callee) and draft.ops[callee] is not function:
                _splice(draft, draft.duplicate(draft.ops[callee]).body, op.operands, op)


def _take_successor(draft: Draft, op: Op, number: int) -> None:
    """Makes a conditional branch unconditional."""
    assert op.block
    blocks = {block.label: block for block in op.block.region.blocks}
    counts = [len(blocks[label].arguments) for label in op.successors]
    start = list(accumulate(counts, initial=len(op.operands) - sum(counts)))[number]
    jump = draft.create("cf.br", op.operands[start : start + counts[number]], [], op)
    jump.successors = [op.successors[number]]
    erase(op)
    _simplify_blocks(op.block.region.blocks)


def _simplify_blocks(blocks: list[Block]) -> None:
    """Erases unreachable blocks, and merges a block into its only predecessor."""
    labelled, reached = {block.label: block for block in blocks}, blocks[:1]
    for block in reached:
        labels = dict.fromkeys(block.last.successors if block.last else ())
        reached += [labelled[label] for label in labels if labelled[label] not in reached]
    for op in [op for block in blocks if block not in reached for op in block]:
        erase(op)
    blocks[:] = [block for block in blocks if block in reached]
    for block in blocks[1:]:
        jumps = [each.last for each in blocks if each.last and block.label in each.last.successors]
        jump, home = jumps[0], jumps[0].block
        if home and len(jumps) == len(jump.successors) == 1 and len(jump.operands) == len(block.arguments):
            for old, new in zip(block.arguments, list(jump.operands), strict=True):
                replace_uses(old, new)
            erase(jump)
            for op in list(block):
                home.append(op)
            blocks.remove(block)


def _lower_bounds(op: Op) -> list[int]:
    """Lists the smaller values for an integer constant that bounds a loop."""
    if not is_constant(op) or op.is_opaque or "value" not in op.attributes or op.results[0].type.container:
        return []
    is_bound = any(
        user.has_trait(Trait.LOOP_LIKE) and op.results[0] in user.operands[1:2] for user in op.results[0].users
    )
    bound = op.get("value")
    return sorted({2, bound // 2}) if is_bound and isinstance(bound, int) and bound > 3 else []


def _set_constant(draft: Draft, op: Op, number: int) -> None:
    replace_uses(op.results[0], draft.constant(op.results[0].type, number, op))
    erase(op)


def _result_positions(op: Op) -> Sequence[int]:
    """Counts from the end, so that dropping one result leaves the places of those that are listed after it."""
    return range(len(result_types(op)))[::-1] if has_plain_signature(op) and op.has_body else ()


def _drop_result(draft: Draft, function: Op, position: int) -> None:
    if not draft.open_function(function) or position not in _result_positions(function):
        raise Inapplicable
    drop_results(function, [position])
    erase_dead_ops(function)


def _unused_arguments(op: Op) -> list[int]:
    arguments = op.body.arguments if has_plain_signature(op) and op.has_body else []
    return [k for k, value in enumerate(arguments) if not value.users][::-1]


def _drop_argument(draft: Draft, function: Op, position: int) -> None:
    if not draft.open_function(function):
        raise Inapplicable
    drop_arguments(function, [position])


def _twin_arguments(op: Op) -> list[tuple[int, int]]:
    arguments = op.body.arguments if has_plain_signature(op) and op.has_body else []
    firsts = {value.type: k for k, value in reversed(list(enumerate(arguments)))}
    return [(k, firsts[value.type]) for k, value in enumerate(arguments) if firsts[value.type] != k][::-1]


def _merge_arguments(draft: Draft, function: Op, positions: tuple[int, int]) -> None:
    if not draft.open_function(function):
        raise Inapplicable
    replace_uses(*(function.body.arguments[k] for k in positions))
    drop_arguments(function, positions[:1])


def _discardable(op: Op) -> list[str]:
    """Lists the attributes without which an op is still valid. "" stands for its location."""
    names = [name for name in op.attributes if "." in name or name in ("arg_attrs", "res_attrs")]
    if "alignment" in op.attributes and op.results:
        names.append("alignment")
    if op.parent is None and "sym_name" in op.attributes:
        names.append("sym_name")
    if op.has_body and op.get("sym_visibility") == "public":
        names.append("sym_visibility")
    return [] if op.is_opaque else names + ([""] if op.location else [])


def _other_attributes(op: Op) -> list[str]:
    """Lists the attributes that an op's definition does not require, for a tool that verifies what it is given."""
    spec = op.definition.spec
    if op.is_opaque or (spec is None and is_known(op)):
        return []
    required = {name for name, each in spec.attributes.items() if each.default is None} if spec else set()
    names = op.attributes.keys() - required - set(_discardable(op))
    return sorted(name for name in names if not re.search(r"SegmentSizes|sym_name|function_type", name))


def _drop_attribute(draft: Draft, op: Op, name: str) -> None:
    if name:
        op.attributes = {key: attribute for key, attribute in op.attributes.items() if key != name}
    else:
        op.location = ""


def _is_table(op: Op) -> bool:
    literal = op.attributes.get("value") if is_constant(op) and not op.is_opaque else None
    return literal is not None and len(literal.text) > 80 and literal.text.startswith("dense")


def _make_splat(draft: Draft, op: Op, _: None) -> None:
    constant = draft.constant(op.results[0].type, 1, op).producer
    assert constant
    text = constant.attributes["value"].text
    op.attributes = {**op.attributes, "value": Attribute(text, op.attributes["value"].is_property)}
    erase(constant)


def _is_member(op: Op) -> bool:
    return op.parent is not None and op.parent.has_trait(Trait.MODULE) and not op.has_trait(Trait.TERMINATOR)


def _is_inner_statement(op: Op) -> bool:
    return is_statement(op) and not (_is_member(op) and not op.results)


def _has_results(op: Op) -> bool:
    return bool(op.results) and is_statement(op) and not is_constant(op)


SYMBOLS = Edit(_once_if(_is_member), _erase_symbol)
OPS = Edit(_once_if(_is_inner_statement), _cut_out)
EFFECTS = Edit(_once_if(lambda op: _is_inner_statement(op) and not op.is_used), _erase_unused)
CONSTANTS = Edit(lambda op: [1] if _has_results(op) else [], _make_constant)
FORWARDING = Edit(_forwardable, _forward)
REGIONS = Edit(_hoistable, _hoist)
CALLS = Edit(_once_if(partial(Op.has_trait, trait=Trait.CALL)), _inline)
BRANCHES = Edit(lambda op: range(len(op.successors)), _take_successor)
TRIP_COUNTS = Edit(_lower_bounds, _set_constant)
RESULTS = Edit(_result_positions, _drop_result)
ARGUMENTS = Edit(_unused_arguments, _drop_argument)
TWIN_ARGUMENTS = Edit(_twin_arguments, _merge_arguments)
DISCARDABLE_ATTRIBUTES = Edit(_discardable, _drop_attribute)
OTHER_ATTRIBUTES = Edit(_other_attributes, _drop_attribute)
TABLES = Edit(_once_if(_is_table), _make_splat)
