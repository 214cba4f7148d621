"""This package has Python stand-ins for the C++ that patterns call. Importing it fills the tables."""

from ir.drr.helpers import (
    builders,
    containers,
    enums,
    litert,
    litert_quantization,
    mlir,
    numbers,
    onnx_mlir,
    stablehlo,
    tensorflow,
)
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper

__all__ = [
    "builders",
    "containers",
    "enums",
    "find_stand_in",
    "litert",
    "litert_quantization",
    "mlir",
    "numbers",
    "onnx_mlir",
    "stablehlo",
    "tensorflow",
]


def find_stand_in(name: str, template: str, is_method: bool) -> Helper | None:
    """Returns the stand-in for `name` or, given a class as `template`, for `name<template>`."""
    if template:
        return TEMPLATES[name](template) if name in TEMPLATES else None
    return METHODS.get(name) if is_method else FUNCTIONS.get(name)
