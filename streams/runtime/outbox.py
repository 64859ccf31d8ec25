"""What one partition adds to a transaction, encoded and addressed."""

from collections import Counter, defaultdict
from collections.abc import Collection
from time import time

from aiokafka.structs import TopicPartition

from domain.journal import Entry
from domain.messages import DeadLetter, Letter, NextStep
from integrations.feeds import HEADERS, publications
from streams.engine import Output
from streams.journal import encode_entry
from streams.kafka.checkpoints import Checkpoint, encode_checkpoint
from streams.kafka.clients import Record
from streams.kafka.dead_letters import as_record
from streams.kafka.letters import encode_letter, pack, partitions_for
from streams.kafka.topics import MAX_RECORD_BYTES, partition_of
from streams.runtime.observer import INTAKE, NOTABLE, Batch, Delivery, batch_name, inbox_headers
from streams.runtime.worker_context import WorkerContext


class Oversized(Exception):
    """Found before the transaction, so that it is blamed on the letter that caused it and not retried for ever."""


class Outbox:
    def __init__(
        self, worker: WorkerContext, partition: TopicPartition, local: Collection[TopicPartition] = ()
    ) -> None:
        """`local` are the inboxes that decide later in this transaction. Their letters do not go through Kafka."""
        self.local, self.began, self.decided = local, time(), 0.0
        self.messages = 0  # how many input events or letters were handled
        self.deliveries: list[Delivery] = []  # where those came from
        self.output = Output()  # before encoding, as much as the observer reads
        self.kinds: Counter[type] = Counter()  # how many facts of each
        self.local_letters: defaultdict[TopicPartition, list[Letter]] = defaultdict(list)
        self.journal: list[Record] = []
        self.steps = 0  # of large work, that it has sent to its own inbox
        self._worker, self._topics, self._partition = worker, worker.topics, partition
        self._traces, self._stage = worker.observer.traces, worker.topics.stage_of(partition)
        self._name = worker.name_of(partition)
        self._records: defaultdict[TopicPartition, list[Record]] = defaultdict(list)
        self._letters: defaultdict[TopicPartition, list[bytes]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self.deliveries or self.journal or self._records or self._letters or self.local_letters)

    def add(self, output: Output) -> None:
        for entry in output.entries:
            self.record(entry)
        for letter in output.letters:
            self.post(letter)
        for dead in output.dead_letters:
            self.dead_letter(dead)

    def record(self, entry: Entry) -> None:
        """Adds an entry to the journal, and whatever follows from it to the feeds."""
        self.journal.append((entry.key.encode(), _fitting(encode_entry(entry, self._name)), ()))
        for it in publications(entry):
            headers = [*HEADERS, ("traceparent", it.traceparent.encode())] if it.traceparent else HEADERS
            partitions = self._worker.feeds[it.topic]
            self._records[partitions[partition_of(it.partition_key, len(partitions))]].append(
                (it.key.encode(), _fitting(it.value), headers)
            )
        self.kinds[kind := type(entry.fact)] += 1
        if self._traces or kind in NOTABLE:
            self.output.entries.append(entry)

    def publish(self, topic: str, key: str, value: bytes) -> None:
        partition = TopicPartition(topic, partition_of(key, self._worker.partitions[topic]))
        self._records[partition].append((key.encode(), _fitting(value), HEADERS))

    def post(self, letter: Letter, only: int | None = None) -> None:
        """Addresses a letter. `only` keeps one for everyone to a single partition."""
        inboxes = self._worker.inboxes[letter.to]
        for number in partitions_for(letter, len(inboxes)) if only is None else (only,):
            if (inbox := inboxes[number]) in self.local:
                self.local_letters[inbox].append(letter)
            else:
                self._letters[inbox] += map(_fitting, encode_letter(letter))
                self.steps += isinstance(letter.message, NextStep)
        if self._traces:
            self.output.letters.append(letter)

    def dead_letter(self, dead: DeadLetter) -> None:
        topic = self._topics.dead_letters
        partition = TopicPartition(topic, self._partition.partition % self._worker.partitions[topic])
        from_inbox = dead.origin.partition(":")[0] in self._topics.inboxes
        self._records[partition].append(as_record(dead, whole=from_inbox))
        self.output.dead_letters.append(dead)

    def checkpoint(self, checkpoint: Checkpoint) -> None:
        """Ends the journal's part of the batch, and counts the batch's steps into the checkpoint."""
        checkpoint.steps += self.steps
        self.journal.append((None, encode_checkpoint(checkpoint, self._name), ()))

    def delivery(self, letters: list[Letter]) -> Delivery:
        """Letters from this batch. Only an input's time is passed on, or it would go round for ever with replies."""
        inputs = (it.since_ms for it in self.deliveries if it.since_ms and it.sender in (None, INTAKE))
        return Delivery(letters, batch_name(self._stage, self._partition, self.began), min(inputs, default=None))

    def records(self) -> dict[TopicPartition, list[Record]]:
        headers = inbox_headers(self.delivery([]))
        inboxes: dict[TopicPartition, list[Record]] = {
            inbox: [(None, value, headers) for value in pack(it)] for inbox, it in self._letters.items()
        }
        # With the batch's name on its entries, the projector's spans can name their parents.
        journal = [(key, value, headers[:1]) for key, value, _ in self.journal] if self._traces else self.journal
        return {**inboxes, **self._records, **({self._topics.journal_of(self._partition): journal} if journal else {})}

    def batch(self) -> Batch:
        """What the observer is told once this is committed."""
        work = self.messages, self.deliveries, self.output, self.kinds
        return Batch(self._stage, self._partition, *work, self.began, self.decided, time())


def _fitting(value: bytes) -> bytes:
    if len(value) > MAX_RECORD_BYTES:
        raise Oversized(f"a record of {len(value):,} bytes would be written; the limit is {MAX_RECORD_BYTES:,}")
    return value
