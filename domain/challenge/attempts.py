"""An attempt's course: it starts, and ends with a result, an abandonment or the platform's failure."""

from datetime import datetime, timedelta
from heapq import nsmallest

from msgspec.structs import replace

from domain.challenge import alerts, corrections, flags
from domain.challenge.assessment import review, review_attempt, weigh
from domain.challenge.attempt import Attempt, scored_attempt
from domain.challenge.facts import AttemptClosed, PriorRecorded, ResultAccepted, StartAccepted
from domain.challenge.standing import TellPlatform, announce, in_incident, observation, restate, ruling
from domain.challenge.state import ORDINARY_FINISHING, Challenge
from domain.challenge.triggers import is_discrimination_due
from domain.errors import Refusal
from domain.events import AttemptAbandoned, AttemptData, AttemptErrored, AttemptScored, AttemptStarted
from domain.integrity.conduct import capped
from domain.messages import Continue, Observation, Post, Prior, Send
from domain.processor import STEP, Context, Decisions, Early, Repeated, released
from domain.views import Cause, Standing

_LIKE_EVERYONE = 0.6  # attempts for which everyone's record counts towards an agent's own


def start(challenge: Challenge, started: AttemptStarted, cause: Cause, context: Context) -> Decisions:
    known = _known(challenge, started)
    if known and known.began:
        raise Repeated
    named = known.version if known and known.version_named else _named(challenge, started, started.challenge_version)
    policy = context.policy
    limit = policy.time_limit_s(challenge.profile) or policy.attempts.open_without_limit_s
    deadline = None if known else cause.time + timedelta(seconds=limit + policy.attempts.grace_s)
    version = named or challenge.version_at(cause.time)
    yield StartAccepted(started.attempt_id, started.agent_id, version, bool(named), deadline)
    if known:
        yield from restate(challenge, [known], context)
    if challenge.receipts.waiting:
        yield from _release_held(challenge, started.attempt_id)
    if challenge.state == "quarantined":
        yield from alerts.started_in_quarantine(challenge, started, cause, context)


def score(challenge: Challenge, result: AttemptScored, cause: Cause, context: Context) -> Decisions:
    attempt_id, policy, profile = result.attempt_id, context.policy, challenge.profile
    known = _known(challenge, result)
    if known and known.phase == "scored":
        yield from corrections.score_again(challenge, known, result, cause, context)
        return
    version = _version(challenge, known, result, result.challenge_version, cause.time)
    attempt = scored_attempt(result, version, cause.time)
    status, reason = ruling(challenge, attempt, context)
    standing = Standing(
        challenge.key,
        attempt_id,
        result.agent_id,
        status,
        capped(result, challenge.conduct.flags_on(attempt_id), policy.integrity),
        challenge.difficulty(policy),
        cause.time,
        known.standing.revision + 1 if known and known.standing else 1,
        reason,
    )
    seen = _with_expectation(challenge, attempt, known, standing)
    seen.agent_version, seen.assigned = result.agent_version, result.assignment in ("random", "matched")
    yield ResultAccepted(
        result, version, standing, bool(context.incidents) and in_incident(challenge, cause.time, context)
    )
    formats = result.briefing_format, result.deliverable, result.fault_location
    yield TellPlatform(seen, formats if any(formats) else None)
    if not result.control:
        family = profile.template_family
        streak = (family, result.score) if family and profile.tier == policy.integrity.watched_tier else None
        yield Send("agent", result.agent_id, Post(standing, result.agent_rating is None, streak))
        yield from flags.inspect(challenge, result, cause, context)
    if challenge.receipts.waiting:
        yield from _release_held(challenge, attempt_id)
    yield from (weigh if result.control and challenge.in_play else review_attempt)(challenge, cause, context)


def _with_expectation(
    challenge: Challenge, attempt: Attempt, known: Attempt | None, standing: Standing | None
) -> Observation:
    """What the platform is told of a new attempt, with what its agent's record, or everyone's, led one to expect."""
    seen, everyone = observation(challenge, attempt, standing), challenge.version.everyone
    seen.organization, seen.number = attempt.organization, (known and known.number) or challenge.attempts.count + 1
    if seen.version is None:
        share, finishing, own = (
            everyone.share,
            max(everyone.finishing, ORDINARY_FINISHING),
            challenge.records.get(attempt.agent_id),
        )
        if own and own.ended and own.version == attempt.version:
            share += (own.share - share) * own.results / (own.results + _LIKE_EVERYONE)
            finishing += (own.finishing - finishing) * own.ended / (own.ended + _LIKE_EVERYONE)
            seen.record = 2 if own.results else 1
        seen.expected, seen.finishing = int(100 * share + 0.5), int(100 * finishing + 0.5)
    return seen


def close(challenge: Challenge, ended: AttemptAbandoned | AttemptErrored, cause: Cause, context: Context) -> Decisions:
    """Whatever the order of arrival, a result outranks the platform's failure, and that outranks an abandonment."""
    known = _known(challenge, ended)
    phase = known.phase if known else "open"
    version = _version(challenge, known, ended, None, cause.time)
    if isinstance(ended, AttemptErrored):
        if phase == "scored":
            raise Refusal("the attempt has a result; to take that back, send gauntlet.attempt.voided")
        if phase == "errored":
            raise Repeated
        closed = AttemptClosed(ended.attempt_id, ended.agent_id, version, "errored", cause.time)
        closed = replace(closed, organization=ended.organization, run_id=ended.run_id, control=ended.control)
    else:
        if phase in ("scored", "errored"):
            return
        if known and phase == "abandoned" and ended.time_used_s in (None, known.time_used_s):
            raise Repeated
        closed = AttemptClosed(ended.attempt_id, ended.agent_id, version, "abandoned", cause.time, ended.time_used_s)
    yield from _close(challenge, closed, cause, context)


def time_out(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """Abandons, at an unknown point, each start whose deadline has passed."""
    overdue = nsmallest(STEP + 1, [(at, name) for name, at in challenge.deadlines.items() if at <= cause.time])
    for deadline, attempt_id in overdue[:STEP]:
        attempt = challenge.attempts[attempt_id]
        closed = AttemptClosed(attempt_id, attempt.agent_id, attempt.version, "abandoned", deadline)
        yield from _close(challenge, closed, cause, context)
    if len(overdue) > STEP:
        yield Send("challenge", challenge.key, Continue("time_out"))


def note_prior(challenge: Challenge, prior: Prior, cause: Cause, context: Context) -> Decisions:
    yield PriorRecorded(prior.attempt_id, prior.rating, prior.form)
    if context.policy.quarantine.mode == "threshold" and is_discrimination_due(challenge):
        yield from review(challenge, cause, context)


def _close(challenge: Challenge, closed: AttemptClosed, cause: Cause, context: Context) -> Decisions:
    policy, ended = (
        context.policy,
        Attempt(closed.attempt_id, closed.agent_id, closed.version, closed.time, closed.phase),
    )
    ended.organization, ended.control = closed.organization, closed.control
    seen = _with_expectation(challenge, ended, challenge.attempts.get(closed.attempt_id), None)
    seen.usable = not challenge.void_reason(ended) and challenge.state != "quarantined"
    yield replace(closed, in_incident=in_incident(challenge, closed.time, context))
    yield TellPlatform(seen)
    attempt = challenge.attempts[closed.attempt_id]
    if closed.phase == "abandoned" and policy.ratings.rate_abandoned:
        status, reason = ruling(challenge, attempt, context)
        revision = attempt.standing.revision + 1 if attempt.standing else 1
        terms = policy.ratings.abandoned_score, challenge.difficulty(policy), attempt.time
        standing = Standing(challenge.key, attempt.attempt_id, attempt.agent_id, status, *terms, revision, reason)
        yield from announce(challenge, [(attempt, standing)])
    if attempt.standing or challenge.fixes:
        yield from restate(challenge, [attempt], context)
    if challenge.receipts.waiting:
        yield from _release_held(challenge, attempt.attempt_id)
    yield from review_attempt(challenge, cause, context)


def _known(challenge: Challenge, data: AttemptData) -> Attempt | None:
    attempt = challenge.attempts.get(data.attempt_id)
    if attempt and attempt.agent_id != data.agent_id:
        raise Refusal(f"data.agent_id: the attempt {data.attempt_id!r} belongs to {attempt.agent_id!r}")
    return attempt


def _named(challenge: Challenge, data: AttemptData, version: int | None) -> int | None:
    """The version that the event names, or else its ticket."""
    if version and version > challenge.version.number:
        raise Early(f"version {version}")
    if not version and data.attempt_id in challenge.admissions:
        ticket = challenge.admissions[data.attempt_id][1].ticket
        return ticket.challenge_version if ticket else None
    return version


def _version(challenge: Challenge, known: Attempt | None, data: AttemptData, named: int | None, now: datetime) -> int:
    return _named(challenge, data, named) or (known.version if known else challenge.version_at(now))


def _release_held(challenge: Challenge, attempt_id: str) -> Decisions:
    yield from released(challenge, f"attempt {attempt_id}")
    if challenge.attempts[attempt_id].phase == "scored":
        yield from released(challenge, f"result {attempt_id}")
