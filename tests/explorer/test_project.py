import os
import subprocess
import sys

import pytest

import explorer
from explorer.configuration import Configuration, Options

IRX = [sys.executable, "-c", "from explorer.cli.main import main; main()"]
PROJECT = 'dialects = ["PixOps.td", "meanings.py"]\nrules = ["PixPatterns.td"]\n'


@pytest.fixture
def project(pix):
    """A project whose IR is in a folder below it, and whose Python leaves a file `ran` behind."""
    (pix / "ir-explorer.toml").write_text(PROJECT)
    with (pix / "meanings.py").open("a") as file:
        file.write(f"open({str(pix / 'ran')!r}, 'w').close()\n")
    (pix / "test").mkdir()
    (pix / "fade.mlir").rename(pix / "test" / "fade.mlir")
    return pix


def verdicts(project, **options):
    path = project / "test" / "fade.mlir"
    trace = explorer.rewrite(explorer.load(path, **options)[0], explorer.project_rules(path), check=True)
    return [step.verdict for step in trace.steps]


def is_opaque(project, **options):
    return any(op.is_opaque for op in explorer.load(project / "test" / "fade.mlir", **options)[0].walk())


def irx(project, *words, **options):
    return subprocess.run([*IRX, *words], cwd=project, capture_output=True, text=True, **options)


def test_a_dialect_whose_include_cannot_be_looked_for_is_left_out(project, caplog):
    (project / "PixOps.td").write_text(f'include "{"a" * 5000}.td"\n')
    assert is_opaque(project)
    assert "so PixOps.td is left out" in caplog.text


def test_without_agreement_all_but_the_python_applies(project, caplog):
    assert not is_opaque(project)
    assert verdicts(project) == ["unchecked", "unchecked"]
    assert not (project / "ran").exists()
    assert "ir-explorer.toml: note: using PixOps.td" in caplog.text
    assert "ir-explorer.toml:1:27: warning: meanings.py is left out, as it is Python" in caplog.text
    assert is_opaque(project, use_project=False)


def test_an_option_trusts_the_project_once(project):
    assert verdicts(project, trust_project=True) == ["same", "differs"]
    assert Configuration(project, Options()).question


def test_naming_a_file_is_agreeing_to_it(project, caplog):
    assert verdicts(project, dialects=project / "meanings.py") == ["same", "differs"]
    assert "left out" not in caplog.text


def test_agreement_is_to_the_content_that_was_asked_about(project):
    Configuration(project, Options()).question.agree()
    assert not is_opaque(project) and (project / "ran").exists()
    (project / "ran").unlink()
    with (project / "meanings.py").open("a") as file:
        file.write("# changed\n")
    question = Configuration(project, Options()).question
    with (project / "meanings.py").open("a") as file:
        file.write("# changed while the question was open\n")
    question.agree()
    assert not is_opaque(project) and not (project / "ran").exists()


def test_agreement_does_not_carry_to_another_checkout(project):
    Configuration(project, Options()).question.agree()
    assert Configuration(project.rename(project.with_name("other")), Options()).question


def test_python_rules_need_agreement_too(project):
    (project / "ir-explorer.toml").write_text('rules = ["meanings.py", "canonicalize"]')
    assert explorer.project_rules(project) and not (project / "ran").exists()


@pytest.mark.parametrize(
    "text", ['dialects = ["../Ops.td"]', 'dialects = ["link.td"]', 'dialects = ["outer.td"]\ninclude_dirs = [".."]']
)
def test_what_is_outside_the_project_needs_agreement(project, text):
    (project / "PixOps.td").rename(project.parent / "Ops.td")
    (project / "link.td").symlink_to(project.parent / "Ops.td")
    (project / "outer.td").write_text('include "Ops.td"')
    (project / "ir-explorer.toml").write_text(text)
    assert is_opaque(project)
    Configuration(project, Options()).question.agree()
    assert not is_opaque(project)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ndialects = [1 2]", "toml:2:1: warning: the project file is left out"),
        ("dialect = []", "as a key, not 'dialect'"),
        ('dialects = "PixOps.td"', "expected a list of strings"),
        ('dialects = ["Gone.td"]', "no such file"),
        ('dialects = ["a\\u0000.td"]', "is left out"),
        ('dialects = ["loop.td"]', "no such file"),
        ('dialects = ["secret.td"]', "expected a .td file"),
        ('rules = ["../secret"]', "expected a .td file"),
        ('dialects = ["test/bad.td"]', "so bad.td is left out"),
        ("dialects = " + "[" * 5000, "the project file is left out"),
        ("a." * 20_000 + "a = 1", "too many dots"),
        ("#" * 70_000, "64 KiB"),
        (f"dialects = {['PixOps.td'] * 101}", "100 entries"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_project_file_is_a_warning_and_shows_no_other_file(project, caplog, text, message):
    (project.parent / "secret").write_text("hunter2")
    (project / "secret.td").symlink_to(project.parent / "secret")
    (project / "loop.td").symlink_to(project / "loop.td")
    (project / "test" / "bad.td").write_text("def def")
    (project / "ir-explorer.toml").write_text(text)
    assert is_opaque(project)
    assert message in caplog.text and "hunter2" not in caplog.text


def test_one_broken_dialect_leaves_the_others(project, caplog):
    (project / "meanings.py").write_text("1 / 0")
    assert not is_opaque(project, trust_project=True)
    assert "so meanings.py is left out" in caplog.text and "note: using PixOps.td\n" in caplog.text


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs named pipes")
def test_no_pipe_is_opened(project):
    for name in ("test/ir-explorer.toml", "meanings.py"):
        (project / name).unlink(missing_ok=True)
        os.mkfifo(project / name)
    assert not is_opaque(project, trust_project=True)


@pytest.mark.slow
def test_a_script_is_never_asked(project):
    done = irx(project, "rewrite", "test/fade.mlir", "--check", input="y\n")
    assert (done.returncode, "// 2 steps" in done.stdout, "--trust-project" in done.stderr) == (3, True, True)
    assert irx(project, "stats", "test/fade.mlir", "--trust-project").stderr.endswith("note: using PixOps.td\n")
    assert not (project / "ran").exists()
    assert irx(project, "rewrite", "test/fade.mlir", "--check", "--trust-project").returncode == 1
    assert irx(project, "stats", "test/fade.mlir", "--no-project").stderr == ""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "openpty"), reason="it needs a terminal")
def test_a_terminal_is_asked_until_it_agrees(project):
    def answer(text):
        ours, theirs = os.openpty()
        os.write(ours, text)
        command = [*IRX, "run", "test/fade.mlir", "--device", "reference"]
        status = subprocess.run(command, cwd=project, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE).returncode
        os.write(theirs, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(ours, 4096)
        os.close(ours), os.close(theirs)
        return status, b"run meanings.py" in shown

    assert [answer(b"\n"), answer(b"y\n"), answer(b"n\n")] == [(2, True), (0, True), (0, False)]
