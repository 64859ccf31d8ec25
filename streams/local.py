"""Runs the same processors as the Kafka runtime, in one process and deterministically."""

from collections.abc import Callable
from datetime import datetime, timedelta

from domain.cloudevents import EARLIEST, Event
from domain.events import AttemptAbandoned, AttemptErrored, AttemptScored, AttemptStarted, ClockTicked
from domain.journal import Entry
from domain.messages import EVERYONE, Address, AdoptPolicy, AskIfElsewhere, Letter, NextStep
from domain.policy import Policy
from domain.views import Cause
from projections.report import Report
from streams.system import System
from streams.topology import route

BATCH = 500  # inputs between two settlements
# A batch also ends before it spans this much time, if it has this many inputs: the platform judges at its end.
_LONGEST_BATCH, _FEWEST_INPUTS = timedelta(hours=12), 20
_INPUTS_PER_RATING = 20  # with no journal, nobody sees ratings before the end, so they are settled less often
_NOTABLE = (AskIfElsewhere, NextStep)
_OF_ATTEMPTS = frozenset({AttemptStarted, AttemptScored, AttemptAbandoned, AttemptErrored})


class LocalRun(System):
    """`send` each event, then `finish`. A challenge has had all its letters before it takes its next attempt.

    Each processor can so take several letters in a row, which is faster. A question waits until that run ends.

    `journal` is called with each processor's entries as they are settled; without it they are not kept.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        ticket_secret: bytes | None = None,
        journal: Callable[[Address, list[Entry]], None] | None = None,
        batch: int = BATCH,
    ) -> None:
        super().__init__(ticket_secret)
        self.latest: datetime = EARLIEST
        self._journal, self._batch = journal, batch
        self._unsettled = self._unrated = 0  # inputs since the last settlement, and since the agents' last
        self._began = EARLIEST  # the latest time when this batch had its first input
        self._by_time = True
        self._letters: list[Letter] = []
        self._waiting: set[str] = set()  # the challenges that have an input among those
        for shard in self.shards.values():
            shard.output.letters = self._letters
        if policy:
            self.adopt(policy)

    def adopt(self, policy: Policy) -> None:
        self._by_time = policy.quarantine.mode != "threshold"  # that mode's calibrations keep their fixed batches
        cause = Cause("gauntlet", "policy", "gauntlet.policy.adopted", self.latest)
        self._letters += [Letter(name, EVERYONE, cause, AdoptPolicy(policy.as_dict())) for name in self.shards]
        self.settle()

    def send(self, event: Event, origin: str, resent: bool = False) -> None:
        if event.time > self.latest:
            self.latest = event.time
            if self._unsettled >= _FEWEST_INPUTS and self._by_time and event.time - self._began >= _LONGEST_BATCH:
                self._end_batch()
        if type(event.data) is ClockTicked:  # it says that nothing is on its way, so nothing may be
            self.settle()
            self._letters += route(event, origin)
            self.settle()
            return
        (letter,) = route(event, origin, None, resent)
        can_wait = self._by_time and type(event.data) in _OF_ATTEMPTS
        if (letter.key in self._waiting or not can_wait) and self._deliver():
            self._end_batch()
        self._letters.append(letter)
        self._waiting.add(letter.key)
        if not self._unsettled:
            self._began = self.latest
        self._unsettled += 1
        if (not can_wait and self._deliver()) or self._unsettled >= self._batch:
            self._end_batch()

    def _end_batch(self) -> None:
        self._deliver()
        agents, self._unrated = self.shards["agent"], self._unrated + self._unsettled
        self.settle(bool(self._journal or agents.postponed) or self._unrated >= _INPUTS_PER_RATING * agents.touched)

    def settle(self, ratings: bool = True) -> None:
        """Ends the batch, as a commit does, and goes on until no letter is left."""
        self._unsettled, self._unrated = 0, 0 if ratings else self._unrated
        shards = [shard for name, shard in self.shards.items() if ratings or name != "agent"]
        while any(shard.unsettled for shard in shards) or self._letters:
            for shard in shards:
                self._deliver()
                shard.settle()
        for name, shard in self.shards.items():
            entries = shard.take().entries
            shard.output.letters = self._letters
            self.count(entries)
            if self._journal and entries:
                self._journal(name, entries)

    def tick(self, time: datetime) -> None:
        """Passes the deadlines up to this time, and assesses whatever has changed."""
        self.settle()
        self._letters += route(Event("gauntlet", f"tick-{time.isoformat()}", time, ClockTicked()), "")
        self.settle()

    def finish(self) -> Report:
        self.tick(self.latest)
        if any(shard.stale for shard in self.shards.values()):  # the tick's own letters changed something
            self.tick(self.latest)
        return self.report()

    def _deliver(self) -> bool:
        """Delivers every letter, and those that follow from them. Says whether one waits for the batch to end."""
        waiting = stepped = False
        for letter in self._letters:
            self.shards[letter.to].handle(letter)
            if isinstance(message := letter.message, _NOTABLE):
                # In threshold mode only a question about a line decides anything.
                waiting |= type(message) is AskIfElsewhere and (self._by_time or not message.moments)
                stepped = True
        self._letters.clear()
        self._waiting.clear()
        return waiting or (stepped and any(shard.postponed for shard in self.shards.values()))
