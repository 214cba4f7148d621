"""Lists the built-in packs of rules. Each is one file here, whose first line says what it does."""

from pathlib import Path
from typing import NamedTuple

from ir import plugins


class Pack(NamedTuple):
    """A Pack is a Python or TableGen file of rules that comes with the app."""

    file: Path

    @property
    def summary(self) -> str:
        """Reads the file's first line. Importing the file for it would import NumPy."""
        return self.file.read_text(encoding="utf-8").partition("\n")[0].strip('"/ .')


_FILES = (file for file in Path(__file__).parent.iterdir() if file.suffix in (".py", ".td") and file.stem != "__init__")
PACKS = {file.stem.replace("_", "-"): Pack(file) for file in sorted(_FILES)}


def is_pack(name: str) -> bool:
    return name in PACKS or name in plugins.entry_points("packs")


def pack_summaries() -> dict[str, str]:
    """Returns a line on each built-in pack, and then on each that a plug-in adds, which it does not import."""
    summaries = {name: pack.summary for name, pack in PACKS.items()}
    for name, entry in plugins.entry_points("packs").items():
        summaries.setdefault(name, f"From the plug-in {entry.package}")
    return summaries
