"""Has mlir-opt decompose the ops that it cannot lower to loops, and then runs each case with mlir-runner."""

from dataclasses import replace

from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.linalg import table
from tests.kernels.op_cases.mlir import oracle
from tests.kernels.op_cases.programs import without_module

source = oracle.source
ANY = "!transform.any_op"
PACK, UNPACK = '!transform.op<"linalg.pack">', '!transform.op<"linalg.unpack">'


def _types(*ops: str) -> str:
    return ", ".join(f'!transform.op<"{op}">' for op in ops)


PACKING = _types("tensor.pad", "tensor.expand_shape", "linalg.transpose")
UNPACKING = _types("tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice")
WINOGRAD = ", ".join(f'"linalg.winograd_{name}_transform"' for name in ("filter", "input", "output"))
DECOMPOSITION = f"""
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: {ANY}) {{
    %pack = transform.structured.match ops{{["linalg.pack"]}} in %root : ({ANY}) -> {PACK}
    transform.structured.lower_pack %pack : ({PACK}) -> ({PACKING})
    %unpack = transform.structured.match ops{{["linalg.unpack"]}} in %root : ({ANY}) -> {UNPACK}
    transform.structured.lower_unpack %unpack : ({UNPACK}) -> ({UNPACKING})
    %softmax = transform.structured.match ops{{["linalg.softmax"]}} in %root : ({ANY}) -> {ANY}
    transform.structured.decompose_interface %softmax : ({ANY}) -> {ANY}
    %winograd = transform.structured.match ops{{[{WINOGRAD}]}} in %root : ({ANY}) -> {ANY}
    transform.structured.decompose_winograd_op %winograd : ({ANY}) -> {ANY}
    transform.yield
  }}
}}
"""
# An op here may take the same argument as an input and as its output.
LOWERING = [
    each.replace("bufferize-function-boundaries", "bufferize-function-boundaries copy-before-write")
    for each in oracle.LOWERING
]
LOWERING.insert(LOWERING.index("--convert-math-to-libm"), "--math-expand-ops=ops=rsqrt")


def files() -> dict[str, list[Case]]:
    return {"linalg.mlir": answered(table.ROWS, _case)}


def _case(row: Case) -> Case:
    text = without_module(oracle._tool([oracle.OPT, "--mlir-print-local-scope"], row.text))
    passes = ["--transform-interpreter", "--mlir-print-local-scope"]
    decomposed = without_module(oracle._tool([oracle.OPT, *passes], text + DECOMPOSITION))
    return replace(
        row, text=text, results=oracle.results_of(decomposed.partition("module attributes")[0], row.inputs, LOWERING)
    )
