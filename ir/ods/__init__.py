"""Reads op definitions from ODS, which is MLIR's dialect of TableGen."""
