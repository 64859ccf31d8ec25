"""Compares the solve rates of groups of attempts, allowing for their agents' ratings: better agents are no leak.

Our own ratings trail far behind a population that improves as a whole, so its recent form is allowed for too.
"""

from collections.abc import Iterable
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from domain.policy.signals import FreshnessPolicy
from domain.quality.columns import Columns
from domain.quality.statistics import Array, rise_z
from domain.rating.elo import SLOPE

WEEK_S = 7 * 86_400


class Cohort(Struct, gc=False):
    """Sums over some attempts, and over those of them that have a prior rating, or a form."""

    n: float
    solved: float
    scores: float
    rated: float
    rated_solved: float
    priors: float
    solved_priors: float
    squared_priors: float
    formed: float
    forms: float

    @property
    def rate(self) -> float:
        return 100 * self.solved / self.n

    @property
    def rating(self) -> float | None:
        return self.priors / self.rated if self.rated else None

    @property
    def form(self) -> float | None:
        return self.forms / self.formed if self.formed else None

    def gains_on(self, earlier: "Cohort") -> list[float]:
        """How much higher its agents' rating and form are, where they are known."""
        pairs = (earlier.rating, self.rating), (earlier.form, self.form)
        return [now - then for then, now in pairs if then is not None and now is not None]


def cohort_terms(scored: Columns, solved_above: float) -> Array:
    """What each attempt adds to its cohort: a row for each of the sums."""
    solved, rated, formed = scored.score > solved_above, ~np.isnan(scored.prior), ~np.isnan(scored.form)
    priors, forms = np.where(rated, scored.prior, 0), np.where(formed, scored.form, 0)
    with_priors = rated, rated & solved, priors, priors * solved, priors * priors
    return np.array((np.ones(len(scored)), solved, scored.score, *with_priors, formed, forms))


def cohort_of(scored: Columns, solved_above: float) -> Cohort:
    return Cohort(*cohort_terms(scored, solved_above).sum(axis=1).tolist())


def worth_of_rating(cohorts: Iterable[Cohort]) -> float:
    """The points of solve rate that a point of rating brings: as fitted within the cohorts, and at least Elo's own."""
    products = squares = 0.0
    n = solved = 0.0
    for each in cohorts:
        n, solved = n + each.n, solved + each.solved
        if each.rated:
            products += each.solved_priors - each.rated_solved * each.priors / each.rated
            squares += each.squared_priors - each.priors**2 / each.rated
    fitted = products / squares if squares > n else 0.0
    return 100 * max(fitted, SLOPE * (solved / n) * (1 - solved / n))


class Rise(NamedTuple):
    points: float
    z: float


def unseen_gain(information: float, weeks: float, rules: FreshnessPolicy) -> float:
    """How much agents may have gained unseen in so many weeks, as one SD, given how well their form measures it."""
    plausible = rules.plausible_gain * weeks
    return plausible / sqrt(1 + information * (plausible / rules.form_sd) ** 2)


def unexplained(raw: Rise, gains: Iterable[float], unseen: float, worth: float, rules: FreshnessPolicy) -> Rise:
    """What is left of a change in solve rate once the agents' gain in rating or form has explained all that it can.

    The explanation is itself an estimate, and its error adds to the sampling error.
    """
    share = min(1.0, max([0.0, *[worth * gain / raw.points for gain in gains]]))
    error = hypot(1, rules.explanation_error * share * raw.z, worth * unseen / raw.points * raw.z)
    return Rise(raw.points * (1 - share), raw.z * (1 - share) / error)


def unexplained_change(
    before: Cohort, after: Cohort, weeks_apart: float, rules: FreshnessPolicy, n_before: int, n_after: int
) -> Rise:
    """The unexplained rise between two cohorts, which are worth so many independent attempts."""
    formed = before.formed + after.formed
    unseen = unseen_gain(before.formed * after.formed / formed, weeks_apart, rules) if formed else 0.0
    raw = Rise(after.rate - before.rate, rise_z(before.rate, n_before, after.rate, n_after))
    return unexplained(raw, after.gains_on(before), unseen, worth_of_rating((before, after)), rules)
