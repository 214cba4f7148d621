"""Writing a file whole or not at all, and never over its own input."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from ir.files.stamps import stamp_of
from ir.text.source import InputError, Problem


def write_whole(path: Path, content: str | bytes) -> None:
    """A failure, such as a full disk, leaves the old file as it was. A file keeps its links, owner and mode."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must not be replaced by a file.
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # and not the name of the stand-in


def _replace(target: Path, data: bytes) -> None:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # The stand-in is an ordinary file beside the target. On Windows, one from a temporary folder would stay private.
    stand_in = target.with_name(f".{uuid.uuid4().hex}.tmp")
    stand_in.touch(0o600 if exists else 0o666, exist_ok=False)
    try:
        if exists and not _can_stand_in(stand_in, target):
            _overwrite(target, data, stand_in)
            return
        if exists:
            shutil.copystat(target, stand_in)
        _fill(stand_in, data)
        stand_in.replace(target)
    finally:
        stand_in.unlink(missing_ok=True)


def _can_stand_in(stand_in: Path, target: Path) -> bool:
    """A rename would cut the target from its hard links, and give it the stand-in's owner."""
    new, old = stand_in.stat(), target.stat()
    return old.st_nlink <= 1 and (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)


def _overwrite(target: Path, data: bytes, backup: Path) -> None:
    """The target is written in place, while `backup` holds its old content in case of a crash."""
    old = target.read_bytes()
    _fill(backup, old)
    try:
        _fill(target, data)
    except BaseException:
        try:
            _fill(target, old)
        except OSError as error:
            kept = backup.rename(backup.with_suffix(".old"))
            raise OSError(error.errno, f"{error.strerror}; the old content is kept in {kept}") from None
        raise


def _fill(path: Path, data: bytes) -> None:
    """The file is cut to length last, so that it keeps the room for its old content until then."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def spare_inputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse to write over a file that is being read, under whatever name."""
    files = [Path(name) for name in inputs if name and stamp_of(name)]
    for output in outputs:
        if output and output.exists() and any(map(output.samefile, files)):
            raise InputError(Problem("the output would overwrite its own input", str(output)))
