"""Writes a file atomically, and never over its own input."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from ir.files.stamps import stamp_of
from ir.text.source import InputError, Problem


def write_atomically(path: Path, content: str | bytes) -> None:
    """Writes a file, which keeps its links, owner and mode. A failure, such as a full disk, leaves it as it was."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must not be replaced by a file.
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # This hides the temporary file's name.


def _replace(target: Path, data: bytes) -> None:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # It is an ordinary file beside the target, since on Windows one from the temporary folder would stay private.
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    temporary.touch(0o600 if exists else 0o666, exist_ok=False)
    try:
        if exists and not _can_rename_over(temporary, target):
            _overwrite(target, data, temporary)
            return
        if exists:
            shutil.copystat(target, temporary)
        _write_in_place(temporary, data)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _can_rename_over(temporary: Path, target: Path) -> bool:
    """Says whether a rename would neither cut the target from its hard links nor change its owner."""
    new, old = temporary.stat(), target.stat()
    return old.st_nlink <= 1 and (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)


def _overwrite(target: Path, data: bytes, backup: Path) -> None:
    """Writes the target in place, while `backup` holds its old content in case of a crash."""
    old = target.read_bytes()
    _write_in_place(backup, old)
    try:
        _write_in_place(target, data)
    except BaseException:
        try:
            _write_in_place(target, old)
        except OSError as error:
            kept = backup.rename(backup.with_suffix(".old"))
            raise OSError(error.errno, f"{error.strerror}; the old content is kept in {kept}") from None
        raise


def _write_in_place(path: Path, data: bytes) -> None:
    """Writes and then truncates, so that the file keeps the room for its old content until the end."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def refuse_overwriting_inputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuses to write over a file that is being read, under whatever name."""
    files = [Path(name) for name in inputs if name and stamp_of(name)]
    for output in outputs:
        if output and output.exists() and any(map(output.samefile, files)):
            raise InputError(Problem("the output would overwrite its own input", str(output)))
