"""Counts edge crossings beside Graphviz's: `python benchmarks/crossings.py FILE...`. Needs `dot` on the path.

Both lay out the same nodes, edges and open groups. Crossings are counted in the same way, from the drawn curves.
"""

import json
import subprocess
import sys
from collections import defaultdict
from itertools import combinations, pairwise
from pathlib import Path

import explorer
from explorer.graph import export
from explorer.graph.first_view import first_view
from explorer.graph.outline import Outline
from explorer.graph.painting import curves
from explorer.graph.scene import Scene

PATIENCE = 60  # seconds for dot
STEPS = 7  # straight pieces to a curve
BAND = 40  # the height of the strips in which pieces are compared


def polyline(start, cubics):
    points = [start]
    for controls in cubics:
        p0, (p1, p2, p3) = points[-1], controls
        for t in (step / STEPS for step in range(1, STEPS + 1)):
            weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3)
            points.append(tuple(sum(w * p[k] for w, p in zip(weights, (p0, p1, p2, p3), strict=True)) for k in (0, 1)))
    return points


def crossing_point(a, b, c, d):
    turn = (b[0] - a[0]) * (d[1] - c[1]) - (b[1] - a[1]) * (d[0] - c[0])
    if abs(turn) < 1e-6:
        return None
    s = ((c[0] - a[0]) * (d[1] - c[1]) - (c[1] - a[1]) * (d[0] - c[0])) / turn
    t = ((c[0] - a[0]) * (b[1] - a[1]) - (c[1] - a[1]) * (b[0] - a[0])) / turn
    return (a[0] + s * (b[0] - a[0]), a[1] + s * (b[1] - a[1])) if 1e-6 < s < 1 - 1e-6 and 1e-6 < t < 1 - 1e-6 else None


def count_crossings(lines):
    """The places where two lines cross. Lines that share a trunk cross another in one place."""
    bands = defaultdict(set)
    for line in lines:
        for a, b in pairwise(line):
            for band in range(int(min(a[1], b[1]) // BAND), int(max(a[1], b[1]) // BAND) + 1):
                bands[band].add((a, b))
    points = (crossing_point(*one, *other) for band in bands.values() for one, other in combinations(band, 2))
    return len({(round(x), round(y)) for x, y in filter(None, points)})


def dots_lines(scene):
    done = subprocess.run(
        ["dot", "-Tjson"], input=export.dot(scene), capture_output=True, text=True, timeout=PATIENCE, check=True
    )
    for edge in json.loads(done.stdout).get("edges", []):
        for points in (step["points"] for step in edge.get("_draw_", []) if step["op"] == "b"):
            yield polyline(tuple(points[0]), zip(points[1::3], points[2::3], points[3::3], strict=True))


def main():
    print("| case | nodes | our crossings | dot's |\n| --- | --- | --- | --- |")
    for path in map(Path, sys.argv[1:]):
        outline = Outline(explorer.load(path)[0])
        for view, opened in (("first view", first_view(outline)), ("all open", outline.all_groups())):
            scene = Scene(outline, opened)
            try:
                theirs = count_crossings(dots_lines(scene))
            except subprocess.SubprocessError:
                print(f"| `{path.name}`, {view} | {len(scene.nodes)} | | does not finish |", flush=True)
                continue
            ours = count_crossings(polyline(route.points[0], curves(route.points)) for route in scene.routes)
            print(f"| `{path.name}`, {view} | {len(scene.nodes)} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
