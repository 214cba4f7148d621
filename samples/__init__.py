"""Small programs and patterns to try the app on. A sample's patterns are in the `.td` file of the same name."""

from pathlib import Path

FOLDER = Path(__file__).parent
FIRST = FOLDER / "scatter_add.mlir"


def programs() -> list[Path]:
    return sorted(path for path in FOLDER.iterdir() if path.suffix in (".mlir", ".pbtxt"))


def logs() -> list[Path]:
    return sorted(FOLDER.glob("*.log"))


def notebooks() -> list[Path]:
    return sorted((FOLDER / "notebooks").glob("*.ipynb"))


def files_of(program: Path) -> list[Path]:
    return [path for path in (program, program.with_suffix(".td")) if path.exists()]


def of_pack(name: str) -> Path:
    return FOLDER / "packs" / f"{name}.mlir"
