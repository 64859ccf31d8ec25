"""Opens and ends the incidents of the platform, of an organisation and of an agent. Each has one alert."""

from collections.abc import Generator, Iterator
from datetime import timedelta
from typing import Any

import numpy as np
from msgspec.structs import replace

from domain.errors import Refusal
from domain.events import IncidentDecided
from domain.facts import AlertChanged, IncidentChanged
from domain.messages import EVERYONE, IncidentNews, Send
from domain.platform.history import UNEXPECTED, Rows
from domain.platform.state import Platform
from domain.processor import Context, Decision, Decisions
from domain.quality import falls
from domain.quality.columns import instant
from domain.quality.falls import Fall, Measure, Results
from domain.views import Cause, Concern, Incident, LikelyCause, Onset

LONGEST_SEARCH, _QUICK_SEARCH = 65_536, 4096  # the latest attempts that a search reads
_SEARCH_AFTER, _SEARCH_EVERY = 256, timedelta(hours=1)  # attempts, or time; a refresh searches in any case
_MEASURES: tuple[Measure, ...] = ("endings", "scores")
_SIGNALS = {"platform": "outage", "organization": "organization", "agent": "agent"}
_MOST_AT_ONCE = 20  # incidents that one search opens
_KEPT, _LISTED, _NAMED = 1000, 50, 5  # challenges in an incident, in its alert's evidence, and in its message
_SAME_DAY = timedelta(hours=12)
UNSOLVED = "unsolved"
_EFFECTS = {  # the last sentence of an alert's message
    "counted": "Their scores still count.",
    "excluded": "Those attempts are left out of ratings.",
    "released": "An operator has released those attempts, so they count.",
    "voided": "An operator has voided those attempts.",
}


def is_search_due(platform: Platform) -> bool:
    waited = abs(platform.clock - platform.sought_at) >= _SEARCH_EVERY
    return platform.unsought >= _SEARCH_AFTER or (platform.unsought > 0 and (waited or bool(platform.questions)))


def is_thorough_search_due(platform: Platform) -> bool:
    return 8 * platform.unsought_thoroughly >= _reach(platform)


def _reach(platform: Platform) -> int:
    """How many attempts a thorough search reads: a few by each agent on each challenge."""
    history = platform.history
    return max(_QUICK_SEARCH, min(LONGEST_SEARCH, 3 * len(history.agents) * len(history.latest)))


def search(
    platform: Platform, cause: Cause, context: Context, thoroughly: bool, final: bool
) -> Generator[Decision, None, bool]:
    """Opens an incident for each new fall, and ends those that are over. Returns whether a fall has yet to be named."""
    history, rules = platform.history, context.policy.platform.outage
    size = max(_QUICK_SEARCH, 2 * platform.unsought)
    if size < _reach(platform) and not (thoroughly or _ongoing(platform)):
        rows = _unexplained(platform, history.usable(size, context.disqualified))
        if not any(any(falls.find(_results(platform, rows, each), rules, final)) for each in _MEASURES):
            return False
    rows = history.usable(max(size, _reach(platform)), context.disqualified)
    for ongoing in _ongoing(platform):
        yield from _follow(platform, ongoing, rows, cause, context)
    for _ in range(_MOST_AT_ONCE):
        unexplained = _unexplained(platform, rows)
        found = [falls.find(_results(platform, unexplained, each), rules, final) for each in _MEASURES]
        if (fall := next((each for each, _ in found if each), None)) is None:
            return any(undecided for _, undecided in found)
        if incident := _widened(platform, fall, unexplained, context):
            yield from _announce(incident)
        else:
            incident = yield from _open(platform, fall, rows, cause, context)
        yield from _follow(platform, incident, rows, cause, context)
    return False


def _ongoing(platform: Platform) -> list[Incident]:
    return [each for each in platform.incidents.values() if each.until is None]


def _unexplained(platform: Platform, rows: Rows) -> Rows:
    return rows.compress(~platform.history.covered(rows, platform.incidents.values())) if platform.incidents else rows


def _results(platform: Platform, rows: Rows, measure: Measure) -> Results:
    """One measure of the attempts of which their challenges expected something."""
    scored = rows["score"] >= 0
    if measure == "scores":
        rows = rows.compress(scored & (rows["expected"] != UNEXPECTED))
        value, expected, has_record = rows["score"] / np.float64(100), rows["expected"] / 100, rows["record"] == 2
    else:
        rows = rows.compress((rows["finishing"] != UNEXPECTED) & (not scored.all() or bool(_ongoing(platform))))
        value, expected, has_record = 1.0 * (rows["score"] >= 0), rows["finishing"] / 100, rows["record"] >= 1
    agents, versions = rows["agent"].astype(np.intp), rows["version"].astype(np.intp)
    organizations, weights = platform.history.organizations()[agents], falls.weights(agents, has_record)
    return Results(
        measure, rows["time"].copy(), agents, versions, organizations, value.astype(float), expected, weights
    )


def _may_exclude(platform: Platform, context: Context) -> bool:
    return context.policy.quarantine.mode == "evidence" and not platform.paused


def _widened(platform: Platform, fall: Fall, rows: Rows, context: Context) -> Incident | None:
    """The confined incident that this fall belongs to, if it has only taken longer to show on these challenges."""
    history, attempts = platform.history, fall.attempts
    for each in _ongoing(platform) if fall.kind == "platform" else ():
        if each.confined and each.measure == attempts.measure:
            results, known = _results(platform, rows, each.measure), history.versions_of(each)
            since = min(each.since, instant(attempts.time[0]))
            struck = np.union1d(known, fall.struck(attempts.challenge))
            struck = falls.extent(results.between(since.timestamp(), np.inf), struck, context.policy.platform.outage)[0]
            if len(struck) <= _KEPT and falls.began_together(fall, each.since.timestamp(), known, results):
                return replace(each, since=since, challenge_ids=history.challenge_ids(struck.tolist()))
    return None


def _open(
    platform: Platform, fall: Fall, rows: Rows, cause: Cause, context: Context
) -> Generator[Decision, None, Incident]:
    history, attempts, rules = platform.history, fall.attempts, context.policy.platform.outage
    struck, agent = fall.struck(attempts.challenge), int(attempts.agent[0])
    names, since = list(history.agents), instant(attempts.time[0])
    incident = Incident(
        incident_id="",
        alert_id="",
        kind=fall.kind,
        subject={"agent": names[agent], "organization": history.described[agent][0]}.get(fall.kind),
        measure=attempts.measure,
        since=since,
        challenge_ids=history.challenge_ids(struck[:_KEPT].tolist()),
        level=float(attempts.expected[np.isin(attempts.challenge, struck)].mean()),
        attempts="excluded" if fall.removable and _may_exclude(platform, context) else "counted",
    )
    agent_ids = [names[each] for each in fall.struck(attempts.agent).tolist()]
    evidence: dict[str, Any] = {
        "kind": fall.kind,
        "measure": attempts.measure,
        "since": since.isoformat(),
        "challenges": len(struck),
        "challenge_ids": [each for each in incident.challenge_ids if not history.current(each).canary][:_LISTED],
        "agents": len(agent_ids),
        "agent_ids": agent_ids[:_LISTED],
        "attempts": len(attempts),
        "expected": round(100 * float(attempts.expected.mean()), 1),
        "seen": round(100 * float(attempts.value.mean()), 1),
        "log_likelihood_ratio": round(float(attempts.evidence().sum()), 1),
    }
    if attempts.measure == "endings":
        evidence["abandoned"] = int(np.count_nonzero(attempts.value == 0))
    if fall.kind == "agent":
        evidence["new_agent_version"] = _new_version(platform, fall, rows)
    message, remedy = _account(incident, evidence)
    concern = Concern("critical" if fall.kind == "platform" else "high", message)
    owners = rules.agent_owner if fall.kind == "agent" else rules.owner, rules.escalates_to
    causes = [LikelyCause("broken_sandbox", [message], remedy)] if fall.kind == "platform" else []
    onset = Onset(since, min(since, instant(fall.earliest)), max(since, instant(fall.latest)))
    alerts, signal = platform.alerts, _SIGNALS[fall.kind]
    alert = alerts.raised(
        signal, concern, owners, cause.time, context.policy.alerts, evidence, causes, onset, context.batch_time
    ).alert
    about = {"agent": {"agent_id": incident.subject}, "organization": {"organization": incident.subject}}
    incident = replace(incident, incident_id=alert.incident_id, alert_id=alert.alert_id)
    for earlier in _ongoing(platform):
        if _absorbs(platform, incident, earlier):
            yield from _end(
                platform, replace(earlier, until=earlier.since), f"it is part of {incident.incident_id}", cause
            )
    yield from _announce(incident)
    yield AlertChanged("opened", replace(alert, remedy=remedy, **about.get(fall.kind, {})))
    return incident


def _absorbs(platform: Platform, wider: Incident, earlier: Incident) -> bool:
    """Whether an incident that was named before more was known proves to be part of a wider one."""
    if (
        earlier.kind == "platform"
        or wider.kind in ("agent", earlier.kind)
        or abs(earlier.since - wider.since) > _SAME_DAY
    ):
        return False
    return wider.kind == "platform" or platform.history.agents_of(earlier)[0] in platform.history.agents_of(wider)


def _new_version(platform: Platform, fall: Fall, rows: Rows) -> str | None:
    """The version of an agent that first came when its fall began, if there is one."""
    agent = int(fall.attempts.agent[0])
    own, (_, name, code) = rows[rows["agent"] == agent], platform.history.described[agent]
    others, since = own["time"][own["agent_version"] != code], own["time"][own["agent_version"] == code]
    is_new = len(others) and len(since) and abs(since[0] - fall.attempts.time[0]) <= _SAME_DAY.total_seconds()
    return name if is_new else None


def _account(incident: Incident, evidence: dict[str, Any]) -> tuple[str, str]:
    """An incident's message and its remedy."""
    seen, expected = evidence["seen"], evidence["expected"]
    if incident.measure == "scores":
        fell = f"scores average {seen:.0f}, where {expected:.0f} was to be expected"
    else:
        fell = f"{100 - seen:.0f}% of attempts end in an error or are abandoned, where {100 - expected:.0f}% is usual"
    where = f"on {evidence['challenges']} challenges since {incident.since:%Y-%m-%d %H:%M}"
    if incident.kind == "platform":
        return (
            f"The platform is failing: {fell}, {where}. No challenge is to blame. {_EFFECTS[incident.attempts]}",
            "Repair the runner, its sandbox or the judge. Then void the incident's attempts, or release sound ones.",
        )
    lost = ", ".join(evidence["challenge_ids"][:_NAMED]) + (" and more" if evidence["challenges"] > _NAMED else "")
    if incident.kind == "organization":
        return (
            f"The agents of {incident.subject} have fallen together: {fell}, {where}. {_EFFECTS[incident.attempts]}",
            "Check their provider, keys and quota. If the fault was not the agents', void the incident's attempts.",
        )
    version = evidence["new_agent_version"]
    coincides = f"That coincides with its new version, {version}" if version else "It has named no new version"
    return (
        f"{incident.subject} has fallen: {fell}, {where}. It has lost {lost}. {coincides}. Its scores still count.",
        "Roll the agent back, or dismiss the alert to accept its new level."
        if version
        else "Check the agent's model, prompt and scaffold, or dismiss the alert to accept its new level.",
    )


def _announce(incident: Incident) -> Iterator[Decision]:
    """Records an incident, and tells every challenge if it bears on their attempts."""
    yield IncidentChanged(incident)
    if incident.kind == "platform" or incident.attempts != "counted":
        news = incident if incident.confined else replace(incident, challenge_ids=[])
        yield Send("challenge", EVERYONE, IncidentNews(news))


def _follow(platform: Platform, incident: Incident, rows: Rows, cause: Cause, context: Context) -> Decisions:
    """Ends an incident if results have recovered, and otherwise corrects its extent."""
    history, rules, alert = platform.history, context.policy.platform.outage, platform.alerts.by_id[incident.alert_id]
    others = [each for each in platform.incidents.values() if each is not incident and each.kind == "platform"]
    own = rows.compress(history.covered(rows, [incident]) & ~history.covered(rows, others))
    results, struck = _results(platform, own, incident.measure), history.versions_of(incident)
    is_open_ended = incident.kind == "platform" and not incident.confined and len(results)
    extent = falls.extent(results, struck, rules) if is_open_ended else None
    everywhere = len(struck) >= _KEPT or (extent and extent.rest == "fell")
    telling = results if everywhere else results[np.isin(results.challenge, struck)]
    if incident.kind != "platform":  # an agent's record follows it down, so its old level must be kept in mind
        accepted = alert.status == "dismissed"
        telling = results if accepted else falls.at_level(telling, incident.level)
    if len(telling) and falls.has_recovered(telling, rules):
        until = instant(max(falls.end_of(each) for each in (telling, results)))
        yield from _end(platform, replace(incident, until=max(incident.since, until)), "results have recovered", cause)
    elif extent:
        if extent.rest == "sound" and len(extent.struck) <= _KEPT:
            only = history.challenge_ids(extent.struck.tolist())
            yield from _announce(replace(incident, confined=True, challenge_ids=only))
        elif incident.attempts == "counted" and _may_exclude(platform, context) and falls.is_removable(results, rules):
            yield from _restate(platform, replace(incident, attempts="excluded"))


def _restate(platform: Platform, incident: Incident) -> Decisions:
    """Changes what becomes of an incident's attempts, and has its alert say so."""
    alert, before = platform.alerts.by_id[incident.alert_id], platform.incidents[incident.incident_id]
    message = alert.message.removesuffix(_EFFECTS[before.attempts]) + _EFFECTS[incident.attempts]
    yield from _announce(incident)
    yield AlertChanged("raised" if alert.status == "open" else alert.status, replace(alert, message=message, page=None))


def _end(platform: Platform, incident: Incident, note: str, cause: Cause) -> Decisions:
    yield from _announce(incident)
    if (alert := platform.alerts.by_id[incident.alert_id]).live:
        yield platform.alerts.handled(alert, "resolved", max(cause.time, alert.updated), note)


def declare_over(platform: Platform, alert_id: str, cause: Cause) -> Decisions:
    """Ends the incident whose alert an operator has resolved. If it goes on, it is noticed anew."""
    for incident in _ongoing(platform):
        if incident.alert_id == alert_id:
            yield from _announce(replace(incident, until=max(cause.time, platform.clock)))


def decide(platform: Platform, order: IncidentDecided, cause: Cause, context: Context) -> Decisions:
    """Releases or voids an incident's attempts. While it goes on, that holds for those still to come."""
    incident = platform.incidents.get(order.incident_id)
    if incident is None:
        raise Refusal(f"data.incident_id: the platform has no incident {order.incident_id!r}")
    if incident.kind == "agent":
        raise Refusal("an agent's own scores go on counting; to void some, send gauntlet.agent.voided")
    attempts: Any = "released" if order.decision == "release" else "voided"
    if incident.attempts == attempts:
        raise Refusal(f"its attempts are already {attempts}")
    yield from _restate(platform, replace(incident, attempts=attempts, reason=order.reason))
    if (alert := platform.alerts.by_id[incident.alert_id]).status == "open" or (alert.live and attempts == "released"):
        status: Any = "dismissed" if attempts == "released" else "acknowledged"
        yield platform.alerts.handled(alert, status, cause.time, f"{attempts}: {order.reason}", order.actor)


def follow_unsolved(platform: Platform, cause: Cause, context: Context) -> Decisions:
    """Keeps one alert for all the challenges that nobody has ever solved. A closed one waits for more."""
    last = next((each for each in reversed(platform.alerts.by_id.values()) if each.signal == UNSOLVED), None)
    count, told = len(platform.unsolved), last.evidence["challenges"] if last else 0
    if last and last.live and not count:
        yield platform.alerts.handled(last, "resolved", max(cause.time, last.updated), "each has been solved")
    elif count > told or (last and last.live and count != told):
        names = sorted(platform.unsolved)
        which = f"{count} challenges" if count > 1 else "one challenge"
        message = f"Nobody has ever solved {which}: {', '.join(names[:_NAMED])}{' and more' if count > _NAMED else ''}."
        evidence = {"challenges": count, "challenge_ids": names[:_LISTED]}
        if last and last.live:
            yield AlertChanged("raised", replace(last, message=message, evidence=evidence, page=None))
            return
        concern, owners = Concern("medium", message), ("author", "quality_lead")
        onset = Onset(cause.time, cause.time, cause.time)
        alert = platform.alerts.raised(
            UNSOLVED, concern, owners, cause.time, context.policy.alerts, evidence, (), onset, context.batch_time
        ).alert
        remedy = "Run each one's reference solution as a control, to tell the hard ones from the broken ones."
        yield AlertChanged("opened", replace(alert, remedy=remedy))
