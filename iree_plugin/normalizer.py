"""Restates a program that holds IREE's ops in MLIR's own, or says which op stands in the way."""

from collections.abc import Callable, Iterator, Sequence

from explorer.normalizing import Case, Op, Program, Unsupported, normalizer
from iree_plugin.dispatches import dispatch_cases, is_dispatch
from iree_plugin.host import called_functions, restate_host

_AFTER_FLOW = ("hal.command_buffer.", "hal.device.", "stream.", "vm.")  # A host with such ops is past flow.
_RUNTIME = ("hal", "stream", "util", "vm")
_DIALECTS = (*_RUNTIME, "flow", "iree_codegen", "iree_encoding", "iree_tensor_ext")


@normalizer(" ".join(f"{dialect}.*" for dialect in _DIALECTS))
def normalize(programs: Sequence[Program]) -> Iterator[Case]:
    for program in programs:  # This spares the host's many later passes any work.
        _refuse(program, lambda op: op.is_opaque and op.dialect in _RUNTIME)
    if any(is_dispatch(program.entry) for program in programs):
        cases = dispatch_cases(programs)
    else:
        copies = [program.copy() for program in programs]
        restate_host(copies)
        cases = iter([Case(copies)])
    for case in cases:
        for program in case.programs:
            _refuse(program, lambda op: not op.definition.meaning)
        yield case


def _refuse(program: Program, is_unknown: Callable[[Op], bool]) -> None:
    """Refuses IREE's other ops. They order work, share buffers and name devices in ways that a check cannot see."""
    for function in called_functions(program):
        for op in function.walk():
            if op is not function and op.dialect in _DIALECTS and is_unknown(op):
                is_late = any(each.name.startswith(_AFTER_FLOW) for each in function.walk())
                stage = ", and follows the host only as far as flow" if is_late and not is_dispatch(function) else ""
                raise Unsupported(f"the plug-in for IREE cannot run {op.name}{stage}")
