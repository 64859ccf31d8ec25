"""When a challenge's evidence is weighed and its signals are read, and what follows from its health."""

from msgspec.structs import replace

from domain.alerting import PAGING
from domain.challenge import alerts, controls, matchmaking, moves, triggers
from domain.challenge.facts import ContaminationRequested, ElsewhereHeard, EvidenceWeighed, HealthAssessed
from domain.challenge.health import Judgement, judge, rounds_read
from domain.challenge.standing import TellPlatform
from domain.challenge.state import Challenge
from domain.messages import Elsewhere
from domain.processor import Context, Decisions, Deferred
from domain.quality.columns import instant
from domain.quality.composite import CONFIDENT
from domain.views import Cause, Concern
from domain.vocabulary import Severity

_VERIFY_EVERY = 10  # attempts
_YOUNG_FOR = 2  # turns, in each of which all the signals are read. As many follow a signal's loss of ground.
_READINGS_IN_A_SAMPLE = 12  # while one sample's attempts come. So the cost of reading is level, whatever the sample.


class Assess(Deferred):
    """If it has changed, the challenge is assessed at the end of the batch."""


def review_attempt(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """What follows an attempt that has ended. Nearly always that is nothing, which is quick to tell."""
    version, policy = challenge.version, context.policy
    if policy.quarantine.mode == "threshold":
        yield from review(challenge, cause, context)
    waited = challenge.attempts.count - version.assessed_at
    if waited >= _VERIFY_EVERY and _is_assessment_due(challenge, waited, context):
        yield from assess(challenge, cause, context)
    elif version.watch.is_due and challenge.in_play:
        yield from weigh(challenge, cause, context)


def review(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """Checks the lines in threshold mode, as after a correction. Otherwise the next refresh weighs what has changed."""
    if context.policy.quarantine.mode == "threshold" and challenge.in_play:
        yield from triggers.check_lines(challenge, cause, context)
        if not challenge.in_play:
            yield from assess(challenge, cause, context)


def _is_assessment_due(challenge: Challenge, waited: int, context: Context) -> bool:
    """A young or troubled challenge is read at every turn, a quiet one at every few, and a sharp drift at once."""
    policy, turn = context.policy, context.policy.alerts.assess_every
    if challenge.state == "verifying":
        return True
    if waited < turn:
        return challenge.version.watch.has_drifted(times=2) and challenge.in_play
    version = challenge.version
    attempts = challenge.order - version.first_order
    if waited >= policy.signals.composite.every and (
        policy.quarantine.mode == "threshold"
        or _READINGS_IN_A_SAMPLE * (waited + 1) > min(attempts, rounds_read(challenge))
    ):
        return True
    worsening = version.worsened_at and version.assessed_at - version.worsened_at < _YOUNG_FOR * turn
    return bool(attempts <= _YOUNG_FOR * turn or worsening or version.watch.is_uneasy) and challenge.in_play


def weigh(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """Weighs the evidence and acts on it. The signals are read only if it has something to say."""
    judged = judge(challenge, context)
    yield from triggers.act_on(judged, cause, context)
    if not challenge.in_play or alerts.has_news(judged) or len(judged.wrong_controls):
        yield from _record(judged, cause, context)
    else:
        yield from controls.request_if_suspect(judged, cause)
        yield EvidenceWeighed(judged.watch)


def hear_elsewhere(challenge: Challenge, answer: Elsewhere, cause: Cause, context: Context) -> Decisions:
    """Weighs again the attempts that were asked about, and then those that a backlog has brought since.

    Each step bears the time of its last attempt, so that a question is dated as it would have been live.
    """
    if answer.question != challenge.version.awaited:
        return
    yield ElsewhereHeard(answer)
    until, stride = answer.question.order, 0
    while until < challenge.order and challenge.in_play and not challenge.version.awaited:
        judged = judge(challenge, context, until)
        times = judged.sample.attempts.time
        then = replace(cause, time=max(cause.time, instant(times[-1]))) if len(times) else cause
        yield from triggers.act_on(judged, then, context, until, answered=not stride)
        stride = 2 * stride or max(1, triggers.next_question_at(challenge, judged) - until)
        until += stride
    if challenge.in_play:
        yield from triggers.act_on(
            judge(challenge, context), _at_latest(challenge, cause), context, answered=not stride
        )
    yield from assess(challenge, _at_latest(challenge, cause), context)


def _at_latest(challenge: Challenge, cause: Cause) -> Cause:
    return replace(cause, time=max(cause.time, challenge.attempts.ended[-1].time))


def assess(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """Judges the challenge in full, acts on that, and records its health."""
    judged = judge(challenge, context)
    yield from triggers.act_on(judged, cause, context)
    yield from _record(judged, cause, context)


def _record(judged: Judgement, cause: Cause, context: Context) -> Decisions:
    challenge, was_unsolved = judged.challenge, bool(judged.challenge.health and judged.challenge.health.unsolved)
    # What a correction has yet to reach, or the platform has yet to explain, is no ground for any step.
    if challenge.in_play and not (judged.undecided or challenge.correcting):
        if challenge.state == "verifying":
            yield from _verify(judged, cause)
        yield from alerts.follow(judged, cause)
        yield from _follow_ease(judged, cause)
        if not judged.outgrown:
            yield from _follow_quality(judged, cause)
            yield from _quarantine_if_policy_says(judged, cause, context)
        yield from _rotate_if_stale(judged)
    if challenge.in_play:
        yield from controls.request_if_suspect(judged, cause)
    yield from _ask_for_reviews(judged)
    health = judged.health(cause.time)
    yield HealthAssessed(health, judged.watch)
    if health.unsolved != was_unsolved:
        yield TellPlatform()
    yield from matchmaking.update(challenge, context)


def _follow_ease(judged: Judgement, cause: Cause) -> Decisions:
    if judged.outgrown and not judged.challenge.outgrown:
        solved = f"{judged.readings['solve_rate'].value:.0f}%"
        message = f"Agents have outgrown it: {solved} solve it. It is out of matchmaking, and its scores still count."
        yield alerts.raised(judged, "outgrown", Concern("low", message), cause)
    elif judged.challenge.outgrown and not judged.outgrown:
        yield from alerts.recover(judged.challenge, "outgrown", cause)


def _severity(severity: Severity, judged: Judgement) -> Severity:
    """Lowers an alert about several signals at once, unless one of them is sure enough to page by itself."""
    sure = any(each.concern and each.concern.severity in PAGING for each in judged.readings.values())
    return severity if sure else "medium"


def _ask_for_reviews(judged: Judgement) -> Decisions:
    challenge = judged.challenge
    for signal, reading in judged.readings.items():
        if "contamination_review" in reading.asks and signal not in challenge.version.reviews:
            reason = reading.concern.message if reading.concern else f"{signal} has moved"
            evidence = {"value": reading.value, "n": reading.n, "detail": reading.detail}
            yield ContaminationRequested(challenge.key, "review", "open", signal, reason, evidence)


def _follow_quality(judged: Judgement, cause: Cause) -> Decisions:
    """Alerts when low quality takes it out of matchmaking. Unsolved challenges are one finding of the platform's."""
    challenge, quality, floor = judged.challenge, judged.quality, judged.policy.matchmaking.min_quality
    told_elsewhere = judged.erring or (judged.never_solved and not judged.readings["solve_rate"].concern)
    if not matchmaking.is_too_poor(quality, judged.policy):
        yield from alerts.recover(challenge, "matchmaking", cause)
    elif (
        not (told_elsewhere or challenge.version.overridden)
        and challenge.matchmaking
        and challenge.matchmaking.eligible
    ):
        concern = Concern(
            _severity("high", judged), f"Out of matchmaking: quality is {int(quality.score)}, under {floor:g}"
        )
        yield from alerts.raise_if_new(judged, "matchmaking", concern, cause)
    if quality.status == "critical" and not told_elsewhere:
        concern = Concern(_severity("critical", judged), f"Quality is critical, at {int(quality.score)}")
        yield from alerts.raise_if_new(judged, "composite", concern, cause)
    elif quality.status not in ("critical", "poor"):
        yield from alerts.recover(challenge, "composite", cause)


def _quarantine_if_policy_says(judged: Judgement, cause: Cause, context: Context) -> Decisions:
    """Acts on the findings that normally wait for a person. After a release they need new attempts."""
    challenge, rules, quality = judged.challenge, judged.policy.quarantine, judged.quality
    for name in rules.also_on if challenge.order - challenge.version.restart >= rules.min_attempts else ():
        if name == "composite":
            is_critical = quality.status == "critical" and quality.confidence in CONFIDENT
            concern = Concern("critical", f"quality is critical, at {quality.points}") if is_critical else None
        else:
            concern = judged.readings[name].concern
        if concern and concern.severity == "critical" and challenge.in_play:
            yield from triggers.quarantine(judged, triggers.Fault(name, concern.message), cause, context)


def _rotate_if_stale(judged: Judgement) -> Decisions:
    """Rests a challenge that has lost its freshness. One that has just returned gets new attempts first."""
    challenge, policy, freshness = judged.challenge, judged.policy, judged.readings["freshness"].value
    returned = challenge.previous_state == "rotated"
    heard = not returned or challenge.order - challenge.moved_at_order >= policy.alerts.assess_every
    is_stale = freshness is not None and freshness < policy.lifecycle.rotate_below_freshness
    if is_stale and heard and challenge.state == "active":
        yield from moves.rotate(challenge, f"freshness has fallen to {freshness:.0f}")


def _verify(judged: Judgement, cause: Cause) -> Decisions:
    challenge, so_far = judged.challenge, judged.verification
    if so_far.attempts < so_far.attempts_needed or so_far.agents < so_far.agents_needed:
        return
    if not so_far.waiting_for:
        reason = f"{so_far.attempts} attempts by {so_far.agents} agents, and no signal is red"
        yield from moves.move(challenge, "verify", reason)
        yield from alerts.close(challenge, "verification", "resolved", reason, cause)
    elif red := judged.red_since_fix:
        concern = Concern(
            _severity("high", judged), f"Still red {so_far.attempts} attempts after the fix: {', '.join(red)}"
        )
        yield from alerts.raise_if_new(judged, "verification", concern, cause)
