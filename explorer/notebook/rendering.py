"""Renders cells and outputs, for the window and for an exported page alike. Nothing in them loads from outside."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import Any

import nh3
from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from rich.console import Console
from rich.style import Style
from rich.text import Text

from explorer.graph.theme import LIGHT
from explorer.lexers import lexer_of
from explorer.notebook.cells import KINDS, Cell, Json
from explorer.notebook.pictures import RASTERS, SVG, Picture, raster, raster_at, vector

MOST_SHOWN_LINES, MOST_SHOWN_OUTPUTS = 1000, 100  # These limit the window. The file and an export have all.
STYLE = """pre { white-space: pre-wrap; margin: 0 } td, th { padding: 1px 8px } p { margin: 6px 0 }
table { border-collapse: collapse; margin: 4px 0 }"""
_PAGE = """<!DOCTYPE html><html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}
body {{ font: 15px sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }} img {{ max-width: 100% }}
.code {{ background: #f5f7fa; border: 1px solid #ebeff5; padding: 8px; margin: 14px 0 6px }}</style></head>
<body>{body}</body></html>
"""
_ERROR_BACKGROUND = "#fff0ee"
_ALLOWED_STYLES = {
    "color",
    "background-color",
    "font-family",
    "font-style",
    "font-weight",
    "margin",
    "text-align",
    "white-space",
}

Part = str | Picture  # A string is HTML that is safe to show.


def parts_of(cell: Cell, is_whole: bool = False) -> Iterator[Part]:
    if cell.kind == "markdown":
        yield _markdown(cell.source, cell.data.get("attachments"))
    for output in cell.outputs[: None if is_whole else MOST_SHOWN_OUTPUTS]:
        try:
            yield _part(output, is_whole)
        except (AttributeError, LookupError, TypeError, ValueError):
            yield "<p><i>This output cannot be shown. It stays in the file.</i></p>"
    if not is_whole and (more := len(cell.outputs) - MOST_SHOWN_OUTPUTS) > 0:
        yield f"<p><i>{more:,} more outputs are in the file.</i></p>"


def page(title: str, cells: list[Cell]) -> str:
    def fragments(cell: Cell) -> Iterator[str]:
        if cell.kind != "markdown":
            code = highlight(cell.source, lexer_of(KINDS[cell.kind][1]), HtmlFormatter(nowrap=True, noclasses=True))
            yield f'<pre class="code">{code.rstrip()}</pre>'
        for part in parts_of(cell, is_whole=True):
            # In an <img>, a browser runs none of an SVG's scripts.
            yield part if isinstance(part, str) else f'<p><img src="{part.url}"></p>'

    return _PAGE.format(title=escape(title), style=STYLE, body="\n".join(p for cell in cells for p in fragments(cell)))


def terminal_html(text: str, is_whole: bool = False, background: str = "") -> str:
    """Returns text as a terminal would show it, with its colours."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip("\n").split("\n")]
    if not is_whole:
        half, hidden = MOST_SHOWN_LINES // 2, len(lines) - MOST_SHOWN_LINES
        if hidden > 0:
            lines = [*lines[:half], f"[{hidden:,} more lines]", *lines[-half:]]
        lines = [line if len(line) < 10_000 else f"{line[:10_000]}…" for line in lines]
    text = "\n".join(lines)
    if "\x1b" not in text:
        html = escape(text)
    else:  # The colours are for a light background, whatever the theme.
        spans, background = Text.from_ansi(text, end="").render(Console()), background or LIGHT.paper
        html = "".join(f'<span style="{(s.style or Style()).get_html_style()}">{escape(s.text)}</span>' for s in spans)
    style = f"color: {LIGHT.ink}; background-color: {background}" if background else ""
    return f'<pre style="{style}">{html}</pre>'


def _part(output: Json, is_whole: bool) -> Part:
    if output["output_type"] == "error":
        text = "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
        return terminal_html(text, is_whole, _ERROR_BACKGROUND)
    if output["output_type"] == "stream":
        return terminal_html(output["text"], is_whole, _ERROR_BACKGROUND if output["name"] == "stderr" else "")
    data = output["data"]
    if SVG in data:
        return vector(data[SVG])
    if kind := next((kind for kind in RASTERS if kind in data), None):
        return raster(data[kind])
    if "text/html" in data and (html := _sanitized(data["text/html"])).strip():
        return html
    return _markdown(data["text/markdown"]) if "text/markdown" in data else terminal_html(data["text/plain"], is_whole)


@cache
def _converter() -> MarkdownIt:
    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _markdown(text: str, attachments: Any = None) -> str:
    def inlined(match: re.Match[str]) -> str:
        bundle = attachments.get(match[1]) if isinstance(attachments, dict) else None
        kind = next((kind for kind in RASTERS if isinstance(bundle, dict) and kind in bundle), None)
        return f'"data:{kind};base64,{escape(str(bundle[kind]))}"' if bundle and kind else match[0]

    return _sanitized(re.sub(r'"attachment:([^"]+)"', inlined, _converter().render(text)))


def _sanitized(html: str) -> str:
    def filter_attribute(tag: str, attribute: str, value: str) -> str | None:
        if attribute != "src":
            return None if value.lstrip().lower().startswith("data:") else value
        try:
            return raster_at(value).url
        except ValueError:
            return None

    return nh3.clean(
        html.encode(errors="replace").decode(),
        attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"style"}},
        attribute_filter=filter_attribute,
        url_schemes={"data", "http", "https", "mailto"},
        filter_style_properties=_ALLOWED_STYLES,
    )
