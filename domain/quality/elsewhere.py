"""How far the agents that changed on one challenge have changed on their other challenges too."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from domain.quality.likelihood import Belief, Outcomes, log_ratio
from domain.quality.statistics import FEWEST_AGENTS, Array, Codes, Mask

# An agent that changes does so on a few of its challenges, or on most. These are the shares that each stands for.
_FEW, _MOST_OF_THEM = np.linspace(0.02, 0.26, 5), np.linspace(0.4, 1, 5)
_CHANGES, _CHANGES_WITH_VERSION = 0.02, 0.9  # the chance of a change on a few, before the agent's results are seen
# Agents are often upgraded together. These are the shares of them that may have changed on most, and their chances.
_TOGETHER, _TOGETHER_CHANCES = np.array((0.01, 0.5, 0.95)), np.array((0.96, 0.02, 0.02))
_MOST_VERSIONS = 4  # an agent that has named more gets a new one so often that it tells nothing
_NEGLIGIBLE = 0.005  # a chance of change that is only the prior's remainder
_MOST_FROM_ONE = 3.5  # evidence from one other challenge, which may have a fault of its own
_FEWEST_HEARD = 3  # other challenges, on which an agent must have been seen since
_GRADED_WORTH = 6  # pass-or-fail attempts
_LONGEST_RECORD = 40  # likewise. An agent's strength wanders, so no record makes it surer than this.
_CLEAR, _MOST = 1.5, 0.75  # the evidence from which a pair has changed, and the share of agents that is most of them
_ROOM = 0.25  # how much of its score a pair must be able to lose or gain, to show a change


class OtherAttempts(NamedTuple):
    """Some agents' attempts on other challenges."""

    agent: Codes
    challenge: Codes
    time: Array
    share: Array  # the score from 0 to 1, or NaN if it ended with none
    version: Array  # a code for the agent's version


def chances_of_change(attempts: OtherAttempts, agents: int, moments: list[tuple[float, float]], many: float) -> Array:
    """The chance that an agent changed by itself on a challenge, as its other challenges show.

    There is one array for falls, one for rises and one for lost attempts, each with a row for a moment and a column for
    an agent. A moment is a time and the start of the record before it. The chance is 1 for an agent that has not been
    seen enough since, and NaN for one that plays nothing else.

    A challenge on which most agents changed may have a fault of its own, and is left out, unless there are `many` such.
    """
    cells, pair = np.unique(attempts.challenge * agents + attempts.agent, return_inverse=True)
    agent, scored = cells % agents, ~np.isnan(attempts.share)
    share = np.where(scored, attempts.share, 0)
    worth = np.where(np.bincount(attempts.challenge, share % 1 > 0) > 0, _GRADED_WORTH, 1)[cells // agents]
    terms = np.ones(len(pair)), scored, share, attempts.version * scored
    named = np.unique(attempts.version * agents + attempts.agent) % agents
    seldom = np.bincount(named.astype(np.intp), minlength=agents) <= _MOST_VERSIONS
    found = np.empty((3, len(moments), agents))
    for at, (moment, base) in enumerate(moments):
        period = (attempts.time >= base).astype(np.intp) + (attempts.time >= moment)
        sums = np.array([np.bincount(period * len(cells) + pair, each, 3 * len(cells)) for each in terms])
        (n, results, shares, versions), since = sums.reshape(4, 3, -1)[:, 1], sums.reshape(4, 3, -1)[:, 2]
        record, seen = Outcomes(worth * shares, worth * results), Outcomes(worth * since[2], worth * since[1])
        lost = Outcomes(record.n - record.hits, record.n), Outcomes(seen.n - seen.hits, seen.n)
        tests = [_falls(record, seen), _falls(*lost), _falls(Outcomes(results, n), Outcomes(since[1], since[0]))]
        tests = [_without_shared(*each, cells // agents, many) for each in tests]
        new_version = (np.abs(versions * since[1] - since[3] * results) > 1e-3) & (results * since[1] > 0)
        prior = np.where(seldom & (np.bincount(agent, new_version, agents) > 0), _CHANGES_WITH_VERSION, _CHANGES)
        found[:, at] = _chances(tests, agent, prior)
        found[:, at, np.bincount(agent, n, agents) == 0] = np.nan
    return found


def common_gains(attempts: OtherAttempts, moment: float, base: float, rises: Array, line: float) -> tuple[float, float]:
    """The log odds that agents have gained together since a moment, on the median other challenge.

    A slow gain of all the agents is too slight to be a change in any one of them, and yet it adds up like a leak. Those
    that have likely changed, by their chances of `rises`, are allowed for already and left out. The gain is given in
    scores and in solves, which are shares above the `line`, since passes move much further than grades do.
    """
    keep = ~np.isnan(attempts.share) & (attempts.time >= base) & (rises[attempts.agent] < 0.5)
    cells, pair = np.unique((attempts.challenge * len(rises) + attempts.agent)[keep], return_inverse=True)
    cell, share = (attempts.time[keep] >= moment) * len(cells) + pair, attempts.share[keep]
    counts, *totals = (np.bincount(cell, each, 2 * len(cells)).reshape(2, -1) for each in (None, share, share > line))
    compared = counts.all(axis=0)
    _, challenge, pairs = np.unique(cells[compared] // len(rises), return_inverse=True, return_counts=True)
    if len(pairs) < _FEWEST_HEARD:
        return 0.0, 0.0

    def gain(total: Array) -> float:
        means = total[:, compared] / counts[:, compared]
        before, since = (logit((np.bincount(challenge, each) + 0.25) / (pairs + 0.5)) for each in means)
        return round(float(np.median(since - before)), 5)

    return gain(totals[0]), gain(totals[1])


def _falls(record: Outcomes, seen: Outcomes) -> tuple[Array, Mask, Mask]:
    """For each pair: the evidence that its rate has fallen, whether it had room to, and whether it was seen since."""
    mean = (record.hits + 0.25) / (record.n + 0.5)
    same, fallen = Belief(mean, np.minimum(record.n + 0.5, _LONGEST_RECORD)), Belief(0.4 * mean, 3)
    room = (record.n > 0) & (mean > _ROOM)
    ratios = log_ratio(fallen, same, seen, room)
    return ratios.clip(-_MOST_FROM_ONE, _MOST_FROM_ONE), room, room & (seen.n > 0)


def _without_shared(ratios: Array, room: Mask, heard: Mask, challenge: Codes, many: float) -> tuple[Array, Mask, Mask]:
    changed, seen = np.bincount(challenge, ratios >= _CLEAR), np.bincount(challenge, heard)
    shared = (changed >= FEWEST_AGENTS) & (changed >= _MOST * seen)
    if np.count_nonzero(shared) >= min(many, np.count_nonzero(seen) / 2):
        return ratios, room, heard
    return ratios * ~shared[challenge], room, heard & ~shared[challenge]


def _chances(tests: list[tuple[Array, Mask, Mask]], agent: Codes, prior: Array) -> Array:
    """For each test and agent, the expected share of challenges on which it has changed in that way."""
    agents = len(prior)
    few, most = ([_share_changed(ratios, agent, agents, it) for ratios, _, _ in tests] for it in (_FEW, _MOST_OF_THEM))
    on_most = [_changed_together(evidence) for evidence, _ in most]
    # An agent that has gained on some challenges has changed, and so may have lost on others.
    in_scores = expit(logit(prior) + np.maximum(few[0][0], few[1][0]))
    on_few = [np.maximum(in_scores, on_most[1]), np.maximum(in_scores, on_most[0]), expit(logit(_CHANGES) + few[2][0])]
    chances = []
    for at, (_, room, heard) in enumerate(tests):
        chance = on_most[at] * most[at][1] + (1 - on_most[at]) * on_few[at] * few[at][1]
        unheard = np.bincount(agent, heard, agents) < np.minimum(np.bincount(agent, room, agents), _FEWEST_HEARD)
        chances.append(np.where(unheard, 1.0, np.maximum(chance - _NEGLIGIBLE, 0)))
    return np.array(chances)


def _share_changed(ratios: Array, agent: Codes, agents: int, shares: Array) -> tuple[Array, Array]:
    """Each agent's evidence for having changed on one of these shares of its challenges, and the expected share."""
    likelihoods = np.array([np.bincount(agent, each, agents) for each in np.log1p(shares[:, None] * np.expm1(ratios))])
    weights = np.exp(likelihoods - likelihoods.max(axis=0))
    return likelihoods.max(axis=0) + np.log(weights.mean(axis=0)), shares @ weights / weights.sum(axis=0)


def _changed_together(evidence: Array) -> Array:
    """The chance that each agent has changed on most of its challenges, given its own evidence and the others'."""
    priors = _TOGETHER[:, None]
    likelihoods = np.logaddexp(np.log1p(-priors), np.log(priors) + evidence).sum(axis=1) + np.log(_TOGETHER_CHANCES)
    chances: Array = softmax(likelihoods) @ expit(logit(priors) + evidence)
    return chances
