"""This worker's copy of each processor partition's state, which follows the journal as a store follows its changelog.

The partition's owner decides on it. On any other worker it is a standby, so that a takeover reads only a tail.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from aiokafka.errors import KafkaError
from aiokafka.structs import ConsumerRecord, TopicPartition

from domain.errors import UserError
from domain.messages import Address
from streams.engine import Shard
from streams.kafka.checkpoints import is_checkpoint
from streams.kafka.clients import Unreachable
from streams.kafka.connection import Connection
from streams.kafka.journals import entry_in
from streams.kafka.reader import Reader, reading, records_lost
from streams.kafka.topics import ADDRESSES, Topics, origin_of
from streams.runtime.flow_control import Scheduler
from streams.state.store import Mark, Store
from streams.state.tables import Damaged, Tables

S = TypeVar("S", bound=Shard[Any])
log = logging.getLogger(__name__)
_REST = 30  # times as long as a save took, before the next one that memory does not call for
_FOR_SUBJECTS = 0.6  # of the cache. The rest is for what is new, so that saves are far apart.
_RETRY_S = 30  # after a save has failed
_FOLLOW_EVERY_S = 2
_IN_MEMORY = 2  # bytes of state for each byte of journal, at most


class Limits(NamedTuple):
    cache_bytes: int  # for all of a worker's partitions
    save_after_bytes: int = 0  # of one journal partition. With 0, only a full cache or a stop brings a save.


class Replica(Generic[S]):
    """Whoever holds `lock` may use it, and calls `catch_up` first."""

    shard: S
    _store: Store

    def __init__(self, replicas: "Replicas[S]", address: Address, number: int) -> None:
        self.journal = TopicPartition(replicas.topics.journal(address), number)
        self.lock = asyncio.Lock()
        self.ahead = True  # the shard may hold what the journal does not, so it must be read from the store again
        self.position = self.unsaved = 0  # in the journal: the next offset, and the bytes since the last save
        self.folded = 0  # bytes, in all
        self.progressed_at = self.retry_at = 0.0
        self._failure: str | None = None  # why the last save failed
        self._replicas, self._address, self.name = replicas, address, f"{self.journal.topic}:{number}"
        self._path = replicas.folder and replicas.folder / f"{address}-{number}.sqlite"
        self._tables: Tables | None = None
        self._mark: Mark | None = None  # the last checkpoint that the shard holds
        self._at_mark = False  # and it holds nothing after that

    @property
    def problem(self) -> str | None:
        return self._failure or (None if self._path else "its store is in memory, for want of a folder")

    @property
    def cached_bytes(self) -> int:
        return _IN_MEMORY * self.unsaved + (self._store.cached_bytes if self._tables else 0)

    async def catch_up(self, reader: Reader) -> ConsumerRecord | None:
        """Folds the journal's tail, or all of it if the store cannot be trusted. Returns the last checkpoint."""
        try:
            return await self._catch_up(reader)
        except Damaged as error:
            self.discard(error)
            return await self._catch_up(reader)

    def committed(self, checkpoint: bytes, offset: int, size: int) -> None:
        """The owner's batch is in the journal: so many bytes, ending with this checkpoint."""
        self.position, self._mark, self._at_mark = offset + 1, Mark(offset, _digest(checkpoint)), True
        self.unsaved += size

    def discard(self, reason: object) -> None:
        log.warning("The store of %s is rebuilt from its journal: %s", self.name, reason)
        self.close()
        try:
            for suffix in ("-wal", "") if self._path else ():
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        except OSError as error:
            self._leave_the_disk(error)

    def free(self, share: float) -> None:
        """Drops saved subjects from memory, until this share of what its store caches is left."""
        if self._tables:
            self._store.free(int(share * self._store.cached_bytes))

    def close(self) -> None:
        if self._tables:
            self._tables.db.close()
        self._tables, self.ahead, self.unsaved = None, True, 0

    async def save(self) -> None:
        """A save that fails, as on a full disk, loses nothing: what is unsaved stays in memory."""
        if self.ahead or monotonic() < self.retry_at or not (self._tables and self._mark and self._at_mark):
            return
        began, tables = monotonic(), self._tables
        try:
            with closing(self._store.saving(self._mark)) as steps:
                await self._run(steps)
            self.unsaved, self._failure = 0, None
            self._replicas.make_room()
            await asyncio.to_thread(tables.flush)
        except sqlite3.OperationalError as error:
            self._failure, self.retry_at = f"its store cannot be saved: {error}", monotonic() + _RETRY_S
            log.warning("The store of %s cannot be saved, so memory grows until it can: %s", self.name, error)
        except sqlite3.Error as error:
            raise Damaged(str(error)) from error
        else:
            log.info("Saved the store of %s in %.2f s", self.name, monotonic() - began)

    async def prepare(self) -> None:
        """Builds the caches that an owner would, for the subjects that have changed."""
        shard = self.shard
        await self._run(
            step for each in shard.subjects.values() for step in shard.processor.prepare(each, shard.context)
        )

    async def _catch_up(self, reader: Reader) -> ConsumerRecord | None:
        if self.ahead:
            self._open()
        journal = self.journal
        (first,), (end,) = [(await ask([journal])).values() for ask in (reader.beginnings, reader.marks)]
        if first:  # a store would hide that, until it was lost too
            raise records_lost(journal, 0)
        last = await self._marked(reader, self._mark, end) if self._mark else None
        async for (span,) in reader.read({journal: self.position}, {journal: end}):
            run: list[ConsumerRecord] = []
            for record in span.records:
                run.append(record)
                if is_checkpoint(record):
                    await self._run(map(self._fold, run))
                    last, run = record, []
                    if self._replicas.crowded_by(self):
                        await self.save()
            await self._run(map(self._fold, run))
            self.position = span.position
        return last

    def _open(self) -> None:
        self.close()
        self.shard = self._replicas.new_shard(self._address)
        try:
            self._tables = tables = Tables(self._path)
        except sqlite3.OperationalError as error:
            self._leave_the_disk(error)
            self._tables = tables = Tables(None)
        except sqlite3.Error as error:
            raise Damaged(str(error)) from error
        try:
            self._store = Store(tables, self.shard)
        except Damaged:
            self.close()
            raise
        self._mark, self._at_mark, self.unsaved, self.ahead = self._store.mark, True, 0, False
        self.position = self._mark.offset + 1 if self._mark else 0
        if self._mark:
            log.info("%s goes on from its store, at offset %d", self.name, self._mark.offset)

    def _leave_the_disk(self, error: Exception) -> None:
        log.warning("The store of %s is kept in memory, since %s cannot be used: %s", self.name, self._path, error)
        self._path = None

    async def _marked(self, reader: Reader, mark: Mark, end: int) -> ConsumerRecord:
        """After a power cut or a restored backup, a store may hold entries that its journal does not."""
        found = reader.read({self.journal: mark.offset}, {self.journal: min(mark.offset + 1, end)})
        for record in [record async for (span,) in found for record in span.records]:
            if _digest(record.value) == mark.digest:
                return record
        raise Damaged(f"it ends with a checkpoint that is not at {origin_of(self.journal, mark.offset)}")

    def _fold(self, record: ConsumerRecord) -> None:
        if is_checkpoint(record):
            self.committed(record.value, record.offset, 0)
        else:
            entry, self.ahead = entry_in(record), True  # it stays so if the fold throws
            self.shard.fold(entry)
            self.position, self.ahead, self._at_mark = record.offset + 1, False, False
            self.unsaved += len(record.value)
            self.folded += len(record.value)

    async def _run(self, steps: Iterator[object]) -> None:
        await self._replicas.scheduler.run(steps, self._note_progress)

    def _note_progress(self) -> None:
        self.progressed_at = monotonic()


def _digest(checkpoint: bytes) -> bytes:
    return sha256(checkpoint).digest()[:16]


class Replicas(Generic[S]):
    """One for every partition of every processor. They share one cache. With no folder, their stores are in memory."""

    def __init__(
        self,
        connection: Connection,
        folder: Path | None,
        limits: Limits,
        new_shard: Callable[[Address], S],
        scheduler: Scheduler,
    ) -> None:
        self.topics, self.folder, self.limits = Topics(connection), folder, limits
        self.new_shard, self.scheduler, self._connection = new_shard, scheduler, connection
        self._rested_at = 0.0
        self.all = {
            (address, number): Replica(self, address, number)
            for address in ADDRESSES
            for number in range(self.topics.partitions(address))
        }

    async def save_those_due(self, held: list[Replica[S]], is_idle: bool = False) -> None:
        """Saves those of these that crowd the cache, and now and then the one with the longest unsaved tail.

        A save holds up the whole worker, so an idle one does not wait: an import leaves long tails behind.
        """
        if is_idle:
            self._rested_at = 0
        after = self.limits.save_after_bytes
        for replica in sorted(held, key=lambda each: -each.unsaved):
            began = monotonic()
            if (began >= self._rested_at and 0 < after <= replica.unsaved) or self.crowded_by(replica):
                try:
                    await replica.save()
                except Damaged as error:
                    replica.discard(error)
                    raise
                self._rested_at = began + _REST * (monotonic() - began) * (not replica.unsaved)

    def make_room(self) -> None:
        """Where saved subjects fill most of the cache, each store drops the same share of its own."""
        saved = sum(each.cached_bytes - _IN_MEMORY * each.unsaved for each in self.all.values())
        if saved > (most := _FOR_SUBJECTS * self.limits.cache_bytes):
            for replica in self.all.values():
                replica.free(most / saved)

    def problem(self) -> str | None:
        return next((f"{each.name}: {each.problem}" for each in self.all.values() if each.problem), None)

    def crowded_by(self, replica: Replica[S]) -> bool:
        """Whether the cache is full, and this one has about the most of it.

        So the stores are saved in turn, each when it is large, and not all at once when they are half that.
        """
        sizes = [each.cached_bytes for each in self.all.values()]
        return sum(sizes) > self.limits.cache_bytes and replica.cached_bytes >= 0.75 * max(sizes)

    async def follow(self, may_follow: Callable[[], bool]) -> NoReturn:
        """Keeps up with the journals of the partitions that other workers own."""
        while True:
            await asyncio.sleep(_FOLLOW_EVERY_S)
            try:
                if may_follow() and self._standbys():
                    await self._follow_while(may_follow)
            except (KafkaError, Unreachable, UserError) as error:
                log.warning("The standby copies wait: %s", error)
                await asyncio.sleep(_RETRY_S)

    async def close(self) -> None:
        """Saves what can be saved, so that the next start has no tail to fold."""
        for replica in self.all.values():
            async with replica.lock:
                try:
                    if replica.unsaved:
                        replica.retry_at = 0
                        await replica.save()
                except Damaged as error:
                    replica.discard(error)
                replica.close()

    def _standbys(self) -> list[Replica[S]]:
        return [each for each in self.all.values() if not each.lock.locked()]

    async def _follow_while(self, may_follow: Callable[[], bool]) -> None:
        async with reading(self._connection) as reader:
            while may_follow() and (standbys := self._standbys()):
                ends = await reader.marks(each.journal for each in standbys)
                for replica in standbys:
                    if may_follow() and not replica.lock.locked():
                        await self._update(replica, reader, ends[replica.journal])
                await asyncio.sleep(_FOLLOW_EVERY_S)

    async def _update(self, replica: Replica[S], reader: Reader, end: int) -> None:
        async with replica.lock:
            try:
                if replica.ahead or replica.position < end:
                    await replica.catch_up(reader)
                    await replica.prepare()
                await self.save_those_due([replica])
            except Damaged as error:
                replica.discard(error)
