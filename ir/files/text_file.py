"""A TextFile is a file's exact text, in which one module can be replaced."""

from __future__ import annotations

import gzip
from pathlib import Path

from ir.files.converters import converters
from ir.files.decoding import read_source
from ir.files.modules import Modules
from ir.files.splicing import splice
from ir.files.splitting import Part, dumps_in
from ir.files.writing import write_atomically
from ir.text.buffers import GZIP_MAGIC
from ir.text.decoding import normalized
from ir.text.source import Source

_BINARY_SUFFIXES = (".pb", ".meta", ".mlirbc", ".bc", ".tflite", ".onnx", ".zip", ".xz", ".zst", ".bz2")


def suffix_of(path: Path) -> str:
    """Returns the suffix that names the format, which comes before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def has_binary_name(path: Path) -> bool:
    """Says whether the name is that of a format which we read but cannot write."""
    return suffix_of(path) in _BINARY_SUFFIXES or path.suffix.lower() in converters()


class TextFile:
    def __init__(self, raw: str, name: str, is_split: bool = True, is_gzipped: bool = False) -> None:
        """Takes a text with its line endings, byte-order mark and colours. Unless `is_split`, it is one module."""
        self.raw, self.is_split, self.is_gzipped = raw, is_split, is_gzipped
        source = Source(normalized(raw), name)
        self.modules = Modules.of(source) if is_split else Modules([Part(name, lambda: source)], name)

    @staticmethod
    def read(path: Path, is_split: bool = True) -> TextFile | None:
        """Returns None for a binary file, whose text form cannot be put back."""
        text, data = read_source(path).text, path.read_bytes()
        is_gzipped = data.startswith(GZIP_MAGIC)
        raw = (gzip.decompress(data) if is_gzipped else data).decode(errors="replace")
        return TextFile(raw, str(path), is_split, is_gzipped) if normalized(raw) == text else None

    def with_part(self, part: int, new: str, name: str) -> TextFile:
        """Replaces one part's text. The lines that divide the file stay, however the text between them was edited."""
        source = self.modules.parts[part].read()
        old, row = source.text, source.first_line - 1
        if self.modules.is_a_log:
            if not dumps_in(Source(new)):
                header = old.partition("\n")[0]
                new = f"{header}\n{new}"
        elif part > 0:  # Its first line is what follows the marker on the marker's line.
            old, new, row = old.removeprefix("\n"), new.removeprefix("\n"), row + 1
        return TextFile(splice(self.raw, row, old, new), name, self.is_split)

    def write(self, path: Path, is_gzipped: bool = False) -> None:
        data = self.raw.encode()
        write_atomically(path, gzip.compress(data, 6) if is_gzipped or path.suffix.lower() == ".gz" else data)
