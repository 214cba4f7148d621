"""Runs each `.mlir` and `.pbtxt` file below this folder as LLVM's lit would, with FileCheck's directives.

A RUN line is `[not] irx ARGUMENTS | filecheck %s [OPTIONS]`. `%s` is the file and `%S` its folder, and `not` expects an
exit status other than 0. Both of the command's streams are checked.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
FILES = sorted(path for path in FOLDER.rglob("*") if path.suffix in (".mlir", ".pbtxt"))
DIRECTIVE = re.compile(r"^\s*(//|#) (RUN|[A-Z]+(-[A-Z]+)?): .*\n", re.MULTILINE)


def words(command, path):
    return [word.replace("%s", str(path)).replace("%S", str(path.parent)) for word in shlex.split(command)]


def run(program, arguments, text=None):
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(FOLDER).as_posix())
def test_lit(path):
    lines = re.findall(
        r"^(?://|#) RUN: (not )?irx (.*) \| filecheck (.*)", path.read_text(encoding="utf-8"), re.MULTILINE
    )
    assert lines, "the file has no RUN line"
    for should_fail, arguments, options in lines:
        result = run("irx", words(arguments, path))
        assert bool(result.returncode) == bool(should_fail), result.stdout
        # Printing keeps a file's comments, and a directive would match itself.
        checked = run("filecheck", words(options, path), DIRECTIVE.sub("", result.stdout))
        assert checked.returncode == 0, checked.stdout
