"""This module says where an include that was not found matters to a file's rules."""

import re

from ir.drr.trees.expressions import Unresolved
from ir.rewriting.patterns import RuleNode
from ir.tablegen.records import RecordKeeper
from ir.text.source import Problem

# The prelude and the tables of ops stand in for these, and they hold no patterns.
_BUILT_IN = re.compile(
    r"mlir/.*|(.*/)?(tfl?_ops|tf_op_base|tfl_op_enums|rewrite_util|(Stablehlo|Chlo)Ops|hlo_ops|converter/utils/utils)\.td"
)


def include_warnings(records: RecordKeeper) -> tuple[Problem, ...]:
    """Returns a warning at each include that was not found, and that may hold patterns."""
    message = '"{}" was not found on the include path, so any patterns in it are left out'
    return tuple(
        place.source.problem(place.offset, message.format(name), "warning")
        for name, place in records.missing_includes.items()
        if not _BUILT_IN.fullmatch(name)
    )


def include_hint(trees: list[RuleNode], records: RecordKeeper) -> str:
    """Names the includes that were not found, if a rule uses a record that nothing defines. C++ is never in one."""
    names = [name for tree in trees for node in tree.walk() if isinstance(node, Unresolved) for name in node.names]
    lacks_record = any(name.isidentifier() and not records.defines(name) for name in names)
    return records.include_hint() if lacks_record else ""
