"""Reads the text of a file of any format."""

from pathlib import Path

from ir.files.converters import read_content
from ir.files.formats import file_format_of
from ir.text.buffers import display_name, reporting_memory_errors
from ir.text.decoding import decode_text
from ir.text.source import Source


def read_source(path: str | Path) -> Source:
    """Returns a file's text, or the text form of a binary one. The path `-` is standard input."""
    data, name = read_content(path), display_name(path)
    format = file_format_of(data)
    if format is None:
        return decode_text(data, name)
    with reporting_memory_errors(name):
        return format.read(data, name, True).source
