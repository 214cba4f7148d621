"""Decompose ops on variables, only in clusters and what they call."""

from dataclasses import replace

from explorer.rewriting.packs import resource_ops
from explorer.rules import NoMatch, Op, Survey
from ir.analysis.reachability import reached
from ir.rewriting.patterns import Found
from ir.rewriting.rules import Rule


def _in_a_cluster(found: Found, survey: Survey) -> NoMatch | None:
    holders = set(found.ops[0].ancestors())
    if any(holder.name == "tf_device.cluster" for holder in holders) or holders & survey.recall(_called_from_clusters):
        return None
    return NoMatch("it is neither in a tf_device.cluster nor in a function that one calls")


def _called_from_clusters(survey: Survey) -> set[Op]:
    clusters = [op for op in survey.module.walk() if op.name == "tf_device.cluster"]
    return {holder for op, _ in reached(clusters, survey.functions) for holder in op.ancestors()} - {
        holder for cluster in clusters for holder in cluster.ancestors()
    }


RULES = [
    replace(rule, conditions=[_in_a_cluster, *rule.conditions])
    for rule in vars(resource_ops).values()
    if isinstance(rule, Rule)
]
