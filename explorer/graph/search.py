"""Finds ops by a query. Its terms must all match; each is a regular expression, and may name a field."""

import re
from collections.abc import Callable
from functools import lru_cache

from explorer.formatting import shape_text
from explorer.graph.outline import Outline
from ir.analysis.explanations import explain
from ir.core import Op

_TERM = re.compile(r'(?:(op|name|type|shape|attr):)?(?:"([^"]*)"|(\S+))')


def find(outline: Outline, query: str) -> list[Op]:
    """Returns the drawn ops that match a query. A term with no field searches all fields but `shape`."""
    syntax = outline.module.syntax
    attribute_texts: dict[tuple[str, int], list[str]] = {}  # Ops that are printed alike share their attributes.

    def attributes(op: Op) -> list[str]:
        key = (op.name, id(op.attributes))
        if key not in attribute_texts:
            attribute_texts[key] = [
                f"{name}={explain(op, name) or value.summary(200)}" for name, value in op.attributes.items()
            ]
        return attribute_texts[key]

    default_fields: dict[str, Callable[[Op], list[str]]] = {
        "op": lambda op: [op.name],
        "name": lambda op: [syntax.scope_path(op), *(value.name for value in op.results)],
        "type": lambda op: [value.type.text for value in op.results],
        "attr": attributes,
    }
    fields = {**default_fields, "shape": _shapes}
    found = [op for op in outline.ops if op in outline.nodes and op.block]
    for field, quoted, bare in _TERM.findall(query.replace("×", "x")):
        matches = _matcher(quoted or bare, is_whole=field == "shape")
        readers = [fields[field]] if field else list(default_fields.values())
        found = [op for op in found if any(matches(text) for read in readers for text in read(op))]
    return found


def _shapes(op: Op) -> list[str]:
    return [shape_text(value.type.shape, "x") for value in op.results if value.type.shape is not None]


def _matcher(term: str, is_whole: bool) -> Callable[[str], object]:
    """Compiles a term. Its literal text always matches, so that `jvp(GPT)` and `?x3` need no escaping."""
    try:
        pattern = re.compile(f"{re.escape(term)}|(?:{term})", re.IGNORECASE)
    except (re.error, OverflowError):
        pattern = re.compile(re.escape(term), re.IGNORECASE)
    return lru_cache(maxsize=4096)(pattern.fullmatch if is_whole else pattern.search)
