"""Follows docs/dialects.md in a scratch folder, and holds each command to the output that the page shows.

With `--install` it also takes the last section, which builds the plug-in and so needs a package registry.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import explorer

PAGE = Path(__file__).parents[1] / "docs" / "dialects.md"
PROGRAMS = {"irx": [str(Path(sys.executable).with_name("irx"))], "pip": [sys.executable, "-m", "pip"]}


def run(words: list[str], expected: str = "") -> None:
    done = subprocess.run(words, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    status = (
        1 if re.search(r": differs|[1-9] differs", expected) else 3 if re.search("[1-9] unchecked", expected) else 0
    )
    pattern = "(?s:.*)".join(map(re.escape, expected.replace("...\n", "...").split("...")))
    if done.returncode != status or not re.fullmatch(pattern, done.stdout):
        sys.exit(
            f"{shlex.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}\nExpected:\n{expected}"
        )


def follow(page: str, site: str) -> None:
    files = {path.read_text("utf-8") for path in Path().iterdir() if path.is_file()}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
                program, *arguments = shlex.split(command)
                if program == "pip":
                    arguments += ["--target", site]  # The plug-in must not outlast this script.
                run([*PROGRAMS[program], *arguments], expected)
        elif block.startswith("import explorer"):
            run([sys.executable, "-c", block])
        elif block.startswith("dialects ="):
            Path("ir-explorer.toml").write_text(block, "utf-8")
        elif block not in files:
            sys.exit(f"No file of the sample has this text:\n{block}")


def main() -> None:
    page = PAGE.read_text("utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        site = str(Path(scratch, "site"))
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        os.environ["XDG_CONFIG_HOME"] = str(Path(scratch, "settings"))
        os.chdir(shutil.copytree(explorer.sample("pix"), Path(scratch, "pix")))
        follow(page if "--install" in sys.argv else page.partition("```console\n$ pip")[0], site)
        os.chdir(PAGE.parent)


if __name__ == "__main__":
    main()
