"""Writing a file whole or not at all, and never over its own input."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ir.files.stamps import stamp_of
from ir.source import InputError, Problem


def write_whole(path: Path, content: str | bytes) -> None:
    """A failure, such as a full disk, leaves the old file as it was."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            fresh = Path(folder, target.name)
            with fresh.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, fresh)
            fresh.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # and not the name of the stand-in


def spare_inputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse to write over a file that is being read, under whatever name."""
    files = [Path(name) for name in inputs if name and stamp_of(name)]
    for output in outputs:
        if output and output.exists() and any(map(output.samefile, files)):
            raise InputError(Problem("the output would overwrite its own input", str(output)))
