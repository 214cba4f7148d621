"""The formats that a module can be read from. The first that recognizes a text reads it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ir.graphdef.reader import read_graphdef
from ir.mlir.reader import read_mlir
from ir.module import Module
from ir.text.source import Source

_GRAPHDEF_FIELDS = "node|library|versions?|debug_info|graph_def|meta_graphs|meta_info_def|saved_model_schema_version"
_GRAPHDEF = re.compile(rf"\s*+(?:#[^\n]*+\s*+)*+(?:{_GRAPHDEF_FIELDS})\s*[:{{<\[]")
_NODE = re.compile(r"^\s*node \{$", re.MULTILINE)


class Format(NamedTuple):
    name: str  # of its `Syntax`, and of its kind of notebook cell
    title: str
    suffixes: tuple[str, ...]
    recognizes: Callable[[Source], object]
    read: Callable[[Source, bool], Module]
    has_parts: bool = False  # whether one file may hold several modules, or a log of dumps


def _is_graphdef(source: Source) -> object:
    return _GRAPHDEF.match(source.text) or _NODE.search(source.text, 0, 4096) or source.name.endswith(".pbtxt")


FORMATS = (
    Format("graphdef", "GraphDef", (".pbtxt", ".pb"), _is_graphdef, read_graphdef),
    Format("mlir", "MLIR", (".mlir",), lambda source: True, read_mlir, has_parts=True),
)
SUFFIXES = sorted(suffix for format in FORMATS for suffix in format.suffixes)


def format_of(source: Source) -> Format:
    return next(format for format in FORMATS if format.recognizes(source))
