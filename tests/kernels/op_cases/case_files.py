"""Reads and writes files of cases. Each part of a file is a program, under comments that hold its inputs and results."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import ml_dtypes
import numpy as np

FOLDER = Path(__file__).with_name("cases")
COMMENT_MARKS = {".mlir": "//", ".pbtxt": "#"}
DTYPES = {
    "i1": np.dtype(bool),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "complex<f32>": np.dtype(np.complex64),
}
ELEMENT_TYPES = {dtype: element for element, dtype in DTYPES.items()}


@dataclass(frozen=True)
class Case:
    """A program that tests the `ops` that it names. Any other op in it only prepares operands or shows results."""

    ops: list[str]
    text: str
    inputs: list[np.ndarray]
    results: list[np.ndarray] = field(default_factory=list)
    tolerance: float | None = None  # how far a float may be from its result, where that is not a matter of rounding
    note: str = ""


def read(path: Path) -> list[Case]:
    mark = COMMENT_MARKS[path.suffix]
    return [_read_case(part, mark) for part in path.read_text(encoding="utf-8").split(f"\n{mark} -----\n")]


def write(path: Path, header: list[str], cases: list[Case]) -> None:
    mark = COMMENT_MARKS[path.suffix]
    heading = "".join(f"{mark} {line}\n" for line in header)
    parts = f"\n{mark} -----\n".join(_print_case(case, mark) for case in cases)
    path.write_text(f"{heading}\n{parts}\n", encoding="utf-8")


def type_of(array: np.ndarray) -> str:
    """Gives the text that stands inside `tensor<...>`, such as `2x3xf32`."""
    return "x".join([*map(str, array.shape), ELEMENT_TYPES[array.dtype]])


def _read_case(text: str, mark: str) -> Case:
    def values(key: str) -> list[str]:
        return re.findall(rf"^{mark} {key}: (.*)", text, re.MULTILINE)

    (ops,) = values("ops")
    return Case(
        ops=ops.split(),
        text=text,
        inputs=[_read_array(line) for line in values("input")],
        results=[_read_array(line) for line in values("result")],
        tolerance=next(map(float, values("tolerance")), None),
        note=" ".join(values("note")),
    )


def _print_case(case: Case, mark: str) -> str:
    comments = [f"ops: {' '.join(case.ops)}"]
    if case.note:
        comments.append(f"note: {case.note}")
    comments += [f"input: {_print_array(array)}" for array in case.inputs]
    comments += [f"result: {_print_array(array)}" for array in case.results]
    if case.tolerance is not None:
        comments.append(f"tolerance: {case.tolerance}")
    return "".join(f"{mark} {comment}\n" for comment in comments) + case.text.strip()


def _read_array(line: str) -> np.ndarray:
    tensor_type, numbers = line.split(" = ")
    sizes, element = re.fullmatch(r"((?:\d+x)*)(.+)", tensor_type).groups()
    shape = [int(size) for size in sizes.split("x") if size]
    if DTYPES[element].kind == "c":
        return np.array(json.loads(numbers), np.float32).view(np.complex64).reshape(shape)
    return np.array(json.loads(numbers), DTYPES[element]).reshape(shape)


def _print_array(array: np.ndarray) -> str:
    """Prints the numbers as JSON. A complex number is a pair, and a float has the fewest digits that identify it."""
    numbers = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    if numbers.dtype == np.float32:
        numbers = numbers.astype(str).astype(float)
    text = re.sub(r"(?<!-0)\.0\b", "", json.dumps(numbers.tolist()))
    return f"{type_of(array)} = {text}"
