"""An assembly format is made of directives. Each finds its text, and gives the attributes in generic form."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ir.builtin.attributes import print_array
from ir.text.terms import STRING, SYMBOL, quote, unquote

DYNAMIC = str(-(2**63))  # In a list of sizes, it stands for the next operand.
_LIST = r"\[([-\d\s,]*)\]"
_WINDOW_FIELDS = {"stride": "window_strides", "lhs_dilate": "lhs_dilation", "rhs_dilate": "rhs_dilation"}

# A converter takes the match, the op's dialect and the text of its types, and returns the attributes' texts.
Converter = Callable[[re.Match[str], str, str], dict[str, str]]


class Directive(NamedTuple):
    pattern: re.Pattern[str]
    attributes: Converter


def _directive(pattern: str, attributes: Converter) -> Directive:
    return Directive(re.compile(pattern), attributes)


def _items(listed: str) -> list[str]:
    return re.findall(r"[-\w]+", listed)


def print_integers(items: list[str], dialect: str, element: str = "i64") -> str:
    """Prints a list of integers, which mhlo keeps as a tensor and StableHLO as an array."""
    if dialect != "mhlo":
        return print_array(items, element)
    elements = f"[{', '.join(items)}]" if items else ""
    return f"dense<{elements}> : tensor<{len(items)}x{element}>"


def integers(keyword: str, name: str) -> Directive:
    return _directive(
        rf"\b{keyword}\s*=\s*{_LIST}", lambda found, dialect, _: {name: print_integers(_items(found[1]), dialect)}
    )


def extents(name: str) -> Directive:
    def attributes(found: re.Match[str], *_: str) -> dict[str, str]:
        return {name: print_integers(_items(found[1]), "mhlo", "index")}

    return _directive(_LIST, attributes)


def integer(keyword: str, name: str = "") -> Directive:
    return _directive(rf"\b{keyword}\s*=\s*(-?\d+)", lambda found, *_: {name or keyword: f"{found[1]} : i64"})


def keyword_integer(keyword: str, name: str = "") -> Directive:
    return _directive(rf"(?<![%\w]){keyword}\s+(\d+)", lambda found, *_: {name or keyword: f"{found[1]} : i64"})


def subscript(name: str) -> Directive:
    return _directive(r"\[\s*(-?\d+)\s*\]", lambda found, *_: {name: f"{found[1]} : i32"})


def flag(keyword: str, name: str, value: str = "true") -> Directive:
    return _directive(rf"(?<![%\w]){keyword}\b", lambda *_: {name: value})


def symbols(name: str) -> Directive:
    return _directive(rf"\[(?:\s*+{SYMBOL}\s*+,?)*+\]", lambda found, *_: {name: found[0]})


def typed_literal(name: str, type: str) -> Directive:
    return _directive(r"\S+", lambda found, *_: {name: found[0] if found[0].isalpha() else f"{found[0]} : {type}"})


def before_arrow(name: str) -> Directive:
    """Matches an attribute, which may have a type of its own before the arrow to the op's."""
    return _directive(
        r"\S(?:.*\S)?", lambda found, _, signature: {name: f"{found[0]} {signature.rpartition('->')[0]}".strip()}
    )


def keyword_value(keyword: str, name: str = "") -> Directive:
    return _directive(rf"\b{keyword}\s*=\s*({STRING}|\w+)", lambda found, *_: {name or keyword: found[1]})


def string(name: str, keyword: str = "") -> Directive:
    prefix = rf"{keyword}\s*+" if keyword else ""
    return _directive(f"{prefix}({STRING})", lambda found, *_: {name: found[1]})


def symbol(name: str) -> Directive:
    return _directive(rf"{SYMBOL}(?:::{SYMBOL})*", lambda found, *_: {name: found[0]})


def symbol_as_string(name: str) -> Directive:
    return _directive(SYMBOL, lambda found, *_: {name: quote(unquote(found[0][1:]))})


def literal(name: str) -> Directive:
    return _directive(r"\S(?:.*\S)?", lambda found, _, signature: {name: f"{found[0]} {signature.strip()}".strip()})


def enum(name: str, kind: str = "", keyword: str = "", cases: str = r"\w+") -> Directive:
    lead = rf"\b{keyword}\s*=\s*" if keyword else r"(?<![%\w$.-])"

    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        is_dotted = dialect == "mhlo" and name.startswith("rng")
        return {name: f"#mhlo.{name}<{found[1]}>" if is_dotted else f"#{dialect}<{kind or name} {found[1]}>"}

    return _directive(rf"{lead}({cases})\b", attributes)


def flags(keyword: str, name: str) -> Directive:
    return _directive(rf"\b{keyword}\s*(<[^<>]*+>)", lambda found, *_: {name: f"#arith.{keyword}{found[1]}"})


def float_format() -> Directive:
    return _directive(
        r"\bformat\s*=\s*e(\d+)m(\d+)",
        lambda found, *_: {"exponent_bits": f"{found[1]} : i32", "mantissa_bits": f"{found[2]} : i32"},
    )


def precision() -> Directive:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        return {"precision_config": f"[{', '.join(f'#{dialect}<precision {case}>' for case in _items(found[1]))}]"}

    return _directive(r"\bprecision\s*=\s*\[([\w\s,]*)\]", attributes)


def slice_ranges() -> Directive:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        ranges = [[*_items(span), "1", "1"] for span in found[1].split(",") if span.strip()]
        names = ("start_indices", "limit_indices", "strides")
        return {name: print_integers([span[k] for span in ranges], dialect) for k, name in enumerate(names)}

    return _directive(r"\[((?:\s*+-?\d++\s*+:\s*+-?\d++\s*+(?::\s*+-?\d++\s*+)?+,?)*+)\s*+\]", attributes)


def dot_algorithm() -> Directive:
    return _directive(
        r"\balgorithm\s*=\s*(<[^<>]*+>)", lambda found, dialect, _: {"algorithm": f"#{dialect}.dot_algorithm{found[1]}"}
    )


def dot_dimensions() -> Directive:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        names = [f"{side}_{role}_dimensions" for role in ("batching", "contracting") for side in ("lhs", "rhs")]
        listed = zip(names, found.groups(""), strict=True)
        fields = ", ".join(f"{name} = [{', '.join(_items(items))}]" for name, items in listed if items.strip())
        return {"dot_dimension_numbers": f"#{dialect}.dot<{fields}>"}

    pair = rf"\s*=\s*{_LIST}\s*x\s*{_LIST}"
    return _directive(rf"(?:batching_dims{pair}\s*,\s*)?contracting_dims{pair}", attributes)


def convolution_dimensions() -> Directive:
    layout = r"\[[\w\s,?]*\]"
    return _directive(
        rf"\bdim_numbers\s*=\s*({layout}\s*x\s*{layout}\s*->\s*{layout})",
        lambda found, dialect, _: {"dimension_numbers": f"#{dialect}.conv<{found[1]}>"},
    )


def window() -> Directive:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        generic = {}
        for field, listed in re.findall(r"\b(\w++)\s*+=\s*+(\[[^=]*\])", found[1]):
            items = _items(listed)
            if field == "pad":
                generic["padding"] = f"dense<{listed if items else ''}> : tensor<{len(items) // 2}x2xi64>"
            elif field == "reverse":
                truths = ["true" if item in ("1", "true") else "false" for item in items]
                generic["window_reversal"] = print_integers(truths, dialect, "i1")
            else:
                generic[_WINDOW_FIELDS.get(field, field)] = print_integers(items, dialect)
        return generic

    return _directive(r"\bwindow\s*=\s*\{([^{}]*)\}", attributes)
