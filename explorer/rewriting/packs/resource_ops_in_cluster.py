"""Decompose ops on variables, only in clusters and what they call."""

from dataclasses import replace

from explorer.rewriting.packs import resource_ops
from explorer.rules import NoMatch, Op, Survey
from ir.analysis.reachability import reached
from ir.rewriting.patterns import MatchState
from ir.rewriting.rules import Rule

_CLUSTER = "tf_device.cluster"


def _in_a_cluster(found: MatchState, survey: Survey) -> NoMatch | None:
    ancestors = set(found.ops[0].ancestors())
    if any(ancestor.name == _CLUSTER for ancestor in ancestors) or ancestors & survey.recall(_called_from_clusters):
        return None
    return NoMatch("it is neither in a tf_device.cluster nor in a function that one calls")


def _called_from_clusters(survey: Survey) -> set[Op]:
    """Returns the ops that enclose what a cluster may run, less those that enclose a cluster itself."""
    clusters = [op for op in survey.module.walk() if op.name == _CLUSTER]
    around_reached = {ancestor for op, _ in reached(clusters, survey.functions) for ancestor in op.ancestors()}
    around_clusters = {ancestor for cluster in clusters for ancestor in cluster.ancestors()}
    return around_reached - around_clusters


RULES = [
    replace(rule, conditions=[_in_a_cluster, *rule.conditions])
    for rule in vars(resource_ops).values()
    if isinstance(rule, Rule)
]
