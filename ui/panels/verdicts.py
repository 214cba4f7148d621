"""Formats a verdict as a cell of a table, and in full with its counter-example."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from ui.widgets import look

if TYPE_CHECKING:
    from explorer.checking.verdict import Check

_SIGNS = {"same": "✓", "edge": "≈", "differs": "✗", "unchecked": "?"}
_CELL_MARGINS = 16


def verdict_text(verdict: str) -> str:
    return f"{_SIGNS[verdict]} {verdict}"


def verdict_width(widget: QWidget) -> int:
    """Returns the width of a column that fits every verdict in a widget's font."""
    return max(widget.fontMetrics().horizontalAdvance(verdict_text(verdict)) for verdict in _SIGNS) + _CELL_MARGINS


def check_html(check: Check, with_example: bool = True) -> str:
    theme = look.theme()
    verdict = f'<b style="color: {theme.accents[check.verdict]}">{check.verdict}</b>'
    rows, cells = check.example.rows() if check.example and with_example else [], ""
    for number, (name, text) in enumerate(rows):
        colour = theme.faint if check.example and number < len(check.example.inputs) else theme.ink
        cells += f'<tr><td style="color: {colour}; padding-right: 14px">{escape(name)}</td>'
        cells += f'<td style="font-family: {look.code_font().family()}">{escape(text)}</td></tr>'
    table = f'<table style="margin-top: 6px" cellspacing="0" cellpadding="1">{cells}</table>' if cells else ""
    return f'<p style="margin: 0">{verdict}: {escape(check.reason)}</p>{table}'
