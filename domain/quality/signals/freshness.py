"""Freshness: is the challenge getting easier over the weeks, beyond what better agents explain?"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from math import sqrt
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct

from domain.policy import Policy
from domain.policy.signals import FreshnessPolicy
from domain.quality.cohort import (
    WEEK_S,
    Cohort,
    Rise,
    cohort_terms,
    unexplained,
    unexplained_change,
    unseen_gain,
    worth_of_rating,
)
from domain.quality.columns import Columns, Sample, instant
from domain.quality.evidence import Change
from domain.quality.signals.base import RED, YELLOW, Condition, Signal, along, concern, insufficient, reading, within
from domain.quality.statistics import FEWEST_AGENTS, Array, effective_n
from domain.views import Concern, Reading

_WEEKS_SHOWN = 52
_DAY_S = 86_400


class Period(Struct, gc=False):
    """The attempts of one week, or of one window of weeks."""

    week: int  # the first, counted from the version's first attempt
    start: str  # as a date
    cohort: Cohort
    attempts: slice  # of the attempts in order of time


def read(sample: Sample, policy: Policy, established: Change | None = None) -> Reading:
    rules, scored, n = policy.signals.freshness, sample.scored, sample.results
    if len(scored) < rules.min_attempts:
        return insufficient(n, {"lifetime": None})
    first = float(scored.time[0])
    if (scored.time[1:] < scored.time[:-1]).any():
        scored = Columns(scored.table.take(scored.time.argsort(kind="stable"), axis=1))
    numbers = (scored.time - first) // WEEK_S
    terms = cohort_terms(scored, policy.attempts.solved_above)
    weeks = _periods([0, *(np.flatnonzero(numbers[1:] > numbers[:-1]) + 1).tolist()], numbers, terms, first, scored)
    windows = _periods(_window_starts(weeks, rules), numbers, terms, first, scored)
    windows = windows if windows[-1].cohort.n >= rules.min_attempts else windows[:-1]
    changes = list(_changes(windows, scored, established, rules))
    steps, falls = [it for it in changes if it["points"] > 0], [it for it in changes if it["points"] < 0]
    recent = [each for each in weeks if each.week > weeks[-1].week - rules.recent_weeks]
    rise, z = _weekly_rise(recent, rules) if len(windows) > 1 else (0.0, 0.0)
    if z > rules.decay_z and not established:
        since = recent[0].attempts.start
        rise, z = _weekly_rise(
            recent, rules, _worth(scored[since:], numbers[since:], terms[1, since:], windows[-2:], scored)
        )
    decay, age = rise if z > rules.decay_z else 0.0, _age(sample, scored)
    value = max(0.0, 100 - age * decay - rules.step_penalty * len(steps))
    detail = {"lifetime": value, "age_weeks": age, "decay": decay, "rise": rise, "rise_z": z, "steps": steps}
    detail |= {"falls": falls, "weeks": _table(weeks[-_WEEKS_SHOWN:]), "windows": _table(windows[-_WEEKS_SHOWN // 2 :])}
    rising = f"Ratings aside, the solve rate is rising by {decay:.1f} points a week."
    conditions = [within(rules.band, value, "Freshness", low="it is getting easier than better agents explain")]
    if steps:
        conditions.append(Condition(along(RED, 100 - value, 100), "The solve rate has risen suddenly."))
    elif decay > rules.stable_decay:
        conditions.append(Condition(YELLOW[1], rising))
    found = reading(value, n, detail, *conditions)
    if steps or decay > rules.rotate_above_decay or found.zone == "red":
        found.asks = (
            ["contamination_review", "rotation"] if decay > rules.rotate_above_decay else ["contamination_review"]
        )
    if steps:
        step = f"{steps[-1]['points']:.0f} points in the weeks from {steps[-1]['start']}"
        found.concern = Concern("critical", f"Ratings aside, the solve rate stepped up by {step}.")
    elif found.asks:
        found.concern = concern(sample, rules, rising, z)
    elif falls and falls[-1]["start"] >= recent[0].start:
        fall = f"{-falls[-1]['points']:.0f} points in the weeks from {falls[-1]['start']}"
        found.concern = Concern("medium", f"The solve rate fell by {fall}. Has the environment changed?")
    return found


def _periods(starts: list[int], numbers: Array, terms: Array, first: float, scored: Columns) -> list[Period]:
    """The periods that begin at these attempts."""
    sums, weeks = np.add.reduceat(terms, starts, axis=1).tolist(), numbers[starts]
    dates = map(_date, (np.maximum(first + weeks * WEEK_S, scored.time[0]) // _DAY_S).tolist())
    spans = map(slice, starts, [*starts[1:], len(scored)])
    return list(map(Period, weeks.astype(int).tolist(), dates, map(Cohort, *sums), spans))


@lru_cache(4096)
def _date(days: float) -> str:
    return instant(days * _DAY_S).date().isoformat()


def _window_starts(weeks: list[Period], rules: FreshnessPolicy) -> list[int]:
    """Where each window of two weeks begins. One with too few attempts takes in the next."""
    starts = [0]
    for before, week in pairwise(weeks):
        is_new = week.week // rules.window_weeks != before.week // rules.window_weeks
        if is_new and week.attempts.start - starts[-1] >= rules.min_attempts:
            starts.append(week.attempts.start)
    return starts


def _changes(
    windows: list[Period], scored: Columns, established: Change | None, rules: FreshnessPolicy
) -> Iterator[dict[str, Any]]:
    """The steps up and the falls between neighbouring windows.

    Each agent counts once, unless the agents' own records have shown a rise in those windows.
    """
    onset = established.onset.time.timestamp() if established and established.onset else -1
    for before, after in pairwise(windows):
        if abs(after.cohort.rate - before.cohort.rate) > rules.step_points:
            shown = scored.time[before.attempts.start] <= onset <= scored.time[after.attempts.stop - 1]
            sizes = [int(it.cohort.n) if shown else effective_n(scored[it.attempts].agents) for it in (before, after)]
            points, z = unexplained_change(before.cohort, after.cohort, after.week - before.week, rules, *sizes)
            if abs(points) > rules.step_points and abs(z) > rules.step_z and min(sizes) >= FEWEST_AGENTS:
                yield {"start": after.start, "points": points, "z": z}


def _slope(points: list[tuple[int, float, float]]) -> tuple[float, float]:
    """The least-squares slope through (week, value, weight), and the weighted squares of the weeks."""
    if len(points) < 2:
        return 0.0, 0.0
    middle = sum([week * weight for week, _, weight in points]) / sum([weight for _, _, weight in points])
    squares = sum([weight * (week - middle) ** 2 for week, _, weight in points])
    return sum([weight * (week - middle) * value for week, value, weight in points]) / squares, squares


def _weekly_rise(weeks: list[Period], rules: FreshnessPolicy, worth: float = 1) -> Rise:
    """The rise in solve rate, in points a week, that better agents do not explain. An attempt has this `worth`."""
    cohorts = [(each.week, each.cohort) for each in weeks]
    rise, squares = _slope([(week, each.rate, each.n) for week, each in cohorts])
    if not rise or not worth:
        return Rise(rise, 0.0)
    rate = 100 * sum([each.solved for _, each in cohorts]) / sum([each.n for _, each in cohorts])
    z = rise * sqrt(worth * squares / max(1.0, rate * (100 - rate)))
    ratings, _ = _slope([(week, each.priors / each.rated, each.rated) for week, each in cohorts if each.rated])
    forms, information = _slope(
        [(week, each.forms / each.formed, each.formed) for week, each in cohorts if each.formed]
    )
    unseen = unseen_gain(information, 1, rules) if any(each.formed for _, each in cohorts) else 0.0
    return unexplained(Rise(rise, z), (ratings, forms), unseen, worth_of_rating(each for _, each in cohorts), rules)


def _worth(recent: Columns, weeks: Array, solved: Array, last_windows: list[Period], scored: Columns) -> float:
    """What one attempt is worth as evidence of a drift, from 0 to 1.

    An agent's retries count as one attempt, and the two agents who do most to make the drift count for nothing.
    """
    fullest = scored[max(last_windows, key=lambda each: each.cohort.n).attempts]
    products = (weeks - weeks.mean()) * (solved - solved.mean())
    others = np.isin(recent.agents, np.bincount(recent.agents, products).argsort()[1 - FEWEST_AGENTS :], invert=True)
    if np.count_nonzero(others) < 2:
        return 0.0
    left = (weeks[others] - weeks[others].mean()) @ solved[others] / products.sum()
    return effective_n(fullest.agents) / len(fullest) * float(np.clip(left, 0, 1)) ** 2


def _age(sample: Sample, scored: Columns) -> float:
    """The age in weeks, up to the latest attempt. A fixed version is as old as its own first attempt."""
    earliest, latest = scored.time[[0, -1]].tolist()
    born = min(earliest, sample.profile.published.timestamp()) if sample.version == 1 else earliest
    return float(latest - born) / WEEK_S


def _table(periods: list[Period]) -> list[dict[str, Any]]:
    return [
        {"start": start, "n": int(it.n), "solve_rate": it.rate, "mean": it.scores / it.n, "rating": it.rating}
        for start, it in map(attrgetter("start", "cohort"), periods)
    ]


SIGNAL = Signal(
    "Freshness", "points", ("solve_rate", "exploits", "model_bias"), read, lambda _, it: it.signals.freshness.band
)
