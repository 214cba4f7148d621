"""Restates the versions of a program with the normalizer that their ops name, before they are run or compared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ir.core import Op, Value
from ir.dialects.hooks import Hook, hook
from ir.module import Module, number_ops
from ir.text.source import InputError
from kernels.primitives.dtypes import Unsupported


@dataclass(frozen=True)
class Program:
    """A Program is a module with the name of its entry point. A normalizer edits only a `copy` of one."""

    module: Module
    name: str

    @property
    def entry(self) -> Op:
        return self.module.functions()[self.name]

    def copy(self) -> Program:
        return Program(self.module.clone(), self.name)

    def settle(self) -> None:
        """Makes an edited module like one that was read, so that it can be run."""
        number_ops(self.module.op)
        for op in self.module.walk():
            op.definition = self.module.lookup(op.name)


class Case(NamedTuple):
    """A Case is the versions of a program as they are restated. If it fixes any choice, `condition` says which."""

    programs: Sequence[Program]
    condition: str = ""


Normalizer = Callable[[Sequence[Program]], Iterable[Case]]


def normalizer(op_names: str) -> Callable[[Normalizer], Hook]:
    """Makes a function restate each program that holds one of some ops. A name may hold a `*`.

    The function takes one program for a run, or two versions of it for a check, and yields one or more cases.
    It raises `Unsupported`, with the reason, for what it cannot restate.
    """
    return hook("normalizer", op_names)


def cases_of(programs: Sequence[Program]) -> Iterator[Case]:
    """Yields the cases to run. Programs that no normalizer claims are their own only case."""
    normalizers = {op.definition.normalizer for program in programs for op in program.module.walk()}
    normalize = next(filter(None, normalizers), None)
    if normalize is None or any(program.name not in program.module.functions() for program in programs):
        yield Case(programs)
        return
    # A file that is loaded once for each version gives two functions with equal code.
    if len({getattr(each, "__code__", each) for each in normalizers if each}) > 1:
        raise Unsupported("its ops have different normalizers")
    try:
        for case in normalize(programs):
            for program in case.programs:
                program.settle()
            yield case
    except (InputError, MemoryError, Unsupported):
        raise
    except Exception as error:
        if type(error).__module__.startswith("kernels."):  # One of ours may cancel the job.
            raise
        raise Unsupported(f"its normalizer raised {error!r}") from None


def written_op(op: Op, module: Module) -> Op:
    """Returns the op of a module that an op of its restatement is a copy of, or was made for."""
    return next((each for each in module.walk() if (each.start, each.end) == (op.start, op.end)), module.op)


def written_value(value: Value, module: Module) -> Value | None:
    """Returns the value of a module that one of its restatement stands for, if there is one."""
    op = written_op(value.owner, module) if value.owner else module.op
    values = [*op.results, *(argument for block in op.blocks() for argument in block.arguments)]
    return next((each for each in values if each.name == value.name), None)


def normalized(module: Module, entry: str) -> Module:
    """Returns a module as it is run. A run makes no choice for its user, so it takes only a case with no condition."""
    program = Program(module, entry)
    try:
        case = next(cases_of([program]))
        if case.condition:
            raise Unsupported(f"it runs only in a check, which chooses {case.condition}")
    except Unsupported as error:
        raise module.error(program.entry, f"@{entry} cannot run: {error}") from None
    return case.programs[0].module
