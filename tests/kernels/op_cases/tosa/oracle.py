"""Serializes each case with tosa-translate, and runs it in TOSA's reference model."""

import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from tosa_tools import tosa_reference_model

from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import DTYPES, Case
from tests.kernels.op_cases.programs import without_module
from tests.kernels.op_cases.tosa import table

TOOLS = Path(sys.executable).parent
TARGET = "--tosa-attach-target=specification_version=1.1.draft profiles=pro_int,pro_fp"


class Unpredictable(Exception):
    """A REQUIRE of the specification fails."""


def source() -> str:
    return f"the reference model in tosa-tools {version('tosa-tools')}"


def files() -> dict[str, list[Case]]:
    cases = answered(table.ROWS, _case)
    equivalents = answered([equivalent for _, equivalent in table.BY_EQUIVALENT], _case)
    note = "The reference model ran the same computation in the ops of TOSA 1.0."
    for (row, _), equivalent in zip(table.BY_EQUIVALENT, equivalents, strict=True):
        cases.append(replace(row, results=equivalent.results, note=note))
    return {"tosa.mlir": cases}


def _tool(command: list, text: str) -> str:
    finished = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return finished.stdout


def _case(row: Case) -> Case:
    return replace(row, text=without_module(_tool(["mlir-opt-22"], row.text)), results=results_of(row))


def results_of(row: Case) -> list[np.ndarray]:
    generic = _tool(["mlir-opt-22", "--mlir-print-op-generic"], row.text)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.tosa")
        _tool([TOOLS / "tosa-opt", TARGET, f"--tosa-serialize=tosa-flatbuffer-filename={path}"], generic)
        outputs, status = tosa_reference_model.run(path.read_bytes(), row.inputs, tosa_level="EIGHTK")
    if status != tosa_reference_model.GraphStatus.TOSA_VALID:
        error = Unpredictable if status == tosa_reference_model.GraphStatus.TOSA_UNPREDICTABLE else RuntimeError
        raise error(str(status))
    types = re.findall(r"tensor<((?:\d+x)*)(\w+)>", re.search(r"@main\(.*\) -> (.*) \{", row.text)[1])
    return [
        np.frombuffer(output, DTYPES[element]).reshape([int(n) for n in sizes.split("x")[:-1]])
        for output, (sizes, element) in zip(outputs, types, strict=True)
    ]
