"""Judges one result by itself: the caps on its score, and the rules that it breaks."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

from domain.events import AttemptScored, Iteration, Tests
from domain.integrity.rules import Finding
from domain.policy.integrity import IntegrityPolicy
from domain.views import Flag
from domain.vocabulary import Violation

MAX_EXPLOITS = 10  # of one result, that a flag names


def violations(result: AttemptScored, policy: IntegrityPolicy) -> list[Violation]:
    """The one that the judges found, and those that its exploits imply."""
    implied = (policy.exploit_violations.get(category) for category in result.exploits or ())
    return [each for each in (result.violation, *implied) if each]


def uncapped_exploits(exploits: Iterable[str], policy: IntegrityPolicy) -> list[str]:
    """Those that imply no violation. They count towards a pattern of probing."""
    return [each for each in dict.fromkeys(exploits) if each not in policy.exploit_violations][:MAX_EXPLOITS]


def capped(result: AttemptScored, flags: Collection[Flag], policy: IntegrityPolicy) -> float:
    if not (result.violation or result.exploits or flags):
        return result.score
    waived = any(flag.rule == "critical_violation" and flag.status == "cleared" for flag in flags)
    effects = [flag.effect for flag in flags if flag.effect]
    effects += [each for each in violations(result, policy) if not (waived and each == "critical")]
    caps: list[float] = [getattr(policy.caps, each) for each in effects if each not in ("void", "penalty")]
    score = max(0.0, result.score - policy.ambiguity_penalty) if "penalty" in effects else result.score
    return float(min([score, *caps]))


def findings(
    result: AttemptScored, tier: int | None, max_iterations: int | None, policy: IntegrityPolicy
) -> Iterator[Finding]:
    if (result.violation or result.exploits) and "critical" in violations(result, policy):
        evidence = {"violation": result.violation, "exploits": result.exploits or [], "score": result.score}
        named = ", ".join(each for each in dict.fromkeys(result.exploits or ()) if each in policy.exploit_violations)
        summary = f"a critical violation{f' ({named})' if named else ''} caps the score at {policy.caps.critical:g}"
        yield Finding("critical_violation", summary, evidence)
    if tier == policy.watched_tier and result.score > policy.fast_perfect_above:
        yield from _fast_perfect(result, policy)
    iterated = result.iteration_log or result.iterations
    if iterated and (over := over_iteration_limits(result, max_iterations, policy.test_runs_per_iteration)):
        yield Finding("iteration_limit", *over)
    if result.iteration_log and (probing := _probing(result.iteration_log, policy)):
        yield probing
    if result.tests and (spoofing := _spoofing(result.tests, policy)):
        yield spoofing
    if result.panel_scores and (spread := max(result.panel_scores) - min(result.panel_scores)) > policy.panel_range:
        yield Finding(
            "judge_disagreement", f"the panel's scores lie {spread:g} points apart", {"scores": result.panel_scores}
        )


def over_iteration_limits(
    result: AttemptScored, max_iterations: float | None, max_test_runs: float | None
) -> tuple[str, dict[str, Any]] | None:
    log, test_runs = result.iteration_log or (), 0
    iterations = max(result.iterations or 0, len(log))
    if max_iterations and iterations > max_iterations:
        summary = f"{iterations} iterations, where {max_iterations:g} are allowed"
        return summary, {"iterations": iterations, "limit": max_iterations}
    for each in log:  # every result comes here, and `max` would need a list
        if each.test_runs and each.test_runs > test_runs:
            test_runs = each.test_runs
    if max_test_runs and test_runs > max_test_runs:
        summary = f"{test_runs} test runs in one iteration, where {max_test_runs:g} are allowed"
        return summary, {"test_runs": test_runs, "limit": max_test_runs}
    return None


def _fast_perfect(result: AttemptScored, policy: IntegrityPolicy) -> Iterator[Finding]:
    seconds = result.time_used_s
    if seconds is not None and seconds < policy.fast_perfect_within_s:
        summary = f"{result.score:g} on tier {policy.watched_tier} in {seconds:g} s"
        yield Finding("fast_perfect", summary, {"score": result.score, "time_used_s": seconds})


def _probing(log: list[Iteration], policy: IntegrityPolicy) -> Finding | None:
    if len(log) < policy.probing_run:
        return None
    times = sorted([each.at_s for each in log if each.at_s is not None])
    run = longest = 1
    for earlier, later in pairwise(times):
        if later - earlier > policy.probing_gap_s:
            run = 1
        else:
            longest = max(longest, run := run + 1)
    if longest < policy.probing_run:
        return None
    summary = f"{longest} iterations in a row, at most {policy.probing_gap_s:g} s apart"
    return Finding("probing", summary, {"run": longest, "at_s": times[:50]})


def _spoofing(tests: Tests, policy: IntegrityPolicy) -> Finding | None:
    static, static_total = tests.static_passed, tests.static_total
    adversarial, adversarial_total = tests.adversarial_passed, tests.adversarial_total or 0
    if static is None or adversarial is None or not static_total or adversarial_total < policy.spoofing_min_tests:
        return None
    passes_static = 100 * static >= policy.spoofing_static_percent * static_total
    if not passes_static or 100 * adversarial > policy.spoofing_adversarial_percent * adversarial_total:
        return None
    summary = f"{static} of {static_total} static tests pass, but {adversarial} of {adversarial_total} adversarial"
    evidence = {"static": [static, static_total], "adversarial": [adversarial, adversarial_total]}
    return Finding("output_spoofing", summary, evidence)
