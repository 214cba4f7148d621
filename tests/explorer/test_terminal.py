"""Nothing that a file holds may act on the terminal."""

import json
import os
import subprocess
import sys

import pytest

IRX = [sys.executable, "-c", "from explorer.cli.main import main; main()"]
CONTROLS = "\x1b]0;title\x07\x9b2J\u202e\x7f"
SHOWN = r"\x1b]0;title\x07\x9b2J\u202e\x7f"
ESCAPED = "".join(f"\\{byte:02X}" for byte in CONTROLS.encode())
NEGATION = f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
  %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc("{ESCAPED}/neg")
  return %0 : tensor<2xf32>
}}
"""
FILES = {
    "neg.mlir": NEGATION,
    "named.mlir": f'"x.{ESCAPED}"() : () -> ()',
    "bad.mlir": f'%0, %1 = "x.{ESCAPED}"() : () -> i1',
    # A file with control bytes at its start is taken for a binary one.
    "raw.mlir": f"{NEGATION}{' ' * 1024}// {CONTROLS}\n",
    "passes.log": f"{' ' * 1024}\n// -----// IR Dump After {CONTROLS} (a) //----- //\n{NEGATION}\n" * 2,
    "none.td": "",
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")


def irx(command):
    return subprocess.run([*IRX, *command.split()], capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "run neg.mlir --device reference",
        "stats named.mlir",
        "stats bad.mlir --json",
        "diff neg.mlir named.mlir",
        "rewrite passes.log",
        f"stats absent{CONTROLS}",
    ],
)
def test_controls_are_shown_as_escapes(command):
    finished = irx(command)
    printed = finished.stdout + finished.stderr
    assert SHOWN in printed
    assert printed.replace("\n", "").isprintable()


def test_newline_in_a_name_does_not_forge_a_row(tmp_path):
    (tmp_path / "forged.mlir").write_text(r'"x.a\0A9  x.b"() : () -> ()')
    assert r"1  x.a\n9  x.b" in irx("stats forged.mlir").stdout.splitlines()


def test_json_keeps_the_name():
    assert f"x.{CONTROLS}" in json.loads(irx("stats named.mlir --json").stdout)["ops"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["print raw.mlir", "rewrite raw.mlir --rules none.td"])
def test_ir_is_unchanged_in_a_pipe_and_escaped_on_a_terminal(command):
    assert irx(command).stdout.endswith(FILES["raw.mlir"])
    screen, terminal = pytest.importorskip("pty").openpty()
    with subprocess.Popen([*IRX, *command.split()], stdout=terminal), os.fdopen(screen, "rb") as shown:
        os.close(terminal)
        assert next(line for line in shown if b"title" in line).strip() == f"// {SHOWN}".encode()
