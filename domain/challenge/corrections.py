"""Voids, reinstatements and rescores."""

from collections.abc import Collection
from datetime import datetime

from msgspec import UNSET
from msgspec.structs import asdict, replace

from domain.challenge import flags
from domain.challenge.assessment import assess, review
from domain.challenge.attempt import Attempt
from domain.challenge.facts import OutageRuled, RescoreRecorded, VoidLifted, VoidRecorded
from domain.challenge.standing import in_incident, recap, restate, restate_later, restate_now, restate_since
from domain.challenge.state import Challenge
from domain.errors import Refusal
from domain.events import AttemptReinstated, AttemptRescored, AttemptScored, AttemptVoided, Components, EventWithdrawn
from domain.messages import IncidentNews, RunVoid, VoidAgent
from domain.processor import STEP, Context, Decisions, Early, Repeated, Resume, released
from domain.views import Cause


def void(challenge: Challenge, order: AttemptVoided, cause: Cause, context: Context) -> Decisions:
    attempts = _reach(challenge, order.attempt_ids)
    covered = order.attempt_ids, order.version, order.start, order.until
    yield VoidRecorded(cause.id, order.reason, cause.time, *covered, source=cause.source, agent_id=order.agent_id)
    yield from restate(challenge, attempts, context)
    yield from released(challenge, f"void {cause.id}")
    yield from review(challenge, cause, context)


def void_agent(challenge: Challenge, news: VoidAgent, cause: Cause, context: Context) -> Decisions:
    order = news.order
    if news.lifted:
        yield VoidLifted(cause.time, news.void_id, void_source=news.source)
    else:
        void = VoidRecorded(news.void_id, order.reason, cause.time, source=news.source, agent_id=order.agent_id)
        yield replace(void, start=order.start, until=order.until)
    yield from restate_later(challenge)


def reinstate(challenge: Challenge, order: AttemptReinstated, cause: Cause, context: Context) -> Decisions:
    source = _void_source(challenge, order.void_id, order.void_source, cause) if order.void_id else None
    attempts = _reach(challenge, order.attempt_ids)
    yield VoidLifted(cause.time, order.void_id, order.attempt_ids, source)
    yield from restate(challenge, attempts, context)
    yield from review(challenge, cause, context)


def void_run(challenge: Challenge, void: RunVoid, cause: Cause, context: Context) -> Decisions:
    if len(challenge.attempts) > STEP:
        yield from restate_later(challenge)
    elif reached := [each for each in challenge.attempts if each.run_id == void.run_id]:
        yield from restate_now(challenge, reached, context)
        yield from assess(challenge, cause, context)


def hear_incident(challenge: Challenge, news: IncidentNews, cause: Cause, context: Context) -> Decisions:
    incident = news.incident
    if challenge.attempts.reach(incident.since):
        is_outage = incident.measure == "endings" and in_incident(challenge, incident.since, context)
        if is_outage and context.policy.quarantine.mode == "threshold":  # which then counts abandonment afresh
            yield OutageRuled(True)
        yield from restate_since(challenge, incident.since, context)
        if not challenge.stale:  # otherwise a refresh is coming
            yield from assess(challenge, cause, context)


def rescore(challenge: Challenge, order: AttemptRescored, cause: Cause, context: Context) -> Decisions:
    attempt = challenge.attempts.get(order.attempt_id)
    if attempt is None or attempt.phase != "scored":
        raise Early(f"result {order.attempt_id}")
    yield from _rescore(challenge, attempt, order, None, cause, context)


def score_again(
    challenge: Challenge, known: Attempt, result: AttemptScored, cause: Cause, context: Context
) -> Decisions:
    """Handles a second result for one attempt. It is a rescore if it says that it was judged later."""
    first = challenge.attempts.first_result(known)
    if result == first:
        raise Repeated
    if result.scored_at is None:
        raise Refusal(
            f"the attempt {known.attempt_id!r} has a different result; to change it, send gauntlet.attempt.rescored"
        )
    given = [(at, each.score) for at, each in challenge.rescores.get(known.attempt_id, [])]
    is_older = first.scored_at is not None and result.scored_at < first.scored_at
    if is_older or (result.scored_at, result.score) in given or (not given and result.score == first.score):
        raise Repeated
    order = AttemptRescored(
        challenge_id=challenge.key,
        attempt_id=known.attempt_id,
        reason="The evaluation scored it again",
        score=result.score,
        components=result.components,
    )
    yield from _rescore(challenge, known, order, result.scored_at, cause, context)


def _rescore(
    challenge: Challenge, attempt: Attempt, order: AttemptRescored, at: datetime | None, cause: Cause, context: Context
) -> Decisions:
    result, earlier = challenge.attempts.first_result(attempt), challenge.rescores.get(order.attempt_id, [])
    for _, each in sorted([*earlier, (at or cause.time, order)], key=lambda timed: timed[0]):
        result = _rescored(result, each)
    yield RescoreRecorded(order, result, challenge.result_of(attempt).score, at)
    if not attempt.control:
        yield from flags.inspect_conduct(challenge, result, cause, context)
    yield from recap(challenge, order.attempt_id, context)
    yield from review(challenge, cause, context)


def withdraw(challenge: Challenge, order: EventWithdrawn, cause: Cause, context: Context) -> Decisions:
    """Rejects a held event, so that it never takes effect."""
    found = challenge.receipts.held.get((order.event_source, order.event_id))
    if found is None:
        raise Refusal(f"data.event_id: no event {order.event_id!r} from {order.event_source!r} is held")
    yield Resume(found[0], found[1].received, withdrawn=f"withdrawn by {order.actor or 'an operator'}: {order.reason}")


def _void_source(challenge: Challenge, void_id: str, named: str | None, cause: Cause) -> str:
    """Whose void is meant: the source named, else the only one with that id in force, else the sender's own."""
    if not any(named in (None, each.source) for each in challenge.voids.with_id(void_id)):
        raise Early(f"void {void_id}")
    sources = [named] if named else challenge.voids.sources(void_id)
    if len(sources) > 1 and cause.source not in sources:
        raise Refusal(f"data.void_source: name one, since {' and '.join(sorted(sources))} each sent a void {void_id!r}")
    return sources[0] if len(sources) == 1 else cause.source


def _reach(challenge: Challenge, attempt_ids: list[str] | None) -> Collection[Attempt]:
    """The attempts that an order may affect. One that names only unknown attempts waits for the first of them."""
    if attempt_ids is None:
        return challenge.attempts
    known = [challenge.attempts[name] for name in attempt_ids if name in challenge.attempts]
    if not known:
        raise Early(*(f"attempt {name}" for name in attempt_ids))
    return known


def _rescored(result: AttemptScored, order: AttemptRescored) -> AttemptScored:
    components = result.components
    if order.components:
        given = {name: score for name, score in asdict(order.components).items() if score is not None}
        components = replace(components or Components(), **given)
    violation = result.violation if order.violation is UNSET else order.violation
    return replace(result, score=order.score, components=components, violation=violation)
