"""Parses the ops of IREE whose syntax is C++, or needs the C++ of an attribute."""

import re

from explorer.syntax import (
    Attribute,
    Op,
    OpAsmParser,
    Type,
    Value,
    colon_types,
    integer_array,
    operand_list,
    parse_function,
    parses,
    segment_sizes,
    trailing_attributes,
)

_DYNAMIC = -(1 << 63)
_DESCRIPTOR_FLAGS = {"None": 0, "ReadOnly": 1, "Indirect": 2}
_INTEGER = re.compile(r"\d+")
_SYMBOL = re.compile(r'@(?:[\w$.-]+|"[^"]*")')
_SIZES = re.compile(r"\{\s*%[\w$.#-]+\s*[,}]")  # No region or dictionary starts like this.
_TIED_RESULTS = re.compile(r"\((?:[^(){}]*,)?\s*%")


def _group(parser: OpAsmParser, opener: str) -> str:
    """Parses some brackets, and returns all that they hold."""
    start = parser.pos
    if not parser.at(opener):
        raise parser.expected(f"'{opener}'")
    parser.skip_group()
    return parser.expand_aliases(parser.since(start)[1:-1].strip())


def _clauses(parser: OpAsmParser, **forms: str) -> dict[str, Attribute]:
    """Parses those of some `keyword(text)` that are there, in order. Each form makes an attribute of the text."""
    found = {}
    for keyword, form in forms.items():
        if parser.take_word(keyword):
            text = _group(parser, "(")
            found[keyword] = Attribute(text if text.startswith("#") else form.format(text))
    return found


def _dynamic_sizes(parser: OpAsmParser) -> list[Value]:
    return operand_list(parser, "{}") if _SIZES.match(parser.text, parser.pos) else []


@parses("util.func")
def function(parser: OpAsmParser, op: Op) -> list[Type]:
    """Parses a function whose results need no parentheses, and may be tied to arguments: `-> %a, %b as i32`."""

    def result(arguments: list[Value]) -> Type:
        if not parser.at("%"):
            return parser.type()
        name = parser.argument_name()
        tied = next(argument for argument in arguments if argument.name == name)
        return parser.type() if parser.take_word("as") else tied.type

    def results(arguments: list[Value]) -> list[Type]:
        if parser.at("(") and not _TIED_RESULTS.match(parser.text, parser.pos):
            return []
        if parser.take("("):
            return [result(arguments) for _ in parser.items(")")]
        types = [result(arguments)]
        while parser.take(","):
            types.append(result(arguments))
        return types

    return parse_function(parser, op, results)


@parses("util.optimization_barrier")
def optimization_barrier(parser: OpAsmParser, op: Op) -> list[Type]:
    op.attributes = parser.dictionary()
    op.set_operands(operand_list(parser))
    return colon_types(parser)


@parses("util.assume.int")
def assume_int(parser: OpAsmParser, op: Op) -> list[Type]:
    """Parses `%a<umin = 1>, %b[<udiv = 2>, <udiv = 4>] : types`. A list has a row for each caller."""
    operands, columns = list[Value](), list[str]()
    while not operands or parser.take(","):
        operands.append(parser.operand())
        rows = [_group(parser, "<") for _ in parser.items("]")] if parser.take("[") else [_group(parser, "<")]
        columns.append(", ".join(f"#util.int.assumption<{row}>" for row in rows))
    op.set_operands(operands)
    types = colon_types(parser)
    assumptions = ", ".join(f"[{column}]" for column in columns)
    op.attributes = {"assumptions": Attribute(f"[{assumptions}]"), **parser.dictionary()}
    return types


@parses("flow.dispatch.region")
def dispatch_region(parser: OpAsmParser, op: Op) -> list[Type]:
    op.attributes = parser.dictionary() if parser.at("{") and not parser.at("{\n") else {}
    workload = operand_list(parser, "[]")
    types: list[Type] = []
    sizes: list[Value] = []
    if parser.take("->"):
        parser.expect("(")
        for _ in parser.items(")"):
            types.append(parser.type())
            sizes += _dynamic_sizes(parser)
    op.set_operands([*sizes, *workload])
    op.attributes = {**op.attributes, **segment_sizes(len(sizes), len(workload)), **trailing_attributes(parser)}
    parser.region(op)
    if parser.take_word("count"):
        parser.expect("(")
        arguments = [parser.argument() for _ in parser.items(")")]
        parser.expect("->")
        parser.type_list()
        parser.region(op, arguments)
    else:
        op.add_region()
    return types


@parses("hal.interface.binding.subspan")
def subspan(parser: OpAsmParser, op: Op) -> list[Type]:
    attributes = _clauses(parser, layout="#hal.pipeline.layout{}", binding="{} : index", alignment="{} : index")
    if "binding" not in attributes:
        raise parser.expected("'binding'")
    offset = operand_list(parser, "()") if parser.take_word("offset") else []
    if parser.take_word("flags"):
        names = re.findall(r"\w+", _group(parser, "("))
        attributes["descriptor_flags"] = Attribute(f"{sum(_DESCRIPTOR_FLAGS[name] for name in names)} : i32")
    attributes |= parser.dictionary()
    parser.expect(":")
    type = parser.type()
    sizes = _dynamic_sizes(parser)
    op.set_operands([*offset, *sizes])
    op.attributes = attributes | segment_sizes(len(offset), len(sizes))
    return [type]


@parses("hal.interface.constant.load")
def constant_load(parser: OpAsmParser, op: Op) -> list[Type]:
    forms = {"layout": "#hal.pipeline.layout{}", "ordinal": "{} : index", "alignment": "{} : index", "values": "{}"}
    op.attributes = _clauses(parser, **forms) | parser.dictionary()
    if "ordinal" not in op.attributes:
        raise parser.expected("'ordinal'")
    return colon_types(parser)


@parses("iree_codegen.workgroup_count_hint")
def workgroup_count_hint(parser: OpAsmParser, op: Op) -> list[Type]:
    operands, sizes = [], []
    parser.expect("(")
    for _ in parser.items(")"):
        if parser.at("%"):
            operands.append(parser.operand())
            sizes.append(_DYNAMIC)
        else:
            sizes.append(int(parser.require(_INTEGER, "a size")[0]))
    op.set_operands(operands)
    op.attributes = {"static_sizes": integer_array(sizes), **parser.dictionary()}
    return []


@parses("iree_codegen.dispatch_config")
def dispatch_config(parser: OpAsmParser, op: Op) -> list[Type]:
    function = Attribute(parser.require(_SYMBOL, "a function such as @main")[0])
    # Under its function's name, it goes wherever that function goes in a log.
    attributes = {"function_ref": function, "sym_name": Attribute.of(str(function.value))}
    for name in ("workgroup_size", "subgroup_size", "workgroup_local_memory"):
        if parser.take_word(name):
            parser.expect("=")
            text = f"array<i64: {_group(parser, '[')}>" if parser.at("[") else parser.require(_INTEGER, "a size")[0]
            attributes[name] = Attribute(text)
    attributes |= trailing_attributes(parser)
    parser.region(op)
    op.attributes = attributes | trailing_attributes(parser)
    return []
