"""Schedules the monthly canary runs, and flags the models that the tests for contamination name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from msgspec.structs import replace

from domain.messages import Gaming, ReviewContamination, ScheduleCanary, Send, Suspected
from domain.platform.calibration import fit_public, usable_cells
from domain.platform.contamination import Gap, anomalies, remembering
from domain.platform.facts import CanaryRoundClosed, CanaryRunRequested, ModelsChecked
from domain.platform.history import ABANDONED, ERRORED, History
from domain.platform.state import Batch, CanaryRound, Platform
from domain.processor import Context, Decisions
from domain.rating.fit import Cells
from domain.rating.gaming import Endings, find_gaming
from domain.views import Cause


def request_canary_runs(platform: Platform, batch: Batch, now: datetime, context: Context) -> Decisions:
    """A round begins as soon as there is a canary and a rated agent. Later ones join it while it has room."""
    if platform.canary_round and platform.canary_round.ends <= now:
        yield CanaryRoundClosed()
    canaries = platform.history.canaries
    if not canaries:
        return
    current = platform.canary_round or CanaryRound(now + timedelta(days=context.policy.platform.canaries.every_days))
    agents = [agent for agent in current.asked if agent not in context.disqualified] + _recruits(
        platform, batch, current, context
    )
    owed = {agent: [each for each in canaries if each not in current.asked.get(agent, ())] for agent in agents}
    for agent, challenge_ids in owed.items():
        if challenge_ids:
            yield CanaryRunRequested(agent, challenge_ids, current.ends)
    for canary in canaries:
        if due := [agent for agent in agents if canary in owed[agent]]:
            yield Send("challenge", canary, ScheduleCanary(due))


def _recruits(platform: Platform, batch: Batch, current: CanaryRound, context: Context) -> list[str]:
    """The best agents, by fitted skill, for the places left in this round."""
    history, places = platform.history, context.policy.platform.canaries.top_agents - len(current.asked)
    if places <= 0 or (current.asked and not _has_newcomer(batch, current, context)):
        return []
    fitted = fit_public(history, usable_cells(platform, context), context)
    if fitted is None:
        return []
    (cells, fit), names = fitted, list(history.agents)
    rated = np.unique(cells.agent)
    ranked = (names[index] for index in rated[np.argsort(-fit.skills[rated], kind="stable")])
    return [name for name in ranked if name not in current.asked][:places]


def _has_newcomer(batch: Batch, current: CanaryRound, context: Context) -> bool:
    results = (each for update in batch.updates if not update.canary for each in update.attempts)
    rated = {each.agent_id for each in results if each.usable and each.score is not None and not each.control}
    return bool(rated - current.asked.keys() - context.disqualified)


_DAY_S = 86_400
_LATEST_FOR_GAMING = 200_000  # attempts


@dataclass(slots=True)
class Finding:
    rule: str
    agent_id: str
    summary: str
    evidence: dict[str, Any]
    flagged_on: str
    to_review: list[str]


def is_overdue(platform: Platform, least: int) -> bool:
    """A refresh is what usually asks for a check. A long import gets one each time that the history doubles."""
    return platform.unchecked >= max(least, len(platform.history) / 2)


def check(platform: Platform, cause: Cause, context: Context) -> Decisions:
    patterns = list(_gaming(platform, context))
    gaming, before = {each.agent_id for each in patterns}, platform.gaming
    found = [*contaminated(platform.history, lambda: usable_cells(platform, context), context), *patterns]
    news = [each for each in found if (each.rule, each.agent_id) not in platform.named]
    yield ModelsChecked([(each.rule, each.agent_id) for each in news], sorted(gaming))
    for agent_id in sorted(gaming ^ before):
        yield Send("agent", agent_id, Gaming(agent_id in gaming))
    cause = replace(cause, time=max(cause.time, platform.clock))  # a flag is no older than the attempts that raise it
    for each in news:
        suspicion = Suspected(each.rule, each.agent_id, None, each.summary, each.evidence)
        yield Send("challenge", each.flagged_on, suspicion, cause)
        for challenge_id in each.to_review:
            yield Send("challenge", challenge_id, ReviewContamination(each.rule, each.summary, each.evidence))


def _gaming(platform: Platform, context: Context) -> Iterator[Finding]:
    """Canaries are not rated, and what an outage cost is not the agent's doing."""
    history = platform.history
    rows, agents = history.usable(_LATEST_FOR_GAMING, context.disqualified), list(history.agents)
    outages = [each for each in platform.incidents.values() if each.kind == "platform"]
    left_out = history.is_canary()[rows["version"]] | (rows["score"] == ERRORED) | history.covered(rows, outages)
    rows = rows.compress(~left_out)
    versions, by = rows["version"].astype(np.intp), rows["agent"].astype(np.intp)
    endings = Endings(versions, by, rows["score"] == ABANDONED, rows["score"], rows["assigned"])
    names = [each.challenge_id for each in history.versions]
    for each in find_gaming(endings, names, context.policy):
        yield Finding(each.rule, agents[each.agent], each.summary, each.evidence, each.challenge_id, [])


def contaminated(history: History, results: Callable[[], Cells | None], context: Context) -> Iterator[Finding]:
    """Models that do worse on canaries or on newer challenges. `results` is called only if either can be tested."""
    rules, is_canary = context.policy.platform, history.is_canary()
    published = np.array([each.public_since.timestamp() for each in history.versions])
    dated = len(published) > 0 and np.ptp(published) / _DAY_S >= rules.publication_dates.min_span_days
    cells = results() if dated or is_canary.any() else None
    fitted = fit_public(history, cells, context)
    if cells is None or fitted is None:
        return
    (public, fit), names = fitted, list(history.agents)
    for gap in anomalies(cells, fit, is_canary, rules.canaries):
        yield _on_canaries(history, names[gap.agent], gap)
    for gap, split in remembering(public, fit, published, rules.publication_dates) if dated else ():
        yield _across_dates(history, names[gap.agent], gap, datetime.fromtimestamp(split, UTC))


def _on_canaries(history: History, agent_id: str, gap: Gap) -> Finding:
    """Worse on canaries points at the public challenges. Better on them points at a canary that has got out."""
    public, canaries = map(history.challenge_ids, gap.suspects)
    summary = f"{agent_id} plays at {gap.skills[0]:.0f} on public challenges and at {gap.skills[1]:.0f} on canaries"
    evidence = _evidence(agent_id, gap, "public", "canary")
    return Finding("canary_anomaly", agent_id, summary, evidence, canaries[0], public if gap.z > 0 else canaries)


def _across_dates(history: History, agent_id: str, gap: Gap, split: datetime) -> Finding:
    older = history.challenge_ids(gap.suspects[0])
    summary = (
        f"{agent_id} plays at {gap.skills[0]:.0f} on challenges published before {split:%Y-%m-%d}"
        f" and at {gap.skills[1]:.0f} on later ones"
    )
    evidence = _evidence(agent_id, gap, "older", "newer") | {"split": split.isoformat()}
    return Finding("publication_date", agent_id, summary, evidence, older[0], older)


def _evidence(agent_id: str, gap: Gap, *sets: str) -> dict[str, Any]:
    sides = zip(sets, gap.skills, gap.challenges, strict=True)
    found = {name: {"rating": round(skill, 1), "challenges": count} for name, skill, count in sides}
    return {"model": agent_id, **found, "z": round(gap.z, 2)}
