"""Runs a tool such as `mlir-opt` for its dumps. Only a command that the user gives is run, and never by a shell."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from explorer import command_words
from ir.files.modules import Modules
from ir.files.splitting import Part, dumps_in
from ir.module import Module
from ir.text.decoding import normalized
from ir.text.source import InputError, Problem, Source
from kernels.runtime import reaper

INPUT = "The input"
_DUMP_FLAGS = ["--mlir-disable-threading", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "-o", os.devnull]
_RUN_LINE = re.compile(r"//\s*RUN:(.*)")
_FOR_LIT_ONLY = re.compile(r"%s|\d?[<>].*|--?(split-input-file|verify-diagnostics).*")


def offered_command(source: Source) -> str:
    """Returns the first `RUN:` line that calls a tool named like `mlir-opt`, up to its pipe. The user confirms it."""
    script = "\n".join(_RUN_LINE.findall(source.text))
    for line in script.replace("\\\n", " ").splitlines():  # A backslash continues a line.
        with suppress(ValueError):
            words = shlex.split(line.partition("|")[0])
            if words and re.fullmatch(r"[\w-]*opt(-\d+)?", words[0]):
                return shlex.join(word for word in words if not _FOR_LIT_ONLY.fullmatch(word))
    return ""


def run_pipeline(
    module: Module, command: str | Sequence[str], is_stopped: Callable[[], bool] = lambda: False
) -> tuple[Modules, list[Problem]]:
    """Runs a command on a module. Returns the module and its dumps, with the tool's error if it failed after a dump."""
    words = command_words.split(command) if isinstance(command, str) else list(command)
    if not words:
        raise InputError(Problem("expected a command, such as: mlir-opt --canonicalize"))
    text = module.to_text(generic=not module.syntax.is_mlir)
    status, log = _run_tool([*words, *_DUMP_FLAGS], text, is_stopped)
    dumps = dumps_in(Source(log, f"<{words[0]}>"))
    diagnostic = next((line for line in log.splitlines() if "error" in line), log.strip().partition("\n")[0])
    failure = Problem(f"it ended with status {status}: {diagnostic}" if status else "it ran no pass", words[0])
    if not dumps:
        raise InputError(failure)
    parts = [Part(INPUT, lambda: Source(text, "<input>")), *dumps]
    modules = Modules(parts, f"<{words[0]}>", "\n", are_dumps=True, dialects=module.dialects)
    return modules, [failure] if status else []


def _run_tool(words: list[str], text: str, is_stopped: Callable[[], bool]) -> tuple[int, str]:
    """Runs a command with a text as its standard input, and returns its exit status and its standard error."""
    import psutil

    try:
        process = psutil.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    except OSError as error:
        raise InputError(Problem(f"it cannot be started: {error.strerror}", words[0])) from None
    reaper.watch(process.pid)
    with process, ThreadPoolExecutor(1) as executor:
        communication = executor.submit(process.communicate, text.encode(errors="replace"))
        try:
            while wait([communication], timeout=0.1).not_done:
                if is_stopped():
                    raise InputError(Problem("it was cancelled", words[0]))
        finally:
            reaper.kill_tree(process)
    _, stderr = communication.result()
    return process.returncode, normalized(stderr.decode(errors="replace"))
