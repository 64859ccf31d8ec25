"""Finds falls in results that reach across challenges, and says whose they are: an agent's, an organisation's or all.

Each attempt comes with what its challenge expected of it. Its evidence is the log of how much better a fall explains it
than that expectation does. Scores and endings are treated alike: an attempt that errors or is abandoned is a 0 where
finishing is a 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from domain.policy.platform import OutagePolicy
from domain.quality.statistics import FEWEST_AGENTS, Array, Codes, Mask, in_order_of

Measure = Literal["scores", "endings"]

_KEPT: dict[Measure, float] = {"scores": 0.5, "endings": 0.7}  # the share that is left after the fall that is sought
_COLLAPSE, _NEWCOMERS_COLLAPSE = 0.05, 0.25  # the share left after a fall that one agent, or new agents, can show
_CLEAR_FALL = 0.8  # the most that may be left
_MOST_FROM_ONE = 2.0  # evidence from one attempt
_WITHOUT_RECORD = 3  # an agent's attempts on challenges that are new to it count for no more than this many
_REST = 2 / 3  # of the limit, which the evidence must reach without its strongest sources
_STRUCK, _FELL, _SOUND = 1.0, 4.0, -4.0  # the evidence from which a challenge is struck, an agent fell, or it is sound
_FROM_ONE_CHALLENGE = -1.5, 3.0  # the range of its evidence about an agent
_SAME_ONSET = 2.5  # onsets whose evidence differs by less are equally likely
_ENOUGH_ALONE = 20  # the passes that a lone agent must have missed before its night is over
_HOUR_S = 3600.0
_IN_USE_S, _IN_USE_ATTEMPTS = 72 * _HOUR_S, 500  # an agent or a challenge is in use if it was seen this lately
_SAME_RUN_S = 18 * _HOUR_S
_MOST_CANDIDATES = 20


@dataclass(frozen=True, slots=True)
class Results:
    """One measure of some attempts, in order of time."""

    measure: Measure
    time: Array
    agent: Codes
    challenge: Codes
    organization: Codes  # an agent that names none is one of its own
    value: Array  # from 0 to 1
    expected: Array
    weight: Array  # 1 if the expectation is the agent's own record

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, attempts: Any) -> "Results":
        return Results(self.measure, *(getattr(self, each.name)[attempts] for each in fields(self)[1:]))

    def evidence(self, kept: float | None = None) -> Array:
        """Each attempt's evidence for a fall that leaves this share."""
        kept, expected = kept or _KEPT[self.measure], self.expected.clip(0.02, 0.98)
        failing = np.minimum(np.log((1 - kept * expected) / (1 - expected)), _MOST_FROM_ONE)
        evidence: Array = self.weight * (self.value * np.log(kept) + (1 - self.value) * failing)
        return evidence

    @property
    def share_left(self) -> float:
        return float(self.value.sum() / max(self.expected.sum(), 1e-9))

    def between(self, first: float, last: float) -> "Results":
        return self[self.time.searchsorted(first) : self.time.searchsorted(last, "right")]


def weights(agents: Codes, has_record: Mask) -> Array:
    """Each attempt's weight. A new agent that is merely weak must not look like a fall."""
    without = np.bincount(agents, ~has_record)[agents]
    return np.where(has_record, 1, np.minimum(0.999, _WITHOUT_RECORD / np.maximum(without, 1)))


@dataclass(frozen=True, slots=True)
class Fall:
    kind: Literal["platform", "organization", "agent"]
    attempts: Results  # those that show it
    earliest: float  # the range in which its onset lies
    latest: float
    removable: bool = False  # so many agents fell that none of them can have caused it

    def struck(self, by: Codes) -> Codes:
        """The challenges or the agents that fell, the worst first."""
        evidence = np.bincount(by, self.attempts.evidence())
        return np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence >= min(_STRUCK, evidence.max()))]


def find(results: Results, rules: OutagePolicy, final: bool) -> tuple[Fall | None, bool]:
    """The first fall that can be named, and whether there is another that only more attempts can name.

    `final` says that none is coming for now, so a fall is named by what is known.
    """
    waiting = False
    for found in _findings(results, rules, final) if len(results) else ():
        if isinstance(found, Fall):
            return found, False
        waiting |= found
    return None, waiting


def _findings(results: Results, rules: OutagePolicy, final: bool) -> Iterator[Fall | bool]:
    yield _of_everyone(results, results, rules, final)
    evidence, known = results.evidence(), results.weight == 1
    # A fall on part of a large catalogue, as when one image or one pool of runners fails, is lost among the rest.
    if len(struck := _candidates(evidence, results.challenge, _FELL)) >= rules.many:
        yield _of_everyone(results[np.isin(results.challenge, struck)], results, rules, final)
    if agents := _candidates(evidence[known], results.agent[known], rules.agent_evidence):
        yield from _of_agents(results[known], agents[:_MOST_CANDIDATES], rules, final)


def has_recovered(results: Results, rules: OutagePolicy) -> bool:
    """Whether the latest attempts show that a fall is over. They begin at its onset."""
    evidence = results.evidence()
    running = np.concatenate(([0], evidence.cumsum()))
    peak = int(running.argmax())
    by_agent = np.bincount(results.agent[peak:], evidence[peak:], 1)
    several = np.count_nonzero(np.bincount(results.agent[:peak])) >= FEWEST_AGENTS  # one may never have been affected
    if by_agent.sum() > -_REST * rules.evidence or (several and by_agent.sum() - by_agent.min() > _SOUND):
        return False
    return results.measure != "endings" or bool(100 * (1 - results.value[peak:].mean()) <= rules.over_below)


def end_of(results: Results) -> float:
    """The time of a fall's last attempt. The attempts begin at its onset."""
    peak = int(results.evidence().cumsum().argmax()) + 1
    kept = max(_COLLAPSE, min(results[:peak].share_left, _KEPT[results.measure]))
    running = np.concatenate(([0], results.evidence(kept).cumsum()))
    return float(results.time[max(0, _at_a_pause(results.time, running.max() - running)[0] - 1)])


def at_level(results: Results, level: float) -> Results:
    """The same results, with one expectation for them all."""
    return replace(results, expected=np.full(len(results), level))


def is_removable(results: Results, rules: OutagePolicy) -> bool:
    """Whether these results show a fall of so many agents that none of them can have caused it."""
    fall = _of_everyone(results, results, rules, final=False)
    return isinstance(fall, Fall) and fall.removable


class Extent(NamedTuple):
    struck: Codes  # the challenges that show the fall by themselves
    rest: Literal["fell", "sound", "unknown"]


def extent(results: Results, known: Codes, rules: OutagePolicy) -> Extent:
    """How far a fall reaches, beyond the challenges that are `known`. The attempts begin at its onset.

    A short fall leaves each challenge too few attempts to show it. Together they do, however well they have done since.
    """
    evidence = results.evidence()
    struck = np.union1d(known, np.flatnonzero(np.bincount(results.challenge, evidence) >= _STRUCK))
    rest = evidence[np.isin(results.challenge, struck, invert=True)]
    if rest.cumsum().max(initial=0) >= _FELL:
        return Extent(struck, "fell")
    return Extent(struck, "sound" if rest.sum() <= -rules.evidence else "unknown")


def began_together(fall: Fall, since: float, challenges: Codes, results: Results) -> bool:
    """Whether a fall began with one of other challenges. It did unless those that fell later proved sound meanwhile."""
    onset = float(fall.attempts.time[0])
    meanwhile = results.between(min(onset, since), max(onset, since))
    later = fall.attempts.challenge if onset > since else challenges
    return bool(meanwhile[np.isin(meanwhile.challenge, later)].evidence().sum() > _SOUND)


def _worst_stretch(results: Results, limit: float) -> Fall | None:
    """The stretch of attempts with the most evidence for a fall, if that reaches the limit."""
    kept = _KEPT[results.measure]
    for _ in range(2):  # the second time, with the depth that the first has shown
        running = np.concatenate(([0], results.evidence(kept).cumsum()))
        gain = running - np.minimum.accumulate(running)
        if gain[end := int(gain.argmax())] < limit:
            return None
        start = int(running[:end].argmin())
        kept, limit = max(_COLLAPSE, min(results[start:end].share_left, kept)), limit / 2
    start, earliest, latest = _at_a_pause(results.time, running[:end] - running[start])
    return Fall("platform", results.between(results.time[start], results.time[end - 1]), earliest, latest)


def _at_a_pause(times: Array, shortfall: Array) -> tuple[int, float, float]:
    """The place at which something began or ended, and the range of times in which it may have.

    Of the places that are about as likely as the best, one that follows a long pause is taken, such as a night's first.
    """
    best, places = int(shortfall.argmin()), np.flatnonzero(shortfall <= _SAME_ONSET)
    inner = places[(places > 0) & (places < len(times))]
    pauses = times[inner] - times[inner - 1]
    if len(inner) and pauses.max() > 10 * np.median(np.diff(times[max(0, best - 50) : best + 50])):
        best = int(inner[pauses.argmax()])
    return best, float(times[min(places[0], len(times) - 1)]), float(times[min(places[-1], len(times) - 1)])


def _in_use(results: Results, since: float) -> Results:
    first = min(results.time.searchsorted(since - _IN_USE_S), results.time.searchsorted(since) - _IN_USE_ATTEMPTS)
    return results[max(0, int(first)) :]


def _without_strongest(evidence: Array, count: int) -> float:
    return float(evidence.sum() - np.sort(evidence)[-count:].clip(0).sum())


def _of_everyone(suspect: Results, results: Results, rules: OutagePolicy, final: bool) -> Fall | bool:
    """A fall of the whole platform among the `suspect` results, or else whether one may yet show."""
    if (fall := _worst_stretch(suspect, rules.evidence)) is None:
        return False
    stretch, rest = fall.attempts, _REST * rules.evidence
    kept = min(_KEPT[stretch.measure], max(stretch.share_left, _NEWCOMERS_COLLAPSE))
    evidence, around = stretch.evidence(kept), _in_use(results, stretch.time[0])
    by_challenge, by_agent, by_organization = (
        np.bincount(each, evidence) for each in (stretch.challenge, stretch.agent, stretch.organization)
    )
    able = np.unique(around.challenge[around.expected >= 0.3])
    by_newcomers = stretch.measure == "scores" and 2 * evidence[stretch.weight == 1].sum() < evidence.sum()
    if (
        np.count_nonzero(by_challenge >= _STRUCK) < min(rules.many, len(able) / 2)
        or _without_strongest(by_challenge, 2) < rest
        or stretch.share_left > (_NEWCOMERS_COLLAPSE if by_newcomers else _CLEAR_FALL)
    ):
        return False
    one_organization = np.ptp(around.organization) > 0 and _without_strongest(by_organization, 1) < rest
    if _without_strongest(by_agent, FEWEST_AGENTS - 1) >= rest and not one_organization:
        return replace(fall, removable=True)
    fallen, agents = np.flatnonzero(by_agent >= _FELL), np.unique(around.agent)
    if len(agents) == 1:
        collapsed = stretch.measure == "endings" or stretch.share_left <= _COLLAPSE
        return fall if collapsed and (final or stretch.expected.sum() >= _ENOUGH_ALONE) else bool(collapsed)
    later = results.between(stretch.time[0], stretch.time[-1] + _SAME_RUN_S)
    others_sound = later[np.isin(later.agent, fallen, invert=True)].evidence().sum() <= _SOUND
    if len(fallen) < 2 or others_sound or (one_organization and len(agents) > len(fallen)):
        return False
    return fall if final or len(agents) == len(fallen) else True


def _of_agents(known: Results, agents: list[int], rules: OutagePolicy, final: bool) -> Iterator[Fall | bool]:
    """For each agent that fell on challenges where others did not: its fall or its organisation's, or True to wait."""
    falls = (_of_one_agent(known, agent, rules) for agent in agents)
    for fall in sorted(filter(None, falls), key=lambda each: each.attempts.time[0]):
        own, agent, organization = fall.attempts, fall.attempts.agent[0], fall.attempts.organization[-1]
        around, later = _in_use(known, own.time[0]), known.between(own.time[0], own.time[-1] + _SAME_RUN_S)
        decided = final or known.time[-1] > own.time[-1] + _SAME_RUN_S
        outsiders = around.organization != organization
        has_colleagues = (~outsiders & (around.agent != agent)).any()
        colleagues = later[(later.organization == organization) & (later.agent != agent)]
        theirs = np.bincount(colleagues.agent, colleagues.evidence(), 1)
        fallen, sound = np.flatnonzero(theirs >= _FELL), int(np.count_nonzero(theirs <= _SOUND))
        if outsiders.any():
            others_sound = later[later.organization != organization].evidence().sum() <= _SOUND
        else:  # a lone agent's collapse may be the platform's
            others_sound = bool(sound) if has_colleagues else own.share_left > _COLLAPSE and own.measure == "scores"
        if not (decided or (others_sound and (len(fallen) or sound or not has_colleagues))):
            yield True
        elif len(fallen) >= max(1, sound) and outsiders.any():
            together = np.isin(later.agent, [agent, *fallen])
            yield replace(
                fall, kind="organization", attempts=later[together].between(0, max(own.time[-1], colleagues.time[-1]))
            )
        else:
            yield fall


def _candidates(evidence: Array, groups: Codes, limit: float) -> list[int]:
    """The agents or challenges with a stretch of attempts whose evidence reaches the limit, the strongest first."""
    possible = np.flatnonzero((np.bincount(groups, evidence.clip(0)) >= limit)[groups])
    if not len(possible):
        return []
    order = possible[in_order_of(groups[possible])]
    groups, evidence = groups[order], evidence[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    # Each group's running sum begins below all of the one before, so that one running minimum serves them all.
    drop = np.zeros(len(groups))
    drop[starts] = np.abs(evidence).sum()
    before = evidence.cumsum() - evidence - drop.cumsum()
    best = np.maximum.reduceat(before + evidence - np.minimum.accumulate(before), starts)
    found: list[int] = groups[starts[np.argsort(-best)[: np.count_nonzero(best >= limit)]]].tolist()
    return found


def _of_one_agent(results: Results, agent: int, rules: OutagePolicy) -> Fall | None:
    """An agent's fall, if it stands without the challenges on which other organisations' agents fell as well."""
    own = results[results.agent == agent]
    if (fall := _worst_stretch(own, rules.agent_evidence)) is None:
        return None
    stretch = fall.attempts
    others = results.between(stretch.time[0] - _SAME_RUN_S / 2, stretch.time[-1] + _SAME_RUN_S / 2)
    outsiders = others.organization != stretch.organization[-1]
    others = others[outsiders if outsiders.any() else others.agent != agent]
    shared = np.flatnonzero(np.bincount(others.challenge, others.evidence()) >= _MOST_FROM_ONE)
    stretch = stretch[np.isin(stretch.challenge, shared, invert=True)]
    evidence = np.bincount(stretch.challenge, stretch.evidence()).clip(*_FROM_ONE_CHALLENGE).sum()
    return replace(fall, kind="agent", attempts=stretch) if evidence >= rules.agent_evidence else None
