"""Writes a reduced case as a lit test for the user's own tool, with FileCheck lines that capture its SSA names."""

import re
import shlex
from collections.abc import Sequence

from explorer.reducing.changes import Changes
from explorer.reducing.commands import FILE
from explorer.reducing.printing import without_comments
from ir.analysis.constants import is_constant
from ir.mlir.names import NAME
from ir.module import Module

_TOKEN = re.compile(rf"{NAME}|\^\w+|\[\[+|\{{\{{+|[#!][\w$.-]+")
_ALIAS = re.compile(r"^([#!][\w$.-]+) = (.*)$", re.MULTILINE)
_DIRECTIVE = re.compile(r"(RUN|CHECK[A-Z-]*|WRONG[A-Z-]*|END)[:.]")
_KEPT = """\
// The CHECK lines expect these ops to stay as they are, which is right.
// EDIT them if the pass should rewrite the ops in some other way.
"""
_UNKNOWN = """\
// The right output is not known. The WRONG lines match the faulty one, so the second command fails until it changes.
// EDIT them once the pass is fixed: correct them, make them CHECK lines, and delete the second command.
"""
_FAILED = "// This passes once the tool succeeds. EDIT it then, to check the output too.\n"


def pass_flag(name: str) -> str:
    """Returns the option that runs the pass of a dump's header, such as `After CSE (cse)`, or "" if it has none."""
    found = re.search(r"\(([a-z][\w-]*)\)|: ([a-z][\w-]*)(?:\{(.*)\})?|^([a-z][\w-]*)$", name.removeprefix("After "))
    if not found:
        return ""
    return f"--{found[1] or found[2] or found[4]}" + (f"={found[3]}" if found[3] else "")


def lit_test(before: Module, after: Module | None, words: Sequence[str], failure: str) -> str:
    """Returns a test of `before`. `after` is the wrong output, or None if the tool fails."""
    run = f"// RUN: {_command_line(words)}"
    summary = "//\n// " + _DIRECTIVE.sub(r"\1", " ".join(failure.split())) + "\n"
    if len(words) == 1 and after:
        summary += "// EDIT the command: it lacks the flag of the pass.\n"
    body = f"\n{without_comments(before.source.text).strip()}\n"
    if after is None:
        return f"{run}\n{summary}{_FAILED}{body}"
    if "affine_" in before.source.text + after.source.text:
        run += " --mlir-print-local-scope"  # The tool would print an alias for each map.
    changes = Changes(before, after)
    if changes.is_lone and {op.dialect for op in changes.new} <= {op.dialect for op in before.walk()}:
        return f"{run} | FileCheck %s\n{summary}{_KEPT}\n{_directives(before, 'CHECK')}{body}"
    labels = "".join(f"// CHECK-LABEL: @{name}(\n" for name in after.functions())
    runs = f"{run} | FileCheck %s\n{run} | not FileCheck %s --check-prefix=WRONG\n"
    return f"{runs}{summary}{_UNKNOWN}\n{labels}{_directives(after, 'WRONG')}{body}"


def _command_line(words: Sequence[str]) -> str:
    """Returns a command that is given the test's file. Only a tool like `mlir-opt` is known to take it by name."""
    if any(FILE in word for word in words):
        return shlex.join(words)
    if re.search(r"opt(-\d+)?$", words[0]):
        return shlex.join([words[0], FILE, *words[1:]])
    return f"{shlex.join(words)} < {FILE}"


def _directives(module: Module, prefix: str) -> str:
    """Returns lines that match a module's functions, whatever their values are called."""
    text, lines = module.source.text, []
    aliases = dict(_ALIAS.findall(text))
    for name, function in module.functions().items():
        # Tools move constants to the start of a function, in an order of their own.
        constants = [text[op.start : op.end] for op in function.walk() if is_constant(op)]
        _, *body = map(str.strip, without_comments(text[function.start : function.end]).splitlines())
        captured: dict[str, str] = {}
        lines.append(f"{prefix}-LABEL: @{name}(")
        if function.body.arguments:
            arguments = ", ".join(f"{value.name}: {value.type}" for value in function.body.arguments)
            lines.append(f"{prefix}-SAME: {_pattern(arguments, captured, aliases, defines=True)}")
        lines += [f"{prefix}-DAG: {_pattern(line, captured, aliases)}" for line in constants]
        lines += [f"{prefix}: {_pattern(line, captured, aliases)}" for line in body if line and line not in constants]
    return "".join(f"// {line}\n" for line in lines)


def _pattern(line: str, captured: dict[str, str], aliases: dict[str, str], defines: bool = False) -> str:
    def replacement(token: re.Match[str]) -> str:
        text = token[0]
        if text in aliases:
            return _TOKEN.sub(replacement, aliases[text])
        if text[0] in "[{":
            return "{{" + re.escape(text) + "}}"
        if text[0] != "%":
            return "^{{[a-z0-9_]+}}" if text[0] == "^" else text
        # Sibling regions reuse names, so a name is captured anew wherever it is defined.
        rest = line[token.end() :]
        is_definition = re.match(r"(:\d+)?(, %\w+)* = |: ", rest) and (rest[0] != ":" or defines or line[0] in "^%")
        if text in captured and not is_definition:
            return f"%[[{captured[text]}]]"
        captured[text] = captured.get(text) or ("ARG" if text.startswith("%arg") else "V") + str(len(captured))
        return f"%[[{captured[text]}:[a-zA-Z0-9_]+]]"

    return _TOKEN.sub(replacement, line)
