"""Remove the results of If and Case that nothing uses.

Each function that one names is copied, since others may call it.
"""

from itertools import compress, count
from typing import Any

from explorer.rewriting.packs.parts.common import bodies, hlo, yielded
from explorer.rules import New, Op, Survey, Type, op, require, rule
from ir.builtin.attributes import Attribute, Symbol

_OF_RESULTS = ("Tout", "output_shapes", "_output_shapes")  # attributes with an item for each result
_WITH_REGIONS = f"tf.IfRegion tf.CaseRegion tfl.if scf.if {hlo('if case')}"


def _has_an_unused_result(op: Op) -> bool:
    return not all(value.users for value in op.results)


def _narrowed(root: Op, new: New, **attributes: Any) -> Any:
    kept = {name: value for name, value in root.attributes.items() if name not in _OF_RESULTS}
    return new(root.name, *root.operands, types=[v.type for v in root.results if v.users], **kept | attributes)


def _spread(root: Op, made: Any) -> list[Any]:
    results = iter(made.results if isinstance(made, Op) else [made])
    return [next(results) if value.users else None for value in root.results]


@rule(op(_WITH_REGIONS, where=_has_an_unused_result))
def narrow_regions(root: Op, new: New, survey: Survey) -> Any:
    blocks, used = bodies(root, survey), [bool(value.users) for value in root.results]
    require(all(len(yielded(block)) == len(used) for block in blocks), "a branch yields another number of values")
    made = _narrowed(root, new)
    for block in blocks:
        assert block.last
        with new.region(made, [value.type for value in block.arguments]) as arguments:
            new(block.last.name, *compress(new.inline(block, arguments), used), types=[])
    return _spread(root, made)


@rule(op("tf.If tf.StatelessIf tf.Case tf.StatelessCase", where=_has_an_unused_result))
def narrow_functions(root: Op, new: New, survey: Survey) -> Any:
    blocks, used = bodies(root, survey), [bool(value.users) for value in root.results]
    require(all(len(yielded(block)) == len(used) for block in blocks), "a branch returns another number of values")
    names: list[Symbol] = []
    for block in blocks:
        function = block.region.parent
        spares = (f"{function.get('sym_name')}_{number}" for number in count())
        names.append(Symbol(next(name for name in spares if name not in survey.functions and name not in names)))
        types = [value.type for value in block.arguments]
        signature = _function_type(types, [value.type for value in compress(yielded(block), used)])
        with new.beside(function):
            copy = new(
                "func.func", types=[], sym_name=str(names[-1]), function_type=signature, sym_visibility="private"
            )
            with new.region(copy, types) as arguments:
                new("func.return", *compress(new.inline(block, arguments), used), types=[])
    callees = {"branches": names} if "Case" in root.name else {"then_branch": names[0], "else_branch": names[1]}
    return _spread(root, _narrowed(root, new, **callees))


def _function_type(inputs: list[Type], results: list[Type]) -> Attribute:
    return Attribute(" -> ".join(f"({', '.join(map(str, side))})" for side in (inputs, results)))
