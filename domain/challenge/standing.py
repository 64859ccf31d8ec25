"""Compensation: the one path by which anything changes whether, or for how much, an attempt counts."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from domain.challenge.attempt import Attempt
from domain.challenge.facts import AttemptReassigned, AttemptRestated, CorrectionProgressed
from domain.challenge.state import Challenge
from domain.integrity.conduct import capped
from domain.messages import Continue, Formats, Observation, Restated, Send
from domain.processor import STEP, Context, Decisions, Deferred
from domain.views import Incident, Standing
from domain.vocabulary import Status

CANARY, CONTROL = "a canary is never rated", "a control is never rated"
INCIDENT = "during an incident"  # how the reason begins, for an attempt that one has left out
_IN_A_LETTER = 100  # standings, so that a letter fits in a record however long its ids and reasons are
_ERRORED = "the platform failed"
MAX_REASON, _CUT = 300, "… (in full in the challenge's history)"


class TellPlatform(Deferred):
    """At the end of the batch the platform hears what the challenge now is, and of this attempt."""

    observation: Observation | None = None
    formats: Formats | None = None  # those that a new result names


def ruling(challenge: Challenge, attempt: Attempt, context: Context) -> tuple[Status, str | None]:
    """Whether an attempt counts, and why not. Void comes first, so that a release cannot bring one back."""
    if reason := challenge.void_reason(attempt):
        return "voided", _excerpt(reason)
    run = context.voided_runs.get(attempt.run_id) if attempt.run_id else None
    if run and not challenge.voids.reinstated_since(attempt.attempt_id, run.time):
        return "voided", _excerpt(run.reason, "its run was voided: ")
    incident = _leaving_out(challenge, attempt, context) if context.incidents else None
    if incident and incident.attempts == "voided":
        return "voided", _excerpt(str(incident.reason), f"{INCIDENT} ({incident.incident_id}): ")
    if attempt.control:
        return "excluded", CONTROL
    if challenge.excluding:
        quarantine = challenge.quarantines[-1]
        if quarantine.since is None or quarantine.since <= attempt.time:
            return "excluded", _excerpt(quarantine.reason, "quarantined: ")
    if challenge.profile.canary:
        return "excluded", CANARY
    return ("excluded", f"{INCIDENT} of the platform ({incident.incident_id})") if incident else ("counted", None)


def _leaving_out(challenge: Challenge, attempt: Attempt, context: Context) -> Incident | None:
    """The incident that voids an attempt, or else one that excludes it."""
    covering = [
        each
        for each in context.incidents.values()
        if each.covers(challenge.key, attempt.time)
        and each.attempts in ("excluded", "voided")
        and each.subject in (None, attempt.organization)
    ]
    return max(covering, key=lambda each: each.attempts == "voided", default=None)


def in_incident(challenge: Challenge, time: datetime, context: Context) -> bool:
    """Whether the platform was failing at this time, so that attempts tell nothing of their agents."""
    return any(
        each.kind == "platform" and each.attempts != "released" and each.covers(challenge.key, time)
        for each in context.incidents.values()
    )


def observation(challenge: Challenge, attempt: Attempt, standing: Standing | None) -> Observation:
    """What the platform is told of an attempt. It must go on seeing those that an incident leaves out."""
    usable = standing is None or standing.status == "counted"
    if standing and standing.reason:
        usable = standing.reason.startswith((CANARY, CONTROL, INCIDENT, _ERRORED))
    score = standing.score if standing and attempt.phase == "scored" else None
    earlier = None if attempt.version == challenge.version.number else attempt.version
    found = Observation(
        attempt.attempt_id, attempt.agent_id, attempt.time, score, usable, earlier, attempt.phase == "errored"
    )
    found.control, found.number = attempt.control, attempt.number
    return found


def restate(challenge: Challenge, attempts: Collection[Attempt], context: Context) -> Decisions:
    """Rules on each attempt again, and tells the agent of each one that changed. Scores stay as recorded.

    More than a step's worth is done in later steps, which visit every attempt. Each is ruled on as things stand at its
    visit, so an order that overtakes another needs only to begin a new round.
    """
    if len(attempts) <= STEP or not challenge.order:
        yield from reassign(challenge, attempts)
        yield from restate_now(challenge, attempts, context)
    else:
        yield from restate_later(challenge)


def restate_since(challenge: Challenge, time: datetime, context: Context) -> Decisions:
    """Rules again on the attempts that ended at this time or later, and perhaps on some more."""
    first = challenge.attempts.first_place_since(time)
    if challenge.order - first <= STEP:
        yield from restate_now(challenge, challenge.attempts.between(first, challenge.order), context)
    elif challenge.correcting:
        yield from restate_later(challenge)
    else:
        left = challenge.order - first
        yield CorrectionProgressed(correction := challenge.sequence, first, left, challenge.order)
        yield Send("challenge", challenge.key, Continue("restate", correction, size=left))


def restate_later(challenge: Challenge) -> Decisions:
    """For a large challenge, or an order that reaches many challenges at once.

    A quarantine takes the newest attempts first. They weigh most in a rating, and have the fewest games after them.
    """
    correction, under_way = challenge.sequence, challenge.correcting
    place, newest_first = (under_way.next, under_way.newest_first) if under_way else (0, challenge.excluding)
    yield CorrectionProgressed(correction, place, challenge.order, challenge.order, newest_first)
    yield Send("challenge", challenge.key, Continue("restate", correction, size=challenge.order))


def restate_further(challenge: Challenge, correction: int, context: Context) -> Decisions:
    progress = challenge.correcting
    if progress and progress.correction == correction:
        end = min(progress.next + min(STEP, progress.left), progress.total)
        first = progress.total - end if progress.newest_first else progress.next
        visited = list(challenge.attempts.between(first, first + end - progress.next))
        yield from reassign(challenge, visited)
        yield from restate_now(challenge, visited, context)
        yield replace(progress, next=end % progress.total, left=progress.left - (end - progress.next))
        if challenge.correcting:
            yield Send("challenge", challenge.key, Continue("restate", correction))


def reassign(challenge: Challenge, attempts: Iterable[Attempt]) -> Decisions:
    """An attempt that overtook a fix, by coming before it though it began later, belongs to the fixed version."""
    for attempt in attempts if challenge.fixes else ():
        began, fixes = attempt.began or attempt.time, zip(challenge.fixes, challenge.fixed_at_order, strict=True)
        overtaken = [fix.version for fix, order in fixes if attempt.order <= order and began > fix.time]
        if overtaken and overtaken[-1] > attempt.version and not attempt.version_named:
            yield AttemptReassigned(attempt.attempt_id, overtaken[-1])


def restate_now(challenge: Challenge, attempts: Iterable[Attempt], context: Context) -> Decisions:
    return announce(challenge, ((each, _next_standing(challenge, each, context)) for each in attempts))


@lru_cache(64)
def _excerpt(reason: str, start: str = "") -> str:
    """A reason goes with every attempt that it touches, which share one copy. The decision's fact keeps it whole."""
    reason = start + reason
    return reason if len(reason) <= MAX_REASON else f"{reason[: MAX_REASON - len(_CUT)]}{_CUT}"


def recap(challenge: Challenge, attempt_id: str | None, context: Context) -> Decisions:
    """After a rescore or a review: caps one attempt's score again, and rules on it."""
    attempt = challenge.attempts.get(attempt_id or "")
    if attempt and attempt.phase == "scored" and attempt.standing:
        score = capped(
            challenge.result_of(attempt), challenge.conduct.flags_on(attempt.attempt_id), context.policy.integrity
        )
        yield from announce(challenge, [(attempt, _next_standing(challenge, attempt, context, score))])


def announce(challenge: Challenge, changes: Iterable[tuple[Attempt, Standing | None]]) -> Decisions:
    """Records each attempt's new standing, if it has one. The platform is told, and so is its agent in one letter."""
    by_agent = defaultdict[str, list[Standing]](list)
    for attempt, standing in changes:
        if standing:
            yield AttemptRestated(standing, attempt.order)
            yield TellPlatform(observation(challenge, attempt, standing))
            if not attempt.control:
                by_agent[standing.agent_id].append(standing)
    for agent_id, standings in by_agent.items():
        for first in range(0, len(standings), _IN_A_LETTER):
            yield Send("agent", agent_id, Restated(standings[first : first + _IN_A_LETTER]))


def _next_standing(
    challenge: Challenge, attempt: Attempt, context: Context, score: float | None = None
) -> Standing | None:
    """The attempt's next standing, if the ruling on it has changed or this score is new."""
    if (old := attempt.standing) is None:
        return None
    score = old.score if score is None else score
    status, reason = ("voided", _ERRORED) if attempt.phase == "errored" else ruling(challenge, attempt, context)
    if status == old.status and score == old.score and reason == (old.reason and _excerpt(old.reason)):
        return None
    return replace(old, status=status, reason=reason, score=score, revision=old.revision + 1)
