"""What `irx rewrite` prints of another compiler's passes."""

import sys
from collections import Counter

from explorer.cli.output import BAD_INPUT, DIFFERENCE, FINE, print_json, working
from explorer.cli.rewrite_report import check_data, check_lines
from explorer.diff.changes import Diff
from explorer.formatting import SIGNS
from explorer.rewriting.passes import Pass, Timeline


def report(timeline: Timeline, check: bool, as_json: bool) -> int:
    with working("Comparing the passes"):
        culprit = timeline.first_difference() if check else None
        counts = {each: _counts(timeline, each) for each in timeline.passes}
    if as_json:
        rows = (
            {"part": p.number, "name": p.name, "functions": p.changed, **counts[p], **check_data(p.check)}
            for p in counts
        )
        print_json({"passes": list(rows), "unchanged": len(timeline.every_pass) - len(counts)})
    else:
        print(f"{len(counts)} of {len(timeline.every_pass)} dumps show a change")
        for each, count in counts.items():
            names = [f"@{name}" for name in each.changed if name]
            where = f" on {', '.join(names)}" if 0 < len(names) <= 3 else ""
            changes = "".join(f" {SIGNS[kind]}{number}" for kind, number in sorted(count.items()))
            print(*check_lines(f"{each.number}. {each.name}{where}{changes}", each.check), sep="\n")
    print(*timeline.problems, sep="\n", end="\n" * bool(timeline.problems), file=sys.stderr)
    return DIFFERENCE if culprit else BAD_INPUT if timeline.problems else FINE


def _counts(timeline: Timeline, of: Pass) -> Counter[str]:
    return Counter(() if of.is_first else (change.kind for change in Diff(*timeline.sides(of)).changes))
