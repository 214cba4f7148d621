"""The pieces that custom syntaxes are made of. Each finds its text and gives it in the generic spelling."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ir.text.terms import STRING, SYMBOL, quote, unquote

DYNAMIC = str(-(2**63))  # in a list of sizes, stands for the next operand
_LIST = r"\[([-\d\s,]*)\]"
_WINDOW_FIELDS = {"stride": "window_strides", "lhs_dilate": "lhs_dilation", "rhs_dilate": "rhs_dilation"}

Speller = Callable[[re.Match[str], str, str], dict[str, str]]  # given the match, the dialect and the op's signature


class Clause(NamedTuple):
    pattern: re.Pattern[str]
    attributes: Speller


def _clause(pattern: str, attributes: Speller) -> Clause:
    return Clause(re.compile(pattern), attributes)


def _items(listed: str) -> list[str]:
    return re.findall(r"[-\w]+", listed)


def print_integers(items: list[str], dialect: str, element: str = "i64") -> str:
    """mhlo keeps as a tensor what StableHLO keeps as an array."""
    joined = ", ".join(items)
    if dialect == "mhlo":
        return f"dense<{f'[{joined}]' if items else ''}> : tensor<{len(items)}x{element}>"
    return f"array<{element}: {joined}>" if items else f"array<{element}>"


def integers(keyword: str, name: str) -> Clause:
    return _clause(
        rf"\b{keyword}\s*=\s*{_LIST}", lambda found, dialect, _: {name: print_integers(_items(found[1]), dialect)}
    )


def extents(name: str) -> Clause:
    def attributes(found: re.Match[str], *_: str) -> dict[str, str]:
        return {name: print_integers(_items(found[1]), "mhlo", "index")}

    return _clause(_LIST, attributes)


def integer(keyword: str, name: str = "") -> Clause:
    return _clause(rf"\b{keyword}\s*=\s*(-?\d+)", lambda found, *_: {name or keyword: f"{found[1]} : i64"})


def counted(keyword: str, name: str = "") -> Clause:
    return _clause(rf"(?<![%\w]){keyword}\s+(\d+)", lambda found, *_: {name or keyword: f"{found[1]} : i64"})


def subscript(name: str) -> Clause:
    return _clause(r"\[\s*(-?\d+)\s*\]", lambda found, *_: {name: f"{found[1]} : i32"})


def marker(keyword: str, name: str, value: str = "true") -> Clause:
    return _clause(rf"(?<![%\w]){keyword}\b", lambda *_: {name: value})


def keyword(word: str) -> Clause:
    """One that only helps the reader."""
    return _clause(rf"(?<![%\w]){word}\b", lambda *_: {})


def called(name: str) -> Clause:
    return _clause(rf"\b{name}\s*\(\s*(\d+)\s*\)", lambda found, *_: {name: f"{found[1]} : i64"})


def reassociation() -> Clause:
    return _clause(r"\[(?:\s*\[[\d\s,]*\],?)*\s*\]", lambda found, *_: {"reassociation": found[0]})


def mixed_lists(*names: str, lead: str = "", fixed_operands: int = 0) -> Clause:
    """Lists such as `[0, %i]`, of numbers and operands."""

    def attributes(found: re.Match[str], *_: str) -> dict[str, str]:
        lists = [[item.strip() for item in listed.split(",") if item.strip()] for listed in found.groups()]
        static = ([DYNAMIC if item.startswith("%") else item for item in items] for items in lists)
        spelled = {f"static_{name}": print_integers(items, "") for name, items in zip(names, static, strict=True)}
        sizes = ["1"] * fixed_operands + [str(sum(item.startswith("%") for item in items)) for items in lists]
        return spelled | ({"operandSegmentSizes": print_integers(sizes, "", "i32")} if fixed_operands else {})

    return _clause(
        (lead and rf"{lead}\s*+") + r"\s*+".join(rf"(?:\b{name}\s*+)?\[([^][]*+)\]" for name in names), attributes
    )


def symbols(name: str) -> Clause:
    return _clause(rf"\[(?:\s*+{SYMBOL}\s*+,?)*+\]", lambda found, *_: {name: found[0]})


def typed_literal(name: str, type: str) -> Clause:
    return _clause(r"\S+", lambda found, *_: {name: found[0] if found[0].isalpha() else f"{found[0]} : {type}"})


def before_arrow(name: str) -> Clause:
    """An attribute, which may have a type of its own before the arrow to the op's."""
    return _clause(
        r"\S(?:.*\S)?", lambda found, _, signature: {name: f"{found[0]} {signature.rpartition('->')[0]}".strip()}
    )


def text(keyword: str, name: str = "") -> Clause:
    return _clause(rf"\b{keyword}\s*=\s*({STRING}|\w+)", lambda found, *_: {name or keyword: found[1]})


def string(name: str, keyword: str = "") -> Clause:
    return _clause((keyword and rf"{keyword}\s*+") + f"({STRING})", lambda found, *_: {name: found[1]})


def symbol(name: str) -> Clause:
    return _clause(rf"{SYMBOL}(?:::{SYMBOL})*", lambda found, *_: {name: found[0]})


def symbol_as_string(name: str) -> Clause:
    return _clause(SYMBOL, lambda found, *_: {name: quote(unquote(found[0][1:]))})


def literal(name: str) -> Clause:
    return _clause(r"\S(?:.*\S)?", lambda found, _, signature: {name: f"{found[0]} {signature.strip()}".strip()})


def enum(name: str, kind: str = "", keyword: str = "", cases: str = r"\w+") -> Clause:
    lead = rf"\b{keyword}\s*=\s*" if keyword else r"(?<![%\w$.-])"

    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        is_dotted = dialect == "mhlo" and name.startswith("rng")
        return {name: f"#mhlo.{name}<{found[1]}>" if is_dotted else f"#{dialect}<{kind or name} {found[1]}>"}

    return _clause(rf"{lead}({cases})\b", attributes)


def numbered(name: str, cases: str, type: str = "i64") -> Clause:
    """An enum that the generic form spells as its case's position."""
    names = cases.split()
    return _clause(
        rf'(?<![%\w$.-])"?({"|".join(names)})\b"?', lambda found, *_: {name: f"{names.index(found[1])} : {type}"}
    )


def flags(keyword: str, name: str) -> Clause:
    return _clause(rf"\b{keyword}\s*(<[^<>]*+>)", lambda found, *_: {name: f"#arith.{keyword}{found[1]}"})


def float_format() -> Clause:
    return _clause(
        r"\bformat\s*=\s*e(\d+)m(\d+)",
        lambda found, *_: {"exponent_bits": f"{found[1]} : i32", "mantissa_bits": f"{found[2]} : i32"},
    )


def precision() -> Clause:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        return {"precision_config": f"[{', '.join(f'#{dialect}<precision {case}>' for case in _items(found[1]))}]"}

    return _clause(r"\bprecision\s*=\s*\[([\w\s,]*)\]", attributes)


def slice_ranges() -> Clause:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        ranges = [[*_items(span), "1", "1"] for span in found[1].split(",") if span.strip()]
        names = ("start_indices", "limit_indices", "strides")
        return {name: print_integers([span[k] for span in ranges], dialect) for k, name in enumerate(names)}

    return _clause(r"\[((?:\s*+-?\d++\s*+:\s*+-?\d++\s*+(?::\s*+-?\d++\s*+)?+,?)*+)\s*+\]", attributes)


def dot_algorithm() -> Clause:
    return _clause(
        r"\balgorithm\s*=\s*(<[^<>]*+>)", lambda found, dialect, _: {"algorithm": f"#{dialect}.dot_algorithm{found[1]}"}
    )


def dot_dimensions() -> Clause:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        names = [f"{side}_{role}_dimensions" for role in ("batching", "contracting") for side in ("lhs", "rhs")]
        listed = zip(names, found.groups(""), strict=True)
        fields = ", ".join(f"{name} = [{', '.join(_items(items))}]" for name, items in listed if items.strip())
        return {"dot_dimension_numbers": f"#{dialect}.dot<{fields}>"}

    pair = rf"\s*=\s*{_LIST}\s*x\s*{_LIST}"
    return _clause(rf"(?:batching_dims{pair}\s*,\s*)?contracting_dims{pair}", attributes)


def convolution_dimensions() -> Clause:
    layout = r"\[[\w\s,?]*\]"
    return _clause(
        rf"\bdim_numbers\s*=\s*({layout}\s*x\s*{layout}\s*->\s*{layout})",
        lambda found, dialect, _: {"dimension_numbers": f"#{dialect}.conv<{found[1]}>"},
    )


def window() -> Clause:
    def attributes(found: re.Match[str], dialect: str, _: str) -> dict[str, str]:
        spelled = {}
        for field, listed in re.findall(r"\b(\w++)\s*+=\s*+(\[[^=]*\])", found[1]):
            items = _items(listed)
            if field == "pad":
                spelled["padding"] = f"dense<{listed if items else ''}> : tensor<{len(items) // 2}x2xi64>"
            elif field == "reverse":
                truths = ["true" if item in ("1", "true") else "false" for item in items]
                spelled["window_reversal"] = print_integers(truths, dialect, "i1")
            else:
                spelled[_WINDOW_FIELDS.get(field, field)] = print_integers(items, dialect)
        return spelled

    return _clause(r"\bwindow\s*=\s*\{([^{}]*)\}", attributes)
