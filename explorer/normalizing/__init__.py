"""Exports all that a normalizer needs, which restates a program in ops that run. See docs/plugins.md."""

from explorer.normalizing.builder import Builder, erase, replace, replace_uses
from explorer.normalizing.cases import Case, Program, normalizer
from explorer.normalizing.constants import constant_integer
from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import Type
from ir.core import Block, Op, Region, Value
from kernels.primitives.dtypes import Unsupported

__all__ = [
    "Attribute",
    "Block",
    "Builder",
    "Case",
    "Op",
    "Program",
    "Region",
    "Type",
    "Unsupported",
    "Value",
    "constant_integer",
    "erase",
    "integer_array",
    "normalizer",
    "replace",
    "replace_uses",
]
