"""Reads the file formats that plug-ins add. Each converts a file, chosen by its suffix, to a format that we read."""

from pathlib import Path

from ir import plugins
from ir.files.formats import SUFFIXES
from ir.text.buffers import Buffer, read_bytes
from ir.text.source import InputError, Problem

_OURS = (*SUFFIXES, ".td", ".inc", ".py", ".ipynb", ".gz")


def converters() -> dict[str, plugins.EntryPoint]:
    """Returns the plug-ins' converters by suffix, such as `.onnx`. None can take over a suffix of ours."""
    entries = {f".{name.lower()}": entry for name, entry in plugins.entry_points("formats").items()}
    return {suffix: entry for suffix, entry in entries.items() if suffix not in _OURS and suffix.count(".") == 1}


def all_suffixes() -> list[str]:
    return sorted([*SUFFIXES, *converters()])


def read_content(path: str | Path) -> Buffer:
    """Returns a file's bytes, or what a plug-in converts the file to."""
    suffix = Path(path).suffix.lower()
    entry = None if suffix in _OURS else converters().get(suffix)
    if entry is None or not Path(path).is_file():
        return read_bytes(path)
    try:
        convert = entry.load(plugins.as_function)
    except InputError as error:
        raise InputError(Problem(error.problem.message, str(path))) from None
    try:
        content = convert(Path(path))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(Problem(entry.problem(f"cannot convert it: {error!r}").message, str(path))) from None
    if not isinstance(content, str | bytes):
        finding = f"returned {type(content).__name__}, and not text or bytes"
        raise InputError(Problem(entry.problem(finding).message, str(path)))
    return content.encode(errors="replace") if isinstance(content, str) else content
