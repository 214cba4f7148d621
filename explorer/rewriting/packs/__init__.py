"""The built-in packs of rules. Each is one file here, whose first line says what it does."""

from pathlib import Path
from typing import NamedTuple


class Pack(NamedTuple):
    file: Path

    @property
    def summary(self) -> str:
        """Without importing it, which would bring NumPy."""
        return self.file.read_text(encoding="utf-8").partition("\n")[0].strip('"/ .')


_FILES = (file for file in Path(__file__).parent.iterdir() if file.suffix in (".py", ".td") and file.stem != "__init__")
PACKS = {file.stem.replace("_", "-"): Pack(file) for file in sorted(_FILES)}
