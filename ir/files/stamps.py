"""Tells that a file has changed."""

from pathlib import Path

Stamp = tuple[int, int] | None


def stamp_of(path: str | Path) -> Stamp:
    """Returns a file's modification time and size, or None if there is no such file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
