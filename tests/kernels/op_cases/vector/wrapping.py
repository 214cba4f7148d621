"""Wraps lines that compute on vectors and scalars in a function that takes and gives tensors."""

import re

import numpy as np

from tests.kernels.op_cases.case_files import Case, type_of
from tests.kernels.op_cases.programs import program

# mlir-opt 22 cannot lower these ops, or does so wrongly. The oracle runs what the comment at the end of the line says.
RUN_AS = re.compile(r"^(\s*%\S+ = ).* // as (.*)$", re.MULTILINE)


def row(ops: str, body: str, **inputs: np.ndarray) -> Case:
    """Makes a case whose results are the values that `body` names with a leading `r`, and whose types end their lines.

    An input `x` is there as the vector %x, the tensor %x_t, and, if the body names it, the memref %x_m, whose
    final contents are a result too. One with no axes is the scalar %x, and an index if it is an i64.
    """
    before, after, results = [], [], []
    for argument, (name, array) in zip("abcdefghijkl", inputs.items(), strict=False):
        before += _unpacking(f"%{argument}", f"%{name}", array, body)
        if f"%{name}_m" in body:
            shape = type_of(array)
            after.append(
                f"%{name}_after = bufferization.to_tensor %{name}_m restrict : memref<{shape}> to tensor<{shape}>"
            )
            results.append((f"%{name}_after", f"tensor<{shape}>"))
    for name, stated, last in re.findall(
        r"^\s*(%r\w*) = (?:.*// is (\S+)|.* (\S+?)(?: // as .*)?)$", body, re.MULTILINE
    ):
        packed, tensor = _packing(name, stated or last)
        after += packed
        results.append((f"{name}_t" if packed else name, tensor))
    text = "\n".join([*before, re.sub(r" // is .*", "", body), *after])
    numbers = sorted({int(number) for number in re.findall(r"%c(\d+)", text)})
    constants = [f"%c{number} = arith.constant {number} : index" for number in numbers]
    names, types = (", ".join(column) for column in zip(*results, strict=True))
    lines = [line.strip() for line in (*constants, *text.splitlines(), f"return {names} : {types}")]
    return program(ops, "\n".join(f"  {line}" for line in lines if line), *inputs.values())


def _origin(rank: int) -> str:
    return f"[{', '.join(['%c0'] * rank)}]"


def _unpacking(argument: str, name: str, array: np.ndarray, body: str) -> list[str]:
    shape = type_of(array)
    element = shape.rpartition("x")[2]
    if array.ndim == 0 and element == "i64":
        extraction = f"{name}_i = tensor.extract {argument}[] : tensor<i64>"
        return [extraction, f"{name} = arith.index_cast {name}_i : i64 to index"]
    if array.ndim == 0:
        return [f"{name} = tensor.extract {argument}[] : tensor<{shape}>"]
    lines = []
    if f"{name}_t" in body:
        lines.append(f"{name}_t = tensor.cast {argument} : tensor<{shape}> to tensor<{shape}>")
    if f"{name}_m" in body:
        lines.append(f"{name}_m = memref.alloc() : memref<{shape}>")
        lines.append(
            f"bufferization.materialize_in_destination {argument} in writable {name}_m : (tensor<{shape}>, memref<{shape}>) -> ()"
        )
    if re.search(rf"{name}\b", body):
        lines.append(f"{name}_pad = ub.poison : {element}")
        lines.append(
            f"{name} = vector.transfer_read {argument}{_origin(array.ndim)}, {name}_pad : tensor<{shape}>, vector<{shape}>"
        )
    return lines


def _packing(name: str, type: str) -> tuple[list[str], str]:
    if type.startswith("tensor"):
        return [], type
    if not type.startswith("vector"):
        return [f"{name}_t = tensor.from_elements {name} : tensor<{type}>"], f"tensor<{type}>"
    tensor, rank = type.replace("vector", "tensor"), len(re.findall(r"\d+x", type))
    write = f"{name}_t = vector.transfer_write {name}, {name}_e{_origin(rank)} : {type}, {tensor}"
    zero = "0.0" if re.search(r"f\d+>", type) else "0"
    return [f"{name}_e = arith.constant dense<{zero}> : {tensor}", write], tensor


def each(line: str, words: list[str]) -> str:
    """Repeats some lines with each word in the place of `@`."""
    return "\n".join(line.replace("@", word) for word in words)
