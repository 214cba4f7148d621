"""Remembers which entries of project files the user has agreed to, outside any checkout."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from explorer.project.file import Entry, Project


class Question:
    """A Question asks the user to agree to some entries of a project file, as their files are when it is made."""

    def __init__(self, project: Project, entries: Sequence[Entry]) -> None:
        self.digests = frozenset(digest_of(project, entry) for entry in entries)
        lines = [f"{project.file} asks to:"]
        for entry in entries:
            lines.append(f"  run {project.shown(entry)}" if entry.is_python else f"  read {project.shown(entry)}")
        if any(entry.is_python for entry in entries):
            lines.append("Python can do all that you can. You are asked again if it changes.")
        self.text = "\n".join(dict.fromkeys(lines))

    def agree(self) -> None:
        _folder().mkdir(parents=True, exist_ok=True)
        for digest in self.digests:
            (_folder() / digest).touch()


def is_agreed(project: Project, entry: Entry) -> bool:
    return (_folder() / digest_of(project, entry)).exists()


def digest_of(project: Project, entry: Entry) -> str:
    """Covers where the project is too, since the same Python may find other files around it in another checkout."""
    import hashlib

    digest = hashlib.sha256(os.fsencode(f"{project.file}\0{entry.origin}\0"))
    if entry.is_python:
        with suppress(OSError):  # What cannot be read cannot be run either.
            digest.update(Path(entry.origin).read_bytes())
    return digest.hexdigest()


def _folder() -> Path:
    import platformdirs

    return platformdirs.user_config_path("ir-explorer") / "trusted"
