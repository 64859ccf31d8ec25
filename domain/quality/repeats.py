"""Evidence from agents that have a record on the challenge. Each is its own control.

A round is the number of attempts in which each agent that is in use comes once.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from domain.policy import Policy
from domain.quality.columns import ABANDONED, ERRORED, SCORED, Columns
from domain.quality.likelihood import Belief, Outcomes, for_a_fault, improved, joint, log_ratio, mean_over, usual
from domain.quality.newcomers import ABANDONMENT, DISCRIMINATION, ERRORS, EXPLOITS, FALL, RISE, Trigger
from domain.quality.onset import onset_at
from domain.quality.statistics import FEWEST_AGENTS, Array, Codes, Mask, in_order_of, sums_from_each
from domain.views import Onset, Profile

ROUNDS_SINCE, ROUNDS_BEFORE = 48, 24  # how far back a change is sought, and how long a record before it is
_LADDER = np.unique(np.round(1.3 ** np.arange(40)).astype(np.intp))  # how many attempts ago a change may have come
_MOST_AGENTS = 200  # the latest ones stand for a larger crowd
_SOUND_GRADE = 0.4  # the mean score, from 0 to 1, that a sound challenge of any class gives if it is graded
_SHORTEST_RECORD = 3  # in pass-or-fail attempts, from which a change can be told
_LEAST_NOISE = 0.05  # of the variance of a pass-or-fail score
_WORTH_TESTING = 1.0  # the z score that the agents' summed surprise must reach at some moment
_BROKEN = 0.12  # the share of its usual score that an agent gets on a broken challenge


class Totals(NamedTuple):
    """Each agent's sums over a stretch of attempts, for each moment."""

    ended: Array
    abandoned: Array
    errored: Array
    judged: Array  # scored, or voided for cheating
    exploited: Array
    scored: Array
    share: Array  # the score, from 0 to 1
    solved: Array
    version: Array  # of the codes of the agent's versions

    def mean(self, total: Array) -> Array:
        return total / np.maximum(self.scored, 1)


class Hypothesis(NamedTuple):
    """What one fault would make of each agent at each moment."""

    ratios: Array  # how much likelier it is that the agent's results changed so than that they did not
    reach: float  # the share of agents that such a fault reaches
    expected: Belief
    seen: Outcomes
    past_the_line: Callable[[Mask], Mask]  # whether these agents have crossed the trigger's line, at each moment
    room: Array  # how much each agent would show of the fault


class Weight(NamedTuple):
    """The evidence for one fault, at each moment."""

    to_act: Array  # with the caps that keep a few agents from making the case
    to_page: Array  # with only each attempt's cap, if the fault has reached most of the agents that it could
    to_check: Array  # the same with no cap at all
    changed: Mask  # which agents gave it
    hypothesis: Hypothesis


class Repeats:
    """Splits each agent's attempts at several moments. A moment is a place among the attempts."""

    def __init__(
        self, attempts: Columns, moments: Codes, a_round: int, profile: Profile, policy: Policy, gains: Array
    ) -> None:
        """`gains` are the agents' elsewhere, in scores and in solves, with a row for each moment or one for all."""
        self._policy, self._class, self._rules = policy, policy.class_of(profile), policy.quarantine.repeats
        self.moments, self.bases = moments, np.maximum(0, moments - ROUNDS_BEFORE * a_round)
        self._attempts, self._first = attempts[self.bases.min() :], int(self.bases.min())
        attempts, ending = self._attempts, self._attempts.ending
        scored = attempts.is_scored
        share, solved = attempts.score / 100 * scored, scored & (attempts.score > policy.attempts.solved_above)
        ends = np.ones(len(attempts)), ending == ABANDONED, ending == ERRORED, ending == SCORED, attempts.exploits > 0
        self._terms = Totals(*ends, scored, share, solved, attempts.agent_version * scored)
        graded = 10 * np.count_nonzero(share % 1) > len(attempts)
        self._sound = max(self._class.green[0] / 100, _SOUND_GRADE * (graded and profile.weight_class is not None))
        self._choose_agents()
        self._worth = _worth(attempts.agents[scored], share[scored])
        self.before, self.since = self._totals()
        self.upgraded = np.abs(self.since.mean(self.since.version) - self.before.mean(self.before.version)) > 1e-3
        self.upgraded &= (self.before.scored > 0) & (self.since.scored > 0)
        record, self._scores = (
            Outcomes(self._worth * it.share, self._worth * it.scored) for it in (self.before, self.since)
        )
        self._has_record = record.n >= _SHORTEST_RECORD
        self._expected = usual(record, self._sound, self.upgraded)
        # A gain elsewhere excuses a rise here. It is not held against a challenge on which scores have fallen.
        self._improved = improved(self._expected, np.maximum(gains[:, :1] if graded else gains[:, 1:], 0))

    @property
    def latest(self) -> Columns:
        """Each agent's latest attempt."""
        return self._attempts[self._latest]

    def weigh(self, trigger: Trigger, by_itself: Array | float = 0.0) -> Weight | None:
        """The evidence for one fault, if there is any to speak of."""
        if not len(self._latest) or (fault := _FAULTS[trigger](self)) is None:
            return None
        evidence = for_a_fault(fault.ratios, fault.reach, by_itself)
        changed, attempts = fault.ratios > 0, self.since.ended
        if (to_act := 1.0 * fault.past_the_line(changed)).any():
            to_act *= joint(evidence, attempts, None, self._rules, trigger == RISE)
        if to_act.max() >= self._rules.limit / 2:
            to_act = np.minimum(to_act, joint(evidence, attempts, self._organizations(), self._rules, trigger == RISE))
        pages = trigger in (FALL, ERRORS) or len(self._latest) < FEWEST_AGENTS
        widespread = 2 * (fault.room * changed).sum(axis=1) > fault.room.sum(axis=1)
        shown = pages & widespread & fault.past_the_line(fault.seen.n > 0)
        to_page = np.minimum(evidence, self._rules.most_per_attempt * attempts).sum(axis=1) * shown
        return Weight(np.maximum(to_act, 0), np.maximum(to_page, 0), evidence.sum(axis=1) * shown, changed, fault)

    def onset(self, trigger: Trigger, weight: Weight, at: int) -> Onset:
        """When the agents that changed at one moment most likely did so."""
        fault, changed = weight.hypothesis, weight.changed[at]
        places = np.flatnonzero(np.append(changed, False)[self._column])
        places = places[places >= self.bases[at] - self._first]
        terms, agents = Totals(*(each[places] for each in self._terms)), self._column[places]
        outcome, worth = {
            EXPLOITS: (terms.exploited, terms.judged),
            ABANDONMENT: (terms.abandoned, ~terms.errored.astype(bool)),
            ERRORS: (terms.errored, terms.ended),
        }.get(trigger, (terms.share, self._worth * terms.scored))
        was = np.broadcast_to(fault.expected.mean, fault.ratios.shape)[at]
        now = (fault.seen.hits[at] + 2 * fault.seen.rate[at][changed].mean()) / (fault.seen.n[at] + 2)
        was, now = was[agents].clip(0.02, 0.98), now[agents].clip(0.02, 0.98)
        ratios = worth * (outcome * np.log(now / was) + (1.0 - outcome) * np.log((1 - now) / (1 - was)))
        return onset_at(self._attempts.time[places], sums_from_each(ratios.clip(-3, 3)))

    def _choose_agents(self) -> None:
        """Gives a column to each of the latest agents that have come back. The rest share one, which is dropped."""
        agents = self._attempts.agents
        counts = np.bincount(agents)
        last = np.zeros_like(counts)
        last[agents] = np.arange(len(agents))
        returning = np.flatnonzero(counts > 1)
        chosen = returning[np.argsort(last[returning])[-_MOST_AGENTS:]]
        columns = np.full(len(counts), len(chosen))
        columns[chosen] = np.arange(len(chosen))
        self._column, self._latest = columns[agents], last[chosen]

    def _totals(self) -> tuple[Totals, Totals]:
        """Each agent's totals before each moment, and since."""
        edges, width = np.union1d(self.moments, self.bases), len(self._latest) + 1
        lengths = np.diff(edges, prepend=self._first, append=self._first + len(self._column))
        cells = np.repeat(np.arange(len(edges) + 1) * width, lengths) + self._column
        sums = np.array([np.bincount(cells, each, (len(edges) + 1) * width) for each in self._terms])
        running = sums.reshape(len(sums), -1, width)[:, :, :-1].cumsum(axis=1)
        then = running[:, np.searchsorted(edges, self.moments)]
        return Totals(*(then - running[:, np.searchsorted(edges, self.bases)])), Totals(*(running[:, -1:] - then))

    def _organizations(self) -> Array | None:
        """Which agent belongs to which. One that names none is its own, and one that runs every agent has no cap."""
        named = self._attempts.organization
        places = np.flatnonzero(named)
        own = -1.0 - np.arange(len(self._latest) + 1)
        own[self._column[places]] = named[places]
        codes = np.unique(own[:-1], return_inverse=True)[1]
        if not len(places) or (not codes.any() and np.ptp(named[places]) == 0):
            return None
        members: Array = np.eye(codes.max() + 1)[codes]
        return members

    @cached_property
    def _surprise(self) -> Array:
        """At each moment, the z score of the agents' scores against their records."""
        seen, expected = self._scores, self._expected.mean
        surprise = ((seen.hits - seen.n * expected) * self._has_record).sum(axis=1)
        variance = seen.n * expected * (1 - expected) * (1 + seen.n / self._expected.strength) * self._has_record
        z: Array = surprise / np.sqrt(variance.sum(axis=1) + 1e-9)
        return z

    def _solved(self, agents: Mask) -> Array:
        return 100 * mean_over(self.since.mean(self.since.solved), agents)

    def _fallen(self) -> Hypothesis | None:
        """A broken challenge leaves most agents a small part of their usual score."""
        if self._surprise.min() > -_WORTH_TESTING:
            return None
        expected, line = self._expected, self._class.red_below
        ratios = log_ratio(Belief(_BROKEN * expected.mean, 5), expected, self._scores, self._has_record)
        room = self.before.mean(self.before.share)
        return Hypothesis(ratios, 0.9, expected, self._scores, lambda agents: self._solved(agents) < line, room)

    def _risen(self) -> Hypothesis | None:
        """A leaked solution brings those who have it to much the same score: that which the better agents now get."""
        if self._surprise.max() < _WORTH_TESTING:
            return None
        expected, seen, line = self._improved, self._scores, self._class.red_above
        better = seen.rate >= mean_over(seen.rate, seen.n > 0)[:, None] - 0.05
        leaked = mean_over(seen.rate, better)[:, None].clip(0.85, 0.96)
        ratios = log_ratio(Belief(leaked, 60), expected, seen, self._has_record & (expected.mean < leaked - 0.03))
        room = self.before.mean(self.before.scored - self.before.share)
        return Hypothesis(ratios, 0.65, expected, seen, lambda agents: self._solved(agents) > line, room)

    def _levelled(self) -> Hypothesis | None:
        """Agents that stood well apart now differ by no more than noise, at much the same mean score.

        Their spread must have shrunk. Among agents who were always alike, the odd records fall back by themselves.
        """
        before, since, expected = self.before, self.since, self._improved
        compared = (before.scored >= 4) & (since.scored >= 4)
        then, now = before.mean(before.share), since.mean(since.share)
        was, centre = mean_over(then, compared)[:, None], mean_over(now, compared)[:, None]
        noise = centre * (1 - centre) / (self._worth * np.maximum(since.scored, 1))
        alike = (mean_over((now - centre) ** 2 - 2 * noise, compared) < 0) & (compared.sum(axis=1) >= FEWEST_AGENTS)
        if not alike.any():
            return None
        products, *squares = (
            mean_over(a * b, compared) for a, b in ((then - was, now - centre), (then - was,) * 2, (now - centre,) * 2)
        )
        unrelated = products < self._policy.quarantine.discrimination_below * np.sqrt(squares[0] * squares[1])
        apart = (expected.mean - centre) ** 2 * expected.strength > 4 * centre * (1 - centre)
        ratios = log_ratio(Belief(centre.clip(0.01, 0.99), 100), expected, self._scores, compared & apart)
        crossed = alike & unrelated & (2 * squares[1] < squares[0]) & (np.abs(centre - was)[:, 0] < 0.15)
        return Hypothesis(ratios, 0.9, expected, self._scores, lambda _: crossed, 1.0 * compared)

    def _exploited(self) -> Hypothesis | None:
        record, seen = (Outcomes(each.exploited, each.judged) for each in (self.before, self.since))
        return _more_often(record, seen, self._policy.quarantine.exploits_above, 0.02, Belief(0.35, 4), reach=0.6)

    def _abandoned(self) -> Hypothesis | None:
        record, seen = (Outcomes(each.abandoned, each.ended - each.errored) for each in (self.before, self.since))
        return _more_often(record, seen, self._policy.quarantine.abandonment_above, 0.15, Belief(0.7, 6), reach=0.85)

    def _errored(self) -> Hypothesis | None:
        record, seen = (Outcomes(each.errored, each.ended) for each in (self.before, self.since))
        return _more_often(record, seen, self._policy.quarantine.errors_above, 0.1, Belief(0.9, 6), reach=0.9)


_FAULTS: dict[Trigger, Callable[[Repeats], Hypothesis | None]] = {
    EXPLOITS: Repeats._exploited,
    FALL: Repeats._fallen,
    RISE: Repeats._risen,
    ABANDONMENT: Repeats._abandoned,
    ERRORS: Repeats._errored,
    DISCRIMINATION: Repeats._levelled,
}


def moments_among(attempts: int, a_round: int) -> Codes:
    """The places at which a change is sought: ever further back, and the very first if that is within reach."""
    back = _LADDER[(min(attempts, ROUNDS_SINCE * a_round) > _LADDER) & (min(6, a_round // 2) <= _LADDER)]
    return np.append(attempts - back, [0] if attempts <= ROUNDS_SINCE * a_round else []).astype(np.intp)


def _worth(agents: Codes, shares: Array) -> float:
    """How many pass-or-fail attempts one attempt is worth, by how little agents' successive scores differ."""
    order = in_order_of(agents)
    same, shares = np.diff(agents[order]) == 0, shares[order]
    one, other = shares[:-1][same], shares[1:][same]
    seen, most = ((one - other) ** 2).sum() / 2, ((one + other) / 2 - one * other).sum()
    return 1 / max(_LEAST_NOISE, float(seen + 0.1) / float(most + 0.1))


def _more_often(
    record: Outcomes, seen: Outcomes, line: float, sound: float, fault: Belief, reach: float
) -> Hypothesis | None:
    """Most agents now do something, such as giving up, that they seldom did."""
    if not (several := seen.hits.sum(axis=1) > 1).any():
        return None
    if not ((crossed := 100 * mean_over(seen.rate, seen.n > 0) > line) & several).any():
        return None
    expected = usual(record, sound)
    able = np.broadcast_to(expected.mean < fault.mean, seen.n.shape)
    ratios = log_ratio(fault, expected, seen, able)
    return Hypothesis(ratios, reach, expected, seen, lambda _: crossed, 1.0 * able)
