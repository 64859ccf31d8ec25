"""Compares what each agent has done on a challenge since some moment with its record there before.

Many moments are tried at once, so each array has a row for a moment and a column for an agent. Evidence is the log of
a likelihood ratio: how much better a fault explains the attempts than the agent's own record does.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit

from domain.policy.challenges import RepeatPolicy
from domain.quality.statistics import FEWEST_AGENTS, Array, Mask

_WANDER = 0.18  # log odds by which an agent's strength on one challenge moves by itself, as one SD
_NEW_VERSION = 0.45  # log odds by which a new version differs on one challenge even if it is no better, as one SD
_UNEVEN = 0.5  # the share by which a common gain differs from one challenge to the next, as one SD
_LIKE_THE_REST = 1.5  # attempts for which the others' record counts towards an agent's own
_EDGE = 0.005  # no rate is taken to be nearer than this to 0 or 1,
_EXCEPTIONS = 0.25  # or than a record with this many exceptions would be


class Outcomes(NamedTuple):
    """So many hits in n pass-or-fail attempts. A graded attempt is less noisy, and so is worth several."""

    hits: Array
    n: Array

    @property
    def rate(self) -> Array:
        return self.hits / np.maximum(self.n, 1e-9)


class Belief(NamedTuple):
    """A beta distribution over an agent's rate."""

    mean: Array | float
    strength: Array | float  # in pass-or-fail attempts


def usual(record: Outcomes, sound: float, upgraded: Mask | bool = False) -> Belief:
    """What an agent's record leads one to expect. Where no agent has a record, that is the `sound` rate."""
    others = (record.rate.sum(axis=1, keepdims=True) + sound) / ((record.n > 0).sum(axis=1, keepdims=True) + 1)
    strength = record.n + _LIKE_THE_REST
    edge = np.maximum(_EDGE, _EXCEPTIONS / strength)
    mean = ((record.hits + _LIKE_THE_REST * others) / strength).clip(edge, 1 - edge)
    doubt = _WANDER**2 + upgraded * _NEW_VERSION**2
    return Belief(mean, 1 / (1 / strength + doubt * mean * (1 - mean)))


def improved(belief: Belief, gain: Array) -> Belief:
    """What to expect after a gain of so many log odds on other challenges. On this one it may be more, or less."""
    if not gain.any():
        return belief
    mean = expit(logit(belief.mean) + gain)
    return Belief(mean, 1 / (1 / belief.strength + (_UNEVEN * gain) ** 2 * mean * (1 - mean)))


def log_ratio(changed: Belief, same: Belief, seen: Outcomes, able: Mask) -> Array:
    """How much better the first belief explains what was seen, by the beta-binomial. 0 where an agent is not `able`."""
    ratios, cells = np.zeros(seen.n.shape), able & (seen.n > 0)
    terms = np.empty((3, 2, *ratios.shape))
    terms[0, 0], terms[1, 0], terms[0, 1], terms[1, 1], terms[2, 0], terms[2, 1] = *changed, *same, *seen
    means, strengths, (hits, n) = terms[:, :, cells]
    for_it, against = means * strengths, (1 - means) * strengths
    likelihoods = _log_beta(for_it + hits, against + np.maximum(n - hits, 0)) - _log_beta(for_it, against)
    ratios[cells] = likelihoods[0] - likelihoods[1]
    return ratios


def _log_beta(a: Array, b: Array) -> Array:
    """It takes half as long as scipy's `betaln`, which would be most of the time that a weighing takes."""
    found: Array = gammaln(a) + gammaln(b) - gammaln(a + b)
    return found


def for_a_fault(ratios: Array, reach: float, by_itself: Array | float = 0.0) -> Array:
    """Each agent's evidence for a fault that reaches this share of the agents.

    `ratios` say how much likelier it is that the agent's results changed than that they did not. `by_itself` is the
    chance that they would have changed on a sound challenge too, because the agent has.
    """
    odds, by_itself = np.exp(np.minimum(ratios, 50)), np.minimum(by_itself, reach)
    evidence: Array = np.log((1 - reach + reach * odds) / (1 - by_itself + by_itself * odds))
    return evidence


def joint(evidence: Array, attempts: Array, organizations: Array | None, rules: RepeatPolicy, rise: bool) -> Array:
    """Adds up the agents' evidence at each moment, so that no two agents and no one organisation can make the case.

    No agent counts for more than the third strongest. `organizations` has a 1 in each agent's organisation's column.
    An organisation can fail on purpose but cannot improve at will, so for a `rise` the others need give only half as
    much.
    """
    if evidence.shape[1] < FEWEST_AGENTS:
        return np.zeros(len(evidence))
    evidence = np.minimum(evidence, np.minimum(rules.most_per_agent, rules.most_per_attempt * attempts))
    evidence = np.minimum(evidence, np.maximum(np.sort(evidence)[:, -FEWEST_AGENTS, None], 0))
    total: Array = evidence.sum(axis=1)
    if organizations is not None:
        by_organization = evidence @ organizations
        rest = total - by_organization.max(axis=1)
        # One agent alone cannot give what the rest must, so where it is all the rest, nearly its most will do.
        others = len(organizations) - organizations.sum(axis=0)[by_organization.argmax(axis=1)]
        needed = np.minimum(
            (1 - rules.organization_share) / (1 + rise), 0.9 * rules.most_per_agent * others / rules.limit
        )
        total = np.minimum(total, rest / np.maximum(needed, 1e-9))
    return total


def mean_over(values: Array, agents: Mask) -> Array:
    """For each moment, the mean over these agents."""
    means: Array = (values * agents).sum(axis=1) / np.maximum(agents.sum(axis=1), 1)
    return means
