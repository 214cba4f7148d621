"""The peak memory of a run, on Linux: `python benchmarks/memory.py FILE [--fuse]`.

It is that of the app and its worker together, beyond their idle sizes and the caller's own inputs. Pages that both map
count once.
"""

import os
import re
import sys
import threading
from pathlib import Path

import numpy as np

import explorer
import samples
from kernels.opencl.client import WORKER


def held():
    """Memory files count whole, mapped or not."""
    files = {entry.stat().st_ino: entry.stat().st_blocks * 512 for entry in memory_files()}
    statuses = (Path(f"/proc/{process}/status").read_text() for process in (os.getpid(), WORKER._process.pid))
    return sum(files.values()) + sum(int(re.search(r"RssAnon:\s*(\d+)", text)[1]) * 1024 for text in statuses)


def memory_files():
    return [entry for entry in Path("/proc/self/fd").iterdir() if entry.exists() and "memfd" in str(entry.readlink())]


def peak(module, fuse):
    explorer.run(explorer.load(samples.FIRST)[0])
    arguments = module.functions()["main"].body.arguments
    given = [np.ones(value.type.shape, value.type.dtype) for value in arguments]
    readings, stop = [held()], threading.Event()

    def watch():
        while not stop.wait(0.002):
            readings.append(held())

    (watcher := threading.Thread(target=watch)).start()
    program = explorer.prepare(module, given, fuse=fuse)
    outputs = program.measure().outputs
    stop.set()
    watcher.join()
    WORKER.close()
    return max(readings) - readings[0], sum(array.nbytes for array in (*given, *outputs))


if __name__ == "__main__":
    used, size = peak(explorer.load(sys.argv[1])[0], fuse="--fuse" in sys.argv)
    print(f"{used / 1e6:.0f} MB, {used / size:.2f} times the {size / 1e6:.0f} MB of inputs and outputs")
