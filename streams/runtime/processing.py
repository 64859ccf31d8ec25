"""One partition of a processor: folds its journal, and turns inbox records into what must be committed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from heapq import merge
from itertools import repeat
from time import time

from aiokafka.structs import ConsumerRecord, TopicPartition
from msgspec import DecodeError

from domain.cloudevents import EARLIEST
from domain.errors import Refusal
from domain.facts import Rejected
from domain.messages import EVERYONE, Continue, Letter, Original, Received, Tick
from domain.processor import digest
from domain.views import Cause
from streams.engine import Output
from streams.kafka.checkpoints import checkpoint_in
from streams.kafka.dead_letters import is_resent
from streams.kafka.letters import encode_letter, pack, unpack
from streams.kafka.reader import Reader, reading
from streams.kafka.topics import origin_of
from streams.runtime.clock import Clock, tick
from streams.runtime.handler import NOT_THE_MESSAGES_FAULT, Handler, fault
from streams.runtime.observer import Delivery, sender_of, since_of
from streams.runtime.policy import PolicyCheck
from streams.runtime.worker_context import OWN_SOURCE, WorkerContext
from streams.state.shard import RecoveringShard
from streams.state.tables import Damaged

log = logging.getLogger(__name__)
_ENCODED_AT_ONCE = 32  # entries. Encoded and freed while they are in the processor's cache, they cost far less.
_MORE_STEPS, _STEPS_WITHIN_S = 3, 0.1
Delivered = tuple[Letter, Delivery]


class Processing(Handler):
    _clock: Clock  # once it has recovered

    def __init__(self, worker: WorkerContext, partition: TopicPartition, wake: Callable[[], None]) -> None:
        super().__init__(worker, partition, wake)
        self._address = worker.topics.inboxes[partition.topic]
        self.replica = worker.replicas.all[self._address, partition.partition]
        self._stopped: set[str] = set()  # subjects whose deadlines throw, until this partition is next recovered
        self._policy = PolicyCheck(worker, partition)
        self._tick: datetime | None = None

    def owning(self) -> AbstractAsyncContextManager[object]:
        return self.replica.lock

    async def recover(self, reader: Reader) -> None:
        if last := await self._catch_up(reader):
            self.checkpoint = checkpoint_in(last)
        self._clock = Clock(self._address, self.checkpoint, datetime.now(UTC))

    def committed(self, journal_offsets: list[int]) -> None:
        if journal := [value or b"" for _, value, _ in self.outbox.journal]:
            self.replica.committed(journal[-1], journal_offsets[-1], sum(map(len, journal)))
        self.replica.ahead = False
        super().committed(journal_offsets)

    def last_progress(self) -> float:
        return self.replica.progressed_at

    def held(self) -> int:
        return self._shard.held

    def wants_tick(self, now: datetime) -> bool:
        """Whether a deadline has passed by the wall clock."""
        return not self._clock.awaits_tick and not self._clock.importing(now) and self._shard.has_due(now)

    def send_tick(self, time: datetime) -> None:
        """Sends a tick through its own inbox, behind the letters that the intake has put there."""
        self._tick, self._clock.awaits_tick = time, True
        self.wake()

    async def decide(self, size: int, handed: list[Delivery], is_behind: bool) -> None:
        """Handles about this many bytes of its inbox, and then the letters that were handed over in memory."""
        now, unreadable = datetime.now(UTC), list[tuple[ConsumerRecord, Exception]]()
        deliveries = list(self._unpacked(self.backlog.take(size), unreadable))
        letters = [(letter, each) for each in deliveries for letter in each.letters]
        # Each sender's letters keep their order. Merged by time, few attempts come late to their agents' ledgers.
        letters += merge(*(zip(each.letters, repeat(each)) for each in handed), key=lambda it: it[0].cause.time)
        deliveries += handed
        if (stale := self._shard.stale) and (refresh := self._clock.refresh(now, stale, is_behind, bool(deliveries))):
            deliveries.append(Delivery([refresh], None, None))
            letters.append((refresh, deliveries[-1]))
            self.wake()
        if deliveries:
            self.replica.ahead, self._shard.context.batch_time = True, now
            try:
                await self._decide([each for each in letters if self._clock.admits(each[0], now)])
            except Damaged as error:
                self.replica.discard(error)
                raise
            self.outbox.deliveries, self.outbox.messages = deliveries, len(letters)
        for record, problem in unreadable:
            origin, reason = origin_of(self.partition, record.offset), fault(problem)
            log.error("The letters in %s cannot be read, and go to the dead letters: %s", origin, reason)
            cause = Cause(OWN_SOURCE, origin, "", now, origin)
            self._shard.reject(EVERYONE, cause, Rejected(reason), Original(record.value))
            self.outbox.add(self._shard.take())
        if self._tick:
            self.outbox.post(tick(self._address, self._tick), only=self.partition.partition)
            self._tick = None
        self.policy_digest = self._policy.check(self._shard)

    def _unpacked(
        self, records: list[ConsumerRecord], unreadable: list[tuple[ConsumerRecord, Exception]]
    ) -> Iterator[Delivery]:
        for record in records:
            try:
                letters = unpack(record.value)
            except (DecodeError, Refusal) as error:
                letters = []
                unreadable.append((record, error))
            yield Delivery(letters, sender_of(record), since_of(record), record.offset, is_resent(record))

    async def _decide(self, letters: list[Delivered]) -> None:
        try:
            await self.worker.scheduler.run(self._handling(letters, _MORE_STEPS))
        except NOT_THE_MESSAGES_FAULT:
            raise
        except Exception as error:
            log.error("A batch of %s threw %r. Its letters are tried again, one at a time", self.name, error)
            await self._decide_singly(letters)

    def _handling(self, letters: list[Delivered], more_steps: int = 0) -> Iterator[None]:
        """While there is time, it takes so many further steps of large work, which spares each a transaction."""
        shard, outbox, steps = self._shard, self.outbox, list[Letter]()

        def collect() -> None:
            output = shard.take()
            if more_steps and Continue in [type(each.message) for each in output.letters]:
                steps.extend(each for each in output.letters if type(each.message) is Continue)
                output.letters = [each for each in output.letters if type(each.message) is not Continue]
            outbox.add(output)

        for letter, delivery in letters:
            (shard.handle_resent if delivery.resent else shard.handle)(letter)
            if len(shard.output.entries) >= _ENCODED_AT_ONCE:
                collect()
            yield
        yield from shard.settling()
        collect()
        if steps and time() < outbox.began + _STEPS_WITHIN_S:
            yield from self._handling([(each, Delivery([], None, None)) for each in steps], more_steps - 1)
        else:
            outbox.add(Output(letters=steps))

    async def _decide_singly(self, letters: list[Delivered]) -> None:
        """Each round recovers first, since a throw spoils the state. It ends, or finds one more culprit."""
        culprits: dict[int, str] = {}
        deadlines: list[tuple[Letter, str, str]] = []
        while True:
            async with reading(self.worker.connection) as reader:
                await self._catch_up(reader)
            self.replica.ahead = True
            self.begin(self.outbox.local)
            for index, (letter, delivery) in enumerate(letters):
                offset = self.backlog.position if delivery.offset is None else delivery.offset
                origin = origin_of(self.partition, offset)
                if index in culprits:
                    self._set_aside(letter, origin, culprits[index])
                elif reason := await self._try(letters[index], origin):
                    if (key := self._shard.failed_deadline) and key not in self._stopped:
                        self._stopped.add(key)
                        deadlines.append((Letter(letter.to, key, letter.cause, Tick()), origin, reason))
                    else:
                        culprits[index] = reason
                    break
            else:
                for deadline in deadlines:
                    self._set_aside(*deadline)
                # A letter from no record has the inbox's position as its origin. This moves it on for the next one.
                self._tick = self._tick or EARLIEST
                return

    async def _try(self, delivered: Delivered, origin: str) -> str | None:
        """Handles one letter, and returns the reason if it throws."""
        try:
            await self.worker.scheduler.run(self._handling([delivered]))
        except NOT_THE_MESSAGES_FAULT:
            raise
        except Exception as error:
            log.exception("A letter in %s threw again, and goes to the dead letters", origin)
            return fault(error)
        return None

    def _set_aside(self, letter: Letter, origin: str, reason: str) -> None:
        """An input is rejected under its own name. Any other letter is dead-lettered as an inbox record."""
        if isinstance(message := letter.message, Received):
            self._shard.reject(letter.key, letter.cause, Rejected(reason, digest(message)), message.original)
        else:
            name = f"{type(message).__name__} for {letter.key or 'everyone'} after {letter.cause.id}"
            cause = Cause(OWN_SOURCE, name, "", letter.cause.time, origin)
            for value in pack(encode_letter(letter)):
                self._shard.reject(EVERYONE, cause, Rejected(reason), Original(value))
        self.outbox.add(self._shard.take())

    async def _catch_up(self, reader: Reader) -> ConsumerRecord | None:
        """Makes the shard what its journal says, and returns the last checkpoint."""
        last = await self.replica.catch_up(reader)
        self._shard.stop_only(self._stopped)
        return last

    @property
    def _shard(self) -> RecoveringShard:
        return self.replica.shard
