"""Reassembles a cell that came in chunks, because a Jupyter server takes no message over 10 MiB.

The window calls these functions by name in a kernel that may be of another release, so the names must stay.
"""

from IPython.core.getipython import get_ipython

_chunks: dict[str, list[str]] = {}  # These are the latest such cell's, under the one line that stands in for it.


def add(placeholder: str, chunk: str) -> None:
    if placeholder not in _chunks:
        _chunks.clear()
    _chunks.setdefault(placeholder, []).append(chunk)


def finish(placeholder: str, length: int) -> None:
    """Has IPython run the whole cell in the place of `placeholder`, unless an interrupt has lost a chunk."""
    if sum(map(len, _chunks.get(placeholder, ()))) != length:
        _chunks.clear()
    if (shell := get_ipython()) and _restored not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, _restored)


def _restored(lines: list[str]) -> list[str]:
    if len(lines) != 1 or (chunks := _chunks.get(lines[0].strip())) is None:
        return lines
    return ("".join(chunks).removesuffix("\n") + "\n").splitlines(keepends=True)
