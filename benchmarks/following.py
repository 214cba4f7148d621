"""Measures how well ops are followed by structure alone, against the locations that `mlir-opt` keeps for them.

Each program on tensors is lowered twice, with and without `--mlir-print-debuginfo`. An answer from the log without
locations is right if one of its ops has the location of the op that was asked about.
"""

import argparse
import re
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

from explorer.diff.locations import Locations
from explorer.rewriting.following import places_in
from explorer.rewriting.passes import Timeline
from ir.dialects.computations import computation_of
from ir.dialects.traits import Trait
from ir.files.modules import Modules
from ir.text.source import Source

PASSES = """inline linalg-generalize-named-ops linalg-fuse-elementwise-ops linalg-fold-unit-extent-dims canonicalize
one-shot-bufferize=bufferize-function-boundaries convert-linalg-to-affine-loops affine-loop-tile=tile-size=4
loop-invariant-code-motion cse lower-affine convert-scf-to-cf"""


def log_of(tool, path, *flags):
    passes = [f"--{name}" for name in PASSES.split()]
    dumps = ["--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", "--mlir-disable-threading"]
    run = subprocess.run([tool, path, *passes, *dumps, *flags], capture_output=True, text=True)
    return None if run.returncode else Timeline(Modules.of(Source(run.stderr, str(path))))


def locations_in(dump):
    """Returns the locations of the ops but for constants, which lose theirs or take another's when they are merged."""
    locations = Locations(dump)
    ops = {op: place for op, place in places_in(dump).items() if not op.has_trait(Trait.CONSTANT_LIKE)}
    return {place: found for op, place in ops.items() if (found := set(locations.of(op).members()))}


def verdicts(plain, located, earlier, each):
    """Yields a verdict on each op that has a location which the other side has too, forward and back."""
    sides = [locations_in(located.dumps[one.number]) for one in (earlier, each)]
    for relation, own, other in zip(plain.follower.relations(each), sides, sides[::-1], strict=True):
        surviving = set().union(*other.values())
        for place, locations in own.items():
            if place.version not in relation.versions or locations.isdisjoint(surviving):
                continue
            answers = [other[found] for found in relation.relatives.get(place, ()) if found in other]
            if not answers:
                yield place, "said gone" if place in relation.unrelated else "unknown"
            else:
                yield place, "right" if any(locations & answer for answer in answers) else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--tool", default="mlir-opt")
    arguments = parser.parse_args()
    counts, programs, start = defaultdict(Counter), 0, time.process_time()
    for path in arguments.programs:
        plain, located = log_of(arguments.tool, path), log_of(arguments.tool, path, "--mlir-print-debuginfo")
        if not (plain and located):
            continue
        programs += 1
        for earlier, each in zip(plain.every_pass, plain.every_pass[1:], strict=False):
            for place, verdict in verdicts(plain, located, earlier, each) if each.changed else ():
                kind = "all that compute" if computation_of(place.name) else "all others"
                for row in (re.findall(r"\((.*?)\)", each.name)[0], kind, "all"):
                    counts[row][verdict] += 1
    print(f"{programs} programs, {time.process_time() - start:.1f} s")
    for row, count in sorted(counts.items()):
        shares = (f"{count[name] / count.total():7.1%} {name}" for name in ("right", "wrong", "said gone", "unknown"))
        print(f"{row:32}{count.total():7,}", *shares)


if __name__ == "__main__":
    main()
