"""Prints the results of `irx diff`."""

from collections import Counter

from explorer.cli.output import DIFFERENCE, SUCCESS, print_json
from explorer.diff.changes import Diff, OpChange
from explorer.formatting import SIGNS, op_label


def report(diff: Diff, as_json: bool) -> int:
    """Prints each change and the totals, and returns the exit status."""
    records = [_record(diff, change) for change in diff.changes]
    counts = Counter(change.kind for change in diff.changes)
    if as_json:
        print_json({kind: counts[kind] for kind in SIGNS} | {"changes": records})
    else:
        for change, record in zip(diff.changes, records, strict=True):
            module, line = (diff.after, record["line_after"]) if change.after else (diff.before, record["line_before"])
            sign = SIGNS[change.kind].replace("−", "-")
            print(f"{sign} {module.source.name}:{line}: {record['op']} {record['name']}".rstrip())
            for detail in change.details:
                print(f"    {detail}")
        print(", ".join(f"{counts[kind]} {kind}" for kind in SIGNS) if records else "no difference")
    return DIFFERENCE if records else SUCCESS


def _record(diff: Diff, change: OpChange) -> dict[str, object]:
    op = change.after or change.before
    assert op
    return {
        "kind": change.kind,
        "op": op.name,
        "name": op_label(op),
        "line_before": diff.before.source.line_of(change.before.start) if change.before else None,
        "line_after": diff.after.source.line_of(change.after.start) if change.after else None,
        "details": change.details,
    }
