"""What cells and outputs look like, for the window and for an exported page alike. Nothing in it loads from outside."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import Any, NamedTuple
from xml.parsers import expat

import nh3
from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from rich.console import Console
from rich.style import Style
from rich.text import Text

from explorer.graph.theme import LIGHT
from explorer.notebook.cells import KINDS, Cell, Json
from explorer.session.lexers import lexer_of

MOST_SHOWN_LINES, MOST_SHOWN_OUTPUTS = 1000, 100  # in the window; the file and an export have them all
STYLE = """pre { white-space: pre-wrap; margin: 0 } td, th { padding: 1px 8px } p { margin: 6px 0 }
table { border-collapse: collapse; margin: 4px 0 }"""
_PAGE = """<!DOCTYPE html><html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}
body {{ font: 15px sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }} img {{ max-width: 100% }}
.code {{ background: #f5f7fa; border: 1px solid #ebeff5; padding: 8px; margin: 14px 0 6px }}</style></head>
<body>{body}</body></html>
"""
_ALARM = "#fff0ee"
_RASTERS = ("image/png", "image/jpeg", "image/gif")
_INLINE = tuple(f"data:{kind};base64," for kind in _RASTERS)
_LOOKS = {
    "color",
    "background-color",
    "font-family",
    "font-style",
    "font-weight",
    "margin",
    "text-align",
    "white-space",
}


class Picture(NamedTuple):
    kind: str  # its media type
    content: bytes


Part = str | Picture  # a string is HTML that is safe to show


def parts_of(cell: Cell, is_whole: bool = False) -> Iterator[Part]:
    if cell.kind == "markdown":
        yield _markdown(cell.source, cell.data.get("attachments"))
    for output in cell.outputs[: None if is_whole else MOST_SHOWN_OUTPUTS]:
        try:
            yield _part(output, is_whole)
        except (AttributeError, LookupError, TypeError, ValueError, expat.ExpatError):
            yield "<p><i>This output cannot be shown. It stays in the file.</i></p>"
    if not is_whole and (more := len(cell.outputs) - MOST_SHOWN_OUTPUTS) > 0:
        yield f"<p><i>{more:,} more outputs are in the file.</i></p>"


def page(title: str, cells: list[Cell]) -> str:
    def pieces(cell: Cell) -> Iterator[str]:
        if cell.kind != "markdown":
            code = highlight(cell.source, lexer_of(KINDS[cell.kind][1]), HtmlFormatter(nowrap=True, noclasses=True))
            yield f'<pre class="code">{code.rstrip()}</pre>'
        for part in parts_of(cell, is_whole=True):
            # In an <img>, a browser runs none of an SVG's scripts.
            yield (
                part
                if isinstance(part, str)
                else f'<p><img src="data:{part.kind};base64,{b64encode(part.content).decode()}"></p>'
            )

    return _PAGE.format(title=escape(title), style=STYLE, body="\n".join(p for cell in cells for p in pieces(cell)))


def terminal_html(text: str, is_whole: bool = False, wash: str = "") -> str:
    """With a terminal's colours."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip("\n").split("\n")]
    if not is_whole:
        half, hidden = MOST_SHOWN_LINES // 2, len(lines) - MOST_SHOWN_LINES
        lines = [*lines[:half], f"[{hidden:,} more lines]", *lines[-half:]] if hidden > 0 else lines
        lines = [line if len(line) < 10_000 else f"{line[:10_000]}…" for line in lines]
    if "\x1b" not in (text := "\n".join(lines)):
        html = escape(text)
    else:  # the colours are for a light ground, whatever the theme
        spans, wash = Text.from_ansi(text, end="").render(Console()), wash or LIGHT.paper
        html = "".join(f'<span style="{(s.style or Style()).get_html_style()}">{escape(s.text)}</span>' for s in spans)
    return f'<pre style="{f"color: {LIGHT.ink}; background-color: {wash}" * bool(wash)}">{html}</pre>'


def _part(output: Json, is_whole: bool) -> Part:
    if output["output_type"] == "error":
        text = "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
        return terminal_html(text, is_whole, _ALARM)
    if output["output_type"] == "stream":
        return terminal_html(output["text"], is_whole, _ALARM * (output["name"] == "stderr"))
    data = output["data"]
    if "image/svg+xml" in data:
        return Picture("image/svg+xml", _self_contained(data["image/svg+xml"].encode()))
    if kind := next((kind for kind in _RASTERS if kind in data), None):
        return Picture(kind, b64decode(data[kind]))
    if "text/html" in data and (html := _cleaned(data["text/html"])).strip():
        return html
    return _markdown(data["text/markdown"]) if "text/markdown" in data else terminal_html(data["text/plain"], is_whole)


def _self_contained(svg: bytes) -> bytes:
    def refuse(*_: object) -> None:
        raise ValueError("it refers to another file")

    def check(element: str, attributes: dict[str, str]) -> None:
        links = (value for name, value in attributes.items() if name.endswith("href") and element != "a")
        if not all(link.startswith(("#", *_INLINE)) for link in links):
            refuse()

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.ProcessingInstructionHandler = check, refuse
    parser.Parse(svg, True)
    return svg


@cache
def _converter() -> MarkdownIt:
    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _markdown(text: str, attachments: Any = None) -> str:
    def inlined(match: re.Match[str]) -> str:
        bundle = attachments.get(match[1]) if isinstance(attachments, dict) else None
        kind = next((kind for kind in _RASTERS if isinstance(bundle, dict) and kind in bundle), None)
        return f'"data:{kind};base64,{escape(str(bundle[kind]))}"' if bundle and kind else match[0]

    return _cleaned(re.sub(r'"attachment:([^"]+)"', inlined, _converter().render(text)))


def _cleaned(html: str) -> str:
    def vet(tag: str, attribute: str, value: str) -> str | None:
        is_refused = not value.startswith(_INLINE) if attribute == "src" else value.lstrip().lower().startswith("data:")
        return None if is_refused else value

    return nh3.clean(
        html.encode(errors="replace").decode(),
        attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"style"}},
        attribute_filter=vet,
        url_schemes={"data", "http", "https", "mailto"},
        filter_style_properties=_LOOKS,
    )
