"""Cells that repeat what the user did in the window. Every name in them is a Python literal, so it stays text."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

import samples
from explorer.naming import keys_of
from explorer.rewriting.packs import PACKS
from explorer.session.document import Document
from explorer.session.runs import Runs
from ir.core import Op
from ir.files.decoding import read_source
from ir.text.source import InputError, Problem


def cells_for(
    document: Document, selection: Collection[Op], runs: Runs, folder: Path | None, is_far: bool
) -> list[str]:
    """For the model lane. Text that is in no file, or whose file a far kernel cannot see, gets a cell of its own."""
    if not (storage := document.storage):
        raise InputError(Problem("a diff cannot be added; add one of its two sides", severity="warning"))
    cells, lines, trace = [], ["import explorer", ""], document.steps.trace
    if storage.draft is None and not is_far and Path(storage.modules.name).exists():
        lines.append(f"module = explorer.load({_path(storage.modules.name, folder)})[{storage.part}]")
    else:
        cells.append(f"%%{document.module.syntax.name} module\n{storage.text}")
    if trace:
        rulebook, origins = document.rulebook, []
        for number, origin in enumerate(rulebook.origins, 1):
            source = rulebook.texts.get(origin) or (read_source(origin) if is_far and origin.endswith(".td") else None)
            if source:
                cells.append(f"%%rules rules_{number}\n{source.text}")
            origins.append(f"*rules_{number}" if source else _path(origin, folder))
        folders = ", ".join(_path(str(path), folder) for path in rulebook.include_dirs)
        lines.append(f"rules = explorer.load_rules([{', '.join(origins)}]{f', [{folders}]' * bool(folders)})")
        order = f"check={document.steps.checks}, top_down={trace.top_down}"
        lines.append(f"trace = explorer.rewrite(module, rules, {order}, steps=0)")
        lines += [f"trace.{method}({', '.join(map(repr, arguments))})" for method, arguments in trace.moves()]
    lines += _ending(document, selection, runs, "trace.module" if trace else "module")
    return [*(["import explorer"] if cells else []), *cells, "\n".join(lines[2 * bool(cells) :])]


def _ending(document: Document, selection: Collection[Op], runs: Runs, module: str) -> Iterator[str]:
    result, request = runs.result, runs.request
    keys = keys_of(document.module, request.ops if request else selection).values()
    if keys:
        yield f"ops = explorer.select({module}, {', '.join(map(repr, keys))})"
    if result and request:
        options: dict[str, object] = {
            "ops": keys and "ops",
            "with_feeders": keys and not request.with_feeders and "False",
        }
        options |= {
            "inputs": (inputs := _used(runs)) and repr(inputs),
            "device": repr(result.device.kind),
            "fuse": result.is_fused and "True",
            "skip_unsupported": bool(result.skipped) and "True",
        }
        given = "".join(f", {name}={value}" for name, value in options.items() if value)
        yield f"result = explorer.prepare({module}{given}).measure()"
    shown = "result" if result and request else module.removesuffix(".module")
    yield f"explorer.show({shown}{', ops' * bool(keys)})"


def _used(runs: Runs) -> dict[str, str]:
    names = runs.program.given_names if runs.program else []
    return {name: text for name, text in (runs.request.typed_inputs if runs.request else {}).items() if name in names}


def _path(name: str, folder: Path | None) -> str:
    """One that holds on a colleague's machine, where it can."""
    path = Path(name).absolute()
    if name in PACKS:
        return repr(name)
    if path.is_relative_to(samples.FOLDER):
        return f"explorer.sample({path.relative_to(samples.FOLDER).as_posix()!r})"
    return repr((path.relative_to(folder) if folder and path.is_relative_to(folder) else path).as_posix())
