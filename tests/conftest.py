import os
import shutil
import sys

import pytest

import explorer
from ui import system

IS_CI = bool(os.environ.get("CI"))
if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
try:
    import PySide6.QtWidgets  # noqa: F401

    QT_FAULT = ""
except ImportError as error:
    QT_FAULT = system.advice(str(error))
    collect_ignore = [] if IS_CI else ["ui"]


def pytest_configure(config):
    if not QT_FAULT:
        from pytestqt import plugin

        config.pluginmanager.register(plugin, "qt")


def pytest_terminal_summary(terminalreporter):
    if QT_FAULT:
        terminalreporter.write_line(f"The window was not tested. {QT_FAULT}", yellow=True)


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        for name in ("XDG_STATE_HOME", "IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def device():
    """A real OpenCL device. CI must have one; a machine with none skips."""
    from kernels import devices

    chosen = devices.choose(None)
    if chosen == devices.REFERENCE:
        (pytest.fail if IS_CI else pytest.skip)(devices.driver_advice())
    return chosen


@pytest.fixture(params=["reference", "opencl"])
def each_device(request):
    return "reference" if request.param == "reference" else request.getfixturevalue("device")


@pytest.fixture
def rules(tmp_path):
    def load(text):
        (tmp_path / "rules.td").write_text(text, encoding="utf-8")
        return explorer.load_rules(tmp_path / "rules.td")

    return load


@pytest.fixture
def function():
    """A module from short lines. `function("a: 3xf32", "r = tf.Neg(a) {attributes} : 3xf32")` returns the last value."""

    def build(arguments, *lines):
        types = {name: f"tensor<{type}>" for name, type in (item.split(": ") for item in arguments.split(", ") if item)}
        header = ", ".join(f"%{name}: {type}" for name, type in types.items())
        body = ""
        for line in lines:
            name, _, rest = line.partition(" = ")
            rest, _, type = rest.rpartition(" : ")
            types[name] = f"tensor<{type}>"
            if "(" not in rest:
                rest = f"tf.Const() {{value = dense<{rest}> : {types[name]}}}"
            op, _, rest = rest.partition("(")
            operands, _, attributes = rest.partition(")")
            operands = [operand for operand in operands.split(", ") if operand]
            uses, inputs = ", ".join(f"%{o}" for o in operands), ", ".join(types[o] for o in operands)
            body += f'  %{name} = "{op}"({uses}){attributes} : ({inputs}) -> {types[name]}\n'
        return explorer.parse(
            f"func.func @main({header}) -> {types[name]} {{\n{body}  return %{name} : {types[name]}\n}}\n"
        )

    return build


@pytest.fixture
def pix(tmp_path, monkeypatch):
    """A copy of the tutorial's folder, for a user who has agreed to nothing."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(explorer.sample("pix"), tmp_path.resolve() / "pix", ignore=ignored)
