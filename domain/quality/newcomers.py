"""Evidence from attempts whose agent has an empty record. They are weighed against the trigger's line.

`steps` gives that evidence for a whole sample. `Watch` follows it one attempt at a time, together with the surprises
of the agents who repeat, to say when the evidence is worth weighing in full.
"""

from math import sqrt
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from domain.policy import Policy
from domain.quality.cohort import Cohort, cohort_terms
from domain.quality.columns import ABANDONED, ERRORED, SCORED, USABLE, Columns
from domain.quality.statistics import Array, Mask, rank_within, sums_from_each
from domain.rating.elo import SLOPE
from domain.views import Profile

_ROUNDING = 1e-9
_NEVER = 1e15  # attempts; JSON has no infinity
_R_COUNTED = -0.6, 0.99  # a block's correlation counts only within these
_DRIFT_FORGOTTEN = 0.4  # standard deviations by which a drift in the scores fades with each attempt
_TROUBLE, _TROUBLE_FORGOTTEN = 3, 0.6  # what an exploit or a lost attempt adds, and what each attempt takes off
_UNLIKE = 60  # Elo
_MISSED_PASSES = 5  # that were to be expected. On a hard challenge, each failure alone is no surprise.


class Trigger(NamedTuple):
    name: str
    side: Literal["too_few", "too_many"]


EXPLOITS, FALL, RISE, ABANDONMENT, ERRORS, DISCRIMINATION = TRIGGERS = (
    Trigger("exploits", "too_many"),
    Trigger("solve_rate", "too_few"),
    Trigger("solve_rate", "too_many"),
    Trigger("abandonment", "too_many"),
    Trigger("errors", "too_many"),
    Trigger("discrimination", "too_few"),
)


def lines(profile: Profile, policy: Policy) -> list[tuple[float, float]]:
    """Each trigger's line, and how many attempts beyond it are enough to act on. 0 of them is never."""
    rules, weight_class = policy.quarantine, policy.class_of(profile)
    return [
        (rules.exploits_above / 100, rules.exploits_limit),
        (weight_class.red_below / 100, weight_class.too_few_limit),
        (weight_class.red_above / 100, weight_class.too_many_limit),
        (rules.abandonment_above / 100, rules.abandonment_limit),
        (rules.errors_above / 100, rules.errors_limit),
        (rules.discrimination_below, rules.discrimination_limit),
    ]


class Steps(NamedTuple):
    """A row for each trigger, and a column for each attempt."""

    evidence: Array
    counted: Array  # how many attempts the step stands for
    seen: Array  # how many of them solved it, or whatever the trigger counts; for discrimination, their r times that


def steps(attempts: Columns, restart: int, from_the_start: bool, profile: Profile, policy: Policy) -> Steps:
    """The evidence of each agent's first attempts. None up to `restart` in the order counts."""
    rules, ending, usable = policy.quarantine, attempts.ending, attempts.status == USABLE
    is_new = attempts.order > restart
    if not from_the_start:  # an agent's earlier attempts may lie before these
        is_new &= attempts.earlier < rules.attempts_per_agent

    def first(among: Mask) -> Mask:
        found = among & is_new
        if attempts.earlier[found].any():
            found[among] &= rank_within(attempts.agents[among]) < rules.attempts_per_agent
        return found

    judged, finished, ended = first(ending == SCORED), first(ending <= ABANDONED), first(usable)
    scored, solved = judged & usable, attempts.score > policy.attempts.solved_above
    counted = np.array((judged, scored, scored, finished, ended, scored), float)
    seen = counted * (attempts.exploits > 0, solved, solved, ending == ABANDONED, ending == ERRORED, solved)
    line, limit = np.array(lines(profile, policy)).T[:, :, None]
    weight = np.divide(rules.repeats.limit, limit, out=np.zeros_like(limit), where=limit > 0)
    evidence = weight * (seen - line * counted)
    evidence[TRIGGERS.index(FALL)] *= -1
    rated = np.flatnonzero(scored & ~np.isnan(attempts.prior) & (attempts.matched == 0))
    evidence[-1] = counted[-1] = seen[-1] = 0
    if blocks := len(rated) // rules.discrimination_block:
        places = rated[: blocks * rules.discrimination_block].reshape(blocks, -1)
        step, r = _discrimination(attempts.score[places], attempts.prior[places], policy)
        size, starts = rules.discrimination_block * (step != 0), places[:, 0]
        evidence[-1, starts], counted[-1, starts], seen[-1, starts] = weight[-1] * step, size, size * r
    return Steps(evidence, counted, seen)


def are_unlike_the_rest(attempts: Columns, is_new: Mask, trigger: Trigger, line: float, policy: Policy) -> Mask:
    """For each attempt, whether the ratings of the newcomers since then explain a fall or a rise that only they show.

    Where agents are matched by skill, those that come late to a challenge are the ones far above it or far below.
    """
    terms = cohort_terms(attempts, policy.attempts.solved_above) * attempts.is_scored
    new, rest = (Cohort(*sums_from_each(terms * each)) for each in (is_new, ~is_new))  # of arrays, an entry an attempt
    side, lead = 1 if trigger == RISE else -1, new.priors * rest.rated - rest.priors * new.rated
    rest_is_sound = (rest.n > new.n) & (side * (rest.solved - line * rest.n) < 0)
    return np.asarray(rest_is_sound & (side * lead > _UNLIKE * new.rated * rest.rated))


def _discrimination(scores: Array, priors: Array, policy: Policy) -> tuple[Array, Array]:
    """Each block's step and its r.

    A block tells little where even a sound challenge would show a weak r: its agents are alike, or it is marked pass or
    fail and nearly all of them pass. Both its line and its step shrink in proportion.
    """
    mean = scores.mean(axis=1)
    scores, priors = scores - mean[:, None], priors - priors.mean(axis=1, keepdims=True)
    score_spread, rating_spread = (np.sqrt((each * each).sum(axis=1)) for each in (scores, priors))
    varied = (score_spread > _ROUNDING) & (rating_spread > _ROUNDING)
    score_spread[~varied] = rating_spread[~varied] = 1
    r = ((scores * priors).sum(axis=1) / score_spread / rating_spread).clip(*_R_COUNTED)
    by_elo = SLOPE * mean * (1 - mean / 100) * rating_spread / score_spread
    weight = np.minimum(1, by_elo / max(policy.signals.discrimination.telling_r, _ROUNDING))
    line = np.arctanh(policy.quarantine.discrimination_below)
    return varied * weight * (scores.shape[1] - 3) * (weight * line - np.arctanh(r)), r


class Watch(Struct, array_like=True, gc=False):
    """A quick check, of a few additions for each attempt, on whether the evidence needs to be weighed again.

    Each weighing sets it. It only ever decides when to look, never what is found.
    """

    solved_above: float = 0
    first_attempts: int = 1
    lines: list[float] = []  # for each trigger but discrimination
    limits: list[float] = []  # in attempts beyond the line
    values: list[float] = []  # likewise
    alarm: float = 0  # for the drift of the agents who repeat
    pause: int = 0  # attempts that must pass before a drift is looked into again
    due_in: float = 0  # attempts after which to look in any case
    rise: float = 0
    fall: float = 0
    trouble: float = 0
    missed: float = 0
    variance: float = 0.01  # of the surprises
    nearing: bool = False  # some value is over a third of its limit

    @property
    def is_due(self) -> bool:
        return self.due_in <= 0 or (self.pause <= 0 and self.has_drifted())

    def has_drifted(self, times: int = 1) -> bool:
        """Whether a drift has passed so many times its alarm. A weighing sets it back to the alarm."""
        alarm = times * self.alarm
        return self.rise > alarm or self.fall > alarm or self.trouble > alarm or self.missed > times * _MISSED_PASSES

    @property
    def is_uneasy(self) -> bool:
        """Whether something has moved enough for the signals to be worth reading."""
        return self.nearing or self.has_drifted()

    def note_newcomer(self, ending: int, score: float, exploited: bool) -> None:
        if not (values := self.values):
            return
        exploit_line, low, high, abandon_line, error_line = self.lines
        exploits, few, many, abandoned, errors = values
        errors += (ending == ERRORED) - error_line
        if ending != ERRORED:
            abandoned += (ending == ABANDONED) - abandon_line
        if ending == SCORED:
            solved = score > self.solved_above
            exploits, few, many = exploits + exploited - exploit_line, few + low - solved, many + solved - high
        self.nearing = False
        for at, value in enumerate((exploits, few, many, abandoned, errors)):
            values[at] = value if value > 0 else 0
            if 3 * value > self.limits[at]:
                self.nearing = True
                if value >= self.limits[at] - _ROUNDING:
                    self.due_in = 0

    def note_surprise(self, share: float, expected: float) -> None:
        """Follows how far a score, from 0 to 1, lies from its agent's record, or a newcomer's from everyone's."""
        surprise = share - expected
        z = surprise / sqrt(self.variance + 0.002)
        self.variance += 0.01 * (surprise * surprise - self.variance)
        rise, fall = self.rise + z - _DRIFT_FORGOTTEN, self.fall - z - _DRIFT_FORGOTTEN
        self.rise, self.fall = rise if rise > 0 else 0, fall if fall > 0 else 0
        self.missed = self.missed + expected if 2 * share <= expected else 0

    def note_trouble(self, troubled: bool) -> None:
        """Follows the exploits, abandonment and errors of agents who repeat."""
        self.trouble = max(0, self.trouble + _TROUBLE * troubled - _TROUBLE_FORGOTTEN)

    def reset(self, evidence: list[float], a_round: int, profile: Profile, policy: Policy) -> "Watch":
        """The watch after a weighing that found this evidence for each trigger, as a share of the limit.

        Evidence at its limit has been acted on, or is in people's hands, so it is only looked at now and then.
        """
        rules, alarm = policy.quarantine, 4 + sqrt(a_round) / 2
        terms = lines(profile, policy)[:-1]
        reached = [each >= 1 - _ROUNDING for each in evidence]
        due_in = rules.discrimination_block if any(reached) or 3 * evidence[-1] > 1 else _NEVER
        limits = [_NEVER if over or not limit else limit for (_, limit), over in zip(terms, reached, strict=False)]
        values = [share * limit for (_, limit), share in zip(terms, evidence, strict=False)]
        return Watch(
            policy.attempts.solved_above,
            rules.attempts_per_agent,
            [line for line, _ in terms],
            limits,
            values,
            alarm,
            a_round // 3,
            due_in,
            min(self.rise, alarm),
            min(self.fall, alarm),
            min(self.trouble, alarm),
            min(self.missed, 0.9 * _MISSED_PASSES),
            self.variance,
            any(3 * value > limit for value, limit in zip(values, limits, strict=True)),
        )
