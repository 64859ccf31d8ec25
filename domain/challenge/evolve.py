"""Folds the challenge journal into the state. Nothing here decides, and nothing reads the policy."""

from collections.abc import Callable
from math import nan
from typing import Any

from msgspec.structs import replace

from domain.alerting import overdue_at
from domain.challenge import facts
from domain.challenge.attempt import Attempt, component_scores, scored_attempt
from domain.challenge.facts import FlagChanged, SandboxNoted
from domain.challenge.state import Challenge, Record, Version
from domain.events import AttemptScored
from domain.facts import AlertChanged, Fact
from domain.integrity.rules import cheating_category
from domain.quality.columns import (
    ABANDONED,
    ERRORED,
    JUDGES,
    SCORED,
    USABLE,
    VOID,
    VOID_FOR_CHEATING,
    Columns,
    index_of,
)
from domain.quality.signals import has_worsened
from domain.views import Cause

# What can change the effect of an operator's command, other than new attempts.
RULINGS: frozenset[type[Fact]] = frozenset(
    {
        facts.ChallengeDescribed,
        facts.LifecycleMoved,
        facts.SuspensionSet,
        facts.QuarantineAmended,
        facts.VoidRecorded,
        facts.VoidLifted,
        facts.RescoreRecorded,
        FlagChanged,
    }
)

_STATUS, _VERSION, _SCORE, _EXPLOITS = map(index_of, ("status", "version", "score", "exploits"))
_OWN_MEMORY, _CROWD_MEMORY = 10, 100  # attempts, over which a record is a running mean
_CROWD_DOUBT = 20  # attempts for which the ordinary share of endings counts, on a new version
_MASKED_AT_ONCE = 4096  # the latest attempts, among which a sweeping void finds those that have no standing
_MOST_RECHECKS = 200


def is_ruling(fact: Fact) -> bool:
    """Whether a fact raises the challenge's revision. A flag does only with a verdict, since attempts raise flags."""
    return type(fact) in RULINGS and (type(fact) is not FlagChanged or fact.flag.decided is not None)


def evolve(challenge: Challenge, fact: Fact, cause: Cause) -> None:
    if fold := _FREQUENT.get(type(fact)):
        fold(challenge, fact, cause)
        return
    challenge.revision += is_ruling(fact)
    if fold := _CORRECTIONS.get(type(fact)):
        fold(challenge, fact, cause)
        challenge.stale = True
    else:
        _evolve_lifecycle(challenge, fact, cause)
        _evolve_judgement(challenge, fact, cause)


def _evolve_lifecycle(challenge: Challenge, fact: Fact, cause: Cause) -> None:
    match fact:
        case facts.MatchmakingChanged():
            challenge.matchmaking = fact.matchmaking
        case facts.RotationChanged():
            challenge.rotation = fact.rotation
        case facts.DifficultyCalibrated():
            challenge.version.calibrated = fact
        case facts.ChallengeDescribed():
            if fact.profile.difficulty != challenge.profile.difficulty:
                challenge.version.calibrated = None
            challenge.profile, challenge.published = fact.profile, True
        case facts.LifecycleMoved():
            _move(challenge, fact, cause)
        case facts.SuspensionSet():
            challenge.suspended = fact.suspended
            _wake_for_rechecks(challenge, cause)
        case facts.QuarantineAmended():
            challenge.quarantines[-1] = fact.quarantine
        case facts.CorrectionProgressed():
            challenge.correcting, challenge.stale = fact if fact.left else None, challenge.stale or not fact.left
        case facts.CanaryScheduled():
            challenge.scheduled |= set(fact.agent_ids)
        case facts.AdmissionDecided(admission=admission) if admission.attempt_id not in challenge.admissions:
            challenge.admissions[admission.attempt_id] = (cause.time, admission)
            if admission.admitted:
                challenge.scheduled.discard(admission.agent_id)
        case SandboxNoted():
            challenge.conduct.note_sandbox(fact.observation, cause.time)
        case FlagChanged(flag=flag):
            challenge.conduct.note_flag(flag)
            if cheating_category(flag):
                challenge.stale = True
                if (attempt := challenge.attempts.get(flag.attempt_id or "")) and attempt.phase == "scored":
                    _mark_cheating(challenge, attempt)


def _evolve_judgement(challenge: Challenge, fact: Fact, cause: Cause) -> None:
    version = challenge.version
    match fact:
        case facts.HealthAssessed(health=health):
            if (last := challenge.current_health) and has_worsened(last.signals, health.signals):
                version.worsened_at = challenge.order
            challenge.health, challenge.stale, version.assessed_at = health, False, challenge.order
            version.last_concern |= {name: challenge.order for name, each in health.signals.items() if each.concern}
            if fact.watch:
                version.watch = replace(fact.watch, values=list(fact.watch.values))
        case facts.EvidenceWeighed():
            version.watch = replace(fact.watch, values=list(fact.watch.values))
        case facts.ElsewhereAsked():
            version.awaited = fact.question
        case facts.ElsewhereHeard():
            version.awaited, version.elsewhere, challenge.stale = None, fact.answer, True
        case facts.OutageRuled(outage=True):
            version.abandonment_restart, challenge.stale = challenge.order, True
        case facts.QualityHoldChanged():
            version.overridden = fact.hold == "overridden"
        case facts.ControlsRequested():
            version.controls_asked, version.controls_asked_at = fact, (cause.time, challenge.order)
        case AlertChanged(alert=alert):
            challenge.alerts.record(alert)
            if due := overdue_at(alert):
                challenge.wake_by(due)
        case facts.AlertRearmed():
            del challenge.alerts.muted[fact.signal]
        case facts.RecheckRequested():
            version.unanswered, challenge.recheck_clock = fact, cause.time
            challenge.recheck_requests += 1
            challenge.wake_by(fact.due)
        case facts.RecheckRecorded():
            _recheck(challenge, fact, cause)
        case facts.ContaminationRequested(kind="review"):
            version.reviews.add(fact.trigger)
        case facts.ContaminationRequested():
            challenge.variant_wanted = fact.status == "open"


def _move(challenge: Challenge, moved: facts.LifecycleMoved, cause: Cause) -> None:
    if moved.fix or moved.before != moved.after:
        challenge.previous_state, challenge.state = moved.before, moved.after
        challenge.moved, challenge.moved_at_order = cause.time, challenge.order
    if moved.after in ("rotated", "retired"):
        challenge.suspended = False
    if moved.before == "quarantined" or moved.move == "release":
        challenge.quarantines[-1] = replace(
            challenge.quarantines[-1], ended=cause.time, released=moved.move == "release"
        )
    if moved.quarantine:
        challenge.quarantines.append(moved.quarantine)
        challenge.excluding = True
    elif moved.fix:
        challenge.fixes.append(moved.fix)
        challenge.fixed_at_order.append(challenge.order)
        first_order = challenge.attempts.first_place_since(moved.fix.time)  # an attempt may have overtaken the fix
        challenge.version, challenge.excluding = Version(moved.version, first_order), False
        challenge.alerts.muted.clear()
    elif moved.move == "release":
        version = challenge.version
        version.restart, version.elsewhere, challenge.excluding = challenge.order, None, False
    _wake_for_rechecks(challenge, cause)


def _wake_for_rechecks(challenge: Challenge, cause: Cause) -> None:
    if challenge.in_play and challenge.recheck_clock:
        challenge.wake_by(cause.time)


def _recheck(challenge: Challenge, fact: facts.RecheckRecorded, cause: Cause) -> None:
    """Keeps a recheck. It tells of the judges as they were when it ran, whichever version the submission was for."""
    version, recheck = challenge.version, fact.recheck
    if challenge.version_at(cause.time) != version.number:
        return
    key = (recheck.attempt_id, recheck.judge)
    if key not in version.rechecks or version.rechecks[key][0] <= cause.time:
        version.rechecks[key] = (cause.time, recheck)
        if len(version.rechecks) > _MOST_RECHECKS:
            del version.rechecks[next(iter(version.rechecks))]
    version.unanswered, challenge.stale = None, True
    if challenge.recheck_clock:
        challenge.recheck_clock = max(challenge.recheck_clock, cause.time)


def _started(challenge: Challenge, start: facts.StartAccepted, cause: Cause) -> None:
    attempt = challenge.attempts.get(start.attempt_id)
    if attempt is None:
        attempt = challenge.attempts.open[start.attempt_id] = Attempt(
            start.attempt_id, start.agent_id, start.version, cause.time
        )
    elif attempt.version != start.version:
        _move_to_version(challenge, attempt, start.version)
    attempt.began, attempt.version_named = cause.time, start.version_named
    if start.deadline:
        challenge.deadlines[start.attempt_id] = start.deadline
        challenge.wake_by(start.deadline)


def _scored(challenge: Challenge, accepted: facts.ResultAccepted, cause: Cause) -> None:
    result, standing = accepted.result, accepted.standing
    attempt = scored_attempt(result, accepted.version, standing.time)
    attempt.standing = standing
    _end(challenge, attempt, result, VOID if standing.status == "voided" else USABLE, accepted.in_incident)
    if result.components and challenge.recheck_clock is None:
        challenge.recheck_clock = cause.time
        challenge.wake_by(cause.time)
    if result.exploits or result.instance_id or result.tests:
        challenge.conduct.note_result(result)
    if challenge.conduct.findings_raised:
        _mark_cheating(challenge, attempt)


def _closed(challenge: Challenge, closed: facts.AttemptClosed, cause: Cause) -> None:
    attempt = Attempt(closed.attempt_id, closed.agent_id, closed.version, closed.time, closed.phase)
    attempt.organization, attempt.run_id, attempt.control = closed.organization, closed.run_id, closed.control
    attempt.time_used_s = closed.time_used_s
    _end(challenge, attempt, None, _status_without_result(challenge, attempt), closed.in_incident)


def _end(challenge: Challenge, attempt: Attempt, result: AttemptScored | None, status: int, in_incident: bool) -> None:
    """Files the attempt in place of what was known of it, and adds it to the records."""
    attempts, version = challenge.attempts, challenge.version
    if earlier := attempts.open.pop(attempt.attempt_id, None) or attempts.get(attempt.attempt_id):
        attempt.began, attempt.standing = earlier.began, attempt.standing or earlier.standing
        attempt.version_named, attempt.number = attempt.version_named or earlier.version_named, earlier.number
        if challenge.deadlines.pop(attempt.attempt_id, None) is None and earlier.order:
            earlier.replaced = True
            attempts.put(earlier.order, _STATUS, VOID)
    record = challenge.records.get(attempt.agent_id)
    if record is None:
        record, challenge.agents = Record(challenge.agents, version.number), challenge.agents + 1
    elif record.version != version.number:
        record = Record(record.code, version.number)
    attempts.add(attempt, result, status, record.code, record.ended)
    if status == USABLE and attempt.version == version.number and not (in_incident or attempt.control):
        _learn(version, record, attempt)
    challenge.records[attempt.agent_id], challenge.stale = record, True


def _learn(version: Version, record: Record, attempt: Attempt) -> None:
    """Adds an attempt to its agent's record and to everyone's, and tells the watch of it."""
    everyone, watch, standing = version.everyone, version.watch, attempt.standing
    scored = attempt.phase == "scored"
    score = standing.score if scored and standing else 0.0
    watch.pause -= 1
    watch.due_in -= 1
    if (record.results if scored else record.ended) < watch.first_attempts:
        ending = SCORED if scored else ABANDONED if attempt.phase == "abandoned" else ERRORED
        watch.note_newcomer(ending, score, attempt.exploited)
    elif watch.trouble or attempt.exploited or not scored:
        watch.note_trouble(attempt.exploited or not scored)
    version.returning += record.ended == 1
    record.ended = n = record.ended + 1
    record.finishing += (scored - record.finishing) / (n if n < _OWN_MEMORY else _OWN_MEMORY)
    everyone.ended = n = everyone.ended + 1
    everyone.finishing += (scored - everyone.finishing) / (n + _CROWD_DOUBT if n < _CROWD_MEMORY else _CROWD_MEMORY)
    if scored:
        share = score / 100
        watch.note_surprise(share, record.share if record.results else everyone.share)
        record.results = n = record.results + 1
        record.share += (share - record.share) / (n if n < _OWN_MEMORY else _OWN_MEMORY)
        everyone.results = n = everyone.results + 1
        everyone.share += (share - everyone.share) / (n + 1 if n < _CROWD_MEMORY else _CROWD_MEMORY)


def _prior(challenge: Challenge, prior: facts.PriorRecorded, cause: Cause) -> None:
    attempts, form = challenge.attempts, nan if prior.form is None else prior.form
    attempts.put_prior(attempts.orders[prior.attempt_id], prior.rating, form)
    challenge.stale = True


def _restated(challenge: Challenge, restated: facts.AttemptRestated, cause: Cause) -> None:
    standing = restated.standing
    attempt = challenge.attempts.at(restated.order, standing.attempt_id)
    before, attempt.standing = attempt.standing, standing
    if attempt.phase != "scored" or before is None:
        return
    if before.score != standing.score:
        challenge.attempts.put(attempt.order, _SCORE, standing.score)
        challenge.stale = True
    if (before.status == "voided") != (standing.status == "voided"):
        challenge.attempts.put(attempt.order, _STATUS, VOID if standing.status == "voided" else USABLE)
        challenge.stale = True
        if challenge.conduct.findings_raised:
            _mark_cheating(challenge, attempt)


def _mark_cheating(challenge: Challenge, attempt: Attempt) -> None:
    """Counts the confirmed findings on a scored attempt among its exploits, even if they have made it void."""
    flags = [each for each in challenge.conduct.flags_on(attempt.attempt_id) if cheating_category(each)]
    if not flags:
        return
    confirmed = [cheating_category(each) or "" for each in flags if each.status == "confirmed"]
    categories = dict.fromkeys([*(challenge.result_of(attempt).exploits or ()), *confirmed])
    challenge.attempts.put(attempt.order, _EXPLOITS, challenge.attempts.label(tuple(categories)) if categories else 0)
    if attempt.standing and attempt.standing.status == "voided":
        challenge.attempts.put(attempt.order, _STATUS, VOID_FOR_CHEATING if confirmed else VOID)


def _status_without_result(challenge: Challenge, attempt: Attempt) -> int:
    return VOID if attempt.replaced or attempt.control or challenge.void_reason(attempt) else USABLE


def _mask_without_results(challenge: Challenge, attempt_ids: list[str] | None) -> None:
    """Applies the voids to attempts that ended with no result, since no change of standing will."""
    attempts = challenge.attempts
    if attempt_ids:
        reached = [attempt for attempt in map(attempts.get, attempt_ids) if attempt and attempt.order]
    else:
        latest = attempts.latest(_MASKED_AT_ONCE)
        reached = attempts.of(latest.where((latest.ending == ABANDONED) | (latest.ending == ERRORED)))
    for attempt in reached:
        if attempt.phase != "scored":
            attempts.put(attempt.order, _STATUS, _status_without_result(challenge, attempt))


def _move_to_version(challenge: Challenge, attempt: Attempt, number: int) -> None:
    attempt.version, challenge.stale = number, True
    if attempt.order:
        challenge.attempts.put(attempt.order, _VERSION, number)
        challenge.version.first_order = min(challenge.version.first_order, attempt.order - 1)
        _mask_without_results(challenge, [attempt.attempt_id])


def _reassigned(challenge: Challenge, reassigned: facts.AttemptReassigned, cause: Cause) -> None:
    _move_to_version(challenge, challenge.attempts[reassigned.attempt_id], reassigned.version)


def _rescored(challenge: Challenge, recorded: facts.RescoreRecorded, cause: Cause) -> None:
    attempt = challenge.attempts[recorded.rescore.attempt_id]
    earlier = challenge.rescores.get(attempt.attempt_id) or []
    challenge.rescores[attempt.attempt_id] = [*earlier, (recorded.scored_at or cause.time, recorded.rescore)]
    challenge.rescored[attempt.attempt_id] = recorded.result
    challenge.attempts.put(attempt.order, Columns.WIDTH - len(JUDGES), *component_scores(recorded.result))


def _voided(challenge: Challenge, void: facts.VoidRecorded, cause: Cause) -> None:
    challenge.voids.add(void, cause.source)
    _mask_without_results(challenge, void.attempt_ids)


def _lifted(challenge: Challenge, lift: facts.VoidLifted, cause: Cause) -> None:
    challenge.voids.lift(lift)
    lifted = [each.fact.attempt_ids for each in challenge.voids.with_id(lift.void_id or "")]
    for attempt_ids in lifted or [lift.attempt_ids]:
        _mask_without_results(challenge, attempt_ids)


_Fold = Callable[[Challenge, Any, Cause], None]
_FREQUENT: dict[type, _Fold] = {
    facts.StartAccepted: _started,
    facts.ResultAccepted: _scored,
    facts.AttemptClosed: _closed,
    facts.PriorRecorded: _prior,
    facts.AttemptRestated: _restated,
}
_CORRECTIONS: dict[type, _Fold] = {
    facts.AttemptReassigned: _reassigned,
    facts.RescoreRecorded: _rescored,
    facts.VoidRecorded: _voided,
    facts.VoidLifted: _lifted,
}
