"""Remove the results of If and Case that nothing uses.

Each function that one names is copied, since others may call it.
"""

from itertools import compress, count
from typing import Any

from explorer.rewriting.utils.control_flow import bodies, results_of, yielded
from explorer.rewriting.utils.hlo import hlo
from explorer.rules import New, Op, Survey, Type, op, require, rule
from ir.builtin.attributes import Attribute, Symbol
from ir.dialects.traits import Trait

_PER_RESULT_ATTRIBUTES = ("Tout", "output_shapes", "_output_shapes")  # These have an item for each result.
_WITH_REGIONS = f"tf.IfRegion tf.CaseRegion tfl.if scf.if {hlo('if case')}"


def _has_an_unused_result(op: Op) -> bool:
    return not all(value.users for value in op.results)


def _clone_with_used_results(root: Op, new: New, **attributes: Any) -> Any:
    """Creates an op like the root, with no regions yet and only the results that are used."""
    kept = {name: value for name, value in root.attributes.items() if name not in _PER_RESULT_ATTRIBUTES}
    types = [value.type for value in root.results if value.users]
    return new(root.name, *root.operands, types=types, **(kept | attributes))


def _replacements(root: Op, narrowed: Any) -> list[Any]:
    """Returns the new result for each used result of the root, and None for each unused one."""
    results = iter(results_of(narrowed))
    return [next(results) if value.users else None for value in root.results]


@rule(op(_WITH_REGIONS, where=_has_an_unused_result))
def narrow_regions(root: Op, new: New, survey: Survey) -> Any:
    blocks = bodies(root, survey)
    used = [bool(value.users) for value in root.results]
    require(all(len(yielded(block)) == len(used) for block in blocks), "a branch yields another number of values")
    narrowed = _clone_with_used_results(root, new)
    for block in blocks:
        assert block.last
        with new.region(narrowed, [value.type for value in block.arguments]) as arguments:
            new(block.last.name, *compress(new.inline(block, arguments), used), types=[])
    return _replacements(root, narrowed)


@rule(op("tf.If tf.StatelessIf tf.Case tf.StatelessCase", where=_has_an_unused_result))
def narrow_functions(root: Op, new: New, survey: Survey) -> Any:
    blocks = bodies(root, survey)
    used = [bool(value.users) for value in root.results]
    require(all(len(yielded(block)) == len(used) for block in blocks), "a branch returns another number of values")
    names: list[Symbol] = []
    for block in blocks:
        function = block.region.parent
        candidates = (f"{function.get('sym_name')}_{number}" for number in count())
        names.append(Symbol(next(name for name in candidates if name not in survey.functions and name not in names)))
        types = [value.type for value in block.arguments]
        signature = _function_type(types, [value.type for value in compress(yielded(block), used)])
        with new.beside(function):
            copy = new(
                "func.func", types=[], sym_name=str(names[-1]), function_type=signature, sym_visibility="private"
            )
            with new.region(copy, types) as arguments:
                new("func.return", *compress(new.inline(block, arguments), used), types=[])
    is_case = root.has_trait(Trait.CASE)
    callees = {"branches": names} if is_case else {"then_branch": names[0], "else_branch": names[1]}
    return _replacements(root, _clone_with_used_results(root, new, **callees))


def _function_type(inputs: list[Type], results: list[Type]) -> Attribute:
    return Attribute(" -> ".join(f"({', '.join(map(str, side))})" for side in (inputs, results)))
