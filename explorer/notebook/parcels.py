"""Modules, traces and runs as JSON, between a kernel and the window. The window runs nothing that a kernel sends."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import explorer
from explorer.naming import keys_of
from explorer.rewriting.packs import PACKS
from ir.core import Op
from ir.files.modules import read_module
from ir.module import Module
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.rewriting.trace import Trace
    from explorer.running.result import Result
    from kernels.runtime.preview import Preview

MARK = "ir-explorer:"  # of the window's requests, and of the questions that a cell puts to it
MORE = "+"  # It starts each piece of an answer but the last, and is the question that asks for the next.
PIECE = 1 << 19  # So many characters stay under a Jupyter server's 10 MiB for a message, however they are escaped.
_MOST_DUMPED = 64 << 20  # characters

Parcel = dict[str, Any]


def packer_of(shown: object) -> Callable[[Any, Collection[Op]], Parcel]:
    packers = {"Module": of_module, "Trace": _of_trace, "Result": _of_result}
    if (kind := type(shown).__name__) not in packers:
        raise InputError(Problem(f"expected a module, a trace or a run's result, not {kind}"))
    return packers[kind]  # type: ignore[return-value]


def of_module(module: Module, selection: Collection[Op]) -> Parcel:
    keys = list(keys_of(module, set(selection)).values())
    return {"name": Path(module.source.name).name, "text": module.to_text(), "selection": keys}


def module_of(parcel: Parcel) -> Module:
    return read_module(Source(parcel["text"], parcel["name"]), salvage=True)


def _of_trace(trace: Trace, selection: Collection[Op]) -> Parcel:
    """As its rules and its moves, if those alone give the same steps. Otherwise, as the text after each step."""
    parcel, taken = of_module(trace.module, selection), trace.steps[: trace.position]
    read = dict.fromkeys(rule.place.source for rule in trace.rules if rule.record)
    included = {inner for source in read for inner in _included_by(source)}
    patterns = [_of_patterns(source) for source in read if source not in included]
    packs = [name for name in PACKS if set(explorer.load_rules(name)) <= set(trace.rules)]
    plan = {"moves": trace.moves(), "top_down": trace.top_down, "checks": trace.checks, "packs": packs}
    with trace.visiting():
        trace.go_to(0)
        first = parcel | {"text": trace.module.to_text()}
        with suppress(InputError):
            rules = explorer.load_rules([*patterns_of(patterns), *packs])
            again = explorer.rewrite(module_of(first), rules, False, trace.top_down, 0)
            again.repeat(plan["moves"])  # type: ignore[arg-type]
            if [step.rule for step in again.steps] == [step.rule for step in taken]:
                return first | plan | {"rules": patterns}
        dumps, room = [("as read", first["text"])], _MOST_DUMPED // (len(first["text"]) + 1)
        differing = [number for number, step in enumerate(taken, 1) if step.verdict == "differs"][: room // 2]
        few = sorted({*differing, *(number - 1 for number in differing), len(taken)} - {0})
        for number in range(1, len(taken) + 1) if len(taken) <= room else few:
            trace.go_to(number)
            dumps.append((f"{number}. {taken[number - 1].rule}: {taken[number - 1].verdict}", trace.module.to_text()))
    return {"name": parcel["name"], "dumps": dumps}


def _included_by(source: Source) -> Iterator[Source]:
    for inner in source.includes.values():
        yield inner
        yield from _included_by(inner)


def _of_patterns(source: Source) -> tuple[str, str, Parcel]:
    """TableGen travels with all that it includes, since the window reads no file for a kernel."""
    return source.name, source.text, {name: _of_patterns(inner) for name, inner in source.includes.items()}


def patterns_of(sent: Iterable[Sequence[Any]]) -> list[Source]:
    """Each is named as TableGen, whatever its own name says, since a file of Python would be run."""
    numbers = count(1)

    def sealed(name: str, text: str, includes: Mapping[str, Any] = {}) -> Source:
        title = f"<{next(numbers)}> {Path(label(name)).stem}.td"
        return Source(text, title, includes={key: sealed(*inner) for key, inner in includes.items()}, is_sealed=True)

    return [sealed(*each) for each in sent]


def label(name: str) -> str:
    """The window takes a text's name for its file's path, so a name from a kernel must lead to no folder."""
    return re.split(r"[/\\]", name)[-1]


def _of_result(result: Result, selection: Collection[Op]) -> Parcel:
    """Ops go by their places in a walk of the module, and the outputs only as previews."""
    from kernels.runtime.preview import Preview

    places = {op: number for number, op in enumerate(result.module.walk())}
    if any(timing.op not in places for timing in result.timings):
        raise InputError(Problem("the module has been rewritten since this run"))
    sources = {source: number for number, source in enumerate({timing.source for timing in result.timings})}
    timings = [
        vars(t)
        | {"op": places[t.op], "source": sources[t.source]}
        | {name: [places[op] for op in getattr(t, name) if op in places] for name in ("fused", "callers")}
        for t in result.timings
    ]
    outputs = {name: Preview.of(array) for name, array in zip(result.names, result.outputs, strict=True)}
    ends = {v: outputs[v.name] for t in result.timings if not t.callers for v in t.op.results if v.name in outputs}
    previews = [
        (places[op], op.results.index(value), _of_preview(preview))
        for value, preview in (ends | result.previews).items()
        if (op := value.producer) in places and op
    ]
    device = result.device.name, result.device.kind, result.device.platform, result.device.roofline()
    run = {"timings": timings, "sources": list(sources), "previews": previews, "device": device}
    run |= {"costs": result.costs, "repeats": result.repeats, "is_fused": result.is_fused}
    return of_module(result.module, selection) | {"run": run}


def result_of(run: Parcel, module: Module) -> Result:
    from explorer.running.result import Costs, Result, Timing
    from kernels.devices import Device
    from kernels.runtime.execution import Roofline

    ops, (name, kind, platform, limits) = list(module.walk()), run["device"]
    device = Device(name, kind, platform, limits=limits and Roofline(*limits))
    result = Result(module, [], [], device, [], [], {}, run["is_fused"])
    result.costs, result.repeats, result.values = Costs(*run["costs"]), run["repeats"], {}
    result.previews = {ops[op].results[number]: _preview_of(data) for op, number, data in run["previews"]}
    result.timings = [
        replace(
            Timing(**data),
            op=ops[data["op"]],
            source=run["sources"][data["source"]],
            fused=tuple(ops[k] for k in data["fused"]),
            callers=tuple(ops[k] for k in data["callers"]),
        )
        for data in run["timings"]
    ]
    return result


def _of_preview(preview: Preview) -> Parcel:
    corner = preview.corner.shape, b64encode(preview.corner.tobytes()).decode()
    return vars(preview) | {"dtype": preview.dtype.name, "corner": corner}


def _preview_of(data: Parcel) -> Preview:
    import ml_dtypes  # noqa: F401  (gives NumPy the names of the narrow types)
    import numpy as np

    from kernels.runtime.preview import Preview

    dtype, (shape, content) = np.dtype(data["dtype"]), data["corner"]
    corner = np.frombuffer(b64decode(content), dtype).reshape(shape)
    return replace(Preview(**data), dtype=dtype, corner=corner, shape=tuple(data["shape"]))
