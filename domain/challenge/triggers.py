"""Automatic quarantine: what trips it in each mode, what the platform is asked first, and what follows."""

from dataclasses import dataclass
from math import isnan

import msgspec
import numpy as np

from domain.challenge import alerts, moves
from domain.challenge.facts import ElsewhereAsked
from domain.challenge.health import Judgement, judge, sample_of
from domain.challenge.state import Challenge
from domain.messages import PLATFORM, AskIfElsewhere, Send
from domain.processor import Context, Decisions
from domain.quality.columns import ABANDONED, REFERENCE, SCORED
from domain.quality.evidence import Change
from domain.quality.newcomers import ABANDONMENT, DISCRIMINATION, ERRORS, EXPLOITS, FALL, RISE, Trigger
from domain.quality.runbook import REMEDIES, likely_causes
from domain.quality.signals import SIGNALS
from domain.quality.statistics import percent
from domain.views import Cause, Concern, LikelyCause, Onset, Quarantine

_CROWDS_PAUSE = 10  # attempts between questions. In a crowd, a third of a round would be most of the delay.
_PATIENCE = 20_000  # attempts after which an answer is taken to be lost
_CONTROLS_AS_PROOF = 2  # in a row: one, and its confirmation
_SAME_RUN_S = 6 * 3600
_LIKELY = 0.3  # the chance, that agents have fallen by themselves, from which a failed reference proves nothing
_DISCRIMINATION_EVERY = 10  # rated attempts, in threshold mode

_FAULTS = {
    FALL: "too few solve it",
    RISE: "too many solve it",
    EXPLOITS: "too many attempts exploit it",
    ABANDONMENT: "too many abandon it",
    DISCRIMINATION: "scores do not follow skill",
}
_VALUES = {
    "solve_rate": "{value:.0f}% of the last {n}",
    "exploits": "{value:.0f} per 100 in the last {n}",
    "abandonment": "{value:.0f}% of the last {n}",
    "discrimination": "r = {value:.2f} over the last {n}",
}


@dataclass(slots=True)
class Fault:
    """A ground for quarantine."""

    trigger: str
    reason: str
    side: int = 0  # -1 if the solve rate fell, 1 if it rose
    change: Change | None = None
    proved: tuple[LikelyCause, Onset] | None = None  # by controls


def act_on(
    judged: Judgement, cause: Cause, context: Context, until: int | None = None, answered: bool = False
) -> Decisions:
    """Quarantines on evidence that is established, and asks the platform about any that needs its word."""
    challenge = judged.challenge
    if not challenge.in_play or challenge.correcting:
        return
    if judged.policy.quarantine.mode == "threshold":
        fault = _over_a_line(challenge, context, until) if answered else None
    else:
        fault = _proved_by_controls(judged) or _established(judged)
    if fault:
        yield from quarantine(judged, fault, cause, context)
    doubtful = [each for each in judged.evidence.changes if each.unconfirmed]
    order = challenge.order if until is None else until
    if (
        challenge.in_play
        and (doubtful or _awaits_word_on_controls(judged))
        and order >= next_question_at(challenge, judged)
    ):
        yield from _ask(judged, doubtful, order, cause)


def next_question_at(challenge: Challenge, judged: Judgement) -> int:
    """The place in the order from which the platform may be asked again. The older a suspicion, the later that is."""
    awaited, answer = challenge.version.awaited, challenge.version.elsewhere
    if awaited:
        return awaited.order + _PATIENCE
    if answer is None or _awaits_word_on_controls(judged):
        return 0
    question = answer.question
    age = question.order - max((order for order, _, _ in question.moments[:1]), default=question.order)
    return question.order + max(1, min(judged.evidence.a_round // 3, _CROWDS_PAUSE), age // 4)


def _ask(judged: Judgement, doubtful: list[Change], order: int, cause: Cause) -> Decisions:
    challenge, repeaters, wrong = judged.challenge, judged.evidence.repeaters, judged.wrong_controls
    moments = list(dict.fromkeys(moment for each in doubtful for moment in each.moments))
    if len(wrong) >= _CONTROLS_AS_PROOF:
        moments.append((int(wrong.order[0]), float(wrong.time[0]) - _SAME_RUN_S, 0.0))
    latest = [] if repeaters is None else challenge.attempts.of(repeaters)
    codes = [] if repeaters is None else repeaters.agents.tolist()
    question = AskIfElsewhere(challenge.key, order, cause.time, moments, [each.agent_id for each in latest], codes)
    yield ElsewhereAsked(question)
    yield Send("platform", PLATFORM, question, cause=cause)


def _established(judged: Judgement) -> Fault | None:
    for change in judged.evidence.changes:
        if change.established and change.trigger != ERRORS and not _is_excused(change, judged):
            side = {FALL: -1, RISE: 1}.get(change.trigger, 0)
            return Fault(change.trigger.name, f"{_FAULTS[change.trigger]} ({change.account})", side, change)
    return None


def _is_excused(change: Change, judged: Judgement) -> bool:
    """Whether a change in the solve rate is no ground for quarantine.

    A class with a limit of 0 only alerts. With no class no solve rate is too high, but a sudden rise still is.
    """
    challenge = judged.challenge
    if change.trigger == RISE and not change.from_repeats and (challenge.outgrown or judged.agents_explain_its_ease):
        return True
    if change.trigger == FALL and judged.never_solved and judged.reference_passes:
        return True
    if change.trigger not in (FALL, RISE) or (change.trigger == RISE and challenge.profile.weight_class is None):
        return False
    return not getattr(judged.policy.class_of(challenge.profile), f"{change.trigger.side}_limit")


def _awaits_word_on_controls(judged: Judgement) -> bool:
    wrong, answer = judged.wrong_controls, judged.challenge.version.elsewhere
    return len(wrong) >= _CONTROLS_AS_PROOF and (answer is None or answer.question.order < wrong.order[-1])


def _proved_by_controls(judged: Judgement) -> Fault | None:
    """The fault that confirmed controls prove, unless the platform has seen the like on other challenges."""
    wrong, answer = judged.wrong_controls, judged.challenge.version.elsewhere
    if len(wrong) < _CONTROLS_AS_PROOF or answer is None or _awaits_word_on_controls(judged):
        return None
    failed = wrong.ending[0] == REFERENCE
    heard = (
        [each for each in answer.falls[-1] if each is not None and not isnan(each) and each < 1] if answer.falls else []
    )
    if answer.controls_are_wrong[0 if failed else 1] or (failed and sum(heard) > _LIKELY * len(heard)):
        return None
    seen = f"the reference solution failed {len(wrong)} times" if failed else f"doing nothing passed {len(wrong)} times"
    root_cause = "broken_sandbox" if failed else "rubric_lenient"
    cause = LikelyCause(root_cause, [f"{seen.capitalize()} in a row."], REMEDIES[root_cause])  # type: ignore[arg-type, index]
    return Fault("controls", f"{seen} in a row", proved=(cause, alerts.onset_by_controls(judged)))


def check_lines(challenge: Challenge, cause: Cause, context: Context) -> Decisions:
    """Threshold mode. Abandonment may be the platform's fault, so the platform is asked first."""
    if challenge.correcting or (fault := _over_a_line(challenge, context)) is None:
        return
    awaited = challenge.version.awaited  # a question about evidence may wait a day, so this one takes its place
    if fault.trigger != ABANDONMENT.name:
        yield from quarantine(judge(challenge, context), fault, cause, context)
    elif (awaited is None or awaited.moments) and (_may_act(context) or _is_news(challenge, fault)):
        question = AskIfElsewhere(challenge.key, challenge.order, cause.time)
        yield ElsewhereAsked(question)
        yield Send("platform", PLATFORM, question)


def is_discrimination_due(challenge: Challenge) -> bool:
    """Whether threshold mode looks at it now. It is the only line that a prior rating can move."""
    return challenge.attempts.rated_results.get(challenge.version.number, 0) % _DISCRIMINATION_EVERY == 0


def _over_a_line(challenge: Challenge, context: Context, until: int | None = None) -> Fault | None:
    """The first signal that has crossed its line, on enough attempts since the last release or outage."""
    policy, needed = context.policy, context.policy.quarantine.min_attempts
    rules, weight_class, signals = policy.quarantine, policy.class_of(challenge.profile), policy.signals
    longest = max(
        signals.exploits.window, signals.solve_rate.window, signals.abandonment.window, signals.discrimination.window
    )
    sample = sample_of(challenge, context, until, only_latest=2 * max(longest, needed))
    lines: list[tuple[Trigger, float, object]] = [
        (EXPLOITS, rules.exploits_above, True),
        (FALL, weight_class.red_below, weight_class.too_few_limit),
        (RISE, weight_class.red_above, weight_class.too_many_limit),
        (DISCRIMINATION, rules.discrimination_below, is_discrimination_due(challenge)),
        (ABANDONMENT, rules.abandonment_above, True),
    ]
    attempts, scored = sample.attempts, sample.attempts.is_scored
    solves = scored, attempts.score > policy.attempts.solved_above, signals.solve_rate.window
    counted = {
        EXPLOITS: (attempts.ending == SCORED, attempts.exploits > 0, signals.exploits.window),
        DISCRIMINATION: (scored & ~np.isnan(attempts.prior), None, 0),
        ABANDONMENT: (attempts.is_finished, attempts.ending == ABANDONED, signals.abandonment.window),
    }
    for trigger, line, applies in lines:
        among, hits, window = counted.get(trigger, solves)
        if not applies or (hits is not None and not _crosses(trigger, percent(hits[among][-window:]), line)):
            continue  # which spares reading the whole signal after every attempt
        restart = max(challenge.version.restart, challenge.version.abandonment_restart * (trigger == ABANDONMENT))
        if np.count_nonzero(attempts.order[among] > restart) >= needed:
            reading = SIGNALS[trigger.name].read(sample, policy, None)
            value = reading.value
            if _crosses(trigger, value, line):
                seen = _VALUES[trigger.name].format(value=value, n=reading.n)
                return Fault(trigger.name, f"{_FAULTS[trigger]} ({seen})", {FALL: -1, RISE: 1}.get(trigger, 0))
    return None


def _crosses(trigger: Trigger, value: float | None, line: float) -> bool:
    return value is not None and (value - line if trigger.side == "too_many" else line - value) > 1e-9


def _may_act(context: Context) -> bool:
    return context.policy.quarantine.mode != "manual" and not context.paused


def _is_news(challenge: Challenge, fault: Fault) -> bool:
    return challenge.alerts.is_news(fault.trigger, Concern("critical", ""))


def quarantine(judged: Judgement, fault: Fault, cause: Cause, context: Context) -> Decisions:
    """Quarantines the challenge with a critical alert, or only alerts if automatic quarantine is off."""
    challenge, policy, change = judged.challenge, judged.policy, fault.change
    if not (_may_act(context) or _is_news(challenge, fault)):
        return
    if fault.proved:
        causes, onset = [fault.proved[0]], fault.proved[1]
    else:
        causes = likely_causes(judged.readings, judged.sample, policy, fault.trigger, fault.side)
        onset = alerts.onset_of(judged, fault.trigger, cause.time, change)
    if _may_act(context):
        tally = msgspec.to_builtins(change and change.tally(policy.quarantine.repeats.limit))
        record = Quarantine(
            trigger=fault.trigger,
            time=cause.time,
            after_attempts=judged.sample.results,
            version=challenge.version.number,
            reason=fault.reason,
            root_cause=causes[0].root_cause if causes else None,
            onset=onset,
            evidence={**alerts.evidence(judged), "mode": policy.quarantine.mode, "tally": tally},
        )
        yield from moves.quarantine(challenge, record, context)
    message = (
        f"Quarantined: {fault.reason}" if _may_act(context) else f"Automatic quarantine is off, but {fault.reason}"
    )
    yield alerts.raised(judged, fault.trigger, Concern("critical", message), cause, onset, causes)
    if change and change.trigger == RISE:
        yield from alerts.close(challenge, "outgrown", "resolved", "better agents do not explain its rise", cause)
