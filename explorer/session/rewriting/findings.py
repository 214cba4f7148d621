"""Sums up a search of a log's passes, and claims no more than its verdicts show."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from explorer.formatting import counted

if TYPE_CHECKING:
    from explorer.rewriting.passes import Timeline


def finding_without_culprit(timeline: Timeline, has_given_inputs: bool) -> str:
    """Describes a search that went to the end and found no pass that differs."""
    verdicts = Counter(each.verdict for each in timeline.every_pass if each.was_checked and not each.is_start)
    edge, unchecked = verdicts["edge"], verdicts["unchecked"]
    if verdicts["same"] or edge:
        subject = "No pass that could be checked" if unchecked or timeline.problems else "No pass"
        extent = " on your inputs" if has_given_inputs else ""
        if edge:
            sentences = [f"{subject} differs{extent}, but {counted(edge, 'pass')} changed the results in edge cases."]
        else:
            sentences = [f"{subject} changes the results{extent}."]
    elif unchecked:
        sentences = ["Nothing was checked."]
    elif any(not each.is_first for each in timeline.every_pass):
        sentences = ["No pass changed the IR, so nothing was checked."]
    else:
        sentences = ["There are no two dumps to compare, so nothing was checked."]
    if unchecked:
        sentences.append(f"{counted(unchecked, 'pass')} could not be checked.")
    if timeline.problems:
        sentences.append("Passes may be missing from the list: see Problems.")
    return " ".join(sentences)
