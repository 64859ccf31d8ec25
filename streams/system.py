"""One shard of each processor in a single process, and the report on what they hold.

`analyze` decides on these shards, and a replay of the past folds journals into them, so both give the one report.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from domain.audit.costs import costs_of
from domain.audit.results import groups_in
from domain.facts import Accepted, Duplicate, Rejected
from domain.journal import Entry
from domain.messages import Address
from domain.vocabulary import Outcome
from projections.report import ChallengeReport, Rejection, Report, assemble
from projections.trials import TrialLog, errors_in
from streams.engine import Shard
from streams.topology import PROCESSORS


class System:
    def __init__(self, ticket_secret: bytes | None = None) -> None:
        self.shards: dict[Address, Shard[Any]] = {name: Shard(each, ticket_secret) for name, each in PROCESSORS.items()}
        self._outcomes: Counter[Outcome] = Counter()
        self._rejected: list[Rejection] = []
        self.log = TrialLog()

    def count(self, entries: Sequence[Entry]) -> None:
        """Counts the receipts among these. The shards remember only which events they have seen."""
        self.log.add(entries)
        kinds = Counter([type(each.fact) for each in entries])
        self._outcomes["applied"] += sum(count for kind, count in kinds.items() if issubclass(kind, Accepted))
        self._outcomes["duplicate"] += kinds[Duplicate]
        for each in entries if kinds[Rejected] else ():
            if type(each.fact) is Rejected:
                self.refuse(each.cause.origin, each.fact.reason)

    def refuse(self, origin: str, reason: str) -> None:
        """Counts an input that was rejected, or could not be read."""
        self._outcomes["rejected"] += 1
        self._rejected.append(Rejection(origin, reason))

    def report(self) -> Report:
        subjects = {name: list(shard.subjects.values()) for name, shard in self.shards.items()}
        challenges = [each for each in subjects["challenge"] if each.published]
        pending = sum(len(subject.receipts.held) for group in subjects.values() for subject in group)
        return assemble(
            {**self._outcomes, "pending": pending},
            self._rejected,
            (agent.published for agent in subjects["agent"] if agent.published),
            (ChallengeReport(each.profile, each.health, each.matchmaking, each.rotation) for each in challenges),
            (alert for each in challenges + subjects["platform"] for alert in each.alerts.by_id.values()),
            (flag for each in challenges for flag in each.conduct.flags.values()),
            errors_in(trials := self.log.trials(), kinds=False),
            groups_in(trials),
            costs_of(trials, self.shards["challenge"].context.policy.attempts.solved_above),
        )
