"""The report as it stood at one moment of event time: recorded decisions up to then, and what they add up to."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from domain.agent.decide import rating_of
from domain.agent.facts import DisqualificationSet, GamingNoted, LedgerPosted
from domain.challenge import facts, matchmaking
from domain.challenge.facts import AlertRearmed, HealthAssessed
from domain.challenge.health import judge
from domain.challenge.standing import restate_now
from domain.challenge.state import Challenge
from domain.facts import (
    AlertChanged,
    Applied,
    Duplicate,
    Fact,
    Held,
    IncidentChanged,
    PolicyAdopted,
    Rejected,
    RunVoidSet,
)
from domain.journal import AnyFact, Entry
from domain.messages import EVERYONE
from domain.processor import Context, Decisions
from domain.views import Cause
from projections.readmodels.queries import in_order_of_origin
from projections.report import Report
from streams.engine import Shard
from streams.kafka.connection import Connection
from streams.kafka.journals import open_journals
from streams.kafka.topics import Stage
from streams.replay.bulk import Progress
from streams.system import System


async def report_as_of(connection: Connection, until: datetime, progress: Progress) -> Report:
    """Reads Kafka alone, and writes nothing."""
    past, positions = Past(until), {}
    async with open_journals(connection) as journals:
        marks = await journals.marks()
        async for chunks in journals.read({}, marks):
            for chunk in chunks:
                past.see(chunk.stage, chunk.partition, chunk.entries)
                positions[chunk.stage, chunk.partition] = chunk.position
            progress(sum(positions.values()), sum(marks.values()))
    return past.report()


class Past(System):
    """Folds the entries whose causes are no later than the moment."""

    def __init__(self, until: datetime) -> None:
        super().__init__()
        self._until = until
        self._challenges: dict[str, PastChallenge] = {}
        # A policy is dated by the wall clock, even for old events. So it counts if they were decided under it.
        self._adopted: dict[int, Entry] = {}  # the latest in each partition of the challenge journal
        self._in_force: dict[int, Entry] = {}

    def see(self, stage: Stage, partition: int, entries: list[Entry]) -> None:
        self.count([each for each in entries if each.cause.time <= self._until])
        for entry in entries:
            then = entry.cause.time <= self._until
            if stage == "challenge":
                self._see_challenge(partition, entry, then)
            elif stage != "intake" and then and entry.key != EVERYONE and isinstance(entry.fact, _IN_ANY_ORDER):
                self.shards[stage].fold(entry)

    def report(self) -> Report:
        challenges, agents = self.shards["challenge"], self.shards["agent"]
        if latest := max(self._in_force.values(), key=lambda each: each.cause.time, default=None):
            challenges.fold(latest)
        context, cause = challenges.context, Cause("gauntlet", "replay", "gauntlet.replay", self._until)
        context.disqualified = frozenset(key for key, agent in agents.subjects.items() if agent.disqualified)
        for each in self._challenges.values():
            each.finish(context, cause)
            for attempt in each.state.attempts:  # ledgers follow from the attempts as they stood then
                if attempt.standing and not attempt.control:
                    agents.fold(Entry(attempt.agent_id, 0, cause, LedgerPosted(attempt.standing)))
                    self.log.restate(attempt.standing)
        for agent in agents.subjects.values():
            agent.published = rating_of(agent, context.policy.ratings)
        self._rejected = in_order_of_origin(self._rejected)
        return super().report()

    def _see_challenge(self, partition: int, entry: Entry, then: bool) -> None:
        if entry.key != EVERYONE:
            if entry.key not in self._challenges:
                self._challenges[entry.key] = PastChallenge(self.shards["challenge"], entry.key)
            self._challenges[entry.key].see(entry, then)
        elif isinstance(entry.fact, PolicyAdopted):
            self._adopted[partition] = entry
        elif then and isinstance(entry.fact, IncidentChanged | RunVoidSet):
            self.shards["challenge"].fold(entry)
        if then and partition in self._adopted:
            self._in_force[partition] = self._adopted[partition]


_RECEIPTS = (Duplicate, Held, Rejected)
# All that the report needs of other journals:
_IN_ANY_ORDER = (*_RECEIPTS, Applied, AlertChanged, DisqualificationSet, GamingNoted)
_VIEWS = (HealthAssessed, facts.MatchmakingChanged, facts.RotationChanged)


class PastChallenge:
    """One challenge as it stood at the moment, though its events may have arrived in any order."""

    def __init__(self, shard: Shard[Challenge], key: str) -> None:
        self._shard, self.state = shard, shard.subject(key)
        self._existed = False
        self._overtaken = False  # a fact from after the moment has been passed over
        self._disordered = False  # and one from before it came later, so was decided in the other's light

    def see(self, entry: Entry, then: bool) -> None:
        """`then` says whether the entry's cause is no later than the moment."""
        fact = entry.fact
        if isinstance(fact, _RECEIPTS):
            if then:
                self._shard.fold(entry)
            return
        self._existed |= then
        # Attempts can be dated before their challenge's publication, and still need a challenge to belong to.
        if self.state.health is None and isinstance(fact, facts.ChallengeDescribed | HealthAssessed):
            self._shard.fold(entry)
        elif not then:
            self._overtaken = True
        elif not (self._overtaken and isinstance(fact, _VIEWS)) and self._applies(fact):
            self._disordered |= self._overtaken
            self._shard.fold(entry)

    def finish(self, context: Context, cause: Cause) -> None:
        """Keeps the recorded views, if they are of this moment. Otherwise it measures them, and acts on none."""
        state = self.state
        state.published &= self._existed
        if not (state.published and state.health):
            return
        if self._disordered:
            self._fold(restate_now(state, state.attempts, context), cause)  # under the voids of then
        lagging = (state.health.state, state.health.quarantines) != (state.state, state.quarantines)
        if self._disordered or state.stale or lagging or not (state.matchmaking and state.rotation):
            state.health = judge(state, context).health(cause.time)
            self._fold(matchmaking.update(state, context), cause)

    def _applies(self, fact: AnyFact) -> bool:
        """Not if it is about something that had yet to happen."""
        state = self.state
        match fact:
            case facts.PriorRecorded():
                return fact.attempt_id in state.attempts.orders
            case facts.AttemptReassigned():
                return fact.attempt_id in state.attempts
            case facts.AttemptRestated(standing):
                attempt = state.attempts.get(standing.attempt_id)
                return attempt is not None and attempt.phase != "open" and attempt.time == standing.time
            case facts.RescoreRecorded(rescore):
                return rescore.attempt_id in state.attempts and state.attempts[rescore.attempt_id].phase == "scored"
            case facts.LifecycleMoved():
                return fact.before == state.state
            case facts.QuarantineAmended(quarantine):
                return bool(state.quarantines) and state.quarantines[-1].time == quarantine.time
            case AlertRearmed():
                return fact.signal in state.alerts.muted
        return True

    def _fold(self, decisions: Decisions, cause: Cause) -> None:
        decided: Iterable[Any] = (each for each in decisions if isinstance(each, Fact))
        for each in decided:
            self._shard.fold(Entry(self.state.key, self.state.sequence, cause, each))
