"""A challenge's health, as a pure function of its columns. The present, the past and previews all use it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from domain.alerting import PAGING
from domain.challenge.attempt import BLOCK, code_of
from domain.challenge.moves import reasons_to_retire
from domain.challenge.state import Challenge
from domain.policy import Policy
from domain.processor import Context
from domain.quality import evidence, newcomers
from domain.quality.columns import ABANDONED, ERRORED, IDLE, REFERENCE, VOID, Columns, Sample
from domain.quality.composite import CONFIDENT, quality
from domain.quality.evidence import Change, Evidence
from domain.quality.newcomers import ERRORS, FALL, RISE, TRIGGERS, Watch
from domain.quality.outgrown import agents_explain_it
from domain.quality.runbook import suggested_class
from domain.quality.signals import read_all
from domain.quality.statistics import FEWEST_AGENTS, Mask, effective_n
from domain.views import Concern, Health, Quality, Reading, Verification

RECENT, _MOST_RECENT, _ROUNDS_READ = 2048, 16_384, 24  # attempts that are read whole: more where many agents repeat
_OLDER_BLOCKS = 24  # that stand for all before those
_ROUND_OF_NEWCOMERS = 25  # for the watch. Where agents seldom come back, no round of them is worth waiting for.
_MOST_SEARCHED = 131_072  # attempts, where the latest are void
# What these measure is squeezed when most scores are near one end of the scale.
_SQUEEZED = ("solve_rate", "distribution", "discrimination", "spread", "component_correlation", "model_bias")


def rounds_read(challenge: Challenge) -> int:
    """How many attempts hold enough rounds of the agents who repeat it."""
    return min(_MOST_RECENT, _ROUNDS_READ * challenge.version.returning)


def sample_of(challenge: Challenge, context: Context, until: int | None = None, only_latest: int = 0) -> Sample:
    """The current version's attempts that count as evidence, up to a place in the order. It takes bounded time."""
    attempts, version = challenge.attempts, challenge.version
    wanted = only_latest or max(RECENT, rounds_read(challenge), 2 * context.policy.signals.longest_window)
    end = attempts.count if until is None else until
    first, last = version.first_order // BLOCK, min(end, attempts.count) // BLOCK + 1
    start, searched = last, wanted
    while True:
        start, older = max(first, min(start - 1, (end - searched) // BLOCK)), range(0)
        if not only_latest and start - first <= _OLDER_BLOCKS:
            start = first
        elif not only_latest:  # with a stride that is a power of two, the same blocks stay chosen
            older = range(first, start, 1 << ((start - first - 1) // _OLDER_BLOCKS).bit_length())
        columns = Columns(attempts.rows([*older, *range(start, last)]).T)
        keep = _is_evidence(columns, challenge, context) & (columns.order <= end)
        found = np.count_nonzero(keep[len(older) * BLOCK :])
        if start == first or found >= wanted * 0.75 or searched >= _MOST_SEARCHED:
            break
        searched *= 4
    unbroken_after, unread = start * BLOCK if start > first else 0, 0
    if unbroken_after:
        results = columns.is_scored & (columns.version == version.number)
        unread = (
            attempts.usable_results.get(version.number, 0) - int(np.count_nonzero(results)) - (attempts.count - end)
        )
    rechecks = [recheck for _, recheck in version.rechecks.values()]
    # Copying puts each column in one piece, which pays only if the whole sample is read.
    kept = columns.where(keep) if only_latest else Columns(np.ascontiguousarray(columns.where(keep).table))
    return Sample(
        challenge.profile, kept, list(attempts.labels), rechecks, unbroken_after, max(0, unread), version.number
    )


def _is_evidence(columns: Columns, challenge: Challenge, context: Context) -> Mask:
    version, ending = challenge.version, columns.ending
    keep: Mask = (columns.status != VOID) & (columns.version == version.number)
    lost = (ending == ABANDONED) | (ending == ERRORED)
    if version.abandonment_restart:
        keep &= ~lost | (columns.order > version.abandonment_restart)
    if context.disqualified:
        records = filter(None, map(challenge.records.get, context.disqualified))
        keep &= np.isin(columns.agent, [each.code for each in records], invert=True)
    if context.voided_runs:  # a result's standing says so already
        keep &= ~lost | np.isin(columns.run, [code_of(each) for each in context.voided_runs], invert=True)
    for incident in context.incidents.values():
        if incident.kind == "platform" and incident.attempts != "released" and incident.reaches(challenge.key):
            until = incident.until.timestamp() if incident.until else np.inf
            during = (columns.time >= incident.since.timestamp()) & (columns.time <= until)
            keep &= ~(during & lost if context.policy.quarantine.mode == "threshold" else during)
    return keep


@dataclass(frozen=True)
class Judgement:
    """What one sample shows of a challenge. Each part is worked out when it is first needed."""

    challenge: Challenge
    sample: Sample
    policy: Policy
    batch_time: datetime | None

    @cached_property
    def evidence(self) -> Evidence:
        version = self.challenge.version
        return evidence.weigh(self.sample, self.policy, version.restart, version.elsewhere)

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """The signals, with no concern that follows from its being outgrown or hard, and one for a fall."""
        last = self.challenge.current_health
        readings = read_all(self.sample, self.policy, last.signals if last else {}, self._rise)
        explained = self._is_outgrown(readings) is not None
        if explained or (self.never_solved and not self.evidence.of(FALL).established):
            for name in _SQUEEZED:
                readings[name].concern = None
        elif self.sample.repeating and self._is_too_easy(readings):
            for reading in (readings[name] for name in _SQUEEZED):
                if reading.concern and reading.concern.severity in PAGING:
                    reading.concern = Concern("medium", reading.concern.message)
        if (fall := self.evidence.of(FALL)).pages and fall.from_repeats:
            readings["solve_rate"].concern = Concern("high", f"It is no longer solved: {fall.account}.")
        return readings

    @property
    def outgrown(self) -> bool:
        return bool(self._is_outgrown(self.readings))

    @cached_property
    def never_solved(self) -> bool:
        scores = self.sample.scored.score
        return len(scores) >= self.policy.signals.solve_rate.min_attempts and not self._solves(scores).any()

    @property
    def reference_passes(self) -> bool:
        return bool(self._solves(self.sample.controls(REFERENCE).score[-1:]).any())

    @cached_property
    def wrong_controls(self) -> Columns:
        """The latest controls that show a fault: references that failed in a row, or else idle attempts that passed."""
        runs = []
        for kind in REFERENCE, IDLE:
            controls = self.sample.controls(kind)
            sound = (self._solves(controls.score) == (kind == REFERENCE)) | (
                controls.order <= self.challenge.version.restart
            )
            runs.append(controls[max(np.flatnonzero(sound).tolist(), default=-1) + 1 :])
        return max(runs, key=len)

    @property
    def erring(self) -> bool:
        """Whether its attempts end in errors, by the evidence and by the latest of them."""
        latest = self.sample.ended.ending[-min(max(self.evidence.a_round, 3), 10) :]
        is_known = self.evidence.of(ERRORS).pages or "errors" in self.challenge.alerts.live
        return is_known and 2 * int(np.count_nonzero(latest == ERRORED)) > len(latest)

    @property
    def undecided(self) -> bool:
        """Whether it shows a change that may yet prove to be the agents' or the platform's."""
        return self.challenge.version.awaited is not None

    @cached_property
    def quality(self) -> Quality:
        sample, fall = self.sample, self.evidence.of(FALL)
        broken = (fall.pages and fall.from_repeats) or self.erring
        # Two agents must not be able to take a challenge out of matchmaking, by filling its windows with failures.
        latest = sample.finished[-self.policy.signals.solve_rate.window :]
        by_a_few = effective_n(latest.agents) < FEWEST_AGENTS <= np.count_nonzero(np.bincount(sample.finished.agents))
        in_doubt = bool(by_a_few) or (self.never_solved and self.reference_passes)
        return quality(self.readings, sample.results, self.policy, broken, in_doubt)

    @property
    def watch(self) -> Watch:
        shares = [each.evidence / self.policy.quarantine.repeats.limit for each in self.evidence.changes]
        shares = [1.0 if each.unconfirmed else it for it, each in zip(shares, self.evidence.changes, strict=True)]
        a_round = self.evidence.a_round if self.sample.repeating else min(self.evidence.a_round, _ROUND_OF_NEWCOMERS)
        return self.challenge.version.watch.reset(shares, a_round, self.challenge.profile, self.policy)

    @property
    def verification(self) -> Verification:
        challenge, rules, readings = self.challenge, self.policy.lifecycle, self.readings
        fix, version = challenge.fixes[-1], challenge.version
        waiting = [f"{name} is red" for name in self.red_since_fix]
        waiting += [f"{name} needs more data" for name in fix.alerted if readings[name].zone == "insufficient"]
        if fix.kind == "rubric" and self.policy.rechecks.enabled and version.unanswered and not version.rechecks:
            waiting.append("the judges' recheck is not in")
        agents = len(np.unique(self.sample.scored.agent[-500:]))
        return Verification(self.sample.results, rules.verify_attempts, agents, rules.verify_agents, waiting)

    @property
    def red_since_fix(self) -> list[str]:
        """The red signals that hold a fix up. One that had not alerted, and that a few agents explain, does not."""
        alerted = self.challenge.fixes[-1].alerted
        return [name for name, it in self.readings.items() if it.zone == "red" and (it.concern or name in alerted)]

    def health(self, now: datetime) -> Health:
        challenge, policy, readings = self.challenge, self.policy, self.readings
        poor_since = self._poor_since(now)
        retirement = reasons_to_retire(challenge.quarantines, challenge.fixes, poor_since, readings, now, policy)
        limits = dict(zip(TRIGGERS, newcomers.lines(challenge.profile, policy), strict=True))
        shown = [each for each in self.evidence.changes if limits[each.trigger][1] or each.from_repeats]
        return Health(
            challenge_id=challenge.key,
            state=challenge.state,
            version=challenge.version.number,
            attempts=self.sample.results,
            quality=self.quality,
            signals=readings,
            tallies=[each.tally(policy.quarantine.repeats.limit) for each in shown],
            quarantines=list(challenge.quarantines),
            verification=self.verification if challenge.state == "verifying" else None,
            retirement=[] if challenge.state == "retired" else retirement,
            suggested_class=suggested_class(readings, challenge.profile, policy, self.outgrown),
            poor_since=poor_since,
            outgrown=self.outgrown,
            suspended=challenge.suspended,
            excluding=challenge.excluding,
            unsolved=self.never_solved and not self.reference_passes,
        )

    @cached_property
    def agents_explain_its_ease(self) -> bool:
        return self._rise is None and agents_explain_it(self.sample, self.policy)

    @property
    def _rise(self) -> Change | None:
        """The rise in repeating agents' scores that their results elsewhere do not explain, if there is one."""
        rise = self.evidence.of(RISE)
        return rise if rise.pages and rise.onset else None

    def _solves(self, scores: np.ndarray) -> Mask:
        return scores > self.policy.attempts.solved_above

    def _is_too_easy(self, readings: dict[str, Reading]) -> bool:
        """Whether more solve it than its class allows, with no sign of a leak."""
        low, high = self.policy.class_of(self.challenge.profile).green
        stays = self.challenge.outgrown and self.evidence.of(RISE).established
        leaked = any("contamination_review" in each.asks for each in readings.values())
        return (readings["solve_rate"].value or 0) > (low if stays else high) and not leaked

    def _is_outgrown(self, readings: dict[str, Reading]) -> bool | None:
        """Whether it is outgrown, which it stays until its solve rate is green. None if agents do not explain its ease.

        One that would still suit a lighter class is not outgrown, unless so many newcomers solve it that it must leave.
        """
        challenge, solved, rise = self.challenge, readings["solve_rate"].value or 0, self.evidence.of(RISE)
        if not self._is_too_easy(readings):
            return None
        if challenge.outgrown:
            return True
        over_the_line = rise.established or solved > self.policy.class_of(challenge.profile).red_above
        if not (over_the_line and self.agents_explain_its_ease):
            return None
        must_leave = rise.established or solved > self.policy.classes.flyweight.green[1]
        return must_leave and challenge.in_play and not self.undecided

    def _poor_since(self, now: datetime) -> datetime | None:
        """Since when its quality has been low enough to retire it for. Only a confident better score ends that."""
        earlier = self.challenge.health.poor_since if self.challenge.health else None
        if self.quality.score < self.policy.lifecycle.retire_below_quality:
            return earlier or now
        return None if self.quality.confidence in CONFIDENT else earlier


def judge(challenge: Challenge, context: Context, until: int | None = None) -> Judgement:
    return Judgement(challenge, sample_of(challenge, context, until), context.policy, context.batch_time)
