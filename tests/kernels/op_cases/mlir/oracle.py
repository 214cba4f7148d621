"""Lowers each case to LLVM with mlir-opt, and runs it with mlir-runner under a driver that prints its results' bits."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.mutations import syntax
from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import DTYPES, Case
from tests.kernels.op_cases.mlir import upstream
from tests.kernels.op_cases.programs import without_module

OPT, RUNNER = "mlir-opt-22", "mlir-runner-22"
LOWERING = [
    "--lower-quant-ops",
    "--canonicalize",
    "--convert-shape-to-std",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    "--convert-linalg-to-loops",
    "--arith-expand",
    "--convert-math-to-funcs",
    "--convert-math-to-libm",
    "--convert-scf-to-cf",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
# libm is the more exact for expm1 and log1p, but it or its pass fails on these.
NOT_IN_LIBM = {
    "math.absi",
    "math.copysign",
    "math.ctlz",
    "math.ctpop",
    "math.cttz",
    "math.isfinite",
    "math.isnan",
    "math.rsqrt",
}
# These ops have a custom syntax of their own. A second case in the generic form tells its faults from the definition's.
ALSO_GENERIC = {"arith.addui_extended", "quant.dcast", "quant.qcast"}


def source() -> str:
    version = re.search(r"LLVM version (\S+)", _tool([OPT, "--version"], ""))[1]
    return f"mlir-opt and mlir-runner of LLVM {version}"


def files() -> dict[str, list[Case]]:
    cases = answered(upstream.ROWS, _case)
    generic = [_in_generic_form(case) for case in cases if case.ops[0] in ALSO_GENERIC]
    return {"upstream.mlir": [*cases, *generic]}


def _tool(command: list[str], text: str) -> str:
    finished = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return finished.stdout


def _passes(row: Case) -> list[str]:
    return [each for each in LOWERING if "libm" not in each or NOT_IN_LIBM.isdisjoint(row.ops)]


def _case(row: Case) -> Case:
    text = without_module(_tool([OPT], row.text))
    return replace(row, text=text, results=results_of(text, row.inputs, _passes(row)))


def results_of(text: str, inputs: list[np.ndarray], passes: list[str]) -> list[np.ndarray]:
    """Lowers a program by some passes, and runs its `main`."""
    takes, gives = re.search(r"@main\((.*)\) -> (.*) \{", text).groups()
    argument_types, result_types = re.findall(r"tensor<\w+>", takes), re.findall(r"tensor<\w+>", gives)
    lowered = _tool([OPT, *passes], text + _driver(inputs, argument_types, result_types))
    utilities = next(Path(shutil.which(RUNNER)).resolve().parents[1].glob("lib/libmlir_c_runner_utils.*"))
    printed = _tool([RUNNER, "-e", "driver", "--entry-point-result=void", f"--shared-libs={utilities}"], lowered)
    words = iter(map(int, printed.split()))
    results = []
    for tensor in result_types:
        dtype, shape = DTYPES[syntax.element_of(tensor).replace("index", "i64")], syntax.shape_of(tensor)
        bits = np.array([next(words) for _ in np.ndindex(shape)], f"u{dtype.itemsize}")
        results.append(bits.view(dtype).reshape(shape))
    return results


def _in_generic_form(case: Case) -> Case:
    return replace(case, text=_tool([OPT, "--mlir-print-op-generic"], case.text))


def _driver(inputs: list[np.ndarray], argument_types: list[str], result_types: list[str]) -> str:
    """Writes a function that calls `main` on the inputs, and prints the bits of each element of each result."""
    pairs = list(enumerate(zip(inputs, argument_types, strict=True)))
    lines = [f"%input{number} = arith.constant {syntax.write_dense(x, tensor)}" for number, (x, tensor) in pairs]
    arguments = ", ".join(f"%input{number}" for number, _ in pairs)
    signature = f"({', '.join(argument_types)}) -> ({', '.join(result_types)})"
    lines.append(f"%results:{len(result_types)} = func.call @main({arguments}) : {signature}")
    longest = max((size for tensor in result_types for size in syntax.shape_of(tensor)), default=0)
    lines += [f"%index{index} = arith.constant {index} : index" for index in range(longest)]
    for number, tensor in enumerate(result_types):
        for position, place in enumerate(np.ndindex(syntax.shape_of(tensor))):
            name, indices = f"%element{number}_{position}", ", ".join(f"%index{index}" for index in place)
            lines.append(f"{name} = tensor.extract %results#{number}[{indices}] : {tensor}")
            lines += _printing(name, syntax.element_of(tensor))
    body = "\n".join(lines)
    declarations = "func.func private @printU64(i64)\nfunc.func private @printNewline()"
    return f"\n{declarations}\nfunc.func @driver() {{\n{body}\nreturn\n}}\n"


def _printing(name: str, element: str) -> list[str]:
    lines = []
    if element.startswith("f"):
        lines.append(f"{name}_bits = arith.bitcast {name} : {element} to i{element[1:]}")
        name, element = f"{name}_bits", f"i{element[1:]}"
    if element != "i64":
        widening = "index_castui" if element == "index" else "extui"
        lines.append(f"{name}_wide = arith.{widening} {name} : {element} to i64")
        name = f"{name}_wide"
    return [*lines, f"func.call @printU64({name}) : (i64) -> ()", "func.call @printNewline() : () -> ()"]
