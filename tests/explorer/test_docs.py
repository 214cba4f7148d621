import re
import subprocess
import sys
from pathlib import Path

import pytest

from explorer.meanings import xp

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_api_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL)), {})
    assert "repeated index" in capsys.readouterr().out


@pytest.mark.slow
def test_the_tutorial_on_dialects_runs():
    done = subprocess.run([sys.executable, ROOT / ".ci/tutorial.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_python_rules_examples_run():
    names = {}
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-rules.md").read_text("utf-8"), re.DOTALL)),
        names,
    )
    assert names["halve"].name == "halve"


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_meanings_examples_run(tmp_path, monkeypatch):
    page = (ROOT / "docs/meanings.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```\w+\n(.*?)```", page, re.DOTALL):
        if file := re.match(r"(?:#|//) (\w+\.\w+)\n", block):
            Path(file[1]).write_text(block)
        else:
            exec(block, names)
    assert names["step"].rule == "LowerRoot"
    assert [name for name in xp.__all__ if not re.search(rf"[` ]{name}[` ]", page)] == []
