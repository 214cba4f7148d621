"""Reads and writes the arrays that a user types in, loads or saves."""

import io
import json
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from ir.files.writing import write_atomically
from ir.text.source import InputError, Problem
from kernels.primitives.dtypes import Array
from kernels.primitives.scalars import convert, working_type


def load_named(path: str | Path) -> dict[str, Array]:
    """Loads the arrays of an `.npz` file, or that of an `.npy` file under the name ""."""
    try:
        with Path(path).open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (BadZipFile, EOFError, ValueError) as error:
        raise InputError(Problem(f"it is not a NumPy file of numbers: {error}", str(path))) from None


def read_input(name: str, text: str) -> Array:
    """Reads an input from numbers in JSON's syntax, an `.npy` file, or an `.npz` file that holds `name`."""
    if text.lower().endswith((".npy", ".npz")):
        arrays = load_named(Path(text).expanduser())
        for key in ("", name, name.lstrip("%")):
            if key in arrays:
                return arrays[key]
        raise InputError(Problem(f"it has no array named {name.lstrip('%')}, only: {', '.join(arrays)}", text))
    try:
        return np.array(json.loads(text))
    except (RecursionError, ValueError):
        raise InputError(
            Problem(f"the input {name} must be numbers, such as [[1, 2], [3, NaN]], or an .npy or .npz file")
        ) from None


def read_options(options: Iterable[str]) -> dict[str, Array]:
    """Reads inputs from options, each of which is `NAME=TEXT` or an `.npz` file whose arrays are all inputs."""
    arrays: dict[str, Array] = {}
    for option in options:
        name, _, text = option.partition("=")
        if text and not Path(option[:255]).is_file():
            arrays[name] = read_input(name, text)
        else:
            arrays |= load_named(option)
    return arrays


def save_named(path: Path, arrays: Iterable[tuple[str, Array]]) -> None:
    """Saves an `.npz` file. A repeated name is numbered, and a type that the format lacks is widened with no loss."""
    with ZipFile(data := io.BytesIO(), "w") as archive:
        for number, (name, array) in enumerate(arrays):
            member = name.lstrip("%")
            if f"{member}.npy" in archive.NameToInfo:
                member += f"#{number}"
            with archive.open(f"{member}.npy", "w", force_zip64=True) as file:
                np.save(file, array if hasattr(np, array.dtype.name) else convert(array, working_type(array.dtype)))
    write_atomically(path, data.getvalue())
