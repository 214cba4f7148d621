"""Writes a reduced case as a lit test for the user's own tool.

We know the wrong output and not the right one, which the pass may lower, fold or spell in any way. So the test matches
the whole wrong output, line by line, and passes when that match fails.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

from explorer.reducing.commands import FILE
from explorer.reducing.printing import without_comments
from ir.mlir.names import NAME

_PLACE = r'"[^"]*":[0-9]+:[0-9]+'  # A location names the file that the tool was given.
_TOKEN = re.compile(rf"{NAME}|#[\w$.-]+|(?P<place>{_PLACE})|(?P<brackets>\[\[+|\{{\{{+)")
_ALIAS = re.compile(r"^(#[\w$.-]+) = ", re.MULTILINE)
_ANY_NAME = "[a-zA-Z0-9_$.-]+"
_DIRECTIVE = re.compile(r"(RUN|CHECK[A-Z-]*|WRONG[A-Z-]*|END)[:.]")
_WRONG = """\
// The WRONG lines match the faulty output, so this fails until the output changes.
// EDIT them once the pass is fixed: correct them, make them CHECK lines, and drop the `not` and its prefix.
"""
_COMPARED = (
    "// This command did not print that output, and may spell it otherwise, so `irx` also compares the results.\n"
)
_FAILED = "// This passes once the tool succeeds. EDIT it then, to check the output too.\n"


def lit_test(
    before: str,
    after: str | None,
    words: Sequence[str],
    failure: str,
    irx_options: Sequence[str] | None,
    remarks: Sequence[str] = (),
) -> str:
    """Returns a test of `before`. `after` is the wrong output, or None if the tool fails.

    `irx_options` load the module's dialects. They are None if `after` is what the command itself has printed.
    """
    notes = "//\n" + "".join(map(_comment, [failure, *remarks]))
    body = f"\n{without_comments(before).strip()}\n"
    if after is None:
        return f"// RUN: {_command_line(words)}\n{notes}{_FAILED}{body}"
    if len(words) == 1:
        notes += "// EDIT the command: it lacks the flag of the pass.\n"
    notes += _WRONG
    runs = [f"{_command_line(words)} > %t", "not FileCheck %s --check-prefix=WRONG --match-full-lines < %t"]
    if irx_options is not None:
        runs.append(" ".join(["irx reduce %s %t", *irx_options]))
        notes += _COMPARED
    commands = "".join(f"// RUN: {run}\n" for run in runs)
    return f"{commands}{notes}\n{''.join(_directives(after))}{body}"


def _comment(text: str) -> str:
    return "// " + _DIRECTIVE.sub(r"\1", " ".join(text.split())) + "\n"


def _command_line(words: Sequence[str]) -> str:
    """Returns a command that is given the test's file. Only a tool like `mlir-opt` is known to take it by name."""
    if any(FILE in word for word in words):
        return _joined(words)
    if re.search(r"opt(-\d+)?$", words[0]):
        return _joined([words[0], FILE, *words[1:]])
    return f"{_joined(words)} < {FILE}"


def _joined(words: Sequence[str]) -> str:
    """Quotes the value of a flag and not its name, as MLIR's own tests do."""
    flags = (re.fullmatch(r"(--?[\w-]+=)(.+)", word) for word in words)
    return " ".join(
        flag[1] + shlex.quote(flag[2]) if flag else shlex.quote(word) for flag, word in zip(flags, words, strict=True)
    )


def _directives(text: str) -> Iterator[str]:
    """Yields lines that match a text and nothing more, whatever its values and aliases are called."""
    aliases, variables = set(_ALIAS.findall(text)), dict[str, str]()
    follows = False
    for line in map(str.strip, text.splitlines()):
        is_matched = bool(line) and not line.startswith("//")
        if is_matched:
            yield f"// WRONG{'-NEXT' if follows else ''}: {_pattern(line, variables, aliases)}\n"
        follows = is_matched


def _pattern(line: str, variables: dict[str, str], aliases: set[str]) -> str:
    """Returns the pattern for a line, and adds the names that it captures to `variables`."""
    earlier = set(variables)

    def replacement(token: re.Match[str]) -> str:
        text, sigil = token[0], token[0][0]
        if token["place"]:
            return "{{" + _PLACE + "}}"
        if token["brackets"]:
            return "{{" + re.escape(text) + "}}"
        if sigil == "#" and text not in aliases:
            return text
        if text in earlier:
            return f"{sigil}[[{variables[text]}]]"
        if text in variables:  # FileCheck can refer back to only nine captures within a line.
            return sigil + "{{" + _ANY_NAME + "}}"
        variables[text] = ("ARG" if text.startswith("%arg") else "V") + str(len(variables))
        return f"{sigil}[[{variables[text]}:{_ANY_NAME}]]"

    return _TOKEN.sub(replacement, line)
