"""The evidence that a challenge has a fault: for each trigger, the moment since which the attempts most point to it.

The evidence at a moment is one sum of log likelihood ratios. An attempt by an agent with an empty record adds its step
against the trigger's line, and an agent with a record adds how far it has departed from that. The sum is only a
suspicion until the platform has said whether the same agents changed on their other challenges too.
"""

from dataclasses import dataclass, field

import numpy as np

from domain.messages import Elsewhere
from domain.policy import Policy
from domain.quality import newcomers
from domain.quality.columns import Columns, Sample, instant
from domain.quality.newcomers import ABANDONMENT, DISCRIMINATION, ERRORS, EXPLOITS, FALL, RISE, TRIGGERS, Steps, Trigger
from domain.quality.repeats import Repeats, Weight, moments_among
from domain.quality.statistics import Array, Codes, effective_n, sums_from_each
from domain.views import Onset, Tally

_ROUNDING = 1e-8
_ROUND_FROM = 1000  # the latest attempts, which tell how long a round is
_MOMENTS_ASKED = 4  # for each trigger
_VERBS = {EXPLOITS: "exploit it in {}%", ABANDONMENT: "abandon {}%", ERRORS: "meet an error in {}%"}


@dataclass(slots=True)
class Change:
    """The strongest case for one trigger."""

    trigger: Trigger
    evidence: float = 0.0  # as far as it is borne out
    established: bool = False  # it is enough to quarantine
    pages: bool = False  # it is enough to wake someone, though it may rest on one or two agents
    unconfirmed: bool = False  # it would be enough for more, if the agents proved not to have changed elsewhere
    hinted: bool = False  # it is enough to ask for controls
    from_repeats: bool = False
    since: float | None = None  # the time of that moment
    moments: list[tuple[int, float, float]] = field(default_factory=list)  # to ask about: order, time, record's start
    account: str = ""
    onset: Onset | None = None

    def tally(self, limit: float) -> Tally:
        since = self.onset.time if self.onset else None if self.since is None else instant(self.since)
        return Tally(*self.trigger, self.evidence, limit, since, "repeats" if self.from_repeats else "newcomers")


@dataclass(slots=True)
class Evidence:
    changes: list[Change]  # one for each trigger
    a_round: int
    repeaters: Columns | None = None  # the latest attempt of each agent that was compared with its record

    def of(self, trigger: Trigger) -> Change:
        return self.changes[TRIGGERS.index(trigger)]


def weigh(sample: Sample, policy: Policy, restart: int = 0, elsewhere: Elsewhere | None = None) -> Evidence:
    """Weighs the attempts after `restart` in the order. `elsewhere` is the platform's latest answer."""
    ended = sample.ended
    recent = ended[ended.order.searchsorted(sample.unbroken_after, "right") :]
    if (first := int(recent.order.searchsorted(restart, "right"))) == len(recent):
        return Evidence([Change(each) for each in TRIGGERS], 1)
    steps = newcomers.steps(recent, restart, not sample.unbroken_after, sample.profile, policy)
    scales = _Scales(recent[first:], Steps(*(each[:, first:] for each in steps)), sample, policy)
    changes = [scales.change(each) for each in TRIGGERS]
    if doubtful := [each for each in changes if _needs_confirming(each)]:
        answered = scales.as_answered(elsewhere) if elsewhere else None
        for change in doubtful:
            _confirm(change, answered.change(change.trigger) if answered else None, policy.quarantine.repeats.limit)
    return Evidence(changes, scales.a_round, scales.repeats.latest if scales.repeats else None)


def _needs_confirming(change: Change) -> bool:
    """Whether agents or the platform could have caused it. Neither makes newcomers do well, or anyone cheat."""
    by_others = change.trigger in (FALL, ABANDONMENT, ERRORS) or (change.from_repeats and change.trigger != EXPLOITS)
    return by_others and (change.established or change.pages)


def _confirm(change: Change, answered: Change | None, limit: float) -> None:
    """Keeps of a suspicion what the platform's answer has borne out."""
    established = change.established and answered is not None and answered.established
    pages = answered is not None and (answered.pages or answered.established)
    change.unconfirmed = not established if change.established else not pages
    change.established, change.pages = established, pages
    if not established:
        change.evidence = min(change.evidence, 0.99 * limit, answered.evidence if answered else limit)
    if answered and pages:
        change.account, change.onset = answered.account, answered.onset


class _Scales:
    """Adds up the evidence of some attempts, at many moments."""

    def __init__(
        self, attempts: Columns, steps: Steps, sample: Sample, policy: Policy, answer: Elsewhere | None = None
    ) -> None:
        self._attempts, self._steps, self._sample, self._policy, self._answer = attempts, steps, sample, policy, answer
        self._since_each = sums_from_each(steps.evidence)
        self.a_round = max(1, effective_n(attempts[-_ROUND_FROM:].agents))
        last = len(attempts) - 1
        moments: Codes = last - self._since_each[:, ::-1].argmax(axis=1)  # of equals, the latest
        self.repeats: Repeats | None = None
        repeating = policy.quarantine.repeats.enabled and sample.repeating
        if answer:
            moments = attempts.order.searchsorted([order for order, _, _ in answer.question.moments]).clip(0, last)
        elif repeating:
            moments = np.union1d(moments[self._since_each.max(axis=1) > 1], moments_among(len(attempts), self.a_round))
        self._moments = moments
        if repeating:
            gains = np.array(answer.gains if answer and answer.gains else [(0.0, 0.0)])
            self.repeats = Repeats(attempts, moments, self.a_round, sample.profile, policy, gains)

    def as_answered(self, answer: Elsewhere) -> "_Scales | None":
        """The same for the attempts and the moments that the platform was asked about."""
        end = int(self._attempts.order.searchsorted(answer.question.order, "right"))
        steps = Steps(*(each[:, :end] for each in self._steps))
        if not end or not answer.question.moments:
            return None
        return _Scales(self._attempts[:end], steps, self._sample, self._policy, answer)

    def change(self, trigger: Trigger) -> Change:
        rules, row = self._policy.quarantine.repeats, TRIGGERS.index(trigger)
        weight = self.repeats.weigh(trigger, self._by_itself(trigger)) if self.repeats else None
        to_act = self._since_each[row, self._moments]
        if self.repeats and trigger in (FALL, RISE) and 2 * to_act.max() >= rules.limit:
            line, is_new = newcomers.lines(self._sample.profile, self._policy)[row][0], self._steps.counted[row] > 0
            unlike = newcomers.are_unlike_the_rest(self._attempts, is_new, trigger, line, self._policy)
            to_act = np.where(unlike[self._moments], np.minimum(to_act, 0), to_act)
        if weight:
            to_act = to_act + weight.to_act
        best, at = float(to_act.max()), int(to_act.argmax())
        to_page = float(weight.to_page.max()) if weight else 0.0
        page_at = max(rules.page_at, rules.limit * (trigger == RISE))  # agents improve more often than they decline
        change = Change(trigger, max(0.0, best), best >= rules.limit - _ROUNDING, to_page >= page_at)
        change.hinted = 2 * best >= rules.limit or (weight is not None and weight.to_check.max() >= rules.controls_at)
        if weight and change.pages and not change.established:
            to_act, at = weight.to_page, int(weight.to_page.argmax())
        if to_act[at] > _ROUNDING or to_page:
            at = at if to_act[at] > _ROUNDING or not weight else int(weight.to_page.argmax())
            change.since = float(self._attempts.time[self._moments[at]])
            change.from_repeats = weight is not None and 2 * self._since_each[row, self._moments[at]] < to_act[at]
        if change.established or change.pages:
            self._explain(change, weight, to_act, at)
        return change

    def _explain(self, change: Change, weight: Weight | None, evidence: Array, at: int) -> None:
        attempts, repeats, trigger = self._attempts, self.repeats, change.trigger
        for each in np.argsort(-evidence, kind="stable")[: _MOMENTS_ASKED if weight else 1].tolist():
            place, base = self._moments[each], repeats.bases[each] if repeats else 0
            change.moments.append((int(attempts.order[place]), float(attempts.time[place]), float(attempts.time[base])))
        if repeats and weight and change.from_repeats and weight.changed[at].any():
            change.account, change.onset = _of_repeats(trigger, weight, at), repeats.onset(trigger, weight, at)
            return
        row, place = TRIGGERS.index(trigger), self._moments[at]
        counted, seen = (float(each[row, place:].sum()) for each in (self._steps.counted, self._steps.seen))
        line = newcomers.lines(self._sample.profile, self._policy)[row][0]
        among = f"{counted:.0f} first attempts since {instant(attempts.time[place]):%Y-%m-%d}"
        if trigger == DISCRIMINATION:
            change.account = f"r = {seen / max(counted, 1):.2f} in {among}; the line is {line:g}"
        else:
            change.account = f"{seen:.0f} of {among}; the line is {100 * line:g}%"

    def _by_itself(self, trigger: Trigger) -> Array | float:
        """For each moment and agent, the chance that the agent would have changed so on a sound challenge."""
        answer, repeats = self._answer, self.repeats
        if answer is None or repeats is None or trigger == EXPLOITS:
            return 0.0
        falls, rises, losses = (np.array(each, float) for each in (answer.falls, answer.rises, answer.losses))
        told = {FALL: falls, RISE: rises, DISCRIMINATION: np.maximum(falls, rises)}.get(trigger, losses)
        columns = {code: column for column, code in enumerate(answer.question.agent_codes)}
        told = np.column_stack((told.reshape(len(self._moments), -1), np.ones(len(self._moments))))
        chances = told[:, [columns.get(code, -1) for code in repeats.latest.agents.tolist()]]
        # NaN is an agent that plays nothing else. Nothing tells how strong a new version of it is.
        return np.where(np.isnan(chances), 1.0 * (repeats.upgraded & (trigger == RISE)), chances)


def _of_repeats(trigger: Trigger, weight: Weight, at: int) -> str:
    """Says in words what the agents that changed at one moment now do."""
    fault, changed = weight.hypothesis, weight.changed[at]
    expected = np.broadcast_to(fault.expected.mean, fault.ratios.shape)[at]
    before, after = (f"{100 * each[changed].mean():.0f}" for each in (expected, fault.seen.rate[at]))
    who = f"{np.count_nonzero(changed)} of {np.count_nonzero(fault.seen.n[at])} agents that repeat it"
    if trigger == DISCRIMINATION:
        return f"{who} have lost their lead or their lag, and all now score about {after}"
    unit = "%" if trigger in _VERBS else ""
    return f"{who} now {_VERBS.get(trigger, 'average {}').format(after)}, where about {before}{unit} was to be expected"
