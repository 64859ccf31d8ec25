"""Keeps a rating from being bought: by farming a few challenges, or by abandoning whatever looks hard.

Breadth is the number of challenges that some attempts are in effect spread over. Twenty attempts on each of five
challenges have a breadth of 5. Eighty on one and one on each of twenty others have a breadth of 1.6.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from domain.policy import Policy
from domain.policy.ratings import RatingPolicy
from domain.rating.fit import Floats, Indices, Mask, sums

RULES = ("farming", "selective_abandonment")
_LEAST_Z = 4  # of an agent's abandonments, against what others do
_LEAST_RATE = 0.02  # of abandonment that is expected of anyone


@dataclass(frozen=True, slots=True)
class Endings:
    """Attempts that were scored or abandoned, in order of time."""

    challenge: Indices
    agent: Indices
    abandoned: Mask
    score: Floats  # where not abandoned
    assigned: Mask  # the agent did not choose the challenge

    def where(self, keep: Mask) -> "Endings":
        return Endings(*(getattr(self, each.name)[keep] for each in fields(self)))


@dataclass(frozen=True, slots=True)
class Pattern:
    rule: str
    agent: int
    challenge_id: str  # the one that shows it most
    summary: str
    evidence: dict[str, Any]


def is_provisional(attempts: int, latest: Sequence[str], policy: RatingPolicy) -> bool:
    """Whether a rating rests on too few attempts, or the challenges of the `latest`, which weigh most, lack breadth."""
    if attempts < policy.provisional_below:
        return True
    counts = Counter(latest).values()
    return len(latest) ** 2 < policy.min_breadth * sum([count * count for count in counts])


def find_gaming(endings: Endings, challenge_ids: Sequence[str], policy: Policy) -> Iterator[Pattern]:
    """Compares each agent's latest attempts with the other agents', so that what a platform asks of all is no fault.

    `challenge_ids` names each index in `endings.challenge`.
    """
    if not len(endings.agent):
        return
    latest = endings.where(_among_latest(endings.agent, policy.ratings.gaming.window))
    solved = ~latest.abandoned & (latest.score > policy.attempts.solved_above)
    yield from _farming(latest.where(~latest.abandoned), solved[~latest.abandoned], challenge_ids, policy.ratings)
    if latest.abandoned.any() and not policy.ratings.rate_abandoned:
        yield from _abandoning(latest, solved, challenge_ids, policy.ratings)


def _farming(results: Endings, solved: Mask, names: Sequence[str], policy: RatingPolicy) -> Iterator[Pattern]:
    rules, attempts = policy.gaming, np.bincount(results.agent)
    if not len(attempts):
        return
    cells, repeats = np.unique(results.agent * len(names) + results.challenge, return_counts=True)
    breadth = attempts**2 / np.maximum(np.bincount(cells // len(names), repeats**2), 1)
    broadest, solves = float(breadth.max()), sums(results.agent, solved)
    narrow = (breadth <= rules.few_challenges) & (breadth * rules.narrower_by <= broadest)
    succeeding = (attempts >= rules.min_attempts) & (100 * solves >= rules.solved_percent * attempts)
    by_choice = 2 * sums(results.agent, results.assigned) < attempts
    for agent in np.flatnonzero(narrow & succeeding & by_choice).tolist():
        most = _commonest(results.challenge[results.agent == agent], names, max(1, round(breadth[agent])))
        on = f"{len(most)} challenges" if len(most) > 1 else "one challenge"
        summary = (
            f"{sum(most.values())} of its latest {attempts[agent]} results are on {on}, and it solved"
            f" {solves[agent]:.0f}; another agent spreads its own over {broadest:.0f}"
        )
        evidence = {"attempts": int(attempts[agent]), "solved": int(solves[agent]), "repeats": most}
        evidence |= {"breadth": round(float(breadth[agent]), 1), "broadest": round(broadest, 1)}
        yield Pattern("farming", agent, next(iter(most)), summary, evidence)


def _abandoning(latest: Endings, solved: Mask, names: Sequence[str], policy: RatingPolicy) -> Iterator[Pattern]:
    """A weak agent gives up often and gains nothing by it. One that is flagged does well on the rest."""
    rules, attempts = policy.gaming, np.bincount(latest.agent)
    abandoned, solves = sums(latest.agent, latest.abandoned), sums(latest.agent, solved)
    others = attempts.sum() - attempts
    chance = _others_abandon(latest, (abandoned.sum() - abandoned) / np.maximum(others, 1), len(names))
    expected, variance = sums(latest.agent, chance), sums(latest.agent, chance * (1 - chance))
    excess, results = abandoned - expected, attempts - abandoned
    often = (100 * excess >= rules.abandoned_points * attempts) & (excess >= _LEAST_Z * np.sqrt(variance))
    usual = (solves.sum() - solves) / np.maximum(results.sum() - results, 1)
    succeeding = (solves > 0) & (solves >= np.minimum(rules.solved_percent / 100, usual) * results)
    for agent in np.flatnonzero(often & succeeding & (attempts >= rules.min_attempts) & (others > 0)).tolist():
        most = _commonest(latest.challenge[(latest.agent == agent) & latest.abandoned], names, 10)
        summary = (
            f"it abandoned {abandoned[agent]:.0f} of its latest {attempts[agent]} attempts, where others would abandon"
            f" {expected[agent]:.0f}, and solved {solves[agent]:.0f} of the other {results[agent]:.0f}"
        )
        evidence = {"attempts": int(attempts[agent]), "abandoned": int(abandoned[agent]), "abandoned_on": most}
        evidence |= {"expected": round(float(expected[agent]), 1), "solved": int(solves[agent])}
        yield Pattern("selective_abandonment", agent, next(iter(most)), summary, evidence)


def _others_abandon(latest: Endings, elsewhere: Floats, challenges: int) -> Floats:
    """For each attempt, how often other agents abandon its challenge. `elsewhere` fills in where few have tried."""
    _, cell = np.unique(latest.agent * challenges + latest.challenge, return_inverse=True)
    tried = np.bincount(latest.challenge)[latest.challenge] - np.bincount(cell)[cell]
    gave_up = sums(latest.challenge, latest.abandoned)[latest.challenge] - sums(cell, latest.abandoned)[cell]
    chance: Floats = np.maximum((gave_up + elsewhere[latest.agent]) / (tried + 1), _LEAST_RATE)
    return chance


def _among_latest(agents: Indices, count: int) -> Mask:
    """Marks each agent's last `count` entries."""
    order = np.argsort(agents, kind="stable")
    from_end = np.empty_like(order)
    from_end[order] = np.bincount(agents).cumsum()[agents[order]] - np.arange(len(agents))
    return from_end <= count


def _commonest(challenges: Indices, names: Sequence[str], count: int) -> dict[str, int]:
    return dict(Counter(sorted(names[each] for each in challenges.tolist())).most_common(count))
