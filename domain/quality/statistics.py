"""Moments, correlations and z scores over arrays.

One agent's attempts on a challenge are alike, so the tests of chance take the agent as their unit. Rates and variances
use the root of the likelihood ratio as their z score, since its tails stay true for small counts.
"""

from math import atanh, copysign, log, sqrt, tanh
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, rel_entr

Array = NDArray[Any]  # of floats, or of numbers that are used as such
Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]

FEWEST_AGENTS = 3  # that can make a case against a challenge
Z_95 = 1.959963984540054
_NEARLY_ONE = 1 - 1e-15
_TINY = 1e-18  # a variance too small to divide by


def mean(values: Array | Mask) -> float:
    return float(values.sum()) / len(values)


def percent(hits: Mask) -> float | None:
    return 100 * int(np.count_nonzero(hits)) / len(hits) if len(hits) else None


def deviations(values: Array) -> Array:
    """The values less their mean. Those of a constant are exactly 0."""
    shifted: Array = values - values[0]
    shifted -= shifted.sum() / len(shifted)
    return shifted


def sample_sd(values: Array) -> float | None:
    if len(values) < 2:
        return None
    apart = deviations(values)
    return sqrt(float(apart @ apart) / (len(values) - 1))


def skewness_and_kurtosis(values: Array) -> tuple[float, float] | tuple[None, None]:
    """The plain third and fourth moments, if the values vary."""
    if len(values) < 2:
        return None, None
    apart, n = deviations(values), len(values)
    squares = apart * apart
    if (variance := float(squares.sum()) / n) < _TINY:
        return None, None
    return float(squares @ apart) / n / variance**1.5, float(squares @ squares) / n / variance**2


def correlation(x: Array, y: Array) -> float | None:
    """Pearson's r, if both vary."""
    if len(x) < 2:
        return None
    x, y = deviations(x), deviations(y)
    xx, yy = float(x @ x), float(y @ y)
    return max(-1.0, min(1.0, float(x @ y) / sqrt(xx * yy))) if min(xx, yy) > len(x) * _TINY else None


def median(ordered: Array) -> float:
    """The median of values that are sorted already."""
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def sums_from_each(values: Array) -> Array:
    """For each place in each row, the sum from there to the end."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def agent_means(agents: Codes, values: ArrayLike) -> Array:
    """Each agent's mean, in the order of their codes."""
    counts = np.bincount(agents)
    means: Array = np.bincount(agents, values)[counts > 0] / counts[counts > 0]
    return means


def effective_n(agents: Codes) -> int:
    """How many independent attempts these are worth (Kish): the number of agents, or fewer if a few made most."""
    counts = np.bincount(agents)
    return round(len(agents) ** 2 / int(counts @ counts)) if len(agents) else 0


def agents_rate_z(agents: Codes, hits: Mask, expected: float) -> float:
    """The z score of the mean of the agents' own rates, against an expected rate in percent."""
    rates = agent_means(agents, hits)
    return rate_z(100 * mean(rates), len(rates), expected)


def _divergence(seen: float, expected: float) -> float:
    expected = min(max(expected, 1 - _NEARLY_ONE), _NEARLY_ONE)
    return max(0.0, float(rel_entr(seen, expected) + rel_entr(max(0.0, 1 - seen), 1 - expected)))


def rate_z(percent: float, n: int, expected: float) -> float:
    """The z score of a rate seen in n trials, against the expected one."""
    return copysign(sqrt(2 * n * _divergence(percent / 100, expected / 100)), percent - expected)


def rise_z(before: float, n_before: int, after: float, n_after: int) -> float:
    """The z score of the change between two rates in percent."""
    pooled = (before * n_before + after * n_after) / (n_before + n_after) / 100
    ratio = n_before * _divergence(before / 100, pooled) + n_after * _divergence(after / 100, pooled)
    return copysign(sqrt(2 * ratio), after - before)


def variance_z(variance: float, n: int, expected: float) -> float:
    """The z score of the sample variance of n values, against the expected one."""
    ratio = max(variance, 1e-100) / max(expected, 1e-100)
    return copysign(sqrt((n - 1) * max(0.0, ratio - 1 - log(ratio))), ratio - 1)


def _fisher(r: float) -> float:
    return atanh(max(-_NEARLY_ONE, min(_NEARLY_ONE, r)))


def correlation_z(r: float, n: int, expected: float) -> float:
    return (_fisher(r) - _fisher(expected)) * sqrt(max(0, n - 3))


def fisher_interval(r: float, n: int) -> list[float]:
    """The 95% interval of a correlation."""
    if n <= 3:
        return [-1.0, 1.0]
    reach = Z_95 / sqrt(n - 3)
    return [tanh(_fisher(r) - reach), tanh(_fisher(r) + reach)]


def kruskal_p(groups: Codes, values: Array) -> float:
    """The p of the Kruskal-Wallis test."""
    ordered, n = np.sort(values), len(values)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") - n) / 2  # centred; ties share
    sizes = np.bincount(groups)
    between = np.bincount(groups, ranks)[sizes > 0] ** 2 / sizes[sizes > 0]
    return float(chdtrc(len(between) - 1, (n - 1) * between.sum() / (float(ranks @ ranks) or 1)))


def in_order_of(groups: Codes) -> Codes:
    """The entries' places, group by group. Numpy sorts the smallest type that holds them many times as fast."""
    return groups.astype(np.min_scalar_type(groups.max(initial=0))).argsort(kind="stable")


def rank_within(groups: Codes) -> Codes:
    """For each entry, how many of its group come before it."""
    order, counts = in_order_of(groups), np.bincount(groups)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - (counts.cumsum() - counts)[groups[order]]
    return ranks
