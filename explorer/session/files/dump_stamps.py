"""Tells that a log has changed, or any dump in a folder."""

from contextlib import suppress
from pathlib import Path

from ir.files.modules import dump_files

DumpStamps = dict[Path, tuple[int, int, int]]


def stamps_of_dumps(name: str) -> DumpStamps | None:
    """Returns the times and size of each file of dumps, or None if there is no such file or folder."""
    path = Path(name)
    try:
        if path.is_file():
            files = [path]
        elif path.is_dir():
            files = dump_files(path)
        else:
            return None
    except OSError:
        return None
    stamps = {}
    for file in files:
        with suppress(OSError):  # The compiler may be replacing it just now.
            status = file.stat()
            # A build system may give all its outputs one modification time, but it cannot set the time of change.
            stamps[file] = status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return stamps
