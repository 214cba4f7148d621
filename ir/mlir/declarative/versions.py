"""Gives the syntax that a built-in op has in versions of MLIR other than 22."""

import re
from dataclasses import replace
from functools import cache

from ir.dialects import spec_tables
from ir.dialects.specs import OpSpec
from ir.mlir.declarative import tosa
from ir.mlir.declarative.attributes import parse_attribute
from ir.mlir.declarative.custom_directives import directive
from ir.mlir.declarative.state import OpState

_KEY = re.compile(r"(\w+)\s*=\s*")


@cache
def other_version(op_name: str) -> OpSpec | None:
    """Returns a spec to try when an op does not fit its own. Newer versions move attributes out of the dictionary."""
    if op_name.startswith("tosa."):
        return tosa.other_version(op_name)
    spec = spec_tables.find(op_name)
    format = list(spec.format or ()) if spec else []
    places = [k for k, element in enumerate(format) if tuple(element) == ("attr-dict",)]
    if not (spec and spec.attributes and places):
        return None
    format.insert(places[0], ("custom", "KeyValues"))
    return replace(spec, format=format)


@directive("KeyValues")
def _key_values(state: OpState) -> None:
    """Parses attributes that are written like `offsets = [0], sizes = [4]`."""
    parser = state.parser
    while (key := _KEY.match(parser.text, parser.pos)) and (spec := state.spec.attributes.get(key[1])):
        parser.advance(key.end())
        state.set_attribute(spec.name, parse_attribute(parser, spec))
        parser.take(",")
