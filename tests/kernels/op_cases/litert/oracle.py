"""Exports each case to a flatbuffer with LiteRT's converter, and runs that on LiteRT's reference kernels."""

from dataclasses import replace
from importlib.metadata import version

import flatbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType

from benchmarks.mutations import litert_oracle
from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.litert import builtins
from tests.kernels.op_cases.programs import without_module


def source() -> str:
    return f"the reference kernels of LiteRT {version('ai-edge-litert')}"


def files() -> dict[str, list[Case]]:
    return {"tfl.mlir": answered(builtins.ROWS, _case)}


def _case(row: Case) -> Case:
    if row.ops == ["tfl.l2_pool_2d"]:
        return _l2_pool_case(row)
    text = litert_oracle.printed(row.text)
    if row.ops == ["tfl.local_response_normalization"]:
        return _normalization_case(row, text)
    return replace(row, text=without_module(text), results=litert_oracle.runner(text)(row.inputs))


def _normalization_case(row: Case, text: str) -> Case:
    run = litert_oracle.model_runner(litert_oracle.exported(text), OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    note = "The default kernel gave this. The reference one stops its window a channel short of the op's description."
    return replace(row, text=without_module(text), results=run(row.inputs), note=note)


def _l2_pool_case(row: Case) -> Case:
    """LiteRT has this kernel but its converter lacks the op, so an average pool is exported and its opcode changed."""
    text = litert_oracle.printed(row.text.replace("l2_pool_2d", "average_pool_2d"))
    model = schema.ModelT.InitFromPackedBuf(litert_oracle.exported(text))
    (code,) = model.operatorCodes
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.L2_POOL_2D
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    results = litert_oracle.model_runner(bytes(builder.Output()))(row.inputs)
    return replace(row, text=without_module(text).replace("average_pool_2d", "l2_pool_2d"), results=results)
