"""Defines the marks by which a cell and the window know each other's messages."""

MARK = "ir-explorer:"  # It marks the window's requests, and those that a cell sends to the window.
MORE = "+"  # It starts each chunk of an answer but the last, and is the request that asks for the next.
CHUNK_SIZE = 1 << 19  # So many characters stay under a Jupyter server's 10 MiB for a message, however they are escaped.
