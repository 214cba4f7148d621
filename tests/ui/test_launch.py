import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

import samples
from ui import system


def command(name, *arguments, **variables):
    program = shutil.which(name, path=Path(sys.executable).parent)
    return subprocess.run(
        [program, *arguments], capture_output=True, text=True, env=os.environ | variables, timeout=120
    )


@pytest.mark.slow
def test_screenshot_shows_the_first_sample(tmp_path):
    assert command("ir-explorer", "--screenshot", tmp_path / "shot.png").returncode == 0
    image = QImage(str(tmp_path / "shot.png"))
    colours = {image.pixelColor(x, y).name() for x in range(0, image.width(), 4) for y in range(0, image.height(), 4)}
    assert {"#ddd3f5", "#4a3d7a"} & colours  # that of a variable's ops, in either theme


def test_screenshot_of_a_bad_file_exits_2(tmp_path):
    done = command("ir-explorer", tmp_path / "absent.mlir", "--screenshot", tmp_path / "shot.png")
    assert (done.returncode, "No such file" in done.stderr) == (2, True)


def test_qt_that_cannot_start_gives_a_message_and_not_an_abort():
    done = command("ir-explorer", QT_QPA_PLATFORM="no-such-platform")
    assert done.returncode == 2
    assert done.stderr.startswith("Qt ")


def test_missing_libraries_are_named_by_package(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(system, "_loads", lambda library: "cursor" not in library and "EGL" not in library)
    assert "apt install libegl1 libxcb-cursor0\n" in system.advice("")


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_draw_formats_that_need_qt(tmp_path, suffix, start):
    assert command("irx", "draw", samples.FIRST, "-o", tmp_path / f"out.{suffix}").returncode == 0
    assert (tmp_path / f"out.{suffix}").read_bytes().startswith(start)
