"""What `irx diff` prints."""

from collections import Counter

from explorer.cli.output import DIFFERENCE, FINE, print_json
from explorer.diff.changes import Diff, OpChange
from explorer.formatting import SIGNS, op_label


def report(diff: Diff, as_json: bool) -> int:
    described = [_describe(diff, change) for change in diff.changes]
    counts = Counter(change.kind for change in diff.changes)
    if as_json:
        print_json({kind: counts[kind] for kind in SIGNS} | {"changes": described})
        return DIFFERENCE if described else FINE
    for change, facts in zip(diff.changes, described, strict=True):
        module, line = (diff.after, facts["line_after"]) if change.after else (diff.before, facts["line_before"])
        sign = SIGNS[change.kind].replace("−", "-")
        print(f"{sign} {module.source.name}:{line}: {facts['op']} {facts['name']}".rstrip())
        print(*(f"    {detail}\n" for detail in change.details), sep="", end="")
    print(", ".join(f"{counts[kind]} {kind}" for kind in SIGNS) if described else "no difference")
    return DIFFERENCE if described else FINE


def _describe(diff: Diff, change: OpChange) -> dict[str, object]:
    op = change.after or change.before
    assert op
    return {
        "kind": change.kind,
        "op": op.name,
        "name": op_label(op),
        "line_before": change.before and diff.before.source.line_of(change.before.start),
        "line_after": change.after and diff.after.source.line_of(change.after.start),
        "details": change.details,
    }
