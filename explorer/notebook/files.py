"""Reads and writes `.ipynb` files, and keeps the backups from which unsaved work is recovered."""

import json
import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs

from explorer.notebook.cells import Json
from ir.files.decoding import read_source
from ir.files.writing import write_atomically
from ir.text.source import InputError, Problem


def read(path: Path) -> Json:
    """Reads a notebook, which need not be valid by the schema, since other tools add fields of their own."""
    import nbformat

    source = read_source(path)
    try:
        json.loads(source.text)  # nbformat would not say where the error is.
        content = nbformat.convert(nbformat.reader.reads(source.text), 4)  # type: ignore[no-untyped-call]
        for cell in content["cells"]:
            shape = cell["cell_type"], cell.get("source", ""), cell.get("outputs", [])
            if not all(map(isinstance, shape, (str, str, list))):
                raise TypeError("a cell's type, source or outputs are of the wrong kind")
    except json.JSONDecodeError as error:
        raise source.error(error.pos, f"this is not a notebook's JSON: {error.msg}") from None
    except (nbformat.ValidationError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(Problem(f"this is not a notebook that can be read: {error}", str(path))) from None
    return content


def write(path: Path, content: Json) -> None:
    import nbformat

    text = nbformat.v4.writes(nbformat.from_dict(content))  # type: ignore[no-untyped-call]
    write_atomically(path, f"{text}\n".encode(errors="backslashreplace"))  # A lone surrogate becomes its JSON escape.


class Backup:
    """A Backup's name tells which process keeps it, so one app never takes another's while that is running."""

    def __init__(self) -> None:
        self._path = _folder() / f"{_identity(os.getpid())}_{uuid.uuid4().hex}.json"

    def keep(self, content: Json, path: Path | None, stamp: object) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(
            self._path, json.dumps({"path": str(path) if path else None, "stamp": stamp, "notebook": content})
        )

    def take_over(self, orphan: Path) -> Json | None:
        """Makes an orphaned backup its own and returns its content, or None if another app was quicker."""
        with suppress(FileNotFoundError):
            return json.loads(orphan.rename(self._path).read_bytes())
        return None

    def drop(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def orphans() -> list[Path]:
    """Returns the backups whose app has ended."""
    found = sorted(_folder().glob("*_*.json"))
    return [path for path in found if not path.name.startswith(f"{_identity(path.name.partition('-')[0])}_")]


def _folder() -> Path:
    return platformdirs.user_state_path("ir-explorer") / "unsaved"


def _identity(process: int | str) -> str:
    """Returns a process's id with its start time, since ids are used again, or nothing if it has ended."""
    import psutil

    with suppress(psutil.Error, ValueError):
        if (found := psutil.Process(int(process))).status() != psutil.STATUS_ZOMBIE:
            return f"{process}-{found.create_time():.0f}"
    return ""
