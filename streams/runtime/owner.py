"""Works on all of a worker's partitions, one transaction at a time. Every guarantee rests on the order of its steps."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from time import monotonic

from aiokafka import AIOKafkaProducer
from aiokafka.structs import TopicPartition

from streams.kafka.checkpoints import resume_at
from streams.kafka.claims import claiming
from streams.kafka.clients import Record, deliver
from streams.kafka.reader import Offsets, reading
from streams.runtime.flow_control import Backlog
from streams.runtime.handler import Handler
from streams.runtime.intake import Intake, take_in
from streams.runtime.observer import Delivery
from streams.runtime.processing import Processing
from streams.runtime.worker_context import WorkerContext

# The order of deciding in a transaction. A letter to a later stage on the same worker is handed over in memory.
STAGES = ("intake", "challenge", "template", "agent", "platform")
BATCH_BYTES = 2_000_000  # from all inputs together. Each inbox may add a quarter of it.
COMMIT_INTERVAL_S = 0.1  # the least time from the start of one transaction to the next
IDLE_S = 3
STOP_TIMEOUT_S = 5
log = logging.getLogger(__name__)
ReadFrom = Callable[[TopicPartition, int | None], None]


class TransactionInDoubt(Exception):
    """A transaction failed, or nobody knows whether it did. Only the journals can say."""


class Owner:
    """Runs once, for one assignment. After any error, its producer and what was not committed go with it."""

    def __init__(
        self, worker: WorkerContext, partitions: Collection[TopicPartition], read_from: ReadFrom, failures: int = 0
    ) -> None:
        self._worker, self._read_from = worker, read_from
        self._woken, self._working = asyncio.Event(), asyncio.Lock()
        self.handlers: dict[TopicPartition, Handler] = {
            each: (Intake if stage == "intake" else Processing)(worker, each, self._woken.set)
            for stage in STAGES
            for each in sorted(partitions)
            if worker.topics.stage_of(each) == stage
        }
        # Letters that are handed over must not overtake their senders' earlier ones, which lie below these offsets.
        self._earlier_letters: Offsets = dict.fromkeys(partitions, 0)
        self._stepping: list[Handler] = []  # those that left large work to go on in the next transaction
        # In case it was a batch's size that made the earlier owners time out. It grows back with each commit.
        self._batch_bytes = max(BATCH_BYTES >> 2 * failures, 1)

    async def run(self, stop: asyncio.Event) -> None:
        """Works until `stop` is set, and lets a transaction end: an open one holds up its topics' readers."""
        try:
            async with asyncio.TaskGroup() as tasks:
                working = tasks.create_task(self._work())
                await stop.wait()
                try:
                    await asyncio.wait_for(self._working.acquire(), STOP_TIMEOUT_S)
                except TimeoutError:
                    log.warning("A transaction did not end in time. The next owner will abort or complete it")
                working.cancel()
        except ExceptionGroup as failures:
            raise first_in(failures) from first_in(failures).__cause__
        finally:
            for partition, handler in self.handlers.items():
                self._read_from(partition, None)
                self._worker.observer.lagging(handler.stage, partition, None)

    async def _work(self) -> None:
        began, worker = monotonic(), self._worker
        # 1. Fence. The open transactions of earlier owners are aborted, and they can never commit again.
        async with claiming(worker.connection, self.handlers, worker.written) as producer, asyncio.TaskGroup() as tasks:
            for handler in self.handlers.values():
                tasks.create_task(self._hold(handler, began))
            while True:
                began = monotonic()
                self._woken.clear()
                async with self._working:
                    was_busy = await self._transact(producer)
                await asyncio.sleep(began + COMMIT_INTERVAL_S - monotonic())
                await self._await_next_step()
                with suppress(TimeoutError):
                    async with asyncio.timeout(1 if was_busy else IDLE_S):
                        await self._woken.wait()

    async def _await_next_step(self) -> None:
        """A large correction's next step is on its way back. A transaction without it would cost it a whole turn."""
        until = monotonic() + COMMIT_INTERVAL_S
        while self._stepping and not all(each.backlog.bytes for each in self._stepping) and monotonic() < until:
            await asyncio.sleep(0.002)

    async def _hold(self, handler: Handler, began: float) -> None:
        """Recovers one partition, and keeps its state from the standby copies for as long as this owner runs."""
        worker, partition = self._worker, handler.partition
        async with handler.owning():
            async with reading(worker.connection) as reader:
                # 2. Only now read the journal, from its store on: nobody else can add to it. It ends in the checkpoint.
                await handler.recover(reader)
                key = worker.heartbeat_key(partition)
                position, mark = await resume_at(reader, worker.topics, handler.checkpoint, key)
                if handler.stage != "intake":
                    self._note_letters(await reader.last_offsets({partition: position}, {partition: mark}))
            worker.observer.recovered(handler.stage, partition, monotonic() - began, handler.held)
            # 3. Read from the checkpoint, whatever the group's offsets say.
            handler.backlog = Backlog(position, mark, partial(self._read_from, partition), handler.wake)
            handler.recovered = True
            handler.wake()
            await asyncio.Event().wait()

    async def _transact(self, producer: AIOKafkaProducer) -> bool:
        """Decides and commits one batch. Returns whether there was anything to decide."""
        ready = [each for each in self.handlers.values() if each.recovered]
        # 4. Decide, before any transaction is open. The state is now ahead of the journals.
        await self._decide(ready)
        was_busy = any(each.outbox for each in ready)
        # 5. Add each partition's checkpoint, after its entries in the same journal partition.
        records: defaultdict[TopicPartition, list[Record]] = defaultdict(list)
        for handler in ready:
            handler.end()
            for partition, some in handler.outbox.records().items() if handler.outbox else ():
                records[partition] += some
        offsets = await self._commit(producer, records) if records else {}
        unready = self.handlers.keys() - {each.partition for each in ready}
        self._note_letters({each: offsets[each][-1] for each in unready & offsets.keys()})
        self._stepping = [each for each in ready if each.outbox.steps]
        for handler in ready:
            handler.committed(offsets.get(self._worker.topics.journal_of(handler.partition), []))
        self._batch_bytes = min((1 + was_busy) * self._batch_bytes, BATCH_BYTES)
        # 9. Only now may a store be written, together with its checkpoint's offset. It is never ahead of the journal.
        replicas = [each.replica for each in ready if isinstance(each, Processing)]
        await self._worker.replicas.save_those_due(replicas, is_idle=not was_busy)
        return was_busy

    async def _decide(self, ready: list[Handler]) -> None:
        """A stage waits while a later one has yet to take the letters that were sent to it through Kafka."""
        behind = (each for each in ready if each.backlog.position < self._earlier_letters[each.partition])
        first = max((STAGES.index(each.stage) for each in behind), default=0)
        inbox_bytes = self._batch_bytes // 4 + 1
        is_behind = bool(self._stepping) or any(each.backlog.is_bulk for each in ready)
        is_crowded = any(each.stage != "intake" and each.backlog.is_bulk for each in ready)
        handed: defaultdict[TopicPartition, list[Delivery]] = defaultdict(list)
        for rank, stage in enumerate(STAGES):
            handlers = [each for each in ready if each.stage == stage]
            later = {each.partition for each in ready if each.stage in STAGES[rank + 1 :]}
            for handler in handlers:
                handler.begin(later)
                if rank < first:
                    handler.advanced_at = monotonic()  # the partition that it waits for reports any stall
                    handler.wake()
                elif isinstance(handler, Processing):
                    await handler.decide(inbox_bytes, handed.pop(handler.partition, []), is_behind)
            if stage == "intake" and not first:
                inputs = [each for each in handlers if isinstance(each, Intake)]
                await take_in(inputs, inbox_bytes if is_crowded else self._batch_bytes)
            for handler in handlers:
                for inbox, letters in handler.outbox.local_letters.items():
                    handed[inbox].append(handler.outbox.delivery(letters))

    async def _commit(
        self, producer: AIOKafkaProducer, records: dict[TopicPartition, list[Record]]
    ) -> dict[TopicPartition, list[int]]:
        """Returns the records' offsets. Nothing else computes meanwhile, so a busy worker still commits in time."""
        timeout_s = self._worker.connection.transaction_timeout_ms / 1000
        try:
            async with self._worker.scheduler.turn, asyncio.timeout(timeout_s):
                # 6. Write entries, letters, feeds, dead letters and checkpoints in one transaction.
                await producer.begin_transaction()
                # 7. Await every delivery: aiokafka would commit happily after a failed send.
                offsets = await deliver(producer, records)
                # 8. Commit. All of it becomes visible, or none.
                await producer.commit_transaction()
        except Exception as error:  # not only KafkaError: a producer that has been fenced fails an assertion
            raise TransactionInDoubt(repr(error)) from error
        return offsets

    def _note_letters(self, last_offsets: Offsets) -> None:
        for inbox, offset in last_offsets.items():
            self._earlier_letters[inbox] = max(self._earlier_letters[inbox], offset + 1)


def first_in(group: ExceptionGroup[Exception]) -> Exception:
    first = group.exceptions[0]
    return first_in(first) if isinstance(first, ExceptionGroup) else first
