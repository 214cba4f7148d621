"""Implements the functions of the API that read IR, with its dialects and its project file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from explorer.configuration import Configuration, Options
from ir.dialects.registry import Extension
from ir.files.modules import Modules, read_module
from ir.module import Module
from ir.text.decoding import normalized
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.reducing.reduction import Reduction
    from explorer.rewriting.passes import Timeline
    from ir.dialects.meanings import Meaning
    from ir.rewriting.rules import Rule

Paths = str | Path | Iterable[str | Path]
Dialects: TypeAlias = "str | Path | Meaning | Iterable[str | Path | Meaning]"


def load(
    path: str | Path,
    dialects: Dialects = (),
    include_dirs: Paths = (),
    *,
    use_project: bool = True,
    trust_project: bool = False,
) -> Modules:
    """Returns one module for each `// -----` part or pass dump of a file, or each file of a folder.

    Where there are several, each is read when first used. `dialects` are `.td` files, and `.py` files, which are run.
    """
    options = _options(dialects, include_dirs, uses_project=use_project, trusts_project=trust_project)
    modules = Modules.at(path, _dialects(Configuration(path, options)))
    if len(modules) == 1:
        modules[0]  # It is read now, so that its errors are raised here.
    return modules


def parse(text: object, dialects: Dialects = (), include_dirs: Paths = ()) -> Module:
    """Reads MLIR or GraphDef text, or what has it: `jax.jit(f).lower(x)`, a JAX export, an MLIR module, a GraphDef."""
    source = Source(normalized(_text_of(text)))
    return read_module(source, dialects=_dialects(Configuration(None, _options(dialects, include_dirs))))


def passes(source: str | Path | Module | Modules, pipeline: str | Sequence[str] | None = None) -> Timeline:
    """Returns the timeline of a pass log or a folder of dumps or, with `pipeline`, of that command run on a module.

    For a log that needs dialects, give it what `load` returns.
    """
    from explorer.rewriting.passes import timeline_of

    if isinstance(source, str | Path):
        source = Modules.at(source, _dialects(Configuration(source, Options())))
    return timeline_of(source, pipeline)


def reduce(
    source: str | Path | Module | Modules | Timeline,
    after: str | Path | Module | None = None,
    *,
    pipeline: str | Sequence[str] | None = None,
    test: str | Sequence[str] | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    is_stopped: Callable[[], bool] = lambda: False,
) -> Reduction:
    """Reduces a log, two modules that differ, or a module that `pipeline` miscompiles or that `test` fails on.

    `progress` is given the candidates tried so far and the ops that are left. Raises `InputError` if nothing fails.
    """
    from explorer.reducing import reduction
    from explorer.reducing.commands import Command
    from explorer.rewriting.passes import Timeline

    def one_module(given: str | Path | Module | Modules | Timeline) -> Module:
        modules = load(given) if isinstance(given, str | Path) else given
        if isinstance(modules, Module):
            return modules
        if isinstance(modules, Timeline) or len(modules) != 1:
            raise InputError(Problem("expected one module, but this has several; choose one with --part"))
        return modules[0]

    if sum(each is not None for each in (after, pipeline, test)) > 1:
        raise InputError(Problem("give only one of a second file, --pipeline and --test"))
    if after is not None:
        reduced = reduction.reduce_pair(one_module(source), one_module(after), timeout, progress, is_stopped)
    elif (line := test if pipeline is None else pipeline) is not None:
        module, command = one_module(source), Command(line)
        reduced = reduction.reduce_input(module, command, test is None, timeout, jobs, progress, is_stopped)
    else:
        source = source if isinstance(source, Timeline) else passes(source)
        reduced = reduction.reduce_timeline(source, timeout, progress, is_stopped)
        reduced.inputs = [*reduced.inputs, source.dumps.name]
    return reduced


def project_rules(path: str | Path, include_dirs: Paths = (), *, trust_project: bool = False) -> list[Rule]:
    """Returns the rules that the project file beside or above `path` names."""
    options = _options((), include_dirs, trusts_project=trust_project, needs_rules=True, needs_dialects=False)
    configuration = Configuration(path, options)
    if not configuration.project:
        raise InputError(Problem("there is no ir-explorer.toml beside this or above it", str(path)))
    _report(configuration)
    return configuration.load_rules(configuration.rules)


def _options(dialects: Dialects, include_dirs: Paths, **others: Any) -> Options:
    def listed(given: Any) -> list[Any]:
        return list(dict.fromkeys(given)) if isinstance(given, Iterable) and not isinstance(given, str) else [given]

    origins = listed(dialects)
    return Options(
        dialects=tuple(str(origin) for origin in origins if isinstance(origin, str | Path)),
        meanings=tuple(origin for origin in origins if not isinstance(origin, str | Path)),
        include_dirs=tuple(map(Path, listed(include_dirs))),
        **others,
    )


def _dialects(configuration: Configuration) -> Sequence[Extension]:
    configuration.load_dialects()
    _report(configuration)
    return configuration.dialects


def _report(configuration: Configuration) -> None:
    for problem in configuration.problems("trust_project=True uses it"):
        if problem.severity == "note":
            _log_once(problem)
        else:
            problem.log()
    if configuration.error:
        raise InputError(configuration.error)


@cache
def _log_once(note: Problem) -> None:
    note.log()


def _text_of(holder: Any) -> str:
    if hasattr(holder, "compiler_ir"):  # Only with its locations does JAX's text have names to group by.
        return holder.as_text(debug_info=True)
    if hasattr(holder, "mlir_module"):
        return _text_of(holder.mlir_module() if callable(holder.mlir_module) else holder.mlir_module)
    if hasattr(holder, "operation"):
        return holder.operation.get_asm(enable_debug_info=True)
    if isinstance(holder, Module):
        return holder.to_text()
    if isinstance(holder, str) or hasattr(holder, "SerializeToString"):
        return str(holder)
    raise InputError(Problem(f"expected IR as text, or an object that has it, not {type(holder).__name__}"))
