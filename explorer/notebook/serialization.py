"""Serializes modules, traces and runs as JSON, between a kernel and the window, which runs nothing that it is sent."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.configuration import installed_dialects
from explorer.naming import keys_of
from explorer.rewriting.packs import PACKS
from ir.core import Op
from ir.dialects.registry import Extension, extended
from ir.files.modules import read_module
from ir.module import Module
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.rewriting.trace import Step, Trace
    from explorer.running.result import Result
    from kernels.runtime.preview import Preview

_MOST_DUMPED = 64 << 20  # characters

Payload = dict[str, Any]


def serializer_for(shown: object) -> Callable[[Any, Collection[Op]], Payload]:
    serializers = {"Module": serialize_module, "Trace": _serialize_trace, "Result": _serialize_result}
    if (kind := type(shown).__name__) not in serializers:
        raise InputError(Problem(f"expected a module, a trace or a run's result, not {kind}"))
    return serializers[kind]  # type: ignore[return-value]


def serialize_module(module: Module, selection: Collection[Op]) -> Payload:
    keys = list(keys_of(module, set(selection)).values())
    return {"name": Path(module.source.name).name, "text": _portable_text(module), "selection": keys}


def _portable_text(module: Module, shared: Sequence[Extension] = ()) -> str:
    """Returns a text that reads to the same ops on the other side, which has only the plug-ins and what is `shared`."""
    theirs = extended([*installed_dialects(), *shared])
    ops = module.walk() if module.dialects and module.syntax.is_mlir else ()
    return module.to_text(generic=any(op.definition.spec and not theirs(op.name).spec for op in ops))


def _uses_own_meanings(module: Module) -> bool:
    """Says whether its ops have meanings that the other side lacks, and so its verdicts could not be had there."""
    theirs = extended(installed_dialects())
    return any(op.definition.meaning and not theirs(op.name).meaning for op in module.walk())


def deserialize_module(payload: Payload) -> Module:
    return read_module(Source(payload["text"], payload["name"]), recover=True, dialects=installed_dialects())


def _serialize_trace(trace: Trace, selection: Collection[Op]) -> Payload:
    """Sends its rules and its moves, if those alone give the same steps, and otherwise the text after each step."""
    from explorer.rewriting.loading import load_rules
    from explorer.rewriting.opaque_ops import extensions_of
    from explorer.rewriting.trace import rewrite

    payload, taken, moves = serialize_module(trace.module, selection), trace.steps[: trace.position], trace.moves()
    sources = dict.fromkeys(rule.place.source for rule in trace.rules if rule.record)
    included = {inner for source in sources for inner in _included_by(source)}
    patterns = [_serialize_patterns(source) for source in sources if source not in included]
    packs = [name for name in PACKS if set(load_rules(name)) <= set(trace.rules)]
    plan = {"moves": moves, "top_down": trace.top_down, "checks": trace.checks, "packs": packs, "rules": patterns}
    with trace.visiting():
        trace.go_to(0)
        needs_dumps = _uses_own_meanings(trace.module) and any(step.verdict != "unchecked" for step in taken)
        with suppress(InputError):
            rules = load_rules([*deserialize_patterns(patterns), *packs])
            first = payload | {"text": _portable_text(trace.module, extensions_of(rules))}
            replayed = rewrite(deserialize_module(first), rules, False, trace.top_down, 0)
            replayed.repeat(moves)
            if not needs_dumps and [step.rule for step in replayed.steps] == [step.rule for step in taken]:
                return first | plan
        dumps = [("as read", _portable_text(trace.module))]
        for number in _steps_to_dump(taken, room=_MOST_DUMPED // (len(dumps[0][1]) + 1)):
            trace.go_to(number)
            step = taken[number - 1]
            dumps.append((f"{number}. {step.rule}: {step.verdict}", _portable_text(trace.module)))
    return {"name": payload["name"], "dumps": dumps}


def _steps_to_dump(taken: Sequence[Step], room: int) -> Sequence[int]:
    """Returns every step's number or, if they are too many, the last and those on either side of a difference."""
    if len(taken) <= room:
        return range(1, len(taken) + 1)
    differing = [number for number, step in enumerate(taken, 1) if step.verdict == "differs"][: room // 2]
    return sorted({*differing, *(number - 1 for number in differing), len(taken)} - {0})


def _included_by(source: Source) -> Iterator[Source]:
    for inner in source.includes.values():
        yield inner
        yield from _included_by(inner)


def _serialize_patterns(source: Source) -> tuple[str, str, Payload]:
    """Sends TableGen with all that it includes, since the window reads no file for a kernel."""
    return source.name, source.text, {name: _serialize_patterns(inner) for name, inner in source.includes.items()}


def deserialize_patterns(sent: Iterable[Sequence[Any]]) -> list[Source]:
    """Names each source as TableGen, whatever its own name says, since a file of Python would be run."""
    numbers = count(1)

    def sealed(name: str, text: str, includes: Mapping[str, Any] = {}) -> Source:
        title = f"<{next(numbers)}> {Path(base_name(name)).stem}.td"
        return Source(text, title, includes={key: sealed(*inner) for key, inner in includes.items()}, is_sealed=True)

    return [sealed(*each) for each in sent]


def base_name(name: str) -> str:
    """Drops the folders from a name that a kernel sent, since the window takes a text's name for its file's path."""
    return re.split(r"[/\\]", name)[-1]


def _serialize_result(result: Result, selection: Collection[Op]) -> Payload:
    """Sends ops as their indices in a walk of the module, and the outputs only as previews."""
    from kernels.runtime.preview import Preview

    indices = {op: number for number, op in enumerate(result.module.walk())}
    if any(timing.op not in indices for timing in result.timings):
        raise InputError(Problem("the module has been rewritten since this run"))
    sources = {source: number for number, source in enumerate({timing.source for timing in result.timings})}
    timings = [
        vars(t)
        | {"op": indices[t.op], "source": sources[t.source]}
        | {name: [indices[op] for op in getattr(t, name) if op in indices] for name in ("fused", "callers")}
        for t in result.timings
    ]
    outputs = {name: Preview.of(array) for name, array in zip(result.names, result.outputs, strict=True)}
    ends = {v: outputs[v.name] for t in result.timings if not t.callers for v in t.op.results if v.name in outputs}
    previews = [
        (indices[op], op.results.index(value), _serialize_preview(preview))
        for value, preview in (ends | result.previews).items()
        if (op := value.producer) and op in indices
    ]
    device = result.device.name, result.device.kind, result.device.platform, result.device.roofline()
    run = {"timings": timings, "sources": list(sources), "previews": previews, "device": device}
    run |= {"costs": result.costs, "repeats": result.repeats, "is_fused": result.is_fused}
    return serialize_module(result.module, selection) | {"run": run}


def deserialize_result(run: Payload, module: Module) -> Result:
    from explorer.running.result import Result
    from explorer.timing.profile import Costs, Timing
    from kernels.devices import Device
    from kernels.runtime.execution import Roofline

    ops, (name, kind, platform, limits) = list(module.walk()), run["device"]
    device = Device(name, kind, platform, limits=Roofline(*limits) if limits else None)
    result = Result(module, [], [], device, [], [], {}, run["is_fused"])
    previews = {ops[op].results[number]: _deserialize_preview(data) for op, number, data in run["previews"]}
    timings = [
        replace(
            Timing(**data),
            op=ops[data["op"]],
            source=run["sources"][data["source"]],
            fused=tuple(ops[k] for k in data["fused"]),
            callers=tuple(ops[k] for k in data["callers"]),
        )
        for data in run["timings"]
    ]
    result.set_summary(timings, previews, Costs(*run["costs"]), run["repeats"])
    return result


def _serialize_preview(preview: Preview) -> Payload:
    corner = preview.corner.shape, b64encode(preview.corner.tobytes()).decode()
    return vars(preview) | {"dtype": preview.dtype.name, "corner": corner}


def _deserialize_preview(data: Payload) -> Preview:
    import ml_dtypes  # noqa: F401  (It gives NumPy the names of the narrow types.)
    import numpy as np

    from kernels.runtime.preview import Preview

    dtype, (shape, content) = np.dtype(data["dtype"]), data["corner"]
    corner = np.frombuffer(b64decode(content), dtype).reshape(shape)
    return replace(Preview(**data), dtype=dtype, corner=corner, shape=tuple(data["shape"]))
