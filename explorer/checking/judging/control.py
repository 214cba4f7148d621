"""Judges differences in what happens: a side that fails, is undefined, or gives something of another shape."""

from collections.abc import Iterator

from explorer.checking.judging import taint
from explorer.checking.judging.evidence import EXCUSES, Evidence, Finding
from explorer.checking.tracing.paths import NEW, OLD
from ir.core import Op
from ir.dialects.traits import Trait


def differences(evidence: Evidence) -> Iterator[Finding]:
    path = evidence.path
    traps = [(condition, reason) for condition, reason in path.traps[NEW].items() if evidence.trial[condition].any()]
    # TensorFlow's ops fail cleanly, as its assertions do. Elsewhere a trap is what an assertion guards against.
    stop = path.stops[OLD]
    fails_alike = bool(traps) and stop is not None and stop.has_trait(Trait.CHECKS_OPERANDS)
    if path.mismatch:
        yield _judged(evidence, path.mismatch)
    elif not path.unchecked_reason and not fails_alike and _failure(path.stops[OLD]) != _failure(path.stops[NEW]):
        yield _of_assertions(evidence)
    if traps and not fails_alike:
        condition, reason = traps[0]
        yield _judged(evidence, f"the replacement is undefined where the original is not: {reason}", condition)


def _failure(stop: Op | None) -> str:
    """Names a failure. Only the messages of `cf.assert` tell two apart, as TensorFlow's come in no fixed order."""
    if stop is None:
        return ""
    return repr(stop.get("msg")) if stop.has_trait(Trait.IDENTIFIED_BY_MESSAGE) else "an assertion"


def _of_assertions(evidence: Evidence) -> Finding:
    old, new = evidence.path.stops
    if old and new:
        return _judged(evidence, f"it stopped at {_failure(old)} and now stops at {_failure(new)}")
    op, side = (old, OLD) if old else (new, NEW)
    assert op
    headline = f"{op.name} fails {'before the change, but not after it' if old else 'only after the change'}"
    # A check for NaN does all of its work on non-finite values, so those cannot excuse its loss.
    checks = [decision.side for decision in evidence.path.decisions if _is_check_for_nan(decision.op)]
    is_alone = _is_check_for_nan(op) and checks.count(side) > checks.count(1 - side)
    if is_alone and not evidence.doubt_about(evidence.change.guards[side]):
        return Finding("differs", headline)
    return _judged(evidence, headline)


def _is_check_for_nan(op: Op | None) -> bool:
    return op is not None and op.has_trait(Trait.CHECKS_NUMERICS)


def _judged(evidence: Evidence, headline: str, trap: int | None = None) -> Finding:
    """Reports a difference. It is excused if a condition that led to it is undefined, or rounding could flip one."""
    traps = [] if trap is None else [trap]
    conditions = [*evidence.change.guards[OLD], *evidence.change.guards[NEW], *traps]
    if not conditions:
        return Finding(evidence.fault, headline)
    if doubt := evidence.doubt_about(conditions):
        return Finding("unchecked", f"{doubt}, so we cannot confirm that {headline}")
    if evidence.control_taint & EXCUSES or (traps and _gives_undefined(evidence)):
        return Finding("edge", headline)
    if not evidence.rounding.can_explain:
        return Finding(evidence.fault, headline)
    for seed in (None, *range(2 * evidence.patience)):
        values = evidence.in_f64(traps, seed)
        if evidence.is_shaky or not all(values[condition].any() for condition in traps):
            return Finding("edge", headline)
    return Finding(evidence.fault, headline)


def _gives_undefined(evidence: Evidence) -> bool:
    """Says whether the original gives something that is poison, left open, or out of range."""
    flags = [
        evidence.taint[each.before] & (taint.POISON | taint.UNDEFINED | taint.NOT_FINITE)
        for each in evidence.path.observations
    ]
    return any(each.any() for each in flags)
