"""How well the signals find each planted fault, and how quiet they stay on healthy challenges.

Simulated seasons go through the real processors under the default policy. Ratings are Gauntlet's own.
"""

import argparse
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import mean, median

from domain.challenge.facts import ContaminationRequested
from domain.events import AttemptAbandoned, AttemptScored
from domain.facts import AlertChanged
from domain.journal import Entry
from domain.messages import Address
from domain.views import Alert
from gauntlet import terminal
from gauntlet.simulator import Plan, Season
from gauntlet.simulator.faults import FAULTS
from streams.local import LocalRun

CHALLENGES = 18
ATTEMPTS = 1000  # on each challenge


@dataclass
class Record:
    """What happened to one challenge."""

    ends: list[datetime] = field(default_factory=list)  # of its attempts
    pages: list[Alert] = field(default_factory=list)  # each alert as it first became high or critical
    called_contaminated: bool = False
    quarantined: bool = False


def play(season: Season) -> dict[str, Record]:
    records: defaultdict[str, Record] = defaultdict(Record)

    def note(_: Address, entries: list[Entry]) -> None:
        for fact in (entry.fact for entry in entries):
            if type(fact) is AlertChanged and fact.alert.challenge_id and fact.alert.severity in ("high", "critical"):
                pages = records[fact.alert.challenge_id].pages
                # Simulated agents take no notice of a quarantine, so that alert says nothing here.
                if fact.alert.signal != "start_in_quarantine" and all(
                    page.alert_id != fact.alert.alert_id for page in pages
                ):
                    pages.append(fact.alert)
            elif type(fact) is ContaminationRequested:
                records[fact.challenge_id].called_contaminated = True

    run = LocalRun(journal=note)
    for event in season.events():
        if isinstance(event.data, AttemptScored | AttemptAbandoned):
            records[event.data.challenge_id].ends.append(event.time)
        run.send(event, "")
    for challenge in run.finish().challenges:
        records[challenge.profile.challenge_id].quarantined = bool(challenge.health and challenge.health.quarantines)
    return records


def season_of(seed: int, plant: Sequence[str], agents: int) -> Season:
    return Season(Plan(seed=seed, challenges=CHALLENGES, agents=agents, attempts=CHALLENGES * ATTEMPTS, plant=plant))


@dataclass
class Finding:
    """A fault is caught by the first high or critical alert on its challenge after it began."""

    delay: int | None
    right: bool
    quarantined: bool


def finding(record: Record, root_cause: str, since: datetime) -> Finding:
    page = next((each for each in record.pages if each.updated >= since), None)
    if page is None:
        return Finding(None, False, record.quarantined)
    delay = bisect_right(record.ends, page.updated) - bisect_right(record.ends, since)
    first = page.likely_causes[0].root_cause if page.likely_causes else None
    return Finding(delay, first == root_cause, record.quarantined)


def fault_row(name: str, findings: list[Finding]) -> list[str]:
    delays, n = [each.delay for each in findings if each.delay is not None], len(findings)
    return [
        name,
        str(n),
        f"{len(delays) / n:.0%}",
        f"{median(delays):.0f}" if delays else "",
        f"{mean(delays):.0f}" if delays else "",
        f"{sum(each.right for each in findings) / len(delays):.0%}" if delays else "",
        f"{sum(each.quarantined for each in findings) / n:.0%}",
    ]


def healthy_row(name: str, records: list[Record]) -> list[str]:
    pages = Counter(page.signal for record in records for page in record.pages)
    thousands = sum(len(record.ends) for record in records) / 1000
    return [
        name,
        str(len(records)),
        f"{20 * pages.total() / thousands:.2f}",
        str(sum(record.called_contaminated for record in records)),
        str(sum(record.quarantined for record in records)),
        ", ".join(f"{signal} {count}" for signal, count in pages.most_common()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seasons", type=int, default=8, help="with faults; a quarter as many of each other kind")
    parser.add_argument("--seed", type=int, default=1000, help="of the first season")
    parser.add_argument("--agents", type=int, default=1000, help="the fewer there are, the more often each comes back")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.seasons)
    findings: dict[str, list[Finding]] = {cause: [] for cause in FAULTS}
    healthy: defaultdict[str, list[Record]] = defaultdict(list)
    for seed in seeds:
        records = play(season := season_of(seed, list(FAULTS), options.agents))
        for fault in season.truth.faults:
            findings[fault.root_cause].append(finding(records[fault.challenge_id], fault.root_cause, fault.since))
        healthy["beside the faulty ones"] += [records[name] for name in season.truth.healthy]
    for name, plant in ("agents gain 250 Elo", "improvement"), ("matched by skill", "matchmaking"):
        for seed in seeds[::4]:
            healthy[name] += play(season_of(seed, [plant], options.agents)).values()
    findings["all"] = [each for group in findings.values() for each in group]
    terminal.table(
        "Planted faults",
        ("Fault", ">Planted", ">Caught", ">Median delay", ">Mean", ">First cause right", ">Quarantined"),
        (fault_row(name, group) for name, group in findings.items()),
    )
    terminal.table(
        "Healthy challenges; pages are for every 20 challenges and 1,000 attempts on each",
        ("Setting", ">Number", ">Pages", ">Called leaked", ">Quarantined", "Paged by"),
        (healthy_row(name, spared) for name, spared in healthy.items()),
    )


if __name__ == "__main__":
    main()
