"""These modules parse the `custom<>` directives of IREE's dialects."""

from ir.mlir.declarative.iree import operands, parameters, regions, sized_types, symbols_and_types

__all__ = ["operands", "parameters", "regions", "sized_types", "symbols_and_types"]
