"""Parses the `custom<Name>(...)` directives of assembly formats, for which upstream has C++.

A directive takes the op's state and then the format's parameters: "$x", ("type", "$x"), ("ref", ...), ("attr-dict",) or
("constant", text). It raises InputError for text that does not fit, and UnsupportedFormat for what it cannot read.
"""

from collections.abc import Callable

from ir.builtin.attributes import print_array
from ir.dialects.specs import Element
from ir.mlir.declarative.attributes import NUMBER
from ir.mlir.declarative.state import OpState, UnsupportedFormat
from ir.mlir.directives import DYNAMIC

CustomDirective = Callable[..., None]
# A key is a directive's name or, where dialects use one name in different ways, `dialect.Name`.
DIRECTIVES: dict[str, CustomDirective] = {}


def directive(*names: str) -> Callable[[CustomDirective], CustomDirective]:
    def register(parse: CustomDirective) -> CustomDirective:
        DIRECTIVES.update(dict.fromkeys(names, parse))
        return parse

    return register


@directive("DynamicIndexList")
def _dynamic_index_list(state: OpState, values: Element, integers: Element, *more: Element) -> None:
    """Parses a list of numbers and operands, such as `[0, %i]`."""
    if any(parameter[0] != "constant" for parameter in more):
        raise UnsupportedFormat("its list of indices has types or scalable sizes")
    parser = state.parser
    opener, closer = "()" if any(parameter[1] == "Paren" for parameter in more) else "[]"
    parser.expect(opener)
    items = []
    for _ in parser.items(closer):
        if parser.at("%"):
            state.operand(values)
            items.append(DYNAMIC)
        else:
            items.append(parser.require(NUMBER, "a number or a value")[0])
    state.set_attribute(integers, print_array(items))
