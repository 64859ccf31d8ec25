"""The judges' recheck loop: requests go out, results come in, and silence alerts."""

from datetime import datetime, timedelta

import numpy as np

from domain.challenge import alerts, triggers
from domain.challenge.assessment import Assess, assess
from domain.challenge.facts import RecheckRecorded, RecheckRequested
from domain.challenge.health import judge
from domain.challenge.state import Challenge
from domain.events import JudgeRechecked
from domain.processor import Context, Decisions
from domain.quality.columns import JUDGES, SCORED
from domain.quality.signals.judge_consistency import scatter_of
from domain.views import Cause, Concern

RECENT = 200  # the results among which a request chooses


def request(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """Asks for recent submissions spread evenly over the range of scores, if any carry component scores."""
    if challenge.recheck_clock is None or not context.policy.rechecks.enabled:
        return
    rules = context.policy.rechecks
    latest = challenge.attempts.latest(10 * RECENT)
    recent = np.flatnonzero((latest.ending == SCORED) & latest.has_components)[::-1][:RECENT]
    places = {round(at * (len(recent) - 1) / max(1, rules.submissions - 1)) for at in range(rules.submissions)}
    chosen = latest[recent[latest.score[recent].argsort(kind="stable")[sorted(places) if len(recent) else []]]]
    yield RecheckRequested(
        request_id=f"{challenge.key}/recheck-{challenge.recheck_requests + 1}",
        challenge_id=challenge.key,
        version=challenge.version.number,
        attempt_ids=[each.attempt_id for each in challenge.attempts.of(chosen)],
        judges=[name for name, scores in zip(JUDGES, chosen.components, strict=True) if not np.isnan(scores).all()],
        runs=rules.runs,
        due=cause.time + timedelta(hours=rules.due_hours),
    )


def record(challenge: Challenge, recheck: JudgeRechecked, cause: Cause, context: Context) -> Decisions:
    yield RecheckRecorded(recheck)
    _, current = challenge.version.rechecks.get((recheck.attempt_id, recheck.judge), (None, None))
    low, high = min(recheck.scores), max(recheck.scores)
    if current is recheck and recheck.judge == "objective" and low != high and challenge.in_play:
        fault = f"the objective judge gave {recheck.attempt_id} scores from {low:g} to {high:g}"
        yield from triggers.quarantine(
            judge(challenge, context), triggers.Fault("judge_consistency", fault), cause, context
        )
        yield from assess(challenge, cause, context)
    elif scatter_of(recheck, context.policy).load > 1 or "judge_consistency" in challenge.alerts.live:
        yield Assess()


def on_tick(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    unanswered = challenge.version.unanswered
    if unanswered and unanswered.due <= cause.time and challenge.in_play and context.policy.rechecks.enabled:
        concern = Concern("medium", f"The recheck {unanswered.request_id} is overdue")
        if challenge.alerts.is_news("judge_consistency", concern):
            yield alerts.raised(judge(challenge, context), "judge_consistency", concern, cause)
    weekly = _next_request(challenge, context)
    if weekly and weekly <= cause.time:
        yield from request(challenge, cause, context)


def next_due(challenge: Challenge, now: datetime, context: Context) -> datetime | None:
    unanswered = challenge.version.unanswered
    times = _next_request(challenge, context), unanswered.due if unanswered else None
    return min((time for time in times if time and time > now), default=None)


def _next_request(challenge: Challenge, context: Context) -> datetime | None:
    if challenge.recheck_clock is None or not challenge.in_play or not context.policy.rechecks.enabled:
        return None
    return challenge.recheck_clock + timedelta(days=context.policy.rechecks.every_days)
