"""Times the window: `python benchmarks/viewing.py [--peers COMMAND] FILE...`, under a display such as Xvfb.

Launch is from starting `ir-explorer FILE --screenshot` to its exit. COMMAND times a peer: it is given `netron` or
`model-explorer` and the file, and prints the seconds from launch on its last line. For the last file, frames are then
timed with every group open, and so is a diff against an edited copy.
"""

import argparse
import random
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from racing import best_of

import explorer


def race_launches(paths, peers, folder):
    print("| file | ours | Netron | Model Explorer | faster peer ÷ ours |\n| --- | --- | --- | --- | --- |")
    for path in paths:
        command = [Path(sys.executable).with_name("ir-explorer"), path, "--screenshot", folder / "shot.png"]
        ours = best_of(3, lambda command=command: subprocess.run(command, check=True))
        answers = [ask_peer(peers, viewer, path) for viewer in ("netron", "model-explorer")]
        times = [float(answer) for answer in answers if re.fullmatch(r"[\d.]+", answer)]
        ratio = f"{min(times) / ours:.1f}" if times else ""
        print(f"| `{path.name}` | {ours:.2f} s | {answers[0]} s | {answers[1]} s | {ratio} |", flush=True)


def ask_peer(peers, viewer, path):
    if not peers:
        return "?"
    done = subprocess.run([*shlex.split(peers), viewer, path], capture_output=True, text=True)
    return done.stdout.strip().split("\n")[-1]


def time_frames(path):
    from PySide6.QtWidgets import QApplication

    from ui.window import Window

    application, window = QApplication([]), Window()

    def settle():
        window.when_settled(application.exit)
        application.exec()

    window.show()
    window.workspace.open([path])
    settle()
    document = window.workspace.document
    document.drawing.lay_out(document.drawing.outline.all_groups())
    settle()
    graph, chance, frames = window.graph, random.Random(0), {"pan": [], "zoom": []}

    def frame(kind):
        start = time.perf_counter()
        graph.redraw()
        graph.repaint()
        frames[kind].append(time.perf_counter() - start)

    for node in chance.sample([node for node in document.drawing.scene.nodes if not node.is_open], 12):
        graph.camera.zoom = 1.5
        graph.camera.centre_on(node.rect[:2], (graph.width(), graph.height()))
        while graph.camera.zoom * document.drawing.scene.height > graph.height():
            graph.camera.zoom_by(0.85, graph.width() / 2, graph.height() / 2)
            frame("zoom")
            for step in (30, -30):
                graph.camera.pan(step / 3, step)
                frame("pan")
    print(f"\n{len(document.drawing.scene.nodes):,} nodes open, in a view of {graph.width()}×{graph.height()}")
    for kind, times in frames.items():
        median, slow = statistics.median(times) * 1e3, statistics.quantiles(times, n=100)[-1] * 1e3
        print(f"{kind}: median {median:.1f} ms, 99th percentile {slow:.1f} ms, worst {max(times) * 1e3:.1f} ms")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    window.workspace.close()


def time_diff(path, folder):
    from explorer.diff.changes import Diff

    lines = re.sub(r"%(\d+)", r"%r\1", path.read_text()).split("\n")
    additions = [row for row, line in enumerate(lines) if "stablehlo.add " in line and "=" in line[:20]]
    for row in random.Random(0).sample(additions, 25):
        lines[row] = lines[row].replace("stablehlo.add ", "stablehlo.maximum ")
    edited = folder / "edited.mlir"
    edited.write_text("\n".join(lines))
    loading = best_of(2, lambda: (explorer.load(path)[0], explorer.load(edited)[0]))
    before, after = explorer.load(path)[0], explorer.load(edited)[0]
    start = time.perf_counter()
    changes = Diff(before, after).changes
    seconds = time.perf_counter() - start
    print(f"diff, with 25 ops replaced and values renamed: {len(changes)} changes in {seconds:.2f} s")
    print(f"loading both: {loading:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers")
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        race_launches(options.files, options.peers, Path(scratch))
        time_frames(options.files[-1])
        time_diff(options.files[-1], Path(scratch))
