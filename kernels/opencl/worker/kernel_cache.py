"""Caches built kernels in the worker and on disk, and has the rest compiled.

On disk, each kernel has a small file that names the binary that holds it. Every file is put in place whole, and a
binary is named by its digest, so any fault in the cache, or another app's work in it, is at worst a miss.
"""

import tempfile
import warnings
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

import platformdirs
import pyopencl as cl

from kernels.opencl.codegen.storage import PREAMBLE
from kernels.opencl.codegen.target import KernelCode
from kernels.opencl.codegen.vectors import HELPERS
from kernels.opencl.worker import compiling

CACHE_BYTES = 256 << 20
_MOST_KEPT = 4096  # The worker keeps so many kernels.
_LEAST_FILE = 4096  # Any file takes so many bytes on disk.


class KernelCache:
    def __init__(self, context: cl.Context) -> None:
        self._context, (self._device,) = context, context.devices
        self._options = compiling.options_for(self._device)
        self._folder = platformdirs.user_cache_path("ir-explorer") / "kernels"
        self._kept: dict[str, cl.Kernel] = {}
        self._stores = count()

    def kernels(self, codes: Iterable[KernelCode], prelude: str = "") -> dict[KernelCode, cl.Kernel]:
        """Returns a built kernel for each code. `prelude` is OpenCL C that they need before them."""
        device = self._device
        setting = "\n".join(
            (PREAMBLE, HELPERS, prelude, self._options, device.name, device.driver_version, device.platform.version)
        )
        start = sha256(setting.encode()).digest()
        names = {code: "k" + sha256(start + code.text("").encode()).hexdigest()[:32] for code in set(codes)}
        if len(self._kept) > _MOST_KEPT:
            self._kept = {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pyopencl warns of any compiler output.
            self._load(set(names.values()) - self._kept.keys())
            if texts := {name: code.text(name) for code, name in names.items() if name not in self._kept}:
                for program, held in compiling.programs(self._context, texts, prelude):
                    self._store(program, held)
        return {code: self._kept[name] for code, name in names.items()}

    def _load(self, names: set[str]) -> None:
        holders: dict[str, list[str]] = {}
        for name in names:
            with suppress(OSError):
                holders.setdefault((self._folder / name).read_bytes()[:32].hex(), []).append(name)
        for digest, held in holders.items():
            with suppress(OSError, cl.Error):
                binary = (self._folder / digest).read_bytes()
                if sha256(binary).hexdigest() == digest:
                    program = compiling.from_binary(self._context, binary)
                    self._kept.update({name: cl.Kernel(program, name) for name in held})
                    for used in (digest, *held):
                        (self._folder / used).touch()

    def _store(self, program: cl.Program, names: list[str]) -> None:
        self._kept.update({name: cl.Kernel(program, name) for name in names})
        with suppress(OSError):
            binary = bytes(program.binaries[0])
            digest = sha256(binary)
            self._folder.mkdir(parents=True, exist_ok=True)
            for name, content in ({digest.hexdigest(): binary} | dict.fromkeys(names, digest.digest())).items():
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                    file.write(content)
                Path(file.name).replace(self._folder / name)
            if next(self._stores) % 32 == 0:
                trim(self._folder, CACHE_BYTES)


def trim(folder: Path, most_bytes: int) -> None:
    """Removes the least recently used files, until the rest fit in `most_bytes`."""
    entries = []
    for entry in folder.iterdir():
        with suppress(OSError):
            status = entry.stat()
            entries.append((status.st_mtime, max(status.st_size, _LEAST_FILE), entry))
    for _, size, entry in sorted(entries, reverse=True):
        most_bytes -= size
        if most_bytes < 0:
            entry.unlink(missing_ok=True)
