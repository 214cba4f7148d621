"""Writes cells that repeat what the user did in the window. Every name in them is a literal, so it stays text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import samples
from explorer.naming import keys_of
from explorer.rewriting.packs import is_pack
from explorer.session.document import Document
from explorer.session.rewriting.passes import Passes
from ir.files.decoding import read_source
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass
    from explorer.rewriting.trace import Trace


class Recording:
    """A Recording notes the selection and the last run at once, and later writes the cells on the model executor.

    Paths are written relative to `folder`. Text that is in no file, or in a file that a remote kernel cannot see, gets
    a cell of its own.
    """

    def __init__(self, document: Document, folder: Path | None, is_remote: bool) -> None:
        self._document, self._folder, self._is_remote = document, folder, is_remote
        self._selected = set(document.selection.ops)
        self._result, self._program, self._request = document.runs.result, document.runs.program, document.runs.request
        self._text_cells: list[str] = []

    def cells(self) -> list[str]:
        if (passes := self._document.passes) and (view := self._document.pass_view):
            return ["\n".join(["import explorer", "", *self._pass_lines(passes, view.shown)])]
        trace = self._document.model.trace
        lines = list(self._module_lines())
        if trace:
            lines += self._trace_lines(trace)
        lines += self._closing_lines("trace.module" if trace else "module")
        code = "\n".join(lines)
        if self._text_cells:  # Their magics exist only once `explorer` is imported.
            return ["import explorer", *self._text_cells, code]
        return [f"import explorer\n\n{code}"]

    def _pass_lines(self, passes: Passes, shown: Pass) -> Iterator[str]:
        """Yields the lines that list a log's passes, repeat its search, and follow the selection from a pass."""
        from explorer.rewriting.following import places_in

        timeline, view = passes.timeline, self._document.pass_view
        if not (timeline and view) or self._is_remote or not Path(timeline.dumps.name).exists():
            raise InputError(
                Problem("a pass can be added only from a log that the kernel can read", severity="warning")
            )
        yield f"timeline = explorer.passes({self._loading(timeline.dumps.name)})"
        if passes.search_arguments is not None:
            given = (f"{name}={value!r}" for name, value in passes.search_arguments.items() if value)
            yield f"culprit = timeline.first_difference({', '.join(given)})"
        yield f"shown = timeline.every_pass[{timeline.every_pass.index(shown)}]"
        yield "before, after = timeline.sides(shown)"
        after = timeline.sides(shown)[1]
        selected = {view.after.get(op) for op in self._selected}
        keys = keys_of(after, {op for op, place in places_in(after).items() if place in selected}).values()
        if keys:
            yield f"ops = explorer.select(after, {', '.join(map(repr, keys))})"
            yield "trail = timeline.follow(ops, shown)"
        yield "explorer.show(after, ops)" if keys else "explorer.show(after)"

    def _module_lines(self) -> Iterator[str]:
        storage = self._document.storage
        if not storage:
            raise InputError(Problem("a diff cannot be added; add one of its two sides", severity="warning"))
        configuration = self._document.settings.configuration
        if storage.draft is None and not self._is_remote and Path(storage.modules.name).exists():
            yield f"module = {self._loading(storage.modules.name)}[{storage.part}]"
        else:
            self._text_cells.append(f"%%{self._document.model.module.syntax.name} module\n{storage.text}")
            if keywords := self._keywords(configuration.dialect_files, configuration.include_dirs):
                yield f"module = explorer.parse(module, {', '.join(keywords)})"

    def _loading(self, file: str) -> str:
        """Returns the call that reads a file as the window did."""
        options = self._document.settings.options
        arguments = [self._path(file), *self._keywords(options.dialects, options.include_dirs)]
        if not options.uses_project:
            arguments.append("use_project=False")
        return f"explorer.load({', '.join(arguments)})"

    def _keywords(self, dialects: Sequence[str], include_dirs: Sequence[Path]) -> list[str]:
        """Returns the arguments that give these to `load` or `parse`."""
        keywords = [f"dialects={self._paths(dialects)}"] if dialects else []
        if include_dirs and self._document.settings.configuration.dialect_files:
            keywords.append(f"include_dirs={self._paths(include_dirs)}")
        return keywords

    def _paths(self, paths: Sequence[str | Path]) -> str:
        return f"[{', '.join(self._path(str(path)) for path in paths)}]"

    def _trace_lines(self, trace: Trace) -> Iterator[str]:
        rule_set, origins = self._document.rule_set, []
        for number, origin in enumerate(rule_set.origins, 1):
            source = rule_set.texts.get(origin)
            if not source and self._is_remote and origin.endswith(".td"):
                source = read_source(origin)
            if source:
                self._text_cells.append(f"%%rules rules_{number}\n{source.text}")
                origins.append(f"*rules_{number}")
            else:
                origins.append(self._path(origin))
        arguments = f"[{', '.join(origins)}]"
        if include_dirs := self._document.settings.configuration.include_dirs:
            arguments += f", {self._paths(include_dirs)}"
        yield f"rules = explorer.load_rules({arguments})"
        options = f"check={self._document.steps.checks}, top_down={trace.top_down}"
        yield f"trace = explorer.rewrite(module, rules, {options}, steps=0)"
        for method, values in trace.moves():
            yield f"trace.{method}({', '.join(map(repr, values))})"

    def _closing_lines(self, module: str) -> Iterator[str]:
        """Yields the lines that select, run and show, given the expression for the module."""
        ops = self._request.ops if self._request else self._selected
        keys = keys_of(self._document.model.module, ops).values()
        if keys:
            yield f"ops = explorer.select({module}, {', '.join(map(repr, keys))})"
        shown = module.removesuffix(".module")
        if options := list(self._run_options(has_ops=bool(keys))):
            yield f"result = explorer.prepare({module}, {', '.join(options)}).measure()"
            shown = "result"
        yield f"explorer.show({shown}, ops)" if keys else f"explorer.show({shown})"

    def _run_options(self, has_ops: bool) -> Iterator[str]:
        """Yields the arguments of `prepare` that repeat the last run, or none if there was no run."""
        result, request = self._result, self._request
        if not result or not request:
            return
        if has_ops:
            yield "ops=ops"
            if not request.with_feeders:
                yield "with_feeders=False"
        used = self._program.given_names if self._program else []
        if inputs := {name: text for name, text in request.typed_inputs.items() if name in used}:
            yield f"inputs={inputs!r}"
        yield f"device={result.device.kind!r}"
        if result.is_fused:
            yield "fuse=True"
        if result.skipped:
            yield "skip_unsupported=True"

    def _path(self, name: str) -> str:
        """Returns an expression for a path or a pack that also holds on a colleague's machine, where it can."""
        if is_pack(name):
            return repr(name)
        path = Path(name).absolute()
        if path.is_relative_to(samples.FOLDER):
            return f"explorer.sample({path.relative_to(samples.FOLDER).as_posix()!r})"
        if self._folder and path.is_relative_to(self._folder):
            path = path.relative_to(self._folder)
        return repr(path.as_posix())
