"""Finding ops. A query is terms that must all match, each a regular expression, and each may name a field."""

import re
from collections.abc import Callable
from functools import lru_cache

from explorer.graph.outline import Outline
from ir.analysis.explanations import explain
from ir.core import Op

_TERM = re.compile(r'(?:(op|name|type|shape|attr):)?(?:"([^"]*)"|(\S+))')


def find(outline: Outline, query: str) -> list[Op]:
    syntax = outline.module.syntax
    spelled: dict[tuple[str, int], list[str]] = {}  # ops that are spelled alike share their attributes

    def attributes(op: Op) -> list[str]:
        if (key := (op.name, id(op.attributes))) not in spelled:
            spelled[key] = [
                f"{name}={explain(op, name) or value.summary(200)}" for name, value in op.attributes.items()
            ]
        return spelled[key]

    def shapes(op: Op) -> list[str]:
        known = (value.type.shape for value in op.results if value.type.shape is not None)
        return ["x".join("?" if size is None else str(size) for size in shape) for shape in known]

    fields: dict[str, Callable[[Op], list[str]]] = {
        "op": lambda op: [op.name],
        "name": lambda op: [syntax.scope_path(op), *(value.name for value in op.results)],
        "type": lambda op: [value.type.text for value in op.results],
        "attr": attributes,
    }
    found = [op for op in outline.ops if op in outline.nodes and op.block]
    for field, quoted, bare in _TERM.findall(query.replace("×", "x")):
        matches = _matcher(quoted or bare, is_whole=field == "shape")
        readers = [shapes] if field == "shape" else [fields[field]] if field else list(fields.values())
        found = [op for op in found if any(matches(text) for read in readers for text in read(op))]
    return found


def _matcher(term: str, is_whole: bool) -> Callable[[str], object]:
    """The text itself always matches, so that `jvp(GPT)` or `?x3` need no escaping."""
    try:
        pattern = re.compile(f"{re.escape(term)}|(?:{term})", re.IGNORECASE)
    except (re.error, OverflowError):
        pattern = re.compile(re.escape(term), re.IGNORECASE)
    return lru_cache(maxsize=4096)(pattern.fullmatch if is_whole else pattern.search)
