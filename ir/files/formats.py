"""Lists the formats that a module can be read from.

A file's bytes go to the first row of `FILE_FORMATS` that recognizes them. If none does, they are decoded as text, which
goes to the first row of `TEXT_FORMATS` that recognizes it.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ir.dialects.registry import Extension
from ir.files import unsupported
from ir.graphdef.binary import is_binary_graphdef, read_binary_graphdef
from ir.graphdef.reader import is_graphdef, read_graphdef
from ir.mlir.reader import read_mlir
from ir.module import Module
from ir.text.buffers import Buffer
from ir.text.source import Source

_LONGEST_MAGIC = 4096


class Format(NamedTuple):
    """A Format is a kind of file that is told and read from its bytes, which may be mapped."""

    title: str
    recognizes: Callable[[Buffer], bool]
    read: Callable[[Buffer, str, bool], Module]  # It takes the bytes, the file's name and whether to recover.
    suffixes: tuple[str, ...] = ()  # The Open dialog and a folder of dumps offer the files that have these.


class TextFormat(NamedTuple):
    """A TextFormat is a language that a module is written and edited in."""

    name: str  # Its `Syntax` and its kind of notebook cell have this name too.
    title: str
    suffixes: tuple[str, ...]
    recognizes: Callable[[Source], bool]
    read: Callable[[Source, bool], Module]
    has_parts: bool = False  # If so, one file may hold several modules, or a log of dumps.
    # This reads it with the syntax that some dialects give to their ops.
    read_with_dialects: Callable[[Source, bool, Sequence[Extension]], Module] | None = None


def _starts_with(magic: bytes) -> Callable[[Buffer], bool]:
    return lambda data: bool(re.match(magic, data[:_LONGEST_MAGIC], re.DOTALL))


def _convertible(title: str, magic: bytes, command: str) -> Format:
    """Returns the row of a format that we do not read, whose error gives a command that converts it."""
    return Format(title, _starts_with(magic), unsupported.refusal(title, command))


FILE_FORMATS = (
    # An HloProto starts as a GraphDef does, so it must come first.
    Format("an HLO proto", unsupported.is_hlo_proto, unsupported.refuse_hlo_proto),
    _convertible(
        "a TensorBoard event file", rb".{2}\x00{6}.{4}(?:\x09.{8})?\x1a.brain\.Event:", unsupported.FROM_EVENTS
    ),
    _convertible(
        "an ONNX model", rb"\x08.\x12.[A-Za-z][\w.-]+[\x1a\x22\x28\x32\x3a]|\x08.\x3a", "onnx-mlir --EmitONNXIR FILE"
    ),
    Format("a binary GraphDef", is_binary_graphdef, read_binary_graphdef, (".pb",)),
    _convertible(
        "a StableHLO portable artifact",
        rb"ML\xefR.{1,4}StableHLO",
        "stablehlo-translate --deserialize FILE -o out.mlir",
    ),
    _convertible("MLIR bytecode", rb"ML\xefR", "mlir-opt --allow-unregistered-dialect FILE -o out.mlir"),
    _convertible(
        "a LiteRT flatbuffer", rb".{4}TFL3", "flatbuffer_translate --tflite-flatbuffer-to-mlir FILE -o out.mlir"
    ),
    _convertible(
        "XLA's HLO text", rb"(?:\s|//[^\n]*+)*+HloModule ", "xla-translate --hlo-text-to-mlir-hlo FILE -o out.mlir"
    ),
    _convertible("LLVM IR", rb"BC\xc0\xde|; ModuleID", "mlir-translate --import-llvm FILE -o out.mlir"),
    _convertible("UTF-16 text", rb"\xff\xfe|\xfe\xff", "iconv -f UTF-16 -t UTF-8 FILE"),
    _convertible("an HDF5 model", rb"\x89HDF", "keras.saving.load_model(FILE).export(FOLDER)"),
    _convertible("a zip archive", rb"PK\x03\x04", "unzip FILE"),
    _convertible("compressed with xz", rb"\xfd7zXZ", "unxz FILE"),
    _convertible("compressed with zstd", rb"\x28\xb5\x2f\xfd", "unzstd FILE"),
    _convertible("a Git LFS pointer", rb"version https://git-lfs", "git lfs pull"),
)
TEXT_FORMATS = (
    TextFormat("graphdef", "GraphDef", (".pbtxt",), is_graphdef, read_graphdef),
    TextFormat(
        "mlir", "MLIR", (".mlir",), lambda source: True, read_mlir, has_parts=True, read_with_dialects=read_mlir
    ),
)
SUFFIXES = sorted(
    [suffix for format in FILE_FORMATS for suffix in format.suffixes]
    + [suffix for format in TEXT_FORMATS for suffix in format.suffixes]
)


def file_format_of(data: Buffer) -> Format | None:
    """Returns None for bytes that are to be decoded as text."""
    return next((format for format in FILE_FORMATS if format.recognizes(data)), None)


def text_format_of(source: Source) -> TextFormat:
    return next(format for format in TEXT_FORMATS if format.recognizes(source))
