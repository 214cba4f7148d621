"""Decodes the bytes of every text format."""

import re

from ir.text.buffers import Buffer, first_control_byte, reporting_memory_errors
from ir.text.source import Source

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def decode_text(data: Buffer, name: str) -> Source:
    """Decodes UTF-8 and normalizes it. An error points at the first byte that is not text."""
    if (offset := first_control_byte(data)) is not None:
        wanted = "TableGen text" if name.endswith(".td") else "MLIR text or a GraphDef"
        readable = Source(data[:offset].decode(errors="replace"), name)
        raise readable.error(offset, f"expected {wanted}, found the control byte {data[offset]:#04x}")
    with reporting_memory_errors(name):
        try:
            return Source(normalized(str(data, "utf-8")), name)
        except UnicodeDecodeError as error:
            readable = Source(data[: error.start].decode(), name)
            message = f"expected UTF-8 text, found the byte {data[error.start]:#04x}; save the file as UTF-8"
            raise readable.error(len(readable.text), message) from None


def normalized(text: str) -> str:
    """Removes a byte-order mark, carriage returns and a terminal's colours."""
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _COLOUR.sub("", text) if "\x1b" in text else text
