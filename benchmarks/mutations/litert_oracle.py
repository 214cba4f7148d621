"""Verifies the tfl dialect with LiteRT's converter, and runs it on LiteRT's reference kernels."""

from collections.abc import Iterator
from contextlib import contextmanager

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from litert_converter import converter_api_ext
from litert_converter.mlir import ir, passmanager

from benchmarks.mutations.evidence import Arrays, Refused, Runner


@contextmanager
def _parsed(text: str) -> Iterator[ir.Module]:
    context = ir.Context()
    converter_api_ext.prepare_mlir_context(context)
    try:
        with context, ir.Location.unknown():
            yield ir.Module.parse(text)
    except (ir.MLIRError, ValueError, RuntimeError) as error:
        raise Refused(error) from error


def printed(text: str, generic: bool = False) -> str:
    """Verifies a module and prints it anew."""
    with _parsed(text) as module:
        return module.operation.get_asm(print_generic_op_form=generic)


def transformed(text: str, pipeline: str) -> str:
    with _parsed(text) as module:
        passmanager.PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
        return str(module)


def converted(text: str) -> str:
    """Runs the converter's whole pipeline on StableHLO, which fuses ops such as softmax and GELU."""
    with _parsed(text) as module:
        config = converter_api_ext.ConvertToTFLConfig()
        converter_api_ext.run_convert_to_tfl_passes(module, passmanager.PassManager(), config)
        return str(module)


def exported(text: str) -> bytes:
    with _parsed(text) as module:
        return converter_api_ext.export_flatbuffer_to_bytes(module.operation)


def runner(text: str) -> Runner:
    return model_runner(exported(text))


def model_runner(model: bytes, kernels: OpResolverType = OpResolverType.BUILTIN_REF) -> Runner:
    try:
        interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        declared = [tuple(slot["shape"]) for slot in interpreter.get_output_details()]
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise Refused(error) from error

    def run(inputs: Arrays) -> Arrays:
        try:
            for slot, array in zip(interpreter.get_input_details(), inputs, strict=True):
                interpreter.set_tensor(slot["index"], array)
            interpreter.invoke()
        except (ValueError, RuntimeError) as error:
            raise Refused(error) from error
        results = [interpreter.get_tensor(slot["index"]) for slot in interpreter.get_output_details()]
        if [result.shape for result in results] != declared:
            raise Refused("the results do not have their declared shapes")
        return results

    return run


# The kernels refuse a division by zero or a bad index by themselves.
strict_runner = replay_runner = runner
